//! Loops, changed graphs, events and termination.

use super::{not_proved, proved, refuted};

const SWAP: &str = "entry:\n jump loop
    loop:\n %a: i64 = phi [%x, entry], [%b, loop]\n %b: i64 = phi [%y, entry], [%a, loop]
    %n: i64 = phi [0, entry], [%m, loop]
    %m: i64 = add %n, 1\n %c: i1 = icmp.ult %m, %x\n branch_if %c, loop\ndone:\n return %a";

fn swap_by(copies: &str) -> String {
    format!(
        "%a: i64 = copy %x\n %b: i64 = copy %y\n %n: i64 = copy 0
        loop:\n %n = add %n, 1\n %c: i1 = icmp.uge %n, %x\n branch_if %c, done
        again:\n {copies}\n jump loop\ndone:\n return %a"
    )
}

#[test]
fn copies_must_act_in_parallel() {
    proved(SWAP, &swap_by("%t: i64 = copy %a\n %a = copy %b\n %b = copy %t"));
    let found = refuted(SWAP, &swap_by("%a = copy %b\n %b = copy %a"));
    assert!(found.difference.expected.starts_with("return") && !found.is_abstract);
    assert!(found.runs.iter().all(|run| run.path.len() > 3 && run.inst.is_some()));
}

#[test]
fn a_rotated_loop_is_proved() {
    proved(
        "%n: i64 = copy 0\nhead:\n %c: i1 = icmp.ult %n, %x\n branch_unless %c, done
        body:\n store %p, %n\n %n = add %n, 1\n jump head\ndone:\n return %n",
        "%n: i64 = copy 0\n %c: i1 = icmp.ult %n, %x\n branch_unless %c, done
        body:\n store %p, %n\n %n = add %n, 1\n %c = icmp.ult %n, %x\n branch_if %c, body
        done:\n return %n",
    );
}

#[test]
fn a_difference_at_the_billionth_iteration_is_not_proved() {
    let counting = |step: &str| {
        format!(
            "%n: i64 = copy 0\n %s: i64 = copy 0\nloop:\n {step}\n %n = add %n, 1
            %c: i1 = icmp.ult %n, %x\n branch_if %c, loop\ndone:\n return %s"
        )
    };
    let late = "%l: i1 = icmp.eq %n, 1000000000\n %d: i64 = select %l, 0, %n\n %s = add %s, %d";
    proved(&counting("%s = add %s, %n"), &counting("%s = add %n, %s"));
    not_proved(&counting("%s = add %s, %n"), &counting(late));
}

#[test]
fn an_added_trap_or_endless_loop_is_not_proved() {
    for ending in ["trap\n unreachable", "jump bad", "unreachable", "branch_if %c, bad\n jump good"]
    {
        let target = format!(
            "%c: i1 = icmp.eq %x, 77\n branch_unless %c, good\nbad:\n {ending}\ngood:\n return %y"
        );
        refuted("return %y", &target);
    }
}

#[test]
fn a_dropped_trap_or_endless_loop_is_not_proved() {
    let guarded = |ending| {
        format!(
            "%c: i1 = icmp.eq %x, 77\n branch_unless %c, good\nbad:\n {ending}\ngood:\n return %y"
        )
    };
    not_proved(&guarded("trap\n unreachable"), "return %y");
    not_proved(&guarded("jump bad"), "return %y");
    proved(&guarded("jump bad"), &guarded("jump bad"));
    proved(&guarded("unreachable"), "return %y");
}

#[test]
fn a_select_may_become_a_branch_and_back() {
    let select =
        "%c: i1 = icmp.slt %x, %y\n %r: i64 = select %c, %x, 5\n %s: i64 = call @g(%r)\n return %s";
    let branch = |sense| {
        format!(
            "%c: i1 = icmp.slt %x, %y\n %r: i64 = copy 5\n branch_{sense} %c, join
            arm:\n %r = copy %x\njoin:\n %s: i64 = call @g(%r)\n return %s"
        )
    };
    proved(select, &branch("unless"));
    proved(&branch("unless"), select);
    refuted(select, &branch("if"));
}

#[test]
fn a_branch_on_an_undefined_value_is_not_a_select() {
    let target = "%c: i1 = implicit_def\n branch_if %c, done\narm:\n jump done\ndone:\n return %x";
    refuted("%c: i1 = implicit_def\n %r: i64 = select %c, %x, %x\n return %r", target);
}

#[test]
fn a_switch_may_become_tests_and_a_table() {
    let ends = "a:\n return 1\nb:\n return 2\nrest:\n return 3";
    let switch = format!("switch %x, rest, [10, a], [11, b], [13, a], [-1000, b]\n{ends}");
    let lowered = |bound| {
        format!(
            "%far: i1 = icmp.eq %x, -1000\n branch_if %far, b
            near:\n %i: i64 = sub %x, 10\n %out: i1 = icmp.ugt %i, {bound}\n branch_if %out, rest
            table:\n jump_table %i, a, b, rest, a\n{ends}"
        )
    };
    proved(&switch, &lowered(3));
    refuted(&switch, &lowered(2));
    not_proved(&switch, &lowered(4));
}

#[test]
fn events_keep_their_order_and_their_values() {
    let calls = |a, b| format!("%r: i64 = call @g({a})\n %s: i64 = call @g({b})\n return %s");
    proved(&calls("%x", "%r"), &calls("%x", "%r"));
    refuted(&calls("%x", "%y"), &calls("%y", "%x"));
    refuted(&calls("%x", "%y"), "%s: i64 = call @g(%y)\n return %s");
    refuted("%r: i64 = load.volatile %p\n return 0", "%r: i64 = load %p\n return 0");
}

#[test]
fn a_value_set_after_a_call_does_not_reach_its_pad() {
    let call = |before, after| {
        format!(
            "%v: i64 = copy 0\n {before}\n %r: i64 = call @g(%x) unwind pad\n {after}\n return %v
            pad:\n %e: ptr, %s: i32 = landing_pad cleanup\n return %v"
        )
    };
    proved(&call("%v = copy %y", ""), &call("%v = copy %y", ""));
    refuted(&call("%v = copy %y", ""), &call("", "%v = copy %y"));
}

#[test]
fn a_table_needs_no_range_check_if_it_has_every_value() {
    let ends = "one:\n return 1\nother:\n return 2";
    let choosing = |mask, jump| format!("%k: i64 = and %x, {mask}\n {jump}\n{ends}");
    let (switch, table) = ("switch %k, other, [1, one]", "jump_table %k, other, one, other, other");
    proved(&choosing(3, switch), &choosing(3, table));
    not_proved(&choosing(7, switch), &choosing(7, table));
}
