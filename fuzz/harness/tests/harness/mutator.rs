//! Mutation and crossover of IR.

use phizz_harness::targets::{Runner, Target, cross_over_seeds, mutate_seed};
use phizz_harness::{CaseFile, Guard, Plan};
use std::collections::BTreeSet;

fn size(text: &str) -> usize {
    CaseFile::parse(text).unwrap().module.functions[0].size()
}

fn check(runner: &mut Runner, text: &str) {
    assert!(!runner.cases(text.as_bytes()).is_empty(), "this is no well-formed case:\n{text}");
    runner.run(text.as_bytes()).unwrap_or_else(|crash| panic!("{crash}"));
}

#[test]
fn mutants_are_well_formed_new_and_compiled_rightly() {
    let mut runner =
        Runner::new(Target::MutateIr, Plan::default(), Guard::DEFAULT_TIMEOUT).unwrap();
    let (mut text, mut seen) = (String::new(), BTreeSet::new());
    for seed in 0..300 {
        text = mutate_seed(if seed % 20 == 0 { b"not IR" } else { text.as_bytes() }, seed);
        check(&mut runner, &text);
        seen.insert(text.clone());
    }
    assert!(seen.len() > 280, "{}", seen.len());
}

#[test]
fn a_child_holds_both_parents() {
    let mut runner =
        Runner::new(Target::MutateIr, Plan::default(), Guard::DEFAULT_TIMEOUT).unwrap();
    let mut children = 0;
    for seed in 0..60 {
        let (host, donor) = (mutate_seed(b"not IR", seed), mutate_seed(b"not IR", seed + 100));
        if let Some(child) = cross_over_seeds(host.as_bytes(), donor.as_bytes(), seed) {
            assert!(size(&child) >= size(&host) + size(&donor));
            check(&mut runner, &child);
            children += 1;
        }
    }
    assert!(children > 50, "{children}");
}

#[test]
fn llvm_ir_is_a_seed() {
    let mutant =
        mutate_seed(b"define i32 @twice(i32 %x) {\n %y = add i32 %x, %x\n ret i32 %y\n}", 1);
    assert!(CaseFile::parse(&mutant).unwrap().module.function("twice").is_some());
}
