//! Handing the solver what the shapes of terms do not settle.
//!
//! A query is kept small by looking only so far into its terms. Whatever lies beyond is a variable,
//! which allows for more than can happen, and so is sound.

use super::encode::{BYTE, Encoder};
use super::{Given, Goal, Judge, Means};
use crate::prover::claim::Claim;
use crate::prover::smt::{Answer, Formula};
use crate::prover::terms::{ADDRESS, Facts, Kind, Poison, Term};
use phizz_ir::semantics::Domain;
use phizz_ir::{Op, Width};
use std::collections::BTreeMap;

/// How many terms a query looks into: at first, and then with all that is given.
const NEAR: usize = 48;
const FAR: usize = 160;
/// How many of the latest claims are given to the solver, and how many stores are compared.
const CLAIMS: usize = 24;
const STORES: usize = 24;
/// After so many queries that were too hard, a proof asks no more.
const HARD_QUERIES: u32 = 2;
/// How large all the queries for Z3 may be together.
const BUDGET_PER_INSTRUCTION: usize = 20;
const SPARE_BUDGET: usize = 4000;

/// What the solver has done for one pair of functions.
#[derive(Clone, Copy, Default)]
pub(in crate::prover) struct Effort {
    /// How much it may [spend](crate::prover::smt::Solver::spent).
    pub budget: usize,
    pub too_hard: u32,
    pub needs_z3: bool,
}

/// Which roots of a query lead to a term.
const SOURCE: u8 = 1;
const TARGET: u8 = 2;

impl Judge {
    /// Whether the solver finds that `goal` holds wherever `given` does.
    pub(super) fn solve(&mut self, goal: Goal, given: Given<'_>) -> bool {
        if self.means != Means::Solver {
            self.last_failure = Some(goal);
            return false;
        }
        let is_useful = |claim: &Claim| match *claim {
            Claim::Zero(_) | Claim::Divides { .. } => true,
            _ => !self.terms.is_defined(claim.terms()[0]),
        };
        let claims = given.iter().rev().take(8 * CLAIMS).map(|it| it.0).filter(is_useful);
        let claims: Vec<Claim> = claims.take(CLAIMS).collect();
        let holds = [(&[][..], true), (&claims, false)].into_iter().any(|(claims, stays_near)| {
            !self.fails_in_a_sample(goal, claims) && self.ask(goal, claims, stays_near)
        });
        self.last_failure = (!holds).then_some(goal);
        holds
    }

    /// Whether the solver has done all that it may for this pair.
    pub fn is_exhausted(&self) -> bool {
        self.effort.too_hard >= HARD_QUERIES || self.solver.spent() > self.effort.budget
    }

    /// Allows the solver work in proportion to the `size` of a pair.
    pub fn allow(&mut self, size: usize) {
        self.effort =
            Effort { budget: SPARE_BUDGET + BUDGET_PER_INSTRUCTION * size, ..Effort::default() };
        self.solver.start_round();
    }

    /// One query. If it `stays_near`, it does not look into what both of its terms share.
    pub(super) fn ask(&mut self, goal: Goal, claims: &[Claim], stays_near: bool) -> bool {
        if self.means != Means::Solver || self.is_exhausted() {
            return false;
        }
        let mut roots = BTreeMap::<Term, u8>::new();
        let mut stores = None;
        match goal {
            Goal::Refines(source, target) if self.terms[source].kind.is_world() => {
                let Some(found) = self.stores_for_solver(source, target) else { return false };
                for (stores, side) in found.iter().zip([SOURCE, TARGET]) {
                    stores
                        .as_flattened()
                        .iter()
                        .for_each(|&term| *roots.entry(term).or_default() |= side);
                }
                stores = Some(found);
            }
            Goal::Refines(source, target) => roots.extend([(source, SOURCE), (target, TARGET)]),
            Goal::Holds(claim) => roots.extend(claim.terms().map(|term| (term, TARGET))),
        }
        self.encoder.clear();
        self.encode(roots, stays_near, if stays_near { NEAR } else { FAR }, claims);
        let mut query = match (goal, stores) {
            (Goal::Refines(..), Some(stores)) => self.memory_differs(&stores),
            (Goal::Refines(source, target), None) => {
                let [ours, theirs] = [source, target].map(|term| self.encoder.values[&term]);
                self.encoder.differs(self.terms.width(source), ours, theirs)
            }
            (Goal::Holds(claim), _) => {
                let holds = self.encoder.holds(&self.terms, claim);
                self.encoder.alu(Width::BIT).not(holds)
            }
        };
        for &claim in claims {
            let holds = self.encoder.holds(&self.terms, claim);
            query = self.encoder.alu(Width::BIT).and(query, holds);
        }
        if let Some(bit) = self.encoder.formulas.known(query) {
            return bit == 0;
        }

        match self.solver.check(&self.encoder.formulas, query) {
            Answer::Never => return true,
            Answer::Example(_) => {}
            Answer::NeedsZ3 => self.effort.needs_z3 = true,
            Answer::TooHard => self.effort.too_hard += 1,
        }
        false
    }

    /// Gives a value to each root, and to the terms of `claims`.
    fn encode(
        &mut self,
        mut pending: BTreeMap<Term, u8>,
        stays_near: bool,
        mut budget: usize,
        claims: &[Claim],
    ) {
        claims
            .iter()
            .flat_map(|claim| claim.terms())
            .for_each(|term| _ = pending.entry(term).or_default());
        // A term is newer than its inputs, so all its users have been seen before it is.
        let mut order = Vec::new();
        while let Some((term, sides)) = pending.pop_last() {
            let node = self.terms[term];
            let is_shared = sides == SOURCE | TARGET;
            let opens = Encoder::knows(node.kind)
                && match node.kind {
                    Kind::Op(op) if is_costly(op) && sides != SOURCE && sides != TARGET => false,
                    Kind::Op(Op::SExt) | Kind::Extract(_) | Kind::Concat | Kind::Whole => {
                        budget > 0
                    }
                    _ => node.inputs().is_empty() || budget > 0 && !(is_shared && stays_near),
                };
            if opens {
                budget = budget.saturating_sub(usize::from(!node.inputs().is_empty()));
                node.inputs().iter().for_each(|&input| *pending.entry(input).or_default() |= sides);
            }
            order.push((term, opens));
        }
        for (term, opens) in order.into_iter().rev() {
            let value = match opens {
                true => self.encoder.apply(&self.terms, term),
                false => self.encoder.any(self.terms.width(term), *self.terms.facts(term)),
            };
            self.encoder.values.insert(term, value);
        }
    }

    /// The address and value of each store since the two worlds were one, latest first.
    fn stores_for_solver(&mut self, source: Term, target: Term) -> Option<[Vec<[Term; 2]>; 2]> {
        let (stores, [before, their_before]) = self.stores_apart(source, target)?;
        (stores.iter().all(|stores| stores.len() <= STORES) && self.refines(before, their_before))
            .then(|| {
                stores.map(|stores| {
                    stores.iter().map(|&(range, value)| [self.terms.start(range), value]).collect()
                })
            })
    }

    /// One bit: whether the worlds differ at some address.
    fn memory_differs(&mut self, stores: &[Vec<[Term; 2]>; 2]) -> Formula {
        let before = self.encoder.any(BYTE, Facts { poison: Poison::Partly, ..Facts::any(BYTE) });
        let probe = self.encoder.formulas.variable(ADDRESS);
        let [ours, theirs] = stores
            .each_ref()
            .map(|stores| self.encoder.byte_after(&self.terms, stores, probe, before));
        self.encoder.differs(BYTE, ours, theirs)
    }
}

/// Whether the solver would be slow to reason about `op`, which is then only opened if it must be.
fn is_costly(op: Op) -> bool {
    use Op::*;
    op.is_division()
        || matches!(
            op,
            Mul | UMulHigh | SMulHigh | UMulO | SMulO | FConvert | UIToF | SIToF | FToUI | FToSI
        )
        || matches!(op.typing(), phizz_ir::Typing::Float(_))
            && !matches!(op, FNeg | FAbs | CopySign)
}
