//! `layout`: orders the blocks so that the most frequent edges fall through.
//!
//! Blocks that only jump are bypassed first. Then, as in Pettis and Hansen's bottom-up method, the
//! edges are taken from the heaviest down, and each joins two chains of blocks if it leads from
//! the end of one to the start of another.

use crate::analysis::{Analyses, AnalysisSet, Frequency};
use crate::cfg::{Edge, branches};
use crate::stats::counters;
use crate::table::Table;
use crate::{Env, Fault, Pass, Transform, Unsupported};
use phizz_ir::{Block, Function, Opcode, Properties};
use std::cmp::Reverse;

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::SELECTED.union(Properties::ALLOCATED),
    counters: &[Count::NAMES],
    ..Pass::of::<Layout>("layout", "Order the blocks so that frequent edges fall through")
};

counters! {
    enum Count {
        Bypassed,
        Deleted,
        Chained,
        Cold,
        Inverted,
        JumpAdded,
        JumpRemoved,
        BranchRemoved,
    }
}

/// A chain in which no block runs more often than this goes to the end of the function.
const COLD: Frequency = Frequency(Frequency::ENTRY.0 / 64);

/// A cold block does not follow one that runs so many times as often.
const RARE: u64 = 32;

/// What is known of a block's place.
#[derive(Clone, Copy, Default)]
struct Link {
    /// Where it went before any block moved, if no branch or jump was taken.
    fall_through: Option<Block>,
    /// The block that follows it in its chain.
    next: Option<Block>,
    has_previous: bool,
    /// For the first or last block of a chain of several, the other end.
    other_end: Option<Block>,
}

#[derive(Default)]
struct Layout {
    blocks: Vec<Block>,
    /// Where entering each block really leads.
    destinations: Table<Block, Option<Block>>,
    is_needed: Table<Block, bool>,
    links: Table<Block, Link>,
    /// Each edge that could fall through, with what that would save.
    edges: Vec<(u64, Edge)>,
    /// The first block of each chain, after the key that orders it.
    chains: Vec<((bool, u32), Block)>,
}

impl Transform for Layout {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        self.find_destinations(function);
        self.bypass(function, env);
        self.delete_unreachable(function, env);
        env.analyses.invalidate(AnalysisSet::all());
        env.analyses.require_graph(
            function,
            AnalysisSet::ORDER | AnalysisSet::LOOPS | AnalysisSet::FREQUENCIES,
        );
        self.weigh_edges(function, env.analyses, env.options.layout_cold);
        self.form_chains(env);
        self.order_chains(function, env);
        for &block in &self.blocks {
            self.mend_branches(function, env, block);
        }
        // Only an injected mistake sends a block anywhere new.
        if Fault::ENABLED {
            function.update_edges();
        }
        Ok(())
    }
}

/// Where `block` leads, if it does nothing else and nothing needs it to exist.
fn forwards_to(function: &Function, block: Block) -> Option<Block> {
    let first = function.insts(block).find(|&inst| !function.opcode(inst).is_debug());
    let is_empty = first.is_none_or(|first| branches::is_jump(function, first));
    (is_empty && !function.is_address_taken(block)).then(|| function.successors(block)[0])
}

impl Layout {
    fn find_destinations(&mut self, function: &Function) {
        self.destinations.reset(function.block_bound(), None);
        for start in function.blocks() {
            // A block on the path stands for itself meanwhile, which ends a cycle of jumps.
            self.blocks.clear();
            let mut end = start;
            while self.destinations[end].is_none() {
                self.destinations[end] = Some(end);
                self.blocks.push(end);
                end = forwards_to(function, end).unwrap_or(end);
            }
            let destination = self.destinations[end];
            self.blocks.iter().for_each(|&block| self.destinations[block] = destination);
        }
    }

    fn bypass(&mut self, function: &mut Function, env: &mut Env<'_>) {
        self.blocks.clear();
        self.blocks.extend(function.blocks());
        let mut is_changed = false;
        for &block in &self.blocks {
            let shortcut = |old| self.destinations[old].filter(|&new| new != old);
            if !function.successors(block).iter().any(|&old| shortcut(old).is_some()) {
                continue;
            }
            env.count(Count::Bypassed);
            branches::retarget(function, block, |_, old| shortcut(old));
            if let Some(new) = function.fall_through(block).and_then(shortcut) {
                branches::set_otherwise(function, block, new);
            }
            is_changed = true;
        }
        if is_changed {
            function.update_edges();
        }
    }

    fn delete_unreachable(&mut self, function: &mut Function, env: &mut Env<'_>) {
        self.is_needed.reset(function.block_bound(), false);
        self.blocks.retain(|&block| block == function.entry() || function.is_address_taken(block));
        while let Some(block) = self.blocks.pop() {
            if !std::mem::replace(&mut self.is_needed[block], true) {
                self.blocks.extend(function.successors(block));
            }
        }
        self.blocks.extend(function.blocks().filter(|&block| !self.is_needed[block]));
        env.stats.add(Count::Deleted, self.blocks.len() as u64);
        function.remove_blocks(&self.blocks);
    }

    fn weigh_edges(&mut self, function: &Function, analyses: &Analyses, parts_cold: bool) {
        self.links.reset(function.block_bound(), Link::default());
        self.edges.clear();
        for from in function.blocks() {
            self.links[from].fall_through = function.fall_through(from);
            let (otherwise, taken) = match branches::analyse(function, from) {
                Some(ends) => (Some(ends.otherwise), ends.conditional.map(|(_, taken)| taken)),
                None => (function.fall_through(from), None),
            };
            for to in otherwise.into_iter().chain(taken) {
                let edge = Edge { from, to };
                // Falling through a lone jump saves the instruction too. It also rotates loops.
                let gain = if taken.is_none() { 5 } else { 4 };
                let frequency = analyses.frequencies.edge(&analyses.loops, edge);
                let [source, target] = [from, to].map(|block| analyses.frequencies.block(block));
                if !(parts_cold && target <= COLD && target.0 < source.0 / RARE) {
                    self.edges.push((frequency.0.saturating_mul(gain), edge));
                }
            }
        }
        // Among equals, the order of the source decides.
        self.edges.sort_by_key(|&(weight, Edge { from, to })| {
            (Reverse(weight), function.next_block(from) != Some(to))
        });
    }

    fn form_chains(&mut self, env: &mut Env<'_>) {
        let links = &mut self.links;
        for &(_, Edge { from, to }) in &self.edges {
            let (first, last) =
                (links[from].other_end.unwrap_or(from), links[to].other_end.unwrap_or(to));
            if links[from].next.is_none() && !links[to].has_previous && first != to {
                (links[from].next, links[to].has_previous) = (Some(to), true);
                (links[first].other_end, links[last].other_end) = (Some(last), Some(first));
                env.count(Count::Chained);
            }
        }
    }

    /// Chains follow the reverse post-order of their earliest blocks, and cold ones come last.
    fn order_chains(&mut self, function: &mut Function, env: &mut Env<'_>) {
        let members = |first| std::iter::successors(Some(first), |&block| self.links[block].next);
        let Analyses { order, frequencies, .. } = &*env.analyses;
        self.chains.clear();
        for first in function.blocks().filter(|&block| !self.links[block].has_previous) {
            let is_cold = env.options.layout_cold
                && members(first).all(|block| frequencies.block(block) <= COLD);
            let earliest = members(first).filter_map(|block| order.number(block)).min();
            env.stats.add(Count::Cold, is_cold.into());
            self.chains.push(((is_cold, earliest.unwrap_or(u32::MAX)), first));
        }
        self.chains.sort_by_key(|&(key, _)| key);
        self.blocks.clear();
        self.blocks.extend(self.chains.iter().flat_map(|&(_, first)| members(first)));
        for &[previous, block] in self.blocks.array_windows() {
            if function.next_block(previous) != Some(block) {
                function.place_block_after(block, previous);
            }
        }
    }

    fn mend_branches(&self, function: &mut Function, env: &mut Env<'_>, block: Block) {
        let fell_through = self.links[block].fall_through;
        if let Some(target) = fell_through.filter(|_| {
            !Fault::LayoutLosesFallThrough.is_on() || function.next_block(block).is_none()
        }) {
            branches::set_otherwise(function, block, target);
        }
        let Some(ends) = branches::analyse(function, block) else { return };
        match ends.conditional {
            Some((branch, taken)) if taken == ends.otherwise => {
                function.remove_inst(branch);
                branches::set_otherwise(function, block, taken);
                env.count(Count::BranchRemoved);
            }
            Some((branch, taken)) if Some(taken) == function.next_block(block) => {
                let opcode: Opcode = function.opcode(branch);
                env.stats.add(Count::Inverted, branches::invert(function, block, ends).into());
                if Fault::LayoutSwapsWithoutInverting.is_on() {
                    function.set_opcode(branch, opcode);
                }
            }
            _ if ends.jump.is_some() && function.next_block(block) == Some(ends.otherwise) => {
                branches::set_otherwise(function, block, ends.otherwise);
            }
            _ => {}
        }
        match (fell_through.is_some(), function.falls_through(block)) {
            (true, false) => env.count(Count::JumpAdded),
            (false, true) => env.count(Count::JumpRemoved),
            _ => {}
        }
    }
}
