//! Tests of the `phizz` command.

mod campaigns;
#[cfg(feature = "faults")]
mod drawings;
mod faults;
mod files;
mod help;
#[cfg(target_os = "linux")]
mod llc;
mod help;
mod machine_ir;
mod objects;
mod reports;
mod signatures;
mod subjects;
mod support;
