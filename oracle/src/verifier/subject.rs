//! The function under check, and the names that messages give its parts.

use super::violation::{Place, Verdict, fail, require};
use phizz_ir::target::{RegisterInfo, Target};
use phizz_ir::text::Printer;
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

    fn printer(self) -> Printer<'a> {
        Printer::new(self.symbols, self.function)
    }

    pub fn vreg(self, reg: VReg) -> String {
        self.printer().vreg(reg)
    }

    pub fn block(self, block: Block) -> String {
        self.printer().block(block)
    }

    pub fn preg(self, reg: PReg) -> String {
        self.printer().preg(reg)
    }

    /// What `operand` names, without its flags and constraints.
    pub fn operand(self, operand: Operand) -> String {
        name_operand(&self.printer(), operand)
    }

    /// The values among `operands`, which must exist, each with its type.
    pub fn typed(self, operands: &[Operand]) -> String {
        let printer = self.printer();
        let typed = operands.iter().filter_map(|&operand| {
            let (name, ty) = (name_operand(&printer, operand), self.function.type_of(operand)?);
            let shows_type = matches!(operand.kind, OperandKind::Const(_));
            Some(if shows_type { name } else { format!("{name}: {ty}") })
        });
        typed.collect::<Vec<_>>().join(", ")
    }

    pub fn inst(self, inst: Inst) -> String {
        format!("`{}`", self.printer().inst(inst))
    }

    pub fn mnemonic(self, inst: Inst) -> String {
        self.printer().opcode(self.function.opcode(inst))
    }
}

fn name_operand(printer: &Printer<'_>, operand: Operand) -> String {
    match operand.kind {
        OperandKind::Virtual(reg) => printer.vreg(reg),
        OperandKind::Physical(reg, _) => printer.preg(reg),
        kind => printer.operand(Operand::new(kind)),
    }
}

pub(super) fn symbol_name(symbols: &Symbols, symbol: Symbol) -> String {
    format!("@{}", symbols.name(symbol))
}
