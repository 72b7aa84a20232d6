//! The machine instructions of the emitter's own sequences.

use phizz_x64::Size;
use phizz_x64::encoding::Head;

/// An operation of the first rows of the opcode map. Its number is its digit with a constant.
#[derive(Clone, Copy)]
pub(super) enum Alu {
    Add,
    Or,
    Adc,
    Sbb,
    And,
    Sub,
    Xor,
    Cmp,
}

impl Alu {
    /// The form whose destination is in the reg field.
    pub const fn head(self, size: Size) -> Head {
        Head::integer(8 * self as u32 + 3, size)
    }
}

pub(super) const LOAD: u32 = 0x8b;
pub(super) const STORE: u32 = 0x89;
pub(super) const LEA: Head = Head::plain(0x8d).wide();
pub(super) const PUSH: Head = Head::plain(0x50);
pub(super) const POP: Head = Head::plain(0x58);
/// Reads memory, and changes only the flags.
pub(super) const TEST: Head = Head::plain(0x85);

/// With [`NOT`] or [`NEG`].
pub(super) const UNARY: u32 = 0xf7;
pub(super) const NOT: u8 = 2;
pub(super) const NEG: u8 = 3;

/// With [`CALL`] or [`JUMP`].
pub(super) const INDIRECT: Head = Head::plain(0xff);
pub(super) const CALL: u8 = 2;
pub(super) const JUMP: u8 = 4;

/// `pinsrq` and `pextrq`, which take the number of a half.
pub(super) const INSERT_HALF: Head = Head::packed(0x0f3a22).wide();
pub(super) const EXTRACT_HALF: Head = Head::packed(0x0f3a16).wide();

pub(super) const DIRECT_CALL: u8 = 0xe8;
pub(super) const RETURN: u8 = 0xc3;
pub(super) const BREAKPOINT: u8 = 0xcc;
pub(super) const INVALID: [u8; 2] = [0x0f, 0x0b];
pub(super) const LOCK: u8 = 0xf0;
/// The prefix that makes an address relative to the thread pointer.
pub(super) const THREAD_SEGMENT: u8 = 0x64;

/// The opcode that moves a float of type `ty` between memory and the x87 stack, with its digits to
/// push and to pop.
pub(super) fn x87_move(ty: phizz_ir::Type) -> (Head, [u8; 2]) {
    match ty.bits() {
        32 => (Head::plain(0xd9), [0, 3]),
        64 => (Head::plain(0xdd), [0, 3]),
        _ => (Head::plain(0xdb), [5, 7]),
    }
}
