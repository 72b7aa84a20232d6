//! Reading a branch whose arms only compute values as the selects that it stands for.

use super::TARGET;
use super::walk::{Cursor, Mark, State, Walk};
use crate::prover::Obstacle;
use crate::prover::claim::Claim;
use crate::prover::code::{Decision, Exit, Place, Stop};
use crate::prover::terms::{Poison, Term};
use phizz_ir::{Op, Width};
use std::collections::BTreeMap;

/// How many instructions an arm may have, and how deep branches may nest.
const ARM_LENGTH: usize = 64;
const NESTING: u32 = 2;

impl Walk<'_, '_> {
    /// Runs both arms of the branch at `cursor` to where they meet, and merges what they wrote.
    /// If that cannot be done, the caller has to go back.
    pub(super) fn flatten(
        &mut self,
        side: usize,
        cursor: Cursor,
        decision: &Decision,
        depth: u32,
    ) -> Result<Option<Cursor>, Obstacle> {
        let selector = decision.selector;
        if !self.strategy.is_thorough()
            || self.judge.terms.width(selector) != Width::BIT
            || depth > NESTING
        {
            return Ok(None);
        }
        // The source makes its claims in one arm only, so they show nothing. The target's all count.
        if side == TARGET {
            self.sides[side].log.claim(Claim::Defined(selector));
        }
        let (mut start, mut ends) = (self.mark(side), [cursor; 2]);
        let mut written = BTreeMap::<Place, [Option<Result<Term, Obstacle>>; 2]>::new();
        for (arm, arm_end) in ends.iter_mut().enumerate() {
            let Some(exit) = decision.exit(arm as u128) else { return Ok(None) };
            let Some(end) = self.run_arm(side, cursor, exit, start, depth)? else {
                return Ok(None);
            };
            let registers = &self.sides[side].registers;
            for place in registers.changed_since(start.registers) {
                written.entry(place).or_default()[arm] = Some(registers.get(place));
            }
            if side == TARGET {
                start.claims = self.mark(side).claims;
            }
            *arm_end = end;
            self.go_back(side, start);
        }
        if ends[0].at != ends[1].at {
            return Ok(None);
        }
        // A frozen condition is one of the values that it could have had.
        let selector = if side == TARGET { self.judge.terms.unfrozen(selector) } else { selector };
        let (terms, registers) = (&mut self.judge.terms, &mut self.sides[side].registers);
        for (place, values) in written {
            let merged = match values.map(|value| value.unwrap_or(registers.get(place))) {
                [Ok(zero), Ok(one)] => {
                    if terms.facts(zero).join(*terms.facts(one)).poison == Poison::Partly {
                        return Ok(None);
                    }
                    terms.op(Op::Select, terms.width(one), &[selector, one, zero])
                }
                _ => Term::NONE,
            };
            registers.set(place, merged);
        }
        Ok(Some(ends[0]))
    }

    /// Runs from `exit` into the first block with several predecessors, if that has no effect.
    fn run_arm(
        &mut self,
        side: usize,
        mut cursor: Cursor,
        mut exit: Exit,
        start: Mark,
        depth: u32,
    ) -> Result<Option<Cursor>, Obstacle> {
        for _ in 0..ARM_LENGTH {
            self.leave(side, &mut cursor, exit)?;
            let end = match self.executor(side).stop(cursor.at) {
                _ if cursor.state == State::Stopped(Stop::Unreachable) => None,
                _ if cursor.merged => Some(cursor),
                Some(Stop::Event | Stop::Unreachable) => None,
                Some(Stop::Branch) => {
                    let inner = self.executor(side).decide(cursor.at)?;
                    self.flatten(side, cursor, &inner, depth + 1)?
                }
                None => {
                    exit = self.executor(side).step(cursor.at)?;
                    continue;
                }
            };
            let now = self.mark(side);
            let is_pure =
                (now.world, now.traps, now.frozen) == (start.world, start.traps, start.frozen);
            return Ok(end.filter(|_| is_pure));
        }
        Ok(None)
    }
}
