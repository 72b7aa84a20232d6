//! Checks many cases on many threads, and hands back each distinct finding reduced.
//!
//! Cases are numbered, and each depends on its number alone. Threads take them in batches, and the
//! batches are merged in order, so the outcome does not depend on how many threads there are.

mod cases;
mod replay;
mod summary;
mod worker;

pub(crate) use cases::Workbench;
pub use cases::{Generated, Given, Shard};
pub use replay::Replayed;
pub use summary::{PassTally, Skipped, Summary, Tally};

use crate::proofs::Proofs;
use crate::{Checks, Finding, Guard, Identity, PlanError, StoreError, Subject};
use cases::Cases;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use worker::{Batch, Schedule};

/// How often progress is reported, at least.
const TICK: Duration = Duration::from_millis(50);

/// A subject that works in batches starts programs for each, which takes larger ones to pay for.
const PREVIEWED_BATCH_SCALE: u64 = 4;

/// Why a campaign could not run to its end.
#[derive(Debug, thiserror::Error)]
pub enum CampaignError {
    /// The subject has no such pass or option.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// A finding could not be saved. The summary still holds it.
    #[error("a finding could not be saved")]
    Store {
        /// What went wrong.
        source: StoreError,
        /// What the campaign had found by then.
        summary: Box<Summary>,
    },
}

/// How to check a subject on many cases. Set the fields that matter, then [run](Campaign::fuzz) it.
#[derive(Clone)]
pub struct Campaign {
    /// The thing under test.
    pub subject: Arc<dyn Subject>,
    /// The checks that every case gets. Some get the metamorphic ones in any event.
    pub checks: Checks,
    /// If set, each pass is also proved on each case.
    pub proofs: Option<Proofs>,
    /// How many threads check cases. The default is one for each core.
    pub jobs: NonZeroUsize,
    /// When to stop, even if cases are left.
    pub time_limit: Option<Duration>,
    /// Whether to stop at the first finding that is not known.
    pub stop_at_first_finding: bool,
    /// How long one pass may take before it counts as hung.
    pub pass_timeout: Duration,
    /// Whether findings are reduced. They are by default.
    pub reduce: bool,
    /// The folder that findings are saved in.
    pub out: Option<PathBuf>,
    /// Findings that are only counted, and neither reduced nor saved.
    pub known: Vec<Identity>,
    /// Another thread sets this to end the campaign. What it has found is kept.
    pub interrupt: Arc<AtomicBool>,
}

impl Campaign {
    /// A campaign against `subject` that saves nothing.
    pub fn new(subject: impl Subject) -> Self {
        Self::against(Arc::new(subject))
    }

    /// The same, for a subject that is chosen at run time.
    pub fn against(subject: Arc<dyn Subject>) -> Self {
        Self {
            proofs: subject.makes_proofs().then(Proofs::default),
            subject,
            checks: Checks::default(),
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            time_limit: None,
            stop_at_first_finding: false,
            pass_timeout: Guard::DEFAULT_TIMEOUT,
            reduce: true,
            out: None,
            known: Vec::new(),
            interrupt: Arc::default(),
        }
    }

    /// Checks generated cases. `progress` is called many times a second.
    pub fn fuzz(
        &self,
        cases: Generated,
        progress: impl FnMut(&Summary),
    ) -> Result<Summary, CampaignError> {
        self.subject.validate(&cases.plan)?;
        self.run(Arc::new(cases), progress)
    }

    /// Checks each function of a well-formed module.
    pub fn check(
        &self,
        cases: Given,
        progress: impl FnMut(&Summary),
    ) -> Result<Summary, CampaignError> {
        self.subject.validate(&cases.plan)?;
        self.run(Arc::new(cases), progress)
    }

    fn run(
        &self,
        cases: Arc<dyn Cases>,
        mut progress: impl FnMut(&Summary),
    ) -> Result<Summary, CampaignError> {
        let start = Instant::now();
        let deadline = self.time_limit.and_then(|limit| start.checked_add(limit));
        let mut schedule = Schedule::new(
            Arc::clone(&cases),
            self.checks,
            self.proofs.clone(),
            deadline,
            Arc::clone(&self.interrupt),
        );
        if self.subject.works_in_batches() {
            schedule.batch_scale = PREVIEWED_BATCH_SCALE;
        }
        let schedule = Arc::new(schedule);
        let mut merger = Merger {
            campaign: self,
            cases: &*cases,
            guard: self.guard(),
            summary: Summary::default(),
            visited: FxHashSet::default(),
            error: None,
        };
        std::thread::scope(|scope| {
            let (sender, batches) = mpsc::channel();
            for _ in 0..self.jobs.get() {
                let (schedule, sender) = (&schedule, sender.clone());
                scope.spawn(move || worker::work(schedule, self.guard(), &sender));
            }
            drop(sender);

            let (mut waiting, mut next, mut going) = (BTreeMap::<u64, Batch>::new(), 0, true);
            loop {
                match batches.recv_timeout(TICK) {
                    Ok((number, batch)) => waiting.extend(going.then_some((number, batch))),
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                }
                while let Some(batch) = waiting.remove(&next).filter(|_| going) {
                    going = merger.merge(batch, &schedule);
                    next += 1;
                }
                merger.summary.elapsed = start.elapsed();
                progress(&merger.summary);
            }
        });

        let Merger { mut summary, error, visited, .. } = merger;
        let given = (0..)
            .map_while(|position| cases.number(position))
            .map_while(|number| Some((number, cases.given_name(number)?)));
        for (_, function) in given.filter(|(number, _)| !visited.contains(number)) {
            summary.skipped.push(Skipped {
                function: function.to_owned(),
                reason: "the run ended first".to_owned(),
            });
        }
        summary.elapsed = start.elapsed();
        summary.interrupted = self.interrupt.load(Relaxed);
        match error {
            Some(source) => Err(CampaignError::Store { source, summary: Box::new(summary) }),
            None => Ok(summary),
        }
    }

    /// Saves `finding` and its page, if there is a folder for them.
    pub(crate) fn keep(&self, finding: &mut Finding) -> Result<(), StoreError> {
        let Some(out) = &self.out else { return Ok(()) };
        finding.save(out)?;
        finding.attach(self.subject.attachments(finding))?;
        self.save_page(finding)
    }

    pub(crate) fn guard(&self) -> Guard {
        Guard::new(Arc::clone(&self.subject), self.pass_timeout)
    }
}

/// Folds batches into the summary, and reduces and saves each finding when it is first seen.
struct Merger<'a> {
    campaign: &'a Campaign,
    cases: &'a dyn Cases,
    guard: Guard,
    summary: Summary,
    /// The given functions that have been dealt with.
    visited: FxHashSet<u64>,
    error: Option<StoreError>,
}

impl Merger<'_> {
    /// Says whether the campaign goes on.
    fn merge(&mut self, batch: Batch, schedule: &Schedule) -> bool {
        let campaign = self.campaign;
        self.summary.tally += batch.tally;
        self.visited.extend(batch.visited);
        self.summary.skipped.extend(batch.skipped);
        for failed in batch.failures {
            let identity = &failed.failure.identity;
            if self.summary.count_again(identity, failed.count) {
                continue;
            }
            let known = campaign.known.contains(identity);
            // A pass that spins keeps its core until the process ends.
            let is_last = (campaign.stop_at_first_finding && !known) || failed.spins;
            if is_last {
                schedule.stop();
            }
            let mut finding = Finding::new(
                &*campaign.subject,
                failed.case,
                *failed.failure,
                self.cases.origin(failed.number),
            );
            (finding.number, finding.count, finding.known) = (failed.number, failed.count, known);
            if !known {
                if campaign.reduce {
                    finding.reduce(&mut self.guard, failed.checks, &campaign.interrupt);
                }
                self.error = campaign.keep(&mut finding).err();
            }
            self.summary.findings.push(finding);
            if is_last || self.error.is_some() {
                schedule.stop();
                return false;
            }
        }
        true
    }
}
