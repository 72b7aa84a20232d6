//! Wrong allocations: finished ones, and assignments that an allocator claims.

use crate::claims::intervals;
use crate::{parse, verify, vreg};
use phizz_oracle::verifier::{Claims, Rule, Violation};

/// The rule that this body breaks, as allocated code on the generic machine.
fn rule_broken_by(body: &str) -> Option<Rule> {
    let header = "target generic\nfunction @f($r0: i32, $r1: i32) -> i32 allocated";
    let module = parse(&format!("{header} {{\n{body}\nreturn $r0: i32\n}}"));
    verify(&module, &Claims::default()).err().map(|violation| violation.rule)
}

/// regalloc2's checker accepts the wrong half of each pair.
#[test]
fn allocations_that_a_checker_of_values_misses_are_rejected() {
    let pairs = [
        (Rule::EmptyRegister, "$r0: i32 = copy $PLACE: i32", "r1", "r2"),
        (
            Rule::RegisterClass,
            "$PLACE: i32 = add $r0: i32, 1\n$r0: i32 = copy $PLACE: i32",
            "r2",
            "f0",
        ),
        (Rule::Tied, "$PLACE: i32 = opaque \"x\" $r1: i32 tied(0)", "r1", "r0"),
        (Rule::EarlyClobber, "early_clobber $PLACE: i32 = opaque \"x\" $r1: i32", "r0", "r1"),
    ];
    for (rule, body, right, wrong) in pairs {
        assert_eq!(rule_broken_by(&body.replace("PLACE", right)), None, "{body}");
        assert_eq!(rule_broken_by(&body.replace("PLACE", wrong)), Some(rule), "{body}");
    }
}

/// The comments give the points.
const VIRTUAL: &str = "
    target generic
    declare @g(i32)
    function @f(%a: i32 class(int), %b: i32 class(int)) -> i32 not_ssa {   ; 10
      $r3: i32 = copy 1                                                     ; 20
      %e: i8 class(int), early_clobber %c: i32 class(int) = asm %b          ; 30
      early_clobber %c = asm %c tied(0)                                     ; 40
      call @g($r3: i32) clobbers(call)                                      ; 50
      %d: i32 class(int) = add %a, %c                                       ; 60
      return %d                                                             ; 70
    }";

/// Verifies `VIRTUAL` with `%a` to `%d` in these registers.
fn assigned(registers: &str) -> Result<(), Violation> {
    let module = parse(VIRTUAL);
    let function = &module.functions[0];
    let find = |name| function.machine().registers.iter().find(|(_, info)| info.name == name);
    let pairs = ["a", "b", "c", "d"].into_iter().zip(registers.split(' ')).chain([("e", "r9")]);
    let assignment = pairs.map(|(reg, name)| (vreg(function, reg), find(name).unwrap().0));
    let live_intervals =
        intervals(function, "a 10r-60r; b 10r-30r; c 30e-40e 40e-60r; d 60r-70r; e 30r-30d");
    let (live_intervals, assignment) = (Some(live_intervals), Some(assignment.collect()));
    verify(&module, &Claims { live_intervals, assignment, ..Claims::default() })
}

#[test]
fn a_right_assignment_is_accepted() {
    assert_eq!(assigned("r1 r0 r5 r1"), Ok(()));
    assert_eq!(assigned("r1 r2 r5 r3"), Ok(()));
}

pub fn broken() -> Vec<(Violation, &'static str)> {
    let cases = [
        ("r1 r0 r5", "assignment: %d is live, but has no register"),
        ("r1 r0 r5 f0", "assignment: %d is given $f0, which is not in its class"),
        ("r1 r0 r1 r0", "interference: %a and %c are both live in $r1"),
        ("r1 r5 r5 r0", "interference: %b and %c are both live in $r5"),
        ("r2 r0 r5 r0", "interference: %a is live in $r2, which is needed or destroyed here"),
        ("r1 r3 r5 r0", "interference: %b is live in $r3, which is needed or destroyed here"),
        ("r1 r0 r3 r0", "interference: %c is live in $r3, which is needed or destroyed here"),
    ];
    cases.map(|(registers, message)| (assigned(registers).unwrap_err(), message)).into()
}
