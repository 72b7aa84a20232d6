//! Shrinks a case while it stays well formed, defined, and the same finding.
//!
//! The search is greedy: it tries one small edit after another, and keeps each that makes the case
//! lighter and still passes the test. An edit need not be right, because every candidate is
//! verified and run first. An edit often moves the input that shows the finding, so each candidate
//! comes with a few other inputs too.

mod batches;
mod control;
mod edit;
mod inputs;
mod module;
mod profile;
mod repair;
mod values;

pub use module::reduce_module;

use crate::Case;
use crate::generator::Choices;
use edit::Edit;
use phizz_ir::{Constant, Opcode, OperandKind};
use phizz_oracle::interpreter::{Ending, Image, Input, Interpreter, Job, Trace};
use phizz_oracle::verifier::Verifier;
use profile::Profile;
use smallvec::SmallVec;
use std::sync::Arc;

/// The search ends after candidates with this many instructions in all.
const WORK_LIMIT: usize = 20_000_000;
/// How many edits of chunks are gathered before they are tried in batches.
const BATCHED_CHUNKS: usize = 24;

/// What a test says of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It has the finding, and this one of its inputs is the one to keep.
    Shows(usize),
    /// It does not have the finding.
    Lost,
    /// End the search with the best case so far.
    Stop,
}

/// The smallest case found that `test` accepts, with at most one input. The function of `case` must
/// be well formed; if `test` does not accept it, it is returned as it is. Handles keep their
/// meaning, so the result is best [tidied](Case::tidied).
pub fn reduce(case: &Case, test: &mut dyn FnMut(&Arc<Case>) -> Verdict) -> Case {
    search(case, &mut |cases| cases.iter().map(&mut *test).collect(), false)
}

/// Like [`reduce`], for a test that judges many candidates at little more than the cost of one.
pub fn reduce_in_batches(case: &Case, test: &mut Test<'_>) -> Case {
    search(case, test, true)
}

/// Gives a verdict on each of some candidates, in order. It may stop after one that shows.
pub type Test<'a> = dyn FnMut(&[Arc<Case>]) -> SmallVec<[Verdict; 1]> + 'a;

fn search(case: &Case, test: &mut Test<'_>, in_batches: bool) -> Case {
    let mut best = Arc::new(case.clone());
    let [Verdict::Shows(input)] = test(std::slice::from_ref(&best))[..] else {
        return case.clone();
    };
    Arc::make_mut(&mut best).inputs = case.inputs.get(input).cloned().into_iter().collect();

    let mut search = Search::new(best, test, in_batches);
    while search.work < WORK_LIMIT {
        let before = weight(&search.best);
        search.round();
        if weight(&search.best) == before {
            break;
        }
    }
    Case { fuel: case.fuel, ..Arc::unwrap_or_clone(search.best) }
}

/// Makes one of the edits to the code that the search might try. The result may be malformed.
pub(crate) fn apply_any_edit(case: &mut Case, choices: &mut Choices<'_>) -> Option<()> {
    let removals = |case: &Case| {
        values::removable(case).into_iter().map(|inst| Edit::Remove(vec![inst])).collect()
    };
    let edits =
        choices.pick::<fn(&Case) -> Vec<Edit>>(&[removals, control::edits, values::edits])(case);
    edits.get(choices.below(edits.len().max(1)))?.apply(case, &Profile::default())
}

/// Brings the edge lists up to date after an edit, and mends what it left dangling.
pub(crate) fn mend(case: &mut Case) {
    repair::repair(case, &Profile::default());
}

/// How well a run behaves. A candidate's must be no worse than the original's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Conduct {
    Undefined,
    Endless,
    Complete,
    FullyDefined,
}

struct Search<'a> {
    best: Arc<Case>,
    /// What the best case does on its input.
    profile: Profile,
    required: Conduct,
    test: &'a mut Test<'a>,
    in_batches: bool,
    verifier: Verifier,
    interpreter: Interpreter,
    trace: Trace,
    work: usize,
}

impl<'a> Search<'a> {
    fn new(best: Arc<Case>, test: &'a mut Test<'a>, in_batches: bool) -> Self {
        let (profile, verifier, interpreter, trace) = Default::default();
        let mut search = Self {
            best,
            profile,
            required: Conduct::Undefined,
            test,
            in_batches,
            verifier,
            interpreter,
            trace,
            work: 0,
        };
        let case = Arc::clone(&search.best);
        if let Some(input) = case.inputs.first() {
            search.required = search.conduct(&Image::new(&case.symbols), &case, input);
            // Many candidates loop for ever, and none needs to run much longer than the original.
            Arc::make_mut(&mut search.best).fuel = case.fuel.min(2 * search.trace.steps + 500);
        }
        search.profile.record(&search.best, &mut search.interpreter);
        search
    }

    /// Tries every kind of edit once, the coarse ones first.
    fn round(&mut self) {
        self.try_each(edit::of_plan);
        self.try_in_chunks(|case| case.function.blocks().collect(), Edit::CutUntakenEdges);
        self.try_in_chunks(values::removable, Edit::Remove);
        if self.in_batches {
            self.try_each(|case| {
                [control::edits, values::edits, inputs::edits]
                    .iter()
                    .flat_map(|it| it(case))
                    .collect()
            });
        } else {
            self.try_each(control::edits);
            self.try_each(values::edits);
            self.try_each(inputs::edits);
        }
    }

    fn try_each(&mut self, list: fn(&Case) -> Vec<Edit>) {
        self.attempt_all(list(&self.best).into_iter());
    }

    /// Applies an edit to all the items, then to each half, and so on down to single ones.
    fn try_in_chunks<T: Clone>(&mut self, list: fn(&Case) -> Vec<T>, edit: fn(Vec<T>) -> Edit) {
        let (mut length, mut edits) = (usize::MAX, Vec::new());
        while length > 1 {
            let items = list(&self.best);
            length = length.div_ceil(2).min(items.len()).max(1);
            edits.extend(items.rchunks(length).map(|chunk| edit(chunk.to_vec())));
            // A batch has room for the chunks of several lengths.
            if !self.in_batches || length == 1 || edits.len() >= BATCHED_CHUNKS {
                self.attempt_all(edits.drain(..));
            }
        }
    }

    fn attempt_all(&mut self, edits: impl Iterator<Item = Edit>) {
        if self.in_batches {
            self.attempt_in_batches(edits.collect());
        } else {
            edits.for_each(|edit| self.attempt(&edit));
        }
    }

    fn attempt(&mut self, edit: &Edit) {
        for candidate in self.candidates(&self.best, edit) {
            let Some(candidate) = self.admit(candidate, edit) else { continue };
            match (self.test)(std::slice::from_ref(&candidate))[0] {
                Verdict::Shows(input) => return self.accept(candidate, input),
                Verdict::Lost => {}
                Verdict::Stop => self.work = WORK_LIMIT,
            }
        }
    }

    /// `base` after `edit`: without its dead code, and then with it. Dead code mostly goes
    /// at no cost, but some findings need it.
    fn candidates(&self, base: &Case, edit: &Edit) -> impl Iterator<Item = Case> + use<> {
        let edited = (self.work < WORK_LIMIT).then(|| base.clone());
        let edited =
            edited.and_then(|mut case| edit.apply(&mut case, &self.profile).map(|()| case));
        let swept = edited.clone().and_then(|mut case| {
            repair::remove_dead_code(&mut case, &self.profile).then_some(case)
        });
        swept.into_iter().chain(edited)
    }

    /// A candidate that is lighter and well formed, with the inputs on which it behaves.
    fn admit(&mut self, mut candidate: Case, edit: &Edit) -> Option<Arc<Case>> {
        self.work += candidate.function.inst_bound() / 8 + candidate.function.size();
        if weight(&candidate) >= weight(&self.best) {
            return None;
        }
        if !matches!(edit, Edit::Input(_)) {
            inputs::add_variants(&mut candidate, self.work as u64);
        }
        self.verifier.verify(&candidate.symbols, &candidate.function).ok()?;
        let mut inputs = std::mem::take(&mut candidate.inputs);
        let image = Image::new(&candidate.symbols);
        inputs.retain(|input| self.conduct(&image, &candidate, input) >= self.required);
        (!inputs.is_empty() || self.best.inputs.is_empty())
            .then(|| Arc::new(Case { inputs, ..candidate }))
    }

    fn accept(&mut self, candidate: Arc<Case>, input: usize) {
        let mut best = Arc::unwrap_or_clone(candidate);
        best.inputs = best.inputs.get(input).cloned().into_iter().collect();
        self.profile.record(&best, &mut self.interpreter);
        self.best = Arc::new(best);
    }

    fn conduct(&mut self, image: &Image<'_>, case: &Case, input: &Input) -> Conduct {
        self.interpreter.run_source(
            Job { image, function: &case.function, input },
            case.fuel,
            &mut self.trace,
            &mut (),
        );
        match self.trace.ending {
            _ if self.trace.is_fully_defined() => Conduct::FullyDefined,
            ending if ending.is_complete() => Conduct::Complete,
            Ending::Undefined(_) => Conduct::Undefined,
            _ => Conduct::Endless,
        }
    }
}

/// What the search makes smaller, in order of importance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    passes: usize,
    instructions: usize,
    blocks: usize,
    details: usize,
    input: usize,
}

fn weight(case: &Case) -> Weight {
    let function = &case.function;
    let operand = |operand: &phizz_ir::Operand| {
        let decorated = *operand != phizz_ir::Operand::new(operand.kind);
        let named = match operand.kind {
            OperandKind::Const(constant) if let Constant::Bits(_, bits) = function[constant] => {
                values::intricacy(bits)
            }
            _ => 200,
        };
        1000 + named + usize::from(decorated)
    };
    let inst = |inst| {
        values::oddity(function.opcode(inst))
            + function.operands(inst).iter().map(operand).sum::<usize>()
    };
    let marks = function.attributes.iter().count()
        + usize::from(function.personality.is_some())
        + function.blocks().filter(|&block| function.is_address_taken(block)).count();
    Weight {
        passes: case.plan.passes.len(),
        instructions: function
            .all_insts()
            .filter(|&inst| function.opcode(inst) != Opcode::Params)
            .count(),
        blocks: function.blocks().count(),
        details: function.all_insts().map(inst).sum::<usize>() + marks + case.plan.options.len(),
        input: case.inputs.first().map_or(0, inputs::weight),
    }
}
