//! Which slot each spilled family lives in. Families that are never live together share one.

use super::Spill;
use crate::Fault;
use crate::analysis::Renumbering;
use crate::passes::regalloc::live::FamilyId;
use crate::passes::regalloc::memory::{reloaded_slot, spilled_slot};
use crate::passes::regalloc::track::Track;
use crate::passes::regalloc::{Count, memory};
use phizz_ir::{EntityRef, Slot};

/// How many of the newest slots are tried. Trying all would take quadratic time under pressure.
const SLOTS_TO_TRY: usize = 24;

#[derive(Default)]
pub struct SlotPool {
    share: bool,
    /// The slots in use, which are numbered in a row.
    slots: Vec<Slot>,
    /// What each holds. There may be spare ones.
    tracks: Vec<Track>,
}

impl SlotPool {
    pub fn reset(&mut self, share: bool) {
        self.share = share;
        self.tracks[..self.slots.len()].iter_mut().for_each(Track::clear);
        self.slots.clear();
    }

    pub fn renumber(&mut self, moved: &Renumbering) {
        self.tracks[..self.slots.len()].iter_mut().for_each(|track| track.renumber(moved));
    }

    /// The slot of `family`, which gets one if it has none.
    pub fn slot_of(&mut self, spill: &mut Spill<'_>, family: FamilyId) -> Slot {
        if let Some(slot) = spill.live.families[family].slot {
            return slot;
        }
        let original = spill.live.families[family].original;
        let wanted = memory::slot_for(spill.function.vreg_type(original));
        let index = self.find_free(spill, family).unwrap_or_else(|| {
            spill.stats.count(Count::NewSlot);
            self.slots.push(spill.function.slots.push(wanted));
            self.tracks.resize_with(self.tracks.len().max(self.slots.len()), Track::default);
            self.slots.len() - 1
        });
        let (slot, interval) = (self.slots[index], spill.live.interval(original));
        let info = &mut spill.function.slots[slot];
        if info.size < wanted.size && !Fault::SharedSlotStaysSmall.is_on() {
            spill.stats.count(Count::GrewSlot);
            *info = wanted;
        }
        if self.share && !Fault::SlotSharedWhileLive.is_on() {
            self.tracks[index].occupy(original, interval);
        }
        *spill.live.families[family].slot.insert(slot)
    }

    fn find_free(&self, spill: &mut Spill<'_>, family: FamilyId) -> Option<usize> {
        let first = self.slots.first().filter(|_| self.share)?.index();
        let (function, live) = (&*spill.function, &*spill.live);
        let interval = live.interval(live.families[family].original);
        let is_free = |&index: &usize| self.tracks[index].is_free_for(interval);

        // Sharing with a value that this one is copied to or from saves the copy too.
        let partners = live.mentions(spill.reg).iter().filter_map(|mention| {
            let slot =
                reloaded_slot(function, mention.inst).or(spilled_slot(function, mention.inst))?;
            slot.index().checked_sub(first)
        });
        if let Some(index) = partners.take(SLOTS_TO_TRY).find(is_free) {
            spill.stats.count(Count::SharedSlotAcrossCopy);
            return Some(index);
        }
        let found = (0..self.slots.len()).rev().take(SLOTS_TO_TRY).find(is_free);
        spill.stats.add(Count::SharedSlot, found.is_some().into());
        found
    }
}
