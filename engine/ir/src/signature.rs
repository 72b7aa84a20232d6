//! How functions are called.

use crate::{Align, Type};
use smallvec::SmallVec;
use strum::{EnumIter, EnumString, IntoStaticStr};

/// A calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Convention {
    /// The platform's own.
    #[default]
    C,
    /// Whatever is fastest; both sides come from one compiler.
    Fast,
    /// For calls that are rarely made.
    Cold,
    /// The callee keeps nearly every general register.
    PreserveMost,
}

/// What the calling convention must know of a value besides its type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Passing {
    /// Nothing.
    #[default]
    Plain,
    /// A narrow integer that its producer sign-extends.
    SignExtended,
    /// A narrow integer that its producer zero-extends.
    ZeroExtended,
    /// A pointer to an object of which the callee gets its own copy.
    ByValue {
        /// The object's size in bytes.
        size: u32,
        /// The copy's alignment.
        align: Align,
    },
    /// A pointer to where the result goes.
    StructReturn,
    /// The 80 bits of an x87 float.
    X87,
    /// One element of a vector. The elements follow each other in order.
    Lane {
        /// Which element.
        index: u16,
        /// How many the vector has.
        count: u16,
    },
}

/// One parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// Its type.
    pub ty: Type,
    /// How it is passed.
    pub passing: Passing,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Self {
        Self { ty, passing: Passing::Plain }
    }
}

bitflags::bitflags! {
    /// Promises and demands that go with a call.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CallFlags: u8 {
        /// The callee does not return, though it may unwind.
        const NO_RETURN = 1;
        /// The callee does not unwind.
        const NO_UNWIND = 1 << 1;
        /// The callee may return again later, as `setjmp` does.
        const RETURNS_TWICE = 1 << 2;
        /// The call may not be duplicated.
        const NO_DUPLICATE = 1 << 3;
    }
}

/// The type of a function or of one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The calling convention.
    pub convention: Convention,
    /// The parameters. For a variadic call these include the extra arguments.
    pub params: SmallVec<[Param; 6]>,
    /// The results. An aggregate or a vector gives several.
    pub results: SmallVec<[Param; 2]>,
    /// For a variadic function, how many of the parameters are fixed.
    pub fixed_params: Option<u32>,
    /// Promises and demands.
    pub flags: CallFlags,
}

impl Signature {
    /// A plain signature in the platform's convention.
    pub fn new(params: &[Type], results: &[Type]) -> Self {
        Self {
            params: params.iter().copied().map(Param::from).collect(),
            results: results.iter().copied().map(Param::from).collect(),
            ..Self::default()
        }
    }
}
