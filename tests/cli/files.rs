//! The commands that take the user's files.

use crate::support::{SWAP, Sandbox};

const PROGRAM: &str = "
define i32 @f(i32 %n) {
entry:
  %negative = icmp slt i32 %n, 0
  br i1 %negative, label %flip, label %done
flip:
  %flipped = sub i32 0, %n
  br label %done
done:
  %magnitude = phi i32 [ %n, %entry ], [ %flipped, %flip ]
  %result = sub i32 1, %magnitude
  ret i32 %result
}
";
const UNSUPPORTED: &str = "define fp128 @wide(fp128 %x) {\n  ret fp128 %x\n}\n";

#[test]
fn run_prints_a_signed_result_before_and_after_passes() {
    let sandbox = Sandbox::with("p.ll", PROGRAM);
    for flags in
        ["", "--after split-edges", "--after strong-phi-elim", "--passes tail-dup,phi-elim"]
    {
        assert_eq!(sandbox.run(0, &format!("run p.ll {flags} -5")).last_line(), "-4");
    }
    sandbox.run(2, "run p.ll").says("takes 1 argument (i32)");
    sandbox.run(2, "run p.ll 0x100000000").says("not a value of type i32");
    sandbox.run(2, "run p.ll --entry g 1").says("no function `g`");
}

#[test]
fn check_counts_what_it_skips() {
    let sandbox = Sandbox::with("p.ll", PROGRAM);
    let summary = sandbox.run(0, "check p.ll --json").json();
    assert_eq!((&summary["checked"], &summary["blocks_run"]), (&1.into(), &1.0.into()));

    sandbox.write("p.ll", [PROGRAM, UNSUPPORTED].concat());
    let summary = sandbox.run(3, "check p.ll --json").json();
    assert_eq!(
        (&summary["functions"], &summary["skipped"][0]["function"]),
        (&2.into(), &"wide".into())
    );
    sandbox.run(2, "compile p.ll --emit pz").says("@wide");
}

#[test]
fn compile_stops_where_it_is_told() {
    let sandbox = Sandbox::with("p.ll", PROGRAM);
    sandbox.run(0, "compile p.ll --emit pz --stop-after phi-elim -o out.pz");
    assert!(!sandbox.read("out.pz").contains("= phi"));
    assert_eq!(sandbox.run(0, "run out.pz 7").last_line(), "-6");
    sandbox.run(0, "compile p.ll --emit ll -o out.ll");
    assert_eq!(sandbox.run(0, "run out.ll 7").last_line(), "-6");
}

#[test]
fn bad_files_get_their_place_and_cause() {
    let sandbox = Sandbox::with("broken.pz", SWAP.replace("[1, entry], ", ""));
    sandbox.run(1, "verify broken.pz").says("broken.pz:11:3");
    sandbox.write("typo.pz", SWAP.replace("return", "retrun"));
    sandbox.write("binary.ll", b"\n\xff");
    for command in ["check", "run", "replay", "reduce", "compile"] {
        sandbox.run(2, &format!("{command} broken.pz")).says("broken.pz:11:3");
        sandbox.run(2, &format!("{command} typo.pz")).says("retrun");
        sandbox.run(2, &format!("{command} binary.ll")).says("binary.ll:2:1");
        sandbox.run(2, &format!("{command} missing.pz")).says("cannot read missing.pz");
    }
}

#[test]
fn replay_fails_on_what_the_file_does_not_expect() {
    let sandbox = Sandbox::with("corpus/swap.pz", SWAP);
    sandbox.run(0, "replay");
    sandbox.write("wrong.pz", SWAP.replace("returns=2", "returns=3"));
    sandbox.run(1, "replay wrong.pz").says("should return 3");
    sandbox.write("fixed.pz", format!("{SWAP}!expect crash phi-elim\n"));
    sandbox.run(1, "replay fixed.pz").says("does not show");
    sandbox.write("foreign.pz", format!("{SWAP}!subject mine\n"));
    sandbox.run(3, "replay foreign.pz").says("its subject is `mine`");
}

#[test]
fn reduce_keeps_what_a_command_accepts() {
    let sandbox = Sandbox::with("p.ll", PROGRAM);
    let reduced = sandbox.run(0, "reduce p.ll --test 'grep -q icmp'").stdout;
    assert!(reduced.contains("icmp") && !reduced.contains("phi "), "{reduced}");
    sandbox.run(2, "reduce p.ll --test false").says("does not exit with 0");
    sandbox.run(2, "reduce p.ll").says("nothing to reduce");
}

#[test]
fn a_folder_is_read_without_the_attachments_of_its_findings() {
    let sandbox = Sandbox::with("cases/swap.pz", SWAP);
    for name in ["swap.ll", "swap.html", "other.ll"] {
        sandbox.write(&format!("cases/{name}"), PROGRAM);
    }
    sandbox.run(0, "verify cases").says("verified 2 functions");
    sandbox.run(0, "replay cases").says("replayed 2 cases");
}

#[test]
fn reduce_writes_the_format_that_its_output_names() {
    let sandbox =
        Sandbox::with("p.ll", "define i32 @f(i32 %a) {\n %b = xor i32 %a, 5\n ret i32 %b\n}");
    sandbox.run(0, "reduce p.ll --command 'sed s/xor/and/' -o small.ll");
    assert!(sandbox.read("small.ll").contains("xor i"));
    sandbox.run(0, "verify small.ll");
}

#[test]
fn a_tilde_in_the_llc_command_is_the_home_folder() {
    let home = |command: &mut assert_cmd::Command| _ = command.env("HOME", "/no where");
    Sandbox::new()
        .run_with(2, "fuzz --llc '~/bin/llc -O2'", home)
        .says("cannot find `/no where/bin/llc`");
}
