//! The checks that a coverage-guided fuzzer or a property test drives with bytes.
//!
//! libFuzzer, honggfuzz, proptest, `phizz replay` and `phizz reduce` all go through [`Runner`].

mod parallel_copies;
mod readers;
mod seeds;

pub use seeds::{cross_over_seeds, mutate_seed};

use crate::campaign::Workbench;
use crate::generator::Choices;
use crate::proofs::Trials;
use crate::reducer::{Verdict, reduce};
use crate::tester::padded;
use crate::{
    Case, CaseFile, CheckError, Checks, Engine, Finding, Generated, Guard, Identity, Mix, Plan,
    PlanError, Subject,
};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use strum::{Display, EnumIter, EnumString};

/// The plan is read backwards from so many bytes at the end of the input, and the function
/// forwards from its start. A change to one then leaves the other as it is.
const PLAN_BYTES: usize = 256;
/// How many corrupted pairs the prover gets from one input.
const MUTANTS: usize = 4;

/// A fuzz target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Target {
    /// A generated function goes through a whole pipeline.
    Pipeline,
    /// A generated function goes through one pass, and only those before it that it needs.
    EachPass,
    /// A generated function goes through passes in any legal order.
    PassOrders,
    /// A loop of PHIs that permute their values goes through the passes.
    ParallelCopies,
    /// A generated case is printed and read back, as a file and after every pass.
    RoundTrip,
    /// The input is a `.pz` or `.ll` file, which the fuzzer mutates as IR.
    MutateIr,
    /// The prover is held against the interpreter, on what passes give and on corruptions of it.
    Prover,
    /// The `.pz` reader gets raw bytes.
    ParsePz,
    /// The `.ll` reader gets raw bytes.
    ParseLl,
    /// The `.mir` reader gets raw bytes.
    ParseMir,
    /// The reader of target files gets raw bytes.
    ParseTarget,
}

/// What is wrong with an input, reduced. It displays as a file that shows the same.
#[derive(Debug)]
pub enum Crash {
    /// A pass broke a case.
    Finding(Box<Finding>),
    /// A reader, the printer or the prover is at fault.
    Text {
        /// What it does wrong.
        message: String,
        /// The text that it does that on.
        text: String,
    },
}

impl fmt::Display for Crash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finding(finding) => f.write_str(&finding.print(None)),
            Self::Text { message, text } => {
                message.lines().try_for_each(|line| writeln!(f, "; {line}"))?;
                f.write_str(text)
            }
        }
    }
}

/// Runs one target on input after input.
pub struct Runner {
    /// Findings that are no crash, so that a fuzzer can go on past them.
    pub known: Vec<Identity>,
    target: Target,
    /// Holds the passes and options that are fixed.
    cases: Generated,
    guard: Guard,
    bench: Workbench,
    trials: Option<Trials>,
}

impl Runner {
    /// A runner whose cases have the passes and options that `wanted` fixes.
    pub fn new(target: Target, wanted: Plan, pass_timeout: Duration) -> Result<Self, PlanError> {
        Engine.validate(&wanted)?;
        let cases = Generated { plan: wanted, ..Generated::new(0, 0) };
        Ok(Self {
            known: Vec::new(),
            target,
            cases,
            guard: Guard::new(Arc::new(Engine), pass_timeout),
            bench: Workbench::default(),
            trials: None,
        })
    }

    /// The cases that the target checks for this input.
    pub fn cases(&mut self, bytes: &[u8]) -> Vec<Case> {
        let is_short = bytes.len() < PLAN_BYTES;
        let whole = if is_short { &padded(bytes, self.cases.settings.size) } else { bytes };
        let backwards: Vec<u8> = whole.iter().rev().take(PLAN_BYTES).copied().collect();
        let plan = |mix| Engine.draw(mix, &self.cases.plan, &mut Choices::from_bytes(&backwards));
        let choices = &mut Choices::from_bytes(whole);
        let plan = match self.target {
            Target::Pipeline => plan(Mix::Pipeline),
            Target::EachPass => plan(Mix::OnePass),
            Target::PassOrders => plan(Mix::AnyOrder),
            Target::RoundTrip | Target::Prover => plan(Mix::All),
            Target::ParallelCopies => return vec![parallel_copies::case(plan(Mix::All), choices)],
            Target::MutateIr => return seeds::cases(bytes, &self.cases.plan, &mut self.bench),
            Target::ParsePz | Target::ParseLl | Target::ParseMir | Target::ParseTarget => {
                return Vec::new();
            }
        };
        vec![self.cases.case_for(plan, choices, &Engine, &mut self.bench.generator)]
    }

    /// Checks one input.
    pub fn run(&mut self, bytes: &[u8]) -> Result<(), Crash> {
        match self.target {
            Target::ParsePz => readers::check(readers::pz, bytes),
            Target::ParseLl => readers::check(readers::ll, bytes),
            Target::ParseMir => readers::check(readers::mir, bytes),
            Target::ParseTarget => readers::check(readers::target_file, bytes),
            Target::Prover => self.cases(bytes).iter().try_for_each(|case| {
                let trials = self.trials.get_or_insert_with(|| Trials::new(Arc::new(Engine)));
                let choices = &mut Choices::from_bytes(&bytes[bytes.len() / 2..]);
                let outcome = trials.run(case, MUTANTS, choices);
                outcome.map_err(|it| Crash::Text { message: it.message, text: it.listing })
            }),
            _ => self.cases(bytes).into_iter().try_for_each(|case| self.check(Arc::new(case))),
        }
    }

    fn check(&mut self, case: Arc<Case>) -> Result<(), Crash> {
        let checks = Checks::default().with_metamorphic(self.target == Target::RoundTrip);
        match self.guard.check(&case, checks) {
            Err(CheckError::Failed(failure)) if self.known.contains(&failure.identity) => Ok(()),
            Err(CheckError::Failed(failure)) => {
                let origin = format!("an input of the `{}` target", self.target);
                let mut finding =
                    Finding::new(&Engine, Arc::unwrap_or_clone(case), *failure, origin);
                finding.reduce(&mut self.guard, checks, &AtomicBool::new(false));
                Err(Crash::Finding(Box::new(finding)))
            }
            Err(CheckError::Malformed(violation)) => {
                let message =
                    format!("the generator made a malformed function: {}", violation.message);
                Err(Crash::Text { message, text: case.print(Engine::NAME, "") })
            }
            Ok(()) if self.target == Target::RoundTrip && !survives_as_a_file(&case) => {
                let reduced = reduce(&case, &mut |candidate| {
                    if survives_as_a_file(candidate) { Verdict::Lost } else { Verdict::Shows(0) }
                });
                Err(Crash::Text {
                    message: "the case is another when its file is read".to_owned(),
                    text: reduced.print(Engine::NAME, ""),
                })
            }
            Ok(()) | Err(CheckError::Plan(_)) => Ok(()),
        }
    }
}

fn survives_as_a_file(case: &Case) -> bool {
    let text = case.print(Engine::NAME, "");
    CaseFile::parse(&text).is_ok_and(|file| {
        file.plan == case.plan
            && file.inputs.iter().map(|(input, _)| input).eq(&case.inputs)
            && file.print("") == text
    })
}
