//! One list for each key, all in two allocations.

use super::refill;
use phizz_ir::EntityRef;
use std::marker::PhantomData;

/// A place in one of the [`Lists`].
#[derive(Clone, Copy)]
pub(crate) struct Cursor(u32);

const END: Cursor = Cursor(u32::MAX);

/// Linked lists that grow at the front.
pub(crate) struct Lists<K, T> {
    heads: Vec<Cursor>,
    links: Vec<(T, Cursor)>,
    key: PhantomData<K>,
}

impl<K, T> Default for Lists<K, T> {
    fn default() -> Self {
        Self { heads: Vec::new(), links: Vec::new(), key: PhantomData }
    }
}

impl<K: EntityRef, T: Copy> Lists<K, T> {
    /// Starts again with so many empty lists.
    pub fn reset(&mut self, keys: usize) {
        refill(&mut self.heads, keys, END);
        self.links.clear();
    }

    /// How many lists there are.
    pub fn key_count(&self) -> usize {
        self.heads.len()
    }

    /// Adds an empty list.
    pub fn add_key(&mut self) -> K {
        self.heads.push(END);
        K::new(self.heads.len() - 1)
    }

    #[inline]
    pub fn push_front(&mut self, key: K, item: T) {
        let head = Cursor(self.links.len() as u32);
        self.links.push((item, std::mem::replace(&mut self.heads[key.index()], head)));
    }

    /// The items of one list, newest first.
    #[inline]
    pub fn iter(&self, key: K) -> impl Iterator<Item = T> + Clone {
        let mut cursor = self.start(key);
        std::iter::from_fn(move || self.advance(&mut cursor))
    }

    #[inline]
    pub fn start(&self, key: K) -> Cursor {
        self.heads[key.index()]
    }

    /// The item at `cursor`, which then moves on.
    #[inline]
    pub fn advance(&self, cursor: &mut Cursor) -> Option<T> {
        let &(item, next) = self.links.get(cursor.0 as usize)?;
        *cursor = next;
        Some(item)
    }
}
