//! Tests of the `phizz` command.

mod campaigns;
mod drawings;
#[cfg(feature = "faults")]
mod faults;
mod files;
mod help;
#[cfg(target_os = "linux")]
mod llc;
mod machine_ir;
mod objects;
mod proofs;
mod reports;
mod signatures;
mod subjects;
mod support;
