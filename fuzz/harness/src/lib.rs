//! The generator, campaign and reducer of phizz.
//!
//! A [`Checker`] takes one [`Case`] through the passes of a [`Subject`], and blames the first after
//! which an oracle objects. A [`Campaign`] does that for many cases, and reduces each [`Finding`].

mod campaign;
mod case;
mod case_file;
mod check;
mod distiller;
mod failure;
mod faults;
mod finding;
pub mod generator;
pub mod llc;
pub mod mir;
pub mod mutator;
pub mod proofs;
pub mod reducer;
mod report;
pub mod shapes;
mod store;
mod subject;
mod suggestion;
pub mod targets;
mod tester;
pub mod whole_file;

pub use campaign::*;
pub use case::*;
pub use case_file::*;
pub use check::*;
pub use distiller::*;
pub use failure::*;
pub use faults::*;
pub use finding::*;
pub use report::*;
pub use store::*;
pub use subject::*;
pub use suggestion::*;
pub use tester::*;
