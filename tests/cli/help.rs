//! Examples, suggestions, completions and standard input.

use crate::support::{SWAP, Sandbox};

#[test]
fn every_command_has_an_example() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(0, "--help").stdout;
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(names.contains(&"report"), "{help}");
    for name in names.into_iter().filter(|&name| name != "help") {
        sandbox.run(0, &format!("{name} --help")).says(&format!("\n  phizz {name}"));
    }
}

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.run(2, "fuzz --passes taildup").says("did you mean `tail-dup`?");
    sandbox.run(2, "fuzz --passes PHI_ELIM").says("did you mean `phi-elim`?");
    sandbox.run(2, "fuzz --option analysis=all").says("did you mean `analyses`?");
    sandbox.run(2, "fuzz --without flaots").says("did you mean `floats`?");
    sandbox.run(2, "fuzz --subject regaloc2").says("did you mean `regalloc2`?");
    assert!(!sandbox.run(2, "fuzz --passes xyzzy").stderr.contains("did you mean"));
}

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::new().run(0, &format!("completions {shell}"));
        script.says("replay");
        script.says("pass-timeout");
    }
}

#[test]
fn a_dash_is_standard_input_in_either_format() {
    let piped = |status, arguments: &str, text: &'static str| {
        Sandbox::new().run_with(status, arguments, |command| _ = command.write_stdin(text))
    };
    let llvm = "define i32 @f() {\n  ret i32 7\n}\n";
    assert_eq!(piped(0, "run -", llvm).last_line(), "7");
    for command in ["verify -", "check - --passes phi-elim", "replay -", "report -"] {
        piped(0, command, SWAP);
    }
    piped(2, "verify -", "function @f( {").says("<stdin>:1:");
}
