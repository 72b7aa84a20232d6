//! One register's interval, from its mentions.
//!
//! It treats every edge as leaving from the end of its block. That is exact because no register
//! that an early exit's targets need is written at or after that exit.

use super::Mention;
use crate::Fault;
use crate::analysis::{Interval, Point, Reaching, ReachingValues, Segment, SlotIndexes};
use crate::table::{ScratchMap, SortedSet};
use phizz_ir::{Block, Function};

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub function: &'a Function,
    pub indexes: &'a SlotIndexes,
    /// Whether to find which value each block starts with.
    pub numbers_values: bool,
}

#[derive(Clone, Copy, Default)]
struct Visit {
    /// How many mentions the block has.
    mentions: u32,
    is_written: bool,
    live_in: bool,
    live_out: bool,
}

#[derive(Default)]
pub struct IntervalBuilder {
    visits: ScratchMap<Block, Visit>,
    pending: Vec<Block>,
    ranks: SortedSet,
    segments: Vec<Segment>,
    values: ReachingValues<Point>,
}

#[inline]
pub fn slot(indexes: &SlotIndexes, mention: Mention) -> Point {
    let point = indexes.point(mention.inst);
    let is_early = mention.early && !Fault::EarlyClobberAsPlainDef.is_on();
    if is_early { point.early_clobber() } else { point.register() }
}

impl IntervalBuilder {
    /// Gives how many blocks it had to search.
    pub fn build(
        &mut self,
        code: Code<'_>,
        mentions: &[Mention],
        interval: &mut Interval,
    ) -> usize {
        let Code { function, indexes, .. } = code;
        self.segments.clear();
        self.visits.clear();
        if let (Some(first), Some(last)) = (mentions.first(), mentions.last()) {
            if !first.reads && function.block_of(first.inst) == function.block_of(last.inst) {
                add_block(indexes, mentions, None, None, &mut self.segments);
            } else {
                self.add_blocks(code, mentions);
            }
        }
        interval.set(&self.segments);
        self.visits.entries().len()
    }

    fn add_blocks(&mut self, code: Code<'_>, mut mentions: &[Mention]) {
        let Code { function, indexes, .. } = code;
        self.find_live_blocks(function, mentions);
        let only_value = match code.numbers_values {
            true => self.number_values(code, mentions),
            false => Some(slot(indexes, mentions[0])),
        };
        let visits = self.visits.entries().iter();
        visits.for_each(|&(block, _)| self.ranks.insert(indexes.rank(block)));
        self.ranks.drain(|rank| {
            let block = indexes.layout()[rank as usize];
            let visit = self.visits.get(block).unwrap_or_default();
            let (start, end) = (indexes.start(block), indexes.end(block));
            let live_in = visit.live_in.then(|| {
                let value = only_value.unwrap_or_else(|| match self.values.at_start(block) {
                    Reaching::Def(point) => point,
                    Reaching::Merge(block) => indexes.start(block),
                });
                Segment { start, end: start, value }
            });
            let own = mentions.split_off(..visit.mentions as usize).expect("they were counted");
            add_block(indexes, own, live_in, visit.live_out.then_some(end), &mut self.segments);
        });
    }

    fn find_live_blocks(&mut self, function: &Function, mentions: &[Mention]) {
        for mention in mentions {
            let block = function.block_of(mention.inst);
            let visit = self.visits.get_or(block, Visit::default());
            if visit.mentions == 0 && mention.reads {
                visit.live_in = true;
                self.pending.push(block);
            }
            visit.mentions += 1;
            visit.is_written |= mention.writes;
        }
        while let Some(block) = self.pending.pop() {
            for &from in function.predecessors(block) {
                let visit = self.visits.get_or(from, Visit::default());
                visit.live_out = true;
                if !visit.is_written && !std::mem::replace(&mut visit.live_in, true) {
                    self.pending.push(from);
                }
            }
        }
    }

    /// Finds the value that each block starts with, unless one block has all the defs, and so
    /// gives every other its last.
    fn number_values(&mut self, code: Code<'_>, mentions: &[Mention]) -> Option<Point> {
        self.values.start(code.function);
        for &def in mentions.iter().filter(|mention| mention.writes) {
            self.values.define(code.function.block_of(def.inst), slot(code.indexes, def));
        }
        if let Some(only) = self.values.only_def() {
            return Some(only);
        }
        for &(block, _) in self.visits.entries().iter().filter(|(_, visit)| visit.live_in) {
            self.values.need_at_start(block);
        }
        self.values.solve(code.function, Reaching::Merge);
        None
    }
}

/// Adds the segments of one block. `open` is the value that it starts with, and `block_end` is
/// given if the register is live there.
#[inline(always)]
fn add_block(
    indexes: &SlotIndexes,
    mentions: &[Mention],
    mut open: Option<Segment>,
    block_end: Option<Point>,
    segments: &mut Vec<Segment>,
) {
    let mut push = |segment| {
        if !segments.last_mut().is_some_and(|last| last.absorb(&segment)) {
            segments.push(segment);
        }
    };
    for &mention in mentions {
        let point = slot(indexes, mention);
        if let Some(segment) = open.as_mut().filter(|_| mention.reads) {
            segment.end = point;
        }
        if mention.writes {
            let value = Segment { start: point, end: point.dead(), value: point };
            open.replace(value).into_iter().for_each(&mut push);
        }
    }
    let last = open.expect("a block is visited because the register is live in or written there");
    push(Segment { end: block_end.unwrap_or(last.end), ..last });
}
