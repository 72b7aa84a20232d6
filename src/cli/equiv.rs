//! `phizz equiv`.

use super::Status;
use super::load::{Format, Loaded};
use super::machine_ir::{self, TargetFlags};
use super::output::{self, counted};
use super::proofs::SolverFlags;
use anyhow::{Context, Result, ensure};
use phizz::ir::text::print_inst;
use phizz::ir::{Function, Inst};
use phizz::llvm::{Imported, strict};
use phizz::oracle::interpreter::Image;
use phizz::oracle::prover::{Counterexample, Prover, Run, Verdict};
use phizz::print_input;
use phizz::proofs::{Comparison, Linked};
use serde_json::json;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The functions as they were: a .pz, .ll or .mir file
    before: PathBuf,
    /// The functions that should refine them
    after: PathBuf,
    /// Compare only this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    targets: TargetFlags,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
}

/// What is said of one function.
#[derive(serde::Serialize)]
pub struct Outcome {
    pub name: String,
    pub verdict: Word,
    /// One line, which is empty for a proof.
    pub reason: String,
    /// What else there is to say, by what it is.
    #[serde(serialize_with = "as_map")]
    pub details: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Word {
    Proved,
    Refuted,
    Unknown,
}

fn as_map<S: serde::Serializer>(
    details: &[(&str, String)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(details.iter().map(|(key, value)| (key.replace(' ', "_"), value)))
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let paths = [&*arguments.before, &*arguments.after];
    if paths.into_iter().any(machine_ir::is_machine_ir) {
        return machine_ir::equiv(paths, &arguments.functions, &arguments.targets, arguments.json);
    }
    let files =
        [Loaded::read_verified(&arguments.before)?, Loaded::read_verified(&arguments.after)?];
    let proofs = arguments.solver.proofs()?;
    let linked = Linked::new(&files[0].file.module, &files[1].file.module);
    let mut comparer = Comparer::new(&files, &linked)?;
    proofs.configure(&mut comparer.prover);
    let mut outcomes = Vec::new();
    for name in names(&files, &arguments.functions)? {
        outcomes.push(comparer.compare(name));
        proofs.save_queries(&mut comparer.prover).context("cannot save a query")?;
    }
    show(&outcomes, arguments.json)
}

/// The functions to compare, in the order of the files.
fn names<'a>(files: &'a [Loaded; 2], wanted: &[String]) -> Result<Vec<&'a str>> {
    let all = files.iter().flat_map(|loaded| {
        let module = &loaded.file.module;
        let read = module.functions.iter().map(|function| module.symbols.name(function.symbol));
        read.chain(loaded.skipped.iter().map(|skipped| &*skipped.function))
    });
    select(all, wanted)
}

/// Each of `all` once, or only those that are `wanted`.
pub fn select<'a>(all: impl Iterator<Item = &'a str>, wanted: &[String]) -> Result<Vec<&'a str>> {
    let mut seen = HashSet::new();
    let mut names: Vec<&str> = all.filter(|&name| seen.insert(name)).collect();
    let wanted: Vec<&str> =
        wanted.iter().map(|name| name.strip_prefix('@').unwrap_or(name)).collect();
    for name in &wanted {
        ensure!(seen.contains(name), "neither file defines @{}", name.escape_debug());
    }
    ensure!(!names.is_empty(), "neither file defines a function");
    names.retain(|name| wanted.is_empty() || wanted.contains(name));
    Ok(names)
}

pub fn show(outcomes: &[Outcome], json: bool) -> Result<Status> {
    let count = |word| outcomes.iter().filter(|outcome| outcome.verdict == word).count();
    let [proved, refuted, unknown] = [Word::Proved, Word::Refuted, Word::Unknown].map(count);
    if json {
        output::json(
            &json!({ "functions": outcomes, "proved": proved, "refuted": refuted, "unknown": unknown }),
        )?;
    } else {
        for Outcome { name, verdict, reason, details } in outcomes {
            let separator = if reason.is_empty() { "" } else { ": " };
            output::line(format_args!("@{}: {verdict}{separator}{reason}", name.escape_debug()))?;
            for (key, value) in details {
                output::line(format_args!("  {:<14}{value}", format!("{key}:")))?;
            }
        }
        let all = counted(outcomes.len() as u64, "function");
        output::line(format_args!("{all}: {proved} proved, {refuted} refuted, {unknown} unknown"))?;
    }
    Ok(Status::of(refuted > 0, unknown > 0))
}

struct Comparer<'a> {
    files: &'a [Loaded; 2],
    /// The position of each function in each file.
    positions: [HashMap<&'a str, usize>; 2],
    /// What was read from two LLVM files, which are judged by LLVM's rules.
    imported: Option<[Imported; 2]>,
    linked: &'a Linked,
    image: Image<'a>,
    prover: Prover,
}

impl<'a> Comparer<'a> {
    fn new(files: &'a [Loaded; 2], linked: &'a Linked) -> Result<Self> {
        let positions = files.each_ref().map(|loaded| {
            let module = &loaded.file.module;
            module.functions.iter().map(|body| module.symbols.name(body.symbol)).zip(0..).collect()
        });
        let read = |loaded: &Loaded| {
            phizz::llvm::read(loaded.text()).map_err(|error| loaded.render(&error))
        };
        let is_llvm = files.iter().all(|loaded| loaded.format == Format::Ll);
        let imported = if is_llvm { Some([read(&files[0])?, read(&files[1])?]) } else { None };
        Ok(Self {
            files,
            positions,
            imported,
            linked,
            image: Image::new(&linked.symbols),
            prover: Prover::default(),
        })
    }

    fn compare(&mut self, name: &str) -> Outcome {
        let (verdict, reason, details) =
            self.judge(name).unwrap_or_else(|reason| (Word::Unknown, reason, Vec::new()));
        Outcome { name: name.to_owned(), verdict, reason, details }
    }

    fn position(&self, side: usize, name: &str) -> Result<usize, String> {
        let loaded = &self.files[side];
        self.positions[side].get(name).copied().ok_or_else(|| {
            match loaded.skipped.iter().find(|skipped| skipped.function == name) {
                Some(skipped) => {
                    format!("in {} it is not supported: {}", loaded.name, skipped.reason)
                }
                None => format!("{} does not define it", loaded.name),
            }
        })
    }

    fn judge(&mut self, name: &str) -> Result<(Word, String, Details), String> {
        let positions = [self.position(0, name)?, self.position(1, name)?];
        let [before, after] =
            [0, 1].map(|side| &self.files[side].file.module.functions[positions[side]]);
        if let Some(data) = self.linked.dispute([before, &self.linked.translate(after)]) {
            return Err(format!("the files define @{} differently", data.escape_debug()));
        }
        let Comparison { verdict, functions } = match &self.imported {
            Some(imported) => {
                let side = |side: usize| strict::Side {
                    text: self.files[side].text(),
                    imported: &imported[side],
                    index: positions[side],
                };
                let pair = strict::Pair::new(side(0), side(1));
                self.by_llvm_rules(pair)?
            }
            None => self.prove([before, after]),
        };
        let place = |side: usize, inst: Inst| {
            let code = print_inst(&self.linked.symbols, &functions[side], inst);
            self.files[side].describe(positions[side], inst).unwrap_or(code)
        };
        Ok(match verdict {
            Verdict::Proved => (Word::Proved, String::new(), Vec::new()),
            Verdict::Unknown(unknown) => {
                let places = vec![
                    ("before at", place(0, unknown.at[0])),
                    ("after at", place(1, unknown.at[1])),
                ];
                (Word::Unknown, unknown.to_string(), places)
            }
            Verdict::Refuted(found) => {
                let kind = if found.is_abstract {
                    " (abstract: opaque instructions may rule the path out)"
                } else {
                    ""
                };
                let reason = format!(
                    "expected {}, but got {}{kind}",
                    found.difference.expected, found.difference.actual
                );
                (Word::Refuted, reason, details(&found, &functions, place))
            }
        })
    }

    fn prove(&mut self, [before, after]: [&Function; 2]) -> Comparison {
        Linked::compare(&mut self.prover, &self.image, [before, &self.linked.translate(after)])
    }

    /// An error is a reason why the prover's verdict might not be LLVM's.
    fn by_llvm_rules(&mut self, pair: strict::Pair) -> Result<Comparison, String> {
        let exact = self.prove(pair.exact.each_ref());
        let doubt = match exact.verdict {
            Verdict::Refuted(_) => {
                pair.refutation_doubt.map(|doubt| format!("the two differ, but {doubt}"))
            }
            Verdict::Unknown(_) => None,
            Verdict::Proved if pair.proof_doubt.is_some() => pair.proof_doubt,
            Verdict::Proved => match self.prove(pair.guarded.each_ref()).verdict {
                Verdict::Proved => None,
                Verdict::Unknown(unknown) if unknown.needs_z3 => Some(
                    "to allow for poison inputs takes Z3, and the build has no `z3` feature".into(),
                ),
                _ => Some(
                    "it is proved only if no input is poison and every address is valid".into(),
                ),
            },
        };
        doubt.map_or(Ok(exact), Err)
    }
}

fn details(
    found: &Counterexample,
    functions: &[Function; 2],
    place: impl Fn(usize, Inst) -> String,
) -> Vec<(&'static str, String)> {
    const KEYS: [[&str; 3]; 2] =
        [["before path", "before value", "before at"], ["after path", "after value", "after at"]];
    let input = Some(print_input(&found.input)).filter(|text| !text.is_empty());
    let mut details = vec![("input", input.unwrap_or("any".into()))];
    for (side, (run, [path_key, value_key, place_key])) in found.runs.iter().zip(KEYS).enumerate() {
        details.push((path_key, path(run, &functions[side])));
        details.extend(
            run.first_difference
                .map(|(inst, value)| (value_key, format!("{value} from {}", place(side, inst)))),
        );
        details.extend(run.inst.map(|inst| (place_key, place(side, inst))));
    }
    details
}

fn path(run: &Run, function: &Function) -> String {
    let name = |block| {
        function
            .names()
            .blocks
            .get(block)
            .map_or_else(|| block.to_string(), |name| name.escape_debug().to_string())
    };
    let start = (run.omitted > 0).then(|| format!("({})", counted(run.omitted as u64, "block")));
    start.into_iter().chain(run.path.iter().map(name)).collect::<Vec<_>>().join(" -> ")
}

/// The lines under a verdict, each with its label.
type Details = Vec<(&'static str, String)>;
