//! What `equiv`, `fuzz` and `check` do with LLVM's machine IR.

use super::Status;
use super::equiv::{self, Outcome, Word};
use super::load::read_text;
use super::output::{self, Rendered};
use anyhow::{Result, anyhow, ensure};
use phizz::ir::SourceError;
use phizz::llc::PassByPass;
use phizz::llvm::mir::{Document, File, Machine, Machines};
use phizz::mir::{Judge, Licence, Verdict, quote};
use phizz::{Subject, Tally};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct TargetFlags {
    /// Read machine IR with this description of a target, too; may be repeated
    #[arg(long, value_name = "FILE")]
    mir_target: Vec<PathBuf>,
}

impl TargetFlags {
    pub fn machines(&self) -> Result<Machines> {
        let mut machines = Machines::built_in().clone();
        for path in &self.mir_target {
            let text = read_text(path)?;
            let render = |error: SourceError| error.render(&path.display().to_string(), &text);
            machines.add(&text).map_err(|error| Rendered(render(error)))?;
        }
        Ok(machines)
    }
}

pub fn is_machine_ir(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("mir"))
}

/// A check of a pass that did nothing holds, and shows nothing.
pub fn warn_of_idle_passes(subject: &dyn Subject, tally: &Tally) {
    for (pass, counts) in tally
        .passes
        .iter()
        .filter(|(_, counts)| counts.changed == 0 && subject.name() == PassByPass::NAME)
    {
        output::message(format_args!(
            "WARNING: {pass} changed nothing in {}, so this run says nothing about it. \
             Try other input, or --llc-stress.",
            output::counted(counts.ran, "function")
        ));
    }
}

struct Files {
    names: [String; 2],
    texts: [String; 2],
}

/// `phizz equiv` on two `.mir` files.
pub fn equiv(
    paths: [&Path; 2],
    wanted: &[String],
    flags: &TargetFlags,
    json: bool,
) -> Result<Status> {
    ensure!(paths.into_iter().all(is_machine_ir), "a .mir file can only be compared with another");
    let files = Files {
        names: paths.map(|it| it.display().to_string()),
        texts: [read_text(paths[0])?, read_text(paths[1])?],
    };
    let read =
        |side: usize| read_whole(&files.texts[side]).map_err(|error| files.render(side, &error));
    let (parsed, machines) = ([read(0)?, read(1)?], flags.machines()?);
    let machine = |file: &File<'_>| {
        file.machine(&machines).map_err(|it| anyhow!("{it}; add one with --mir-target"))
    };
    let named: Vec<_> = parsed.iter().filter(|file| file.triple.is_some()).collect();
    let machine = match named[..] {
        [first, second] => {
            ensure!(
                machine(first)?.name == machine(second)?.name,
                "the files are for different targets"
            );
            machine(first)?
        }
        // `llc` gives a file that names no target the triple that it ran with.
        _ => machine(named.first().unwrap_or(&&parsed[0]))?,
    };
    let by_name = parsed
        .each_ref()
        .map(|file| file.functions.iter().map(|it| (&*it.name, it)).collect::<HashMap<_, _>>());
    let all = parsed.iter().flat_map(|file| &file.functions).map(|it| &*it.name);
    let (mut judge, mut outcomes, mut changed) = (Judge::default(), Vec::new(), false);
    for name in equiv::select(all, wanted)? {
        let verdict = match by_name.each_ref().map(|it| it.get(name).copied()) {
            [Some(before), Some(after)] => files.compare(&mut judge, machine, [before, after])?,
            [before, _] => Verdict::Unknown(
                format!("{} does not define it", files.names[usize::from(before.is_some())]),
                None,
            ),
        };
        changed |= verdict != Verdict::Unchanged;
        outcomes.push(files.outcome(name, verdict));
    }
    if !changed {
        output::message(
            "WARNING: the pass changed nothing: each function is the same in both files.",
        );
    }
    let status = equiv::show(&outcomes, json)?;
    for side in (0..2).filter(|&side| status != Status::Held && is_left_open(&files.texts[side])) {
        let (name, line) = (&files.names[side], files.texts[side].lines().count());
        output::message(format_args!(
            "note: {name}:{line}: the file ends without `...`; was it cut short?"
        ));
    }
    Ok(status)
}

/// Whether an earlier document is closed, as `llc` closes all, and the last is not.
fn is_left_open(text: &str) -> bool {
    text.rfind("\n...") < text.rfind("\n---") && text.contains("\n...")
}

/// The last `...` may be left out, so only these two signs prove that a file was cut short.
fn read_whole(text: &str) -> Result<File<'_>, SourceError> {
    let (file, end) = (File::read(text)?, text.trim_end().len());
    let cause = if file.functions.is_empty() {
        "the file ends before its first function"
    } else if is_left_open(text) && !text.ends_with('\n') {
        "the file ends in the middle of a function"
    } else {
        return Ok(file);
    };
    Err(SourceError::new(end..end, cause))
}

impl Files {
    fn render(&self, side: usize, error: &SourceError) -> Rendered {
        Rendered(error.render(&self.names[side], &self.texts[side]))
    }

    fn compare(
        &self,
        judge: &mut Judge,
        machine: &Machine,
        documents: [&Document<'_>; 2],
    ) -> Result<Verdict> {
        // Equal texts are not parsed to be compared, but a malformed one proves nothing.
        if documents[0].is_spelled_like(documents[1]) {
            documents[0].parse().map_err(|error| self.render(0, &error))?;
        }
        Ok(judge
            .compare(machine, documents, Licence::Unknown)
            .map_err(|(side, error)| self.render(side, &error))?)
    }

    fn outcome(&self, name: &str, verdict: Verdict) -> Outcome {
        let Self { names, texts } = self;
        let (verdict, reason, details) = match verdict {
            Verdict::Unchanged | Verdict::Proved => (Word::Proved, String::new(), Vec::new()),
            Verdict::Unknown(reason, places) => {
                let places = ["before at", "after at"]
                    .into_iter()
                    .zip(places.into_iter().flatten())
                    .enumerate();
                let details = places.map(|(side, (key, span))| {
                    (key, format!("{}:{}", names[side], quote(&texts[side], &span, 0)))
                });
                (Word::Unknown, reason, details.collect())
            }
            Verdict::Refuted(refutation) => {
                let [before, after] =
                    [0, 1].map(|side| refutation.0[side].describe(&names[side], &texts[side], 0));
                let reason =
                    format!("{before}, but {after} (abstract: the opcodes may rule the path out)");
                (Word::Refuted, reason, Vec::new())
            }
        };
        Outcome { name: name.into(), verdict, reason, details }
    }
}
