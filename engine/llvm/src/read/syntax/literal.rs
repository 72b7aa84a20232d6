//! Numbers and strings.

use super::{Kind, Parser, Promises, Token};
use crate::read::problem::{Result, malformed};
use num_bigint::BigInt;
use phizz_ir::{Constant, Type, Width};
use std::borrow::Cow;

/// Whether a constant that starts with this keyword ends with it too.
pub fn is_whole_constant(word: &str) -> bool {
    matches!(word, "true" | "false" | "null" | "none" | "undef" | "poison" | "zeroinitializer")
        || word.starts_with("u0x")
        || word.starts_with("s0x")
}

impl<'t> Parser<'t> {
    /// Consumes a constant of type `ty`, if the next token is one and is not a name.
    #[inline]
    pub fn literal(&mut self, ty: Type) -> Result<Option<Constant>> {
        let bits = match (self.token.kind, self.token.number()) {
            (Kind::Number, Some(number)) if ty.is_int() => Some(number.into()),
            (Kind::Number, _) if ty.is_int() => integer(self.spelling(self.token)),
            (Kind::Number, _) => float(self.spelling(self.token), ty),
            (Kind::Word, _) if self.eat_undefined() => return Ok(Some(Constant::Undef(ty))),
            (Kind::Word, _) => match self.word() {
                "null" => (ty == Type::Ptr).then_some(0),
                "true" => (ty == Type::I1).then_some(1),
                "false" => (ty == Type::I1).then_some(0),
                "zeroinitializer" => Some(0),
                word if is_whole_constant(word) => hexadecimal(word).filter(|_| ty.is_int()),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let bits = bits.ok_or_else(|| self.expected(&format!("a constant of type `{ty}`")))?;
        self.bump();
        Ok(Some(Constant::bits(ty, bits)))
    }

    /// Consumes a constant of so many `bits`, and gives its 64-bit words from the lowest.
    pub fn wide_literal(&mut self, bits: u32) -> Result<Vec<u64>> {
        let spelling = Some(self.spelling(self.token)).filter(|it| it.len() <= bits as usize);
        let number = spelling.and_then(|it| match it.split_at_checked(3) {
            Some((prefix @ ("u0x" | "s0x"), digits)) => {
                let number = BigInt::parse_bytes(digits.as_bytes(), 16)?;
                let is_negative = prefix == "s0x" && number.bits() > 0;
                Some(&number - (BigInt::from(is_negative) << number.bits()))
            }
            _ => it.parse().ok(),
        });
        let number =
            number.ok_or_else(|| self.expected(&format!("a constant of type `i{bits}`")))?;
        self.bump();
        Ok((number & ((BigInt::from(1) << bits) - 1u8)).to_u64_digits().1)
    }

    /// Consumes a constant of type `x86_fp80`, and gives its bits.
    pub fn x87_literal(&mut self) -> Result<u128> {
        let digits = self.spelling(self.token).strip_prefix("0xK");
        let bits = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
        let bits = bits.ok_or_else(|| self.expected("a constant of type `x86_fp80`"))?;
        self.bump();
        Ok(bits)
    }

    /// Consumes `undef`, or `poison`, which it refines.
    pub fn eat_undefined(&mut self) -> bool {
        self.promises |= match self.word() {
            "poison" => Promises::POISON,
            "undef" => Promises::UNDEF,
            _ => return false,
        };
        self.eat(Kind::Word)
    }

    /// The bytes of a string.
    pub fn bytes(&mut self) -> Result<Cow<'t, [u8]>> {
        let token = self.expect(Kind::String)?;
        Ok(unescape(self.spelling(token)))
    }

    /// A string that holds text.
    pub fn string(&mut self) -> Result<Cow<'t, str>> {
        let token = self.expect(Kind::String)?;
        self.unquote(self.spelling(token), token)
    }

    pub(super) fn unquote(&self, quoted: &'t str, token: Token) -> Result<Cow<'t, str>> {
        match unescape(quoted) {
            Cow::Borrowed(_) => Ok(quoted[1..quoted.len() - 1].into()),
            Cow::Owned(bytes) => String::from_utf8(bytes)
                .map(Cow::Owned)
                .map_err(|_| malformed("this must be UTF-8").at(token.span())),
        }
    }
}

fn unescape(quoted: &str) -> Cow<'_, [u8]> {
    let mut rest = &quoted.as_bytes()[1..quoted.len() - 1];
    if !rest.contains(&b'\\') {
        return rest.into();
    }
    let digit = |byte: u8| (byte as char).to_digit(16).unwrap_or_default() as u8;
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let (byte, length) = match *rest {
            [] => return bytes.into(),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

fn integer(spelling: &str) -> Option<u128> {
    match spelling.strip_prefix('-') {
        Some(digits) => digits.parse().ok().map(u128::wrapping_neg),
        None => spelling.parse().ok(),
    }
}

/// `u0x1f`, or `s0x1f`, whose highest set bit is its sign.
fn hexadecimal(spelling: &str) -> Option<u128> {
    let bits = u128::from_str_radix(spelling.get(3..)?, 16).ok()?;
    let signed_width = Width::new(128 - bits.leading_zeros()).filter(|_| spelling.starts_with('s'));
    Some(signed_width.map_or(bits, |width| width.signed(bits) as u128))
}

/// Both float types are written as doubles, and a single must be exact.
fn float(spelling: &str, ty: Type) -> Option<u128> {
    let double = match spelling.strip_prefix("0x") {
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None => spelling.parse().ok().filter(|_| spelling.contains('.'))?,
    };
    let bits = u128::from(double.to_bits());
    match ty {
        Type::F64 => Some(bits),
        // A cast would make a signalling NaN quiet.
        Type::F32 if double.is_nan() => {
            (bits.trailing_zeros() >= 29).then_some(bits >> 63 << 31 | bits >> 29 & 0x7fff_ffff)
        }
        Type::F32 => (f64::from(double as f32) == double).then(|| (double as f32).to_bits().into()),
        _ => None,
    }
}
