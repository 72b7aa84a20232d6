//! Reads what `llc` says when it fails.

use crate::{Kind, Name, Oracle, PlanError, Symptom};
use phizz_llvm::tools::Finished;

/// The pass that is blamed when no better one is known.
pub const WHOLE_PROGRAM: &str = "llc";
/// Instruction selection by SelectionDAG, on any target.
pub const SELECTION: &str = "isel";
/// How many lines of a complaint are kept.
const SHOWN_LINES: usize = 8;

/// Messages have a pass's description, and flags such as `-stop-after` its name.
const NAMES: [(&str, &str); 31] = [
    ("Block Placement", "block-placement"),
    ("CodeGen Prepare", "codegenprepare"),
    ("Control Flow Optimizer", "branch-folder"),
    ("Early If-Conversion", "early-ifcvt"),
    ("Early Machine Loop Invariant Code Motion", "early-machinelicm"),
    ("Early Tail Duplication", "early-tailduplication"),
    ("Eliminate PHI nodes", "phi-node-elimination"),
    ("Fast Register Allocator", "regallocfast"),
    ("Greedy Register Allocator", "greedy"),
    ("Instruction Selection", SELECTION),
    ("InstructionSelect", "instruction-select"),
    ("Live Range Shrink", "lrshrink"),
    ("Live Variable Analysis", "livevars"),
    ("Live Interval Analysis", "liveintervals"),
    ("Loop Strength Reduction", "loop-reduce"),
    ("Machine Common Subexpression Elimination", "machine-cse"),
    ("Machine Copy Propagation", "machine-cp"),
    ("Machine Instruction Scheduler", "machine-scheduler"),
    ("Machine code sinking", "machine-sink"),
    ("Merge disjoint stack slots", "stack-coloring"),
    ("Optimize machine instruction PHIs", "opt-phis"),
    ("Peephole Optimizations", "peephole-opt"),
    ("Post-RA pseudo", "postrapseudos"),
    ("PostRA Machine Sink", "postra-machine-sink"),
    ("Prologue/Epilogue Insertion", "prologepilog"),
    ("Register Coalesc", "register-coalescer"),
    ("Remove dead machine instructions", "dead-mi-elimination"),
    ("Shrink Wrapping", "shrink-wrap"),
    ("Tail Duplication", "tailduplication"),
    ("Two-Address instruction pass", "twoaddressinstruction"),
    ("Virtual Register Rewriter", "virtregrewriter"),
];

/// The one name of a pass that some release calls by this name or description.
pub fn pass_name(description: &str) -> String {
    if let Some((_, name)) = NAMES.iter().find(|(text, _)| description.contains(text)) {
        return (*name).into();
    }
    if ["x86-isel", "aarch64-isel", "riscv-isel"].contains(&description) {
        return SELECTION.into();
    }
    let words =
        description.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// A compilation that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Complaint {
    /// What kind of finding it is, unless `llc` only turned the code down.
    pub kind: Option<Kind>,
    pub pass: String,
    /// What tells it from others, with nothing in it that depends on the function.
    pub cause: Option<String>,
    pub message: String,
    /// The function that was being compiled.
    pub function: Option<String>,
}

fn between<'t>(text: &'t str, before: &str, after: &str) -> Option<&'t str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

/// The words of a message up to its first detail.
fn gist(message: &str) -> String {
    let general = message.split([':', '%', '\n']).next().unwrap_or_default();
    general
        .split_whitespace()
        .take_while(|word| !word.contains(|it: char| it.is_ascii_digit()))
        .collect::<Vec<_>>()
        .join(" ")
}

impl Complaint {
    /// What is wrong with `llc`, or else why the case cannot be checked.
    pub fn into_symptom(self) -> Result<Box<Symptom>, PlanError> {
        let Self { kind, pass, cause, message, .. } = self;
        let kind = kind.ok_or_else(|| PlanError(format!("llc turns it down: {message}")))?;
        let oracle = if kind == Kind::Verifier { Oracle::Verifier } else { Oracle::Guard };
        Ok(Symptom::new(kind, oracle, cause.map(Name::from), message).within(pass.into()))
    }

    pub fn read(finished: &Finished) -> Self {
        let errors = finished.errors.as_str();
        // The innermost pass comes last.
        let running = errors.rfind("Running pass '").map_or("", |start| &errors[start..]);
        let mut complaint = Self {
            kind: Some(Kind::Crash),
            pass: between(running, "'", "' on ").map_or(WHOLE_PROGRAM.into(), pass_name),
            cause: None,
            message: String::new(),
            function: between(errors, "on function '@", "'\n").map(String::from),
        };
        let from = |marker: &str| {
            errors.find(marker).map(|start| errors[start..].lines().take(SHOWN_LINES))
        };
        let mut lines = None;
        if let Some(rule) = between(errors, "*** Bad machine code: ", " ***") {
            let banner = errors
                .lines()
                .find_map(|line| line.strip_prefix("# After ").or(line.strip_prefix("# ")));
            complaint.pass = banner
                .filter(|it| !it.starts_with("Machine code"))
                .map_or(complaint.pass, pass_name);
            (complaint.kind, complaint.cause, lines) =
                (Some(Kind::Verifier), Some(gist(rule)), from("*** Bad machine code: "));
        } else if errors.contains("LLVM ERROR: Broken function found") {
            // The input was verified as it was read, so some pass on the IR has broken it since.
            (complaint.kind, complaint.cause) = (Some(Kind::Verifier), Some(gist(errors)));
            (complaint.pass, lines) = (WHOLE_PROGRAM.into(), from(""));
        } else if let Some(assertion) = between(errors, "Assertion `", "' failed") {
            (complaint.cause, lines) = (Some(assertion.into()), from("Assertion `"));
        } else if let Some((_, error)) = errors.split_once("LLVM ERROR: ") {
            (complaint.cause, lines) = (Some(gist(error)), from("LLVM ERROR: "));
            // GlobalISel says what it does not support in this way, when told not to fall back.
            complaint.kind = complaint
                .kind
                .filter(|_| !error.starts_with("unable to") && !error.starts_with("cannot select"));
        } else if finished.status.is_some_and(|status| status.code() == Some(1)) {
            (complaint.kind, lines) = (None, from("error"));
        } else if finished.ran_out_of_time() {
            complaint.kind = Some(Kind::Hang);
        }
        let lines = lines
            .into_iter()
            .flatten()
            .take_while(|line| !line.is_empty() && !line.starts_with("PLEASE submit"));
        complaint.message = Some(lines.collect::<Vec<_>>().join("\n  "))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| {
                finished
                    .status
                    .filter(|_| !finished.ran_out_of_time())
                    .map_or("llc does not end".into(), |status| format!("llc ends with {status}"))
            });
        complaint
    }
}
