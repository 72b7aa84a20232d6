//! What one run of a function starts from.

/// The arguments of a run, and the world around it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Input {
    /// The leading arguments, each cut to its parameter's width. The rest are invented.
    pub arguments: Vec<u128>,
    /// Decides every invented value that is not chosen below. An even seed gives random bits,
    /// and an odd one mostly small numbers.
    pub seed: u64,
    /// Invented values that were chosen instead. A later choice overrides an earlier one.
    pub choices: Vec<(Origin, u64)>,
}

/// Where in the world an invented 64-bit word comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The argument with this index.
    Argument(u32),
    /// An aligned word of memory that the function has not written.
    Memory {
        /// How many times outside code had changed memory before.
        epoch: u32,
        /// Its address, or for a variable a hash of the name plus the offset.
        address: u64,
    },
    /// A result of an outside call, or of another event.
    Result {
        /// How many events came before.
        event: u32,
        /// Which result.
        index: u32,
    },
    /// Whether an outside call unwinds: it does if the word is chosen to be 1.
    Unwinds {
        /// How many events came before.
        event: u32,
    },
}

impl Input {
    /// A run with these arguments, in the world of seed 0.
    pub fn with_arguments(arguments: impl Into<Vec<u128>>) -> Self {
        Self { arguments: arguments.into(), ..Self::default() }
    }
}
