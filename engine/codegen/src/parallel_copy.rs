//! Ordering copies that must act as if they all happened at once.

use crate::Fault;
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// One step of the sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<L> {
    /// Copies one location to another.
    Copy {
        /// The destination.
        to: L,
        /// The source.
        from: L,
    },
    /// Sets aside the value of a location, to break a cycle. Only one is ever set aside.
    Save(L),
    /// Copies the value that was set aside to a location.
    Restore(L),
}

/// Orders parallel copies between locations that are either equal or disjoint.
pub struct ParallelCopy<L> {
    /// Each destination with its source.
    copies: Vec<(L, L)>,
    /// The copy that writes each location.
    writers: FxHashMap<L, usize>,
    /// For each copy: how many others have yet to read its destination. `None` once it is done.
    readers: Vec<Option<u32>>,
}

impl<L> Default for ParallelCopy<L> {
    fn default() -> Self {
        Self { copies: Vec::new(), writers: FxHashMap::default(), readers: Vec::new() }
    }
}

impl<L: Copy + Eq + Hash> ParallelCopy<L> {
    /// Adds a copy. A destination that is given again must have the same source.
    pub fn add(&mut self, to: L, from: L) {
        if to != from && *self.writers.entry(to).or_insert(self.copies.len()) == self.copies.len() {
            self.copies.push((to, from));
        }
    }

    /// Gives the steps in order, and empties the set. There is one for each copy, and one more
    /// for each cycle.
    pub fn resolve(&mut self, mut emit: impl FnMut(Step<L>)) {
        self.readers.clear();
        self.readers.resize(self.copies.len(), Some(0));
        for (_, from) in &self.copies {
            if let Some(&writer) =
                self.writers.get(from).filter(|_| !Fault::CopiesInSequence.is_on())
            {
                self.readers[writer] = self.readers[writer].map(|count| count + 1);
            }
        }
        for index in 0..self.copies.len() {
            self.run_chain(index, None, &mut emit);
        }
        // Each destination that is left has exactly one reader, so only cycles remain.
        for index in 0..self.copies.len() {
            if self.readers[index].is_some() {
                let (to, from) = self.copies[index];
                let is_swap = self.copies[self.writers[&from]].1 == to;
                let saved = Some(to).filter(|_| is_swap || !Fault::CopiesBreakOnlySwaps.is_on());
                saved.inspect(|&saved| emit(Step::Save(saved)));
                self.readers[index] = Some(0);
                self.run_chain(index, saved, &mut emit);
            }
        }
        self.copies.clear();
        self.writers.clear();
    }

    /// Does the copy at `index` if its destination is free, then the one that this frees, and so on.
    fn run_chain(&mut self, mut index: usize, saved: Option<L>, emit: &mut impl FnMut(Step<L>)) {
        while self.readers[index] == Some(0) {
            self.readers[index] = None;
            let (to, from) = self.copies[index];
            emit(if saved == Some(from) { Step::Restore(to) } else { Step::Copy { to, from } });
            let Some(&writer) = self.writers.get(&from) else { return };
            self.readers[writer] = self.readers[writer].map(|count| count.saturating_sub(1));
            index = writer;
        }
    }
}
