//! Repairs for a branch that defines a physical register of another bank than it works in.
//!
//! Such a register cannot be moved to the branch's bank, but it may have many defs. So the branch
//! defines a virtual register, and every edge out of its block copies that.

use crate::Env;
use crate::cfg::{Edge, EdgeSplitter, check_retarget};
use phizz_ir::{Builder, Function, Inst, Opcode};
use phizz_x64::registers::{XMM, class_of};

pub(super) fn repair_branch_defs(function: &mut Function, env: &mut Env<'_>) {
    let is_misplaced = |&inst: &Inst| {
        matches!(function.opcode(inst), Opcode::ShiftBranch(_))
            && function.defs(inst)[0].preg().is_some_and(|reg| class_of(reg) == Some(XMM))
    };
    let branches =
        |block| function.insts_backwards(block).take_while(|&inst| function.is_terminator(inst));
    for branch in function.blocks().flat_map(branches).filter(is_misplaced).collect::<Vec<_>>() {
        repair(function, env, branch);
    }
}

fn repair(function: &mut Function, env: &mut Env<'_>, branch: Inst) {
    let (def, from) = (function.defs(branch)[0], function.block_of(branch));
    let is_last =
        function.next_inst(branch).is_none_or(|next| function.opcode(next) == Opcode::Jump);
    let exits = function.insts(from).filter(|&inst| function.targets(inst).next().is_some());
    let is_first = exits.take(1).eq([branch]);
    let mut edges = function.successors(from).iter().map(|&to| Edge { from, to });
    // Otherwise some edge has no place for the copy, or must not have it; the def then stays.
    if !(is_first && is_last && edges.all(|edge| check_retarget(function, edge).is_ok())) {
        return;
    }
    let own = function.add_vreg(function.type_of(def).expect("a def is a value"));
    function.defs_mut(branch)[0] = own.into();
    let edges: Vec<_> = function.successors(from).iter().map(|&to| Edge { from, to }).collect();
    for split in EdgeSplitter::default().split_all(function, env, &edges) {
        let inherited = function.live_ins(split.block).to_vec();
        function.clear_live_ins(split.block);
        for reg in inherited.into_iter().filter(|&reg| Some(reg) != def.preg()) {
            function.add_live_in(split.block, reg);
        }
        let start = function.start_of(split.block);
        Builder::at(function, start).copy(def, own);
    }
}
