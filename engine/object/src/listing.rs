//! Writing a unit as assembly, in the GNU assembler's syntax.
//!
//! The instructions are decoded from the emitted bytes, so the listing shows what an object would
//! hold. Every distance is written with labels, so an assembler may choose other encodings.

use crate::exceptions::{INDIRECT, RELATIVE};
use crate::unit::{Binding, Formula, Gap, Kind, Label, Piece, Section};
use crate::unwinding::dwarf_number;
use crate::{Body, Unit};
use iced_x86::{
    Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, OpKind, SymbolResolver,
    SymbolResult,
};
use phizz_ir::{Definition, EntityRef, Linkage, Symbol, Visibility};
use phizz_x64::code::{Reach, TABLE_ENTRY_BYTES, Unwind};
use rustc_hash::FxHashSet;
use std::cell::Cell;
use std::fmt::Write;
use std::rc::Rc;

const BYTES_IN_A_LINE: usize = 32;

/// Appends a line to a `String`, which cannot fail.
macro_rules! line {
    ($out:expr, $($format:tt)*) => {{ let _ = writeln!($out, $($format)*); }};
}

/// Gives the formatter the text for the one address in the instruction in hand.
#[derive(Clone, Default)]
struct AddressText(Rc<Cell<Option<String>>>);

impl SymbolResolver for AddressText {
    fn symbol(
        &mut self,
        instruction: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let is_address =
            matches!(instruction.op_kind(operand?), OpKind::NearBranch64 | OpKind::Memory);
        is_address
            .then(|| self.0.take())
            .flatten()
            .map(|text| SymbolResult::with_string(address, text))
    }
}

struct Listing<'u, 'a> {
    unit: &'u Unit<'a>,
    out: String,
    formatter: GasFormatter,
    address_text: AddressText,
    /// The labels that a gap names.
    used: FxHashSet<Label>,
}

impl Unit<'_> {
    /// The assembly listing.
    pub fn to_assembly(&self) -> String {
        let address_text = AddressText::default();
        let mut formatter = GasFormatter::with_options(Some(Box::new(address_text.clone())), None);
        let options = formatter.options_mut();
        options.set_rip_relative_addresses(true);
        options.set_space_after_operand_separator(true);
        options.set_first_operand_char_index(8);
        options.set_uppercase_hex(false);
        options.set_signed_immediate_operands(true);

        let gaps = self
            .sections
            .iter()
            .flat_map(|section| &section.pieces)
            .flat_map(|(_, piece)| &piece.gaps);
        let used = gaps.flat_map(|gap| {
            [gap.target, if let Formula::From(other) = gap.formula { other } else { gap.target }]
        });
        let mut listing = Listing {
            unit: self,
            out: String::new(),
            formatter,
            address_text,
            used: used.collect(),
        };
        self.sections.iter().for_each(|section| listing.section(section));
        self.symbols.iter().for_each(|(symbol, _)| listing.symbol_without_piece(symbol));
        line!(listing.out, "\n\t.section .note.GNU-stack, \"\", @progbits");
        listing.out
    }
}

/// `bytes` between quotes, with nothing in it that could end the string or the line.
fn quoted(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

/// An assembler reads no escape in a name but those of `"` and `\`, so other letters stay as they are.
fn name_text(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.".contains(letter);
    if name.chars().all(is_plain)
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && name != "."
    {
        return name.to_owned();
    }
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_control() => letter.escape_unicode().to_string(),
        _ => letter.to_string(),
    };
    format!("\"{}\"", name.chars().map(escape).collect::<String>())
}

fn signed(addend: i64) -> String {
    if addend == 0 { String::new() } else { format!("{addend:+}") }
}

impl Listing<'_, '_> {
    fn label(&self, label: Label) -> String {
        let unit = self.unit;
        match label {
            Label::Symbol(symbol)
                if unit.symbols[symbol].linkage == Linkage::Private
                    && unit.place(label).is_some() =>
            {
                name_text(&format!(".Lprivate.{}", unit.name(symbol)))
            }
            Label::Symbol(symbol) => name_text(unit.name(symbol)),
            Label::Runtime(name) => name.to_owned(),
            Label::Within(function, offset) => format!(".L{}_{offset:x}", function.index()),
            Label::Exceptions(function) => format!(".Lexceptions{}", function.index()),
            Label::PointerTo(symbol) => format!(".Lpointer{}", symbol.index()),
        }
    }

    fn section(&mut self, section: &Section<'_>) {
        let flags = [
            (section.kind.is_writable(), 'w'),
            (section.kind == Kind::Code, 'x'),
            (section.kind.is_thread_local(), 'T'),
            (section.comdat.is_some(), 'G'),
            (section.is_retained, 'R'),
        ];
        let flags: String =
            flags.into_iter().filter_map(|(holds, flag)| holds.then_some(flag)).collect();
        let kind = match section.kind {
            Kind::Zeros | Kind::ThreadZeros => "nobits",
            Kind::Constructors => "init_array",
            Kind::Destructors => "fini_array",
            _ => "progbits",
        };
        let group = section
            .comdat
            .map(|group| format!(", {}, comdat", name_text(group)))
            .unwrap_or_default();
        line!(self.out, "\t.section {}, \"a{flags}\", @{kind}{group}", name_text(&section.name));
        for (_, piece) in &section.pieces {
            line!(self.out, "\n\t.balign {}", piece.align.bytes());
            let name = piece.label.map(|label| self.label(label));
            if let Some(Label::Symbol(symbol)) = piece.label {
                self.declare(symbol);
            }
            name.iter().for_each(|name| line!(self.out, "{name}:"));
            match self.unit.body(piece) {
                Some(body) => self.function(body, &piece.gaps),
                None => self.data(piece),
            }
            if let (Some(name), Some(Label::Symbol(_))) = (name, piece.label) {
                line!(self.out, "\t.size {name}, . - {name}");
            }
        }
        self.out.push('\n');
    }

    fn declare(&mut self, symbol: Symbol) {
        let (name, traits) = (self.label(Label::Symbol(symbol)), self.unit.traits(symbol));
        let is_placed = self.unit.place(Label::Symbol(symbol)).is_some();
        match traits.binding {
            Binding::Global if is_placed => line!(self.out, "\t.globl {name}"),
            Binding::Weak => line!(self.out, "\t.weak {name}"),
            _ => {}
        }
        match self.unit.symbols[symbol].visibility {
            Visibility::Default => {}
            Visibility::Hidden => line!(self.out, "\t.hidden {name}"),
            Visibility::Protected => line!(self.out, "\t.protected {name}"),
        }
        if is_placed {
            line!(
                self.out,
                "\t.type {name}, @{}",
                if traits.is_function { "function" } else { "object" }
            );
        }
    }

    /// An alias, a common symbol, or one that is defined elsewhere.
    fn symbol_without_piece(&mut self, symbol: Symbol) {
        let (label, info) = (Label::Symbol(symbol), &self.unit.symbols[symbol]);
        let (name, traits) = (self.label(label), self.unit.traits(symbol));
        if let Definition::Alias(other, offset) = info.definition {
            let other = self.label(Label::Symbol(other));
            line!(
                self.out,
                "\t.set {name}, {other}{}\n\t.size {name}, {}",
                signed(offset),
                traits.size
            );
        } else if let Some(size) = traits.common {
            line!(self.out, "\t.comm {name}, {size}, {}", info.align.bytes());
        } else if self.unit.place(label).is_some() || !self.used.contains(&label) {
            return;
        }
        self.declare(symbol);
    }

    fn data(&mut self, piece: &Piece<'_>) {
        let mut done = 0;
        for gap in &piece.gaps {
            self.bytes(&piece.bytes, done, gap.offset);
            let directive = ["byte", "short", "long", "quad"][gap.bytes.ilog2() as usize];
            let minus = match gap.formula {
                Formula::Absolute => String::new(),
                Formula::Relative(_) => " - .".to_owned(),
                Formula::From(other) => format!(" - {}", self.label(other)),
            };
            let target = self.label(gap.target);
            line!(self.out, "\t.{directive} {target}{}{minus}", signed(gap.addend));
            done = gap.offset + u64::from(gap.bytes);
        }
        self.bytes(&piece.bytes, done, piece.size);
    }

    /// The bytes from `start` to `end`, of which those past `leading` are zero.
    fn bytes(&mut self, leading: &[u8], start: u64, end: u64) {
        let given =
            leading.get(start as usize..leading.len().min(end as usize)).unwrap_or_default();
        let given = &given[..given.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        given
            .chunks(BYTES_IN_A_LINE)
            .for_each(|chunk| line!(self.out, "\t.ascii {}", quoted(chunk)));
        if let zeros @ 1.. = end - start - given.len() as u64 {
            line!(self.out, "\t.zero {zeros}");
        }
    }

    fn function(&mut self, body: &Body, mut gaps: &[Gap]) {
        let (code, within) = (&body.code, |offset| Label::Within(body.symbol, offset));
        let decode = || {
            Decoder::with_ip(
                64,
                &code.bytes[..code.instructions_end as usize],
                0,
                DecoderOptions::NONE,
            )
        };
        let ends = code.tables.iter().skip(1).copied().chain([code.bytes.len() as u32]);
        let tables: Vec<(u32, Vec<u32>)> = (code.tables.iter().copied().zip(ends))
            .map(|(start, end)| {
                let entries = code.bytes[start as usize..end as usize]
                    .as_chunks::<{ TABLE_ENTRY_BYTES as usize }>()
                    .0;
                (
                    start,
                    entries
                        .iter()
                        .map(|&entry| start.wrapping_add(i64::from_le_bytes(entry) as u32))
                        .collect(),
                )
            })
            .collect();
        self.used
            .extend(tables.iter().flat_map(|(_, targets)| targets).map(|&target| within(target)));
        let has_gap = |instruction: &Instruction| {
            let first = gaps.partition_point(|gap| gap.offset < instruction.ip());
            gaps.get(first).is_some_and(|gap| gap.offset < instruction.next_ip())
        };
        self.used.extend(
            decode()
                .into_iter()
                .filter(|instruction| !has_gap(instruction))
                .filter_map(|instruction| destination(&instruction))
                .map(within),
        );

        line!(self.out, "\t.cfi_startproc");
        if let Some(personality) = body.personality {
            let [personality, table] =
                [Label::PointerTo(personality), Label::Exceptions(body.symbol)]
                    .map(|label| self.label(label));
            line!(
                self.out,
                "\t.cfi_personality {:#x}, {personality}\n\t.cfi_lsda {:#x}, {table}",
                INDIRECT.0,
                RELATIVE.0
            );
        }
        let mut changes = code.unwinding.iter().peekable();
        for instruction in decode() {
            while let Some((_, change)) =
                changes.next_if(|&&(offset, _)| u64::from(offset) <= instruction.ip())
            {
                match *change {
                    Unwind::Anchor(reg, distance) => {
                        line!(self.out, "\t.cfi_def_cfa {}, {distance}", dwarf_number(reg))
                    }
                    Unwind::Saved(reg, depth) => {
                        line!(self.out, "\t.cfi_offset {}, -{depth}", dwarf_number(reg))
                    }
                }
            }
            self.define_if_used(within(instruction.ip32()));
            let gap = gaps
                .first()
                .filter(|gap| gap.offset < instruction.next_ip())
                .and_then(|_| gaps.split_off_first());
            let local = || destination(&instruction).map(|offset| self.label(within(offset)));
            self.address_text
                .0
                .set(gap.map(|gap| self.operand(gap, instruction.next_ip())).or_else(local));
            self.out.push('\t');
            self.formatter.format(&instruction, &mut self.out);
            self.out.push('\n');
        }
        self.define_if_used(within(code.instructions_end));
        for (start, targets) in tables {
            self.define_if_used(within(start));
            for target in targets {
                let [to, from] = [target, start].map(|offset| self.label(within(offset)));
                line!(self.out, "\t.quad {to} - {from}");
            }
        }
        line!(self.out, "\t.cfi_endproc");
    }

    fn define_if_used(&mut self, label: Label) {
        if self.used.remove(&label) {
            let name = self.label(label);
            line!(self.out, "{name}:");
        }
    }

    /// The text for `gap` in an instruction that ends at `end`.
    fn operand(&self, gap: &Gap, end: u64) -> String {
        let suffix = match gap.formula {
            Formula::Relative(Reach::Call) => "@PLT",
            Formula::Relative(Reach::Table | Reach::TableCall) => "@GOTPCREL",
            Formula::Relative(Reach::ThreadTable) => "@GOTTPOFF",
            Formula::Relative(Reach::ThreadDescriptor) => "@TLSDESC",
            _ => "",
        };
        format!(
            "{}{suffix}{}",
            self.label(gap.target),
            signed(gap.addend + (end - gap.offset) as i64)
        )
    }
}

/// The offset that a branch leads to, or that an operand relative to `rip` names.
fn destination(instruction: &Instruction) -> Option<u32> {
    match instruction.op0_kind() {
        OpKind::NearBranch64 => Some(instruction.near_branch_target() as u32),
        _ => instruction
            .is_ip_rel_memory_operand()
            .then(|| instruction.ip_rel_memory_address() as u32),
    }
}
