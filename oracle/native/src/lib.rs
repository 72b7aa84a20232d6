//! Runs machine code on the processor, in a worker process. `docs/native.md` says what is checked.
//!
//! The interpreter runs the source first. Its trace becomes a *script*: what to put in registers
//! and memory, when to let the code run, and what must be there when it next calls out or ends.
//! The worker plays the script, and reports the first step that fails.

mod check;
mod link;
mod objects;
mod portability;
mod program;
mod protocol;
mod record;
mod script;
mod values;
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux")), path = "no_worker.rs")]
mod worker;

pub use check::{Difference, Native, Runs};
pub use link::Compiled;
pub use program::{Call, Outcome, run_program};
pub use worker::IS_SUPPORTED;

/// Why code was not run, or why its run says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case", prefix = "native.skipped.")]
pub enum Skip {
    /// This is not x86-64 Linux.
    #[error("native execution needs x86-64 Linux")]
    OtherHost,
    /// The system refused the memory or the process.
    #[error("the worker process could not be started")]
    NoWorker,
    /// The code, its data, its stack or its script does not fit.
    #[error("it is too large for the worker process")]
    TooLarge,
    /// The interpreter invents such memory at any address, which no process can.
    #[error("it uses memory or code that belongs to no symbol or stack object")]
    UnknownMemory,
    /// The interpreter gives it a meaning that the processor does not.
    #[error("it has an instruction that only the interpreter can run")]
    InventedMeaning,
    /// The run has undefined behaviour or runs out of fuel before it shows anything.
    #[error("it shows nothing that could be compared")]
    NothingShown,
    /// What it does may hang on where its objects are, or on the bits of a NaN.
    #[error("it looks at an address or at the bits of a NaN")]
    NotPortable,
    /// A third float comes back there, and a script sees only the other registers.
    #[error("it returns a value on the x87 stack")]
    X87Result,
}

impl Skip {
    /// The name under which a campaign counts it.
    pub fn counter(self) -> &'static str {
        self.into()
    }
}
