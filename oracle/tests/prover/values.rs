//! Undefined bits, poison, `freeze`, division and opaque instructions.

use super::{not_proved, proved, refuted, verdict};
use phizz_oracle::prover::Verdict;

#[test]
fn an_undefined_value_may_become_anything_but_poison() {
    proved("return undef", "return %x");
    proved("return poison", "return undef");
    refuted("return %x", "return undef");
    refuted("return undef", "return poison");
    refuted("%r: i64 = and undef, 0\n return %r", "%r: i64 = and poison, 0\n return %r");
}

#[test]
fn a_phi_with_an_undefined_input_may_share_a_register() {
    let source =
        "entry:\n %c: i1 = icmp.eq %x, 0\n branch_if %c, join\narm:\n %t: i64 = call @g(%y)
        join:\n %r: i64 = phi [undef, entry], [%t, arm]\n return %r";
    let target =
        "%c: i1 = icmp.eq %x, 0\n branch_if %c, join\narm:\n %y = call @g(%y)\njoin:\n return %y";
    proved(source, target);
    refuted(target, source);
}

#[test]
fn two_freezes_need_not_agree() {
    let once = "%a: i64 = freeze undef\n store %p, %a\n return %a";
    proved(once, once);
    not_proved(once, "%a: i64 = freeze undef\n %b: i64 = freeze undef\n store %p, %a\n return %b");
    not_proved(once, "store %p, undef:i64\n return undef");
}

#[test]
fn a_division_may_be_dropped_but_not_added_or_moved_over_an_event() {
    let (divide, call) = ("%d: i64 = udiv %x, %y", "%r: i64 = call @g(%x)");
    proved(&format!("{divide}\n return 0"), "return 0");
    proved("return 0", "%d: i64 = sdiv %x, 3\n return 0");
    refuted("return 0", &format!("{divide}\n return 0"));
    refuted(&format!("{call}\n {divide}\n return %d"), &format!("{divide}\n {call}\n return %d"));
    not_proved(&format!("{divide}\n return 0"), "%d: i64 = sdiv %x, %y\n return 0");
}

#[test]
fn an_expression_can_be_computed_again_after_a_loop() {
    let around = |before, after| {
        format!(
            "entry:\n {before}\nloop:\n %y = call @g(%y)\n %c: i1 = icmp.eq %y, 0\n branch_if %c, loop
            done:\n {after}\n return %e"
        )
    };
    let (steady, changing) = ("%e: i64 = opaque \"ADDI\" %x", "%e: i64 = opaque \"ADDI\" %y");
    proved(&around(steady, ""), &around("", steady));
    assert!(refuted(&around(changing, ""), &around("", changing)).is_abstract);
}

#[test]
fn rewritten_opaque_instructions_are_neither_proved_nor_refuted() {
    let applying = |name| format!("%r: i64 = opaque \"{name}\" %x, %y\n return %r");
    let Verdict::Unknown(unknown) = verdict(&applying("ADD"), &applying("LEA")) else { panic!() };
    assert!(unknown.hangs_on_opaque_code);
}

#[test]
fn a_register_may_be_written_in_parts() {
    let halves = |low, high| {
        format!(
            "undef %r[0..32]: i64 = copy %x[{low}]\n %r[32..64]: i64 = copy %x[{high}]\n return %r"
        )
    };
    proved("return %x", &halves("0..32", "32..64"));
    refuted("return %x", &halves("32..64", "0..32"));
}

/// A shift loses the undefined top bit, and a product does not.
#[test]
fn a_shift_may_stand_for_a_product_but_not_the_other_way_round() {
    let scaling = |step| {
        format!(
            "%n: i63 = trunc %x\n %w: i64 = anyext %n\n %m: i64 = {step}
            %r: i64 = add %m, %y\n return %r"
        )
    };
    proved(&scaling("mul %w, 2"), &scaling("shl %w, 1"));
    refuted(&scaling("shl %w, 1"), &scaling("mul %w, 2"));
}
