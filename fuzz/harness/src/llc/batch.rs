//! Compiles, links and runs many cases at once, and recovers from each one that fails.

use super::diagnostics::Complaint;
use super::modules::{add_trial, driver, linked_name};
use super::step::{Action, Step, Term, explain};
use super::toolchain::{PATIENCE, Toolchain, to_object};
use super::trial::{Performance, Stage, Trial};
use crate::mir::Judge;
use phizz_llvm::Writer;
use phizz_llvm::tools::{Tool, ToolError};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempPath;

/// A run may take this many of the runtime's ticks, which are 20 ms of processor time.
const TICKS: u64 = 5;
const EMULATED_TICKS: u64 = 50;
/// `llc` counts as hung on one case after this much processor time, and a second more for each so
/// many instructions. It usually does a hundred times as many.
const LLC_SECONDS: f64 = 2.0;
const INSTRUCTIONS_PER_SECOND: f64 = 200.0;
/// The others of a batch add less, since a batch that runs out of time is only split.
const BATCHED_INSTRUCTIONS_PER_SECOND: f64 = 5000.0;
/// An `llc` that waits uses no processor time, so it also has this long, times its allowance.
const TIMEOUT_FACTOR: u32 = 30;

/// What came of one case.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// Its code did all that the interpreter did.
    Agrees,
    Differs(Difference),
    /// `llc` did not compile it.
    Fails(Complaint),
    /// It could not be checked, for this reason.
    Skipped(String),
}

#[derive(Clone, Debug)]
pub struct Difference {
    /// The index of the case's input.
    pub input: usize,
    pub expected: String,
    pub actual: String,
}

/// What one thread keeps from one batch to the next.
pub struct Runner {
    pub toolchain: Arc<Toolchain>,
    pub stage: Stage,
    pub judge: Judge,
    pub counters: BTreeMap<&'static str, u64>,
    /// The latest driver and its object. While a case is blamed, only the flags change.
    driver: Option<(String, TempPath)>,
}

impl Runner {
    pub fn new(toolchain: Arc<Toolchain>) -> Self {
        let (stage, judge, counters, driver) = Default::default();
        Self { toolchain, stage, judge, counters, driver }
    }

    pub fn count(&mut self, counter: &'static str, amount: usize) {
        *self.counters.entry(counter).or_default() += amount as u64;
    }

    /// The outcome of one case under `llc`.
    pub fn run_alone(&mut self, llc: &Tool, trial: &Trial<'_>) -> Outcome {
        self.run(llc, &[trial]).remove(0)
    }

    /// The outcome of each case under `llc`. A batch that fails as a whole is split until the
    /// culprit stands alone.
    pub fn run(&mut self, llc: &Tool, trials: &[&Trial<'_>]) -> Vec<Outcome> {
        let (mut outcomes, mut pending) = (Vec::new(), vec![trials]);
        while let Some(some) = pending.pop() {
            let outcome = match self.attempt(llc, some) {
                Ok(found) => {
                    outcomes.extend(found);
                    continue;
                }
                Err(outcome) => *outcome,
            };
            match culprit(some, &outcome) {
                _ if some.len() == 1 => outcomes.push(outcome),
                Some(culprit) => pending.extend([
                    &some[culprit + 1..],
                    &some[culprit..=culprit],
                    &some[..culprit],
                ]),
                None => pending.extend([&some[some.len() / 2..], &some[..some.len() / 2]]),
            }
        }
        outcomes
    }

    /// The outcome of each case, or else the one that some case must have.
    fn attempt(&mut self, llc: &Tool, trials: &[&Trial<'_>]) -> Result<Vec<Outcome>, Box<Outcome>> {
        if trials.is_empty() {
            return Ok(Vec::new());
        }
        let toolchain = Arc::clone(&self.toolchain);
        let object = self.compile(llc, trials)?;
        let unplayable = |trial: &&Trial<'_>| match trial.performances.is_empty() {
            true => Outcome::Skipped(
                "it compiles, but a real process can repeat none of its runs".into(),
            ),
            false => Outcome::Agrees,
        };
        let mut outcomes: Vec<_> = trials.iter().map(unplayable).collect();
        if trials.iter().any(|trial| !trial.performances.is_empty()) {
            let (text, starts) = driver(trials, toolchain.dialect).map_err(skipped)?;
            let driver = self.driver_object(text).map_err(skipped)?;
            let program = toolchain.link([&object, driver]).map_err(skipped)?;
            self.perform(&program, trials, &starts, &mut outcomes).map_err(skipped)?;
        }
        Ok(outcomes)
    }

    /// Only compiles the cases, and only up to the first complaint that is `wanted`.
    pub fn run_to_complaint(
        &mut self,
        llc: &Tool,
        mut trials: &[&Trial<'_>],
        wanted: impl Fn(&Complaint) -> bool,
    ) -> Vec<Outcome> {
        let (mut outcomes, mut count) = (Vec::new(), trials.len());
        while count > 0 {
            let (clean, outcome) = match self.compile(llc, &trials[..count]) {
                Ok(_) => (count - 1, Outcome::Agrees),
                Err(outcome) if count == 1 => (0, *outcome),
                Err(outcome) if let Some(position) = culprit(trials, &outcome) => {
                    (position, *outcome)
                }
                Err(_) => {
                    count /= 2;
                    continue;
                }
            };
            let is_wanted = matches!(&outcome, Outcome::Fails(complaint) if wanted(complaint));
            outcomes.extend(std::iter::repeat_n(Outcome::Agrees, clean).chain([outcome]));
            trials = &trials[clean + 1..];
            count = if is_wanted { 0 } else { trials.len() };
        }
        outcomes
    }

    fn compile(&mut self, llc: &Tool, trials: &[&Trial<'_>]) -> Result<TempPath, Box<Outcome>> {
        let text = cases_text(&self.toolchain, trials).map_err(skipped)?;
        let object = self.toolchain.temporary().map_err(skipped)?;
        let sizes = trials.iter().map(|trial| trial.size() as f64);
        let seconds = LLC_SECONDS
            + sizes.clone().fold(0.0, f64::max) / INSTRUCTIONS_PER_SECOND
            + sizes.sum::<f64>() / BATCHED_INSTRUCTIONS_PER_SECOND;
        let allowance = Duration::from_secs_f64(seconds * self.toolchain.slowness);
        let llc = to_object(llc, &object).allowed(allowance);
        let finished = llc.run(text.as_bytes(), allowance * TIMEOUT_FACTOR).map_err(skipped)?;
        self.count("llc.compilations", 1);
        if !finished.succeeded() {
            return Err(Box::new(Outcome::Fails(Complaint::read(&finished))));
        }
        if self.toolchain.llc.flag("global-isel").is_some() {
            self.count(
                "llc.global-isel-fallbacks",
                finished.errors.matches("used fallback path").count(),
            );
        }
        Ok(object)
    }

    fn driver_object(&mut self, text: String) -> Result<&Path, ToolError> {
        let driver = match self.driver.take() {
            Some(latest) if latest.0 == text => latest,
            _ => {
                let object = self.toolchain.temporary()?;
                to_object(&self.toolchain.plain_llc, &object)
                    .expect_success(text.as_bytes(), PATIENCE)?;
                (text, object)
            }
        };
        Ok(&self.driver.insert(driver).1)
    }

    /// Plays every run. The process ends at the first that differs, and another takes the rest.
    fn perform(
        &mut self,
        program: &Path,
        trials: &[&Trial<'_>],
        starts: &[usize],
        outcomes: &mut [Outcome],
    ) -> Result<(), ToolError> {
        let runs = trials
            .iter()
            .enumerate()
            .flat_map(|(position, trial)| trial.performances.iter().map(move |it| (position, it)));
        let runs: Vec<(usize, &Performance)> = runs.collect();
        // Where each run's steps start, in steps and in bytes.
        let (mut script, mut marks, mut count) = (Vec::new(), Vec::new(), 0);
        for &(position, performance) in &runs {
            marks.push((count, script.len()));
            begin(&self.toolchain, starts[position]).encode(&mut script);
            performance.script.steps.iter().for_each(|step| step.encode(&mut script));
            count += 1 + performance.script.steps.len();
        }
        Step::of(Action::End).encode(&mut script);

        let mut next = 0;
        while let Some(&(first_step, first_byte)) = marks.get(next) {
            let finished = self.toolchain.run(program, &script[first_byte..])?;
            let output = String::from_utf8_lossy(&finished.output);
            if finished.succeeded() && output.trim() == "all steps held" {
                break;
            }
            let report = output.trim().strip_prefix("step ").and_then(|it| it.split_once(": "));
            let report = report.and_then(|(step, text)| {
                Some((step.parse::<usize>().ok()?.checked_add(first_step)?, text))
            });
            let Some((step, report)) = report.filter(|&(step, _)| step < count) else {
                let launcher = self.toolchain.launcher("the compiled code");
                return Err(
                    launcher.unusable(format!("ended with no report: {}", finished.errors.trim()))
                );
            };
            let failed = marks.partition_point(|mark| mark.0 <= step) - 1;
            let (position, performance) = runs[failed];
            next = failed + 1;
            if !trials[position].is_binding(performance, &mut self.stage) {
                self.count("llc.runs-that-depend-on-addresses-or-nans", 1);
                continue;
            }
            let steps = &performance.script.steps[..(step - marks[failed].0).max(1)];
            let [expected, actual] = explain(steps, report, &trials[position].case.symbols);
            outcomes[position] =
                Outcome::Differs(Difference { input: performance.index, expected, actual });
            next = runs.partition_point(|run| run.0 <= position);
        }
        Ok(())
    }
}

/// The position of the case that a complaint names.
fn culprit(trials: &[&Trial<'_>], outcome: &Outcome) -> Option<usize> {
    let Outcome::Fails(Complaint { function: Some(name), .. }) = outcome else { return None };
    (0..trials.len()).find(|&position| {
        let case = &*trials[position].case;
        linked_name(case, case.function.symbol, position) == *name
    })
}

/// The step that starts a run of the case whose addresses start at `start`.
pub fn begin(toolchain: &Toolchain, start: usize) -> Step {
    let mask = if toolchain.emulator.is_some() { EMULATED_TICKS } else { TICKS };
    Step { value: Term::number(start as u64), mask, ..Step::of(Action::Begin) }
}

/// The file that `llc` is given.
pub fn cases_text(
    toolchain: &Toolchain,
    trials: &[&Trial<'_>],
) -> Result<String, phizz_llvm::WriteError> {
    let mut writer = Writer::new(toolchain.dialect);
    trials
        .iter()
        .enumerate()
        .try_for_each(|(position, trial)| add_trial(&mut writer, trial, position))?;
    Ok(writer.finish())
}

fn skipped(problem: impl ToString) -> Box<Outcome> {
    Box::new(Outcome::Skipped(problem.to_string()))
}
