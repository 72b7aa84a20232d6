//! The machine code of one function, with all that it takes to link it and to unwind through it.

use phizz_ir::{Base, Block, Inst, PReg, SecondaryMap};

/// The routine that computes an opaque instruction. It finds the inputs 16 bytes apart above its
/// return address, leaves the results there, and keeps every register but `r11` and the flags.
pub const OPAQUE_ROUTINE: &str = "phizz_opaque";
/// The routine that `resume` calls.
pub const RESUME_ROUTINE: &str = "_Unwind_Resume";
/// The size of one entry of a jump table.
pub const TABLE_ENTRY_BYTES: u32 = 8;

/// One function's bytes. Every offset counts from the first of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// The instructions, and then the jump tables.
    pub bytes: Vec<u8>,
    /// Where the instructions end.
    pub instructions_end: u32,
    /// Where each jump table starts. An entry is the distance from there to a block.
    pub tables: Vec<u32>,
    /// Where each block starts.
    pub blocks: SecondaryMap<Block, u32>,
    /// The gaps that the linker fills, in order.
    pub references: Vec<Reference>,
    /// Every call, in order.
    pub calls: Vec<CallSite>,
    /// How the frame changes, in order. Each holds from its offset on.
    pub unwinding: Vec<(u32, Unwind)>,
}

/// Something outside a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    /// A symbol of the module, or a block of another function.
    Module(Base),
    /// A function of the runtime library.
    Runtime(&'static str),
}

/// What a [`Reference`] leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The referent itself.
    Direct,
    /// The function, or a stub that jumps to it.
    Call,
    /// A word of the global offset table that holds its address, for a `mov` to load.
    Table,
    /// The same word, for a `call` to go through.
    TableCall,
    /// A word of that table that holds its distance from the thread pointer.
    ThreadTable,
    /// Two words of that table, with which [`THREAD_ADDRESS`](crate::routines::THREAD_ADDRESS) finds it.
    ThreadDescriptor,
}

/// Four bytes that become `destination + addend - their own address`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the comment above names them")]
pub struct Reference {
    pub offset: u32,
    pub referent: Referent,
    pub reach: Reach,
    pub addend: i32,
}

/// One `call` instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallSite {
    /// Where it starts.
    pub start: u32,
    /// Its return address.
    pub end: u32,
    /// The instruction that it was emitted for.
    pub inst: Inst,
    /// Where control goes if the callee unwinds.
    pub pad: Option<Block>,
}

/// A change in how to find the caller's frame. The *anchor* is the stack pointer before the call,
/// which DWARF names the canonical frame address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwind {
    /// The anchor is so many bytes above the value of this register.
    Anchor(PReg, u32),
    /// The caller's value of this register is so many bytes below the anchor.
    Saved(PReg, u32),
}
