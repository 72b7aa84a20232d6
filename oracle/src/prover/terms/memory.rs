//! Reading and writing the memory of a world.
//!
//! An access at an address with an undefined bit is undefined behaviour, which the proof accounts
//! for elsewhere. So addresses are taken to be defined here.

use super::{ADDRESS, Kind, Term, Terms};
use phizz_ir::{Op, Width};

/// How many stores a load looks back over.
const LOOK_BACK: usize = 16;
/// How many loads from one base a later one may be a part of.
const EARLIER_LOADS: usize = 64;

/// Some bytes of memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::prover) struct Range {
    pub base: Term,
    pub offset: u64,
    pub bytes: u32,
}

impl Range {
    /// One of its bytes.
    pub fn byte(self, index: u32) -> Self {
        Self { offset: self.offset.wrapping_add(index.into()), bytes: 1, ..self }
    }

    /// How far into this range `inner` starts, if all of it lies within.
    pub fn find(self, inner: Self) -> Option<u32> {
        let start = u32::try_from(inner.offset.wrapping_sub(self.offset)).ok()?;
        (self.base == inner.base && start <= self.bytes.checked_sub(inner.bytes)?).then_some(start)
    }
}

impl Terms {
    /// The `bytes` bytes at `address`.
    pub fn range(&mut self, address: Term, bytes: u32) -> Range {
        let (base, offset) = match self.known(address) {
            Some(number) => (self.constant(ADDRESS, 0), number),
            None => self.as_offset(address).unwrap_or((address, 0)),
        };
        Range { base, offset: offset as u64, bytes }
    }

    /// Where `range` starts.
    pub fn start(&mut self, range: Range) -> Term {
        if range.offset == 0 {
            range.base
        } else {
            self.with(Op::Add, range.base, range.offset.into())
        }
    }

    /// Whether `range` is plainly within a symbol or a slot.
    pub fn is_in_bounds(&self, range: Range) -> bool {
        let end = range.offset.checked_add(range.bytes.into());
        self.extent(range.base).zip(end).is_some_and(|(extent, end)| end <= extent.size)
    }

    /// Whether two ranges plainly share no byte.
    pub fn are_apart(&self, a: Range, b: Range) -> bool {
        if a.base != b.base {
            return self.is_in_bounds(a) && self.is_in_bounds(b);
        }
        b.offset.wrapping_sub(a.offset) >= a.bytes.into()
            && a.offset.wrapping_sub(b.offset) >= b.bytes.into()
    }

    /// The world before, the range and the value, if `world` comes from a store.
    pub fn last_store(&mut self, world: Term) -> Option<(Term, Range, Term)> {
        let [before, address, value] = self[world].inputs;
        (self[world].kind == Kind::Store)
            .then(|| (before, self.range(address, self.width(value).bytes()), value))
    }

    /// The bytes of `range`, each of which can be poison on its own.
    pub fn load(&mut self, mut world: Term, range: Range) -> Term {
        let width = Width::of(8 * range.bytes);
        for _ in 0..LOOK_BACK {
            let Some((before, stored, value)) = self.last_store(world) else { break };
            if let Some(start) = stored.find(range) {
                return self.extract(value, 8 * start, width);
            } else if !self.are_apart(stored, range) {
                break;
            }
            world = before;
        }
        let earlier = self.loads.get(&(world, range.base)).into_iter().flatten();
        let mut covering =
            earlier.take(EARLIER_LOADS).filter_map(|it| Some((it.0.find(range)?, it.1)));
        if let Some((start, wider)) = covering.next() {
            return self.extract(wider, 8 * start, width);
        }
        let address = self.start(range);
        let load = self.make(Kind::Load, width, &[world, address]);
        if self.is_thorough {
            self.loads.entry((world, range.base)).or_default().push((range, load));
        }
        load
    }

    /// Whether two terms of one width are the same bits of memory, taken from different loads.
    pub fn are_same_memory(&mut self, a: Term, b: Term) -> bool {
        let [a, b] = [a, b].map(|term| {
            let (load, bit) = match self[term].kind {
                Kind::Extract(offset) => (self[self[term].inputs[0]], offset),
                _ => (self[term], 0),
            };
            let range = (load.kind == Kind::Load).then(|| self.range(load.inputs[1], 1))?;
            Some((load.inputs[0], range.byte((bit / 8).into()), bit % 8))
        });
        a.is_some() && a == b
    }

    /// The world in which `range` holds `value`, which fills it.
    pub fn store(&mut self, world: Term, range: Range, value: Term) -> Term {
        let address = self.start(range);
        self.make(Kind::Store, Width::BIT, &[world, address, value])
    }
}
