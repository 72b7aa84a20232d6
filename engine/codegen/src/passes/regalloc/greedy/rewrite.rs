//! The last step: every virtual register becomes the one that it was given.

use super::Greedy;
use crate::analysis::AnalysisSet;
use crate::passes::regalloc::file::RegisterFile;
use crate::passes::regalloc::live::is_erased;
use crate::passes::regalloc::memory::{reloaded_slot, spilled_slot};
use crate::passes::regalloc::physical::{is_idle_copy, place_all, place_debug_value};
use crate::passes::regalloc::track::runs;
use crate::passes::regalloc::{Count, machine};
use crate::{Env, Fault, Stats};
use phizz_ir::{Base, Block, Constant, Effects, Function, Inst, Opcode, SlotKind};

/// The weighted counters are in thousandths of a run for each call of the function.
const WEIGHT_SCALE: f32 = 1000.0;

/// Whether anyone will see the intervals.
pub(super) fn shows_stage(env: &Env<'_>) -> bool {
    env.options.show_stages && env.watcher.is_watching()
}

impl Greedy {
    pub(super) fn rewrite(
        &mut self,
        function: &mut Function,
        file: &RegisterFile,
        env: &mut Env<'_>,
    ) {
        self.live.sweep(function);
        if shows_stage(env) {
            self.show_stage(function, file, env);
        }
        self.add_live_ins(function, file);
        self.holders.reset(function.vregs().len(), None);
        for rank in 0..self.live.indexes.layout().len() {
            self.rewrite_block(function, file, env.stats, self.live.indexes.layout()[rank]);
        }
    }

    /// Lets the watcher check the split and spilled code, with its intervals and their registers.
    fn show_stage(&mut self, function: &Function, file: &RegisterFile, env: &mut Env<'_>) {
        const SHOWN: AnalysisSet = AnalysisSet::LIVE_INTERVALS.union(AnalysisSet::ASSIGNMENT);
        let assigned = function.vregs().filter(|&reg| self.live.is_in_use(reg)).filter_map(|reg| {
            Some((reg, file.class_of(function, reg).register(self.statuses[reg].unit?)))
        });
        env.analyses.assignment.clear();
        env.analyses.assignment.extend(assigned);
        self.live.exchange(env.analyses);
        env.analyses.declare(SHOWN);
        env.watcher.stage("assigned", function, env.analyses);
        env.analyses.invalidate(SHOWN);
        self.live.exchange(env.analyses);
    }

    fn add_live_ins(&mut self, function: &mut Function, file: &RegisterFile) {
        let Self { live, statuses, crossing, live_ins, .. } = self;
        for reg in function.vregs().filter(|&reg| live.is_in_use(reg)) {
            if let Some(unit) = statuses[reg].unit.filter(|_| !live.is_local(function, reg)) {
                crossing.push((file.class_of(function, reg).register(unit), reg));
            }
        }
        // Each block then gets its registers in order.
        crossing.sort_unstable();
        for (register, reg) in crossing.drain(..) {
            for run in runs(live.interval(reg)) {
                live.indexes
                    .blocks_starting_in(run)
                    .iter()
                    .for_each(|&block| live_ins.push(block, register));
            }
        }
        live_ins.seal(function.block_bound());
        for &block in live.indexes.layout() {
            if !(Fault::PadLacksLiveIns.is_on() && function.is_landing_pad(block)) {
                function.add_live_ins(block, live_ins.of(block));
            }
        }
    }

    fn rewrite_block(
        &mut self,
        function: &mut Function,
        file: &RegisterFile,
        stats: &mut Stats,
        block: Block,
    ) {
        let weight = (self.live.blocks[block].frequency * WEIGHT_SCALE).round() as u64;
        let mut point = self.live.indexes.start(block);
        let mut next = function.first_inst(block);
        while let Some(inst) = next {
            next = function.next_inst(inst);
            if function.opcode(inst).is_debug() {
                self.follow_value(function, file, inst, point);
                continue;
            }
            debug_assert!(!is_erased(function, inst), "erased instructions have been swept");
            point = self.live.indexes.point(inst).dead();
            if self.rewrite_operands(function, file, inst) && is_idle_copy(function, inst) {
                stats.count(Count::IdleCopy);
                function.remove_inst(inst);
            } else {
                count_traffic(function, stats, inst, weight);
            }
        }
    }

    /// Tells whether `inst` named any virtual register.
    #[inline]
    fn rewrite_operands(
        &mut self,
        function: &mut Function,
        file: &RegisterFile,
        inst: Inst,
    ) -> bool {
        place_all(function, file, inst, |reg, is_def| {
            if is_def {
                self.holders[self.live.original(reg)] = Some(reg);
            }
            self.statuses[reg].unit.expect("every register in use is assigned")
        })
    }

    /// Makes a debug marker at `point` name the register that holds its value, if one is known to.
    fn follow_value(
        &self,
        function: &mut Function,
        file: &RegisterFile,
        marker: Inst,
        point: crate::analysis::Point,
    ) {
        let Some(reg) = function.inputs(marker)[0].vreg() else { return };
        let holder = self.holders[reg].unwrap_or(reg);
        let is_live = self.live.is_in_use(holder) && self.live.interval(holder).at(point).is_some();
        let unit = self.statuses[holder].unit.filter(|_| is_live);
        place_debug_value(function, file, marker, (holder, unit));
    }
}

/// Adds `inst` to the figures that say how good the allocation is.
#[inline]
fn count_traffic(function: &Function, stats: &mut Stats, inst: Inst, weight: u64) {
    let names_spill_slot = || {
        function.inputs(inst).iter().any(|&input| {
            matches!(function.as_constant(input), Some(Constant::Address(Base::Slot(slot), _))
                if function.slots[slot].kind == SlotKind::Spill)
        })
    };
    match function.opcode(inst) {
        Opcode::Load(_) if reloaded_slot(function, inst).is_some() => {
            stats.add(Count::WeightedReloads, weight)
        }
        Opcode::Store(_) if spilled_slot(function, inst).is_some() => {
            stats.add(Count::WeightedSpills, weight)
        }
        Opcode::Target(_) if !function.slots.is_empty() && names_spill_slot() => {
            stats.add(Count::WeightedReloads, weight);
            if function.effects(inst).contains(Effects::WRITES) {
                stats.add(Count::WeightedSpills, weight);
            }
        }
        opcode if machine::is_move(opcode) => {
            let [to, from] = [0, 1].map(|index| function.operands(inst)[index].preg());
            if from.is_some() && to != from {
                stats.add(Count::WeightedCopies, weight);
            }
        }
        _ => {}
    }
}
