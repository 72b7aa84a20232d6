//! Guessing the strongest invariant that every way into a cut satisfies.
//!
//! A place whose term is the same on every way keeps it. The others are cut into lanes, and lanes
//! that agree on every way share a variable.

mod relate;

use super::invariant::{Binding, Invariant};
use crate::prover::judge::Judge;
use crate::prover::terms::{Facts, Kind, Term, Terms};
use fixedbitset::FixedBitSet;
use phizz_ir::{Part, Width};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The term that some bits have on each way into the cut.
type Row = SmallVec<[Term; 4]>;

/// The ways into a cut.
pub(super) struct Arrivals<'a> {
    /// The terms on each way. Those that close a loop come last.
    pub ways: &'a [&'a [Term]],
    /// How many do not close a loop. The rest may have been walked from an older invariant.
    pub forward: usize,
    /// The places that a loop is known to change.
    pub varying: &'a FixedBitSet,
    pub sources: usize,
    /// Whether to work out which bits are defined, and which are zero.
    pub tracks_bits: bool,
    /// Whether to cut places at the seams of their terms. Round a loop, a seam may keep moving.
    pub follows_seams: bool,
}

/// Some bits of a place.
struct Lane {
    binding: Binding,
    row: Row,
    /// Filled in when lanes are related.
    plain_bits: Row,
    term: Term,
    /// Its variable's index, if its term is cut from one.
    class: Option<usize>,
}

impl Lane {
    fn new(binding: Binding, row: Row) -> Self {
        Self { binding, term: row[0], row, plain_bits: Row::new(), class: None }
    }
}

/// Which functions have a lane that is cut from a variable.
#[derive(Clone, Copy, Default)]
struct Class {
    in_source: bool,
    in_target: bool,
}

struct Inference<'a> {
    judge: &'a mut Judge,
    arrivals: &'a Arrivals<'a>,
    lanes: Vec<Lane>,
    classes: Vec<Class>,
    /// How many pairs of lanes have been compared term by term.
    comparisons: usize,
}

/// Replaces `invariant` by one for `arrivals`, and says how much work that was.
pub(super) fn infer(
    judge: &mut Judge,
    arrivals: &Arrivals<'_>,
    invariant: &mut Invariant,
) -> usize {
    let first = arrivals.ways[0];
    invariant.terms.clear();
    invariant.terms.extend(first);
    invariant.variables.clear();
    invariant.sources = arrivals.sources;
    let mut varying = arrivals.varying.clone();
    for way in &arrivals.ways[1..arrivals.forward] {
        varying.extend((0..first.len()).filter(|&index| way[index] != first[index]));
    }
    let (lanes, classes) = (Vec::new(), Vec::new());
    let mut inference = Inference { judge, arrivals, lanes, classes, comparisons: 0 };
    let world = first.len() - 1;
    varying.ones().filter(|&index| index != world).for_each(|index| inference.add_lanes(index));
    if varying.contains(world) {
        let terms = &mut inference.judge.terms;
        let facts = arrivals.ways.iter().map(|way| *terms.facts(way[world])).reduce(Facts::join);
        invariant.terms[world] = terms.fresh(Kind::World, Width::BIT, facts.unwrap_or_default());
        invariant.variables.push((invariant.terms[world], Binding { index: world, offset: 0 }));
    }
    inference.share_variables(invariant);
    let changing = inference.lanes.len();
    if inference.classes.iter().any(|class| !(class.in_source && class.in_target)) {
        for index in varying.zeroes().filter(|&index| index != world) {
            let row = arrivals.ways.iter().map(|way| way[index]).collect();
            inference.lanes.push(Lane::new(Binding { index, offset: 0 }, row));
        }
        inference.relate_the_rest();
        inference.derive_the_rest(invariant);
    }
    for lane in &inference.lanes[..changing] {
        let term = &mut invariant.terms[lane.binding.index];
        *term = if lane.binding.offset == 0 {
            lane.term
        } else {
            inference.judge.terms.concat(*term, lane.term)
        };
    }
    inference.lanes.len() * arrivals.ways.len() + inference.comparisons
}

impl Inference<'_> {
    /// Cuts a place where every way has a seam, and where undefined bits start on any.
    fn add_lanes(&mut self, index: usize) {
        let terms = &mut self.judge.terms;
        let whole: Row = self.arrivals.ways.iter().map(|way| way[index]).collect();
        let mut everywhere = if self.arrivals.follows_seams { u128::MAX } else { 0 };
        let (mut somewhere, mut undefined) = (0, 0);
        for &term in whole.iter().filter(|&&term| !is_uniform(terms, term)) {
            let mut seams = 0;
            for (offset, piece) in terms.pieces(term) {
                let mask = terms.width(piece).mask();
                seams |=
                    if is_uniform(terms, piece) { mask.unbounded_shl(1) | 1 } else { 1 } << offset;
                somewhere |= 1 << offset;
                undefined |= u128::from(terms[piece].kind == Kind::Undefined) << offset;
            }
            everywhere &= seams;
        }
        let seams: u128 = (everywhere & somewhere | undefined) >> 1;
        let (width, mut offset) = (terms.width(whole[0]).bits(), 0);
        while offset < width {
            let lane = Width::of(((seams >> offset).trailing_zeros() + 1).min(width - offset));
            let row: Row = whole.iter().map(|&term| terms.extract(term, offset, lane)).collect();
            self.lanes.push(Lane::new(Binding { index, offset }, row));
            offset += lane.bits();
        }
    }

    /// Gives equal lanes one variable, and a lane that is a part of a wider one that part.
    fn share_variables(&mut self, invariant: &mut Invariant) {
        let terms = &mut self.judge.terms;
        let changes =
            |at: &usize| self.lanes[*at].row.iter().any(|&term| term != self.lanes[*at].term);
        let mut order: Vec<usize> = (0..self.lanes.len()).filter(changes).collect();
        order.sort_by_key(|&at| std::cmp::Reverse(terms.width(self.lanes[at].term)));
        let mut widths: SmallVec<[Width; 8]> =
            order.iter().map(|&at| terms.width(self.lanes[at].term)).collect();
        widths.dedup();
        // The top of a wide value may stand in a register that has bits to spare.
        let mut odd_tops: SmallVec<[Width; 2]> = SmallVec::new();
        let mut known = FxHashMap::<Row, (usize, Term, u32)>::default();
        for at in order {
            let lane = &mut self.lanes[at];
            let width = terms.width(lane.term);
            let (class, variable, offset) = known.get(&lane.row).copied().unwrap_or_else(|| {
                let variable =
                    terms.fresh(Kind::Variable, width, facts_of(terms, &lane.row, self.arrivals));
                let class = self.classes.len();
                self.classes.push(Class::default());
                invariant.variables.push((variable, lane.binding));
                let low = widths.iter().filter(|&&part| part <= width).map(|&part| (0, part));
                let high = Width::new(width.bits().saturating_sub(64)).map(|part| (64, part));
                odd_tops.extend(high.filter(|top| !widths.contains(&top.1)).map(|top| top.1));
                for (offset, part) in low.chain(high) {
                    let row =
                        lane.row.iter().map(|&term| terms.extract(term, offset, part)).collect();
                    known.entry(row).or_insert((class, variable, offset));
                }
                (class, variable, 0)
            });
            (lane.term, lane.class) = (terms.extract(variable, offset, width), Some(class));
            for &top in odd_tops.iter().filter(|&&top| top < width && width.bits() <= 64) {
                let row: Row = lane.row.iter().map(|&term| terms.low(term, top)).collect();
                if let Some(&(_, wide, offset)) = known.get(&row).filter(|it| it.2 > 0) {
                    let part = terms.extract(wide, offset, top);
                    lane.term = terms.insert(lane.term, Part { offset: 0, width: top }, part);
                }
            }
            self.classes[class].in_source |= lane.binding.index < self.arrivals.sources;
            self.classes[class].in_target |= lane.binding.index >= self.arrivals.sources;
        }
    }
}

/// Whether `term` can be cut anywhere at no cost.
fn is_uniform(terms: &Terms, term: Term) -> bool {
    matches!(terms[term].kind, Kind::Constant(..) | Kind::Undefined | Kind::Poison)
}

/// Round a loop, facts about single bits would be lost one at a time, so they are not kept.
fn facts_of(terms: &Terms, row: &Row, arrivals: &Arrivals<'_>) -> Facts {
    let facts = row.iter().map(|&term| *terms.facts(term)).reduce(Facts::join).unwrap_or_default();
    let unknown = Facts { poison: facts.poison, ..Facts::any(terms.width(row[0])) };
    match (arrivals.tracks_bits, arrivals.forward < row.len()) {
        (true, false) => facts,
        (true, true) if facts.undefined == 0 => Facts::default(),
        _ => unknown,
    }
}
