//! What the verifier reports.

use super::Rule;
use phizz_ir::{Block, Inst};
use std::fmt;

/// The first rule that was found broken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rule}: {message}")]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// What to point at.
    pub place: Place,
    /// What is wrong there, with registers and blocks named as in the listing.
    pub message: String,
}

/// Where a rule is broken. A block or instruction named here is in the function's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The function as a whole, or for a module's rules the symbol that the message names.
    Function,
    /// A block.
    Block(Block),
    /// An instruction.
    Inst(Inst),
}

impl From<Block> for Place {
    fn from(block: Block) -> Self {
        Self::Block(block)
    }
}

impl From<Inst> for Place {
    fn from(inst: Inst) -> Self {
        Self::Inst(inst)
    }
}

/// The violation is boxed so that success is returned in a register.
pub(super) type Verdict<T = ()> = Result<T, Box<Violation>>;

#[cold]
#[inline(never)]
pub(super) fn violation(rule: Rule, place: Place, message: fmt::Arguments<'_>) -> Box<Violation> {
    Box::new(Violation { rule, place, message: message.to_string() })
}

/// Returns a violation of a rule, at a place, with a formatted message.
macro_rules! fail {
    ($rule:ident, $place:expr, $($message:tt)+) => {
        return Err($crate::verifier::violation::violation(
            $crate::verifier::Rule::$rule,
            $place.into(),
            format_args!($($message)+),
        ))
    };
}

/// Fails unless a condition holds. The message costs nothing until then.
macro_rules! require {
    ($condition:expr, $($violation:tt)+) => {
        if !$condition {
            $crate::verifier::violation::fail!($($violation)+);
        }
    };
}

pub(super) use {fail, require};
