//! The term in each place, and reading and writing operands.

use super::execute::Executor;
use super::places::{CELL, Place, Places, clobbered};
use crate::analysis::refill;
use crate::prover::Obstacle;
use crate::prover::terms::{ADDRESS, Extent, Kind, Range, Term};
use phizz_ir::{
    Align, Base, Constant, Definition, EntityRef, Linkage, Op, Operand, OperandFlags, OperandKind,
    Part, Slot, Symbol, Width,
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
            _ if operand.is_undef() => {
                return Ok(self.judge.terms.undefined(self.width_of(operand)));
            }
            OperandKind::Virtual(reg) => {
                let all = self.registers.get(Places::of_virtual(reg))?;
                let part =
                    |part: Part| self.judge.terms.extract(all, part.offset.into(), part.width);
                operand.part.map_or(all, part)
            }
            OperandKind::Physical(reg, ty) => {
                let info = &self.function.machine().registers[reg];
                if let Some(bits) = info.constant {
                    return Ok(self.judge.terms.constant(ty.width(), bits));
                }
                let root = self.registers.get(self.code.places.of_root(info.root))?;
                self.judge.terms.extract(root, info.part.offset.into(), ty.width())
            }
            OperandKind::Block(_) | OperandKind::Clobbers(_) => unreachable!("it is not a value"),
        };
        // The interpreter leaves a virtual register that was written in parts as it is.
        if operand.vreg().is_some() && operand.part.is_none() {
            return Ok(bits);
        }
        Ok(self.judge.terms.whole(bits))
    }

    #[inline]
    pub fn write(&mut self, def: Operand, value: Term) {
        match (def.kind, def.part) {
            (OperandKind::Virtual(reg), None) => self.registers.set(Places::of_virtual(reg), value),
            (OperandKind::Virtual(reg), Some(part)) => {
                let place = Places::of_virtual(reg);
                if def.is_undef() {
                    let rest = self.judge.terms.undefined(self.code.places.width(place));
                    self.registers.set(place, rest);
                }
                self.write_part(place, part, value);
            }
            (OperandKind::Physical(reg, _), _) => {
                let info = &self.function.machine().registers[reg];
                let root = self.code.places.of_root(info.root);
                if info.clears_root {
                    let zero = self.judge.terms.constant(self.code.places.width(root), 0);
                    self.registers.set(root, zero);
                }
                let value = self.judge.terms.pad(value, info.part.width);
                self.write_part(root, info.part, value);
            }
            _ => unreachable!("the verifier found a register here"),
        }
    }

    /// The place that `def` replaces, if it says that nothing will read it.
    pub(super) fn dead_place(&self, def: Operand) -> Option<Place> {
        let place = self.code.places.of_register(self.function, def)?;
        (def.flags.contains(OperandFlags::DEAD)
            && self.width_of(def) == self.code.places.width(place))
        .then_some(place)
    }

    /// A place with no value is dead, and stays so when only a part of it is written.
    fn write_part(&mut self, place: Place, part: Part, value: Term) {
        if part.width == self.code.places.width(place) {
            self.registers.set(place, value);
        } else if let Ok(old) = self.registers.get(place) {
            let new = self.judge.terms.insert(old, part, value);
            self.registers.set(place, new);
        }
    }

    /// Makes the registers of every clobber set among `inputs` undefined.
    #[inline]
    pub fn clobber(&mut self, inputs: &[Operand]) {
        for reg in clobbered(self.function, inputs) {
            let info = &self.function.machine().registers[reg];
            let undefined = self.judge.terms.undefined(info.part.width);
            self.write_part(self.code.places.of_root(info.root), info.part, undefined);
        }
    }

    fn constant(&mut self, constant: Constant) -> Term {
        let width = constant.ty().width();
        let (base, offset) = match constant {
            Constant::Bits(_, bits) => return self.judge.terms.constant(width, bits),
            Constant::Poison(_) if self.rules.poison => {
                return self.judge.terms.make(Kind::Poison, width, &[]);
            }
            Constant::Undef(_) | Constant::Poison(_) => return self.judge.terms.undefined(width),
            Constant::Address(base, offset) => (base, offset),
        };
        let base = match base {
            Base::Symbol(symbol) => self.symbol(symbol),
            Base::Slot(slot) => self.slot(slot),
            Base::Block(..) => self.judge.terms.constant(ADDRESS, self.image.address(base).into()),
        };
        if offset == 0 { base } else { self.judge.terms.with(Op::Add, base, offset as u128) }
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
        self.judge
            .terms
            .object(Kind::Symbol(symbol), Extent { size, align: info.align.bytes(), writable })
    }

    fn slot(&mut self, slot: Slot) -> Term {
        if self.code.places.cell(slot, 0).is_some() {
            return self.judge.terms.make(Kind::PrivateSlot(slot), ADDRESS, &[]);
        }
        let info = self.function.slots[slot];
        let (size, align) = (info.size.into(), info.align.bytes());
        self.judge
            .terms
            .object(Kind::Slot(slot), Extent { size, align, writable: !self.rules.lifetimes })
    }

    /// The cell and the part of it that `range` is, if its address comes from a private slot.
    pub(super) fn private_part(
        &self,
        range: Range,
        align: Align,
    ) -> Result<Option<(Place, Part)>, Obstacle> {
        if !self.judge.terms.facts(range.base).private {
            return Ok(None);
        }
        let Kind::PrivateSlot(slot) = self.judge.terms[range.base].kind else {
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

    fn range(&mut self, address: Term, bytes: u32) -> Range {
        let range = self.judge.terms.range(address, bytes);
        if !self.judge.terms.is_thorough || self.judge.terms.facts(address).private {
            return range;
        }
        let start = self.judge.terms.start(range);
        if self.leads {
            self.judge.offer(start);
        } else if let Some(known) = self.judge.adopt_address(start) {
            return self.judge.terms.range(known, bytes);
        }
        let base = self.share(range.base);
        if base == range.base {
            return range;
        }
        let start = self.judge.terms.start(Range { base, ..range });
        self.judge.terms.range(start, bytes)
    }

    pub(super) fn load(
        &mut self,
        address: Term,
        width: Width,
        align: Align,
    ) -> Result<Term, Obstacle> {
        let range = self.range(address, width.bytes());
        let bytes = if let Some((cell, part)) = self.private_part(range, align)? {
            self.judge.terms.extract(self.registers.get(cell)?, part.offset.into(), part.width)
        } else {
            self.note_access(range, align, false);
            self.judge.terms.load(self.log.world, range)
        };
        let bits = self.judge.terms.low(bytes, width);
        Ok(self.judge.terms.whole(bits))
    }

    pub(super) fn store(
        &mut self,
        address: Term,
        value: Term,
        align: Align,
    ) -> Result<(), Obstacle> {
        let range = self.range(address, self.judge.terms.width(value).bytes());
        let bytes = self.judge.terms.pad(value, Width::of(8 * range.bytes));
        if let Some((cell, part)) = self.private_part(range, align)? {
            self.write_part(cell, part, bytes);
        } else {
            self.note_access(range, align, true);
            self.log.world = self.judge.terms.store(self.log.world, range, bytes);
        }
        Ok(())
    }
}
