//! `tail-dup` and `late-tail-dup`: copy a small block, the *tail*, into its predecessors.
//!
//! That saves a jump, and gives each copy of the tail's branch a history of its own to be predicted
//! from. This file decides what to copy where; [`duplicate`] and [`bypass`] do it.

mod bypass;
mod duplicate;
mod users;

use crate::cfg::{branches, remove_phi_entries};
use crate::stats::counters;
use crate::{Env, Fault, Pass, Transform, Unsupported};
use duplicate::Duplicator;
use phizz_ir::{Attributes, Block, Effects, Function, Opcode, Properties};
use smallvec::SmallVec;

/// The row of the pass that runs before register allocation.
pub static PASS: Pass = Pass {
    refuses: Properties::ALLOCATED,
    counters: &[Count::NAMES],
    ..Pass::of::<TailDup<false>>("tail-dup", "Copy small blocks into their predecessors")
};

/// The row of the pass that runs after it.
pub static LATE_PASS: Pass = Pass {
    needs: Properties::PHI_FREE,
    clears: Properties::SSA,
    counters: &[Count::NAMES],
    ..Pass::of::<TailDup<true>>(
        "late-tail-dup",
        "Copy small blocks into their predecessors, calls and returns too",
    )
};

counters! {
    enum Count {
        Duplicated,
        DuplicatedIndirect,
        DuplicatedInPart,
        Merged,
        Bypassed,
        Deleted,
        KeptAddressTaken,
        RefusedSelfLoop,
        RefusedFallThrough,
        RefusedUnique,
        RefusedSize,
        RefusedEdges,
    }
}

/// Each copy reads its neighbours' branches and PHIs whole. Beside a block with more edges than
/// this, that would add up to quadratic time.
const CROWD: usize = 512;

#[derive(Default)]
struct TailDup<const LATE: bool> {
    /// The predecessors that get a copy of the tail in hand.
    receivers: Vec<Block>,
    duplicator: Duplicator,
}

impl<const LATE: bool> Transform for TailDup<LATE> {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        // Staying in SSA form would take PHIs.
        if function.properties.contains(Properties::PHI_FREE) {
            function.properties -= Properties::SSA;
        }
        self.duplicator.begin();
        let mut next = function.next_block(function.entry());
        while let Some(tail) = next {
            next = function.next_block(tail);
            match Self::check_tail(function, env, tail) {
                Err(None) => {}
                Err(Some(refusal)) => env.count(refusal),
                Ok(()) if bypass::only_jumps(function, tail) => {
                    if bypass::bypass(function, env, tail) {
                        delete_if_dead(function, env, tail);
                    }
                }
                Ok(()) => self.duplicate(function, env, tail),
            }
        }
        Ok(())
    }
}

impl<const LATE: bool> TailDup<LATE> {
    /// Whether `tail` is worth copying, and may be.
    fn check_tail(function: &Function, env: &Env<'_>, tail: Block) -> Result<(), Option<Count>> {
        let refuse_if = |condition, reason| if condition { Err(reason) } else { Ok(()) };
        let (predecessors, successors) = (function.predecessors(tail), function.successors(tail));
        refuse_if(predecessors.is_empty(), None)?;
        refuse_if(function.falls_through(tail), Some(Count::RefusedFallThrough))?;
        refuse_if(successors.binary_search(&tail).is_ok(), Some(Count::RefusedSelfLoop))?;

        let limit = if branches_indirectly(function, tail) && !LATE {
            env.options.tail_dup_indirect_size
        } else if function.attributes.contains(Attributes::OPTSIZE) {
            env.options.tail_dup_size.min(1)
        } else {
            env.options.tail_dup_size
        };
        let is_work = |opcode: Opcode| opcode != Opcode::Phi && !opcode.is_debug();
        for (count, inst) in
            function.insts(tail).filter(|&inst| is_work(function.opcode(inst))).enumerate()
        {
            refuse_if(count >= limit, Some(Count::RefusedSize))?;
            let effects = function.effects(inst);
            refuse_if(effects.contains(Effects::UNIQUE), Some(Count::RefusedUnique))?;
            // Allocation and the frame will make these much larger than they look.
            let leaves = matches!(function.opcode(inst), Opcode::Return | Opcode::Resume);
            refuse_if(!LATE && (leaves || effects.contains(Effects::CALLS)), None)?;
        }
        let new_edges = (predecessors.len() - 1) * successors.len().saturating_sub(1);
        let is_crowded = predecessors.iter().any(|&from| function.successors(from).len() > CROWD)
            || successors.iter().any(|&to| function.predecessors(to).len() > CROWD);
        refuse_if(new_edges > env.options.tail_dup_edges || is_crowded, Some(Count::RefusedEdges))
    }

    fn duplicate(&mut self, function: &mut Function, env: &mut Env<'_>, tail: Block) {
        let predecessors = function.predecessors(tail);
        self.receivers.clear();
        self.receivers.extend(predecessors.iter().filter(|&&from| can_receive(function, from)));
        let all_accept = self.receivers.len() == predecessors.len();
        let is_indirect = branches_indirectly(function, tail);
        // A copy that leaves the tail standing adds PHIs, and so pressure on the registers.
        if !(all_accept || LATE || is_indirect || env.options.tail_dup_partial) {
            return;
        }
        // The block that falls through saves no jump, so it only takes the tail in to be rid of it.
        let falls = |&from: &Block| function.fall_through(from) == Some(tail);
        if !(all_accept && can_delete(function, tail)) {
            self.receivers.retain(|from| !falls(from));
        }
        for from in &self.receivers {
            env.count(match from {
                _ if falls(from) => Count::Merged,
                _ if is_indirect => Count::DuplicatedIndirect,
                _ if all_accept => Count::Duplicated,
                _ => Count::DuplicatedInPart,
            });
        }
        if !self.receivers.is_empty() {
            self.duplicator.copy(function, tail, &self.receivers);
            delete_if_dead(function, env, tail);
            self.duplicator.repair_ssa(function, env, tail, &self.receivers);
        }
    }
}

fn branches_indirectly(function: &Function, block: Block) -> bool {
    let last = function.last_inst(block).map(|last| function.opcode(last));
    matches!(last, Some(Opcode::IndirectJump | Opcode::JumpTable))
}

/// Whether the branches of `block` can give way to a copy of its one successor.
fn can_receive(function: &Function, block: Block) -> bool {
    function.successors(block).len() == 1
        && branches::analyse(function, block).is_some()
        && function.early_exit(block).is_none()
}

fn can_delete(function: &Function, block: Block) -> bool {
    !function.is_address_taken(block) || Fault::TailDupDeletesAddressTaken.is_on()
}

fn delete_if_dead(function: &mut Function, env: &mut Env<'_>, block: Block) {
    if !function.predecessors(block).is_empty() {
        return;
    }
    if !can_delete(function, block) {
        return env.count(Count::KeptAddressTaken);
    }
    env.count(Count::Deleted);
    for successor in SmallVec::<[Block; 8]>::from_slice(function.successors(block)) {
        remove_phi_entries(function, successor, |from| from == block);
    }
    function.remove_block(block);
}
