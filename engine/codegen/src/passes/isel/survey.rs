//! One walk over the function that cuts it into regions, gives each register its class, and
//! records how each is used.
//!
//! A region is the unit of selection: a label, or a run of instructions that control enters only
//! at the top and leaves only at the last. PHIs and a closing jump belong to none. Most blocks are
//! one region; an instruction that leaves early or returns twice ends one.

use super::Selector;
use super::counters::Count;
use super::route::{Route, is_legal, plain_type, route};
use super::rules::{Key, Operator};
use crate::table::Table;
use crate::{Env, Fault, Unsupported};
use cranelift_entity::packed_option::PackedOption;
use phizz_ir::{
    Block, CallFlags, Class, Constant, Constraint, Function, Home, Inst, Op, Opcode, Operand,
    OperandFlags, Position, PrimaryMap, Type, VReg,
};
use phizz_x64::registers::{self, FLOAT, GPR, XMM, natural_class};

#[derive(Clone, Copy)]
pub struct Region {
    pub first: Inst,
    pub last: Inst,
    /// Whether all else must come before its last instruction.
    pub ends_in_exit: bool,
    pub index: u32,
}

#[derive(Clone, Copy)]
pub struct Usage {
    /// None for a PHI.
    pub def: PackedOption<Inst>,
    /// The index of the region of its def.
    pub region: u32,
    /// How many operands read it.
    pub reads: u32,
    /// Whether it must be in its register, because a PHI or another region reads it. The fast
    /// selector also sets this for each read that it does not fold.
    pub is_needed: bool,
    /// What a pattern sees when it looks into the def.
    pub key: Key,
    pub ty: Type,
}

impl Usage {
    fn new(function: &Function, reg: VReg) -> Self {
        let (key, ty) = (Operator::Other.key(), plain_type(function, reg.into()));
        Self { def: None.into(), region: 0, reads: 0, is_needed: false, key, ty }
    }
}

#[derive(Default)]
pub struct Survey {
    pub usage: PrimaryMap<VReg, Usage>,
    pub routes: Table<Inst, Route>,
    /// In reverse post-order, so each comes after those that define what it reads.
    pub regions: Vec<Region>,
    pub markers: Vec<Inst>,
}

impl Survey {
    pub fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        self.usage.clear();
        self.routes.reset(function.inst_bound(), Route::Lowering);
        self.regions.clear();
        self.markers.clear();
        for reg in function.vregs() {
            function.set_home(reg, Home::Class(class_by_bank(function, reg)));
            self.usage.push(Usage::new(function, reg));
        }
        for index in 0..env.analyses.order.blocks().len() {
            self.block(function, env, env.analyses.order.blocks()[index])?;
        }
        Ok(())
    }

    fn block(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        block: Block,
    ) -> Result<(), Unsupported> {
        // The last instruction that belongs to no open region, and the last of all so far.
        let (mut closed, mut last) = (None, None);
        let mut next = function.first_inst(block);
        while let Some(inst) = next {
            next = function.next_inst(inst);
            let opcode = function.opcode(inst);
            match opcode {
                Opcode::Jump => break,
                Opcode::Assume => {
                    function.remove_inst(inst);
                    env.count(Count::DroppedAssumption);
                    continue;
                }
                Opcode::Debug(_) => self.markers.push(inst),
                _ => {
                    self.rework(function, env, inst, opcode)?;
                    self.record(function, inst);
                }
            }
            last = Some(inst);
            if opcode == Opcode::Phi {
                closed = last;
            } else if ends_region(function, inst, opcode) {
                self.close(function, closed, inst, true);
                closed = last;
            }
        }
        // Markers alone make no region, or they would change what is learnt of the PHIs above them.
        let backwards = std::iter::successors(last, |&inst| function.prev_inst(inst));
        let mut open = backwards.take_while(|&inst| Some(inst) != closed);
        let has_code = open.any(|inst| !function.opcode(inst).is_debug());
        if let Some(last) = last.filter(|_| has_code) {
            self.close(function, closed, last, false);
        }
        Ok(())
    }

    fn close(&mut self, function: &Function, above: Option<Inst>, last: Inst, ends_in_exit: bool) {
        let top = function.first_inst(function.block_of(last));
        let first = above.map_or(top, |above| function.next_inst(above)).expect("it is not empty");
        self.regions.push(Region { first, last, ends_in_exit, index: self.regions.len() as u32 });
    }

    #[inline]
    fn record(&mut self, function: &Function, inst: Inst) {
        let (region, is_phi) = (self.regions.len() as u32, function.opcode(inst) == Opcode::Phi);
        let (defs, inputs) = function.defs_and_inputs(inst);
        for reg in inputs.iter().filter_map(|input| input.vreg()) {
            let usage = &mut self.usage[reg];
            usage.reads += 1;
            usage.is_needed |= is_phi || usage.region != region;
        }
        if is_phi {
            return;
        }
        self.routes[inst] = route(function, inst);
        for reg in defs.iter().filter_map(|def| def.vreg()) {
            let usage = &mut self.usage[reg];
            (usage.def, usage.region) = (inst.into(), region);
            if let Route::Rules(operator, ty) = self.routes[inst]
                && ty == usage.ty
            {
                usage.key = operator.key();
            }
        }
    }

    /// Makes the operands of `inst` plain, and brings what it can fold into its region.
    #[inline]
    fn rework(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        inst: Inst,
        opcode: Opcode,
    ) -> Result<(), Unsupported> {
        let is_odd = |operand: &Operand| !operand.flags.is_empty() || operand.part.is_some();
        if function.operands(inst).iter().any(is_odd) {
            clear_flags(function, inst)?;
        }
        let may_sink = env.options.isel_sink && env.options.isel == Selector::Dag;
        match opcode {
            Opcode::Branch(_) | Opcode::Op(Op::Select) if may_sink => {
                let is_test = |_: &Function, op, _: &[Operand]| matches!(op, Op::ICmp(_));
                self.sink(function, env, inst, is_test, Count::SunkCondition);
            }
            Opcode::Load(_) | Opcode::Store(_) if may_sink => {
                let is_offset = |function: &Function, op, inputs: &[Operand]| {
                    op == Op::PtrAdd && function.as_bits(inputs[1]).is_some()
                };
                self.sink(function, env, inst, is_offset, Count::SunkAddress);
            }
            Opcode::Asm(_) | Opcode::AsmGoto | Opcode::Opaque(_) => {
                place_defs(function, inst, |_, constraint| match constraint {
                    Constraint::Fixed(reg) => registers::class_of(reg),
                    _ => None,
                });
            }
            Opcode::Params
            | Opcode::Call(_)
            | Opcode::LandingPad(_)
            | Opcode::Alloca(_)
            | Opcode::StackSave
            | Opcode::ShiftBranch(_)
            | Opcode::CompareExchange(_) => {
                place_defs(function, inst, |ty, _| Some(natural_class(ty)));
            }
            _ => {}
        }
        Ok(())
    }

    /// Computes the first input of `user` again beside it, if that is `cheap` and comes from
    /// another region. A comparison then fuses with its branch, and an offset joins its address.
    #[inline]
    fn sink(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        user: Inst,
        is_cheap: impl Fn(&Function, Op, &[Operand]) -> bool,
        counter: Count,
    ) {
        let Some(reg) = function.inputs(user)[0].vreg() else { return };
        let Usage { def, region, .. } = self.usage[reg];
        if region != self.regions.len() as u32
            && let Some(def) = def.expand()
            && let Opcode::Op(op) = function.opcode(def)
            && is_cheap(function, op, function.inputs(def))
        {
            let again = function.insert_clone(Position::Before(user), def);
            let copy = function.add_vreg_like(reg).into();
            function.defs_mut(again)[0] = copy;
            function.inputs_mut(user)[0] = copy;
            self.usage.push(Usage::new(function, reg));
            self.routes.grow(function.inst_bound(), Route::Lowering);
            self.record(function, again);
            env.count(counter);
        }
    }
}

fn class_by_bank(function: &Function, reg: VReg) -> Class {
    let ty = function.vreg_type(reg);
    match function.home(reg) {
        // Only these widths have instructions in both banks.
        _ if !is_legal(ty) || ty.bits() < 32 => natural_class(ty),
        Home::Any => natural_class(ty),
        Home::Bank(FLOAT) => XMM,
        Home::Bank(_) => GPR,
        Home::Class(class) => class,
    }
}

fn place_defs(
    function: &mut Function,
    inst: Inst,
    class: impl Fn(Type, Constraint) -> Option<Class>,
) {
    for index in 0..function.defs(inst).len() {
        let def = function.defs(inst)[index];
        if let Some(reg) = def.vreg()
            && let Some(class) = class(function.vreg_type(reg), def.constraint)
        {
            function.set_home(reg, Home::Class(class));
        }
    }
}

/// Selection reorders reads, so kill and dead flags go. An `undef` read becomes the constant.
#[cold]
fn clear_flags(function: &mut Function, inst: Inst) -> Result<(), Unsupported> {
    for index in 0..function.operands(inst).len() {
        let mut operand = function.operands(inst)[index].without_liveness();
        if operand.part.is_some() {
            return Err(Unsupported("parts of registers: run `legalize` first".into()));
        }
        if let Some(ty) = function.type_of(operand).filter(|_| operand.is_undef()) {
            operand.kind = function.constant(Constant::Undef(ty)).kind;
            operand.flags -= OperandFlags::UNDEF;
        }
        function.operands_mut(inst)[index] = operand;
    }
    Ok(())
}

#[inline]
fn ends_region(function: &Function, inst: Inst, opcode: Opcode) -> bool {
    let has_target = || function.targets(inst).next().is_some();
    match opcode {
        Opcode::Op(_) | Opcode::Load(_) | Opcode::Store(_) => false,
        Opcode::Call(_) if Fault::IselExportsAfterUnwind.is_on() => false,
        // What is computed before the first return must not be computed again after the second.
        Opcode::Call(signature) => {
            function[signature].flags.contains(CallFlags::RETURNS_TWICE) || has_target()
        }
        _ => opcode.is_label() || function.is_terminator(inst) || has_target(),
    }
}
