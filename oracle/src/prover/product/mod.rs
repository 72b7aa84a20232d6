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
mod walk;

use super::Obstacle;
use super::code::{Code, Log, Place, Registers, Rules};
use super::judge::Judge;
use super::terms::{Facts, Kind, Term};
use crate::analysis::refill;
use crate::interpreter::Image;
use phizz_ir::{Function, Inst, Properties, SlotKind, Width};
use walk::Walk;

const SOURCE: usize = 0;
const TARGET: usize = 1;
const SIDES: [usize; 2] = [SOURCE, TARGET];

/// One attempt may do this much work for each operand of the two functions, and some more.
const FUEL_PER_OPERAND: usize = 400;
const SPARE_FUEL: usize = 20_000;

/// Where cuts are made. Any choice gives a sound proof, but not every one gives a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cuts {
    /// Before the first branch or event after paths have met. This suits duplicated blocks.
    Branches,
    /// Where both functions enter a block with several predecessors.
    Joins,
    /// The same, but only at blocks that have the same number in both.
    SameBlocks,
}

/// How one attempt goes about it.
#[derive(Clone, Copy)]
struct Strategy {
    cuts: Cuts,
    /// Whether to do all that is only needed when the two compute with different instructions.
    thorough: bool,
}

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
}

impl Product {
    /// Shows that the second function refines the first.
    pub fn prove(
        &mut self,
        judge: &mut Judge,
        image: &Image<'_>,
        functions: [&Function; 2],
    ) -> Result<(), Gap> {
        let rules = self.prepare(functions);
        let at = functions.map(|function| {
            function.first_inst(function.entry()).expect("the entry block has its label")
        });
        self.check_frames(functions).map_err(|obstacle| Gap { obstacle, at })?;
        let [source, target] = self.sides.each_ref().map(|side| &side.code.survey);
        let fuel = FUEL_PER_OPERAND * (source.size + target.size) + SPARE_FUEL;
        let attempts = [
            (Cuts::Branches, false),
            (Cuts::SameBlocks, true),
            (Cuts::Joins, true),
            (Cuts::Branches, true),
        ];
        // Instruction selection leaves too little as it was for the first.
        let skipped = usize::from(source.has_target_code != target.has_target_code);
        let mut gaps = Vec::new();
        for (cuts, thorough) in attempts.into_iter().skip(skipped) {
            judge.clear();
            self.scratch = walk::Scratch::default();
            for (side, function) in self.sides.iter_mut().zip(functions) {
                side.registers.reset(&side.code.places);
                refill(&mut side.visits, function.block_bound(), 0);
            }
            let (sides, scratch, strategy) =
                (&mut self.sides, &mut self.scratch, Strategy { cuts, thorough });
            match self.graph.prove(&mut Walk {
                functions,
                image,
                rules,
                strategy,
                sides,
                judge,
                scratch,
                fuel,
            }) {
                Ok(()) => return Ok(()),
                Err(gap) => gaps.push(gap),
            }
        }
        Err(gaps[0])
    }

    fn prepare(&mut self, functions: [&Function; 2]) -> Rules {
        let [source, target] = self.sides.each_mut().map(|side| &mut side.code);
        source.survey.take(functions[SOURCE]);
        target.survey.take(functions[TARGET]);
        source.prepare(functions[SOURCE], &target.survey);
        target.prepare(functions[TARGET], &source.survey);
        self.graph.order.compute(functions[SOURCE]);
        Rules {
            poison: target.survey.has_poison,
            lifetimes: target.survey.has_lifetimes,
            traps: source.survey.has_conditional_traps,
            freeze: !functions[TARGET]
                .properties
                .intersects(Properties::SELECTED | Properties::ALLOCATED),
        }
    }

    /// Checks that the two are called alike, and have the same slots where memory is compared.
    fn check_frames(&self, [source, target]: [&Function; 2]) -> Result<(), Obstacle> {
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
            // A second return finds the slots as they were left, not as they were at the first.
            if is_private
                && theirs.survey.returns_twice
                && info.kind == SlotKind::Spill
                && source.slots.get(slot) != Some(info)
            {
                return Err(Obstacle::ReturnsTwice);
            } else if !is_private && !matches && theirs.survey.names(slot) {
                return Err(Obstacle::Slots);
            }
        }
        Ok(())
    }
}

impl Walk<'_> {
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
