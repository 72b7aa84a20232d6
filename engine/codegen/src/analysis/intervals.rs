//! Live intervals: for each register, sorted segments of points with value numbers.

use super::liveness::{Action, Life, Mention, Span};
use super::{Point, Presence, Reaching, ReachingValues, Renumbering, SlotIndexes};
use crate::Fault;
use crate::cfg::Split;
use crate::table::{Groups, SortedSet, Table};
use phizz_ir::{Block, Function, Opcode, VReg};
use smallvec::SmallVec;

/// A half-open range of points in which a register holds one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The first point.
    pub start: Point,
    /// The point just past the last.
    pub end: Point,
    /// The value number, given as the point that defines it: a def's slot, or the start of a block
    /// for a PHI and for values that merge there.
    pub value: Point,
}

impl Segment {
    /// Grows over `next` if that goes on from it with the same value, and tells whether it did.
    #[inline]
    pub fn absorb(&mut self, next: &Self) -> bool {
        let goes_on = (self.end, self.value) == (next.start, next.value);
        if goes_on {
            self.end = next.end;
        }
        goes_on
    }
}

/// Where one register is live.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    /// Sorted and disjoint. Two that touch have different values.
    pub segments: SmallVec<[Segment; 2]>,
}

impl Interval {
    /// The segment that covers `point`.
    #[inline]
    pub fn at(&self, point: Point) -> Option<&Segment> {
        let index = self.segments.partition_point(|segment| segment.end <= point);
        self.segments.get(index).filter(|segment| segment.start <= point)
    }

    /// The segment that covers the point just before `end`.
    #[inline]
    pub fn before(&self, end: Point) -> Option<&Segment> {
        self.at(Point(end.0 - 1))
    }

    /// Adds a segment after all the others.
    #[inline]
    pub fn push(&mut self, segment: Segment) {
        if !self.segments.last_mut().is_some_and(|last| last.absorb(&segment)) {
            self.segments.push(segment);
        }
    }

    /// Replaces the segments by `pieces`, which are disjoint and in any order.
    fn assemble(&mut self, pieces: &mut Vec<Segment>) {
        pieces.sort_unstable_by_key(|piece| piece.start);
        pieces.dedup_by(|later, earlier| earlier.absorb(later));
        self.set(pieces);
        pieces.clear();
    }

    /// Replaces the segments. It allocates at most once, where pushing them would again and again.
    #[inline]
    pub fn set(&mut self, segments: &[Segment]) {
        self.segments.clear();
        match segments {
            &[only] => self.segments.push(only),
            _ => self.segments.extend_from_slice(segments),
        }
    }
}

/// The live intervals of a function.
#[derive(Default)]
pub struct LiveIntervals {
    intervals: Table<VReg, Interval>,
    /// The interval of a register that was made since.
    empty: Interval,
    pieces: Vec<Segment>,
    /// Where the register in hand is live in, and how far into the block.
    live_in: Vec<(Block, Point)>,
    /// The ranks of the blocks that it only passes. In order, most of them join up at once.
    through: SortedSet,
    values: ReachingValues<Point>,
    /// The new blocks that each register crosses.
    crossings: Groups<VReg, Split>,
}

impl std::ops::Index<VReg> for LiveIntervals {
    type Output = Interval;

    #[inline]
    fn index(&self, reg: VReg) -> &Interval {
        self.intervals.get(reg).unwrap_or(&self.empty)
    }
}

impl LiveIntervals {
    pub(crate) fn clear(&mut self) {
        self.intervals.reset(0, Interval::default());
    }

    /// The interval of `reg`, for a pass to update.
    #[inline]
    pub fn get_mut(&mut self, reg: VReg) -> &mut Interval {
        self.intervals.grow_with(reg.as_u32() as usize + 1, Interval::default);
        &mut self.intervals[reg]
    }

    /// Follows points that have moved.
    pub fn renumber(&mut self, moved: &Renumbering) {
        for interval in self.intervals.values_mut() {
            for Segment { start, end, value } in &mut interval.segments {
                [start, end, value].into_iter().for_each(|point| *point = moved.apply(*point));
            }
        }
    }

    /// Replaces the interval of `reg`.
    pub(super) fn record(
        &mut self,
        function: &Function,
        indexes: &SlotIndexes,
        reg: VReg,
        life: &Life<'_>,
    ) {
        self.intervals.grow_with(function.vregs().len(), Interval::default);
        self.live_in.clear();
        self.values.start(function);
        life.for_each_span(|span| self.add_span(function, indexes, &span));
        for (block, presence) in life.blocks() {
            if !presence.intersects(Presence::READ | Presence::WRITTEN) {
                self.through.insert(indexes.rank(block));
            }
        }
        self.through.drain(|rank| {
            let block = indexes.layout()[rank as usize];
            self.live_in.push((block, indexes.end(block)));
        });

        // If one block has all the defs, others start with its last value or none that matters.
        let only_value = self.values.only_def();
        if only_value.is_none() && !self.live_in.is_empty() {
            self.live_in.iter().for_each(|&(block, _)| self.values.need_at_start(block));
            self.values.solve(function, Reaching::Merge);
        }
        for &(block, end) in &self.live_in {
            let value = only_value.unwrap_or_else(|| match self.values.at_start(block) {
                Reaching::Def(point) => point,
                Reaching::Merge(block) => indexes.start(block),
            });
            let piece = Segment { start: indexes.start(block), end, value };
            if !self.pieces.last_mut().is_some_and(|last| last.absorb(&piece)) {
                self.pieces.push(piece);
            }
        }
        self.intervals[reg].assemble(&mut self.pieces);
    }

    fn add_span(&mut self, function: &Function, indexes: &SlotIndexes, span: &Span<'_>) {
        let def_slot = |defs: &[Mention]| {
            let point = indexes.point(defs[0].inst);
            let is_early = defs.iter().any(|def| def.is_early_clobber)
                && !Fault::LivenessLateEarlyClobber.is_on();
            if is_early { point.early_clobber() } else { point.register() }
        };
        let start = match span.defs.first() {
            Some(def) if function.opcode(def.inst) != Opcode::Phi => def_slot(span.defs),
            _ => indexes.start(span.block),
        };
        let end = match span.uses.last() {
            _ if span.outlives => indexes.end(span.block),
            None => start.dead(),
            Some(last) if last.action() == Action::Branch => indexes.point(last.inst).dead(),
            Some(last) => indexes.point(last.inst).register(),
        };
        if span.defs.is_empty() {
            return self.live_in.push((span.block, end));
        }
        // An early-clobber def cuts short the value that its own instruction reads.
        if let Some(earlier) = self.pieces.last_mut() {
            earlier.end = earlier.end.min(start);
        }
        if let Some((_, end)) = self.live_in.last_mut() {
            *end = start.min(*end);
        }
        self.pieces.push(Segment { start, end, value: start });
        self.values.define(span.block, start);
    }

    /// A new block stands in a gap that the block before it used to end with. It is cut out of
    /// every interval, and given to those that cross its edge.
    pub(super) fn add_splits(
        &mut self,
        function: &Function,
        indexes: &SlotIndexes,
        splits: &[Split],
    ) {
        let mut by_target = splits.to_vec();
        by_target.sort_unstable_by_key(|split| indexes.start(split.edge.to));
        for (reg, interval) in self.intervals.iter() {
            for segment in &interval.segments {
                let before = |split: &Split| indexes.start(split.edge.to) < segment.start;
                let later = by_target[by_target.partition_point(before)..].iter();
                for &split in later.take_while(|split| indexes.start(split.edge.to) < segment.end) {
                    let mut results = function.phis(split.edge.to).map(|phi| function.defs(phi)[0]);
                    let starts_here = segment.value == indexes.start(split.edge.to);
                    if !(starts_here && results.any(|result| result.vreg() == Some(reg))) {
                        self.crossings.push(reg, split);
                    }
                }
            }
        }
        crate::cfg::for_each_phi_input(function, splits, |reg, split| {
            self.crossings.push(reg, split)
        });
        self.crossings.seal(function.vregs().len());

        let mut holes: Vec<_> = splits
            .iter()
            .map(|split| (indexes.start(split.block), indexes.end(split.block)))
            .collect();
        holes.sort_unstable();
        for (reg, interval) in function.vregs().zip(self.intervals.values_mut()) {
            for &Segment { mut start, end, value } in &interval.segments {
                let later = holes[holes.partition_point(|hole| hole.0 < start)..].iter();
                for &(hole_start, hole_end) in later.take_while(|hole| hole.0 < end) {
                    self.pieces.push(Segment { start, end: hole_start, value });
                    start = hole_end;
                }
                self.pieces.push(Segment { start, end, value });
            }
            self.pieces.retain(|piece| piece.start < piece.end);
            for &Split { edge, block } in self.crossings.of(reg) {
                let at_target = interval.at(indexes.start(edge.to));
                let wrong = at_target.filter(|_| Fault::SplitTakesTargetValue.is_on());
                let carried = wrong.or(interval.before(indexes.end(edge.from)));
                let value =
                    carried.expect("what crosses an edge is live at its source's end").value;
                self.pieces.push(Segment {
                    start: indexes.start(block),
                    end: indexes.end(block),
                    value,
                });
            }
            // Several PHIs may take the register along one edge.
            self.pieces.sort_unstable_by_key(|piece| piece.start);
            self.pieces.dedup();
            interval.assemble(&mut self.pieces);
        }
    }
}
