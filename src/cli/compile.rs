//! `phizz compile`.

use super::flags::PlanFlags;
use super::insight::Insight;
use super::load::{Format, Loaded};
use super::{Status, output};
use anyhow::{Context as _, Result, ensure};
use phizz::codegen::{Context, Level, Pass, Schedule};
use phizz::ir::{Function, Module};
use phizz::{Engine, Plan};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .pz or .ll file
    file: PathBuf,
    /// Where to write the result [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Compile fast (0) or make fast code (2)
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = level)]
    level: Level,
    /// What to write. LLVM IR cannot hold machine code, so it gets only the passes that are asked
    /// for [default: what the name of OUT says, or else pz]
    #[arg(long, value_name = "FORM")]
    emit: Option<Format>,
    /// Run no pass after this one
    #[arg(long, value_name = "PASS")]
    stop_after: Option<String>,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    insight: Insight,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let plan = arguments.plan.over(&Plan::default(), &Engine)?;
    let loaded = Loaded::read_verified(&arguments.file)?;
    loaded.require_whole()?;
    let format =
        arguments.emit.or_else(|| Format::of(arguments.output.as_ref()?)).unwrap_or(Format::Pz);

    let mut module = Arc::unwrap_or_clone(loaded.file).module;
    if format != Format::Ll || !plan.passes.is_empty() || arguments.stop_after.is_some() {
        let last = arguments.stop_after.as_deref();
        apply_passes(&mut module, &plan, arguments.level, last, &arguments.insight)?;
    }
    let text = match format {
        Format::Pz => module.to_string(),
        Format::Ll => phizz::llvm::write(&module)?,
    };
    output::write_result(arguments.output.as_deref(), &text)?;
    Ok(Status::Held)
}

/// Takes every function through the passes of `plan`, or else of `level`, as far as `last`.
pub fn apply_passes(
    module: &mut Module,
    plan: &Plan,
    level: Level,
    last: Option<&str>,
    insight: &Insight,
) -> Result<()> {
    let mut named =
        plan.passes.iter().map(|name| Engine::pass(name)).collect::<Result<Vec<_>, _>>()?;
    let last = last.map(Engine::pass).transpose()?;
    if let Some(last) = last.filter(|_| !named.is_empty()) {
        let count = named.iter().take_while(|pass| pass.name != last.name).count();
        ensure!(
            count < named.len(),
            "`{}` is not one of the passes that --passes names",
            last.name
        );
        named.truncate(count + 1);
    }

    let (Module { symbols, functions }, mut context) = (module, Context::default());
    insight.check(symbols, functions)?;
    for function in functions {
        let level = level.for_function(function);
        let place = |symbols: &phizz::ir::Symbols, function: &Function| {
            format!("in @{}", symbols.name(function.symbol).escape_debug())
        };
        let schedule =
            schedule(function, &named, level, last).with_context(|| place(symbols, function))?;
        schedule.passes().iter().for_each(|pass| (pass.declare)(function, symbols));
        context.begin(&Engine::options(level.options(), plan)?);
        for pass in schedule.passes() {
            insight
                .run(&mut context, pass, symbols, function)
                .with_context(|| place(symbols, function))?;
        }
    }
    insight.report([&mut context]);
    Ok(())
}

fn schedule(
    function: &Function,
    named: &[&'static Pass],
    level: Level,
    last: Option<&'static Pass>,
) -> Result<Schedule> {
    Ok(match (named, last) {
        ([], None) => Schedule::remaining(function.properties, level.passes()),
        ([], Some(last)) => Schedule::up_to(function.properties, level, last)?,
        _ => Schedule::of(function.properties, named.iter().copied())?,
    })
}

fn level(text: &str) -> Result<Level, &'static str> {
    format!("O{text}").parse().map_err(|_| "the levels are 0 and 2")
}
