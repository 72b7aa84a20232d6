//! Reverse post-order.

use crate::table::Table;
use phizz_ir::{Block, Function};

/// The reachable blocks, each before its successors except along an edge that closes a cycle.
#[derive(Default)]
pub struct Order {
    blocks: Vec<Block>,
    numbers: Table<Block, u32>,
    /// The path of the search: each block with how many of its successors are left.
    path: Vec<(Block, usize)>,
}

const UNREACHED: u32 = u32::MAX;

impl Order {
    /// Orders the blocks of `function`.
    pub fn compute(&mut self, function: &Function) {
        self.blocks.clear();
        self.numbers.reset(function.block_bound(), UNREACHED);
        self.enter(function, function.entry());
        while let Some((block, left)) = self.path.last_mut() {
            if *left == 0 {
                self.blocks.push(*block);
                self.path.pop();
            } else {
                *left -= 1;
                let next = function.successors(*block)[*left];
                if self.numbers[next] == UNREACHED {
                    self.enter(function, next);
                }
            }
        }
        self.blocks.reverse();
        self.blocks.iter().zip(0..).for_each(|(&block, number)| self.numbers[block] = number);
    }

    fn enter(&mut self, function: &Function, block: Block) {
        self.numbers[block] = 0;
        self.path.push((block, function.successors(block).len()));
    }

    /// The blocks, starting with the entry.
    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The place of `block`, if it is reachable.
    #[inline]
    pub fn number(&self, block: Block) -> Option<u32> {
        Some(self.numbers[block]).filter(|&number| number != UNREACHED)
    }

    /// Whether a path leads from the entry to `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.number(block).is_some()
    }
}
