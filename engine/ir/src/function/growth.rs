//! Stops a pass that adds code for ever, before it takes all the memory there is.

use super::Function;

/// A function may grow by this many times its size, and [`SPARE_GROWTH`] more.
const GROWTH_FACTOR: usize = 256;
const SPARE_GROWTH: usize = 1 << 20;

/// The payload of the panic that ends a function's growth past its limit.
#[derive(Debug)]
pub struct Runaway;

/// How many more instructions, operands, registers and blocks may be made. It is no part of the
/// code, so any two are equal.
#[derive(Clone, Copy, Debug, Eq)]
pub(super) struct Allowance(usize);

impl PartialEq for Allowance {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Allowance {
    pub(super) const UNLIMITED: Self = Self(usize::MAX);

    #[inline]
    pub(super) fn spend(&mut self, amount: usize) {
        self.0 = self.0.checked_sub(amount).unwrap_or_else(|| std::panic::panic_any(Runaway));
    }
}

impl Function {
    /// Makes the function panic with [`Runaway`] if it grows to hundreds of times its size.
    pub fn limit_growth(&mut self) {
        let size = self.insts.len() + self.operands.len();
        self.allowance = Allowance(size.saturating_mul(GROWTH_FACTOR).saturating_add(SPARE_GROWTH));
    }
}
