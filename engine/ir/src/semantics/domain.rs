//! The few primitives that every operation is built from.

use crate::{Op, Type, Width};

/// A total operation on two bit vectors of one width, exactly as SMT-LIB defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "SMT-LIB's `bvadd` and so on")]
pub enum Primitive {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
}

/// A comparison of two bit vectors of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Relation {
    Equal,
    UnsignedLess,
    SignedLess,
}

/// A kind of bit vector: numbers to run with, or terms to reason about. A condition is one bit.
pub trait Domain {
    /// A bit vector. Its width is always passed beside it.
    type Bits: Copy;

    /// `bits`, which fit `width`.
    fn constant(&mut self, width: Width, bits: u128) -> Self::Bits;
    /// Applies a primitive.
    fn binary(&mut self, op: Primitive, width: Width, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    /// One bit: whether the relation holds.
    fn relate(&mut self, op: Relation, width: Width, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    /// `a` if the one bit of `test` is set, else `b`.
    fn select(
        &mut self,
        width: Width,
        test: Self::Bits,
        a: Self::Bits,
        b: Self::Bits,
    ) -> Self::Bits;
    /// Truncates or zero-extends `a`, or leaves it as it is.
    fn resize(&mut self, from: Width, to: Width, a: Self::Bits) -> Self::Bits;
    /// Sign-extends `a` to a greater width.
    fn sign_extend(&mut self, from: Width, to: Width, a: Self::Bits) -> Self::Bits;
    /// An IEEE 754 operation or conversion that rounds, to nearest even unless `op` says
    /// otherwise. Every NaN that it gives is the positive quiet one with no payload. What a
    /// conversion to an integer gives out of range is never used.
    fn float(&mut self, op: Op, ty: Type, from: Type, inputs: &[Self::Bits]) -> Self::Bits;
    /// The number that `a` is plainly equal to. This only saves work, so `None` is always safe.
    fn known(&self, a: Self::Bits) -> Option<u128>;
}

/// A domain at one width, so that formulas read as arithmetic.
pub struct Alu<'d, D> {
    /// The domain.
    pub domain: &'d mut D,
    /// The width of the inputs.
    pub width: Width,
}

macro_rules! forward {
    ($method:ident, $kind:ident: $($name:ident $variant:ident),*) => {$(
        #[doc = concat!("[`", stringify!($kind), "::", stringify!($variant), "`] at this width.")]
        #[inline(always)]
        pub fn $name(&mut self, a: D::Bits, b: D::Bits) -> D::Bits {
            self.domain.$method($kind::$variant, self.width, a, b)
        }
    )*};
}

impl<'d, D: Domain> Alu<'d, D> {
    /// Arithmetic on `width` bits.
    #[inline(always)]
    pub fn new(domain: &'d mut D, width: Width) -> Self {
        Self { domain, width }
    }

    /// The same domain at another width.
    #[inline(always)]
    pub fn at(&mut self, width: Width) -> Alu<'_, D> {
        Alu::new(self.domain, width)
    }

    /// The same domain, for conditions.
    #[inline(always)]
    pub fn logic(&mut self) -> Alu<'_, D> {
        self.at(Width::BIT)
    }

    forward!(binary, Primitive: add Add, sub Sub, mul Mul, udiv UDiv, sdiv SDiv, urem URem,
        srem SRem, and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr);
    forward!(relate, Relation: equal Equal, below UnsignedLess, less SignedLess);

    /// The low bits of `bits`.
    #[inline(always)]
    pub fn constant(&mut self, bits: u128) -> D::Bits {
        self.domain.constant(self.width, bits & self.width.mask())
    }

    /// All bits set.
    #[inline(always)]
    pub fn ones(&mut self) -> D::Bits {
        self.constant(u128::MAX)
    }

    /// A primitive whose second input is a constant.
    #[inline(always)]
    pub fn with(&mut self, op: Primitive, a: D::Bits, bits: u128) -> D::Bits {
        let b = self.constant(bits);
        self.domain.binary(op, self.width, a, b)
    }

    /// Every bit flipped.
    #[inline(always)]
    pub fn not(&mut self, a: D::Bits) -> D::Bits {
        self.with(Primitive::Xor, a, u128::MAX)
    }

    /// The bits of `a` that are not in `b`.
    #[inline(always)]
    pub fn and_not(&mut self, a: D::Bits, b: D::Bits) -> D::Bits {
        let kept = self.not(b);
        self.and(a, kept)
    }

    /// The two's complement.
    #[inline(always)]
    pub fn negate(&mut self, a: D::Bits) -> D::Bits {
        let zero = self.constant(0);
        self.sub(zero, a)
    }

    /// One bit: whether `a` equals the low bits of `bits`.
    #[inline(always)]
    pub fn is(&mut self, a: D::Bits, bits: u128) -> D::Bits {
        let b = self.constant(bits);
        self.equal(a, b)
    }

    /// One bit: whether any bit is set.
    #[inline(always)]
    pub fn any(&mut self, a: D::Bits) -> D::Bits {
        let zero = self.is(a, 0);
        self.logic().not(zero)
    }

    /// One bit: whether the top bit is set.
    #[inline(always)]
    pub fn is_negative(&mut self, a: D::Bits) -> D::Bits {
        let zero = self.constant(0);
        self.less(a, zero)
    }

    /// `a` if `test` is 1, else `b`.
    #[inline(always)]
    pub fn select(&mut self, test: D::Bits, a: D::Bits, b: D::Bits) -> D::Bits {
        self.domain.select(self.width, test, a, b)
    }

    /// `a`, truncated or zero-extended.
    #[inline(always)]
    pub fn resize(&mut self, to: Width, a: D::Bits) -> D::Bits {
        self.domain.resize(self.width, to, a)
    }

    /// `a`, sign-extended to a greater width.
    #[inline(always)]
    pub fn sign_extend(&mut self, to: Width, a: D::Bits) -> D::Bits {
        self.domain.sign_extend(self.width, to, a)
    }
}
