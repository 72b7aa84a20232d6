//! Allocation on code that the generator does not write, and the quality of what it leaves.

use crate::support::Compiled;
use phizz_codegen::{Context, Options, Pass};
use phizz_ir::text::{parse, parse_document};
use phizz_ir::{Opcode, target::toy};
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};
use std::fmt::Write;

const GREEDY: &[&str] = &["phi-elim", "two-address", "coalesce", "regalloc"];

/// Runs `passes`, and checks that the result does what the text does.
#[track_caller]
fn compile(text: &str, passes: &[&str], options: &[(&str, &str)]) -> Compiled {
    let source = parse_document(text, &[phizz_x64::target(), toy()]).unwrap().module;
    let mut compiled = Compiled::new(text, passes, options);
    let (image, mut interpreter) = (Image::new(&source.symbols), Interpreter::default());
    let [mut expected, mut actual] = <[Trace; 2]>::default();
    for seed in 0..6 {
        let input = Input { seed, ..Input::default() };
        let job = |function| Job { image: &image, function, input: &input };
        interpreter.run_source(job(&source.functions[0]), 2000, &mut expected, &mut ());
        let output = compiled.function().clone();
        let job = Job { image: &image, function: &output, input: &input };
        if let Err(mismatch) = interpreter.run_target(job, &expected, &mut actual, &mut ()) {
            let actual = mismatch.describe(&image, &expected, &actual).actual;
            panic!("{actual} with {options:?} in\n{}", compiled.listing());
        }
    }
    compiled
}

/// Checks both allocators with every small register file.
#[track_caller]
fn allocate_every_way(text: &str, passes: &[&str]) {
    for allocator in ["greedy", "fast"] {
        for regs in ["1", "2", "3", "4", "16"] {
            compile(text, passes, &[("regalloc", allocator), ("regs", regs)]);
        }
    }
}

/// A loop of toy instructions, whose operands are tied, fixed, early or in a class of two.
fn toy_program(seed: usize) -> String {
    let mut state = seed;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345) % (1 << 31);
        (state >> 12) % bound
    };
    let mut body = String::new();
    for new in 3..24 {
        let [a, b, c] = [(); 3].map(|()| format!("%v{}", below(new)));
        let line = match below(6) {
            0 => format!("%v{new}: i64 = toy.movi {new}"),
            1 => format!("%v{new}: i64, $flags = toy.add {a} tied(0), {b}"),
            2 => format!("%v{new}: i64, $flags = toy.shl {a} tied(0), {b} fixed($r1)"),
            3 => format!("%v{new}: i64 class(low) = toy.div {a}, %three"),
            4 => format!("early_clobber %v{new}: i64 = toy.madd {a}, {b}, {c}"),
            _ => format!("%v{new}: i64 fixed($r0) = call @g({a} fixed($r0)) clobbers(call)"),
        };
        writeln!(body, "{line}\ntoy.store %p, %v{}", below(new + 1)).unwrap();
    }
    format!(
        "declare @g(i64) -> i64\ntarget toy
         function @f(%v0: i64, %v1: i64, %p: ptr) -> i64 {{
         entry: %three: i64 = toy.movi 3
         loop: %v2: i64 = phi [%v0, entry], [%v23, loop]
           %left: i64 = phi [%three, entry], [%next, loop]
           {body}
           %next: i64 = toy.loop %left tied(0), loop
         done: return %v{} fixed($r0)\n}}",
        below(24)
    )
}

#[test]
fn the_toy_machine_is_allocated_with_any_number_of_registers() {
    (0..20).for_each(|seed| allocate_every_way(&toy_program(seed), GREEDY));
}

#[test]
fn any_part_of_a_register_can_be_read_and_written() {
    let text = "function @f(%a: i32, %b: i8) -> i32 not_ssa phi_free {
        %a[8..16] = copy %b
        %a[16..24] = asm %a[0..8] tied(0)
        undef %c[24..32]: i32 = copy %a[16..24]
        %c[0..24] = copy %a[8..32]
        return %c
    }";
    allocate_every_way(text, &["two-address", "regalloc"]);
    allocate_every_way(&text.replace("not_ssa", "not_ssa selected"), &["regalloc"]);
    allocate_every_way(&text.replace("[8..16]", "[3..11]"), &["regalloc"]);
}

#[test]
fn ties_may_cross_and_read_what_they_overwrite() {
    let text = "function @f(%x: i32, %y: i32) -> i32 not_ssa phi_free {
        %x, %y = asm %y tied(0), %x tied(1)
        %x = opaque \"minus\" %y tied(0), %x
        %z: i32 = asm undef %x tied(0)
        return %x
    }";
    allocate_every_way(text, &["two-address", "coalesce", "regalloc"]);
    assert_eq!(compile(text, &["two-address"], &[]).counter("two-address.saved-other-input"), 2);
}

#[test]
fn a_pad_sees_the_values_from_before_its_call() {
    let text = "declare @phizz_throw_if(i1) -> i32
    function @f(%x: i32, %y: i32, %c: i1) -> i32 not_ssa phi_free {
    entry: %x = call @phizz_throw_if(%c) unwind pad
      %y = copy %x
      %sum = add %x, %y
      return %sum
    pad: %e: ptr, %s: i32 = landing_pad cleanup
      %difference = sub %x, %y
      return %difference
    }";
    allocate_every_way(text, &["coalesce", "regalloc"]);
}

#[test]
fn a_register_may_be_read_before_it_is_written() {
    let text = "declare @see(i32)
    function @f(%n: i32) not_ssa phi_free {
    entry:
    loop: %old: i32 = copy %new
      %new: i32 = add %n, 1
      %n = lshr %n, 8
      call @see(%old)
      call @see(%new)
      %again = icmp.ne %n, 0
      branch_if %again, loop
    done: return
    }";
    allocate_every_way(text, &["coalesce", "regalloc"]);
}

#[test]
fn an_instruction_that_cannot_be_satisfied_is_named() {
    let text = "target generic\nfunction @f(%a: i32, %b: i32) phi_free {
        opaque \"both\" %a fixed($r0), %b fixed($r0)
        return
    }";
    let (mut module, mut context) = (parse(text).unwrap(), Context::default());
    context.begin(&Options::default());
    let pass = Pass::named("regalloc").unwrap();
    let error =
        context.run(pass, &module.symbols, &mut module.functions[0]).unwrap_err().to_string();
    assert!(error.contains("\"both\"") && error.contains("do not all fit"), "{error}");
}

#[test]
fn splitting_keeps_reloads_out_of_a_loop() {
    // The loop reads three values, and only two of the five registers outlast the calls around it.
    let text = "declare @g(i32, i32, i32)
    function @f(%a: i32, %b: i32, %c: i32) {
    entry: call @g(0, 0, 0)
    loop: %i = phi [%a, entry], [%next, loop]
      %s = sub %i, %a
      %next = xor %s, %b
      %again = icmp.ugt %next, %c
      branch_if %again, loop
    done: call @g(0, 0, 0)
      call @g(%a, %b, %c)
      return
    }";
    let [with, without] = ["all", "none"].map(|split| {
        compile(text, GREEDY, &[("regs", "5"), ("split", split)])
            .counter("regalloc.weighted-reloads")
    });
    assert!(2 * with < without, "{with} against {without}");
}

#[test]
fn a_constant_is_made_again_rather_than_spilled() {
    let text = "declare @g(i32)
    function @f() { %k: i32 = copy 7\ncall @g(%k)\ncall @g(%k)\nreturn }";
    let slots =
        |on| compile(text, GREEDY, &[("regs", "1"), ("rematerialise", on)]).function().slots.len();
    assert_eq!((slots("true"), slots("false")), (0, 1));
}

const TWO_SPILLS: &str = "declare @g(i64) -> i64\ndeclare @h() FLAGS
    function @f(%a: i32) -> i64 {
      call @h()
      %w: i64 = zext %a
      %b = call @g(%w)
      call @h()
      return %b
    }";

#[test]
fn values_that_never_meet_share_a_slot_unless_a_call_returns_twice() {
    let sizes = |flags| {
        let text = TWO_SPILLS.replace("FLAGS", flags);
        let mut compiled = compile(&text, GREEDY, &[("regs", "1")]);
        let mut sizes: Vec<_> = compiled.function().slots.values().map(|slot| slot.size).collect();
        sizes.sort_unstable();
        sizes
    };
    assert_eq!((sizes(""), sizes("returns_twice")), (vec![8], vec![4, 8]));
}

#[test]
fn no_register_holds_a_value_across_a_call_that_returns_twice() {
    for allocator in ["greedy", "fast"] {
        let text = TWO_SPILLS.replace("FLAGS", "returns_twice");
        let listing = compile(&text, GREEDY, &[("regalloc", allocator)]).listing();
        assert_eq!(listing.matches("= load").count(), 2, "{listing}");
    }
}

#[test]
fn a_copy_is_joined_with_a_source_that_stays_live() {
    let text = "function @f(%a: i32) -> i32 { %b = copy %a\n%c = sub %a, %b\nreturn %c }";
    let copies =
        |on| compile(text, &GREEDY[..3], &[("coalesce-by-value", on)]).count_of(Opcode::Copy);
    assert_eq!((copies("true"), copies("false")), (0, 1));
}

#[test]
fn x64_ties_are_met_without_copies_where_they_can_be() {
    let text = "target x64
    function @f(%a: i32 class(gpr), %b: i32 class(gpr)) -> i32 ssa banked selected {
      %c: i32 class(gpr), dead $flags = x64.xor32rr %a tied(0), %b
      %d: i32 class(gpr), dead $flags = x64.add32rr %a tied(0), %c
      %e: i32 class(gpr), dead $flags = x64.sub32rr %d tied(0), %a
      %f: i32 class(gpr), dead $flags = x64.sub32rr %e tied(0), %c
      return %f
    }";
    let mut compiled = compile(text, &GREEDY[..3], &[]);
    assert_eq!(compiled.count_of(Opcode::Copy), 0, "{}", compiled.listing());
    assert_eq!(compiled.counter("two-address.commuted-to-dying-input"), 1);
    assert_eq!(compiled.counter("two-address.three-address"), 1);
}
