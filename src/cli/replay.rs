//! `phizz replay`.

use super::artifact::ArtifactFlags;
use super::flags::{PlanFlags, WorkerFlags};
use super::load::Loaded;
use super::output::{self, counted};
use super::subject::{self, SubjectFlags};
use super::{Status, report};
use anyhow::{Context, Result, ensure};
use phizz::targets::Crash;
use phizz::{Campaign, Replayed};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Arguments {
    /// Case files, fuzzers' artifacts, or folders of them
    #[arg(value_name = "PATH", default_value = "corpus")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    artifact: ArtifactFlags,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    workers: WorkerFlags,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let campaign = arguments.workers.campaign(arguments.subject.or_engine()?)?;
    let files = arguments.artifact.files(&arguments.paths)?;
    ensure!(!files.is_empty(), "there is no .pz or .ll file to replay");
    let (mut findings, mut failed, mut skipped, mut status) =
        (Vec::new(), Vec::new(), Vec::new(), Status::Held);
    let tell = |text: String| output::tell(arguments.json, text);
    for path in &files {
        let name = path.display().to_string();
        let Ok(replayed) = replay(arguments, &campaign, path).inspect_err(output::error) else {
            status = Status::BadInput;
            failed.push(name);
            continue;
        };
        replayed.surprises.iter().try_for_each(|surprise| tell(format!("{name}: {surprise}")))?;
        if !replayed.skipped.is_empty() {
            let reason = replayed.skipped.join("; ");
            tell(format!("{name}: skipped: {reason}"))?;
            skipped.push(json!({ "file": name, "reason": reason }));
        }
        failed.extend(replayed.failed().then(|| name.clone()));
        for mut finding in replayed.findings.into_iter().filter(|finding| !finding.known) {
            tell(format!("{name}: {}", report::finding(&finding)))?;
            finding.file = Some(path.clone());
            findings.push(finding);
        }
    }
    if arguments.json {
        output::json(
            &json!({ "cases": files.len(), "failed": failed, "skipped": skipped, "findings": report::findings_json(&findings) }),
        )?;
    } else {
        output::line(format_args!(
            "replayed {}: {} failed, {} skipped",
            counted(files.len() as u64, "case"),
            failed.len(),
            skipped.len()
        ))?;
    }
    Ok(status.max(Status::of(!failed.is_empty(), !skipped.is_empty())))
}

fn replay(arguments: &Arguments, campaign: &Campaign, path: &Path) -> Result<Replayed> {
    if let Some(artifact) = arguments.artifact.read(path)? {
        return Ok(match artifact.crash(&arguments.plan, campaign)? {
            Some(Crash::Finding(finding)) => {
                Replayed { findings: vec![*finding], ..Replayed::default() }
            }
            crash => Replayed {
                surprises: crash.iter().map(ToString::to_string).collect(),
                ..Replayed::default()
            },
        });
    }
    let (mut loaded, mut campaign) = (Loaded::read_verified(path)?, campaign.clone());
    if loaded.file.subject() != campaign.subject.name() {
        campaign.subject = subject::of_file(&loaded.file)
            .with_context(|| loaded.name.clone())?
            .unwrap_or(campaign.subject);
    }
    if loaded.file.subject() == campaign.subject.name() {
        let file = Arc::make_mut(&mut loaded.file);
        file.plan = arguments
            .plan
            .over(&file.plan, &*campaign.subject)
            .with_context(|| loaded.name.clone())?;
    }
    let mut replayed =
        campaign.replay(&loaded.name, &loaded.file).with_context(|| loaded.name.clone())?;
    replayed.skipped.extend(loaded.skipped.iter().map(ToString::to_string));
    Ok(replayed)
}
