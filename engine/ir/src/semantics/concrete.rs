//! The domain of plain numbers.

use super::{Domain, Primitive, Relation};
use crate::{Op, Type, Width};

/// Bit vectors as `u128`, with no bit set above their width.
#[derive(Clone, Copy, Debug, Default)]
pub struct Concrete;

/// The operations of one float type. Conversions go straight to and from it, to round only once.
macro_rules! float_result {
    ($float:ty, $quiet_nan:literal, $op:expr, $from:expr, $inputs:expr) => {{
        let input = |index: usize| <$float>::from_bits($inputs[index] as _);
        let result = match $op {
            Op::FAdd => input(0) + input(1),
            Op::FSub => input(0) - input(1),
            Op::FMul => input(0) * input(1),
            Op::FDiv => input(0) / input(1),
            Op::FRem => input(0) % input(1),
            Op::Fma => input(0).mul_add(input(1), input(2)),
            Op::Sqrt => input(0).sqrt(),
            Op::Floor => input(0).floor(),
            Op::Ceil => input(0).ceil(),
            Op::FTrunc => input(0).trunc(),
            Op::Round => input(0).round(),
            Op::RoundEven => input(0).round_ties_even(),
            Op::FConvert => widened($from, $inputs[0]) as $float,
            Op::UIToF => $inputs[0] as $float,
            Op::SIToF => $from.width().signed($inputs[0]) as $float,
            other => unreachable!("{other:?} does not round to a float"),
        };
        if result.is_nan() { $quiet_nan } else { u128::from(result.to_bits()) }
    }};
}

/// A float of either type as a double, which holds it exactly.
fn widened(ty: Type, bits: u128) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

impl Domain for Concrete {
    type Bits = u128;

    #[inline(always)]
    fn constant(&mut self, _: Width, bits: u128) -> u128 {
        bits
    }

    #[inline(always)]
    fn binary(&mut self, op: Primitive, width: Width, a: u128, b: u128) -> u128 {
        let amount = || b.min(128) as u32;
        let result = match op {
            Primitive::And => return a & b,
            Primitive::Or => return a | b,
            Primitive::Xor => return a ^ b,
            Primitive::Add => a.wrapping_add(b),
            Primitive::Sub => a.wrapping_sub(b),
            Primitive::Mul => a.wrapping_mul(b),
            Primitive::UDiv => a.checked_div(b).unwrap_or(u128::MAX),
            Primitive::URem => a.checked_rem(b).unwrap_or(a),
            Primitive::SDiv if b == 0 && width.signed(a) < 0 => 1,
            Primitive::SDiv if b == 0 => u128::MAX,
            Primitive::SDiv => width.signed(a).wrapping_div(width.signed(b)) as u128,
            Primitive::SRem if b == 0 => a,
            Primitive::SRem => width.signed(a).wrapping_rem(width.signed(b)) as u128,
            Primitive::Shl => a.unbounded_shl(amount()),
            Primitive::LShr => a.unbounded_shr(amount()),
            Primitive::AShr => width.signed(a).unbounded_shr(amount()) as u128,
        };
        result & width.mask()
    }

    #[inline(always)]
    fn relate(&mut self, op: Relation, width: Width, a: u128, b: u128) -> u128 {
        u128::from(match op {
            Relation::Equal => a == b,
            Relation::UnsignedLess => a < b,
            Relation::SignedLess => width.signed(a) < width.signed(b),
        })
    }

    #[inline(always)]
    fn select(&mut self, _: Width, test: u128, a: u128, b: u128) -> u128 {
        if test != 0 { a } else { b }
    }

    #[inline(always)]
    fn resize(&mut self, _: Width, to: Width, a: u128) -> u128 {
        a & to.mask()
    }

    #[inline(always)]
    fn sign_extend(&mut self, from: Width, to: Width, a: u128) -> u128 {
        from.signed(a) as u128 & to.mask()
    }

    fn float(&mut self, op: Op, ty: Type, from: Type, inputs: &[u128]) -> u128 {
        match (op, ty) {
            (Op::FToUI, _) => widened(from, inputs[0]) as u128 & ty.width().mask(),
            (Op::FToSI, _) => widened(from, inputs[0]) as i128 as u128 & ty.width().mask(),
            (_, Type::F32) => float_result!(f32, 0x7fc0_0000, op, from, inputs),
            _ => float_result!(f64, 0x7ff8_0000_0000_0000, op, from, inputs),
        }
    }

    #[inline(always)]
    fn known(&self, a: u128) -> Option<u128> {
        Some(a)
    }
}
