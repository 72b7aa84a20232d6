//! What is compiled for a case, according to the options of its plan.

use crate::Case;
use phizz_ir::{
    Base, Builder, CallFlags, Definition, Function, Module, Opcode, Position, Properties,
    Relocation, Symbol, Symbols, text,
};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::sync::Arc;

/// With the value `on`, the outputs of an asm goto pass through its template. Otherwise they are
/// copies before it, so that reducing a finding that does not need them cannot drift into one of
/// the many that do.
pub const OUTPUTS: &str = "asm-goto-outputs";
/// A module, as text, with the bodies that the function's calls are followed into.
pub const CALLEES: &str = "callees";

/// How many instructions the callees of one case may have in all.
const CALLEE_INSTRUCTIONS: usize = 1000;

pub struct Program<'c> {
    pub case: Cow<'c, Case>,
    pub callees: Vec<Function>,
}

impl<'c> Program<'c> {
    pub fn of(given: &'c Case) -> Result<Self, &'static str> {
        let (mut case, mut callees) = (Cow::Borrowed(given), Vec::new());
        if given.plan.option(OUTPUTS) != Some("on") && has_outputs(&given.function) {
            bypass_outputs(&mut case.to_mut().function);
        }
        if let Some(text) = given.plan.option(CALLEES) {
            let library = text::parse(text)
                .ok()
                .filter(is_well_formed)
                .ok_or("its `callees` option is malformed")?;
            callees =
                link(&library, Arc::make_mut(&mut case.to_mut().symbols), given.function.symbol);
        }
        Ok(Self { case, callees })
    }
}

fn is_well_formed(module: &Module) -> bool {
    let mut verifier = phizz_oracle::verifier::Verifier::default();
    phizz_oracle::verifier::verify_symbols(module).is_ok()
        && module.functions.iter().all(|it| verifier.verify(&module.symbols, it).is_ok())
}

/// Whether the writer would pass a value through an asm goto.
pub fn has_outputs(function: &Function) -> bool {
    function.properties.contains(Properties::SSA)
        && function
            .all_insts()
            .any(|inst| function.opcode(inst) == Opcode::AsmGoto && !function.defs(inst).is_empty())
}

fn bypass_outputs(function: &mut Function) {
    let gotos: Vec<_> =
        function.all_insts().filter(|&it| function.opcode(it) == Opcode::AsmGoto).collect();
    for inst in gotos {
        let defs = SmallVec::<[_; 2]>::from_slice(function.defs(inst));
        let mut inputs = SmallVec::<[_; 6]>::from_slice(function.inputs(inst));
        for (&def, value) in defs.iter().zip(inputs.drain(2..2 + defs.len())) {
            Builder::at(function, Position::Before(inst)).copy(def, value);
        }
        function.replace(inst, Opcode::AsmGoto, &[], &inputs);
    }
}

/// The value of [`CALLEES`] for a function that was extracted from `library`, if it needs one. Only a function that
/// calls `setjmp` does: no stub can jump back to it.
pub fn callees_of(library: &Module, extracted: &Function) -> Option<String> {
    let calls_setjmp = |function: &&Function| {
        function.signatures().values().any(|it| it.flags.contains(CallFlags::RETURNS_TWICE))
    };
    let candidates =
        library.functions.iter().filter(|_| calls_setjmp(&extracted)).filter(calls_setjmp);
    let case = candidates
        .map(|it| Case::extract(&library.symbols, it))
        .find(|it| it.function == *extracted)?;
    let mut symbols = Symbols::clone(&case.symbols);
    let functions = link(library, &mut symbols, case.function.symbol);
    (!functions.is_empty()).then(|| Module { symbols, functions }.to_string())
}

/// The bodies that `library` has for the functions of `symbols`, and for those that they name in
/// turn. What they refer to is added to `symbols`, by name.
fn link(library: &Module, symbols: &mut Symbols, entry: Symbol) -> Vec<Function> {
    let (mut linked, mut room) = (Vec::new(), CALLEE_INSTRUCTIONS);
    for symbol in (0..).map(Symbol::from_u32) {
        let Some(info) = symbols.get(symbol) else { break };
        let fits = |body: &&Function| {
            matches!(&info.definition, Definition::Function(it) if it == body.signature())
                && symbol != entry
                && body.personality.is_none()
                && body.size() <= room
                && !body.blocks().any(|block| body.is_address_taken(block))
        };
        if let Some(body) = library.function(symbols.name(symbol)).filter(fits) {
            room -= body.size();
            linked.push(import(&Case::extract(&library.symbols, body), symbols));
        }
    }
    linked
}

fn import(callee: &Case, symbols: &mut Symbols) -> Function {
    let from = &callee.symbols;
    let mut added = FxHashSet::default();
    for (symbol, info) in from.iter() {
        if symbols.find(from.name(symbol)).is_none() {
            added.insert(symbols.define(from.name(symbol), info.clone()));
        }
    }
    let handles: Vec<_> =
        from.iter().filter_map(|(symbol, _)| symbols.find(from.name(symbol))).collect();
    let translated = |symbol: Symbol| handles[symbol.as_u32() as usize];
    for symbol in added {
        let info = symbols.get_mut(symbol);
        if let Definition::Alias(target, _) = &mut info.definition {
            *target = translated(*target);
        }
        for base in info.relocations_mut().iter_mut().flat_map(Relocation::bases_mut) {
            if let Base::Symbol(target) = base {
                *target = translated(*target);
            }
        }
    }
    callee.function.renumbered(translated).0
}
