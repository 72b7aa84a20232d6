//! Trying many edits at once, for a test that costs little more for many cases than for one.

use super::edit::Edit;
use super::{Search, Verdict, WORK_LIMIT, weight};
use crate::Case;
use std::collections::VecDeque;
use std::sync::Arc;

/// A batch holds candidates with about this many instructions in all.
const BATCH_INSTRUCTIONS: usize = 1500;

/// A candidate, and which of the edits under test made it.
type Entry = (Arc<Case>, usize);

impl Search<'_> {
    /// Takes the edit of each batch that gains most, and then as many of the others that kept the
    /// finding as go with it. Those that lose it wait for the next round.
    pub(super) fn attempt_in_batches(&mut self, mut edits: VecDeque<Edit>) {
        while !edits.is_empty() && self.work < WORK_LIMIT {
            let (mut tried, mut batch, mut size) = (Vec::new(), Vec::new(), 0);
            while let Some(edit) = edits.pop_front_if(|_| size < BATCH_INSTRUCTIONS) {
                for candidate in self.candidates(&self.best, &edit) {
                    if let Some(candidate) = self.admit(candidate, &edit) {
                        size += candidate.function.size();
                        batch.push((candidate, tried.len()));
                    }
                }
                tried.push(Some(edit));
            }
            let (shown, mut untested) = self.accept_lightest(batch);
            let others = shown.iter().filter_map(|&origin| tried[origin].take());
            let others = others.skip(1).collect();
            untested.sort_unstable();
            let mut again = self.pile_up(others);
            again.extend(untested.into_iter().filter_map(|origin| tried[origin].take()));
            again.into_iter().rev().for_each(|edit| edits.push_front(edit));
        }
    }

    /// Applies each edit on top of the ones before it, and drops the first that does not go with
    /// them. Gives those after it, which are best tried singly again: many may have to go too.
    fn pile_up(&mut self, mut edits: Vec<Edit>) -> Vec<Edit> {
        let (mut batch, mut top) = (Vec::new(), Case::clone(&self.best));
        for (origin, edit) in edits.iter().enumerate() {
            let mut lighter = self.candidates(&top, edit).filter(|it| weight(it) < weight(&top));
            if let Some(candidate) = lighter.find_map(|candidate| self.admit(candidate, edit)) {
                top = Case::clone(&candidate);
                top.inputs.truncate(1);
                batch.push((candidate, origin));
            }
        }
        let origins: Vec<usize> = batch.iter().map(|entry| entry.1).collect();
        let taken = self.accept_lightest(batch).0.first().copied();
        let culprit = origins.into_iter().find(|&origin| Some(origin) > taken);
        culprit.map_or_else(Vec::new, |culprit| edits.split_off(culprit + 1))
    }

    /// Tests a batch, lightest first, and accepts the first that shows. Gives the origins of those
    /// that showed, and of those that the test did not get to.
    fn accept_lightest(&mut self, mut batch: Vec<Entry>) -> (Vec<usize>, Vec<usize>) {
        batch.sort_by_cached_key(|entry| weight(&entry.0));
        let (cases, origins): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let verdicts = (self.test)(&cases);
        let mut shown = Vec::new();
        for ((case, &origin), &verdict) in cases.into_iter().zip(&origins).zip(&verdicts) {
            match verdict {
                Verdict::Shows(input) if shown.is_empty() => self.accept(case, input),
                Verdict::Shows(_) => {}
                Verdict::Lost => continue,
                Verdict::Stop => self.work = WORK_LIMIT,
            }
            shown.push(origin);
        }
        (shown, origins[verdicts.len()..].to_vec())
    }
}
