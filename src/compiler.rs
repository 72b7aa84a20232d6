//! Taking every function of a module through a pipeline, on several threads.

use crate::{Engine, Plan, PlanError};
use phizz_codegen::passes::emit;
use phizz_codegen::{Context, Level, Options, Pass, Schedule};
use phizz_ir::{Function, Module, Signature, Symbols};
use phizz_object::Body;
use std::error::Error;
use std::num::NonZeroUsize;
use std::sync::Mutex;

/// Why a module was not compiled.
#[derive(Debug, thiserror::Error)]
#[error("in @{}", .function.escape_debug())]
pub struct CompileError {
    /// The first function that failed, whatever the number of threads.
    pub function: String,
    /// What went wrong there.
    pub source: Box<dyn Error + Send + Sync>,
}

/// Runs one pass, and may look on while it does.
pub type Runner<'a> = &'a (
        dyn Fn(
    &mut Context,
    &'static Pass,
    &Symbols,
    &mut Function,
) -> Result<(), Box<dyn Error + Send + Sync>>
            + Sync
    );

/// The back end as a compiler. Its output does not depend on the number of threads.
///
/// ```
/// use phizz::{Compiler, Plan, codegen::Level, object::Unit};
///
/// let mut module = phizz::ir::text::parse("function @f(%n: i32) -> i32 {\n return %n\n}")?;
/// let bodies = Compiler::new(Level::O2, &Plan::default())?.bodies(&mut module)?;
/// let object = Unit::new(&module.symbols, &bodies)?.to_elf()?;
/// assert!(object.starts_with(b"\x7fELF"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Compiler<'a> {
    level: Level,
    /// The passes that stand in for the level's.
    named: Vec<&'static Pass>,
    last: Option<&'static Pass>,
    /// Those of `-O0`, which an `optnone` function takes, and those of the level.
    options: [Options; 2],
    /// How many threads to use. The default is one for each core.
    pub jobs: NonZeroUsize,
    /// How to run each pass.
    pub runner: Runner<'a>,
    /// Each thread's context, with its counters.
    pub contexts: Vec<Context>,
}

impl Compiler<'_> {
    /// A compiler with the options of `plan`, and its passes or else those of `level`.
    pub fn new(level: Level, plan: &Plan) -> Result<Self, PlanError> {
        Ok(Self {
            level,
            named: plan.passes.iter().map(|name| Engine::pass(name)).collect::<Result<_, _>>()?,
            last: None,
            options: [
                Engine::options(Level::O0.options(), plan)?,
                Engine::options(level.options(), plan)?,
            ],
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            runner: &|context, pass, symbols, function| Ok(context.run(pass, symbols, function)?),
            contexts: Vec::new(),
        })
    }

    /// Makes [`Compiler::transform`] run no pass after the one with this name.
    pub fn stop_after(&mut self, name: &str) -> Result<(), PlanError> {
        let last = *self.last.insert(Engine::pass(name)?);
        match self.named.iter().position(|pass| pass.name == last.name) {
            Some(position) => self.named.truncate(position + 1),
            None if self.named.is_empty() => {}
            None => {
                return Err(PlanError(format!(
                    "`{name}` is not one of the passes that --passes names"
                )));
            }
        }
        Ok(())
    }

    /// Takes every function through the passes, in place.
    pub fn transform(&mut self, module: &mut Module) -> Result<(), CompileError> {
        self.run(module, false, |_, _| ()).map(drop)
    }

    /// Like [`Compiler::transform`], and goes on to machine code if the passes stop short of it.
    /// Gives what `keep` makes of each function and its code.
    pub fn emit<T: Send>(
        &mut self,
        module: &mut Module,
        keep: impl Fn(&mut Function, phizz_x64::code::Code) -> T + Sync,
    ) -> Result<Vec<T>, CompileError> {
        self.run(module, true, |function, context| {
            keep(function, context.code().expect("`emit` ran last").clone())
        })
    }

    /// What an object needs of each function. The functions are emptied, to save memory.
    pub fn bodies(&mut self, module: &mut Module) -> Result<Vec<Body>, CompileError> {
        let mut bodies = self.emit(module, |function, code| {
            Body::new(
                &std::mem::replace(function, Function::new(function.symbol, Signature::default())),
                code,
            )
        })?;
        phizz_object::add_routines(&mut module.symbols, &mut bodies);
        Ok(bodies)
    }

    fn schedule(&self, function: &Function, emits: bool) -> Result<Schedule, phizz_codegen::Error> {
        let (level, properties) = (self.level.for_function(function), function.properties);
        let schedule = match (&self.named[..], self.last) {
            ([], None) => Schedule::remaining(properties, level.passes()),
            ([], Some(last)) => Schedule::up_to(properties, level, last)?,
            (named, _) => Schedule::of(properties, named.iter().copied())?,
        };
        let ends_in_code =
            schedule.passes().last().is_some_and(|last| last.name == emit::PASS.name);
        if emits && !ends_in_code { schedule.then(&emit::PASS) } else { Ok(schedule) }
    }

    fn run<T: Send>(
        &mut self,
        Module { symbols, functions }: &mut Module,
        emits: bool,
        finish: impl Fn(&mut Function, &Context) -> T + Sync,
    ) -> Result<Vec<T>, CompileError> {
        let blame = |symbols: &Symbols, function: &Function, source| CompileError {
            function: symbols.name(function.symbol).to_owned(),
            source,
        };
        let mut schedules = Vec::with_capacity(functions.len());
        for function in &*functions {
            let schedule = self
                .schedule(function, emits)
                .map_err(|error| blame(symbols, function, error.into()))?;
            schedule.passes().iter().for_each(|pass| (pass.declare)(function, symbols));
            schedules.push(schedule);
        }

        let Self { level, options, runner, contexts, jobs, .. } = self;
        contexts.resize_with(jobs.get().min(functions.len()).max(contexts.len()), Context::default);
        let mut outcomes: Vec<_> = functions.iter().map(|_| None).collect();
        // Functions are handed out in order, so all those before a failed one are finished.
        let queue = Mutex::new(Some(functions.iter_mut().zip(&schedules).zip(&mut outcomes)));
        let queue = || queue.lock().expect("no thread panics while it holds the queue");
        let next = || queue().as_mut()?.next();
        let work = |context: &mut Context| {
            while let Some(((function, schedule), outcome)) = next() {
                context.begin(&options[usize::from(level.for_function(function) == *level)]);
                let ran = schedule
                    .passes()
                    .iter()
                    .try_for_each(|pass| runner(context, pass, symbols, function));
                if ran.is_err() {
                    *queue() = None;
                }
                *outcome = Some(
                    ran.map_err(|source| blame(symbols, function, source))
                        .map(|()| finish(function, context)),
                );
            }
        };
        std::thread::scope(|scope| {
            let mut contexts = contexts.iter_mut();
            let own = contexts.next();
            contexts.for_each(|context| drop(scope.spawn(|| work(context))));
            own.into_iter().for_each(work);
        });
        outcomes.into_iter().flatten().collect()
    }
}
