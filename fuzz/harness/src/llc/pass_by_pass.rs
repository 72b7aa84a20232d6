//! LLVM as the subject, pass by pass. `docs/machine-ir.md` describes it.

use super::modules::{add_case, linked_name};
use super::snapshots::{Disproof, Outcome, Setback, Snapshots};
use super::stops::Stops;
use super::{COMMAND, toolchain, trusted_command};
use crate::generator::{Choices, Features};
use crate::mir::{Effort, Judge};
use crate::{
    Attachment, Blame, Case, CaseFile, Evidence, Finding, Identity, Kind, Name, Oracle, PassError,
    Plan, PlanError, Session, Subject, Symptom,
};
use phizz_ir::{Function, Symbols};
use phizz_llvm::mir::Machines;
use phizz_llvm::tools::{Llc, ToolError};
use phizz_llvm::{Architecture, Writer};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

/// What came of each pass on a function.
type Outcomes = FxHashMap<Name, Outcome>;

/// Some passes of an `llc`.
#[derive(Clone)]
pub struct PassByPass(Arc<Shared>);

struct Shared {
    /// The command as it was given, which the user's own files go through.
    given: Llc,
    /// The command for generated code.
    llc: Llc,
    passes: Vec<(Name, Stops)>,
    machines: Machines,
    studied: Mutex<Studied>,
}

/// The file of LLVM IR that is being checked. `llc` gets it as it is, with all that our IR drops.
#[derive(Default)]
struct Studied {
    passes: Arc<Vec<(Name, Snapshots)>>,
    /// Its functions that have not been checked. A case of that name is a reduction after that.
    pending: FxHashSet<String>,
    /// The files that show each of its findings, by the message.
    exhibits: FxHashMap<String, Vec<Attachment>>,
}

impl PassByPass {
    /// The name that case files know it by.
    pub const NAME: &str = "llc-pass";

    /// Finds `passes` in the pipeline of a command such as `llc-22 -O2`.
    pub fn new(
        command: &str,
        passes: &[impl AsRef<str>],
        machines: Machines,
    ) -> Result<Self, ToolError> {
        let given = Llc::find(command)?;
        let mut llc = given.clone();
        Architecture::of(&llc.target)
            .into_iter()
            .for_each(|it| toolchain::complete_flags(&mut llc, it));
        let mut found = Vec::<(Name, Stops)>::new();
        for pass in passes.iter().map(AsRef::as_ref) {
            if found.iter().all(|(name, _)| name != pass) {
                found.push((pass.to_owned().into(), Stops::find(&llc, pass)?));
            }
        }
        Ok(Self(Arc::new(Shared {
            given,
            llc,
            passes: found,
            machines,
            studied: Mutex::default(),
        })))
    }

    /// The subject that `file` was saved for.
    pub fn of_file(file: &CaseFile) -> Result<Self, ToolError> {
        Self::new(trusted_command(file)?, &file.plan.passes, Machines::built_in().clone())
    }
}

impl Shared {
    fn studied(&self) -> std::sync::MutexGuard<'_, Studied> {
        self.studied.lock().expect("nothing panics under the lock")
    }

    fn text_of(&self, cases: &[&Case]) -> Result<String, Setback> {
        let mut writer =
            Writer::new(self.llc.dialect().map_err(|it| Setback::Other(it.to_string()))?);
        let added = cases
            .iter()
            .enumerate()
            .try_for_each(|(position, case)| add_case(&mut writer, case, position));
        added.map(|()| writer.finish()).map_err(|it| Setback::Other(it.to_string()))
    }

    /// Only the `suspect` pass is looked at, if there is one.
    fn attempt(
        &self,
        cases: &[&Case],
        suspect: Option<&Name>,
        judge: &mut Judge,
    ) -> Result<Vec<Outcomes>, Setback> {
        let (text, mut outcomes) = (self.text_of(cases)?, vec![Outcomes::default(); cases.len()]);
        let is_wanted = |pass: &Name| {
            suspect.is_none_or(|it| it == pass)
                && cases.iter().any(|case| case.plan.passes.contains(pass))
        };
        for (pass, stops) in self.passes.iter().filter(|(pass, _)| is_wanted(pass)) {
            let snapshots = Snapshots::take(stops, &text, false)?;
            for (position, case) in cases.iter().enumerate() {
                let name = linked_name(case, case.function.symbol, position);
                outcomes[position].insert(
                    pass.clone(),
                    snapshots.judge(&name, &self.machines, judge, Effort::Full),
                );
            }
        }
        Ok(outcomes)
    }

    /// A batch that fails as a whole is halved until the culprit stands alone.
    fn outcomes(
        &self,
        cases: &[&Case],
        suspect: Option<&Name>,
        judge: &mut Judge,
    ) -> Vec<Result<Outcomes, Setback>> {
        let (mut outcomes, mut pending) = (Vec::new(), vec![cases]);
        while let Some(some) = pending.pop() {
            match self.attempt(some, suspect, judge) {
                Ok(found) => outcomes.extend(found.into_iter().map(Ok)),
                Err(_) if some.is_empty() => {}
                Err(setback) if some.len() == 1 => outcomes.push(Err(setback)),
                Err(_) => pending.extend([&some[some.len() / 2..], &some[..some.len() / 2]]),
            }
        }
        outcomes
    }
}

impl Subject for PassByPass {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn passes(&self) -> Vec<Name> {
        self.0.passes.iter().map(|(name, _)| name.clone()).collect()
    }

    fn session(&self) -> Box<dyn Session> {
        let (judge, previewed, outcomes, crash) = Default::default();
        Box::new(Inspection { shared: Arc::clone(&self.0), judge, previewed, outcomes, crash })
    }

    fn validate(&self, plan: &Plan) -> Result<(), PlanError> {
        let known = self.passes();
        let is_own = plan.passes.iter().all(|it| known.contains(it))
            && plan.options.iter().all(|it| it.0 == COMMAND);
        let problem =
            "`llc` has its own passes and options; name them with --llc-pass and in --llc";
        is_own.then_some(()).ok_or_else(|| PlanError(problem.into()))
    }

    fn draw_plan(&self, wanted: &Plan, _: &mut Choices<'_>) -> Plan {
        let passes = if wanted.passes.is_empty() { self.passes() } else { wanted.passes.clone() };
        Plan { passes, options: vec![(COMMAND.into(), self.0.llc.tool.to_string().into())] }
    }

    fn features(&self, _: &Plan) -> Features {
        Features::all() - Features::OPAQUE
    }

    fn variant(&self, _: &Plan) -> String {
        self.0.llc.tool.to_string()
    }

    fn works_in_batches(&self) -> bool {
        true
    }

    fn replay_flags(&self) -> Option<Vec<String>> {
        if toolchain::is_harmless(&self.0.llc.tool.to_string()) {
            return Some(Vec::new());
        }
        let passes =
            self.0.passes.iter().flat_map(|(pass, _)| ["--llc-pass".into(), pass.to_string()]);
        Some(["--llc".into(), self.0.given.tool.to_string()].into_iter().chain(passes).collect())
    }

    fn makes_proofs(&self) -> bool {
        true
    }

    fn study(&self, llvm_ir: Option<&str>, jobs: NonZeroUsize) -> Result<(), PlanError> {
        *self.0.studied() = Studied::default();
        let Some(text) = llvm_ir else { return Ok(()) };
        let llc = &self.0.given;
        let mut passes = Vec::new();
        for (pass, _) in &self.0.passes {
            let stops =
                Stops::for_module(llc, pass, text).map_err(|error| PlanError(error.to_string()))?;
            let snapshots =
                Snapshots::take(&stops, text.trim_start_matches('\u{feff}'), jobs.get() > 1);
            passes.push((
                pass.clone(),
                snapshots.map_err(|setback| match setback {
                    Setback::Complains(complaint) => {
                        PlanError(format!("`{}` fails: {}", llc.tool, complaint.message))
                    }
                    Setback::Other(problem) => PlanError(problem),
                })?,
            ));
        }
        let pending = passes.iter().take(1).flat_map(|(_, it)| it.names().cloned()).collect();
        *self.0.studied() = Studied { passes: passes.into(), pending, ..Studied::default() };
        Ok(())
    }

    fn attachments(&self, finding: &Finding) -> Vec<Attachment> {
        if let Evidence::Message(message) = &finding.failure.evidence
            && let Some(files) = self.0.studied().exhibits.get(message)
        {
            return files.clone();
        }
        let case = [&finding.case];
        let mut files: Vec<_> = self
            .0
            .text_of(&case)
            .into_iter()
            .map(|text| Attachment { extension: "ll", text })
            .collect();
        let outcomes = self
            .0
            .attempt(&case, Some(&finding.failure.identity.pass), &mut Judge::default())
            .into_iter()
            .flatten();
        for outcome in outcomes.filter_map(|mut it| it.remove(&finding.failure.identity.pass)) {
            if let Outcome::Refuted(disproof) = outcome {
                files.extend(disproof.files);
            }
        }
        files
    }
}

struct Inspection {
    shared: Arc<Shared>,
    judge: Judge,
    previewed: VecDeque<(Case, Result<Outcomes, Setback>)>,
    /// What came of each pass of the case that was last admitted.
    outcomes: Vec<Outcome>,
    crash: Option<Box<Symptom>>,
}

impl Inspection {
    fn as_studied(&mut self, case: &Case) -> Option<Outcomes> {
        let name = case.symbols.name(case.function.symbol);
        let passes = Some(self.shared.studied())
            .and_then(|mut it| it.pending.remove(name).then(|| Arc::clone(&it.passes)))?;
        let judged = passes.iter().map(|(pass, it)| {
            (pass.clone(), it.judge(name, &self.shared.machines, &mut self.judge, Effort::Full))
        });
        let outcomes: Outcomes = judged.collect();
        for outcome in outcomes.values() {
            if let Outcome::Refuted(Disproof { message, files, .. }) = outcome {
                self.shared.studied().exhibits.insert(message.clone(), files.clone());
            }
        }
        Some(outcomes)
    }

    fn as_previewed(&mut self, case: &Case) -> Option<Result<Outcomes, Setback>> {
        let is_same = |other: &Case| {
            Arc::ptr_eq(&other.symbols, &case.symbols)
                && other.plan == case.plan
                && other.function == case.function
        };
        let position = self.previewed.iter().position(|(other, _)| is_same(other))?;
        self.previewed.drain(..=position).next_back().map(|(_, outcomes)| outcomes)
    }
}

impl Session for Inspection {
    fn preview(&mut self, cases: &[&Case], suspect: Option<&Identity>) {
        let is_new = |case: &&Case| {
            !self.shared.studied().pending.contains(case.symbols.name(case.function.symbol))
        };
        let cases: Vec<_> = cases.iter().copied().filter(is_new).collect();
        let suspect = suspect.filter(|it| it.kind == Kind::Miscompile).map(|it| &it.pass);
        let outcomes = self.shared.outcomes(&cases, suspect, &mut self.judge);
        self.previewed = cases.into_iter().cloned().zip(outcomes).collect();
    }

    fn admit(&mut self, case: &Case) -> Result<(), PlanError> {
        if case.plan.passes.is_empty() || case.plan.option(COMMAND).is_none() {
            return Err(PlanError("the plan does not run llc".into()));
        }
        let known = self.as_studied(case).map(Ok).or_else(|| self.as_previewed(case));
        let mut outcomes;
        (outcomes, self.crash) = match known
            .unwrap_or_else(|| self.shared.outcomes(&[case], None, &mut self.judge).remove(0))
        {
            Ok(outcomes) => (outcomes, None),
            Err(Setback::Complains(it)) => (Outcomes::default(), Some(it.into_symptom()?)),
            Err(Setback::Other(problem)) => return Err(PlanError(problem)),
        };
        self.outcomes = case
            .plan
            .passes
            .iter()
            .map(|it| outcomes.remove(it).unwrap_or(Outcome::Unchanged))
            .collect();
        Ok(())
    }

    fn run(&mut self, _: &str, _: &mut Arc<Symbols>, _: &mut Function) -> Result<(), PassError> {
        Ok(())
    }

    fn changed_elsewhere(&self, step: usize) -> bool {
        !matches!(self.outcomes[step], Outcome::Unchanged | Outcome::Bypassed)
    }

    fn unproved_elsewhere(&self, step: usize) -> Option<&str> {
        match &self.outcomes[step] {
            Outcome::Unknown(doubt) => Some(&doubt.reason),
            Outcome::Bypassed => Some("GlobalISel gave up on it"),
            _ => None,
        }
    }

    fn judge(&mut self, _: &Case) -> Result<(), Blame> {
        let refuted = self.outcomes.iter().enumerate().find_map(|(step, outcome)| match outcome {
            Outcome::Refuted(Disproof { message, cause, .. }) => {
                let cause = cause.map(Name::from);
                Some((step, Symptom::new(Kind::Miscompile, Oracle::Prover, cause, message.clone())))
            }
            _ => None,
        });
        self.crash.take().map(|crash| (0, crash)).or(refuted).map_or(Ok(()), Err)
    }
}
