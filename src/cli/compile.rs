//! `phizz compile`.

use super::flags::PlanFlags;
use super::insight::Insight;
use super::load::{self, Format, Loaded};
use super::{Status, output};
use anyhow::{Result, ensure};
use phizz::codegen::Level;
use phizz::codegen::passes::emit;
use phizz::ir::Symbols;
use phizz::llvm::{self, Stream};
use phizz::object::{Body, Unit};
use phizz::{Compiler, Engine, Plan, Runner};
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Emit {
    /// An ELF object for x86-64 Linux
    Obj,
    /// Assembly for that object
    Asm,
    /// Our own text form
    Pz,
    /// LLVM IR. It cannot hold machine code, so it gets only the passes that are asked for
    Ll,
}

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
    /// What to write [default: what the name of OUT says; else pz with --stop-after or --passes, asm
    /// with no OUT, and otherwise obj]
    #[arg(long, value_name = "FORM")]
    emit: Option<Emit>,
    /// Run no pass after this one
    #[arg(long, value_name = "PASS")]
    stop_after: Option<String>,
    /// How many functions to compile at once. The result is the same [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1024))]
    jobs: Option<u64>,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    insight: Insight,
}

impl Arguments {
    fn form(&self, chooses_passes: bool) -> Emit {
        let extension =
            self.output.as_deref().and_then(Path::extension).map(|it| it.to_ascii_lowercase());
        self.emit.unwrap_or(match extension.as_ref().and_then(|it| it.to_str()) {
            Some("o") => Emit::Obj,
            Some("s" | "asm") => Emit::Asm,
            Some("pz") => Emit::Pz,
            Some("ll") => Emit::Ll,
            _ if chooses_passes => Emit::Pz,
            _ if self.output.is_none() => Emit::Asm,
            _ => Emit::Obj,
        })
    }
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let plan = arguments.plan.over(&Plan::default(), &Engine)?;
    let chooses_passes = !plan.passes.is_empty() || arguments.stop_after.is_some();
    let (form, path) = (arguments.form(chooses_passes), arguments.output.as_deref());
    let mut compiler = Compiler::new(arguments.level, &plan)?;
    let insight = &arguments.insight;
    let runner: Runner<'_> =
        &|context, pass, symbols, function| Ok(insight.run(context, pass, symbols, function)?);
    compiler.runner = runner;
    compiler.jobs =
        arguments.jobs.and_then(|jobs| NonZeroUsize::new(jobs as usize)).unwrap_or(compiler.jobs);
    let is_machine_code = matches!(form, Emit::Obj | Emit::Asm);
    if let Some(last) = &arguments.stop_after {
        compiler.stop_after(last)?;
        ensure!(
            !is_machine_code || last == emit::PASS.name,
            "there is no machine code yet after `{last}`; use --emit pz"
        );
    }
    let is_for_terminal = path.is_none_or(|path| path == "-") && std::io::stdout().is_terminal();
    ensure!(
        form != Emit::Obj || !is_for_terminal,
        "an object is not for a terminal; name a file with -o"
    );

    let (file, text) = (&arguments.file, load::read_text(&arguments.file)?);
    let may_stream =
        is_machine_code && Format::of_file(file, &text) == Format::Ll && !insight.is_drawing();
    let stream = may_stream.then(|| Stream::open(&text)).flatten();
    let stream = stream.filter(|stream| stream.triple().is_none_or(load::is_ours));
    let bytes = if let Some((symbols, bodies)) = stream.and_then(|it| compiler.stream(it)) {
        drop(text);
        machine_code(form, &symbols, &bodies)?
    } else {
        // Only the whole module can tell what is wrong with a file that did not stream.
        let import = if is_machine_code { llvm::read_for_object } else { llvm::read_in_parallel };
        let loaded = Loaded::parse(file, text, |text| import(text, compiler.jobs))?.verified()?;
        loaded.require_whole()?;
        if is_machine_code {
            loaded.require_x64()?;
        }
        let file = Arc::clone(&loaded.file);
        drop(loaded);
        let mut module = Arc::unwrap_or_clone(file).module;
        insight.check(&module.symbols, &module.functions)?;
        if is_machine_code {
            let bodies = compiler.bodies(&mut module)?;
            machine_code(form, &module.symbols, &bodies)?
        } else {
            if form == Emit::Pz || chooses_passes {
                compiler.transform(&mut module)?;
            }
            if form == Emit::Pz { module.to_string() } else { llvm::write(&module)? }.into()
        }
    };
    insight.report(&mut compiler.contexts);
    output::write_result(path, &bytes)?;
    // Freeing the passes' memory would only hold up the exit.
    std::mem::forget(compiler);
    Ok(Status::Held)
}

fn machine_code(form: Emit, symbols: &Symbols, bodies: &[Body]) -> Result<Vec<u8>> {
    let unit = Unit::new(symbols, bodies)?;
    Ok(if form == Emit::Obj { unit.to_elf()? } else { unit.to_assembly().into() })
}

pub fn level(text: &str) -> Result<Level, &'static str> {
    format!("O{text}").parse().map_err(|_| "the levels are 0 and 2")
}
