//! Values that are known without running anything.

use crate::{Block, Slot, Symbol, Type};

/// What an address is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// A function, variable or alias.
    Symbol(Symbol),
    /// A stack object of the current function.
    Slot(Slot),
    /// An address-taken block of the named function.
    Block(Symbol, Block),
}

/// A constant operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A bit pattern, with no bit set above the type's width.
    Bits(Type, u128),
    /// A value in which every bit is undefined.
    Undef(Type),
    /// A value that makes poison of whatever is computed from it.
    Poison(Type),
    /// A pointer: a base plus an offset in bytes.
    Address(Base, i64),
}

impl Constant {
    /// The low bits of `bits`, as a value of type `ty`.
    #[inline]
    pub const fn bits(ty: Type, bits: u128) -> Self {
        Self::Bits(ty, bits & ty.width().mask())
    }

    /// The type of the value.
    #[inline]
    pub const fn ty(self) -> Type {
        match self {
            Self::Bits(ty, _) | Self::Undef(ty) | Self::Poison(ty) => ty,
            Self::Address(..) => Type::Ptr,
        }
    }
}
