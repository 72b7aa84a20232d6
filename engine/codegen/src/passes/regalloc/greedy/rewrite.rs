//! The last step: every virtual register becomes the one that it was given.

use super::Greedy;
use crate::analysis::AnalysisSet;
use crate::passes::regalloc::file::RegisterFile;
use crate::passes::regalloc::live::{is_erased, reloaded_slot, spilled_slot};
use crate::passes::regalloc::physical::{forget_debug_value, is_idle_copy, place, place_undefined};
use crate::passes::regalloc::{Count, machine};
use crate::{Env, Fault, Stats};
use phizz_ir::{
    Base, Block, Constant, Effects, Function, Inst, Opcode, OperandKind, SlotKind, VReg,
};

/// The weighted counters are in thousandths of a run for each call of the function.
const WEIGHT_SCALE: f32 = 1000.0;

impl Greedy {
    pub(super) fn rewrite(
        &mut self,
        function: &mut Function,
        file: &RegisterFile,
        env: &mut Env<'_>,
    ) {
        self.live.sweep(function);
        if env.options.show_stages {
            self.show_stage(function, file, env);
        }
        for reg in function.vregs() {
            self.add_live_ins(function, file, reg);
        }
        self.holders.reset(function.vregs().len(), None);
        for rank in 0..self.live.layout.len() {
            self.rewrite_block(function, file, env.stats, self.live.layout[rank]);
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

    fn add_live_ins(&self, function: &mut Function, file: &RegisterFile, reg: VReg) {
        let live = &self.live;
        let Some(unit) = self.statuses[reg].unit.filter(|_| live.is_in_use(reg)) else { return };
        if live.is_local(function, reg) {
            return;
        }
        let register = file.class_of(function, reg).register(unit);
        for segment in &live.interval(reg).segments {
            for block in live.blocks_starting_in(segment.start..segment.end) {
                if !(Fault::PadLacksLiveIns.is_on() && function.is_landing_pad(block)) {
                    function.add_live_in(block, register);
                }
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
        let (def_count, mut is_changed) = (function.defs(inst).len(), false);
        for index in 0..function.operands(inst).len() {
            let operand = function.operands(inst)[index];
            let Some(reg) = operand.vreg() else { continue };
            is_changed = true;
            if index >= def_count && operand.is_undef() {
                place_undefined(function, file, inst, index);
                continue;
            }
            let unit = self.statuses[reg].unit.expect("every register in use is assigned");
            place(function, file, inst, index, unit);
            if index < def_count {
                self.holders[self.live.original(reg)] = Some(reg);
            }
        }
        is_changed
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
        match self.statuses[holder].unit.filter(|_| is_live) {
            Some(unit) => {
                // The holder may be of another class.
                function.inputs_mut(marker)[0].kind = OperandKind::Virtual(holder);
                place(function, file, marker, 0, unit);
            }
            None => forget_debug_value(function, marker),
        }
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
