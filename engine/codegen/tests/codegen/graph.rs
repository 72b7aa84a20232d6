//! The analyses of the graph, and the edits to it.

use crate::support::Compiled;
use phizz_codegen::analysis::{Analyses, AnalysisSet, Frequency};
use phizz_codegen::cfg::{Edge, branches};
use phizz_codegen::{OPTIONS, Options};
use phizz_ir::Opcode;

#[test]
fn every_sample_of_every_option_is_valid() {
    for option in OPTIONS {
        for sample in option.samples {
            assert_eq!(Options::default().set(option.name, sample), Ok(()));
        }
    }
}

#[test]
fn a_loop_runs_often_and_hands_on_what_entered_it() {
    let text = "function @f(%c: i1) {
        entry: jump head
        head: branch_if %c, done
        body: branch_if %c, never
        latch: jump head
        never: unreachable
        done: return
        }";
    let mut compiled = Compiled::new(text, &[], &[]);
    let (function, mut analyses) = (compiled.function(), Analyses::default());
    analyses.require(function, AnalysisSet::FREQUENCIES);
    let all: Vec<_> = function.blocks().map(|block| analyses.frequencies.block(block)).collect();
    let [entry, head, _, _, never, done] = all[..] else { panic!("there are six blocks") };
    assert_eq!((entry, head.relative()), (Frequency::ENTRY, 8.0));
    assert!(done.relative() > 0.99 && never.relative() < 0.01, "{all:?}");
}

#[test]
fn inverting_a_branch_twice_gives_it_back() {
    let text = "function @f(%c: i1) {
        entry: branch_if %c, far
        near: return
        far: trap
          unreachable
        }";
    let mut compiled = Compiled::new(text, &[], &[]);
    let invert = |compiled: &mut Compiled| {
        let function = compiled.function();
        let entry = function.entry();
        let analysed = branches::analyse(function, entry).unwrap();
        assert!(branches::invert(function, entry, analysed));
        compiled.listing()
    };
    let original = compiled.listing();
    assert!(invert(&mut compiled).contains("branch_unless %c, near\n  jump far"));
    assert_eq!(invert(&mut compiled), original);
}

#[test]
fn parallel_edges_share_a_block_and_some_edges_are_refused() {
    let text = "function @f(%n: i32, %p: ptr) -> i32 {
        entry: switch %n, other, [1, join], [2, join]
        other: indirect_jump %p, join, last
        last: address_taken
          jump join
        join: address_taken
          %r = phi [1, entry], [1, entry], [2, other], [%n, last]
          return %r
        }";
    let mut compiled = Compiled::new(text, &["split-edges"], &[]);
    assert_eq!(compiled.counter("cfg.refused-indirect-jump"), 1);
    insta::assert_snapshot!(compiled.listing());
}

const DIAMOND: &str = "
    entry: branch_if %c, right
    left: %l = add %a, 1
      jump tail
    right: %r = add %a, 2
      jump tail
    tail: %v = phi [%l, left], [%r, right]
      %w = mul %v, %v
      jump join";

#[test]
fn a_duplicated_value_gets_one_phi_however_far_it_is_used() {
    let text = format!(
        "function @f(%c: i1, %a: i32) -> i32 {{ {DIAMOND}
        join: branch_if %c, two
        one: branch_if %c, two
        two: branch_if %c, one
        done: return %w
        }}"
    );
    let compiled = Compiled::new(&text, &["tail-dup"], &[]);
    assert_eq!(compiled.count_of(Opcode::Phi), 1);
    insta::assert_snapshot!(compiled.listing());
}

#[test]
fn an_existing_phi_with_the_same_inputs_is_reused() {
    let text = format!(
        "function @f(%c: i1, %a: i32) -> i32 {{ {DIAMOND}
        join: %same = phi [%w, tail]
          %sum = add %same, %w
          return %sum
        }}"
    );
    let mut compiled = Compiled::new(&text, &["tail-dup"], &[]);
    assert_eq!(compiled.counter("cfg.ssa-phi-reused"), 1);
    assert_eq!(compiled.count_of(Opcode::Phi), 1);
}

/// Two nests of this depth, side by side in a third.
fn forked_nest(depth: usize) -> String {
    let heads = |nest| (0..depth).map(|i| format!("{nest}{i}: assume %c\n")).collect::<String>();
    let latch = |nest, i| format!("{nest}{i}.latch: branch_if %c, {nest}{i}\n");
    let latches = |nest| (0..depth).rev().map(|i| latch(nest, i)).collect::<String>();
    let inner = ["a", "b"].map(|nest| heads(nest) + &latches(nest)).concat();
    format!("function @f(%c: i1) {{\nentry:\n{}{inner}{}done: return\n}}", heads("o"), latches("o"))
}

#[test]
fn leaps_through_a_deep_nest_agree_with_single_steps() {
    let mut compiled = Compiled::new(&forked_nest(20), &[], &[]);
    let (function, mut analyses) = (compiled.function(), Analyses::default());
    analyses.require(function, AnalysisSet::LOOPS);
    let loops = &analyses.loops;
    let around = |block| -> Vec<_> {
        std::iter::successors(loops.innermost(block), |&inner| loops.parent(inner)).collect()
    };
    assert_eq!(function.blocks().map(|block| loops.depth(block)).max(), Some(40));
    for (from, to) in function.blocks().flat_map(|a| function.blocks().map(move |b| (a, b))) {
        let (shared, left): (Vec<_>, Vec<_>) =
            around(from).into_iter().partition(|own| around(to).contains(own));
        assert_eq!(loops.common(Edge { from, to }), shared.first().copied());
        assert_eq!(loops.left_by(Edge { from, to }), left.last().copied());
    }
}

#[test]
fn past_the_limit_on_liveness_the_fast_allocator_takes_over() {
    let passes = ["phi-elim", "two-address", "regalloc"];
    for (limit, expected) in [("0", 1), ("1", 0)] {
        let mut compiled = Compiled::new(&forked_nest(2), &passes, &[("live-limit", limit)]);
        assert_eq!(compiled.counter("regalloc.too-live"), expected);
        assert_eq!(compiled.counter("regalloc.fast-spill"), expected);
    }
}
