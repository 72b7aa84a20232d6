//! Telling code apart from the numbers that its handles happen to have.

use super::Function;
use crate::{Base, Block, Constant, Inst, Opcode, Operand, OperandKind, Slot, Symbol, VReg};
use cranelift_entity::{SecondaryMap, packed_option::PackedOption};

/// What renumbering does with the stack slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotNumbers {
    /// They are numbered in order of appearance, and unused ones are dropped.
    Afresh,
    /// Each stays as it is, used or not. To the interpreter, a slot's number is its address.
    Kept,
}

impl Function {
    /// Whether `other`, an edited copy of this function, still has the same blocks and
    /// instructions. Kill and dead flags do not count.
    pub fn same_code(&self, other: &Self) -> bool {
        let same_inst = |ours: Inst, theirs: Inst| {
            let (a, b) = (self.operands(ours), other.operands(theirs));
            self.opcode(ours) == other.opcode(theirs)
                && (a.len(), self.defs(ours).len()) == (b.len(), other.defs(theirs).len())
                && a.iter().zip(b).all(|(a, b)| a.without_liveness() == b.without_liveness())
        };
        self.blocks().eq(other.blocks())
            && self.blocks().all(|block| {
                let mut theirs = other.insts(block);
                self.insts(block).all(|ours| theirs.next().is_some_and(|t| same_inst(ours, t)))
                    && theirs.next().is_none()
            })
    }

    /// A copy of a well-formed function with nothing unused in its tables, and with every handle
    /// numbered in order of appearance. Two functions that differ only in their numbering give
    /// equal copies.
    ///
    /// `symbol` translates into the symbol table that the copy will live in. The second result
    /// gives each block's new handle, for the initializers that hold block addresses.
    pub fn renumbered(
        &self,
        symbol: impl FnMut(Symbol) -> Symbol,
    ) -> (Self, SecondaryMap<Block, PackedOption<Block>>) {
        self.renumbered_with(SlotNumbers::Afresh, symbol)
    }

    /// Like [`Function::renumbered`], and the slots may keep their numbers.
    pub fn renumbered_with(
        &self,
        slot_numbers: SlotNumbers,
        mut symbol: impl FnMut(Symbol) -> Symbol,
    ) -> (Self, SecondaryMap<Block, PackedOption<Block>>) {
        let mut new = Self::new(symbol(self.symbol), self.signature().clone());
        new.properties = self.properties;
        new.attributes = self.attributes;
        new.personality = self.personality.map(&mut symbol);
        new.target = self.target.clone();
        new.frame = crate::Frame { offsets: SecondaryMap::new(), ..self.frame.clone() };
        let (vregs, blocks, slots) = Default::default();
        let mut copier = Copier { old: self, new, symbol, vregs, blocks, slots };
        if slot_numbers == SlotNumbers::Kept {
            self.slots.keys().for_each(|slot| _ = copier.base(Base::Slot(slot)));
        }
        for block in self.blocks() {
            copier.declare_block(block);
        }
        for inst in self.all_insts() {
            copier.copy_inst(inst);
        }
        copier.new.update_edges();
        (copier.new, copier.blocks)
    }
}

struct Copier<'a, F> {
    old: &'a Function,
    new: Function,
    symbol: F,
    vregs: SecondaryMap<VReg, PackedOption<VReg>>,
    blocks: SecondaryMap<Block, PackedOption<Block>>,
    slots: SecondaryMap<Slot, PackedOption<Slot>>,
}

impl<F: FnMut(Symbol) -> Symbol> Copier<'_, F> {
    fn declare_block(&mut self, old: Block) {
        let block = self.new.add_block();
        self.blocks[old] = block.into();
        self.new.set_address_taken(block, self.old.is_address_taken(old));
        for &reg in self.old.live_ins(old) {
            self.new.add_live_in(block, reg);
        }
        if let Some(name) = self.old.names().blocks.get(&old) {
            self.new.names_mut().blocks.insert(block, name.clone());
        }
    }

    fn copy_inst(&mut self, inst: Inst) {
        let old = self.old;
        let opcode = match old.opcode(inst) {
            Opcode::Call(signature) => Opcode::Call(self.new.add_signature(old[signature].clone())),
            Opcode::Opaque(opaque) => Opcode::Opaque(self.new.add_opaque(old[opaque].clone())),
            Opcode::LandingPad(pad) => {
                let mut info = old[pad].clone();
                info.symbols_mut().for_each(|symbol| *symbol = (self.symbol)(*symbol));
                Opcode::LandingPad(self.new.add_pad(info))
            }
            other => other,
        };
        let operands: smallvec::SmallVec<[Operand; 8]> =
            old.operands(inst).iter().map(|&operand| self.operand(operand)).collect();
        let (defs, inputs) = operands.split_at(old.defs(inst).len());
        let end = super::Position::End(self.block(old.block_of(inst)));
        self.new.insert(end, opcode, defs, inputs);
    }

    fn operand(&mut self, operand: Operand) -> Operand {
        let kind = match operand.kind {
            OperandKind::Virtual(reg) => OperandKind::Virtual(self.vreg(reg)),
            OperandKind::Block(block) => OperandKind::Block(self.block(block)),
            OperandKind::Const(constant) => {
                let constant = match self.old[constant] {
                    Constant::Address(base, offset) => Constant::Address(self.base(base), offset),
                    other => other,
                };
                self.new.constant(constant).kind
            }
            OperandKind::Physical(..) | OperandKind::Clobbers(_) => operand.kind,
        };
        Operand { kind, ..operand }
    }

    fn block(&self, old: Block) -> Block {
        self.blocks[old].expect("a well-formed function names no deleted block")
    }

    fn vreg(&mut self, old: VReg) -> VReg {
        self.vregs[old].expand().unwrap_or_else(|| {
            let reg = self.new.vregs.push(self.old.vregs[old]);
            self.vregs[old] = reg.into();
            if let Some(name) = self.old.names().vregs.get(&old) {
                self.new.names_mut().vregs.insert(reg, name.clone());
            }
            reg
        })
    }

    fn base(&mut self, base: Base) -> Base {
        match base {
            Base::Symbol(symbol) => Base::Symbol((self.symbol)(symbol)),
            Base::Block(function, block) if function == self.old.symbol => {
                Base::Block(self.new.symbol, self.block(block))
            }
            Base::Block(function, block) => Base::Block((self.symbol)(function), block),
            Base::Slot(old) => {
                if self.slots[old].is_none() {
                    let slot = self.new.slots.push(self.old.slots[old]);
                    self.new.frame.offsets[slot] = self.old.frame.offsets[old];
                    self.slots[old] = slot.into();
                }
                Base::Slot(self.slots[old].unwrap())
            }
        }
    }
}
