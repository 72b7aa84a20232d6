//! Measures the fuzzer's power: injects a known fault, and sees how soon a campaign catches it.

use crate::{Campaign, CampaignError, Case, CaseFile, Engine, Finding, Generated, Plan};
use phizz_codegen::FaultInfo;
use std::sync::Arc;
use std::time::Duration;

/// Every fault must be caught within this many default cases, on any seed.
pub const CASE_BUDGET: u64 = 20_000;

/// What came of one campaign against a fault.
#[derive(Clone, Debug)]
pub struct Hunt {
    /// The fault.
    pub fault: FaultInfo,
    /// The first finding, reduced if the campaign reduces.
    pub finding: Option<Finding>,
    /// Whether that finding's case is clean without the fault. If not, it shows a real bug.
    pub is_due_to_fault: bool,
    /// How many cases it took to get that far.
    pub cases: u64,
    /// How long they took, without the reduction.
    pub elapsed: Duration,
}

impl Plan {
    /// This plan with `fault` injected.
    #[must_use]
    pub fn with_fault(mut self, fault: &str) -> Self {
        self.options.push((Engine::FAULT.into(), fault.to_owned().into()));
        self
    }
}

fn without_fault(case: &Case) -> Case {
    let mut case = case.clone();
    case.plan.options.retain(|(option, _)| option != Engine::FAULT);
    case
}

impl Campaign {
    /// Checks `cases` with `fault` injected, up to the first finding.
    pub fn hunt(&self, fault: FaultInfo, cases: Generated) -> Result<Hunt, CampaignError> {
        let campaign =
            Self { stop_at_first_finding: true, reduce: false, out: None, ..self.clone() };
        let summary = campaign
            .fuzz(Generated { plan: cases.plan.with_fault(fault.name), ..cases }, |_| {})?;
        let mut hunt = Hunt {
            fault,
            finding: None,
            is_due_to_fault: false,
            cases: summary.tally.cases,
            elapsed: summary.elapsed,
        };
        if let Some(mut finding) = summary.findings.into_iter().next() {
            let (mut guard, checks) = (self.guard(), self.checks.with_metamorphic(true));
            if self.reduce {
                finding.reduce(&mut guard, checks, &self.interrupt);
            }
            hunt.is_due_to_fault =
                guard.check(&Arc::new(without_fault(&finding.case)), checks).is_ok();
            (hunt.cases, hunt.finding) = (finding.number + 1, Some(finding));
        }
        Ok(hunt)
    }
}

impl Hunt {
    /// Whether the fault was caught, and blamed on the pass that has it.
    pub fn is_caught(&self) -> bool {
        self.is_due_to_fault
            && self
                .finding
                .as_ref()
                .is_some_and(|finding| self.fault.passes.contains(&&*finding.failure.identity.pass))
    }

    /// A clean case that says which fault it catches.
    pub fn case_file(&self) -> Option<CaseFile> {
        let finding = self.finding.as_ref().filter(|_| self.is_caught())?;
        Some(CaseFile {
            catches: vec![self.fault.name.into()],
            ..without_fault(&finding.case).into()
        })
    }
}
