//! `phizz reduce`.

use super::artifact::ArtifactFlags;
use super::flags::{PlanFlags, WorkerFlags};
use super::load::{Format, Loaded};
use super::output::{self, counted};
use super::subject::{self, SubjectFlags};
use super::{Status, report};
use anyhow::{Context, Result, bail, ensure};
use phizz::reducer::{Verdict, reduce_module};
use phizz::{Campaign, CaseFile, Given};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .pz or .ll file, or a fuzzer's artifact; it is left as it is
    file: PathBuf,
    /// Keep what this shell command exits with 0 on, in place of a finding. It gets the path of
    /// each candidate as a last argument, or in place of `{}`
    #[arg(long, value_name = "CMD")]
    test: Option<String>,
    /// Where to write the result [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    artifact: ArtifactFlags,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    workers: WorkerFlags,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let campaign = arguments.workers.campaign(arguments.subject.or_engine()?)?;
    if let Some(artifact) = arguments.artifact.read(&arguments.file)? {
        ensure!(
            arguments.test.is_none(),
            "--test takes a .pz or .ll file, and not a fuzzer's artifact"
        );
        let crash = artifact.crash(&arguments.plan, &campaign)?;
        let crash = crash.with_context(|| {
            format!("{} shows no finding, so there is nothing to reduce", arguments.file.display())
        })?;
        output::write_result(arguments.output.as_deref(), &crash.to_string())?;
        return Ok(Status::Held);
    }
    let loaded = Loaded::read_verified(&arguments.file)?;
    let (text, size) = match &arguments.test {
        Some(command) => with_command(command, &loaded, &campaign)?,
        None => with_oracles(arguments, &loaded, campaign)?,
    };
    output::write_result(arguments.output.as_deref(), &text)?;
    let before: usize = loaded.file.module.functions.iter().map(|function| function.size()).sum();
    output::message(format_args!("reduced {} to {size}", counted(before as u64, "instruction")));
    Ok(Status::Held)
}

fn with_oracles(
    arguments: &Arguments,
    loaded: &Loaded,
    mut campaign: Campaign,
) -> Result<(String, usize)> {
    campaign.stop_at_first_finding = true;
    if arguments.subject.chosen()?.is_none() {
        let unknown = || {
            format!(
                "{} is a case for `{}`, which this program does not have",
                loaded.name,
                loaded.file.subject()
            )
        };
        campaign.subject = subject::of_file(&loaded.file)?.with_context(unknown)?;
    }
    let cases = Given {
        plan: arguments.plan.for_file(&loaded.file, &*campaign.subject)?,
        ..Given::new(&loaded.name, loaded.file.clone())
    };
    let summary = report::salvage(campaign.check(cases, |_| {}))?;
    let Some(finding) = summary.findings.first() else {
        bail!("{} shows no finding, so there is nothing to reduce", loaded.name)
    };
    let text = match arguments.output.as_deref().and_then(Format::of) {
        Some(Format::Ll) => phizz::llvm::write(&CaseFile::from(finding.case.clone()).module)?,
        _ => finding.print(None),
    };
    Ok((text, finding.case.function.size()))
}

fn with_command(command: &str, loaded: &Loaded, campaign: &Campaign) -> Result<(String, usize)> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let path = folder.path().join(if loaded.format == Format::Ll {
        "candidate.ll"
    } else {
        "candidate.pz"
    });
    let print = |file: &CaseFile| match loaded.format {
        Format::Pz => Ok(file.print("")),
        Format::Ll => phizz::llvm::write(&file.module),
    };
    let first = print(&loaded.file)?;
    ensure!(
        accepts(command, &path, &first)?,
        "the test does not exit with 0 on {} as phizz prints it",
        loaded.name
    );

    let mut failure = None;
    let reduced = reduce_module(&loaded.file, &mut |candidate| match print(candidate)
        .map(|text| accepts(command, &path, &text))
    {
        _ if campaign.interrupt.load(Relaxed) => Verdict::Stop,
        Ok(Ok(true)) => Verdict::Shows(0),
        Ok(Ok(false)) | Err(_) => Verdict::Lost,
        Ok(Err(error)) => {
            failure = Some(error);
            Verdict::Stop
        }
    });
    failure.inspect(output::error);
    Ok((print(&reduced)?, reduced.module.functions.iter().map(|function| function.size()).sum()))
}

/// The path reaches the shell as a parameter, so nothing in it is read as a command.
fn accepts(command: &str, path: &Path, candidate: &str) -> Result<bool> {
    std::fs::write(path, candidate).with_context(|| format!("cannot write {}", path.display()))?;
    let script = if command.contains("{}") {
        command.replace("{}", "\"$1\"")
    } else {
        format!("{command} \"$1\"")
    };
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &script, "sh"])
        .arg(path)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Ok(shell.status().context("cannot run `sh`")?.success())
}
