//! Writing declarations, variables, aliases and signatures.

use super::names::Globals;
use super::write_list;
use crate::text::quote::write_quoted;
use crate::text::words::{PLAIN_PASSING, word_for, write_flags};
use crate::{
    Align, Base, Convention, Definition, Initializer, Linkage, Param, Passing, Signature, Symbol,
    SymbolInfo, Visibility,
};

impl Globals<'_> {
    pub fn write_declaration(&self, out: &mut String, symbol: Symbol) {
        let info = &self.symbols[symbol];
        out.push_str(match info.definition {
            Definition::Function(_) => "declare ",
            Definition::Variable(_) => "variable ",
            Definition::Alias(..) => "alias ",
        });
        self.write_symbol(out, symbol);
        match &info.definition {
            Definition::Function(signature) => {
                write_signature(out, signature);
                write_linking(out, info);
            }
            Definition::Variable(variable) => {
                put!(out, " size {}", variable.size);
                write_linking(out, info);
                out.push_str(if variable.constant { " constant" } else { "" });
                out.push_str(if variable.thread_local { " thread_local" } else { "" });
                if let Some(initializer) = &variable.initializer {
                    self.write_initializer(out, initializer);
                }
            }
            &Definition::Alias(original, offset) => {
                write_linking(out, info);
                out.push_str(" = ");
                self.write_address(out, Base::Symbol(original), offset);
            }
        }
        out.push('\n');
    }

    fn write_initializer(&self, out: &mut String, initializer: &Initializer) {
        out.push_str(" = ");
        write_quoted(out, &initializer.bytes);
        for relocation in &initializer.relocations {
            put!(out, ",\n  at {} i{} ", relocation.offset, relocation.width.bits());
            self.write_address(out, relocation.target, relocation.addend);
            if let Some(base) = relocation.relative_to {
                out.push_str(" relative_to ");
                self.write_address(out, base, 0);
            }
        }
    }
}

/// Writes all that a symbol has besides its definition, where it is not the default.
pub(super) fn write_linking(out: &mut String, info: &SymbolInfo) {
    if info.align != Align::BYTE || matches!(info.definition, Definition::Variable(_)) {
        put!(out, " align {}", info.align.bytes());
    }
    if info.linkage != Linkage::default() {
        put!(out, " {}", <&str>::from(info.linkage));
    }
    if info.visibility != Visibility::default() {
        put!(out, " {}", <&str>::from(info.visibility));
    }
    out.push_str(if info.dso_local { " dso_local" } else { "" });
    for (word, name) in [(" section ", &info.section), (" comdat ", &info.comdat)] {
        if let Some(name) = name {
            out.push_str(word);
            write_quoted(out, name.as_bytes());
        }
    }
}

pub(super) fn write_signature(out: &mut String, signature: &Signature) {
    write_signature_with(out, signature, |out, index| put!(out, "{}", signature.params[index].ty));
}

/// Writes a signature in which `write_param` stands in for the type of each parameter.
pub(super) fn write_signature_with(
    out: &mut String,
    signature: &Signature,
    mut write_param: impl FnMut(&mut String, usize),
) {
    let count = signature.params.len();
    let fixed = signature.fixed_params.map_or(count, |fixed| count.min(fixed as usize));
    let dots = signature.fixed_params.map(|_| None);
    out.push('(');
    let entries = (0..fixed).map(Some).chain(dots).chain((fixed..count).map(Some));
    write_list(out, entries, |out, entry| match entry {
        Some(index) => {
            write_param(out, index);
            write_passing(out, signature.params[index].passing);
        }
        None => out.push_str("..."),
    });
    out.push(')');
    let (open, close) = match signature.results.len() {
        0 => ("", ""),
        1 => (" -> ", ""),
        _ => (" -> (", ")"),
    };
    out.push_str(open);
    write_list(out, &signature.results, |out, Param { ty, passing }| {
        put!(out, "{ty}");
        write_passing(out, *passing);
    });
    out.push_str(close);
    if signature.convention != Convention::default() {
        put!(out, " {}", <&str>::from(signature.convention));
    }
    write_flags(out, " ", signature.flags, "");
}

fn write_passing(out: &mut String, passing: Passing) {
    match passing {
        Passing::ByValue { size, align } => put!(out, " byval({size}, {})", align.bytes()),
        Passing::Lane { index, count } => put!(out, " lane({index}, {count})"),
        _ => {
            if let Some(word) = word_for(&PLAIN_PASSING, passing) {
                put!(out, " {word}");
            }
        }
    }
}
