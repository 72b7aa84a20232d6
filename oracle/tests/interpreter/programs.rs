//! What single runs give.

use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};

/// The results of `@f` as a program, or how it ends instead.
fn run(source: &str, arguments: &[u128]) -> String {
    let module = super::module(source);
    let (image, input) = (Image::new(&module.symbols), Input::with_arguments(arguments));
    let job = Job { image: &image, function: module.function("f").unwrap(), input: &input };
    let mut trace = Trace::default();
    Interpreter::default().run_program(job, &module.functions, 100_000_000, &mut trace);
    let shown =
        trace.results().map(|results| results.iter().map(ToString::to_string).collect::<Vec<_>>());
    shown.map_or(trace.ending.to_string(), |results| results.join(" "))
}

/// Runs a body that has a slot of 16 bytes, a variable and a constant to work with.
fn run_body(result: &str, body: &str) -> String {
    let symbols = "variable @v size 8 = \"\\01\\02\"\nvariable @k size 8 constant = \"\\07\"";
    run(&format!("{symbols}\nfunction @f() -> {result} {{\nslot0 = size 16\n{body}\n}}"), &[])
}

#[test]
fn phis_act_in_parallel() {
    let source = "function @f(%tape: i8) -> (i32, i32, i32) {
        entry:
        loop:
          %a: i32 = phi [1, entry], [%b, loop]
          %b: i32 = phi [2, entry], [%c, loop]
          %c: i32 = phi [3, entry], [%a, loop]
          %t = phi [%tape, entry], [%rest, loop]
          %rest = shift_branch_if %t, loop
        done:
          return %a, %b, %c
        }";
    assert_eq!([0, 1, 3].map(|tape| run(source, &[tape])), ["1 2 3", "2 3 1", "3 1 2"]);
}

#[test]
fn undefinedness_is_tracked_bit_by_bit() {
    assert_eq!(run_body("i8", "%x = and undef:i8, 0\nreturn %x"), "0");
    assert_eq!(
        run_body("i16", "%x: i16 = anyext 5:i8\nreturn %x"),
        "0x5 with bits 0xff00 undefined"
    );
    assert_eq!(run_body("i8", "%x = shl 1:i8, 8\nreturn %x"), "undef");
    assert_eq!(run_body("i8", "%x = and poison:i8, 0\nreturn %x"), "poison");
    assert_eq!(
        run_body("i8", "store slot0, 1:i3\n%x: i8 = load slot0\nreturn %x"),
        "0x1 with bits 0xf8 undefined"
    );
    assert_eq!(
        run_body(
            "i16",
            "store slot0, 0:i8\nstore slot0+1, poison:i8\n%x: i16 = load slot0\nreturn %x"
        ),
        "poison"
    );
    assert_eq!(
        run_body("i8", "store slot0, 1:i8\nlifetime_end slot0\n%x: i8 = load slot0\nreturn %x"),
        "undef"
    );
}

#[test]
fn memory_is_little_endian_across_words() {
    let body =
        "memset slot0, 0, 16\nstore slot0+6, 0x04030201:i32 align 1\nmemcpy slot0+7, slot0+6, 4
        %x: i64 = load slot0+5 align 1\nreturn %x";
    assert_eq!(run_body("i64", body), 0x0403_0201_0100_i64.to_string());
    assert_eq!(run_body("i16", "%x: i16 = load @v\nreturn %x"), "513");
}

#[test]
fn atomics_give_the_old_value_and_leave_the_new() {
    let body =
        "%a: i8 = atomic.nand.seq_cst @v, 3\n%b: i8, %ok = compare_exchange.seq_cst @v, -2, 9
        %c: i8 = load @v\nreturn %a, %b, %ok, %c";
    assert_eq!(run_body("(i8, i8, i1, i8)", body), "1 -2 1 9");
}

#[test]
fn undefined_behaviour_is_named() {
    for (body, cause) in [
        ("%x = udiv 1:i8, 0", "divides by zero"),
        ("%x = sdiv -128:i8, -1", "overflows"),
        ("%x: i16 = load slot0+15 align 1", "out of bounds"),
        ("%x: i8 = load slot0-1", "out of bounds"),
        ("%x: i8 = load @v+8", "out of bounds"),
        ("%x: i16 = load slot0+1", "alignment"),
        ("%x: i8 = load undef", "address or a size is undefined"),
        ("store @k, 1:i8", "constant"),
        ("lifetime_end slot0\nstore slot0, 1:i8", "dead"),
        ("%m = stack_save\n%p = alloca 8\nstack_restore %m\nstore %p, 1:i8", "out of bounds"),
        ("assume false", "assumption"),
        ("branch_if undef, next\nnext:", "branches on an undefined"),
        ("jump_table 1:i8, next\nnext:", "none of its targets"),
    ] {
        let ending = run_body("i8", &format!("{body}\nreturn 0"));
        assert!(
            ending.contains("undefined behaviour") && ending.contains(cause),
            "{body}: {ending}"
        );
    }
}

#[test]
fn calls_are_followed_and_recursion_is_bounded() {
    let source = "function @f(%n: i64) -> i64 {
          slot0 = size 8
          store slot0, %n
          %zero = icmp.eq %n, 0
          branch_if %zero, base
        step:
          %m = sub %n, 1
          %rest = call @f(%m)
          %own: i64 = load slot0
          %sum = add %rest, %own
          return %sum
        base:
          return 0
        }";
    assert_eq!(run(source, &[100_000]), "5000050000");
    assert_eq!(run("function @f() {\ncall @f()\nreturn\n}", &[]), "overflows the stack");
}

#[test]
fn an_exception_passes_through_callers_to_the_nearest_pad() {
    let source = "declare @phizz_throw_if(i32)
        function @inner(%c: i32) -> i32 {\ncall @phizz_throw_if(%c)\nreturn 1\n}
        function @f(%c: i32) -> i32 {
          %r = call @inner(%c) unwind pad
          return %r
        pad:
          %exception, %selector = landing_pad catch(...)
          return 2
        }";
    assert_eq!([0, 1].map(|throws| run(source, &[throws])), ["1", "2"]);
}

#[test]
fn a_relative_table_leads_to_its_target() {
    let source = "variable @big size 100000000 = \"\"
        variable @answer constant = \"\\2a\"
        variable @table size 4 constant = \"\", at 0 i32 @answer relative_to @table
        function @f() -> i8 {
          %entry: i32 = load @table
          %offset: i64 = sext %entry
          %address = ptradd @table, %offset
          %x: i8 = load %address
          return %x
        }";
    assert_eq!(run(source, &[]), "42");
}

#[test]
fn partial_registers_keep_or_clear_the_rest() {
    let machine = |body| {
        format!(
            "target toy\ndeclare @g()\nfunction @f($r0: i64) -> i64 {{\nbb0: live_in($r0)\n{body}\nreturn $r0\n}}"
        )
    };
    assert_eq!(run(&machine("$h0 = copy 0:i8"), &[0xffff]), "255");
    assert_eq!(run(&machine("$w0 = copy 1:i32"), &[u64::MAX.into()]), "1");
    assert_eq!(
        run(&machine("$r0: i8 = copy 1"), &[0]),
        "0x1 with bits 0xffffffffffffff00 undefined"
    );
    assert_eq!(run(&machine("$r0 = toy.div $r0, $zero"), &[1]), "traps");
    let parts = "function @f() -> i16 not_ssa {\nundef %0[0..8]: i16 = copy 1\n%0[12..16] = copy 2\nreturn %0\n}";
    assert_eq!(run(parts, &[]), "0x2001 with bits 0xf00 undefined");
}

#[test]
fn a_machine_loop_counts_down() {
    let source = "target toy
        function @f(%n: i64 class(gpr)) -> i64 {
        entry:
          %zero: i64 class(gpr) = toy.movi 0
        again:
          %i: i64 class(gpr) = phi [%n, entry], [%j, again]
          %sum: i64 class(gpr) = phi [%zero, entry], [%more, again]
          %more: i64 class(gpr), dead $flags = toy.add %sum tied(0), %i
          %j: i64 class(gpr) = toy.loop %i tied(0), again
        done:
          return %more
        }";
    assert_eq!(run(source, &[10]), "55");
}
