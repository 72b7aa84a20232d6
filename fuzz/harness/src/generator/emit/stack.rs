//! Stack objects: slots, lifetime markers and `alloca`.

use super::Writer;
use super::addresses::{MERGED_ALIGN, MERGED_SIZE};
use super::memory::storable;
use super::scope::Place;
use crate::generator::Features;
use phizz_ir::{Access, Align, Base, Constant, Op, Opcode, Operand, SlotInfo, SlotKind, Type};

impl Writer<'_, '_> {
    fn add_slot(&mut self, size: u32, align: Align) -> Place {
        let slot = self.code.function.slots.push(SlotInfo { size, align, kind: SlotKind::Local });
        let pointer = self.code.function.constant(Constant::Address(Base::Slot(slot), 0));
        Place { pointer, size, align }
    }

    /// Mostly the stack's own alignment, and at times one that it must be realigned for.
    fn object_alignment(&mut self) -> Align {
        let bytes = if self.sometimes(Features::OVERALIGNED_STACK, 4) { 64 } else { 16 };
        Align::new(bytes).expect("it is a power of two")
    }

    pub(super) fn write_slot(&mut self) {
        let ty = self.style.data_type(self.choices);
        if self.sometimes(Features::STACK_SLOTS, 1) {
            // A frame of several pages needs probes.
            let slot = self.add_slot(9000, Align::natural(ty));
            return self.round_trip(slot.pointer, ty);
        }
        if self.sometimes(Features::BLOCK_MEMORY, 6) {
            let (size, align) = (self.choices.pick(&[32, 40, 72, 200]), self.object_alignment());
            let slot = self.add_slot(size, align);
            return self.fill(slot);
        }
        let align =
            if self.choices.chance(1, 8) { self.object_alignment() } else { Align::natural(ty) };
        let slot = self.add_slot(ty.width().bytes(), align);
        if self.sometimes(Features::LIFETIME_MARKERS, 10) {
            self.code.inst(Opcode::LifetimeStart, &[], &[slot.pointer]);
            self.round_trip(slot.pointer, ty);
            self.code.inst(Opcode::LifetimeEnd, &[], &[slot.pointer]);
        } else {
            self.round_trip(slot.pointer, ty);
            if storable(ty) == ty {
                self.state.scope.places.push(slot);
            }
        }
    }

    pub(super) fn write_dynamic_object(&mut self) {
        // An object that is to last cannot be made where an enclosing episode would free it.
        let lasts = !self.in_episode && self.sometimes(Features::BLOCK_MEMORY, 8);
        let mark = (!lasts).then(|| self.code.value(Opcode::StackSave, Type::Ptr, &[]));
        let size = if self.choices.chance(3, 4) {
            let source = self.integer().operand;
            let extra = self.masked(source, 63, Type::I64);
            self.code.op_with(Op::Add, extra, MERGED_SIZE.into())
        } else {
            self.code.bits(Type::I64, MERGED_SIZE.into())
        };
        let align = self.object_alignment();
        let pointer = self.code.value(Opcode::Alloca(align), Type::Ptr, &[size]);
        let object = Place { pointer, size: MERGED_SIZE, align: MERGED_ALIGN };
        let Some(mark) = mark else { return self.fill(object) };
        let ty = self.style.data_type(self.choices);
        let cell = self.address_in(object, ty.width().bytes(), Align::natural(ty));
        self.round_trip(cell.pointer, ty);
        self.code.inst(Opcode::StackRestore, &[], &[mark]);
    }

    /// Defines all of a fresh object, and puts it in scope.
    fn fill(&mut self, object: Place) {
        let (byte, length) =
            (self.operand(Type::I8), self.code.bits(Type::I64, object.size.into()));
        self.code.inst(Opcode::MemSet { volatile: false }, &[], &[object.pointer, byte, length]);
        self.state.scope.places.push(object);
    }

    /// An *episode*: stores a value, goes on with something else, and loads it again. Only here is
    /// a width that leaves spare bits stored.
    fn round_trip(&mut self, address: Operand, ty: Type) {
        let value = self.exact_operand(ty);
        self.code.store(Access::natural(ty), address, value);
        if !std::mem::replace(&mut self.in_episode, true) {
            for _ in 0..self.choices.below(3) {
                self.write_statement();
            }
            self.in_episode = false;
        }
        let loaded = self.code.load(Access::natural(ty), ty, address);
        self.define_exact(loaded);
    }
}
