//! Replacing what the target computes by the source's term for the same value, as soon as it is
//! computed. Each query to the solver is then about a few instructions, and later terms are equal.
//!
//! Every term has a value in a few sample valuations. These only suggest which terms to compare.

use super::{Goal, Judge};
use crate::interpreter::mix;
use crate::prover::claim::Claim;
use crate::prover::terms::{ADDRESS, Kind, Node, Term, Terms, types_of};
use phizz_ir::semantics::{Concrete, compute};
use phizz_ir::{EntityRef, Op, Part, Type, Width};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::hash::BuildHasher;

const SAMPLES: usize = 6;
/// How many of the latest terms with the right samples are tried.
const CANDIDATES: usize = 3;
const HALF: u32 = 64;

type Samples = [u128; SAMPLES];

#[derive(Default)]
pub(super) struct Sweeper {
    /// By term, as far as has been needed.
    samples: Vec<Samples>,
    /// A bit for each sample in which undefined bits went into the term.
    doubts: Vec<u8>,
    /// The source's terms, all of them and by the hash of their samples.
    known: FxHashSet<Term>,
    by_samples: FxHashMap<u64, SmallVec<[Term; 2]>>,
    /// A bit for each width that they have, less one.
    widths: u128,
}

impl Sweeper {
    pub fn clear(&mut self) {
        if !self.samples.is_empty() {
            *self = Self::default();
        }
    }

    fn samples(&mut self, terms: &Terms, term: Term) -> Samples {
        for next in (self.samples.len()..=term.index()).map(Term::new) {
            let samples = std::array::from_fn(|number| self.sample(terms, next, number));
            self.samples.push(samples);
            self.doubts.push(self.doubts_about(terms, next));
        }
        self.samples[term.index()]
    }

    fn sample(&self, terms: &Terms, term: Term, number: usize) -> u128 {
        let Node { kind, width, inputs } = terms[term];
        let value = |input: Term| self.samples.get(input.index()).map_or(0, |all| all[number]);
        let [a, b, c] = inputs.map(value);
        let hash = |key: u64| mix(key, number as u64);
        // Small numbers are needed for shifts and comparisons to tell anything apart.
        let narrowing = |key: u64| match hash(key) >> 60 & 1 {
            _ if number < 2 => u128::MAX,
            0 if number < 4 => 0x1f,
            _ => 3,
        };
        let noise =
            |key: u64| (u128::from(hash(!key)) << 64 | u128::from(hash(key))) & narrowing(key);
        let bits = match kind {
            Kind::Constant(..) => terms.known(term).unwrap_or_default(),
            // Where a result is undefined, a machine gives it the value that is easiest for it.
            Kind::Op(op @ (Op::Shl | Op::LShr | Op::AShr)) => {
                let (ty, amount) =
                    (Type::Int(width), b % u128::from(width.bits().next_power_of_two().max(32)));
                compute(&mut Concrete, op, ty, ty, [a, amount, c]).bits
            }
            // Nearly every random float would give 0, and all that is computed from it look alike.
            Kind::Op(Op::FToSI | Op::FToUI) => noise(a as u64),
            Kind::Op(op) => {
                let (ty, from) = types_of(op, width, terms.width(inputs[0]));
                compute(&mut Concrete, op, ty, from, [a, b, c]).bits
            }
            Kind::Extract(offset) => a >> offset,
            Kind::Concat => a | b << terms.width(inputs[0]).bits(),
            Kind::Whole | Kind::Thawed | Kind::Frozen => a,
            Kind::Variable | Kind::Symbol(_) | Kind::Slot(_) => noise(term.index() as u64),
            // Worlds that hold the same need not be spelled alike, so only the address counts.
            Kind::Load => noise(b as u64),
            Kind::List => mix(a as u64, b as u64).into(),
            Kind::Opaque(..) | Kind::Choice(..) => noise(FxBuildHasher.hash_one((kind, a))),
            _ => 0,
        };
        bits & width.mask() & !terms.facts(term).zeros
    }

    fn doubts_about(&self, terms: &Terms, term: Term) -> u8 {
        let node = &terms[term];
        let own = match node.kind {
            Kind::Undefined | Kind::Poison | Kind::Op(Op::AnyExt | Op::FToSI | Op::FToUI) => {
                u8::MAX
            }
            Kind::Op(Op::Shl | Op::LShr | Op::AShr) => {
                let amounts = self.samples[node.inputs[1].index()].iter().rev();
                amounts.fold(0, |all, &it| all << 1 | u8::from(it >= node.width.bits().into()))
            }
            // What was stored is not looked at.
            kind if kind.is_world() => return 0,
            _ => 0,
        };
        node.inputs().iter().fold(own, |all, input| all | self.doubts[input.index()])
    }

    /// A bit for each sample in which `holds` is surely true of the values of `pair`.
    fn where_surely(
        &mut self,
        terms: &Terms,
        pair: [Term; 2],
        holds: impl Fn(u128, u128) -> bool,
    ) -> u8 {
        let [ours, theirs] = pair.map(|term| self.samples(terms, term));
        let all = ours
            .into_iter()
            .zip(theirs)
            .rev()
            .fold(0, |all, (a, b)| all << 1 | u8::from(holds(a, b)));
        all & !(self.doubts[pair[0].index()] | self.doubts[pair[1].index()])
    }

    fn key(&mut self, terms: &Terms, term: Term, width: Width) -> u64 {
        let samples = self.samples(terms, term).map(|sample| sample & width.mask());
        FxBuildHasher.hash_one((width, samples))
    }
}

impl Judge {
    /// Notes a value that the source computes.
    pub fn offer(&mut self, term: Term) {
        let (width, is_leaf) = (self.terms.width(term), self.terms[term].inputs().is_empty());
        if is_leaf && self.terms[term].kind != Kind::Variable || !self.sweeper.known.insert(term) {
            return;
        }
        let key = self.sweeper.key(&self.terms, term, width);
        self.sweeper.by_samples.entry(key).or_default().push(term);
        self.sweeper.widths |= 1 << (width.bits() - 1);
        if width.bits() > HALF {
            for half in [self.terms.low(term, Width::of(HALF)), self.terms.high(term, HALF)] {
                self.offer(half);
            }
        }
    }

    /// A term that `term`, a value of the target, refines: in its low bits, one of the source's.
    pub fn adopt(&mut self, term: Term) -> Term {
        if self.is_familiar(term) {
            return term;
        }
        let whole = self.terms.width(term);
        // Too many bits agree by chance for the lowest of any value to be worth a try.
        let is_bit = self.terms.facts(term).zeros | 1 == whole.mask()
            && self.terms.pieces(term).count() <= 2;
        let mut widths = self.sweeper.widths & whole.mask() & !u128::from(!is_bit);
        while let Some(width) = Width::new(128 - widths.leading_zeros()) {
            widths &= width.mask() >> 1;
            let candidates = self.candidates(term, width);
            if candidates.is_empty() {
                continue;
            }
            let low = self.terms.low(term, width);
            if self.sweeper.known.contains(&low) {
                return term;
            }
            let found = candidates.iter().find(|&&it| self.refines(it, low)).or_else(|| {
                candidates.iter().find(|&&it| self.ask(Goal::Refines(it, low), &[], true))
            });
            if let Some(&source) = found {
                return self.terms.insert(term, Part { offset: 0, width }, source);
            }
        }
        term
    }

    /// An address of the source that `address`, one of the target's, equals if it is defined. The
    /// access then has to show that it is.
    pub fn adopt_address(&mut self, address: Term) -> Option<Term> {
        if self.is_familiar(address) {
            return Some(address);
        }
        self.candidates(address, ADDRESS).into_iter().find(|&it| self.is_same_address(it, address))
    }

    /// The latest terms of the source that look like the low bits of `term`.
    fn candidates(&mut self, term: Term, width: Width) -> SmallVec<[Term; CANDIDATES]> {
        let key = self.sweeper.key(&self.terms, term, width);
        let all = self.sweeper.by_samples.get(&key).into_iter().flatten();
        all.rev().take(CANDIDATES).copied().collect()
    }

    /// Whether `term` only rearranges what the source has computed.
    fn is_familiar(&self, term: Term) -> bool {
        let is_known =
            |term: Term| self.sweeper.known.contains(&term) || self.terms[term].inputs().is_empty();
        is_known(term)
            || self.terms[term].kind == Kind::Concat
                && self.terms.pieces(term).all(|(offset, piece)| {
                    if offset == 0 {
                        is_known(piece)
                    } else {
                        self.terms[piece].inputs().is_empty()
                    }
                })
    }

    /// Whether `claims` hold in some sample and `goal` does not, so that the solver need not look.
    pub(super) fn fails_in_a_sample(&mut self, goal: Goal, claims: &[Claim]) -> bool {
        let Self { sweeper, terms, .. } = self;
        let failing = match goal {
            Goal::Refines(source, target) => {
                sweeper.where_surely(terms, [source, target], |a, b| a != b)
            }
            Goal::Holds(Claim::Zero(bit)) => {
                sweeper.where_surely(terms, [bit; 2], |bit, _| bit != 0)
            }
            Goal::Holds(_) => 0,
        };
        let narrow = |samples: u8, claim: &Claim| {
            let holds = |first, _| match claim {
                Claim::Zero(_) => first == 0,
                Claim::Divides { divisor, .. } => {
                    first != 0 && first != terms.width(*divisor).mask()
                }
                _ => true,
            };
            Some(samples & sweeper.where_surely(terms, claim.terms(), holds)).filter(|&it| it != 0)
        };
        failing != 0 && claims.iter().try_fold(failing, narrow).is_some()
    }

    /// Whether two terms of one width agree in every sample, as they do if one refines the other
    /// and has no undefined bits.
    pub fn resemble(&mut self, a: Term, b: Term) -> bool {
        self.sweeper.samples(&self.terms, a) == self.sweeper.samples(&self.terms, b)
    }
}
