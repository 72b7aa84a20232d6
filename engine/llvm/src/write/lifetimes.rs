//! Finds the slots whose lifetime markers mean the same to LLVM.
//!
//! In the IR a slot is usable from the start of the function, and a dead one reads as undefined.
//! In LLVM a slot with markers starts dead, and may not be touched while it is. So the markers of a
//! slot are only kept if it has been started, and not ended since, wherever it is named.

use phizz_ir::{Base, Block, Constant, EntityRef, Function, Inst, Opcode, Operand, Slot};

#[derive(Default)]
pub struct Lifetimes {
    /// Each set has a bit for each slot, in this many words.
    words: usize,
    /// For each block, the slots that may be dead at its start.
    dead_at_start: Vec<u64>,
    /// The slots that may be dead at the instruction that is being looked at.
    dead: Vec<u64>,
    named_while_dead: Vec<u64>,
    pending: Vec<Block>,
}

fn place(slot: Slot) -> (usize, u64) {
    (slot.index() / 64, 1 << (slot.index() % 64))
}

impl Lifetimes {
    pub fn keeps_markers(&self, slot: Slot) -> bool {
        let (word, bit) = place(slot);
        self.named_while_dead[word] & bit == 0
    }

    pub fn compute(&mut self, function: &Function) {
        let is_marker =
            |inst| matches!(function.opcode(inst), Opcode::LifetimeStart | Opcode::LifetimeEnd);
        if function.slots.is_empty() || !function.all_insts().any(is_marker) {
            return;
        }
        self.words = function.slots.len().div_ceil(64);
        for (set, count) in
            [(&mut self.dead_at_start, function.block_bound()), (&mut self.named_while_dead, 1)]
        {
            set.clear();
            set.resize(count * self.words, 0);
        }
        self.dead.clear();
        self.dead.resize(self.words, u64::MAX);
        self.flow_to(function.entry());
        while let Some(block) = self.pending.pop() {
            self.dead
                .copy_from_slice(&self.dead_at_start[block.index() * self.words..][..self.words]);
            function.insts(block).for_each(|inst| self.step(function, inst));
            function.fall_through(block).into_iter().for_each(|next| self.flow_to(next));
        }
    }

    fn step(&mut self, function: &Function, inst: Inst) {
        let slot = |&operand: &Operand| match function.as_constant(operand)? {
            Constant::Address(Base::Slot(slot), _) => Some(place(slot)),
            _ => None,
        };
        for (word, bit) in function.inputs(inst).iter().filter_map(slot) {
            match function.opcode(inst) {
                Opcode::LifetimeStart => self.dead[word] &= !bit,
                Opcode::LifetimeEnd => self.dead[word] |= bit,
                Opcode::Debug(_) => {}
                _ => self.named_while_dead[word] |= self.dead[word] & bit,
            }
        }
        function.targets(inst).for_each(|target| self.flow_to(target));
    }

    fn flow_to(&mut self, block: Block) {
        let mut has_grown = false;
        for (known, &dead) in
            self.dead_at_start[block.index() * self.words..].iter_mut().zip(&self.dead)
        {
            has_grown |= dead & !*known != 0;
            *known |= dead;
        }
        self.pending.extend(has_grown.then_some(block));
    }
}
