//! Atomic operations. Their operands have no constraints, so a sequence that needs particular
//! registers borrows them, and finds its inputs in the red zone.

use super::assembler::Mem;
use super::moves::is_general;
use super::opcodes::{Alu, LOCK, NEG, NOT, UNARY};
use super::staging::RedZone;
use super::{Count, Emitter};
use phizz_ir::{MemoryOrder, Operand, PReg, Update};
use phizz_x64::Cond;
use phizz_x64::Size::{self, S8, S32, S64, S128};
use phizz_x64::encoding::Head;
use phizz_x64::registers::{RAX, RBX, RCX, RDX, SCRATCH, VECTOR_SCRATCH};

/// The memory that a sequence works on.
const TARGET: Mem = Mem::at(SCRATCH, 0);

/// The registers of `cmpxchg` for one half of a value.
#[derive(Clone, Copy)]
struct Half {
    old: PReg,
    new: PReg,
    offset: u32,
}

fn halves(size: Size) -> &'static [Half] {
    match size {
        S128 => &[Half { old: RAX, new: RBX, offset: 0 }, Half { old: RDX, new: RCX, offset: 8 }],
        _ => &[Half { old: RAX, new: RCX, offset: 0 }],
    }
}

impl Emitter<'_> {
    /// Only a load after a store can be seen out of order, and any locked instruction stops that.
    pub(super) fn fence(&mut self, order: MemoryOrder) {
        if order == MemoryOrder::SeqCst {
            self.asm.raw(&[LOCK]);
            self.asm.with_constant(Alu::Or as u8, S32, RedZone::Saved.mem(), 0);
        }
    }

    /// Runs `body` with the registers of [`halves`] free and `pointer` in the scratch register.
    /// What it leaves in the `old` registers goes to the vector scratch register.
    fn borrowing(&mut self, size: Size, pointer: Operand, body: impl FnOnce(&mut Self)) {
        self.put(SCRATCH, pointer, S64);
        let borrowed = || {
            let places = (0..).map(|index| RedZone::Saved.mem().plus(8 * index));
            halves(size).iter().flat_map(|half| [half.old, half.new]).zip(places)
        };
        borrowed().for_each(|(reg, place)| self.store(place, reg, S64));
        body(self);
        match size {
            S128 => self.join_halves(VECTOR_SCRATCH, RAX, RDX),
            _ => self.move_register(VECTOR_SCRATCH, RAX, S64),
        }
        borrowed().for_each(|(reg, place)| self.load(reg, place, S64));
    }

    fn exchange_if_unchanged(&mut self, size: Size) {
        self.asm.raw(&[LOCK]);
        match size {
            S128 => self.asm.unary(Head::plain(0x0f_c7).wide(), 1, TARGET), // cmpxchg16b
            _ => self.asm.op(Head::integer(0x0f_b1, size), RCX, TARGET),    // cmpxchg
        }
    }

    pub(super) fn compare_exchange(&mut self, defs: &[Operand], inputs: &[Operand]) {
        let (size, expected, new) =
            (self.size_of(defs[0]), RedZone::First.mem(), RedZone::Second.mem());
        self.store_value(inputs[1], |_| expected);
        self.store_value(inputs[2], |_| new);
        self.borrowing(size, inputs[0], |this| {
            for half in halves(size) {
                this.load(half.old, expected.plus(half.offset), size.min(S64));
                this.load(half.new, new.plus(half.offset), size.min(S64));
            }
            this.exchange_if_unchanged(size);
        });
        self.asm.unary(Head::plain(0x0f_90 + Cond::E as u32), 0, SCRATCH); // sete
        let (old, exchanged) = (self.register(defs[0]), self.register(defs[1]));
        self.move_register(old, VECTOR_SCRATCH, size);
        self.move_register(exchanged, SCRATCH, S8);
    }

    /// Exchanging a value for itself is the only way to read 16 bytes at once.
    pub(super) fn load_pair_atomically(&mut self, to: PReg, pointer: Operand) {
        self.borrowing(S128, pointer, |this| {
            halves(S128).iter().for_each(|half| this.move_register(half.new, half.old, S64));
            this.exchange_if_unchanged(S128);
        });
        self.move_register(to, VECTOR_SCRATCH, S128);
    }

    pub(super) fn atomic_update(
        &mut self,
        update: Update,
        def: Option<Operand>,
        inputs: &[Operand],
    ) {
        let (to, size) = (def.map(|def| self.register(def)), self.size_of(inputs[1]));
        if let (Some(to), Update::Exchange | Update::Add | Update::Sub) =
            (to.filter(|&to| is_general(to)), update)
        {
            return self.update_in_place(update, to, inputs);
        }
        self.count(Count::AtomicLoop);
        self.store_value(inputs[1], |_| RedZone::First.mem());
        self.borrowing(size, inputs[0], |this| {
            halves(size)
                .iter()
                .for_each(|half| this.load(half.old, TARGET.plus(half.offset), size.min(S64)));
            let again = this.asm.label();
            this.compute_update(update, size);
            this.exchange_if_unchanged(size);
            this.asm.jump(Some(Cond::Ne), again);
        });
        if let Some(to) = to {
            self.move_register(to, VECTOR_SCRATCH, size);
        }
    }

    fn update_in_place(&mut self, update: Update, to: PReg, inputs: &[Operand]) {
        let size = self.size_of(inputs[1]);
        self.count(Count::AtomicInPlace);
        self.put(SCRATCH, inputs[0], S64);
        self.put(to, inputs[1], size);
        if update == Update::Exchange {
            return self.asm.op(Head::integer(0x87, size), to, TARGET); // xchg
        } else if update == Update::Sub {
            self.asm.unary(Head::integer(UNARY, size), NEG, to);
        }
        self.asm.raw(&[LOCK]);
        self.asm.op(Head::integer(0x0f_c1, size), to, TARGET); // xadd
    }

    /// Sets the `new` registers from the `old` ones and the staged input.
    fn compute_update(&mut self, update: Update, size: Size) {
        let (halves, part, input) = (halves(size), size.min(S64), RedZone::First.mem());
        let copy_old = |this: &mut Self| {
            halves.iter().for_each(|half| this.move_register(half.new, half.old, S64))
        };
        let apply = |this: &mut Self, ops: [Alu; 2]| {
            copy_old(this);
            for (half, op) in halves.iter().zip(ops) {
                this.asm.op(op.head(part), half.new, input.plus(half.offset));
            }
        };
        let take_input_if = |this: &mut Self, cond: Cond| {
            apply(this, [Alu::Sub, Alu::Sbb]);
            copy_old(this);
            for half in halves {
                let cmov = Head::integer(0x0f_40 + cond as u32, part.max(S32));
                this.asm.op(cmov, half.new, input.plus(half.offset));
            }
        };
        match update {
            Update::Exchange => {
                halves.iter().for_each(|half| self.load(half.new, input.plus(half.offset), part))
            }
            Update::Add => apply(self, [Alu::Add, Alu::Adc]),
            Update::Sub => apply(self, [Alu::Sub, Alu::Sbb]),
            Update::And => apply(self, [Alu::And; 2]),
            Update::Or => apply(self, [Alu::Or; 2]),
            Update::Xor => apply(self, [Alu::Xor; 2]),
            Update::Nand => {
                apply(self, [Alu::And; 2]);
                halves
                    .iter()
                    .for_each(|half| self.asm.unary(Head::integer(UNARY, part), NOT, half.new));
            }
            Update::UMin => take_input_if(self, Cond::Ae),
            Update::UMax => take_input_if(self, Cond::B),
            Update::SMin => take_input_if(self, Cond::Ge),
            Update::SMax => take_input_if(self, Cond::L),
            Update::FAdd | Update::FSub => {
                let opcode = if update == Update::FAdd { 0x0f_58 } else { 0x0f_5c };
                self.move_register(VECTOR_SCRATCH, RAX, S64);
                self.asm.op(Head::scalar(opcode, size), VECTOR_SCRATCH, input);
                self.move_register(RCX, VECTOR_SCRATCH, S64);
            }
        }
    }
}
