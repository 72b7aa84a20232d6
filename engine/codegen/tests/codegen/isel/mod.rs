//! Instruction selection.

#[cfg(feature = "z3")]
mod proofs;
mod snapshots;

use phizz_codegen::{Context, Level, Pass, Schedule};
use phizz_ir::text::{parse, print_function};
use phizz_oracle::interpreter::Image;
use phizz_oracle::prover::{Prover, Verdict};
use phizz_oracle::verifier::Verifier;

/// The selected code for each function of `text`, without the classes. It is verified, and the
/// prover must not refute that it refines what `isel` was given.
#[track_caller]
fn select(text: &str, level: Level, settings: &[(&str, &str)]) -> String {
    let mut module = parse(text).unwrap_or_else(|error| panic!("{}", error.render("test", text)));
    let mut options = level.options();
    settings.iter().for_each(|(name, value)| options.set(name, value).unwrap());
    let (mut context, mut listing) = (Context::default(), String::new());
    for function in &mut module.functions {
        let symbols = &module.symbols;
        let schedule = Schedule::up_to(function.properties, level, Pass::named("isel").unwrap());
        let mut before = function.clone();
        context.begin(&options);
        for pass in schedule.unwrap().passes() {
            before.clone_from(function);
            context.run(pass, symbols, function).unwrap();
        }
        let code = print_function(symbols, function);
        if let Err(violation) = Verifier::default().verify(symbols, function) {
            panic!("{}\n{code}", violation.message);
        }
        let verdict = Prover::default().prove(&Image::new(symbols), &before, function);
        assert!(!matches!(verdict, Verdict::Refuted(_)), "{code}");
        listing += &code;
    }
    ["target x64\n", " class(gpr)", " class(xmm)", " ssa banked selected"]
        .into_iter()
        .fold(listing, |listing, noise| listing.replace(noise, ""))
}
