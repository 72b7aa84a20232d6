//! Instructions on an `i128` that lives in two general registers.

use super::repair::Parts;
use phizz_ir::{Access, Builder, Constant, Op, Opcode, Operand, Type};

/// Writes the code for one instruction, and returns its result. What only moves whole halves about
/// takes no code.
pub(super) fn write(builder: &mut Builder<'_>, opcode: Opcode, inputs: &[Parts]) -> Parts {
    let zero = builder.bits(Type::I64, 0);
    match (opcode, inputs) {
        (Opcode::Copy, &[value]) => value,
        (Opcode::Op(Op::ZExt), &[[low, _]]) => [low, zero],
        (Opcode::Op(Op::Trunc), &[[low, _]]) => [low; 2],
        (Opcode::Op(Op::Shl), &[[low, _], _]) => [zero, low],
        (Opcode::Op(Op::LShr), &[[_, high], _]) => [high, zero],
        (Opcode::Op(op), &[a, b]) => [0, 1].map(|half| match (op, a[half], b[half]) {
            (Op::Or | Op::Xor, other, nothing) | (Op::Or | Op::Xor, nothing, other)
                if nothing == zero =>
            {
                other
            }
            (_, a, b) => builder.op(op, &[a, b]),
        }),
        (Opcode::Load(access), &[[address, _]]) => [0, 1].map(|half| {
            let (access, address) = locate(builder, access, address, half);
            builder.load(access, Type::I64, address)
        }),
        (Opcode::Store(access), &[[address, _], value]) => [0, 1].map(|half| {
            let (access, address) = locate(builder, access, address, half);
            builder.store(access, address, value[half]);
            value[half]
        }),
        (Opcode::Freeze, &[value]) => value.map(|half| builder.value(opcode, Type::I64, &[half])),
        _ => [builder.function.constant(Constant::Undef(Type::I64)); 2],
    }
}

fn locate(
    builder: &mut Builder<'_>,
    access: Access,
    address: Operand,
    half: usize,
) -> (Access, Operand) {
    if half == 0 {
        return (access, address);
    }
    let offset = builder.bits(Type::I64, 8);
    (
        Access { align: access.align.at_offset(8), ..access },
        builder.op(Op::PtrAdd, &[address, offset]),
    )
}
