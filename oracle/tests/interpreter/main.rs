//! The interpreter against the rules of `docs/semantics.md`.

mod programs;
mod refinement;
mod steering;

use phizz_ir::{Module, target, text};
use phizz_oracle::verifier::Verifier;

fn module(source: &str) -> Module {
    let document = text::parse_document(source, &[target::toy()]);
    let module = document.unwrap_or_else(|error| panic!("{}", error.render("test", source))).module;
    for function in &module.functions {
        let verdict = Verifier::default().verify(&module.symbols, function);
        verdict.unwrap_or_else(|violation| panic!("{}\n{source}", violation.message));
    }
    module
}
