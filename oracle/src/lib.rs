//! The oracles that judge each pass.
//!
//! They depend on the IR alone, and compute their own dominators and liveness, so that one
//! mistake cannot hide in both a pass and its judge.

mod analysis;
pub mod interpreter;
pub mod prover;
pub mod verifier;
