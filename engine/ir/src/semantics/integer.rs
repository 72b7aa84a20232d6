//! The integer operations, in terms of the primitives.

use super::{Alu, Domain, Primitive};
use crate::{IntCond, Op, Width};
use std::iter::successors;

#[inline(always)]
pub(super) fn compare<D: Domain>(
    alu: &mut Alu<'_, D>,
    condition: IntCond,
    a: D::Bits,
    b: D::Bits,
) -> D::Bits {
    use IntCond::*;
    let holds = match condition {
        Eq | Ne => alu.equal(a, b),
        Ult | Uge => alu.below(a, b),
        Ugt | Ule => alu.below(b, a),
        Slt | Sge => alu.less(a, b),
        Sgt | Sle => alu.less(b, a),
    };
    if matches!(condition, Ne | Uge | Ule | Sge | Sle) { alu.logic().not(holds) } else { holds }
}

/// Whether the amount is in range, and the shifted value.
#[inline(always)]
pub(super) fn shift<D: Domain>(
    alu: &mut Alu<'_, D>,
    op: Op,
    value: D::Bits,
    amount: D::Bits,
) -> (D::Bits, D::Bits) {
    let limit = alu.constant(alu.width.bits().into());
    let shifted = match op {
        Op::Shl => alu.shl(value, amount),
        Op::LShr => alu.lshr(value, amount),
        _ => alu.ashr(value, amount),
    };
    (alu.below(amount, limit), shifted)
}

/// Whether the division is undefined behaviour, and its result.
pub(super) fn divide<D: Domain>(
    alu: &mut Alu<'_, D>,
    op: Op,
    a: D::Bits,
    b: D::Bits,
) -> (D::Bits, D::Bits) {
    let mut invalid = alu.is(b, 0);
    if matches!(op, Op::SDiv | Op::SRem) {
        let (least, minus_one) = (alu.is(a, alu.width.sign_bit()), alu.is(b, u128::MAX));
        let overflows = alu.logic().and(least, minus_one);
        invalid = alu.logic().or(invalid, overflows);
    }
    let result = match op {
        Op::UDiv => alu.udiv(a, b),
        Op::SDiv => alu.sdiv(a, b),
        Op::URem => alu.urem(a, b),
        _ => alu.srem(a, b),
    };
    (invalid, result)
}

/// The operations that take more than one primitive and are defined for every input.
pub(super) fn derived<D: Domain>(alu: &mut Alu<'_, D>, op: Op, inputs: [D::Bits; 3]) -> D::Bits {
    let [a, b, c] = inputs;
    match op {
        Op::UMin | Op::UMax | Op::SMin | Op::SMax => {
            let less =
                if matches!(op, Op::UMin | Op::UMax) { alu.below(a, b) } else { alu.less(a, b) };
            if matches!(op, Op::UMin | Op::SMin) {
                alu.select(less, a, b)
            } else {
                alu.select(less, b, a)
            }
        }
        Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat => saturate(alu, op, a, b),
        Op::UAddO | Op::SAddO | Op::USubO | Op::SSubO | Op::UMulO | Op::SMulO => {
            overflows(alu, op, a, b)
        }
        Op::UMulHigh => unsigned_high_product(alu, a, b),
        Op::SMulHigh => signed_high_product(alu, a, b),
        Op::Abs => {
            let (negative, negated) = (alu.is_negative(a), alu.negate(a));
            alu.select(negative, negated, a)
        }
        Op::Popcount => count_ones(alu, a),
        Op::Clz => {
            let from_top_bit_down = doublings(1, alu.width).fold(a, |bits, step| {
                let lower = alu.with(Primitive::LShr, bits, step.into());
                alu.or(bits, lower)
            });
            let above_top_bit = alu.not(from_top_bit_down);
            count_ones(alu, above_top_bit)
        }
        Op::Ctz => {
            let borrowed = alu.with(Primitive::Sub, a, 1);
            let below_lowest_bit = alu.and_not(borrowed, a);
            count_ones(alu, below_lowest_bit)
        }
        Op::Bswap => reverse(alu, 8, a),
        Op::BitReverse => reverse(alu, 1, a),
        Op::Fshl | Op::Fshr => {
            let width = alu.constant(alu.width.bits().into());
            let amount = alu.urem(c, width);
            let rest = alu.sub(width, amount);
            let (left, right) = if op == Op::Fshl { (amount, rest) } else { (rest, amount) };
            let (high, low) = (alu.shl(a, left), alu.lshr(b, right));
            alu.or(high, low)
        }
        _ => unreachable!("{op:?} is not a derived integer operation"),
    }
}

fn overflows<D: Domain>(alu: &mut Alu<'_, D>, op: Op, a: D::Bits, b: D::Bits) -> D::Bits {
    match op {
        Op::UAddO => {
            let sum = alu.add(a, b);
            alu.below(sum, a)
        }
        Op::USubO => alu.below(a, b),
        // Without overflow, the result moves from `a` in the direction that the sign of `b` says.
        Op::SAddO | Op::SSubO => {
            let result = if op == Op::SAddO { alu.add(a, b) } else { alu.sub(a, b) };
            let against_positive =
                if op == Op::SAddO { alu.less(result, a) } else { alu.less(a, result) };
            let negative = alu.is_negative(b);
            alu.logic().xor(against_positive, negative)
        }
        Op::UMulO => {
            let high = unsigned_high_product(alu, a, b);
            alu.any(high)
        }
        _ => {
            let (high, low) = (signed_high_product(alu, a, b), alu.mul(a, b));
            let sign = sign_fill(alu, low);
            compare(alu, IntCond::Ne, high, sign)
        }
    }
}

fn saturate<D: Domain>(alu: &mut Alu<'_, D>, op: Op, a: D::Bits, b: D::Bits) -> D::Bits {
    let (test, wrapped) = match op {
        Op::UAddSat => (Op::UAddO, alu.add(a, b)),
        Op::SAddSat => (Op::SAddO, alu.add(a, b)),
        Op::USubSat => (Op::USubO, alu.sub(a, b)),
        _ => (Op::SSubO, alu.sub(a, b)),
    };
    let limit = match op {
        Op::UAddSat => alu.ones(),
        Op::USubSat => alu.constant(0),
        // A signed result can only overflow on the side that `a` is on.
        _ => {
            let sign = sign_fill(alu, a);
            alu.with(Primitive::Xor, sign, alu.width.mask() >> 1)
        }
    };
    let overflowed = overflows(alu, test, a, b);
    alu.select(overflowed, limit, wrapped)
}

/// Every bit a copy of the top one.
fn sign_fill<D: Domain>(alu: &mut Alu<'_, D>, a: D::Bits) -> D::Bits {
    alu.with(Primitive::AShr, a, (alu.width.bits() - 1).into())
}

fn unsigned_high_product<D: Domain>(alu: &mut Alu<'_, D>, a: D::Bits, b: D::Bits) -> D::Bits {
    let width = alu.width;
    let double = Width::new(2 * width.bits());
    let wide = double.unwrap_or(Width::MAX);
    let (a, b) = (alu.resize(wide, a), alu.resize(wide, b));
    let mut alu = alu.at(wide);
    let low = alu.mul(a, b);
    let mut high = alu.with(Primitive::LShr, low, width.bits().into());
    if double.is_none() {
        let top = top_of_256_bit_product(&mut alu, a, b);
        let top = alu.with(Primitive::Shl, top, (128 - width.bits()).into());
        high = alu.or(high, top);
    }
    alu.resize(width, high)
}

/// Long multiplication with 64-bit digits, in which no partial sum overflows 128 bits.
fn top_of_256_bit_product<D: Domain>(alu: &mut Alu<'_, D>, a: D::Bits, b: D::Bits) -> D::Bits {
    let digits = |alu: &mut Alu<'_, D>, bits| {
        (alu.with(Primitive::LShr, bits, 64), alu.with(Primitive::And, bits, u64::MAX.into()))
    };
    let multiply_add = |alu: &mut Alu<'_, D>, x, y, carry| {
        let product = alu.mul(x, y);
        alu.add(product, carry)
    };
    let ((a1, a0), (b1, b0)) = (digits(alu, a), digits(alu, b));
    let lowest = alu.mul(a0, b0);
    let carry = digits(alu, lowest).0;
    let first = multiply_add(alu, a1, b0, carry);
    let (first_carry, middle) = digits(alu, first);
    let second = multiply_add(alu, a0, b1, middle);
    let second_carry = digits(alu, second).0;
    let top = multiply_add(alu, a1, b1, first_carry);
    alu.add(top, second_carry)
}

/// Read as unsigned, a negative factor is too big by 2^width, which adds the other to the top half.
fn signed_high_product<D: Domain>(alu: &mut Alu<'_, D>, a: D::Bits, b: D::Bits) -> D::Bits {
    let unsigned = unsigned_high_product(alu, a, b);
    [(a, b), (b, a)].into_iter().fold(unsigned, |high, (factor, other)| {
        let negative = sign_fill(alu, factor);
        let excess = alu.and(negative, other);
        alu.sub(high, excess)
    })
}

/// `first`, twice that, and so on, while below `width`.
fn doublings(first: u32, width: Width) -> impl Iterator<Item = u32> {
    successors(Some(first), |step| Some(step * 2)).take_while(move |&step| step < width.bits())
}

/// The even and the odd fields of `size` bits, both moved to where the even ones are.
fn fields<D: Domain>(alu: &mut Alu<'_, D>, size: u32, a: D::Bits) -> (D::Bits, D::Bits) {
    const EVEN_FIELDS: [u128; 7] = {
        let (mut masks, mut log2) = ([0; 7], 0);
        while log2 < masks.len() {
            masks[log2] = u128::MAX / ((1 << (1 << log2)) + 1);
            log2 += 1;
        }
        masks
    };
    let mask = EVEN_FIELDS[size.ilog2() as usize];
    let shifted = alu.with(Primitive::LShr, a, size.into());
    (alu.with(Primitive::And, a, mask), alu.with(Primitive::And, shifted, mask))
}

fn count_ones<D: Domain>(alu: &mut Alu<'_, D>, a: D::Bits) -> D::Bits {
    doublings(1, alu.width).fold(a, |counts, size| {
        let (even, odd) = fields(alu, size, counts);
        alu.add(even, odd)
    })
}

/// Reverses the order of the `unit`-bit fields, by swapping ever larger neighbours.
fn reverse<D: Domain>(alu: &mut Alu<'_, D>, unit: u32, a: D::Bits) -> D::Bits {
    let (width, wide) = (alu.width, Width::of(alu.width.bits().next_power_of_two()));
    let a = alu.resize(wide, a);
    let mut alu = alu.at(wide);
    let reversed = doublings(unit, wide).fold(a, |bits, size| {
        let (even, odd) = fields(&mut alu, size, bits);
        let even = alu.with(Primitive::Shl, even, size.into());
        alu.or(even, odd)
    });
    let lowered = alu.with(Primitive::LShr, reversed, (wide.bits() - width.bits()).into());
    alu.resize(width, lowered)
}
