//! Runs a function at any stage, and compares runs. `docs/semantics.md` gives the rules.
//!
//! It only runs functions that the verifier has accepted.

mod accesses;
mod addresses;
mod calls;
mod coverage;
mod datum;
mod events;
mod foreign;
mod input;
mod likeness;
mod machine;
mod memory;
mod refinement;
mod registers;
mod rehearsal;
mod run;
mod shortcuts;
mod steering;
mod trace;
mod world;

pub use addresses::{Image, Object};
pub use calls::THROWERS;
pub use coverage::Coverage;
pub use datum::{Datum, Typed};
pub use foreign::OpaqueMix;
pub use input::{Input, Origin};
pub use likeness::same_tables;
pub use refinement::{Description, Difference, Mismatch};
pub use registers::Operands;
pub use rehearsal::{FoundWord, OutsideCall, Pointee, Rehearsal};
pub use steering::{Steering, fuel_for};
pub use trace::{Cause, Ending, Event, EventKind, Ordered, Trace, Write};
pub use world::Draw;
pub(crate) use world::mix;

use phizz_ir::{Block, EntityRef, Function, Inst};
use registers::{Frame, RegisterFiles};
use run::{Role, Run, Step};

/// An outside function whose name starts with this unwinds exactly when its first argument is
/// not zero. That lets a function's inputs steer it down an unwind edge.
pub const THROW_IF: &str = "phizz_throw_if";

/// A target may use this many times its source's fuel, and [`TARGET_SPARE_FUEL`] more.
const TARGET_FUEL_FACTOR: u64 = 64;
const TARGET_SPARE_FUEL: u64 = 10_000;

/// Watches a run. `()` watches nothing, at no cost.
#[expect(unused_variables, reason = "the default methods do nothing")]
pub trait Observer {
    /// An instruction other than a PHI or a debug marker has written its defs. `draw` is the last
    /// word that was invented for it. The instruction that ends the run is not reported.
    #[inline(always)]
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, draw: Option<Draw>) {}

    /// Control has taken an edge, `by` an instruction or by falling through, and run the PHIs.
    #[inline(always)]
    fn edge(&mut self, from: Block, by: Option<Inst>, to: Block, operands: &Operands<'_>) {}
}

impl Observer for () {}

/// A function and what to run it on.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The symbols that the function refers to.
    pub image: &'a Image<'a>,
    /// The function.
    pub function: &'a Function,
    /// Its arguments and its world.
    pub input: &'a Input,
}

/// The interpreter. What it keeps from one run to the next only makes it faster.
#[derive(Default)]
pub struct Interpreter {
    files: RegisterFiles,
    memory: memory::Memory,
    in_flight: Vec<Datum>,
    step_values: Vec<Datum>,
    shortcuts: shortcuts::Shortcuts,
}

impl Interpreter {
    /// Runs a function in isolation, to learn what it may do.
    pub fn run_source(
        &mut self,
        job: Job<'_>,
        fuel: u64,
        trace: &mut Trace,
        observer: &mut impl Observer,
    ) {
        self.run(job, Role::Source, fuel, trace, observer);
    }

    /// Like [`Interpreter::run_source`], and records what the world gave, so that the run can be
    /// staged again elsewhere.
    pub fn record_source(
        &mut self,
        job: Job<'_>,
        fuel: u64,
        trace: &mut Trace,
        observer: &mut impl Observer,
        rehearsal: &mut Rehearsal,
    ) {
        rehearsal.calls.clear();
        rehearsal.memory.clear();
        self.memory.rehearsal = Some(std::mem::take(rehearsal));
        self.run_source(job, fuel, trace, observer);
        *rehearsal = self.memory.rehearsal.take().unwrap_or_default();
    }

    /// Runs a function in isolation, and checks that it refines the `source` trace of this input.
    pub fn run_target(
        &mut self,
        job: Job<'_>,
        source: &Trace,
        trace: &mut Trace,
        observer: &mut impl Observer,
    ) -> Result<(), Mismatch> {
        let comparable = source.ending.is_complete() || !source.events.is_empty();
        let fuel =
            source.steps.saturating_mul(TARGET_FUEL_FACTOR).saturating_add(TARGET_SPARE_FUEL);
        self.run(job, Role::Target(source), if comparable { fuel } else { 0 }, trace, observer);
        trace.check_against(source)
    }

    /// Runs a program: variables start with their initializers, and calls to `functions` are
    /// followed.
    pub fn run_program(
        &mut self,
        job: Job<'_>,
        functions: &[Function],
        fuel: u64,
        trace: &mut Trace,
    ) {
        self.run(job, Role::Program(functions), fuel, trace, &mut ());
    }

    fn run(
        &mut self,
        job: Job<'_>,
        role: Role<'_>,
        fuel: u64,
        trace: &mut Trace,
        observer: &mut impl Observer,
    ) {
        let Job { image, function, input } = job;
        trace.clear();
        self.files.reset_physicals(function);
        self.memory.reset(matches!(role, Role::Program(_)));
        self.memory.world.reset(input);
        let frame = Frame { function, first_register: 0, first_slot: 0 };
        let mut run = Run {
            role,
            operands: Operands { image, files: &mut self.files, frame },
            memory: &mut self.memory,
            trace,
            in_flight: &mut self.in_flight,
            step_values: &mut self.step_values,
            shortcuts: &mut self.shortcuts,
            stack: calls::Stack::new(role),
            inst: Inst::new(0),
            fuel,
        };
        let Err(ending) = run.start(input, observer).and_then(|()| run.finish(observer));
        let (last_inst, left) = (run.inst, run.fuel);
        trace.ending = ending;
        trace.last_inst = Some(last_inst);
        trace.steps = fuel - left;
        trace.strayed = self.memory.strayed;
    }
}

impl Run<'_> {
    /// Enters the function and gives it its arguments.
    fn start(&mut self, input: &Input, observer: &mut impl Observer) -> Step<()> {
        let function = self.function();
        self.inst = self.push_frame(function, 0)?;
        for (index, &param) in (0..).zip(function.defs(self.inst)) {
            let width = self.width_of(param);
            let given =
                input.arguments.get(index as usize).map(|bits| Datum::defined(bits & width.mask()));
            let invented =
                || world::stretch(self.memory.world.draw(Origin::Argument(index)), width);
            self.operands.write(param, given.unwrap_or_else(invented));
        }
        self.memory.world.last_draw = None;
        observer.executed(self.inst, &self.operands, None);
        Ok(())
    }
}
