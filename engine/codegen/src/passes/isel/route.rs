//! Decides who deals with a generic instruction, and at which type.
//!
//! Selection knows no pointers and no banks, only integers and floats: a value in a general
//! register is an integer, and one of 32 or 64 bits in a vector register is a float.

use super::rules::Operator;
use phizz_ir::{
    Base, Class, Constant, Function, Home, Inst, Op, Opcode, Operand, Sense, SlotKind, Type,
    Typing, VReg,
};
use phizz_x64::registers::{XMM, natural_class};

/// Who deals with an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// The rules, as this operator at this type.
    Rules(Operator, Type),
    /// Nobody need: its result has the bits of its input.
    Copy,
    /// The shared lowering.
    Lowering,
}

#[inline]
pub fn route(function: &Function, inst: Inst) -> Route {
    let (defs, inputs) = function.defs_and_inputs(inst);
    let held = |operand| held_type(function, operand);
    let (operator, ty) = match function.opcode(inst) {
        Opcode::Copy | Opcode::Op(Op::Bitcast) if inputs[0].preg().is_none() => {
            return if is_legal(held(defs[0])) { Route::Copy } else { Route::Lowering };
        }
        Opcode::Op(op @ (Op::And | Op::Or | Op::Xor | Op::Select)) => {
            (Operator::Op(op), held(defs[0]))
        }
        Opcode::Op(Op::PtrAdd) => (Operator::Op(Op::Add), Type::I64),
        Opcode::Op(op) if op.typing() == Typing::Test && held(inputs[0]) == Type::I1 => {
            return Route::Lowering;
        }
        Opcode::Op(op) if is_legal(plain_type(function, inputs[0])) => {
            (Operator::Op(op), plain_type(function, defs[0]))
        }
        Opcode::Load(access) if !access.is_ordered() && !is_spill(function, inputs[0]) => {
            (Operator::Load, held(defs[0]))
        }
        Opcode::Store(access) if !access.is_ordered() && !is_spill(function, inputs[0]) => {
            (Operator::Store, held(inputs[1]))
        }
        Opcode::Branch(Sense::If) => (Operator::Branch, Type::I1),
        Opcode::Branch(Sense::Unless) => (Operator::BranchUnless, Type::I1),
        _ => return Route::Lowering,
    };
    if is_legal(ty) { Route::Rules(operator, ty) } else { Route::Lowering }
}

/// The type at which `operator`, of type `ty`, takes `input`, which has this index.
#[inline]
pub fn input_type(
    function: &Function,
    (operator, ty): (Operator, Type),
    index: usize,
    input: Operand,
) -> Type {
    match (operator, index) {
        (Operator::Op(Op::And | Op::Or | Op::Xor), _)
        | (Operator::Op(Op::Select) | Operator::Store, 1..) => ty,
        _ => plain_type(function, input),
    }
}

/// Whether the rules deal in `ty`.
#[inline]
pub fn is_legal(ty: Type) -> bool {
    matches!(ty.bits(), 1 | 8 | 16 | 32 | 64)
}

#[inline]
fn is_spill(function: &Function, address: Operand) -> bool {
    matches!(function.as_constant(address), Some(Constant::Address(Base::Slot(slot), _))
        if function.slots[slot].kind == SlotKind::Spill)
}

/// The declared type of `value`, with `i64` for a pointer.
#[inline]
pub fn plain_type(function: &Function, value: Operand) -> Type {
    match function.type_of(value).expect("the operand is a value") {
        Type::Ptr => Type::I64,
        ty => ty,
    }
}

/// The type that `value` has by the class of its register.
#[inline]
pub fn held_type(function: &Function, value: Operand) -> Type {
    let Some(reg) = value.vreg() else { return plain_type(function, value) };
    match (function.vreg_type(reg).width(), class_of(function, reg) == XMM) {
        (width, true) if width.bits() == 32 => Type::F32,
        (width, true) if width.bits() == 64 => Type::F64,
        (width, _) => Type::Int(width),
    }
}

/// The class of `reg`, which the survey has settled.
#[inline]
pub fn class_of(function: &Function, reg: VReg) -> Class {
    match function.home(reg) {
        Home::Class(class) => class,
        _ => natural_class(function.vreg_type(reg)),
    }
}
