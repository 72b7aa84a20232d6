//! Writing a unit as a relocatable ELF file.

use crate::unit::{Binding, Formula, Gap, Kind, Label, Section};
use crate::{Error, Unit};
use object::write::{self, Comdat, Object, SectionId, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, ComdatKind, Endianness, FileFlags, RelocationFlags, SectionFlags,
    SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};
use phizz_ir::{Linkage, Symbol, Visibility};
use phizz_x64::code::Reach;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// What a gap comes to.
enum Filling {
    Number(i64),
    Relocation(elf::RelocationType, i64),
}

struct Writer<'u, 'a> {
    unit: &'u Unit<'a>,
    object: Object<'static>,
    sections: Vec<SectionId>,
    entries: FxHashMap<Label, SymbolId>,
}

impl Unit<'_> {
    /// The object file.
    pub fn to_elf(&self) -> Result<Vec<u8>, Error> {
        let object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        let mut writer =
            Writer { unit: self, object, sections: Vec::new(), entries: FxHashMap::default() };
        self.sections.iter().for_each(|section| writer.add_section(section));
        for (symbol, info) in self.symbols.iter() {
            let is_defined = self.place(Label::Symbol(symbol)).is_some() || self.is_common(symbol);
            if is_defined && info.linkage != Linkage::Private {
                writer.entry(Label::Symbol(symbol));
            }
        }
        (0..self.sections.len()).try_for_each(|index| writer.fill_section(index))?;
        writer.add_unwind_table();
        writer.add_groups();
        // Without this section the linker makes the stack executable.
        writer.object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
        Ok(writer
            .object
            .write()
            .expect("every section, symbol and relocation has its own ELF flags"))
    }
}

impl Writer<'_, '_> {
    fn add_section(&mut self, section: &Section<'_>) {
        let (kind, sh_type) = match section.kind {
            Kind::Zeros | Kind::ThreadZeros => (SectionKind::UninitializedData, elf::SHT_NOBITS),
            Kind::Constructors => (SectionKind::Data, elf::SHT_INIT_ARRAY),
            Kind::Destructors => (SectionKind::Data, elf::SHT_FINI_ARRAY),
            _ => (SectionKind::Data, elf::SHT_PROGBITS),
        };
        let flags = [
            (section.kind.is_writable(), elf::SHF_WRITE),
            (section.kind == Kind::Code, elf::SHF_EXECINSTR),
            (section.kind.is_thread_local(), elf::SHF_TLS),
            (section.comdat.is_some(), elf::SHF_GROUP),
            (section.is_retained, elf::SHF_GNU_RETAIN),
        ];
        let sh_flags = flags
            .into_iter()
            .filter(|&(holds, _)| holds)
            .fold(elf::SHF_ALLOC, |all, (_, flag)| all | flag);
        if section.is_retained {
            self.object.flags = FileFlags::Elf {
                os_abi: elf::ELFOSABI_GNU,
                abi_version: 0,
                e_flags: elf::FileFlags(0),
            };
        }
        let id = self.object.add_section(Vec::new(), section.name.as_bytes().into(), kind);
        self.object.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags };
        self.sections.push(id);
    }

    /// The entry of the symbol table for a symbol or a runtime function.
    fn entry(&mut self, label: Label) -> SymbolId {
        if let Some(&entry) = self.entries.get(&label) {
            return entry;
        }
        let symbol = match label {
            Label::Symbol(symbol) => self.describe(symbol),
            Label::Runtime(name) => bare_symbol(name, SymbolSection::Undefined),
            _ => unreachable!("{label:?} is named through its section"),
        };
        *self.entries.entry(label).or_insert(self.object.add_symbol(symbol))
    }

    fn describe(&self, symbol: Symbol) -> write::Symbol {
        let (unit, info) = (self.unit, &self.unit.symbols[symbol]);
        let traits = unit.traits(symbol);
        let (section, value, size) = match (unit.place(Label::Symbol(symbol)), traits.common) {
            (Some((section, offset)), _) => {
                (SymbolSection::Section(self.sections[section]), offset, traits.size)
            }
            (None, Some(size)) => (SymbolSection::Common, info.align.bytes(), size),
            (None, None) => (SymbolSection::Undefined, 0, 0),
        };
        let kind = match section {
            _ if traits.is_thread_local => elf::STT_TLS,
            SymbolSection::Undefined => elf::STT_NOTYPE,
            _ if traits.is_function => elf::STT_FUNC,
            _ => elf::STT_OBJECT,
        };
        let (binding, scope) = match traits.binding {
            Binding::Local => (elf::STB_LOCAL, SymbolScope::Compilation),
            Binding::Global => (elf::STB_GLOBAL, SymbolScope::Dynamic),
            Binding::Weak => (elf::STB_WEAK, SymbolScope::Dynamic),
        };
        let visibility = match info.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let flags = SymbolFlags::Elf { st_info: binding | kind, st_other: visibility.into() };
        write::Symbol { value, size, scope, flags, ..bare_symbol(unit.name(symbol), section) }
    }

    fn fill_section(&mut self, index: usize) -> Result<(), Error> {
        let (unit, id) = (self.unit, self.sections[index]);
        let section = &unit.sections[index];
        if !section.kind.has_bytes() {
            self.object.append_section_bss(id, section.size, section.align.bytes());
            return Ok(());
        }
        let mut bytes = Vec::with_capacity(section.size as usize);
        for (start, piece) in &section.pieces {
            bytes.resize(*start as usize, if section.kind == Kind::Code { 0xcc } else { 0 });
            bytes.extend_from_slice(&piece.bytes);
            bytes.resize((start + piece.size) as usize, 0);
            for gap in &piece.gaps {
                let offset = start + gap.offset;
                let number = match self
                    .filling(*gap, (index, offset))
                    .map_err(|what| unit.error(piece.owner, what))?
                {
                    Filling::Number(number) => number,
                    Filling::Relocation(kind, addend) => {
                        self.relocate(id, Gap { offset, addend, ..*gap }, kind);
                        0
                    }
                };
                bytes[offset as usize..][..gap.bytes.into()]
                    .copy_from_slice(&number.to_le_bytes()[..gap.bytes.into()]);
            }
        }
        self.object.set_section_data(id, bytes, section.align.bytes());
        Ok(())
    }

    /// Whether no other definition can take the place of `label`'s.
    fn is_local(&self, label: Label) -> bool {
        match label {
            Label::Symbol(symbol) => {
                matches!(self.unit.symbols[symbol].linkage, Linkage::Internal | Linkage::Private)
            }
            label => !matches!(label, Label::Runtime(_)),
        }
    }

    fn filling(&self, gap: Gap, (section, offset): (usize, u64)) -> Result<Filling, &'static str> {
        let unit = self.unit;
        let (reach, addend) = match gap.formula {
            Formula::Absolute => {
                let kinds = [elf::R_X86_64_8, elf::R_X86_64_16, elf::R_X86_64_32, elf::R_X86_64_64];
                return Ok(Filling::Relocation(kinds[gap.bytes.ilog2() as usize], gap.addend));
            }
            Formula::Relative(reach) => (reach, gap.addend),
            Formula::From(other) => match (unit.place(gap.target), unit.place(other)) {
                (Some(to), Some(from)) if to.0 == from.0 => {
                    return Ok(Filling::Number(
                        (to.1.wrapping_sub(from.1) as i64).wrapping_add(gap.addend),
                    ));
                }
                (_, Some(from)) if from.0 == section => {
                    let is_function = matches!(gap.target, Label::Symbol(symbol) if unit.traits(symbol).is_function);
                    let reach =
                        if is_function && gap.bytes == 4 { Reach::Call } else { Reach::Direct };
                    (reach, gap.addend.wrapping_add(offset.wrapping_sub(from.1) as i64))
                }
                _ => return Err("the distance between two other sections"),
            },
        };
        let nearby =
            unit.place(gap.target).filter(|place| place.0 == section && self.is_local(gap.target));
        let kind = match (reach, nearby) {
            (Reach::Direct | Reach::Call, Some((_, target))) => {
                return Ok(Filling::Number(
                    (target.wrapping_sub(offset) as i64).wrapping_add(addend),
                ));
            }
            (Reach::Direct, None) => {
                [elf::R_X86_64_PC8, elf::R_X86_64_PC16, elf::R_X86_64_PC32, elf::R_X86_64_PC64]
                    [gap.bytes.ilog2() as usize]
            }
            (Reach::Call, None) => elf::R_X86_64_PLT32,
            (Reach::TableCall, _) => elf::R_X86_64_GOTPCREL,
            // This one lets the linker turn the `mov` into a `lea`.
            (Reach::Table, _) => elf::R_X86_64_REX_GOTPCRELX,
            (Reach::ThreadTable, _) => elf::R_X86_64_GOTTPOFF,
            (Reach::ThreadDescriptor, _) => elf::R_X86_64_GOTPC32_TLSDESC,
        };
        Ok(Filling::Relocation(kind, addend))
    }

    fn relocate(&mut self, section: SectionId, gap: Gap, r_type: elf::RelocationType) {
        let needs_entry = matches!(
            gap.formula,
            Formula::Relative(
                Reach::Table | Reach::TableCall | Reach::ThreadTable | Reach::ThreadDescriptor
            )
        ) || !self.is_local(gap.target);
        let (symbol, distance) = match self.unit.place(gap.target).filter(|_| !needs_entry) {
            Some((home, offset)) => (self.object.section_symbol(self.sections[home]), offset),
            None => (self.entry(gap.target), 0),
        };
        let (addend, flags) =
            (gap.addend.wrapping_add(distance as i64), RelocationFlags::Elf { r_type });
        let relocation = write::Relocation { offset: gap.offset, symbol, addend, flags };
        self.object
            .add_relocation(section, relocation)
            .expect("ELF keeps addends outside the section");
    }

    fn add_unwind_table(&mut self) {
        let (bytes, gaps) = self.unit.unwind_table();
        if !bytes.is_empty() {
            let id =
                self.object.add_section(Vec::new(), b".eh_frame".into(), SectionKind::ReadOnlyData);
            self.object.section_mut(id).flags =
                SectionFlags::Elf { sh_type: elf::SHT_X86_64_UNWIND, sh_flags: elf::SHF_ALLOC };
            self.object.set_section_data(id, bytes, 8);
            gaps.into_iter().for_each(|gap| self.relocate(id, gap, elf::R_X86_64_PC32));
        }
    }

    /// A group is known by the name of a symbol, which is made up if the module has none.
    fn add_groups(&mut self) {
        let mut groups = BTreeMap::<&str, Vec<SectionId>>::new();
        for (section, &id) in self.unit.sections.iter().zip(&self.sections) {
            if let Some(name) = section.comdat {
                groups.entry(name).or_default().push(id);
            }
        }
        for (name, sections) in groups {
            let own = self
                .unit
                .symbols
                .find(name)
                .and_then(|symbol| self.entries.get(&Label::Symbol(symbol)));
            let symbol = own.copied().unwrap_or_else(|| {
                let flags = SymbolFlags::Elf {
                    st_info: elf::STB_LOCAL | elf::STT_NOTYPE,
                    st_other: elf::STV_DEFAULT.into(),
                };
                let signature = bare_symbol(name, SymbolSection::Section(sections[0]));
                self.object.add_symbol(write::Symbol {
                    scope: SymbolScope::Compilation,
                    flags,
                    ..signature
                })
            });
            self.object.add_comdat(Comdat { kind: ComdatKind::Any, symbol, sections });
        }
    }
}

fn bare_symbol(name: &str, section: SymbolSection) -> write::Symbol {
    let (kind, scope, flags) = (SymbolKind::Unknown, SymbolScope::Dynamic, SymbolFlags::None);
    write::Symbol { name: name.into(), value: 0, size: 0, kind, scope, weak: false, section, flags }
}
