//! Proving each pass that a checker has run.

use super::Proofs;
use crate::{Case, CheckError, Checker, Checks, Name, Oracle};
use phizz_ir::text::print_inst;
use phizz_oracle::interpreter::Image;
use phizz_oracle::prover::{Counterexample, Prover, Verdict};
use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

/// How many functions without a proof are listed.
const LISTED: usize = 1000;

/// A pass that was neither proved nor refuted on a function.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Unproved {
    /// Where the function came from.
    pub function: String,
    /// The first such pass.
    pub pass: Name,
    /// Why.
    pub reason: String,
}

/// What the prover made of the functions that had no finding.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProofTally {
    /// The functions on which every pass was proved.
    pub proved: u64,
    /// The others.
    pub unknown: u64,
    /// For each pass, the functions on which it was not proved.
    pub unknown_by_pass: BTreeMap<Name, u64>,
    /// The first of them.
    pub unproved: Vec<Unproved>,
    /// Why a query could not be saved, if one could not.
    pub save_error: Option<String>,
}

/// What the prover has made of one function so far, under any number of plans.
#[derive(Default)]
pub(crate) struct Attempt {
    unproved: BTreeMap<Name, String>,
    save_error: Option<String>,
}

impl ProofTally {
    pub(crate) fn add(&mut self, attempt: Attempt, origin: impl Fn() -> String) {
        let is_proved = attempt.unproved.is_empty();
        let unknown_by_pass = attempt.unproved.keys().map(|pass| (pass.clone(), 1)).collect();
        let unproved = attempt.unproved.into_iter();
        *self += Self {
            proved: is_proved.into(),
            unknown: (!is_proved).into(),
            unknown_by_pass,
            unproved: unproved
                .map(|(pass, reason)| Unproved { function: origin(), pass, reason })
                .collect(),
            save_error: attempt.save_error,
        };
    }
}

impl AddAssign for ProofTally {
    fn add_assign(&mut self, later: Self) {
        self.proved += later.proved;
        self.unknown += later.unknown;
        for (pass, count) in later.unknown_by_pass {
            *self.unknown_by_pass.entry(pass).or_default() += count;
        }
        self.unproved.extend(later.unproved.into_iter().take(LISTED - self.unproved.len()));
        self.save_error = self.save_error.take().or(later.save_error);
    }
}

/// Proves each pass of `case`, which `checker` has just found clean. If one is refuted, the case
/// becomes one on which the interpreter sees that, so that it is reduced and replayed as any other.
pub(crate) fn prove_passes(
    proofs: &Proofs,
    prover: &mut Prover,
    checker: &mut Checker,
    case: &mut Case,
    attempt: &mut Attempt,
) -> Result<(), CheckError> {
    proofs.configure(prover);
    let symbols = Arc::clone(checker.symbols());
    let image = Image::new(&symbols);
    for (step, pass) in case.plan.passes.clone().into_iter().enumerate() {
        let source = step.checked_sub(1).map_or(&case.function, |step| &checker.stages()[step]);
        let target = &checker.stages()[step];
        if let Some(reason) = checker.unproved_elsewhere(step) {
            attempt.unproved.entry(pass.clone()).or_insert_with(|| reason.to_owned());
        }
        if !checker.observations().changed[step] || source == target {
            continue;
        }
        let verdict = prover.prove(&image, source, target);
        if let Err(error) = proofs.save_queries(prover) {
            attempt.save_error = Some(error.to_string());
        }
        let reason = match verdict {
            Verdict::Proved => continue,
            Verdict::Unknown(unknown) => {
                format!("at `{}`, {unknown}", print_inst(&symbols, target, unknown.at[1]))
            }
            Verdict::Refuted(counterexample) => {
                // An earlier pass may have given a meaning to an input that the function had none on.
                let plan = crate::Plan { passes: vec![pass.clone()], ..case.plan.clone() };
                let alone = Case {
                    symbols: Arc::clone(&symbols),
                    function: source.clone(),
                    plan,
                    ..case.clone()
                };
                for candidate in [case.clone(), alone] {
                    show(&counterexample, candidate, checker, case)?;
                }
                attempt.unproved.insert(
                    pass,
                    "it is refuted, but does not do the same when it is run again".into(),
                );
                return checker.check(case, Checks::default());
            }
        };
        attempt.unproved.entry(pass).or_insert(reason);
    }
    Ok(())
}

/// If `candidate` fails on the input of `counterexample`, puts it in the place of `case`.
fn show(
    counterexample: &Counterexample,
    mut candidate: Case,
    checker: &mut Checker,
    case: &mut Case,
) -> Result<(), CheckError> {
    (candidate.inputs, candidate.fuel) = (vec![counterexample.input.clone()], counterexample.fuel);
    let Err(CheckError::Failed(mut failure)) = checker.check(&candidate, Checks::default()) else {
        return Ok(());
    };
    (failure.oracle, *case) = (Oracle::Prover, candidate);
    Err(CheckError::Failed(failure))
}
