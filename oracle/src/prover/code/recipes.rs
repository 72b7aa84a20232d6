//! The meanings of target instructions, boiled down once.
//!
//! A meaning spends most of its steps on moving single bits into flags and out again. Run on
//! variables, it leaves a few terms that are equal to its results. Building those again on the real
//! inputs is all that it takes to run the instruction.

use crate::prover::terms::{Facts, Kind, Node, Poison, Term, Terms};
use phizz_ir::target::{Flow, Meaning, Step, Target};
use phizz_ir::{EntityRef, Function, Opcode, TargetOp, Width};
use smallvec::SmallVec;
use std::sync::Arc;

/// How one value comes about. A [`Term`] here is the index of an earlier one in the recipe.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Input(usize),
    Load(Term, Width),
    TrapIf(Term, Width),
    Build(Node),
}

/// Which defs need a value, with a bit for each.
pub(super) type Needs = u64;
/// The need of everything else, and of the defs that have no bit of their own.
pub(super) const ALWAYS: Needs = 1 << (Needs::BITS - 1);

pub(super) fn need_of_def(index: usize) -> Needs {
    1 << index.min(ALWAYS.ilog2() as usize)
}

pub(super) struct Recipe {
    pub actions: Vec<(Action, Needs)>,
    pub results: Vec<Term>,
    /// The address and the value.
    pub store: Option<[Term; 2]>,
    /// What chooses the way of a branch.
    pub selector: Option<Term>,
}

impl Action {
    fn inputs_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let inputs = match self {
            Self::Input(_) => &mut [],
            Self::Load(input, _) | Self::TrapIf(input, _) => std::slice::from_mut(input),
            Self::Build(node) => &mut node.inputs[..],
        };
        inputs.iter_mut().filter(|input| **input != Term::NONE)
    }

    fn has_effect(self) -> bool {
        match self {
            Self::Input(_) => false,
            Self::Load(..) | Self::TrapIf(..) => true,
            Self::Build(node) => matches!(node.kind, Kind::Op(op) if op.is_division()),
        }
    }
}

impl Recipe {
    /// The recipe for `meaning`, on values that can be so much `poison`.
    fn new(meaning: &Meaning, poison: Poison) -> Self {
        let (mut terms, mut actions) = (Terms::default(), Vec::new());
        let mut values: Vec<Term> = Vec::new();
        for (ty, step) in meaning.steps.values() {
            let width = ty.width();
            let mut variable = |action| {
                actions.push((action, 0));
                terms.fresh(Kind::Variable, width, Facts { poison, ..Facts::any(width) })
            };
            values.push(match *step {
                Step::Input(index) => variable(Action::Input(index)),
                Step::Load(address) => variable(Action::Load(values[address.index()], width)),
                Step::TrapIf(condition) => {
                    variable(Action::TrapIf(values[condition.index()], width))
                }
                Step::Bits(bits) => terms.constant(width, bits),
                Step::Undefined => terms.undefined(width),
                Step::Op(op, ref steps) => {
                    let inputs: SmallVec<[Term; 3]> =
                        steps.iter().map(|step| values[step.index()]).collect();
                    match op.is_division() {
                        true => terms.make(Kind::Op(op), width, &inputs),
                        false => terms.op(op, width, &inputs),
                    }
                }
            });
            let new = (actions.len()..terms.len()).map(Term::new);
            actions.extend(new.map(|term| (Action::Build(terms[term]), 0)));
        }
        let mut recipe = Self {
            actions,
            results: meaning.results.iter().map(|step| values[step.index()]).collect(),
            store: meaning.store.map(|it| [it.address, it.value].map(|step| values[step.index()])),
            selector: match meaning.flow {
                Flow::Branch(step) | Flow::Table(step) => Some(values[step.index()]),
                Flow::Next | Flow::Jump => None,
            },
        };
        recipe.find_needs();
        recipe.drop_the_unneeded();
        recipe
    }

    fn find_needs(&mut self) {
        let of_defs = self.results.iter().enumerate().map(|(index, it)| (it, need_of_def(index)));
        let others = self.store.iter().flatten().chain(&self.selector).map(|it| (it, ALWAYS));
        of_defs.chain(others).for_each(|(term, need)| self.actions[term.index()].1 |= need);
        for index in (0..self.actions.len()).rev() {
            let (mut action, needs) = self.actions[index];
            let needs = if action.has_effect() { ALWAYS } else { needs };
            self.actions[index].1 = needs;
            action.inputs_mut().for_each(|input| self.actions[input.index()].1 |= needs);
        }
    }

    fn drop_the_unneeded(&mut self) {
        let mut kept = 0;
        let renumber = |&(_, needs): &(Action, Needs)| {
            kept += usize::from(needs != 0);
            Term::new(kept.saturating_sub(1))
        };
        let numbers: Vec<Term> = self.actions.iter().map(renumber).collect();
        self.actions.retain(|it| it.1 != 0);
        let inputs = self.actions.iter_mut().flat_map(|it| it.0.inputs_mut());
        let roots = self.results.iter_mut().chain(self.store.iter_mut().flatten());
        inputs.chain(roots).chain(&mut self.selector).for_each(|it| *it = numbers[it.index()]);
    }
}

/// The recipes for the instructions of the latest target, as far as they have been needed.
#[derive(Default)]
pub(super) struct Recipes {
    target: Option<Arc<Target>>,
    /// For each instruction, without poison and with it.
    recipes: Vec<[Option<Recipe>; 2]>,
    has_poison: bool,
}

impl Recipes {
    /// Makes those that `function` needs.
    pub fn prepare(&mut self, function: &Function, has_poison: bool) {
        let Some(target) = &function.target else { return };
        if !self.target.as_ref().is_some_and(|known| Arc::ptr_eq(known, target)) {
            self.target = Some(Arc::clone(target));
            self.recipes.clear();
        }
        self.has_poison = has_poison;
        let poison = if has_poison { Poison::Wholly } else { Poison::Never };
        for inst in function.all_insts() {
            let Opcode::Target(op) = function.opcode(inst) else { continue };
            self.recipes.resize_with(self.recipes.len().max(op.index() + 1), Default::default);
            self.recipes[op.index()][usize::from(has_poison)]
                .get_or_insert_with(|| Recipe::new(&target.instructions[op].meaning, poison));
        }
    }

    pub fn get(&self, op: TargetOp) -> &Recipe {
        self.recipes[op.index()][usize::from(self.has_poison)].as_ref().expect("it was prepared")
    }
}
