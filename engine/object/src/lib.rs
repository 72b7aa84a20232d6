//! Writes a compiled module as an ELF object for x86-64 Linux, or as assembly for one.
//!
//! Both start from one [`Unit`]: sections that hold pieces of code and data, with gaps to be
//! filled by the addresses of labels.

mod data;
mod elf;
mod exceptions;
mod listing;
mod unit;
mod unwinding;

pub use unit::Unit;

use phizz_ir::{
    Base, Block, Definition, Function, Linkage, Opcode, PadInfo, Signature, Symbol, SymbolInfo,
    Symbols,
};
use phizz_x64::code::{Code, Referent};
use phizz_x64::routines;
use std::collections::BTreeSet;

/// All that an object needs of one compiled function.
#[derive(Clone, Debug)]
pub struct Body {
    symbol: Symbol,
    code: Code,
    /// Only a function with a landing pad has one.
    personality: Option<Symbol>,
    /// Each landing pad, by ascending block.
    pads: Vec<(Block, PadInfo)>,
    /// The exception types, in the order of their selectors.
    types: Vec<Option<Symbol>>,
}

impl Body {
    /// `code` is what `emit` made of `function`.
    pub fn new(function: &Function, code: Code) -> Self {
        let mut blocks: Vec<Block> = code.calls.iter().filter_map(|call| call.pad).collect();
        blocks.sort_unstable();
        blocks.dedup();
        let clauses = |block| {
            function.insts(block).find_map(|inst| match function.opcode(inst) {
                Opcode::LandingPad(pad) => Some((block, function[pad].clone())),
                _ => None,
            })
        };
        let pads: Vec<_> = blocks.into_iter().filter_map(clauses).collect();
        let personality = function.personality.filter(|_| !pads.is_empty());
        Self { symbol: function.symbol, code, personality, pads, types: function.caught_types() }
    }
}

/// Adds the [`routines`] that `bodies` call, as local functions of the module.
pub fn add_routines(symbols: &mut Symbols, bodies: &mut Vec<Body>) {
    let callees = bodies.iter().flat_map(|body| &body.code.references);
    let names = callees.filter_map(|reference| match reference.referent {
        Referent::Runtime(name) => Some(name),
        Referent::Module(Base::Symbol(symbol)) => Some(symbols.name(symbol)),
        Referent::Module(_) => None,
    });
    let names: BTreeSet<_> = names.filter(|name| name.starts_with(routines::PREFIX)).collect();
    let wanted: Vec<_> = names
        .into_iter()
        .filter_map(|name| Some((name.to_owned(), routines::code(name)?)))
        .collect();
    for (name, code) in wanted {
        let mut info = SymbolInfo::from(Definition::Function(Signature::default()));
        info.linkage = Linkage::Internal;
        let symbol = symbols.define(&name, info);
        if bodies.iter().all(|body| body.symbol != symbol) {
            bodies.push(Body {
                symbol,
                code,
                personality: None,
                pads: Vec::new(),
                types: Vec::new(),
            });
        }
    }
}

/// Something in a module that an object cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in @{}: an object file cannot hold {what}", .symbol.escape_debug())]
pub struct Error {
    /// The function, variable or alias.
    pub symbol: String,
    /// The construct.
    pub what: &'static str,
}
