//! Reads and writes LLVM IR text for phizz.

pub mod mir;
mod read;
pub mod strict;
pub mod tools;
mod write;

pub use read::{
    BodyReader, FunctionSource, Imported, Omitted, Skipped, Stream, read, read_for_object,
    read_in_parallel,
};
pub use write::{Architecture, Dialect, WriteError, Writer, write, write_as};
