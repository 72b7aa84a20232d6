//! Subjects: anything that takes a function through named passes.
//!
//! The campaign, the oracles and the reducer know a subject only through these two traits.

mod claims;
mod command;
mod engine;
mod plans;
mod user;

pub use command::{Command, Language};
pub use engine::Engine;
pub use plans::Mix;
pub use user::UserPass;

use crate::generator::{Choices, Features};
use crate::{
    Attachment, Blame, Case, Exhibit, Finding, Identity, Name, Plan, Symptom, did_you_mean,
};
use phizz_ir::target::Target;
use phizz_ir::{Function, Symbols};
use phizz_oracle::verifier::Claims;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

/// Why a subject cannot follow a plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PlanError(pub String);

/// Why a pass has no output.
#[derive(Debug)]
pub enum PassError {
    /// The function uses something that the subject does not support. It is skipped.
    Unsupported(String),
    /// The subject saw for itself that the pass broke, as when a program that it ran crashed.
    Broken(Box<Symptom>),
}

/// The thing under test. One value is shared by all threads.
pub trait Subject: Send + Sync + 'static {
    /// The name that case files know it by.
    fn name(&self) -> &str;

    /// The names of its passes.
    fn passes(&self) -> Vec<Name>;

    /// Starts a session for one thread.
    fn session(&self) -> Box<dyn Session>;

    /// Checks that it has every pass and option that `plan` names.
    fn validate(&self, plan: &Plan) -> Result<(), PlanError> {
        let known = self.passes();
        let problem = |what, name| PlanError(format!("`{}` has no {what} `{name}`", self.name()));
        let unknown_pass = plan
            .passes
            .iter()
            .find(|pass| !known.contains(pass))
            .map(|pass| PlanError(problem("pass", pass).0 + &did_you_mean(pass, &known)));
        let unknown_option = plan.options.first().map(|(option, _)| problem("option", option));
        unknown_pass.or(unknown_option).map_or(Ok(()), Err)
    }

    /// Completes `wanted` for one generated case: it draws passes if none are given, and values
    /// for the options that are not.
    fn draw_plan(&self, wanted: &Plan, _choices: &mut Choices<'_>) -> Plan {
        let passes = if wanted.passes.is_empty() { self.passes() } else { wanted.passes.clone() };
        Plan { passes, ..wanted.clone() }
    }

    /// Completes `wanted` for a function that the user gave. There is at least one plan, and each
    /// starts from that function.
    fn plans_for_given_code(&self, wanted: &Plan, _function: &Function) -> Vec<Plan> {
        vec![self.draw_plan(wanted, &mut Choices::from_bytes(&[]))]
    }

    /// What the generator may use in a function for `plan`.
    fn features(&self, _plan: &Plan) -> Features {
        Features::all()
    }

    /// The machine whose registers opaque instructions may be fixed to, and may clobber, in a
    /// function for `plan`. See [`constrain`](crate::generator::constrain).
    fn registers(&self, _plan: &Plan) -> Option<Arc<Target>> {
        None
    }

    /// The flags with which `phizz replay` replays its case files, if that knows this subject.
    fn replay_flags(&self) -> Option<Vec<String>> {
        None
    }

    /// Whether its sessions end a pass that hangs by themselves, within [`Session::limit_time`].
    fn keeps_time(&self) -> bool {
        false
    }

    /// What sets the code that runs under `plan` apart. Findings of two variants never match.
    fn variant(&self, _plan: &Plan) -> String {
        self.name().to_owned()
    }

    /// Whether it promises output that depends on the code alone, and not on debug markers, on
    /// earlier functions or on how the tables are stored. If so, the promise is checked.
    fn is_reproducible(&self) -> bool {
        false
    }

    /// Whether many cases cost it little more than one, so that it wants a [`Session::preview`].
    fn works_in_batches(&self) -> bool {
        false
    }

    /// Whether its sessions prove what they judge, so that proofs are always counted.
    fn makes_proofs(&self) -> bool {
        false
    }

    /// Shows it the file whose functions come next, if that is LLVM IR. It may use `jobs` threads.
    fn study(&self, _llvm_ir: Option<&str>, _jobs: NonZeroUsize) -> Result<(), PlanError> {
        Ok(())
    }

    /// Other files to save with a finding, such as those that show it without phizz.
    fn attachments(&self, _finding: &Finding) -> Vec<Attachment> {
        Vec::new()
    }
}

/// A subject at work on one thread, on one function after another.
pub trait Session {
    /// Shows it the cases that will be checked next, in order. If they are candidates in reducing
    /// `suspect`, it may blame that pass for whatever they get wrong.
    fn preview(&mut self, _cases: &[&Case], _suspect: Option<&Identity>) {}

    /// Shows it a well-formed case before any pass runs. It may say why it cannot check that one.
    fn admit(&mut self, _case: &Case) -> Result<(), PlanError> {
        Ok(())
    }

    /// Whether the pass at this position in the plan changed code that only the subject sees.
    fn changed_elsewhere(&self, _step: usize) -> bool {
        false
    }

    /// Why the pass at this position is not proved on code that only the subject sees, if it is not.
    fn unproved_elsewhere(&self, _step: usize) -> Option<&str> {
        None
    }

    /// Gets ready to take `function` through a valid `plan`. It may add symbols, as a pass may.
    fn begin(
        &mut self,
        _plan: &Plan,
        _symbols: &mut Arc<Symbols>,
        _function: &Function,
    ) -> Result<(), PlanError> {
        Ok(())
    }

    /// Says how long one pass may take from now on.
    fn limit_time(&mut self, _timeout: Duration) {}

    /// Runs one pass. It may add symbols, through [`Arc::make_mut`], but not change any.
    fn run(
        &mut self,
        pass: &str,
        symbols: &mut Arc<Symbols>,
        function: &mut Function,
    ) -> Result<(), PassError>;

    /// Judges what the oracles cannot see, such as another compiler's machine code. It is called
    /// once every pass has run, and only if the oracles have no objection.
    fn judge(&mut self, _case: &Case) -> Result<(), Blame> {
        Ok(())
    }

    /// The x86-64 code that it has made since it began, for the processor to run, with the
    /// position in the plan of the pass that made it.
    fn machine_code(&self) -> Option<(usize, &phizz_x64::code::Code)> {
        None
    }

    /// Hands over the well-formed code that the last pass had at its inner stages, in order.
    fn take_inner_stages(&mut self) -> Vec<Function> {
        Vec::new()
    }

    /// Hands over the analyses that it claims to hold for the function that the last pass left.
    fn claims(&self, _function: &Function, claims: &mut Claims) {
        *claims = Claims::default();
    }

    /// Asks it to keep what its passes can show on a page, until `take_exhibits`.
    fn collect_exhibits(&mut self) {}

    /// The exhibits of each pass that has run since `collect_exhibits`.
    fn take_exhibits(&mut self) -> Vec<Vec<Exhibit>> {
        Vec::new()
    }

    /// Reports how often each of its behaviours has occurred since this was last called.
    fn take_counters(&mut self, _report: &mut dyn FnMut(&'static str, u64)) {}
}
