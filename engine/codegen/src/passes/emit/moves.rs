//! Moving values between registers, memory and constants, without changing flags that are live.

use super::assembler::{Immediate, Mem, Rm};
use super::opcodes::{Alu, INSERT_HALF, LOAD, STORE};
use super::staging::RedZone;
use super::{Count, Emitter};
use crate::Fault;
use phizz_ir::{
    Access, Base, Constant, MemoryOrder, Operand, PReg, Param, Passing, SlotKind, Update,
};
use phizz_x64::Size::{self, S8, S16, S32, S64, S128};
use phizz_x64::encoding::Head;
use phizz_x64::registers::{
    FLAGS, GPR, GUARD, NONE, SCRATCH, VECTOR_SCRATCH, cell_number, class_of, number,
};

/// Where the C library keeps the stack protector's value, in the thread's control block.
const GUARD_OFFSET: i32 = 0x28;

#[inline]
pub(super) fn is_general(reg: PReg) -> bool {
    class_of(reg) == Some(GPR)
}

impl Emitter<'_> {
    #[inline]
    pub(super) fn move_instruction(&mut self, def: Operand, input: Operand) {
        let cell = |operand: Operand| operand.preg().and_then(cell_number);
        match (cell(def), cell(input)) {
            // The processor's flags always hold some value, so freezing them takes nothing.
            _ if def.preg() == Some(FLAGS) && input.preg() == Some(FLAGS) => {}
            (None, None) => {
                let to = self.register(def);
                self.put(to, input, self.size_of(def).min(self.size_of(input)));
            }
            (Some(cell), None) => self.write_cell(cell, input),
            (None, Some(cell)) => self.read_cell(def, cell),
            (Some(_), Some(_)) => self.refuse("a move between cells"),
        }
    }

    /// Puts the low `size` of `value`, a register or a constant, in `to`. Only a constant that
    /// goes to a vector register takes the scratch register.
    #[inline]
    pub(super) fn put(&mut self, to: PReg, value: Operand, size: Size) {
        match (self.function.as_constant(value), value.preg()) {
            (Some(Constant::Bits(_, bits)), _) => {
                self.put_bits(to, bits & size.int().width().mask())
            }
            (Some(Constant::Address(anchor, offset)), _) => {
                self.through_general(to, |this, general| {
                    this.load_address(general, anchor, offset)
                });
            }
            (Some(Constant::Undef(_) | Constant::Poison(_)), _) => {}
            (None, Some(NONE)) => self.put_bits(to, 0),
            (None, Some(GUARD)) => {
                self.through_general(to, |this, general| {
                    this.load_from_thread(general, GUARD_OFFSET)
                });
            }
            (None, _) => {
                let from = self.register(value);
                self.move_register(to, from, size);
            }
        }
    }

    fn through_general(&mut self, to: PReg, load: impl FnOnce(&mut Self, PReg)) {
        if is_general(to) {
            return load(self, to);
        }
        load(self, SCRATCH);
        self.move_register(to, SCRATCH, S64);
    }

    pub(super) fn put_bits(&mut self, to: PReg, bits: u128) {
        if bits == 0 && !is_general(to) {
            return self.asm.op(Head::plain(0x0f_57), to, to); // xorps
        }
        self.through_general(to, |this, general| this.load_number(general, bits as u64));
        if bits >> 64 != 0 && !is_general(to) {
            self.load_number(SCRATCH, (bits >> 64) as u64);
            self.asm.encode(INSERT_HALF, number(to), SCRATCH.into(), Immediate::byte(1));
        }
    }

    /// Sets all of the general register `to`, in the fewest bytes.
    pub(super) fn load_number(&mut self, to: PReg, value: u64) {
        let signed = value as i64;
        if value == 0 && self.may_change_flags() {
            self.count(Count::ZeroedByXor);
            self.asm.op(Alu::Xor.head(S32), to, to);
        } else if u32::try_from(value).is_ok() {
            self.stats.add(Count::ZeroedByMove, (value == 0).into());
            self.asm.short_form(Head::plain(0xb8), to);
            self.asm.immediate(Immediate { value: signed, bytes: 4 });
        } else if let Ok(short) = i32::try_from(signed) {
            self.store_number(to.into(), short, S64);
        } else {
            self.asm.short_form(Head::plain(0xb8).wide(), to);
            self.asm.immediate(Immediate { value: signed, bytes: 8 });
        }
    }

    pub(super) fn store_number(&mut self, to: Rm, value: i32, size: Size) {
        let immediate = Immediate { value: value.into(), bytes: size.min(S32).bytes() };
        self.asm.encode(Head::integer(0xc7, size), 0, to, immediate);
    }

    /// The general register that holds `value`: its own, or else the scratch register.
    #[inline]
    pub(super) fn in_general_register(&mut self, value: Operand) -> PReg {
        value.preg().filter(|&reg| is_general(reg)).unwrap_or_else(|| {
            self.put(SCRATCH, value, self.size_of(value).min(S64));
            SCRATCH
        })
    }

    #[inline]
    pub(super) fn move_register(&mut self, to: PReg, from: PReg, size: Size) {
        let is_wide = size >= S64;
        match (is_general(to), is_general(from)) {
            _ if to == from => self.count(Count::MoveDropped),
            (true, true) => self.asm.op(Head { is_wide, ..Head::plain(LOAD) }, to, from),
            (false, true) => self.asm.op(Head { is_wide, ..Head::packed(0x0f_6e) }, to, from), // movq
            (true, false) => self.asm.op(Head { is_wide, ..Head::packed(0x0f_7e) }, from, to), // movq
            (false, false) => self.asm.op(Head::plain(0x0f_28), to, from), // movaps
        }
    }

    #[inline]
    pub(super) fn load(&mut self, to: PReg, from: Mem, size: Size) {
        let lane = Immediate::byte(0);
        let (head, immediate) = match (is_general(to), size) {
            (true, S8) => (Head::plain(0x0f_b6), None), // movzx
            (true, S16) => (Head::plain(0x0f_b7), None),
            (true, _) => (Head::integer(LOAD, size), None),
            (false, S8) => (Head::packed(0x0f_3a_20), Some(lane)), // pinsrb
            (false, S16) => (Head::packed(0x0f_c4), Some(lane)),   // pinsrw
            (false, _) => (Head::scalar(0x0f_10, size), None),
        };
        self.asm.encode(head, number(to), from.into(), immediate.unwrap_or_default());
    }

    #[inline]
    pub(super) fn store(&mut self, to: Mem, from: PReg, size: Size) {
        let lane = Immediate::byte(0);
        let (head, immediate) = match (is_general(from), size) {
            (true, _) => (Head::integer(STORE, size), None),
            (false, S8) => (Head::packed(0x0f_3a_14), Some(lane)), // pextrb
            (false, S16) => (Head::packed(0x0f_3a_15), Some(lane)), // pextrw
            (false, _) => (Head::scalar(0x0f_11, size), None),
        };
        self.asm.encode(head, number(from), to.into(), immediate.unwrap_or_default());
    }

    /// Stores a register or a constant, rounded up to a [`Size`]. `to` gives the place, once the
    /// scratch register is free for it.
    #[inline]
    pub(super) fn store_value(&mut self, value: Operand, to: impl FnOnce(&mut Self) -> Mem) {
        let (ty, size) = (self.type_of(value), self.size_of(value));
        let small = self.function.as_bits(value).filter(|_| size != S128);
        if let Some(Ok(small)) = small.map(|bits| i32::try_from(ty.width().signed(bits))) {
            let to = to(self);
            return self.store_number(to.into(), small, size);
        }
        let from = value.preg().filter(|&reg| class_of(reg).is_some()).unwrap_or_else(|| {
            self.put(VECTOR_SCRATCH, value, size);
            VECTOR_SCRATCH
        });
        let to = to(self);
        self.store(to, from, size);
    }

    /// Copies exactly so many bytes, in straight code, through the vector scratch register.
    pub(super) fn copy_bytes(&mut self, to: Mem, from: Mem, bytes: u32) {
        let mut done = 0;
        for size in [S128, S64, S32, S16, S8] {
            while bytes - done >= size.bytes() {
                self.load(VECTOR_SCRATCH, from.plus(done), size);
                self.store(to.plus(done), VECTOR_SCRATCH, size);
                done += size.bytes();
            }
        }
    }

    /// The bytes of `value`, if no one instruction may move them to or from `pointer`.
    #[inline]
    fn odd_bytes(&mut self, pointer: Operand, value: Operand) -> Option<u32> {
        let bytes = self.type_of(value).width().bytes();
        let has_room = || match self.function.as_constant(pointer) {
            Some(Constant::Address(Base::Slot(slot), 0)) => {
                let slot = self.function.slots[slot];
                slot.kind == SlotKind::Spill && slot.size >= bytes.next_power_of_two()
            }
            _ => false,
        };
        let is_odd = !bytes.is_power_of_two() && !has_room();
        is_odd.then(|| self.count(Count::OddSizedAccess)).map(|()| bytes)
    }

    pub(super) fn load_instruction(&mut self, access: Access, def: Operand, pointer: Operand) {
        let (to, size) = (self.register(def), self.size_of(def));
        if access.order.is_some() && size == S128 {
            return self.load_pair_atomically(to, pointer);
        }
        let mut from = self.pointee(pointer);
        if let Some(bytes) = self.odd_bytes(pointer, def) {
            self.copy_bytes(RedZone::First.mem(), from, bytes);
            from = RedZone::First.mem();
        }
        self.load(to, from, size);
    }

    pub(super) fn store_instruction(&mut self, access: Access, pointer: Operand, value: Operand) {
        if access.order.is_some() && self.size_of(value) == S128 {
            self.atomic_update(Update::Exchange, None, &[pointer, value]);
        } else if let Some(bytes) = self.odd_bytes(pointer, value) {
            self.store_value(value, |_| RedZone::First.mem());
            let to = self.pointee(pointer);
            self.copy_bytes(to, RedZone::First.mem(), bytes);
        } else {
            self.store_value(value, |this| this.pointee(pointer));
            self.fence(access.order.unwrap_or(MemoryOrder::Relaxed));
        }
    }

    /// Extends the narrow integer in `reg` as `param` asks, to at least 32 bits.
    pub(super) fn extend(&mut self, reg: PReg, param: Param) {
        let Some(is_signed) = extension(param) else { return };
        self.count(Count::Extended);
        let is_signed = is_signed && !Fault::EmitZeroExtendsAll.is_on();
        let (bits, signed) = (param.ty.bits(), if is_signed { 8 } else { 0 });
        match bits {
            1 if !is_signed => self.asm.with_constant(Alu::And as u8, S32, reg, 1),
            8 => self.asm.op(Head { rm_is_byte: true, ..Head::plain(0x0f_b6 + signed) }, reg, reg),
            16 => self.asm.op(Head::plain(0x0f_b7 + signed), reg, reg),
            _ => {
                const SHL: u8 = 4;
                const SHR: u8 = 5;
                const SAR: u8 = 7;
                for digit in [SHL, if is_signed { SAR } else { SHR }] {
                    self.asm.encode(
                        Head::integer(0xc1, S64),
                        digit,
                        reg.into(),
                        Immediate::byte(64 - bits as u8),
                    );
                }
            }
        }
    }
}

/// Whether `param` is extended with its sign, if it is extended at all.
pub(super) fn extension(param: Param) -> Option<bool> {
    match (param.passing, param.ty.bits()) {
        (_, 32 | 64..) => None,
        (Passing::SignExtended, _) => Some(true),
        (Passing::ZeroExtended, _) => Some(false),
        _ => None,
    }
}
