//! Which bits of a value are the same on every run.
//!
//! A known bit is also a *defined* one, so each rule here claims no more than the spreading of
//! undefined bits allows. The rules are written over any [`Domain`] so that they can be proved.

use phizz_ir::semantics::{Alu, Concrete, Domain, compute};
use phizz_ir::{Op, Type};

/// The bits that are known to be 0, and those that are known to be 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownBits<B = u64> {
    /// The bits that are 0.
    pub zeros: B,
    /// The bits that are 1.
    pub ones: B,
}

impl KnownBits {
    /// What is known of a constant.
    #[inline]
    pub fn exactly(ty: Type, bits: u64) -> Self {
        Self { zeros: !bits & ty.width().mask() as u64, ones: bits }
    }

    /// What holds of a value that is one of the two.
    #[must_use]
    pub fn either(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    /// The value, if every bit is known.
    #[inline]
    pub fn constant(self, ty: Type) -> Option<u64> {
        (self.zeros | self.ones == ty.width().mask() as u64).then_some(self.ones)
    }

    /// [`transfer`] on plain numbers.
    #[inline]
    pub fn after(op: Op, ty: Type, from: Type, inputs: [Self; 3]) -> Self {
        if op != Op::ZExt && inputs == [Self::default(); 3] {
            return Self::default();
        }
        let wide = inputs.map(|k| KnownBits { zeros: k.zeros.into(), ones: k.ones.into() });
        transfer(&mut Concrete, op, ty, from, wide).map_or_else(Self::default, |known| Self {
            zeros: known.zeros as u64,
            ones: known.ones as u64,
        })
    }
}

/// What is known of the result of `op`, whose first input has type `from`, if anything can be.
#[inline]
pub fn transfer<D: Domain>(
    domain: &mut D,
    op: Op,
    ty: Type,
    from: Type,
    [a, b, c]: [KnownBits<D::Bits>; 3],
) -> Option<KnownBits<D::Bits>> {
    let alu = &mut Alu::new(domain, ty.width());
    let apply = |alu: &mut Alu<'_, D>, x, y| compute(alu.domain, op, ty, from, [x, y, y]).bits;
    let (zeros, ones) = match op {
        Op::And => (alu.or(a.zeros, b.zeros), alu.and(a.ones, b.ones)),
        Op::Or => (alu.and(a.zeros, b.zeros), alu.or(a.ones, b.ones)),
        Op::Select => (alu.and(b.zeros, c.zeros), alu.and(b.ones, c.ones)),
        Op::Xor | Op::Add | Op::Sub => {
            let (in_a, in_b) = (alu.or(a.zeros, a.ones), alu.or(b.zeros, b.ones));
            let mut known = alu.and(in_a, in_b);
            if op != Op::Xor {
                // A carry from an unknown bit may reach any bit above it.
                let one = alu.constant(1);
                let past_the_run = alu.add(known, one);
                known = alu.and_not(known, past_the_run);
            }
            let result = apply(alu, a.ones, b.ones);
            (alu.and_not(known, result), alu.and(known, result))
        }
        Op::Trunc | Op::SExt | Op::AnyExt | Op::Bswap => {
            (apply(alu, a.zeros, a.zeros), apply(alu, a.ones, a.ones))
        }
        Op::ZExt => {
            let (low, high) = (apply(alu, a.zeros, a.zeros), alu.constant(!from.width().mask()));
            (alu.or(low, high), apply(alu, a.ones, a.ones))
        }
        Op::Shl | Op::LShr | Op::AShr => {
            let (in_amount, width) = (alu.or(b.zeros, b.ones), alu.constant(ty.bits().into()));
            let (is_exact, is_small) = (alu.is(in_amount, u128::MAX), alu.below(b.ones, width));
            let (usable, nothing) = (alu.logic().and(is_exact, is_small), alu.constant(0));
            let may_be_set = alu.not(a.zeros);
            let may_be_set = apply(alu, may_be_set, b.ones);
            let (zeros, ones) = (alu.not(may_be_set), apply(alu, a.ones, b.ones));
            (alu.select(usable, zeros, nothing), alu.select(usable, ones, nothing))
        }
        _ => return None,
    };
    Some(KnownBits { zeros, ones })
}
