//! The fast allocator: one backward walk over each block.
//!
//! No value stays in a register from one block to the next. Walking backwards, a value takes a
//! register at its last use and gives it up at its def, so no liveness analysis is needed. A value
//! that loses its register on the way is reloaded there, and stored after its def.

use super::file::RegisterFile;
use super::fixed::{FixedScan, Footprint};
use super::physical::{is_idle_copy, place_all, place_debug_value};
use super::solver::{Demand, Demands, list_demands, solve};
use super::units::{Unit, Units};
use super::{Count, Infeasible, machine, memory};
use crate::table::Table;
use crate::{Fault, Stats};
use phizz_ir::{
    Base, Block, Const, Constant, Function, Inst, Opcode, Operand, OperandKind, Position, VReg,
};

#[derive(Clone, Copy, Default)]
struct Value {
    /// Where the code after the walk's position expects it.
    unit: Option<Unit>,
    /// Whether some code reloads it.
    is_in_memory: bool,
    /// The address of its slot.
    address: Option<Const>,
    /// The block of the latest def, while the function is surveyed.
    written_in: Option<Block>,
    /// The physical register that it is copied from.
    origin: Option<Unit>,
}

#[derive(Clone, Copy)]
struct Holder {
    reg: VReg,
    /// When the walk last met it. The earliest is the one whose next use is furthest away.
    touched: u32,
}

/// The allocator's memory.
#[derive(Default)]
pub struct Fast {
    values: Table<VReg, Value>,
    holders: Vec<Option<Holder>>,
    held: Units,
    clock: u32,
    demands: Demands,
}

/// The allocator at work on one function.
struct Walk<'a> {
    state: &'a mut Fast,
    function: &'a mut Function,
    file: &'a RegisterFile,
    stats: &'a mut Stats,
}

impl Fast {
    pub fn run(
        &mut self,
        function: &mut Function,
        file: &RegisterFile,
        scan: &mut FixedScan,
        stats: &mut Stats,
    ) -> Result<(), Infeasible> {
        self.survey(function, file);
        self.holders.clear();
        self.holders.resize(file.unit_count(), None);
        (self.held, self.clock) = (Units::NONE, 0);
        let mut next = Some(function.entry());
        let mut walk = Walk { state: self, function, file, stats };
        while let Some(block) = next {
            walk.allocate_block(block, scan)?;
            next = walk.function.next_block(block);
        }
        Ok(())
    }

    /// Finds the values that some block reads before it writes them.
    fn survey(&mut self, function: &Function, file: &RegisterFile) {
        self.values.reset(function.vregs().len(), Value::default());
        for block in function.blocks() {
            for inst in function.insts(block).filter(|&inst| !function.opcode(inst).is_debug()) {
                let (defs, inputs) = function.defs_and_inputs(inst);
                for reg in inputs.iter().filter(|input| !input.is_undef()).filter_map(|i| i.vreg())
                {
                    let value = &mut self.values[reg];
                    value.is_in_memory |= match Fault::FastIgnoresLoopCarriedValue.is_on() {
                        false => value.written_in != Some(block),
                        true => value.written_in.is_some_and(|written| written != block),
                    };
                }
                for reg in defs.iter().filter_map(|def| def.vreg()) {
                    self.values[reg].written_in = Some(block);
                    if function.opcode(inst) == Opcode::Copy {
                        self.values[reg].origin = inputs[0].preg().and_then(|from| file.unit(from));
                    }
                }
            }
        }
    }
}

impl Walk<'_> {
    fn allocate_block(&mut self, block: Block, scan: &mut FixedScan) -> Result<(), Infeasible> {
        scan.start(self.function, self.file, block);
        let mut demands = std::mem::take(&mut self.state.demands);
        let mut next = self.function.last_inst(block);
        while let Some(inst) = next {
            next = self.function.prev_inst(inst);
            if self.function.opcode(inst).is_debug() {
                self.follow_value(inst);
                continue;
            }
            let footprint = scan.step(self.function, self.file, inst);
            list_demands(self.function, self.file, inst, &mut demands);
            if !demands.is_empty() {
                self.choose_units(inst, &footprint, &mut demands)?;
            }
            self.commit(inst, &footprint, &demands);
        }
        self.state.demands = demands;
        let top = self.function.start_of(block);
        self.displace(self.state.held, top, Count::FastLiveIn);
        Ok(())
    }

    fn follow_value(&mut self, marker: Inst) {
        let Some(reg) = self.function.inputs(marker)[0].vreg() else { return };
        place_debug_value(self.function, self.file, marker, (reg, self.state.values[reg].unit));
    }

    fn choose_units(
        &self,
        inst: Inst,
        footprint: &Footprint,
        demands: &mut [Demand],
    ) -> Result<(), Infeasible> {
        let Fast { values, holders, held, .. } = &*self.state;
        let (mut wanted, mut released) = (Units::NONE, Units::NONE);
        for demand in demands.iter_mut() {
            demand.avoid(footprint);
            if let Some(unit) = values[demand.reg].unit {
                wanted |= unit;
                if demand.writes && !demand.reads && !demand.early {
                    released |= unit;
                }
            }
        }
        let across_move = || match self.function.operands(inst) {
            &[to, from] if machine::is_move(self.function.opcode(inst)) => {
                Units::from(self.unit_of(to)) | self.unit_of(from)
            }
            _ => Units::NONE,
        };
        let choose = |demand: &Demand, units: Units| {
            let Value { unit, origin, .. } = values[demand.reg];
            if let Some(unit) = unit.filter(|&unit| units.contains(unit)) {
                return unit;
            }
            let free = units - if demand.writes { *held } else { *held - released };
            let best = free.preferring(across_move()).preferring(origin).first();
            let oldest = || {
                let touched = |unit: &Unit| holders[unit.index()].map(|holder| holder.touched);
                (units - wanted).or_else(units).iter().min_by_key(touched)
            };
            best.or_else(oldest).expect("there is a choice")
        };
        solve(demands, self.file.usable, choose).then_some(()).ok_or(Infeasible::Operands(inst))
    }

    fn unit_of(&self, operand: Operand) -> Option<Unit> {
        match operand.kind {
            OperandKind::Virtual(reg) => self.state.values[reg].unit,
            OperandKind::Physical(reg, _) => self.file.unit(reg),
            _ => None,
        }
    }

    /// Writes the choices into `inst`, and brings the state to just before it.
    fn commit(&mut self, inst: Inst, footprint: &Footprint, demands: &[Demand]) {
        let clobbered = match Fault::FastIgnoresClobbers.is_on() {
            false => footprint.clobbered,
            true => Units::NONE,
        };
        let mut lost = footprint.live_before | footprint.written | clobbered;
        if self.function.opcode(inst).is_label() {
            lost = Units::ALL;
        }
        let mut defined = Units::NONE;
        for demand in demands {
            let (old, new) = (self.state.values[demand.reg].unit, demand.unit);
            if old != new {
                lost |= Units::from(old) | new;
            } else if demand.writes {
                defined |= new;
            }
            if !self.file.usable.contains(new.expect("the demand is met")) {
                self.stats.count(Count::Borrowed);
            }
        }
        let after = self.function.after(inst);
        let displaced = (self.state.held & lost) - defined;
        if !displaced.is_empty() {
            self.displace(displaced, after, Count::FastDisplaced);
        }

        // The stores go before the reloads, which may overwrite a result.
        for demand in demands.iter().filter(|demand| demand.writes) {
            let unit = demand.unit.expect("the demand is met");
            self.release(unit);
            if self.state.values[demand.reg].is_in_memory {
                self.stats.count(Count::FastSpill);
                let (value, address) = self.operands(demand.reg, unit);
                let is_late = Fault::FastSpillsAfterReloads.is_on();
                let after = if is_late { after } else { self.function.after(inst) };
                memory::store(self.function, after, address, value);
            }
        }
        self.state.clock += 1;
        for demand in demands.iter().filter(|demand| demand.reads) {
            let unit = demand.unit.expect("the demand is met");
            self.state.values[demand.reg].unit = Some(unit);
            self.state.holders[unit.index()] =
                Some(Holder { reg: demand.reg, touched: self.state.clock });
            self.state.held |= unit;
        }
        self.rewrite(inst, demands);
    }

    fn rewrite(&mut self, inst: Inst, demands: &[Demand]) {
        let unit_of = |reg, _| {
            let demand = demands.iter().find(|demand| demand.reg == reg);
            demand.and_then(|demand| demand.unit).expect("the demand is met")
        };
        place_all(self.function, self.file, inst, unit_of);
        if !demands.is_empty() && is_idle_copy(self.function, inst) {
            self.stats.count(Count::IdleCopy);
            self.function.remove_inst(inst);
        }
    }

    /// Reloads the values in `units` at `position`, so that the units are free before it.
    fn displace(&mut self, units: Units, position: Position, reason: Count) {
        for unit in units.iter() {
            let reg = self.release(unit).expect("a held unit has a holder");
            self.stats.count(reason);
            self.state.values[reg].is_in_memory = true;
            let (value, address) = self.operands(reg, unit);
            memory::load(self.function, position, value, address);
        }
    }

    fn release(&mut self, unit: Unit) -> Option<VReg> {
        let Holder { reg, .. } = self.state.holders[unit.index()].take()?;
        self.state.values[reg].unit = None;
        self.state.held -= unit;
        Some(reg)
    }

    /// `reg` as it is in `unit`, and the address of its slot.
    fn operands(&mut self, reg: VReg, unit: Unit) -> (Operand, Operand) {
        let ty = self.function.vreg_type(reg);
        let register = self.file.class_of(self.function, reg).register(unit);
        let address = *self.state.values[reg].address.get_or_insert_with(|| {
            let slot = self.function.slots.push(memory::slot_for(ty));
            self.function.intern(Constant::Address(Base::Slot(slot), 0))
        });
        (Operand::new(OperandKind::Physical(register, ty)), address.into())
    }
}
