//! What spares a target instruction most of its steps, and changes no result.
//!
//! Most steps compute flags. Those that nothing reads are left out. The rest are remembered,
//! since every stage of a case runs the same instructions on the same values.

use super::Datum;
use phizz_ir::target::{Flow, Meaning, Step, StepId, Target};
use phizz_ir::{EntityRef, TargetOp};
use std::sync::Arc;

/// A few runs' worth, so that they stay in the processor's cache.
const REMEMBERED: usize = 512;
/// Fewer operations are as quick to run as to look up.
const LEAST_REMEMBERED_OPERATIONS: usize = 2;

/// The steps that end a meaning, and are a function of the earlier ones alone.
#[derive(Clone, Copy)]
pub(super) struct Tail {
    pub start: usize,
    /// The earlier steps that they read, constants aside. Spare places repeat one.
    pub reads: [StepId; 3],
    /// Those among them whose values the instruction uses, likewise.
    pub gives: [StepId; 2],
}

/// What is worked out once for an instruction.
#[derive(Clone, Copy)]
pub(super) struct Shortcut {
    /// How many of the first steps it takes to do all but give the last result.
    pub without_last_result: usize,
    /// The steps that are worth remembering.
    pub tail: Option<Tail>,
}

/// One run of a [`Tail`].
#[derive(Clone, Copy, Default)]
pub(super) struct Remembered {
    pub of: Option<TargetOp>,
    pub read: [Datum; 3],
    pub gave: [Datum; 2],
}

/// The shortcuts of one target.
#[derive(Default)]
pub(super) struct Shortcuts {
    target: Option<Arc<Target>>,
    by_op: Vec<Option<Shortcut>>,
    remembered: Vec<Remembered>,
}

impl Shortcuts {
    /// The shortcut of `op`. All that is known of another target is forgotten.
    #[inline]
    pub fn of(&mut self, target: &Arc<Target>, op: TargetOp) -> Shortcut {
        if !self.target.as_ref().is_some_and(|own| Arc::ptr_eq(own, target)) {
            *self = Self {
                target: Some(Arc::clone(target)),
                by_op: vec![None; target.instructions.len()],
                remembered: vec![Remembered::default(); REMEMBERED],
            };
        }
        *self.by_op[op.index()].get_or_insert_with(|| {
            let meaning = &target.instructions[op].meaning;
            Shortcut { without_last_result: without_last_result(meaning), tail: tail(meaning) }
        })
    }

    /// The one place that may remember what `op` gives for `read`.
    #[inline]
    pub fn remembered(&mut self, op: TargetOp, read: &[Datum; 3]) -> &mut Remembered {
        let words = read.iter().map(|value| value.bits as u64);
        &mut self.remembered[words.fold(op.index() as u64, super::mix) as usize % REMEMBERED]
    }
}

/// Whether running `step` matters only for its value.
fn is_pure(step: &Step) -> bool {
    match step {
        Step::Load(_) | Step::TrapIf(_) => false,
        Step::Op(op, _) => !op.is_division(),
        Step::Input(_) | Step::Bits(_) | Step::Undefined => true,
    }
}

/// The steps whose values the instruction uses, with those of `results`.
fn used<'a>(meaning: &Meaning, results: &'a [StepId]) -> impl Iterator<Item = StepId> + use<'a> {
    let decided = match meaning.flow {
        Flow::Branch(step) | Flow::Table(step) => Some(step),
        Flow::Next | Flow::Jump => None,
    };
    let stored = meaning.store.into_iter().flat_map(|stored| [stored.address, stored.value]);
    results.iter().copied().chain(stored).chain(decided)
}

/// How many of the first steps it takes to run all those that `matter`.
fn steps_through(meaning: &Meaning, matter: impl Fn(&Step) -> bool) -> usize {
    meaning.steps.values().rposition(|(_, step)| matter(step)).map_or(0, |last| last + 1)
}

fn without_last_result(meaning: &Meaning) -> usize {
    let results = meaning.results.split_last().map_or(&[][..], |(_, others)| others);
    let needed = used(meaning, results).map(|step| step.index() + 1);
    needed.fold(steps_through(meaning, |step| !is_pure(step)), usize::max)
}

fn tail(meaning: &Meaning) -> Option<Tail> {
    let start = steps_through(meaning, |step| !is_pure(step) || matches!(step, Step::Input(_)));
    let operations = meaning.steps.values().skip(start).filter_map(|(_, step)| match step {
        Step::Op(_, inputs) => Some(inputs),
        _ => None,
    });
    if operations.clone().count() < LEAST_REMEMBERED_OPERATIONS {
        return None;
    }
    let varies = |step: &StepId| !matches!(meaning.steps[*step].1, Step::Bits(_));
    let reads = operations.flatten().copied().filter(|step| step.index() < start).filter(varies);
    let gives = used(meaning, &meaning.results).filter(|step| step.index() >= start);
    Some(Tail { start, reads: distinct(reads)?, gives: distinct(gives)? })
}

/// The distinct `steps`, if there are from 1 to `N`, with the last repeated to fill the array.
fn distinct<const N: usize>(steps: impl Iterator<Item = StepId>) -> Option<[StepId; N]> {
    let mut steps: Vec<_> = steps.collect();
    steps.sort_unstable_by_key(|step| step.index());
    steps.dedup();
    steps.resize(steps.len().max(N), *steps.last()?);
    steps.try_into().ok()
}
