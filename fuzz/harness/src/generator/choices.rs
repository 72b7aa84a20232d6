//! The one source of decisions: a seeded stream, or a fuzzer's bytes.

use arbitrary::Unstructured;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

/// Where every decision about a case comes from.
///
/// Bytes that are zero, or have run out, give the simplest answer: the lowest number, the first
/// item, and `false`. A decision takes the fewest bytes that can hold it.
pub struct Choices<'a>(Source<'a>);

enum Source<'a> {
    Stream(Xoshiro256PlusPlus),
    Bytes(Unstructured<'a>),
}

impl<'a> Choices<'a> {
    /// The stream of one case of a campaign. It is the same on every platform, and independent of
    /// every other case's.
    pub fn seeded(seed: u64, case: u64) -> Self {
        let campaign = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64();
        Self(Source::Stream(Xoshiro256PlusPlus::seed_from_u64(campaign ^ case)))
    }

    /// Decisions read from a coverage-guided fuzzer's input.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self(Source::Bytes(Unstructured::new(bytes)))
    }

    /// Whether the bytes have run out. A stream never does.
    #[inline]
    pub fn is_exhausted(&self) -> bool {
        matches!(&self.0, Source::Bytes(bytes) if bytes.is_empty())
    }

    /// Any 64 bits.
    #[inline]
    pub fn word(&mut self) -> u64 {
        match &mut self.0 {
            Source::Stream(stream) => stream.next_u64(),
            Source::Bytes(bytes) => bytes.arbitrary().unwrap_or(0),
        }
    }

    /// A number less than `bound`, which must not be zero.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        debug_assert!(bound > 0, "there is nothing to choose from");
        match &mut self.0 {
            Source::Stream(stream) => {
                ((u128::from(stream.next_u64()) * bound as u128) >> 64) as usize
            }
            Source::Bytes(bytes) => bytes_below(bytes, bound),
        }
    }

    /// A number from `least` to `most`, both included.
    #[inline]
    pub fn between(&mut self, least: usize, most: usize) -> usize {
        least + self.below(most - least + 1)
    }

    /// True `times` times in `out_of`.
    #[inline]
    pub fn chance(&mut self, times: usize, out_of: usize) -> bool {
        times > 0 && self.below(out_of) + times >= out_of
    }

    /// One of `items`, which must not be empty.
    #[inline]
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of `items`, each as likely as its weight. Some weight must not be zero.
    #[inline]
    pub fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        let roll = self.below(items.iter().map(|&(weight, _)| weight).sum());
        // Counting has no branch to mispredict, as stopping at the chosen item would.
        let mut total = 0;
        let passed = items.iter().filter(|&&(weight, _)| {
            total += weight;
            total <= roll
        });
        items[passed.count()].1
    }

    /// Puts `items` in any order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in 0..items.len().saturating_sub(1) {
            items.swap(index, self.between(index, items.len() - 1));
        }
    }
}

#[inline(never)]
fn bytes_below(bytes: &mut Unstructured<'_>, bound: usize) -> usize {
    bytes.int_in_range(0..=bound as u64 - 1).unwrap_or(0) as usize
}
