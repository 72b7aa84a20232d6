//! The passes that exist to make better code do so on generated cases.

use phizz_codegen::passes::regbank::weighted_cost;
use phizz_codegen::{Context, Options, Pass};
use phizz_harness::generator::{Choices, Generator, Settings};
use phizz_ir::{Function, Opcode};

/// The sum of `measure` over what `passes` make of the first few hundred cases.
fn total(passes: &[&str], option: (&str, &str), measure: impl Fn(&Function) -> f32) -> f32 {
    let (mut generator, mut context) = (Generator::default(), Context::default());
    let mut options = Options::default();
    options.set(option.0, option.1).unwrap();
    let measure_case = |number| {
        let choices = &mut Choices::seeded(0, number);
        let mut module = generator.generate(choices, &Settings::default()).module;
        context.begin(&options);
        for name in passes {
            let pass = Pass::named(name).unwrap();
            context.run(pass, &module.symbols, &mut module.functions[0]).unwrap();
        }
        measure(&module.functions[0])
    };
    (0..500).map(measure_case).sum()
}

#[test]
fn greedy_banks_cost_less_than_fast_ones() {
    let cost = |function: &Function| weighted_cost(function).relative();
    let passes = ["legalize", "lower-switch", "regbank"];
    let [greedy, fast] = ["greedy", "fast"].map(|mode| total(&passes, ("regbank", mode), cost));
    println!("greedy costs {:.3} of fast", greedy / fast);
    assert!(greedy < fast);
}

#[test]
fn strong_phi_elim_leaves_clearly_fewer_copies() {
    let copies = |function: &Function| {
        function.all_insts().filter(|&inst| function.opcode(inst) == Opcode::Copy).count() as f32
    };
    let [strong, plain] =
        ["strong-phi-elim", "phi-elim"].map(|pass| total(&[pass], ("phi-split", "auto"), copies));
    println!("strong-phi-elim leaves {:.3} of the copies", strong / plain);
    assert!(strong < 0.75 * plain);
}
