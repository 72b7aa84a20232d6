//! Many short lists in one allocation, so that a function is copied with a few `memcpy`s.

use std::ops::Range;

/// One list in a [`Pool`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct List {
    start: u32,
    len: u32,
    capacity: u32,
}

impl List {
    #[inline]
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.len as usize
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len as u32);
    }
}

/// A list that outgrows its place moves to the end, and the gap stays until the pool is cleared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pool<T>(Vec<T>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Pool<T> {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// A copy of `source` in the memory of this pool.
    pub(crate) fn refill(mut self, source: &Self) -> Self {
        self.0.clone_from(&source.0);
        self
    }

    /// How many items it has room for, in all lists and gaps.
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// What is in all lists and gaps.
    pub(crate) fn items(&self) -> &[T] {
        &self.0
    }

    pub(crate) fn items_mut(&mut self) -> &mut [T] {
        &mut self.0
    }

    /// Makes a list of `head` followed by `tail`.
    #[inline]
    pub(crate) fn add(&mut self, head: &[T], tail: &[T]) -> List {
        let start = self.end();
        // Lists are too short for a call of `memcpy` to pay.
        head.iter().for_each(|&item| self.0.push(item));
        tail.iter().for_each(|&item| self.0.push(item));
        let len = self.end() - start;
        List { start, len, capacity: len }
    }

    pub(crate) fn duplicate(&mut self, list: List) -> List {
        let start = self.end();
        self.0.extend_from_within(list.range());
        List { start, len: list.len, capacity: list.len }
    }

    #[inline]
    pub(crate) fn get(&self, list: List) -> &[T] {
        &self.0[list.range()]
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, list: List) -> &mut [T] {
        &mut self.0[list.range()]
    }

    #[inline]
    pub(crate) fn push(&mut self, list: &mut List, item: T) {
        if list.len == list.capacity {
            self.grow(list, item);
        }
        self.0[(list.start + list.len) as usize] = item;
        list.len += 1;
    }

    fn grow(&mut self, list: &mut List, filler: T) {
        *list = List { capacity: (list.len * 2).max(2), ..self.duplicate(*list) };
        self.0.resize((list.start + list.capacity) as usize, filler);
    }

    pub(crate) fn insert(&mut self, list: &mut List, index: usize, item: T) {
        self.push(list, item);
        let items = self.get_mut(*list);
        if index + 1 < items.len() {
            items.copy_within(index..items.len() - 1, index + 1);
            items[index] = item;
        }
    }

    pub(crate) fn remove(&mut self, list: &mut List, index: usize) {
        self.get_mut(*list).copy_within(index + 1.., index);
        list.len -= 1;
    }

    #[inline]
    fn end(&self) -> u32 {
        self.0.len().try_into().expect("a function has fewer than 2^32 operands")
    }
}
