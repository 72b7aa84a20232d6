//! Turning virtual operands into physical ones.

use super::file::RegisterFile;
use super::units::Unit;
use phizz_ir::{Constant, Constraint, Function, Inst, Opcode, Operand, OperandFlags, OperandKind};

/// Makes the operand with this index, which names a virtual register, name `unit`.
#[inline]
pub fn place(function: &mut Function, file: &RegisterFile, inst: Inst, index: usize, unit: Unit) {
    let operand = function.operands(inst)[index];
    let (Some(reg), Some(ty)) = (operand.vreg(), function.type_of(operand)) else { return };
    let mut flags = operand.flags;
    if let Some(part) = operand.part {
        // Only a debug marker still names other bits than the low ones.
        if part.offset != 0 {
            return forget_debug_value(function, inst);
        }
        // Every write to a physical register forgets the rest of it.
        flags.set(OperandFlags::UNDEF, operand.is_undef() && index >= function.defs(inst).len());
    }
    let kind = OperandKind::Physical(file.class_of(function, reg).register(unit), ty);
    function.operands_mut(inst)[index] = Operand { kind, flags, part: None, ..operand };
}

/// Gives a register to an input that is not read. The defs must have theirs already.
pub fn place_undefined(function: &mut Function, file: &RegisterFile, inst: Inst, index: usize) {
    let operand = function.operands(inst)[index];
    let unit = match (operand.constraint, operand.vreg()) {
        (Constraint::Tied(def), _) => {
            function.defs(inst)[usize::from(def)].preg().and_then(|reg| file.unit(reg))
        }
        (_, reg) => reg.and_then(|reg| file.class_of(function, reg).members.first()),
    };
    place(function, file, inst, index, unit.expect("a class has a register"));
}

/// Makes a debug marker say that its value is not at hand.
pub fn forget_debug_value(function: &mut Function, marker: Inst) {
    let ty = function.type_of(function.inputs(marker)[0]).expect("a marker has a value");
    function.inputs_mut(marker)[0] = function.constant(Constant::Undef(ty));
}

/// Whether `inst` copies a physical register to itself.
#[inline]
pub fn is_idle_copy(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == Opcode::Copy
        && matches!(function.operands(inst), [to, from] if to.kind == from.kind && !from.is_undef())
}
