//! The passes that exist to make better code do so on generated cases.

use phizz_codegen::passes::regbank::weighted_cost;
use phizz_codegen::{Context, Options, Pass};
use phizz_harness::generator::{Choices, Generator, Settings};
use phizz_ir::{Function, Home, Opcode};
use phizz_x64::registers::FLOAT;
use std::cmp::Ordering::{Greater, Less};

/// `measure` of what `passes` make of each of the first few hundred cases.
fn each<T>(passes: &[&str], option: (&str, &str), measure: impl Fn(&Function) -> T) -> Vec<T> {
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
    (0..500).map(measure_case).collect()
}

#[test]
fn greedy_banks_cost_less_than_fast_ones() {
    let cost = |function: &Function| weighted_cost(function).relative();
    let passes = ["legalize", "lower-switch", "regbank"];
    let [greedy, fast] = ["greedy", "fast"].map(|mode| each(&passes, ("regbank", mode), cost));
    let mixes_banks = each(&passes, ("regbank", "fast"), |function| {
        function.vregs().any(|reg| function.home(reg) == Home::Bank(FLOAT))
    });
    // Each case counts alike. In a sum, the one with the deepest loops would outweigh all others.
    let ratios: Vec<f32> = (0..fast.len())
        .filter(|&case| mixes_banks[case])
        .map(|case| greedy[case] / fast[case])
        .collect();
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f32>() / ratios.len() as f32).exp();
    let [better, worse] = [Less, Greater]
        .map(|way| ratios.iter().filter(|ratio| ratio.total_cmp(&1.0) == way).count());
    println!(
        "greedy costs {mean:.3} of fast: less in {better} of {} cases, more in {worse}",
        ratios.len()
    );
    assert!(mean < 0.98 && better > 4 * worse);
}

#[test]
fn strong_phi_elim_leaves_clearly_fewer_copies() {
    let copies = |function: &Function| {
        function.all_insts().filter(|&inst| function.opcode(inst) == Opcode::Copy).count() as f32
    };
    let [strong, plain] = ["strong-phi-elim", "phi-elim"]
        .map(|pass| each(&[pass], ("phi-split", "auto"), copies).iter().sum::<f32>());
    println!("strong-phi-elim leaves {:.3} of the copies", strong / plain);
    assert!(strong < 0.75 * plain);
}
