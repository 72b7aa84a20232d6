//! The term in each place, and reading and writing operands.

use super::execute::Executor;
use super::places::{CELL, Place, Places, clobbered};
use crate::analysis::refill;
use crate::prover::Obstacle;
use crate::prover::terms::{ADDRESS, Extent, Kind, Range, Term};
use phizz_ir::{
    Align, Base, Constant, Definition, EntityRef, Linkage, Op, Operand, OperandKind, Part, Slot,
    Symbol, Width,
};

/// The term in each place, with a record of the changes so that they can be taken back.
#[derive(Default)]
pub(in crate::prover) struct Registers {
    values: Vec<Term>,
    changes: Vec<(Place, Term)>,
}

impl Registers {
    /// Leaves every place with no value.
    pub fn reset(&mut self, places: &Places) {
        refill(&mut self.values, places.len(), Term::NONE);
        self.changes.clear();
    }

    #[inline]
    pub fn get(&self, place: Place) -> Result<Term, Obstacle> {
        Some(self.values[place.index()]).filter(|&term| term != Term::NONE).ok_or(Obstacle::Lost)
    }

    #[inline]
    pub fn set(&mut self, place: Place, term: Term) {
        let old = std::mem::replace(&mut self.values[place.index()], term);
        if old != term {
            self.changes.push((place, old));
        }
    }

    /// A moment to go back to.
    pub fn mark(&self) -> usize {
        self.changes.len()
    }

    /// The places that have changed since `mark`, some of them repeated.
    pub fn changed_since(&self, mark: usize) -> impl Iterator<Item = Place> {
        self.changes[mark..].iter().map(|&(place, _)| place)
    }

    pub fn go_back(&mut self, mark: usize) {
        for (place, old) in self.changes.drain(mark..).rev() {
            self.values[place.index()] = old;
        }
    }
}

impl Executor<'_> {
    pub fn width_of(&self, operand: Operand) -> Width {
        self.function.type_of(operand).expect("the verifier found a value here").width()
    }

    #[inline]
    pub fn read(&mut self, operand: Operand) -> Result<Term, Obstacle> {
        let bits = match operand.kind {
            OperandKind::Const(constant) => return Ok(self.constant(self.function[constant])),
            _ if operand.is_undef() => return Ok(self.terms.undefined(self.width_of(operand))),
            OperandKind::Virtual(reg) => {
                let all = self.registers.get(Places::of_virtual(reg))?;
                let part = |part: Part| self.terms.extract(all, part.offset.into(), part.width);
                operand.part.map_or(all, part)
            }
            OperandKind::Physical(reg, ty) => {
                let info = &self.function.machine().registers[reg];
                if let Some(bits) = info.constant {
                    return Ok(self.terms.constant(ty.width(), bits));
                }
                let root = self.registers.get(self.code.places.of_root(info.root))?;
                self.terms.extract(root, info.part.offset.into(), ty.width())
            }
            OperandKind::Block(_) | OperandKind::Clobbers(_) => unreachable!("it is not a value"),
        };
        // The interpreter leaves a virtual register that was written in parts as it is.
        if operand.vreg().is_some() && operand.part.is_none() {
            return Ok(bits);
        }
        Ok(self.terms.whole(bits))
    }

    #[inline]
    pub fn write(&mut self, def: Operand, value: Term) {
        match (def.kind, def.part) {
            (OperandKind::Virtual(reg), None) => self.registers.set(Places::of_virtual(reg), value),
            (OperandKind::Virtual(reg), Some(part)) => {
                let place = Places::of_virtual(reg);
                if def.is_undef() {
                    let rest = self.terms.undefined(self.code.places.width(place));
                    self.registers.set(place, rest);
                }
                self.write_part(place, part, value);
            }
            (OperandKind::Physical(reg, _), _) => {
                let info = &self.function.machine().registers[reg];
                let root = self.code.places.of_root(info.root);
                if info.clears_root {
                    let zero = self.terms.constant(self.code.places.width(root), 0);
                    self.registers.set(root, zero);
                }
                let value = self.terms.pad(value, info.part.width);
                self.write_part(root, info.part, value);
            }
            _ => unreachable!("the verifier found a register here"),
        }
    }

    /// A place with no value is dead, and stays so when only a part of it is written.
    fn write_part(&mut self, place: Place, part: Part, value: Term) {
        if part.width == self.code.places.width(place) {
            self.registers.set(place, value);
        } else if let Ok(old) = self.registers.get(place) {
            let new = self.terms.insert(old, part, value);
            self.registers.set(place, new);
        }
    }

    /// Makes the registers of every clobber set among `inputs` undefined.
    #[inline]
    pub fn clobber(&mut self, inputs: &[Operand]) {
        for reg in clobbered(self.function, inputs) {
            let info = &self.function.machine().registers[reg];
            let undefined = self.terms.undefined(info.part.width);
            self.write_part(self.code.places.of_root(info.root), info.part, undefined);
        }
    }

    fn constant(&mut self, constant: Constant) -> Term {
        let width = constant.ty().width();
        let (base, offset) = match constant {
            Constant::Bits(_, bits) => return self.terms.constant(width, bits),
            Constant::Poison(_) if self.rules.poison => {
                return self.terms.make(Kind::Poison, width, &[]);
            }
            Constant::Undef(_) | Constant::Poison(_) => return self.terms.undefined(width),
            Constant::Address(base, offset) => (base, offset),
        };
        let base = match base {
            Base::Symbol(symbol) => self.symbol(symbol),
            Base::Slot(slot) => self.slot(slot),
            Base::Block(..) => self.terms.constant(ADDRESS, self.image.address(base).into()),
        };
        if offset == 0 { base } else { self.terms.with(Op::Add, base, offset as u128) }
    }

    fn symbol(&mut self, symbol: Symbol) -> Term {
        let info = &self.image.symbols[symbol];
        let (size, writable) = match info.definition {
            Definition::Alias(to, offset) => {
                return self.constant(Constant::Address(Base::Symbol(to), offset));
            }
            Definition::Variable(ref variable) if info.linkage != Linkage::ExternWeak => {
                (variable.size.min(u32::MAX.into()), !variable.constant)
            }
            _ => (0, false),
        };
        self.terms
            .object(Kind::Symbol(symbol), Extent { size, align: info.align.bytes(), writable })
    }

    fn slot(&mut self, slot: Slot) -> Term {
        if self.code.places.cell(slot, 0).is_some() {
            return self.terms.make(Kind::PrivateSlot(slot), ADDRESS, &[]);
        }
        let info = self.function.slots[slot];
        let (size, align) = (info.size.into(), info.align.bytes());
        self.terms.object(Kind::Slot(slot), Extent { size, align, writable: !self.rules.lifetimes })
    }

    /// The cell and the part of it that `range` is, if its address comes from a private slot.
    pub(super) fn private_part(
        &self,
        range: Range,
        align: Align,
    ) -> Result<Option<(Place, Part)>, Obstacle> {
        if !self.terms.facts(range.base).private {
            return Ok(None);
        }
        let Kind::PrivateSlot(slot) = self.terms[range.base].kind else {
            return Err(Obstacle::Slots);
        };
        let info = self.function.slots[slot];
        let fits = |&offset: &u32| {
            info.size.checked_sub(range.bytes).is_some_and(|last| offset <= last)
                && offset % CELL + range.bytes <= CELL
                && info.align.at_offset(offset.into()) >= align
        };
        let offset = u32::try_from(range.offset).ok().filter(fits).ok_or(Obstacle::Slots)?;
        let part = Part { offset: 8 * (offset % CELL) as u8, width: Width::of(8 * range.bytes) };
        Ok(self.code.places.cell(slot, offset).map(|cell| (cell, part)))
    }

    pub(super) fn load(
        &mut self,
        address: Term,
        width: Width,
        align: Align,
    ) -> Result<Term, Obstacle> {
        let range = self.terms.range(address, width.bytes());
        let bytes = if let Some((cell, part)) = self.private_part(range, align)? {
            self.terms.extract(self.registers.get(cell)?, part.offset.into(), part.width)
        } else {
            self.note_access(range, align, false);
            self.terms.load(self.log.world, range)
        };
        let bits = self.terms.low(bytes, width);
        Ok(self.terms.whole(bits))
    }

    pub(super) fn store(
        &mut self,
        address: Term,
        value: Term,
        align: Align,
    ) -> Result<(), Obstacle> {
        let range = self.terms.range(address, self.terms.width(value).bytes());
        let bytes = self.terms.pad(value, Width::of(8 * range.bytes));
        if let Some((cell, part)) = self.private_part(range, align)? {
            self.write_part(cell, part, bytes);
        } else {
            self.note_access(range, align, true);
            self.log.world = self.terms.store(self.log.world, range, bytes);
        }
        Ok(())
    }
}
