//! Keeping PHIs in step with the edges into their block.

use phizz_ir::{Block, Function, Inst, Opcode};

/// Calls `edit` on each PHI of `block`.
pub fn edit_phis(function: &mut Function, block: Block, mut edit: impl FnMut(&mut Function, Inst)) {
    let mut next = function.first_inst(block);
    while let Some(phi) = next.filter(|&inst| function.opcode(inst) == Opcode::Phi) {
        next = function.next_inst(phi);
        edit(function, phi);
    }
}

/// Makes the PHIs of `block` take from `new` what they took from `old`.
pub fn rename_phi_predecessor(function: &mut Function, block: Block, old: Block, new: Block) {
    edit_phis(function, block, |function, phi| {
        let named = function.inputs_mut(phi).iter_mut().filter(|input| input.block() == Some(old));
        named.for_each(|input| *input = new.into());
    });
}

/// Drops every entry that the PHIs of `block` have for the predecessors that are `gone`.
pub fn remove_phi_entries(function: &mut Function, block: Block, gone: impl Fn(Block) -> bool) {
    edit_phis(function, block, |function, phi| {
        function.retain_phi_entries(phi, |_, from| !gone(*from));
    });
}
