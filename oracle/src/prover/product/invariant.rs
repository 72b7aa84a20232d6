//! What holds at a cut: a term for each live place, over variables that belong to the cut.
//!
//! The source's value could have been its term, and the term could have been the target's value.
//! [`Invariant::is_satisfied`] is what proofs rest on. How an invariant was guessed does not matter.

use crate::prover::judge::Judge;
use crate::prover::terms::{Term, Terms};
use phizz_ir::EntityRef;

/// Where a variable gets its value from, on each way into the cut.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    /// The index of a live place.
    pub index: usize,
    pub offset: u32,
}

#[derive(Default)]
pub(super) struct Invariant {
    /// For the source's live places, then for the target's, and last for the world.
    pub terms: Vec<Term>,
    /// How many of them are the source's.
    pub sources: usize,
    /// The cut's variables, in ascending order. They were made for this invariant, so a term that
    /// is older than the first mentions none, and means the same before the cut as after it.
    pub variables: Vec<(Term, Binding)>,
}

impl Invariant {
    /// Whether the `arriving` terms are shown to satisfy it.
    pub fn is_satisfied(&self, judge: &mut Judge, arriving: &[Term]) -> bool {
        let has_facts = |&(variable, _): &(Term, Binding)| {
            let value = self.instance(&mut judge.terms, variable, arriving);
            judge.terms.facts(value).implies(*judge.terms.facts(variable))
        };
        self.variables.iter().all(has_facts)
            && self.terms.iter().zip(arriving).enumerate().all(|(index, (&term, &actual))| {
                let expected = self.instance(&mut judge.terms, term, arriving);
                match index {
                    _ if index + 1 == arriving.len() => expected == actual,
                    _ if index < self.sources => judge.refines_freely(actual, expected),
                    _ => judge.refines_freely(expected, actual),
                }
            })
    }

    /// `term` with the cut's variables bound.
    pub fn instance(&self, terms: &mut Terms, term: Term, arriving: &[Term]) -> Term {
        let Some(&(first, _)) = self.variables.first() else { return term };
        if term < first || term == Term::NONE {
            return term;
        }
        let guess = self.variables.get(term.index() - first.index()).filter(|it| it.0 == term);
        let found = || self.variables.binary_search_by_key(&term, |it| it.0).ok();
        if let Some(&(_, binding)) = guess.or_else(|| found().map(|at| &self.variables[at])) {
            return terms.extract(arriving[binding.index], binding.offset, terms.width(term));
        }
        let node = terms[term];
        let inputs = node.inputs.map(|input| self.instance(terms, input, arriving));
        if inputs == node.inputs { term } else { terms.rebuild(node, inputs) }
    }
}
