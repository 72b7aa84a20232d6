//! Reads and writes LLVM IR text for phizz.
