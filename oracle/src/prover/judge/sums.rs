//! Recognising two spellings of one sum of multiples, as in an address or a product by a constant.
//!
//! The target is taken from the source, and the difference is multiplied out, newest term first,
//! until all of it cancels. That makes the two equal wherever both are defined.
//!
//! In a sum, all that matters of undefined bits is the lowest. That of `a + b`, `a - b` or `a * 3`
//! is the lowest of their inputs', and that of `a << k` lies `k` higher. So if each term that is
//! left is shifted no less in the target than in the source, the target's lies no lower.

use crate::prover::terms::{Kind, Poison, Term, Terms};
use phizz_ir::{Op, Width};
use smallvec::SmallVec;

/// How many terms are multiplied out.
const EXPANSIONS: u32 = 48;
/// The shift of a term that has no part in a sum.
const ABSENT: u32 = u32::MAX;

/// A multiple of a term, read as an unsigned number.
#[derive(Clone, Copy)]
struct Summand {
    term: Term,
    factor: u128,
    /// How far above its lowest undefined bit the source surely has one, and the target may.
    shifts: [u32; 2],
}

impl Summand {
    fn of(self, term: Term, factor: u128, shift: u32) -> Self {
        let shifts = self.shifts.map(|so_far| so_far.saturating_add(shift));
        Self { term, factor: self.factor.wrapping_mul(factor).unbounded_shl(shift), shifts }
    }

    /// Whether it cannot make the target less defined than the source, in a sum of this `width`.
    fn is_harmless(&self, terms: &Terms, width: Width) -> bool {
        terms.is_defined(self.term) || self.shifts[1] >= self.shifts[0].min(width.bits())
    }
}

/// Summands of distinct terms, in ascending order.
#[derive(Default)]
struct Sum(SmallVec<[Summand; 8]>);

impl Sum {
    fn add(&mut self, new: Summand) {
        match self.0.binary_search_by_key(&new.term, |it| it.term) {
            Ok(at) => {
                let old = &mut self.0[at];
                old.factor = old.factor.wrapping_add(new.factor);
                old.shifts = [0, 1].map(|side| old.shifts[side].min(new.shifts[side]));
            }
            Err(at) => self.0.insert(at, new),
        }
    }
}

/// Whether `target` has the bits of `source`, as far up as all of those are defined.
pub(super) fn is_same_sum(terms: &mut Terms, source: Term, target: Term) -> bool {
    let width = terms.width(source);
    let are_harmless =
        |terms: &Terms, rest: Sum| rest.0.iter().all(|it| it.is_harmless(terms, width));
    let Some(rest) = difference(terms, [source, target], true) else { return false };
    // What the two share may be all that shows the source to be no better defined.
    terms.facts(target).poison == Poison::Never
        && (are_harmless(terms, rest)
            || difference(terms, [source, target], false).is_some_and(|it| are_harmless(terms, it)))
}

/// What is left of the difference, if it is zero. If this `stops_early`, it does not look into
/// what cancels.
fn difference(terms: &mut Terms, [source, target]: [Term; 2], stops_early: bool) -> Option<Sum> {
    let width = terms.width(source);
    let cancels = |summand: &Summand| summand.factor & width.mask() == 0;
    let (mut pending, mut rest, mut number) = (Sum::default(), Sum::default(), 0u128);
    pending.add(Summand { term: source, factor: 1, shifts: [0, ABSENT] });
    pending.add(Summand { term: target, factor: u128::MAX, shifts: [ABSENT, 0] });
    for _ in 0..EXPANSIONS {
        let Some(summand) = pending.0.pop() else {
            return (number & width.mask() == 0 && rest.0.iter().all(cancels)).then_some(rest);
        };
        let is_settled = stops_early && cancels(&summand) && summand.is_harmless(terms, width);
        if let Some(bits) = terms.known(summand.term) {
            number = number.wrapping_add(summand.factor.wrapping_mul(bits));
        } else if !is_settled && !expand(terms, summand, width, &mut pending) {
            rest.add(summand);
        }
    }
    None
}

/// Adds the parts of `whole` to a `sum` of so many bits, if it has parts.
fn expand(terms: &mut Terms, whole: Summand, width: Width, sum: &mut Sum) -> bool {
    let node = terms[whole.term];
    let ([a, b, _], bits) = (node.inputs, node.width.bits());
    // What overflows the term must overflow the sum as well.
    let may_wrap = bits + whole.factor.trailing_zeros() >= width.bits();
    match node.kind {
        Kind::Concat => {
            terms.pieces(whole.term).for_each(|(offset, it)| sum.add(whole.of(it, 1, offset)));
        }
        Kind::Op(Op::SExt) => {
            let new_bits = node.width.mask() ^ terms.width(a).mask();
            sum.add(whole.of(a, 1, 0));
            sum.add(Summand { shifts: [ABSENT; 2], ..whole.of(terms.sign(a), new_bits, 0) });
        }
        Kind::Op(op @ (Op::Add | Op::Sub)) if may_wrap => {
            sum.add(whole.of(a, 1, 0));
            sum.add(whole.of(b, if op == Op::Add { 1 } else { u128::MAX }, 0));
        }
        Kind::Op(Op::Mul) if may_wrap => match terms.known(b) {
            Some(factor) => sum.add(whole.of(a, factor, 0)),
            None => return false,
        },
        Kind::Extract(offset) if may_wrap && u32::from(offset) + bits < terms.width(a).bits() => {
            let mut wider = whole.of(terms.high(a, offset.into()), 1, 0);
            // An undefined bit among the new ones does nothing to the source.
            if wider.shifts[0].saturating_add(bits) < width.bits() {
                wider.shifts[0] = ABSENT;
            }
            sum.add(wider);
        }
        _ => return false,
    }
    true
}

/// Whether every bit above an undefined one is undefined too.
pub(super) fn spreads_upwards(terms: &Terms, term: Term) -> bool {
    let [a, b, _] = terms[term].inputs;
    terms.is_defined(term)
        || match terms[term].kind {
            Kind::Op(Op::Add | Op::Sub | Op::Mul) => true,
            Kind::Extract(_) => spreads_upwards(terms, a),
            Kind::Concat => terms.is_defined(a) && spreads_upwards(terms, b),
            _ => false,
        }
}
