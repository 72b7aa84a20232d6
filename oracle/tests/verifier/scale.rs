//! Functions so large that a quadratic step or a deep recursion would show.

use crate::{parse, verify};
use phizz_oracle::verifier::{Claims, LoopClaims, LoopId, LoopMember};

const SIZE: usize = 10_000;

fn each(part: impl Fn(usize) -> String) -> String {
    (0..SIZE).map(part).collect()
}

#[test]
fn a_chain_of_cases_into_one_wide_phi() {
    let module = parse(&format!(
        "function @f(%n: i32) -> i32 {{\nentry:\nswitch %n, join{}\n{}join:\n%r: i32 = phi [%n, entry]{}\nreturn kill %r\n}}",
        each(|i| format!(", [{}, b{i}]", SIZE - i)),
        each(|i| format!("b{i}:\n%v{i}: i32 = add %n, 1\nbranch_if 0, join\n")),
        each(|i| format!(", [%v{i}, b{i}]")),
    ));
    assert_eq!(verify(&module, &Claims::default()), Ok(()));
}

#[test]
fn a_deep_loop_nest() {
    let module = parse(&format!(
        "function @f(%c: i1) {{\nentry:\n{}{}done:\nreturn\n}}",
        each(|i| format!("head{i}:\n")),
        each(|i| format!("latch{i}:\nbranch_if %c, head{}\n", SIZE - 1 - i)),
    ));
    let function = &module.functions[0];

    let depths = (0..SIZE as u32)
        .map(|depth| (depth, true))
        .chain((0..SIZE as u32).rev().map(|depth| (depth, false)));
    let members = function.blocks().skip(1).zip(depths).map(|(block, (depth, is_header))| {
        LoopMember { block, innermost: LoopId(depth), is_header }
    });
    let parents = (0..SIZE as u32).map(|depth| depth.checked_sub(1).map(LoopId)).collect();
    let layout = function.blocks().skip(1).zip(function.blocks());
    let claims = Claims {
        dominators: Some(layout.collect()),
        loops: Some(LoopClaims { parents, members: members.collect() }),
        ..Claims::default()
    };
    assert_eq!(verify(&module, &claims), Ok(()));
}
