//! A bound on the work of following registers through blocks.
//!
//! With n loops inside each other, n counters are each live in n blocks. Everything that works on
//! live ranges would take quadratic time there, so it gives up, and the code is only less good.

use phizz_ir::Function;

/// A function counts as having this many more blocks, so that a small one never runs out.
const SPARE_BLOCKS: u64 = 2048;

/// How many more times a register may be found live in a further block.
pub struct LiveBudget(u64);

/// The budget has run out.
#[derive(Clone, Copy, Debug)]
pub struct TooLive;

impl LiveBudget {
    /// A budget that never runs out.
    pub const AMPLE: Self = Self(u64::MAX);

    /// Enough for `average` registers to be live in every block of `function`.
    pub fn new(function: &Function, average: u32) -> Self {
        Self(u64::from(average) * (function.blocks().count() as u64 + SPARE_BLOCKS))
    }

    /// Pays for a register that was found in so many `blocks`. One is free.
    #[inline]
    pub fn spend(&mut self, blocks: usize) -> Result<(), TooLive> {
        self.0 = self.0.checked_sub(blocks.saturating_sub(1) as u64).ok_or(TooLive)?;
        Ok(())
    }
}
