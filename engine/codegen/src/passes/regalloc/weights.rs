//! How much an interval stands to gain from a register.

use super::live::Live;
use phizz_ir::{Function, VReg};

/// Added to every length, so that the weights of short intervals hang on their uses, and not on an
/// instruction more or less.
const BASE_LENGTH: u64 = 25;

/// The spill weight of uses that run `accesses` times in all, over `length` instructions.
#[inline]
pub fn density(accesses: f32, length: u64) -> f32 {
    accesses / (length + BASE_LENGTH) as f32
}

/// About how many instructions `reg` is live over.
#[inline]
pub fn length(live: &Live, reg: VReg) -> u64 {
    let segments = live.interval(reg).segments.iter();
    segments.map(|segment| segment.end.0 - segment.start.0).sum::<u64>() / live.indexes.step()
}

/// The memory accesses that spilling `reg` would add, for each instruction that it would relieve.
#[inline]
pub fn spill_weight(function: &Function, live: &Live, reg: VReg, length: u64) -> f32 {
    let accesses = live.mentions(reg).iter().map(|mention| {
        let count = u8::from(mention.reads) + u8::from(mention.writes);
        live.frequency(function, mention.inst) * f32::from(count)
    });
    let discount = if live.is_constant(function, reg) { 0.5 } else { 1.0 };
    density(accesses.sum::<f32>() * discount, length)
}
