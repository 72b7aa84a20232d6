//! Turning virtual operands into physical ones.

use super::file::RegisterFile;
use super::units::Unit;
use phizz_ir::{
    Constant, Constraint, Function, Inst, Opcode, Operand, OperandFlags, OperandKind, PReg, Type,
    VReg,
};

/// Gives each virtual register of `inst` the unit that `unit_of` says, which is told whether the
/// operand is a def. Tells whether there was any.
#[inline]
pub fn place_all(
    function: &mut Function,
    file: &RegisterFile,
    inst: Inst,
    mut unit_of: impl FnMut(VReg, bool) -> Unit,
) -> bool {
    let (defs, inputs, vregs) = function.edit_operands(inst);
    let mut is_changed = false;
    for def in &mut *defs {
        let Some(reg) = def.vreg() else { continue };
        // Every write to a physical register forgets the rest of it.
        if def.part.is_some() {
            def.flags -= OperandFlags::UNDEF;
        }
        place(def, file.class_at(vregs.home(reg)).register(unit_of(reg, true)), vregs.ty(reg));
        is_changed = true;
    }
    for input in inputs {
        let Some(reg) = input.vreg() else { continue };
        let class = file.class_at(vregs.home(reg));
        // An input that is not read may name any register, unless it is tied.
        let unit = match (input.is_undef(), input.constraint) {
            (false, _) => Some(unit_of(reg, false)),
            (true, Constraint::Tied(def)) => {
                defs[usize::from(def)].preg().and_then(|reg| file.unit(reg))
            }
            (true, _) => class.members.first(),
        };
        place(input, class.register(unit.expect("a class has a register")), vregs.ty(reg));
        is_changed = true;
    }
    is_changed
}

/// Makes `operand` name `register`, in place of a virtual one of the type `whole` or its low bits.
#[inline]
fn place(operand: &mut Operand, register: PReg, whole: Type) {
    let ty = operand.part.take().map_or(whole, |part| Type::Int(part.width));
    operand.kind = OperandKind::Physical(register, ty);
}

/// Makes a debug marker say that `reg` holds its value, in `unit` if it has one.
pub fn place_debug_value(
    function: &mut Function,
    file: &RegisterFile,
    marker: Inst,
    (reg, unit): (VReg, Option<Unit>),
) {
    let is_low = function.inputs(marker)[0].part.is_none_or(|part| part.offset == 0);
    let Some(unit) = unit.filter(|_| is_low) else { return forget_debug_value(function, marker) };
    let (register, ty) = (file.class_of(function, reg).register(unit), function.vreg_type(reg));
    place(&mut function.inputs_mut(marker)[0], register, ty);
}

/// Makes a debug marker say that its value is not at hand.
fn forget_debug_value(function: &mut Function, marker: Inst) {
    let ty = function.type_of(function.inputs(marker)[0]).expect("a marker has a value");
    function.inputs_mut(marker)[0] = function.constant(Constant::Undef(ty));
}

/// Whether `inst` copies a physical register to itself.
#[inline]
pub fn is_idle_copy(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == Opcode::Copy
        && matches!(function.operands(inst), [to, from] if to.kind == from.kind && !from.is_undef())
}
