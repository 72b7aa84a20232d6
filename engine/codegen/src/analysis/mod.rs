//! Facts about a function, cached for as long as the passes keep them true.
//!
//! `docs/ir.md` defines each exactly; the verifier computes its own and compares.

mod budget;
mod dominators;
mod frequencies;
mod intervals;
mod live_variables;
mod liveness;
mod loops;
mod order;
mod reaching;
mod slot_indexes;

pub use budget::{LiveBudget, TooLive};
pub use dominators::Dominators;
pub use frequencies::{Frequencies, Frequency};
pub use intervals::{Interval, LiveIntervals, Segment};
pub use live_variables::{LiveVariables, Presence, forget_liveness_flags};
pub use liveness::Life;
pub use loops::{Loop, Loops};
pub use order::Order;
pub use reaching::{Reaching, ReachingValues};
pub use slot_indexes::{Point, Renumbering, SlotIndexes};

use crate::Options;
use crate::cfg::Split;
use liveness::Liveness;
use phizz_ir::{Block, Function, PReg, VReg};
use std::str::FromStr;

bitflags::bitflags! {
    /// Some of the analyses.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct AnalysisSet: u8 {
        /// [`Order`].
        const ORDER = 1;
        /// [`Dominators`].
        const DOMINATORS = 1 << 1;
        /// [`Loops`].
        const LOOPS = 1 << 2;
        /// [`Frequencies`].
        const FREQUENCIES = 1 << 3;
        /// [`LiveVariables`], and exact kill and dead flags.
        const LIVE_VARIABLES = 1 << 4;
        /// [`SlotIndexes`] and [`LiveIntervals`].
        const LIVE_INTERVALS = 1 << 5;
        /// [`Analyses::assignment`], which only the allocator has, at its inner stage.
        const ASSIGNMENT = 1 << 6;
    }
}

impl AnalysisSet {
    /// Those that depend on the graph alone.
    pub const GRAPH: Self =
        Self::ORDER.union(Self::DOMINATORS).union(Self::LOOPS).union(Self::FREQUENCIES);
    /// Those that depend on the registers.
    pub const LIVENESS: Self = Self::LIVE_VARIABLES.union(Self::LIVE_INTERVALS);
    /// Those that splitting an edge updates in place, and that the verifier checks.
    pub const UPDATABLE: Self = Self::DOMINATORS.union(Self::LOOPS).union(Self::LIVENESS);
}

impl FromStr for AnalysisSet {
    type Err = ();

    fn from_str(names: &str) -> Result<Self, ()> {
        let parse = |name| match name {
            "none" => Ok(Self::empty()),
            "all" => Ok(Self::UPDATABLE),
            "dominators" => Ok(Self::DOMINATORS),
            "loops" => Ok(Self::LOOPS),
            "live-variables" => Ok(Self::LIVE_VARIABLES),
            "live-intervals" => Ok(Self::LIVE_INTERVALS),
            _ => Err(()),
        };
        names.split('+').map(parse).collect()
    }
}

/// The cache. A field means something only while the cache [has](Analyses::has) it.
#[derive(Default)]
pub struct Analyses {
    valid: AnalysisSet,
    /// Reverse post-order.
    pub order: Order,
    /// The dominator tree.
    pub dominators: Dominators,
    /// The loop nest.
    pub loops: Loops,
    /// Block frequencies and edge probabilities.
    pub frequencies: Frequencies,
    /// Live variables.
    pub live_variables: LiveVariables,
    /// The numbering that the intervals use.
    pub indexes: SlotIndexes,
    /// Live intervals.
    pub intervals: LiveIntervals,
    /// The physical register that each virtual one is about to become.
    pub assignment: Vec<(VReg, PReg)>,
    liveness: Liveness,
    /// The option `live-limit`.
    live_limit: u32,
}

impl Analyses {
    pub(crate) fn begin(&mut self, options: &Options) {
        self.live_limit = options.live_limit;
        self.valid = AnalysisSet::empty();
        self.indexes.wanted_gap = options.index_gap;
    }

    /// Whether all of `set` are up to date.
    #[inline]
    pub fn has(&self, set: AnalysisSet) -> bool {
        self.valid.contains(set)
    }

    /// Takes `set` to be up to date, after a pass has put it here itself.
    pub(crate) fn declare(&mut self, set: AnalysisSet) {
        self.valid |= set;
    }

    /// Drops `set`, after an edit that made it untrue.
    pub fn invalidate(&mut self, set: AnalysisSet) {
        self.valid -= set;
    }

    /// Computes those of `set` that are missing. Only live variables change the function: they
    /// set its kill and dead flags.
    pub fn require(&mut self, function: &mut Function, set: AnalysisSet) {
        self.require_graph(function, set & AnalysisSet::GRAPH);
        let missing = (set & AnalysisSet::LIVENESS) - self.valid;
        if missing.contains(AnalysisSet::LIVE_VARIABLES) {
            self.live_variables.clear();
        }
        if missing.contains(AnalysisSet::LIVE_INTERVALS) {
            self.indexes.compute(function);
            self.intervals.clear();
        }
        self.solve_all(function, missing, |_| true);
        self.valid |= missing;
    }

    /// Like [`Analyses::require`], for analyses in [`AnalysisSet::GRAPH`].
    pub fn require_graph(&mut self, function: &Function, set: AnalysisSet) {
        let mut missing = set - self.valid;
        if missing.contains(AnalysisSet::FREQUENCIES) {
            missing |= AnalysisSet::LOOPS - self.valid;
        }
        if !missing.is_empty() && !self.has(AnalysisSet::ORDER) {
            self.order.compute(function);
            missing |= AnalysisSet::ORDER;
        }
        if missing.contains(AnalysisSet::DOMINATORS) {
            self.dominators.compute(function, &self.order);
        }
        if missing.contains(AnalysisSet::LOOPS) {
            self.loops.compute(function, &self.order);
        }
        if missing.contains(AnalysisSet::FREQUENCIES) {
            self.frequencies.compute(function, &self.order, &self.loops);
        }
        self.valid |= missing & AnalysisSet::GRAPH;
    }

    /// Gives slot indexes to the instructions that were added to `block`.
    pub fn index_new_insts(&mut self, function: &Function, block: Block) {
        if self.has(AnalysisSet::LIVE_INTERVALS) {
            let intervals = &mut self.intervals;
            self.indexes.add_insts(function, block, |moved| intervals.renumber(moved));
        }
    }

    /// Updates the liveness of the registers whose defs or uses have changed, and leaves the
    /// others as they are. New instructions must have been [indexed](Analyses::index_new_insts).
    /// It reads the whole function once, so gather the edits first.
    pub fn update_registers(&mut self, function: &mut Function, changed: impl Fn(VReg) -> bool) {
        self.solve_all(function, self.valid & AnalysisSet::LIVENESS, changed);
    }

    /// Shows `visit` where each `wanted` register is live, and keeps nothing. It is for a pass that
    /// asks about few registers and can do without the answer, as the next two are.
    pub fn visit_lives(
        &mut self,
        function: &Function,
        wanted: impl Fn(VReg) -> bool,
        mut visit: impl FnMut(VReg, &Life<'_>),
    ) -> Result<(), TooLive> {
        let mut budget = LiveBudget::new(function, self.live_limit);
        self.liveness.scan(function, &wanted);
        for reg in function.vregs().filter(|&reg| wanted(reg)) {
            let life = self.liveness.follow(function, reg);
            budget.spend(life.blocks().len())?;
            visit(reg, &life);
        }
        Ok(())
    }

    /// Makes the kill and dead flags of the `wanted` registers exact.
    pub fn require_flags_of(
        &mut self,
        function: &mut Function,
        wanted: impl Fn(VReg) -> bool,
    ) -> Result<(), TooLive> {
        let budget = LiveBudget::new(function, self.live_limit);
        self.liveness.solve(function, budget, wanted, |function, _, life| {
            live_variables::set_flags(function, life, drop);
        })
    }

    /// Computes the slot indexes, and the intervals of the `wanted` registers alone. The cache does
    /// not count as having them.
    pub fn require_intervals_of(
        &mut self,
        function: &mut Function,
        wanted: impl Fn(VReg) -> bool,
    ) -> Result<(), TooLive> {
        self.invalidate(AnalysisSet::LIVE_INTERVALS);
        let Self { liveness, indexes, intervals, live_limit, .. } = self;
        indexes.compute(function);
        intervals.clear();
        let budget = LiveBudget::new(function, *live_limit);
        liveness.solve(function, budget, wanted, |function, reg, life| {
            intervals.record(function, indexes, reg, life);
        })
    }

    fn solve_all(
        &mut self,
        function: &mut Function,
        set: AnalysisSet,
        wanted: impl Fn(VReg) -> bool,
    ) {
        if set.is_empty() {
            return;
        }
        let Self { liveness, live_variables, indexes, intervals, .. } = self;
        let solved = liveness.solve(function, LiveBudget::AMPLE, wanted, |function, reg, life| {
            if set.contains(AnalysisSet::LIVE_VARIABLES) {
                live_variables.record(function, reg, life);
            }
            if set.contains(AnalysisSet::LIVE_INTERVALS) {
                intervals.record(function, indexes, reg, life);
            }
        });
        solved.expect("the budget is ample");
    }

    /// Updates every analysis for edges that have just been split.
    pub(crate) fn update_for_splits(&mut self, function: &Function, splits: &[Split]) {
        self.invalidate(!AnalysisSet::UPDATABLE);
        if self.has(AnalysisSet::DOMINATORS) {
            self.dominators.add_splits(function, splits);
        }
        if self.has(AnalysisSet::LOOPS) {
            self.loops.add_splits(function, splits);
        }
        if self.has(AnalysisSet::LIVE_VARIABLES) {
            self.live_variables.add_splits(function, splits);
        }
        if self.has(AnalysisSet::LIVE_INTERVALS) {
            let intervals = &mut self.intervals;
            let blocks = splits.iter().map(|split| split.block);
            self.indexes.add_blocks(function, blocks, |moved| intervals.renumber(moved));
            self.intervals.add_splits(function, &self.indexes, splits);
        }
    }
}
