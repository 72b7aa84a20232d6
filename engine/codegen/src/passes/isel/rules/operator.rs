//! What a rule can ask of a node, and the dense key that the matcher compares and jumps on.
//! The build script shares this file.

use phizz_ir::{Base, Constant, Op};

/// What a node does, as far as a rule can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// An operation on values. A pointer counts as an `i64`, and `ptradd` as `add`.
    Op(Op),
    /// `load(address)`, neither volatile nor atomic.
    Load,
    /// `store(address, value)`, neither volatile nor atomic.
    Store,
    /// `branch(condition)`, taken on 1.
    Branch,
    /// `branch_unless(condition)`, taken on 0.
    BranchUnless,
    /// A bit pattern.
    Number,
    /// The address of a stack slot, plus an offset.
    Slot,
    /// The address of a symbol or a block, plus an offset.
    Symbol,
    /// Something that no rule looks into.
    Other,
}

/// A small number for each [`Operator`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub(super) u8);

const INT_CONDITIONS: u8 = 10;
const FLOAT_CONDITIONS: u8 = 14;
const FIRST_INT_CONDITION: u8 = 8;
const FIRST_FLOAT_CONDITION: u8 = FIRST_INT_CONDITION + INT_CONDITIONS;
const FIRST_PLAIN: u8 = FIRST_FLOAT_CONDITION + FLOAT_CONDITIONS;

macro_rules! number_operations {
    ($($name:ident)*) => {
        enum Plain { $($name,)* Count }

        #[inline]
        const fn number(op: Op) -> u8 {
            match op {
                Op::ICmp(condition) => FIRST_INT_CONDITION + condition as u8,
                Op::FCmp(condition) => FIRST_FLOAT_CONDITION + condition as u8,
                $(Op::$name => FIRST_PLAIN + Plain::$name as u8,)*
            }
        }
    };
}

number_operations! {
    UAddO SAddO USubO SSubO UMulO SMulO
    Add Sub Mul UDiv SDiv URem SRem And Or Xor Shl LShr AShr UMin UMax SMin SMax UAddSat SAddSat
    USubSat SSubSat UMulHigh SMulHigh Abs Popcount Clz Ctz Bswap
    BitReverse Fshl Fshr Select PtrAdd Trunc ZExt SExt AnyExt Bitcast FAdd FSub FMul FDiv FRem Fma
    FNeg FAbs CopySign Sqrt Floor Ceil FTrunc Round RoundEven FConvert UIToF SIToF FToUI FToSI
}

impl Key {
    /// How many there are.
    pub const COUNT: usize = FIRST_PLAIN as usize + Plain::Count as usize;

    /// Whether it is that of a comparison or an overflow test.
    #[inline]
    pub fn is_test(self) -> bool {
        (FIRST_INT_CONDITION..=number(Op::SMulO)).contains(&self.0)
    }

    /// Its place in a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl Operator {
    /// Its key.
    #[inline]
    pub const fn key(self) -> Key {
        Key(match self {
            Self::Other => 0,
            Self::Load => 1,
            Self::Store => 2,
            Self::Branch => 3,
            Self::BranchUnless => 4,
            Self::Number => 5,
            Self::Slot => 6,
            Self::Symbol => 7,
            Self::Op(op) => number(op),
        })
    }

    /// The operator of a constant operand.
    #[inline]
    pub const fn of_constant(constant: Constant) -> Self {
        match constant {
            Constant::Bits(..) => Self::Number,
            Constant::Address(Base::Slot(_), _) => Self::Slot,
            Constant::Address(..) => Self::Symbol,
            Constant::Undef(_) | Constant::Poison(_) => Self::Other,
        }
    }

    /// How a rule or a drawing writes it.
    pub fn name(self) -> String {
        match self {
            Self::Op(Op::ICmp(condition)) => format!("icmp.{}", <&str>::from(condition)),
            Self::Op(Op::FCmp(condition)) => format!("fcmp.{}", <&str>::from(condition)),
            Self::Op(op) => <&str>::from(op).to_owned(),
            Self::BranchUnless => "branch_unless".to_owned(),
            other => format!("{other:?}").to_lowercase(),
        }
    }

    /// Whether its two inputs may be swapped.
    #[inline]
    pub const fn is_commutative(self) -> bool {
        use Op::*;
        use phizz_ir::IntCond::{Eq, Ne};
        matches!(
            self,
            Self::Op(Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | UMulHigh | SMulHigh)
                | Self::Op(UAddO | SAddO | UMulO | SMulO | ICmp(Eq | Ne) | FAdd | FMul)
        )
    }
}
