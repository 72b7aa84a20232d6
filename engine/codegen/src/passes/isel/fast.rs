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
use super::route::{Route, input_type, route};
use super::rules::{Key, Operator};
use super::survey::{Region, Survey};
use crate::{Fault, Unsupported};
use cranelift_entity::packed_option::PackedOption;
use phizz_ir::{Base, Constant, Effects, Inst, Operand, OperandKind, Type, Typing};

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

/// An operand, with the instruction that defines it if patterns may look into that.
#[derive(Clone, Copy)]
struct Value {
    operand: OperandKind,
    def: PackedOption<Inst>,
    operator: Operator,
    ty: Type,
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.operand == other.operand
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
        let route = route(function, inst);
        let (defs, inputs) = function.defs_and_inputs(inst);
        let result = defs.first().and_then(|def| def.vreg());
        if route != Route::Lowering && result.is_some_and(|reg| !self.survey.usage[reg].is_needed) {
            self.code.function.remove_inst(inst);
            self.code.env.count(Count::FastDead);
            return Ok(());
        }
        if let Route::Rules(operator, ty) = route {
            let (operand, outcome) = match (result, inputs.last().and_then(|last| last.block())) {
                (Some(reg), _) => (OperandKind::Virtual(reg), Outcome::Value(reg)),
                (None, Some(target)) => (OperandKind::Block(target), Outcome::Branch(target)),
                // A store has no operand to stand for it, and its block is like no value.
                (None, None) => (OperandKind::Block(function.block_of(inst)), Outcome::Effect),
            };
            self.code.position = function.after(inst);
            let root = Value { operand, def: inst.into(), operator, ty };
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
        value.operator.key()
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        value.ty
    }

    #[inline]
    fn input(&self, value: Value, index: usize) -> Value {
        let function = &*self.code.function;
        let input = function.inputs(value.def.expect("only an instruction has inputs"))[index];
        let ty = input_type(function, (value.operator, value.ty), index, input);
        let leaf = |operator| Value { operand: input.kind, def: None.into(), operator, ty };
        match input.kind {
            OperandKind::Virtual(reg) => {
                let usage = self.survey.usage[reg];
                let def = usage.def.expand().filter(|_| usage.region == self.region);
                match def.map(|def| route(function, def)) {
                    Some(Route::Rules(operator, own)) if own == ty => {
                        Value { def: usage.def, ..leaf(operator) }
                    }
                    _ => leaf(Operator::Other),
                }
            }
            _ => leaf(function.as_constant(input).map_or(Operator::Other, Operator::of_constant)),
        }
    }

    #[inline]
    fn known(&self, value: Value) -> KnownBits {
        let bits = self.code.function.as_bits(Operand::new(value.operand));
        bits.map_or_else(KnownBits::default, |bits| KnownBits::exactly(value.ty, bits as u64))
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        matches!(value.operand, OperandKind::Virtual(reg) if self.survey.usage[reg].reads == 1)
    }

    fn may_fold(&mut self, load: Value, is_private: bool) -> bool {
        let (OperandKind::Virtual(reg), Some(inst)) = (load.operand, load.def.expand()) else {
            unreachable!("a load is an instruction with a result")
        };
        let may_fold = self.code.env.options.isel_fold_loads
            && is_private
            && !self.survey.usage[reg].is_needed
            && self.is_undisturbed(inst);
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
        if let OperandKind::Virtual(reg) = value.operand {
            self.survey.usage[reg].is_needed = true;
        }
        Operand::new(value.operand)
    }

    #[inline]
    fn anchor(&self, value: Value) -> (Base, i64) {
        match self.code.function.as_constant(Operand::new(value.operand)) {
            Some(Constant::Address(base, offset)) => (base, offset),
            _ => unreachable!("the matcher has checked that it is an address"),
        }
    }

    fn fold(&mut self, _: Value) {
        self.code.env.count(Count::FastFoldedLoad);
    }
}
