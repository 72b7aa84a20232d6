//! What goes in which section, and where.

use crate::{Body, Error};
use phizz_ir::{Align, Base, Definition, Linkage, SecondaryMap, Symbol, SymbolInfo, Symbols};
use phizz_x64::code::{Reach, Referent};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

const FUNCTION_ALIGN: Align = Align::new(16).unwrap();
/// The most bytes that an object may hold. Variables that are all zeros take none.
const MAX_FILE_BYTES: u64 = 1 << 30;

/// Something that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Label {
    Symbol(Symbol),
    /// A function of the runtime library that the module does not declare.
    Runtime(&'static str),
    /// So many bytes into a function.
    Within(Symbol, u32),
    /// A function's exception table.
    Exceptions(Symbol),
    /// A word that holds the address of a symbol.
    PointerTo(Symbol),
}

/// How a gap is filled from the address of its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Formula {
    Absolute,
    /// The distance from the gap to what the target leads to.
    Relative(Reach),
    /// The distance from another label.
    From(Label),
}

/// A gap in a piece.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    pub offset: u64,
    pub bytes: u8,
    pub target: Label,
    pub addend: i64,
    pub formula: Formula,
}

/// A function, a variable or a table.
pub(crate) struct Piece<'a> {
    /// The symbol that it is, or that it is made for.
    pub owner: Symbol,
    pub label: Option<Label>,
    pub align: Align,
    pub size: u64,
    /// The leading bytes. The rest are zero.
    pub bytes: Cow<'a, [u8]>,
    /// By ascending offset.
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Zeros,
    ThreadZeros,
    ReadOnly,
    /// Read-only once the loader has filled in its addresses.
    Relocated,
    Data,
    ThreadData,
    Constructors,
    Destructors,
    Code,
}

impl Kind {
    pub const fn section_name(self) -> &'static str {
        match self {
            Self::Zeros => ".bss",
            Self::ThreadZeros => ".tbss",
            Self::ReadOnly => ".rodata",
            Self::Relocated => ".data.rel.ro",
            Self::Data => ".data",
            Self::ThreadData => ".tdata",
            Self::Constructors => ".init_array",
            Self::Destructors => ".fini_array",
            Self::Code => ".text",
        }
    }

    pub const fn has_bytes(self) -> bool {
        !matches!(self, Self::Zeros | Self::ThreadZeros)
    }

    pub const fn is_thread_local(self) -> bool {
        matches!(self, Self::ThreadZeros | Self::ThreadData)
    }

    pub const fn is_writable(self) -> bool {
        !matches!(self, Self::ReadOnly | Self::Code)
    }
}

pub(crate) struct Section<'a> {
    pub name: String,
    /// Where pieces of several kinds share a name, the most demanding.
    pub kind: Kind,
    pub comdat: Option<&'a str>,
    /// Whether the linker must keep it even if nothing refers to it.
    pub is_retained: bool,
    pub align: Align,
    pub size: u64,
    /// Each with its offset.
    pub pieces: Vec<(u64, Piece<'a>)>,
}

/// A compiled module, laid out.
pub struct Unit<'a> {
    pub(crate) symbols: &'a Symbols,
    pub(crate) bodies: SecondaryMap<Symbol, Option<&'a Body>>,
    pub(crate) sections: Vec<Section<'a>>,
    by_name: FxHashMap<(String, Option<&'a str>), usize>,
    /// The section and the offset of each piece that has a label.
    places: FxHashMap<Label, (usize, u64)>,
    /// The symbols that `llvm.used` lists.
    pub(crate) retained: FxHashSet<Symbol>,
    file_bytes: u64,
}

impl<'a> Unit<'a> {
    /// Lays out the module whose functions have these `bodies`.
    pub fn new(symbols: &'a Symbols, bodies: &'a [Body]) -> Result<Self, Error> {
        let (sections, by_name, places, retained) = Default::default();
        let mut unit = Self {
            symbols,
            bodies: SecondaryMap::new(),
            sections,
            by_name,
            places,
            retained,
            file_bytes: 0,
        };
        let used = symbols.find("llvm.used").map_or(&[][..], |list| symbols[list].relocations());
        unit.retained.extend(used.iter().filter_map(|entry| {
            if let Base::Symbol(symbol) = entry.target { Some(symbol) } else { None }
        }));

        let bodies = bodies
            .iter()
            .filter(|body| symbols[body.symbol].linkage != Linkage::AvailableExternally);
        bodies.clone().for_each(|body| unit.bodies[body.symbol] = Some(body));
        bodies.clone().try_for_each(|body| unit.add_function(body))?;
        symbols.iter().try_for_each(|(symbol, info)| unit.add_symbol(symbol, info))?;
        bodies.clone().try_for_each(|body| unit.add_exception_table(body))?;
        for (symbol, info) in symbols.iter() {
            if matches!(info.definition, Definition::Alias(..))
                && unit.place(Label::Symbol(symbol)).is_none()
            {
                return Err(unit.error(symbol, "an alias of something that is defined elsewhere"));
            }
        }
        Ok(unit)
    }

    pub(crate) fn error(&self, symbol: Symbol, what: &'static str) -> Error {
        Error { symbol: self.symbols.name(symbol).to_owned(), what }
    }

    /// The name that the linker sees. LLVM marks one that must not be decorated with the byte 1.
    pub(crate) fn name(&self, symbol: Symbol) -> &'a str {
        let name = self.symbols.name(symbol);
        name.strip_prefix('\x01').unwrap_or(name)
    }

    fn add_function(&mut self, body: &'a Body) -> Result<(), Error> {
        let (symbol, code) = (body.symbol, &body.code);
        if body.personality.is_none() && !body.pads.is_empty() {
            return Err(self.error(symbol, "a landing pad in a function with no personality"));
        }
        let mut gaps = Vec::with_capacity(code.references.len());
        for reference in &code.references {
            let target = match reference.referent {
                Referent::Module(base) => self.label(symbol, base)?,
                Referent::Runtime(name) => {
                    self.symbols.find(name).map_or(Label::Runtime(name), Label::Symbol)
                }
            };
            let (offset, addend) = (reference.offset.into(), reference.addend.into());
            gaps.push(Gap {
                offset,
                bytes: 4,
                target,
                addend,
                formula: Formula::Relative(reference.reach),
            });
        }
        let (label, align) =
            (Some(Label::Symbol(symbol)), self.symbols[symbol].align.max(FUNCTION_ALIGN));
        let piece = Piece {
            owner: symbol,
            label,
            align,
            size: code.bytes.len() as u64,
            bytes: Cow::Borrowed(&code.bytes),
            gaps,
        };
        self.add_own_piece(Kind::Code, piece)
    }

    /// The label for `base`, which `user` refers to.
    pub(crate) fn label(&self, user: Symbol, base: Base) -> Result<Label, Error> {
        match base {
            Base::Symbol(symbol) => Ok(Label::Symbol(symbol)),
            Base::Block(owner, block) => (self.bodies[owner]
                .map(|body| Label::Within(owner, body.code.blocks[block])))
            .ok_or_else(|| {
                self.error(user, "the address of a block of a function that is defined elsewhere")
            }),
            Base::Slot(_) => Err(self.error(user, "the address of a stack slot")),
        }
    }

    /// Adds the piece that a symbol names, to the section that it asks for or else the usual one.
    pub(crate) fn add_own_piece(&mut self, kind: Kind, piece: Piece<'a>) -> Result<(), Error> {
        let SymbolInfo { section, comdat, .. } = &self.symbols[piece.owner];
        let is_retained = section.is_some() && self.retained.contains(&piece.owner);
        let index = match section {
            Some(name) => self.add_piece(name.to_string(), kind, comdat.as_deref(), piece)?,
            None => self.add_grouped_piece(kind.section_name(), kind, comdat.as_deref(), piece)?,
        };
        self.sections[index].is_retained |= is_retained;
        Ok(())
    }

    /// Adds a piece to the section `name`, or to one like it in the group `comdat`.
    pub(crate) fn add_grouped_piece(
        &mut self,
        name: &str,
        kind: Kind,
        comdat: Option<&'a str>,
        piece: Piece<'a>,
    ) -> Result<usize, Error> {
        self.add_piece(
            comdat.map_or_else(|| name.to_owned(), |group| format!("{name}.{group}")),
            kind,
            comdat,
            piece,
        )
    }

    /// Gives the index of the section.
    pub(crate) fn add_piece(
        &mut self,
        name: String,
        kind: Kind,
        comdat: Option<&'a str>,
        piece: Piece<'a>,
    ) -> Result<usize, Error> {
        if name.contains('\0') || comdat.is_some_and(|group| group.contains('\0')) {
            return Err(self.error(piece.owner, "a zero byte in the name of a section"));
        }
        let index = *self.by_name.entry((name, comdat)).or_insert_with_key(|(name, _)| {
            let (name, pieces) = (name.clone(), Vec::new());
            self.sections.push(Section {
                name,
                kind,
                comdat,
                is_retained: false,
                align: Align::BYTE,
                size: 0,
                pieces,
            });
            self.sections.len() - 1
        });
        let section = &mut self.sections[index];
        let in_file = |section: &Section<'_>| {
            if section.kind.has_bytes() { section.size + section.align.bytes() } else { 1 }
        };
        let (before, offset) =
            (in_file(section), section.size.next_multiple_of(piece.align.bytes()));
        (section.kind, section.align) = (section.kind.max(kind), section.align.max(piece.align));
        section.size = offset + piece.size;
        self.file_bytes += in_file(section) - before;
        let owner = piece.owner;
        self.places.extend(piece.label.map(|label| (label, (index, offset))));
        section.pieces.push((offset, piece));
        if self.file_bytes > MAX_FILE_BYTES {
            Err(self.error(owner, "more than 1 GiB of code and data"))
        } else {
            Ok(index)
        }
    }

    /// The section and the offset of `label`, if it is defined here.
    pub(crate) fn place(&self, label: Label) -> Option<(usize, u64)> {
        let (label, offset) = match label {
            Label::Within(function, offset) => (Label::Symbol(function), offset.into()),
            Label::Symbol(symbol)
                if let Definition::Alias(other, offset) = self.symbols[symbol].definition =>
            {
                (Label::Symbol(other), offset)
            }
            _ => (label, 0),
        };
        self.places
            .get(&label)
            .map(|&(section, start)| (section, start.wrapping_add_signed(offset)))
    }

    /// The piece of a symbol, or of what it is an alias of.
    pub(crate) fn piece(&self, symbol: Symbol) -> Option<&Piece<'a>> {
        let owner = if let Definition::Alias(other, _) = self.symbols[symbol].definition {
            other
        } else {
            symbol
        };
        let (section, offset) = self.place(Label::Symbol(owner))?;
        let pieces = &self.sections[section].pieces;
        let first = pieces.partition_point(|&(start, _)| start < offset);
        pieces[first..]
            .iter()
            .map(|(_, piece)| piece)
            .find(|piece| piece.label == Some(Label::Symbol(owner)))
    }

    /// What the linker is told of `symbol`.
    pub(crate) fn traits(&self, symbol: Symbol) -> Traits {
        let (info, piece) = (&self.symbols[symbol], self.piece(symbol));
        let (definition, offset) = match info.definition {
            Definition::Alias(other, offset) => {
                (&self.symbols[other].definition, offset.unsigned_abs())
            }
            ref own => (own, 0),
        };
        let common = match definition {
            Definition::Variable(variable) if self.is_common(symbol) => Some(variable.size.max(1)),
            _ => None,
        };
        let binding = match info.linkage {
            Linkage::ExternWeak => Binding::Weak,
            _ if piece.is_none() => Binding::Global,
            Linkage::Internal | Linkage::Private => Binding::Local,
            Linkage::External | Linkage::Appending | Linkage::AvailableExternally => {
                Binding::Global
            }
            Linkage::Weak
            | Linkage::WeakOdr
            | Linkage::Linkonce
            | Linkage::LinkonceOdr
            | Linkage::Common => Binding::Weak,
        };
        Traits {
            binding,
            is_function: matches!(definition, Definition::Function(_)),
            is_thread_local: matches!(definition, Definition::Variable(variable) if variable.thread_local),
            size: piece.map_or(0, |piece| piece.size.saturating_sub(offset)),
            common,
        }
    }

    /// Whether the linker makes room for `symbol`.
    pub(crate) fn is_common(&self, symbol: Symbol) -> bool {
        let SymbolInfo { definition, linkage, section, comdat, .. } = &self.symbols[symbol];
        let is_plain = matches!(definition, Definition::Variable(variable) if !variable.thread_local && crate::data::is_zero(variable));
        *linkage == Linkage::Common && is_plain && section.is_none() && comdat.is_none()
    }

    /// The functions, in the order of their sections.
    pub(crate) fn functions(&self) -> impl Iterator<Item = &'a Body> {
        let pieces = self.sections.iter().flat_map(|section| &section.pieces);
        pieces.filter_map(|(_, piece)| self.body(piece))
    }

    pub(crate) fn body(&self, piece: &Piece<'_>) -> Option<&'a Body> {
        self.bodies[piece.owner].filter(|_| piece.label == Some(Label::Symbol(piece.owner)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    Local,
    Global,
    Weak,
}

/// The entry of a symbol, but for its name, place and visibility.
pub(crate) struct Traits {
    pub binding: Binding,
    pub is_function: bool,
    pub is_thread_local: bool,
    pub size: u64,
    /// Its size, if it is a common symbol.
    pub common: Option<u64>,
}
