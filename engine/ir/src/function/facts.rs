//! What a function says of itself, its registers, its stack objects and its landing pads.

use crate::{Align, Bank, Block, Class, Symbol, VReg};
use rustc_hash::FxHashMap;

bitflags::bitflags! {
    /// What holds of a function at its stage of compilation. The verifier checks each claim.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Properties: u8 {
        /// Each virtual register has one whole definition, which dominates its uses.
        const SSA = 1;
        /// Each virtual register has a bank or a class.
        const BANKED = 1 << 1;
        /// Target instructions have replaced the generic operations.
        const SELECTED = 1 << 2;
        /// There are no PHIs.
        const PHI_FREE = 1 << 3;
        /// There are no virtual registers.
        const ALLOCATED = 1 << 4;
        /// Each stack slot that an operand names has its place in the frame.
        const FRAMED = 1 << 5;
    }
}

bitflags::bitflags! {
    /// How the source asks for a function to be compiled.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Attributes: u8 {
        /// Do not optimise.
        const OPTNONE = 1;
        /// Prefer small code.
        const OPTSIZE = 1 << 1;
        /// Guard the return address.
        const STACK_PROTECTOR = 1 << 2;
    }
}

/// The physical registers that a virtual one may end up in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Home {
    /// Not decided yet.
    #[default]
    Any,
    /// Some class of this bank.
    Bank(Bank),
    /// A register of this class.
    Class(Class),
}

/// A stack object whose size is known in advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotInfo {
    /// Its size in bytes.
    pub size: u32,
    /// Its alignment.
    pub align: Align,
    /// Who asked for it.
    pub kind: SlotKind,
}

/// Who asked for a stack object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    /// The source program, which may pass its address around.
    Local,
    /// The register allocator. No pointer of the program reaches it.
    Spill,
}

/// The exceptions that a landing pad is entered for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PadInfo {
    /// Whether it is entered even when no clause matches.
    pub cleanup: bool,
    /// The clauses, in the order in which they are tried.
    pub clauses: Vec<PadClause>,
}

impl PadInfo {
    /// The type symbols that the clauses name, to change them.
    pub fn symbols_mut(&mut self) -> impl Iterator<Item = &mut Symbol> {
        self.clauses.iter_mut().flat_map(|clause| match clause {
            PadClause::Catch(symbol) => symbol.as_mut_slice(),
            PadClause::Filter(symbols) => symbols,
        })
    }
}

/// One clause of a landing pad.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PadClause {
    /// Exceptions of this type, or all of them.
    Catch(Option<Symbol>),
    /// Exceptions of none of these types.
    Filter(Vec<Symbol>),
}

/// The names that a user gave. They only matter to printing, and need not be distinct.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    /// Of virtual registers.
    pub vregs: FxHashMap<VReg, Box<str>>,
    /// Of blocks.
    pub blocks: FxHashMap<Block, Box<str>>,
}
