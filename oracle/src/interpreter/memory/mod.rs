//! Memory: the words that have been written, over a background that is computed on demand.
//!
//! Nothing is ever cleared. Each write is stamped with the time, and counts only while nothing has
//! since replaced the contents of its object. So a huge object, or a call that rewrites all that
//! it can see, costs nothing.

mod visible;

use super::addresses::{Image, Located, MAX_OBJECTS, ObjectId, Region};
use super::trace::Cause;
use super::world::World;
use super::{Datum, Draw, FoundWord, Origin, Rehearsal};
use phizz_ir::{Align, Part, Width};
use rustc_hash::FxHashMap;

const WORD: Width = Width::of(64);

/// A moment in a run. It advances whenever some memory is replaced wholesale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Time(u64);

#[derive(Clone, Copy)]
struct Object {
    size: u64,
    created: Time,
    /// When its contents last became undefined.
    reset: Time,
    /// When outside code got its address.
    escaped: Option<Time>,
    alive: bool,
    /// The latest of its words to be added; each links to the one before.
    last_word: Option<u32>,
}

#[derive(Clone, Copy)]
struct Word {
    address: u64,
    value: Datum,
    written: Time,
    /// Whether it is in the list of changes that outside code has not been shown yet.
    pending: bool,
    previous_in_object: Option<u32>,
}

/// What holds an address.
#[derive(Clone, Copy)]
enum Owner<'s> {
    Stack(ObjectId),
    Variable(Located<'s>),
    World,
}

/// The memory of one run.
#[derive(Default)]
pub(super) struct Memory {
    words: Vec<Word>,
    by_address: FxHashMap<u64, u32>,
    /// Visible words that changed since the last event, each with the value that it had then.
    pending: Vec<(u32, Datum)>,
    slots: Vec<Object>,
    allocas: Vec<Object>,
    now: Time,
    /// When outside code last rewrote all that it could see, and how often it has.
    rewritten: Time,
    epoch: u32,
    /// Whether writable variables start with their initializers.
    initialised: bool,
    /// Whether the run has touched memory that belongs to no object.
    pub(super) strayed: bool,
    pub(super) world: World,
    /// What the world has given so far, if that is being recorded.
    pub(super) rehearsal: Option<Rehearsal>,
}

/// How many stack objects of each kind exist.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StackMark {
    pub(super) slots: usize,
    pub(super) allocas: usize,
}

/// The aligned words that `bytes` bytes at `address` touch: the address of each, the part of the
/// word, and the part of the value.
#[inline]
fn pieces(address: u64, bytes: u32) -> impl Iterator<Item = (u64, Part, Part)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address.wrapping_add(done.into());
        let width = Width::new(8 * (bytes - done).min(8 - (at & 7) as u32))?;
        let in_value = Part { offset: 8 * done as u8, width };
        done += width.bytes();
        Some((at & !7, Part { offset: 8 * (at & 7) as u8, width }, in_value))
    })
}

/// The commonest access, which needs no shifting.
#[inline]
fn is_whole_word(address: u64, bytes: u32) -> bool {
    bytes == WORD.bytes() && address.is_multiple_of(bytes.into())
}

impl Memory {
    pub fn reset(&mut self, initialised: bool) {
        self.words.clear();
        self.by_address.clear();
        self.pending.clear();
        self.slots.clear();
        self.allocas.clear();
        (self.now, self.rewritten, self.epoch) = Default::default();
        self.initialised = initialised;
        self.strayed = false;
    }

    fn tick(&mut self) -> Time {
        self.now.0 += 1;
        self.now
    }

    fn object(&self, id: ObjectId) -> Option<&Object> {
        match id {
            ObjectId::Slot(index) => self.slots.get(index),
            ObjectId::Alloca(index) => self.allocas.get(index),
        }
    }

    fn object_mut(&mut self, id: ObjectId) -> Option<&mut Object> {
        match id {
            ObjectId::Slot(index) => self.slots.get_mut(index),
            ObjectId::Alloca(index) => self.allocas.get_mut(index),
        }
    }

    fn fresh_object(&mut self, size: u64) -> Object {
        let now = self.tick();
        Object { size, created: now, reset: now, escaped: None, alive: true, last_word: None }
    }

    /// Adds a slot, unless the stack is full.
    pub fn push_slot(&mut self, size: u32) -> Option<()> {
        let object = self.fresh_object(size.into());
        (self.slots.len() < MAX_OBJECTS).then(|| self.slots.push(object))
    }

    /// Adds a dynamic object and gives its address, unless the stack is full.
    pub fn push_alloca(&mut self, size: u64) -> Option<u64> {
        let (object, index) = (self.fresh_object(size), self.allocas.len());
        (index < MAX_OBJECTS && size <= u32::MAX.into()).then(|| {
            self.allocas.push(object);
            ObjectId::Alloca(index).address()
        })
    }

    pub fn mark(&self) -> StackMark {
        StackMark { slots: self.slots.len(), allocas: self.allocas.len() }
    }

    pub fn release(&mut self, mark: StackMark) {
        self.slots.truncate(mark.slots);
        self.allocas.truncate(mark.allocas);
    }

    /// Starts or ends the lifetime of the stack object at `address`.
    pub fn set_alive(&mut self, address: u64, alive: bool) {
        let reset = self.tick();
        if let Region::Stack(id) = Region::of(address)
            && let Some(object) = self.object_mut(id)
        {
            *object = Object { reset, alive, ..*object };
        }
    }

    #[inline]
    fn owner<'s>(&self, image: &Image<'s>, address: u64) -> Option<Owner<'s>> {
        match Region::of(address) {
            Region::Stack(id) => self.object(id).map(|_| Owner::Stack(id)),
            Region::Symbols => image.variable_at(address).map(Owner::Variable),
            Region::Blocks => None,
            Region::Unknown => Some(Owner::World),
        }
    }

    /// Finds the owner of an access, and checks that the access is within it.
    #[inline]
    fn check<'s>(
        &mut self,
        image: &Image<'s>,
        address: u64,
        bytes: u32,
        align: Align,
    ) -> Result<Owner<'s>, Cause> {
        let owner = self.owner(image, address).ok_or(Cause::OutOfBounds)?;
        let (start, size) = match owner {
            Owner::Stack(id) => (id.address(), self.object(id).map_or(0, |object| object.size)),
            Owner::Variable(located) => (located.start, located.size),
            Owner::World => {
                self.strayed = true;
                return Ok(owner);
            }
        };
        if address - start + u64::from(bytes) > size {
            Err(Cause::OutOfBounds)
        } else if !address.is_multiple_of(align.bytes()) {
            Err(Cause::Misaligned)
        } else {
            Ok(owner)
        }
    }

    /// Whether outside code has rewritten `object` since its contents were last undefined.
    fn is_rewritten(&self, object: &Object) -> bool {
        object.alive
            && object.escaped.is_some_and(|escaped| self.rewritten > escaped.max(object.reset))
    }

    /// Writes older than this no longer count.
    #[inline]
    fn replaced(&self, owner: Owner<'_>) -> Time {
        match owner {
            Owner::Stack(id) => self
                .object(id)
                .filter(|object| !self.is_rewritten(object))
                .map_or(self.rewritten, |object| object.reset),
            Owner::Variable(_) | Owner::World => self.rewritten,
        }
    }

    /// What the word at `address` holds if no write to it counts.
    fn background(&mut self, image: &Image<'_>, owner: Owner<'_>, address: u64) -> Datum {
        let identity = match owner {
            Owner::Stack(id)
                if !self.object(id).is_some_and(|object| self.is_rewritten(object)) =>
            {
                return Datum::undefined(WORD);
            }
            Owner::Variable(Located { variable, start, identity, .. }) => {
                if (variable.constant || self.initialised)
                    && let Some(word) = image.initial_word(variable, address - start)
                {
                    return Datum::defined(word.into());
                }
                identity.wrapping_add(address - start)
            }
            Owner::Stack(_) | Owner::World => address,
        };
        let constant = matches!(owner, Owner::Variable(located) if located.variable.constant);
        let epoch = if constant { 0 } else { self.epoch };
        let origin = Origin::Memory { epoch, address: identity };
        let word = self.world.draw(origin);
        if let Some(Rehearsal { calls, memory }) = &mut self.rehearsal {
            let (draw, calls) = (Draw { origin, word }, calls.len());
            memory.push(FoundWord { address, draw, calls, rewrites: self.epoch });
        }
        Datum::defined(word.into())
    }

    #[inline]
    fn current(
        &mut self,
        image: &Image<'_>,
        owner: Owner<'_>,
        address: u64,
        index: Option<u32>,
    ) -> Datum {
        match index.map(|index| &self.words[index as usize]) {
            Some(word) if word.written >= self.replaced(owner) => word.value,
            _ => self.background(image, owner, address),
        }
    }

    /// Reads up to 16 bytes.
    pub fn read(
        &mut self,
        image: &Image<'_>,
        address: u64,
        bytes: u32,
        align: Align,
    ) -> Result<Datum, Cause> {
        let owner = self.check(image, address, bytes, align)?;
        if is_whole_word(address, bytes) {
            return Ok(self.current(image, owner, address, self.by_address.get(&address).copied()));
        }
        Ok(pieces(address, bytes).fold(Datum::default(), |value, (at, in_word, in_value)| {
            let word = self.current(image, owner, at, self.by_address.get(&at).copied());
            value.insert(in_value, word.extract(in_word))
        }))
    }

    /// Writes up to 16 bytes.
    pub fn write(
        &mut self,
        image: &Image<'_>,
        address: u64,
        bytes: u32,
        align: Align,
        value: Datum,
    ) -> Result<(), Cause> {
        let owner = self.check(image, address, bytes, align)?;
        let visible = match owner {
            Owner::Variable(located) if located.variable.constant => return Err(Cause::ReadOnly),
            Owner::Stack(id) => self
                .object(id)
                .filter(|object| object.alive)
                .ok_or(Cause::DeadSlot)?
                .escaped
                .is_some(),
            Owner::Variable(_) | Owner::World => true,
        };
        for (at, in_word, in_value) in pieces(address, bytes) {
            let known = self.by_address.get(&at).copied();
            let old = self.current(image, owner, at, known);
            let index = self.word_for_writing(owner, at, known);
            let word = &mut self.words[index as usize];
            (word.value, word.written) = (old.insert(in_word, value.extract(in_value)), self.now);
            if visible && !std::mem::replace(&mut word.pending, true) {
                self.pending.push((index, old));
            }
        }
        Ok(())
    }

    /// The entry for the word at `address`, linked into its stack object's list.
    #[inline]
    fn word_for_writing(&mut self, owner: Owner<'_>, address: u64, known: Option<u32>) -> u32 {
        let index = known.unwrap_or_else(|| {
            let (value, written) = Default::default();
            self.words.push(Word {
                address,
                value,
                written,
                pending: false,
                previous_in_object: None,
            });
            self.by_address.insert(address, self.words.len() as u32 - 1);
            self.words.len() as u32 - 1
        });
        let written = self.words[index as usize].written;
        // Only a word that is older than its object is not in the list yet.
        if let Owner::Stack(id) = owner
            && let Some(object) = self.object_mut(id).filter(|object| written < object.created)
        {
            self.words[index as usize].previous_in_object = object.last_word.replace(index);
        }
        index
    }
}
