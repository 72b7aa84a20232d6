//! The edits that the search tries.

use super::profile::Profile;
use super::{control, inputs, repair, values};
use crate::Case;
use phizz_ir::{Block, Inst};

/// One way to change a case. Handles keep their meaning throughout a search, so an edit can be
/// listed first and tried later.
pub(super) enum Edit {
    DropPass(usize),
    DropOption(usize),
    DropAttributes,
    DropPersonality,
    /// Takes out the edges of these blocks that the input does not take.
    CutUntakenEdges(Vec<Block>),
    /// Deletes instructions, and puts constants in place of their results.
    Remove(Vec<Inst>),
    Control(Block, control::Change),
    Value(Inst, values::Change),
    Input(inputs::Change),
}

/// From the last to the first, so that each position still holds when its turn comes.
pub(super) fn of_plan(case: &Case) -> Vec<Edit> {
    let passes = (0..case.plan.passes.len()).rev().map(Edit::DropPass);
    let options = (0..case.plan.options.len()).rev().map(Edit::DropOption);
    passes.chain(options).chain([Edit::DropAttributes, Edit::DropPersonality]).collect()
}

impl Edit {
    /// Changes `case`, unless the edit no longer applies.
    pub(super) fn apply(&self, case: &mut Case, profile: &Profile) -> Option<()> {
        let function = &mut case.function;
        match self {
            Self::DropPass(index) => _ = case.plan.passes.remove(*index),
            Self::DropOption(index) => _ = case.plan.options.remove(*index),
            Self::DropAttributes => function.attributes = Default::default(),
            Self::DropPersonality => _ = function.personality.take()?,
            Self::Input(change) => change.apply(case.inputs.first_mut()?)?,
            Self::CutUntakenEdges(blocks) => control::cut_untaken_edges(function, blocks, profile)?,
            Self::Remove(insts) => values::remove(function, insts)?,
            Self::Control(block, change) => {
                function.has_block(*block).then_some(())?;
                change.apply(function, *block)?;
            }
            Self::Value(inst, change) => {
                function.has_inst(*inst).then_some(())?;
                change.apply(case, *inst, profile)?;
            }
        }
        repair::repair(case, profile);
        Some(())
    }
}
