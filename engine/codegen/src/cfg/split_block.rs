//! Cutting a block in two, and moving its end to another block.

use super::{edit_phis, rename_phi_predecessor};
use phizz_ir::{Block, Function, Position};
use smallvec::SmallVec;

/// Brings the edge lists and the successors' PHIs in line, after branches were moved from `old` to
/// `new`, which had none. A successor that both blocks lead to takes the same values from both.
pub fn move_successors(function: &mut Function, old: Block, new: Block) {
    function.update_successors(old);
    function.update_successors(new);
    for successor in SmallVec::<[Block; 8]>::from_slice(function.successors(new)) {
        if function.successors(old).binary_search(&successor).is_err() {
            rename_phi_predecessor(function, successor, old, new);
            continue;
        }
        edit_phis(function, successor, |function, phi| {
            if let Some(value) = function.phi_value(phi, old) {
                function.add_phi_entry(phi, value, new);
            }
        });
    }
}

/// Moves everything from `position` on to a new block, which the old one falls through to. No
/// physical register may be live there, and every analysis is the caller's to drop.
pub fn split_block(function: &mut Function, position: Position) -> Block {
    let (old, new) = (function.block_at(position), function.make_block());
    function.place_block_after(new, old);
    let mut next = if let Position::Before(inst) = position { Some(inst) } else { None };
    while let Some(inst) = next {
        next = function.next_inst(inst);
        function.move_inst(inst, Position::End(new));
    }
    move_successors(function, old, new);
    new
}
