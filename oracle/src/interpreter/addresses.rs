//! Where the interpreter puts things in its 64-bit address space.
//!
//! The top byte of an address names its region. The regions are far from the values that programs
//! compute with, so a pointer to a stack object can be told by its value.

use super::world::mix_name;
use phizz_ir::{Base, Block, Definition, EntityRef, Slot, Symbol, Symbols, Variable};

const SLOTS: u64 = 0xa1;
const ALLOCAS: u64 = 0xa2;
const SYMBOLS: u64 = 0xa3;
const BLOCKS: u64 = 0xa4;

/// Each stack object has 4 GiB to itself. Numbering starts above zero, so that an address just
/// before the first object is still in the region.
const FIRST_OBJECT: u64 = 1 << 8;
/// How many stack objects of one kind fit in a region.
pub(super) const MAX_OBJECTS: usize = (1 << 24) - FIRST_OBJECT as usize;

/// The unmapped space between two symbols.
const GUARD: u64 = 4096;
/// How far a variable that is defined elsewhere may run past its declared size.
const UNDECLARED_TAIL: u64 = 1 << 16;
/// Variables are cut to this size, so that they all fit in their region.
const MAX_VARIABLE: u64 = 1 << 32;

/// A stack object, by its kind and its position among those of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ObjectId {
    Slot(usize),
    Alloca(usize),
}

impl ObjectId {
    #[inline]
    pub(super) fn address(self) -> u64 {
        let (region, index) = match self {
            Self::Slot(index) => (SLOTS, index),
            Self::Alloca(index) => (ALLOCAS, index),
        };
        region << 56 | (index as u64 + FIRST_OBJECT) << 32
    }
}

/// The kind of place that an address is in.
#[derive(Clone, Copy, Debug)]
pub(super) enum Region {
    /// The space of a stack object, which need not exist.
    Stack(ObjectId),
    Symbols,
    Blocks,
    /// Memory that belongs to the outside world.
    Unknown,
}

impl Region {
    #[inline]
    pub(super) fn of(address: u64) -> Self {
        let index = (address >> 32 & 0xff_ffff).wrapping_sub(FIRST_OBJECT) as usize;
        match address >> 56 {
            SLOTS => Self::Stack(ObjectId::Slot(index)),
            ALLOCAS => Self::Stack(ObjectId::Alloca(index)),
            SYMBOLS => Self::Symbols,
            BLOCKS => Self::Blocks,
            _ => Self::Unknown,
        }
    }
}

/// Something that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// A symbol, a block, or a slot of the outermost function.
    Named(Base),
    /// The dynamic stack object that has so many others below it.
    Dynamic(usize),
}

#[derive(Clone, Copy)]
struct Placement {
    start: u64,
    size: u64,
    /// Stands for `start` in invented contents, so that they do not move with other symbols.
    identity: u64,
}

/// A variable that an address lies in.
#[derive(Clone, Copy)]
pub(super) struct Located<'s> {
    pub(super) variable: &'s Variable,
    pub(super) start: u64,
    pub(super) size: u64,
    pub(super) identity: u64,
}

/// A module's symbols with their addresses. They lie close together, as relative tables need.
pub struct Image<'s> {
    /// The symbols.
    pub symbols: &'s Symbols,
    placements: Vec<Placement>,
}

impl<'s> Image<'s> {
    /// Lays out `symbols`.
    pub fn new(symbols: &'s Symbols) -> Self {
        Self::displaced(symbols, 0)
    }

    /// Lays out `symbols` with each moved on by `steps` times its alignment. Code that behaves
    /// differently here than in [`Image::new`] observes an address.
    pub fn displaced(symbols: &'s Symbols, steps: u64) -> Self {
        let mut end = SYMBOLS << 56 | 1 << 48;
        let place = |(symbol, info): (Symbol, &phizz_ir::SymbolInfo)| {
            let (size, identity) = match &info.definition {
                Definition::Variable(variable) => {
                    let tail = if variable.initializer.is_some() { 0 } else { UNDECLARED_TAIL };
                    (variable.size.min(MAX_VARIABLE) + tail, mix_name(symbols.name(symbol)) & !7)
                }
                Definition::Function(_) | Definition::Alias(..) => (0, 0),
            };
            let start = (end + GUARD).next_multiple_of(info.align.bytes().max(GUARD))
                + steps * info.align.bytes().max(8);
            end = start + size;
            Placement { start, size, identity }
        };
        Self { symbols, placements: symbols.iter().map(place).collect() }
    }

    /// The address of a symbol, or of a block.
    #[inline]
    pub fn address(&self, base: Base) -> u64 {
        match base {
            Base::Symbol(symbol) => match self.symbols[symbol].definition {
                Definition::Alias(to, offset) => {
                    self.placements[to.index()].start.wrapping_add_signed(offset)
                }
                _ => self.placements[symbol.index()].start,
            },
            Base::Block(function, block) => block_address(function, block),
            Base::Slot(slot) => ObjectId::Slot(slot.index()).address(),
        }
    }

    /// The object in whose space `address` lies, and the distance from its start. The object need
    /// not exist, nor reach that far.
    pub fn object_at(&self, address: u64) -> Option<(Object, u64)> {
        let (high, low) = ((address >> 32 & 0xff_ffff) as usize, address & 0xffff_ffff);
        Some(match Region::of(address) {
            Region::Stack(ObjectId::Slot(index)) if index < MAX_OBJECTS => {
                (Object::Named(Base::Slot(phizz_ir::Slot::new(index))), low)
            }
            Region::Stack(ObjectId::Alloca(index)) => (Object::Dynamic(index), low),
            Region::Symbols => {
                let (symbol, offset) = self.symbol_at(address)?;
                (Object::Named(Base::Symbol(symbol)), offset)
            }
            Region::Blocks if low < u32::MAX.into() => {
                (Object::Named(Base::Block(Symbol::new(high), Block::new(low as usize))), 0)
            }
            _ => return None,
        })
    }

    /// The last symbol that starts at or before `address`, and the distance from its start.
    #[inline]
    pub(super) fn symbol_at(&self, address: u64) -> Option<(Symbol, u64)> {
        let index =
            self.placements.partition_point(|placed| placed.start <= address).checked_sub(1)?;
        Some((Symbol::new(index), address - self.placements[index].start))
    }

    #[inline]
    pub(super) fn variable_at(&self, address: u64) -> Option<Located<'s>> {
        let (symbol, _) = self.symbol_at(address)?;
        let Definition::Variable(variable) = &self.symbols[symbol].definition else { return None };
        let Placement { start, size, identity } = self.placements[symbol.index()];
        Some(Located { variable, start, size, identity })
    }

    /// The aligned word at `offset` in the initializer of `variable`, if it has one.
    pub(super) fn initial_word(&self, variable: &Variable, offset: u64) -> Option<u64> {
        let initializer = variable.initializer.as_ref()?;
        let mut word = [0; 8];
        let bytes = initializer.bytes.iter().skip(offset as usize);
        word.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);

        let first = initializer.relocations.partition_point(|near| near.offset + 8 <= offset);
        for relocation in
            initializer.relocations[first..].iter().take_while(|near| near.offset < offset + 8)
        {
            let from = relocation.relative_to.map_or(0, |base| self.address(base));
            let value = self
                .address(relocation.target)
                .wrapping_add_signed(relocation.addend)
                .wrapping_sub(from);
            let bytes = value.to_le_bytes().into_iter().take(relocation.width.bytes() as usize);
            for (at, byte) in (relocation.offset..).zip(bytes) {
                if let Some(to) = word.get_mut(at.wrapping_sub(offset) as usize) {
                    *to = byte;
                }
            }
        }
        Some(u64::from_le_bytes(word))
    }

    /// The slot of the outermost call, or the symbol, that `address` lies in or after, and how far.
    pub fn locate(&self, address: u64) -> Option<(Base, u64)> {
        match Region::of(address) {
            Region::Stack(ObjectId::Slot(index)) if index < MAX_OBJECTS => {
                Some((Base::Slot(Slot::new(index)), address & 0xffff_ffff))
            }
            Region::Symbols => {
                self.symbol_at(address).map(|(symbol, offset)| (Base::Symbol(symbol), offset))
            }
            _ => None,
        }
    }

    /// Where the first contents of the aligned word at `address` come from.
    pub(crate) fn origin_of(&self, epoch: u32, address: u64) -> super::Origin {
        let variable = self.variable_at(address).filter(|_| address >> 56 == SYMBOLS);
        let Some(Located { variable, start, identity, .. }) = variable else {
            return super::Origin::Memory { epoch, address };
        };
        let epoch = if variable.constant { 0 } else { epoch };
        super::Origin::Memory { epoch, address: identity.wrapping_add(address - start) }
    }

    /// An address as a reader would name it.
    pub fn describe(&self, address: u64) -> String {
        let (name, offset) = match self.locate(address) {
            Some((Base::Slot(slot), offset)) => (format!("slot{}", slot.index()), offset),
            Some((Base::Symbol(symbol), offset)) => {
                (format!("@{}", self.symbols.name(symbol).escape_debug()), offset)
            }
            _ => (format!("{address:#x}"), 0),
        };
        if offset == 0 { name } else { format!("{name}+{offset}") }
    }
}

#[inline]
pub(super) fn block_address(function: Symbol, block: Block) -> u64 {
    BLOCKS << 56 | (function.index() as u64 & 0xff_ffff) << 32 | block.index() as u64
}
