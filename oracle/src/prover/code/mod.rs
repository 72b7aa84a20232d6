//! One function, as the prover sees it: places that hold values, and code that runs on terms.

mod execute;
mod liveness;
mod order;
mod places;
mod recipes;
mod registers;
mod second_return;
mod target;

pub(super) use execute::{Decision, Executor, Exit, Log, Rules, Stop};
pub(super) use order::Order;
pub(super) use places::{Place, Places, Survey};
pub(super) use registers::Registers;
pub(super) use second_return::returns_twice;

use crate::analysis::refill;
use liveness::Liveness;
use phizz_ir::{Block, EntityRef, Function, Inst, Operand};

/// The tables for one function.
#[derive(Default)]
pub(super) struct Code {
    pub survey: Survey,
    pub places: Places,
    moves: Moves,
    liveness: Liveness,
    recipes: recipes::Recipes,
}

impl Code {
    /// Fills the tables, once the surveys of this function and the `other` are taken.
    pub fn prepare(&mut self, function: &Function, other: &Survey, rules: Rules) {
        self.recipes.prepare(function, rules.poison);
        self.places.compute(function, &self.survey, other);
        self.moves.compute(function);
        self.liveness.compute(function, &self.places, &self.moves);
    }

    /// Appends the places whose values just before `inst` can matter.
    pub fn live_before(&mut self, function: &Function, inst: Inst, live: &mut Vec<Place>) {
        self.liveness.before(function, &self.places, &self.moves, inst, live);
    }
}

/// What the PHIs do on each edge.
#[derive(Default)]
struct Moves {
    /// For each block: where its rows start, and how many PHIs it has.
    blocks: Vec<(usize, usize)>,
    /// One row for each predecessor, with the def and the value of each PHI.
    rows: Vec<[Operand; 2]>,
}

impl Moves {
    fn compute(&mut self, function: &Function) {
        refill(&mut self.blocks, function.block_bound(), (0, 0));
        self.rows.clear();
        for block in function.blocks() {
            let (start, count) = (self.rows.len(), function.phis(block).count());
            let predecessors = function.predecessors(block);
            self.blocks[block.index()] = (start, count);
            self.rows.resize(start + count * predecessors.len(), [Operand::from(block); 2]);
            for (column, phi) in function.phis(block).enumerate() {
                for (value, from) in function.phi_entries(phi) {
                    let row = predecessors.partition_point(|&other| other < from);
                    self.rows[start + row * count + column] = [function.defs(phi)[0], value];
                }
            }
        }
    }

    fn on_edge(&self, function: &Function, from: Block, to: Block) -> &[[Operand; 2]] {
        let (start, count) = self.blocks[to.index()];
        if count == 0 {
            return &[];
        }
        let row = function.predecessors(to).partition_point(|&other| other < from);
        &self.rows[start + row * count..][..count]
    }
}
