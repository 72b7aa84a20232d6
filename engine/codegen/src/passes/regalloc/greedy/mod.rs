//! The greedy allocator.
//!
//! Intervals are taken from a queue, the long ones first. Each takes a free register, or evicts
//! lighter intervals from one. Failing that it waits until all others have had their turn, and is
//! then split; what splitting cannot help is spilled.
//!
//! **Why it ends.** An interval that evicts gets a *cascade* number above all earlier ones, and its
//! victims inherit it; only a higher cascade may evict. So each eviction raises the victim's number,
//! and each register draws at most one. Splitting stops after a few generations, and spilling leaves
//! only *pinned* intervals, which are never evicted, split or spilled.
//!
//! **Why it succeeds.** A pinned interval serves one instruction, and may evict any other kind. If
//! it still finds no register, the pinned intervals of its instruction are placed together.

mod assign;
mod entry;
mod hints;
mod rewrite;

use super::file::RegisterFile;
use super::fixed::{FixedScan, may_return_twice};
use super::live::Live;
use super::matrix::Matrix;
use super::spill::{Spill, Spiller};
use super::split::{Request, Role, Splitter};
use super::units::{Unit, Units};
use super::{Count, Infeasible, weights};
use crate::analysis::TooLive;
use crate::table::{Groups, Table};
use crate::{Env, Fault, Options, Stats};
use phizz_ir::{Block, Function, Inst, PReg, VReg};
use std::collections::BinaryHeap;

/// What may still be done with an interval that gets no register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    /// It waits for the others.
    #[default]
    Fresh,
    /// It has waited, and is split.
    Deferred,
    /// It is spilled.
    Remainder,
    /// It serves this instruction alone, and must get one.
    Pinned(Inst),
}

#[derive(Clone, Copy, Default)]
struct Status {
    stage: Stage,
    unit: Option<Unit>,
    weight: f32,
    cascade: u32,
    /// How many splits have led to it.
    generation: u8,
    /// Whether it has had to do without the unit that its copies would like.
    has_broken_hint: bool,
}

/// The groups of the queue. The last goes first.
#[derive(Clone, Copy)]
enum Urgency {
    Deferred,
    Local,
    Global,
    Pinned,
}

/// A place in the queue: by urgency, then by priority, and then the lowest register first. It is
/// one number, which is quick to compare.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn(u64);

impl Turn {
    /// Higher priorities count as this.
    const HIGHEST: u64 = (1 << 30) - 1;

    fn new(urgency: Urgency, priority: u64, reg: VReg) -> Self {
        Self((urgency as u64) << 62 | priority.min(Self::HIGHEST) << 32 | u64::from(!reg.as_u32()))
    }

    fn register(self) -> VReg {
        VReg::from_u32(!self.0 as u32)
    }
}

/// The allocator's memory.
#[derive(Default)]
pub struct Greedy {
    live: Live,
    matrix: Matrix,
    statuses: Table<VReg, Status>,
    queue: BinaryHeap<Turn>,
    cascades: u32,
    splitter: Splitter,
    spiller: Spiller,
    products: Vec<(VReg, Role)>,
    /// For each register of the input, the one that last held its value as the code is rewritten.
    holders: Table<VReg, Option<VReg>>,
    /// The registers that cross the border of a block, each after what it becomes.
    crossing: Vec<(PReg, VReg)>,
    live_ins: Groups<Block, PReg>,
}

/// The allocator at work on one function.
struct Run<'a> {
    state: &'a mut Greedy,
    function: &'a mut Function,
    file: &'a RegisterFile,
    options: &'a Options,
    stats: &'a mut Stats,
}

impl Greedy {
    /// Finds the intervals. If there is too much of them, the code is still fit for another allocator.
    pub fn start(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), TooLive> {
        self.live.numbers_all_values = rewrite::shows_stage(env);
        entry::compute_liveness(function, &mut self.live, env)
    }

    /// Allocates the function that [`Greedy::start`] has accepted.
    pub fn run(
        &mut self,
        function: &mut Function,
        file: &RegisterFile,
        scan: &mut FixedScan,
        env: &mut Env<'_>,
    ) -> Result<(), Infeasible> {
        self.matrix.reset(function, file, &self.live.indexes, scan);
        self.statuses.reset(function.vregs().len(), Status::default());
        self.queue.clear();
        self.cascades = 0;
        self.splitter.reset();
        // When a call returns for the second time, a slot must still hold what it did the first.
        let returns_twice = may_return_twice(function);
        env.stats.add(Count::ReturnsTwice, returns_twice.into());
        self.spiller.reset(env.options.share_slots && !returns_twice);

        let (options, stats) = (env.options, &mut *env.stats);
        Run { state: self, function, file, options, stats }.allocate()?;
        self.rewrite(function, file, env);
        Ok(())
    }
}

impl Run<'_> {
    fn allocate(&mut self) -> Result<(), Infeasible> {
        for reg in self.function.vregs() {
            if self.state.live.is_in_use(reg) {
                self.tidy(reg);
                self.admit(reg, Stage::Fresh, 0);
            }
        }
        while let Some(reg) = self.state.queue.pop().map(Turn::register) {
            // A pinned interval may have been placed with the others of its instruction.
            if self.state.statuses[reg].unit.is_some() {
                continue;
            }
            if self.state.live.refresh(self.function, reg) {
                self.tidy(reg);
            }
            if self.state.live.is_in_use(reg) {
                self.place(reg)?;
            }
        }
        if self.options.hints {
            self.mend_hints();
        }
        let Greedy { live, spiller, .. } = self.state;
        if self.options.drop_spills {
            spiller.drop_redundant(self.function, live, self.stats);
        }
        self.stats.add(Count::DeadDefErased, live.settle(self.function));
        Ok(())
    }

    fn tidy(&mut self, reg: VReg) {
        self.state.live.refresh(self.function, reg);
        self.stats.add(Count::DeadDefErased, self.state.live.erase_dead_defs(self.function, reg));
    }

    /// Weighs a new interval and queues it.
    fn admit(&mut self, reg: VReg, stage: Stage, generation: u8) {
        let live = &self.state.live;
        if !live.is_in_use(reg) {
            return;
        }
        let weight = match stage {
            Stage::Pinned(_) => f32::INFINITY,
            _ => weights::spill_weight(self.function, live, reg, weights::length(live, reg)),
        };
        self.state.statuses[reg] = Status { stage, weight, generation, ..Status::default() };
        self.enqueue(reg);
    }

    /// Long intervals go first, since short ones fit in their gaps. Those within one block go in
    /// order, which colours them with the fewest registers.
    fn enqueue(&mut self, reg: VReg) {
        let live = &self.state.live;
        let length = || weights::length(live, reg);
        let (urgency, priority) = match self.state.statuses[reg].stage {
            Stage::Pinned(_) => (Urgency::Pinned, 0),
            Stage::Deferred => (Urgency::Deferred, length()),
            Stage::Fresh if self.options.locals_in_order && live.is_local(self.function, reg) => {
                let start = live.interval(reg).segments[0].start;
                (Urgency::Local, Turn::HIGHEST.saturating_sub(start.0 / live.indexes.step()))
            }
            Stage::Fresh | Stage::Remainder => (Urgency::Global, length()),
        };
        self.state.queue.push(Turn::new(urgency, priority, reg));
    }

    fn place(&mut self, reg: VReg) -> Result<(), Infeasible> {
        let members = self.file.class_of(self.function, reg).members;
        let mut candidates = members & self.file.usable;
        if !Fault::IgnoresClobbers.is_on() {
            candidates -= self.state.matrix.clobbered_during(self.state.live.interval(reg));
        }
        let hints = self.hints(reg);
        if self.try_assign(reg, candidates, &hints) {
            return Ok(());
        }
        let stage = self.state.statuses[reg].stage;
        match stage {
            Stage::Deferred => {}
            _ if self.try_evict(reg, candidates, &hints) => return Ok(()),
            Stage::Pinned(inst) => return self.place_together(inst),
            Stage::Fresh if !self.options.split.is_empty() => {
                self.stats.count(Count::Deferred);
                self.state.statuses[reg].stage = Stage::Deferred;
                self.enqueue(reg);
                return Ok(());
            }
            Stage::Fresh | Stage::Remainder => {
                self.spill(reg);
                return Ok(());
            }
        }
        if !self.split(reg, members & self.file.usable, hints.units()) {
            self.spill(reg);
        }
        Ok(())
    }

    fn split(&mut self, reg: VReg, candidates: Units, hinted: Units) -> bool {
        let Greedy { live, matrix, statuses, splitter, products, .. } = self.state;
        let generation = statuses[reg].generation;
        let weight = |other: VReg| statuses[other].weight;
        let request = Request { reg, generation, matrix, candidates, hinted, weight };
        let Some(made) = splitter.split(self.function, live, (self.options, self.stats), request)
        else {
            return false;
        };
        products.extend(made);
        self.follow_edits();
        while let Some((reg, role)) = self.state.products.pop() {
            let stage = if role == Role::Contender { Stage::Fresh } else { Stage::Remainder };
            self.admit(reg, stage, generation.saturating_add(1));
        }
        true
    }

    fn spill(&mut self, reg: VReg) {
        let Self { state, function, file, options, stats } = self;
        state.spiller.spill(Spill { function, live: &mut state.live, file, options, stats, reg });
        self.follow_edits();
        while let Some((reg, inst)) = self.state.spiller.products.pop() {
            self.admit(reg, Stage::Pinned(inst), 0);
        }
    }

    /// Makes room for new registers, and follows the points that new instructions have moved.
    fn follow_edits(&mut self) {
        let Greedy { live, matrix, statuses, spiller, .. } = self.state;
        statuses.grow(self.function.vregs().len(), Status::default());
        for moved in live.moved.drain(..) {
            self.stats.count(Count::Renumbered);
            matrix.renumber(&moved);
            spiller.renumber(&moved);
        }
    }
}
