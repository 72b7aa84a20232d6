//! One pass behaves alike in a test, a property test, a fuzz target and a campaign.

use phizz_harness::generator::{Choices, Features};
use phizz_harness::{Finding, Kind, Rejection, Tester};
use phizz_ir::{Function, Op, Opcode};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

fn commute(ops: &'static [Op]) -> Tester {
    Tester::pass("commute", move |function: &mut Function| {
        for inst in function.all_insts().collect::<Vec<_>>() {
            if matches!(function.opcode(inst), Opcode::Op(op) if ops.contains(&op)) {
                function.inputs_mut(inst).swap(0, 1);
            }
        }
    })
}

fn finding<T: std::fmt::Debug>(outcome: Result<T, Rejection>) -> Box<Finding> {
    match outcome {
        Err(Rejection::Finding(finding)) => finding,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_right_pass_passes_and_a_wrong_one_comes_back_reduced() {
    assert_eq!(commute(&[Op::Add]).run(300).unwrap().tally.cases, 300);
    let found = finding(commute(&[Op::Sub]).run(300));
    assert_eq!(found.failure.identity.kind, Kind::Miscompile);
    assert!(found.case.function.size() <= 3);
}

#[test]
fn features_keep_out_what_a_pass_cannot_take() {
    let tester = || {
        Tester::pass("integers", |function: &mut Function| {
            assert!(function.vregs().all(|reg| !function.vreg_type(reg).is_float()), "a float");
        })
    };
    tester().features(!Features::FLOATS).run(300).unwrap();
    assert_eq!(finding(tester().run(300)).failure.identity.kind, Kind::Crash);
}

#[test]
fn a_property_test_finds_the_same_mistake() {
    let run = |tester: Tester| {
        let config = Config {
            rng_seed: RngSeed::Fixed(1),
            cases: 50,
            max_shrink_iters: 0,
            failure_persistence: None,
            ..Config::default()
        };
        TestRunner::new(config).run(&prop::collection::vec(any::<u8>(), 0..2000), |bytes| {
            Ok(tester.run_bytes(&bytes)?)
        })
    };
    run(commute(&[Op::Add])).unwrap();
    let Err(TestError::Fail(reason, _)) = run(commute(&[Op::Sub])) else { panic!("it passed") };
    assert!(reason.message().contains("miscompile in commute"), "{reason}");
}

#[test]
fn a_finding_from_bytes_is_saved_and_replays_until_it_is_fixed() {
    let folder = tempfile::tempdir().unwrap();
    let (wrong, mut random) = (commute(&[Op::Sub]).save_in(folder.path()), Choices::seeded(0, 0));
    let outcome =
        (0..50).try_for_each(|_| wrong.run_bytes(&[(); 999].map(|()| random.word() as u8)));
    let text = std::fs::read_to_string(finding(outcome).file.unwrap()).unwrap();
    finding(wrong.replay(&text));
    commute(&[Op::Add]).replay(&text).unwrap();
}

#[test]
fn a_test_that_checks_nothing_does_not_pass() {
    let tester = commute(&[]);
    let other = "!subject other\nfunction @f() {\n  return\n}";
    assert!(matches!(tester.replay(other), Err(Rejection::Problem(_))));
    assert!(matches!(tester.replay("nonsense"), Err(Rejection::Problem(_))));
    assert!(matches!(tester.passes(["missing"]).run(1), Err(Rejection::Problem(_))));
}

#[test]
fn a_fuzzers_first_short_inputs_are_whole_cases() {
    let wrong = commute(&[Op::Sub]);
    finding((0..10).try_for_each(|byte| wrong.run_bytes(&[byte])));
}
