//! What a finding says of itself.

use phizz_harness::{Finding, Rejection, Tester};
use phizz_ir::{Builder, Function, Op, Opcode, Position, Type};

type Pass = fn(&mut Function);

const SWAP: &str = "!input 1
function @f(%tape: i8) -> i32 {
entry:
loop:
  %a: i32 = phi [1, entry], [%b, loop]
  %b: i32 = phi [2, entry], [%a, loop]
  %t = phi [%tape, entry], [%rest, loop]
  %d = sub %a, %b
  %rest = shift_branch_if %t, loop
done:
  %r = mul %d, 10
  return %r
}";

fn finding(text: &str, pass: Pass) -> (Tester, Box<Finding>) {
    let tester = Tester::pass("mine", pass);
    match tester.replay(text) {
        Err(Rejection::Finding(finding)) => (tester, finding),
        other => panic!("{other:?}"),
    }
}

fn commute(function: &mut Function) {
    let is_sub = |&inst: &_| function.opcode(inst) == Opcode::Op(Op::Sub);
    let sub = function.all_insts().find(is_sub).unwrap();
    function.inputs_mut(sub).swap(0, 1);
}

#[test]
fn the_diff_marks_the_first_wrong_value_and_where_it_shows() {
    let text = finding(SWAP, commute).1.to_string();
    for line in [
        "-   %d: i32 = sub %a, %b",
        "+   %d: i32 = sub %b, %a    <- first wrong value: %d is 1, and should be -1",
        "    return %r    <- it shows here",
    ] {
        assert!(text.lines().any(|found| found == line), "`{line}` is not in:\n{text}");
    }
}

#[test]
fn a_value_that_is_right_at_first_is_marked_on_the_trip_where_it_goes_wrong() {
    let (_, found) = finding(SWAP, |function| {
        let b = function.all_insts().nth(2).unwrap();
        function.inputs_mut(b)[2] = function.defs(b)[0];
    });
    assert!(found.to_string().contains("%b is 2, and should be 1"), "{found}");
}

#[test]
fn a_long_function_is_shown_around_the_finding() {
    let padding = |name: char| {
        (0..300).map(|at| format!("  %{name}{at} = add %n, {at}\n")).collect::<String>()
    };
    let text = format!(
        "function @f(%n: i32) -> i32 {{\n{}  %d = sub %n, 7\n{}  return %d\n}}",
        padding('x'),
        padding('y')
    );
    let shown = finding(&text, commute).1.to_string();
    assert!(shown.lines().count() < 100 && shown.contains("first wrong value: %d"), "{shown}");
}

#[test]
fn malformed_output_and_a_panic_get_a_page_too() {
    let passes: [(Pass, &str); 4] = [
        (|function| function.remove_block(function.last_block().unwrap()), "broken rule"),
        (
            |function| {
                function
                    .blocks()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|block| function.remove_block(block))
            },
            "broken rule",
        ),
        (
            |function| _ = function.insert(Position::End(function.entry()), Opcode::Phi, &[], &[]),
            "broken rule",
        ),
        (|_| panic!("<oops>"), "&lt;oops&gt;"),
    ];
    for (pass, words) in passes {
        let (tester, found) = finding(SWAP, pass);
        assert!(tester.campaign.page(&found).contains(words), "{found}");
        assert!(found.to_string().contains("--- before mine"));
    }
}

#[test]
fn a_wrong_value_from_a_new_copy_is_blamed_on_the_copy() {
    let (_, found) = finding(SWAP, |function| {
        let last = function.all_insts().last().unwrap();
        let seven = function.bits(Type::I32, 7);
        let copy =
            Builder::at(function, Position::Before(last)).value(Opcode::Copy, Type::I32, &[seven]);
        function.inputs_mut(last)[0] = copy;
    });
    let text = found.to_string();
    assert!(
        text.contains("= copy 7    <- first wrong value:")
            && text.contains("is 7, and should be 10"),
        "{text}"
    );
}
