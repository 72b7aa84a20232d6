//! Where invented values come from.

use super::{Datum, Input, Origin};
use phizz_ir::Width;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// One invented word.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    /// Where it came from.
    pub origin: Origin,
    /// Its value.
    pub word: u64,
}

/// Answers every question about the outside world, the same way each time that it is asked.
#[derive(Default)]
pub(super) struct World {
    pub(super) seed: u64,
    choices: FxHashMap<Origin, u64>,
    /// The latest word that was asked for.
    pub(super) last_draw: Option<Draw>,
}

/// Combines two words, with the finaliser of SplitMix64. Saved cases rely on the exact values.
#[inline]
pub(crate) const fn mix(state: u64, word: u64) -> u64 {
    let mut x = (state.rotate_left(23) ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// Hashes a name with [`mix`], so that it is the same on every host.
pub(super) fn mix_name(name: &str) -> u64 {
    name.bytes().fold(0, |state, byte| mix(state, byte.into()))
}

/// A hash that is only compared within one process.
pub(super) fn fingerprint(value: impl std::hash::Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// A value of any width from one word. A small word stays a small number.
pub(super) fn stretch(word: u64, width: Width) -> Datum {
    let high =
        if i32::try_from(word as i64).is_ok() { (word as i64 >> 63) as u64 } else { mix(0, word) };
    Datum::defined((u128::from(high) << 64 | u128::from(word)) & width.mask())
}

impl Input {
    /// The value of this width that its world invents for `origin`.
    pub fn invent(&self, origin: Origin, width: Width) -> u128 {
        let mut world = World::default();
        world.reset(self);
        stretch(world.draw(origin), width).bits
    }
}

impl World {
    pub(super) fn reset(&mut self, input: &Input) {
        self.seed = input.seed;
        self.choices.clear();
        self.choices.extend(input.choices.iter().copied());
    }

    /// The word that comes from `origin`.
    #[inline]
    pub(super) fn draw(&mut self, origin: Origin) -> u64 {
        let word = self.choices.get(&origin).copied().unwrap_or_else(|| self.invent(origin));
        self.last_draw = Some(Draw { origin, word });
        word
    }

    #[inline]
    fn invent(&self, origin: Origin) -> u64 {
        let (kind, place) = match origin {
            Origin::Argument(index) => (0, index.into()),
            Origin::Result { event, index } => (1, u64::from(event) << 32 | u64::from(index)),
            Origin::Unwinds { .. } => return 0,
            Origin::Memory { epoch, address } => (2 + u64::from(epoch), address),
        };
        let hash = mix(self.noise(kind), place);
        if self.seed.is_multiple_of(2) { hash } else { like_real_data(hash) }
    }

    /// A word that depends on the seed and `key` alone, and that no input can choose.
    #[inline]
    pub(super) fn noise(&self, key: u64) -> u64 {
        mix(self.seed, key)
    }
}

/// Real programs mostly hold counts, flags and pointers. The reader's type is not known here,
/// because a pass may change it.
fn like_real_data(hash: u64) -> u64 {
    let rest = hash >> 4;
    match hash & 15 {
        0..=2 => 0,
        3..=6 => rest & 7,
        7..=10 => rest & 0x7_0000_0007,
        11..=12 => rest & 0x0303_0303_0303_0303,
        13 => rest & 0xff,
        _ => rest & 0x3_ffff_fff8,
    }
}
