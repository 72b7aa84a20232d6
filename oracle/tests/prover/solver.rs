//! What takes a solver. A build without Z3 must say that it is missing, and never be wrong.

use super::{proved, refuted, verdict};
use phizz_ir::semantics::{Alu, Concrete, compute};
use phizz_ir::{Op, Type, Typing, Width};
use phizz_oracle::prover::Verdict;
use phizz_oracle::prover::smt::{Answer, Formulas, HAS_Z3, Solver};

#[track_caller]
fn with_z3(expected: &str, source: &str, target: &str) -> Verdict {
    let verdict = verdict(source, target);
    match &verdict {
        Verdict::Unknown(unknown) if !HAS_Z3 => {
            assert!(unknown.to_string().contains("`z3` feature"), "{unknown}")
        }
        verdict => assert_eq!(verdict.name(), expected, "{verdict:?}"),
    }
    verdict
}

#[test]
fn a_difference_on_one_input_in_2_to_the_64_is_refuted() {
    let target =
        "%m: i64 = mul %x, 0x9e3779b97f4a7c15\n %s: i64 = lshr %m, 29\n %h: i64 = xor %m, %s
        %c: i1 = icmp.eq %h, 0x123456789abcdef\n %r: i64 = select %c, 0, %x\n return %r";
    if let Verdict::Refuted(found) = with_z3("refuted", "return %x", target) {
        let product = (found.input.arguments[2] as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        assert_eq!(product ^ product >> 29, 0x123_4567_89ab_cdef);
    }
}

#[test]
fn a_rare_difference_is_found_in_memory_and_in_the_results_of_calls() {
    let testing = |result| {
        format!(
            "%a: i64 = call @g(%x)\n %b: i32 = load @v+4\n %w: i64 = zext %b\n %m: i64 = mul %a, 77
            %s: i64 = xor %m, %w\n %c: i1 = icmp.eq %s, 0x7766554433221100\n branch_if %c, rare
            usual:\n return 0\nrare:\n return {result}"
        )
    };
    with_z3("refuted", &testing(1), &testing(2));
}

#[test]
fn a_multiply_may_become_shifts_inside_a_loop() {
    let looping = |step: &str| {
        format!(
            "%n: i64 = copy 0\nloop:\n {step}\n %x = xor %m, %n\n %n = add %n, 1
            %c: i1 = icmp.ult %n, %y\n branch_if %c, loop\ndone:\n return %x"
        )
    };
    let shifts = |by| {
        looping(&format!("%a: i64 = shl %x, {by}\n %b: i64 = shl %x, 1\n %m: i64 = add %a, %b"))
    };
    proved(&looping("%m: i64 = mul %x, 10"), &shifts(3));
    refuted(&looping("%m: i64 = mul %x, 10"), &shifts(2));
}

#[test]
fn a_swap_of_stores_that_may_alias_is_refuted() {
    refuted("store %p, %x\n store %q, %y\n return 0", "store %q, %y\n store %p, %x\n return 0");
}

#[test]
fn a_condition_may_be_split_into_two_branches() {
    let ends = "yes:\n %r: i64 = call @g(%x)\n return %r\nno:\n return 0";
    let tests = "%a: i1 = icmp.ult %x, 10\n %b: i1 = icmp.sgt %y, %x";
    let both = format!("{tests}\n %c: i1 = and %a, %b\n branch_unless %c, no\n{ends}");
    let apart = format!("{tests}\n branch_unless %a, no\nsecond:\n branch_unless %b, no\n{ends}");
    with_z3("proved", &both, &apart);
    with_z3("proved", &apart, &both);
}

#[test]
fn a_value_may_be_kept_in_a_wider_register_round_a_loop() {
    let looping = |ty, start: &str, read: &str| {
        format!(
            "{start}\nloop:\n %v = mul %v, 3\n %v = add %v, 1\n %t: i8 = {read} %v
            %c: i1 = icmp.slt %t, 9\n branch_if %c, loop\ndone:\n %r: i64 = sext %t\n return %r"
        )
        .replace("TYPE", ty)
    };
    let start = "%v: TYPE = trunc %x";
    with_z3("proved", &looping("i8", start, "copy"), &looping("i32", start, "trunc"));
}

/// Z3 must find the very result that the interpreter computes, and no other.
#[test]
fn z3_gives_each_operation_its_meaning() {
    let mut solver = Solver::default();
    let samples = [[0x4020_0000, 0xc0a0_0001, 3], [0x7fc0_0001, 0, 0xff80_0000]];
    for (op, inputs) in
        Op::all().filter(|&op| HAS_Z3 && op != Op::FRem).flat_map(|op| samples.map(|it| (op, it)))
    {
        let types = [Type::I32, Type::F32, Type::I1, Type::I64, Type::F64, Type::I8];
        let fits = |&(ty, from): &(Type, Type)| op.accepts(ty, &vec![from; op.arity()]);
        let mut typings =
            types.into_iter().flat_map(|ty| types[..2].iter().map(move |&from| (ty, from)));
        let Some((ty, from)) = typings.find(fits) else {
            assert!(matches!(op.typing(), Typing::Select | Typing::PtrAdd));
            continue;
        };
        let expected = compute(&mut Concrete, op, ty, from, inputs).bits;
        let mut formulas = Formulas::default();
        let variables = inputs.map(|_| formulas.variable(from.width()));
        let result = compute(&mut formulas, op, ty, from, variables).bits;
        let is_expected = Alu::new(&mut formulas, ty.width()).is(result, expected);
        let mut alu = Alu::new(&mut formulas, Width::BIT);
        let mut is_wrong = alu.not(is_expected);
        for (variable, input) in variables.into_iter().zip(inputs) {
            let is_given = alu.at(from.width()).is(variable, input);
            is_wrong = alu.and(is_wrong, is_given);
        }
        assert_eq!(solver.check(&formulas, is_wrong), Answer::Never, "{op:?} on {inputs:x?}");
    }
}
