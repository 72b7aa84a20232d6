//! What must hold before an event or a cut: the same memory, the same traps, and no new undefined
//! behaviour.

use super::walk::{Path, Walk};
use crate::prover::Obstacle;
use crate::prover::terms::Term;

impl Walk<'_, '_> {
    /// Checks that the target's memory refines the source's, which may then stand for both.
    pub fn match_worlds(&mut self) -> Result<Term, Obstacle> {
        let [source, target] = &mut *self.sides;
        if !self.judge.refines_given(source.log.world, target.log.world, &source.log.claims) {
            return Err(Obstacle::Memory);
        }
        target.log.world = source.log.world;
        Ok(source.log.world)
    }

    /// Checks that the target traps as the source does, and has no undefined behaviour of its own.
    pub fn settle(&mut self, path: &mut Path) -> Result<(), Obstacle> {
        let [source, target] = self.sides.each_ref().map(|side| &side.log);
        // What the source does after a trap excuses nothing that the target does before it.
        let before = |traps| &source.claims[..source.claims.partition_point(|it| it.1 <= traps)];
        if source.traps.len() != target.traps.len() {
            return Err(Obstacle::Traps);
        }
        for index in
            std::mem::replace(&mut path.traps_matched, source.traps.len())..source.traps.len()
        {
            let (ours, theirs) = (source.traps[index], target.traps[index]);
            if !self.judge.refines_given(ours.0, theirs.0, before(index))
                || !self.judge.refines_given(ours.1, theirs.1, before(index))
            {
                return Err(Obstacle::Traps);
            }
        }
        // The two mostly make the same claims in nearly the same order.
        let mut near = path.first_access;
        for &(claim, traps) in &target.claims[path.claims_shown..] {
            let given = before(traps);
            match claim.find_near(given, path.first_access, near) {
                Some(index) => near = index,
                None if self.judge.follows(claim, given, path.first_access) => {}
                None => return Err(Obstacle::UndefinedBehaviour),
            }
        }
        path.claims_shown = target.claims.len();
        Ok(())
    }
}
