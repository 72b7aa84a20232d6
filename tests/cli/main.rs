//! Tests of the `phizz` command.

mod campaigns;
#[cfg(feature = "faults")]
mod drawings;
mod faults;
mod files;
mod help;
mod reports;
mod subjects;
mod support;
