//! Loads, stores and stack slots.

use super::{not_proved, proved, refuted};

#[test]
fn stores_change_places_only_if_they_cannot_alias() {
    let stores = |a, b| format!("%r: ptr = ptradd %p, 8\n store {a}\n store {b}\n return 0");
    proved(&stores("%p, %x", "%r, %y"), &stores("%r, %y", "%p, %x"));
    proved(&stores("@v, %x", "@w, %y"), &stores("@w, %y", "@v, %x"));
    not_proved(&stores("%p, %x", "%q, %y"), &stores("%q, %y", "%p, %x"));
    not_proved(&stores("%p, %x", "@w, %y"), &stores("@w, %y", "%p, %x"));
    refuted(&stores("@v, %x", "@v+4, %y align 4"), &stores("@v+4, %y align 4", "@v, %x"));
}

#[test]
fn a_load_does_not_move_over_a_store_that_may_alias() {
    let (load, store) = ("%r: i64 = load %p", "store %q, %x");
    not_proved(&format!("{load}\n {store}\n return %r"), &format!("{store}\n {load}\n return %r"));
    proved("store %p, %x\n %r: i64 = load %p\n return %r", "store %p, %x\n return %x");
}

#[test]
fn a_store_may_be_split() {
    let halves = |offset| {
        format!(
            "%r: ptr = ptradd %p, {offset}\n store %r, %x[32..64]\n store %p, %x[0..32]\n return 0"
        )
    };
    proved("store %p, %x\n return 0", &halves(4));
    refuted("store %p, %x\n return 0", &halves(8));
}

#[test]
fn a_load_is_added_only_where_it_is_plainly_valid() {
    proved("return 0", "%r: i64 = load @v+8\n return 0");
    refuted("return 0", "%r: i64 = load @v+16\n return 0");
    not_proved("return 0", "%r: i64 = load %p\n return 0");
    not_proved("%r: i64 = load %p align 1\n return %r", "%r: i64 = load %p align 8\n return %r");
    let (load, call) = ("%r: i64 = load %p", "call @keep(%p)");
    not_proved(&format!("{load}\n {call}\n return 0"), &format!("{call}\n {load}\n return 0"));
}

#[test]
fn a_slot_is_compared_once_its_address_is_passed_on() {
    let passing = |value| {
        format!("slot0 = size 8 align 8\n store slot0, {value}\n call @keep(slot0)\n return 0")
    };
    proved(&passing("%x"), &passing("%x"));
    refuted(&passing("%x"), &passing("%y"));
    proved(
        "slot0 = size 8 align 8\n store slot0, %x\n call @keep(%p)\n %r: i64 = load slot0\n return %r",
        "call @keep(%p)\n return %x",
    );
}

#[test]
fn a_spill_must_last_until_a_call_returns_for_the_second_time() {
    let calling = |before: &str, between: &str, after: &str| {
        format!(
            "{before}\n %r: i64 = call (i64) -> i64 returns_twice @g(0)\n{between}
            call @keep(%p)\n{after}\n return %z"
        )
    };
    let source = calling("", "%z: i64 = add %x, %r", "");
    let spill = "slot0 = size 8 align 8\n store slot0, %x";
    let reload = "%w: i64 = load slot0\n %z: i64 = add %w, %r";
    proved(&source, &calling(spill, reload, ""));
    let reuse = "%w: i64 = load slot0\n %v: i64 = add %w, %r\n store slot0, %v";
    not_proved(&source, &calling(spill, reuse, "%z: i64 = load slot0"));

    // The store is dead only if the call returns once.
    let storing = |store| calling(spill, &format!("{reload}\n{store}"), "");
    not_proved(&storing("store slot0, %y"), &storing(""));
}

#[test]
fn a_part_of_a_load_may_be_loaded_alone() {
    let source = "%b: i8 = load %p\n %w: i32 = load %p\n %h: i32 = lshr %w, 8\n %n: i8 = trunc %h
        %s: i8 = add %n, %b\n %r: i64 = zext %s\n return %r";
    let target = |offset| {
        format!(
            "%a: ptr = ptradd %p, {offset}\n %n: i8 = load %a\n %b: i8 = load %p
            %s: i8 = add %n, %b\n %r: i64 = zext %s\n return %r"
        )
    };
    proved(source, &target(1));
    refuted(source, &target(2));
}

#[test]
fn an_address_may_be_any_spelling_of_its_sum() {
    let loading = |address: &str| {
        format!("{address}\n %a: ptr = ptradd %p, %o\n %r: i64 = load %a\n return %r")
    };
    let source = loading("%i: i64 = add %x, 1\n %o: i64 = mul %i, 24");
    let by_shifts = |offset| {
        loading(&format!(
            "%d: i64 = shl %x, 1\n %t: i64 = add %d, %x\n %s: i64 = shl %t, 3\n %o: i64 = add %s, {offset}"
        ))
    };
    proved(&source, &by_shifts(24));
    refuted(&source, &by_shifts(16));
}
