//! Who occupies one register or slot, and when.

use crate::analysis::{Interval, Point, Renumbering, Segment};
use phizz_ir::VReg;
use std::cell::Cell;
use std::ops::Range;

/// A chunk that grows past this is halved, which bounds the cost of an insertion.
const CHUNK: usize = 96;

/// A range of points in which the place is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stay {
    pub start: Point,
    pub end: Point,
    /// None if the code names the register itself.
    pub owner: Option<VReg>,
}

/// Disjoint stays in order, kept in chunks. Only a sole chunk may be empty.
pub struct Track {
    chunks: Vec<Vec<Stay>>,
    /// Where each chunk but the last ends.
    ends: Vec<Point>,
    /// Where the last search ended. Searches mostly come in order, so the next one starts there.
    finger: Cell<(usize, usize)>,
}

impl Default for Track {
    fn default() -> Self {
        Self { chunks: vec![Vec::new()], ends: Vec::new(), finger: Cell::default() }
    }
}

impl Track {
    pub fn clear(&mut self) {
        self.chunks.truncate(1);
        self.ends.clear();
        self.chunks[0].clear();
    }

    /// The place of the first stay that ends after `point`, or the end of the last chunk.
    #[inline]
    fn seek(&self, point: Point) -> (usize, usize) {
        let (chunk, from) = self.finger.get();
        if let Some([before, next @ ..]) =
            self.chunks.get(chunk).and_then(|stays| stays.get(from.wrapping_sub(1)..))
            && before.end <= point
            && let Some(offset) = next.iter().take(3).position(|stay| stay.end > point)
        {
            self.finger.set((chunk, from + offset));
        } else {
            self.finger.set(self.search(point));
        }
        self.finger.get()
    }

    fn search(&self, point: Point) -> (usize, usize) {
        let chunk = self.ends.partition_point(|&end| end <= point);
        (chunk, self.chunks[chunk].partition_point(|stay| stay.end <= point))
    }

    /// The first stay that ends after `point`.
    #[inline]
    pub fn first_after(&self, point: Point) -> Option<&Stay> {
        let (chunk, index) = self.seek(point);
        self.chunks[chunk].get(index)
    }

    /// The last stay that starts before `point`.
    pub fn last_before(&self, point: Point) -> Option<&Stay> {
        let (chunk, index) = self.seek(point);
        let here = self.chunks[chunk].get(index).filter(|stay| stay.start < point);
        let earlier = || self.chunks[..chunk].last()?.last();
        here.or_else(|| self.chunks[chunk][..index].last()).or_else(earlier)
    }

    /// The stays that overlap `range`, in order.
    #[inline]
    pub fn within(&self, range: Range<Point>) -> impl Iterator<Item = &Stay> {
        let (chunk, index) = self.seek(range.start);
        let stays =
            self.chunks[chunk][index..].iter().chain(self.chunks[chunk + 1..].iter().flatten());
        stays.take_while(move |stay| stay.start < range.end)
    }

    /// The stays that overlap `interval`, in order. Stretches where only one of the two has
    /// anything are skipped by searching.
    #[inline]
    pub fn conflicts<'a>(&'a self, interval: &'a Interval) -> impl Iterator<Item = &'a Stay> {
        let (mut segments, mut done) = (&interval.segments[..], Point::default());
        std::iter::from_fn(move || {
            self.next_conflict(&mut segments, done).inspect(|stay| done = stay.end)
        })
    }

    /// The first stay from `done` on that overlaps `segments`. Those before it are dropped.
    #[inline(always)]
    fn next_conflict(&self, segments: &mut &[Segment], done: Point) -> Option<&Stay> {
        loop {
            let stay = self.first_after(segments.first()?.start.max(done))?;
            if segments[0].end <= stay.start {
                let is_passed = |segment: &Segment| segment.end <= stay.start;
                *segments = &segments[1..];
                if segments.first().is_some_and(is_passed) {
                    *segments = &segments[segments.partition_point(is_passed)..];
                }
            }
            if segments.first()?.start < stay.end {
                return Some(stay);
            }
        }
    }

    #[inline]
    pub fn is_free_for(&self, interval: &Interval) -> bool {
        self.next_conflict(&mut &interval.segments[..], Point::default()).is_none()
    }

    /// Adds a stay that overlaps no other.
    #[inline]
    pub fn insert(&mut self, stay: Stay) {
        let (chunk, index) = self.seek(stay.start);
        self.chunks[chunk].insert(index, stay);
        if self.chunks[chunk].len() > CHUNK {
            let upper = self.chunks[chunk].split_off(CHUNK / 2);
            self.chunks.insert(chunk + 1, upper);
            self.ends.insert(chunk, self.chunks[chunk][CHUNK / 2 - 1].end);
        }
    }

    pub fn occupy(&mut self, owner: VReg, interval: &Interval) {
        for run in runs(interval) {
            self.insert(Stay { start: run.start, end: run.end, owner: Some(owner) });
        }
    }

    /// Takes back an interval, which has not changed since it was added.
    pub fn vacate(&mut self, interval: &Interval) {
        for run in runs(interval) {
            let (chunk, index) = self.seek(run.start);
            self.chunks[chunk].remove(index);
            match self.chunks[chunk].last() {
                Some(last) if chunk < self.ends.len() => self.ends[chunk] = last.end,
                None if !self.ends.is_empty() => {
                    self.chunks.remove(chunk);
                    self.ends.remove(chunk.min(self.ends.len() - 1));
                }
                _ => {}
            }
        }
    }

    pub fn renumber(&mut self, moved: &Renumbering) {
        self.ends.iter_mut().for_each(|end| *end = moved.apply(*end));
        for stay in self.chunks.iter_mut().flatten() {
            (stay.start, stay.end) = (moved.apply(stay.start), moved.apply(stay.end));
        }
    }
}

/// The ranges that `interval` covers without a break, whatever their values.
#[inline]
pub fn runs(interval: &Interval) -> impl Iterator<Item = Range<Point>> {
    let runs = interval.segments.chunk_by(|a, b| a.end == b.start);
    runs.map(|run| run[0].start..run[run.len() - 1].end)
}
