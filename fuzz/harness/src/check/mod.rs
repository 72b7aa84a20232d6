//! Takes one case through its passes, and has the oracles judge the output of each.

mod flow;
mod guard;
mod metamorphic;
mod native;
pub(crate) mod panics;

pub use flow::Flow;
pub use guard::Guard;
pub(crate) use guard::Label;
pub(crate) use metamorphic::reread;
pub use native::{NOT_RUN_NATIVELY, RAN_NATIVELY};

use crate::{Blame, Case, Failure, Kind, Oracle, PassError, PlanError, Session, Subject, Symptom};
use guard::Watch;
use phizz_ir::{Function, Symbols};
use phizz_oracle::interpreter::{Coverage, Image, Interpreter, Job, Trace, same_tables};
use phizz_oracle::verifier::{Claims, Verifier, Violation};
use std::sync::Arc;

/// The checks that are made on top of the verifier and the interpreter.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checks {
    /// Run a [reproducible](Subject::is_reproducible) subject again in ways that must not matter.
    pub metamorphic: bool,
}

impl Checks {
    /// These checks, and the metamorphic ones too if `also`.
    #[must_use]
    pub fn with_metamorphic(mut self, also: bool) -> Self {
        self.metamorphic |= also;
        self
    }

    /// Those of these checks that it takes to see `failure` again.
    pub(crate) fn needed_for(self, failure: &Failure) -> Self {
        Self {
            metamorphic: self.metamorphic
                && failure.oracle != Oracle::Interpreter
                && failure.oracle != Oracle::Prover
                && failure.oracle != Oracle::Verifier,
        }
    }
}

/// Why a case was not clean.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CheckError {
    /// A pass broke it.
    #[error("{0}")]
    Failed(Box<Failure>),
    /// It was malformed before any pass ran.
    #[error("{}", .0.message)]
    Malformed(Violation),
    /// The subject cannot follow its plan, or does not support the function.
    #[error(transparent)]
    Plan(#[from] PlanError),
}

/// What checking a case showed, besides its verdict.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    /// For each pass that ran and left a well-formed function, whether it changed the code.
    pub changed: Vec<bool>,
    /// The edges that the inputs take before any pass.
    pub coverage: Coverage,
    /// Whether the function is [fully defined](Trace::is_fully_defined) on every input.
    pub fully_defined: bool,
}

/// The oracles and a session of the subject, for one thread. It reuses their memory.
pub struct Checker {
    subject: Arc<dyn Subject>,
    session: Box<dyn Session>,
    verifier: Verifier,
    claims: Claims,
    interpreter: Interpreter,
    processor: native::Processor,
    source_trace: Trace,
    target_trace: Trace,
    /// The symbols of the case, and those that its passes have added so far.
    symbols: Arc<Symbols>,
    /// The output of each pass so far.
    stages: Vec<Function>,
    /// Those of earlier cases, for their memory.
    spare_stages: Vec<Function>,
    /// The places of the stages that may run differently from the stage before them.
    altered: Vec<usize>,
    /// The code at the stages inside those passes, each with the place of its pass.
    inner_stages: Vec<(usize, Function)>,
    observations: Observations,
    watch: Arc<Watch>,
}

impl Checker {
    /// A checker that runs on the caller's thread. It catches panics; a [`Guard`] adds hangs.
    pub fn new(subject: Arc<dyn Subject>) -> Self {
        Self {
            session: subject.session(),
            subject,
            verifier: Verifier::default(),
            claims: Claims::default(),
            interpreter: Interpreter::default(),
            processor: native::Processor::default(),
            source_trace: Trace::default(),
            target_trace: Trace::default(),
            symbols: Arc::default(),
            stages: Vec::new(),
            spare_stages: Vec::new(),
            altered: Vec::new(),
            inner_stages: Vec::new(),
            observations: Observations::default(),
            watch: Arc::default(),
        }
    }

    /// The thing under test.
    pub fn subject(&self) -> &Arc<dyn Subject> {
        &self.subject
    }

    pub(crate) fn session(&mut self) -> &mut dyn Session {
        &mut *self.session
    }

    /// What the session says of [its own proof](Session::unproved_elsewhere) in the last check.
    pub(crate) fn unproved_elsewhere(&self, step: usize) -> Option<&str> {
        self.session.unproved_elsewhere(step)
    }

    /// What the last check showed.
    pub fn observations(&self) -> &Observations {
        &self.observations
    }

    /// The output of each pass of the last check that left a well-formed function.
    pub fn stages(&self) -> &[Function] {
        &self.stages
    }

    /// The symbols that those outputs refer to.
    pub fn symbols(&self) -> &Arc<Symbols> {
        &self.symbols
    }

    /// Reports the subject's [counters](Session::take_counters).
    pub fn take_counters(&mut self, report: &mut dyn FnMut(&'static str, u64)) {
        self.session.take_counters(report);
        self.processor.take_counters(report);
    }

    /// Gives the subject a [preview](Session::preview) of well-formed cases.
    pub fn preview(&mut self, cases: &[&Case], suspect: Option<&crate::Identity>) {
        self.session.preview(cases, suspect);
    }

    /// Runs the passes of `case`, and blames the first after which an oracle objects.
    pub fn check(&mut self, case: &Case, checks: Checks) -> Result<(), CheckError> {
        self.spare_stages.extend(self.stages.drain(..).rev());
        self.altered.clear();
        self.inner_stages.clear();
        self.observations.changed.clear();
        self.verifier.verify(&case.symbols, &case.function).map_err(CheckError::Malformed)?;
        self.symbols = Arc::clone(&case.symbols);
        self.session.admit(case)?;

        // The passes run first, so that the source need only run once on each input. A miscompile
        // among the stages that they leave comes before whatever stopped them.
        let stopped = (0..case.plan.passes.len()).try_for_each(|_| self.run_step(case));
        let verdict = match (self.interpret(case), stopped) {
            (Err(blame), _) => Err(blame),
            (Ok(()), Err(PassError::Broken(symptom))) => Err((self.stages.len(), symptom)),
            (Ok(()), Err(PassError::Unsupported(reason))) => return Err(PlanError(reason).into()),
            (Ok(()), Ok(())) => self.check_further(case, checks),
        };
        verdict.map_err(|(step, symptom)| {
            let mut failure = symptom.at(step, &*self.subject, case, &self.symbols);
            failure.input = step.checked_sub(1).and_then(|last| self.stages.get(last)).cloned();
            CheckError::Failed(failure)
        })
    }

    /// The checks of a case whose every stage is well formed and behaves as the source does.
    fn check_further(&mut self, case: &Case, checks: Checks) -> Result<(), Blame> {
        self.session.judge(case)?;
        self.check_natively(case)?;
        if checks.metamorphic && self.subject.is_reproducible() {
            self.check_reproducible(case)?;
        }
        Ok(())
    }

    /// Runs the next pass and verifies its output.
    fn run_step(&mut self, case: &Case) -> Result<(), PassError> {
        let (step, input) = (self.stages.len(), self.stages.last().unwrap_or(&case.function));
        let mut output = match self.spare_stages.pop() {
            Some(mut spare) => {
                spare.clone_from(input);
                spare
            }
            None => input.clone(),
        };
        let result = run_pass(&self.watch, step, &mut output, |output| {
            if step == 0 {
                let begun = self.session.begin(&case.plan, &mut self.symbols, &case.function);
                begun.map_err(|error| PassError::Unsupported(error.0))?;
            }
            self.session.run(&case.plan.passes[step], &mut self.symbols, output)?;
            self.session.claims(output, &mut self.claims);
            Ok(())
        });
        result.map_err(|symptom| {
            // A pass that was cut short may have left its session in any state.
            self.session = self.subject.session();
            PassError::Broken(symptom)
        })??;
        let verdict = self.verifier.verify_with_claims(&self.symbols, &output, &self.claims);
        verdict.map_err(|violation| PassError::Broken(Symptom::violation(violation, &output)))?;
        let same_code = input.same_code(&output);
        self.observations.changed.push(!same_code || self.session.changed_elsewhere(step));
        if !same_code || !same_tables(input, &output) {
            self.altered.push(step);
        }
        self.stages.push(output);
        self.inner_stages
            .extend(self.session.take_inner_stages().into_iter().map(|code| (step, code)));
        Ok(())
    }

    /// Runs the source and every stage on every input, and finds the earliest stage that differs.
    fn interpret(&mut self, case: &Case) -> Result<(), Blame> {
        let image = Image::new(&self.symbols);
        let Self { interpreter, source_trace, target_trace, observations, .. } = self;
        observations.coverage.reset(&case.function);
        observations.fully_defined = true;

        let changed = self.altered.iter().map(|&step| (step, &self.stages[step]));
        let inner = self.inner_stages.iter().map(|(step, code)| (*step, code));
        let mut suspects: Vec<_> = inner.chain(changed).collect();
        suspects.sort_by_key(|&(step, _)| step);
        let mut verdict = Ok(());
        for (index, input) in case.inputs.iter().enumerate() {
            let job = |function| Job { image: &image, function, input };
            interpreter.run_source(
                job(&case.function),
                case.fuel,
                source_trace,
                &mut observations.coverage,
            );
            observations.fully_defined &= source_trace.is_fully_defined();

            for (position, &(step, output)) in suspects.iter().enumerate() {
                if let Err(mismatch) =
                    interpreter.run_target(job(output), source_trace, target_trace, &mut ())
                {
                    let described = mismatch.describe(&image, source_trace, target_trace);
                    let symptom = Symptom::miscompile(
                        Oracle::Interpreter,
                        index,
                        described.expected,
                        described.actual,
                    );
                    verdict = Err((step, symptom.shown_in(output, described.inst)));
                    suspects.truncate(position);
                    break;
                }
            }
        }
        verdict
    }
}

/// Runs the subject's own code, under the eye of the watchdog, with its panics caught and its
/// growth limited.
fn run_pass<T>(
    watch: &Watch,
    step: usize,
    function: &mut Function,
    pass: impl FnOnce(&mut Function) -> T,
) -> Result<T, Box<Symptom>> {
    function.limit_growth();
    watch.enter(step);
    let result = panics::catch(|| pass(function));
    watch.leave();
    result.map_err(|panic| match panic {
        panics::Panic::Runaway => {
            Symptom::new(Kind::Hang, Oracle::Guard, None, "the function grows without end".into())
        }
        panics::Panic::Other { location, message } => {
            Symptom::new(Kind::Crash, Oracle::Guard, Some(location.into()), message)
        }
    })
}
