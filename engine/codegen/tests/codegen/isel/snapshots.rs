//! The code that is selected for the shapes that matter. `INSTA_UPDATE=always` rewrites it.

use super::select;
use insta::assert_snapshot;
use phizz_codegen::Level::{O0, O2};

const FOLDS: &str = "
function @operand(%p: ptr, %x: i32) -> i32 {
  %v: i32 = load %p
  %sum = add %v, %x
  return %sum
}
function @update(%p: ptr, %q: ptr) -> i64 {
  %v: i64 = load %p
  %other: i64 = load %q
  %next = add %v, 5
  store %p, %next
  return %other
}
function @compare(%p: ptr) -> i32 {
  %v: i8 = load %p
  %is_space = icmp.eq %v, 32
  branch_if %is_space, yes
no:
  return 0
yes:
  return 1
}
function @extension(%p: ptr) -> i64 {
  %v: i16 = load %p
  %wide: i64 = sext %v
  return %wide
}";

const REFUSALS: &str = "
function @cycle(%p: ptr, %q: ptr) -> i32 {
  %first: i32 = load %p
  store %q, 0:i32
  %second: i32 = load %p
  %difference = sub %second, %first
  return %difference
}
function @two_users(%p: ptr, %x: i32) -> (i32, i32) {
  %v: i32 = load %p
  %sum = add %x, %v
  return %sum, %v
}
function @user_hidden_in_an_address(%p: ptr, %base: ptr) -> (ptr, i8) {
  %offset: i64 = load %p
  %element = ptradd %base, %offset
  %byte: i8 = load %element
  return %element, %byte
}
function @update_across_a_store(%p: ptr, %q: ptr) {
  %v: i32 = load %p
  store %q, 0:i32
  %next = add %v, 1
  store %p, %next
  return
}";

#[test]
fn folded_loads() {
    assert_snapshot!(select(FOLDS, O2, &[]));
}

#[test]
fn folded_loads_fast() {
    assert_snapshot!(select(FOLDS, O0, &[]));
}

#[test]
fn refused_folds() {
    assert_snapshot!(select(REFUSALS, O2, &[]));
}

#[test]
fn refused_folds_fast() {
    assert_snapshot!(select(REFUSALS, O0, &[]));
}

#[test]
fn addressing_modes() {
    let text = "
        variable @table size 64 dso_local
        function @modes(%p: ptr, %i: i64) -> (ptr, i64) {
          slot0 = size 64 align 8
          %field = ptradd %p, 24
          store %field, 1:i32
          %byte = ptradd %p, %i
          store %byte, 2:i8
          %next = add %i, 3
          %scaled = mul %next, 8
          %element = ptradd %p, %scaled
          store %element, 3:i64
          %small = and %i, 7
          %offset = shl %small, 2
          %local = ptradd slot0+8, %offset
          store %local, 4:i32
          %global = ptradd @table, 16
          store %global, 5:i16
          %far = ptradd %p, 0x100000000
          store %far, 6:i8
          %times_nine = mul %i, 9
          return %element, %times_nine
        }";
    assert_snapshot!(select(text, O2, &[]));
}

#[test]
fn jump_table() {
    let text = "
        function @f(%n: i32) -> i32 {
          switch %n, other, [1, a], [2, b], [3, c], [4, d], [6, e]
        a: return 10
        b: return 20
        c: return 30
        d: return 40
        e: return 60
        other: return 0
        }";
    assert_snapshot!(select(text, O2, &[]));
}

#[test]
fn bit_tests() {
    let text = "
        function @is_space(%c: i8) -> i32 {
          switch %c, no, [9, yes], [11, yes], [13, yes], [32, yes], [48, yes]
        yes: return 1
        no: return 0
        }";
    assert_snapshot!(select(text, O2, &[]));
}

#[test]
fn select_expanded_before_a_phi() {
    let text = "
        function @f(%n: i32, %x: f64, %y: f64) -> f64 {
        entry:
          %is_zero = icmp.eq %n, 0
          branch_if %is_zero, join
        choose:
          %is_small = icmp.slt %n, 10
          %chosen = select %is_small, %x, %y
        join:
          %result = phi [1.0, entry], [%chosen, choose]
          return %result
        }";
    assert_snapshot!(select(text, O2, &[]));
}

#[test]
fn stack_protector() {
    let text = "
        declare @fill(ptr) -> i32
        function @f() -> i32 stack_protector {
          slot0 = size 64
          %count = call @fill(slot0)
          return %count
        }";
    assert_snapshot!(select(text, O2, &[]));
}

#[test]
fn masks_and_known_bits() {
    let text = "
        function @narrowed_mask(%x: i32) -> i32 {
          %even = shl %x, 1
          %byte = and %even, 255
          return %byte
        }
        function @through_a_phi(%c: i1, %x: i8) -> i32 {
        entry:
          %wide: i32 = zext %x
          branch_if %c, join
        other:
        join:
          %merged = phi [%wide, entry], [7, other]
          %byte = and %merged, 255
          return %byte
        }";
    assert_snapshot!(select(text, O2, &[]));
}

#[test]
fn calls() {
    let text = "
        declare @many(i64, i64, i64, i64, i64, i64, i32, f64, ptr byval(24, 8)) -> (i64, f32)
        declare @personality(...) -> i32
        function @f(%out: ptr sret, %x: i64, %y: f64) -> i64 personality @personality {
          %narrow: i32 = trunc %x
          %for_pad = add %x, 1
          %a, %b = call @many(%x, 1, 2, 3, 4, 5, %narrow, %y, %out) unwind pad
          store %out, %b
          return %a
        pad:
          %exception, %selector = landing_pad cleanup
          store %out, %for_pad
          resume %exception, %selector
        }";
    assert_snapshot!(select(text, O2, &[]));
}

#[test]
fn debug_markers_follow_their_values() {
    let text = "
        function @f(%p: ptr, %x: i32) -> i32 {
          %v: i32 = load %p
          debug var0 %v
          %sum = add %x, %v
          %same = or %sum, 0
          debug var1 %same
          %zero = xor %x, %x
          debug var2 %zero
          %result = sub %same, %zero
          return %result
        }";
    assert_snapshot!(select(text, O2, &[]));
}

#[test]
fn pressure_reorders_the_schedule() {
    let text = "
        function @f(%x: i32) -> i32 {
          %a = mul %x, 11
          %b = mul %x, 13
          %c = mul %x, 19
          %d = mul %x, 23
          %ab = xor %a, %b
          %abc = xor %ab, %c
          %abcd = xor %abc, %d
          return %abcd
        }";
    assert_snapshot!(select(text, O2, &[]) + &select(text, O2, &[("isel-pressure", "1")]));
}
