//! What registers, blocks and symbols are called in print.

use crate::text::quote::write_quoted;
use crate::text::words;
use crate::{Base, Block, EntityRef, Function, Symbol, Symbols};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::hash::Hash;
use std::rc::Rc;

/// The names of a function's registers or blocks, with no two the same.
pub(super) type Distinct<'a, K> = FxHashMap<K, Cow<'a, str>>;

/// The lowest handle keeps a shared name, and the others get their number after it.
pub(super) fn distinct<K: EntityRef + Hash>(names: &FxHashMap<K, Box<str>>) -> Distinct<'_, K> {
    let mut owners = FxHashMap::default();
    for (&handle, name) in names {
        let owner = owners.entry(&**name).or_insert(handle.index());
        *owner = handle.index().min(*owner);
    }
    let rename = |handle: K, name| {
        let mut name = format!("{name}.{}", handle.index());
        // The last number is the handle's own, so this can only meet a name that was given.
        while owners.contains_key(&*name) {
            put!(&mut name, ".{}", handle.index());
        }
        Cow::Owned(name)
    };
    let mut result = Distinct::default();
    for (&handle, name) in names {
        let keeps = owners[&**name] == handle.index();
        result.insert(handle, if keeps { Cow::Borrowed(&**name) } else { rename(handle, name) });
    }
    result
}

/// The names that any part of a file may use: those of symbols, and of the bodies' blocks.
#[derive(Clone)]
pub(super) struct Globals<'a> {
    pub symbols: &'a Symbols,
    blocks: Rc<FxHashMap<Symbol, Distinct<'a, Block>>>,
}

impl<'a> Globals<'a> {
    pub fn new(symbols: &'a Symbols, functions: &[&'a Function]) -> Self {
        let mut seen = FxHashSet::default();
        let blocks = functions
            .iter()
            .filter(|function| !function.names().blocks.is_empty() && seen.insert(function.symbol))
            .map(|function| (function.symbol, distinct(&function.names().blocks)));
        Self { symbols, blocks: Rc::new(blocks.collect()) }
    }

    pub fn write_symbol(&self, out: &mut String, symbol: Symbol) {
        match self.symbols.get(symbol) {
            Some(_) => write_name(out, '@', self.symbols.name(symbol)),
            None => put!(out, "<{symbol}>"),
        }
    }

    pub fn write_block(&self, out: &mut String, function: Symbol, block: Block) {
        let Some(name) = self.blocks.get(&function).and_then(|names| names.get(&block)) else {
            return put!(out, "bb{}", block.index());
        };
        let reserved = words::is_constant(name)
            || words::follows_operand(name)
            || words::digits_after("bb", name).is_some();
        write_word(out, name, reserved);
    }

    pub fn write_address(&self, out: &mut String, base: Base, offset: i64) {
        match base {
            Base::Symbol(symbol) => self.write_symbol(out, symbol),
            Base::Slot(slot) => put!(out, "{slot}"),
            Base::Block(function, block) => {
                out.push_str("blockaddress(");
                self.write_symbol(out, function);
                out.push_str(", ");
                self.write_block(out, function, block);
                out.push(')');
            }
        }
        if offset != 0 {
            put!(out, "{offset:+}");
        }
    }
}

/// Writes a name after its sigil, in quotes if need be.
pub(super) fn write_name(out: &mut String, sigil: char, name: &str) {
    out.push(sigil);
    if words::is_plain(name) { out.push_str(name) } else { write_quoted(out, name.as_bytes()) }
}

/// Writes a name that has no sigil, in quotes if need be.
pub(super) fn write_word(out: &mut String, name: &str, reserved: bool) {
    if words::is_word(name) && !reserved {
        out.push_str(name);
    } else {
        write_quoted(out, name.as_bytes());
    }
}
