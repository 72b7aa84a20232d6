//! What the code at one point may read, and which values have yet to be observed.

use crate::generator::Choices;
use phizz_ir::{Align, Operand, Type};

/// How many values a search looks at.
const WINDOW: usize = 12;

/// An integer or a float with no undefined bit.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub operand: Operand,
    pub ty: Type,
    /// Whether its bits are the same on every machine. A NaN that arithmetic made is not exact.
    pub exact: bool,
}

/// A pointer to writable memory with no undefined bit.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub pointer: Operand,
    /// How many bytes it leads to.
    pub size: u32,
    pub align: Align,
}

/// A state of the scope to go back to.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    values: usize,
    places: usize,
    shifts: usize,
}

#[derive(Default)]
pub(super) struct Scope {
    values: Vec<Value>,
    /// The *debts*: the values that nothing observable depends on yet, as ascending indexes.
    debts: Vec<usize>,
    pub places: Vec<Place>,
    /// The results of a call that may unwind, until the half of the block that has them.
    withheld: Vec<Value>,
    /// What is left of each word of the tape.
    words: Vec<Operand>,
    /// Each change to a word, with its earlier value.
    shifts: Vec<(usize, Operand)>,
}

impl Scope {
    pub fn reset(&mut self, words: &[Operand]) {
        self.rewind(Mark::default());
        self.words.clear();
        self.words.extend_from_slice(words);
    }

    pub fn mark(&self) -> Mark {
        Mark { values: self.values.len(), places: self.places.len(), shifts: self.shifts.len() }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.values.truncate(mark.values);
        self.places.truncate(mark.places);
        while self.debts.pop_if(|index| *index >= mark.values).is_some() {}
        for (word, earlier) in self.shifts.drain(mark.shifts..).rev() {
            self.words[word] = earlier;
        }
    }

    pub fn word(&self, word: usize) -> Operand {
        self.words[word]
    }

    pub fn set_word(&mut self, word: usize, value: Operand) {
        self.shifts.push((word, std::mem::replace(&mut self.words[word], value)));
    }

    /// Adds a value that need not be observed.
    #[inline]
    pub fn offer(&mut self, value: Value) {
        self.values.push(value);
    }

    /// Adds a value that should be observed.
    #[inline]
    pub fn owe(&mut self, value: Value) {
        self.debts.push(self.values.len());
        self.values.push(value);
    }

    /// Takes the `count` newest values, which are debts, out of scope until `release`.
    pub fn withhold(&mut self, count: usize) {
        self.debts.truncate(self.debts.len() - count);
        self.withheld.extend(self.values.drain(self.values.len() - count..));
    }

    pub fn release(&mut self) {
        while let Some(value) = self.withheld.pop() {
            self.owe(value);
        }
    }

    #[inline]
    pub fn debts(&self) -> usize {
        self.debts.len()
    }

    pub fn newest_debt(&self) -> Option<Value> {
        self.debts.last().map(|&index| self.values[index])
    }

    /// Takes the newest debt, if it is newer than `mark`.
    pub fn take_debt_since(&mut self, mark: Mark) -> Option<Value> {
        self.debts.pop_if(|index| *index >= mark.values).map(|index| self.values[index])
    }

    /// Takes the newest debt that `fits`.
    #[inline]
    pub fn take_debt(&mut self, fits: impl Fn(Type) -> bool) -> Option<Value> {
        let mut newest = self.debts.iter().rev().take(WINDOW);
        let depth = newest.position(|&index| fits(self.values[index].ty))?;
        Some(self.values[self.debts.remove(self.debts.len() - 1 - depth)])
    }

    /// Any value, and more often a recent one.
    #[inline]
    pub fn any(&self, choices: &mut Choices) -> Value {
        self.values[self.draw_index(choices)]
    }

    /// Some value that `fits`, if one is easy to find.
    #[inline]
    pub fn find(&self, choices: &mut Choices, fits: impl Fn(Type) -> bool) -> Option<Value> {
        let (older, newer) = self.values.split_at(self.draw_index(choices) + 1);
        let mut nearby = older.iter().rev().take(WINDOW).chain(newer.iter().take(WINDOW));
        nearby.find(|value| fits(value.ty)).copied()
    }

    /// Some integer that was in scope at `mark` already, if one is easy to find.
    pub fn integer_within(&self, mark: Mark, choices: &mut Choices) -> Option<Value> {
        let older = &self.values[..mark.values - choices.below(mark.values.min(WINDOW))];
        older.iter().rev().take(WINDOW).find(|value| value.ty.is_int()).copied()
    }

    #[inline]
    fn draw_index(&self, choices: &mut Choices) -> usize {
        // A bound on the distance keeps the total length of live ranges linear in the size.
        let reach = choices.pick(&[2, 4, 8, 16, 64, 256]).min(self.values.len());
        self.values.len() - 1 - choices.below(reach)
    }
}
