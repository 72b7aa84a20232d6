//! Truncated, deeply nested and oversized files of every format, and files saved in other ways.

use crate::support::{Output, SWAP, Sandbox};

const LLVM: &str = include_str!("../../engine/llvm/tests/reader/cases/taildup_phi_chain.ll");
const TARGET: &str = "target toy: toy32\nregisters 32: r{0..7}\nmask saved: r4 r5\n";
const MACHINE_IR: &str = "--- |\n  target triple = \"x86_64-linux-gnu\"\n...\n---\nname: f\nbody: |\n  bb.0:\n    \
    liveins: $rdi\n    $rax = MOV64rm $rdi, 1, $noreg, 0, $noreg :: (load (s64))\n    RET 0, $rax\n...\n";

/// Has the command for the format of `name` read `text`.
#[track_caller]
fn read(status: i32, name: &str, text: &str) -> Output {
    let sandbox = Sandbox::with(name, text);
    sandbox.write("whole.mir", MACHINE_IR);
    let command = match name.rsplit('.').next() {
        Some("mir") => "equiv whole.mir",
        Some("txt") => "equiv whole.mir whole.mir --mir-target",
        Some("pz") => "replay",
        _ => "verify",
    };
    sandbox.run(status, &format!("{command} {name}"))
}

#[test]
fn a_truncated_file_is_an_error_with_a_place() {
    for (name, text, last_words) in [
        ("a.pz", SWAP, &["function @f", "phi [", "loop:", "retu"][..]),
        ("a.ll", LLVM, &["define i6", "entry:\n", "icmp eq", "phi i64 [", "ret i64"]),
        ("a.mir", MACHINE_IR, &["triple", "name: f", "bb.0:", "$rax = MOV", "(load", "RET 0"]),
        ("a.txt", TARGET, &["targ", "registers 3", "r{0.", "mask saved: r4 r"]),
    ] {
        for last in last_words {
            let cut = &text[..text.rfind(last).expect(last) + last.len()];
            read(2, name, cut).says(&format!("--> {name}:"));
        }
    }
    let at_a_line = &MACHINE_IR[..MACHINE_IR.find("    RET").unwrap()];
    let sandbox = Sandbox::with("a.mir", at_a_line);
    sandbox.write("whole.mir", MACHINE_IR);
    sandbox.shell("phizz equiv whole.mir a.mir").1.says("a.mir:9: the file ends without `...`");
}

#[test]
fn a_deeply_nested_file_is_an_error_with_a_place() {
    let deep = |opener: &str| opener.repeat(100_000);
    for (name, text, line) in [
        ("a.pz", format!("function @f() {{\n call @f{}\n}}", deep("(")), 2),
        ("a.ll", format!("@g = global {}", deep("[1 x ")), 1),
        ("a.ll", format!("\n@g = global i64 {}1{}", deep("add (i64 1, i64 "), deep(")")), 2),
        ("a.mir", MACHINE_IR.replace("RET 0", &format!("RET {}", deep("("))), 10),
        ("a.mir", MACHINE_IR.replace("body:", &format!("stack: {}\nbody:", deep("["))), 6),
        ("a.txt", TARGET.replace("{0..7}", &deep("{0..7")), 2),
    ] {
        read(2, name, &text).says(&format!("--> {name}:{line}:"));
    }
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    for (name, text) in [("a.pz", SWAP), ("a.ll", LLVM), ("a.mir", MACHINE_IR), ("a.txt", TARGET)] {
        let tabs =
            if name == "a.mir" { text.replace(", ", ",\t") } else { text.replace(' ', "\t") };
        let windows = format!("\u{feff}{}", tabs.replace('\n', "\r\n"));
        assert_eq!(read(0, name, &windows).stdout, read(0, name, text).stdout, "{name}");
    }
}

#[test]
fn quoted_names_change_nothing() {
    let result =
        |name, text: &str| Sandbox::with(name, text).run(0, &format!("run {name} 1")).stdout;
    assert_eq!(result("a.pz", &SWAP.replace("%rest", "%\"<a b>;\"")), result("a.pz", SWAP));
    assert_eq!(result("a.ll", &LLVM.replace("%stop", "%\"<a b>;\"")), result("a.ll", LLVM));
}

#[test]
fn a_file_past_the_limit_of_size_is_refused_unread() {
    let sandbox = Sandbox::new();
    for (name, gibibytes) in [("a.pz", 1), ("a.ll", 4)] {
        let sparse = std::fs::File::create(sandbox.path(name)).unwrap();
        sparse.set_len((gibibytes << 30) + 1).unwrap();
        sandbox.run(2, &format!("check {name}")).says(&format!("larger than {gibibytes} GiB"));
    }
}

#[test]
fn a_value_past_the_limit_of_width_costs_its_function() {
    let identity = |ty: &str| format!("define {ty} @f({ty} %x) {{ ret {ty} %x }}");
    for (widest, wider) in [("i4096", "i4097"), ("<4096 x i8>", "<4097 x i8>")] {
        read(0, "a.ll", &identity(widest));
        read(3, "a.ll", &identity(wider)).says(wider);
    }
}

#[test]
fn a_file_of_another_kind_is_named_as_such() {
    Sandbox::with("a.bc", b"BC\xc0\xde\x35").run(2, "check a.bc").says("is LLVM bitcode");
    Sandbox::with("a.mir", MACHINE_IR).run(2, "check a.mir").says("only `phizz equiv` reads");
    read(2, "a.ll", &LLVM.replacen("icmp", "icpm", 1)).says("found `icpm`");
}
