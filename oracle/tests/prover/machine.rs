//! Physical registers, clobbers, spill slots and target instructions.

use super::{SYMBOLS, verdict_on};

const SOURCE: &str = "function @source(%x: i64, %y: i64) -> i64 not_ssa {
    bb0:\n jump loop\nloop:\n %x = call @g(%x)\n %c: i1 = icmp.ult %x, %y\n branch_if %c, loop
    done:\n return %y\n}";

fn allocated(before: &str, after: &str) -> &'static str {
    let target = format!(
        "target toy\nfunction @target($r0, $r1) -> i64 not_ssa {{
        slot0 = size 8 align 8 spill\n slot1 = size 8 align 8 spill
        bb0: live_in($r0, $r1)\n {before}\nloop: live_in($r0)\n $r0 = call @g($r0) clobbers(call)\n {after}
        $r2: i1 = icmp.ult $r0, $r1\n branch_if $r2: i1, loop\ndone: live_in($r1)\n return $r1\n}}"
    );
    verdict_on(&format!("{SYMBOLS}{SOURCE}\n{target}")).name()
}

#[test]
fn a_value_is_followed_through_its_spill_slot() {
    assert_eq!(allocated("store slot0, $r1", "$r1 = load slot0"), "proved");
    assert_eq!(allocated("store slot0, $r1", "$r1 = load slot1"), "refuted");
    assert_eq!(allocated("store slot0, $r1: i32", "$r1 = load slot0"), "refuted");
    assert_eq!(allocated("store slot0, $r1", "$r1 = load slot0\n store slot0, $r0"), "refuted");
}

#[test]
fn a_trap_is_kept_where_it_was() {
    let dividing = |name, first, second| {
        format!(
            "function @{name}(%p: ptr class(gpr), %x: i64 class(gpr)) -> i64 {{\n{first}\n{second}\n return %x\n}}\n"
        )
    };
    let (divide, store) = ("%q: i64 class(low) = toy.div %x, %x", "toy.store %p, %x");
    let verdict = |first, second| {
        let source = dividing("source", divide, store);
        verdict_on(&format!("target toy\n{source}{}", dividing("target", first, second))).name()
    };
    assert_eq!(verdict(divide, store), "proved");
    assert_eq!(verdict(store, divide), "refuted");
    assert_eq!(verdict("", store), "refuted");
}
