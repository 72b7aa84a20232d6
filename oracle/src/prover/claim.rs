//! Statements about terms: what a path is known to satisfy, and what its behaviour needs.

use super::terms::{Range, Term};
use phizz_ir::Align;

/// A statement that stays true when undefined bits are replaced by any others. So if it holds of a
/// value of the source it holds of the term, and then it holds of a value of the target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Claim {
    /// The bit is a defined 0.
    Zero(Term),
    /// Every bit is defined.
    Defined(Term),
    /// The division is not undefined behaviour.
    Divides { signed: bool, dividend: Term, divisor: Term },
    /// The address is defined and aligned, and the bytes may be read, or written too.
    Access { range: Range, align: Align, writes: bool },
    /// The same for any number of bytes.
    Span { address: Term, length: Term, writes: bool },
}

impl Claim {
    /// The terms that it is about. The first is defined if it holds, and may be given twice.
    pub fn terms(self) -> [Term; 2] {
        match self {
            Self::Zero(term) | Self::Defined(term) => [term; 2],
            Self::Divides { dividend, divisor, .. } => [divisor, dividend],
            Self::Access { range, .. } => [range.base; 2],
            Self::Span { address, length, .. } => [length, address],
        }
    }
}
