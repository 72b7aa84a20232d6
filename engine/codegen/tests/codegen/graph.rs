//! The analyses of the graph, and the edits to it.

use crate::support::Compiled;
use phizz_codegen::analysis::{Analyses, AnalysisSet, Frequency};
use phizz_codegen::cfg::branches;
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
