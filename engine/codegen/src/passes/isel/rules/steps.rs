//! The steps that a table of rules is compiled to. The build script shares this file.

use super::form::MAX_VARIABLES;
use super::operator::Key;
use phizz_ir::Type;

/// The most nodes that one pattern looks at.
pub const MAX_SLOTS: usize = 8;
pub const FAIL: StepIndex = StepIndex::MAX;

pub type Slot = u8;
pub type StepIndex = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// The node has this key. Its inputs go in the slots from `first_input` on.
    Is {
        slot: Slot,
        key: Key,
        first_input: Slot,
        inputs: u8,
    },
    /// Goes straight to the one of several scopes that is for the node's key.
    Switch(Slot, u16),
    HasType(Slot, Type),
    Equals(Slot, u64),
    Same(Slot, Slot),
    HasOneUse(Slot),
    IsTest(Slot),
    /// The shape of this candidate fits. Its guards have the last word.
    Accept(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub check: Check,
    pub on_failure: StepIndex,
}

/// One way to match a rule: there is one for each order of its commutative inputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Candidate {
    pub rule: u16,
    pub variables: [Slot; MAX_VARIABLES],
    /// The slot of the load that it folds, if it folds one.
    pub load: Option<Slot>,
    /// A bit for each slot from below the root down to that load.
    pub path_to_load: u8,
}

pub const TYPES: usize = 8;

/// Where the first step for such a root stands among the entries.
#[inline]
pub fn entry_index(key: Key, ty: Type) -> usize {
    let ty = match ty {
        Type::F32 => 1,
        Type::F64 => 2,
        // 0 for `i1`, and 3 to 7 for `i8` to `i128`.
        other => other.bits().ilog2() as usize,
    };
    key.index() * TYPES + ty
}
