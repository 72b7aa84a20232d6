//! Telling which of the interpreter's values are addresses, and of what.

use phizz_ir::{Align, Base, Definition, Function};
use phizz_oracle::interpreter::{Datum, Image, Object};

/// A place within an object, or just past its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub object: Object,
    pub offset: u64,
    pub size: u64,
    pub align: Align,
}

/// The objects that exist at some point of a run.
pub struct Objects<'a> {
    pub image: &'a Image<'a>,
    pub function: &'a Function,
    /// The size and alignment of each dynamic stack object.
    dynamic: Vec<(u64, Align)>,
}

impl<'a> Objects<'a> {
    pub fn new(image: &'a Image<'a>, function: &'a Function) -> Self {
        Self { image, function, dynamic: Vec::new() }
    }

    /// Notes a new dynamic object, which replaces any that was at its address, and gives it.
    pub fn allocate(&mut self, address: u64, size: u64, align: Align) -> Option<Object> {
        let (object @ Object::Dynamic(index), _) = self.image.object_at(address)? else {
            return None;
        };
        self.dynamic.resize(self.dynamic.len().max(index + 1), (0, align));
        self.dynamic[index] = (size, align);
        Some(object)
    }

    /// What `value` points to. Objects lie so far from other numbers that few do so by chance.
    pub fn pointer(&self, value: Datum) -> Option<Pointer> {
        let (object, offset) = self.image.object_at(value.known()?.try_into().ok()?)?;
        let (size, align) = match object {
            Object::Dynamic(index) => *self.dynamic.get(index)?,
            Object::Named(Base::Slot(slot)) => {
                self.function.slots.get(slot).map(|slot| (slot.size.into(), slot.align))?
            }
            Object::Named(Base::Symbol(symbol)) => match &self.image.symbols[symbol].definition {
                Definition::Variable(variable) => (variable.size, Align::BYTE),
                _ => (0, Align::BYTE),
            },
            Object::Named(Base::Block(owner, block)) => {
                let is_taken = match self.image.symbols.get(owner)?.definition {
                    _ if owner == self.function.symbol => {
                        self.function.has_block(block) && self.function.is_address_taken(block)
                    }
                    Definition::Function(_) => true,
                    _ => false,
                };
                is_taken.then_some((0, Align::BYTE))?
            }
        };
        (offset <= size).then_some(Pointer { object, offset, size, align })
    }
}
