//! Interference: what each unit holds at each point.

use super::file::RegisterFile;
use super::fixed::FixedScan;
use super::track::{Stay, Track};
use super::units::{Unit, Units};
use crate::Fault;
use crate::analysis::{Interval, Point, Renumbering, SlotIndexes};
use phizz_ir::{Block, Function, VReg};
use std::ops::Range;

/// The instructions that destroy one set of units, by their register slots, in order.
struct Clobbers {
    units: Units,
    points: Vec<Point>,
}

impl Clobbers {
    /// Those strictly inside `range`: an input may end at one, and a result may start there.
    #[inline]
    fn inside(&self, range: &Range<Point>) -> &[Point] {
        let later = &self.points[self.points.partition_point(|&point| point <= range.start)..];
        if later.first().is_none_or(|&point| point >= range.end) {
            return &[];
        }
        &later[..later.partition_point(|&point| point < range.end)]
    }
}

#[derive(Default)]
pub struct Matrix {
    tracks: Vec<Track>,
    /// The units whose tracks may hold something.
    touched: Units,
    clobbers: Vec<Clobbers>,
    /// While a block is scanned: where each live physical register stops being needed.
    ends: Vec<Point>,
    /// The stays of physical registers, last first.
    fixed: Vec<(Unit, Range<Point>)>,
}

impl Matrix {
    /// Starts with the physical registers and clobbers that the code has.
    pub fn reset(
        &mut self,
        function: &Function,
        file: &RegisterFile,
        indexes: &SlotIndexes,
        scan: &mut FixedScan,
    ) {
        std::mem::take(&mut self.touched).iter().for_each(|unit| self.tracks[unit.index()].clear());
        self.tracks.resize_with(file.unit_count(), Track::default);
        self.ends.resize(file.unit_count(), Point::default());
        self.clobbers.clear();
        for block in std::iter::successors(function.last_block(), |&b| function.prev_block(b)) {
            self.scan_block(function, file, indexes, scan, block);
        }
        self.clobbers.iter_mut().for_each(|clobbers| clobbers.points.reverse());
        while let Some((unit, Range { start, end })) = self.fixed.pop() {
            self.touched |= unit;
            self.tracks[unit.index()].insert(Stay { start, end, owner: None });
        }
    }

    fn scan_block(
        &mut self,
        function: &Function,
        file: &RegisterFile,
        indexes: &SlotIndexes,
        scan: &mut FixedScan,
        block: Block,
    ) {
        let mut open = scan.start(function, file, block);
        open.iter().for_each(|unit| self.ends[unit.index()] = indexes.end(block));
        for inst in function.insts_backwards(block).filter(|&i| !function.opcode(i).is_debug()) {
            let (footprint, point) = (scan.step(function, file, inst), indexes.point(inst));
            let busy = footprint.live_before | footprint.live_after | footprint.written;
            // A unit that only stays live has nothing to note.
            for unit in ((busy | open) - (open & footprint.live_before)).iter() {
                let end = &mut self.ends[unit.index()];
                if !open.contains(unit) {
                    let is_busy_after = (footprint.live_after | footprint.written).contains(unit);
                    *end = if is_busy_after { point.dead() } else { point.register() };
                }
                if !footprint.live_before.contains(unit) {
                    let is_early = footprint.early.contains(unit);
                    let start = if is_early { point.early_clobber() } else { point.register() };
                    self.fixed.push((unit, start..*end));
                }
            }
            open = footprint.live_before;
            let is_ignored =
                Fault::ValuesSurviveUnwinding.is_on() && function.targets(inst).count() > 0;
            if !footprint.clobbered.is_empty() && !is_ignored {
                self.add_clobber(footprint.clobbered, point.register());
            }
        }
        for unit in open.iter() {
            self.fixed.push((unit, indexes.start(block)..self.ends[unit.index()]));
        }
    }

    fn add_clobber(&mut self, units: Units, point: Point) {
        match self.clobbers.iter_mut().find(|clobbers| clobbers.units == units) {
            Some(clobbers) => clobbers.points.push(point),
            None => self.clobbers.push(Clobbers { units, points: vec![point] }),
        }
    }

    #[inline]
    pub fn track(&self, unit: Unit) -> &Track {
        &self.tracks[unit.index()]
    }

    /// The units that are destroyed while a value of `interval` is live.
    #[inline]
    pub fn clobbered_during(&self, interval: &Interval) -> Units {
        let crossed = self.clobbers.iter().filter(|clobbers| {
            let mut segments = interval.segments.iter();
            segments.any(|segment| !clobbers.inside(&(segment.start..segment.end)).is_empty())
        });
        crossed.fold(Units::NONE, |all, clobbers| all | clobbers.units)
    }

    /// The units that are destroyed strictly inside `range`.
    pub fn clobbered_inside(&self, range: Range<Point>) -> Units {
        let crossed = self.clobbers.iter().filter(|clobbers| !clobbers.inside(&range).is_empty());
        crossed.fold(Units::NONE, |all, clobbers| all | clobbers.units)
    }

    /// From where `unit` is first busy within `range` to where it last is.
    pub fn busy_span(&self, unit: Unit, range: Range<Point>) -> Option<Range<Point>> {
        let track = self.track(unit);
        let first = track.first_after(range.start).filter(|stay| stay.start < range.end);
        let mut span = first.map(|first| {
            let last = if first.end < range.end { track.last_before(range.end) } else { None };
            first.start.max(range.start)..last.unwrap_or(first).end.min(range.end)
        });
        for clobbers in self.clobbers.iter().filter(|clobbers| clobbers.units.contains(unit)) {
            if let points @ &[first, ..] = clobbers.inside(&range) {
                let last = points[points.len() - 1];
                span = Some(span.map_or(first..last, |s| s.start.min(first)..s.end.max(last)));
            }
        }
        span
    }

    /// The first stretch after `point` in which `unit` is busy without a break, if there is one.
    pub fn next_busy(&self, unit: Unit, point: Point) -> Option<Range<Point>> {
        let stay = self.track(unit).first_after(point).map(|stay| stay.start..stay.end);
        let clobbers = self.clobbers.iter().filter(|clobbers| clobbers.units.contains(unit));
        let calls = clobbers.filter_map(|Clobbers { points, .. }| {
            points.get(points.partition_point(|&call| call <= point)).map(|&call| call..call)
        });
        stay.into_iter().chain(calls).min_by_key(|busy| busy.start)
    }

    pub fn assign(&mut self, reg: VReg, interval: &Interval, unit: Unit) {
        self.touched |= unit;
        self.tracks[unit.index()].occupy(reg, interval);
    }

    pub fn unassign(&mut self, interval: &Interval, unit: Unit) {
        self.tracks[unit.index()].vacate(interval);
    }

    pub fn renumber(&mut self, moved: &Renumbering) {
        self.touched.iter().for_each(|unit| self.tracks[unit.index()].renumber(moved));
        for point in self.clobbers.iter_mut().flat_map(|clobbers| &mut clobbers.points) {
            *point = moved.apply(*point);
        }
    }
}
