//! The fuzz targets as seeded properties.

use phizz_harness::targets::{Runner, Target, mutate_seed};
use phizz_harness::{Guard, Plan};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::cell::RefCell;

/// The runner reduces a failure as IR, so proptest need not shrink the bytes.
fn holds(target: Target, inputs: impl Strategy<Value = Vec<u8>>) {
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    };
    let runner =
        RefCell::new(Runner::new(target, Plan::default(), Guard::DEFAULT_TIMEOUT).unwrap());
    let property = |bytes: Vec<u8>| {
        runner.borrow_mut().run(&bytes).map_err(|crash| TestCaseError::fail(crash.to_string()))
    };
    TestRunner::new(config).run(&inputs, property).unwrap_or_else(|error| panic!("{error}"));
}

fn any_bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..2048)
}

/// One of `texts`, with a few runs of its bytes written over others.
fn damaged(texts: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<u8>> {
    (texts, vec(any::<(Index, Index, u8)>(), 0..4)).prop_map(|(text, damage)| {
        damage.iter().fold(text.into_bytes(), |mut bytes, (from, to, length)| {
            let (from, to) = (from.index(bytes.len()), to.index(bytes.len()));
            let length = usize::from(length % 12).min(bytes.len() - from.max(to));
            bytes.copy_within(from..from + length, to);
            bytes
        })
    })
}

fn case_files() -> impl Strategy<Value = String> {
    any::<u64>().prop_map(|seed| mutate_seed(b"not IR", seed))
}

#[test]
fn pipelines() {
    holds(Target::Pipeline, any_bytes());
}

#[test]
fn each_pass() {
    holds(Target::EachPass, any_bytes());
}

#[test]
fn pass_orders() {
    holds(Target::PassOrders, any_bytes());
}

#[test]
fn parallel_copies() {
    holds(Target::ParallelCopies, any_bytes());
}

#[test]
fn round_trips() {
    holds(Target::RoundTrip, any_bytes());
}

#[test]
fn damaged_case_files() {
    holds(Target::ParsePz, damaged(case_files()));
    holds(Target::MutateIr, damaged(case_files()));
}

#[test]
fn damaged_llvm_ir() {
    let as_llvm = |text: String| {
        phizz_llvm::write(&phizz_harness::CaseFile::parse(&text).unwrap().module).ok()
    };
    holds(
        Target::ParseLl,
        damaged(case_files().prop_filter_map("LLVM has no opaque instructions", as_llvm)),
    );
}
