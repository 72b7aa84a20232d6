//! The instructions that call the runtime library. Each has a meaning of its own, so the oracles
//! judge it as the operation that it does, and not as an outside call.

use super::Table;
use crate::encoding::Encoding;
use crate::registers::{XMM, xmm};
use crate::{Form, Key, Mnemonic, Size};
use phizz_ir::target::{InstructionInfo, Meaning, OperandRule, Step};
use phizz_ir::{Constraint, Effects, Op, Type};

const F32: Type = Type::F32;
const F64: Type = Type::F64;
const I128: Type = Type::I128;

/// Each function with its operation, the type of its result and that of its inputs.
const FUNCTIONS: [(&str, Op, Type, Type); 18] = [
    ("fmodf", Op::FRem, F32, F32),
    ("fmod", Op::FRem, F64, F64),
    ("fmaf", Op::Fma, F32, F32),
    ("fma", Op::Fma, F64, F64),
    ("roundf", Op::Round, F32, F32),
    ("round", Op::Round, F64, F64),
    ("__udivti3", Op::UDiv, I128, I128),
    ("__divti3", Op::SDiv, I128, I128),
    ("__umodti3", Op::URem, I128, I128),
    ("__modti3", Op::SRem, I128, I128),
    ("__floatuntisf", Op::UIToF, F32, I128),
    ("__floatuntidf", Op::UIToF, F64, I128),
    ("__floattisf", Op::SIToF, F32, I128),
    ("__floattidf", Op::SIToF, F64, I128),
    ("__fixunssfti", Op::FToUI, I128, F32),
    ("__fixunsdfti", Op::FToUI, I128, F64),
    ("__fixsfti", Op::FToSI, I128, F32),
    ("__fixdfti", Op::FToSI, I128, F64),
];

pub(super) fn declare(table: &mut Table) {
    for (function, op, ty, from) in FUNCTIONS {
        let mut meaning = Meaning::default();
        let values: Vec<_> =
            (0..op.arity()).map(|at| meaning.step(from, Step::Input(at))).collect();
        meaning.results = vec![meaning.op(op, ty, &values)];
        let mnemonic = Mnemonic::Library(op, Size::of(from));
        let key = Key { mnemonic, size: Size::of(ty), form: Form::Plain };
        let ordered = if op.is_division() { Effects::ORDERED } else { Effects::empty() };
        let info = InstructionInfo {
            name: key.to_string(),
            defs: vec![in_vector_register(0, ty)],
            inputs: (0..op.arity() as u8).map(|at| in_vector_register(at, from)).collect(),
            effects: Effects::CALLS | ordered,
            meaning: meaning.into(),
            inverse: None,
        };
        table.push(key, info, Encoding::Library(function));
    }

    let key = Key { mnemonic: Mnemonic::GuardFailed, size: Size::S8, form: Form::Plain };
    let mut meaning = Meaning::default();
    let always = meaning.step(Type::I1, Step::Bits(1));
    meaning.step(Type::I1, Step::TrapIf(always));
    let (name, effects) =
        (key.to_string(), Effects::ORDERED | Effects::TERMINATOR | Effects::BARRIER);
    let info = InstructionInfo {
        name,
        defs: vec![],
        inputs: vec![],
        effects,
        meaning: meaning.into(),
        inverse: None,
    };
    table.push(key, info, Encoding::Library("__stack_chk_fail"));
}

fn in_vector_register(number: u8, ty: Type) -> OperandRule {
    let constraint = Constraint::Fixed(xmm(number));
    OperandRule::Register { class: XMM, ty, constraint, early_clobber: false }
}
