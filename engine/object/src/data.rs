//! Variables, and the lists of constructors and destructors.

use crate::unit::{Formula, Gap, Kind, Label, Piece};
use crate::{Error, Unit};
use phizz_ir::{
    Align, Base, Definition, Initializer, Linkage, Relocation, Symbol, SymbolInfo, Type, Variable,
};
use std::borrow::Cow;

const POINTER_ALIGN: Align = Align::natural(Type::Ptr);
/// An entry of `llvm.global_ctors` is a priority, a function, and a symbol that it is dropped with.
const STRUCTOR_BYTES: u64 = 24;
const DEFAULT_PRIORITY: u32 = 65535;

/// Whether `variable` is defined, as all zeros.
pub(crate) fn is_zero(variable: &Variable) -> bool {
    let is_zero = |data: &Initializer| {
        data.relocations.is_empty() && data.bytes.iter().all(|&byte| byte == 0)
    };
    variable.initializer.as_ref().is_some_and(is_zero)
}

/// A word that holds the address of `target`.
pub(crate) fn pointer<'a>(owner: Symbol, label: Option<Label>, target: Label) -> Piece<'a> {
    let gaps = vec![Gap { offset: 0, bytes: 8, target, addend: 0, formula: Formula::Absolute }];
    Piece { owner, label, align: POINTER_ALIGN, size: 8, bytes: Cow::Borrowed(&[]), gaps }
}

fn kind_of(info: &SymbolInfo, variable: &Variable, initializer: &Initializer) -> Kind {
    // A section that is asked for by name only takes no room if its name says so.
    let is_in = |kind: Kind| {
        let rest = info.section.as_deref().and_then(|name| name.strip_prefix(kind.section_name()));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let is_blank = |kind| is_zero(variable) && (info.section.is_none() || is_in(kind));
    let needs_loader =
        initializer.relocations.iter().any(|relocation| relocation.relative_to.is_none());
    match variable {
        _ if is_in(Kind::Constructors) => Kind::Constructors,
        _ if is_in(Kind::Destructors) => Kind::Destructors,
        Variable { thread_local: true, .. } if is_blank(Kind::ThreadZeros) => Kind::ThreadZeros,
        Variable { thread_local: true, .. } => Kind::ThreadData,
        Variable { constant: true, .. } if needs_loader => Kind::Relocated,
        Variable { constant: true, .. } => Kind::ReadOnly,
        _ if is_blank(Kind::Zeros) => Kind::Zeros,
        _ => Kind::Data,
    }
}

impl<'a> Unit<'a> {
    pub(crate) fn add_symbol(&mut self, symbol: Symbol, info: &'a SymbolInfo) -> Result<(), Error> {
        let name = self.name(symbol);
        if name.contains('\0') || name.is_empty() {
            return Err(self.error(symbol, "a name that is empty or has a zero byte"));
        }
        let Definition::Variable(variable @ Variable { initializer: Some(initializer), .. }) =
            &info.definition
        else {
            return Ok(());
        };
        match name {
            "llvm.global_ctors" => {
                return self.add_structors(symbol, initializer, Kind::Constructors);
            }
            "llvm.global_dtors" => {
                return self.add_structors(symbol, initializer, Kind::Destructors);
            }
            "llvm.used" | "llvm.compiler.used" => return Ok(()),
            _ if info.section.as_deref() == Some("llvm.metadata") => return Ok(()),
            _ if info.linkage == Linkage::AvailableExternally || self.is_common(symbol) => {
                return Ok(());
            }
            _ => {}
        }
        let gaps = initializer
            .relocations
            .iter()
            .map(|relocation| self.gap(symbol, relocation))
            .collect::<Result<_, _>>()?;
        // An empty variable still gets an address of its own, unless it marks a place in a section.
        let size = variable.size.max(info.section.is_none().into());
        let (label, bytes) = (Some(Label::Symbol(symbol)), Cow::Borrowed(&initializer.bytes[..]));
        self.add_own_piece(
            kind_of(info, variable, initializer),
            Piece { owner: symbol, label, align: info.align, size, bytes, gaps },
        )
    }

    fn gap(&self, owner: Symbol, relocation: &Relocation) -> Result<Gap, Error> {
        let &Relocation { offset, width, target, addend, relative_to } = relocation;
        let from = relative_to.map(|base| self.label(owner, base)).transpose()?;
        let is_thread_local =
            |base| matches!(base, Base::Symbol(symbol) if self.traits(symbol).is_thread_local);
        if relocation.bases().any(is_thread_local) {
            return Err(self.error(owner, "the address of a thread-local in an initializer"));
        }
        let formula = from.map_or(Formula::Absolute, Formula::From);
        Ok(Gap {
            offset,
            bytes: width.bytes() as u8,
            target: self.label(owner, target)?,
            addend,
            formula,
        })
    }

    fn add_structors(
        &mut self,
        list: Symbol,
        initializer: &Initializer,
        kind: Kind,
    ) -> Result<(), Error> {
        let entries = initializer
            .relocations
            .chunk_by(|a, b| a.offset / STRUCTOR_BYTES == b.offset / STRUCTOR_BYTES);
        for pointers in entries.filter(|pointers| pointers[0].offset % STRUCTOR_BYTES == 8) {
            let start = (pointers[0].offset - 8) as usize;
            let priority = u32::from_le_bytes(std::array::from_fn(|index| {
                initializer.bytes.get(start + index).copied().unwrap_or(0)
            }));
            let name = match priority {
                DEFAULT_PRIORITY => kind.section_name().to_owned(),
                _ => format!("{}.{priority:05}", kind.section_name()),
            };
            let comdat = match pointers.get(1).map(|key| key.target) {
                Some(Base::Symbol(key)) => self.symbols[key].comdat.as_deref(),
                _ => None,
            };
            let piece = pointer(list, None, self.label(list, pointers[0].target)?);
            self.add_piece(name, kind, comdat, piece)?;
        }
        Ok(())
    }
}
