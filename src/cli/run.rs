//! `phizz run`.

use super::flags::PlanFlags;
use super::load::Loaded;
use super::output::{self, counted};
use super::{Status, compile};
use anyhow::{Context, Result, bail, ensure};
use phizz::codegen::Level;
use phizz::ir::{Base, Function, Module, Symbol, Type, text};
use phizz::native::{self, Compiled, Outcome};
use phizz::oracle::interpreter::{EventKind, Image, Input, Interpreter, Job, Object, Trace};
use phizz::{Compiler, Engine, Plan};
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

/// A program that makes more outside calls has the rest counted and not listed.
const MAX_SHOWN_CALLS: usize = 100;
/// Machine code counts no instructions, so its fuel is time on the processor.
const NANOSECONDS_PER_FUEL: u64 = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .pz or .ll file
    file: PathBuf,
    /// The function to run [default: `f`, `main`, or the only one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Take the code through the passes up to this one first
    #[arg(long, value_name = "PASS")]
    after: Option<String>,
    /// Compile the code and run it on the processor, not in the interpreter
    #[arg(long)]
    native: bool,
    /// The pipeline that --native and --after take
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = compile::level)]
    level: Level,
    #[command(flatten)]
    plan: PlanFlags,
    /// Stop after about this many instructions
    #[arg(long, value_name = "N", default_value_t = 1_000_000_000)]
    fuel: u64,
    /// The arguments: decimal or 0x integers, and floats [default: the file's first input]
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    arguments: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let loaded = Loaded::read_verified(&arguments.file)?;
    let entry = entry(arguments, &loaded)?;
    let input = input(arguments, &loaded, &loaded.file.module.functions[entry])?;
    let (plan, mut module) =
        (arguments.plan.over(&Plan::default(), &Engine)?, Cow::Borrowed(&loaded.file.module));
    let mut compiler = Compiler::new(arguments.level, &plan)?;
    arguments.after.iter().try_for_each(|last| compiler.stop_after(last))?;
    let outcome = if arguments.native {
        loaded.require_x64()?;
        let codes = compiler.emit(module.to_mut(), |_, code| code)?;
        let bodies = module.functions.iter().zip(&codes);
        let compiled: Vec<_> = bodies.map(|(function, code)| Compiled { function, code }).collect();
        let (mut calls, time) = (
            OutsideCalls::default(),
            Duration::from_nanos(arguments.fuel.saturating_mul(NANOSECONDS_PER_FUEL)),
        );
        let mut on_call = |call: native::Call| calls.add(Some(call.callee), || call.description);
        let outcome =
            native::run_program(&module.symbols, &compiled, (entry, &input), time, &mut on_call);
        calls.show(&loaded)?;
        outcome.context("cannot run the machine code")?
    } else {
        if arguments.after.is_some() || !plan.passes.is_empty() {
            compiler.transform(module.to_mut())?;
        }
        interpret(&loaded, &module, (entry, &input), arguments.fuel)?
    };
    match outcome {
        Outcome::Returned(results) => {
            let results: Vec<String> = results.iter().map(ToString::to_string).collect();
            output::line(if results.is_empty() { "void".to_owned() } else { results.join(" ") })?;
            Ok(Status::Held)
        }
        Outcome::Other(ending) => {
            output::line(format_args!("no result: it {ending}")).map(|()| Status::Incomplete)
        }
    }
}

fn interpret(
    loaded: &Loaded,
    module: &Module,
    (entry, input): (usize, &Input),
    fuel: u64,
) -> Result<Outcome> {
    let (image, mut trace) = (Image::new(&module.symbols), Trace::default());
    let job = Job { image: &image, function: &module.functions[entry], input };
    Interpreter::default().run_program(job, &module.functions, fuel, &mut trace);
    let mut calls = OutsideCalls::default();
    for call in trace.events.iter().filter(|event| matches!(event.kind, EventKind::Call(_))) {
        let callee = match image.object_at(trace.values(call)[0].datum.bits as u64) {
            Some((Object::Named(Base::Symbol(callee)), 0)) => Some(callee),
            _ => None,
        };
        calls.add(callee, || trace.describe_event(&image, call));
    }
    calls.show(loaded)?;
    Ok(trace.results().map_or_else(
        || Outcome::Other(trace.ending.to_string()),
        |results| Outcome::Returned(results.into()),
    ))
}

/// The position of the function to run.
fn entry(arguments: &Arguments, loaded: &Loaded) -> Result<usize> {
    let Module { symbols, functions } = &loaded.file.module;
    let named = arguments
        .entry
        .as_ref()
        .or(loaded.file.entry.as_ref())
        .map(|name| name.trim_start_matches('@'));
    for name in named.map_or(vec!["f", "main"], |name| vec![name]) {
        if let Some(skipped) = loaded.skipped.iter().find(|skipped| skipped.function == name) {
            bail!("cannot run {skipped}");
        }
        if let Some(position) =
            functions.iter().position(|function| symbols.name(function.symbol) == name)
        {
            return Ok(position);
        }
    }
    match (named, functions.len(), loaded.skipped.as_slice()) {
        (Some(name), ..) => {
            let hint =
                phizz::did_you_mean(name, functions.iter().map(|it| symbols.name(it.symbol)));
            bail!("{} has no function `{name}`{hint}", loaded.name)
        }
        (None, 1, []) => Ok(0),
        (None, 0, []) => bail!("{} has no function", loaded.name),
        (None, 0, [skipped]) => bail!("cannot run {skipped}"),
        _ => bail!("{} has several functions; choose one with --entry", loaded.name),
    }
}

fn input(arguments: &Arguments, loaded: &Loaded, function: &Function) -> Result<Input> {
    let is_own_entry = loaded.file.entry().is_some_and(|entry| entry.symbol == function.symbol);
    if let Some((input, _)) =
        loaded.file.inputs.first().filter(|_| arguments.arguments.is_empty() && is_own_entry)
    {
        return Ok(input.clone());
    }
    let params = &function.signature().params;
    let types: Vec<String> = params.iter().map(|param| param.ty.to_string()).collect();
    ensure!(
        arguments.arguments.len() == params.len(),
        "{} takes {} ({}), and got {}",
        text::quote(loaded.file.module.symbols.name(function.symbol)),
        counted(params.len() as u64, "argument"),
        types.join(", "),
        arguments.arguments.len(),
    );
    let parse = |(word, param): (&String, &phizz::ir::Param)| {
        argument(word, param.ty)
            .with_context(|| format!("`{word}` is not a value of type {}", param.ty))
    };
    Ok(Input::with_arguments(
        arguments.arguments.iter().zip(params).map(parse).collect::<Result<Vec<_>>>()?,
    ))
}

/// An integer may be given as signed or as unsigned.
fn argument(word: &str, ty: Type) -> Option<u128> {
    match ty {
        Type::F32 => Some(word.parse::<f32>().ok()?.to_bits().into()),
        Type::F64 => Some(word.parse::<f64>().ok()?.to_bits().into()),
        Type::Int(_) | Type::Ptr => {
            let number = phizz::parse_integer(word)?;
            let bits = number & ty.width().mask();
            (bits == number || ty.width().signed(bits) == number as i128).then_some(bits)
        }
    }
}

/// The calls that had no body to run, and whose results were made up.
#[derive(Default)]
struct OutsideCalls {
    callees: BTreeSet<Symbol>,
    shown: Vec<String>,
    count: u64,
}

impl OutsideCalls {
    fn add(&mut self, callee: Option<Symbol>, describe: impl FnOnce() -> String) {
        self.callees.extend(callee);
        self.shown.extend((self.shown.len() < MAX_SHOWN_CALLS).then(describe));
        self.count += 1;
    }

    fn show(&self, loaded: &Loaded) -> Result<()> {
        for skipped in &loaded.skipped {
            let symbol = loaded.file.module.symbols.find(&skipped.function);
            ensure!(
                !symbol.is_some_and(|symbol| self.callees.contains(&symbol)),
                "the program calls {skipped}"
            );
        }
        self.shown.iter().try_for_each(output::line)?;
        if self.count != 0 {
            let calls = counted(self.count, "call");
            output::message(format_args!(
                "note: {calls} went to functions with no body here; any results were invented"
            ));
        }
        Ok(())
    }
}
