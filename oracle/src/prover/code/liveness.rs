//! Which places can matter at a point, with physical registers and private slots among them.
//!
//! No proof rests on this: a place that is wrongly left out has no value, and reading it fails.

use super::Moves;
use super::places::{Place, Places, Use};
use crate::analysis::{Lists, refill};
use phizz_ir::{Block, EntityRef, Function, Inst, Opcode};

/// Orders what happens in a block. An instruction reads, clobbers, unwinds, writes and branches.
type Time = u32;

#[derive(Default)]
pub(super) struct Liveness {
    live_in: Lists<Block, Place>,
    /// Where each place is read, and where it is replaced.
    reads: Lists<Place, (Block, Time)>,
    writes: Lists<Place, (Block, Time)>,
    /// The earliest way into each block from each predecessor.
    entrances: Lists<Block, (Block, Time)>,
    /// For each block, with the place that it holds for: its first write, and that it is live in.
    first_write: Vec<Option<(Place, Time)>>,
    visited: Vec<Option<Place>>,
    /// For each block, the last predecessor that was seen to enter it.
    entered: Vec<Option<Block>>,
    pending: Vec<(Block, Time)>,
    /// Whether each place is settled as live or dead, by a walk forwards from some point.
    settled: Vec<bool>,
    touched: Vec<Place>,
}

impl Liveness {
    pub fn compute(&mut self, function: &Function, places: &Places, moves: &Moves) {
        let blocks = function.block_bound();
        self.live_in.reset(blocks);
        self.entrances.reset(blocks);
        self.reads.reset(places.len());
        self.writes.reset(places.len());
        refill(&mut self.first_write, blocks, None);
        refill(&mut self.visited, blocks, None);
        refill(&mut self.entered, blocks, None);
        refill(&mut self.settled, places.len(), false);
        function.blocks().for_each(|block| self.scan(function, places, moves, block));
        (0..places.len()).map(Place::new).for_each(|place| self.follow(place));
    }

    fn scan(&mut self, function: &Function, places: &Places, moves: &Moves, block: Block) {
        let mut time = 0;
        for inst in function.insts(block) {
            if function.opcode(inst) == Opcode::Phi {
                let def = places.of_register(function, function.defs(inst)[0]);
                def.inspect(|&def| self.writes.push_front(def, (block, 0)));
                continue;
            }
            time += 4;
            places.uses(function, inst, |place, how| match how {
                Use::Read => self.reads.push_front(place, (block, time)),
                Use::Clobber => self.writes.push_front(place, (block, time + 1)),
                Use::Write => self.writes.push_front(place, (block, time + 2)),
            });
            let leaves = time + if unwinds(function, inst) { 1 } else { 2 };
            for to in function.targets(inst) {
                self.enter(function, places, moves, (block, leaves), to);
            }
        }
        if let Some(to) = function.fall_through(block) {
            self.enter(function, places, moves, (block, time + 4), to);
        }
    }

    fn enter(
        &mut self,
        function: &Function,
        places: &Places,
        moves: &Moves,
        exit: (Block, Time),
        to: Block,
    ) {
        if self.entered[to.index()].replace(exit.0) != Some(exit.0) {
            self.entrances.push_front(to, exit);
            for place in taken(function, places, moves, exit.0, to) {
                self.reads.push_front(place, exit);
            }
        }
    }

    /// Follows `place` backwards from its reads.
    fn follow(&mut self, place: Place) {
        // The list runs backwards through each block, so the first write is the last to be noted.
        for (block, time) in self.writes.iter(place) {
            self.first_write[block.index()] = Some((place, time));
        }
        self.pending.extend(self.reads.iter(place));
        while let Some((block, time)) = self.pending.pop() {
            let is_written = self.first_write[block.index()]
                .is_some_and(|(written, first)| written == place && first <= time);
            if !is_written && self.visited[block.index()].replace(place) != Some(place) {
                self.live_in.push_front(block, place);
                self.pending.extend(self.entrances.iter(block));
            }
        }
    }

    /// Appends the places that are live just before `first`, in ascending order.
    pub fn before(
        &mut self,
        function: &Function,
        places: &Places,
        moves: &Moves,
        first: Inst,
        live: &mut Vec<Place>,
    ) {
        let (block, start) = (function.block_of(first), live.len());
        let mut settle = |place: Place, is_live: bool| {
            if !std::mem::replace(&mut self.settled[place.index()], true) {
                self.touched.push(place);
                live.extend(is_live.then_some(place));
            }
        };
        let needed_by = |to| self.live_in.iter(to).chain(taken(function, places, moves, block, to));
        for inst in std::iter::successors(Some(first), |&inst| function.next_inst(inst)) {
            let needed = || function.targets(inst).flat_map(needed_by);
            if unwinds(function, inst) {
                needed().for_each(|place| settle(place, true));
            }
            places.uses(function, inst, |place, how| settle(place, how == Use::Read));
            needed().for_each(|place| settle(place, true));
        }
        let onward = function.fall_through(block).into_iter().flat_map(needed_by);
        onward.for_each(|place| settle(place, true));
        self.touched.drain(..).for_each(|place| self.settled[place.index()] = false);
        live[start..].sort_unstable();
    }
}

/// An opaque call writes its results on every edge.
fn unwinds(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), Opcode::Call(_))
}

/// The places that the PHIs of `to` read on the edge from `from`.
fn taken(
    function: &Function,
    places: &Places,
    moves: &Moves,
    from: Block,
    to: Block,
) -> impl Iterator<Item = Place> {
    let values = moves.on_edge(function, from, to).iter().map(|&[_, value]| value);
    values.filter(|value| !value.is_undef()).filter_map(|value| places.of_register(function, value))
}
