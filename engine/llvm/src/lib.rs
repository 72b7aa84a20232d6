//! Reads and writes LLVM IR text for phizz.

mod read;
pub mod strict;

pub use read::{FunctionSource, Imported, Omitted, Skipped, read};
