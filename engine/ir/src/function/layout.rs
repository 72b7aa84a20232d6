//! The order of blocks in a function, and of instructions in a block.

use super::{BlockData, Function, InstData};
use crate::pool::List;
use crate::{Block, Inst, Opcode, Operand, PReg};
use std::iter::successors;

/// A place to put an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// Just before this instruction.
    Before(Inst),
    /// After everything in this block, its terminators included.
    End(Block),
}

impl Function {
    /// The first block, which has no predecessors. The function must have a block.
    #[inline]
    pub fn entry(&self) -> Block {
        self.first_block.expect("a function has an entry block")
    }

    /// The blocks in layout order.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        successors(self.first_block.expand(), |&block| self.next_block(block))
    }

    /// One more than the highest block index ever used: the size of a dense side table.
    #[inline]
    pub fn block_bound(&self) -> usize {
        self.blocks.len()
    }

    /// One more than the highest instruction index ever used.
    #[inline]
    pub fn inst_bound(&self) -> usize {
        self.insts.len()
    }

    /// Whether `block` is in the layout: it has been placed, and not deleted.
    #[inline]
    pub fn has_block(&self, block: Block) -> bool {
        self.blocks.get(block).is_some_and(|data| data.in_layout)
    }

    /// The block after `block` in the layout.
    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].next.expand()
    }

    /// The block before `block` in the layout.
    #[inline]
    pub fn prev_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].prev.expand()
    }

    /// The last block of the layout.
    #[inline]
    pub fn last_block(&self) -> Option<Block> {
        self.last_block.expand()
    }

    /// Makes an empty block that is not in the layout yet.
    pub fn make_block(&mut self) -> Block {
        self.allowance.spend(1);
        self.blocks.push(BlockData::default())
    }

    /// Makes an empty block at the end of the layout.
    pub fn add_block(&mut self) -> Block {
        let block = self.make_block();
        self.append_block(block);
        block
    }

    /// Places or moves `block` to the end of the layout.
    pub fn append_block(&mut self, block: Block) {
        self.unlink_block(block);
        self.link_block(block, self.last_block());
    }

    /// Places or moves `block` to just after `after`. Fall-through is the caller's concern.
    pub fn place_block_after(&mut self, block: Block, after: Block) {
        assert!(block != after && self.has_block(after), "{block} cannot follow {after}");
        self.unlink_block(block);
        self.link_block(block, Some(after));
    }

    /// Deletes `block` with its instructions and outgoing edges. Branches and PHIs that name it
    /// are the caller's concern.
    pub fn remove_block(&mut self, block: Block) {
        self.empty_and_unlink(block);
        self.update_successors(block);
    }

    fn empty_and_unlink(&mut self, block: Block) {
        while let Some(inst) = self.first_inst(block) {
            self.remove_inst(inst);
        }
        self.unlink_block(block);
    }

    /// Like [`Function::remove_block`] for each of `blocks`, in time linear in their size and in
    /// their successors' lists of predecessors.
    pub fn remove_blocks(&mut self, blocks: &[Block]) {
        let mut targets = Vec::new();
        for &block in blocks {
            self.empty_and_unlink(block);
            targets.extend_from_slice(self.successors(block));
            self.blocks[block].successors.truncate(0);
        }
        targets.sort_unstable();
        targets.dedup();
        for to in targets {
            self.remove_edges_into(to, |function, from| !function.has_block(from));
        }
    }

    fn link_block(&mut self, block: Block, prev: Option<Block>) {
        let link = prev.map_or(&mut self.first_block, |prev| &mut self.blocks[prev].next);
        let next = std::mem::replace(link, block.into());
        *next.map(|next| &mut self.blocks[next].prev).unwrap_or(&mut self.last_block) =
            block.into();
        let data = &mut self.blocks[block];
        (data.prev, data.next, data.in_layout) = (prev.into(), next, true);
    }

    fn unlink_block(&mut self, block: Block) {
        let data = &mut self.blocks[block];
        if std::mem::take(&mut data.in_layout) {
            let (prev, next) = (data.prev.take(), data.next.take());
            *prev.map_or(&mut self.first_block, |prev| &mut self.blocks[prev].next) = next.into();
            *next.map_or(&mut self.last_block, |next| &mut self.blocks[next].prev) = prev.into();
        }
    }

    /// Whether a constant or an initializer may hold the address of `block`. Such a block is
    /// never deleted or merged away.
    #[inline]
    pub fn is_address_taken(&self, block: Block) -> bool {
        self.blocks[block].address_taken
    }

    /// Records whether the address of `block` is taken.
    pub fn set_address_taken(&mut self, block: Block, taken: bool) {
        self.blocks[block].address_taken = taken;
    }

    /// The physical registers that hold a value on entry to `block`, in ascending order.
    #[inline]
    pub fn live_ins(&self, block: Block) -> &[PReg] {
        self.live_ins.get(self.blocks[block].live_ins)
    }

    /// Adds `reg` to the live-ins of `block`.
    pub fn add_live_in(&mut self, block: Block, reg: PReg) {
        if let Err(index) = self.live_ins(block).binary_search(&reg) {
            self.live_ins.insert(&mut self.blocks[block].live_ins, index, reg);
        }
    }

    /// Adds `regs` to the live-ins of `block`.
    pub fn add_live_ins(&mut self, block: Block, regs: &[PReg]) {
        if self.live_ins(block).is_empty() && regs.is_sorted_by(|a, b| a < b) {
            self.blocks[block].live_ins = self.live_ins.add(regs, &[]);
        } else {
            regs.iter().for_each(|&reg| self.add_live_in(block, reg));
        }
    }

    /// Empties the live-ins of `block`.
    pub fn clear_live_ins(&mut self, block: Block) {
        self.blocks[block].live_ins.truncate(0);
    }

    /// The instructions of `block`, in order.
    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        successors(self.first_inst(block), |&inst| self.next_inst(inst))
    }

    /// The instructions of `block`, last first.
    #[inline]
    pub fn insts_backwards(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        successors(self.last_inst(block), |&inst| self.prev_inst(inst))
    }

    /// Every instruction, in layout order.
    #[inline]
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + Clone {
        let (mut next_block, mut next) = (self.first_block.expand(), None);
        std::iter::from_fn(move || {
            loop {
                if let Some(inst) = next {
                    next = self.next_inst(inst);
                    return Some(inst);
                }
                let block = &self.blocks[next_block?];
                (next_block, next) = (block.next.expand(), block.first.expand());
            }
        })
    }

    /// The instructions in the layout that have a `wanted` opcode, in no useful order. If they are
    /// few, this is much faster than a walk through the blocks.
    #[inline]
    pub fn find_insts(&self, wanted: impl Fn(Opcode) -> bool) -> impl Iterator<Item = Inst> {
        let is_placed = |block| self.has_block(block);
        let is_found = move |data: &InstData| {
            wanted(data.opcode) && data.block.expand().is_some_and(is_placed)
        };
        self.insts.iter().filter(move |(_, data)| is_found(data)).map(|(inst, _)| inst)
    }

    /// The first instruction of `block`.
    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].first.expand()
    }

    /// The last instruction of `block`.
    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].last.expand()
    }

    /// The instruction after `inst` in its block.
    #[inline]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].next.expand()
    }

    /// The instruction before `inst` in its block.
    #[inline]
    pub fn prev_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].prev.expand()
    }

    /// Whether `inst` exists and has not been deleted.
    #[inline]
    pub fn has_inst(&self, inst: Inst) -> bool {
        self.insts.get(inst).is_some_and(|data| data.block.is_some())
    }

    /// The block of `inst`, which must not have been deleted.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.insts[inst].block.expect("the instruction has been deleted")
    }

    /// The block that `position` is in.
    #[inline]
    pub fn block_at(&self, position: Position) -> Block {
        match position {
            Position::Before(inst) => self.block_of(inst),
            Position::End(block) => block,
        }
    }

    /// The position before everything in `block`.
    #[inline]
    pub fn start_of(&self, block: Block) -> Position {
        self.first_inst(block).map_or(Position::End(block), Position::Before)
    }

    /// The position just after `inst`.
    #[inline]
    pub fn after(&self, inst: Inst) -> Position {
        self.next_inst(inst).map_or(Position::End(self.block_of(inst)), Position::Before)
    }

    /// The position after the PHIs, the label and the debug markers that open `block`.
    pub fn after_phis_and_labels(&self, block: Block) -> Position {
        let opens =
            |opcode: Opcode| opcode == Opcode::Phi || opcode.is_label() || opcode.is_debug();
        let first = self.insts(block).find(|&inst| !opens(self.opcode(inst)));
        first.map_or(Position::End(block), Position::Before)
    }

    /// The position before the terminators of `block`.
    pub fn before_terminators(&self, block: Block) -> Position {
        self.first_terminator(block).map_or(Position::End(block), Position::Before)
    }

    /// Makes an instruction at `position`. After adding a branch, update the edge lists.
    #[inline]
    pub fn insert(
        &mut self,
        position: Position,
        opcode: Opcode,
        defs: &[Operand],
        inputs: &[Operand],
    ) -> Inst {
        let operands = self.operands.add(defs, inputs);
        self.insert_list(position, opcode, operands, defs.len() as u32)
    }

    /// Makes an instruction at `position` with the opcode and operands of `model`.
    pub fn insert_clone(&mut self, position: Position, model: Inst) -> Inst {
        let InstData { opcode, operands, def_count, .. } = self.insts[model];
        let operands = self.operands.duplicate(operands);
        self.insert_list(position, opcode, operands, def_count)
    }

    #[inline]
    fn insert_list(
        &mut self,
        at: Position,
        opcode: Opcode,
        operands: List,
        def_count: u32,
    ) -> Inst {
        self.allowance.spend(1 + operands.len());
        let (block, prev, next) = Default::default();
        let inst = self.insts.push(InstData { opcode, operands, def_count, block, prev, next });
        self.link_inst(inst, at);
        inst
    }

    /// Moves `inst` to `position`, which may be in another block.
    pub fn move_inst(&mut self, inst: Inst, position: Position) {
        if position != Position::Before(inst) {
            self.remove_inst(inst);
            self.link_inst(inst, position);
        }
    }

    /// Deletes `inst`. Its opcode and operands can still be read.
    #[inline]
    pub fn remove_inst(&mut self, inst: Inst) {
        let block = self.block_of(inst);
        let data = &mut self.insts[inst];
        data.block = None.into();
        let (prev, next) = (data.prev.take(), data.next.take());
        let ends = &mut self.blocks[block];
        *prev.map_or(&mut ends.first, |prev| &mut self.insts[prev].next) = next.into();
        *next.map_or(&mut ends.last, |next| &mut self.insts[next].prev) = prev.into();
    }

    #[inline]
    fn link_inst(&mut self, inst: Inst, position: Position) {
        let block = self.block_at(position);
        let ends = &mut self.blocks[block];
        let (next, link) = match position {
            Position::Before(next) => (Some(next), &mut self.insts[next].prev),
            Position::End(_) => (None, &mut ends.last),
        };
        let prev = std::mem::replace(link, inst.into());
        *prev.map(|prev| &mut self.insts[prev].next).unwrap_or(&mut ends.first) = inst.into();
        let data = &mut self.insts[inst];
        (data.block, data.prev, data.next) = (block.into(), prev, next.into());
    }
}
