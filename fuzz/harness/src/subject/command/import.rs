//! Moves a function that was read from text into the symbol table of the case that it came from.

use crate::{Case, Kind, Oracle, Symptom};
use phizz_ir::{
    Base, Definition, Function, Initializer, Relocation, SecondaryMap, SlotNumbers, Symbol,
    SymbolInfo, Symbols, Variable, text,
};
use phizz_oracle::verifier::{Place, Verifier};
use std::sync::Arc;

/// `function` with only the symbols that it reaches, if it is well formed.
pub(super) fn extract(symbols: &Symbols, function: &Function) -> Result<Case, Box<Symptom>> {
    Verifier::default().verify(symbols, function).map_err(|violation| {
        // Its handles mean nothing outside `symbols`, so the finding keeps the text.
        let mut message = violation.message;
        if let Place::Inst(inst) = violation.place {
            message += &format!("\n  in: {}", text::print_inst(symbols, function, inst));
        }
        Symptom::new(
            Kind::Verifier,
            Oracle::Verifier,
            Some(<&str>::from(violation.rule).into()),
            message,
        )
    })?;
    Ok(Case::extract_with(SlotNumbers::Kept, symbols, function))
}

/// The function of `output`, in terms of `symbols`. What it needs besides is added to them.
pub(super) fn adopt(output: &Case, symbols: &mut Arc<Symbols>) -> Function {
    let mut handles = SecondaryMap::<Symbol, Option<Symbol>>::new();
    let mut added = Vec::new();
    for (theirs, info) in output.symbols.iter() {
        let mut name = output.symbols.name(theirs).to_owned();
        handles[theirs] = symbols.find(&name).filter(|&ours| !needs_own_copy(info, &symbols[ours]));
        if handles[theirs].is_none() {
            while symbols.find(&name).is_some() {
                name += ".new";
            }
            handles[theirs] = Some(Arc::make_mut(symbols).define(&name, info.clone()));
            added.extend(handles[theirs]);
        }
    }
    let ours = |theirs: Symbol| handles[theirs].expect("every symbol has been given a handle");
    for symbol in added {
        let info = Arc::make_mut(symbols).get_mut(symbol);
        if let Definition::Alias(target, _) = &mut info.definition {
            *target = ours(*target);
        }
        for base in info.relocations_mut().iter_mut().flat_map(Relocation::bases_mut) {
            if let Base::Symbol(symbol) | Base::Block(symbol, _) = base {
                *symbol = ours(*symbol);
            }
        }
    }
    // It has been numbered in order already, so its blocks keep the handles that tables hold.
    output.function.renumbered_with(SlotNumbers::Kept, ours).0
}

/// Whether the output must read its own version of a variable: a table of its blocks, or a
/// constant that it has changed.
fn needs_own_copy(theirs: &SymbolInfo, ours: &SymbolInfo) -> bool {
    let mut bases = theirs.relocations().iter().flat_map(Relocation::bases);
    bases.any(|base| matches!(base, Base::Block(..)))
        || constant_bytes(theirs).zip(constant_bytes(ours)).is_some_and(|(a, b)| a != b)
}

/// The contents of a constant, without the zeros at its end.
fn constant_bytes(info: &SymbolInfo) -> Option<&[u8]> {
    let Definition::Variable(Variable {
        constant: true,
        initializer: Some(Initializer { bytes, .. }),
        ..
    }) = &info.definition
    else {
        return None;
    };
    Some(&bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)])
}
