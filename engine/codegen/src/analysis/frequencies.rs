//! Estimates of how often each block runs and each edge is taken.
//!
//! One unit of *mass* enters the function and is shared out along the forward edges. A loop hands
//! on through its exits the mass that entered it, and multiplies the frequency of its own blocks.

use super::{Loop, Loops, Order};
use crate::cfg::Edge;
use crate::table::Table;
use phizz_ir::{Block, Function, Opcode};

/// How often something runs, where [`Frequency::ENTRY`] is once for each call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frequency(pub u64);

impl Frequency {
    /// That of the entry block.
    pub const ENTRY: Self = Self(1 << 10);

    /// As a multiple of the entry's.
    pub fn relative(self) -> f32 {
        self.0 as f32 / Self::ENTRY.0 as f32
    }

    /// Whatever can run at all is more frequent than what cannot.
    fn from_relative(relative: f32) -> Self {
        Self(((relative * Self::ENTRY.0 as f32) as u64).max(1))
    }
}

/// How often a loop is taken to go round.
const ITERATIONS: f32 = 8.0;
/// Deeper loops count as this deep, so that sums of frequencies stay in range.
const MAX_DEPTH: u32 = 10;
/// The weight of an edge to a landing pad or a dead end, where others have 1.
const COLD: f32 = 1.0 / 1024.0;

#[derive(Clone, Copy, Default)]
struct BlockData {
    mass: f32,
    /// The weight of each edge into it.
    weight: f32,
    /// The sum of the weights of the edges out of it, with loop exits discounted.
    weight_out: f32,
    frequency: Frequency,
}

#[derive(Clone, Copy, Default)]
struct LoopData {
    mass: f32,
    /// The sum of the weights of the edges that leave it and no loop further out.
    exit_weight: f32,
}

/// The estimates.
#[derive(Default)]
pub struct Frequencies {
    blocks: Table<Block, BlockData>,
    loops: Table<Loop, LoopData>,
}

impl Frequencies {
    pub(super) fn compute(&mut self, function: &Function, order: &Order, loops: &Loops) {
        self.blocks.reset(function.block_bound(), BlockData::default());
        self.loops.reset(loops.iter().len(), LoopData::default());
        for block in function.blocks() {
            let last = function.last_inst(block).map(|last| function.opcode(last));
            let is_dead_end = function.successors(block).is_empty()
                && matches!(last, Some(Opcode::Unreachable | Opcode::Resume));
            let is_cold = is_dead_end || function.is_landing_pad(block);
            self.blocks[block].weight = if is_cold { COLD } else { 1.0 };
        }
        for from in function.blocks() {
            for &to in function.successors(from) {
                let edge = Edge { from, to };
                self.blocks[from].weight_out += self.weight(loops, edge);
                if let Some(left) = loops.left_by(edge) {
                    self.loops[left].exit_weight += self.blocks[to].weight;
                }
            }
        }
        self.blocks[function.entry()].mass = 1.0;
        order.blocks().iter().for_each(|&block| self.share_out(function, order, loops, block));
    }

    fn share_out(&mut self, function: &Function, order: &Order, loops: &Loops, from: Block) {
        let mass = self.blocks[from].mass;
        let rounds = (0..loops.depth(from).min(MAX_DEPTH)).fold(1.0, |all, _| all * ITERATIONS);
        self.blocks[from].frequency = Frequency::from_relative(mass * rounds);
        if let Some(entered) = loops.innermost(from).filter(|_| loops.is_header(from)) {
            self.loops[entered].mass += mass;
        }
        for &to in function.successors(from) {
            let edge = Edge { from, to };
            if order.number(to) > order.number(from) {
                self.blocks[to].mass += match loops.left_by(edge).map(|left| self.loops[left]) {
                    Some(left) => left.mass * self.blocks[to].weight / left.exit_weight,
                    None => mass * self.probability(loops, edge),
                };
            }
        }
    }

    fn weight(&self, loops: &Loops, edge: Edge) -> f32 {
        let is_exit = loops.common(edge) != loops.innermost(edge.from);
        self.blocks[edge.to].weight / if is_exit { ITERATIONS - 1.0 } else { 1.0 }
    }

    /// How often `block` runs. It is zero only if the block is unreachable.
    #[inline]
    pub fn block(&self, block: Block) -> Frequency {
        self.blocks[block].frequency
    }

    /// The chance, from 0 to 1, that control leaves the source of `edge` along it.
    pub fn probability(&self, loops: &Loops, edge: Edge) -> f32 {
        self.weight(loops, edge) / self.blocks[edge.from].weight_out
    }

    /// How often `edge` is taken.
    pub fn edge(&self, loops: &Loops, edge: Edge) -> Frequency {
        Frequency::from_relative(self.block(edge.from).relative() * self.probability(loops, edge))
    }
}
