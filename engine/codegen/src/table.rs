//! Side tables that are reused from one function to the next.

use phizz_ir::EntityRef;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A value for each handle below a bound.
#[derive(Clone, Debug)]
pub struct Table<K, V> {
    values: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { values: Vec::new(), key: PhantomData }
    }
}

impl<K: EntityRef, V: Clone> Table<K, V> {
    /// Gives each of `bound` handles the same value.
    pub fn reset(&mut self, bound: usize, value: V) {
        self.values.clear();
        self.values.resize(bound, value);
    }

    /// Gives `value` to the handles that were made since the table was last sized.
    #[inline]
    pub fn grow(&mut self, bound: usize, value: V) {
        self.grow_with(bound, || value.clone());
    }

    /// Like [`Table::grow`], for a value that is cheaper to make than to clone.
    #[inline]
    pub fn grow_with(&mut self, bound: usize, value: impl FnMut() -> V) {
        if self.values.len() < bound {
            self.values.resize_with(bound, value);
        }
    }

    /// The value of `key`, unless it was made since the table was last sized.
    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.values.get(key.index())
    }

    /// Every handle with its value.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.values.iter().enumerate().map(|(index, value)| (K::new(index), value))
    }

    /// Every value, to change it.
    pub fn values_mut(&mut self) -> &mut [V] {
        &mut self.values
    }
}

impl<K: EntityRef, V> Index<K> for Table<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.values[key.index()]
    }
}

impl<K: EntityRef, V> IndexMut<K> for Table<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.values[key.index()]
    }
}

/// A map from handles that is emptied in constant time.
#[derive(Clone, Debug)]
pub struct ScratchMap<K, V> {
    /// For each handle, where it may be in `entries`.
    places: Vec<u32>,
    entries: Vec<(K, V)>,
}

impl<K, V> Default for ScratchMap<K, V> {
    fn default() -> Self {
        Self { places: Vec::new(), entries: Vec::new() }
    }
}

impl<K: EntityRef, V: Copy> ScratchMap<K, V> {
    /// Drops every entry.
    #[inline]
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    #[inline]
    fn place(&self, key: K) -> Option<usize> {
        let place = *self.places.get(key.index())? as usize;
        (self.entries.get(place)?.0 == key).then_some(place)
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&self, key: K) -> Option<V> {
        self.place(key).map(|place| self.entries[place].1)
    }

    /// Whether `key` has a value.
    #[inline]
    pub fn contains(&self, key: K) -> bool {
        self.place(key).is_some()
    }

    /// The value of `key`, which is `default` if it had none.
    #[inline(always)]
    pub fn get_or(&mut self, key: K, default: V) -> &mut V {
        if self.places.len() <= key.index() {
            self.make_room(key);
        }
        let place = &mut self.places[key.index()];
        if self.entries.get(*place as usize).is_none_or(|entry| entry.0 != key) {
            *place = self.entries.len() as u32;
            self.entries.push((key, default));
        }
        &mut self.entries[*place as usize].1
    }

    #[cold]
    fn make_room(&mut self, key: K) {
        self.places.resize(2 * key.index() + 1, 0);
    }

    /// Sets the value of `key`.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) {
        *self.get_or(key, value) = value;
    }

    /// The entries, in the order in which their keys were first given.
    #[inline]
    pub fn entries(&self) -> &[(K, V)] {
        &self.entries
    }
}

/// Values that are given in any order of their handles, and then read handle by handle.
#[derive(Clone, Debug)]
pub struct Groups<K, V> {
    given: Vec<(K, V)>,
    /// Where each handle's values end in `sorted`.
    ends: Vec<u32>,
    sorted: Vec<V>,
}

impl<K, V> Default for Groups<K, V> {
    fn default() -> Self {
        Self { given: Vec::new(), ends: Vec::new(), sorted: Vec::new() }
    }
}

impl<K: EntityRef, V: Copy> Groups<K, V> {
    /// Adds a value, which can be read after the next [`Groups::seal`].
    #[inline]
    pub fn push(&mut self, key: K, value: V) {
        self.given.push((key, value));
    }

    /// Replaces the groups by the values pushed since the last call. Each keeps its order.
    pub fn seal(&mut self, bound: usize) {
        self.ends.clear();
        self.ends.resize(bound, 0);
        self.sorted.clear();
        let Some(&(_, filler)) = self.given.first() else { return };
        self.sorted.resize(self.given.len(), filler);
        self.given.iter().for_each(|(key, _)| self.ends[key.index()] += 1);
        let mut total = 0;
        for end in &mut self.ends {
            total += std::mem::replace(end, total);
        }
        for (key, value) in self.given.drain(..) {
            let end = &mut self.ends[key.index()];
            self.sorted[*end as usize] = value;
            *end += 1;
        }
    }

    /// The values of `key`.
    #[inline]
    pub fn of(&self, key: K) -> &[V] {
        let Some(&end) = self.ends.get(key.index()) else { return &[] };
        let start = key.index().checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.sorted[start as usize..end as usize]
    }
}

/// Numbers that are given in any order and taken in ascending order. It is a set of bits, so only
/// one number in 64 has to be sorted where they lie close together.
#[derive(Clone, Debug, Default)]
pub struct SortedSet {
    words: Vec<u64>,
    /// The indexes of those that are not zero.
    used: Vec<u32>,
}

impl SortedSet {
    /// Adds `number`.
    #[inline]
    pub fn insert(&mut self, number: u32) {
        let index = number / u64::BITS;
        if self.words.len() <= index as usize {
            self.words.resize(2 * index as usize + 1, 0);
        }
        let word = &mut self.words[index as usize];
        if *word == 0 {
            self.used.push(index);
        }
        *word |= 1 << (number % u64::BITS);
    }

    /// Takes out every number, the least first.
    #[inline]
    pub fn drain(&mut self, mut visit: impl FnMut(u32)) {
        self.used.sort_unstable();
        for index in self.used.drain(..) {
            let mut word = std::mem::take(&mut self.words[index as usize]);
            while word != 0 {
                visit(index * u64::BITS + word.trailing_zeros());
                word &= word - 1;
            }
        }
    }
}
