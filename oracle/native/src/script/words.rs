//! The steps that put and check values, with the interpreter's addresses turned into the worker's.

use super::{RESULT_BUFFER, Topic, Writer};
use crate::Skip;
use crate::objects::Pointer;
use crate::protocol::{Binding, MAX_BINDINGS, Place, Step, Word};
use crate::values::{extended, halves, places};
use phizz_ir::semantics::{Concrete, is_nan};
use phizz_ir::{Base, Param};
use phizz_oracle::interpreter::{Datum, FoundWord, Object, Typed};
use phizz_x64::abi::Location;
use phizz_x64::code::Referent;

impl Writer<'_, '_> {
    /// The place that `pointer` names, unless it is in a stack object that the code has not shown.
    fn place(&mut self, pointer: Pointer) -> Result<Option<Place>, Skip> {
        Ok(match pointer.object {
            Object::Named(base @ (Base::Symbol(_) | Base::Block(..))) => {
                Some(Place::Absolute(self.linker.address(Referent::Module(base))? + pointer.offset))
            }
            object => self
                .script
                .bindings
                .get(&object)
                .map(|&binding| Place::Object(binding, pointer.offset)),
        })
    }

    /// 64 bits as the processor has them, or else the pointer that is not known there yet.
    fn word(&mut self, value: Datum) -> Result<Result<Word, Pointer>, Skip> {
        let Some(pointer) = self.objects.pointer(value) else {
            return Ok(Ok(Word {
                object: None,
                bits: value.bits as u64,
                mask: !value.undefined as u64,
            }));
        };
        Ok(match self.place(pointer)? {
            Some(Place::Object(object, offset)) => {
                Ok(Word { object: Some(object), ..Word::whole(offset) })
            }
            Some(Place::Absolute(address)) => Ok(Word::whole(address)),
            _ => Err(pointer),
        })
    }

    pub(super) fn put(&mut self, place: Place, value: Datum) -> Result<(), Skip> {
        let word = self.word(value)?.map_err(|_| Skip::UnknownMemory)?;
        self.push(Step::Put(place, word));
        Ok(())
    }

    pub(super) fn put_all(
        &mut self,
        params: &[Param],
        locations: &[Location],
        values: &[Datum],
    ) -> Result<(), Skip> {
        for ((&param, &location), &value) in params.iter().zip(locations).zip(values) {
            let (value, width) = extended(param, value);
            for (place, half) in places(location, Place::Object(RESULT_BUFFER, 0))
                .into_iter()
                .zip(halves(value, width))
            {
                self.put(place, half)?;
            }
        }
        Ok(())
    }

    pub(super) fn check(&mut self, place: Place, value: Datum) -> Result<(), Skip> {
        let word = match self.word(value)? {
            Ok(word) => word,
            Err(Pointer { object, offset, align, .. }) => {
                let binding = Some(Binding(self.next_binding))
                    .filter(|binding| usize::from(binding.0) < MAX_BINDINGS)
                    .ok_or(Skip::TooLarge)?;
                self.next_binding += 1;
                self.script.bindings.insert(object, binding);
                self.push(Step::Bind { place, object: binding, offset, align: align.bytes() });
                Word { object: Some(binding), ..Word::whole(offset) }
            }
        };
        match self.objects.pointer(value) {
            Some(_) => self.push(Step::CheckAddress(place, word, value.bits as u64)),
            None => self.push(Step::Check(place, word)),
        }
        Ok(())
    }

    pub(super) fn check_value(
        &mut self,
        param: Param,
        places: [Place; 2],
        value: Typed,
    ) -> Result<(), Skip> {
        if value.ty.is_float()
            && value.datum.known().is_some_and(|bits| is_nan(&mut Concrete, value.ty, bits) == 1)
        {
            self.push(Step::CheckNan(places[0], value.ty));
            return Ok(());
        }
        let (value, width) = extended(param, value.datum);
        places
            .into_iter()
            .zip(halves(value, width))
            .try_for_each(|(place, half)| self.check(place, half))
    }

    /// The place of the word at the interpreter's `address`, and the bytes of its object from there on.
    fn memory(&mut self, address: u64) -> Result<Option<(Place, u64)>, Skip> {
        let pointer = self
            .objects
            .pointer(Datum::defined(address.into()))
            .filter(|pointer| pointer.offset < pointer.size);
        let pointer = pointer.ok_or(Skip::UnknownMemory)?;
        Ok(self.place(pointer)?.map(|place| (place, pointer.size - pointer.offset)))
    }

    /// Checks the latest write to each word. One in an object that has no binding yet waits for
    /// the word that points there.
    pub(super) fn check_memory(&mut self) -> Result<(), Skip> {
        let mut writes = std::mem::take(&mut self.script.writes);
        self.script.seen.clear();
        writes.reverse();
        writes.retain(|write| self.script.seen.insert(write.address));
        while !writes.is_empty() {
            let (count, mut waiting) = (writes.len(), 0);
            for index in 0..count {
                let write = writes[index];
                self.note.topic = Topic::Memory(write.address);
                match self.memory(write.address)? {
                    Some((place, room)) => self.check(place, within(room, write.new))?,
                    None => (writes[waiting], waiting) = (write, waiting + 1),
                }
            }
            writes.truncate(waiting);
            if waiting == count {
                return Err(Skip::UnknownMemory);
            }
        }
        self.script.writes = writes;
        self.note.topic = Topic::Step;
        self.push(Step::CheckData);
        Ok(())
    }

    /// Writes all that the source will find in memory before outside code next changes it.
    pub(super) fn supply_memory(&mut self) -> Result<(), Skip> {
        self.script.seen.clear();
        while let Some(&FoundWord { address, draw, .. }) =
            self.invented.first().filter(|word| word.rewrites == self.epoch)
        {
            self.invented = &self.invented[1..];
            if self.script.seen.insert(address) {
                let (place, room) = self.memory(address)?.ok_or(Skip::UnknownMemory)?;
                self.put(place, within(room, Datum::defined(draw.word.into())))?;
            }
        }
        Ok(())
    }
}

/// A word of which only so many bytes count.
pub(super) fn within(bytes: u64, word: Datum) -> Datum {
    let spare = u64::MAX.unbounded_shl(8 * bytes.min(8) as u32);
    Datum { undefined: word.undefined | u128::from(spare), ..word }
}
