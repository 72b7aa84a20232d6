//! The dominator tree, by the iterative algorithm of Cooper, Harvey and Kennedy.

use super::Order;
use crate::Fault;
use crate::cfg::Split;
use crate::table::{Groups, ScratchMap, Table};
use phizz_ir::{Block, Function};

/// Which reachable blocks lie on every path to which.
#[derive(Default)]
pub struct Dominators {
    parents: Table<Block, Option<Block>>,
    children: Groups<Block, Block>,
    preorder: Vec<Block>,
    /// The range of `preorder` that holds each block's subtree. Empty if it is unreachable.
    subtrees: Table<Block, (u32, u32)>,
    pending: Vec<Block>,
    targets: ScratchMap<Block, ()>,
}

impl Dominators {
    pub(super) fn compute(&mut self, function: &Function, order: &Order) {
        self.parents.reset(function.block_bound(), None);
        self.refine(function, order);
        self.number(function);
        // The first round cannot see the edges that close cycles. They change nothing where each
        // leads to a dominator, and a second round would walk up the whole nest from every one.
        let enters_from_aside = |&to: &Block| {
            let mut sources = function.predecessors(to).iter();
            sources.any(|&from| order.number(from) > order.number(to) && !self.dominates(to, from))
        };
        if order.blocks().iter().any(enters_from_aside) {
            while self.refine(function, order) {}
            self.number(function);
        }
    }

    /// One round of the iteration. Tells whether anything changed.
    fn refine(&mut self, function: &Function, order: &Order) -> bool {
        let (entry, mut changed) = (function.entry(), false);
        for &block in &order.blocks()[1..] {
            let is_placed = |&from: &Block| from == entry || self.parents[from].is_some();
            // Taking the latest first keeps the walks short where a long chain feeds one block.
            let placed = function.predecessors(block).iter().rev().copied().filter(is_placed);
            let parent = placed.reduce(|a, b| self.meet(order, a, b));
            changed |= std::mem::replace(&mut self.parents[block], parent) != parent;
        }
        changed
    }

    fn meet(&self, order: &Order, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if order.number(a) > order.number(b) { &mut a } else { &mut b };
            *later = self.parents[*later].expect("only the entry has no parent, and it is first");
        }
        a
    }

    fn number(&mut self, function: &Function) {
        for (block, parent) in self.parents.iter() {
            parent.inspect(|&parent| self.children.push(parent, block));
        }
        self.children.seal(function.block_bound());
        self.subtrees.reset(function.block_bound(), (0, 0));
        self.preorder.clear();
        self.pending.push(function.entry());
        while let Some(block) = self.pending.pop() {
            let number = self.preorder.len() as u32;
            self.subtrees[block] = (number, number + 1);
            self.preorder.push(block);
            self.pending.extend(self.children.of(block).iter().rev());
        }
        for &block in self.preorder.iter().rev() {
            if let Some(parent) = self.parents[block] {
                self.subtrees[parent].1 = self.subtrees[parent].1.max(self.subtrees[block].1);
            }
        }
    }

    /// The immediate dominator of `block`, unless it is the entry or unreachable.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parents[block]
    }

    /// The blocks that `block` immediately dominates.
    pub fn children(&self, block: Block) -> &[Block] {
        self.children.of(block)
    }

    /// The reachable blocks, each followed by those that it dominates.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// Whether a path leads from the entry to `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.subtrees[block].1 != 0
    }

    /// Whether `block` is reachable, and every path to it passes or ends at `above`.
    #[inline]
    pub fn dominates(&self, above: Block, block: Block) -> bool {
        let (start, end) = self.subtrees[above];
        self.is_reachable(block) && (start..end).contains(&self.subtrees[block].0)
    }

    /// A split leaves dominance among the old blocks as it was. The new block hangs under the
    /// edge's source, and takes over the target if the edge was the only way into it.
    pub(super) fn add_splits(&mut self, function: &Function, splits: &[Split]) {
        self.parents.grow(function.block_bound(), None);
        self.targets.clear();
        for split in splits {
            if self.is_reachable(split.edge.from) {
                self.parents[split.block] = Some(split.edge.from);
                self.targets.insert(split.edge.to, ());
            }
        }
        for &(target, ()) in self.targets.entries() {
            let is_new = |block| self.subtrees.get(block).is_none();
            let mut ways_in = function.predecessors(target).iter().filter(|&&from| {
                let old = if is_new(from) { function.predecessors(from)[0] } else { from };
                self.is_reachable(old) && !self.dominates(target, old)
            });
            if let (Some(&only), None) = (ways_in.next(), ways_in.next())
                && !Fault::SplitKeepsDominator.is_on()
            {
                self.parents[target] = Some(only);
            }
        }
        self.number(function);
    }
}
