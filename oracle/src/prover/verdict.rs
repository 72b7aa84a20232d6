//! What the prover says of a pair of functions.

use crate::interpreter::{Description, Input, Typed};
use phizz_ir::{Block, Inst};
use std::fmt;
use strum::Display;

/// Whether the target refines the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It does, on every input and however long the two run.
    Proved,
    /// It does not, and the interpreter has seen that.
    Refuted(Box<Counterexample>),
    /// Neither could be shown.
    Unknown(Unknown),
}

impl Verdict {
    /// `proved`, `refuted` or `unknown`.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Refuted(_) => "refuted",
            Self::Unknown(_) => "unknown",
        }
    }
}

/// An input on which the interpreter tells the two functions apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// The arguments, and the world around the run.
    pub input: Input,
    /// How long the source may run on it.
    pub fuel: u64,
    /// Whether the runs pass opaque instructions. Their real meaning may rule the path out.
    pub is_abstract: bool,
    /// The first thing that differs.
    pub difference: Description,
    /// The source's run, and the target's.
    pub runs: [Run; 2],
}

/// How one function comes to the difference.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// The blocks that it enters, as far as the difference. A long path keeps only its end.
    pub path: Vec<Block>,
    /// How many blocks were left off its start.
    pub omitted: usize,
    /// The instruction at which the difference shows.
    pub inst: Option<Inst>,
    /// The first value that it computes and the other function does not, if the other has such a
    /// value from an instruction of the same kind.
    pub first_difference: Option<(Inst, Typed)>,
}

/// What a proof could not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[expect(missing_docs, reason = "each has its message")]
pub enum Obstacle {
    #[strum(to_string = "the signatures or the personalities differ")]
    Signatures,
    #[strum(to_string = "the stack slots could not be matched")]
    Slots,
    #[strum(to_string = "a slot may change before a call returns for the second time")]
    ReturnsTwice,
    #[strum(to_string = "the two come to different events")]
    Events,
    /// Holds the index of the operand.
    #[strum(to_string = "input {0} is not shown to be the same")]
    Value(usize),
    #[strum(to_string = "memory is not shown to be the same")]
    Memory,
    #[strum(to_string = "the branches could not be matched")]
    Branches,
    #[strum(to_string = "the two are not shown to trap alike")]
    Traps,
    #[strum(to_string = "the second may trap or have undefined behaviour where the first does not")]
    UndefinedBehaviour,
    #[strum(to_string = "a value was lost track of")]
    Lost,
    #[strum(to_string = "the search for invariants reached its limit")]
    TooLong,
}

/// Why there is neither a proof nor a counterexample.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// What the proof could not show.
    pub obstacle: Obstacle,
    /// The instructions that the source and the target had come to.
    pub at: [Inst; 2],
    /// How many inputs were run in the search for a counterexample.
    pub inputs_tried: usize,
    /// How many branches deep that search followed every path on terms.
    pub depth: u32,
    /// Whether a question came up that takes Z3, which could not be asked.
    pub needs_z3: bool,
    /// Whether Z3 reached its resource limit.
    pub too_hard: bool,
    /// Whether the runs differ, but in code whose opaque instructions the pass rewrote.
    pub hangs_on_opaque_code: bool,
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.obstacle)?;
        if self.hangs_on_opaque_code {
            return f.write_str(
                "; the two have different opaque instructions, whose meaning is not known",
            );
        } else if self.needs_z3 && super::smt::HAS_Z3 {
            f.write_str("; this takes Z3, whose limit is 0")?;
        } else if self.needs_z3 {
            f.write_str("; this takes Z3, and the build has no `z3` feature")?;
        } else if self.too_hard {
            f.write_str("; Z3 reached its resource limit")?;
        }
        if self.inputs_tried > 0 {
            write!(f, "; no difference was found on {} inputs", self.inputs_tried)?;
        }
        if self.depth > 0 {
            write!(f, ", or by unrolling {} branches deep", self.depth)?;
        }
        Ok(())
    }
}
