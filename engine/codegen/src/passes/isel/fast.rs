//! The fast selector: one walk up each region, with no graph.
//!
//! It matches the patterns on the instructions themselves, reaching an operand's def through the
//! survey. An instruction that every reader has folded is dead by the time the walk gets to it.

use super::code::Code;
use super::counters::Count;
use super::dag::Dag;
use super::instantiate::{self, Host, Outcome};
use super::known_bits::KnownBits;
use super::lower;
use super::matcher::Subject;
use super::route::{Route, plain_type};
use super::rules::{Key, Operator};
use super::survey::{Region, Survey, Usage};
use crate::{Fault, Unsupported};
use phizz_ir::{Const, Constant, Effects, Inst, Operand, OperandKind, Type, Typing, VReg};

/// How many instructions up a load may stand and still be folded.
const LOAD_WINDOW: usize = 6;

pub fn select(
    code: &mut Code<'_, '_>,
    survey: &mut Survey,
    dag: &mut Dag,
    region: Region,
) -> Result<(), Unsupported> {
    let mut next = Some(region.last);
    while let Some(inst) = next {
        next = code.function.prev_inst(inst).filter(|_| inst != region.first);
        if !code.function.opcode(inst).is_debug() {
            Walk { code, survey, region: region.index, root: inst }.step(dag)?;
        }
    }
    Ok(())
}

/// The root, a register or a constant. It is one word, since the matcher copies many.
#[derive(Clone, Copy, PartialEq)]
struct Value {
    /// The number of the register or constant.
    handle: u32,
    source: Source,
    key: Key,
    ty: Type,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Root,
    Register,
    Constant,
}

impl Value {
    #[inline]
    fn register(self) -> Option<VReg> {
        (self.source == Source::Register).then(|| VReg::from_u32(self.handle))
    }

    #[inline]
    fn constant(self) -> Option<Const> {
        (self.source == Source::Constant).then(|| Const::from_u32(self.handle))
    }
}

struct Walk<'w, 'a, 'e> {
    code: &'w mut Code<'a, 'e>,
    survey: &'w mut Survey,
    region: u32,
    root: Inst,
}

impl Walk<'_, '_, '_> {
    #[inline]
    fn step(&mut self, dag: &mut Dag) -> Result<(), Unsupported> {
        let (function, inst) = (&*self.code.function, self.root);
        let route = self.survey.routes[inst];
        let (defs, inputs) = function.defs_and_inputs(inst);
        let result = defs.first().and_then(|def| def.vreg());
        if route != Route::Lowering && result.is_some_and(|reg| !self.survey.usage[reg].is_needed) {
            self.code.function.remove_inst(inst);
            self.code.env.count(Count::FastDead);
            return Ok(());
        }
        if let Route::Rules(operator, ty) = route {
            let outcome = match (result, inputs.last().and_then(|last| last.block())) {
                (Some(reg), _) => Outcome::Value(reg),
                (None, Some(target)) => Outcome::Branch(target),
                (None, None) => Outcome::Effect,
            };
            self.code.position = function.after(inst);
            let root = Value { handle: 0, source: Source::Root, key: operator.key(), ty };
            if !instantiate::select(self, root, outcome) {
                return self.fall_back(dag, operator);
            }
            self.code.function.remove_inst(inst);
        } else {
            self.need_inputs();
            lower::instruction(self.code, inst)?;
        }
        self.code.env.count(Count::FastSelected);
        Ok(())
    }

    fn need_inputs(&mut self) {
        for reg in self.code.function.inputs(self.root).iter().filter_map(|input| input.vreg()) {
            self.survey.usage[reg].is_needed = true;
        }
    }

    #[cold]
    fn fall_back(&mut self, dag: &mut Dag, operator: Operator) -> Result<(), Unsupported> {
        if !self.code.env.options.isel_fallback {
            let name = operator.name();
            return Err(Unsupported(format!("`{name}` in the fast selector with no fallback")));
        }
        let typing = if let Operator::Op(op) = operator { Some(op.typing()) } else { None };
        self.code.env.count(match typing {
            Some(Typing::Test) => Count::FastFallbackTest,
            Some(Typing::Convert) => Count::FastFallbackConversion,
            _ => Count::FastFallbackArithmetic,
        });
        self.need_inputs();
        let (first, last) = (self.root, self.root);
        let region = Region { first, last, ends_in_exit: false, index: self.region };
        dag.select(self.code, self.survey, region)
    }

    #[inline]
    fn def_of(&self, value: Value) -> Inst {
        let def = value.register().map(|reg| self.survey.usage[reg].def.expect("it has a key"));
        def.unwrap_or(self.root)
    }

    /// Whether memory is at the root as it was at `load`.
    fn is_undisturbed(&self, load: Inst) -> bool {
        let function = &*self.code.function;
        let above = std::iter::successors(Some(self.root), |&inst| function.prev_inst(inst));
        let disturbs = |&inst: &Inst| {
            function.effects(inst).intersects(Effects::WRITES | Effects::ORDERED)
                && !Fault::IselFastFoldsAcrossStore.is_on()
        };
        let mut window = above.skip(1).filter(|&inst| function.is_counted(inst)).take(LOAD_WINDOW);
        window.find(|inst| *inst == load || disturbs(inst)) == Some(load)
    }
}

impl Subject for Walk<'_, '_, '_> {
    type Value = Value;

    #[inline]
    fn key(&self, value: Value) -> Key {
        value.key
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        value.ty
    }

    #[inline]
    fn input(&self, value: Value, index: usize) -> Value {
        let function = &*self.code.function;
        let input = function.inputs(self.def_of(value))[index];
        match input.kind {
            OperandKind::Virtual(reg) => {
                let Usage { region, key, ty, .. } = self.survey.usage[reg];
                let key = if region == self.region { key } else { Operator::Other.key() };
                Value { handle: reg.as_u32(), source: Source::Register, key, ty }
            }
            OperandKind::Const(handle) => Value {
                handle: handle.as_u32(),
                source: Source::Constant,
                key: Operator::of_constant(function[handle]).key(),
                ty: plain_type(function, input),
            },
            _ => unreachable!("the rules take registers and constants"),
        }
    }

    #[inline]
    fn known(&self, value: Value) -> KnownBits {
        match value.constant().map(|handle| self.code.function[handle]) {
            Some(Constant::Bits(ty, bits)) => KnownBits::exactly(ty, bits as u64),
            _ => KnownBits::default(),
        }
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        value.register().is_some_and(|reg| self.survey.usage[reg].reads == 1)
    }

    fn may_fold(&mut self, load: Value, is_private: bool) -> bool {
        let may_fold = self.code.env.options.isel_fold_loads
            && is_private
            && load.register().is_some_and(|reg| !self.survey.usage[reg].is_needed)
            && self.is_undisturbed(self.def_of(load));
        if !may_fold {
            self.code.env.count(Count::FastFoldRefused);
        }
        may_fold
    }
}

impl<'a, 'e> Host<'a, 'e> for Walk<'_, 'a, 'e> {
    #[inline]
    fn code(&mut self) -> &mut Code<'a, 'e> {
        self.code
    }

    #[inline]
    fn operand(&mut self, value: Value) -> Operand {
        let Some(reg) = value.register() else {
            return Operand::new(OperandKind::Const(self.anchor(value)));
        };
        self.survey.usage[reg].is_needed = true;
        reg.into()
    }

    #[inline]
    fn anchor(&self, value: Value) -> Const {
        value.constant().expect("the matcher has checked that it is a constant")
    }

    fn fold(&mut self, _: Value) {
        self.code.env.count(Count::FastFoldedLoad);
    }
}
