//! The operations that compute one value from others, and their typing rules.

use crate::Type;
use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

/// A comparison of integers or pointers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the usual names: `u` is unsigned and `s` is signed")]
pub enum IntCond {
    #[default]
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

/// A comparison of floats. When either is a NaN, the `O` forms are false and the `U` forms true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the usual names")]
pub enum FloatCond {
    #[default]
    Oeq,
    One,
    Olt,
    Ole,
    Ogt,
    Oge,
    Ord,
    Ueq,
    Une,
    Ult,
    Ule,
    Ugt,
    Uge,
    Uno,
}

/// An operation with one result and no effect. [`crate::semantics`] says what each computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "only what the name does not say is noted")]
pub enum Op {
    Add,
    Sub,
    Mul,
    /// Dividing by zero is undefined behaviour, as it is for the next three.
    UDiv,
    /// Dividing the least value by -1 is undefined behaviour, as it is for `SRem`.
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    /// A shift by the width or more gives an undefined result, as it does for the next two.
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    UAddSat,
    SAddSat,
    USubSat,
    SSubSat,
    /// The upper half of the double-width product.
    UMulHigh,
    SMulHigh,
    /// Whether the unsigned sum overflows. The next five follow suit.
    UAddO,
    SAddO,
    USubO,
    SSubO,
    UMulO,
    SMulO,
    /// The least value maps to itself.
    Abs,
    Popcount,
    /// Zero gives the width, as it does for `Ctz`.
    Clz,
    Ctz,
    Bswap,
    BitReverse,
    /// The upper half of `high:low` shifted left by the amount modulo the width.
    Fshl,
    /// The lower half of `high:low` shifted right by the amount modulo the width.
    Fshr,
    ICmp(IntCond),
    /// The second input if the first is 1, else the third.
    Select,
    /// A pointer plus an `i64` count of bytes.
    PtrAdd,
    Trunc,
    ZExt,
    SExt,
    /// Widens an integer, and leaves the new bits undefined.
    AnyExt,
    /// The same bits as another type; this also converts between `ptr` and `i64`.
    Bitcast,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
    /// `a * b + c`, rounded once.
    Fma,
    FNeg,
    FAbs,
    CopySign,
    Sqrt,
    Floor,
    Ceil,
    /// Rounds to an integer, towards zero.
    FTrunc,
    /// Rounds to an integer, with ties away from zero.
    Round,
    RoundEven,
    FCmp(FloatCond),
    /// Converts between `f32` and `f64`.
    FConvert,
    UIToF,
    SIToF,
    /// Rounds towards zero. A value that does not fit gives an undefined result, as for `FToSI`.
    FToUI,
    FToSI,
}

/// How the types of an operation's inputs and result relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    /// So many integers of the result's type.
    Int(usize),
    /// So many floats of the result's type.
    Float(usize),
    /// Two inputs of one type, and an `i1` result.
    Test,
    /// An `i1`, then two inputs of the result's type.
    Select,
    /// A `ptr` and an `i64`, and a `ptr` result.
    PtrAdd,
    /// One input, of another type than the result.
    Convert,
}

impl Op {
    /// Every operation, with each comparison under every condition.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
            .filter(|op| !matches!(op, Self::ICmp(_) | Self::FCmp(_)))
            .chain(IntCond::iter().map(Self::ICmp))
            .chain(FloatCond::iter().map(Self::FCmp))
    }

    /// The rule that relates its types.
    #[inline]
    pub const fn typing(self) -> Typing {
        use Op::*;
        match self {
            Abs | Popcount | Clz | Ctz | Bswap | BitReverse => Typing::Int(1),
            Add | Sub | Mul | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr
            | UMin | UMax | SMin | SMax | UAddSat | SAddSat | USubSat | SSubSat | UMulHigh
            | SMulHigh => Typing::Int(2),
            Fshl | Fshr => Typing::Int(3),
            FNeg | FAbs | Sqrt | Floor | Ceil | FTrunc | Round | RoundEven => Typing::Float(1),
            FAdd | FSub | FMul | FDiv | FRem | CopySign => Typing::Float(2),
            Fma => Typing::Float(3),
            UAddO | SAddO | USubO | SSubO | UMulO | SMulO | ICmp(_) | FCmp(_) => Typing::Test,
            Select => Typing::Select,
            PtrAdd => Typing::PtrAdd,
            Trunc | ZExt | SExt | AnyExt | Bitcast | FConvert | UIToF | SIToF | FToUI | FToSI => {
                Typing::Convert
            }
        }
    }

    /// How many inputs it takes.
    #[inline]
    pub const fn arity(self) -> usize {
        match self.typing() {
            Typing::Int(arity) | Typing::Float(arity) => arity,
            Typing::Convert => 1,
            Typing::Test | Typing::PtrAdd => 2,
            Typing::Select => 3,
        }
    }

    /// Whether some inputs make it undefined behaviour, so that it may not be speculated.
    pub const fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }

    /// Whether it is well typed with this result and these inputs.
    #[inline]
    pub fn accepts(self, result: Type, inputs: &[Type]) -> bool {
        let uniform = |arity| inputs.len() == arity && inputs.iter().all(|&ty| ty == result);
        match (self.typing(), inputs) {
            (Typing::Int(arity), _) => {
                let whole_byte_pairs = self != Self::Bswap || result.bits().is_multiple_of(16);
                result.is_int() && uniform(arity) && whole_byte_pairs
            }
            (Typing::Float(arity), _) => result.is_float() && uniform(arity),
            (Typing::Test, &[a, b]) => result == Type::I1 && a == b && self.tests(a),
            (Typing::Select, _) => inputs == [Type::I1, result, result],
            (Typing::PtrAdd, _) => result == Type::Ptr && inputs == [Type::Ptr, Type::I64],
            (Typing::Convert, &[from]) => from != result && self.converts(from, result),
            (Typing::Test | Typing::Convert, _) => false,
        }
    }

    fn tests(self, ty: Type) -> bool {
        match self {
            Self::FCmp(_) => ty.is_float(),
            Self::ICmp(_) => !ty.is_float(),
            _ => ty.is_int(),
        }
    }

    fn converts(self, from: Type, to: Type) -> bool {
        let integers = from.is_int() && to.is_int();
        match self {
            Self::Trunc => integers && from.bits() > to.bits(),
            Self::ZExt | Self::SExt | Self::AnyExt => integers && from.bits() < to.bits(),
            Self::Bitcast => from.bits() == to.bits() && (from.is_int() || to.is_int()),
            Self::FConvert => from.is_float() && to.is_float(),
            Self::UIToF | Self::SIToF => from.is_int() && to.is_float(),
            _ => from.is_float() && to.is_int(),
        }
    }
}
