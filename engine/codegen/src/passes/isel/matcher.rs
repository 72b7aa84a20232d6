//! Finds the first rule of a table that fits a node.
//!
//! A table is compiled to a list of checks. Rules that start alike share their first checks in one
//! scope, and a failed check backtracks to the next scope. Matching starts with a jump on the
//! root's operator and type. The nodes met on the way are kept in numbered slots, and since
//! the numbers are fixed at compile time, backtracking is one jump with nothing to undo.

use super::known_bits::KnownBits;
use super::rules::steps::{Candidate, Check, FAIL, MAX_SLOTS, Slot, Step, StepIndex, entry_index};
use super::rules::{Constants, Key, MAX_VARIABLES, Rule};
use phizz_ir::Type;

/// Code that can be matched: the graph, or the instructions themselves.
pub trait Subject {
    /// A node, or an operand.
    type Value: Copy + PartialEq;

    fn key(&self, value: Self::Value) -> Key;
    fn ty(&self, value: Self::Value) -> Type;
    fn input(&self, value: Self::Value, index: usize) -> Self::Value;
    /// Everything is known of a number.
    fn known(&self, value: Self::Value) -> KnownBits;
    fn has_one_use(&self, value: Self::Value) -> bool;
    /// Whether `load` may become a part of the instruction that is being selected. `is_private`
    /// says that nothing else uses it, or any node between it and the pattern's root.
    fn may_fold(&mut self, load: Self::Value, is_private: bool) -> bool;
}

/// A compiled table.
pub struct Matcher {
    /// In the order in which they are tried.
    pub rules: &'static [Rule],
    /// The first step for each key and type of the root.
    pub entries: &'static [StepIndex],
    /// The step for each key, in each switch.
    pub switches: &'static [[StepIndex; Key::COUNT]],
    pub steps: &'static [Step],
    pub candidates: &'static [Candidate],
}

/// A rule that fits, and what its variables stand for.
pub struct Match<'m, V> {
    pub rule: &'m Rule,
    pub variables: [V; MAX_VARIABLES],
    pub folded_load: Option<V>,
}

/// The values of a rule's constant expressions, under the variables of a match.
pub struct Bound<'a, S: Subject>(pub &'a S, pub &'a [S::Value; MAX_VARIABLES]);

impl<S: Subject> Constants for Bound<'_, S> {
    #[inline]
    fn known(&self, variable: usize) -> KnownBits {
        self.0.known(self.1[variable])
    }
}

impl Matcher {
    /// Whether any rule has such a root.
    #[inline]
    pub fn covers(&self, key: Key, ty: Type) -> bool {
        self.entries[entry_index(key, ty)] != FAIL
    }

    /// The first rule that fits `root`. `is_private` says that nothing needs `root` but the
    /// instruction that is being selected.
    #[inline]
    pub fn find<S: Subject>(
        &self,
        subject: &mut S,
        root: S::Value,
        is_private: bool,
    ) -> Option<Match<'_, S::Value>> {
        let entry = self.entries[entry_index(subject.key(root), subject.ty(root))];
        if entry == FAIL { None } else { self.run(subject, root, is_private, entry) }
    }

    fn run<S: Subject>(
        &self,
        subject: &mut S,
        root: S::Value,
        is_private: bool,
        mut at: StepIndex,
    ) -> Option<Match<'_, S::Value>> {
        let mut slots = [root; MAX_SLOTS];
        while let Some(&Step { check, on_failure }) = self.steps.get(at as usize) {
            let node = |slot: Slot| slots[usize::from(slot) % MAX_SLOTS];
            let holds = match check {
                Check::Is { slot, key, first_input, inputs } => {
                    let node = node(slot);
                    let holds = subject.key(node) == key;
                    for index in 0..if holds { usize::from(inputs) } else { 0 } {
                        slots[(usize::from(first_input) + index) % MAX_SLOTS] =
                            subject.input(node, index);
                    }
                    holds
                }
                Check::Switch(slot, table) => {
                    at = self.switches[usize::from(table)][subject.key(node(slot)).index()];
                    continue;
                }
                Check::HasType(slot, ty) => subject.ty(node(slot)) == ty,
                Check::Equals(slot, bits) => subject.known(node(slot)).ones == bits,
                Check::Same(a, b) => node(a) == node(b),
                Check::HasOneUse(slot) => subject.has_one_use(node(slot)),
                Check::IsTest(slot) => subject.key(node(slot)).is_test(),
                Check::Accept(candidate) => {
                    let candidate = &self.candidates[candidate as usize];
                    let found = self.accept(subject, candidate, &slots, is_private);
                    if found.is_some() {
                        return found;
                    }
                    false
                }
            };
            at = if holds { at + 1 } else { on_failure };
        }
        None
    }

    #[inline]
    fn accept<S: Subject>(
        &self,
        subject: &mut S,
        candidate: &Candidate,
        slots: &[S::Value; MAX_SLOTS],
        is_private: bool,
    ) -> Option<Match<'_, S::Value>> {
        let node = |slot: &Slot| slots[usize::from(*slot) % MAX_SLOTS];
        let rule = &self.rules[candidate.rule as usize];
        let variables = candidate.variables.each_ref().map(node);
        if !rule.guards.is_empty() && !rule.guards_hold(&Bound(subject, &variables)) {
            return None;
        }
        let folded_load = candidate.load.as_ref().map(node);
        if let Some(load) = folded_load {
            let mut path =
                (0..MAX_SLOTS as Slot).filter(|slot| candidate.path_to_load >> slot & 1 == 1);
            let is_private = is_private && path.all(|slot| subject.has_one_use(node(&slot)));
            if !subject.may_fold(load, is_private) {
                return None;
            }
        }
        Some(Match { rule, variables, folded_load })
    }
}
