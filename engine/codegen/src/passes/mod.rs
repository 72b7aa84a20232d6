//! The passes. Each module's `PASS` is its row in the [table](crate::PASSES).

// Generic code.

// Instruction selection.

// The shape of the graph, and leaving SSA form.
pub mod split_edges;

// Register allocation.

// Machine code.
