//! The shapes of PHIs.

use super::{Shape, ShapeFinder};
use phizz_ir::{Block, Constant, EntityRef, Function, Inst, Opcode, Operand};

const WIDE_PHI: usize = 8;
const MANY_PHIS: usize = 8;

impl ShapeFinder {
    pub(super) fn measure_phis(&mut self, function: &Function) {
        for rank in 0..self.flow.order().len() {
            let block = self.flow.order()[rank];
            let mut count = 0;
            for phi in function.phis(block) {
                self.measure_phi(function, block, phi);
                for earlier in function.phis(block).take(count.min(MANY_PHIS)) {
                    let (own, other) = (function.inputs(phi), function.inputs(earlier));
                    let mut entries = own.as_chunks::<2>().0.iter().zip(other.as_chunks().0);
                    let shares = entries.any(|(a, b)| a == b && a[0].vreg().is_some());
                    self.shapes.note(Shape::SharedPhiSource, shares);
                    self.shapes.note(Shape::IdenticalPhis, own == other);
                }
                count += 1;
            }
            if count > 0 {
                self.shapes.note(Shape::ManyPhis, count >= MANY_PHIS);
                self.shapes.note(Shape::WidePhi, function.predecessors(block).len() >= WIDE_PHI);
                self.shapes.note(Shape::PadPhi, function.is_landing_pad(block));
            }
        }
    }

    fn measure_phi(&mut self, function: &Function, block: Block, phi: Inst) {
        let Some(result) = function.defs(phi)[0].vreg() else { return };
        let register = self.registers[result.index()];
        self.shapes.note(Shape::DeadPhi, !register.is_read);
        let entries = function.phi_entries(phi);
        self.shapes
            .note(Shape::DuplicatePhiEntry, entries.len() > function.predecessors(block).len());
        for (value, from) in entries {
            if !self.flow.is_reachable(from) {
                continue;
            }
            self.measure_entry(function, value, from);
            if !self.flow.dominates(block, from) {
                continue;
            }
            // The result outlives the back edge's copy if it is read further on than the latch.
            let latch_end = self.end_places[from.index()];
            let is_critical = function.successors(from).len() > 1;
            let is_new = value.vreg() != Some(result);
            let outlives = register.last_read_place > latch_end;
            self.shapes.note(Shape::LostCopy, is_critical && is_new && outlives);
            self.measure_cycle(function, phi, value, from);
        }
    }

    fn measure_entry(&mut self, function: &Function, value: Operand, from: Block) {
        let (constant, def) = (function.as_constant(value), self.def_of(value));
        let opcode = def.map(|def| function.opcode(def));
        let is_undefined = value.is_undef()
            || opcode == Some(Opcode::ImplicitDef)
            || matches!(constant, Some(Constant::Undef(_) | Constant::Poison(_)));
        let leaves = def.is_some_and(|def| {
            function.block_of(def) == from && function.targets(def).next().is_some()
        });
        self.shapes.note(Shape::UndefinedPhiInput, is_undefined);
        self.shapes.note(Shape::ConstantPhiInput, matches!(constant, Some(Constant::Bits(..))));
        self.shapes.note(Shape::PartialPhiInput, value.part.is_some());
        self.shapes.note(Shape::PhiReadsPhi, opcode == Some(Opcode::Phi));
        self.shapes.note(Shape::TerminatorValue, leaves);
    }

    /// Follows `value` through the sibling PHIs that it names on the edge out of `from`.
    fn measure_cycle(&mut self, function: &Function, phi: Inst, mut value: Operand, from: Block) {
        let block = function.block_of(phi);
        for length in 1..=MANY_PHIS {
            let is_sibling = |&def: &Inst| {
                function.opcode(def) == Opcode::Phi && function.block_of(def) == block
            };
            let Some(sibling) = self.def_of(value).filter(is_sibling) else { return };
            if sibling == phi {
                self.shapes.note(Shape::PhiSwap, length == 2);
                self.shapes.note(Shape::PhiRotation, length > 2);
                return;
            }
            self.shapes.note(Shape::PhiReadsSibling, true);
            let Some(next) = function.phi_value(sibling, from) else { return };
            value = next;
        }
    }
}
