//! The registers, their classes, and what calls and frames do to them.

use crate::abi::{Assignment, STACK_ALIGN};
use phizz_ir::target::{ClassInfo, ClobberInfo, Target};
use phizz_ir::{
    Bank, Class, ClobberSet, Convention, EntityRef, Function, Opcode, Operand, OperandKind, PReg,
    Passing, Signature, Type, Width,
};
use smallvec::SmallVec;

/// The general registers' names, in the order of their encodings.
const GENERAL_NAMES: [&str; 16] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];

macro_rules! general_registers {
    ($($name:ident = $number:literal),*) => {$(
        #[doc = concat!("The general register with the encoding ", $number, ".")]
        pub const $name: PReg = PReg::from_u16($number);
    )*};
}

general_registers! {
    RAX = 0, RCX = 1, RDX = 2, RBX = 3, RSP = 4, RBP = 5, RSI = 6, RDI = 7,
    R8 = 8, R9 = 9, R10 = 10, R11 = 11, R12 = 12, R13 = 13, R14 = 14, R15 = 15
}

const FIRST_XMM: u16 = 16;
const FIRST_CELL: u16 = 35;

/// The status flags, as a value of the type [`FLAGS_TYPE`].
pub const FLAGS: PReg = PReg::from_u16(32);
/// Reads as zero. It is the missing base or index of an address.
pub const NONE: PReg = PReg::from_u16(33);
/// Reads as the stack protector's value.
pub const GUARD: PReg = PReg::from_u16(34);
/// The general register that only the emitter uses.
pub const SCRATCH: PReg = R11;
/// The vector register that only the emitter uses.
pub const VECTOR_SCRATCH: PReg = xmm(15);
/// How many values of one call may travel outside registers of their own.
pub const CELLS: usize = 256;

/// One bit for each [`Flag`].
pub const FLAGS_TYPE: Type = Type::int(5);

/// A status flag, numbered by its bit in [`FLAGS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
#[expect(missing_docs, reason = "the usual names")]
pub enum Flag {
    Carry,
    Zero,
    Sign,
    Overflow,
    Parity,
}

/// The bank of the class [`GPR`].
pub const GENERAL: Bank = Bank::from_index(0);
/// The bank of the class [`XMM`].
pub const FLOAT: Bank = Bank::from_index(1);
/// The general registers.
pub const GPR: Class = Class::from_index(0);
/// The vector registers.
pub const XMM: Class = Class::from_index(1);
/// All that a call destroys.
pub const CALL_CLOBBERS: ClobberSet = ClobberSet::from_index(0);
/// The operand that ends a call.
pub const CLOBBERS: Operand = Operand::new(OperandKind::Clobbers(CALL_CLOBBERS));

/// The registers that a callee must give back unchanged.
pub const CALLEE_SAVED: [PReg; 6] = [RBX, R12, R13, R14, R15, RBP];
/// The general registers that a call destroys. Those with the shortest encodings come first.
pub const CALLER_SAVED: [PReg; 8] = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10];

/// The vector register with this number, from 0 to 15.
pub const fn xmm(number: u8) -> PReg {
    PReg::from_u16(FIRST_XMM + number as u16)
}

/// The cell with this number, if there are so many.
pub fn cell(number: usize) -> Option<PReg> {
    (number < CELLS).then(|| PReg::new(usize::from(FIRST_CELL) + number))
}

/// The number of `reg`, if it is a cell.
#[inline]
pub fn cell_number(reg: PReg) -> Option<usize> {
    reg.index().checked_sub(FIRST_CELL.into())
}

/// The class that `reg` would be in, were it not reserved. Flags and cells have none.
#[inline]
pub fn class_of(reg: PReg) -> Option<Class> {
    match reg.index() {
        0..16 => Some(GPR),
        16..32 => Some(XMM),
        _ => None,
    }
}

/// The class in which a value of type `ty` lives unless there is a reason to move it.
#[inline]
pub const fn natural_class(ty: Type) -> Class {
    if ty.is_float() || ty.bits() > 64 { XMM } else { GPR }
}

/// The number that encodes a general or vector register.
#[inline]
pub fn number(reg: PReg) -> u8 {
    debug_assert!(class_of(reg).is_some(), "{reg:?} has no encoding");
    reg.index() as u8 & 15
}

/// The registers that a function with this convention must give back, results aside.
pub fn preserved_by(convention: Convention) -> impl Iterator<Item = PReg> {
    let most = if convention == Convention::PreserveMost { &CALLER_SAVED[..] } else { &[] };
    CALLEE_SAVED.into_iter().chain(most.iter().copied())
}

/// What stops a function from finding all of its frame at known distances from `rsp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameNeeds {
    /// The body moves the stack pointer.
    pub is_dynamic: bool,
    /// The prologue rounds the stack pointer down by an unknown amount.
    pub is_realigned: bool,
}

impl FrameNeeds {
    /// The needs of `function`. Allocation does not change them.
    pub fn of(function: &Function) -> Self {
        let is_realigned = function.slots.values().any(|slot| slot.align > STACK_ALIGN);
        let is_aligned_call = |signature: &Signature| {
            signature.params.iter().any(|param| matches!(param.passing, Passing::ByValue { .. }))
                && Assignment::of(signature).is_ok_and(|call| call.align > STACK_ALIGN)
        };
        let makes_aligned_call = function.signatures().values().any(is_aligned_call)
            && function.all_insts().any(|inst| {
 matches!(function.opcode(inst), Opcode::Call(own) if is_aligned_call(&function[own])) });
        let moves_stack = |opcode| matches!(opcode, Opcode::Alloca(_) | Opcode::StackRestore);
        let is_dynamic = function.find_insts(moves_stack).next().is_some();
        Self { is_dynamic, is_realigned: is_realigned || makes_aligned_call }
    }

    /// The registers that point into the frame: `rbp` above any realignment, and `rbx` below it.
    pub const fn pointers(self) -> &'static [PReg] {
        match (self.is_dynamic, self.is_realigned) {
            (false, false) => &[],
            (true, true) => &[RBP, RBX],
            _ => &[RBP],
        }
    }

    /// The registers of `class` that such a function may use, in the order in which to try them.
    pub fn allocatable(self, class: Class) -> SmallVec<[PReg; 16]> {
        members(class).into_iter().filter(|reg| !self.pointers().contains(reg)).collect()
    }
}

fn members(class: Class) -> SmallVec<[PReg; 16]> {
    if class == GPR {
        CALLER_SAVED.into_iter().chain(CALLEE_SAVED).collect()
    } else {
        (0..15).map(xmm).collect()
    }
}

/// The target without its instructions.
pub(crate) fn describe() -> Target {
    let mut target = Target { name: "x64".into(), ..Target::default() };
    let word = Type::I64.width();
    let general = GENERAL_NAMES.map(|name| (name.to_owned(), word));
    let vectors = (0..16).map(|number| (format!("xmm{number}"), Width::MAX));
    let special = [("flags", FLAGS_TYPE.width()), ("none", word), ("guard", word)];
    let special = special.map(|(name, width)| (name.to_owned(), width));
    let cells = (0..CELLS).map(|number| (format!("cell{number}"), Width::MAX));
    for (name, width) in general.into_iter().chain(vectors).chain(special).chain(cells) {
        let reg = target.add_register(&name, width);
        target.registers[reg].reserved =
            reg > FLAGS || [RSP, SCRATCH, VECTOR_SCRATCH].contains(&reg);
    }
    target.registers[NONE].constant = Some(0);

    for (class, name, bank, width) in
        [(GPR, "gpr", "general", word), (XMM, "xmm", "float", Width::MAX)]
    {
        let (bank, registers) = (target.banks.push(bank.into()), members(class).into_vec());
        target.classes.push(ClassInfo { name: name.into(), bank, width, registers });
    }
    let registers = CALLER_SAVED.into_iter().chain(members(XMM)).chain([FLAGS]).collect();
    target.clobber_sets.push(ClobberInfo { name: "call".into(), registers });
    target.callee_saved = CALLEE_SAVED.into();
    target
}
