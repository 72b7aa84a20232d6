//! Reads and writes LLVM IR text for phizz.

mod read;

pub use read::{FunctionSource, Imported, Omitted, Promises, Skipped, read};
