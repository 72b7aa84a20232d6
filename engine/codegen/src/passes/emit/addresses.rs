//! Reaching slots, symbols and blocks from position-independent code.

use super::assembler::Mem;
use super::opcodes::{Alu, DIRECT_CALL, LEA, LOAD, THREAD_SEGMENT};
use super::staging::RedZone;
use super::{Count, Emitter, label_of};
use phizz_ir::{Base, Constant, Definition, Linkage, Operand, PReg, Symbol, Visibility};
use phizz_x64::code::{Reach, Referent};
use phizz_x64::encoding::Head;
use phizz_x64::registers::{RAX, RCX, RSP, SCRATCH};
use phizz_x64::routines::THREAD_ADDRESS;
use phizz_x64::{Address, Size};

/// The largest offset that is added to a slot or a symbol within a displacement. What is left of
/// the 32 bits is for the distance to the object.
const NEAR: u64 = 1 << 24;
const LOAD_WORD: Head = Head::integer(LOAD, Size::S64);

fn near(offset: i64) -> Option<i32> {
    (offset.unsigned_abs() <= NEAR).then_some(offset as i32)
}

impl Emitter<'_> {
    /// How to find the address of `symbol`. Only one that no other image can replace is reached
    /// directly, so that any object links into a shared library. In an executable, the linker
    /// turns the load from the offset table into a `lea`.
    fn reach(&self, symbol: Symbol) -> Reach {
        let info = &self.symbols[symbol];
        let definition = match info.definition {
            Definition::Alias(other, _) => &self.symbols[other].definition,
            ref own => own,
        };
        match info.linkage {
            _ if matches!(definition, Definition::Variable(variable) if variable.thread_local) => {
                if self.has_static_tls {
                    Reach::ThreadTable
                } else {
                    Reach::ThreadDescriptor
                }
            }
            Linkage::Internal | Linkage::Private => Reach::Direct,
            Linkage::ExternWeak => Reach::Table,
            _ if info.visibility == Visibility::Hidden => Reach::Direct,
            _ if info.dso_local && self.trusts_dso_local => Reach::Direct,
            _ => Reach::Table,
        }
    }

    /// The operand for `anchor + offset`, if it needs no register to be set up.
    fn direct(&self, anchor: Base, offset: i64) -> Option<Mem> {
        let offset = near(offset)?;
        match anchor {
            Base::Slot(slot) => {
                let start = self.function.frame.offsets[slot].expect("a slot in use has a place");
                Some(self.stack.in_frame(start as i32 + offset))
            }
            Base::Symbol(symbol) if self.reach(symbol) != Reach::Direct => None,
            Base::Block(owner, _) if owner == self.function.symbol => None,
            _ => Some(Mem::Outside(Referent::Module(anchor), Reach::Direct, offset)),
        }
    }

    /// The operand for any address. It may set up the scratch register.
    #[inline]
    pub(super) fn memory(&mut self, address: Address) -> Mem {
        let Address { base, index, shift, anchor, offset } = address;
        let [base, index] = [base, index].map(|reg| reg.map(|reg| self.general_register(reg)));
        if index == Some(RSP) {
            self.refuse("the stack pointer as an index");
        }
        let shift = shift & 3;
        let fixed = match anchor {
            None => match i32::try_from(offset) {
                Ok(offset) => return Mem::Registers { base, index, shift, offset },
                Err(_) => None,
            },
            Some(anchor) => self.direct(anchor, offset),
        };
        match (fixed, base, index) {
            (Some(mem), None, None) => return mem,
            (Some(Mem::Registers { base: Some(frame), offset, .. }), Some(only), None) => {
                return Mem::indexed(frame, only, 0, offset);
            }
            (Some(Mem::Registers { base: Some(frame), offset, .. }), None, Some(index)) => {
                return Mem::indexed(frame, index, shift, offset);
            }
            _ => self.count(Count::ScratchAddress),
        }
        let (now, later) = near(offset).map_or((offset, 0), |offset| (0, offset));
        match anchor {
            Some(anchor) => self.load_address(SCRATCH, anchor, now),
            None => self.load_number(SCRATCH, now as u64),
        }
        match (base, index) {
            (Some(base), None) => Mem::indexed(base, SCRATCH, 0, later),
            (Some(base), Some(index)) => {
                self.asm.op(LEA, SCRATCH, Mem::indexed(base, SCRATCH, 0, 0));
                Mem::indexed(SCRATCH, index, shift, later)
            }
            (None, _) => Mem::Registers { base: Some(SCRATCH), index, shift, offset: later },
        }
    }

    /// The memory that `pointer`, a register or a constant, points to. Small offsets can be added.
    #[inline]
    pub(super) fn pointee(&mut self, pointer: Operand) -> Mem {
        match self.function.as_constant(pointer) {
            Some(Constant::Address(anchor, offset)) => {
                self.memory(Address { anchor: Some(anchor), offset, ..Address::default() })
            }
            _ => Mem::at(self.in_general_register(pointer), 0),
        }
    }

    /// Sets the general register `to`, and changes nothing else that is live.
    pub(super) fn load_address(&mut self, to: PReg, anchor: Base, offset: i64) {
        if let Some(mem) = self.direct(anchor, offset) {
            return self.asm.op(LEA, to, mem);
        }
        match (anchor, self.direct(anchor, 0)) {
            (_, Some(mem)) => self.asm.op(LEA, to, mem),
            (Base::Block(_, block), None) => self.asm.op(LEA, to, Mem::Label(label_of(block))),
            (Base::Slot(_), None) => unreachable!("a slot is always in reach"),
            (Base::Symbol(symbol), None) if self.reach(symbol) == Reach::ThreadDescriptor => {
                self.ask_descriptor(to, anchor);
            }
            (Base::Symbol(symbol), None) => {
                let reach = self.reach(symbol);
                self.asm.op(LOAD_WORD, to, Mem::Outside(Referent::Module(anchor), reach, 0));
                match reach {
                    Reach::ThreadTable => self.add_thread_pointer(to),
                    _ => self.count(Count::ThroughOffsetTable),
                }
            }
        }
        match i32::try_from(offset) {
            Ok(0) => {}
            Ok(offset) => self.asm.op(LEA, to, Mem::at(to, offset)),
            Err(_) => {
                self.add_keeping_flags(to, |this, other| this.load_number(other, offset as u64))
            }
        }
    }

    /// The return address goes in the upper half of the place of the borrowed register.
    fn ask_descriptor(&mut self, to: PReg, variable: Base) {
        self.count(Count::ThreadLocal);
        if to != RAX {
            self.store(RedZone::Borrowed.mem(), RAX, Size::S64);
        }
        self.asm.op(LEA, RAX, Mem::Outside(Referent::Module(variable), Reach::ThreadDescriptor, 0));
        self.asm.raw(&[DIRECT_CALL]);
        self.asm.reference(Referent::Runtime(THREAD_ADDRESS), Reach::Call, 0);
        if to != RAX {
            self.move_register(to, RAX, Size::S64);
            self.load(RAX, RedZone::Borrowed.mem(), Size::S64);
        }
    }

    fn add_thread_pointer(&mut self, to: PReg) {
        self.count(Count::ThreadLocal);
        if self.may_change_flags() {
            self.asm.raw(&[THREAD_SEGMENT]);
            self.asm.op(Alu::Add.head(Size::S64), to, Mem::absolute(0));
        } else {
            self.add_keeping_flags(to, |this, other| this.load_from_thread(other, 0));
        }
    }

    /// Loads the word at `offset` in the thread's control block.
    pub(super) fn load_from_thread(&mut self, to: PReg, offset: i32) {
        self.asm.raw(&[THREAD_SEGMENT]);
        self.asm.op(LOAD_WORD, to, Mem::absolute(offset));
    }

    /// Adds what `load` puts in a borrowed register.
    fn add_keeping_flags(&mut self, to: PReg, load: impl FnOnce(&mut Self, PReg)) {
        let borrowed = if to == RAX { RCX } else { RAX };
        self.store(RedZone::Borrowed.mem(), borrowed, Size::S64);
        load(self, borrowed);
        self.asm.op(LEA, to, Mem::indexed(to, borrowed, 0, 0));
        self.load(borrowed, RedZone::Borrowed.mem(), Size::S64);
    }
}
