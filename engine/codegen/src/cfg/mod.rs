//! Edits to the control-flow graph that several passes need, each written once.

pub mod branches;
mod continuations;
mod phis;
mod split_block;
mod split_edge;
mod ssa_updater;

pub use continuations::{defines_on_edges, make_room_after, make_room_before, split_with_live_ins};
pub use phis::{edit_phis, remove_phi_entries, rename_phi_predecessor};
pub use split_block::{move_successors, split_block};
pub(crate) use split_edge::for_each_phi_input;
pub use split_edge::{EdgeSplitter, Refusal, Split, check_retarget, is_critical};
pub use ssa_updater::SsaUpdater;

use crate::stats::counters;
use phizz_ir::{Block, Effects, Function, Inst};

/// All the ways from one block to another. Parallel edges count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    /// The source.
    pub from: Block,
    /// The target.
    pub to: Block,
}

/// Whether `inst`, which may leave its block, does so before it writes its results.
pub fn unwinds(function: &Function, inst: Inst) -> bool {
    let effects = function.effects(inst);
    effects.contains(Effects::CALLS) && !effects.contains(Effects::TERMINATOR)
}

counters! {
    pub(crate) enum Count shared = true {
        SplitFallThrough,
        SplitBeforeTarget,
        SplitAtEnd,
        SplitParallelEdges,
        SplitEarlyExit,
        SplitJumpTable,
        RefusedLandingPad,
        RefusedIndirectJump,
        SsaPhiInserted,
        SsaPhiReused,
        SsaUndefined,
    }
}
