//! Allocation units: the whole registers that values compete for.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A root register that some class can use. It holds one value at a time. Units are numbered in
/// allocation order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit(u8);

impl Unit {
    /// How many units a machine may have.
    pub const LIMIT: usize = u128::BITS as usize;

    pub fn new(index: usize) -> Option<Self> {
        (index < Self::LIMIT).then_some(Self(index as u8))
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A set of units, which iterates in allocation order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Units(u128);

impl Units {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u128::MAX);

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn contains(self, unit: Unit) -> bool {
        self.0 >> unit.0 & 1 != 0
    }

    #[inline]
    pub fn first(self) -> Option<Unit> {
        (self.0 != 0).then(|| Unit(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Unit> {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }

    /// This set, or `other` if it is empty.
    #[inline]
    pub fn or_else(self, other: Self) -> Self {
        if self.is_empty() { other } else { self }
    }

    /// The members that are in `wanted`, or all of them if none is.
    #[inline]
    pub fn preferring(self, wanted: impl Into<Self>) -> Self {
        (self & wanted).or_else(self)
    }
}

impl From<Unit> for Units {
    #[inline]
    fn from(unit: Unit) -> Self {
        Self(1 << unit.0)
    }
}

impl From<Option<Unit>> for Units {
    #[inline]
    fn from(unit: Option<Unit>) -> Self {
        unit.map_or(Self::NONE, Self::from)
    }
}

impl FromIterator<Unit> for Units {
    fn from_iter<I: IntoIterator<Item = Unit>>(units: I) -> Self {
        units.into_iter().fold(Self::NONE, |set, unit| set | unit)
    }
}

macro_rules! set_operations {
    ($($name:ident $method:ident $assign:ident $assign_method:ident $operation:expr;)*) => {$(
        impl<T: Into<Units>> $name<T> for Units {
            type Output = Self;

            #[inline]
            fn $method(self, other: T) -> Self {
                let operation: fn(u128, u128) -> u128 = $operation;
                Self(operation(self.0, other.into().0))
            }
        }

        impl<T: Into<Units>> $assign<T> for Units {
            #[inline]
            fn $assign_method(&mut self, other: T) {
                *self = self.$method(other);
            }
        }
    )*};
}

set_operations! {
    BitAnd bitand BitAndAssign bitand_assign |a, b| a & b;
    BitOr bitor BitOrAssign bitor_assign |a, b| a | b;
    Sub sub SubAssign sub_assign |a, b| a & !b;
}
