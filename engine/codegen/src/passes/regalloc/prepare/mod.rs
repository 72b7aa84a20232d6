//! Turns every operand constraint into one of two kinds: a class, or a physical register.
//!
//! Afterwards:
//!
//! - each virtual register has a class, and is named whole or by its low bits;
//! - tied operands name one register, and fixed ones are physical, with copies around them;
//! - no terminator but a block's first names a virtual register, so a reload always has a place;
//! - what a branch defines is physical, so a spill always has a place too.

mod classes;
mod parts;

use super::file::RegisterFile;
use super::fixed::{FixedScan, Footprint};
use super::solver::{Demands, list_demands, solve};
use super::units::Units;
use super::{Count, Infeasible};
use crate::cfg::{defines_on_edges, make_room_after, make_room_before};
use crate::passes::two_address::{Tie, bare, tie_by_copy};
use crate::{Fault, Stats};
use phizz_ir::{
    Block, ClobberSet, Constraint, EntityRef, Function, Home, Inst, Opcode, Operand, OperandFlags,
    OperandKind, PReg, Position, Properties,
};
use smallvec::SmallVec;

pub struct Preparation<'a> {
    pub function: &'a mut Function,
    pub file: &'a RegisterFile,
    pub scan: &'a mut FixedScan,
    pub stats: &'a mut Stats,
}

impl Preparation<'_> {
    pub fn run(&mut self) -> Result<(), Infeasible> {
        let calls_need_clobbers = self.function.machine().name == "generic";
        // Selection has met the classes, and where a bank has only one, none is too small.
        let is_settled = self.function.properties.contains(Properties::SELECTED)
            && self.function.machine().classes.len() == self.function.machine().banks.len();
        let mut next_block = Some(self.function.entry());
        while let Some(block) = next_block {
            self.separate_terminators(block);
            let mut next = self.function.first_inst(block);
            while let Some(inst) = next {
                match self.function.opcode(inst) {
                    Opcode::Debug(_) => {}
                    Opcode::Call(_) if calls_need_clobbers => {
                        self.add_clobbers(inst);
                        self.prepare(inst, is_settled)?;
                    }
                    _ => self.prepare(inst, is_settled)?,
                }
                next = self.function.next_inst(inst);
            }
            next_block = self.function.next_block(block);
        }
        Ok(())
    }

    /// Goes backwards, so that each terminator moves once.
    fn separate_terminators(&mut self, block: Block) {
        let mut last = self.function.last_inst(block);
        while let Some(inst) = last {
            last = self.function.prev_inst(inst).filter(|&inst| self.function.is_terminator(inst));
            let is_virtual = |operand: &Operand| operand.vreg().is_some();
            if last.is_some() && self.function.operands(inst).iter().any(is_virtual) {
                self.stats.count(Count::SeparatedTerminator);
                make_room_before(self.function, inst);
            }
        }
    }

    fn add_clobbers(&mut self, call: Inst) {
        let is_clobbers = |input: &Operand| matches!(input.kind, OperandKind::Clobbers(_));
        if !self.function.inputs(call).last().is_some_and(is_clobbers) {
            self.function.push_input(call, Operand::new(OperandKind::Clobbers(ClobberSet::new(0))));
        }
    }

    #[inline]
    fn prepare(&mut self, inst: Inst, is_settled: bool) -> Result<(), Infeasible> {
        let (mut constrained, mut partial, mut homeless) = (false, false, false);
        let (defs, inputs, vregs) = self.function.edit_operands(inst);
        let mut leaves = false;
        let mut note = |operand: &mut Operand| {
            operand.flags -= OperandFlags::KILL;
            constrained |= !matches!(operand.constraint, Constraint::Any);
            leaves |= operand.block().is_some();
            if let Some(reg) = operand.vreg() {
                operand.flags -= OperandFlags::DEAD;
                partial |= operand.part.is_some();
                homeless |= !matches!(vregs.home(reg), Home::Class(_));
            }
        };
        defs.iter_mut().for_each(&mut note);
        inputs.iter_mut().for_each(&mut note);
        let may_define_on_edges = !defs.is_empty() && (leaves || self.function.is_terminator(inst));
        if homeless {
            self.give_classes(inst)?;
        }
        if partial {
            self.expand_input_parts(inst)?;
        }
        while constrained && let Some(tie) = Tie::first_unmet(self.function, inst, 0) {
            tie_by_copy(self.function, inst, tie).ok_or(Infeasible::TiedTypes(inst))?;
        }
        if partial || constrained {
            self.expand_def_parts(inst)?;
        }
        if partial || homeless || !is_settled {
            self.meet_classes(inst);
        }
        let defines = || self.function.defs(inst).iter().any(|def| def.vreg().is_some());
        if may_define_on_edges && defines() && defines_on_edges(self.function, inst) {
            self.lower_fixed(inst)?;
            self.fix_edge_defs(inst)?;
        } else if constrained {
            self.lower_fixed(inst)?;
        }
        Ok(())
    }

    fn lower_fixed(&mut self, inst: Inst) -> Result<(), Infeasible> {
        let mut filled = Filled::new();
        for index in 0..self.function.inputs(inst).len() {
            let input = self.function.inputs(inst)[index];
            if let (Constraint::Fixed(reg), Some(_)) = (input.constraint, input.vreg()) {
                self.move_input(inst, index, reg, &mut filled)?;
            }
        }
        let defs = self.function.defs(inst).iter().enumerate();
        let fixed = defs.filter_map(|(index, def)| match (def.constraint, def.vreg()) {
            (Constraint::Fixed(reg), Some(_)) => Some((index, reg)),
            _ => None,
        });
        self.move_defs(inst, &fixed.collect::<SmallVec<[_; 8]>>(), &mut filled)
    }

    /// Chooses registers for what a branch defines, such that its other operands still fit.
    fn fix_edge_defs(&mut self, inst: Inst) -> Result<(), Infeasible> {
        make_room_after(self.function, inst);
        self.scan.start(self.function, self.file, self.function.block_of(inst));
        let footprint: Footprint = self.scan.step(self.function, self.file, inst);
        let mut demands = Demands::new();
        list_demands(self.function, self.file, inst, &mut demands);
        demands.iter_mut().for_each(|demand| demand.avoid(&footprint));
        // The last units are the least sought after.
        let last = |_: &_, units: Units| units.iter().last().expect("there is a choice");
        if !solve(&mut demands, self.file.usable, last) {
            return Err(Infeasible::Operands(inst));
        }
        let chosen = self.function.defs(inst).iter().enumerate().filter_map(|(index, def)| {
            let demand = demands.iter().find(|demand| def.vreg() == Some(demand.reg))?;
            Some((index, self.file.class_of(self.function, demand.reg).register(demand.unit?)))
        });
        self.stats.count(Count::EdgeDef);
        self.move_defs(inst, &chosen.collect::<SmallVec<[_; 8]>>(), &mut Filled::new())
    }

    /// Has `inst` write each of these defs to its register, and copies it out from there.
    fn move_defs(
        &mut self,
        inst: Inst,
        defs: &[(usize, PReg)],
        filled: &mut Filled,
    ) -> Result<(), Infeasible> {
        if defs.is_empty() {
            return Ok(());
        }
        let positions = make_room_after(self.function, inst);
        for &(index, reg) in defs {
            self.stats.count(Count::FixedDef);
            let is_tied = |input: &Operand| matches!(input.constraint, Constraint::Tied(def) if usize::from(def) == index);
            if let Some(input) = self.function.inputs(inst).iter().position(is_tied) {
                self.move_input(inst, input, reg, filled)?;
            }
            let def = self.function.defs(inst)[index];
            let place = self.physical(reg, def);
            let kept = def.flags - OperandFlags::UNDEF;
            self.function.defs_mut(inst)[index] =
                Operand { constraint: def.constraint, ..place.with(kept) };
            let skipped = positions.len() > 1 && Fault::EdgeDefMissesAnEdge.is_on();
            for &position in &positions[..positions.len() - usize::from(skipped)] {
                self.function.insert(position, Opcode::Copy, &[bare(def)], &[place]);
                let block = self.function.block_at(position);
                if block != self.function.block_of(inst) {
                    self.function.add_live_in(block, reg);
                }
            }
        }
        Ok(())
    }

    /// Copies an input into `reg`, and has `inst` read it there.
    fn move_input(
        &mut self,
        inst: Inst,
        index: usize,
        reg: PReg,
        filled: &mut Filled,
    ) -> Result<(), Infeasible> {
        let input = self.function.inputs(inst)[index];
        let place = self.physical(reg, input);
        self.function.inputs_mut(inst)[index] =
            Operand { constraint: input.constraint, ..place.with(input.flags) };
        if input.is_undef() {
            return Ok(());
        }
        self.stats.count(Count::FixedInput);
        let target = self.function.machine();
        match filled.iter().find(|&&(other, _)| target.overlap(reg, other)) {
            Some(&known) if known == (reg, bare(input)) => {}
            Some(_) => return Err(Infeasible::Operands(inst)),
            None => {
                self.function.insert(
                    Position::Before(inst),
                    Opcode::Copy,
                    &[place],
                    &[bare(input)],
                );
                filled.push((reg, bare(input)));
            }
        }
        Ok(())
    }

    /// `reg`, seen as the type of `model`.
    fn physical(&self, reg: PReg, model: Operand) -> Operand {
        let ty = self.function.type_of(model).expect("a register has a type");
        Operand::new(OperandKind::Physical(reg, ty))
    }
}

/// The physical registers that have been filled for one instruction, each with its value.
type Filled = SmallVec<[(PReg, Operand); 8]>;
