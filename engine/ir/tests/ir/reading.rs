//! What the parser makes of text that people write.

use crate::round_trip::{SAMPLES, assert_same_text, read, write};
use phizz_ir::target::toy;
use phizz_ir::text::parse_document;
use phizz_ir::{Block, EntityRef, Properties, VReg};

fn in_function(body: &str) -> String {
    format!("declare @printf(ptr, ...) -> i32\nfunction @f(%n: i32, %p: ptr) {{\n{body}\n}}")
}

#[test]
fn shorthand() {
    for (written, printed) in [
        ("%a = copy %b\n%b = copy %c\n%c = add %n, 1", "%a: i32 = copy %b"),
        ("l: %a = phi [0, l], [%b, l]\n%b = sub %a, %n", "%a: i32 = phi [0, l], [%b, l]"),
        ("%a = select true, 0, %n", "%a: i32 = select 1, 0, %n"),
        ("%a = icmp.eq 255:i8, 0x7F", "%a: i1 = icmp.eq -1:i8, 127:i8"),
        ("%a, %b = compare_exchange %p, 0, %n", "%a: i32, %b: i1 = compare_exchange %p, 0, %n"),
        ("%a: f32 = copy 16777217", "copy 16777216.0"),
        ("%a: i64 = copy 1_000", "copy 1000"),
        ("%a: i32 = load %p, align 1", "load %p align 1"),
        ("%a = alloca 8", "%a: ptr = alloca 8 align 16"),
        ("slot0 = size 6", "slot0 = size 6 align 8"),
        ("%a = call @printf(\n%p,\n%n\n)", "%a: i32 = call (ptr, ..., i32) -> i32 @printf(%p, %n)"),
        ("store %p, @later - 0x10", "store %p, @later-16"),
        ("jump dead\ndead:", "jump dead\ndead:\n"),
        ("%\"a\" = copy %\"n\"", "%a: i32 = copy %n"),
    ] {
        let text = write(&read(&(in_function(written) + "\nvariable @later size 1")));
        assert!(text.contains(printed), "{written} gave {text}");
    }
}

#[test]
fn ssa_is_inferred_when_no_property_is_listed() {
    let properties = |text: &str| read(text).module.functions.pop().unwrap().properties;
    assert_eq!(properties(&in_function("%a = copy %undefined: i8")), Properties::SSA);
    assert_eq!(properties(&in_function("%n = copy 1")), Properties::empty());
    assert_eq!(properties(&in_function("%a[0..4]: i8 = copy 1")), Properties::empty());
    assert_eq!(properties("function @f() not_ssa {}"), Properties::empty());
    assert_eq!(properties("function @f() phi_free\n{\n}"), Properties::PHI_FREE);
}

#[test]
fn numbers_keep_their_handles() {
    let module = read("function @f(%a: i8, %0: i8, %7: i8) {\nx:\nbb0:\nbb5:\n}").module;
    let function = &module.functions[0];
    assert!(function.blocks().eq([1, 0, 5].map(Block::new)));
    let params = function.defs(function.all_insts().next().unwrap());
    assert_eq!(params, [1, 0, 7].map(|number| VReg::new(number).into()));
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let sample = SAMPLES[1];
    for variant in [
        format!("\u{feff}{sample}"),
        sample.replace('\n', "\r\n"),
        sample.replace('\n', "\r"),
        sample.replace(' ', "\t"),
        sample.replace('\n', " ; é \" { !\n\n"),
        sample.replace(", ", ", ; more\n"),
        sample.replace("phizz 1", "").trim().to_owned(),
    ] {
        assert_same_text(&write(&read(&variant)), sample);
    }
}

#[test]
fn directives() {
    let text =
        "\u{feff}!a\t1,  2 ; gone\r\n  !b-c \"x ; \\\" ; y\" z;gone\n!d;gone\n!e \"open ; kept";
    let directives = read(text).directives;
    let found: Vec<_> = directives.iter().map(|d| (&*d.key, &*d.value)).collect();
    let expected =
        [("a", "1,  2"), ("b-c", r#""x ; \" ; y" z"#), ("d", ""), ("e", "\"open ; kept")];
    assert_eq!(found, expected);
    let spanned =
        directives.iter().map(|d| (&text[d.key_span.clone()], &text[d.value_span.clone()]));
    assert!(spanned.eq(expected));
}

#[track_caller]
fn assert_refused(text: &str, at: &str, cause: &str) {
    let Err(error) = parse_document(text, &[toy()]) else { panic!("accepted: {text}") };
    assert!(
        text[error.span.clone()] == *at && error.message.contains(cause),
        "{}",
        error.render("", text)
    );
}

#[test]
fn errors_in_a_body() {
    for (body, at, cause) in [
        ("%a = addd %n, 1", "addd", "did you mean `add`?"),
        ("%a = icmp %n, 1", "icmp", "did you mean `icmp.eq`?"),
        ("ret %n", "ret", "did you mean `return`?"),
        ("load.volatle %p", "load.volatle", "did you mean `load.volatile`?"),
        ("call @print(%p)", "@print", "did you mean `@printf`?"),
        ("loop: jump lopo", "lopo", "unknown block `lopo`; did you mean `loop`?"),
        ("jump bb3", "bb3", "unknown block"),
        ("%sum = copy %n\n%a = copy %smu", "%smu", "did you mean `%sum`?"),
        ("a:\n\"a\":", "\"a\"", "already defined"),
        ("true:", "true", "quote it"),
        ("%a: i8 = copy 256", "256", "does not fit `i8`"),
        ("%a: i8 = copy -129", "-129", "does not fit `i8`"),
        ("%a: f32 = copy 1e39", "1e39", "does not fit `f32`"),
        ("%a = add %n, 1.5", "1.5", "whole number"),
        ("store %p, 5", "5", "`5:i32`"),
        ("%a = load %p", "%a", "needs a type"),
        ("%a: i129 = copy 1", "i129", "`i1` to `i128`"),
        ("%n: i8 = copy 1", "%n", "already has type `i32`"),
        ("%a = copy %n[8..8]", "[8..8]", "1 to 128 bits"),
        ("store %p, %n align 3", "3", "power of two"),
        ("store slot0, %n", "slot0", "unknown slot"),
        ("slot1 = size 4", "slot1", "`slot0`"),
        ("call %p(%n)", "%p", "needs a signature"),
        ("$r0 = copy %n", "$r0", "`target` line"),
        ("%a = add %n 1", "1", "expected `,`"),
        ("%a add %n", "add", "expected `,` or `=`"),
        ("opaque \"a", "\"", "not closed"),
        ("opaque \"\\é\"", "\\é", "unknown escape"),
        ("%größe = copy %n", "ö", "goes in quotes"),
        ("# note", "#", "a comment starts with `;`"),
        ("%4000000 = copy %n", "%4000000", "too many lower numbers"),
        ("bb4000000:", "bb4000000", "too many lower numbers"),
        ("%4294967295 = copy %n", "%4294967295", "over the limit"),
    ] {
        assert_refused(&in_function(body), at, cause);
    }
}

#[test]
fn errors_at_the_top_level() {
    for (text, at, cause) in [
        ("; note\nphizz 2\n~~ new syntax", "2", "format version 2"),
        ("define i32 @f()", "define", "expected `function`"),
        ("! key", "! key", "key right after"),
        ("target tyo", "tyo", "did you mean `toy`?"),
        ("target toy\nfunction @f() { jmp }", "jmp", "did you mean `toy.jmp`?"),
        ("target toy\nfunction @f($r9) {}", "$r9", "unknown register"),
        ("function @f() {\nreturn", "", "expected `}`"),
        ("function @f() {}\nfunction @f() {}", "@f", "already defined"),
        ("function @f() saa {}", "saa", "did you mean `ssa`?"),
        ("function @f(i32) {}", "function @f(i32)", "needs a register"),
        ("function @f(i32 %n) {}", "%n", "the type follows"),
        ("declare @f()\nfunction @f() weak {}", "function @f() weak", "`declare` line"),
        ("variable @v size 1 = \"ab\"", "@v", "takes 2 bytes"),
        ("variable @v size 0x10000000001", "@v", "over the limit"),
        ("variable @v = at 0 ptr @v, at 4 i32 @v", "at 4 i32 @v", "overlap"),
        ("alias @a = @a", "@a", "not an alias"),
    ] {
        assert_refused(text, at, cause);
    }
}

#[test]
fn unused_numbers_are_counted_over_the_whole_file() {
    let text: String =
        (0..100).map(|index| format!("function @f{index}(%99999: i8) {{}}\n")).collect();
    assert_refused(&text, "%99999", "too many lower numbers");
}

#[test]
fn long_runs_need_no_stack() {
    let chain: String =
        (1..50_000).map(|index| format!("%{} = copy %{index}\n", index - 1)).collect();
    let padding = "\u{feff}; é\n".repeat(100_000);
    let module = read(&in_function(&format!("{padding}{chain}%49999 = copy %n"))).module;
    assert_eq!(module.functions[0].size(), 50_000);
}
