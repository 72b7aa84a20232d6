//! `--command` and `--subject regalloc2`.

use crate::support::{Output, SWAP, Sandbox};

const EXAMPLE: &str = include_str!("../../examples/strength_reduction.py");

fn fuzz(sandbox: &Sandbox, status: i32, flags: &str) -> Output {
    sandbox.run(status, &format!("fuzz --json --jobs 1 --fail-fast {flags}"))
}

/// The kind of the one finding, and the text of its file.
fn finding(flags: &str) -> (String, String) {
    let sandbox = Sandbox::with("pass.py", EXAMPLE);
    let json = fuzz(&sandbox, 1, flags).json();
    let [finding] = &json["findings"].as_array().unwrap()[..] else { panic!("{json}") };
    let file = sandbox.read(finding["file"].as_str().unwrap());
    let replay = file.lines().find_map(|line| line.strip_prefix("; Replay with: phizz ")).unwrap();
    sandbox.run(1, &format!("{replay} --pass-timeout 0.5"));
    (finding["kind"].as_str().unwrap().to_owned(), file)
}

#[test]
fn a_program_that_changes_nothing_is_clean() {
    for format in ["pz", "ll"] {
        let json =
            fuzz(&Sandbox::new(), 0, &format!("--cases 40 --command cat --format {format}")).json();
        assert_eq!((&json["cases"], &json["passes"]["command"]), (&40.into(), &0.into()));
    }
}

#[test]
fn a_right_change_is_clean_even_where_tables_hold_blocks() {
    let flags = r#"--cases 100 --command "sed -E 's/= add (%[0-9]+), (%[0-9]+)$/= add \\2, \\1/'""#;
    let json = fuzz(&Sandbox::new(), 0, flags).json();
    assert!(json["passes"]["command"].as_u64() > Some(50));
    assert!(json["shapes"]["indirect-jump"].as_u64() > Some(3));
}

#[test]
fn a_wrong_change_is_a_miscompile() {
    for format in ["pz", "ll"] {
        let (kind, file) =
            finding(&format!("--cases 5 --size 20 --command 'sed s/xor/and/' --format {format}"));
        assert_eq!(kind, "miscompile");
        assert!(file.contains("xor"), "{file}");
    }
}

#[test]
fn a_crash_keeps_standard_error() {
    let (kind, file) =
        finding("--cases 1 --size 5 --command 'echo out of cheese >&2; kill -SEGV $$'");
    assert_eq!(kind, "crash");
    assert!(file.contains("out of cheese") && file.contains("SIGSEGV"), "{file}");
}

#[test]
fn a_program_that_sleeps_is_a_hang() {
    let (kind, file) =
        finding("--cases 500 --size 3 --pass-timeout 0.2 --command 'echo yawn >&2; sleep 60'");
    assert_eq!(kind, "hang");
    assert!(file.contains("yawn"), "{file}");
}

#[test]
fn output_that_is_no_function_is_a_finding() {
    for command in ["true", "echo nonsense", "head -c 60", "sed /return/d"] {
        let (kind, file) =
            finding(&format!("--cases 1 --size 5 --command 'echo sorry >&2; {command}'"));
        assert_eq!(kind, "verifier", "{file}");
    }
}

#[test]
fn a_program_that_cannot_be_run_is_an_error() {
    Sandbox::new().run(2, "fuzz --command no-such-program").says("cannot be run");
    Sandbox::new().run(2, "fuzz --command ' '").says("is not a command");
    Sandbox::new().run(2, "fuzz --format ll").says("--command");
}

#[test]
fn the_python_example_is_right_unless_it_is_asked_not_to_be() {
    let divide = "function @f(%n: i32) -> i32 {\n  %a = mul %n, 8\n  %b = sdiv %n, 4\n  %c = xor %a, %b\n  return %c\n}";
    let sandbox = Sandbox::with("pass.py", EXAMPLE);
    sandbox.write("divide.pz", format!("!subject command\n!input -1\n{divide}"));
    let json = sandbox.run(0, "check divide.pz --json --command 'python3 pass.py'").json();
    assert_eq!(json["passes"]["command"], 1);
    sandbox.run(1, "replay divide.pz --command 'python3 pass.py --signed'").says("miscompile");
}

#[test]
fn regalloc2_takes_given_code_through_both_allocators() {
    let json =
        Sandbox::with("swap.pz", SWAP).run(0, "check swap.pz --json --subject regalloc2").json();
    assert_eq!(json["passes"], serde_json::json!({ "ion": 1, "fastalloc": 1 }));
    Sandbox::new().run(2, "fuzz --subject regalloc2 --option regs=0").says("1 to 24");
}

#[test]
fn regalloc2_shows_its_known_bugs_and_no_others() {
    let corpus = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/regalloc2");
    let corpus = shlex::try_quote(corpus).unwrap();
    Sandbox::new().run(0, &format!("replay {corpus}")).says("0 failed, 0 skipped");
    let json =
        fuzz(&Sandbox::new(), 0, &format!("--subject regalloc2 --cases 200 --known {corpus}"))
            .json();
    assert_eq!(json["known"][0]["pass"], "fastalloc");
}

#[test]
fn a_slot_is_the_same_whichever_others_are_in_use() {
    let text = "declare @g(ptr)\nfunction @f() {\n  slot0 = size 4\n  slot1 = size 8\n  \
                %unused = copy slot0\n  call @g(slot1)\n  return\n}\n";
    Sandbox::with("slots.pz", text).run(0, "check slots.pz --command 'sed /copy/d'");
}

#[test]
fn regalloc2_takes_an_exit_that_reads_what_a_branch_defines() {
    let text = "function @f(%a: i8) -> i8 {\nentry:\n %b = shift_branch_if %a, other\n return %b\nother:\n return 0\n}";
    Sandbox::with("f.pz", text).run(0, "check f.pz --subject regalloc2");
}

#[test]
fn regalloc2_takes_two_branches_that_each_define_a_value() {
    let text = "function @f(%a: i8) {\nentry:\n %b = shift_branch_if %a, out\n %c = shift_branch_unless %a, out\nout:\n return\n}";
    Sandbox::with("f.pz", text).run(0, "check f.pz --subject regalloc2");
}
