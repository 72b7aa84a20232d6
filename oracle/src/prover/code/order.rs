//! An order of the blocks in which each loop is finished before what follows it.
//!
//! It only decides how soon the search for invariants settles.

use crate::analysis::{BlockOrder, Lists, refill};
use phizz_ir::{Block, EntityRef, Function};

#[derive(Default)]
pub(in crate::prover) struct Order {
    search: BlockOrder,
    ranks: Vec<u32>,
    /// The header of some loop around each block; following these leads to the outermost so far.
    outer: Vec<Option<Block>>,
    /// The header of the innermost loop around each block.
    parents: Vec<Option<Block>>,
    /// The last rank in the loop that each block heads, or else its own.
    ends: Vec<u32>,
    members: Lists<Block, Block>,
    pending: Vec<Block>,
}

impl Order {
    pub fn compute(&mut self, function: &Function) {
        let (count, entry) = (function.block_bound(), function.entry());
        let mut search = std::mem::take(&mut self.search);
        search.compute(function);
        refill(&mut self.ranks, count, 0);
        refill(&mut self.outer, count, None);
        refill(&mut self.parents, count, None);
        for (rank, block) in (1..).zip(search.reverse_post_order()) {
            self.ranks[block.index()] = rank;
        }
        search.reverse_post_order().rev().for_each(|header| self.gather_loop(function, header));

        self.members.reset(count);
        for block in search.reverse_post_order().skip_while(|&block| block == entry) {
            self.members.push_front(self.parents[block.index()].unwrap_or(entry), block);
        }
        self.pending.push(entry);
        let mut rank = 0;
        while let Some(block) = self.pending.pop() {
            (self.ranks[block.index()], rank) = (rank, rank + 1);
            self.pending.extend(self.members.iter(block));
        }
        self.ends.clone_from(&self.ranks);
        for block in search.reverse_post_order().rev() {
            if let Some(parent) = self.parents[block.index()] {
                self.ends[parent.index()] = self.ends[parent.index()].max(self.ends[block.index()]);
            }
        }
        self.search = search;
    }

    /// Claims the blocks that reach `header` without passing one that comes before it.
    fn gather_loop(&mut self, function: &Function, header: Block) {
        self.pending.extend(function.predecessors(header));
        while let Some(block) = self.pending.pop() {
            let block = self.outermost(block);
            if self.ranks[block.index()] > self.ranks[header.index()] {
                self.outer[block.index()] = Some(header);
                self.parents[block.index()] = Some(header);
                self.pending.extend(function.predecessors(block));
            }
        }
    }

    fn outermost(&mut self, mut block: Block) -> Block {
        while let Some(outer) = self.outer[block.index()] {
            let skipped = self.outer[outer.index()].unwrap_or(outer);
            self.outer[block.index()] = Some(skipped);
            block = skipped;
        }
        block
    }

    /// The last rank in the innermost loop around `block` that reaches as far as `rank`.
    pub fn end_of_loop(&self, block: Block, rank: u32) -> u32 {
        let loops = std::iter::successors(Some(block), |block| self.parents[block.index()]);
        loops.map(|header| self.ends[header.index()]).find(|&end| end >= rank).unwrap_or(rank)
    }

    /// The last rank in the outermost loop around `block`, or else its own.
    pub fn end_of_all_loops(&self, block: Block) -> u32 {
        let loops = std::iter::successors(Some(block), |block| self.parents[block.index()]);
        self.ends[loops.last().unwrap_or(block).index()]
    }

    pub fn rank(&self, block: Block) -> u32 {
        self.ranks[block.index()]
    }
}
