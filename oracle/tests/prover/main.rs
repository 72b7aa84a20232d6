//! The prover against `docs/proofs.md`.

mod control;
mod machine;
mod memory;
mod solver;
mod values;

use phizz_ir::{target, text};
use phizz_oracle::interpreter::Image;
use phizz_oracle::prover::{Counterexample, Prover, Verdict};
use phizz_oracle::verifier::Verifier;

const SYMBOLS: &str = "variable @v size 16 align 8 = \"\"\nvariable @w size 8 align 8 = \"\"
    declare @g(i64) -> i64\ndeclare @keep(ptr)\n";

/// The verdict on the first two functions of `text`.
fn verdict_on(text: &str) -> Verdict {
    let document = text::parse_document(text, &[target::toy()]);
    let module = document.unwrap_or_else(|error| panic!("{}", error.render("test", text))).module;
    for function in &module.functions {
        let verdict = Verifier::default().verify(&module.symbols, function);
        verdict.unwrap_or_else(|violation| panic!("{}\n{text}", violation.message));
    }
    let image = Image::new(&module.symbols);
    Prover::default().prove(&image, &module.functions[0], &module.functions[1])
}

fn verdict(source: &str, target: &str) -> Verdict {
    let function = |name, body: &str| {
        let form = if body.contains("phi ") { "" } else { "not_ssa" };
        format!(
            "function @{name}(%p: ptr, %q: ptr, %x: i64, %y: i64) -> i64 {form} {{\n{body}\n}}\n"
        )
    };
    verdict_on(&format!("{SYMBOLS}{}{}", function("source", source), function("target", target)))
}

#[track_caller]
fn proved(source: &str, target: &str) {
    assert_eq!(verdict(source, target), Verdict::Proved);
}

#[track_caller]
fn refuted(source: &str, target: &str) -> Counterexample {
    match verdict(source, target) {
        Verdict::Refuted(counterexample) => *counterexample,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn not_proved(source: &str, target: &str) {
    assert_ne!(verdict(source, target), Verdict::Proved);
}
