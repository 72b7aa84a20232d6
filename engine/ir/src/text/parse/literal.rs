//! Constants as they are written, before their type is known.

use crate::{Constant, Type};

#[derive(Clone, Copy)]
pub(super) enum Literal<'t> {
    Undef,
    Poison,
    /// Digits, `inf` or `nan`.
    Number {
        negative: bool,
        text: &'t str,
    },
}

impl Literal<'_> {
    /// The constant of type `ty` that this stands for, or why there is none.
    pub fn typed(self, ty: Type) -> Result<Constant, String> {
        let (negative, text) = match self {
            Self::Undef => return Ok(Constant::Undef(ty)),
            Self::Poison => return Ok(Constant::Poison(ty)),
            Self::Number { negative, text } => (negative, text),
        };
        let bits = match (ty.is_float(), is_hex(text)) {
            (true, false) => float(ty, negative, text),
            (true, true) if negative => Err("a float in hex is a bit pattern, with no sign".into()),
            _ => integer(ty, negative, text),
        };
        bits.map(|bits| Constant::bits(ty, bits))
    }
}

fn is_hex(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'x' | b'X', ..])
}

/// The digits of a whole number, and their radix.
fn digits(text: &str) -> Option<(impl Iterator<Item = u32>, u32)> {
    let (text, radix) = if is_hex(text) { (&text[2..], 16) } else { (text, 10) };
    let is_valid =
        text.starts_with(|c| c != '_') && text.chars().all(|c| c == '_' || c.is_digit(radix));
    is_valid.then(|| (text.chars().filter_map(move |c| c.to_digit(radix)), radix))
}

/// A whole number in decimal or hex, if it fits 128 bits.
pub(super) fn magnitude(text: &str) -> Option<u128> {
    let (mut digits, radix) = digits(text)?;
    digits.try_fold(0u128, |sum, digit| sum.checked_mul(radix.into())?.checked_add(digit.into()))
}

/// An integer may be written as signed or as unsigned.
fn integer(ty: Type, negative: bool, text: &str) -> Result<u128, String> {
    let limit = if negative { ty.width().sign_bit() } else { ty.width().mask() };
    match magnitude(text).filter(|&size| size <= limit) {
        Some(size) => Ok(if negative { size.wrapping_neg() } else { size }),
        None if digits(text).is_some() => Err(format!("this constant does not fit `{ty}`")),
        None => Err(format!("a constant of type `{ty}` is a whole number")),
    }
}

fn float(ty: Type, negative: bool, text: &str) -> Result<u128, String> {
    // Each type is parsed as itself, so that the decimal is rounded once.
    let parsed = match (ty, text) {
        (Type::F32, "nan") => Ok((0x7fc0_0000, false)),
        (_, "nan") => Ok((0x7ff8_0000_0000_0000, false)),
        (Type::F32, _) => text.parse().map(|x: f32| (x.to_bits().into(), x.is_infinite())),
        _ => text.parse().map(|x: f64| (x.to_bits().into(), x.is_infinite())),
    };
    match parsed {
        Ok((_, true)) if text != "inf" => Err(format!("this constant does not fit `{ty}`")),
        Ok((bits, _)) => Ok(if negative { bits | ty.width().sign_bit() } else { bits }),
        Err(_) => Err(format!("this is not a constant of type `{ty}`")),
    }
}
