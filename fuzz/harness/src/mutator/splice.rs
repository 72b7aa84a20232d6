//! Crossover: inlines one case's function into another's.

use super::changes::{observe, split_after_phis, use_somewhere};
use super::{any_of, can_mutate, value_of_type, values_near};
use crate::Case;
use crate::generator::Choices;
use phizz_ir::{
    Base, Block, Builder, Constant, Definition, Function, Opcode, Operand, OperandKind, Position,
    PrimaryMap, SecondaryMap, Slot, Symbol, Symbols, VReg, Variable,
};
use std::sync::Arc;

pub(super) fn inline(host: &mut Case, donor: &Case, choices: &mut Choices<'_>) -> Option<()> {
    let (function, body) = (&mut host.function, &donor.function);
    let head = any_of(function.blocks(), choices).filter(|_| can_mutate(body))?;
    let rest = split_after_phis(function, head)?;
    let arguments = values_near(function, head);
    let mut importer = Importer::new(donor, Arc::make_mut(&mut host.symbols), function, head);
    let mut results = Builder::at(function, function.start_of(rest));
    let results: Vec<_> =
        body.signature().results.iter().map(|result| results.phi(result.ty)).collect();

    for inst in body.all_insts() {
        let block = importer.blocks[body.block_of(inst)]?;
        let operands: Vec<Operand> = body
            .operands(inst)
            .iter()
            .map(|&operand| importer.operand(function, operand))
            .collect();
        let (defs, inputs) = operands.split_at(body.defs(inst).len());
        match body.opcode(inst) {
            Opcode::Params => {
                for &param in defs {
                    let argument = value_of_type(
                        function,
                        function.type_of(param)?,
                        arguments.clone(),
                        choices,
                    );
                    Builder::at(function, Position::End(block)).copy(param, argument);
                }
            }
            Opcode::Return => {
                results
                    .iter()
                    .zip(inputs)
                    .for_each(|(&(phi, _), &value)| function.add_phi_entry(phi, value, block));
                Builder::at(function, Position::End(block)).jump(rest);
            }
            opcode => {
                let opcode = importer.opcode(function, opcode);
                function.insert(Position::End(block), opcode, defs, inputs);
            }
        }
    }
    function.personality =
        function.personality.or(body.personality.map(|personality| importer.symbol(personality)));
    for (phi, result) in results {
        use_somewhere(&mut host.function, phi, result, choices);
        observe(host, host.function.after_phis_and_labels(rest), result, choices)?;
    }
    Some(())
}

/// Gives each handle of the donor a counterpart in the host.
struct Importer<'a> {
    donor: &'a Case,
    symbols: &'a mut Symbols,
    blocks: SecondaryMap<Block, Option<Block>>,
    vregs: PrimaryMap<VReg, VReg>,
    slots: PrimaryMap<Slot, Slot>,
}

impl<'a> Importer<'a> {
    /// Lays out an empty copy of each of the donor's blocks after `head`.
    fn new(
        donor: &'a Case,
        symbols: &'a mut Symbols,
        function: &mut Function,
        head: Block,
    ) -> Self {
        let (body, mut blocks) = (&donor.function, SecondaryMap::new());
        body.blocks().fold(head, |previous, block| {
            let copy = function.make_block();
            function.place_block_after(copy, previous);
            function.set_address_taken(copy, body.is_address_taken(block));
            blocks[block] = Some(copy);
            copy
        });
        let vregs = body.vregs().map(|reg| function.add_vreg(body.vreg_type(reg))).collect();
        let slots = body.slots.values().map(|&slot| function.slots.push(slot)).collect();
        Self { donor, symbols, blocks, vregs, slots }
    }

    /// The host's symbol of the same name, or else a declaration like the donor's.
    fn symbol(&mut self, symbol: Symbol) -> Symbol {
        let name = self.donor.symbols.name(symbol);
        self.symbols.find(name).unwrap_or_else(|| {
            let declaration = match &self.donor.symbols[symbol].definition {
                Definition::Variable(variable) => {
                    Definition::Variable(Variable { initializer: None, ..*variable })
                }
                Definition::Alias(..) => Definition::Variable(Variable::default()),
                function @ Definition::Function(_) => function.clone(),
            };
            let declared = self.symbols.define(name, declaration);
            self.symbols.get_mut(declared).align = self.donor.symbols[symbol].align;
            declared
        })
    }

    fn operand(&mut self, function: &mut Function, operand: Operand) -> Operand {
        let body = &self.donor.function;
        let kind = match operand.kind {
            OperandKind::Virtual(reg) => OperandKind::Virtual(self.vregs[reg]),
            OperandKind::Block(block) => OperandKind::Block(self.blocks[block].unwrap_or(block)),
            OperandKind::Const(constant) => {
                let constant = match body[constant] {
                    Constant::Address(Base::Slot(slot), offset) => {
                        Constant::Address(Base::Slot(self.slots[slot]), offset)
                    }
                    Constant::Address(Base::Block(owner, block), offset)
                        if let Some(block) =
                            self.blocks[block].filter(|_| owner == body.symbol) =>
                    {
                        Constant::Address(Base::Block(function.symbol, block), offset)
                    }
                    Constant::Address(Base::Symbol(symbol) | Base::Block(symbol, _), offset) => {
                        Constant::Address(Base::Symbol(self.symbol(symbol)), offset)
                    }
                    other => other,
                };
                function.constant(constant).kind
            }
            other => other,
        };
        Operand { kind, ..operand }
    }

    fn opcode(&mut self, function: &mut Function, opcode: Opcode) -> Opcode {
        let body = &self.donor.function;
        match opcode {
            Opcode::Call(signature) => {
                Opcode::Call(function.add_signature(body[signature].clone()))
            }
            Opcode::Opaque(opaque) => Opcode::Opaque(function.add_opaque(body[opaque].clone())),
            Opcode::LandingPad(pad) => {
                let mut pad = body[pad].clone();
                pad.symbols_mut().for_each(|symbol| *symbol = self.symbol(*symbol));
                Opcode::LandingPad(function.add_pad(pad))
            }
            other => other,
        }
    }
}
