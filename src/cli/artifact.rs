//! The files of raw bytes that libFuzzer and honggfuzz leave.

use super::flags::PlanFlags;
use super::load::{files_under, is_case};
use anyhow::{Context, Result};
use phizz::targets::{Crash, Runner, Target};
use phizz::{Campaign, Case, Engine, Plan};
use std::path::{Path, PathBuf};
use strum::IntoEnumIterator;

/// How libFuzzer's names for its artifacts start.
const PREFIXES: [&str; 6] =
    ["crash-", "timeout-", "oom-", "leak-", "slow-unit-", "minimized-from-"];

#[derive(clap::Args)]
pub struct ArtifactFlags {
    /// Read each file as an input of this fuzz target [default: the one that its folder is named after]
    #[arg(long, value_name = "NAME", value_parser = target)]
    target: Option<Target>,
}

/// An input of a fuzz target.
pub struct Artifact {
    bytes: Vec<u8>,
    /// The targets that it may be for.
    targets: Vec<Target>,
}

impl ArtifactFlags {
    /// The case files and artifacts that `paths` name or hold.
    pub fn files(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let wanted = |file: &Path| is_case(file) || !self.targets(file).is_empty();
        Ok(paths.iter().map(|path| files_under(path, wanted)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The file at `path`, if it is an artifact.
    pub fn read(&self, path: &Path) -> Result<Option<Artifact>> {
        let targets = self.targets(path);
        if targets.is_empty() {
            return Ok(None);
        }
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Some(Artifact { bytes, targets }))
    }

    /// An artifact that was moved out of its target's folder is tried on every target.
    fn targets(&self, path: &Path) -> Vec<Target> {
        let extension = path.extension().and_then(|extension| extension.to_str());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let of_folder = path
            .ancestors()
            .skip(1)
            .take(2)
            .find_map(|folder| folder.file_name()?.to_str()?.parse().ok());
        match (self.target, extension, of_folder) {
            (Some(target), ..) | (_, None | Some("fuzz" | "cov"), Some(target)) => vec![target],
            (_, Some("fuzz"), _) => Target::iter().collect(),
            (_, None, _) if PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
                Target::iter().collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Artifact {
    /// What is wrong with it, reduced.
    pub fn crash(&self, flags: &PlanFlags, campaign: &Campaign) -> Result<Option<Crash>> {
        let mut runners = self.runners(&flags.over(&Plan::default(), &Engine)?, campaign)?;
        Ok(runners.iter_mut().find_map(|runner| runner.run(&self.bytes).err()))
    }

    /// The cases that it stands for.
    pub fn cases(&self, campaign: &Campaign) -> Result<Vec<Case>> {
        Ok(self
            .runners(&Plan::default(), campaign)?
            .iter_mut()
            .flat_map(|runner| runner.cases(&self.bytes))
            .collect())
    }

    fn runners(&self, wanted: &Plan, campaign: &Campaign) -> Result<Vec<Runner>> {
        self.targets
            .iter()
            .map(|&target| Ok(Runner::new(target, wanted.clone(), campaign.pass_timeout)?))
            .collect()
    }
}

fn target(name: &str) -> Result<Target, String> {
    let names: Vec<String> = Target::iter().map(|target| target.to_string()).collect();
    name.parse().map_err(|_| format!("the targets are {}", names.join(", ")))
}
