//! Chooses the thing under test, from the flags or from a case file.

use super::load::Format;
use anyhow::{Context, Result};
use phizz::{CaseFile, Command, Engine, Language, Regalloc2, Subject};
use std::sync::Arc;

/// The subjects that a name is enough for.
fn built_in() -> Vec<Arc<dyn Subject>> {
    vec![Arc::new(Engine), Arc::new(Regalloc2::default())]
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
    /// The thing under test: phizz or regalloc2 [default: the one that a case file names, or phizz]
    #[arg(long, value_name = "NAME")]
    subject: Option<String>,
    /// Test this shell command, which reads a module on standard input and writes it transformed
    #[arg(long, value_name = "COMMAND", conflicts_with = "subject")]
    command: Option<String>,
    /// The text that --command reads and writes [default: pz]
    #[arg(long, requires = "command")]
    format: Option<Format>,
}

impl SubjectFlags {
    /// The subject that the flags name, if they name one.
    pub fn chosen(&self) -> Result<Option<Arc<dyn Subject>>> {
        if let Some(line) = &self.command {
            let language =
                if self.format == Some(Format::Ll) { Language::Ll } else { Language::Pz };
            return Ok(Some(Arc::new(Command::new(line, language)?)));
        }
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
