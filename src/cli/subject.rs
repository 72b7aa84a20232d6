//! Chooses the thing under test, from the flags or from a case file.

use anyhow::{Context, Result};
use phizz::{CaseFile, Engine, Subject};
use std::sync::Arc;

/// The subjects that a name is enough for.
fn built_in() -> Vec<Arc<dyn Subject>> {
    vec![Arc::new(Engine)]
}

fn named(name: &str) -> Option<Arc<dyn Subject>> {
    built_in().into_iter().find(|subject| subject.name() == name)
}

/// The subject that `file` was saved for, unless it lives in a program of the user's.
pub fn of_file(file: &CaseFile) -> Option<Arc<dyn Subject>> {
    named(file.subject())
}

#[derive(clap::Args)]
pub struct SubjectFlags {
    /// The thing under test [default: the one that a case file names, or else our engine]
    #[arg(long, value_name = "NAME")]
    subject: Option<String>,
}

impl SubjectFlags {
    /// The subject that the flags name, if they name one.
    pub fn chosen(&self) -> Result<Option<Arc<dyn Subject>>> {
        let Some(name) = &self.subject else { return Ok(None) };
        let names: Vec<String> =
            built_in().iter().map(|subject| subject.name().to_owned()).collect();
        named(name)
            .with_context(|| {
                format!("there is no subject `{name}`; there are: {}", names.join(", "))
            })
            .map(Some)
    }

    pub fn or_engine(&self) -> Result<Arc<dyn Subject>> {
        Ok(self.chosen()?.unwrap_or_else(|| Arc::new(Engine)))
    }
}
