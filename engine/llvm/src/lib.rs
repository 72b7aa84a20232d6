//! Reads and writes LLVM IR text for phizz.

mod read;
pub mod strict;
pub mod tools;
mod write;

pub use read::{FunctionSource, Imported, Omitted, Skipped, read};
pub use write::{Architecture, Dialect, WriteError, Writer, write, write_as};
