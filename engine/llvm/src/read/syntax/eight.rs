//! Reading eight bytes at once, as one number. A loop over the bytes of a token would end in a
//! branch that the processor can rarely predict.

use std::ops::RangeInclusive;

/// 1 in each byte.
const EACH: u64 = u64::MAX / 0xff;
const TOP_BITS: u64 = 0x80 * EACH;

/// The eight bytes from `start` on, the first lowest. Past the end they are zero.
#[inline(always)]
pub fn eight_at(bytes: &[u8], start: usize) -> u64 {
    let rest = &bytes[start..];
    let near_the_end = || rest.iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
    rest.first_chunk().map_or_else(near_the_end, |&eight| u64::from_le_bytes(eight))
}

/// How many of the first bytes are in `range`, which must be within ASCII.
#[inline(always)]
pub fn leading(eight: u64, range: RangeInclusive<u8>) -> usize {
    // A byte's top bit comes through a subtraction only if nothing was borrowed from it.
    let is_at_least = |least: u8| (eight | TOP_BITS) - u64::from(least) * EACH;
    let is_outside = !is_at_least(*range.start()) | is_at_least(range.end() + 1) | eight;
    (is_outside & TOP_BITS).trailing_zeros() as usize / 8
}

/// The value of the first `digits` bytes, of which there is at least one.
#[inline(always)]
pub fn decimal(eight: u64, digits: usize) -> u32 {
    let ones = (eight & (0x0f * EACH)) << (64 - 8 * digits);
    let pairs = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours as u32) * 10_000 + (fours >> 32) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_byte_ends_a_number_or_goes_on_with_it() {
        for (length, next) in (0..8).flat_map(|length| (0..=255).map(move |next| (length, next))) {
            let text = [&b"9081726"[..length], &[next]].concat();
            let (eight, digits) = (eight_at(&text, 0), length + usize::from(next.is_ascii_digit()));
            assert_eq!(leading(eight, b'0'..=b'9'), digits);
            if let Ok(value) = str::from_utf8(&text[..digits]).unwrap().parse::<u32>() {
                assert_eq!(decimal(eight, digits), value);
            }
        }
    }
}
