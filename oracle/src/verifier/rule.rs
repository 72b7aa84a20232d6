//! The rules that a function must keep.

use strum::{Display, EnumIter, EnumMessage, EnumString, IntoStaticStr};

/// One rule of the verifier. Its name, such as `phi-missing`, is stable.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Display,
    EnumIter,
    EnumMessage,
    EnumString,
    IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    /// Every handle names something that exists.
    Handle,
    /// Code with a physical register, bank, class or target instruction has a target.
    MissingTarget,
    /// A signature's attributes suit their types, and its lanes make whole vectors.
    Signature,
    /// A body belongs to a function symbol with the same signature, and is its only one.
    Body,
    /// An alias names a symbol that is not an alias.
    Alias,
    /// An initializer fits its variable, and its relocations are in order and do not overlap.
    Initializer,

    /// An instruction has the number and kinds of operand that its opcode takes.
    OperandShape,
    /// Operands have the types that the opcode or the signature asks for.
    OperandType,
    /// Flags and constraints stand only on operands where they have a meaning.
    OperandFlag,
    /// A constant has no bit set above its width.
    Constant,
    /// A part lies within a virtual register, and a type fits its physical register.
    Part,
    /// An instruction writes no bit twice.
    OverlappingDefs,
    /// An atomic access has an ordering that suits it, and a width of 8, 16, 32, 64 or 128 bits.
    Atomic,
    /// Only a terminator is a barrier, and inline assembly is neither.
    Effects,
    /// `va_start` stands only in a variadic function.
    Variadic,
    /// A switch lists no constant twice.
    DuplicateCase,

    /// The first block opens with the only parameter label, and has no predecessors.
    Entry,
    /// A block holds PHIs, a label, a body and terminators in that order, and nothing after a barrier.
    BlockOrder,
    /// At most one instruction leaves a block before its terminators.
    EarlyExit,
    /// The last block ends in a barrier.
    FallsOffEnd,
    /// Branches name blocks that are in the layout.
    DeletedTarget,
    /// A block is entered by unwinding if it is a landing pad, and otherwise never.
    LandingPad,
    /// Block addresses and indirect jumps name live, address-taken blocks other than the entry.
    AddressTaken,
    /// A block's successor list holds the blocks that its code leads to.
    Successors,
    /// A block's predecessor list holds the blocks whose code leads to it.
    Predecessors,

    /// A PHI has a value for every predecessor.
    PhiMissing,
    /// A PHI has no value for a block that is not a predecessor.
    PhiExtra,
    /// A predecessor that is listed twice has the same value both times.
    PhiConflict,
    /// A PHI names no deleted block.
    PhiDeletedBlock,
    /// A PHI's values have the type of its result.
    PhiType,
    /// PHIs stand only in SSA code.
    PhiOutsideSsa,

    /// A virtual register that is read has a def.
    NoDef,
    /// In SSA code a virtual register has one def, which writes all of it.
    SingleDef,
    /// In SSA code every path to a read passes the def, edges that leave a block early included.
    Dominance,

    /// In `banked` code every virtual register has a bank or a class. A PHI has one bank.
    Banked,
    /// `selected` code has no generic conditional branch or switch, no operation but a move, and no plain load or store but of a spill slot.
    Selected,
    /// `phi_free` code has no PHI.
    PhiFree,
    /// `allocated` code has no virtual register.
    Allocated,
    /// In `framed` code the slots are placed, aligned and disjoint, and each callee-saved register that is written is saved.
    Framed,

    /// A register fits its class, and is in the class that a target instruction asks for.
    RegisterClass,
    /// A target instruction's operands have the kinds, types and constraints that it declares.
    TargetOperand,
    /// A def has at most one tied input, and once allocated they are the same register.
    Tied,
    /// A fixed operand fits its register, and once physical it is that register.
    Fixed,
    /// An early-clobber def shares a register with no input but the one tied to it.
    EarlyClobber,
    /// Each live-in register holds a value on every edge into its block.
    LiveIn,
    /// A physical register that is read is live in, or written earlier in the block.
    EmptyRegister,

    /// A kill flag stands only on a last read, and on each one if live variables are claimed.
    KillFlag,
    /// A dead flag stands only on an unread def, and on each one if live variables are claimed.
    DeadFlag,
    /// The claimed immediate dominators are the real ones.
    Dominators,
    /// The claimed loops, their nesting and their headers are the real ones.
    Loops,
    /// The claimed live-through blocks and kills are the real ones.
    LiveVariables,
    /// Each block and each instruction but a debug marker has one point, rising in layout order.
    SlotIndexes,
    /// An interval's segments are sorted, disjoint, not empty, and joined where they can be.
    IntervalOrder,
    /// An interval covers every point where its register is live.
    IntervalGap,
    /// An interval covers no point where its register is not live.
    IntervalExcess,
    /// Each def starts a value, which lasts until the next def or the end of the block.
    IntervalValue,
    /// A live-in value is the one that all predecessors end with, or a new one where they merge.
    IntervalEdge,
    /// Each live virtual register is assigned a physical one of its class.
    Assignment,
    /// No assigned register holds two values at once, or one while the code names or destroys it.
    Interference,
}

impl Rule {
    /// What the rule asks for, in one sentence.
    pub fn description(self) -> &'static str {
        self.get_documentation().expect("every rule has a comment")
    }
}
