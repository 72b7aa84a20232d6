//! Tests of the harness through its public interface.

mod campaign;
mod case_files;
mod checker;
mod corpus;
mod engine;
#[cfg(feature = "faults")]
mod faults;
mod mutator;
mod processor;
mod proofs;
mod properties;
mod quality;
mod reducer;
mod reports;
mod support;
mod tester;
