//! Disjoint sets of small numbers.

use ena::unify::{InPlaceUnificationTable, UnifyKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Member(u32);

impl UnifyKey for Member {
    type Value = ();

    fn index(&self) -> u32 {
        self.0
    }

    fn from_index(index: u32) -> Self {
        Self(index)
    }

    fn tag() -> &'static str {
        "member"
    }
}

#[derive(Default)]
pub struct Partition(InPlaceUnificationTable<Member>);

impl Partition {
    /// Puts each number below `count` in a set of its own.
    pub fn reset(&mut self, count: usize) {
        self.0 = InPlaceUnificationTable::new();
        self.0.reserve(count);
        (0..count).for_each(|_| _ = self.0.new_key(()));
    }

    /// Puts the next number in a set of its own, and returns it.
    pub fn add(&mut self) -> usize {
        self.0.new_key(()).0 as usize
    }

    pub fn join(&mut self, a: usize, b: usize) {
        self.0.union(Member(a as u32), Member(b as u32));
    }

    /// The member that stands for the set of `member`.
    #[inline]
    pub fn leader(&mut self, member: usize) -> usize {
        self.0.find(Member(member as u32)).0 as usize
    }
}
