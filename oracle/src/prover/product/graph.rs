//! The cuts and the ways between them, and the search for invariants that hold on every way.

use super::infer::{Arrivals, infer};
use super::invariant::Invariant;
use super::walk::Walk;
use super::{Gap, SIDES, SOURCE};
use crate::prover::Obstacle;
use crate::prover::code::{Order, Place};
use crate::prover::terms::Term;
use cranelift_entity::PrimaryMap;
use fixedbitset::FixedBitSet;
use phizz_ir::{Block, EntityRef, Inst};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CutId(u32);
cranelift_entity::entity_impl!(CutId, "cut");

/// How often all the ways are checked before the search gives up. Twice is usual.
const ROUNDS: usize = 16;
/// After so many invariants at one cut, the next ones are coarser, so that they settle.
const FINE_GUESSES: u32 = 24;
/// After so many, the next ones also allow for the latest few ways that broke one. An undefined
/// value could else be matched with each of two registers in turn, for ever.
const FORGETFUL_GUESSES: u32 = 12;
const REMEMBERED_WAYS: usize = 8;
/// After so many, another strategy is likelier to succeed.
const MOST_GUESSES: u32 = 200;

/// Counts the times that any cut has been given a new invariant, or none.
type Time = u32;

/// A path from one cut to another.
#[derive(Clone, Copy)]
struct Way {
    from: CutId,
    /// When it was walked. It counts for as long as `from` keeps the invariant of that time.
    walked: Time,
    /// Where the terms that it arrives with start.
    terms: usize,
    /// The time of the invariant that it was found to satisfy.
    fits: Option<Time>,
}

/// A point in each function, where the two are at the same time.
struct Cut {
    at: [Inst; 2],
    block: Block,
    /// The live places of the source and then of the target, and how many are the source's.
    places: Range<usize>,
    sources: usize,
    ways: Vec<Way>,
    successors: Vec<CutId>,
    /// It has one while it can be reached.
    invariant: Option<Invariant>,
    since: Time,
    varying: FixedBitSet,
    /// How many invariants it has had.
    guesses: u32,
    /// Where the terms start of the ways round a loop that broke them.
    misfits: Vec<usize>,
    /// Whether its ways have changed since they were last looked at.
    is_dirty: bool,
    /// Why the paths from it are not all proved.
    gap: Option<Gap>,
}

#[derive(Default)]
pub(super) struct Graph {
    pub order: Order,
    cuts: PrimaryMap<CutId, Cut>,
    by_position: FxHashMap<[Inst; 2], CutId>,
    places: Vec<Place>,
    terms: Vec<Term>,
    /// Each cut to look at, after a rank, and whether it comes after the cuts of that rank.
    queue: BinaryHeap<Reverse<(u32, bool, CutId)>>,
    /// The cuts that have had a gap, each after the last rank that can lead back to it.
    gaps: BinaryHeap<Reverse<(u32, CutId)>>,
    now: Time,
}

impl Graph {
    /// Proves the pair, or says where that fails.
    pub fn prove(&mut self, walk: &mut Walk<'_, '_>) -> Result<(), Gap> {
        self.cuts.clear();
        self.by_position = FxHashMap::default();
        self.places.clear();
        self.terms.clear();
        self.queue.clear();
        self.gaps.clear();
        self.now = 0;
        let at = super::entries(walk.functions);
        let entry = self.cut_at(walk, at);
        let (places, sources) =
            (&self.places[self.cuts[entry].places.clone()], self.cuts[entry].sources);
        let terms = walk.first_terms([&places[..sources], &places[sources..]]);
        self.cuts[entry].invariant = Some(Invariant { terms, sources, variables: Vec::new() });
        self.walk_from(walk, entry);
        for _ in 0..ROUNDS {
            while let Some(Reverse((rank, _, id))) = self.queue.pop() {
                if let Some(gap) = self.settled_gap(rank) {
                    return Err(gap);
                }
                self.visit(walk, id, false);
                if walk.fuel == 0 || self.cuts[id].guesses > MOST_GUESSES {
                    return Err(Gap { obstacle: Obstacle::TooLong, at: self.cuts[id].at });
                }
            }
            // The proof is this: every way into a reachable cut satisfies its invariant, and every
            // path from that invariant was followed to its end.
            let reached = self.reachable(entry);
            if reached.iter().all(|&id| self.all_ways_fit(id)) {
                return reached.iter().find_map(|&id| self.cuts[id].gap).map_or(Ok(()), Err);
            }
            reached[1..].iter().for_each(|&id| self.visit(walk, id, true));
        }
        Err(Gap { obstacle: Obstacle::TooLong, at })
    }

    /// A gap that no weaker invariant will close, since the search has left its loops behind.
    fn settled_gap(&mut self, rank: u32) -> Option<Gap> {
        while let Some(&Reverse((_, id))) = self.gaps.peek().filter(|it| it.0.0 < rank) {
            self.gaps.pop();
            if self.cuts[id].gap.is_some() {
                return self.cuts[id].gap;
            }
        }
        None
    }

    fn reachable(&self, entry: CutId) -> Vec<CutId> {
        let (mut seen, mut found) = (FixedBitSet::with_capacity(self.cuts.len()), vec![entry]);
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            found.extend(self.cuts[id].successors.iter().filter(|it| !seen.put(it.index())));
            next += 1;
        }
        found
    }

    fn is_current(&self, way: &Way) -> bool {
        self.cuts[way.from].since == way.walked
    }

    fn all_ways_fit(&self, id: CutId) -> bool {
        let cut = &self.cuts[id];
        cut.ways.iter().all(|way| !self.is_current(way) || way.fits == Some(cut.since))
    }

    fn position(&self, id: CutId) -> (u32, CutId) {
        (self.order.rank(self.cuts[id].block), id)
    }

    fn cut_at(&mut self, walk: &mut Walk<'_, '_>, at: [Inst; 2]) -> CutId {
        *self.by_position.entry(at).or_insert_with(|| {
            let first = self.places.len();
            let ends = SIDES.map(|side| {
                walk.sides[side].code.live_before(walk.functions[side], at[side], &mut self.places);
                self.places.len()
            });
            self.cuts.push(Cut {
                at,
                block: walk.functions[SOURCE].block_of(at[SOURCE]),
                places: first..self.places.len(),
                sources: ends[SOURCE] - first,
                ways: Vec::new(),
                successors: Vec::new(),
                invariant: None,
                since: 0,
                varying: FixedBitSet::with_capacity(self.places.len() - first + 1),
                guesses: 0,
                misfits: Vec::new(),
                is_dirty: false,
                gap: None,
            })
        })
    }

    /// A loop is gone round again only once all of it has been walked.
    fn enqueue(&mut self, from: CutId, to: CutId) {
        let (start, end) = (self.position(from), self.position(to));
        let closes_loop = end <= start;
        let rank =
            if closes_loop { self.order.end_of_loop(self.cuts[to].block, start.0) } else { end.0 };
        self.cuts[to].is_dirty = true;
        self.queue.push(Reverse((rank, closes_loop, to)));
    }

    /// Checks the ways into a cut, and weakens its invariant if one does not satisfy it. Ways
    /// round a loop from an older invariant are about to be walked again, unless this `is_last`.
    fn visit(&mut self, walk: &mut Walk<'_, '_>, id: CutId, is_last: bool) {
        if !std::mem::take(&mut self.cuts[id].is_dirty) && !is_last {
            return;
        }
        let mut ways = std::mem::take(&mut self.cuts[id].ways);
        ways.retain(|way| self.is_current(way));
        let closes_loop = |this: &Self, way: &Way| this.position(way.from) >= this.position(id);
        ways.sort_by_key(|way| closes_loop(self, way));
        let forward = ways.partition_point(|way| !closes_loop(self, way)).max(1);
        let cut = &mut self.cuts[id];
        let count = cut.places.len() + 1;
        let mut holds = cut.invariant.is_some() != ways.is_empty();
        for (number, way) in ways.iter_mut().enumerate() {
            let is_due = way.fits != Some(cut.since)
                && (is_last || number < forward || way.walked >= cut.since);
            let Some(invariant) =
                cut.invariant.as_ref().filter(|_| is_due && (holds || number >= forward))
            else {
                continue;
            };
            way.fits = Some(cut.since);
            walk.fuel = walk.fuel.saturating_sub(count / 4);
            let arriving = &self.terms[way.terms..][..count];
            if !invariant.is_satisfied(walk.judge, arriving) {
                (holds, way.fits) = (false, None);
                let changes =
                    |&index: &usize| number >= forward && arriving[index] != invariant.terms[index];
                cut.varying.extend((0..count).filter(changes));
                let is_memorable = number >= forward && cut.guesses >= FORGETFUL_GUESSES;
                cut.misfits.extend(is_memorable.then_some(way.terms));
            }
        }
        if ways.is_empty() {
            holds = cut.invariant.take().is_none();
        } else if !holds {
            let misfits = cut.misfits.iter().rev().take(REMEMBERED_WAYS).copied();
            let starts = ways.iter().map(|way| way.terms).chain(misfits);
            let terms: Vec<&[Term]> = starts.map(|start| &self.terms[start..][..count]).collect();
            let (varying, sources, tracks_bits) =
                (&cut.varying, cut.sources, walk.strategy.is_thorough());
            let follows_seams = cut.guesses < FINE_GUESSES;
            let arrivals =
                Arrivals { ways: &terms, forward, varying, sources, tracks_bits, follows_seams };
            let work = infer(walk.judge, &arrivals, cut.invariant.get_or_insert_default());
            walk.fuel = walk.fuel.saturating_sub(work / 4);
            cut.guesses += 1;
        }
        cut.ways = ways;
        if !holds {
            self.walk_from(walk, id);
        }
    }

    /// Replaces the ways out of a cut, whose invariant is new.
    fn walk_from(&mut self, walk: &mut Walk<'_, '_>, id: CutId) {
        self.now += 1;
        let (cut, walked) = (&mut self.cuts[id], self.now);
        (cut.since, cut.gap) = (walked, None);
        let (at, mut successors) = (cut.at, std::mem::take(&mut cut.successors));
        if let Some(invariant) = &cut.invariant {
            walk.restart(&self.places[cut.places.clone()], cut.sources, &invariant.terms);
            self.cuts[id].gap = walk.explore(at, |walk, at| {
                let (to, terms) = (self.cut_at(walk, at), self.terms.len());
                let cut = &mut self.cuts[to];
                walk.burn(cut.places.len() / 4)?;
                for (index, &place) in self.places[cut.places.clone()].iter().enumerate() {
                    self.terms
                        .push(walk.sides[usize::from(index >= cut.sources)].registers.get(place)?);
                }
                self.terms.push(walk.sides[SOURCE].log.world);
                cut.ways.push(Way { from: id, walked, terms, fits: None });
                self.cuts[id].successors.push(to);
                Ok(())
            });
        }
        if self.cuts[id].gap.is_some() {
            self.gaps.push(Reverse((self.order.end_of_all_loops(self.cuts[id].block), id)));
        }
        successors.extend(&self.cuts[id].successors);
        successors.sort_unstable();
        successors.dedup();
        successors.into_iter().for_each(|to| self.enqueue(id, to));
    }
}
