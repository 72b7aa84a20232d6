//! What rules are made of. The build script shares this file.

use super::operator::Operator;
use phizz_ir::{TargetOp, Type};
use phizz_x64::Cond;
use strum::{EnumIter, IntoStaticStr};

/// The most variables that one rule has.
pub const MAX_VARIABLES: usize = 4;

/// A list of rules that serve one purpose. The first that fits is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Table {
    /// From operations to simpler ones.
    Combine,
    /// From an operation that no pattern covers to ones that are covered.
    Legalise,
    /// From operations to the instructions that give their value or have their effect.
    Pattern,
    /// From an `i1` to instructions that set the flags, and a condition on those.
    Condition,
    /// From an `i64` that is used as an address to a memory operand.
    Address,
}

/// Something that a rule's source binds.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// Its type.
    pub ty: Type,
    /// What it may stand for.
    pub sort: Sort,
}

/// What a variable may stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// `x`: any value.
    Value,
    /// `#c`: a number.
    Number,
    /// `@slot`: the address of a stack slot.
    Slot,
    /// `@symbol`: the address of a symbol or block.
    Symbol,
    /// `@test`: the result of a comparison or of an overflow test.
    Test,
}

/// The root of a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The variable with this index.
    Variable(usize),
    /// A bit pattern.
    Literal(u128),
    /// An operator on its inputs. Among instructions, only moves and constant expressions.
    Apply(Operator),
    /// `once(node)` in a source: the node has no other use.
    Once,
    /// `zeros(x)`: the bits that are known to be 0 in the variable with this index.
    Zeros(usize),
    /// `ones(x)`: the bits that are known to be 1.
    Ones(usize),
    /// An instruction, standing for its def with this index, or for its flags where flags are read.
    Instruction(TargetOp, usize),
    /// `choose(if_true, if_false, flags(c))`: the pseudo-instruction that becomes a branch and a PHI.
    Choose,
    /// `flags(c)` or `flags_not(c)`: what the condition table gives for `c`. The instruction that
    /// reads it takes on that condition, or its opposite.
    Flags {
        /// Whether it takes the opposite.
        inverted: bool,
    },
    /// `when.COND(instruction)`: the result of a condition rule.
    When(Cond),
    /// `at(a)`: what the address table gives for `a`.
    At,
    /// `mem(base, index, shift, displacement)`.
    Memory,
    /// `none`: a missing base or index.
    None,
}
