//! The proof: both functions run side by side on terms, from cut to cut.
//!
//! A cut is a point in each function, with an [invariant](invariant) that relates their values
//! there. The paths from a cut are [walked](walk) until they end or come to another. Along them the
//! two must have the same events, and the target no undefined behaviour that the source lacks. If
//! every path arrives with terms that satisfy the next invariant, then by induction the target
//! refines the source however long they run.

mod branches;
mod events;
mod flatten;
mod graph;
mod infer;
mod invariant;
mod ranges;
mod settle;
mod strategy;
mod unroll;
mod walk;

use super::Obstacle;
use super::code::{Code, Log, Place, Registers, Rules};
use super::judge::{Judge, Means};
use super::terms::{Facts, Kind, Term};
use crate::analysis::refill;
use crate::interpreter::{Image, Input};
use phizz_ir::{Function, Inst, Properties, Width};
use strategy::{Cuts, Strategy};
use unroll::Unrolling;
use walk::Walk;

const SOURCE: usize = 0;
const TARGET: usize = 1;
const SIDES: [usize; 2] = [SOURCE, TARGET];

/// One attempt may do this much work for each operand of the two functions, and some more.
const FUEL_PER_OPERAND: usize = 400;
const SPARE_FUEL: usize = 20_000;
/// The most that a search for a counterexample may do.
const SEARCH_FUEL: usize = 60_000;

/// What a proof could not show, and the instruction that each function had come to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gap {
    pub obstacle: Obstacle,
    pub at: [Inst; 2],
}

/// The state of one function.
#[derive(Default)]
struct Side {
    code: Code,
    registers: Registers,
    log: Log,
    /// The last run that entered each block.
    visits: Vec<u32>,
}

/// The buffers of a proof.
#[derive(Default)]
pub(super) struct Product {
    sides: [Side; 2],
    graph: graph::Graph,
    scratch: walk::Scratch,
    rules: Rules,
}

impl Product {
    /// Shows that the second function refines the first.
    pub fn prove(
        &mut self,
        judge: &mut Judge,
        image: &Image<'_>,
        functions: [&Function; 2],
    ) -> Result<(), Gap> {
        self.prepare(functions);
        let at = entries(functions);
        self.check_frames(functions).map_err(|obstacle| Gap { obstacle, at })?;
        let surveys = self.sides.each_ref().map(|side| &side.code.survey);
        let mut gaps = Vec::new();
        for strategy in strategy::attempts(functions, surveys, judge.solver.uses_z3()) {
            if judge.is_exhausted() {
                break;
            }
            let (graph, mut walk) = self.start(judge, image, functions, strategy);
            match graph.prove(&mut walk) {
                Ok(()) => return Ok(()),
                Err(gap) => gaps.push(gap),
            }
        }
        // The attempt that got furthest is the likeliest to have met the real obstacle.
        let rank = |gap: &Gap| self.graph.order.rank(functions[SOURCE].block_of(gap.at[SOURCE]));
        Err(gaps.into_iter().max_by_key(rank).expect("there was an attempt"))
    }

    /// After a proof of these functions has failed at `gap`, gives `replay` inputs that may show
    /// why, until it says that one does. Returns how many branches deep every path was followed.
    pub fn search(
        &mut self,
        judge: &mut Judge,
        image: &Image<'_>,
        functions: [&Function; 2],
        gap: Inst,
        replay: &mut dyn FnMut(Input) -> bool,
    ) -> u32 {
        let strategy = Strategy { cuts: Cuts::Branches, means: Means::Solver };
        let unrolling = Some(Unrolling::towards(functions[SOURCE], gap, replay));
        let walk = self.start(judge, image, functions, strategy).1;
        Walk { unrolling, fuel: walk.fuel.min(SEARCH_FUEL), ..walk }.unroll(entries(functions))
    }

    fn start<'a>(
        &'a mut self,
        judge: &'a mut Judge,
        image: &'a Image<'a>,
        functions: [&'a Function; 2],
        strategy: Strategy,
    ) -> (&'a mut graph::Graph, Walk<'a, 'static>) {
        judge.start(strategy.means);
        self.scratch = walk::Scratch::default();
        for (side, function) in self.sides.iter_mut().zip(functions) {
            side.registers.reset(&side.code.places);
            refill(&mut side.visits, function.block_bound(), 0);
        }
        let [source, target] = self.sides.each_ref().map(|side| &side.code.survey);
        let fuel = FUEL_PER_OPERAND * (source.size + target.size) + SPARE_FUEL;
        let Self { sides, graph, scratch, rules } = self;
        (
            graph,
            Walk {
                functions,
                image,
                rules: *rules,
                strategy,
                sides,
                judge,
                scratch,
                fuel,
                unrolling: None,
            },
        )
    }

    fn prepare(&mut self, functions: [&Function; 2]) {
        let [source, target] = self.sides.each_mut().map(|side| &mut side.code);
        source.survey.take(functions[SOURCE]);
        target.survey.take(functions[TARGET]);
        let is_machine_code =
            functions[TARGET].properties.intersects(Properties::SELECTED | Properties::ALLOCATED);
        self.rules = Rules {
            poison: target.survey.has_poison,
            lifetimes: target.survey.has_lifetimes,
            traps: source.survey.has_conditional_traps,
            freeze: !is_machine_code,
        };
        source.prepare(functions[SOURCE], &target.survey, self.rules);
        target.prepare(functions[TARGET], &source.survey, self.rules);
        self.graph.order.compute(functions[SOURCE]);
    }

    /// Checks that the two are called alike, and have the same slots where memory is compared.
    fn check_frames(&mut self, [source, target]: [&Function; 2]) -> Result<(), Obstacle> {
        if source.signature() != target.signature() || source.personality != target.personality {
            return Err(Obstacle::Signatures);
        }
        let [ours, theirs] = self.sides.each_ref().map(|side| &side.code);
        for (slot, info) in &target.slots {
            let is_private = theirs.places.cell(slot, 0).is_some();
            let matches = source.slots.get(slot).is_some_and(|original| {
                original.size == info.size
                    && original.align <= info.align
                    && ours.places.cell(slot, 0).is_none()
            });
            if !is_private && !matches && theirs.survey.names(slot) {
                return Err(Obstacle::Slots);
            }
        }
        for (Side { code, .. }, function) in self.sides.iter_mut().zip([source, target]) {
            if code.survey.returns_twice && !code.keeps_slots_for_second_returns(function) {
                return Err(Obstacle::ReturnsTwice);
            }
        }
        Ok(())
    }
}

fn entries(functions: [&Function; 2]) -> [Inst; 2] {
    functions.map(|function| {
        function.first_inst(function.entry()).expect("the entry block has its label")
    })
}

impl Walk<'_, '_> {
    /// The terms of the places that are live on entry, and then of the world.
    fn first_terms(&mut self, live: [&[Place]; 2]) -> Vec<Term> {
        let terms = &mut self.judge.terms;
        let mut reserved = rustc_hash::FxHashMap::default();
        let mut first = Vec::new();
        for side in SIDES {
            let (places, target) = (&self.sides[side].code.places, &self.functions[side].target);
            for &place in live[side] {
                let width = places.width(place);
                let root = places.root(place).zip(target.as_ref());
                first.push(match root.filter(|(root, target)| target.registers[*root].reserved) {
                    Some((root, target)) => *reserved
                        .entry((&target.name, root))
                        .or_insert_with(|| terms.fresh(Kind::Variable, width, Facts::default())),
                    None => terms.undefined(width),
                });
            }
        }
        let has_fresh_memory = self.sides.iter().zip(self.functions).any(|(side, function)| {
            side.code.survey.has_allocas
                || function.slots.keys().any(|slot| side.code.places.cell(slot, 0).is_none())
        });
        let facts = Facts { undefined: has_fresh_memory.into(), ..Facts::default() };
        first.push(terms.fresh(Kind::World, Width::BIT, facts));
        first
    }
}
