//! The types that need not be written, because the rest of the instruction gives them.

use crate::target::{InstructionInfo, OperandRule};
use crate::{Align, Function, Opcode, Param, TargetOp, Type, Typing};
use std::ops::Range;

/// Where the type of a constant comes from.
///
/// Each rule looks at one place. So whatever the printer finds there in a register, the parser
/// finds too.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Fixed(Type),
    Def(usize),
    Input(usize),
}

/// Where the input at `index` gets its type, if it is a constant with no suffix.
pub(super) fn input_type(function: &Function, opcode: Opcode, index: usize) -> Option<Source> {
    use Source::{Def, Fixed, Input};
    let listed = |types: &[Type]| types.get(index).copied().map(Fixed);
    match opcode {
        Opcode::Phi | Opcode::Copy | Opcode::Freeze | Opcode::ShiftBranch(_) => Some(Def(0)),
        Opcode::Op(op) => match op.typing() {
            Typing::Select if index == 0 => Some(Fixed(Type::I1)),
            Typing::Int(_) | Typing::Float(_) | Typing::Select => Some(Def(0)),
            Typing::Test => Some(Input(usize::from(index == 0))),
            Typing::PtrAdd => listed(&[Type::Ptr, Type::I64]),
            Typing::Convert => None,
        },
        Opcode::Assume | Opcode::Branch(_) => listed(&[Type::I1]),
        Opcode::Load(_)
        | Opcode::Store(_)
        | Opcode::StackRestore
        | Opcode::LifetimeStart
        | Opcode::LifetimeEnd
        | Opcode::VaStart
        | Opcode::IndirectJump => listed(&[Type::Ptr]),
        Opcode::AtomicUpdate(..) | Opcode::CompareExchange(_) => {
            listed(&[Type::Ptr]).or(Some(Def(0)))
        }
        Opcode::MemCopy { .. } => listed(&[Type::Ptr, Type::Ptr, Type::I64]),
        Opcode::MemSet { .. } => listed(&[Type::Ptr, Type::I8, Type::I64]),
        Opcode::Alloca(_) => listed(&[Type::I64]),
        Opcode::Resume => listed(&[Type::Ptr, Type::I32]),
        Opcode::Call(_) if index == 0 => Some(Fixed(Type::Ptr)),
        Opcode::Call(signature) => {
            param_type(&function.signatures().get(signature)?.params, index - 1).map(Fixed)
        }
        Opcode::Return => param_type(&function.signature().results, index).map(Fixed),
        Opcode::AsmGoto if index >= 2 => Some(Def(index - 2)),
        Opcode::AsmGoto | Opcode::Switch => (index > 0).then_some(Input(0)),
        Opcode::Target(op) => rule_type(&instruction(function, op)?.inputs, index).map(Fixed),
        _ => None,
    }
}

/// Where the type of a register comes from when the text never gives it.
pub(super) enum Inference {
    Fixed(Type),
    /// From any of these inputs.
    Inputs(Range<usize>),
}

/// How to infer the type of the def at `index`.
pub(super) fn def_type(function: &Function, opcode: Opcode, index: usize) -> Option<Inference> {
    use Inference::{Fixed, Inputs};
    let listed = |types: &[Type]| types.get(index).copied().map(Fixed);
    let like = |inputs| (index == 0).then_some(Inputs(inputs));
    match opcode {
        Opcode::Phi | Opcode::Copy | Opcode::Freeze | Opcode::ShiftBranch(_) => like(0..usize::MAX),
        Opcode::Op(op) => match op.typing() {
            Typing::Int(arity) | Typing::Float(arity) => like(0..arity),
            Typing::Select => like(1..3),
            Typing::Test => listed(&[Type::I1]),
            Typing::PtrAdd => listed(&[Type::Ptr]),
            Typing::Convert => None,
        },
        Opcode::Params => param_type(&function.signature().params, index).map(Fixed),
        Opcode::LandingPad(_) => listed(&[Type::Ptr, Type::I32]),
        Opcode::Alloca(_) | Opcode::StackSave => listed(&[Type::Ptr]),
        Opcode::CompareExchange(_) if index == 1 => Some(Fixed(Type::I1)),
        Opcode::AtomicUpdate(..) | Opcode::CompareExchange(_) => like(1..3),
        Opcode::Call(signature) => param_type(&function[signature].results, index).map(Fixed),
        Opcode::AsmGoto => Some(Inputs(index + 2..index + 3)),
        Opcode::Target(op) => rule_type(&instruction(function, op)?.defs, index).map(Fixed),
        _ => None,
    }
}

/// The alignment of a memory access that does not give one.
pub(super) fn natural_align(opcode: Opcode, type_at: impl Fn(Source) -> Option<Type>) -> Align {
    let value = if matches!(opcode, Opcode::Store(_)) { Source::Input(1) } else { Source::Def(0) };
    type_at(value).map_or(Align::BYTE, Align::natural)
}

/// The alignment that `opcode` carries.
pub(super) fn align_of(opcode: &mut Opcode) -> Option<&mut Align> {
    match opcode {
        Opcode::Load(access)
        | Opcode::Store(access)
        | Opcode::AtomicUpdate(_, access)
        | Opcode::CompareExchange(access) => Some(&mut access.align),
        Opcode::Alloca(align) => Some(align),
        _ => None,
    }
}

pub(super) fn instruction(function: &Function, op: TargetOp) -> Option<&InstructionInfo> {
    function.target.as_ref()?.instructions.get(op)
}

fn param_type(params: &[Param], index: usize) -> Option<Type> {
    params.get(index).map(|param| param.ty)
}

fn rule_type(rules: &[OperandRule], index: usize) -> Option<Type> {
    rules.get(index)?.ty()
}
