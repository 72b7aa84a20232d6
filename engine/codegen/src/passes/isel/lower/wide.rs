//! The few operations on `i128` that `legalize` leaves, which work in vector registers.

use super::{address_of, illegal};
use crate::Unsupported;
use crate::passes::isel::code::Code;
use crate::passes::isel::counters::Count;
use crate::passes::isel::route::class_of;
use crate::passes::isel::rules::describe;
use phizz_ir::target::OperandRule;
use phizz_ir::{Inst, Op, Opcode, Type};
use phizz_x64::registers::XMM;
use phizz_x64::{Form, Mnemonic, Operands, Size};

pub fn operation(code: &mut Code<'_, '_>, inst: Inst, op: Op) -> Result<(), Unsupported> {
    let (result, inputs) =
        (code.function.defs(inst)[0], Operands::from(code.function.inputs(inst)));
    let (ty, from) = (code.type_of(result), code.type_of(inputs[0]));
    let is_by_half = inputs.last().and_then(|&last| code.function.as_bits(last)) == Some(64);
    let vector =
        |mnemonic, form| Some((phizz_x64::op(mnemonic, Size::S128, form), Count::WideOperation));
    let choice = match (op, ty, from) {
        (Op::ZExt, Type::I128, Type::I64) => vector(Mnemonic::Movq, Form::Rr),
        (Op::Shl, Type::I128, _) if is_by_half => vector(Mnemonic::Pslldq, Form::R),
        (Op::LShr, Type::I128, _) if is_by_half => vector(Mnemonic::Psrldq, Form::R),
        (Op::And, Type::I128, _) => vector(Mnemonic::Pand, Form::Rr),
        (Op::Or, Type::I128, _) => vector(Mnemonic::Por, Form::Rr),
        (Op::Xor, Type::I128, _) => vector(Mnemonic::Pxor, Form::Rr),
        (_, Type::I128, _) | (_, _, Type::I128) => {
            phizz_x64::runtime_call(op, ty, from).map(|call| (call, Count::RuntimeCall))
        }
        _ => None,
    };
    let (target_op, counter) = choice.ok_or_else(|| illegal(code, inst))?;
    let mut values = Operands::new();
    for (&input, rule) in inputs.iter().zip(&describe(target_op).inputs) {
        let OperandRule::Register { class, .. } = *rule else { unreachable!("all are registers") };
        values.push(code.in_class(input, class).into());
    }
    let result = result.vreg().expect("generic code defines virtual registers");
    let is_in_place = class_of(code.function, result) == XMM;
    let vector = if is_in_place { result } else { code.temporary(ty, XMM) };
    code.machine(target_op, &[vector.into()], &values);
    if !is_in_place {
        code.move_to(result, vector.into());
    }
    code.function.remove_inst(inst);
    code.env.count(counter);
    Ok(())
}

/// A plain load or store that the patterns do not take: of an `i128`, or of a spill slot.
pub fn access(code: &mut Code<'_, '_>, inst: Inst) -> Result<(), Unsupported> {
    let is_load = matches!(code.function.opcode(inst), Opcode::Load(_));
    let &[first, second] = code.function.operands(inst) else {
        unreachable!("it has two operands")
    };
    let (value, pointer) = if is_load { (first, second) } else { (second, first) };
    match code.type_of(value) {
        Type::I128 => {}
        Type::I64 => return Ok(()),
        _ => return Err(illegal(code, inst)),
    }
    let address = address_of(code, pointer);
    let mut values = Operands::from_slice(&address.inputs(code.function));
    if is_load {
        code.machine(phizz_x64::op(Mnemonic::Movs, Size::S128, Form::Rm), &[value], &values);
    } else {
        values.push(code.in_class(value, XMM).into());
        code.machine(phizz_x64::op(Mnemonic::Movs, Size::S128, Form::Mr), &[], &values);
    }
    code.function.remove_inst(inst);
    code.env.count(Count::WideOperation);
    Ok(())
}
