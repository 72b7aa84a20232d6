//! The function under check, and the names that messages give its parts.

use super::violation::{Place, Verdict, fail, require};
use phizz_ir::target::{RegisterInfo, Target};
use phizz_ir::{
    Block, Function, Inst, Operand, OperandKind, PReg, Properties, Symbol, Symbols, VReg,
};

#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub symbols: &'a Symbols,
    pub function: &'a Function,
}

impl<'a> Subject<'a> {
    #[inline]
    pub fn is(self, properties: Properties) -> bool {
        self.function.properties.contains(properties)
    }

    #[inline]
    pub fn target(self, place: Place) -> Verdict<&'a Target> {
        let Some(target) = &self.function.target else {
            fail!(MissingTarget, place, "this is machine code, but the function has no target");
        };
        Ok(target)
    }

    #[inline]
    pub fn register(self, reg: PReg, place: Place) -> Verdict<&'a RegisterInfo> {
        let Some(info) = self.target(place)?.registers.get(reg) else {
            fail!(Handle, place, "the target has no register {reg:?}");
        };
        Ok(info)
    }

    /// Checks that code may hold the address of `block`.
    pub fn check_address_taken(self, block: Block, place: Place) -> Verdict {
        let (function, name) = (self.function, || self.block(block));
        require!(
            function.has_block(block),
            AddressTaken,
            place,
            "the address of {} is used, but it has been deleted",
            name()
        );
        require!(
            function.is_address_taken(block),
            AddressTaken,
            place,
            "the address of {} is used, but it is not marked as taken",
            name()
        );
        require!(
            block != function.entry(),
            AddressTaken,
            place,
            "the entry block {} has no address",
            name()
        );
        Ok(())
    }

    /// Where to point for an instruction that a claim names, which may be gone.
    #[inline]
    pub fn place_of(self, inst: Inst) -> Place {
        let function = self.function;
        let is_placed = function.has_inst(inst) && function.has_block(function.block_of(inst));
        if is_placed { inst.into() } else { Place::Function }
    }

    // The names below are only asked for once a rule is broken, and cope with any handle.

    pub fn vreg(self, reg: VReg) -> String {
        reg.to_string()
    }

    pub fn block(self, block: Block) -> String {
        block.to_string()
    }

    pub fn preg(self, reg: PReg) -> String {
        format!("${}", self.function.machine().registers[reg].name)
    }

    pub fn operand(self, operand: Operand) -> String {
        match operand.kind {
            OperandKind::Virtual(reg) => self.vreg(reg),
            OperandKind::Physical(reg, _) => self.preg(reg),
            OperandKind::Block(block) => self.block(block),
            _ => "a constant".to_owned(),
        }
    }

    pub fn inst(self, inst: Inst) -> String {
        inst.to_string()
    }

    pub fn mnemonic(self, inst: Inst) -> String {
        format!("{:?}", self.function.opcode(inst))
    }
}

pub(super) fn symbol_name(symbols: &Symbols, symbol: Symbol) -> String {
    format!("@{}", symbols.name(symbol))
}
