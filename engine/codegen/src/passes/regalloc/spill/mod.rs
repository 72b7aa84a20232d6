//! The spiller: takes an interval out of the registers, but for an instant at each instruction.
//!
//! A constant is computed again where it is needed. Anything else lives in its family's slot, and
//! each instruction works on the slot itself if it can, or else on a register that is loaded just
//! before it and stored just after.

mod redundant;
mod slots;

use super::file::RegisterFile;
use super::live::{FamilyId, Live, Mention, rename};
use super::memory::{reloaded_slot, spilled_slot};
use super::{Count, memory};
use crate::analysis::Renumbering;
use crate::passes::two_address::bare;
use crate::{Fault, Options, Stats};
use phizz_ir::{Function, Inst, Op, Opcode, Operand, OperandFlags, Position, Slot, VReg};
use smallvec::SmallVec;

/// The spiller's memory.
#[derive(Default)]
pub struct Spiller {
    slots: slots::SlotPool,
    /// The stores that were made for each family, besides those that stand for its own defs.
    stores: Vec<(FamilyId, Inst)>,
    redundant: redundant::Search,
    /// The registers that the last spill left, each with the one instruction that it serves.
    pub products: Vec<(VReg, Inst)>,
}

/// One spill in progress.
pub struct Spill<'a> {
    pub function: &'a mut Function,
    pub live: &'a mut Live,
    pub file: &'a RegisterFile,
    pub options: &'a Options,
    pub stats: &'a mut Stats,
    pub reg: VReg,
}

impl Spiller {
    /// Starts on a function. Its slots are shared unless `share` is false.
    pub fn reset(&mut self, share: bool) {
        self.slots.reset(share);
        self.stores.clear();
    }

    pub fn renumber(&mut self, moved: &Renumbering) {
        self.slots.renumber(moved);
    }

    /// Replaces a register, whose interval must not be stale, by [`Spiller::products`].
    pub fn spill(&mut self, mut spill: Spill<'_>) {
        let family = spill.live.family(spill.function, spill.reg, spill.options.rematerialise);
        let is_constant = spill.live.families[family].recipe.is_some();
        let slot = (!is_constant).then(|| self.slots.slot_of(&mut spill, family));
        self.products.clear();
        for index in 0..spill.live.mentions(spill.reg).len() {
            let mention = spill.live.mentions(spill.reg)[index];
            let stand_in = match slot {
                None => spill.rematerialise(family, mention),
                Some(slot) => {
                    let mut stored = |store| self.stores.push((family, store));
                    spill.through_slot(slot, mention, &mut stored)
                }
            };
            self.products.extend(stand_in.map(|reg| (reg, mention.inst)));
        }
        spill.live.retire(spill.reg);
    }
}

impl Spill<'_> {
    fn rematerialise(
        &mut self,
        family: FamilyId,
        Mention { inst, writes, .. }: Mention,
    ) -> Option<VReg> {
        if writes {
            self.live.erase(self.function, inst);
            return None;
        }
        let recipe = self.live.families[family].recipe.as_ref().expect("the value is a constant");
        let is_whole_copy = self.function.opcode(inst) == Opcode::Copy
            && self.copy_partner(inst).is_some()
            && self.function.inputs(inst)[0].part.is_none()
            && self.function.defs(inst)[0].part.is_none();
        if is_whole_copy && (recipe.is_unconstrained() || self.is_in_own_class(inst)) {
            self.stats.count(Count::RematerialisedCopy);
            recipe.replace(self.function, inst);
            return None;
        }
        self.stats.count(Count::Rematerialised);
        let stand_in = self.stand_in(inst);
        let recipe = self.live.families[family].recipe.as_ref().expect("the value is a constant");
        let def = recipe.insert(self.function, Position::Before(inst), stand_in);
        self.live.number(self.function, def);
        self.live.set_mentions(self.function, stand_in, [Mention::write(def), Mention::read(inst)]);
        Some(stand_in)
    }

    /// Whether `copy` writes a register that could have held the spilled one.
    fn is_in_own_class(&self, copy: Inst) -> bool {
        let (def, class) =
            (self.function.defs(copy)[0], self.file.class_of(self.function, self.reg));
        match (def.vreg(), def.preg()) {
            (Some(reg), _) => self.function.home(reg) == self.function.home(self.reg),
            (_, reg) => reg.and_then(|reg| self.file.unit(reg)).is_some_and(|unit| {
                class.members.contains(unit) && Some(class.register(unit)) == reg
            }),
        }
    }

    /// If `inst` moves bits between the spilled register and another that can be loaded and stored,
    /// that other operand.
    fn copy_partner(&self, inst: Inst) -> Option<Operand> {
        let (Opcode::Copy | Opcode::Op(Op::Bitcast | Op::Trunc), &[to, from]) =
            (self.function.opcode(inst), self.function.operands(inst))
        else {
            return None;
        };
        let other = if to.vreg() == Some(self.reg) { from } else { to };
        let is_allocatable = match (other.vreg(), other.preg()) {
            (Some(reg), _) => reg != self.reg,
            (_, reg) => reg.is_some_and(|reg| self.file.unit(reg).is_some()),
        };
        (is_allocatable && !from.is_undef()).then_some(other)
    }

    fn stand_in(&mut self, inst: Inst) -> VReg {
        let reg = self.live.add_register(self.function, self.reg);
        rename(self.function, inst, self.reg, reg);
        reg
    }

    fn through_slot(
        &mut self,
        slot: Slot,
        mut mention: Mention,
        stored: &mut impl FnMut(Inst),
    ) -> Option<VReg> {
        let inst = mention.inst;
        if self.is_idle_in(slot, inst) {
            self.stats.count(Count::SpillIdleMove);
            self.live.erase(self.function, inst);
            return None;
        }
        let address = memory::address_of(self.function, slot);
        if self.fold_copy(inst, address, stored) {
            return None;
        }
        if mention.reads && self.options.fold_spills && self.fold_operand(inst, slot) {
            let is_written =
                self.function.defs(inst).iter().any(|def| def.vreg() == Some(self.reg));
            if !is_written {
                return None;
            }
            mention.reads = false;
        }

        let is_needed = mention.writes
            && self.live.is_live_after(self.reg, inst)
            && !(mention.reads && Fault::SpillSkipsUpdate.is_on());
        let stand_in = self.stand_in(inst);
        let mut mentions = SmallVec::<[Mention; 3]>::new();
        if mention.reads {
            self.stats.count(Count::Reload);
            let load =
                memory::load(self.function, Position::Before(inst), stand_in.into(), address);
            mentions.push(Mention::write(load));
        }
        mentions.push(mention);
        if is_needed {
            self.stats.count(Count::Spill);
            let store =
                memory::store(self.function, self.function.after(inst), address, stand_in.into());
            mentions.push(Mention::read(store));
            stored(store);
        }
        mentions.iter().for_each(|mention| self.live.number(self.function, mention.inst));
        self.live.set_mentions(self.function, stand_in, mentions);
        Some(stand_in)
    }

    /// Whether `inst` would only move the value from `slot` to `slot`.
    fn is_idle_in(&self, slot: Slot, inst: Inst) -> bool {
        let function = &*self.function;
        let moved = reloaded_slot(function, inst).or_else(|| spilled_slot(function, inst));
        let is_whole = || function.defs(inst).iter().all(|def| def.part.is_none());
        let is_self_copy = function.opcode(inst) == Opcode::Copy
            && function.operands(inst).iter().all(|&operand| operand == self.reg.into());
        is_self_copy
            || moved.is_some_and(|moved| moved == slot || Fault::DropsMoveBetweenSlots.is_on())
                && is_whole()
    }

    /// Turns a copy into a spill or a reload.
    fn fold_copy(&mut self, inst: Inst, address: Operand, stored: &mut impl FnMut(Inst)) -> bool {
        let Some(other) = self.copy_partner(inst).map(bare) else { return false };
        let (def, access) = (self.function.defs(inst)[0], memory::access_for(self.function, other));
        if def.vreg() != Some(self.reg) {
            self.stats.count(Count::ReloadForCopy);
            self.function.replace(inst, Opcode::Load(access), &[other], &[address]);
            return true;
        }
        // A narrower store would leave old bits in the slot where the def leaves undefined ones.
        if def.part.is_some() || self.function.opcode(inst) == Opcode::Op(Op::Trunc) {
            return false;
        }
        self.stats.count(Count::SpillForCopy);
        self.function.replace(inst, Opcode::Store(access), &[], &[address, other]);
        if other.vreg().is_some_and(|reg| self.live.original(reg) == self.live.original(self.reg)) {
            stored(inst);
        }
        true
    }

    /// Makes `inst` read the slot in place of the register, if it names it just once.
    fn fold_operand(&mut self, inst: Inst, slot: Slot) -> bool {
        let (defs, inputs) = self.function.defs_and_inputs(inst);
        let mut reads = (0..inputs.len()).filter(|&index| inputs[index].vreg() == Some(self.reg));
        let (Some(input), None) = (reads.next(), reads.next()) else { return false };
        let is_plain =
            |def: &Operand| def.part.is_none() && !def.flags.contains(OperandFlags::EARLY_CLOBBER);
        let def_count = defs.len();
        let is_folded = defs.iter().all(is_plain)
            && self.live.facts.fold_slot(self.function, inst, input, slot);
        if is_folded {
            let is_update = self.function.defs(inst).len() < def_count;
            self.stats.count(if is_update { Count::FoldedUpdate } else { Count::FoldedReload });
        }
        is_folded
    }
}
