//! Which edges some runs have taken.

use super::{Observer, Operands};
use fixedbitset::FixedBitSet;
use phizz_ir::{Block, EntityRef, Function, Inst};

/// The edges of one function that have been taken. Parallel edges count as one.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// For each block, the number of its first edge.
    first_edge: Vec<usize>,
    edges: FixedBitSet,
    blocks: FixedBitSet,
    taken: usize,
}

impl Coverage {
    /// Starts afresh on `function`. Its entry block counts as run.
    pub fn reset(&mut self, function: &Function) {
        let mut count = 0;
        self.first_edge.clear();
        self.first_edge.resize(function.block_bound(), 0);
        for block in function.blocks() {
            self.first_edge[block.index()] = count;
            count += function.successors(block).len();
        }
        self.edges.clear();
        self.edges.grow(count);
        self.blocks.clear();
        self.blocks.grow(function.block_bound());
        self.blocks.insert(function.entry().index());
        self.taken = 0;
    }

    #[inline]
    fn number(&self, function: &Function, from: Block, to: Block) -> usize {
        self.first_edge[from.index()]
            + function.successors(from).partition_point(|&other| other < to)
    }

    /// Whether the edge has been taken.
    #[inline]
    pub fn has_edge(&self, function: &Function, from: Block, to: Block) -> bool {
        self.edges.contains(self.number(function, from, to))
    }

    /// How many edges have been taken.
    pub fn edges(&self) -> usize {
        self.taken
    }

    /// How many blocks have been run.
    pub fn blocks(&self) -> usize {
        self.blocks.count_ones(..)
    }
}

impl Observer for Coverage {
    #[inline]
    fn edge(&mut self, from: Block, _: Option<Inst>, to: Block, operands: &Operands<'_>) {
        let number = self.number(operands.function(), from, to);
        self.taken += usize::from(!self.edges.put(number));
        self.blocks.insert(to.index());
    }
}
