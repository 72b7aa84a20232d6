//! What holds at a cut: a term for each live place, over variables that belong to the cut.
//!
//! The source's value could have been its term, and the term could have been the target's value.
//! [`Invariant::misfits`] is what proofs rest on. How an invariant was guessed does not matter.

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
    /// Reports each place at which the `arriving` terms are not shown to satisfy it.
    pub fn misfits(&self, judge: &mut Judge, arriving: &[Term], mut report: impl FnMut(usize)) {
        for &(variable, binding) in &self.variables {
            let value = self.instance(&mut judge.terms, variable, arriving);
            if !judge.terms.facts(value).implies(*judge.terms.facts(variable)) {
                report(binding.index);
            }
        }
        for (index, (&term, &actual)) in self.terms.iter().zip(arriving).enumerate() {
            let expected = self.instance(&mut judge.terms, term, arriving);
            let fits = expected == actual
                || index + 1 < arriving.len()
                    && match index < self.sources {
                        true => judge.refines_freely(actual, expected),
                        false => judge.refines_freely(expected, actual),
                    };
            if !fits {
                report(index);
            }
        }
    }

    /// `term` with the cut's variables bound.
    fn instance(&self, terms: &mut Terms, term: Term, arriving: &[Term]) -> Term {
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
