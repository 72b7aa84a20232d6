//! The machine IR of one module, before and after each pass that is checked.

use super::diagnostics::Complaint;
use super::stops::{Stops, snapshot};
use crate::Attachment;
use crate::mir::{Effort, Judge, Licence, Refutation, Verdict};
use phizz_ir::{SourceError, Span};
use phizz_llvm::mir::{Document, File, Machines};
use phizz_llvm::tools::Tool;
use rustc_hash::FxHashMap;

const SIDES: [&str; 2] = ["before.mir", "after.mir"];

/// Why `llc` gave no machine IR.
#[derive(Clone)]
pub enum Setback {
    Complains(Complaint),
    Other(String),
}

/// What came of one pass on one function.
#[derive(Clone)]
pub enum Outcome {
    Unchanged,
    /// GlobalISel gave up on the function, before the pass or in it.
    Bypassed,
    Proved,
    Unknown(Doubt),
    Refuted(Disproof),
}

/// Why there is neither a proof nor a refutation.
#[derive(Clone)]
pub struct Doubt {
    pub reason: String,
    /// Whether all of the function is modelled, and the prover was stuck at some place in it.
    pub is_stuck: bool,
    /// What the [cause](Disproof::cause) would be.
    pub cause: Option<&'static str>,
}

impl From<String> for Doubt {
    fn from(reason: String) -> Self {
        Self { reason, is_stuck: false, cause: None }
    }
}

/// A refutation, as it is reported.
#[derive(Clone)]
pub struct Disproof {
    pub message: String,
    /// What tells it from the pass's other bugs.
    pub cause: Option<&'static str>,
    /// The files that the message refers to.
    pub files: Vec<Attachment>,
}

impl Disproof {
    /// `bodies` are the two texts of the function, which the refutation has its places in.
    fn new(refutation: &Refutation, pair: &[Snapshot; 2], bodies: [&str; 2]) -> Self {
        let mut message = String::from("abstract: wrong on some path through the machine IR");
        let mut files = Vec::new();
        for (side, snapshot) in pair.iter().enumerate() {
            let command = snapshot.command.to_string().replace(['\n', '\r'], " ");
            let head = format!("# {command}\n{}", &snapshot.text[..snapshot.preamble]);
            message += "\n  ";
            message +=
                &refutation.0[side].describe(SIDES[side], bodies[side], head.matches('\n').count());
            files.push(Attachment { extension: SIDES[side], text: head + bodies[side] + "...\n" });
        }
        Self { message, cause: None, files }
    }
}

/// One `.mir` file.
struct Snapshot {
    command: Tool,
    text: String,
    triple: Option<String>,
    /// Where the module of LLVM IR ends.
    preamble: usize,
    functions: FxHashMap<String, Span>,
}

impl Snapshot {
    fn take(command: &Tool, module: &str) -> Result<Self, Setback> {
        let finished =
            snapshot(command, module).map_err(|error| Setback::Other(error.to_string()))?;
        if !finished.succeeded() {
            return Err(Setback::Complains(Complaint::read(&finished)));
        }
        let text = String::from_utf8_lossy(&finished.output).into_owned();
        let file = File::read(&text).map_err(|error| Setback::Other(unreadable(&error)))?;
        Ok(Self {
            command: command.clone(),
            triple: file.triple.map(String::from),
            preamble: file.functions.first().map_or(0, |first| first.span.start),
            functions: file.functions.into_iter().map(|it| (it.name, it.span)).collect(),
            text,
        })
    }
}

/// What marks one kind of mistake among those that a pass may make.
fn cause([before, after]: [&Document<'_>; 2]) -> Option<&'static str> {
    after
        .parse()
        .ok()?
        .overwrites_a_merge(&before.parse().ok()?)
        .then_some("a copy comes too early")
}

fn unreadable(error: &SourceError) -> String {
    format!("its machine IR cannot be read: {error}")
}

/// One pass: the files around each of its instances.
pub struct Snapshots {
    instances: Vec<[Snapshot; 2]>,
    licence: Licence,
}

impl Snapshots {
    /// Runs `llc` on `module`, twice at a time if `in_parallel`.
    pub fn take(stops: &Stops, module: &str, in_parallel: bool) -> Result<Self, Setback> {
        let pair = |[before, after]: &[Tool; 2]| {
            std::thread::scope(|scope| {
                let other = in_parallel.then(|| scope.spawn(|| Snapshot::take(after, module)));
                let first = Snapshot::take(before, module)?;
                let joined =
                    other.map(|thread| thread.join().expect("running a program does not panic"));
                Ok([first, joined.unwrap_or_else(|| Snapshot::take(after, module))?])
            })
        };
        Ok(Self {
            instances: stops.commands.iter().map(pair).collect::<Result<_, _>>()?,
            licence: stops.licence,
        })
    }

    /// The functions that `llc` compiled.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.instances[0][0].functions.keys()
    }

    /// The worst that any instance of the pass does to the function called `name`.
    pub fn judge(
        &self,
        name: &str,
        machines: &Machines,
        judge: &mut Judge,
        effort: Effort,
    ) -> Outcome {
        let mut worst = Outcome::Unchanged;
        for pair in &self.instances {
            let outcome = self
                .judge_instance(pair, name, machines, judge, effort)
                .unwrap_or_else(|it| Outcome::Unknown(it.into()));
            match (&worst, outcome) {
                (_, refuted @ Outcome::Refuted(..)) => return refuted,
                (Outcome::Unknown(_), _) | (_, Outcome::Unchanged) => {}
                (_, outcome) => worst = outcome,
            }
        }
        worst
    }

    fn judge_instance(
        &self,
        pair: &[Snapshot; 2],
        name: &str,
        machines: &Machines,
        judge: &mut Judge,
        effort: Effort,
    ) -> Result<Outcome, String> {
        let [Some(before), Some(after)] =
            pair.each_ref().map(|it| Some(&it.text[it.functions.get(name)?.clone()]))
        else {
            return Err("llc gives no machine IR for it".into());
        };
        let read = |text| File::read(text).map_err(|error| unreadable(&error));
        let files = [read(before)?, read(after)?];
        let triple = pair[0].triple.as_deref();
        let machine =
            triple.map_or_else(|| files[0].machine(machines), |it| machines.for_triple(it))?;
        let documents = files.each_ref().map(|file| &file.functions[0]);
        if documents.iter().any(|it| it.failed_selection()) {
            return Ok(Outcome::Bypassed);
        }
        let verdict = judge.compare_with(effort, machine, documents, self.licence);
        Ok(match verdict.map_err(|(_, error)| unreadable(&error))? {
            Verdict::Unchanged => Outcome::Unchanged,
            Verdict::Proved => Outcome::Proved,
            Verdict::Unknown(reason, None) => Outcome::Unknown(reason.into()),
            Verdict::Unknown(reason, Some([_, place])) => {
                let code = after[place].split(" :: ").next().unwrap_or_default();
                let reason = format!("at `{code}`, {reason}");
                Outcome::Unknown(Doubt { reason, is_stuck: true, cause: cause(documents) })
            }
            Verdict::Refuted(it) => Outcome::Refuted(Disproof {
                cause: cause(documents),
                ..Disproof::new(&it, pair, [before, after])
            }),
        })
    }
}
