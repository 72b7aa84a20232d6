//! The float operations. Those that do not round are plain bit logic.

use super::{Alu, Domain, Primitive};
use crate::{FloatCond, Op, Type};

/// One bit: whether `a`, a float of type `ty`, is a NaN.
pub fn is_nan<D: Domain>(domain: &mut D, ty: Type, a: D::Bits) -> D::Bits {
    let mut alu = Alu::new(domain, ty.width());
    let infinity = alu.constant(encode(ty, f64::INFINITY));
    let magnitude = magnitude(&mut alu, a);
    alu.below(infinity, magnitude)
}

fn encode(ty: Type, value: f64) -> u128 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() }
}

fn magnitude<D: Domain>(alu: &mut Alu<'_, D>, a: D::Bits) -> D::Bits {
    alu.with(Primitive::And, a, !alu.width.sign_bit())
}

/// A signed integer that orders as the float does, with both zeros equal.
fn rank<D: Domain>(alu: &mut Alu<'_, D>, a: D::Bits) -> D::Bits {
    let (negative, magnitude) = (alu.is_negative(a), magnitude(alu, a));
    let negated = alu.negate(magnitude);
    alu.select(negative, negated, magnitude)
}

pub(super) fn compare<D: Domain>(
    alu: &mut Alu<'_, D>,
    ty: Type,
    condition: FloatCond,
    a: D::Bits,
    b: D::Bits,
) -> D::Bits {
    use crate::IntCond as Int;
    use FloatCond::*;
    let (a_is_nan, b_is_nan) = (is_nan(alu.domain, ty, a), is_nan(alu.domain, ty, b));
    let unordered = alu.logic().or(a_is_nan, b_is_nan);
    let on_ranks = match condition {
        Uno => return unordered,
        Ord => return alu.logic().not(unordered),
        Oeq | Ueq => Int::Eq,
        One | Une => Int::Ne,
        Olt | Ult => Int::Slt,
        Ole | Ule => Int::Sle,
        Ogt | Ugt => Int::Sgt,
        Oge | Uge => Int::Sge,
    };
    let (a, b) = (rank(alu, a), rank(alu, b));
    let holds = super::integer::compare(alu, on_ranks, a, b);
    match condition {
        Oeq | One | Olt | Ole | Ogt | Oge => alu.logic().and_not(holds, unordered),
        _ => alu.logic().or(holds, unordered),
    }
}

pub(super) fn arithmetic<D: Domain>(
    alu: &mut Alu<'_, D>,
    op: Op,
    ty: Type,
    inputs: &[D::Bits],
) -> D::Bits {
    let sign_bit = alu.width.sign_bit();
    match op {
        Op::FNeg => alu.with(Primitive::Xor, inputs[0], sign_bit),
        Op::FAbs => magnitude(alu, inputs[0]),
        Op::CopySign => {
            let magnitude = magnitude(alu, inputs[0]);
            let sign = alu.with(Primitive::And, inputs[1], sign_bit);
            alu.or(magnitude, sign)
        }
        _ => alu.domain.float(op, ty, ty, inputs),
    }
}

/// Whether the float `a` fits the integer type `to`, and the integer.
pub(super) fn to_integer<D: Domain>(
    alu: &mut Alu<'_, D>,
    op: Op,
    to: Type,
    from: Type,
    a: D::Bits,
) -> (D::Bits, D::Bits) {
    // Powers of two are exact in both float types, or else infinite, which compares as well.
    let half_range = to.width().sign_bit() as f64;
    let bounds = if op == Op::FToSI { [-half_range, half_range] } else { [0.0, 2.0 * half_range] };
    let [least, past_greatest] = bounds.map(|bound| alu.constant(encode(from, bound)));
    let whole = alu.domain.float(Op::FTrunc, from, from, &[a]);
    let high_enough = compare(alu, from, FloatCond::Oge, whole, least);
    let low_enough = compare(alu, from, FloatCond::Olt, whole, past_greatest);
    (alu.logic().and(high_enough, low_enough), alu.domain.float(op, to, from, &[a]))
}
