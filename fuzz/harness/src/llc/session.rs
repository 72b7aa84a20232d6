//! What one thread does with the cases that it is shown: runs them, and blames what differs.

use super::COMMAND;
use super::batch::{Difference, Outcome, Runner};
use super::blame::Culprit;
use super::program::has_outputs;
use super::toolchain::Toolchain;
use super::trial::Trial;
use crate::{Blame, Case, Identity, Kind, Oracle, PassError, PlanError, Session, Symptom};
use phizz_ir::{Function, Symbols};
use phizz_llvm::tools::Tool;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::sync::Arc;

/// How many of a reduction's candidates have their blame checked at a time.
const CHECKED_CANDIDATES: usize = 6;

/// What is wrong with a case, if anything, or why it cannot be checked.
type Judgement = Result<Option<Box<Symptom>>, PlanError>;

pub struct Compilation {
    runner: Runner,
    llc: Tool,
    /// The cases that are about to be checked, with what came of each in their batch.
    previewed: VecDeque<(Case, Judgement)>,
    /// The culprits for which some case has differed when it was compiled alone.
    confirmed: FxHashSet<Culprit>,
    /// For each finding that has been reduced, whether its first case was refuted in machine IR.
    refuted: FxHashMap<Culprit, bool>,
    /// What is wrong with the case that was last admitted.
    symptom: Option<Box<Symptom>>,
}

impl Compilation {
    pub fn new(toolchain: Arc<Toolchain>) -> Self {
        let (previewed, confirmed, refuted, symptom) = Default::default();
        let llc = toolchain.llc.tool.clone();
        Self { runner: Runner::new(toolchain), llc, previewed, confirmed, refuted, symptom }
    }

    /// In reducing a crash, this stops at the first case that has it.
    fn examine(&mut self, cases: &[&Case], suspect: Option<&Identity>) -> Vec<Judgement> {
        let trials: Vec<_> =
            cases.iter().map(|case| Trial::new(case, &mut self.runner.stage)).collect();
        let ready: Vec<_> = trials.iter().flatten().collect();
        self.count_runs(&ready);
        let found = match suspect.filter(|suspect| suspect.kind != Kind::Miscompile) {
            Some(suspect) => self.runner.run_to_complaint(&self.llc, &ready, |it| {
                (it.kind, &*it.pass, it.cause.as_deref())
                    == (Some(suspect.kind), &*suspect.pass, suspect.cause.as_deref())
            }),
            None => self.runner.run(&self.llc, &ready),
        };

        let (mut found, mut differing) = (found.into_iter(), Vec::new());
        let outcome = |trial: Result<_, &str>| {
            let mut trial: Trial<'_> = match trial {
                Ok(trial) => trial,
                Err(reason) => return Some(Outcome::Skipped(reason.into())),
            };
            let outcome = found.next()?;
            if let Outcome::Differs(difference) = &outcome {
                trial.performances.retain(|it| it.index == difference.input);
                differing.push(trial);
            }
            Some(outcome)
        };
        let outcomes: Vec<_> = trials.into_iter().map_while(outcome).collect();
        let differing: Vec<_> = differing.iter().collect();
        let mut culprits = match suspect {
            Some(suspect) => self.blame_candidates(suspect, &differing),
            None => self.blame_and_confirm(&differing),
        }
        .into_iter();
        outcomes.into_iter().map(|it| judgement(it, || culprits.next().flatten())).collect()
    }

    fn count_runs(&mut self, trials: &[&Trial<'_>]) {
        let runs = trials.iter().flat_map(|trial| &trial.performances);
        let whole = runs.filter(|it| it.script.is_whole).count();
        let others = trials.iter().map(|it| it.case.inputs.len()).sum::<usize>() - whole;
        self.runner.count("llc.whole-runs", whole);
        if others > 0 {
            self.runner.count("llc.runs-cut-short", others);
        }
    }

    /// Another case of the batch may have spoilt the process, so a new culprit only counts if its
    /// case differs alone too.
    fn blame_and_confirm(&mut self, trials: &[&Trial<'_>]) -> Vec<Option<Culprit>> {
        let mut culprits = self.runner.blame(trials);
        for (trial, found) in trials.iter().zip(&mut culprits) {
            found.take_if(|it| {
                !self.confirmed.contains(it) && !self.runner.differs(&self.llc, trial)
            });
            self.confirmed.extend(found.clone());
        }
        culprits
    }

    /// A candidate that differs is taken to be the suspect's, and the reducer has the last one
    /// checked. But the outputs of asm goto meet so many shallow bugs that it would usually drift
    /// into one. There the first candidate is checked, which is the one that the reducer takes.
    fn blame_candidates(
        &mut self,
        suspect: &Identity,
        trials: &[&Trial<'_>],
    ) -> Vec<Option<Culprit>> {
        let suspect = Culprit { pass: suspect.pass.clone(), cause: suspect.cause.clone() };
        let mut culprits = Vec::new();
        let may_drift = |some: &&[&Trial<'_>]| has_outputs(&some[0].case.function);
        for some in trials.chunks(CHECKED_CANDIDATES).take_while(may_drift) {
            let first = || self.runner.is_refuted(&suspect, some[0]);
            let must_be_refuted = *self.refuted.entry(suspect.clone()).or_insert_with(first);
            culprits.extend(self.runner.check_suspect(&suspect, must_be_refuted, some));
            if culprits.contains(&suspect) {
                break;
            }
        }
        culprits.resize(trials.len(), suspect);
        culprits.into_iter().map(Some).collect()
    }

    fn previewed(&mut self, case: &Case) -> Option<Judgement> {
        let is_same = |(other, _): &(Case, Judgement)| {
            Arc::ptr_eq(&other.symbols, &case.symbols)
                && (&other.plan, &other.inputs) == (&case.plan, &case.inputs)
                && other.function == case.function
        };
        let position = self.previewed.iter().position(is_same)?;
        self.previewed.drain(..=position).next_back().map(|(_, judgement)| judgement)
    }
}

fn judgement(outcome: Outcome, culprit: impl FnOnce() -> Option<Culprit>) -> Judgement {
    match outcome {
        Outcome::Agrees => Ok(None),
        Outcome::Skipped(reason) => Err(PlanError(reason)),
        Outcome::Fails(complaint) => complaint.into_symptom().map(Some),
        Outcome::Differs(Difference { input, expected, actual }) => {
            let Culprit { pass, cause } = culprit().ok_or_else(|| {
                PlanError("its code differs among other cases, but not alone".into())
            })?;
            let mut symptom = Symptom::miscompile(Oracle::Execution, input, expected, actual);
            symptom.cause = cause;
            Ok(Some(symptom.within(pass)))
        }
    }
}

impl Session for Compilation {
    fn preview(&mut self, cases: &[&Case], suspect: Option<&Identity>) {
        let judgements = self.examine(cases, suspect);
        self.previewed = cases.iter().copied().cloned().zip(judgements).collect();
    }

    fn admit(&mut self, case: &Case) -> Result<(), PlanError> {
        if case.plan.passes.is_empty() || case.plan.option(COMMAND).is_none() {
            return Err(PlanError("the plan does not run llc".into()));
        }
        self.symptom =
            self.previewed(case).unwrap_or_else(|| self.examine(&[case], None).remove(0))?;
        Ok(())
    }

    fn run(&mut self, _: &str, _: &mut Arc<Symbols>, _: &mut Function) -> Result<(), PassError> {
        Ok(())
    }

    fn changed_elsewhere(&self, _: usize) -> bool {
        true
    }

    fn judge(&mut self, _: &Case) -> Result<(), Blame> {
        self.symptom.take().map_or(Ok(()), |symptom| Err((0, symptom)))
    }

    fn take_counters(&mut self, report: &mut dyn FnMut(&'static str, u64)) {
        for (name, count) in std::mem::take(&mut self.runner.counters) {
            report(name, count);
        }
    }
}
