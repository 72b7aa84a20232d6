//! Taking both functions through their branches, together where they agree and else one by one.

use super::ranges::Pivot;
use super::walk::{Cursor, Path, Progress, State, Walk};
use super::{Cuts, SIDES, SOURCE, TARGET};
use crate::prover::Obstacle;
use crate::prover::claim::Claim;
use crate::prover::code::{Decision, Exit, Stop};
use crate::prover::terms::{Kind, Term};
use phizz_ir::{Inst, IntCond, Op, Opcode, Width};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::rc::Rc;

/// How often a path may fork on a condition that only one function tests.
const FORKS_ALONE: u32 = 10;
/// How far back a path is searched for what decides such a condition.
const RECENT_CLAIMS: usize = 64;

/// One way on for a function that moves alone.
struct Way {
    /// None stands for undefined behaviour.
    exit: Option<Exit>,
    zero: Option<Term>,
    pivot: Option<Rc<Pivot>>,
}

impl Walk<'_, '_> {
    pub(super) fn both_branch(&mut self, path: &mut Path) -> Result<Progress, Obstacle> {
        if path.pivot.is_some()
            && let Some(progress) = self.pass_by_pivot(path)?
        {
            return Ok(progress);
        }
        let marks = SIDES.map(|side| self.mark(side));
        let ours = self.decide(SOURCE, path)?;
        if matches!(self.judge.terms[ours.selector].kind, Kind::Undefined | Kind::Poison) {
            path.cursors[SOURCE].state = State::Stopped(Stop::Unreachable);
            return Ok(Progress::GoesOn);
        }
        let mut theirs = self.decide(TARGET, path)?;
        let known = [&ours, &theirs].map(|decision| self.judge.terms.known(decision.selector));
        let is_pair = ours.cases.len() == theirs.cases.len();
        match known {
            // One that went on alone could be at its next branch while the other is still here.
            [Some(a), Some(b)] if self.strategy.cuts == Cuts::Branches || is_pair => {
                return self.take_together(path, &[(ours.exit(a), theirs.exit(b), None)]);
            }
            [None, None] if self.align(&ours, &mut theirs) => {
                return self.branch_together(path, &ours, &theirs);
            }
            _ => {}
        }

        // The source is sure to test its selector, so the target may rely on its being defined.
        let keeps_going = marks[SOURCE].traps == self.mark(SOURCE).traps;
        SIDES.into_iter().for_each(|side| self.go_back(side, marks[side]));
        if keeps_going {
            self.sides[SOURCE].log.claim(Claim::Defined(ours.selector));
        }
        // A branch that only the source has is more likely, unless the target's is part of a select.
        let is_idle = known[SOURCE].is_some() && known[TARGET].is_none()
            || self.only_way(SOURCE, path.cursors[SOURCE].at, &ours).is_some();
        let is_switch = self.judge.terms.width(ours.selector) != Width::BIT;
        // The tests that a switch has become are not selects.
        if is_switch && known[TARGET].is_none() {
            return match self.pass_quietly(SOURCE, path)? {
                Some(progress) => Ok(progress),
                None => self.fork_alone(SOURCE, path),
            };
        }
        for side in if is_idle { [SOURCE, TARGET] } else { [TARGET, SOURCE] } {
            if let Some(progress) = self.pass_quietly(side, path)? {
                return Ok(progress);
            }
        }
        // After the source has forked alone, the target is the one that has to catch up.
        let is_behind = path.forks_alone % 2 == 1 && !is_switch;
        self.fork_alone(if is_behind { TARGET } else { SOURCE }, path)
    }

    /// Whether the branches that the two have come to are each other's, as far as is plain. If one
    /// function has a branch that the other lacks, a cut there would have them out of step.
    pub(super) fn are_in_step(&mut self, path: &Path) -> Result<bool, Obstacle> {
        let marks = SIDES.map(|side| self.mark(side));
        let (ours, theirs) = (self.decide(SOURCE, path)?, self.decide(TARGET, path)?);
        SIDES.into_iter().for_each(|side| self.go_back(side, marks[side]));
        let [a, b] = [ours.selector, theirs.selector];
        Ok(ours.cases.len() > 2
            || [a, b].iter().all(|&it| self.judge.terms.known(it).is_some())
            || self.judge.refines_freely(a, b)
            || self.judge.terms.width(b) == Width::BIT && {
                let opposite = self.judge.terms.not(b);
                self.judge.refines_freely(a, opposite)
            })
    }

    /// The way on from a branch whose ways all lead to one block.
    fn only_way(&self, side: usize, at: Inst, decision: &Decision) -> Option<Exit> {
        let function = self.functions[side];
        let block = |exit| match (exit, function.next_inst(at)) {
            (Exit::To(to), _) => Some(to),
            (Exit::Onward, None) => function.next_block(function.block_of(at)),
            (Exit::Onward, Some(next)) => {
                function.targets(next).next().filter(|_| function.opcode(next) == Opcode::Jump)
            }
        };
        let is_total = decision.otherwise.is_some()
            || decision.cases.len() as u128 > self.judge.terms.width(decision.selector).mask();
        let mut exits = decision.cases.iter().map(|case| case.1).chain(decision.otherwise);
        let first =
            exits.next().filter(|&first| (is_total || side == SOURCE) && block(first).is_some())?;
        exits.all(|exit| block(exit) == block(first)).then_some(first)
    }

    pub(super) fn one_branches(
        &mut self,
        side: usize,
        path: &mut Path,
    ) -> Result<Progress, Obstacle> {
        if let Some(progress) = self.pass_quietly(side, path)? {
            return Ok(progress);
        }
        let other = 1 - side;
        if path.cursors[other].state == State::Joined && self.strategy.cuts != Cuts::SameBlocks {
            return Ok(path.resume(other));
        }
        self.fork_alone(side, path)
    }

    /// Runs a branch up to its choice. The source's selector is defined from here on.
    fn decide(&mut self, side: usize, path: &Path) -> Result<Decision, Obstacle> {
        let decision = self.executor(side).decide(path.cursors[side].at)?;
        self.burn(decision.cases.len())?;
        if side == SOURCE {
            self.sides[SOURCE].log.claim(Claim::Defined(decision.selector));
        } else if self.sides[SOURCE].log.traps.len() > self.sides[TARGET].log.traps.len() {
            // The source may have trapped before it showed what the target would rely on.
            return Err(Obstacle::Traps);
        }
        Ok(decision)
    }

    /// Whether the two choose by the same value, once the ways of the target's are renumbered.
    fn align(&mut self, ours: &Decision, theirs: &mut Decision) -> bool {
        let given = &self.sides[SOURCE].log.claims;
        if ours.selector == theirs.selector || self.judge.terms.width(theirs.selector) != Width::BIT
        {
            return self.judge.refines_given(ours.selector, theirs.selector, given);
        }
        let opposite = self.judge.terms.not(theirs.selector);
        let is_inverted = self.judge.refines_freely(ours.selector, opposite);
        if !is_inverted && self.judge.refines_given(ours.selector, theirs.selector, given) {
            return true;
        }
        let is_inverted = is_inverted || self.judge.refines_given(ours.selector, opposite, given);
        if is_inverted {
            theirs.cases.iter_mut().for_each(|case| case.0 ^= 1);
            theirs.cases.reverse();
        }
        is_inverted
    }

    fn branch_together(
        &mut self,
        path: &mut Path,
        ours: &Decision,
        theirs: &Decision,
    ) -> Result<Progress, Obstacle> {
        let mut ways: SmallVec<[_; 2]> = SmallVec::new();
        let width = self.judge.terms.width(ours.selector);
        if width == Width::BIT {
            let opposite = self.judge.terms.not(ours.selector);
            for (value, zero) in [(0, ours.selector), (1, opposite)] {
                ways.push((ours.exit(value), theirs.exit(value), Some(zero)));
            }
        } else {
            let values = ours.cases.iter().chain(&theirs.cases).map(|case| case.0);
            ways.extend(values.map(|value| (ours.exit(value), theirs.exit(value), None)));
            let greatest = width.mask() & !self.judge.terms.facts(ours.selector).zeros;
            let lists_all = |it: &Decision| {
                it.cases.partition_point(|case| case.0 <= greatest) as u128 > greatest
            };
            if !lists_all(ours) && !lists_all(theirs) {
                ways.push((ours.otherwise, theirs.otherwise, None));
            }
            ways.sort_unstable();
            ways.dedup();
            if self.unrolling.is_some() {
                let cases = self.ways_by_cases(ours, path);
                for way in &mut ways {
                    way.2 = cases.iter().find(|case| case.exit == way.0).and_then(|case| case.zero);
                }
            }
        }
        if let Some(unrolling) = &self.unrolling {
            let (function, at) = (self.functions[SOURCE], path.cursors[SOURCE].at);
            let block = function.block_of(at);
            let distance = |exit| match exit {
                Some(Exit::To(to)) => unrolling.distance(to),
                _ => {
                    let others = function
                        .successors(block)
                        .iter()
                        .filter(|&&to| function.targets(at).all(|it| it != to));
                    others.map(|&to| unrolling.distance(to)).min().unwrap_or(u32::MAX)
                }
            };
            ways.sort_by_key(|way| std::cmp::Reverse(distance(way.0)));
        }
        path.forks += 1;
        self.take_together(path, &ways)
    }

    /// Forks for each pair of exits, with a bit that is 0 there.
    fn take_together(
        &mut self,
        path: &mut Path,
        ways: &[(Option<Exit>, Option<Exit>, Option<Term>)],
    ) -> Result<Progress, Obstacle> {
        (path.moves_alone, path.forks_alone, path.pivot) = (0, 0, None);
        self.show_plain_claims(path);
        for &(ours, theirs, zero) in ways {
            match (ours, theirs) {
                (Some(_), Some(_)) => self.fork(path.clone(), [ours, theirs], zero),
                (Some(_), None) => return Err(Obstacle::UndefinedBehaviour),
                (None, _) => self.end_in_undefined_behaviour(path.clone()),
            }
        }
        Ok(Progress::Done)
    }

    fn end_in_undefined_behaviour(&mut self, mut path: Path) {
        path.cursors[SOURCE].state = State::Stopped(Stop::Unreachable);
        self.fork(path, [None; 2], None);
    }

    /// Shows what is easy to show before a fork, so that each branch need not do it again.
    fn show_plain_claims(&mut self, path: &mut Path) {
        let [source, target] = self.sides.each_ref().map(|side| &side.log);
        let pending = &target.claims[path.claims_shown..];
        if source.traps.is_empty() && pending.len() <= 32 {
            let is_plain = |it: &&(Claim, usize)| {
                self.judge.follows_plainly(it.0, &source.claims, path.first_access)
            };
            path.claims_shown += pending.iter().take_while(is_plain).count();
        }
    }

    /// Finishes with the tests that a switch became, before they can be taken for later ones.
    fn pass_by_pivot(&mut self, path: &Path) -> Result<Option<Progress>, Obstacle> {
        let mark = self.mark(TARGET);
        let decision = self.decide(TARGET, path)?;
        let pivot =
            path.pivot.as_ref().filter(|_| self.judge.terms.known(decision.selector).is_none());
        let Some(ways) = pivot.and_then(|pivot| self.ways_by(pivot, &decision)) else {
            self.go_back(TARGET, mark);
            return Ok(None);
        };
        self.take_alone(TARGET, path, ways).map(Some)
    }

    /// Takes one function past its branch if that needs no new case distinction: the way is
    /// known, the switch in hand decides it, or its arms only choose between values.
    fn pass_quietly(&mut self, side: usize, path: &mut Path) -> Result<Option<Progress>, Obstacle> {
        let mark = self.mark(side);
        let decision = self.decide(side, path)?;
        let only = |exit| vec![Way { exit, zero: None, pivot: path.pivot.clone() }];
        let ways = if let Some(value) = self.judge.terms.known(decision.selector) {
            Some(only(decision.exit(value)))
        } else if let Some(ways) =
            path.pivot.as_ref().and_then(|pivot| self.ways_by(pivot, &decision))
        {
            Some(ways)
        } else if let Some(exit) = self.only_way(side, path.cursors[side].at, &decision) {
            self.sides[side].log.claim(Claim::Defined(decision.selector));
            Some(only(Some(exit)))
        } else {
            self.implied_value(decision.selector, path.forks_alone > 0)
                .map(|value| only(decision.exit(value)))
        };
        if let Some(ways) = ways {
            return self.take_alone(side, path, ways).map(Some);
        }
        let cursor = Cursor { merged: false, ..path.cursors[side] };
        if let Some(after) = self.flatten(side, cursor, &decision, 0)? {
            let is_shared =
                self.functions[side].predecessors(self.functions[side].block_of(after.at)).len()
                    > 2;
            let waits = after.state == State::Joined
                && (is_shared || self.strategy.cuts == Cuts::SameBlocks);
            let state = if waits { State::Joined } else { State::Running };
            path.cursors[side] =
                Cursor { state, merged: path.cursors[side].merged || is_shared, ..after };
            path.moves_alone += 1;
            return Ok(Some(Progress::GoesOn));
        }
        self.go_back(side, mark);
        Ok(None)
    }

    /// The value that the path in hand gives a condition.
    fn implied_value(&mut self, selector: Term, has_forked: bool) -> Option<u128> {
        if self.judge.terms.width(selector) != Width::BIT {
            return None;
        }
        let claims = &self.sides[SOURCE].log.claims;
        let given = &claims[claims.len().saturating_sub(RECENT_CLAIMS)..];
        let opposite = self.judge.terms.not(selector);
        let mut is_zero = |bit| match has_forked {
            true => self.judge.follows(Claim::Zero(bit), given, 0),
            false => self.judge.follows_plainly(Claim::Zero(bit), given, 0),
        };
        if is_zero(selector) { Some(0) } else { is_zero(opposite).then_some(1) }
    }

    fn ways_by(&mut self, pivot: &Pivot, decision: &Decision) -> Option<Vec<Way>> {
        let parts = pivot.split(&self.judge.terms, decision)?;
        let explains = self.strategy.is_thorough() && parts.len() > 1;
        let way = |(exit, pivot): (_, Pivot)| {
            let zero = explains.then(|| pivot.excluded(&mut self.judge.terms));
            Way { exit, zero, pivot: Some(Rc::new(pivot)) }
        };
        Some(parts.into_iter().map(way).collect())
    }

    /// Follows each way of one function's branch, while the other waits.
    fn fork_alone(&mut self, side: usize, path: &mut Path) -> Result<Progress, Obstacle> {
        let decision = self.decide(side, path)?;
        let source = &self.sides[SOURCE].log;
        // Unless its selector is defined, the ways of a branch do not cover every case.
        let given = &source.claims;
        if path.forks_alone == FORKS_ALONE
            || !self.judge.follows(Claim::Defined(decision.selector), given, 0)
        {
            return Err(Obstacle::Branches);
        }
        path.forks_alone += 1;
        let is_wide = self.judge.terms.width(decision.selector) != Width::BIT;
        let pivot = is_wide.then(|| Pivot::under(&self.judge.terms, decision.selector));
        let ways = match pivot.and_then(|pivot| self.ways_by(&pivot, &decision)) {
            Some(ways) => ways,
            None => self.ways_by_cases(&decision, path),
        };
        self.take_alone(side, path, ways)
    }

    fn ways_by_cases(&mut self, decision: &Decision, path: &Path) -> Vec<Way> {
        let terms = &mut self.judge.terms;
        let (never, always) = (terms.constant(Width::BIT, 0), terms.constant(Width::BIT, 1));
        // For each way, a bit that is 1 where it is not taken.
        let (mut elsewhere, mut any_case) = (BTreeMap::new(), never);
        for &(value, exit) in &decision.cases {
            let is_case = terms.with(Op::ICmp(IntCond::Eq), decision.selector, value);
            let (is_other, so_far) = (terms.not(is_case), elsewhere.entry(exit).or_insert(always));
            *so_far = terms.binary(Op::And, *so_far, is_other);
            any_case = terms.binary(Op::Or, any_case, is_case);
        }
        let has_rest = decision.cases.len() as u128 <= terms.width(decision.selector).mask();
        let cases = elsewhere.into_iter().map(|(exit, zero)| (Some(exit), zero));
        let all = cases.chain(has_rest.then_some((decision.otherwise, any_case)));
        all.map(|(exit, zero)| Way { exit, zero: Some(zero), pivot: path.pivot.clone() }).collect()
    }

    fn take_alone(
        &mut self,
        side: usize,
        path: &Path,
        ways: Vec<Way>,
    ) -> Result<Progress, Obstacle> {
        for Way { exit, zero, pivot } in ways {
            let mut path = Path { pivot, moves_alone: path.moves_alone + 1, ..path.clone() };
            let mut exits = [None; 2];
            exits[side] = exit;
            if exit.is_none() {
                path.cursors[side].state = State::Stopped(Stop::Unreachable);
            }
            self.fork(path, exits, zero);
        }
        self.burn(1).map(|()| Progress::Done)
    }
}
