//! Runs a saved case again, and compares the outcome with what the file expects.

use super::{Campaign, CampaignError, Given};
use crate::{CaseFile, Engine, Expectation, Finding};
use phizz_oracle::interpreter::{Image, Interpreter, Job, Trace};
use std::sync::Arc;

/// What came of replaying a case file.
#[derive(Clone, Debug, Default)]
pub struct Replayed {
    /// The findings that it shows. One that the file expects is marked as known.
    pub findings: Vec<Finding>,
    /// What else is not as the file says.
    pub surprises: Vec<String>,
    /// Why it could not be replayed, in whole or in part.
    pub skipped: Vec<String>,
}

impl Replayed {
    /// Whether something is not as the file expects.
    pub fn failed(&self) -> bool {
        !self.surprises.is_empty() || self.findings.iter().any(|finding| !finding.known)
    }
}

impl Campaign {
    /// Checks the well-formed `file` under its own plan. Nothing is reduced or saved.
    pub fn replay(&self, name: &str, file: &Arc<CaseFile>) -> Result<Replayed, CampaignError> {
        let subject = file.subject();
        if subject != self.subject.name() {
            return Ok(Replayed {
                skipped: vec![format!("its subject is `{subject}`")],
                ..Replayed::default()
            });
        }
        let campaign = Self { reduce: false, out: None, ..self.clone() };
        let summary = campaign.check(Given::new(name, Arc::clone(file)), |_| {})?;
        let mut replayed = Replayed {
            skipped: summary.skipped.iter().map(ToString::to_string).collect(),
            surprises: wrong_results(file),
            findings: summary.findings,
        };
        if summary.interrupted {
            replayed.skipped.push("interrupted".to_owned());
        } else if let Expectation::Finding(kind, pass) = &file.expectation {
            let is_expected = |finding: &&mut Finding| {
                finding.failure.identity.kind == *kind && finding.failure.identity.pass == *pass
            };
            match replayed.findings.iter_mut().find(is_expected) {
                Some(finding) => finding.known = true,
                None => replayed
                    .surprises
                    .push(format!("the expected {kind} finding in {pass} does not show")),
            }
        }
        // Without the `faults` feature there is nothing to inject.
        for name in file.catches.iter().filter(|_| Engine::faults().next().is_some()) {
            let cases = Given {
                plan: file.plan.clone().with_fault(name),
                ..Given::new(name.clone(), Arc::clone(file))
            };
            let summary = campaign.check(cases, |_| {})?;
            if summary.findings.is_empty() && !summary.interrupted {
                replayed.surprises.push(format!("it does not catch the fault `{name}`"));
            }
        }
        Ok(replayed)
    }
}

/// Runs the module as a program on each input that states a result.
fn wrong_results(file: &CaseFile) -> Vec<String> {
    let Some(function) = file.entry() else { return Vec::new() };
    let (image, mut interpreter, mut trace) =
        (Image::new(&file.module.symbols), Interpreter::default(), Trace::default());
    let mut wrong = Vec::new();
    for (input, expected) in
        file.inputs.iter().filter_map(|(input, result)| Some((input, (*result)?)))
    {
        let fuel = file.fuel.unwrap_or(crate::Case::AMPLE_FUEL);
        interpreter.run_program(
            Job { image: &image, function, input },
            &file.module.functions,
            fuel,
            &mut trace,
        );
        let outcome = match trace.results() {
            Some([result]) if result.datum.known() == Some(expected & result.ty.width().mask()) => {
                continue;
            }
            Some([result]) => format!("returns {result}"),
            Some(results) => format!("returns {} values", results.len()),
            None => trace.ending.to_string(),
        };
        wrong.push(format!(
            "on input `{}` it should return {}, but it {outcome}",
            crate::print_input(input),
            expected as i128
        ));
    }
    wrong
}
