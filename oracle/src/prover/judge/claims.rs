//! Showing that the target has no undefined behaviour where the source has none.

use super::{Given, Goal, Judge};
use crate::prover::claim::Claim;
use crate::prover::terms::{Kind, Range, Term};
use phizz_ir::{Align, Op};

/// How many operations may stand between what is known to be defined and what has to be.
const DEFINED_DEPTH: u32 = 3;

impl Judge {
    /// Whether `claim` holds wherever `given` does. The accesses that still count start at
    /// `first_access`.
    pub fn follows(&mut self, claim: Claim, given: Given<'_>, first_access: usize) -> bool {
        if self.follows_plainly(claim, given, first_access) {
            return true;
        }
        let Claim::Access { range, align, writes } = claim else {
            return !matches!(claim, Claim::Span { .. }) && self.solve(Goal::Holds(claim), given);
        };
        // The source may make the same access, and spell its address in another way.
        let start = self.terms.start(range);
        let found = given.iter().skip(first_access).rev().any(|&(known, _)| {
            let Claim::Access { range: ours, align: promised, writes: may_write } = known else {
                return false;
            };
            let our_start = self.terms.start(ours);
            (ours.bytes >= range.bytes && promised >= align && (may_write || !writes))
                && self.terms.is_thorough
                && self.resemble(our_start, start)
                && (self.is_same_address(our_start, start)
                    || self.solve(Goal::Refines(our_start, start), given))
        });
        self.last_failure = Some(Goal::Holds(claim));
        found
    }

    /// Like [`Judge::follows`], going by the shapes of the terms alone.
    pub fn follows_plainly(&mut self, claim: Claim, given: Given<'_>, first_access: usize) -> bool {
        if self.always_holds(claim) {
            return true;
        }
        let given = match claim {
            Claim::Access { .. } | Claim::Span { .. } => &given[first_access.min(given.len())..],
            _ => given,
        };
        let mut latest_first = given.iter().rev().map(|it| it.0);
        match claim {
            Claim::Zero(bit) => {
                latest_first.any(|it| matches!(it, Claim::Zero(it) if self.refines(it, bit)))
            }
            Claim::Defined(term) => self.is_defined_given(term, given, DEFINED_DEPTH),
            Claim::Access { range, align, writes } => {
                latest_first.clone().any(|known| known.covers(claim))
                    || latest_first.any(|known| self.implies(known, claim))
                    || self.is_covered_in_parts(range, align, writes, given)
            }
            _ => latest_first.any(|known| self.implies(known, claim)),
        }
    }

    /// A term is defined if the source has relied on that, or if all that it is made of is.
    fn is_defined_given(&mut self, term: Term, given: Given<'_>, depth: u32) -> bool {
        let node = self.terms[term];
        let adds_none = match node.kind {
            Kind::Op(Op::Shl | Op::LShr | Op::AShr | Op::FToSI | Op::FToUI | Op::AnyExt) => false,
            kind => matches!(kind, Kind::Op(_) | Kind::Extract(_) | Kind::Concat | Kind::Whole),
        };
        self.terms.is_defined(term)
            || given.iter().rev().any(
                |it| matches!(it.0, Claim::Zero(it) | Claim::Defined(it) if self.refines(it, term)),
            )
            || adds_none
                && depth > 0
                && node.inputs().iter().all(|&it| self.is_defined_given(it, given, depth - 1))
    }

    fn always_holds(&self, claim: Claim) -> bool {
        let terms = &self.terms;
        match claim {
            Claim::Zero(bit) => terms.known(bit) == Some(0),
            Claim::Defined(term) => terms.is_defined(term),
            Claim::Divides { signed, divisor, .. } => terms.known(divisor).is_some_and(|number| {
                number != 0 && !(signed && number == terms.width(divisor).mask())
            }),
            Claim::Access { range, align, writes } => {
                terms.is_in_bounds(range)
                    && terms.extent(range.base).is_some_and(|extent| {
                        (extent.writable || !writes)
                            && (extent.align | range.offset).is_multiple_of(align.bytes())
                    })
            }
            Claim::Span { length, .. } => terms.known(length) == Some(0),
        }
    }

    fn implies(&mut self, known: Claim, wanted: Claim) -> bool {
        use Claim::*;
        match (known, wanted) {
            (
                Divides { signed, dividend, divisor },
                Divides { signed: s, dividend: a, divisor: b },
            ) => self.refines(divisor, b) && (!s || signed && self.refines(dividend, a)),
            (Access { range, .. }, Access { range: inner, align, writes }) => {
                known.covers(Access { range: Range { base: range.base, ..inner }, align, writes })
                    && self.refines(range.base, inner.base)
            }
            (Span { address, length, writes }, Span { address: a, length: l, writes: w }) => {
                (writes || !w) && self.refines(address, a) && self.refines(length, l)
            }
            _ => false,
        }
    }

    /// Whether the source touches each byte of `range`, and shows it to be aligned.
    fn is_covered_in_parts(
        &mut self,
        range: Range,
        align: Align,
        writes: bool,
        given: Given<'_>,
    ) -> bool {
        (0..range.bytes).all(|index| {
            let align = if index == 0 { align } else { Align::BYTE };
            let byte = Claim::Access { range: range.byte(index), align, writes };
            given.iter().rev().any(|&(known, _)| self.implies(known, byte))
        })
    }
}
