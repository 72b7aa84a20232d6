//! Walking both functions together, along every path from one cut to the next ones.

use super::ranges::Pivot;
use super::unroll::Unrolling;
use super::{Gap, SIDES, SOURCE, Side, Strategy, TARGET};
use crate::interpreter::Image;
use crate::prover::Obstacle;
use crate::prover::claim::Claim;
use crate::prover::code::{Executor, Exit, Place, Rules, Stop};
use crate::prover::judge::Judge;
use crate::prover::terms::Term;
use phizz_ir::{EntityRef, Function, Inst};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// How many moves one function may make on a path while the other waits.
const MOVES_ALONE: u32 = 256;

/// Why a function is waiting, if it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Running,
    /// It has entered a block where the other function may be met.
    Joined,
    Stopped(Stop),
}

/// How far one function has come.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    /// The next instruction to run.
    pub at: Inst,
    pub state: State,
    /// Whether it has run anything since the last cut.
    pub moved: bool,
    /// Whether it has entered a block with several predecessors since the last cut.
    pub merged: bool,
}

/// One path through both functions.
#[derive(Clone)]
pub(super) struct Path {
    pub cursors: [Cursor; 2],
    /// The first of the source's claims since the last event, which may have freed memory.
    pub first_access: usize,
    /// How many of the target's claims have been shown, and how many traps have been matched.
    pub claims_shown: usize,
    pub traps_matched: usize,
    pub moves_alone: u32,
    pub forks_alone: u32,
    pub pivot: Option<Rc<Pivot>>,
    /// How often it has forked.
    pub forks: u32,
    /// How many events the interpreter would count, after how many of them outside code has
    /// changed memory, and which were calls that unwound.
    pub events: u32,
    pub epoch: u32,
    pub unwound: Vec<u32>,
}

/// A moment in one function's run.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub registers: usize,
    pub world: Term,
    pub claims: usize,
    pub traps: usize,
    pub frozen: usize,
}

/// A path that is still to be walked, and how it leaves the point where it forked.
pub(super) struct Fork {
    path: Path,
    marks: [Mark; 2],
    exits: [Option<Exit>; 2],
    /// A bit that is 0 on it.
    zero: Option<Term>,
}

/// What became of a path.
pub(super) enum Progress {
    GoesOn,
    /// It is finished, or has been replaced by forks.
    Done,
    /// It has come to a cut.
    Arrived,
}

/// The buffers that walks share.
#[derive(Default)]
pub(super) struct Scratch {
    forks: Vec<Fork>,
    fillers: FxHashMap<(Term, usize), Term>,
    /// The number of the latest run of one function.
    run: u32,
}

pub(super) struct Walk<'a, 'u> {
    pub functions: [&'a Function; 2],
    pub image: &'a Image<'a>,
    pub rules: Rules,
    pub strategy: Strategy,
    pub sides: &'a mut [Side; 2],
    pub judge: &'a mut Judge,
    pub scratch: &'a mut Scratch,
    /// How much more may be done before the proof gives up.
    pub fuel: usize,
    /// Set in a search for a counterexample, which makes no cuts.
    pub unrolling: Option<Unrolling<'u>>,
}

impl Walk<'_, '_> {
    pub fn executor(&mut self, side: usize) -> Executor<'_> {
        let Side { code, registers, log, .. } = &mut self.sides[side];
        Executor {
            function: self.functions[side],
            image: self.image,
            code,
            rules: self.rules,
            judge: self.judge,
            leads: side == SOURCE,
            registers,
            log,
            fillers: &mut self.scratch.fillers,
        }
    }

    pub fn burn(&mut self, fuel: usize) -> Result<(), Obstacle> {
        self.fuel = self.fuel.saturating_sub(fuel);
        if self.fuel == 0 { Err(Obstacle::TooLong) } else { Ok(()) }
    }

    /// Starts afresh with these `terms` in `places`, of which so many are the source's. The last
    /// term is the world.
    pub fn restart(&mut self, places: &[Place], sources: usize, terms: &[Term]) {
        let world = terms[places.len()];
        let start = Mark { registers: 0, world, claims: 0, traps: 0, frozen: 0 };
        SIDES.into_iter().for_each(|side| self.go_back(side, start));
        self.scratch.fillers.clear();
        self.scratch.forks.clear();
        for (index, (&place, &term)) in places.iter().zip(terms).enumerate() {
            self.sides[usize::from(index >= sources)].registers.set(place, term);
        }
    }

    pub fn mark(&self, side: usize) -> Mark {
        let Side { registers, log, .. } = &self.sides[side];
        let (claims, traps, frozen) = (log.claims.len(), log.traps.len(), log.frozen.len());
        Mark { registers: registers.mark(), world: log.world, claims, traps, frozen }
    }

    pub fn go_back(&mut self, side: usize, mark: Mark) {
        let Side { registers, log, .. } = &mut self.sides[side];
        registers.go_back(mark.registers);
        log.world = mark.world;
        log.claims.truncate(mark.claims);
        log.traps.truncate(mark.traps);
        log.frozen.truncate(mark.frozen);
    }

    /// Queues a path that leaves the present point by `exits`, and on which `zero` is 0.
    pub fn fork(&mut self, path: Path, exits: [Option<Exit>; 2], zero: Option<Term>) {
        let marks = SIDES.map(|side| self.mark(side));
        self.scratch.forks.push(Fork { path, marks, exits, zero });
    }

    /// Walks every path from `at`, and reports each cut that one arrives at. A path that fails
    /// does not stop the others: they may show that less holds at `at` than was thought.
    pub fn explore(
        &mut self,
        at: [Inst; 2],
        mut arrive: impl FnMut(&mut Self, [Inst; 2]) -> Result<(), Obstacle>,
    ) -> Option<Gap> {
        let cursors =
            at.map(|at| Cursor { at, state: State::Running, moved: false, merged: false });
        let start = Path {
            cursors,
            first_access: 0,
            claims_shown: 0,
            traps_matched: 0,
            moves_alone: 0,
            forks_alone: 0,
            pivot: None,
            forks: 0,
            events: 0,
            epoch: 0,
            unwound: Vec::new(),
        };
        self.fork(start, [None; 2], None);
        let mut gap = None;
        while let Some(mut fork) = self.scratch.forks.pop() {
            if self.unrolling.as_ref().is_some_and(|unrolling| unrolling.drops(&fork.path)) {
                continue;
            }
            let progress = self.follow(&mut fork);
            let at = fork.path.cursors.map(|cursor| cursor.at);
            let result = progress.and_then(|progress| match progress {
                Progress::Arrived => arrive(self, at),
                Progress::GoesOn | Progress::Done => Ok(()),
            });
            match result {
                Ok(()) => {}
                Err(obstacle @ Obstacle::TooLong) => return Some(Gap { obstacle, at }),
                Err(obstacle) if !is_interruption(obstacle) && self.is_impossible(&fork.path) => {}
                Err(obstacle) => {
                    self.look_for_witness(&fork.path, obstacle);
                    gap = gap.or(Some(Gap { obstacle, at }));
                    self.drop_siblings(&fork.path);
                }
            }
        }
        gap
    }

    /// Where a path has failed after one function forked alone, the two are out of step, and the
    /// many other ways through those forks have nothing to add to a proof that already has a gap.
    fn drop_siblings(&mut self, failed: &Path) {
        if failed.forks_alone > 0 && self.unrolling.is_none() {
            while self.scratch.forks.pop_if(|fork| fork.path.forks_alone > 0).is_some() {}
        }
    }

    /// Whether the source cannot take the path in hand without undefined behaviour.
    fn is_impossible(&mut self, path: &Path) -> bool {
        let never = self.judge.terms.constant(phizz_ir::Width::BIT, 1);
        let source = &self.sides[SOURCE].log;
        let failure = self.judge.last_failure;
        let is_impossible = source.traps.is_empty()
            && match path.forks_alone {
                0 => self.judge.follows_plainly(Claim::Zero(never), &source.claims, 0),
                _ => self.judge.follows(Claim::Zero(never), &source.claims, 0),
            };
        self.judge.last_failure = failure;
        is_impossible
    }

    fn follow(&mut self, fork: &mut Fork) -> Result<Progress, Obstacle> {
        SIDES.into_iter().for_each(|side| self.go_back(side, fork.marks[side]));
        fork.zero.inspect(|&zero| self.sides[SOURCE].log.claim(Claim::Zero(zero)));
        for side in SIDES {
            if let Some(exit) = fork.exits[side] {
                self.leave(side, &mut fork.path.cursors[side], exit)?;
            }
        }
        loop {
            for side in SIDES {
                self.run(side, &mut fork.path.cursors[side])?;
            }
            match self.meet(&mut fork.path)? {
                Progress::GoesOn if fork.path.moves_alone > MOVES_ALONE => {
                    return Err(Obstacle::Branches);
                }
                Progress::GoesOn => {}
                progress => return Ok(progress),
            }
        }
    }

    /// Runs one function until it has to wait for the other.
    fn run(&mut self, side: usize, cursor: &mut Cursor) -> Result<(), Obstacle> {
        self.scratch.run += 1;
        while cursor.state == State::Running {
            let (mut executor, mut steps) = (self.executor(side), 1);
            let exit = loop {
                if let Some(stop) = executor.stop(cursor.at) {
                    cursor.state = State::Stopped(stop);
                    return self.burn(steps);
                }
                let exit = executor.step(cursor.at)?;
                (cursor.moved, steps) = (true, steps + 1);
                match executor.function.next_inst(cursor.at) {
                    Some(next) if exit == Exit::Onward => cursor.at = next,
                    _ => break exit,
                }
            };
            self.burn(steps)?;
            self.leave(side, cursor, exit)?;
            // A loop with no branch and no event in it needs a cut too.
            let block = self.functions[side].block_of(cursor.at);
            let visit = &mut self.sides[side].visits[block.index()];
            if std::mem::replace(visit, self.scratch.run) == self.scratch.run
                && cursor.state == State::Running
            {
                cursor.state = State::Joined;
            }
        }
        Ok(())
    }

    /// Moves on from the instruction at `cursor`, which has run.
    pub fn leave(&mut self, side: usize, cursor: &mut Cursor, exit: Exit) -> Result<(), Obstacle> {
        let function = self.functions[side];
        (cursor.state, cursor.moved) = (State::Running, true);
        let mut from = function.block_of(cursor.at);
        // An instruction that always traps need have nothing after it.
        if exit == Exit::Onward
            && function.next_inst(cursor.at).is_none()
            && !function.falls_through(from)
        {
            cursor.state = State::Stopped(Stop::Unreachable);
            return Ok(());
        }
        let mut to = match (exit, function.next_inst(cursor.at)) {
            (Exit::To(to), _) => Some(to),
            (Exit::Onward, None) => function.next_block(from),
            (Exit::Onward, Some(next)) => {
                cursor.at = next;
                return Ok(());
            }
        };
        loop {
            let block = to.ok_or(Obstacle::Lost)?;
            self.burn(1)?;
            cursor.merged |= function.predecessors(block).len() > 1;
            if let Some(first) = self.executor(side).enter(from, block)? {
                cursor.at = first;
                if self.strategy.cuts.waits_in(self.functions, side, block) {
                    cursor.state = State::Joined;
                }
                return Ok(());
            }
            (from, to) = (block, function.next_block(block));
        }
    }

    /// Takes the next step, now that both functions are waiting.
    fn meet(&mut self, path: &mut Path) -> Result<Progress, Obstacle> {
        use {State::*, Stop::*};
        let [source, target] = path.cursors;
        // Both have moved between any two cuts, so neither can go round for ever on its own.
        let may_cut = source.moved && target.moved && self.unrolling.is_none();
        let has_merged = source.merged || target.merged;
        match (source.state, target.state) {
            (Stopped(Unreachable), _) => {
                if path.traps_matched < self.sides[SOURCE].log.traps.len() {
                    self.settle(path)?;
                }
                Ok(Progress::Done)
            }
            (Joined, Joined) if may_cut => self.arrive(path),
            (Stopped(Event), Stopped(Event)) if may_cut && has_merged => self.arrive(path),
            (Stopped(Branch), Stopped(Branch))
                if may_cut && has_merged && self.are_in_step(path)? =>
            {
                self.arrive(path)
            }
            (Stopped(Event), Stopped(Event)) => self.event(path),
            (Stopped(Branch), Stopped(Branch)) => self.both_branch(path),
            (Stopped(Branch), _) => self.one_branches(SOURCE, path),
            (_, Stopped(Branch)) => self.one_branches(TARGET, path),
            (Joined, _) => Ok(path.resume(SOURCE)),
            (_, Joined) => Ok(path.resume(TARGET)),
            _ => Err(Obstacle::UndefinedBehaviour),
        }
    }

    fn arrive(&mut self, path: &mut Path) -> Result<Progress, Obstacle> {
        self.settle(path)?;
        self.match_worlds()?;
        Ok(Progress::Arrived)
    }
}

/// These can come up in the middle of one arm of a branch, whose claims do not hold on the path.
fn is_interruption(obstacle: Obstacle) -> bool {
    matches!(obstacle, Obstacle::Lost | Obstacle::Slots)
}

impl Path {
    /// Lets a function that waits in a block go on, since the other is not coming.
    pub fn resume(&mut self, side: usize) -> Progress {
        self.cursors[side].state = State::Running;
        self.moves_alone += 1;
        Progress::GoesOn
    }
}
