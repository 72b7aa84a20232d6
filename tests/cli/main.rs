//! Tests of the `phizz` command.

mod campaigns;
#[cfg(feature = "faults")]
mod drawings;
mod faults;
mod files;
mod subjects;
mod support;
