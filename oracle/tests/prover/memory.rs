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
