//! Erasing instructions, and shrinking the intervals that this leaves *stale*.

use super::{Live, Mention};
use crate::analysis::Point;
use crate::passes::regalloc::memory::reloaded_slot;
use phizz_ir::{Function, Inst, Opcode, VReg};
use std::ops::Range;

impl Live {
    /// Empties `inst`. It keeps its place until the code is rewritten, so that the points of stale
    /// and retired intervals go on being renumbered.
    pub fn erase(&mut self, function: &mut Function, inst: Inst) {
        for reg in function.inputs(inst).iter().filter_map(|input| input.vreg()) {
            self.mark_stale(reg);
        }
        function.replace(inst, Opcode::ImplicitDef, &[], &[]);
        self.erased.push(inst);
    }

    /// Deletes the erased instructions, and forgets the intervals of retired registers.
    pub fn sweep(&mut self, function: &mut Function) {
        self.erased.drain(..).for_each(|inst| function.remove_inst(inst));
        for family in self.families.values() {
            self.intervals.get_mut(family.original).segments.clear();
        }
    }

    /// Adds a read at a point where `reg` is live already.
    pub fn add_read(&mut self, reg: VReg, read: Mention) {
        let mut mentions = self.mentions(reg).to_vec();
        let point = self.indexes.point(read.inst);
        mentions.insert(mentions.partition_point(|m| self.indexes.point(m.inst) < point), read);
        self.store_mentions(reg, mentions);
        self.mark_stale(reg);
    }

    fn mark_stale(&mut self, reg: VReg) {
        if !std::mem::replace(&mut self.registers[reg].is_stale, true) {
            self.stale.push(reg);
        }
    }

    /// Makes the interval of `reg` exact if it is stale, and tells whether it was.
    #[inline]
    pub fn refresh(&mut self, function: &Function, reg: VReg) -> bool {
        let register = &mut self.registers[reg];
        let is_stale = std::mem::take(&mut register.is_stale) && !register.is_retired;
        if is_stale {
            self.drop_erased_mentions(function, reg);
            self.rebuild(function, reg);
        }
        is_stale
    }

    fn drop_erased_mentions(&mut self, function: &Function, reg: VReg) {
        let Range { start, end } = &mut self.registers[reg].mentions;
        for index in *start..std::mem::replace(end, *start) {
            let mention = self.mentions[index as usize];
            if !is_erased(function, mention.inst) {
                self.mentions[*end as usize] = mention;
                *end += 1;
            }
        }
    }

    /// Erases the copies, reloads and constants that give `reg` a value which nothing reads, and
    /// tells how many there were. Its interval must not be stale.
    pub fn erase_dead_defs(&mut self, function: &mut Function, reg: VReg) -> u64 {
        let is_dead = |start: Point, end: Point| start != start.entry() && end == start.dead();
        if !self.interval(reg).segments.iter().any(|segment| is_dead(segment.start, segment.end)) {
            return 0;
        }
        let mut erased = smallvec::SmallVec::<[Point; 4]>::new();
        for index in 0..self.mentions(reg).len() {
            let mention @ Mention { inst, reads, writes, .. } = self.mentions(reg)[index];
            let is_pure = || {
                function.opcode(inst) == Opcode::Copy
                    || reloaded_slot(function, inst).is_some()
                    || self.facts.is_rematerialisable(function, inst)
            };
            if writes && !reads && !self.is_live_after(reg, inst) && is_pure() {
                erased.push(self.slot(mention));
                self.erase(function, inst);
            }
        }
        self.drop_erased_mentions(function, reg);
        let segments = &mut self.intervals.get_mut(reg).segments;
        segments.retain(|segment| erased.binary_search(&segment.start).is_err());
        erased.len() as u64
    }

    /// Makes every interval exact, and tells how many dead defs it erased on the way.
    pub fn settle(&mut self, function: &mut Function) -> u64 {
        /// Erasing a copy can leave its source dead. The chain is only followed so far, because
        /// each round may rebuild a long interval.
        const ROUNDS: usize = 4;
        let mut erased = 0;
        for round in 0..=ROUNDS {
            for reg in std::mem::take(&mut self.stale) {
                if self.refresh(function, reg) && round < ROUNDS {
                    erased += self.erase_dead_defs(function, reg);
                }
            }
        }
        erased
    }
}

/// Whether `inst` has been [erased](Live::erase).
#[inline]
pub fn is_erased(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == Opcode::ImplicitDef && function.operands(inst).is_empty()
}
