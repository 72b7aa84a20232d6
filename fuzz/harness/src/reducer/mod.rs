//! Shrinks a case while it stays well formed, defined, and the same finding.
//!
//! The search is greedy: it tries one small edit after another, and keeps each that makes the case
//! lighter and still passes the test. An edit need not be right, because every candidate is
//! verified and run first. An edit often moves the input that shows the finding, so each candidate
//! comes with a few other inputs too.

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
use std::sync::Arc;

/// The search ends after candidates with this many instructions in all.
const WORK_LIMIT: usize = 20_000_000;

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
    let mut best = Arc::new(case.clone());
    let Verdict::Shows(input) = test(&best) else { return case.clone() };
    Arc::make_mut(&mut best).inputs = case.inputs.get(input).cloned().into_iter().collect();

    let mut search = Search::new(best, test);
    while search.work < WORK_LIMIT {
        let before = weight(&search.best);
        search.round();
        if weight(&search.best) == before {
            break;
        }
    }
    Arc::unwrap_or_clone(search.best)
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
    test: &'a mut dyn FnMut(&Arc<Case>) -> Verdict,
    verifier: Verifier,
    interpreter: Interpreter,
    trace: Trace,
    work: usize,
}

impl<'a> Search<'a> {
    fn new(best: Arc<Case>, test: &'a mut dyn FnMut(&Arc<Case>) -> Verdict) -> Self {
        let (profile, verifier, interpreter, trace) = Default::default();
        let mut search = Self {
            best,
            profile,
            required: Conduct::Undefined,
            test,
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
        self.try_each(control::edits);
        self.try_each(values::edits);
        self.try_each(inputs::edits);
    }

    fn try_each(&mut self, list: fn(&Case) -> Vec<Edit>) {
        for edit in list(&self.best) {
            self.attempt(&edit);
        }
    }

    /// Applies an edit to all the items, then to each half, and so on down to single ones.
    fn try_in_chunks<T: Clone>(&mut self, list: fn(&Case) -> Vec<T>, edit: fn(Vec<T>) -> Edit) {
        let mut length = usize::MAX;
        while length > 1 {
            let items = list(&self.best);
            length = length.div_ceil(2).min(items.len()).max(1);
            for chunk in items.rchunks(length) {
                self.attempt(&edit(chunk.to_vec()));
            }
        }
    }

    fn attempt(&mut self, edit: &Edit) {
        if self.work >= WORK_LIMIT {
            return;
        }
        let mut edited = Case::clone(&self.best);
        if edit.apply(&mut edited, &self.profile).is_none() {
            return;
        }
        // Dead code mostly goes at no cost, but some findings need it.
        let mut swept = edited.clone();
        let is_smaller = repair::remove_dead_code(&mut swept, &self.profile);
        for mut candidate in is_smaller.then_some(swept).into_iter().chain([edited]) {
            self.work += candidate.function.inst_bound() / 8 + candidate.function.size();
            if weight(&candidate) < weight(&self.best) {
                if !matches!(edit, Edit::Input(_)) {
                    inputs::add_variants(&mut candidate, self.work as u64);
                }
                if self.accept_if_it_shows(candidate) {
                    return;
                }
            }
        }
    }

    fn accept_if_it_shows(&mut self, mut candidate: Case) -> bool {
        if self.verifier.verify(&candidate.symbols, &candidate.function).is_err() {
            return false;
        }
        let mut inputs = std::mem::take(&mut candidate.inputs);
        let image = Image::new(&candidate.symbols);
        inputs.retain(|input| self.conduct(&image, &candidate, input) >= self.required);
        if inputs.is_empty() && !self.best.inputs.is_empty() {
            return false;
        }
        let candidate = Arc::new(Case { inputs, ..candidate });
        match (self.test)(&candidate) {
            Verdict::Shows(input) => {
                let mut best = Arc::unwrap_or_clone(candidate);
                best.inputs = best.inputs.get(input).cloned().into_iter().collect();
                self.profile.record(&best, &mut self.interpreter);
                self.best = Arc::new(best);
                return true;
            }
            Verdict::Lost => {}
            Verdict::Stop => self.work = WORK_LIMIT,
        }
        false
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
