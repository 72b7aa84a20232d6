//! LLVM as the subject, end to end: `llc` compiles each case, and the code must do what the
//! interpreter did. `docs/llvm.md` describes it.
//!
//! A case becomes a [`trial`]: the interpreter's runs, each as a [`script`] of the calls, results
//! and memory to expect. A [`batch`] of them is written as two [`modules`] and linked with
//! `runtime.c`, which plays the scripts. A difference is then [`blame`]d on a pass.

mod batch;
mod blame;
mod diagnostics;
mod disturb;
mod elimination;
mod modules;
mod pass_by_pass;
mod program;
mod reproducer;
mod script;
mod session;
mod snapshots;
mod step;
mod stops;
mod toolchain;
mod trial;

pub use pass_by_pass::PassByPass;
pub use stops::{PRESETS, REARRANGING, Stops, snapshot};

use crate::generator::{Choices, Features};
use crate::{Attachment, Case, CaseFile, Finding, Name, Plan, PlanError, Session, Subject};
use batch::{Outcome, Runner};
use diagnostics::WHOLE_PROGRAM;
use phizz_ir::{Function, Module};
use phizz_llvm::tools::ToolError;
use phizz_oracle::interpreter::Input;
use program::{CALLEES, OUTPUTS};
use session::Compilation;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use toolchain::Toolchain;
use trial::Trial;

/// The option in which a case file records the command.
const COMMAND: &str = "llc";
const PROBE: &str = "function @f(%a: i64) -> i64 {\n return %a\n}";
/// Some releases restore the register that holds a `preserve_most` function's result, which would
/// break the stubs.
const CONVENTION_PROBE: &str = "declare @g(i64) -> (i64, i64) preserve_most
    function @f(%a: i64) -> i64 {\n %b: i64, %c: i64 = call @g(%a)\n %r = xor %b, %c\n return %r\n}";

/// An `llc` with its flags, and what it takes to run its output.
pub struct EndToEnd {
    toolchain: Arc<Toolchain>,
    command: String,
    features: Features,
    /// The file of LLVM IR that is being checked, if some function of it calls `setjmp`.
    library: Mutex<Option<Module>>,
}

impl EndToEnd {
    /// The name that case files know it by.
    pub const NAME: &str = "llc";

    /// Finds the programs for a command such as `llc-22 -O2`, and sees that they work together.
    pub fn new(command: &str) -> Result<Self, ToolError> {
        let toolchain = Arc::new(Toolchain::find(command)?);
        let (llc, mut runner) = (&toolchain.llc.tool, Runner::new(Arc::clone(&toolchain)));
        let mut probe = |text| {
            let module = phizz_ir::text::parse(text).expect("the probe is well formed");
            let case = Case::extract(&module.symbols, &module.functions[0]);
            let case = Case { inputs: vec![Input::default()], ..case };
            let trial = Trial::new(&case, &mut runner.stage).expect("the probe can be run");
            runner.run_alone(llc, &trial)
        };
        let problem = match probe(PROBE) {
            Outcome::Agrees => {
                let mut features = Features::all()
                    - Features::OPAQUE
                    - Features::THREAD_LOCALS
                    - Features::WIDE_ORDERED_ACCESSES;
                features.set(
                    Features::CALLING_CONVENTIONS,
                    matches!(probe(CONVENTION_PROBE), Outcome::Agrees),
                );
                return Ok(Self {
                    command: llc.to_string(),
                    toolchain,
                    features,
                    library: Mutex::default(),
                });
            }
            Outcome::Differs(difference) => format!("it {}", difference.actual),
            Outcome::Fails(complaint) => complaint.message,
            Outcome::Skipped(reason) => reason,
        };
        Err(llc.unusable(format!(
            "cannot be tested, since the simplest function does not run: {problem}"
        )))
    }

    fn plan(&self, has_outputs: bool, callees: Option<String>) -> Plan {
        let mut options = vec![(COMMAND.into(), self.command.clone().into())];
        options.extend(has_outputs.then(|| (OUTPUTS.into(), "on".into())));
        options.extend(callees.map(|text| (CALLEES.into(), text.into())));
        Plan { passes: self.passes(), options }
    }

    fn library(&self) -> std::sync::MutexGuard<'_, Option<Module>> {
        self.library.lock().expect("nothing panics under the lock")
    }

    /// The subject that `file` was saved for. A file may only name an `llc` on the path, with flags
    /// that name no file.
    pub fn of_file(file: &CaseFile) -> Result<Self, ToolError> {
        Self::new(trusted_command(file)?)
    }
}

fn trusted_command(file: &CaseFile) -> Result<&str, ToolError> {
    let command = file.plan.option(COMMAND).unwrap_or("llc");
    if !toolchain::is_harmless(command) {
        let problem = "comes from a file and is not run; give it with --llc if you trust it".into();
        return Err(ToolError::Unusable { command: command.escape_debug().to_string(), problem });
    }
    Ok(command)
}

impl Subject for EndToEnd {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn passes(&self) -> Vec<Name> {
        vec![WHOLE_PROGRAM.into()]
    }

    fn session(&self) -> Box<dyn Session> {
        Box::new(Compilation::new(Arc::clone(&self.toolchain)))
    }

    fn validate(&self, plan: &Plan) -> Result<(), PlanError> {
        let is_known = |(name, value): &(Name, Name)| match &**name {
            OUTPUTS => value == "on" || value == "off",
            name => [COMMAND, CALLEES].contains(&name),
        };
        let is_own =
            plan.passes.iter().all(|it| it == WHOLE_PROGRAM) && plan.options.iter().all(is_known);
        let problem = "the one option of `llc` is `asm-goto-outputs=on|off`; give it flags in --llc, or name a pass with --llc-pass";
        is_own.then_some(()).ok_or_else(|| PlanError(problem.into()))
    }

    fn draw_plan(&self, wanted: &Plan, choices: &mut Choices<'_>) -> Plan {
        let has_outputs =
            wanted.option(OUTPUTS).map_or_else(|| choices.chance(1, 4), |it| it == "on");
        self.plan(has_outputs, None)
    }

    fn study(&self, llvm_ir: Option<&str>, _: NonZeroUsize) -> Result<(), PlanError> {
        let imported = llvm_ir
            .filter(|text| text.contains("returns_twice"))
            .and_then(|text| phizz_llvm::read(text).ok());
        *self.library() = imported.map(|it| it.module);
        Ok(())
    }

    fn plans_for_given_code(&self, wanted: &Plan, function: &Function) -> Vec<Plan> {
        // A saved case lists all its options, and the user's own code is compiled as it is.
        let has_outputs =
            wanted.option(OUTPUTS).map_or(wanted.option(COMMAND).is_none(), |it| it == "on");
        let callees = wanted
            .option(CALLEES)
            .map(String::from)
            .or_else(|| program::callees_of(self.library().as_ref()?, function));
        vec![self.plan(has_outputs, callees)]
    }

    fn features(&self, _: &Plan) -> Features {
        self.features
    }

    fn variant(&self, _: &Plan) -> String {
        self.command.clone()
    }

    fn replay_flags(&self) -> Option<Vec<String>> {
        let flags = vec!["--llc".into(), self.command.clone()];
        Some(if toolchain::is_harmless(&self.command) { Vec::new() } else { flags })
    }

    fn works_in_batches(&self) -> bool {
        true
    }

    fn attachments(&self, finding: &Finding) -> Vec<Attachment> {
        reproducer::files(&self.toolchain, finding).unwrap_or_default()
    }
}
