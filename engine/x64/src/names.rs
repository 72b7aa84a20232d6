//! How an instruction is asked for: a mnemonic, a size and a form.

use phizz_ir::{FloatCond, Op, Type};
use std::fmt;
use strum::{EnumIter, IntoStaticStr};

/// A condition on the flags, numbered as it is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the manual's names")]
pub enum Cond {
    O,
    No,
    B,
    Ae,
    E,
    Ne,
    Be,
    A,
    S,
    Ns,
    P,
    Np,
    L,
    Ge,
    Le,
    G,
}

impl Cond {
    /// The condition that holds when this one does not.
    #[must_use]
    pub const fn inverted(self) -> Self {
        use Cond::*;
        [No, O, Ae, B, Ne, E, A, Be, Ns, S, Np, P, Ge, L, G, Le][self as usize]
    }
}

/// The width of an operation. For a scalar float operation, 32 is `ss` and 64 is `sd`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, EnumIter)]
#[expect(missing_docs, reason = "numbers of bits")]
pub enum Size {
    S8,
    S16,
    S32,
    S64,
    S128,
}

impl Size {
    /// The smallest size that holds `ty`.
    #[inline]
    pub const fn of(ty: Type) -> Self {
        match ty.bits() {
            ..=8 => Self::S8,
            9..=16 => Self::S16,
            17..=32 => Self::S32,
            33..=64 => Self::S64,
            _ => Self::S128,
        }
    }

    /// The number of bytes.
    #[inline]
    pub const fn bytes(self) -> u32 {
        1 << self as u32
    }

    /// The number of bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        8 * self.bytes()
    }

    /// The integer type of this size.
    #[inline]
    pub const fn int(self) -> Type {
        Type::int(self.bits())
    }

    /// The float type of this size, or the integer type if there is none.
    #[inline]
    pub const fn float(self) -> Type {
        match self {
            Self::S32 => Type::F32,
            Self::S64 => Type::F64,
            _ => self.int(),
        }
    }
}

/// What stands for one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Kind {
    Register,
    Immediate,
    Memory,
}

/// The kinds of an instruction's operands, in Intel order: register, immediate or memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "one letter for each operand")]
pub enum Form {
    /// No operand but the flags and a block.
    #[strum(serialize = "")]
    Plain,
    R,
    M,
    Rr,
    Ri,
    Rm,
    Mr,
    Mi,
    Rrr,
    Rri,
    Rmi,
}

impl Form {
    /// The kind of each operand.
    pub const fn kinds(self) -> &'static [Kind] {
        use Kind::{Immediate as I, Memory as M, Register as R};
        match self {
            Self::Plain => &[],
            Self::R => &[R],
            Self::M => &[M],
            Self::Rr => &[R, R],
            Self::Ri => &[R, I],
            Self::Rm => &[R, M],
            Self::Mr => &[M, R],
            Self::Mi => &[M, I],
            Self::Rrr => &[R, R, R],
            Self::Rri => &[R, R, I],
            Self::Rmi => &[R, M, I],
        }
    }
}

/// What an instruction does. The files of `table/` give the sizes and forms of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "only what the manual's name does not say is noted")]
pub enum Mnemonic {
    /// A load or a store. Between registers, and from a constant, `copy` does the job.
    Mov,
    Movzx8,
    Movzx16,
    Movzx32,
    Movsx8,
    Movsx16,
    Movsx32,
    /// Its base and index have the size of its result.
    Lea,
    Add,
    Adc,
    Sub,
    Sbb,
    And,
    Or,
    Xor,
    Cmp,
    Test,
    Neg,
    Not,
    /// Leaves the carry undefined, as `Dec` does.
    Inc,
    Dec,
    Imul,
    /// `low, high, flags = a, b`, unsigned.
    Mul,
    /// `low, high, flags = a, b`, signed.
    ImulWide,
    /// `quotient, remainder, flags = a, b`. It fills `rdx` with the upper half of `a` first.
    Div,
    Idiv,
    /// The shifts and rotates leave every flag undefined.
    Shl,
    Shr,
    Sar,
    Rol,
    Ror,
    Shld,
    Shrd,
    /// Shifts right by one, into the carry.
    Shr1,
    Popcnt,
    /// If the input is zero, sets *zero* and leaves the result undefined, as `Bsr` does.
    Bsf,
    Bsr,
    Bt,
    Bts,
    Btr,
    Btc,
    Bswap,
    /// Of size 8.
    Set(Cond),
    /// Takes its second operand if the condition holds.
    Cmov(Cond),
    /// Of size 8 and the form `Plain`.
    J(Cond),

    /// A load or a store of a vector register: `movss`, `movsd` or `movups`.
    Movs,
    /// Zero-extends a general register into a vector register, of size 128.
    Movq,
    Adds,
    Subs,
    Muls,
    Divs,
    /// The first operand if it is less than the second, and otherwise the second.
    Mins,
    Maxs,
    Sqrts,
    Floors,
    Ceils,
    Truncs,
    RoundEvens,
    Ucomis,
    /// All ones if the condition holds. It is `Oeq`, `Olt`, `Ole`, `Ord` or the opposite of one.
    Cmps(FloatCond),
    /// From the other float type.
    Cvts,
    /// From a signed integer.
    Cvtsi32,
    Cvtsi64,
    /// From `f32` to a signed integer, towards zero.
    Cvttss,
    Cvttsd,
    /// Bitwise logic in vector registers, of size 32, 64 or 128.
    Pand,
    /// The second operand and the complement of the first.
    Pandn,
    Por,
    Pxor,
    /// Shifts 128 bits left by 64. Of the form `R`, as `Psrldq` is.
    Pslldq,
    Psrldq,

    /// Calls the runtime library for an operation on inputs of this size. Of the form `Plain`.
    Library(Op, Size),
    /// Reports a smashed stack. It ends its block, and is of size 8 and the form `Plain`.
    GuardFailed,
}

/// The name of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "named as their types are")]
pub struct Key {
    pub mnemonic: Mnemonic,
    pub size: Size,
    pub form: Form,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, form): (&str, &str) = (self.mnemonic.into(), self.form.into());
        let bits = self.size.bits();
        match self.mnemonic {
            Mnemonic::GuardFailed => f.write_str(name),
            Mnemonic::J(cond) => write!(f, "j{}", <&str>::from(cond)),
            Mnemonic::Set(cond) | Mnemonic::Cmov(cond) => {
                write!(f, "{name}{}{bits}{form}", <&str>::from(cond))
            }
            Mnemonic::Cmps(cond) => write!(f, "{name}_{}{bits}{form}", <&str>::from(cond)),
            Mnemonic::Library(op, from) => {
                write!(f, "{name}_{}{}_{bits}", <&str>::from(op), from.bits())
            }
            _ if name.ends_with(|last: char| last.is_ascii_digit()) => {
                write!(f, "{name}_{bits}{form}")
            }
            _ => write!(f, "{name}{bits}{form}"),
        }
    }
}
