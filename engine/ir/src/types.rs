//! Scalar types, bit widths and alignments.

use std::fmt;
use std::num::NonZeroU8;

/// A number of bits from 1 to 128.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Width(NonZeroU8);

impl Width {
    /// The width of a condition.
    pub const BIT: Self = Self::of(1);
    /// The widest value.
    pub const MAX: Self = Self::of(128);

    /// The width of `bits` bits, if that is from 1 to 128.
    #[inline]
    pub const fn new(bits: u32) -> Option<Self> {
        match NonZeroU8::new(bits as u8) {
            Some(width) if bits <= 128 => Some(Self(width)),
            _ => None,
        }
    }

    /// Like [`Width::new`], for a count that is known to be in range.
    #[inline]
    pub const fn of(bits: u32) -> Self {
        Self::new(bits).expect("a width is from 1 to 128 bits")
    }

    /// The number of bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.0.get() as u32
    }

    /// The number of bytes that a value of this width takes in memory.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// All bits set.
    #[inline]
    pub const fn mask(self) -> u128 {
        // A table is several times faster than a 128-bit shift, and every operation masks.
        static MASKS: [u128; 256] = {
            let mut masks = [u128::MAX; 256];
            let mut bits = 0;
            while bits < 128 {
                masks[bits] = (1 << bits) - 1;
                bits += 1;
            }
            masks
        };
        MASKS[self.0.get() as usize]
    }

    /// Only the top bit set.
    #[inline]
    pub const fn sign_bit(self) -> u128 {
        self.mask() ^ (self.mask() >> 1)
    }

    /// Reads `bits`, which fit this width, as a two's complement number.
    #[inline]
    pub const fn signed(self, bits: u128) -> i128 {
        (bits ^ self.sign_bit()).wrapping_sub(self.sign_bit()) as i128
    }
}

/// The type of a value. Vectors and aggregates are taken apart before they reach the IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// An integer with no sign of its own.
    Int(Width),
    /// A 64-bit address.
    Ptr,
    /// An IEEE 754 single.
    F32,
    /// An IEEE 754 double.
    F64,
}

#[expect(missing_docs, reason = "the names say it all")]
impl Type {
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const I128: Self = Self::int(128);

    /// The integer type of `bits` bits, which must be from 1 to 128.
    #[inline]
    pub const fn int(bits: u32) -> Self {
        Self::Int(Width::of(bits))
    }

    #[inline]
    pub const fn width(self) -> Width {
        match self {
            Self::Int(width) => width,
            Self::F32 => Width::of(32),
            Self::Ptr | Self::F64 => Width::of(64),
        }
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        self.width().bits()
    }

    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(width) => write!(f, "i{}", width.bits()),
            Self::Ptr => f.write_str("ptr"),
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
        }
    }
}

/// A power of two, in bytes, that an address is a multiple of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Align {
    log2: u8,
}

impl Align {
    /// Any address.
    pub const BYTE: Self = Self { log2: 0 };

    /// The alignment of `bytes`, if that is a power of two of at most 2^32.
    pub const fn new(bytes: u64) -> Option<Self> {
        if bytes.is_power_of_two() && bytes <= 1 << 32 {
            Some(Self { log2: bytes.trailing_zeros() as u8 })
        } else {
            None
        }
    }

    /// The size of `ty`, rounded up to a power of two.
    pub const fn natural(ty: Type) -> Self {
        Self { log2: ty.width().bytes().next_power_of_two().trailing_zeros() as u8 }
    }

    /// The alignment in bytes.
    #[inline]
    pub const fn bytes(self) -> u64 {
        1 << self.log2
    }

    /// What is left of this alignment `offset` bytes further on.
    pub fn at_offset(self, offset: u64) -> Self {
        Self { log2: self.log2.min(offset.trailing_zeros() as u8) }
    }
}
