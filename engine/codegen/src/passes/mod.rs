//! The passes. Each module's `PASS` is its row in the [table](crate::PASSES).

// Generic code.
pub mod legalize;
pub mod lower_switch;
pub mod regbank;
mod wide;

// Instruction selection.
pub mod isel;

// The shape of the graph, and leaving SSA form.
mod phi_edges;
pub mod phi_elim;
pub mod split_edges;
pub mod strong_phi_elim;
pub mod tail_dup;

// Register allocation.
pub mod coalesce;
pub mod regalloc;
pub mod two_address;

// Machine code.
pub mod emit;
pub mod frame;
pub mod layout;
