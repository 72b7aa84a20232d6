//! Loads, stores, atomic accesses and block operations.

use super::Writer;
use super::addresses::{MERGED_ALIGN, MERGED_SIZE};
use super::operands::fits_register;
use super::scope::{Place, Value};
use crate::generator::Features;
use phizz_ir::{Access, Align, Initializer, MemoryOrder, Op, Opcode, Operand, Type, Update};

/// The narrowest type that holds `ty` and leaves no spare bits in memory.
pub(super) fn storable(ty: Type) -> Type {
    if ty.is_int() { Type::int(ty.bits().next_multiple_of(8)) } else { ty }
}

impl Writer<'_, '_> {
    pub(super) fn write_memory_operation(&mut self) {
        let style = self.style;
        let write: fn(&mut Self) = self.choices.weighted(&[
            (6, Self::write_load as fn(&mut Self)),
            (4, Self::write_store),
            (4, Self::write_update),
            (2, Self::write_load_across_store),
            (1, Self::write_loaded_index),
            (1, Self::write_table_lookup),
            (3, Self::write_pointer),
            (style.weight(Features::STACK_SLOTS, 4), Self::write_slot),
            (style.weight(Features::DYNAMIC_STACK, 3), Self::write_dynamic_object),
            (style.weight(Features::BLOCK_MEMORY, 2), Self::write_block_operation),
            (style.weight(Features::ATOMICS, 5), Self::write_atomic),
        ]);
        write(self);
    }

    fn memory_type(&mut self) -> Type {
        let ty = self.style.data_type(self.choices);
        if self.choices.chance(1, 4) { self.other_width(ty) } else { storable(ty) }
    }

    /// Somewhere to load or store a `ty`.
    fn draw_access(&mut self, ty: Type) -> (Access, Operand) {
        let natural = Align::natural(ty);
        let align = if self.choices.chance(1, 8) { Align::BYTE } else { natural };
        let place = self.address(ty.width().bytes(), align);
        let may_be_ordered = fits_register(ty) || self.style.has(Features::WIDE_ORDERED_ACCESSES);
        let volatile = may_be_ordered && self.sometimes(Features::VOLATILE, 3);
        (Access { align: place.align.min(natural), volatile, order: None }, place.pointer)
    }

    fn write_load(&mut self) {
        let ty = self.memory_type();
        let (access, address) = self.draw_access(ty);
        let loaded = Value { operand: self.code.load(access, ty, address), ty, exact: true };
        // A load with one user may be folded into it.
        match self.choices.below(4) {
            0 => {
                let to = self.style.data_type(self.choices);
                let converted = self.convert(loaded, to);
                self.state.scope.owe(converted);
            }
            1 => self.combine_with(loaded),
            _ => self.state.scope.owe(loaded),
        }
    }

    fn combine_with(&mut self, loaded: Value) {
        let other = self.register(loaded.ty);
        let op = self.choices.pick(if loaded.ty.is_float() {
            &[Op::FAdd, Op::FSub, Op::FMul, Op::FDiv]
        } else {
            &[Op::Add, Op::Sub, Op::Xor, Op::Mul]
        });
        let inputs = self.choices.pick(&[[other, loaded.operand], [loaded.operand, other]]);
        self.define_op(op, &inputs);
    }

    fn write_store(&mut self) {
        let ty = self.memory_type();
        let (value, (access, address)) = (self.exact_operand(ty), self.draw_access(ty));
        self.code.store(access, address, value);
    }

    /// Load, operate, and store back. A mask that changes one byte invites a narrower store.
    fn write_update(&mut self) {
        let ty = Type::Int(self.memory_type().width());
        let (access, address) = self.draw_access(ty);
        let old = Value { operand: self.code.load(access, ty, address), ty, exact: true };
        let new = if self.choices.chance(1, 4) {
            let byte = self.choices.below(ty.width().bytes() as usize);
            let mask = self.choices.pick(&[0xffu128, 0x10, 0xffff, 0x180]) << (8 * byte);
            let (op, mask) =
                self.choices.pick(&[(Op::Or, mask), (Op::Xor, mask), (Op::And, !mask)]);
            self.code.op_with(op, old.operand, mask)
        } else {
            let ops = [Op::Add, Op::Sub, Op::Xor, Op::And, Op::Or, Op::Shl, Op::AShr];
            let op = self.choices.pick(&ops);
            self.apply(op, old)
        };
        self.code.store(access, address, new);
        match self.choices.below(8) {
            6 => self.define(old.operand),
            7 => self.define(new),
            _ => {}
        }
    }

    /// A load whose only user comes after a store that may overwrite it.
    fn write_load_across_store(&mut self) {
        let ty = self.memory_type();
        let (access, size) = (Access::natural(ty), ty.width().bytes());
        let window = self.address(2 * size, access.align);
        let [from, to] = [(); 2].map(|()| self.address_in(window, size, access.align).pointer);
        let stored = self.exact_operand(ty);
        let operand = self.code.load(access, ty, from);
        self.code.store(access, to, stored);
        if ty.is_int() && self.choices.chance(1, 3) {
            // This user also needs the store, so folding the first load into it makes a cycle.
            let again = self.code.load(access, ty, from);
            return self.define_op(Op::Sub, &[again, operand]);
        }
        self.combine_with(Value { operand, ty, exact: true });
    }

    /// A loaded value that is both an index and a term of a sum.
    fn write_loaded_index(&mut self) {
        let (ty, access) = (Type::I64, Access::natural(Type::I64));
        let (cell, array) = (self.address(8, access.align), self.place(MERGED_SIZE, access.align));
        let source = self.integer().operand;
        let small = self.masked(source, 24, ty);
        self.code.store(access, cell.pointer, small);
        let index = self.code.load(access, ty, cell.pointer);
        let element = self.code.op(Op::PtrAdd, &[array.pointer, index]);
        let loaded = self.code.load(access, ty, element);
        self.define_op(Op::Add, &[loaded, index]);
    }

    fn write_table_lookup(&mut self) {
        let words = (0..MERGED_SIZE / 8).map(|_| self.choices.word());
        let bytes = words.flat_map(u64::to_le_bytes).collect();
        let contents = Initializer { bytes, relocations: Vec::new() };
        let pointer = self.declare_table(MERGED_SIZE.into(), contents);
        let table = Place { pointer, size: MERGED_SIZE, align: MERGED_ALIGN };
        let ty = self.memory_type();
        let access = Access::natural(ty);
        let entry = self.address_in(table, ty.width().bytes(), access.align);
        let loaded = self.code.load(access, ty, entry.pointer);
        self.define_exact(loaded);
    }

    fn write_block_operation(&mut self) {
        let any = self.choices.between(0, MERGED_SIZE as usize) as u32;
        let size = self.choices.pick(&[any, any, 8, 16, MERGED_SIZE]);
        let length = if self.choices.chance(1, 4) {
            let source = self.integer().operand;
            self.masked(source, size.into(), Type::I64)
        } else {
            self.code.bits(Type::I64, size.into())
        };
        let destination = self.address(size.max(1), Align::BYTE).pointer;
        let volatile = self.sometimes(Features::VOLATILE, 1);
        let (opcode, source) = if self.choices.chance(1, 2) {
            (Opcode::MemCopy { volatile }, self.address(size.max(1), Align::BYTE).pointer)
        } else {
            (Opcode::MemSet { volatile }, self.operand(Type::I8))
        };
        self.code.inst(opcode, &[], &[destination, source, length]);
    }

    fn write_atomic(&mut self) {
        use MemoryOrder::*;
        use Update::*;
        let ty = match self.style.data_type(self.choices) {
            ty if fits_register(ty) => ty,
            Type::I128 if self.style.has(Features::WIDE_ORDERED_ACCESSES) => Type::I128,
            _ => self.style.main,
        };
        let address = self.address(ty.width().bytes(), Align::natural(ty)).pointer;
        let ordered = |order| Access { order: Some(order), ..Access::natural(ty) };
        let any = ordered(self.choices.pick(&[SeqCst, Relaxed, Acquire, Release, AcqRel]));
        match self.choices.below(8) {
            0 => {
                let access = ordered(self.choices.pick(&[SeqCst, Relaxed, Acquire]));
                let loaded = self.code.load(access, ty, address);
                self.define_exact(loaded);
            }
            1 => {
                let access = ordered(self.choices.pick(&[SeqCst, Relaxed, Release]));
                let value = self.exact_operand(ty);
                self.code.store(access, address, value);
                if self.choices.chance(1, 2) {
                    let order = self.choices.pick(&[SeqCst, Acquire, Release, AcqRel]);
                    self.code.inst(Opcode::Fence(order), &[], &[]);
                }
            }
            _ if ty.is_float() => {
                // Two finite numbers, so that no NaN of the machine's own is left in memory.
                let [old, term] = [(); 2].map(|()| {
                    let integer = self.register(self.style.main);
                    self.code.convert(Op::SIToF, ty, integer)
                });
                self.code.store(Access::natural(ty), address, old);
                let update = self.choices.pick(&[FAdd, FSub, Exchange]);
                let old = self.code.value(Opcode::AtomicUpdate(update, any), ty, &[address, term]);
                self.define_exact(old);
            }
            2 | 3 => {
                let expected = if self.choices.chance(2, 3) {
                    self.code.load(Access::natural(ty), ty, address)
                } else {
                    self.operand(ty)
                };
                let inputs = [address, expected, self.operand(ty)];
                let results =
                    self.code.values(Opcode::CompareExchange(any), &[ty, Type::I1], &inputs);
                results.into_iter().for_each(|result| self.define(result));
            }
            _ => {
                let updates = [Add, Sub, Exchange, And, Nand, Or, Xor, UMin, UMax, SMin, SMax];
                let (update, value) = (self.choices.pick(&updates), self.operand(ty));
                let old = self.code.value(Opcode::AtomicUpdate(update, any), ty, &[address, value]);
                // An update whose result is unused has instructions of its own.
                if self.choices.chance(2, 3) {
                    self.define(old);
                }
            }
        }
    }
}
