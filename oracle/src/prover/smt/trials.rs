//! Settling a query by trying values, which is far cheaper than a solver when it works.

use super::Outcome;
use super::formulas::Step;
use super::query::Query;
use crate::interpreter::mix;
use phizz_ir::EntityRef;

/// With so few bits in its variables, a query is tried on every value.
const FEW_BITS: u32 = 9;
const TRIALS: u64 = 64;

pub(super) fn try_values(query: &Query) -> Option<Outcome> {
    let bits: u32 = query.variables().map(|(_, width)| width.bits()).sum();
    let constants: Vec<u128> =
        query.nodes.iter().filter_map(|node| node.number()).chain([0]).collect();
    let mut values = vec![0; query.nodes.len()];
    for trial in 0..if bits <= FEW_BITS { 1 << bits } else { TRIALS } {
        let (mut unused, mut noise, mut previous) = (u128::from(trial), trial, 0);
        for (at, node) in query.nodes.iter().enumerate() {
            values[at] = if node.step != Step::Variable {
                node.compute(|input| values[input.index()])
            } else if bits <= FEW_BITS {
                let value = unused & node.width.mask();
                unused >>= node.width.bits();
                value
            } else {
                noise = mix(noise, at as u64);
                previous = likely(noise, trial, previous, &constants);
                previous & node.width.mask()
            };
        }
        if values.last() == Some(&1) {
            return Some(Outcome::Example(query.variables().map(|(at, _)| values[at]).collect()));
        }
    }
    (bits <= FEW_BITS).then_some(Outcome::Never)
}

/// Many variables are masks of undefined bits, which only leave something to find when they are 0.
fn likely(noise: u64, trial: u64, previous: u128, constants: &[u128]) -> u128 {
    let rest = noise >> 8;
    let nearby = (rest >> 32) % 3;
    match noise & 7 {
        _ if (noise >> 3) % 4 < trial % 3 => 0,
        0 | 1 => u128::from(rest % 16),
        2 | 3 => {
            constants[rest as usize % constants.len()].wrapping_add(nearby.into()).wrapping_sub(1)
        }
        4 => previous,
        5 => u128::MAX << (rest % 64),
        _ => u128::from(mix(noise, 1)) << 64 | u128::from(mix(noise, 2)),
    }
}
