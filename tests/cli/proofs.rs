//! `phizz equiv`, and `--prove`.

use crate::support::Sandbox;
use phizz::oracle::prover::smt::HAS_Z3;

/// The verdict on the one function of two files, which must come with the right exit status.
#[track_caller]
fn compare(extension: &str, before: &str, after: &str, verdict: &str) -> serde_json::Value {
    let sandbox = Sandbox::with(&format!("a.{extension}"), before);
    sandbox.write(&format!("b.{extension}"), after);
    let status = match verdict {
        "proved" => 0,
        "refuted" => 1,
        _ => 3,
    };
    let mut report =
        sandbox.run(status, &format!("equiv a.{extension} b.{extension} --json")).json();
    assert_eq!(report["functions"][0]["verdict"], verdict);
    report["functions"][0].take()
}

fn llvm(body: &str) -> String {
    format!("declare void @g(ptr)\ndefine i32 @f(i32 noundef %x, i32 %y) {{\n{body}\n}}\n")
}

#[test]
fn a_refutation_shows_the_input_the_paths_and_the_first_wrong_value() {
    let summing = |start| {
        format!(
            "function @f(%n: i32) -> i32 {{\nentry:\n jump loop\nloop:
            %i: i32 = phi [{start}, entry], [%j, loop]\n %j: i32 = add %i, 2
            %c: i1 = icmp.ult %j, 5\n branch_if %c, loop\ndone:\n return %j\n}}"
        )
    };
    compare("pz", &summing(0), &summing(0), "proved");
    let details = &compare("pz", &summing(0), &summing(1), "refuted")["details"];
    assert_eq!(details["before_path"], "entry -> loop -> loop -> loop -> done");
    assert_eq!(details["after_value"], "3 from b.pz:6: %j: i32 = add %i, 2");
}

#[test]
fn llvm_files_are_judged_by_llvms_rules() {
    let adding = |flag| llvm(&format!("%r = add {flag} i32 %x, %y\n ret i32 %r"));
    compare("ll", &adding("nsw"), &adding(""), if HAS_Z3 { "proved" } else { "unknown" });
    compare("ll", &adding(""), &adding("nsw"), "refuted");

    let choosing = |on| {
        llvm(&format!("%c = icmp eq i32 {on}, 0\n %r = select i1 %c, i32 1, i32 2\n ret i32 %r"))
    };
    let branching = |on| {
        llvm(&format!(
            "%c = icmp eq i32 {on}, 0\n br i1 %c, label %a, label %b\na:\n ret i32 1\nb:\n ret i32 2"
        ))
    };
    compare("ll", &choosing("%x"), &branching("%x"), if HAS_Z3 { "proved" } else { "unknown" });
    compare("ll", &choosing("%y"), &branching("%y"), "unknown");
}

#[test]
fn symbols_slots_and_labels_are_matched_across_files() {
    let passing =
        |first| llvm(&format!("{first}\n %s = alloca i32\n call void @g(ptr %s)\n ret i32 %x"));
    compare(
        "ll",
        &passing("%t = alloca i64"),
        &format!("declare void @h()\n{}", passing("")),
        "proved",
    );

    let jumping = |extra, order: [&str; 2]| {
        format!(
            "@t = constant [2 x ptr] [ptr blockaddress(@f, %a), ptr blockaddress(@f, %b)]
            define i32 @f(i64 noundef %i) {{\n{extra}\n %p = getelementptr ptr, ptr @t, i64 %i
            %l = load ptr, ptr %p\n indirectbr ptr %l, [label %a, label %b]\n{}\n}}",
            order.join("\n")
        )
    };
    let [a, b] = ["a:\n ret i32 1", "b:\n ret i32 2"];
    compare("ll", &jumping("", [a, b]), &jumping("br label %next\nnext:", [b, a]), "proved");
    compare("ll", &jumping("", [a, b]), &jumping("", [b, "a:\n ret i32 3"]), "refuted");
}

#[test]
fn changed_data_and_missing_functions_are_unknown() {
    let reading = |value| {
        format!("@k = constant i32 {value}\n{}", llvm("%r = load i32, ptr @k\n ret i32 %r"))
    };
    let reason = compare("ll", &reading(1), &reading(2), "unknown")["reason"].take();
    assert_eq!(reason, "the files define @k differently");
    assert_eq!(compare("ll", &reading(1), "", "unknown")["reason"], "b.ll does not define it");
}

#[test]
fn queries_are_saved_with_or_without_z3() {
    let sandbox = Sandbox::with("a.ll", llvm("%r = add i32 %x, 5\n ret i32 %r"));
    sandbox.write(
        "b.ll",
        llvm("%s = or i32 %x, 5\n %t = and i32 %x, 5\n %r = add i32 %s, %t\n ret i32 %r"),
    );
    let output = sandbox.run(if HAS_Z3 { 0 } else { 3 }, "equiv a.ll b.ll --emit-smt queries");
    output.says(if HAS_Z3 { "@f: proved" } else { "`z3` feature" });
    let saved = sandbox.path("queries").read_dir().unwrap().next().unwrap().unwrap();
    assert!(std::fs::read_to_string(saved.path()).unwrap().ends_with("(check-sat)\n"));
    sandbox.run(2, "equiv a.ll b.ll --function g").says("neither file defines @g");
    sandbox.run(2, "check a.ll --emit-smt queries").says("--prove");
}

#[test]
fn generated_cases_are_proved() {
    for passes in
        ["tail-dup,split-edges,strong-phi-elim", "tail-dup,phi-elim,two-address,coalesce,regalloc"]
    {
        let report = Sandbox::new()
            .run(
                0,
                &format!("fuzz --prove --cases 60 --without unique-calls --passes {passes} --json"),
            )
            .json();
        assert_eq!((&report["proved"], &report["unknown"]), (&60.into(), &0.into()));
    }
}
