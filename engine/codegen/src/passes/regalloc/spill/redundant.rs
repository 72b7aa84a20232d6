//! Drops the spills of a value that its slot already holds, once all registers are assigned.
//!
//! A def in a register makes the slot out of date, and the next store on each path brings it up to
//! date. Any other store is redundant. Splitting makes many: each piece that ends stores the value
//! again, whether or not it has changed.

use super::Spiller;
use crate::analysis::Point;
use crate::passes::regalloc::live::{FamilyId, Live, Mention, is_erased};
use crate::passes::regalloc::{Count, memory};
use crate::table::ScratchMap;
use crate::{Fault, Stats};
use phizz_ir::{Block, Function, Inst, VReg};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    /// The original's def, which writes this register of the family, or else the slot itself.
    Def(Option<VReg>),
    Store {
        is_needed: bool,
    },
}

#[derive(Default)]
pub(super) struct Search {
    /// In order.
    events: Vec<(Point, Inst, Event)>,
    /// The blocks that may be entered with the slot out of date.
    reached: ScratchMap<Block, ()>,
    pending: Vec<(Block, Point)>,
}

impl Spiller {
    pub fn drop_redundant(&mut self, function: &mut Function, live: &mut Live, stats: &mut Stats) {
        self.stores.retain(|&(family, store)| {
            live.families[family].was_split && !is_erased(function, store)
        });
        self.stores.sort_by_key(|&(family, _)| family);
        for stores in self.stores.chunk_by(|a, b| a.0 == b.0) {
            let family = stores[0].0;
            self.redundant.list_events(function, live, family, stores);
            self.redundant.find_needed(function, live, live.families[family].original);
            let is_hoisted = self.redundant.hoist(function, live, family);
            stats.add(Count::HoistedSpill, is_hoisted.into());
            for &(_, inst, event) in &self.redundant.events {
                if matches!(event, Event::Store { is_needed } if is_hoisted || !is_needed) {
                    stats.count(Count::RedundantSpill);
                    live.erase(function, inst);
                }
            }
        }
    }
}

impl Search {
    fn list_events(
        &mut self,
        function: &Function,
        live: &Live,
        family: FamilyId,
        stores: &[(FamilyId, Inst)],
    ) {
        let original = live.families[family].original;
        let defs = live.mentions(original).iter().filter(|mention| mention.writes);
        let defs =
            defs.filter(|def| !(def.reads && Fault::UpdateKeepsSlotCurrent.is_on())).map(|def| {
                let mut written = function.defs(def.inst).iter().filter_map(|def| def.vreg());
                (def.inst, Event::Def(written.find(|&reg| live.original(reg) == original)))
            });
        // A def that has become a store writes the slot, and so counts as a def alone.
        let stores = stores.iter().map(|&(_, store)| (store, Event::Store { is_needed: false }));
        self.events.clear();
        self.events.extend(
            defs.chain(stores).map(|(inst, event)| (live.indexes.point(inst), inst, event)),
        );
        self.events.sort_by_key(|&(point, ..)| point);
        self.events.dedup_by(|later, earlier| {
            let is_same = later.0 == earlier.0;
            if is_same {
                earlier.2 = Event::Store { is_needed: true };
            }
            is_same
        });
    }

    /// Follows each def in a register forwards, as far as the value is live, to the next store.
    fn find_needed(&mut self, function: &Function, live: &Live, original: VReg) {
        self.reached.clear();
        let defs = self.events.iter().filter(|(.., event)| matches!(event, Event::Def(Some(_))));
        self.pending.extend(defs.map(|&(point, inst, _)| (function.block_of(inst), point)));
        while let Some((block, from)) = self.pending.pop() {
            let (next, end) =
                (self.events.partition_point(|e| e.0 <= from), live.indexes.end(block));
            let next = self.events.get_mut(next).filter(|(point, ..)| *point < end);
            let mut reach = |to: Block| {
                if !self.reached.contains(to) && live.is_live_in(original, to) {
                    self.reached.insert(to, ());
                    self.pending.push((to, live.indexes.start(to)));
                }
            };
            let Some((point, _, event)) = next else {
                function.successors(block).iter().copied().for_each(reach);
                continue;
            };
            if let Event::Store { is_needed } = event {
                *is_needed = true;
            }
            let exit =
                live.blocks[block].early_exit.filter(|&exit| live.indexes.point(exit) < *point);
            if let Some(exit) = exit {
                function.targets(exit).for_each(&mut reach);
            }
        }
    }

    /// If the value has one def, and a store there runs less often than those that are needed, adds
    /// that store. Tells whether it did, and so made all the others redundant.
    fn hoist(&self, function: &mut Function, live: &mut Live, family: FamilyId) -> bool {
        let mut defs = self.events.iter().filter(|(.., event)| matches!(event, Event::Def(_)));
        let Some(&(_, def, Event::Def(Some(reg)))) = defs.next() else { return false };
        let original = live.families[family].original;
        let def_count = live.mentions(original).iter().filter(|mention| mention.writes).count();
        if def_count > 1 && !Fault::HoistsSpillOfOneDef.is_on() {
            return false;
        }
        let needed =
            self.events.iter().filter(|(.., event)| *event == Event::Store { is_needed: true });
        let cost: f32 = needed.map(|&(_, store, _)| live.frequency(function, store)).sum();
        if cost <= live.frequency(function, def) || !live.is_live_after(reg, def) {
            return false;
        }
        let slot = live.families[family].slot.expect("a family with stores has a slot");
        let address = memory::address_of(function, slot);
        let store = memory::store(function, function.after(def), address, reg.into());
        live.number(function, store);
        live.add_read(reg, Mention::read(store));
        true
    }
}
