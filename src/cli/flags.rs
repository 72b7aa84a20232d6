//! The flags that several commands share.

use super::load::{Loaded, case_files};
use super::output;
use super::proofs::SolverFlags;
use anyhow::{Context, Result, ensure};
use phizz::generator::{Features, Settings};
use phizz::{Campaign, CaseFile, Guard, Plan, Shard, Subject, Summary, did_you_mean};
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const MAX_JOBS: u64 = 1024;
const MAX_SIZE: u64 = 1_000_000;

#[derive(clap::Args)]
pub struct PlanFlags {
    /// Run these passes, in this order, in place of the default
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub passes: Vec<String>,
    /// Set an option of a pass; `phizz passes` lists them
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = option)]
    options: Vec<(String, String)>,
    /// Allocate only this many registers of each bank; short for `--option regs=N`
    #[arg(long, value_name = "N")]
    regs: Option<std::num::NonZeroU8>,
    /// Inject this fault into its pass; it takes a build with the `faults` feature
    #[arg(long, value_name = "NAME")]
    fault: Option<String>,
}

impl PlanFlags {
    /// `base`, with what the flags say in place of what it says.
    pub fn over(&self, base: &Plan, subject: &dyn Subject) -> Result<Plan> {
        let mut own = Plan::new(self.passes.iter().map(|pass| pass.trim().to_owned()));
        own.options.extend(
            self.options.iter().map(|(name, value)| (name.clone().into(), value.clone().into())),
        );
        own.options.extend(self.regs.map(|regs| ("regs".into(), regs.to_string().into())));
        let plan =
            self.fault.iter().fold(base.overridden_by(&own), |plan, fault| plan.with_fault(fault));
        subject.validate(&plan)?;
        Ok(plan)
    }

    /// The plan for `file`. Another subject's passes and options mean nothing to this one.
    pub fn for_file(&self, file: &CaseFile, subject: &dyn Subject) -> Result<Plan> {
        let is_own = file.subject() == subject.name();
        self.over(&if is_own { file.plan.clone() } else { Plan::default() }, subject)
    }
}

#[derive(clap::Args)]
pub struct GeneratorFlags {
    /// The mean number of instructions in a case
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=MAX_SIZE))]
    size: u64,
    /// Do not generate these features, such as `floats,asm-goto`
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = feature)]
    without: Vec<Features>,
}

impl GeneratorFlags {
    pub fn settings(&self) -> Settings {
        Settings {
            size: self.size as usize,
            features: !Features::from_iter(self.without.iter().copied()),
        }
    }
}

#[derive(clap::Args)]
pub struct WorkerFlags {
    /// How many threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_JOBS))]
    jobs: Option<u64>,
    /// How long one pass may take before it counts as hung [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pass_timeout: Option<Duration>,
}

impl WorkerFlags {
    pub fn jobs(&self) -> Option<NonZeroUsize> {
        self.jobs.and_then(|jobs| NonZeroUsize::new(jobs as usize))
    }

    /// A campaign that the first Ctrl-C ends cleanly, and the second at once.
    pub fn campaign(&self, subject: Arc<dyn Subject>) -> Result<Campaign> {
        let mut campaign = Campaign::against(subject);
        campaign.jobs = self.jobs().unwrap_or(campaign.jobs);
        campaign.pass_timeout = self.pass_timeout.unwrap_or(Guard::DEFAULT_TIMEOUT);
        let interrupt = Arc::clone(&campaign.interrupt);
        let mut first: Option<std::time::Instant> = None;
        ctrlc::set_handler(move || {
            interrupt.store(true, Relaxed);
            // `timeout` and the like send one signal twice over, to the process and to its group.
            if first.get_or_insert_with(std::time::Instant::now).elapsed()
                > Duration::from_millis(200)
            {
                std::process::exit(130);
            }
        })
        .context("cannot catch Ctrl-C")?;
        Ok(campaign)
    }
}

#[derive(clap::Args)]
pub struct CampaignFlags {
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time: Option<Duration>,
    /// Check only share I of N disjoint shares, counted from 0 or from 1
    #[arg(long, value_name = "I/N", default_value = "0/1", hide_default_value = true, value_parser = shard)]
    pub shard: Shard,
    /// Also prove each pass right, for all inputs and all loop counts
    #[arg(long)]
    prove: bool,
    #[command(flatten)]
    solver: SolverFlags,
    /// Stop at the first new finding
    #[arg(long)]
    fail_fast: bool,
    /// Save findings as they are found, without reducing them
    #[arg(long)]
    no_reduce: bool,
    /// Where findings go; nothing there is overwritten [default: findings]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the page that lists findings and coverage here [default: in --out, after a finding]
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    /// Findings that match a case in this folder are counted, but do not fail the run
    #[arg(long, value_name = "DIR")]
    known: Vec<PathBuf>,
    #[command(flatten)]
    workers: WorkerFlags,
    /// Print one JSON object on standard output
    #[arg(long)]
    pub json: bool,
}

impl CampaignFlags {
    fn out(&self) -> &Path {
        self.out.as_deref().unwrap_or(Path::new("findings"))
    }

    /// Writes the campaign's index page, if there is a reason to.
    pub fn write_index(&self, summary: &Summary, title: &str) -> Result<()> {
        if let Some(path) = &self.index {
            output::write_result(Some(path), &summary.index_page(title, path))?;
        } else if summary.new_findings().any(|finding| finding.file.is_some()) {
            let path = summary.save_index_page(title, self.out())?;
            output::message(format_args!("findings and coverage: {}", path.display()));
        }
        Ok(())
    }

    pub fn campaign(&self, subject: Arc<dyn Subject>) -> Result<Campaign> {
        // A run may take all night, and should not find this out at its end.
        self.out.as_deref().map_or(Ok(()), output::require_writable)?;
        let mut campaign = self.workers.campaign(subject)?;
        // Only a case that still fails stands for a finding, so that a fixed bug hides nothing.
        let mut known = Vec::new();
        for folder in &self.known {
            for path in case_files(folder)? {
                let loaded = Loaded::read_verified(&path)?;
                let replayed = campaign
                    .replay(&loaded.name, &loaded.file)
                    .with_context(|| loaded.name.clone())?;
                known.extend(replayed.findings.into_iter().map(|finding| finding.failure.identity));
            }
        }
        campaign.known = known;
        ensure!(
            self.prove || !self.solver.are_given(),
            "--emit-smt and --z3-limit go with --prove"
        );
        campaign.proofs = self.prove.then(|| self.solver.proofs()).transpose()?.or(campaign.proofs);
        campaign.time_limit = self.time;
        campaign.reduce = !self.no_reduce;
        campaign.stop_at_first_finding = self.fail_fast;
        campaign.out = Some(self.out().to_owned());
        Ok(campaign)
    }
}

/// A seed that is new on every run, and short enough to type.
pub fn fresh_seed() -> u64 {
    RandomState::new().hash_one(()) >> 32
}

fn option(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("expected NAME=VALUE")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("expected a number of seconds above zero")
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    let shard = text
        .split_once('/')
        .and_then(|(index, count)| Shard::new(index.parse().ok()?, count.parse().ok()?));
    shard.ok_or("expected I/N, where N is at least 1 and I is at most N")
}

fn feature(text: &str) -> Result<Features, String> {
    Features::from_name(&text.to_uppercase().replace('-', "_")).ok_or_else(|| {
        let names: Vec<String> = Features::all()
            .iter_names()
            .map(|(name, _)| name.to_lowercase().replace('_', "-"))
            .collect();
        format!(
            "no such feature{}; the features are {}",
            did_you_mean(text, &names),
            names.join(", ")
        )
    })
}
