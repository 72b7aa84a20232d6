//! The prologue and epilogue, and the instructions that deal in the stack.

use super::assembler::Mem;
use super::opcodes::{Alu, LEA, NEG, POP, PUSH, RETURN, TEST, UNARY};
use super::staging::{CHUNK, OwnArea, RedZone, SAVED_VECTORS};
use super::{Count, Emitter};
use crate::passes::frame::MAX_BYTES;
use crate::{Fault, Unsupported};
use phizz_ir::{Align, Function, Operand, PReg};
use phizz_x64::Cond;
use phizz_x64::Size::{S32, S64};
use phizz_x64::abi::{Assignment, STACK_ALIGN};
use phizz_x64::code::Unwind;
use phizz_x64::encoding::Head;
use phizz_x64::registers::{CALLEE_SAVED, FrameNeeds, RAX, RBP, RBX, RSP, SCRATCH};
use smallvec::SmallVec;

const WORD: u32 = 8;
/// The stack grows by at most this much between two accesses, so that it cannot skip a guard page.
const PAGE: u32 = 4096;

/// The distances within a function's frame.
pub(super) struct Stack {
    needs: FrameNeeds,
    /// The bytes that the return address and the saved registers take.
    pushed: u32,
    /// How far the prologue then moves the stack pointer, before any realignment.
    allocated: u32,
    /// The size of the outgoing area, above which the function's own starts.
    outgoing: u32,
    pub own: OwnArea,
}

impl Stack {
    pub fn new(function: &Function, assignment: &Assignment) -> Result<Self, Unsupported> {
        let (frame, own) = (&function.frame, OwnArea::new(function.signature(), assignment));
        let needs =
            FrameNeeds { is_realigned: frame.align > STACK_ALIGN, ..FrameNeeds::of(function) };
        let has_pointers = needs.pointers().is_empty()
            || frame.saved.first() == Some(&RBP)
                && needs.pointers().iter().all(|reg| frame.saved.contains(reg));
        let saves_registers =
            frame.saved.iter().all(|&reg| super::moves::is_general(reg) && reg != RSP);
        let is_small = u64::from(frame.size) + frame.align.bytes() <= MAX_BYTES;
        if !(has_pointers
            && saves_registers
            && is_small
            && (own.size..=frame.size).contains(&frame.reserved))
        {
            return Err(Unsupported("a frame that does not suit the function".into()));
        }
        let pushed = WORD * (1 + frame.saved.len() as u32);
        let wanted = if Fault::EmitMisalignsStack.is_on() { Align::BYTE } else { frame.align };
        let allocated =
            (pushed + frame.size).next_multiple_of(wanted.bytes().clamp(8, 16) as u32) - pushed;
        Ok(Self { needs, pushed, allocated, outgoing: frame.reserved - own.size, own })
    }

    fn has_frame_pointer(&self) -> bool {
        !self.needs.pointers().is_empty()
    }

    /// From the frame pointer to the last saved register.
    fn last_saved(&self) -> i32 {
        2 * WORD as i32 - self.pushed as i32
    }

    /// The memory at this offset of the [`Frame`](phizz_ir::Frame).
    #[inline]
    pub fn in_frame(&self, offset: i32) -> Mem {
        match (self.needs.is_dynamic, self.needs.is_realigned) {
            (false, _) => Mem::at(RSP, offset),
            (true, false) => Mem::at(RBP, self.last_saved() - self.allocated as i32 + offset),
            (true, true) => Mem::at(RBX, offset),
        }
    }

    pub fn in_own_area(&self, offset: u32) -> Mem {
        self.in_frame((self.outgoing + offset) as i32)
    }

    /// The first of the caller's stack arguments.
    pub fn arguments(&self) -> Mem {
        match self.has_frame_pointer() {
            true => Mem::at(RBP, 2 * WORD as i32),
            false => Mem::at(RSP, (self.allocated + self.pushed) as i32),
        }
    }

    /// How the body finds the caller's frame.
    fn anchor(&self) -> Unwind {
        match self.has_frame_pointer() {
            true => Unwind::Anchor(RBP, 2 * WORD),
            false => Unwind::Anchor(RSP, self.allocated + self.pushed),
        }
    }
}

impl Emitter<'_> {
    fn note(&mut self, change: Unwind) {
        self.unwinding.push((self.asm.mark(), change));
    }

    /// Notes that the stack pointer is so far below the anchor, unless a frame pointer says where that is.
    fn note_depth(&mut self, depth: u32) {
        if !self.stack.has_frame_pointer() {
            self.note(Unwind::Anchor(RSP, depth));
        }
    }

    pub(super) fn prologue(&mut self) {
        let frame = &self.function.frame;
        let Stack { needs, pushed, allocated, .. } = self.stack;
        for (depth, &reg) in (2..).map(|words| WORD * words).zip(&frame.saved) {
            self.asm.short_form(PUSH, reg);
            let is_frame_pointer = reg == RBP && self.stack.has_frame_pointer();
            if is_frame_pointer {
                self.note(Unwind::Anchor(RSP, depth));
            }
            self.note_depth(depth);
            if CALLEE_SAVED.contains(&reg) && !(reg == RBX && Fault::EmitHidesSavedRegister.is_on())
            {
                self.note(Unwind::Saved(reg, depth));
            }
            if is_frame_pointer {
                self.move_register(RBP, RSP, S64);
                self.note(self.stack.anchor());
            }
        }
        let slack = if needs.is_realigned { frame.align.bytes() as u32 } else { 0 };
        if allocated + slack >= PAGE {
            self.asm.op(LEA, SCRATCH, Mem::at(RSP, -(allocated as i32)));
            self.round_down(SCRATCH, frame.align);
            if !self.stack.has_frame_pointer() {
                self.note(Unwind::Anchor(SCRATCH, pushed + allocated));
            }
            self.count(Count::Probed);
            self.descend_to_scratch();
        } else {
            if allocated != 0 {
                self.asm.with_constant(Alu::Sub as u8, S64, RSP, allocated as i32);
            }
            self.round_down(RSP, frame.align);
        }
        if allocated != 0 {
            self.note_depth(pushed + allocated);
        }
        if needs.is_dynamic && needs.is_realigned {
            self.move_register(RBX, RSP, S64);
        }
    }

    /// Aligns `reg`, if that takes more than the stack has anyway.
    fn round_down(&mut self, reg: PReg, align: Align) {
        if align > STACK_ALIGN && !Fault::EmitSkipsRealignment.is_on() {
            self.asm.with_constant(Alu::And as u8, S64, reg, -(align.bytes() as i32));
        }
    }

    /// Moves the stack pointer down to the scratch register, and touches each page on the way.
    fn descend_to_scratch(&mut self) {
        let again = self.asm.label();
        self.asm.op(TEST, RAX, Mem::at(RSP, 0));
        self.asm.with_constant(Alu::Sub as u8, S64, RSP, PAGE as i32);
        self.asm.op(Alu::Cmp.head(S64), RSP, SCRATCH);
        self.asm.jump(Some(Cond::A), again);
        self.move_register(RSP, SCRATCH, S64);
        self.asm.op(TEST, RAX, Mem::at(RSP, 0));
    }

    pub(super) fn epilogue(&mut self) {
        let (Stack { pushed, allocated, .. }, notes) = (&self.stack, self.unwinding.len());
        let (pushed, allocated) = (*pushed, *allocated);
        if self.stack.has_frame_pointer() {
            self.asm.op(LEA, RSP, Mem::at(RBP, self.stack.last_saved()));
        } else if allocated != 0 {
            self.asm.with_constant(Alu::Add as u8, S64, RSP, allocated as i32);
            self.note_depth(pushed);
        }
        let mut saved = SmallVec::<[PReg; 16]>::from_slice(&self.function.frame.saved);
        if Fault::EmitPopsInPushOrder.is_on() {
            saved.reverse();
        }
        while let Some(reg) = saved.pop() {
            self.asm.short_form(POP, reg);
            match saved.len() as u32 {
                0 => self.note(Unwind::Anchor(RSP, WORD)),
                left => self.note_depth(WORD * (1 + left)),
            }
        }
        self.asm.raw(&[RETURN]);
        let is_last = self.function.next_block(self.function.block_of(self.inst)).is_none();
        if self.unwinding.len() != notes && !is_last {
            self.note(self.stack.anchor());
        }
    }

    /// The new object starts where the outgoing area did, and that area moves below it.
    pub(super) fn alloca(&mut self, align: Align, def: Operand, size: Operand) {
        if align.bytes() > MAX_BYTES {
            return self.unsupported("so large an alignment");
        }
        self.count(Count::Alloca);
        let (object, outgoing) = (self.general_register(def), self.stack.outgoing as i32);
        self.put(object, size, S64);
        self.asm.unary(Head::integer(UNARY, S64), NEG, object);
        self.asm.op(LEA, object, Mem::indexed(RSP, object, 0, outgoing));
        self.asm.with_constant(
            Alu::And as u8,
            S64,
            object,
            -(align.max(STACK_ALIGN).bytes() as i32),
        );
        self.asm.op(LEA, SCRATCH, Mem::at(object, -outgoing));
        self.round_down(SCRATCH, self.function.frame.align);
        self.descend_to_scratch();
    }

    pub(super) fn save_stack(&mut self, def: Operand) {
        let to = self.register(def);
        self.move_register(to, RSP, S64);
    }

    pub(super) fn restore_stack(&mut self, mark: Operand) {
        self.put(RSP, mark, S64);
    }

    /// A `va_list` holds the offsets of the next general and vector register in the saved ones,
    /// the address of the next stack argument, and that of the saved registers.
    pub(super) fn va_start(&mut self, list: Operand) {
        let (own, draft) = (self.own, RedZone::First.mem());
        let offsets = [
            WORD * u32::from(own.general_registers),
            SAVED_VECTORS + CHUNK * u32::from(own.vector_registers),
        ];
        for (at, offset) in [0, 4].into_iter().zip(offsets) {
            self.store_number(draft.plus(at).into(), offset as i32, S32);
        }
        let areas = [
            self.stack.arguments().plus(own.stack_bytes),
            self.stack.in_own_area(self.stack.own.registers),
        ];
        for (at, area) in [8, 16].into_iter().zip(areas) {
            self.asm.op(LEA, SCRATCH, area);
            self.store(draft.plus(at), SCRATCH, S64);
        }
        let list = self.pointee(list);
        // Copied in the pieces that were written, so that the loads need not wait for the stores.
        for (at, bytes) in [(0, 4), (4, 4), (8, 8), (16, 8)] {
            self.copy_bytes(list.plus(at), draft.plus(at), bytes);
        }
    }
}
