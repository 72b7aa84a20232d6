//! The finder reports the shapes that hand-written code has, and no others.

use phizz_harness::shapes::Shape::{self, *};
use phizz_harness::shapes::ShapeFinder;

fn shapes(body: &str) -> Vec<Shape> {
    let text = format!("phizz 1\nfunction @f(%n: i32, %c: i1) -> i32 ssa {{\nentry:\n{body}\n}}");
    let module = phizz_ir::text::parse(&text).unwrap_or_else(|error| panic!("{error:?}"));
    ShapeFinder::default().measure(&module.functions[0]).iter().collect()
}

#[test]
fn straight_code_has_none() {
    assert_eq!(shapes("%m: i32 = add %n, 1\nreturn %m"), []);
}

#[test]
fn a_swap_that_is_read_after_its_loop() {
    let body = "  jump loop
        loop:
          %a: i32 = phi [%n, entry], [%b, loop]
          %b: i32 = phi [1, entry], [%a, loop]
          branch_if %c, loop
        exit:
          return %a";
    let graph = [Loop, SelfLoop, CriticalEdge, FallThrough, SmallJoin];
    let phis = [PhiSwap, LostCopy, PhiReadsPhi, PhiReadsSibling, ConstantPhiInput];
    assert_eq!(shapes(body), [graph, phis].concat());
}

#[test]
fn a_loop_with_two_ways_in() {
    let body = "  branch_if %c, a
          jump b
        a:
          jump b
        b:
          branch_if %c, a
          jump exit
        exit:
          return %n";
    assert_eq!(shapes(body), [Loop, IrreducibleLoop, CriticalEdge, SmallJoin]);
}

#[test]
fn switches_are_told_apart() {
    let with = |cases: &str| {
        let ends: String =
            ["a", "b", "c", "d"].map(|name| format!("{name}:\nreturn %n\n")).concat();
        let found = shapes(&format!("switch %n, a, {cases}\n{ends}"));
        [DenseSwitch, SparseSwitch, BitTestSwitch].map(|shape| found.contains(&shape))
    };
    assert_eq!(with("[-1, b], [0, c], [1, d]"), [true, false, false]);
    assert_eq!(with("[1, b], [100, c], [9000, d]"), [false, true, false]);
    assert_eq!(with("[1, b], [9, b], [20, b], [33, b]"), [false, false, true]);
}
