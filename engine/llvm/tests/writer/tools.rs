//! Finding and running programs.

use phizz_llvm::Architecture;
use phizz_llvm::tools::{Llc, Tool};
use std::time::Duration;

#[test]
fn the_flags_say_what_to_write_for() {
    for (flags, architecture) in [
        ("-O2 -mtriple=x86_64-linux-gnu", Architecture::X86_64),
        ("--mtriple aarch64-linux-gnu -O0", Architecture::AArch64),
        ("-march=riscv64", Architecture::RiscV64),
    ] {
        let llc = Llc::find(&format!("llc-19 {flags}")).unwrap();
        assert_eq!((llc.version, llc.dialect().unwrap().architecture), (19, architecture));
        assert!(llc.pipeline().unwrap().iter().any(|pass| pass == "phi-node-elimination"));
    }
}

#[test]
fn a_command_that_cannot_serve_says_why() {
    let problem =
        |command| Llc::find(command).and_then(|llc| llc.dialect()).unwrap_err().to_string();
    assert_eq!(
        problem("llc-99 -O2"),
        "cannot find `llc-99`; install it (on Debian and Ubuntu, the package `llvm-99`), or give its full path"
    );
    assert!(problem("").contains("is not a command"));
    assert!(problem("llc-22 'open").contains("is not a command"));
    assert!(problem("true").contains("is not LLVM's `llc`"));
    assert!(
        problem("llc-22 -no-such-flag").contains("Unknown command line argument '-no-such-flag'")
    );
    assert!(problem("llc-22 -mtriple=i686-linux-gnu").contains("compiles for `i686-linux-gnu`"));
}

#[test]
fn a_program_that_does_not_end_is_killed() {
    let finished =
        Tool::named("sleep", "coreutils").with(["1000"]).run(&[], Duration::from_millis(10));
    assert_eq!(finished.unwrap().status, None);
}

#[test]
fn a_command_is_shown_as_a_shell_takes_it() {
    let tool = Tool::named("my llc", "llvm").with(["-mattr=+d,-c", "-x=$(date)"]);
    assert_eq!(tool.to_string(), "'my llc' -mattr=+d,-c '-x=$(date)'");
}
