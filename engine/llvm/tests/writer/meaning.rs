//! What the text means, as our own reader has it.

use crate::{SHAPES, operations, parse, verified};
use phizz_ir::{Function, Module, Opcode};
use phizz_llvm::Architecture::{AArch64, RiscV64, X86_64};
use phizz_llvm::{Dialect, write, write_as};
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};

fn read_back(module: &Module, dialect: Dialect) -> Module {
    let text = write_as(module, dialect).unwrap();
    let imported =
        phizz_llvm::read(&text).unwrap_or_else(|it| panic!("{}", it.render("test", &text)));
    assert_eq!((imported.skipped, imported.omitted), (vec![], vec![]));
    verified(imported.module, &text)
}

fn run(module: &Module, image: &Image<'_>, function: &Function, input: &Input) -> Trace {
    let mut trace = Trace::default();
    Interpreter::default().run_program(
        Job { image, function, input },
        &module.functions,
        10_000,
        &mut trace,
    );
    trace
}

/// Checks that each function of `before` that has a result gives a refinement of it in `after`.
fn assert_refined(before: &Module, after: &Module, inputs: &[Input]) {
    let images = [before, after].map(|module| Image::new(&module.symbols));
    for source in &before.functions {
        let name = before.symbols.name(source.symbol);
        let mut returns = 0;
        for input in inputs {
            let expected = run(before, &images[0], source, input);
            let actual = run(after, &images[1], after.function(name).unwrap(), input);
            let (Some(expected), actual) = (expected.results(), actual.results()) else { continue };
            let is_refined =
                actual.is_some_and(|it| it.iter().zip(expected).all(|(a, b)| a.refines(*b)));
            assert!(is_refined, "@{name} on {input:?}: {expected:?} became {actual:?}");
            returns += 1;
        }
        assert!(returns > 0, "@{name} never returns");
    }
}

#[test]
fn every_shape_means_the_same_in_each_dialect() {
    let module = parse(SHAPES);
    let inputs: Vec<_> = (0..100).map(|n| Input::with_arguments([n / 10, n % 10])).collect();
    for version in [14, 16, 17, 22] {
        for architecture in [X86_64, AArch64, RiscV64] {
            assert_refined(
                &module,
                &read_back(&module, Dialect { version, architecture }),
                &inputs,
            );
        }
    }
}

#[test]
fn every_operation_means_the_same() {
    let module = operations();
    let boundaries =
        [[0, 1], [1, 1], [u128::MAX, 1], [u128::MAX; 2], [1 << 127; 2], [1 << 79, u128::MAX]];
    let invented = (0..8).map(|seed| Input { seed, ..Input::default() });
    let inputs: Vec<_> =
        boundaries.into_iter().map(Input::with_arguments).chain(invented).collect();
    assert_refined(&module, &read_back(&module, Dialect::default()), &inputs);
}

#[test]
fn a_loop_of_phis_gains_no_block_or_copy() {
    let (before, after) = (parse(SHAPES), read_back(&parse(SHAPES), Dialect::default()));
    let shape = |module: &Module, name| {
        let function = module.function(name).unwrap();
        let block = |block| (function.predecessors(block).len(), function.phis(block).count());
        function.blocks().map(block).collect::<Vec<_>>()
    };
    for name in ["swap", "dispatch", "goto"] {
        assert_eq!(shape(&before, name), shape(&after, name), "@{name}");
    }
    assert!(
        write(&before).unwrap().contains("phi i64 [ %b.1, %entry.bb0 ], [ %x.3, %loop.bb1 ]\n")
    );
}

#[test]
fn only_a_shift_that_may_be_too_far_is_frozen() {
    let module = read_back(&parse(SHAPES), Dialect::default());
    let function = module.function("undefined").unwrap();
    assert_eq!(function.all_insts().filter(|&it| function.opcode(it) == Opcode::Freeze).count(), 1);
}

#[test]
fn a_slot_that_is_used_before_it_starts_loses_its_markers() {
    let text = write(&parse(SHAPES)).unwrap();
    let markers =
        |slot| text.lines().filter(|it| it.contains("@llvm.lifetime") && it.contains(slot)).count();
    assert_eq!((markers("%slot0"), markers("%slot1")), (0, 2));
}
