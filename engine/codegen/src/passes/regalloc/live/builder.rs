//! One register's interval, from its mentions.
//!
//! It treats every edge as leaving from the end of its block. That is exact because no register
//! that an early exit's targets need is written at or after that exit.

use super::{BlockFacts, Mention};
use crate::Fault;
use crate::analysis::{Interval, Point, Reaching, ReachingValues, Segment, SlotIndexes};
use crate::table::{ScratchMap, Table};
use phizz_ir::{Block, Function};

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub function: &'a Function,
    pub indexes: &'a SlotIndexes,
    pub blocks: &'a Table<Block, BlockFacts>,
    pub layout: &'a [Block],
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
    ranks: Vec<u32>,
    values: ReachingValues<Point>,
}

#[inline]
pub fn slot(indexes: &SlotIndexes, mention: Mention) -> Point {
    let point = indexes.point(mention.inst);
    let is_early = mention.early && !Fault::EarlyClobberAsPlainDef.is_on();
    if is_early { point.early_clobber() } else { point.register() }
}

impl IntervalBuilder {
    pub fn build(&mut self, code: Code<'_>, mut mentions: &[Mention], interval: &mut Interval) {
        let Code { function, indexes, .. } = code;
        interval.segments.clear();
        let (Some(first), Some(last)) = (mentions.first(), mentions.last()) else { return };
        if !first.reads && function.block_of(first.inst) == function.block_of(last.inst) {
            return add_block(indexes, mentions, None, None, interval);
        }
        self.find_live_blocks(function, mentions);
        let only_value = self.number_values(code, mentions);

        self.ranks.clear();
        self.ranks.extend(self.visits.entries().iter().map(|&(block, _)| code.blocks[block].rank));
        self.ranks.sort_unstable();
        for &rank in &self.ranks {
            let block = code.layout[rank as usize];
            let (visit, start) = (self.visits.get(block).unwrap_or_default(), indexes.start(block));
            let live_in = visit.live_in.then(|| {
                let value = only_value.unwrap_or_else(|| match self.values.at_start(block) {
                    Reaching::Def(point) => point,
                    Reaching::Merge(block) => indexes.start(block),
                });
                Segment { start, end: start, value }
            });
            let own = mentions.split_off(..visit.mentions as usize).expect("they were counted");
            add_block(indexes, own, live_in, visit.live_out.then(|| indexes.end(block)), interval);
        }
    }

    fn find_live_blocks(&mut self, function: &Function, mentions: &[Mention]) {
        self.visits.clear();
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

    /// Finds the value that each block starts with, or else gives the only one that there is.
    fn number_values(&mut self, code: Code<'_>, mentions: &[Mention]) -> Option<Point> {
        let defs = mentions.iter().filter(|mention| mention.writes);
        if defs.clone().nth(1).is_none()
            && let Some(&only) = defs.clone().next()
        {
            return Some(slot(code.indexes, only));
        }
        self.values.clear();
        for &def in defs {
            self.values.define(code.function.block_of(def.inst), slot(code.indexes, def));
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
#[inline]
fn add_block(
    indexes: &SlotIndexes,
    mentions: &[Mention],
    mut open: Option<Segment>,
    block_end: Option<Point>,
    interval: &mut Interval,
) {
    for &mention in mentions {
        let point = slot(indexes, mention);
        if let Some(segment) = open.as_mut().filter(|_| mention.reads) {
            segment.end = point;
        }
        if mention.writes {
            let value = Segment { start: point, end: point.dead(), value: point };
            open.replace(value).into_iter().for_each(|earlier| interval.push(earlier));
        }
    }
    let last = open.expect("a block is visited because the register is live in or written there");
    interval.push(Segment { end: block_end.unwrap_or(last.end), ..last });
}
