//! Decides whether one term refines another, and whether one claim follows from others.
//!
//! Every answer of `false` only means "not shown".

mod claims;
pub(super) mod encode;
mod quotients;
mod sharper;
mod solve;
mod sums;
mod sweep;
#[cfg(test)]
mod tests;
mod worlds;

use super::claim::Claim;
use super::smt::Solver;
use super::terms::{Kind, Poison, Term, Terms};
use phizz_ir::Op;
use rustc_hash::FxHashMap;

/// How deep two terms are compared.
const DEPTH: u32 = 96;

/// What the source has established on a path, each with the number of traps before it.
pub(super) type Given<'a> = &'a [(Claim, usize)];

/// Something to be shown.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// The first could have been the second.
    Refines(Term, Term),
    Holds(Claim),
}

/// What an attempt at a proof may use. Each has all that those before it have, and costs more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Means {
    /// Equal terms, which is enough for passes that only move values about.
    #[default]
    Equality,
    /// The rules for values that are computed in another way.
    Rules,
    Solver,
}

#[derive(Default)]
pub(super) struct Judge {
    pub terms: Terms,
    pub solver: Solver,
    pub encoder: encode::Encoder,
    pub means: Means,
    pub effort: solve::Effort,
    /// The latest goal that could not be shown on a path.
    pub last_failure: Option<Goal>,
    sweeper: sweep::Sweeper,
    answers: FxHashMap<(Term, Term), bool>,
    depth: u32,
}

impl Judge {
    /// Forgets all terms, for a new attempt.
    pub fn start(&mut self, means: Means) {
        self.terms.clear();
        self.sweeper.clear();
        (self.means, self.last_failure) = (means, None);
        self.terms.is_thorough = means >= Means::Rules;
        if !self.answers.is_empty() {
            self.answers = FxHashMap::default();
        }
    }

    /// Whether `source` could have been `target`, wherever `given` holds.
    pub fn refines_given(&mut self, source: Term, target: Term, given: Given<'_>) -> bool {
        let goal = Goal::Refines(source, target);
        self.refines(source, target)
            || self.have_one_sort(source, target) && self.solve(goal, given)
    }

    /// Whether `source` could have been `target` on any path. This is quick to give up.
    pub fn refines_freely(&mut self, source: Term, target: Term) -> bool {
        self.refines(source, target)
            || self.means == Means::Solver
                && self.have_one_sort(source, target)
                && self.resemble(source, target)
                && self.ask(Goal::Refines(source, target), &[], true)
    }

    fn have_one_sort(&self, a: Term, b: Term) -> bool {
        let sort = |term: Term| (self.terms.width(term), self.terms[term].kind.is_world());
        sort(a) == sort(b)
    }

    /// Whether `source` could have been `target`, going by their shapes alone.
    #[inline]
    pub fn refines(&mut self, source: Term, target: Term) -> bool {
        source == target || self.refines_unequal(source, target)
    }

    fn refines_unequal(&mut self, source: Term, target: Term) -> bool {
        let (a, b) = (&self.terms[source], &self.terms[target]);
        let is_value = !b.kind.is_world() && b.kind != Kind::List;
        match a.kind {
            _ if !self.have_one_sort(source, target) => return false,
            Kind::Poison => return is_value,
            Kind::Undefined => return is_value && self.terms.facts(target).poison == Poison::Never,
            _ => {}
        }
        let has_a_chance = match (a.kind, b.kind) {
            (Kind::Concat | Kind::Whole, _) | (_, Kind::Concat | Kind::Frozen) => true,
            (Kind::Op(_), Kind::Extract(0)) => true,
            _ => {
                !is_value || !a.inputs().is_empty() && (a.kind == b.kind || self.terms.is_thorough)
            }
        };
        if !has_a_chance || self.depth == DEPTH {
            return false;
        } else if let Some(&answer) = self.answers.get(&(source, target)) {
            return answer;
        }
        self.depth += 1;
        let answer = self.refines_by_shape(source, target)
            || is_value && self.terms.is_thorough && self.refines_by_rules(source, target);
        self.depth -= 1;
        self.answers.insert((source, target), answer);
        answer
    }

    fn refines_by_shape(&mut self, source: Term, target: Term) -> bool {
        let (a, b) = (self.terms[source], self.terms[target]);
        match (a.kind, b.kind) {
            (Kind::Concat, _) | (_, Kind::Concat) => self.refines_in_parts(source, target),
            // Filling in undefined bits does not keep the order between two values.
            (Kind::Frozen, _) => false,
            (Kind::Op(_), Kind::Extract(0)) => self.refines_when_widened(source, b.inputs[0]),
            _ if a.kind == b.kind
                && !a.inputs().is_empty()
                && self.refines_by_inputs(source, target) =>
            {
                true
            }
            (Kind::Whole, _) => self.refines(a.inputs[0], target) && self.is_whole(target),
            _ => a.kind.is_world() && self.refines_by_bytes(source, target),
        }
    }

    /// Whether `target` is one of the known other ways to compute `source`.
    fn refines_by_rules(&mut self, source: Term, target: Term) -> bool {
        let terms = &mut self.terms;
        let unfrozen = terms.unfrozen(target);
        sums::spreads_upwards(terms, source) && sums::is_same_sum(terms, source, target)
            || terms.are_same_memory(source, target)
            || quotients::is_same_quotient(terms, source, target) == Some(true)
            || sharper::sharper_forms(terms, source).into_iter().any(|it| self.refines(it, target))
            || unfrozen != target && self.refines(source, unfrozen)
    }

    /// Whether `target` is the address `source`, if that has no undefined bit.
    pub fn is_same_address(&mut self, source: Term, target: Term) -> bool {
        source == target
            || self.terms.is_thorough && sums::is_same_sum(&mut self.terms, source, target)
            || self.refines_freely(source, target)
    }

    fn is_whole(&self, term: Term) -> bool {
        self.terms.facts(term).poison != Poison::Partly
    }

    fn refines_in_parts(&mut self, source: Term, target: Term) -> bool {
        let split = if self.terms[source].kind == Kind::Concat { source } else { target };
        let width = self.terms.width(self.terms[split].inputs[0]);
        let [low, high] = [
            [source, target].map(|term| self.terms.low(term, width)),
            [source, target].map(|term| self.terms.high(term, width.bits())),
        ];
        self.refines(low[0], low[1]) && self.refines(high[0], high[1])
    }

    /// Whether the low bits of `wide` refine `source`, being the same operation on wider inputs.
    fn refines_when_widened(&mut self, source: Term, wide: Term) -> bool {
        let (a, b) = (self.terms[source], self.terms[wide]);
        let (Kind::Op(op), true) = (a.kind, a.kind == b.kind) else { return false };
        // How each input must have been extended, if its new bits matter.
        let extensions = match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select => [None; 2],
            Op::UDiv | Op::URem | Op::UMin | Op::UMax | Op::LShr => [Some(Op::ZExt); 2],
            Op::SDiv | Op::SRem | Op::SMin | Op::SMax | Op::Abs => [Some(Op::SExt); 2],
            Op::Shl => [None, Some(Op::ZExt)],
            Op::AShr => [Some(Op::SExt), Some(Op::ZExt)],
            _ => return false,
        };
        let mut refines = |index: usize, theirs: Term| {
            let ours = a.inputs[index];
            let (ours, theirs) = match extensions[index.min(1)] {
                Some(op) => (self.terms.op(op, b.width, &[ours]), theirs),
                None => (ours, self.terms.low(theirs, self.terms.width(ours))),
            };
            self.refines(ours, theirs)
        };
        (0..op.arity()).all(|index| refines(index, b.inputs[index]))
            || a.kind.commutes() && refines(0, b.inputs[1]) && refines(1, b.inputs[0])
    }

    /// An access at an undefined address has no meaning, and yet the target may adopt its term from
    /// a path that it is not on. Then the address must not stand for two different ones.
    fn is_one_place(&mut self, source: Term, target: Term) -> bool {
        source == target
            || !self.terms.is_thorough
            || self.terms.is_defined(source)
            || sums::is_same_sum(&mut self.terms, source, target)
    }

    /// Every operation gives a more defined result for more defined inputs.
    fn refines_by_inputs(&mut self, source: Term, target: Term) -> bool {
        let (a, b) = (self.terms[source], self.terms[target]);
        if matches!(a.kind, Kind::Load | Kind::Store)
            && !self.is_one_place(a.inputs[1], b.inputs[1])
        {
            return false;
        }
        // The solver does not look into these, so it is asked about their inputs instead.
        let is_closed = !encode::Encoder::knows(a.kind);
        let refines = |(&a, &b): (&Term, &Term)| {
            let is_value = !self.terms[a].kind.is_world() && self.terms[a].kind != Kind::List;
            if is_closed && is_value { self.refines_freely(a, b) } else { self.refines(a, b) }
        };
        a.inputs().len() == b.inputs().len()
            && (a.inputs().iter().zip(b.inputs()).rev().all(refines)
                || a.kind.commutes()
                    && self.refines(a.inputs[0], b.inputs[1])
                    && self.refines(a.inputs[1], b.inputs[0]))
    }
}
