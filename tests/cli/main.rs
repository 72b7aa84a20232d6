//! Tests of the `phizz` command.

mod bad_input;
mod browser;
mod campaigns;
mod drawings;
#[cfg(feature = "faults")]
mod faults;
mod files;
mod help;
#[cfg(target_os = "linux")]
mod llc;
mod machine_ir;
mod manual;
mod objects;
mod proofs;
mod reports;
mod signatures;
mod subjects;
mod support;
#[cfg(target_os = "linux")]
mod writing;
