//! `legalize`: leaves only the types and operations that `docs/x64.md` calls legal.
//!
//! A register of an odd width becomes its *container*, `i32`, `i64` or `i128`, whose extra bits
//! hold garbage. Calls, ordered accesses and assembly keep the types that they have, so their
//! operands are converted on the way in and out. This file walks the instructions; an [`Emitter`]
//! writes the legal code for each operation.

mod emitter;
mod expand;
mod memory;
mod missing;
mod promote;

use super::phi_edges::PhiEdges;
use crate::analysis::{AnalysisSet, forget_liveness_flags};
use crate::cfg::{Edge, split_block};
use crate::stats::counters;
use crate::table::{ScratchMap, Table};
use crate::{Env, Fault, Pass, Transform, Unsupported};
use emitter::{Action, Emitter, Value, container};
use phizz_ir::{
    Block, Constant, Function, Inst, IntCond, Op, Opcode, Operand, Position, Properties, Sense,
    Type, VReg,
};
use smallvec::SmallVec;

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::SSA,
    refuses: Properties::BANKED.union(Properties::SELECTED),
    counters: &[Count::NAMES],
    ..Pass::of::<Legalize>("legalize", "Leave only the types and operations that x86-64 has")
};

counters! {
    enum Count {
        Folded,
        Derived,
        PromotedAsIs,
        PromotedUnsigned,
        PromotedSigned,
        PromotedShift,
        PromotedCounting,
        PromotedReversal,
        PromotedResize,
        PromotedFloatConversion,
        FunnelShift,
        ExpandedLogic,
        ExpandedCarry,
        ExpandedMultiply,
        ExpandedConstantShift,
        ExpandedVariableShift,
        ExpandedCompare,
        ExpandedSelect,
        ExpandedCounting,
        ExpandedReversal,
        ExpandedResize,
        UnsignedToFloat,
        FloatToUnsigned,
        LoadInPieces,
        StoreInPieces,
        PartRead,
        IntoFixedType,
        OutOfFixedType,
        PhiInputComputed,
        PhiEdgeSplit,
        BranchSplitOff,
        ShiftBranch,
        PromotedSwitch,
        ExpandedSwitch,
    }
}

#[derive(Default)]
struct Legalize {
    /// The type that each register came with.
    types: Table<VReg, Type>,
    work: Vec<Inst>,
    edges: PhiEdges,
    computed: ScratchMap<Block, Operand>,
}

impl Transform for Legalize {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        self.work.clear();
        let may_be_odd = has_odd_operand(function);
        let is_legal = |inst| {
            !(may_be_odd && names_odd_operand(function, inst))
                && has_legal_operation(function, inst)
        };
        self.work.extend(function.all_insts().filter(|&inst| !is_legal(inst)));
        if self.work.is_empty() {
            return Ok(());
        }
        env.analyses.invalidate(AnalysisSet::all());
        forget_liveness_flags(function);
        self.types.reset(function.vregs().len(), Type::I1);
        function.vregs().for_each(|reg| self.types[reg] = function.vreg_type(reg));
        for &inst in &self.work {
            if !has_fixed_types(function.opcode(inst))
                && let Some(reg) = function.defs(inst).first().and_then(|def| def.vreg())
            {
                function.set_vreg_type(reg, container(self.types[reg]));
            }
        }
        for &inst in &self.work {
            if function.opcode(inst) != Opcode::Phi {
                let position = place_before(function, env, inst);
                rewrite(&mut Emitter::new(function, env.stats, &self.types, position), inst);
            }
        }
        self.rewrite_phis(function, env);
        Ok(())
    }
}

impl Legalize {
    /// An input that takes code to convert gets it in its predecessor, or on the edge.
    fn rewrite_phis(&mut self, function: &mut Function, env: &mut Env<'_>) {
        self.work.retain(|&inst| function.has_inst(inst) && function.opcode(inst) == Opcode::Phi);
        let takes_code = |function: &Function, value: Operand| {
            let is_fixed = |reg| function.vreg_type(reg) != container(function.vreg_type(reg));
            value.part.is_some() || value.vreg().is_some_and(is_fixed)
        };
        let mut inputs = self.work.iter().flat_map(|&phi| function.inputs(phi));
        if inputs.any(|&input| takes_code(function, input)) {
            self.edges.scan(function);
            let split = self
                .edges
                .split_where(function, env, |function, _, value| takes_code(function, value));
            env.stats.add(Count::PhiEdgeSplit, split as u64);
        }
        for &phi in &self.work {
            self.computed.clear();
            for index in (0..function.inputs(phi).len()).step_by(2) {
                let value = function.inputs(phi)[index];
                let from = function.inputs(phi)[index + 1].block().expect("it is a predecessor");
                let legal = self.computed.get(from).unwrap_or_else(|| {
                    let mut position = Position::End(from);
                    if takes_code(function, value) {
                        env.count(Count::PhiInputComputed);
                        let exit =
                            self.edges.exit(function, Edge { from, to: function.block_of(phi) });
                        position = self.edges.position(function, from, exit);
                    }
                    Emitter::new(function, env.stats, &self.types, position).read(value).held
                });
                self.computed.insert(from, legal);
                function.inputs_mut(phi)[index] = legal;
            }
        }
    }
}

/// Whether something outside the function sees the types of the operands.
fn has_fixed_types(opcode: Opcode) -> bool {
    use Opcode::*;
    match opcode {
        Load(access) | Store(access) => access.is_ordered(),
        Phi | Copy | ImplicitDef | Freeze | Op(_) | ShiftBranch(_) | Switch | JumpTable => false,
        _ => true,
    }
}

/// Whether any operand may be a part of a register, or have a type that is not its own container.
fn has_odd_operand(function: &Function) -> bool {
    let is_odd = |ty| ty != container(ty);
    let is_special = |operand: &Operand| operand.part.is_some() || operand.preg().is_some();
    function.vregs().any(|reg| is_odd(function.vreg_type(reg)))
        || function.constants().values().any(|constant| is_odd(constant.ty()))
        || function.operand_pool().iter().any(is_special)
}

fn names_odd_operand(function: &Function, inst: Inst) -> bool {
    let is_odd = |&operand: &Operand| {
        operand.part.is_some() || function.type_of(operand).is_some_and(|ty| ty != container(ty))
    };
    !function.opcode(inst).is_debug() && function.operands(inst).iter().any(is_odd)
}

#[inline]
fn has_legal_operation(function: &Function, inst: Inst) -> bool {
    let operands = function.operands(inst);
    let ty = |index: usize| function.type_of(operands[index]).expect("it is a value");
    match function.opcode(inst) {
        Opcode::Op(op) => {
            let amount = operands.get(2).and_then(|&amount| function.as_bits(amount));
            Action::of(op, ty(0), ty(1), amount) == Action::Keep
        }
        Opcode::Load(access) => access.is_ordered() || ty(0) != Type::I1,
        Opcode::Store(access) => access.is_ordered() || ty(1) != Type::I1,
        Opcode::ShiftBranch(_) | Opcode::Switch => (8..=64).contains(&ty(0).bits()),
        Opcode::JumpTable => ty(0) == Type::I64,
        _ => true,
    }
}

/// Where the code that `inst` needs can stand. That of a branch goes above all the branches, unless
/// one of those defines a value.
fn place_before(function: &mut Function, env: &mut Env<'_>, inst: Inst) -> Position {
    if !function.is_terminator(inst) {
        return Position::Before(inst);
    }
    let earlier = std::iter::successors(function.prev_inst(inst), |&inst| function.prev_inst(inst));
    let mut branches = earlier.take_while(|&inst| function.is_terminator(inst));
    if branches.any(|branch| !function.defs(branch).is_empty()) {
        env.count(Count::BranchSplitOff);
        drop(branches);
        split_block(function, Position::Before(inst));
    }
    function.before_terminators(function.block_of(inst))
}

fn rewrite(code: &mut Emitter<'_>, inst: Inst) {
    let opcode = code.function().opcode(inst);
    let inputs = SmallVec::<[Operand; 8]>::from_slice(code.function().inputs(inst));
    let result = code.function().defs(inst).first().copied();
    if has_fixed_types(opcode) {
        for (index, &input) in inputs.iter().enumerate() {
            code.function().inputs_mut(inst)[index] = code.read_as_fixed(input);
        }
        return;
    }
    let value = match (opcode, result) {
        (Opcode::Op(op), Some(result)) => {
            let inputs: SmallVec<[Value; 3]> =
                inputs.iter().map(|&input| code.read(input)).collect();
            code.op(op, code.original_type(result), &inputs)
        }
        (Opcode::Load(access), Some(result)) => {
            let address = code.read(inputs[0]);
            code.load(access, code.original_type(result), address)
        }
        (Opcode::Store(access), _) => {
            let (address, value) = (code.read(inputs[0]), code.read(inputs[1]));
            code.store(access, address, value);
            return code.function().remove_inst(inst);
        }
        (Opcode::ShiftBranch(sense), Some(rest)) => return shift_branch(code, inst, sense, rest),
        (Opcode::Switch, _) => return switch(code, inst, &inputs),
        (Opcode::JumpTable, _) => {
            let index = code.read(inputs[0]);
            return code.function().inputs_mut(inst)[0] =
                code.resize(Op::ZExt, Type::I64, index).held;
        }
        (Opcode::ImplicitDef, _) => return,
        _ => return code.function().inputs_mut(inst)[0] = code.read(inputs[0]).held,
    };
    code.assign(result.expect("it has a result"), value);
    code.function().remove_inst(inst);
}

fn shift_branch(code: &mut Emitter<'_>, inst: Inst, sense: Sense, rest: Operand) {
    code.count(Count::ShiftBranch);
    let (bits, target) = (code.function().inputs(inst)[0], code.function().inputs(inst)[1]);
    let bits = code.read(bits);
    let lowest = code.resize(Op::ZExt, Type::I1, bits);
    let shifted = match bits.ty {
        Type::I1 => code.constant(Type::I1, 0),
        _ => code.op_with(Op::LShr, bits, 1),
    };
    code.assign(rest, shifted);
    code.function().replace(inst, Opcode::Branch(sense), &[], &[lowest.held, target]);
}

/// A wide selector gives way to the number of the case that it equals.
fn switch(code: &mut Emitter<'_>, inst: Inst, inputs: &[Operand]) {
    let selector = code.read(inputs[0]);
    let is_wide = selector.ty.bits() > 64;
    code.count(if is_wide { Count::ExpandedSwitch } else { Count::PromotedSwitch });
    let how = if Fault::LegalizeSwitchesOnGarbage.is_on() { Op::AnyExt } else { Op::ZExt };
    let mut legal = if is_wide { code.constant(Type::I32, 0) } else { code.widen(how, selector) };
    for index in (2..inputs.len()).step_by(2) {
        let mut case = code.function().as_bits(inputs[index]).expect("a case is a number");
        if is_wide {
            let is_it = code.op_with(Op::ICmp(IntCond::Eq), selector, case);
            case = index as u128 / 2;
            let number = code.constant(Type::I32, case);
            legal = code.select(is_it, number, legal);
        }
        code.function().inputs_mut(inst)[index] =
            code.function().constant(Constant::bits(legal.ty, case));
    }
    code.function().inputs_mut(inst)[0] = legal.held;
}
