//! The ways in which a proof is attempted, and their order.

use super::{SIDES, SOURCE};
use crate::prover::code::Survey;
use crate::prover::judge::Means;
use phizz_ir::{Block, EntityRef, Function, Opcode};

/// Where cuts are made. Any choice gives a sound proof, but not every one gives a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cuts {
    /// Before the first branch or event after paths have met. This suits duplicated blocks.
    Branches,
    /// Where both functions enter a block with several predecessors.
    Joins,
    /// The same, but only at blocks that have the same number in both.
    SameBlocks,
}

impl Cuts {
    /// Whether the function on this `side` waits for the other when it enters `block`.
    pub fn waits_in(self, functions: [&Function; 2], side: usize, block: Block) -> bool {
        let is_join = |side: usize| functions[side].predecessors(block).len() > 1;
        let has_code = |function: &Function| {
            block.index() < function.block_bound()
                && function.has_block(block)
                && function
                    .last_inst(block)
                    .is_some_and(|last| function.opcode(last) != Opcode::Phi)
        };
        match self {
            Self::Branches => false,
            Self::Joins => is_join(side),
            Self::SameBlocks => functions.into_iter().all(has_code) && is_join(SOURCE),
        }
    }
}

/// How one attempt goes about it.
#[derive(Clone, Copy)]
pub(super) struct Strategy {
    pub cuts: Cuts,
    pub means: Means,
}

impl Strategy {
    /// Whether to do all that is only needed when the two compute with different instructions.
    pub fn is_thorough(self) -> bool {
        self.means >= Means::Rules
    }
}

/// The attempts to make. The first is quick, and suits the kind of pass that the two suggest.
pub(super) fn attempts<'a>(
    functions: [&'a Function; 2],
    [source, target]: [&Survey; 2],
    uses_z3: bool,
) -> impl Iterator<Item = Strategy> + use<'a> {
    let first = if source.has_target_code != target.has_target_code {
        Strategy { cuts: Cuts::SameBlocks, means: Means::Rules }
    } else if source.switches > target.switches {
        // A cut at a switch would part it from what the first of its tests has computed.
        Strategy { cuts: Cuts::SameBlocks, means: Means::Equality }
    } else {
        Strategy { cuts: Cuts::Branches, means: Means::Equality }
    };
    // Z3 can spend all that it may on steps of a computation whose result a rule would settle.
    let by_rules = Strategy { cuts: Cuts::SameBlocks, means: Means::Rules };
    let second = (uses_z3 && first.means < Means::Rules).then_some(by_rules);
    let is_new = move |cuts: &Cuts| *cuts != Cuts::Joins || has_other_joins(functions);
    let later = [Cuts::SameBlocks, Cuts::Joins, Cuts::Branches].into_iter().filter(is_new);
    std::iter::once(first)
        .chain(second)
        .chain(later.map(|cuts| Strategy { cuts, means: Means::Solver }))
}

fn has_other_joins(functions: [&Function; 2]) -> bool {
    SIDES.into_iter().any(|side| {
        functions[side].blocks().any(|block| {
            Cuts::Joins.waits_in(functions, side, block)
                != Cuts::SameBlocks.waits_in(functions, side, block)
        })
    })
}
