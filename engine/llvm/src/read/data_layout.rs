//! The alignments that `target datalayout` gives.

use super::problem::{Result, malformed, unsupported};
use phizz_ir::Align;
use std::collections::BTreeMap;

/// Pointers are always 64 bits and little-endian, so only alignments vary.
#[derive(Clone, Debug)]
pub struct DataLayout {
    /// By the letter of the kind of type, and the size in bits.
    aligns: BTreeMap<(char, u64), Align>,
}

impl Default for DataLayout {
    /// That of x86-64, from LLVM 18 on.
    fn default() -> Self {
        Self::parse("e-i64:64-i128:128-f80:128").expect("the layout is valid")
    }
}

impl DataLayout {
    pub fn parse(text: &str) -> Result<Self> {
        const LLVM_DEFAULTS: &str = "i8:8-i16:16-i32:32-i64:32";
        let mut layout = Self { aligns: BTreeMap::new() };
        for item in LLVM_DEFAULTS.split('-').chain(text.split('-')) {
            layout.add(item)?;
        }
        Ok(layout)
    }

    fn add(&mut self, item: &str) -> Result<()> {
        let mut letters = item.chars();
        let kind = letters.next();
        let mut numbers = letters.as_str().split(':').map(|field| field.parse::<u64>().ok());
        let (first, second) = (numbers.next().flatten(), numbers.next().flatten());
        let refuse = |what| Err(unsupported(format!("a data layout with {what} (`{item}`)")));
        match (kind, first.unwrap_or(0)) {
            (Some('E'), _) => refuse("big-endian values"),
            (Some('p'), 0) if second != Some(64) || numbers.any(|bits| bits != Some(64)) => {
                refuse("pointers that are not 64 bits")
            }
            (Some('A' | 'P' | 'G'), 1..) => refuse("another default address space"),
            (Some('a'), _) if second > Some(8) => refuse("over-aligned aggregates"),
            (Some(kind @ ('i' | 'f' | 'v')), bits) => {
                let align = second.and_then(|bits| Align::new(bits / 8));
                let align = align.ok_or_else(|| malformed(format!("`{item}` has no alignment")))?;
                self.aligns.insert((kind, bits), align);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// An integer aligns as the next listed size does, or else as the largest.
    pub fn integer(&self, bits: u64) -> Align {
        let listed = |from| self.aligns.range(('i', from)..=('i', u64::MAX));
        let next = || listed(bits).next().or_else(|| listed(0).next_back()).map(|(_, align)| align);
        self.aligns.get(&('i', bits)).or_else(next).copied().unwrap_or(Align::BYTE)
    }

    /// A float (`'f'`) or a vector (`'v'`) that is not listed aligns to its size.
    pub fn listed_or_natural(&self, kind: char, bits: u64) -> Align {
        let natural = Align::new(bits.div_ceil(8).min(1 << 32).next_power_of_two());
        self.aligns.get(&(kind, bits)).copied().or(natural).unwrap_or_default()
    }
}
