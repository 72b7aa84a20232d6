//! The bounded search: walking with no cuts, so that each path starts at the entry and its terms
//! are in the function's inputs. Where one fails, the solver is asked for inputs that take it.

use super::walk::{Path, Walk};
use super::{SOURCE, Side};
use crate::interpreter::{Input, Origin};
use crate::prover::Obstacle;
use crate::prover::witness::{Origins, witness};
use phizz_ir::{Block, EntityRef, Function, Inst};
use std::collections::VecDeque;

/// How often a path may fork, in each round of the search, besides what it takes to get there.
const DEPTHS: [u32; 3] = [4, 12, 40];
/// How many inputs the solver is asked for.
const WITNESSES: u32 = 12;

/// The state of a bounded search.
pub(super) struct Unrolling<'a> {
    pub origins: Origins,
    /// How many edges lead from each block of the source to the one where the proof failed.
    distances: Vec<u32>,
    depth: u32,
    witnesses: u32,
    /// Runs an input, and says whether that ends the search.
    replay: &'a mut dyn FnMut(Input) -> bool,
    is_over: bool,
}

impl<'a> Unrolling<'a> {
    pub fn towards(
        function: &Function,
        goal: Inst,
        replay: &'a mut dyn FnMut(Input) -> bool,
    ) -> Self {
        let mut distances = vec![u32::MAX; function.block_bound()];
        let mut pending = VecDeque::from([(function.block_of(goal), 0)]);
        while let Some((block, distance)) = pending.pop_front() {
            if distances[block.index()] == u32::MAX {
                distances[block.index()] = distance;
                pending.extend(
                    function.predecessors(block).iter().map(|&before| (before, distance + 1)),
                );
            }
        }
        Self {
            origins: Origins::default(),
            distances,
            depth: 0,
            witnesses: WITNESSES,
            replay,
            is_over: false,
        }
    }

    pub fn distance(&self, block: Block) -> u32 {
        self.distances[block.index()]
    }

    /// Whether `path` is not worth following further.
    pub fn drops(&self, path: &Path) -> bool {
        self.is_over || path.forks > self.depth
    }
}

impl Walk<'_, '_> {
    /// Searches ever deeper, and gives the number of branches that it covered every path to.
    pub(super) fn unroll(&mut self, at: [Inst; 2]) -> u32 {
        let (mut covered, fuel) = (0, self.fuel / DEPTHS.len());
        for depth in DEPTHS {
            let Some(unrolling) = self.unrolling.as_mut().filter(|it| !it.is_over) else { break };
            let distance = unrolling.distance(self.functions[SOURCE].entry());
            (unrolling.depth, unrolling.origins) = (depth + distance.min(200), Origins::default());
            let bound = unrolling.depth;
            self.fuel = fuel;
            self.start_at_entry(at);
            self.explore(at, |_, _| Ok(()));
            if self.fuel > 0 && self.unrolling.as_ref().is_some_and(|it| !it.is_over) {
                covered = bound;
            }
        }
        covered
    }

    fn start_at_entry(&mut self, at: [Inst; 2]) {
        let mut live = [Vec::new(), Vec::new()];
        for (side, Side { code, .. }) in self.sides.iter_mut().enumerate() {
            code.live_before(self.functions[side], at[side], &mut live[side]);
        }
        let terms = self.first_terms([&live[0], &live[1]]);
        self.restart(&live.concat(), live[SOURCE].len(), &terms);
    }

    /// Looks for an input on which the path in hand goes wrong.
    pub(super) fn look_for_witness(&mut self, path: &Path, obstacle: Obstacle) {
        let Some(unrolling) = &mut self.unrolling else { return };
        let is_about_values =
            !matches!(obstacle, Obstacle::Events | Obstacle::TooLong | Obstacle::Lost);
        let goal = self.judge.last_failure.take().filter(|_| is_about_values);
        let given = &self.sides[SOURCE].log.claims;
        // Where branches do not match, taking the path may be enough.
        let goals = [goal, None];
        for &goal in &goals[..1 + usize::from(goal.is_some() && obstacle == Obstacle::Branches)] {
            if let Some(mut input) =
                witness(self.judge, self.image, &unrolling.origins, given, goal)
            {
                input
                    .choices
                    .extend(path.unwound.iter().map(|&event| (Origin::Unwinds { event }, 1)));
                unrolling.is_over |= (unrolling.replay)(input);
            }
        }
        unrolling.witnesses -= 1;
        unrolling.is_over |= unrolling.witnesses == 0 || self.judge.effort.too_hard > 1;
    }
}
