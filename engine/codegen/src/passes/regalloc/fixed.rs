//! What the physical registers that the code names itself leave for allocation.

use super::file::RegisterFile;
use super::units::{Unit, Units};
use phizz_ir::{
    Block, CallFlags, Function, Inst, Opcode, Operand, OperandFlags, OperandKind, PReg,
};

/// The units that one instruction's physical operands, and those around it, keep busy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub live_before: Units,
    pub live_after: Units,
    /// Written, whether or not the result is read.
    pub written: Units,
    /// Written before the inputs are read.
    pub early: Units,
    /// Destroyed between the reads and the writes.
    pub clobbered: Units,
}

/// Follows the liveness of physical registers backwards through a block.
pub struct FixedScan {
    live: Units,
    /// For each live unit, the bits of its root that are needed.
    bits: Box<[u128; Unit::LIMIT]>,
}

impl Default for FixedScan {
    fn default() -> Self {
        Self { live: Units::NONE, bits: Box::new([0; Unit::LIMIT]) }
    }
}

impl FixedScan {
    /// Goes to the end of `block`, and gives the units that are live there.
    pub fn start(&mut self, function: &Function, file: &RegisterFile, block: Block) -> Units {
        self.live = Units::NONE;
        if let Some(next) = function.fall_through(block) {
            self.enter(function, file, next);
        }
        self.live
    }

    /// Steps back over `inst`, which is not a debug marker.
    #[inline]
    pub fn step(&mut self, function: &Function, file: &RegisterFile, inst: Inst) -> Footprint {
        let is_inert = |operand: &Operand| match operand.kind {
            OperandKind::Virtual(_) | OperandKind::Const(_) => true,
            OperandKind::Physical(reg, _) => file.unit(reg).is_none(),
            OperandKind::Block(_) | OperandKind::Clobbers(_) => false,
        };
        if function.operands(inst).iter().all(is_inert) && !returns_twice(function, inst) {
            return Footprint {
                live_before: self.live,
                live_after: self.live,
                ..Footprint::default()
            };
        }
        self.step_over_units(function, file, inst)
    }

    fn step_over_units(
        &mut self,
        function: &Function,
        file: &RegisterFile,
        inst: Inst,
    ) -> Footprint {
        let (defs, inputs) = function.defs_and_inputs(inst);
        let mut footprint = Footprint::default();
        for input in inputs {
            match input.kind {
                OperandKind::Block(target) => self.enter(function, file, target),
                OperandKind::Clobbers(set) => footprint.clobbered |= file.clobbered_by(set),
                _ => {}
            }
        }
        if returns_twice(function, inst) {
            footprint.clobbered = Units::ALL;
        }
        footprint.live_after = self.live;
        for def in defs {
            let Some((reg, unit)) = def.preg().and_then(|reg| Some((reg, file.unit(reg)?))) else {
                continue;
            };
            footprint.written |= unit;
            if def.flags.contains(OperandFlags::EARLY_CLOBBER) {
                footprint.early |= unit;
            }
            self.bits[unit.index()] &= !function.machine().written_bits(reg);
            if self.bits[unit.index()] == 0 {
                self.live -= unit;
            }
        }
        self.live -= footprint.clobbered;
        for reg in inputs.iter().filter(|input| !input.is_undef()).filter_map(|input| input.preg())
        {
            self.need(function, file, reg);
        }
        footprint.live_before = self.live;
        footprint
    }

    fn enter(&mut self, function: &Function, file: &RegisterFile, block: Block) {
        function.live_ins(block).iter().for_each(|&reg| self.need(function, file, reg));
    }

    fn need(&mut self, function: &Function, file: &RegisterFile, reg: PReg) {
        if let Some(unit) = file.unit(reg) {
            let known = if self.live.contains(unit) { self.bits[unit.index()] } else { 0 };
            self.bits[unit.index()] = known | function.machine().registers[reg].part.mask();
            self.live |= unit;
        }
    }
}

/// Whether `inst` is a call that may return again later. No register keeps its value until then.
#[inline]
pub fn returns_twice(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), Opcode::Call(signature)
        if function[signature].flags.contains(CallFlags::RETURNS_TWICE))
}

/// Whether `function` has such a call. Its table of signatures mostly settles that at once.
pub fn may_return_twice(function: &Function) -> bool {
    let mut signatures = function.signatures().values();
    signatures.any(|signature| signature.flags.contains(CallFlags::RETURNS_TWICE))
        && function.all_insts().any(|inst| returns_twice(function, inst))
}
