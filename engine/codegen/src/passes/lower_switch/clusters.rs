//! Grouping the cases of a switch into ranges, jump tables and bit tests.

use crate::Options;
use phizz_ir::Block;
use smallvec::SmallVec;
use std::ops::Range;

/// Consecutive values, read as signed, that go to one block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub low: i128,
    pub high: i128,
    pub target: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// One run, found by a compare.
    Range,
    Table,
    BitTests,
}

/// Neighbouring runs that one piece of code tells apart. The gaps between them go to the default.
#[derive(Clone, Debug)]
pub(super) struct Cluster {
    pub kind: Kind,
    pub runs: Range<usize>,
}

/// The most values that bit tests can tell apart: one for each bit of a register.
pub(super) const MASK_BITS: u128 = 64;
const MOST_BIT_TESTS: usize = 3;

/// One less than the number of values from the first of `runs` to the last.
pub(super) fn span(runs: &[Run]) -> u128 {
    runs[runs.len() - 1].high.abs_diff(runs[0].low)
}

/// Sorts single cases, and joins them into runs.
pub(super) fn join_runs(runs: &mut Vec<Run>) {
    runs.sort_unstable_by_key(|run| run.low);
    runs.dedup_by(|next, run| {
        let continues = run.target == next.target && run.high + 1 == next.low;
        if continues {
            run.high = next.high;
        }
        continues
    });
}

/// Covers `runs` with clusters, in order.
pub(super) fn cluster(runs: &[Run], options: &Options, clusters: &mut Vec<Cluster>) {
    clusters.clear();
    let mut done = 0;
    for group in dense_groups(runs, options) {
        let members = &runs[group.clone()];
        if members.len() >= options.switch_table_size.max(2) && !suits_bit_tests(members, options) {
            add_tests(runs, done..group.start, options, clusters);
            done = group.end;
            clusters.push(Cluster { kind: Kind::Table, runs: group });
        }
    }
    add_tests(runs, done..runs.len(), options, clusters);
}

/// Cuts `runs` into groups that fill enough of their span. Each new run joins the groups before it
/// for as long as the whole stays dense, which takes linear time where the best cut takes quadratic.
fn dense_groups(runs: &[Run], options: &Options) -> impl Iterator<Item = Range<usize>> {
    let is_dense = |members: Range<usize>, filled: u128| {
        let size = span(&runs[members]).saturating_add(1);
        filled * 100 >= size.saturating_mul(options.switch_density.get().into())
    };
    let filled = |index: usize| span(&runs[index..=index]) + 1;
    let total = (0..runs.len()).map(filled).sum();
    let mut groups = SmallVec::<[(Range<usize>, u128); 8]>::new();
    if !runs.is_empty() && is_dense(0..runs.len(), total) {
        groups.push((0..runs.len(), total));
    }
    for index in groups.first().map_or(0, |_| runs.len())..runs.len() {
        let (mut start, mut count) = (index, filled(index));
        while let Some((earlier, more)) = groups.last()
            && is_dense(earlier.start..index + 1, count + more)
        {
            (start, count) = (earlier.start, count + more);
            groups.pop();
        }
        groups.push((start..index + 1, count));
    }
    groups.into_iter().map(|(members, _)| members)
}

/// Covers runs that are in no table: with the longest bit tests that pay, and else one by one.
fn add_tests(runs: &[Run], mut left: Range<usize>, options: &Options, clusters: &mut Vec<Cluster>) {
    while !left.is_empty() {
        let start = left.start;
        let fitting = left.clone().take_while(|&last| fits_bit_tests(&runs[start..=last]));
        let last = fitting.filter(|&last| suits_bit_tests(&runs[start..=last], options)).last();
        left.start = last.unwrap_or(start) + 1;
        let kind = if last.is_some() { Kind::BitTests } else { Kind::Range };
        clusters.push(Cluster { kind, runs: start..left.start });
    }
}

/// The distinct targets of `runs`, in order of first appearance.
pub(super) fn targets(runs: &[Run]) -> impl Iterator<Item = Block> {
    let is_first = |&(index, run): &(usize, &Run)| {
        runs[..index].iter().all(|other| other.target != run.target)
    };
    runs.iter().enumerate().filter(is_first).map(|(_, run)| run.target)
}

fn fits_bit_tests(runs: &[Run]) -> bool {
    span(runs) < MASK_BITS && targets(runs).nth(MOST_BIT_TESTS).is_none()
}

/// Bit tests take a range check, a shift and a test for each target, and must save compares.
fn suits_bit_tests(runs: &[Run], options: &Options) -> bool {
    options.switch_bit_tests && fits_bit_tests(runs) && runs.len() >= targets(runs).count() + 2
}
