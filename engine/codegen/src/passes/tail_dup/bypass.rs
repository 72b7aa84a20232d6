//! Sending branches straight past a block that only jumps.

use super::{Count, can_delete};
use crate::cfg::{Edge, branches, check_retarget, edit_phis};
use crate::{Env, Fault};
use phizz_ir::{Block, Function};
use smallvec::SmallVec;

pub(super) fn only_jumps(function: &Function, block: Block) -> bool {
    let mut insts = function.insts(block).filter(|&inst| !function.opcode(inst).is_debug());
    insts.next().is_some_and(|first| branches::is_jump(function, first))
}

/// Makes the predecessors of `tail` lead to its target. Returns whether any could.
pub(super) fn bypass(function: &mut Function, env: &mut Env<'_>, tail: Block) -> bool {
    let target = function.successors(tail)[0];
    // A PHI has one value for each predecessor, however many edges come from it.
    let agrees = |from| {
        function.successors(from).binary_search(&target).is_err()
            || function
                .phis(target)
                .all(|phi| function.phi_value(phi, from) == function.phi_value(phi, tail))
            || Fault::TailDupBypassesPhiConflict.is_on()
    };
    let can_move =
        |&from: &Block| check_retarget(function, Edge { from, to: tail }).is_ok() && agrees(from);
    let mut movers: SmallVec<[Block; 8]> =
        function.predecessors(tail).iter().copied().filter(can_move).collect();
    if movers.len() < function.predecessors(tail).len() || !can_delete(function, tail) {
        movers.retain(|from| function.fall_through(*from) != Some(tail));
    }

    let is_new = |from: &Block| function.successors(*from).binary_search(&target).is_err();
    let newcomers: SmallVec<[Block; 8]> = movers.iter().copied().filter(is_new).collect();
    edit_phis(function, target, |function, phi| {
        let value = function.phi_value(phi, tail).expect("a PHI has a value for each predecessor");
        newcomers.iter().for_each(|&from| function.add_phi_entry(phi, value, from));
    });
    for &from in &movers {
        env.count(Count::Bypassed);
        branches::retarget(function, from, |_, old| (old == tail).then_some(target));
        if function.fall_through(from) == Some(tail) {
            branches::set_otherwise(function, from, target);
        }
        function.add_edge(from, target);
    }
    function.remove_edges_into(tail, |_, from| movers.binary_search(&from).is_ok());
    !movers.is_empty()
}
