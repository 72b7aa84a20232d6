//! The memory that outside code can see: what escapes to it, and what changed between events.

use super::{Memory, Owner, WORD, Word};
use crate::interpreter::addresses::{Image, Region};
use crate::interpreter::trace::{Escape, Write};
use crate::interpreter::{Datum, mix};

impl Memory {
    /// If `value` points into a stack object that outside code cannot see yet, lets it.
    pub fn escape(&mut self, value: Datum) -> Option<Escape> {
        let address = u64::try_from(value.known()?).ok()?;
        let Region::Stack(id) = Region::of(address) else { return None };
        let now = self.now;
        let object = self.object_mut(id).filter(|object| object.escaped.is_none())?;
        object.escaped = Some(now);
        let mut next = object.last_word;
        while let Some(index) = next {
            let word = &mut self.words[index as usize];
            next = word.previous_in_object;
            if !std::mem::replace(&mut word.pending, true) {
                self.pending.push((index, Datum::undefined(WORD)));
            }
        }
        Some(Escape { address })
    }

    /// Lets outside code see each stack object that a pending change points to, and so on.
    pub fn follow_pending_pointers(&mut self, mut escaped: impl FnMut(Escape)) {
        let mut next = 0;
        while let Some(&(index, _)) = self.pending.get(next) {
            self.escape(self.words[index as usize].value).map(&mut escaped);
            next += 1;
        }
    }

    /// Appends the visible changes since the last event, by ascending address. Stack objects are
    /// left out when they are about to vanish.
    pub fn publish(&mut self, image: &Image<'_>, with_stack: bool, writes: &mut Vec<Write>) {
        let first = writes.len();
        while let Some((index, old)) = self.pending.pop() {
            let word = &mut self.words[index as usize];
            word.pending = false;
            let Word { address, value: mut new, .. } = *word;
            if let Region::Stack(id) = Region::of(address) {
                if !with_stack || self.object(id).is_none() {
                    continue;
                }
                new = self.current(image, Owner::Stack(id), address, Some(index));
            }
            writes.push(Write { address, old, new });
        }
        writes[first..].sort_unstable_by_key(|write| write.address);
    }

    /// Outside code rewrites all that it can see. There must be no pending changes.
    pub fn rewrite_visible(&mut self) {
        self.rewritten = self.tick();
        self.epoch += 1;
    }

    /// A hash of the visible memory that does not depend on the order of the writes, unless some
    /// of it is undefined.
    pub fn digest(&mut self, image: &Image<'_>) -> Option<u64> {
        (0..self.words.len()).try_fold(self.epoch.into(), |sum: u64, index| {
            let Word { address, value, written, .. } = self.words[index];
            let visible = self.owner(image, address).filter(|&owner| match owner {
                Owner::Stack(id) => self.object(id).is_some_and(|object| object.escaped.is_some()),
                Owner::Variable(_) | Owner::World => true,
            });
            match visible {
                Some(owner)
                    if written >= self.replaced(owner)
                        && value != self.background(image, owner, address) =>
                {
                    let place = if let Owner::Variable(located) = owner {
                        located.identity.wrapping_add(address - located.start)
                    } else {
                        address
                    };
                    Some(sum.wrapping_add(mix(place, value.known()? as u64)))
                }
                _ => Some(sum),
            }
        })
    }
}
