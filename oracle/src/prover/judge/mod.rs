//! Decides whether one term refines another, and whether one claim follows from others.
//!
//! Every answer of `false` only means "not shown".

mod claims;
pub(super) mod encode;
mod solve;
mod sweep;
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
        (self.uses_solver, self.terms.narrows_loads, self.last_failure) =
            (thorough, thorough, None);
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
        let splits = a.kind == Kind::Concat || b.kind == Kind::Concat;
        let alike = a.kind == b.kind && !a.inputs().is_empty();
        if !(alike || splits || a.kind.is_world() || a.kind == Kind::Whole) || self.depth == DEPTH {
            return false;
        } else if let Some(&answer) = self.answers.get(&(source, target)) {
            return answer;
        }
        self.depth += 1;
        let answer = match a.kind {
            _ if splits => self.refines_in_parts(source, target),
            // Filling in undefined bits does not keep the order between two values.
            Kind::Frozen => false,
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
        let number = (op.arity() == 2).then(|| terms.known(b)).flatten()?;
        match op {
            Op::Add if number == 0 => Some(a),
            Op::Mul if number.is_power_of_two() => {
                Some(terms.with(Op::Shl, a, number.ilog2().into()))
            }
            Op::ICmp(IntCond::Slt) if number == 0 => {
                Some(terms.extract(a, terms.width(a).bits() - 1, Width::BIT))
            }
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

    /// Every operation gives a more defined result for more defined inputs.
    fn refines_by_inputs(&mut self, source: Term, target: Term) -> bool {
        let (a, b) = (self.terms[source], self.terms[target]);
        a.inputs().len() == b.inputs().len()
            && (a.inputs().iter().zip(b.inputs()).rev().all(|(&a, &b)| self.refines(a, b))
                || a.kind.commutes()
                    && self.refines(a.inputs[0], b.inputs[1])
                    && self.refines(a.inputs[1], b.inputs[0]))
    }
}
