//! Which pairs of functions the interpreter tells apart.

use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};

/// What the target does wrong on some input, if anything.
fn difference(source: &str, target: &str) -> Option<String> {
    let function = |name, body| {
        format!("function @{name}(%p: ptr, %x: i32) -> i32 {{\nslot0 = size 8\n{body}\n}}\n")
    };
    let symbols = "variable @v size 16 = \"\"\ndeclare @g(i32) -> i32\ndeclare @keep(ptr)\ndeclare @float(f32)\n";
    let module = super::module(&format!(
        "{symbols}{}{}",
        function("source", source),
        function("target", target)
    ));
    let (image, mut interpreter) = (Image::new(&module.symbols), Interpreter::default());
    let (mut expected, mut actual) = (Trace::default(), Trace::default());
    (0..4).find_map(|seed| {
        let input = Input { seed, ..Input::default() };
        let job =
            |index: usize| Job { image: &image, function: &module.functions[index], input: &input };
        interpreter.run_source(job(0), 1000, &mut expected, &mut ());
        let mismatch = interpreter.run_target(job(1), &expected, &mut actual, &mut ()).err()?;
        Some(mismatch.describe(&image, &expected, &actual).actual)
    })
}

#[track_caller]
fn allowed(source: &str, target: &str) {
    assert_eq!(difference(source, target), None);
}

#[track_caller]
fn caught(source: &str, target: &str, evidence: &str) {
    let actual = difference(source, target).expect("the difference is missed");
    assert!(actual.contains(evidence), "{actual}");
}

#[test]
fn an_undefined_value_may_become_anything_but_poison() {
    allowed("return undef", "return 5");
    allowed("return poison", "return undef");
    caught("return 5", "return undef", "return undef");
    caught("return undef", "return poison", "return poison");
}

#[test]
fn what_the_source_froze_is_no_finding() {
    allowed("%f = freeze undef:i32\nreturn %f", "return 5");
    allowed("return 0", "%f = freeze undef:i32\n%z = sub %f, %f\nreturn %z");
    caught(
        "%f = freeze undef:i8\n%w: i32 = zext %f\nreturn %w",
        "%f = freeze undef:i32\nreturn %f",
        "return",
    );
}

#[test]
fn undefined_behaviour_frees_the_target_only_from_there_on() {
    allowed("%r = call @g(1)\nunreachable", "%r = call @g(1)\n%s = call @g(2)\nreturn 1");
    caught("%r = call @g(1)\nunreachable", "%r = call @g(2)\nunreachable", "call @g(2)");
    caught("%r = call @g(1)\nunreachable", "unreachable", "undefined behaviour");
    caught("return 1", "%q = udiv %x, 0\nreturn 1", "divides by zero");
}

#[test]
fn traps_are_kept() {
    allowed("trap\nunreachable", "trap\nreturn 1");
    caught("trap\nunreachable", "return 1", "return 1");
    caught("return 1", "trap\nreturn 1", "trap");
}

#[test]
fn termination_is_kept() {
    let spin = "entry:\nloop:\njump loop";
    caught("return 1", spin, "still running");
    allowed(spin, spin);
    caught("entry:\nloop:\n%r = call @g(1)\njump loop", "%r = call @g(1)\nreturn 1", "return 1");
}

#[test]
fn plain_stores_may_be_split_reordered_and_dropped_between_events() {
    allowed("store @v, 0x0201:i16\nreturn 0", "store @v+1, 2:i8\nstore @v, 1:i8\nreturn 0");
    allowed("store %p, 1:i32\nstore %p, 2:i32\nreturn 0", "store %p, 2:i32\nreturn 0");
    allowed("%old: i32 = load @v\nstore @v, %old\nreturn 0", "return 0");
    caught(
        "store @v+8, 1:i64\nreturn 0",
        "store @v+8, 2:i64\nreturn 0",
        "@v+8 is 0x0000000000000002",
    );
    caught("return 0", "store %p, 77:i32\nreturn 0", "the word at");
}

#[test]
fn accesses_do_not_cross_events() {
    caught(
        "store @v, 1:i64\n%r = call @g(0)\nreturn 0",
        "%r = call @g(0)\nstore @v, 1:i64\nreturn 0",
        "at call @g(0)",
    );
    caught(
        "%l: i32 = load @v\n%r = call @g(0)\nreturn %l",
        "%r = call @g(0)\n%l: i32 = load @v\nreturn %l",
        "return",
    );
    caught(
        "store.volatile @v, 1:i8\nstore.volatile @v, 1:i8\nreturn 0",
        "store.volatile @v, 1:i8\nreturn 0",
        "return",
    );
    caught("store.seq_cst @v, 1:i8\nreturn 0", "store.release @v, 1:i8\nreturn 0", "ordering");
}

#[test]
fn a_slot_is_private_until_its_address_escapes() {
    let reload = "%l: i32 = load slot0\nreturn %l";
    allowed(&format!("store slot0, 7:i32\n%r = call @g(0)\n{reload}"), "%r = call @g(0)\nreturn 7");
    caught(
        "store slot0, 7:i32\ncall @keep(slot0)\nreturn 0",
        "call @keep(slot0)\nreturn 0",
        "slot0 is undef",
    );
    let through_memory = "store slot0, 7:i32\nstore @v, slot0\n%r = call @g(0)";
    caught(
        &format!("{through_memory}\n{reload}"),
        &format!("{through_memory}\nreturn 7"),
        "return 7",
    );
    allowed("call @keep(slot0)\nstore slot0, 7:i32\nreturn 0", "call @keep(slot0)\nreturn 0");
}

#[test]
fn a_stray_pointer_in_an_undefined_argument_changes_nothing() {
    let with = |argument| {
        format!("store slot0, 7:i32\ncall @keep({argument})\n%l: i32 = load slot0\nreturn %l")
    };
    allowed(&with("undef"), &with("slot0"));
}

#[test]
fn nans_are_all_alike() {
    allowed("call @float(0x7fc00001)\nreturn 0", "call @float(0xffc00000)\nreturn 0");
    caught("call @float(0.0)\nreturn 0", "call @float(-0.0)\nreturn 0", "-0.0");
}

#[test]
fn an_opaque_instruction_is_a_function_of_its_name_and_inputs() {
    let apply = |name, input| format!("%r: i32 = opaque \"{name}\" {input}\nreturn %r");
    allowed(&apply("a", "%x"), &format!("%y = copy %x\n{}", apply("a", "%y")));
    caught(&apply("a", "%x"), &apply("b", "%x"), "return");
    caught(&apply("a", "%x"), &apply("a", "1:i32"), "return");
    let (read, write) = ("%r: i32 = opaque.reads \"a\"\n", "store @v, 1:i64\n");
    caught(&format!("{read}{write}return %r"), &format!("{write}{read}return %r"), "return");
}
