//! Finds the pass of `llc` that miscompiles a case.
//!
//! Evidence against a pass comes first: above all, that its machine IR is refuted. That is sought
//! for all the cases of a batch at once. What is left goes to [`super::elimination`].

use super::batch::{Outcome, Runner, cases_text};
use super::diagnostics::WHOLE_PROGRAM;
use super::modules::linked_name;
use super::program::{OUTPUTS, has_outputs};
use super::snapshots::{self, Snapshots};
use super::stops::Stops;
use super::toolchain::PATIENCE;
use super::trial::Trial;
use crate::mir::Effort;
use crate::{Case, Name};
use phizz_ir::{Function, Inst, Opcode};
use phizz_llvm::mir::Machines;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// The pass on LLVM IR that carries the output of an asm goto to its labels.
const PREPARES_OUTPUTS: &str = "callbrprepare";

/// The prover is all but never stuck on what these get right, while undefined bits may keep the
/// search from showing what they get wrong. In code that is known to be wrong, that is enough.
const PROVABLE: [&str; 2] = ["early-tailduplication", "phi-node-elimination"];

/// What a miscompile is put down to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Culprit {
    pub pass: Name,
    /// What tells it from the pass's other bugs.
    pub cause: Option<Name>,
}

impl Culprit {
    pub fn new(pass: impl Into<Name>) -> Self {
        Self { pass: pass.into(), cause: None }
    }
}

/// For each of some cases, the culprit if one has been found.
type Culprits = Vec<Option<Culprit>>;

/// Gives `test` the cases that have no culprit yet, if there are any, and keeps its answers.
fn sift<'t, 'c>(
    trials: &[&'t Trial<'c>],
    culprits: &mut Culprits,
    test: impl FnOnce(&[&'t Trial<'c>]) -> Culprits,
) {
    let (open, places): (Vec<_>, Vec<_>) =
        trials.iter().copied().zip(culprits).filter(|(_, it)| it.is_none()).unzip();
    if !open.is_empty() {
        places.into_iter().zip(test(&open)).for_each(|(place, found)| *place = found);
    }
}

impl Runner {
    /// The culprit of each case, whose one run has differed. It has none if that does not happen
    /// again and nothing speaks against any pass.
    pub fn blame(&mut self, trials: &[&Trial<'_>]) -> Culprits {
        let (toolchain, mut culprits) = (Arc::clone(&self.toolchain), vec![None; trials.len()]);
        for (pass, stops) in &toolchain.checked_passes {
            sift(trials, &mut culprits, |open| self.refutations(pass, stops, open));
        }
        sift(trials, &mut culprits, |open| self.lost_outputs(open));
        sift(trials, &mut culprits, |open| open.iter().map(|it| self.eliminate(it)).collect());
        culprits
    }

    /// Whether the machine IR of the pass of `suspect` shows that very fault in `trial`.
    pub fn is_refuted(&mut self, suspect: &Culprit, trial: &Trial<'_>) -> bool {
        self.refutations_of(suspect, &[trial])[0].as_ref() == Some(suspect)
    }

    /// Like [`Runner::blame`], but quick: it only makes the one test that may clear `suspect`.
    pub fn check_suspect(
        &mut self,
        suspect: &Culprit,
        must_be_refuted: bool,
        trials: &[&Trial<'_>],
    ) -> Vec<Culprit> {
        let culprits = match must_be_refuted {
            true => self.refutations_of(suspect, trials),
            false => self.lost_outputs(trials),
        };
        let needs_evidence = must_be_refuted || suspect.pass == PREPARES_OUTPUTS;
        let others = if needs_evidence { Culprit::new(WHOLE_PROGRAM) } else { suspect.clone() };
        culprits.into_iter().map(|it| it.unwrap_or_else(|| others.clone())).collect()
    }

    fn refutations_of(&mut self, suspect: &Culprit, trials: &[&Trial<'_>]) -> Culprits {
        let toolchain = Arc::clone(&self.toolchain);
        match toolchain.checked_passes.iter().find(|(pass, _)| suspect.pass == *pass) {
            Some((pass, stops)) => self.refutations(pass, stops, trials),
            None => vec![None; trials.len()],
        }
    }

    fn refutations(
        &mut self,
        pass: &'static str,
        stops: &Stops,
        trials: &[&Trial<'_>],
    ) -> Culprits {
        let text = cases_text(&self.toolchain, trials).unwrap_or_default();
        let snapshots = Snapshots::take(stops, &text, false).ok();
        let effort =
            if PROVABLE.contains(&pass) { Effort::GlanceThenProof } else { Effort::Glance };
        let culprit = |(position, trial): (usize, &&Trial<'_>)| {
            let name = linked_name(&trial.case, trial.case.function.symbol, position);
            let machines = Machines::built_in();
            let cause = match snapshots.as_ref()?.judge(&name, machines, &mut self.judge, effort) {
                snapshots::Outcome::Refuted(it) => it.cause,
                snapshots::Outcome::Unknown(it) if it.is_stuck => it.cause,
                _ => return None,
            };
            Some(Culprit { pass: pass.into(), cause: cause.map(Name::from) })
        };
        trials.iter().enumerate().map(culprit).collect()
    }

    /// An output that goes astray leaves whatever a register held, which any later pass may seem
    /// to cause. It is put down to the pass that prepares outputs if that meets an asm goto whose
    /// label leads to where it falls through, and the case is right once no output is used.
    fn lost_outputs(&mut self, trials: &[&Trial<'_>]) -> Culprits {
        let bypassed = |position: usize| {
            let mut case = Case::clone(&trials[position].case);
            case.plan.options.retain(|option| option.0 != OUTPUTS);
            case.inputs = trials[position].performances.iter().map(|it| it.input.clone()).collect();
            (position, case)
        };
        let cases: Vec<_> = self.with_merging_paths(trials).into_iter().map(bypassed).collect();
        let (positions, retrials): (Vec<usize>, Vec<_>) = cases
            .iter()
            .filter_map(|(position, case)| {
                Some((position, Trial::new(case, &mut self.stage).ok()?))
            })
            .unzip();
        let llc = self.toolchain.llc.tool.clone();
        let outcomes = self.run(&llc, &retrials.iter().collect::<Vec<_>>());
        let mut culprits = vec![None; trials.len()];
        for (position, outcome) in positions.into_iter().zip(outcomes) {
            culprits[position] =
                matches!(outcome, Outcome::Agrees).then(|| Culprit::new(PREPARES_OUTPUTS));
        }
        culprits
    }

    /// The positions of the cases in which that pass meets such an asm goto.
    fn with_merging_paths(&self, trials: &[&Trial<'_>]) -> Vec<usize> {
        let toolchain = &*self.toolchain;
        let prepared = || {
            let stop =
                toolchain.llc.tool.with([&format!("-stop-before={PREPARES_OUTPUTS}"), "-o", "-"]);
            let text = cases_text(toolchain, trials).ok()?;
            let output = stop.expect_success(text.as_bytes(), PATIENCE).ok()?.output;
            // Machine IR opens with the module, as a block of YAML.
            let output = String::from_utf8_lossy(&output);
            phizz_llvm::read(output.trim_start_matches("--- |").split("\n...").next()?).ok()
        };
        let has_any = toolchain.pipeline.iter().any(|pass| pass == PREPARES_OUTPUTS)
            && trials.iter().any(|trial| has_outputs(&trial.case.function));
        let Some(imported) = has_any.then(prepared).flatten() else { return Vec::new() };
        let has_one = |&position: &usize| {
            let case = &*trials[position].case;
            let name = linked_name(case, case.function.symbol, position);
            imported.module.function(&name).is_some_and(has_merging_outputs)
        };
        (0..trials.len()).filter(has_one).collect()
    }
}

/// Whether a label of some asm goto with an output leads on to the block that it falls through to.
fn has_merging_outputs(function: &Function) -> bool {
    let merges = |goto: Inst| {
        let block = function.block_of(goto);
        let jump = function.next_inst(goto).and_then(|next| function.targets(next).next());
        let mut reached = FxHashSet::default();
        let mut pending: Vec<_> = function.targets(goto).collect();
        while let Some(next) = pending.pop() {
            if reached.insert(next) && next != block {
                pending.extend(function.successors(next));
            }
        }
        jump.or(function.fall_through(block)).is_some_and(|onward| reached.contains(&onward))
    };
    let has_output =
        |&inst: &Inst| function.opcode(inst) == Opcode::AsmGoto && !function.defs(inst).is_empty();
    function.all_insts().filter(has_output).any(merges)
}
