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

/// How many claims on either side of the last match are looked at.
const NEIGHBOURS: usize = 256;

impl Claim {
    /// Whether `wanted` is this claim, or a part of this access.
    pub fn covers(self, wanted: Self) -> bool {
        match (self, wanted) {
            (
                Self::Access { range, align, writes },
                Self::Access { range: inner, align: needed, writes: needs_to_write },
            ) => {
                (writes || !needs_to_write)
                    && range.find(inner).is_some_and(|at| align.at_offset(at.into()) >= needed)
            }
            _ => self == wanted,
        }
    }

    /// The claim that is closest to `near` among those from `first` on that cover this one.
    pub fn find_near(self, given: &[(Self, usize)], first: usize, near: usize) -> Option<usize> {
        let outwards = (0..NEIGHBOURS.min(given.len() + 1))
            .flat_map(|it| [near + it, near.wrapping_sub(it + 1)]);
        outwards.filter(|at| (first..given.len()).contains(at)).find(|&at| given[at].0.covers(self))
    }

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
