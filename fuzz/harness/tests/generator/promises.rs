//! Every case is well formed, ends and is defined, whatever the choices and the inputs.

use crate::for_each_case;
use phizz_harness::generator::{Choices, Features, Generated, Generator, Settings, constrain};
use phizz_harness::shapes::{Shape, ShapeFinder};
use phizz_ir::{Constraint, Opcode, OperandKind, target, text};
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};
use phizz_oracle::verifier::{Verifier, verify_symbols};

#[derive(Default)]
struct Judge {
    verifier: Verifier,
    interpreter: Interpreter,
    trace: Trace,
}

impl Judge {
    fn check(&mut self, Generated { module, inputs }: &Generated) {
        let function = &module.functions[0];
        let verdict = self.verifier.verify(&module.symbols, function).and(verify_symbols(module));
        if let Err(violation) = verdict {
            panic!("{violation:?} in\n{}", text::print_module(module));
        }
        let image = Image::new(&module.symbols);
        // Inputs that nobody planned: a tape of ones, and one of random bits.
        let ones = Input::with_arguments(vec![u128::MAX; function.signature().params.len()]);
        for input in inputs.iter().chain([&ones, &Input::default()]) {
            let job = Job { image: &image, function, input };
            self.interpreter.run_source(job, 100_000_000, &mut self.trace, &mut ());
            assert!(
                self.trace.is_fully_defined(),
                "on {input:?} it {} at {:?}:\n{}",
                self.trace.ending,
                self.trace.last_inst.map(|inst| (function.block_of(inst), function.opcode(inst))),
                text::print_module(module),
            );
        }
    }
}

#[test]
fn cases_of_every_size_are_sound() {
    let mut judge = Judge::default();
    for (size, count) in [(3, 500), (20, 2000), (100, 4000), (1000, 100), (20_000, 2)] {
        let settings = Settings { size, ..Settings::default() };
        for_each_case(size as u64, count, settings, |case| judge.check(case));
    }
}

#[test]
fn cases_are_sound_without_any_one_feature() {
    let mut judge = Judge::default();
    for feature in Features::all() {
        let settings = Settings { size: 60, features: !feature };
        for_each_case(feature.bits(), 20, settings, |case| judge.check(case));
    }
}

#[test]
fn any_bytes_make_a_sound_case() {
    let (mut judge, mut generator) = (Judge::default(), Generator::default());
    for case in 0..1000 {
        let mut random = Choices::seeded(7, case);
        let (length, mask) = (random.below(1500), random.pick(&[0xff, 0xff, 0x81, 0x0f, 0]));
        let flip = random.pick(&[0, 0xff]);
        let bytes: Vec<u8> = (0..length).map(|_| (random.word() as u8 & mask) ^ flip).collect();
        judge.check(&generator.generate(&mut Choices::from_bytes(&bytes), &Settings::default()));
    }
}

#[test]
fn a_case_does_not_depend_on_the_ones_before() {
    let mut number = 0;
    for_each_case(3, 200, Settings::default(), |reused| {
        let mut choices = Choices::seeded(3, number);
        let fresh = Generator::default().generate(&mut choices, &Settings::default());
        assert_eq!(text::print_module(&fresh.module), text::print_module(&reused.module));
        assert_eq!(fresh.inputs, reused.inputs);
        number += 1;
    });
}

#[test]
fn no_features_leave_plain_acyclic_integer_code() {
    for_each_case(4, 300, Settings { size: 100, features: Features::empty() }, |case| {
        let function = &case.module.functions[0];
        for opcode in function.all_insts().map(|inst| function.opcode(inst)) {
            use Opcode::*;
            let is_plain =
                matches!(opcode, Params | Phi | Copy | Op(_) | Jump | Branch(_) | Return);
            assert!(is_plain, "{opcode:?}");
        }
        for ty in function.vregs().map(|reg| function.vreg_type(reg)) {
            assert!(ty.is_int() && matches!(ty.bits(), 1 | 8 | 16 | 32 | 64), "{ty}");
        }
        let shapes = ShapeFinder::default().measure(function);
        assert!(!shapes.contains(Shape::Loop));
    });
}

#[test]
fn constrained_cases_are_sound() {
    let (mut judge, mut choices) = (Judge::default(), Choices::seeded(0, 0));
    let (mut fixed, mut clobbers) = (0, 0);
    for_each_case(6, 1000, Settings::default(), |case| {
        let mut case = case.clone();
        let function = &mut case.module.functions[0];
        constrain(function, &target::generic(), Features::all(), &mut choices);
        for operand in function.all_insts().flat_map(|inst| function.operands(inst)) {
            fixed += usize::from(matches!(operand.constraint, Constraint::Fixed(_)));
            clobbers += usize::from(matches!(operand.kind, OperandKind::Clobbers(_)));
        }
        judge.check(&case);
    });
    assert!(fixed > 200 && clobbers > 50, "{fixed} fixed operands and {clobbers} clobbers");
}
