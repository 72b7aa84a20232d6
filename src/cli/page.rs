//! `phizz report`.

use super::flags::{PlanFlags, WorkerFlags};
use super::load::Loaded;
use super::subject::{self, SubjectFlags};
use super::{Status, output};
use anyhow::{Context, Result, bail};
use phizz::Given;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .pz or .ll file, such as a saved finding
    file: PathBuf,
    /// Where to write the page [default: standard output]
    #[arg(short, long, value_name = "OUT.html")]
    output: Option<PathBuf>,
    /// The function to show [default: the first with a finding, or else the file's entry]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    workers: WorkerFlags,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let loaded = Loaded::read_verified(&arguments.file)?;
    let (name, file) = (&loaded.name, &loaded.file);
    let entry = arguments.entry.as_deref().map(|entry| entry.trim_start_matches('@'));
    let is_wanted =
        |function: &str| entry.map_or(file.module.functions.is_empty(), |entry| entry == function);
    if let Some(skipped) = loaded.skipped.iter().find(|skipped| is_wanted(&skipped.function)) {
        bail!("{name}: skipped {skipped}");
    }
    let subject = match arguments.subject.chosen()? {
        None => subject::of_file(file)?,
        chosen => chosen,
    };
    let subject = subject.with_context(|| {
        format!(
            "{name} is a case for `{}`; name the subject with a flag such as --command",
            file.subject()
        )
    })?;
    let given =
        Given { plan: arguments.plan.for_file(file, &*subject)?, ..Given::new(name, file.clone()) };
    let page = arguments.workers.campaign(subject)?.report(&given, entry)?;
    output::write_result(arguments.output.as_deref(), &page)?;
    Ok(Status::Held)
}
