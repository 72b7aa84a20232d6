//! Copying a function, which the checker does before every pass.

use super::Function;
use cranelift_entity::{EntityRef, PrimaryMap};

impl Clone for Function {
    fn clone(&self) -> Self {
        Self {
            target: self.target.clone(),
            slots: self.slots.clone(),
            frame: self.frame.clone(),
            vregs: self.vregs.clone(),
            insts: self.insts.clone(),
            blocks: self.blocks.clone(),
            operands: self.operands.clone(),
            edges: self.edges.clone(),
            live_ins: self.live_ins.clone(),
            constants: self.constants.clone(),
            shared: self.shared.clone(),
            ..*self
        }
    }

    /// Keeps the memory of the tables.
    fn clone_from(&mut self, source: &Self) {
        use std::mem::take;
        *self = Self {
            target: source.target.clone(),
            slots: refill(take(&mut self.slots), &source.slots),
            frame: source.frame.clone(),
            vregs: refill(take(&mut self.vregs), &source.vregs),
            insts: refill(take(&mut self.insts), &source.insts),
            blocks: refill(take(&mut self.blocks), &source.blocks),
            operands: take(&mut self.operands).refill(&source.operands),
            edges: take(&mut self.edges).refill(&source.edges),
            live_ins: take(&mut self.live_ins).refill(&source.live_ins),
            constants: source.constants.clone(),
            shared: source.shared.clone(),
            ..*source
        };
    }
}

fn refill<K: EntityRef, V: Copy>(
    memory: PrimaryMap<K, V>,
    source: &PrimaryMap<K, V>,
) -> PrimaryMap<K, V> {
    let mut values = Vec::from(memory);
    source.values().as_slice().clone_into(&mut values);
    values.into()
}
