//! The short way to put a pass under test.

use crate::generator::{Choices, Features, Generator};
use crate::{
    Campaign, CaseFile, CheckError, Checks, Finding, Generated, Guard, Name, Plan, Subject,
    Summary, UserPass,
};
use phizz_ir::Function;
use phizz_oracle::verifier::Verifier;
use rustc_hash::FxBuildHasher;
use std::fmt;
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

/// More than the generator takes for the style of a case, and for each instruction.
const HEADER_BYTES: usize = 256;
const BYTES_PER_INSTRUCTION: usize = 32;

/// Checks one subject on generated functions: many at once in a test, or one for each input of a
/// property test or a fuzzer. Panics and hangs are caught, and a finding comes back reduced.
///
/// ```
/// use phizz_harness::{Tester, generator::Features};
/// use phizz_ir::{Function, Op, Opcode};
///
/// fn commute(function: &mut Function) {
///     for inst in function.all_insts().collect::<Vec<_>>() {
///         if matches!(function.opcode(inst), Opcode::Op(Op::Add | Op::Sub)) {
///             function.inputs_mut(inst).swap(0, 1);
///         }
///     }
/// }
///
/// let tester = Tester::pass("commute", commute).features(Features::LOOPS | Features::MEMORY);
/// let rejection = tester.run(1000).unwrap_err();
/// assert!(rejection.to_string().contains("miscompile in commute"));
/// ```
pub struct Tester {
    /// The threads, the time limits and the known findings.
    pub campaign: Campaign,
    cases: Generated,
    /// What earlier calls of `run_bytes` have finished with.
    idle: Mutex<Vec<(Guard, Generator)>>,
}

/// Why a test did not pass. `Debug` shows what `Display` does, so that `unwrap` and `?` print it.
#[derive(thiserror::Error)]
pub enum Rejection {
    /// The subject broke a case.
    #[error("{0}\nThe reduced case:\n\n{file}", file = .0.print(None))]
    Finding(Box<Finding>),
    /// The test could not be made as it was asked for.
    #[error("{0}")]
    Problem(String),
}

impl fmt::Debug for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

fn problem(error: impl fmt::Display) -> Rejection {
    Rejection::Problem(error.to_string())
}

/// `bytes`, and then as many as a case of `size` takes, which follow from them. A fuzzer starts with
/// inputs of a few bytes, and only lengthens them slowly; alone, those describe next to no code.
pub(crate) fn padded(bytes: &[u8], size: usize) -> Vec<u8> {
    let mut stream = Choices::seeded(FxBuildHasher.hash_one(bytes), 0);
    let tail = std::iter::repeat_with(|| stream.word().to_le_bytes()).flatten();
    bytes.iter().copied().chain(tail.take(HEADER_BYTES + BYTES_PER_INSTRUCTION * size)).collect()
}

impl Tester {
    /// A tester for a pass that is a Rust function.
    pub fn pass(
        name: impl Into<Name>,
        pass: impl Fn(&mut Function) + Send + Sync + 'static,
    ) -> Self {
        Self::new(UserPass::new(name, pass))
    }

    /// A tester for any subject. It uses every core, seed 0 and every feature, and saves nothing.
    pub fn new(subject: impl Subject) -> Self {
        let campaign = Campaign { stop_at_first_finding: true, ..Campaign::new(subject) };
        Self { campaign, cases: Generated::new(0, 0), idle: Mutex::default() }
    }

    /// Lets the generator use only these features.
    #[must_use]
    pub fn features(mut self, features: Features) -> Self {
        self.cases.settings.features = features;
        self
    }

    /// Sets the mean number of instructions in a case.
    #[must_use]
    pub fn size(mut self, size: usize) -> Self {
        self.cases.settings.size = size;
        self
    }

    /// Chooses the cases of [`Tester::run`].
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.cases.seed = seed;
        self
    }

    /// Runs only these passes of the subject, in this order.
    #[must_use]
    pub fn passes(mut self, passes: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        self.cases.plan.passes = Plan::new(passes).passes;
        self
    }

    /// Fixes an option of the subject.
    #[must_use]
    pub fn option(mut self, name: impl Into<Name>, value: impl Into<Name>) -> Self {
        self.cases.plan.options.push((name.into(), value.into()));
        self
    }

    /// Adds oracles to the verifier and the interpreter.
    #[must_use]
    pub fn checks(mut self, checks: Checks) -> Self {
        self.campaign.checks = checks;
        self
    }

    /// Saves each finding in `folder`.
    #[must_use]
    pub fn save_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.campaign.out = Some(folder.into());
        self
    }

    /// Checks `count` cases, and stops at the first finding. The outcome is the same on every run.
    pub fn run(&self, count: u64) -> Result<Summary, Rejection> {
        let cases = Generated { count, ..self.cases.clone() };
        let summary = self.campaign.fuzz(cases, |_| {}).map_err(problem)?;
        if let Some(finding) = summary.new_findings().next() {
            return Err(Rejection::Finding(Box::new(finding.clone())));
        }
        match summary.skipped.first() {
            Some(skipped) if summary.tally.cases == 0 => {
                Err(problem(format_args!("every case was skipped: {}", skipped.reason)))
            }
            _ => Ok(summary),
        }
    }

    /// Checks the one case that `bytes` describe. Any bytes describe one of the usual size: they make
    /// its first decisions, and their hash makes the rest.
    pub fn run_bytes(&self, bytes: &[u8]) -> Result<(), Rejection> {
        let (campaign, subject) = (&self.campaign, &*self.campaign.subject);
        subject.validate(&self.cases.plan).map_err(problem)?;
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let tools = idle().pop();
        let (mut guard, mut generator) =
            tools.unwrap_or_else(|| (campaign.guard(), Generator::default()));
        let case = Arc::new(self.cases.case_from(
            &mut Choices::from_bytes(&padded(bytes, self.cases.settings.size)),
            subject,
            &mut generator,
        ));
        match guard.check(&case, campaign.checks) {
            Err(CheckError::Failed(failure)) if !campaign.known.contains(&failure.identity) => {
                let origin = format!("an input of {} bytes", bytes.len());
                let mut finding =
                    Finding::new(subject, Arc::unwrap_or_clone(case), *failure, origin);
                if campaign.reduce {
                    finding.reduce(&mut guard, campaign.checks, &campaign.interrupt);
                }
                campaign.keep(&mut finding).map_err(problem)?;
                Err(Rejection::Finding(Box::new(finding)))
            }
            Err(malformed @ CheckError::Malformed(_)) => Err(problem(malformed)),
            _ => {
                idle().push((guard, generator));
                Ok(())
            }
        }
    }

    /// Checks the text of a case file, such as a saved finding, as a regression test.
    pub fn replay(&self, text: &str) -> Result<(), Rejection> {
        const NAME: &str = "the case file";
        let mut file = CaseFile::parse(text).map_err(|error| problem(error.render(NAME, text)))?;
        for function in &file.module.functions {
            let verdict = Verifier::default().verify(&file.module.symbols, function);
            verdict.map_err(|violation| {
                problem(format_args!("{NAME} is malformed: {}", violation.message))
            })?;
        }
        file.subject.get_or_insert_with(|| self.campaign.subject.name().to_owned());
        let replayed = self.campaign.replay(NAME, &Arc::new(file)).map_err(problem)?;
        if let Some(finding) = replayed.findings.into_iter().find(|finding| !finding.known) {
            return Err(Rejection::Finding(Box::new(finding)));
        }
        let skipped = replayed.skipped.iter().map(|reason| format!("{NAME} was skipped: {reason}"));
        replayed
            .surprises
            .into_iter()
            .chain(skipped)
            .next()
            .map_or(Ok(()), |first| Err(problem(first)))
    }
}
