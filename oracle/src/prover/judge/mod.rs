//! Decides whether one term refines another, and whether one claim follows from others.
//!
//! Every answer of `false` only means "not shown".

mod claims;
pub(super) mod encode;
mod quotients;
mod solve;
mod sweep;
#[cfg(test)]
mod tests;
mod worlds;

use super::claim::Claim;
use super::smt::Solver;
use super::terms::{Kind, Poison, Term, Terms};
use phizz_ir::{IntCond, Op, Width};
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

#[derive(Default)]
pub(super) struct Judge {
    pub terms: Terms,
    pub solver: Solver,
    pub encoder: encode::Encoder,
    pub uses_solver: bool,
    pub effort: solve::Effort,
    /// The latest goal that could not be shown on a path.
    pub last_failure: Option<Goal>,
    sweeper: sweep::Sweeper,
    answers: FxHashMap<(Term, Term), bool>,
    depth: u32,
}

impl Judge {
    /// Forgets all terms, for an attempt that is `thorough` or not.
    pub fn start(&mut self, thorough: bool) {
        self.terms.clear();
        self.sweeper.clear();
        (self.uses_solver, self.terms.is_thorough, self.last_failure) = (thorough, thorough, None);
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
            || self.uses_solver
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
        let (a, b) = (self.terms[source], self.terms[target]);
        let is_value = !b.kind.is_world() && b.kind != Kind::List;
        match a.kind {
            _ if !self.have_one_sort(source, target) => return false,
            Kind::Poison => return is_value,
            Kind::Undefined => return is_value && self.terms.facts(target).poison == Poison::Never,
            _ => {}
        }
        if let Some(sharper) = self.sharpened(source).filter(|_| a.kind != b.kind) {
            return self.refines(sharper, target);
        }
        if self.uses_solver
            && quotients::is_same_quotient(&mut self.terms, source, target) == Some(true)
        {
            return true;
        }
        let is_widened = matches!((a.kind, b.kind), (Kind::Op(_), Kind::Extract(0)));
        let splits = a.kind == Kind::Concat || b.kind == Kind::Concat;
        let alike = a.kind == b.kind && !a.inputs().is_empty();
        if !(alike || splits || is_widened || a.kind.is_world() || a.kind == Kind::Whole)
            || self.depth == DEPTH
        {
            return false;
        } else if let Some(&answer) = self.answers.get(&(source, target)) {
            return answer;
        }
        self.depth += 1;
        let answer = match a.kind {
            _ if splits => self.refines_in_parts(source, target),
            // Filling in undefined bits does not keep the order between two values.
            Kind::Frozen => false,
            _ if is_widened => self.refines_when_widened(source, b.inputs[0]),
            _ if alike && self.refines_by_inputs(source, target) => true,
            Kind::Whole => self.refines(a.inputs[0], target) && self.is_whole(target),
            _ => a.kind.is_world() && self.refines_by_bytes(source, target),
        };
        self.depth -= 1;
        self.answers.insert((source, target), answer);
        answer
    }

    /// A term with the same defined bits as `term` and perhaps more, as machines compute them.
    fn sharpened(&mut self, term: Term) -> Option<Term> {
        let (node, terms) = (self.terms[term], &mut self.terms);
        let ([a, b, _], Kind::Op(op)) = (node.inputs, node.kind) else { return None };
        if a == b && matches!(op, Op::Sub | Op::Xor) {
            return Some(terms.constant(node.width, 0));
        }
        let number = (op.arity() == 2).then(|| terms.known(b)).flatten()?;
        match op {
            Op::Add if number == 0 => Some(a),
            Op::Mul if number.is_power_of_two() => {
                Some(terms.with(Op::Shl, a, number.ilog2().into()))
            }
            Op::ICmp(IntCond::Slt) if number == 0 => {
                Some(terms.extract(a, terms.width(a).bits() - 1, Width::BIT))
            }
            Op::ICmp(IntCond::Ult) if number == 0 => Some(terms.constant(Width::BIT, 0)),
            _ => None,
        }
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
        let extension = match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select => None,
            Op::UDiv | Op::URem => Some(Op::ZExt),
            Op::SDiv | Op::SRem => Some(Op::SExt),
            _ => return false,
        };
        let mut refines = |ours: Term, theirs: Term| {
            let (ours, theirs) = match extension {
                Some(op) => (self.terms.op(op, b.width, &[ours]), theirs),
                None => (ours, self.terms.low(theirs, self.terms.width(ours))),
            };
            self.refines(ours, theirs)
        };
        a.inputs().iter().zip(b.inputs()).all(|(&ours, &theirs)| refines(ours, theirs))
            || a.kind.commutes()
                && refines(a.inputs[0], b.inputs[1])
                && refines(a.inputs[1], b.inputs[0])
    }

    /// Every operation gives a more defined result for more defined inputs.
    fn refines_by_inputs(&mut self, source: Term, target: Term) -> bool {
        let (a, b) = (self.terms[source], self.terms[target]);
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
