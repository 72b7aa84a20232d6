//! The kinds of instruction, and the operands that each takes.

use crate::{Align, DebugVariable, Op, OpaqueRef, PadRef, SigRef, TargetOp, Type};
use strum::{EnumIter, EnumString, IntoStaticStr};

/// What an instruction does. Each variant's comment gives its operands as `defs = inputs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    /// `params... =`: the label that opens the entry block and defines the parameters.
    Params,
    /// `result = (value, predecessor)...`. A block's PHIs come first and act in parallel. A
    /// predecessor may be listed twice, with the same value.
    Phi,
    /// `exception: ptr, selector: i32 =`: the label that follows the PHIs of a block that is
    /// entered by unwinding, and in no other way.
    LandingPad(PadRef),
    /// `= value`: tells a debugger about a variable. It does not read its input, keeps nothing
    /// alive, and never changes the code around it.
    Debug(DebugVariable),

    /// `result = value`, both of one type.
    Copy,
    /// `result =`: every bit is undefined.
    ImplicitDef,
    /// `result = value`: undefined bits and poison become some fixed bits.
    Freeze,
    /// `result = inputs...`.
    Op(Op),
    /// `= condition: i1`: undefined behaviour unless the condition is 1.
    Assume,
    /// `=`: ends the program. Unlike undefined behaviour, a trap must be kept.
    Trap,

    /// `result = address`.
    Load(Access),
    /// `= address, value`. The spare bits of the last byte become undefined.
    Store(Access),
    /// `old = address, value`.
    AtomicUpdate(Update, Access),
    /// `old, exchanged: i1 = address, expected, new`.
    CompareExchange(Access),
    /// `=`.
    Fence(MemoryOrder),
    /// `= destination, source, length: i64`. The ranges may overlap.
    MemCopy {
        /// Whether it is an ordered event.
        volatile: bool,
    },
    /// `= destination, byte: i8, length: i64`.
    MemSet {
        /// Whether it is an ordered event.
        volatile: bool,
    },
    /// `address = size: i64`: a new stack object with undefined contents.
    Alloca(Align),
    /// `mark: ptr =`.
    StackSave,
    /// `= mark: ptr`: frees what `Alloca` has made since the mark.
    StackRestore,
    /// `= slot address`: the slot is usable again, with undefined contents.
    LifetimeStart,
    /// `= slot address`: the slot reads as undefined, and writing it is undefined behaviour.
    LifetimeEnd,
    /// `= list: ptr`: fills in the platform's `va_list`.
    VaStart,

    /// `results... = callee, arguments..., [pad], [clobbers]`. If the callee unwinds, control
    /// leaves for the pad and the results are not written; with no pad it leaves the function.
    Call(SigRef),
    /// `outputs... = inputs...`: inline assembly with an empty template. An output is the input
    /// that is tied to it, or else undefined.
    Asm(Effects),
    /// `outputs... = tested, mask, (one value for each output)..., labels...`: moves the values
    /// to the outputs, then leaves for the first label if `tested & mask` is not zero. The mask
    /// is a constant of the tested integer's type. The outputs hold on every edge.
    AsmGoto,
    /// `results... = values..., [blocks...], [clobbers]`: the results, and the block taken, are
    /// an unknown function of the name and the values.
    Opaque(OpaqueRef),
    /// The operands that the target description gives it.
    Target(TargetOp),

    /// `= target`.
    Jump,
    /// `= condition: i1, target`. If it is not taken, control goes on to the next instruction,
    /// which is a terminator too, or falls through to the next block.
    Branch(Sense),
    /// `rest = bits, target`: shifts an integer right by one, and is a `Branch` on the bit that
    /// falls out. It stands for the machine branches that define a value.
    ShiftBranch(Sense),
    /// `= selector, default, (constant, target)...`, with no constant given twice.
    Switch,
    /// `= index, targets...`. An index past the end is undefined behaviour.
    JumpTable,
    /// `= address, targets...`. Any address but a target's is undefined behaviour.
    IndirectJump,
    /// `= results...`.
    Return,
    /// `= exception: ptr, selector: i32`: goes on unwinding, in the caller.
    Resume,
    /// `=`: undefined behaviour.
    Unreachable,
}

/// Which value of its condition makes a branch be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sense {
    /// Taken on 1.
    If,
    /// Taken on 0.
    Unless,
}

impl Sense {
    /// The other sense.
    #[must_use]
    pub const fn inverted(self) -> Self {
        match self {
            Self::If => Self::Unless,
            Self::Unless => Self::If,
        }
    }
}

/// The ordering of an atomic access, as in C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the usual names")]
pub enum MemoryOrder {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// How an atomic update combines the old value with its input. Only `Exchange` takes a
/// pointer, and only `Exchange`, `FAdd` and `FSub` take a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "named as the operations are")]
pub enum Update {
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    FAdd,
    FSub,
}

/// How memory is read or written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// What the address is promised to be a multiple of.
    pub align: Align,
    /// Whether it is volatile.
    pub volatile: bool,
    /// Its ordering, if it is atomic.
    pub order: Option<MemoryOrder>,
}

impl Access {
    /// A plain access with the natural alignment of `ty`.
    pub const fn natural(ty: Type) -> Self {
        Self { align: Align::natural(ty), volatile: false, order: None }
    }

    /// Whether it is an ordered event, which may not be split, dropped or reordered.
    #[inline]
    pub const fn is_ordered(self) -> bool {
        self.volatile || self.order.is_some()
    }
}

bitflags::bitflags! {
    /// What an instruction may do besides defining its results.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u8 {
        /// It reads memory.
        const READS = 1;
        /// It writes memory.
        const WRITES = 1 << 1;
        /// It must run exactly as often as written, and in order with others like it.
        const ORDERED = 1 << 2;
        /// It may not be duplicated.
        const UNIQUE = 1 << 3;
        /// It calls a function.
        const CALLS = 1 << 4;
        /// It belongs to the run of branches that ends its block.
        const TERMINATOR = 1 << 5;
        /// Control never reaches the next instruction. Only a terminator has this.
        const BARRIER = 1 << 6;
    }
}

/// All that is known of an opaque instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OpaqueInfo {
    /// Instructions with one name compute one function.
    pub name: Box<str>,
    /// What it may do.
    pub effects: Effects,
}

impl Opcode {
    /// Whether it is one of the labels that nothing but PHIs may stand before.
    #[inline]
    pub const fn is_label(self) -> bool {
        matches!(self, Self::Params | Self::LandingPad(_))
    }

    /// Whether it is a debug marker.
    #[inline]
    pub const fn is_debug(self) -> bool {
        matches!(self, Self::Debug(_))
    }
}
