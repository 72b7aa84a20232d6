//! Giving an interval a register: a free one, or one whose holders are evicted.

use super::hints::Hints;
use super::{Run, Stage};
use crate::Fault;
use crate::passes::regalloc::solver::{Demands, list_demands, solve};
use crate::passes::regalloc::units::{Unit, Units};
use crate::passes::regalloc::{Count, Infeasible};
use phizz_ir::{Inst, VReg};
use smallvec::SmallVec;

/// No interval evicts more than this many others at once, unless it is pinned.
const MOST_VICTIMS: usize = 8;

type Victims = SmallVec<[VReg; MOST_VICTIMS]>;

impl Run<'_> {
    #[inline]
    pub(super) fn is_free(&self, reg: VReg, unit: Unit) -> bool {
        let (track, interval) = (self.state.matrix.track(unit), self.state.live.interval(reg));
        if Fault::IgnoresFixedRegisters.is_on() {
            return track.conflicts(interval).all(|stay| stay.owner.is_none());
        }
        track.is_free_for(interval)
    }

    pub(super) fn assign(&mut self, reg: VReg, unit: Unit) {
        let interval = self.state.live.interval(reg);
        let is_dead = interval.segments.iter().all(|segment| segment.end == segment.start.dead());
        if !(Fault::DeadDefTakesNoRegister.is_on() && is_dead) {
            self.state.matrix.assign(reg, interval, unit);
        }
        self.state.statuses[reg].unit = Some(unit);
    }

    pub(super) fn unassign(&mut self, reg: VReg) {
        if let Some(unit) = self.state.statuses[reg].unit.take() {
            self.state.matrix.unassign(self.state.live.interval(reg), unit);
        }
    }

    /// Takes a free unit, a hinted one if it can.
    pub(super) fn try_assign(&mut self, reg: VReg, candidates: Units, hints: &Hints) -> bool {
        let mut hinted = hints.best_first().filter(|&unit| candidates.contains(unit));
        let favourite = hinted.clone().next();
        if let Some(unit) = hinted.find(|&unit| self.is_free(reg, unit)) {
            self.stats.count(Count::AssignedHint);
            self.state.statuses[reg].has_broken_hint = Some(unit) != favourite;
            self.assign(reg, unit);
            return true;
        }
        let Some(free) = (candidates - hints.units()).iter().find(|&unit| self.is_free(reg, unit))
        else {
            return false;
        };
        if let Some(unit) = favourite
            && let Some((_, victims)) = self.victims(reg, unit, self.state.statuses[reg].weight)
            && victims.iter().all(|&victim| self.is_indifferent(victim, unit))
        {
            self.stats.count(Count::EvictedForHint);
            self.evict(reg, unit, &victims);
            return true;
        }
        self.stats.count(Count::AssignedFree);
        self.state.statuses[reg].has_broken_hint = favourite.is_some();
        self.assign(reg, free);
        true
    }

    /// Whether `reg` has a quick way to do as well elsewhere as in `unit`.
    fn is_indifferent(&self, reg: VReg, unit: Unit) -> bool {
        self.state.statuses[reg].stage == Stage::Fresh
            && self.state.live.mentions(reg).len() <= MOST_VICTIMS
            && !self.hints(reg).units().contains(unit)
    }

    /// Takes the unit whose heaviest holder is lightest, if all its holders may be evicted.
    pub(super) fn try_evict(&mut self, reg: VReg, candidates: Units, hints: &Hints) -> bool {
        let mut limit = self.state.statuses[reg].weight;
        let mut best = None;
        let hinted = candidates & hints.units();
        for unit in hinted.iter().chain((candidates - hinted).iter()) {
            if let Some((heaviest, victims)) = self.victims(reg, unit, limit) {
                (limit, best) = (heaviest, Some((unit, victims)));
            }
        }
        let Some((unit, victims)) = best else { return false };
        self.stats.count(if self.is_pinned(reg) {
            Count::EvictedForPinned
        } else {
            Count::Evicted
        });
        self.evict(reg, unit, &victims);
        true
    }

    fn is_pinned(&self, reg: VReg) -> bool {
        matches!(self.state.statuses[reg].stage, Stage::Pinned(_))
    }

    /// The intervals that keep `reg` out of `unit`, and the greatest of their weights, if it may
    /// evict them all and that weight is below `limit`.
    fn victims(&self, reg: VReg, unit: Unit, limit: f32) -> Option<(f32, Victims)> {
        let statuses = &self.state.statuses;
        let cascade = if statuses[reg].cascade == 0 { u32::MAX } else { statuses[reg].cascade };
        let (mut heaviest, mut victims) = (0.0f32, Victims::new());
        for stay in self.state.matrix.track(unit).conflicts(self.state.live.interval(reg)) {
            let victim = stay.owner.filter(|&victim| statuses[victim].weight < limit)?;
            if victims.contains(&victim) {
                continue;
            }
            let is_allowed = statuses[victim].cascade < cascade && victims.len() < MOST_VICTIMS;
            if !is_allowed && !self.is_pinned(reg) {
                return None;
            }
            heaviest = heaviest.max(statuses[victim].weight);
            victims.push(victim);
        }
        Some((heaviest, victims))
    }

    fn evict(&mut self, reg: VReg, unit: Unit, victims: &[VReg]) {
        let state = &mut *self.state;
        if state.statuses[reg].cascade == 0 {
            state.cascades += 1;
            state.statuses[reg].cascade = state.cascades;
        }
        for (index, &victim) in victims.iter().enumerate() {
            self.unassign(victim);
            let statuses = &mut self.state.statuses;
            statuses[victim].cascade = statuses[victim].cascade.max(statuses[reg].cascade);
            if index > 0 && Fault::EvictsOnlyFirstVictim.is_on() {
                statuses[victim].unit = Some(unit);
            }
            self.enqueue(victim);
        }
        self.assign(reg, unit);
    }

    /// Places all the pinned intervals of `inst` afresh, and evicts whatever else is in their way.
    pub(super) fn place_together(&mut self, inst: Inst) -> Result<(), Infeasible> {
        self.stats.count(Count::PlacedTogether);
        let mut demands = Demands::new();
        list_demands(self.function, self.file, inst, &mut demands);
        demands.retain(|demand| self.is_pinned(demand.reg));
        demands.iter().for_each(|demand| self.unassign(demand.reg));
        for demand in &mut demands {
            self.state.live.refresh(self.function, demand.reg);
            let interval = self.state.live.interval(demand.reg);
            let open = demand.allowed - self.state.matrix.clobbered_during(interval);
            let is_open = |&unit: &Unit| self.victims(demand.reg, unit, f32::INFINITY).is_some();
            // Beyond the usable units, only as many are tried as could be needed.
            let spare = (open - self.file.usable)
                .iter()
                .filter(is_open)
                .take(self.function.operands(inst).len());
            demand.allowed =
                (open & self.file.usable).iter().filter(is_open).chain(spare).collect();
        }
        let first = |_: &_, units: Units| units.first().expect("there is a choice");
        if !solve(&mut demands, self.file.usable, first) {
            return Err(Infeasible::Operands(inst));
        }
        for demand in &demands {
            let unit = demand.unit.expect("the demand is met");
            let (_, victims) = self.victims(demand.reg, unit, f32::INFINITY).expect("it is open");
            self.stats.add(Count::Borrowed, (!self.file.usable.contains(unit)).into());
            self.evict(demand.reg, unit, &victims);
        }
        Ok(())
    }
}
