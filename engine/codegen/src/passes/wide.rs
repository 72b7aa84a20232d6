//! Moving between one `i128` and its 64-bit halves, with the operations that a vector register has.

use phizz_ir::{Builder, Constant, Op, Operand, Type};

/// The low half of `whole` and the high one.
pub(super) fn split(builder: &mut Builder<'_>, whole: Operand) -> [Operand; 2] {
    match builder.function.as_constant(whole) {
        Some(Constant::Bits(_, bits)) => {
            [bits, bits >> 64].map(|half| builder.bits(Type::I64, half))
        }
        Some(_) => [builder.function.constant(Constant::Undef(Type::I64)); 2],
        None => {
            let lowered = builder.op_with(Op::LShr, whole, 64);
            [whole, lowered].map(|half| builder.convert(Op::Trunc, Type::I64, half))
        }
    }
}

/// The value with these halves, the low one first.
pub(super) fn join(builder: &mut Builder<'_>, [low, high]: [Operand; 2]) -> Operand {
    let known = [low, high].map(|half| builder.function.as_bits(half));
    if let [Some(low), Some(high)] = known {
        return builder.bits(Type::I128, high << 64 | low);
    }
    let low = builder.convert(Op::ZExt, Type::I128, low);
    if known[1] == Some(0) {
        return low;
    }
    let high = builder.convert(Op::ZExt, Type::I128, high);
    let high = builder.op_with(Op::Shl, high, 64);
    builder.op(Op::Or, &[low, high])
}
