//! `--llc`: LLVM's code is run and compared with the interpreter.

use crate::support::Sandbox;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Calls with every kind of argument, memory that escapes, unwinding, a trap and outside data.
const WORLD: &str = "\
!input 0 5
!input 1 7
!input 2 9
!input 3 9
declare @phizz_throw_if(i32, ptr, i100, f32, ptr byval(12, 8), ptr) -> (i17, f64)
declare @print(i1 sext, ...) no_unwind
variable @count size 12 align 4 internal = \"\\07\"
variable @outside size 8 align 8
function @f(%a: i32, %b: i8 sext, %p: ptr) -> i64 {
  slot0 = size 16 align 8
entry:
  %wide: i100 = sext %b
  %inner: ptr = load %p
  %far: i32 = load %inner
  %old: i64 = load @outside
  store slot0, %old
  store slot0+8, %far
  store @count+8, %far
  %odd: i32 = and %a, 1
  %n: i17, %x: f64 = call @phizz_throw_if(%odd, slot0+4, %wide, nan, @count, @count+4) unwind pad
  call (i1 sext, ..., f64) no_unwind @print(1, %x)
  %r: i64 = sext %n
  %sum: i64 = sub %r, %old
  %stops: i1 = icmp.eq %a, 2
  branch_if %stops, stop
  return %sum
stop:
  trap
  unreachable
pad:
  %e: ptr, %s: i32 = landing_pad catch(...)
  %again: i1 = icmp.eq %a, 3
  branch_if %again, rethrow
  return 77
rethrow:
  resume %e, %s
}
";

/// A sandbox with `./llc`, which is LLVM 22 on a text that `sed` has edited.
fn with_broken_llc(edit: &str) -> Sandbox {
    let script =
        format!("#!/bin/sh\nsed -e '/define.*@f(/,/^}}/{{{edit}}}' | exec llc-22 \"$@\"\n");
    let sandbox = Sandbox::with("llc", script);
    std::fs::set_permissions(sandbox.path("llc"), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.write("world.pz", WORLD);
    sandbox
}

#[test]
fn right_code_agrees_on_every_architecture() {
    let sandbox = with_broken_llc("");
    for llc in
        ["llc-14 -O0", "llc-22 -O2", "llc-22 -mtriple=aarch64-linux-gnu", "llc-19 -march=riscv64"]
    {
        let summary = sandbox.run(0, &format!("check world.pz --llc '{llc}' --json")).json();
        assert_eq!(summary["checked"], 1);
        assert!(summary["counters"]["llc.whole-runs"].as_u64().unwrap() >= 3, "{llc}: {summary}");
    }
}

#[test]
fn each_kind_of_wrong_behaviour_is_seen() {
    for (edit, symptom) in [
        ("s/sub i64/add i64/", "returns"),
        ("s/ret i64 77/ret i64 78/", "returns 78"),
        (
            "s/= sext i8/= zext i8/;s/, i100 %wide[.0-9]*/, i100 1/",
            "as the lower word of argument 2",
        ),
        ("/store i32 %far.*within/d", "the stack address in argument"),
        ("s/store i32 %far[.0-9]*, ptr get/store i32 1, ptr get/", "calls @phizz_throw_if"),
        (
            "s/ret i64 77/store i8 1, ptr @count.0\\nret i64 77/",
            "writes to the byte at offset 0 of @count",
        ),
        ("s/call void @llvm.trap()/ret i64 0\\nunused:/", "expected: after 2 calls, traps"),
        (
            "s/ret i64 77/store volatile i8 1, ptr inttoptr (i64 8 to ptr)\\nret i64 77/",
            "dies of signal 11",
        ),
        ("s/ret i64 77/br label %spin\\nspin:\\nbr label %spin/", "does not end"),
    ] {
        let output = with_broken_llc(edit).run(1, "check world.pz --llc './llc -O0' --no-reduce");
        output.says(symptom);
    }
}

#[test]
fn a_batch_recovers_from_cases_that_crash_or_differ() {
    let function = |name: &str, result| {
        format!("function @{name}(%a: i64) -> i64 {{\n %r = xor %a, {result}\n return %r\n}}\n")
    };
    let text: String =
        [("a", 1), ("wrong", 701), ("b", 2), ("fatal", 702), ("c", 3), ("again", 701)]
            .map(|(name, result)| function(name, result))
            .concat();
    let script = "#!/bin/sh\ntext=$(sed 's/, 701$/, 7/')\ncase $text in *', 702'*) kill -SEGV $$;; esac\nprintf '%s\\n' \"$text\" | llc-22 \"$@\"\n";
    let sandbox = with_broken_llc("");
    sandbox.write("llc", script);
    sandbox.write("many.pz", text);
    let summary = sandbox.run(1, "check many.pz --llc './llc -O0' --no-reduce --json").json();
    let seen = |finding: &serde_json::Value| {
        (finding["kind"].to_string(), finding["count"].as_u64().unwrap())
    };
    let findings: Vec<_> = summary["findings"].as_array().unwrap().iter().map(seen).collect();
    assert_eq!(findings, [("\"miscompile\"".into(), 2), ("\"crash\"".into(), 1)]);
    assert_eq!(summary["checked"], 6);
}

#[test]
fn code_may_not_count_on_the_bits_above_a_plain_argument() {
    let sandbox = with_broken_llc("s/(i8 %/(i8 zeroext %/");
    sandbox.write("narrow.pz", "function @f(%a: i8) -> i32 {\n %r: i32 = zext %a\n return %r\n}");
    sandbox.run(1, "check narrow.pz --llc './llc -O2' --no-reduce").says("miscompile");
}

#[test]
fn an_llc_that_uses_up_its_time_has_hung() {
    let script = "#!/bin/sh\ntext=$(cat)\ncase $text in *', 702'*) kill -XCPU $$;; esac\nprintf '%s\\n' \"$text\" | llc-22 \"$@\"\n";
    let sandbox = with_broken_llc("");
    sandbox.write("llc", script);
    sandbox.write("slow.pz", "function @f(%a: i64) -> i64 {\n %r = xor %a, 702\n return %r\n}");
    sandbox.run(1, "check slow.pz --llc './llc -O0' --no-reduce").says("llc does not end");
}

#[test]
fn two_bugs_of_one_pass_are_two_findings() {
    let shared = include_str!("../../engine/llvm/tests/reader/cases/phielim_shared_copy.ll");
    let early = r#"define i64 @g(i64 %n, i64 %m) {
        entry:
          callbr void asm sideeffect "testq $$1,$0; jnz ${1:l}", "r,!i,~{flags}"(i64 %n) to label %out [label %loop]
        loop:
          %x = phi i64 [ 7, %entry ], [ %m, %loop ]
          %i = phi i64 [ %n, %entry ], [ %j, %loop ]
          call void @see(i64 %x)
          %j = lshr i64 %i, 8
          %done = icmp eq i64 %j, 0
          br i1 %done, label %out, label %loop
        out:
          ret i64 0
        }
        declare void @see(i64)"#;
    let summary = Sandbox::with("two.ll", format!("{shared}{early}"))
        .run(1, "check two.ll --llc 'llc-19 -O0' --no-reduce --json")
        .json();
    let passes: Vec<_> =
        summary["findings"].as_array().unwrap().iter().map(|it| &it["pass"]).collect();
    assert_eq!(passes, ["phi-node-elimination"; 2]);
}

#[test]
fn what_a_machine_may_choose_is_no_finding() {
    let text = "variable @v size 8 align 8 = \"\"
        function @nan(%a: f64) -> i64 {\n %n = fdiv %a, 0.0\n %z = fsub %n, %n\n %r: i64 = bitcast %z\n return %r\n}
        function @address() -> i16 {\n %a: i64 = bitcast @v\n %r: i16 = trunc %a\n return %r\n}
        function @frozen() -> i64 {\n %r: i64 = freeze undef\n return %r\n}
        function @one() -> i64 {\n return 1\n}";
    let summary =
        Sandbox::with("free.pz", text).run(0, "check free.pz --llc 'llc-22 -O0' --json").json();
    assert!(
        summary["counters"]["llc.runs-that-depend-on-addresses-or-nans"].as_u64().unwrap() >= 2
    );
}

#[test]
fn a_real_miscompile_is_blamed_reduced_and_reproduced_without_phizz() {
    let case = include_str!("../../engine/llvm/tests/reader/cases/taildup_phi_chain.ll");
    let sandbox = Sandbox::with("chain.ll", case);
    let summary = sandbox.run(1, "check chain.ll --llc 'llc-22 -O2' --json").json();
    let finding = &summary["findings"][0];
    assert_eq!(finding["pass"], "early-tailduplication");
    assert!(finding["instructions"].as_u64().unwrap() < 17, "{finding}");

    let file = finding["file"].as_str().unwrap();
    let script = Command::new("sh").arg(sandbox.path(file).with_extension("sh")).output().unwrap();
    assert!(String::from_utf8_lossy(&script.stdout).contains(": expected 0x"), "{script:?}");
    sandbox.run(1, &format!("replay {file}")).says("early-tailduplication");
    sandbox.run(0, &format!("replay {file} --llc 'llc-22 -O2 -disable-early-taildup'"));
}

#[test]
fn calls_are_followed_from_a_function_that_calls_setjmp() {
    let case = include_str!("../../engine/llvm/tests/reader/cases/stackcolor_setjmp.ll");
    let output =
        Sandbox::with("jump.ll", case).run(1, "check jump.ll --llc 'llc-22 -O2' --no-reduce");
    output.says("miscompile in stack-coloring");
}

#[test]
fn generated_cases_without_asm_goto_agree_at_o0() {
    let summary = Sandbox::new()
        .run(0, "fuzz --llc 'llc-22 -O0' --cases 100 --without asm-goto --json")
        .json();
    assert_eq!(summary["cases"], 100);
}

#[test]
fn a_command_that_cannot_be_used_is_an_error() {
    let sandbox = Sandbox::with(
        "saved.pz",
        "!subject llc\n!option llc=\"sh\\20-c\\20true\"\nfunction @f() {\n return\n}",
    );
    sandbox.run(2, "fuzz --llc 'llc-99 -O2'").says("cannot find `llc-99`");
    sandbox.run(2, "fuzz --llc 'llc-22 -mtriple=wasm32'").says("compiles for `wasm32`");
    sandbox.run(2, "fuzz --llc llc-22 --passes phi-elim").says("--llc-pass");
    sandbox.run(2, "replay saved.pz").says("comes from a file and is not run");
}

#[test]
fn the_bugs_of_the_corpus_show_and_are_blamed_as_recorded() {
    let corpus = shlex::try_quote(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/llvm")).unwrap();
    Sandbox::new().run(0, &format!("replay {corpus}")).says("0 failed, 0 skipped");
}
