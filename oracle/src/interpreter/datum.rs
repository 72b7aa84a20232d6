//! The interpreter's values.

use phizz_ir::semantics::Value;
use phizz_ir::{Part, Type, Width};
use std::fmt;

/// Up to 128 bits, each of which is 0, 1, undefined or poison.
///
/// A bit that is set in both fields is poison, which keeps a value in two words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Datum {
    /// The bits that are 1 or poison.
    pub bits: u128,
    /// The bits that are undefined or poison.
    pub undefined: u128,
}

impl Datum {
    /// A fully defined value.
    #[inline]
    pub const fn defined(bits: u128) -> Self {
        Self { bits, undefined: 0 }
    }

    /// A value in which every bit is undefined.
    #[inline]
    pub const fn undefined(width: Width) -> Self {
        Self { bits: 0, undefined: width.mask() }
    }

    /// Poison.
    pub const fn poison(width: Width) -> Self {
        Self { bits: width.mask(), undefined: width.mask() }
    }

    /// The bits, if all are defined.
    #[inline]
    pub const fn known(self) -> Option<u128> {
        if self.undefined == 0 { Some(self.bits) } else { None }
    }

    #[inline]
    const fn poison_bits(self) -> u128 {
        self.bits & self.undefined
    }

    /// Whether `source` could have been this value.
    #[inline]
    pub const fn refines(self, source: Self) -> bool {
        let wrong = (self.bits ^ source.bits | self.undefined) & !source.undefined;
        wrong | self.poison_bits() & !source.poison_bits() == 0
    }

    /// The bits of `part`, moved down.
    #[inline]
    pub(super) const fn extract(self, part: Part) -> Self {
        let mask = part.width.mask();
        // Nearly all parts start at bit 0, and 128-bit shifts are slow.
        if part.offset == 0 {
            return Self { bits: self.bits & mask, undefined: self.undefined & mask };
        }
        Self {
            bits: self.bits >> part.offset & mask,
            undefined: self.undefined >> part.offset & mask,
        }
    }

    /// This value with `part` replaced by `value`, which fits it.
    #[inline]
    pub(super) const fn insert(self, part: Part, value: Self) -> Self {
        if part.offset == 0 {
            let kept = !part.width.mask();
            return Self {
                bits: self.bits & kept | value.bits,
                undefined: self.undefined & kept | value.undefined,
            };
        }
        let kept = !part.mask();
        Self {
            bits: self.bits & kept | value.bits << part.offset,
            undefined: self.undefined & kept | value.undefined << part.offset,
        }
    }

    /// This value of width `from` in a wider place, whose spare bits are undefined.
    #[inline]
    pub(super) const fn padded(self, from: Width, to: Width) -> Self {
        Self { undefined: self.undefined | to.mask() & !from.mask(), ..self }
    }

    /// These bits as one value, which is poison as a whole if any of them is.
    #[inline]
    pub(super) const fn whole(self, width: Width) -> Self {
        if self.poison_bits() == 0 { self } else { Self::poison(width) }
    }

    /// These bits with the undefined ones taken from `filler`.
    pub(super) const fn filled(self, filler: u128) -> Self {
        Self::defined(self.bits & !self.undefined | filler & self.undefined)
    }

    /// These bits with poison weakened to undefined.
    pub(super) const fn without_poison(self) -> Self {
        Self { bits: self.bits & !self.undefined, ..self }
    }
}

impl From<Datum> for Value<u128> {
    fn from(datum: Datum) -> Self {
        let poison = u128::from(datum.poison_bits() != 0);
        Self { bits: datum.without_poison().bits, undefined: datum.undefined, poison }
    }
}

impl From<Value<u128>> for Datum {
    fn from(value: Value<u128>) -> Self {
        let bits = if value.poison == 0 { value.bits } else { value.undefined };
        Self { bits, undefined: value.undefined }
    }
}

/// A value with its type. An integer is displayed as a signed decimal, and `i1` as 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Typed {
    /// The type.
    pub ty: Type,
    /// The value.
    pub datum: Datum,
}

impl Typed {
    /// Whether `source` could have been this value. All NaNs count as one.
    pub fn refines(self, source: Self) -> bool {
        self.ty == source.ty
            && (self.datum.refines(source.datum) || self.is_nan() && source.is_nan())
    }

    fn is_nan(self) -> bool {
        use phizz_ir::semantics::{Concrete, is_nan};
        self.ty.is_float()
            && self.datum.known().is_some_and(|bits| is_nan(&mut Concrete, self.ty, bits) == 1)
    }
}

impl fmt::Display for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Datum { bits, undefined }, width) = (self.datum, self.ty.width());
        match self.ty {
            _ if self.datum == Datum::poison(width) => f.write_str("poison"),
            _ if undefined == width.mask() => f.write_str("undef"),
            _ if undefined != 0 => {
                write!(f, "{:#x} with bits {undefined:#x} undefined", bits & !undefined)
            }
            Type::I1 => write!(f, "{bits}"),
            Type::Int(_) => write!(f, "{}", width.signed(bits)),
            Type::Ptr => write!(f, "{bits:#x}"),
            Type::F32 => write!(f, "{:?}", f32::from_bits(bits as u32)),
            Type::F64 => write!(f, "{:?}", f64::from_bits(bits as u64)),
        }
    }
}
