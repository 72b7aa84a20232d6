//! Tests of the `phizz` command.

mod campaigns;
#[cfg(feature = "faults")]
mod faults;
mod files;
mod subjects;
mod support;
