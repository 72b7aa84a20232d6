//! Splitting edges.

use super::{Count, Edge, branches, edit_phis};
use crate::table::ScratchMap;
use crate::{Env, Fault};
use phizz_ir::{Block, EntityRef, Function, Opcode, PReg, VReg};
use smallvec::SmallVec;

/// An edge, and the block that now stands on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    /// The edge as it was.
    pub edge: Edge,
    /// The new block.
    pub block: Block,
}

/// Why an edge cannot be given another target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The unwinder enters the target, and needs its label.
    LandingPad,
    /// The target's address is a value that the program holds.
    IndirectJump,
}

/// Whether code at either end of `edge` would also run on other edges.
pub fn is_critical(function: &Function, edge: Edge) -> bool {
    function.successors(edge.from).len() > 1 && function.predecessors(edge.to).len() > 1
}

/// Checks that `edge` can be split, or sent elsewhere.
pub fn check_retarget(function: &Function, edge: Edge) -> Result<(), Refusal> {
    let jumps_there = |last| {
        function.opcode(last) == Opcode::IndirectJump
            && function.targets(last).any(|to| to == edge.to)
    };
    let is_indirect = function.is_address_taken(edge.to)
        && function.last_inst(edge.from).is_some_and(jumps_there);
    if is_indirect && !Fault::SplitIndirectEdge.is_on() {
        Err(Refusal::IndirectJump)
    } else if function.is_landing_pad(edge.to) && !Fault::SplitUnwindEdge.is_on() {
        Err(Refusal::LandingPad)
    } else {
        Ok(())
    }
}

/// Splits edges, and updates the dominators, loops, live variables and live intervals in place.
///
/// A batch reads each branch, each PHI and each analysis once, however many edges it holds.
#[derive(Default)]
pub struct EdgeSplitter {
    splits: Vec<Split>,
    by_target: Vec<Split>,
    /// The new block of each edge of the block in hand, by the edge's other end.
    new_blocks: ScratchMap<Block, Block>,
}

impl EdgeSplitter {
    /// Splits one edge, unless it is refused.
    pub fn split(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        edge: Edge,
    ) -> Option<Block> {
        self.split_all(function, env, &[edge]).first().map(|split| split.block)
    }

    /// Splits those of `edges` that are not refused, each once. The result is sorted by edge.
    pub fn split_all(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        edges: &[Edge],
    ) -> &[Split] {
        self.splits.clear();
        self.splits.extend(edges.iter().map(|&edge| Split { edge, block: edge.to }));
        self.splits.sort_unstable_by_key(|split| split.edge);
        self.splits.dedup();
        self.splits.retain(|split| {
            let count = |refusal: &Refusal| match refusal {
                Refusal::LandingPad => env.count(Count::RefusedLandingPad),
                Refusal::IndirectJump => env.count(Count::RefusedIndirectJump),
            };
            check_retarget(function, split.edge).inspect_err(count).is_ok()
        });
        if self.splits.is_empty() {
            return &[];
        }
        for split in &mut self.splits {
            split.block = add_block(function, env, split.edge);
        }
        self.retarget_branches(function, env);
        self.update_targets(function);
        for &Split { edge, block } in &self.splits {
            function.add_edge(edge.from, block);
            function.add_edge(block, edge.to);
        }
        env.analyses.update_for_splits(function, &self.splits);
        &self.splits
    }

    fn retarget_branches(&mut self, function: &mut Function, env: &mut Env<'_>) {
        for splits in self.splits.chunk_by(|a, b| a.edge.from == b.edge.from) {
            self.new_blocks.clear();
            splits.iter().for_each(|split| self.new_blocks.insert(split.edge.to, split.block));
            let mut last = None;
            branches::retarget(function, splits[0].edge.from, |opcode, old| {
                let new = self.new_blocks.get(old)?;
                let is_parallel = last.replace(old) == Some(old);
                if is_parallel {
                    env.count(Count::SplitParallelEdges);
                }
                match opcode {
                    _ if is_parallel && Fault::SplitOneParallelEdge.is_on() => return None,
                    Opcode::JumpTable if Fault::SplitSkipsJumpTable.is_on() => return None,
                    Opcode::JumpTable => env.count(Count::SplitJumpTable),
                    Opcode::AsmGoto => env.count(Count::SplitEarlyExit),
                    _ => {}
                }
                Some(new)
            });
        }
    }

    /// Takes the old edges out of the lists, and makes the PHIs name the new blocks.
    fn update_targets(&mut self, function: &mut Function) {
        self.by_target.clone_from(&self.splits);
        // From the back, so that no list of successors has to close up.
        self.by_target.sort_unstable_by_key(|split| std::cmp::Reverse(split.edge.to));
        for splits in self.by_target.chunk_by(|a, b| a.edge.to == b.edge.to) {
            self.new_blocks.clear();
            splits.iter().for_each(|split| self.new_blocks.insert(split.edge.from, split.block));
            function.remove_edges_into(splits[0].edge.to, |_, from| self.new_blocks.contains(from));
            if Fault::SplitKeepsPhiPredecessor.is_on() {
                continue;
            }
            edit_phis(function, splits[0].edge.to, |function, phi| {
                function.retain_phi_entries(phi, |_, from| {
                    *from = self.new_blocks.get(*from).unwrap_or(*from);
                    true
                });
            });
        }
    }
}

/// Makes a block that leads to the target of `edge`, in a place where it breaks no fall-through.
fn add_block(function: &mut Function, env: &mut Env<'_>, edge: Edge) -> Block {
    let block = function.make_block();
    let above = function.prev_block(edge.to).expect("the entry has no predecessors");
    if function.fall_through(edge.from) == Some(edge.to) {
        env.count(Count::SplitFallThrough);
        function.place_block_after(block, above);
    } else if !function.falls_through(above) || Fault::SplitBreaksFallThrough.is_on() {
        env.count(Count::SplitBeforeTarget);
        function.place_block_after(block, above);
    } else {
        env.count(Count::SplitAtEnd);
        function.append_block(block);
    }
    branches::set_otherwise(function, block, edge.to);
    for reg in SmallVec::<[PReg; 16]>::from_slice(function.live_ins(edge.to)) {
        function.add_live_in(block, reg);
    }
    block
}

/// Visits each register that a PHI takes from one of the new blocks of a batch.
pub(crate) fn for_each_phi_input(
    function: &Function,
    splits: &[Split],
    mut visit: impl FnMut(VReg, Split),
) {
    // The blocks of a batch have consecutive handles.
    let split_of = |block: Block| splits.get(block.index().checked_sub(splits[0].block.index())?);
    for split in splits {
        // Each target is read once: for the last of its new blocks.
        if function.predecessors(split.edge.to).last() == Some(&split.block) {
            let entries = function.phis(split.edge.to).flat_map(|phi| function.phi_entries(phi));
            for (value, from) in entries.filter(|(value, _)| !value.is_undef()) {
                if let (Some(reg), Some(&split)) = (value.vreg(), split_of(from)) {
                    visit(reg, split);
                }
            }
        }
    }
}
