//! The table that tells a personality routine where each call lands, and for which exceptions.
//!
//! It has GCC's layout, which the routines of C++ and Rust both read:
//!
//! ```text
//! header | call sites | actions | types, last selector first | filters
//! ```

use crate::data::pointer;
use crate::unit::{Formula, Gap, Kind, Label, Piece};
use crate::{Body, Error, Unit};
use gimli::leb128::write::Leb128;
use gimli::{
    DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4, DwEhPe,
};
use phizz_ir::{Align, Block, PadClause, PadInfo, Symbol, Type};
use phizz_x64::code::Reach;
use rustc_hash::FxHashMap;

/// How a table names something in itself or nearby.
pub(crate) const RELATIVE: DwEhPe = DwEhPe(DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0);
/// How a table names a symbol that may be in another image: through a word that points to it.
pub(crate) const INDIRECT: DwEhPe = DwEhPe(DW_EH_PE_indirect.0 | RELATIVE.0);

/// Bytes with gaps.
#[derive(Default)]
struct Draft {
    bytes: Vec<u8>,
    gaps: Vec<Gap>,
}

impl Draft {
    fn number(&mut self, value: usize) {
        self.bytes.extend(Leb128::unsigned(value as u64).bytes());
    }

    /// Four bytes, which stay zero if there is nothing to fill them with.
    fn gap(&mut self, filling: Option<(Label, Formula)>) {
        let offset = self.bytes.len() as u64;
        self.gaps.extend(filling.map(|(target, formula)| Gap {
            offset,
            bytes: 4,
            target,
            addend: 0,
            formula,
        }));
        self.bytes.extend([0; 4]);
    }

    fn append(&mut self, other: Self) {
        let start = self.bytes.len() as u64;
        self.gaps
            .extend(other.gaps.into_iter().map(|gap| Gap { offset: start + gap.offset, ..gap }));
        self.bytes.extend(other.bytes);
    }
}

/// The parts of the table that say what each landing pad catches.
#[derive(Default)]
struct Catches {
    actions: Vec<u8>,
    types: Vec<Option<Symbol>>,
    selectors: FxHashMap<Option<Symbol>, usize>,
    filters: Draft,
}

impl Catches {
    fn selector(&mut self, ty: Option<Symbol>) -> usize {
        *self.selectors.entry(ty).or_insert_with(|| {
            self.types.push(ty);
            self.types.len()
        })
    }

    /// One more than the offset of the pad's first action, or zero if it only cleans up.
    fn add(&mut self, pad: &PadInfo) -> usize {
        if pad.clauses.is_empty() {
            return 0;
        }
        let first = self.actions.len() + 1;
        let mut tests: Vec<i64> = pad.clauses.iter().map(|clause| self.test(clause)).collect();
        tests.extend(pad.cleanup.then_some(0));
        for (index, &test) in tests.iter().enumerate() {
            self.actions.extend(Leb128::signed(test).bytes());
            // The distance from this byte to the next action.
            self.actions.push((index + 1 < tests.len()).into());
        }
        first
    }

    /// A selector, or below zero the place of a filter.
    fn test(&mut self, clause: &PadClause) -> i64 {
        match clause {
            PadClause::Catch(ty) => self.selector(*ty) as i64,
            PadClause::Filter(allowed) => {
                let start = self.filters.bytes.len() as i64;
                for &ty in allowed {
                    let selector = self.selector(Some(ty));
                    self.filters.number(selector);
                }
                self.filters.number(0);
                -1 - start
            }
        }
    }
}

/// One entry for each run of calls with the same pad. A call with no entry would end the program.
fn call_sites(body: &Body, actions: &FxHashMap<Block, usize>) -> Draft {
    let mut sites = Draft::default();
    let distance = |from, to| {
        (Label::Within(body.symbol, to), Formula::From(Label::Within(body.symbol, from)))
    };
    for calls in body.code.calls.chunk_by(|a, b| a.pad == b.pad) {
        let (first, last) = (calls[0], calls[calls.len() - 1]);
        sites.gap(Some(distance(0, first.start)));
        sites.gap(Some(distance(first.start, last.end)));
        sites.gap(first.pad.map(|pad| distance(0, body.code.blocks[pad])));
        sites.number(first.pad.map_or(0, |pad| actions[&pad]));
    }
    sites
}

impl Unit<'_> {
    pub(crate) fn add_exception_table(&mut self, body: &Body) -> Result<(), Error> {
        let Some(personality) = body.personality else { return Ok(()) };
        let mut catches = Catches::default();
        for &ty in &body.types {
            catches.selector(ty);
        }
        let mut by_clauses = FxHashMap::default();
        let actions = body.pads.iter().map(|(block, pad)| {
            (*block, *by_clauses.entry(pad).or_insert_with(|| catches.add(pad)))
        });
        let sites = call_sites(body, &actions.collect());

        let mut middle = Draft { bytes: vec![DW_EH_PE_udata4.0], gaps: Vec::new() };
        middle.number(sites.bytes.len());
        middle.append(sites);
        middle.bytes.extend(&catches.actions);
        for ty in catches.types.iter().rev() {
            middle.gap(ty.map(|ty| (Label::PointerTo(ty), Formula::Relative(Reach::Direct))));
        }
        // Landing pads count from the start of the function.
        let mut table = Draft { bytes: vec![DW_EH_PE_omit.0, INDIRECT.0], gaps: Vec::new() };
        table.number(middle.bytes.len());
        table.append(middle);
        table.append(catches.filters);

        for symbol in catches.types.into_iter().flatten().chain([personality]) {
            let label = Label::PointerTo(symbol);
            if self.place(label).is_none() {
                let piece = pointer(symbol, Some(label), Label::Symbol(symbol));
                self.add_grouped_piece(
                    Kind::Relocated.section_name(),
                    Kind::Relocated,
                    None,
                    piece,
                )?;
            }
        }
        let (owner, Draft { bytes, gaps }) = (body.symbol, table);
        let (label, align) = (Some(Label::Exceptions(owner)), Align::natural(Type::I32));
        let piece =
            Piece { owner, label, align, size: bytes.len() as u64, bytes: bytes.into(), gaps };
        self.add_grouped_piece(
            ".gcc_except_table",
            Kind::ReadOnly,
            self.symbols[owner].comdat.as_deref(),
            piece,
        )
        .map(drop)
    }
}
