//! Writing the text form. Nothing here trusts a handle to be in range.

/// Formats onto the end of a `String`.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {
        std::fmt::Write::write_fmt($out, format_args!($($format)*)).expect("a string can grow")
    };
}

mod function;
mod instruction;
mod names;
mod operand;
mod symbols;

pub use function::Printer;

use super::{Places, VERSION};
use crate::{Definition, Function, Inst, Module, Symbols};
use names::{Globals, write_word};
use std::fmt;

/// A whole file that holds `module`.
pub fn print_module(module: &Module) -> String {
    print_document(&module.symbols, &module.functions.iter().collect::<Vec<_>>(), &[])
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&print_module(self))
    }
}

/// A whole file: the version, each directive as `!key value`, every symbol, and these bodies.
/// Reading it gives each symbol the handle that it has now.
///
/// A value is written as it is, on one line. [Quote](super::quote) any part of it that may hold a
/// `;` or a line break.
pub fn print_document(
    symbols: &Symbols,
    functions: &[&Function],
    directives: &[(&str, &str)],
) -> String {
    let mut out = format!("phizz {VERSION}\n");
    for (key, value) in directives {
        out.push_str(format!("!{key} {value}").replace(['\r', '\n'], " ").trim_end());
        out.push('\n');
    }
    let globals = Globals::new(symbols, functions);
    let mut target = None;
    let mut write_body = |out: &mut String, function: &Function, defines_symbol| {
        out.push('\n');
        if target != function.target {
            target.clone_from(&function.target);
            write_target(out, function);
        }
        Printer::within(globals.clone(), function).write_function(out, defines_symbol, None);
    };
    // A body stands for its symbol where that keeps both lists in order.
    let mut bodies = functions.iter().peekable();
    let mut after_declaration = false;
    for (symbol, _) in symbols.iter() {
        let body = bodies.next_if(|body| body.symbol == symbol && matches_symbol(symbols, body));
        if let Some(body) = body {
            write_body(&mut out, body, true);
        } else {
            out.push_str(if after_declaration { "" } else { "\n" });
            globals.write_declaration(&mut out, symbol);
        }
        after_declaration = body.is_none();
    }
    bodies.for_each(|body| write_body(&mut out, body, false));
    out
}

/// One function, without the symbols that it names.
pub fn print_function(symbols: &Symbols, function: &Function) -> String {
    let mut out = String::new();
    Printer::new(symbols, function).write_function(&mut out, true, None);
    out
}

/// What [`print_function`] gives, and where each block and instruction stands in it.
pub fn listing(symbols: &Symbols, function: &Function) -> (String, Places) {
    let (mut out, mut places) = Default::default();
    Printer::new(symbols, function).write_function(&mut out, true, Some(&mut places));
    (out, places)
}

/// One instruction. This looks over the whole function, so keep a [`Printer`] to print many.
pub fn print_inst(symbols: &Symbols, function: &Function, inst: Inst) -> String {
    Printer::new(symbols, function).inst(inst)
}

fn matches_symbol(symbols: &Symbols, function: &Function) -> bool {
    matches!(&symbols[function.symbol].definition,
        Definition::Function(signature) if signature == function.signature())
}

fn write_target(out: &mut String, function: &Function) {
    out.push_str("target ");
    match &function.target {
        Some(target) => write_word(out, &target.name, target.name == "none"),
        None => out.push_str("none"),
    }
    out.push('\n');
}

/// Writes each item, with commas between.
fn write_list<T>(
    out: &mut String,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T),
) {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push_str(", ");
        }
        write(out, item);
    }
}
