//! The code that comes of switches and of mixed banks.

use crate::support::Compiled;
use phizz_codegen::passes::regbank::weighted_cost;

const SELECT: [&str; 4] = ["legalize", "lower-switch", "regbank", "isel"];

fn switch(cases: &str) -> String {
    format!(
        "function @f(%n: i32) -> i32 {{
        entry: switch %n, join, {cases}
        a: jump join
        b: jump join
        c: jump join
        d: jump join
        join: %r: i32 = phi [0, entry], [1, a], [2, b], [3, c], [4, d]
          return %r
        }}"
    )
}

#[test]
fn dense_cases_make_a_jump_table() {
    let compiled = Compiled::new(&switch("[10, a], [11, b], [13, c], [14, d]"), &SELECT, &[]);
    insta::assert_snapshot!(compiled.listing());
}

#[test]
fn nearby_cases_with_few_targets_make_bit_tests() {
    let text = switch("[1, a], [9, a], [33, a], [5, b], [47, b]");
    insta::assert_snapshot!(Compiled::new(&text, &SELECT, &[]).listing());
}

#[test]
fn bit_tests_that_cover_their_range_omit_the_last() {
    let text = switch("[1, a], [2, b], [3, a], [4, b], [5, a]");
    let mut compiled = Compiled::new(&text, &["lower-switch"], &[]);
    assert_eq!(compiled.counter("lower-switch.last-bit-test-omitted"), 1);
}

#[test]
fn sparse_cases_make_a_balanced_tree() {
    let text = switch("[-5000, a], [0, b], [900, c], [901, c], [70000, d], [900000, a]");
    insta::assert_snapshot!(Compiled::new(&text, &["lower-switch"], &[]).listing());
}

#[test]
fn two_repairs_of_what_a_branch_defines_share_one_block_on_its_edge() {
    let text = "function @f(%x: f64, %bits: i64) -> f64 {
        entry: %rest = shift_branch_if %bits, loop
        other: %start: i64 = bitcast %x
        loop: %a = phi [%rest, entry], [%start, other], [%next, loop]
          %b = phi [%rest, entry], [%start, other], [%next, loop]
          %fa: f64 = bitcast %a
          %fb: f64 = bitcast %b
          %sum = fadd %fa, %fb
          %next: i64 = bitcast %sum
          %again = fcmp.olt %sum, %x
          branch_if %again, loop
        done: return %sum
        }";
    let mut greedy = Compiled::new(text, &SELECT[..3], &[]);
    assert_eq!(greedy.function().blocks().count(), 5);
    let mut fast = Compiled::new(text, &SELECT[..3], &[("regbank", "fast")]);
    assert!(weighted_cost(greedy.function()) < weighted_cost(fast.function()));
    insta::assert_snapshot!(Compiled::new(text, &SELECT, &[]).listing());
}

#[test]
fn wide_arithmetic_ends_up_in_two_general_registers() {
    let text = "function @f(%a: i64, %b: i64, %p: ptr) {
        %x: i128 = zext %a
        %y: i128 = load %p
        %sum = add %x, %y
        store %p, %sum
        return
        }";
    insta::assert_snapshot!(Compiled::new(text, &SELECT[..3], &[]).listing());
}

#[test]
fn a_branch_that_defines_a_physical_register_is_repaired_on_every_edge() {
    let text = "target x64
        function @f(%bits: i64) -> i64 {
        entry: $xmm0: i64 = shift_branch_if %bits, odd
        even: live_in($xmm0)
          return $xmm0: i64
        odd: live_in($xmm0)
          return $xmm0: i64
        }";
    let compiled = Compiled::new(text, &["regbank"], &[]);
    assert_eq!(compiled.count_of(phizz_ir::Opcode::Copy), 2);
}
