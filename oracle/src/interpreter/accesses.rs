//! The instructions that touch memory and the stack.

use super::Datum;
use super::addresses::{ObjectId, Region};
use super::memory::StackMark;
use super::run::{Run, Step, decide};
use super::trace::{Cause, Ending, EventKind, Ordered};
use phizz_ir::semantics::{Concrete, updated};
use phizz_ir::{Access, Align, Opcode, Operand, Part, Update, Width};

fn ordered(access: Access) -> Ordered {
    Ordered { volatile: access.volatile, order: access.order }
}

/// A value that is used as an address or a size.
#[inline]
pub(super) fn number(value: Datum) -> Step<u64> {
    Ok(value.known().ok_or(Cause::UndefinedAddress)? as u64)
}

/// The offset and size of each word-sized piece of `length` bytes.
fn chunks(length: u64) -> impl Iterator<Item = (u64, u32)> {
    (0..length).step_by(8).map(move |offset| (offset, (length - offset).min(8) as u32))
}

impl Run<'_> {
    #[inline]
    fn number(&self, operand: Operand) -> Step<u64> {
        number(self.operands.read(operand))
    }

    #[inline]
    pub(super) fn read_memory(&mut self, address: u64, width: Width, align: Align) -> Step<Datum> {
        let bytes = self.memory.read(self.operands.image, address, width.bytes(), align)?;
        Ok(bytes.extract(Part { offset: 0, width }).whole(width))
    }

    #[inline]
    pub(super) fn write_memory(
        &mut self,
        address: u64,
        width: Width,
        align: Align,
        value: Datum,
    ) -> Step<()> {
        let bytes = value.padded(width, Width::of(8 * width.bytes()));
        Ok(self.memory.write(self.operands.image, address, width.bytes(), align, bytes)?)
    }

    pub(super) fn load(&mut self, access: Access, def: Operand, inputs: &[Operand]) -> Step<()> {
        let (address, width) = (self.number(inputs[0])?, self.width_of(def));
        let value = self.read_memory(address, width, access.align)?;
        if access.is_ordered() {
            self.event(EventKind::Load(ordered(access), width.bytes() as u8), inputs)?;
        }
        self.operands.write(def, value);
        Ok(())
    }

    pub(super) fn store(&mut self, access: Access, inputs: &[Operand]) -> Step<()> {
        let (address, value) = (self.number(inputs[0])?, self.operands.read(inputs[1]));
        self.write_memory(address, self.width_of(inputs[1]), access.align, value)?;
        if access.is_ordered() {
            self.event(EventKind::Store(ordered(access)), inputs)?;
        }
        Ok(())
    }

    pub(super) fn atomic_update(
        &mut self,
        update: Update,
        access: Access,
        def: Operand,
        inputs: &[Operand],
    ) -> Step<()> {
        let (address, input) = (self.number(inputs[0])?, self.operands.typed(inputs[1]));
        let old = self.read_memory(address, input.ty.width(), access.align)?;
        let new = updated(&mut Concrete, update, input.ty, old.into(), input.datum.into());
        self.write_memory(address, input.ty.width(), access.align, new.into())?;
        self.event(EventKind::AtomicUpdate(ordered(access), update), inputs)?;
        self.operands.write(def, old);
        Ok(())
    }

    pub(super) fn compare_exchange(
        &mut self,
        access: Access,
        defs: &[Operand],
        inputs: &[Operand],
    ) -> Step<()> {
        let (address, width) = (self.number(inputs[0])?, self.width_of(inputs[1]));
        let old = self.read_memory(address, width, access.align)?;
        let exchanged = decide(old)? == decide(self.operands.read(inputs[1]))?;
        let new = if exchanged { self.operands.read(inputs[2]) } else { old };
        self.write_memory(address, width, access.align, new)?;
        self.event(EventKind::CompareExchange(ordered(access)), inputs)?;
        self.write_all(defs, &[old, Datum::defined(exchanged.into())]);
        Ok(())
    }

    /// Reads `length` bytes into `self.in_flight`, a word at a time.
    pub(super) fn read_range(&mut self, address: u64, length: u64) -> Step<()> {
        self.burn(length / 8)?;
        self.in_flight.clear();
        for (offset, bytes) in chunks(length) {
            let chunk = self.memory.read(
                self.operands.image,
                address.wrapping_add(offset),
                bytes,
                Align::BYTE,
            )?;
            self.in_flight.push(chunk);
        }
        Ok(())
    }

    /// Writes `length` bytes from `self.in_flight`, over and over if it is short.
    pub(super) fn write_range(&mut self, address: u64, length: u64) -> Step<()> {
        for ((offset, bytes), &chunk) in chunks(length).zip(self.in_flight.iter().cycle()) {
            self.memory.write(
                self.operands.image,
                address.wrapping_add(offset),
                bytes,
                Align::BYTE,
                chunk,
            )?;
        }
        Ok(())
    }

    pub(super) fn copy_memory(&mut self, volatile: bool, inputs: &[Operand]) -> Step<()> {
        let length = self.number(inputs[2])?;
        if length != 0 {
            self.read_range(self.number(inputs[1])?, length)?;
            self.write_range(self.number(inputs[0])?, length)?;
        }
        if volatile {
            self.event(EventKind::MemCopy, inputs)?;
        }
        self.operands.clobber(inputs);
        Ok(())
    }

    pub(super) fn set_memory(&mut self, volatile: bool, inputs: &[Operand]) -> Step<()> {
        const EACH_BYTE: u128 = 0x0101_0101_0101_0101;
        let (byte, length) = (self.operands.read(inputs[1]), self.number(inputs[2])?);
        if length != 0 {
            self.burn(length / 8)?;
            self.in_flight.clear();
            self.in_flight
                .push(Datum { bits: byte.bits * EACH_BYTE, undefined: byte.undefined * EACH_BYTE });
            self.write_range(self.number(inputs[0])?, length)?;
        }
        if volatile {
            self.event(EventKind::MemSet, inputs)?;
        }
        self.operands.clobber(inputs);
        Ok(())
    }

    /// A mark is the address that the next dynamic object will have.
    pub(super) fn manage_stack(
        &mut self,
        opcode: Opcode,
        defs: &[Operand],
        inputs: &[Operand],
    ) -> Step<()> {
        let mark = self.memory.mark();
        let address = match opcode {
            Opcode::Alloca(_) => {
                self.memory.push_alloca(self.number(inputs[0])?).ok_or(Ending::OutOfStack)?
            }
            Opcode::StackSave => ObjectId::Alloca(mark.allocas).address(),
            Opcode::StackRestore => match Region::of(self.number(inputs[0])?) {
                Region::Stack(ObjectId::Alloca(allocas)) => {
                    self.memory.release(StackMark { allocas, ..mark });
                    return Ok(());
                }
                _ => return Err(Cause::OutOfBounds.into()),
            },
            _ => {
                self.memory.set_alive(self.number(inputs[0])?, opcode == Opcode::LifetimeStart);
                return Ok(());
            }
        };
        self.operands.write(defs[0], Datum::defined(address.into()));
        Ok(())
    }
}
