//! How each instruction turns into bytes. Operands are named by their index among the defs
//! followed by the inputs.

use crate::{Cond, Size};

/// What the emitter writes for a target instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// One ordinary instruction.
    Template(Template),
    /// A conditional jump, short or long.
    Branch(Cond),
    /// A call to the runtime library's function with this name.
    Library(&'static str),
}

/// All of an instruction that comes before its ModRM byte, but for the registers' high bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// Whether it has the prefix `66`.
    pub is_word: bool,
    /// The prefix `F0`, `F2` or `F3`.
    pub prefix: Option<u8>,
    /// Whether it has REX.W.
    pub is_wide: bool,
    /// Whether the reg field names a byte register, which needs REX from `spl` on.
    pub reg_is_byte: bool,
    /// Whether a register in the r/m field is a byte register.
    pub rm_is_byte: bool,
    /// One to three bytes, as in `0x0f_af`.
    pub opcode: u32,
}

impl Head {
    /// `opcode`, with no prefix.
    pub const fn plain(opcode: u32) -> Self {
        let (is_word, is_wide, reg_is_byte, rm_is_byte) = (false, false, false, false);
        Self { is_word, prefix: None, is_wide, reg_is_byte, rm_is_byte, opcode }
    }

    /// An integer instruction of `size`, whose byte form has the lowest bit of `opcode` clear.
    #[inline]
    pub const fn integer(opcode: u32, size: Size) -> Self {
        let is_byte = matches!(size, Size::S8);
        Self {
            is_word: matches!(size, Size::S16),
            prefix: None,
            is_wide: matches!(size, Size::S64),
            reg_is_byte: is_byte,
            rm_is_byte: is_byte,
            opcode: opcode & !(is_byte as u32),
        }
    }

    /// An SSE instruction on a single, a double or a whole register.
    #[inline]
    pub const fn scalar(opcode: u32, size: Size) -> Self {
        let prefix = match size {
            Size::S32 => Some(0xf3),
            Size::S64 => Some(0xf2),
            _ => None,
        };
        Self { prefix, ..Self::plain(opcode) }
    }

    /// An SSE instruction with the prefix `66`.
    pub const fn packed(opcode: u32) -> Self {
        Self { is_word: true, ..Self::plain(opcode) }
    }

    /// This with REX.W.
    #[must_use]
    pub const fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }
}

/// What the reg field of the ModRM byte holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegField {
    /// The register with this operand index.
    Operand(u8),
    /// More of the opcode.
    Digit(u8),
    /// There is no such byte: the r/m register is added to the opcode.
    Absent,
}

/// What the r/m field of the ModRM byte holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RmField {
    /// The register with this operand index.
    Register(u8),
    /// The address whose four inputs start at this operand index.
    Memory(u8),
}

/// What ends an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    /// Nothing.
    None,
    /// This byte.
    Byte(u8),
    /// A constant operand.
    Immediate {
        /// Its operand index.
        operand: u8,
        /// How much of it is written: at most 32 bits.
        size: Size,
        /// The opcode that takes one sign-extended byte instead.
        short_opcode: Option<u8>,
    },
}

/// An instruction with gaps for its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Template {
    /// Whole instructions that prepare for it.
    pub before: &'static [u8],
    /// Its prefixes and opcode.
    pub head: Head,
    /// The reg field.
    pub reg: RegField,
    /// The r/m field.
    pub rm: RmField,
    /// Its last bytes.
    pub tail: Tail,
}
