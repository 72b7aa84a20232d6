//! Region splitting: keep the value in one register wherever that is worth the copies.

use super::analysis::{Gap, SplitAnalysis, UseBlock};
use super::blocks::Borders;
use super::editor::{Editor, Piece};
use super::placement::{Bundle, Bundles, Node, Placement};
use crate::analysis::Point;
use crate::passes::regalloc::matrix::Matrix;
use crate::passes::regalloc::units::{Unit, Units};
use crate::table::ScratchMap;
use phizz_ir::{Block, EntityRef};
use smallvec::SmallVec;
use std::ops::Range;

/// So many candidates are weighed however long the interval is.
const FEWEST_CANDIDATES: usize = 2;

/// The interval in hand, and what it competes with.
#[derive(Clone, Copy)]
struct Problem<'a, 'e> {
    editor: &'a Editor<'e>,
    analysis: &'a SplitAnalysis,
    matrix: &'a Matrix,
}

impl Problem<'_, '_> {
    fn busy(&self, unit: Unit, block: Block) -> Option<Range<Point>> {
        let indexes = &self.editor.live.indexes;
        self.matrix.busy_span(unit, indexes.start(block)..indexes.end(block))
    }

    fn frequency(&self, block: Block) -> f32 {
        self.editor.live.blocks[block].frequency
    }

    /// The pulls on the borders of a block, in units of its frequency, given how many of its uses
    /// the register could serve from each.
    fn pulls(&self, block: Block, busy: &Range<Point>, served: [usize; 2]) -> [f32; 2] {
        let Editor { function, live, .. } = self.editor;
        let is_blocked = [
            busy.start <= Gap::top(function, live, block).point,
            busy.end > self.editor.last_split_point(block).point,
        ];
        [0, 1].map(|side| match (is_blocked[side], served[side]) {
            (true, _) => f32::NEG_INFINITY,
            (false, 0) => -1.0,
            (false, _) => 1.0,
        })
    }

    /// What `unit` means for a block with uses.
    fn offer(&self, unit: Unit, block: &UseBlock) -> Offer {
        let Some(busy) = self.busy(unit, block.block) else {
            return Offer { pulls: [1.0; 2], copies: 0 };
        };
        let served = [
            self.analysis.uses_before(block, Some(&busy)),
            self.analysis.uses_after(block, Some(&busy)),
        ];
        let is_through = block.live_in && block.live_out;
        let is_cut = |side: usize| is_through || served[side] < block.uses.len();
        let copies = u8::from(block.live_in && is_cut(0)) + u8::from(block.live_out && is_cut(1));
        Offer { pulls: self.pulls(block.block, &busy, served), copies }
    }

    /// What it costs to have the value in memory between its blocks.
    fn cost_of_spilling(&self) -> f32 {
        let cost = |block: &UseBlock| {
            let stores = block.live_out && block.first_def.is_some();
            self.frequency(block.block) * f32::from(u8::from(block.live_in) + u8::from(stores))
        };
        self.analysis.use_blocks.iter().map(cost).sum()
    }
}

/// Asks where one unit is busy, in blocks that come in layout order. A stretch in which it is free,
/// or busy throughout, mostly spans many blocks and takes one search.
struct Sweep {
    unit: Unit,
    next: Option<Range<Point>>,
}

impl Sweep {
    fn new(unit: Unit) -> Self {
        Self { unit, next: Some(Point::default()..Point::default()) }
    }

    #[inline]
    fn busy(&mut self, problem: Problem<'_, '_>, block: Block) -> Option<Range<Point>> {
        let indexes = &problem.editor.live.indexes;
        let (start, end) = (indexes.start(block), indexes.end(block));
        if self.next.as_ref()?.end <= start {
            self.next = problem.matrix.next_busy(self.unit, start);
        }
        let next = self.next.as_ref().filter(|next| next.start < end)?;
        if end <= next.end {
            Some(next.start.max(start)..end)
        } else {
            problem.busy(self.unit, block)
        }
    }
}

#[derive(Clone, Copy)]
struct Offer {
    pulls: [f32; 2],
    /// The copies that the block needs even if both borders go its way.
    copies: u8,
}

/// The strategy's memory.
#[derive(Default)]
pub struct Region {
    bundles: Bundles,
    pub has_bundles: bool,
    nodes: ScratchMap<Bundle, Node>,
    /// The nodes at the borders of each block with uses, where the value is live.
    use_borders: Vec<[Option<Node>; 2]>,
    through_borders: Vec<[Node; 2]>,
    placement: Placement,
    /// For each candidate, one for each block with uses.
    offers: Vec<Offer>,
    /// Whether each block without uses is busy, for the candidate in hand.
    is_busy: Vec<bool>,
    /// Whether each node is in the register, in the best placement so far.
    best: Vec<bool>,
}

impl Region {
    /// Makes the edits for the best of `candidates`, if one beats spilling, and gives the region's
    /// piece. `hinted` units win ties.
    pub fn split(
        &mut self,
        editor: &mut Editor<'_>,
        analysis: &SplitAnalysis,
        matrix: &Matrix,
        (candidates, hinted): (Units, Units),
        (single_uses, effort): (bool, usize),
    ) -> Option<Piece> {
        if !std::mem::replace(&mut self.has_bundles, true) {
            self.bundles.compute(editor.function);
        }
        self.connect(analysis);
        let unit =
            self.choose(Problem { editor, analysis, matrix }, (candidates, hinted), effort)?;

        let piece = editor.open();
        let is_in = |node: Option<Node>| node.is_some_and(|node| self.best[node.index()]);
        for (block, &[entry, exit]) in analysis.use_blocks.iter().zip(&self.use_borders) {
            let (borders, uses) =
                (Borders { entry: is_in(entry), exit: is_in(exit) }, analysis.uses_in(block));
            if borders.entry || borders.exit {
                let busy = Problem { editor, analysis, matrix }.busy(unit, block.block);
                editor.around_uses(analysis, piece, block, borders, busy.as_ref());
            } else if editor.is_worth_isolating(block, uses, single_uses) {
                editor.isolate(block, uses);
            }
        }
        let mut sweep = Sweep::new(unit);
        for (&block, &[entry, exit]) in analysis.through.iter().zip(&self.through_borders) {
            let borders = Borders { entry: is_in(Some(entry)), exit: is_in(Some(exit)) };
            let is_busy = borders.entry
                && borders.exit
                && sweep.busy(Problem { editor, analysis, matrix }, block).is_some();
            editor.live_through(piece, block, borders, is_busy);
        }
        Some(piece)
    }

    fn connect(&mut self, analysis: &SplitAnalysis) {
        self.nodes.clear();
        let mut node = |bundle| {
            let next = Node::new(self.nodes.entries().len());
            *self.nodes.get_or(bundle, next)
        };
        self.use_borders.clear();
        self.use_borders.extend(analysis.use_blocks.iter().map(|block| {
            let [entry, exit] = self.bundles.of(block.block);
            [block.live_in.then(|| node(entry)), block.live_out.then(|| node(exit))]
        }));
        self.through_borders.clear();
        self.through_borders
            .extend(analysis.through.iter().map(|&b| self.bundles.of(b).map(&mut node)));
        self.placement.connect(self.nodes.entries().len(), &self.through_borders);
    }

    /// Finds the cheapest unit, and leaves its placement in `best`.
    fn choose(
        &mut self,
        problem: Problem<'_, '_>,
        (candidates, hinted): (Units, Units),
        effort: usize,
    ) -> Option<Unit> {
        let Problem { analysis, matrix, editor } = problem;
        let mut best = (problem.cost_of_spilling(), None);
        let clobbered = matrix.clobbered_during(editor.live.interval(editor.parent));
        let mut ranked = SmallVec::<[(f32, Unit, usize); 16]>::new();
        self.offers.clear();
        for unit in candidates.iter() {
            let (first, mut least) = (self.offers.len(), 0.0);
            let is_promising = analysis.use_blocks.iter().all(|block| {
                let offer = problem.offer(unit, block);
                self.offers.push(offer);
                least += f32::from(offer.copies) * problem.frequency(block.block);
                least < best.0
            });
            ranked.extend(is_promising.then_some((least, unit, first)));
        }
        let tie_break = |unit| (!hinted.contains(unit), clobbered.contains(unit));
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then(tie_break(a.1).cmp(&tie_break(b.1))));

        let blocks = analysis.use_blocks.len() + analysis.through.len();
        for &(least, unit, first) in ranked.iter().take((effort / blocks).max(FEWEST_CANDIDATES)) {
            if least < best.0
                && let Some(cost) = self.weigh(problem, unit, first)
                && least + cost < best.0
            {
                best = (least + cost, Some(unit));
                self.best.clear();
                let nodes = (0..self.nodes.entries().len()).map(Node::new);
                self.best.extend(nodes.map(|node| self.placement.is_in_register(node)));
            }
        }
        best.1
    }

    /// Places the value for `unit`, whose offers start at `first`, and gives the cost of the copies
    /// that this adds to theirs. It gives none if the register would never be used.
    fn weigh(&mut self, problem: Problem<'_, '_>, unit: Unit, first: usize) -> Option<f32> {
        let Self { placement, offers, use_borders, through_borders, is_busy, .. } = self;
        let analysis = problem.analysis;
        let borders = analysis.use_blocks.iter().zip(&*use_borders).zip(&offers[first..]).flat_map(
            |((block, nodes), offer)| {
                let frequency = problem.frequency(block.block);
                (0..2).filter_map(move |side| Some((nodes[side]?, offer.pulls[side], frequency)))
            },
        );
        placement.clear();
        borders.clone().for_each(|(node, pull, frequency)| placement.pull(node, pull * frequency));
        if !placement.is_attractive() {
            return None;
        }
        is_busy.clear();
        let mut sweep = Sweep::new(unit);
        for (index, (&block, &nodes)) in analysis.through.iter().zip(&*through_borders).enumerate()
        {
            let (busy, frequency) = (sweep.busy(problem, block), problem.frequency(block));
            is_busy.push(busy.is_some());
            match busy.map(|busy| problem.pulls(block, &busy, [0; 2])) {
                None => placement.tie(index, frequency),
                Some(pulls) => {
                    (0..2).for_each(|side| placement.pull(nodes[side], pulls[side] * frequency))
                }
            }
        }
        placement.solve();

        let (mut cost, mut is_used) = (0.0, false);
        for (node, pull, frequency) in borders {
            let is_in = placement.is_in_register(node);
            is_used |= is_in;
            cost += if is_in == (pull > 0.0) { 0.0 } else { frequency };
        }
        for ((&block, nodes), &is_busy) in
            analysis.through.iter().zip(&*through_borders).zip(&*is_busy)
        {
            let [entry, exit] = nodes.map(|node| u8::from(placement.is_in_register(node)));
            let copies = if is_busy { entry + exit } else { entry ^ exit };
            cost += f32::from(copies) * problem.frequency(block);
        }
        is_used.then_some(cost)
    }
}
