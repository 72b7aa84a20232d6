//! The claimed live intervals.
//!
//! Liveness gives the span of each value in each block. A register's spans must tile its segments
//! exactly, and the value numbers must be the ones that its defs and edges call for.

use super::slot_indexes::SlotIndexes;
use super::subject::Subject;
use super::violation::{Place, Verdict, fail, require};
use super::{Point, Segment};
use crate::analysis::{End, Lists, Span, Start, leaves_by_unwinding, refill};
use phizz_ir::{Block, EntityRef, Inst, Opcode, OperandFlags, Properties, VReg};
use std::ops::Range;

/// A span, as a range of points.
#[derive(Clone, Copy)]
struct Tile {
    start: Point,
    end: Point,
    /// The block, if the span is live in to it. Otherwise it starts at a def.
    live_in: Option<Block>,
}

#[derive(Default)]
pub(super) struct Intervals {
    tiles: Lists<VReg, Tile>,
    /// Where each register's segments are among the claims.
    claimed: Vec<Range<usize>>,
    /// For each register, the last two instructions found to clobber it early: a span may run from
    /// one to the other.
    early: Vec<[Option<Inst>; 2]>,
}

impl Intervals {
    pub fn check(
        &mut self,
        subject: Subject<'_>,
        indexes: &SlotIndexes,
        spans: &[Span],
        segments: &[Segment],
    ) -> Verdict {
        self.group(subject, segments)?;
        self.lay_tiles(subject, indexes, spans);
        for reg in subject.function.vregs() {
            let interval = Interval {
                subject,
                indexes,
                reg,
                segments: &segments[self.claimed[reg.index()].clone()],
            };
            interval.check_order()?;
            interval.check_cover(self.tiles.iter(reg))?;
            interval.check_values(self.tiles.iter(reg))?;
        }
        Ok(())
    }

    fn group(&mut self, subject: Subject<'_>, segments: &[Segment]) -> Verdict {
        refill(&mut self.claimed, subject.function.vregs().len(), 0..0);
        let mut start = 0;
        for group in segments.chunk_by(|a, b| a.reg == b.reg) {
            let (place, reg) = (Place::Function, group[0].reg);
            let Some(range) = self.claimed.get_mut(reg.index()) else {
                fail!(
                    IntervalExcess,
                    place,
                    "{} has an interval, but was never made",
                    subject.vreg(reg)
                );
            };
            require!(
                range.end == 0,
                IntervalOrder,
                place,
                "the segments of {} do not stand together",
                subject.vreg(reg)
            );
            *range = start..start + group.len();
            start = range.end;
        }
        Ok(())
    }

    fn lay_tiles(&mut self, subject: Subject<'_>, indexes: &SlotIndexes, spans: &[Span]) {
        let function = subject.function;
        self.tiles.reset(function.vregs().len());
        refill(&mut self.early, function.vregs().len(), [None; 2]);
        let mut last_def = None;
        for &Span { reg, block, start, end } in spans {
            // Spans come last first, so a def is met before the span that its instruction ends.
            if let Start::Def(inst) = start
                && last_def.replace(inst) != Some(inst)
            {
                let early = function
                    .defs(inst)
                    .iter()
                    .filter(|def| def.flags.contains(OperandFlags::EARLY_CLOBBER));
                for reg in early.filter_map(|def| def.vreg()) {
                    let known = &mut self.early[reg.index()];
                    if known[0] != Some(inst) {
                        *known = [Some(inst), known[0]];
                    }
                }
            }
            let (block_start, block_end) = indexes.bounds(block);
            let early = self.early[reg.index()];
            let slot = |inst| {
                let point = indexes.point(inst);
                if early.contains(&Some(inst)) { point.early_clobber() } else { point.register() }
            };
            let first = match start {
                Start::Def(inst) if function.opcode(inst) != Opcode::Phi => slot(inst),
                _ => block_start,
            };
            let last = match end {
                End::Outlives => block_end,
                End::Exit(inst) if !leaves_by_unwinding(function, inst) => {
                    indexes.point(inst).dead()
                }
                End::Killed(inst) | End::Exit(inst) => slot(inst),
                End::Dead => first.dead(),
            };
            let live_in = (start == Start::LiveIn).then_some(block);
            self.tiles.push_front(reg, Tile { start: first, end: last, live_in });
        }
    }
}

/// What is claimed of one register.
struct Interval<'a> {
    subject: Subject<'a>,
    indexes: &'a SlotIndexes,
    reg: VReg,
    segments: &'a [Segment],
}

impl Interval<'_> {
    fn name(&self) -> String {
        self.subject.vreg(self.reg)
    }

    fn place(&self, point: Point) -> Place {
        self.indexes.locate(self.subject, point)
    }

    /// A point, with what stands there.
    fn show(&self, point: Point) -> String {
        match self.place(point) {
            Place::Inst(inst) => format!("{} ({})", point.0, self.subject.inst(inst)),
            Place::Block(block) => format!("{} (in {})", point.0, self.subject.block(block)),
            Place::Function => point.0.to_string(),
        }
    }

    fn check_order(&self) -> Verdict {
        for &Segment { start, end, .. } in self.segments {
            require!(
                start < end,
                IntervalOrder,
                self.place(start),
                "{} has an empty segment at {}",
                self.name(),
                self.show(start)
            );
        }
        for [earlier, later] in self.segments.array_windows() {
            let at = later.start;
            require!(
                earlier.end <= at,
                IntervalOrder,
                self.place(at),
                "the segment of {} at {} starts before the last one ends",
                self.name(),
                self.show(at)
            );
            let is_joined = (earlier.end, earlier.value) != (at, later.value);
            require!(
                is_joined,
                IntervalOrder,
                self.place(at),
                "two segments of {} with one value meet at {}",
                self.name(),
                self.show(at)
            );
        }
        Ok(())
    }

    /// Checks that the segments cover the same points as the tiles, and end only where tiles do.
    fn check_cover(&self, tiles: impl Iterator<Item = Tile>) -> Verdict {
        let excess = |at: Point| -> Verdict {
            fail!(
                IntervalExcess,
                self.place(at),
                "the interval of {} covers {}, where it is not live",
                self.name(),
                self.show(at)
            );
        };
        let mut segments = self.segments.iter().map(|segment| segment.start..segment.end);
        // What the tiles so far have left of the segments.
        let mut rest = segments.next();
        for tile in tiles {
            let gap = match rest {
                Some(Range { start, .. }) if start < tile.start => return excess(start),
                Some(Range { start, end }) if start == tile.start && end >= tile.end => {
                    rest = if end == tile.end { segments.next() } else { Some(tile.end..end) };
                    continue;
                }
                Some(Range { start, end }) if start == tile.start => {
                    let goes_on = segments.next().is_some_and(|next| next.start == end);
                    require!(
                        !goes_on,
                        IntervalValue,
                        self.place(end),
                        "{} changes its value at {}, where it has no def",
                        self.name(),
                        self.show(end)
                    );
                    end
                }
                _ => tile.start,
            };
            fail!(
                IntervalGap,
                self.place(gap),
                "{} is live at {}, which its interval does not cover",
                self.name(),
                self.show(gap)
            );
        }
        rest.map_or(Ok(()), |rest| excess(rest.start))
    }

    /// The last segment that starts before `end`.
    fn segment_before(&self, end: Point) -> Option<&Segment> {
        self.segments[..self.segments.partition_point(|segment| segment.start < end)].last()
    }

    fn check_values(&self, tiles: impl Iterator<Item = Tile>) -> Verdict {
        let mut segments = self.segments;
        for Tile { start, live_in, .. } in tiles {
            if segments[0].end <= start {
                segments = &segments[1..];
            }
            let Segment { value, start: segment_start, .. } = segments[0];
            match live_in {
                Some(block) => self.check_live_in(block, start, value)?,
                None => require!(
                    value == start,
                    IntervalValue,
                    self.place(start),
                    "{} is defined at {}, but has the value of {} there",
                    self.name(),
                    self.show(start),
                    self.show(value)
                ),
            }
            // Without this, a cycle of blocks could agree on a value that nothing defines.
            if start == segment_start && value != start {
                let origin = self.segment_before(Point(value.0.saturating_add(1)));
                let is_defined =
                    origin.is_some_and(|origin| origin.value == value && value < origin.end);
                require!(
                    is_defined,
                    IntervalValue,
                    self.place(start),
                    "{} has the value of {}, which is not defined there",
                    self.name(),
                    self.show(value)
                );
            }
        }
        Ok(())
    }

    fn check_live_in(&self, block: Block, start: Point, value: Point) -> Verdict {
        let subject = self.subject;
        let value_at_end = |from: Block| {
            self.segment_before(self.indexes.bounds(from).1).map(|segment| segment.value)
        };
        let predecessors = subject.function.predecessors(block);
        if value != start {
            if let Some(&from) =
                predecessors.iter().find(|&&from| value_at_end(from) != Some(value))
            {
                fail!(
                    IntervalEdge,
                    block,
                    "{} enters {} with the value of {}, but leaves {} with another",
                    self.name(),
                    subject.block(block),
                    self.show(value),
                    subject.block(from)
                );
            }
        } else if subject.is(Properties::SSA)
            && let Some((&first, others)) = predecessors.split_first()
        {
            let incoming = value_at_end(first);
            let merges = incoming == Some(value)
                || others.iter().any(|&from| value_at_end(from) != incoming);
            require!(
                merges,
                IntervalEdge,
                block,
                "{} has a new value in {}, though all predecessors end with the same one",
                self.name(),
                subject.block(block)
            );
        }
        Ok(())
    }
}
