//! Chooses the thing under test, from the flags or from a case file.

use super::load::Format;
use super::machine_ir::TargetFlags;
use anyhow::{Context, Result};
use phizz::llc::{EndToEnd, PRESETS, PassByPass};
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
pub fn of_file(file: &CaseFile) -> Result<Option<Arc<dyn Subject>>> {
    if file.subject() == EndToEnd::NAME {
        return Ok(Some(Arc::new(EndToEnd::of_file(file)?)));
    }
    if file.subject() == PassByPass::NAME {
        return Ok(Some(Arc::new(PassByPass::of_file(file)?)));
    }
    Ok(named(file.subject()))
}

/// A command is given in quotes, where the shell leaves `~` alone.
fn with_home(command: &str) -> String {
    let home = std::env::home_dir()
        .and_then(|home| Some(shlex::try_quote(home.to_str()?).ok()?.into_owned()));
    match (command.strip_prefix("~/"), home) {
        (Some(rest), Some(home)) => format!("{home}/{rest}"),
        _ => command.to_owned(),
    }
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
    /// Test LLVM: run what this command, such as "llc-22 -O2", compiles
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["subject", "command"])]
    llc: Option<String>,
    /// With --llc: compare the machine IR before and after this pass instead; may be repeated
    #[arg(long, value_name = "NAME", requires = "llc")]
    llc_pass: Vec<String>,
    /// With --llc: add flags that make a pass do more; may be repeated
    #[arg(long, value_name = "NAME", requires = "llc", value_delimiter = ',', value_parser = PRESETS.map(|it| it.0))]
    llc_stress: Vec<String>,
    #[command(flatten)]
    targets: TargetFlags,
}

impl SubjectFlags {
    /// The subject that the flags name, if they name one.
    pub fn chosen(&self) -> Result<Option<Arc<dyn Subject>>> {
        if let Some(line) = &self.command {
            let language =
                if self.format == Some(Format::Ll) { Language::Ll } else { Language::Pz };
            return Ok(Some(Arc::new(Command::new(line, language)?)));
        }
        if let Some(command) = &self.llc {
            let presets =
                PRESETS.iter().filter(|(name, _)| self.llc_stress.iter().any(|it| it == name));
            let command =
                presets.fold(with_home(command), |command, (_, flags)| command + " " + flags);
            return Ok(Some(match &self.llc_pass[..] {
                [] => Arc::new(EndToEnd::new(&command)?),
                passes => Arc::new(PassByPass::new(&command, passes, self.targets.machines()?)?),
            }));
        }
        let Some(name) = &self.subject else { return Ok(None) };
        let names: Vec<String> =
            built_in().iter().map(|subject| subject.name().to_owned()).collect();
        named(name)
            .with_context(|| {
                let hint = phizz::did_you_mean(name, &names);
                format!("there is no subject `{name}`{hint}; there are: {}", names.join(", "))
            })
            .map(Some)
    }

    pub fn or_engine(&self) -> Result<Arc<dyn Subject>> {
        Ok(self.chosen()?.unwrap_or_else(|| Arc::new(Engine)))
    }
}
