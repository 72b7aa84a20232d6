//! `equiv` on machine IR, and `--llc-pass`.

use crate::support::Sandbox;
use std::fmt::Write;

const PAIRS: &str = include_str!("mir/pairs.txt");
const TAIL_DUPLICATION: &str = include_str!("mir/taildup_phi_chain_pass.mir");
const COALESCER: &str = include_str!("mir/coalescer_commute_partial.mir");
const PHI_CHAIN: &str = include_str!("../../engine/llvm/tests/reader/cases/taildup_phi_chain.ll");
const SHARED_COPY: &str =
    include_str!("../../engine/llvm/tests/reader/cases/phielim_shared_copy.ll");

/// A file with the lines of `body` that do not start with `omitted`.
fn file(body: &str, omitted: char) -> String {
    let mut text = String::from("---\nname: f\ntracksRegLiveness: true\nstack:\n");
    text += "  - { id: 0, type: spill-slot, size: 8 }\nbody: |\n";
    for line in body.lines().filter(|line| !line.is_empty() && !line.starts_with(omitted)) {
        writeln!(text, "  {}", &line[1..]).unwrap();
    }
    text + "...\n"
}

fn pair(body: &str) -> Sandbox {
    let sandbox = Sandbox::with("a.mir", file(body, '+'));
    sandbox.write("b.mir", file(body, '-'));
    sandbox
}

#[test]
fn each_pair_has_its_verdict() {
    for case in PAIRS.split("\n== ").skip(1) {
        let (title, body) = case.split_once('\n').unwrap();
        let verdict = title.rsplit(": ").next().unwrap();
        let status = ["proved", "refuted", "", "unknown"].iter().position(|&it| it == verdict);
        println!("{title}");
        let output = pair(body).run(status.unwrap() as i32, "equiv a.mir b.mir --json");
        assert_eq!(output.json()["functions"][0]["verdict"], verdict);
    }
}

fn run_pass(release: u32, pass: &str, text: &str) -> Sandbox {
    let sandbox = Sandbox::with("a.mir", text);
    let mut llc = std::process::Command::new(format!("llc-{release}"));
    llc.args(["-mtriple=x86_64-linux-gnu", &format!("-run-pass={pass}"), "a.mir", "-o", "b.mir"]);
    assert!(llc.current_dir(sandbox.path("")).status().unwrap().success());
    sandbox
}

#[test]
fn llvms_own_miscompiles_are_refuted_at_the_first_wrong_value() {
    let output =
        run_pass(22, "early-tailduplication", TAIL_DUPLICATION).run(1, "equiv a.mir b.mir");
    ["a.mir:", "b.mir:", "reads in %"].into_iter().for_each(|words| output.says(words));
    run_pass(22, "register-coalescer", COALESCER).run(0, "equiv a.mir b.mir");
    let output = run_pass(19, "register-coalescer", COALESCER).run(1, "equiv a.mir b.mir");
    output.says("a.mir:20 `RET 0, $rax` reads in $rax the result of line 12");
}

#[test]
fn a_file_that_is_only_saved_another_way_is_the_same() {
    let sandbox = Sandbox::with("a.mir", TAIL_DUPLICATION);
    let windows =
        TAIL_DUPLICATION.replace("JMP_1 %bb.3", "JMP_1\t%bb.3 ; on").replace('\n', "\r\n");
    sandbox.write("b.mir", format!("\u{feff}# A comment.\r\n{windows}"));
    sandbox.run(0, "equiv a.mir b.mir");
    sandbox.run(0, "equiv a.mir a.mir").says("the pass changed nothing");
}

#[test]
fn bad_machine_ir_gets_its_place() {
    for (from, to, place) in [
        ("JMP_1 %bb.3", "JMP_1 %bb.9", "b.mir:16:5"),
        ("%1:gr64 = MOV64ri32 5", "%1:gr64 MOV64ri32 5", "b.mir:14:5"),
        ("bb.2:", "bb.1:", "b.mir:24:3"),
        ("id: 0", "id: zero", "b.mir:4:1"),
        ("name: f", "label: f", "b.mir:2:1"),
    ] {
        let sandbox = Sandbox::with("a.mir", TAIL_DUPLICATION);
        sandbox.write("b.mir", TAIL_DUPLICATION.replacen(from, to, 1));
        sandbox.run(2, "equiv a.mir b.mir").says(place);
    }
}

#[test]
fn damaged_machine_ir_never_panics() {
    use phizz::llvm::mir::{File, Machines};
    let (mut judge, mut judged) = (phizz::mir::Judge::default(), 0);
    let whole = File::read(COALESCER).unwrap();
    let machine = whole.machine(Machines::built_in()).unwrap();
    let words: Vec<&str> = COALESCER.split_inclusive([' ', '\n', '.', ':']).collect();
    for index in (0..words.len()).filter(|&index| !words[index].trim().is_empty()) {
        for other in ["", words[index * 7919 % words.len()], "é("] {
            let text = words[..index].concat() + other + &words[index + 1..].concat();
            for damaged in File::read(&text).iter().flat_map(|file| &file.functions) {
                let verdict = judge.compare(
                    machine,
                    [&whole.functions[0], damaged],
                    phizz::mir::Licence::Unknown,
                );
                judged += usize::from(verdict.is_ok());
            }
        }
    }
    assert!(judged > 50);
}

#[test]
fn a_user_can_add_the_target_of_the_manual() {
    let manual = include_str!("../../docs/machine-ir.md");
    let description = manual.split("```text\n").find(|it| it.starts_with("target toy")).unwrap();
    let allocated = |register: &str| {
        pair(&format!(
            " bb.0:\n   liveins: $r0\n-  %0:gpr = COPY $r0\n+  {register} = COPY $r0\n   CALL @g, csr_toy, implicit-def $r0\n\
             -  $r0 = ADD %0, $r0\n+  $r0 = ADD $r0, {register}\n   RET implicit $r0"
        ))
    };
    for (register, status) in [("$r4", 0), ("$r3", 1)] {
        let sandbox = allocated(register);
        sandbox.write("toy.txt", description.split("```").next().unwrap());
        sandbox.run(3, "equiv a.mir b.mir").says("lacks the register `$r0`");
        sandbox.run(status, "equiv a.mir b.mir --mir-target toy.txt");
        sandbox.write("toy.txt", "target toy: toy32\nmask csr: r9\n");
        sandbox.run(2, "equiv a.mir b.mir --mir-target toy.txt").says("toy.txt:2:11");
    }
}

#[test]
fn allocation_is_proved_on_each_target_and_is_not_the_idle_instance() {
    let sandbox = Sandbox::with("f.ll", PHI_CHAIN);
    for target in ["x86_64", "aarch64", "riscv64"] {
        let llc = format!("--llc 'llc-22 -O2 -mtriple={target}-linux-gnu'");
        let json = sandbox.run(0, &format!("check {llc} --llc-pass greedy f.ll --json")).json();
        assert_eq!([&json["passes"]["greedy"], &json["proved"], &json["unknown"]], [1, 1, 0]);
    }
    let output = sandbox.run(0, "check --llc 'llc-22 -O2' --llc-pass greedy,0 f.ll");
    output.says("greedy,0 changed nothing");
    sandbox
        .run(2, "check --llc 'llc-22 -O0' --llc-pass greedy f.ll")
        .says("no machine pass `greedy`");
    sandbox.run(2, "check --llc llc-22 --llc-pass greedy --function g f.ll").says("@g");
}

#[test]
fn a_miscompile_is_blamed_saved_and_replayed() {
    let sandbox = Sandbox::with("f.ll", SHARED_COPY);
    let passes = "--llc-pass early-tailduplication --llc-pass phi-node-elimination";
    let json = sandbox.run(1, &format!("check --llc 'llc-22 -O2' {passes} f.ll --json")).json();
    let finding = &json["findings"][0];
    assert_eq!([&finding["pass"], &finding["kind"]], ["phi-node-elimination", "miscompile"]);
    let stem = finding["file"].as_str().unwrap().trim_end_matches(".pz");
    sandbox.run(1, &format!("equiv {stem}.before.mir {stem}.after.mir"));
    sandbox.run(1, &format!("replay {stem}.pz"));
}

#[test]
fn generated_code_is_proved_through_allocation() {
    let flags = "--llc-pass greedy --llc-stress regalloc --cases 8 --size 30 --json";
    let json = Sandbox::new().run(0, &format!("fuzz --llc 'llc-22 -O2' {flags}")).json();
    assert_eq!(json["proved"], 8);
}
