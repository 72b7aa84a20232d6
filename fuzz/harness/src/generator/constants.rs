//! Bit patterns for constants and arguments.

use super::Choices;
use phizz_ir::Type;

/// The bits of `value` as a float of type `ty`.
pub(super) fn float_bits(ty: Type, value: f64) -> u128 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() }
}

/// The bits of the positive quiet NaN.
pub(super) fn quiet_nan(ty: Type) -> u128 {
    if ty == Type::F32 { 0x7fc0_0000 } else { 0x7ff8_0000_0000_0000 }
}

/// A value that is unlikely to equal any other. A float is of moderate size, so that it survives
/// arithmetic.
pub(super) fn arbitrary(choices: &mut Choices, ty: Type) -> u128 {
    if ty.is_float() {
        return float_bits(ty, (choices.below(1 << 16) as f64 - 20_000.0) / 64.0);
    }
    let high = if ty.bits() > 64 { choices.word() } else { 0 };
    (u128::from(high) << 64 | u128::from(choices.word())) & ty.width().mask()
}

/// A value at which some operation or encoding changes its behaviour.
pub(super) fn boundary(choices: &mut Choices, ty: Type) -> u128 {
    let width = ty.width();
    if ty.is_float() {
        let powers = [31, 32, 63, 64].map(|bits| (1u128 << bits) as f64);
        let magnitude = match choices.below(4) {
            0 => float_bits(ty, choices.pick(&[0.0, 1.0, 0.5, 1.5, 2.5])),
            1 => float_bits(ty, choices.pick(&powers)),
            // The greatest number, infinity, the least number, and the quiet NaN.
            2 => float_bits(ty, f64::INFINITY) - choices.below(2) as u128,
            _ => choices.pick(&[1, quiet_nan(ty)]),
        };
        return magnitude | choices.pick(&[0, width.sign_bit()]);
    }
    let power = match choices.below(4) {
        0 => 0,
        1 => width.sign_bit(),
        2 => 1 << choices.pick(&[7, 8, 15, 16, 31, 32, 63, 64]),
        _ => 1 << choices.below(width.bits() as usize),
    };
    let signed = choices.pick(&[power, power, power.wrapping_neg()]);
    signed.wrapping_add_signed(choices.pick(&[0, -1, 1, 0, -1])) & width.mask()
}

/// A constant for an operand: small, on a boundary, or arbitrary.
pub(super) fn any(choices: &mut Choices, ty: Type) -> u128 {
    match choices.below(8) {
        0..=3 if ty.is_int() => choices.between(1, 100) as u128 & ty.width().mask(),
        4..=6 if ty.is_int() => boundary(choices, ty),
        0 | 1 => boundary(choices, ty),
        _ => arbitrary(choices, ty),
    }
}
