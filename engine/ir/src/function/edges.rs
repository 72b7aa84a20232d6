//! Control-flow edges: what the branches say, and the lists that cache it.
//!
//! A block ends in a run of terminators, which may be empty. Unless the last is a barrier,
//! control falls through to the next block of the layout. One instruction before the terminators
//! may leave the block as well: a call that unwinds, or an asm goto.
//!
//! The lists hold each neighbour once, however many parallel edges lead to it, in ascending
//! order. So they depend on the code alone, and not on the edits that led to it.

use super::Function;
use crate::{Block, Effects, Inst, Opcode};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

impl Function {
    /// The blocks that `block` has an edge to.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        self.edges.get(self.blocks[block].successors)
    }

    /// The blocks that have an edge to `block`.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.edges.get(self.blocks[block].predecessors)
    }

    /// The blocks that `inst` may leave for, in operand order and with repeats.
    #[inline]
    pub fn targets(&self, inst: Inst) -> impl Iterator<Item = Block> + Clone {
        let inputs = match self.opcode(inst) {
            Opcode::Phi | Opcode::Op(_) | Opcode::Copy => &[],
            _ => self.inputs(inst),
        };
        inputs.iter().filter_map(|input| input.block())
    }

    /// The first of the terminators that end `block`.
    #[inline]
    pub fn first_terminator(&self, block: Block) -> Option<Inst> {
        self.insts_backwards(block).take_while(|&inst| self.is_terminator(inst)).last()
    }

    /// The instruction before the terminators that may leave `block`.
    pub fn early_exit(&self, block: Block) -> Option<Inst> {
        self.insts_backwards(block)
            .find(|&inst| self.targets(inst).next().is_some() && !self.is_terminator(inst))
    }

    /// Whether control can run off the end of `block`.
    #[inline]
    pub fn falls_through(&self, block: Block) -> bool {
        self.last_inst(block).is_none_or(|last| !self.effects(last).contains(Effects::BARRIER))
    }

    /// The block that control reaches by running off the end of `block`.
    #[inline]
    pub fn fall_through(&self, block: Block) -> Option<Block> {
        self.next_block(block).filter(|_| self.falls_through(block))
    }

    /// Where the code of `block` leads: once for each edge, with the fall-through last.
    pub fn branch_targets(&self, block: Block) -> impl Iterator<Item = Block> {
        self.insts(block).flat_map(|inst| self.targets(inst)).chain(self.fall_through(block))
    }

    /// Whether `block` is entered by unwinding.
    pub fn is_landing_pad(&self, block: Block) -> bool {
        let mut opcodes = self.insts(block).map(|inst| self.opcode(inst));
        matches!(opcodes.find(|&opcode| opcode != Opcode::Phi), Some(Opcode::LandingPad(_)))
    }

    /// Records an edge in both lists, unless it is there.
    pub fn add_edge(&mut self, from: Block, to: Block) {
        if let Err(index) = self.successors(from).binary_search(&to) {
            self.edges.insert(&mut self.blocks[from].successors, index, to);
        }
        if let Err(index) = self.predecessors(to).binary_search(&from) {
            self.edges.insert(&mut self.blocks[to].predecessors, index, from);
        }
    }

    /// Drops an edge from both lists, if it is there.
    pub fn remove_edge(&mut self, from: Block, to: Block) {
        if let Ok(index) = self.successors(from).binary_search(&to) {
            self.edges.remove(&mut self.blocks[from].successors, index);
        }
        if let Ok(index) = self.predecessors(to).binary_search(&from) {
            self.edges.remove(&mut self.blocks[to].predecessors, index);
        }
    }

    /// Drops the edges into `to` whose sources are `gone`. It reads the list of predecessors once,
    /// where [`Function::remove_edge`] would for each.
    pub fn remove_edges_into(&mut self, to: Block, gone: impl Fn(&Self, Block) -> bool) {
        let mut kept = 0;
        for index in 0..self.predecessors(to).len() {
            let from = self.predecessors(to)[index];
            if !gone(self, from) {
                self.edges.get_mut(self.blocks[to].predecessors)[kept] = from;
                kept += 1;
            } else if let Ok(index) = self.successors(from).binary_search(&to) {
                self.edges.remove(&mut self.blocks[from].successors, index);
            }
        }
        self.blocks[to].predecessors.truncate(kept);
    }

    /// Brings the lists in line with the code of `block`. PHIs are the caller's concern.
    pub fn update_successors(&mut self, block: Block) {
        let targets = self.distinct_targets(block);
        for index in (0..self.successors(block).len()).rev() {
            let old = self.successors(block)[index];
            if targets.binary_search(&old).is_err() {
                self.remove_edge(block, old);
            }
        }
        for target in targets {
            self.add_edge(block, target);
        }
    }

    /// Brings every list in line with the code, in time linear in the function's size.
    pub fn update_edges(&mut self) {
        self.edges.clear();
        for data in self.blocks.values_mut() {
            (data.successors, data.predecessors) = Default::default();
        }
        for block in (0..self.block_bound()).map(Block::new) {
            if self.has_block(block) {
                let targets = self.distinct_targets(block);
                self.blocks[block].successors = self.edges.add(&targets, &[]);
                for target in targets {
                    self.edges.push(&mut self.blocks[target].predecessors, block);
                }
            }
        }
    }

    fn distinct_targets(&self, block: Block) -> SmallVec<[Block; 8]> {
        let mut targets = SmallVec::new();
        self.branch_targets(block).for_each(|target| targets.push(target));
        if targets.len() > 1 {
            targets.sort_unstable();
            targets.dedup();
        }
        targets
    }
}
