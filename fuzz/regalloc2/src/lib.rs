//! regalloc2 as a subject, and a model for checking any allocator that has an IR of its own.
//!
//! It uses nothing but phizz's public API, in four steps:
//!
//! 1. `normalise` gives a function the form that the allocator asks for, still in phizz's IR.
//! 2. `lower` describes it to the allocator: blocks, operands and constraints, and no meanings.
//! 3. The allocator runs.
//! 4. `rewrite` puts its registers and moves back into the function, for the oracles to judge.
//!
//! ```
//! use phizz_harness::Tester;
//! use phizz_regalloc2::Regalloc2;
//!
//! Tester::new(Regalloc2::default()).passes(["ion"]).run(20)?;
//! # Ok::<(), phizz_harness::Rejection>(())
//! ```

mod live_ins;
mod lower;
mod machine;
mod normalise;
mod options;
mod rewrite;

pub use lower::Program;

use options::Options;
use phizz_harness::generator::{Choices, Features};
use phizz_harness::{Kind, Name, Oracle, PassError, Plan, PlanError, Session, Subject, Symptom};
use phizz_ir::target::{Target, generic};
use phizz_ir::{Function, Symbols};
use regalloc2::checker::Checker;
use regalloc2::{Algorithm, MachineEnv, Output, RegAllocError, RegallocOptions};
use std::sync::Arc;

const ION: &str = "ion";
const FASTALLOC: &str = "fastalloc";

/// Anything that allocates as [`regalloc2::run`] does.
pub type Allocator = fn(&Program, &MachineEnv, &RegallocOptions) -> Result<Output, RegAllocError>;

/// The subject `regalloc2`. A case runs one of its two passes, `ion` and `fastalloc`.
#[derive(Clone, Copy)]
pub struct Regalloc2 {
    /// What is run. Another allocator with the same interface may stand in.
    pub allocator: Allocator,
}

impl Default for Regalloc2 {
    fn default() -> Self {
        Self { allocator: regalloc2::run }
    }
}

impl Subject for Regalloc2 {
    fn name(&self) -> &str {
        "regalloc2"
    }

    fn passes(&self) -> Vec<Name> {
        vec![ION.into(), FASTALLOC.into()]
    }

    fn session(&self) -> Box<dyn Session> {
        Box::new(Run { allocator: self.allocator, options: Options::default() })
    }

    fn validate(&self, plan: &Plan) -> Result<(), PlanError> {
        match &plan.passes[..] {
            [] => {}
            [pass] if self.passes().contains(pass) => {}
            _ => {
                return Err(PlanError(format!(
                    "regalloc2 runs one pass: `{ION}` or `{FASTALLOC}`"
                )));
            }
        }
        Options::of(plan).map(drop)
    }

    fn draw_plan(&self, wanted: &Plan, choices: &mut Choices<'_>) -> Plan {
        let passes = vec![choices.pick(&[ION, FASTALLOC]).into()];
        Plan { passes, options: Options::draw(choices) }.overridden_by(wanted)
    }

    fn plans_for_given_code(&self, wanted: &Plan, _: &Function) -> Vec<Plan> {
        let passes = if wanted.passes.is_empty() { self.passes() } else { wanted.passes.clone() };
        passes.into_iter().map(|pass| Plan { passes: vec![pass], ..wanted.clone() }).collect()
    }

    /// regalloc2 wants every critical edge split, and knows nothing of parts of registers or of
    /// calls that return twice.
    fn features(&self, _: &Plan) -> Features {
        !(Features::INDIRECT_JUMPS
            | Features::UNWINDING
            | Features::PARTIAL_READS
            | Features::UNIQUE_CALLS)
    }

    fn registers(&self, _: &Plan) -> Option<Arc<Target>> {
        Some(generic())
    }

    /// Code whose blocks are out of order takes other paths through the allocators.
    fn variant(&self, plan: &Plan) -> String {
        let is_sorted = plan.option("sorted") != Some("false");
        format!("regalloc2{}", if is_sorted { "" } else { " on unsorted blocks" })
    }

    fn replay_flags(&self) -> Option<Vec<String>> {
        Some(Vec::new())
    }
}

struct Run {
    allocator: Allocator,
    options: Options,
}

impl Session for Run {
    fn begin(&mut self, plan: &Plan, _: &mut Arc<Symbols>, _: &Function) -> Result<(), PlanError> {
        self.options = Options::of(plan)?;
        Ok(())
    }

    fn run(
        &mut self,
        _: &str,
        _: &mut Arc<Symbols>,
        function: &mut Function,
    ) -> Result<(), PassError> {
        normalise::normalise(function, &self.options)
            .map_err(|what| PassError::Unsupported(format!("regalloc2 cannot take {what}")))?;
        let program = Program::of(function, &self.options);
        let environment = machine::environment(program.registers(), self.options.scratch);
        let algorithm =
            if self.options.is_fastalloc { Algorithm::Fastalloc } else { Algorithm::Ion };
        let options = RegallocOptions { algorithm, validate_ssa: true, verbose_log: false };
        let output = (self.allocator)(&program, &environment, &options).map_err(|error| {
            let message = format!("it refuses a function that it should take: {error}");
            let name = error.to_string().split('(').next().unwrap_or_default().to_owned();
            PassError::Broken(Symptom::new(Kind::Crash, Oracle::Guard, Some(name.into()), message))
        })?;
        if self.options.checker {
            ask_its_checker(&program, &environment, &output)?;
        }
        rewrite::rewrite(function, &program, &environment, &output)?;
        live_ins::declare(function);
        Ok(())
    }
}

fn ask_its_checker(
    program: &Program,
    environment: &MachineEnv,
    output: &Output,
) -> Result<(), PassError> {
    let mut checker = Checker::new(program, environment);
    checker.prepare(output);
    checker.run().map_err(|errors| {
        let message = format!("regalloc2's own checker objects: {errors:?}");
        PassError::Broken(Symptom::new(
            Kind::Verifier,
            Oracle::Verifier,
            Some("its-own-checker".into()),
            message,
        ))
    })
}
