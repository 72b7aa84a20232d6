//! What a proof needs in order to cover the second return of a call such as `setjmp`.
//!
//! That return finds the registers as they were at the first, and memory as it was left. The proof
//! allows for any memory in the world after a call, so only the private slots can differ.

use super::Code;
use fixedbitset::FixedBitSet;
use phizz_ir::{Base, CallFlags, Constant, EntityRef, Function, Inst, Opcode};
use std::iter::successors;

pub(in crate::prover) fn returns_twice(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), Opcode::Call(signature)
        if function[signature].flags.contains(CallFlags::RETURNS_TWICE))
}

impl Code {
    /// Whether no private slot that is live after such a call can be written before it returns
    /// again.
    pub fn keeps_slots_for_second_returns(&mut self, function: &Function) -> bool {
        let mut live = Vec::new();
        function.all_insts().filter(|&inst| returns_twice(function, inst)).all(|call| {
            live.clear();
            self.live_before(function, call, &mut live);
            let is_live = |slot| self.places.cells(function, slot).any(|it| live.binary_search(&it).is_ok());
            let mut stores = all_after(function, call).filter(|&inst| may_store(function, inst));
            !stores.any(|inst| {
                function.inputs(inst).iter().any(|&input| {
                    matches!(function.as_constant(input), Some(Constant::Address(Base::Slot(slot), _)) if is_live(slot))
                })
            })
        })
    }
}

fn may_store(function: &Function, inst: Inst) -> bool {
    match function.opcode(inst) {
        Opcode::Target(op) => function.machine().instructions[op].meaning.store.is_some(),
        opcode => matches!(opcode, Opcode::Store(_)),
    }
}

/// The instructions that can run after `first`.
fn all_after(function: &Function, first: Inst) -> impl Iterator<Item = Inst> {
    let mut seen = FixedBitSet::with_capacity(function.block_bound());
    let mut pending = function.successors(function.block_of(first)).to_vec();
    let blocks = std::iter::from_fn(move || {
        let block = std::iter::from_fn(|| pending.pop()).find(|block| !seen.put(block.index()))?;
        pending.extend(function.successors(block));
        Some(block)
    });
    successors(Some(first), |&inst| function.next_inst(inst))
        .chain(blocks.flat_map(|block| function.insts(block)))
}
