//! Taking every function of a module through a pipeline, on several threads.

use crate::{Engine, Plan, PlanError};
use phizz_codegen::passes::emit;
use phizz_codegen::{Context, Level, Options, Pass, Schedule};
use phizz_ir::{Function, Module, Properties, Signature, Symbols};
use phizz_llvm::Stream;
use phizz_object::Body;
use phizz_oracle::verifier::{Verifier, verify_symbols};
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
    recipe: Recipe,
    /// How many threads to use. The default is one for each core.
    pub jobs: NonZeroUsize,
    /// How to run each pass.
    pub runner: Runner<'a>,
    /// Each thread's context, with its counters.
    pub contexts: Vec<Context>,
}

/// Which passes to run, and with which options.
struct Recipe {
    level: Level,
    /// The passes that stand in for the level's.
    named: Vec<&'static Pass>,
    last: Option<&'static Pass>,
    /// Those of `-O0`, which an `optnone` function takes, and those of the level.
    options: [Options; 2],
}

impl Compiler<'_> {
    /// A compiler with the options of `plan`, and its passes or else those of `level`.
    pub fn new(level: Level, plan: &Plan) -> Result<Self, PlanError> {
        let recipe = Recipe {
            level,
            named: plan.passes.iter().map(|name| Engine::pass(name)).collect::<Result<_, _>>()?,
            last: None,
            options: [
                Engine::options(Level::O0.options(), plan)?,
                Engine::options(level.options(), plan)?,
            ],
        };
        Ok(Self {
            recipe,
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            runner: &|context, pass, symbols, function| Ok(context.run(pass, symbols, function)?),
            contexts: Vec::new(),
        })
    }

    /// Makes [`Compiler::transform`] run no pass after the one with this name.
    pub fn stop_after(&mut self, name: &str) -> Result<(), PlanError> {
        let Recipe { named, last, .. } = &mut self.recipe;
        let last = *last.insert(Engine::pass(name)?);
        match named.iter().position(|&pass| pass == last) {
            Some(position) => named.truncate(position + 1),
            None if named.is_empty() => {}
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
        self.run(module, true, |function, worker| keep(function, worker.code()))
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

    /// Reads, verifies and compiles one function of `stream` after another. That is faster than
    /// [`Compiler::bodies`] and takes far less memory, but on failure it does not say what is wrong.
    ///
    /// ```
    /// use phizz::{Compiler, Plan, codegen::Level, llvm, object::Unit};
    ///
    /// let text = "@table = constant ptr blockaddress(@f, %next)
    ///             define i32 @f(ptr %to) { indirectbr ptr %to, [label %next]  next: ret i32 7 }";
    /// let mut compiler = Compiler::new(Level::O2, &Plan::default())?;
    /// let (symbols, bodies) = compiler.stream(llvm::Stream::open(text).unwrap()).unwrap();
    /// let streamed = Unit::new(&symbols, &bodies)?.to_elf()?;
    ///
    /// let mut module = llvm::read_for_object(text, compiler.jobs)?.module;
    /// let bodies = compiler.bodies(&mut module)?;
    /// assert_eq!(streamed, Unit::new(&module.symbols, &bodies)?.to_elf()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stream(&mut self, stream: Stream<'_>) -> Option<(Symbols, Vec<Body>)> {
        let (symbols, threads) = (stream.symbols(), self.threads_for(stream.body_count()));
        let compiled = self.share_out(0..stream.body_count(), true, || {
            let (mut reader, mut verifier) = (stream.reader(threads), Verifier::default());
            move |worker: &mut Worker<'_>, index| {
                let function = reader.read(index).ok_or(())?;
                verifier.verify(symbols, function).map_err(drop)?;
                // The rules for symbols ask about the blocks that they name.
                let is_named = function.blocks().any(|block| function.is_address_taken(block));
                let original = is_named.then(|| Box::new(function.clone()));
                worker.compile(symbols, function).map_err(drop)?;
                Ok::<_, ()>((Body::new(function, worker.code()), original))
            }
        });
        let (mut bodies, originals): (Vec<_>, Vec<_>) = compiled.ok()?.into_iter().unzip();
        let functions = originals.into_iter().flatten().map(|original| *original).collect();
        let mut module = Module { symbols: stream.into_symbols(), functions };
        verify_symbols(&module).ok()?;
        phizz_object::add_routines(&mut module.symbols, &mut bodies);
        Some((module.symbols, bodies))
    }

    fn run<T: Send>(
        &mut self,
        Module { symbols, functions }: &mut Module,
        emits: bool,
        finish: impl Fn(&mut Function, &Worker<'_>) -> T + Sync,
    ) -> Result<Vec<T>, CompileError> {
        self.share_out(functions.iter_mut(), emits, || {
            |worker: &mut Worker<'_>, function: &mut Function| {
                worker.compile(symbols, function).map_err(|source| CompileError {
                    function: symbols.name(function.symbol).to_owned(),
                    source,
                })?;
                Ok(finish(function, worker))
            }
        })
    }

    fn threads_for(&self, functions: usize) -> usize {
        self.jobs.get().min(functions)
    }

    /// Gives the outcome of each task, in order, or the first failure. Each thread does its tasks
    /// with what `start` gives it.
    fn share_out<J, T: Send, E: Send, W: FnMut(&mut Worker<'_>, J) -> Result<T, E>>(
        &mut self,
        tasks: impl ExactSizeIterator<Item = J> + Send,
        emits: bool,
        start: impl Fn() -> W + Sync,
    ) -> Result<Vec<T>, E> {
        let threads = self.threads_for(tasks.len());
        let Self { recipe, runner, contexts, .. } = self;
        contexts.resize_with(threads.max(contexts.len()), Context::default);
        let mut outcomes: Vec<_> = (0..tasks.len()).map(|_| None).collect();
        // Tasks are handed out in order, so all those before a failed one are finished.
        let queue = Mutex::new(Some(tasks.zip(&mut outcomes)));
        let queue = || queue.lock().expect("no thread panics while it holds the queue");
        let next = || queue().as_mut()?.next();
        let work = |context: &mut Context| {
            let mut worker = Worker { recipe, runner: *runner, emits, context, schedule: None };
            let mut work = start();
            while let Some((task, outcome)) = next() {
                if outcome.insert(work(&mut worker, task)).is_err() {
                    *queue() = None;
                }
            }
        };
        std::thread::scope(|scope| {
            let mut contexts = contexts[..threads].iter_mut();
            let own = contexts.next();
            contexts.for_each(|context| drop(scope.spawn(|| work(context))));
            own.into_iter().for_each(work);
        });
        outcomes.into_iter().flatten().collect()
    }
}

/// One thread at work.
struct Worker<'a> {
    recipe: &'a Recipe,
    runner: Runner<'a>,
    /// Whether to go on to machine code.
    emits: bool,
    context: &'a mut Context,
    /// The last function's, and what it depends on. The next most often has the same.
    schedule: Option<((Level, Properties), Schedule)>,
}

impl Worker<'_> {
    fn compile(
        &mut self,
        symbols: &Symbols,
        function: &mut Function,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let Recipe { level: wanted, options, .. } = self.recipe;
        let key @ (level, properties) = (wanted.for_function(function), function.properties);
        let (_, schedule) = match &mut self.schedule {
            Some(known) if known.0 == key => known,
            other => other.insert((key, self.recipe.schedule(level, properties, self.emits)?)),
        };
        self.context.begin(&options[usize::from(level == *wanted)]);
        let mut passes = schedule.passes().iter();
        passes.try_for_each(|pass| (self.runner)(self.context, pass, symbols, function))
    }

    fn code(&self) -> phizz_x64::code::Code {
        self.context.code().expect("`emit` ran last").clone()
    }
}

impl Recipe {
    fn schedule(
        &self,
        level: Level,
        properties: Properties,
        emits: bool,
    ) -> Result<Schedule, phizz_codegen::Error> {
        let schedule = match (&self.named[..], self.last) {
            ([], None) => Schedule::remaining(properties, level.passes()),
            ([], Some(last)) => Schedule::up_to(properties, level, last)?,
            (named, _) => Schedule::of(properties, named.iter().copied())?,
        };
        let ends_in_code = schedule.passes().last() == Some(&&emit::PASS);
        if emits && !ends_in_code { schedule.then(&emit::PASS) } else { Ok(schedule) }
    }
}
