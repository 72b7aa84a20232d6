//! The reader of LLVM IR text, against `docs/llvm-ir.md`.

mod bad_input;
mod linking;
mod meaning;
mod strict;

use phizz_llvm::Imported;
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};
use phizz_oracle::verifier::{Verifier, verify_symbols};

const PROGRAMS: &str = include_str!("programs.ll");

/// Reads `text`, and checks that all that is read is well formed.
fn read(text: &str) -> Imported {
    let imported =
        phizz_llvm::read(text).unwrap_or_else(|it| panic!("{}", it.render("test", text)));
    verify_symbols(&imported.module).unwrap();
    for function in &imported.module.functions {
        let verdict = Verifier::default().verify(&imported.module.symbols, function);
        verdict.unwrap_or_else(|violation| panic!("{violation}\n{text}"));
    }
    imported
}

/// The results of a function that is run as a program, or how it ends instead.
fn run(imported: &Imported, name: &str, arguments: &[u128]) -> String {
    let module = &imported.module;
    let (image, input) = (Image::new(&module.symbols), Input::with_arguments(arguments));
    let function = module.function(name).unwrap_or_else(|| panic!("{:?}", imported.skipped));
    let mut trace = Trace::default();
    let job = Job { image: &image, function, input: &input };
    Interpreter::default().run_program(job, &module.functions, 100_000, &mut trace);
    let shown = trace.results().map(|it| it.iter().map(ToString::to_string).collect::<Vec<_>>());
    shown.map_or(trace.ending.to_string(), |results| results.join(" "))
}
