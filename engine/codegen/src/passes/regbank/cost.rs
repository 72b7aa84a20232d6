//! Costs, weighted by how often they are paid.

use crate::analysis::Frequency;

/// A weighted cost. Sums saturate just below [`Cost::IMPOSSIBLE`], so they never become it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(u64);

impl Cost {
    /// That of a mapping which cannot be repaired.
    pub const IMPOSSIBLE: Self = Self(u64::MAX);
    const GREATEST: u64 = u64::MAX - 1;

    /// `units` paid each time that a block runs or an edge is taken.
    pub fn new(units: u32, frequency: Frequency) -> Self {
        Self(frequency.0.saturating_mul(units.into()).min(Self::GREATEST))
    }

    /// How much more it is than `least`.
    #[must_use]
    pub fn above(self, least: Self) -> Self {
        Self(self.0 - least.0)
    }

    /// In units for each call of the function.
    pub fn relative(self) -> f32 {
        Frequency(self.0).relative()
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match self.max(other) {
            Self::IMPOSSIBLE => Self::IMPOSSIBLE,
            _ => Self(self.0.saturating_add(other.0).min(Self::GREATEST)),
        }
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| sum + cost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_cost_is_still_possible() {
        let huge = Cost::new(u32::MAX, Frequency(u64::MAX));
        assert!(huge + huge < Cost::IMPOSSIBLE);
        assert!(Cost::new(1, Frequency::ENTRY) < huge + huge);
        assert_eq!(Cost::default() + Cost::IMPOSSIBLE, Cost::IMPOSSIBLE);
    }
}
