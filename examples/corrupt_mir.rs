//! Measures the checks of machine IR: corrupts LLVM's correct output at random, and counts how many
//! corruptions phizz refutes and how many LLVM's own verifier rejects.
//!
//! Usage: `corrupt_mir "llc-22 -O2" COUNT FILE.ll...`. The corruptions are shared among the files.
//! Each that is proved must be harmless, and is saved in `proved/` to be read.

use anyhow::{Context, Result, ensure};
use phizz::generator::Choices;
use phizz::llc::{Stops, snapshot};
use phizz::llvm::mir::{Document, File, Machine, Machines, Pair};
use phizz::llvm::tools::Llc;
use phizz::mir::{Judge, Licence, Verdict};
use std::collections::BTreeMap;

/// The lines to replace, by their numbers.
type Edit = Vec<(usize, String)>;
/// Makes an edit at one line of a function, if that line suits it.
type Corruption = fn(&[&str], usize) -> Option<Edit>;

const CORRUPTIONS: [(&str, &str, Corruption); 8] = [
    ("swapped PHI inputs", "early-tailduplication", swap_phi_inputs),
    ("dropped copy", "phi-node-elimination", drop_copy),
    ("crossed copies", "phi-node-elimination", cross_copies),
    ("reordered copies", "phi-node-elimination", reorder_copies),
    ("dropped copy", "greedy", drop_copy),
    ("crossed copies", "greedy", cross_copies),
    ("reordered copies", "greedy", reorder_copies),
    ("wrong reload", "greedy", reload_another_slot),
];

/// A register, without its flags and its class.
fn register(operand: &str) -> &str {
    operand.rsplit(' ').next().and_then(|it| it.split(':').next()).unwrap_or_default()
}

fn copy(line: &str) -> Option<[&str; 2]> {
    line.split_once(" = COPY ").filter(|_| !line.contains(',')).map(Into::into)
}

fn drop_copy(lines: &[&str], at: usize) -> Option<Edit> {
    copy(lines[at]).map(|_| vec![(at, String::new())])
}

fn cross_copies(lines: &[&str], at: usize) -> Option<Edit> {
    let ([a, from_a], [b, from_b]) = (copy(lines[at])?, copy(lines.get(at + 1)?)?);
    // A virtual register shows its class, and a physical one its width, by its name.
    let kind = |def: &str| match def.split_once(':') {
        Some((_, class)) => class.chars().take(4).collect(),
        None => {
            register(def)[..2].to_owned() + if def.ends_with(['d', 'w', 'b']) { "*" } else { "" }
        }
    };
    (kind(a) == kind(b) && ![a, from_a].map(register).contains(&register(from_b))).then(|| {
        vec![(at, format!("{a} = COPY {from_b}")), (at + 1, format!("{b} = COPY {from_a}"))]
    })
}

/// Only copies that share a register are reordered, since the order of the others does not matter.
fn reorder_copies(lines: &[&str], at: usize) -> Option<Edit> {
    let [a, from_a] = copy(lines[at])?.map(register);
    let mut later =
        (at + 1..lines.len()).map_while(|next| Some((next, copy(lines[next])?.map(register))));
    let (next, _) = later.find(|&(_, [b, from_b])| (a == from_b) != (b == from_a))?;
    Some(vec![(at, lines[next].into()), (next, lines[at].into())])
}

fn swap_phi_inputs(lines: &[&str], at: usize) -> Option<Edit> {
    let (result, entries) = lines[at].split_once(" PHI ")?;
    let mut entries: Vec<_> = entries.split(", ").collect();
    let other = (2..entries.len()).step_by(2).find(|&it| entries[it] != entries[0])?;
    entries.swap(0, other);
    Some(vec![(at, format!("{result} PHI {}", entries.join(", ")))])
}

fn reload_another_slot(lines: &[&str], at: usize) -> Option<Edit> {
    fn reload(line: &str) -> Option<(&str, &str)> {
        line.split_once(":: (load ")?
            .1
            .strip_suffix(')')?
            .split_once(" from %stack.")
            .filter(|it| it.1.parse::<u32>().is_ok())
    }
    let (size, slot) = reload(lines[at])?;
    let mut others = lines[at..].iter().chain(lines).filter_map(|line| reload(line));
    let (_, other) = others.find(|other| other.0 == size && other.1 != slot)?;
    let renamed = [",", ")"].iter().fold(lines[at].to_owned(), |line, end| {
        line.replace(&format!("%stack.{slot}{end}"), &format!("%stack.{other}{end}"))
    });
    Some(vec![(at, renamed)])
}

#[derive(Default)]
struct Counts {
    tried: u32,
    refuted: u32,
    unknown: u32,
    proved: u32,
    rejected_by_llvm: u32,
}

struct Trial {
    llc: Llc,
    judge: Judge,
    counts: BTreeMap<&'static str, Counts>,
}

impl Trial {
    fn corrupt(
        &mut self,
        module: &str,
        (kind, pass, corruption): (&'static str, &str, Corruption),
        count: usize,
        choices: &mut Choices<'_>,
    ) -> Result<()> {
        let [before, after] = &Stops::for_module(&self.llc, pass, module)?.commands[0];
        let [before, after] = [snapshot(before, module)?, snapshot(after, module)?];
        ensure!(before.succeeded() && after.succeeded(), "llc fails: {}", after.errors);
        let texts = [String::from_utf8(before.output)?, String::from_utf8(after.output)?];
        let files = [File::read(&texts[0])?, File::read(&texts[1])?];
        let machine = files[0].machine(Machines::built_in()).map_err(anyhow::Error::msg)?;
        let bodies: Vec<Vec<&str>> = files[1]
            .functions
            .iter()
            .map(|it| texts[1][it.span.clone()].lines().collect())
            .collect();
        let edits = bodies.iter().enumerate().flat_map(|(function, lines)| {
            (0..lines.len()).filter_map(move |at| Some((function, corruption(lines, at)?)))
        });
        let mut edits: Vec<_> = edits.collect();
        for _ in 0..count.min(edits.len()) {
            let (function, edit) = edits.swap_remove(choices.below(edits.len()));
            let mut lines = bodies[function].clone();
            let marked =
                |(at, line): &(usize, String)| format!("{line:4} ; was: {}", lines[*at].trim());
            let marked: Vec<_> = edit.iter().map(marked).collect();
            edit.iter().zip(&marked).for_each(|((at, _), line)| lines[*at] = line);
            let text =
                format!("{}{}\n", &texts[1][..files[1].functions[0].span.start], lines.join("\n"));
            let remark = self.try_one(kind, machine, &files[0].functions[function], &text)?;
            if let Some(remark) = remark {
                let old: Vec<_> = edit.iter().map(|&(at, _)| bodies[function][at].trim()).collect();
                println!(
                    "{kind} after {pass} in {} {old:?}: {remark}",
                    files[0].functions[function].name
                );
            }
        }
        Ok(())
    }

    /// Counts the verdicts on one corrupted file, and says what came of it if it is not refuted.
    fn try_one(
        &mut self,
        kind: &'static str,
        machine: &Machine,
        before: &Document<'_>,
        text: &str,
    ) -> Result<Option<String>> {
        let counts = self.counts.entry(kind).or_default();
        let verifier = self.llc.tool.with(["-x=mir", "-run-pass=none", "-verify-machineinstrs"]);
        counts.tried += 1;
        counts.rejected_by_llvm += u32::from(!snapshot(&verifier, text)?.succeeded());
        let after = &File::read(text)?.functions[0];
        let (count, remark) = match self
            .judge
            .compare(machine, [before, after], Licence::Unknown)
            .map_err(|it| it.1)?
        {
            Verdict::Refuted(_) => (&mut counts.refuted, None),
            Verdict::Unknown(reason, _) => (&mut counts.unknown, Some(reason)),
            Verdict::Proved | Verdict::Unchanged => {
                let parsed = [before.parse()?, after.parse()?];
                let found = self
                    .judge
                    .search(&mut Pair::new(machine, &parsed[0], &parsed[1]), Licence::Rearranges);
                let outcome = found.err().with_context(|| {
                    format!("a difference was proved:\n{}", &text[after.span.clone()])
                })?;
                let path = format!("proved/{}-{}.mir", kind.replace(' ', "-"), counts.tried);
                std::fs::create_dir_all("proved")?;
                std::fs::write(&path, &text[after.span.clone()])?;
                (&mut counts.proved, Some(format!("proved; {outcome}; saved as {path}")))
            }
        };
        *count += 1;
        Ok(remark)
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [command, count, files @ ..] = &arguments[..] else {
        anyhow::bail!("usage: corrupt_mir LLC COUNT FILE.ll...")
    };
    let share = count.parse::<usize>()?.div_ceil(CORRUPTIONS.len() * files.len().max(1));
    let mut trial =
        Trial { llc: Llc::find(command)?, judge: Judge::default(), counts: BTreeMap::new() };
    let mut choices = Choices::seeded(0, 0);
    for file in files {
        let module = std::fs::read_to_string(file)?;
        CORRUPTIONS
            .into_iter()
            .try_for_each(|it| trial.corrupt(&module, it, share, &mut choices))?;
        println!("\nUp to {file}:\n{:20}  tried  refuted  unknown  proved  LLVM's verifier", "");
        for (kind, Counts { tried, refuted, unknown, proved, rejected_by_llvm }) in &trial.counts {
            println!(
                "{kind:20} {tried:6} {refuted:8} {unknown:8} {proved:7} {rejected_by_llvm:16}"
            );
        }
    }
    Ok(())
}
