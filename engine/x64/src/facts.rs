//! What register allocation may do to an instruction. Each edit keeps its handle, and says whether
//! it was possible; if not, nothing has changed. Kill flags travel with their operands.

use crate::registers::{FLAGS, GUARD, NONE};
use crate::table::describe;
use crate::{Address, Form, Key, Kind, Mnemonic, Operands, find, key, operands};
use phizz_ir::target::OperandRule;
use phizz_ir::{
    Base, Constraint, Function, Inst, Op, Opcode, Operand, OperandFlags, Slot, TargetOp,
};
use strum::IntoEnumIterator;

/// Whether `opcode` only moves its input to its def, so that it costs nothing in one register.
#[inline]
pub const fn is_move(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Copy | Opcode::Freeze | Opcode::Op(Op::Trunc | Op::AnyExt | Op::Bitcast)
    )
}

/// Whether `inst` gives its only def the same value anywhere, and changes nothing else.
pub fn is_rematerialisable(function: &Function, inst: Inst) -> bool {
    let is_constant = |input: &Operand| {
        function.as_constant(*input).is_some() || matches!(input.preg(), Some(NONE | GUARD))
    };
    let is_pure = match function.opcode(inst) {
        Opcode::Target(op) => key(op).mnemonic == Mnemonic::Lea,
        // Each `freeze` of an undefined constant may choose other bits.
        opcode => opcode == Opcode::ImplicitDef || is_move(opcode) && opcode != Opcode::Freeze,
    };
    is_pure && function.inputs(inst).iter().all(is_constant)
}

/// Whether a later instruction reads the flags as they are just after `inst`.
pub fn flags_are_live_after(function: &Function, inst: Inst) -> bool {
    let is_flags = |operand: &Operand| operand.preg() == Some(FLAGS);
    let later = std::iter::successors(function.next_inst(inst), |&inst| function.next_inst(inst));
    let mut accesses = later.filter_map(|inst| {
        let (defs, inputs) = function.defs_and_inputs(inst);
        let reads = inputs.iter().any(is_flags);
        (reads || defs.iter().any(is_flags)).then_some(reads)
    });
    accesses.next().unwrap_or(false)
}

fn key_of(function: &Function, inst: Inst) -> Option<Key> {
    if let Opcode::Target(op) = function.opcode(inst) { Some(key(op)) } else { None }
}

/// The instruction that does what `op` does when its first two inputs change places.
pub fn commuted(op: TargetOp) -> Option<TargetOp> {
    use Mnemonic::*;
    let Key { mnemonic, size, form: Form::Rr } = key(op) else { return None };
    match mnemonic {
        Add | Adc | And | Or | Xor | Test | Imul | Mul | ImulWide => Some(op),
        Adds | Muls | Pand | Por | Pxor => Some(op),
        Cmov(cond) => find(Cmov(cond.inverted()), size, Form::Rr),
        _ => None,
    }
}

/// Swaps the first two inputs of `inst`. The constraints stay in their positions.
pub fn commute(function: &mut Function, inst: Inst) -> bool {
    let Opcode::Target(op) = function.opcode(inst) else { return false };
    let Some(commuted) = commuted(op) else { return false };
    let (a, b) = (function.inputs(inst)[0], function.inputs(inst)[1]);
    let may_be_tied = b.part.is_none() && function.type_of(a) == function.type_of(b);
    if a.constraint != Constraint::Any && !may_be_tied {
        return false;
    }
    function.set_opcode(inst, Opcode::Target(commuted));
    let inputs = function.inputs_mut(inst);
    inputs[0] = Operand { constraint: a.constraint, ..b };
    inputs[1] = Operand { constraint: b.constraint, ..a };
    true
}

/// Turns an addition whose flags nobody reads into a `lea`, which has no tied input.
pub fn to_three_address(function: &mut Function, inst: Inst) -> bool {
    let Some(Key { mnemonic, size, form }) = key_of(function, inst) else { return false };
    let (defs, inputs) = function.defs_and_inputs(inst);
    let width = size.int().width();
    // Only the low 32 bits of an immediate count.
    let immediate = || function.as_bits(inputs[1]).map(|bits| i64::from(width.signed(bits) as i32));
    let (index, offset) = match (mnemonic, form) {
        (Mnemonic::Add, Form::Rr) => (Some(inputs[1]), Some(0)),
        (Mnemonic::Add, Form::Ri) => (None, immediate()),
        (Mnemonic::Sub, Form::Ri) => (None, immediate().map(|offset| -offset)),
        (Mnemonic::Inc, Form::R) => (None, Some(1)),
        (Mnemonic::Dec, Form::R) => (None, Some(-1)),
        _ => return false,
    };
    let Some(offset) = offset.filter(|_| !flags_are_live_after(function, inst)) else {
        return false;
    };
    let (result, base) = (defs[0], Some(inputs[0]));
    let address = Address { base, index, offset, ..Address::default() }.inputs(function);
    let lea = crate::op(Mnemonic::Lea, size, Form::Rm);
    let (defs, inputs) = operands(lea, &[result], &address);
    function.replace(inst, Opcode::Target(lea), &defs, &inputs);
    true
}

/// The form of `op` that has memory in place of the register input with this index. If that input
/// is tied, the result goes to memory too.
pub fn folded(op: TargetOp, input: usize) -> Option<TargetOp> {
    let Key { mnemonic, size, form } = key(op);
    let (kinds, rules) = (form.kinds(), &describe(op).inputs);
    let is_free = matches!(
        rules.get(input)?,
        OperandRule::Register { constraint: Constraint::Any | Constraint::Tied(_), .. }
    );
    if !is_free || kinds.contains(&Kind::Memory) {
        return None;
    }
    // A destination that is only written stands in the form, but not among the inputs.
    let values = rules.iter().filter(|rule| !matches!(rule, OperandRule::Physical(..))).count();
    let position = (input + kinds.len()).checked_sub(values)?;
    let wanted = |at: usize| if at == position { Kind::Memory } else { kinds[at] };
    let is_wanted = |form: &Form| form.kinds().iter().copied().eq((0..kinds.len()).map(wanted));
    find(mnemonic, size, Form::iter().find(is_wanted)?)
}

/// Makes `inst` read its input with this index from `slot`. If that input is tied, `inst` writes
/// the slot in place of the def.
pub fn fold_slot(function: &mut Function, inst: Inst, input: usize, slot: Slot) -> bool {
    let Opcode::Target(op) = function.opcode(inst) else { return false };
    let Some(folded) = folded(op, input) else { return false };
    let anchor = Some(Base::Slot(slot));
    let (defs, inputs) = function.defs_and_inputs(inst);
    let (mut defs, mut inputs) = (Operands::from_slice(defs), Operands::from_slice(inputs));
    let replaced = inputs.remove(input);
    if let Constraint::Tied(def) = replaced.constraint {
        defs.remove(def.into());
    }
    if replaced.flags.contains(OperandFlags::UNDEF) {
        return false;
    }
    let offset = replaced.part.map_or(0, |part| i64::from(part.offset / 8));
    inputs.insert_from_slice(
        input,
        &Address { anchor, offset, ..Address::default() }.inputs(function),
    );
    function.replace(inst, Opcode::Target(folded), &defs, &inputs);
    true
}
