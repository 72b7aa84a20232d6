//! `phizz run`.

use super::flags::PlanFlags;
use super::load::Loaded;
use super::output::{self, counted};
use super::{Status, compile};
use anyhow::{Context, Result, bail, ensure};
use phizz::codegen::Level;
use phizz::ir::{Function, Module, Type, text};
use phizz::oracle::interpreter::{EventKind, Image, Input, Interpreter, Job, Trace};
use phizz::{Engine, Plan};
use std::borrow::Cow;
use std::path::PathBuf;

/// A program that makes more outside calls has the rest counted and not listed.
const MAX_SHOWN_CALLS: usize = 100;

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
    if arguments.after.is_some() || !plan.passes.is_empty() {
        compile::apply_passes(
            module.to_mut(),
            &plan,
            Level::default(),
            arguments.after.as_deref(),
            &Default::default(),
        )?;
    }

    let (image, function, mut trace) =
        (Image::new(&module.symbols), &module.functions[entry], Trace::default());
    Interpreter::default().run_program(
        Job { image: &image, function, input: &input },
        &module.functions,
        arguments.fuel,
        &mut trace,
    );
    show_outside_calls(&loaded, &image, &trace)?;
    let Some(results) = trace.results() else {
        output::line(format_args!("no result: it {}", trace.ending))?;
        return Ok(Status::Incomplete);
    };
    let results: Vec<String> = results.iter().map(ToString::to_string).collect();
    output::line(if results.is_empty() { "void".to_owned() } else { results.join(" ") })?;
    Ok(Status::Held)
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
        (Some(name), ..) => bail!("{} has no function `{name}`", loaded.name),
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

/// Lists the calls that had no body to run, since what they gave back was made up.
fn show_outside_calls(loaded: &Loaded, image: &Image<'_>, trace: &Trace) -> Result<()> {
    let calls = || trace.events.iter().filter(|event| matches!(event.kind, EventKind::Call(_)));
    for skipped in &loaded.skipped {
        let address = image
            .symbols
            .find(&skipped.function)
            .map(|symbol| image.address(phizz::ir::Base::Symbol(symbol)).into());
        ensure!(
            !calls().any(|call| trace.values(call)[0].datum.known() == address),
            "the program calls {skipped}"
        );
    }
    calls()
        .take(MAX_SHOWN_CALLS)
        .try_for_each(|call| output::line(trace.describe_event(image, call)))?;
    if let count @ 1.. = calls().count() {
        output::message(format_args!(
            "note: {} went to functions with no body here; any results were invented",
            counted(count as u64, "call")
        ));
    }
    Ok(())
}
