//! Every command that writes, when it is killed, when the disk is full and when nobody listens.

use crate::support::{SWAP, Sandbox};

/// A finding, with a page of many kilobytes.
const FINDS: &str = "check xor.pz --command 'sed s/xor/and/'";
/// The commands that write `out/result`, each more than 512 bytes.
const WRITERS: [&str; 4] = [
    "compile swap.pz --emit obj -o out/result",
    "report swap.pz -o out/result",
    "reduce long.pz --test 'grep -q keep' -o out/result",
    "fuzz --cases 2 --passes phi-elim --index out/result",
];
/// The first write past 512 bytes kills the process.
const KILLS: &str = "ulimit -c 0; ulimit -f 1";
/// That write fails instead, as it does on a full disk.
const FILLS: &str = "trap '' XFSZ; ulimit -f 1";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with("swap.pz", SWAP);
    sandbox.write("xor.pz", "function @f(%a: i32) -> i32 {\n %b = xor %a, 5\n return %b\n}");
    let name = "keep".repeat(200);
    sandbox.write("long.pz", format!("function @{name}() {{\n return\n}}"));
    sandbox.write("out/result", "old");
    sandbox
}

#[test]
fn a_command_that_dies_while_it_writes_leaves_the_old_file() {
    for command in WRITERS {
        let sandbox = sandbox();
        assert!(!matches!(sandbox.shell(&format!("{KILLS}; phizz {command}")).0, Some(0..=3)));
        let (status, output) = sandbox.shell(&format!("{FILLS}; phizz {command}"));
        assert_eq!(status, Some(2), "{command}");
        output.says("error: cannot write ");
        assert_eq!(
            (sandbox.list("out"), sandbox.read("out/result")),
            (vec!["result".into()], "old".into())
        );
    }
}

#[test]
fn a_campaign_that_dies_while_it_writes_leaves_only_whole_files() {
    for (limit, status) in [(KILLS, 128 + 25), (FILLS, 2)] {
        let sandbox = sandbox();
        assert_eq!(sandbox.shell(&format!("{limit}; phizz {FINDS}")).0, Some(status));
        let [case] = &sandbox.list("findings")[..] else {
            panic!("{:?}", sandbox.list("findings"))
        };
        sandbox.run(1, &format!("replay findings/{case} --command 'sed s/xor/and/'"));
    }
}

#[test]
fn a_finding_that_cannot_be_saved_is_printed() {
    let sandbox = sandbox();
    // The case file holds the command, which is made too long for it.
    let padding = " ".repeat(512);
    let (status, output) = sandbox.shell(&format!("{FILLS}; phizz {FINDS}'{padding}'"));
    assert_eq!(status, Some(2));
    output.says("function @f(");
    output.says("a finding could not be saved: cannot write findings/command-miscompile-");
    assert_eq!(sandbox.list("findings"), [""; 0]);
}

/// The superuser may write in any folder, but nobody can in a file.
#[test]
fn an_unwritable_folder_is_an_error_that_names_it() {
    let sandbox = sandbox();
    sandbox.write("corpus/README", "");
    for command in [
        "fuzz --time 3600 --out swap.pz/in",
        "compile swap.pz -o swap.pz/in",
        "compile swap.pz --draw swap.pz/in",
        "report swap.pz -o swap.pz/in",
        "equiv swap.pz swap.pz --emit-smt swap.pz/in",
        "distill --passes split-edges --cases 30 --size 30 --out swap.pz/in",
    ] {
        let error = sandbox.run(2, command).stderr;
        assert!(error.contains(": cannot") && error.contains("swap.pz/in"), "{error}");
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_device_is_one() {
    let sandbox = sandbox();
    for command in [
        "gen",
        "passes",
        "completions bash",
        "run swap.pz 1",
        "verify swap.pz",
        "replay swap.pz",
        "compile swap.pz",
        "report swap.pz",
        "equiv swap.pz swap.pz",
        "check swap.pz --json",
        "fuzz --cases 2 --passes phi-elim",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut phizz = std::process::Command::new(env!("CARGO_BIN_EXE_phizz"));
        phizz.args(command.split(' ')).current_dir(sandbox.path(""));
        let status = phizz.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{command}");

        let (status, output) = sandbox.shell(&format!("phizz {command} >/dev/full"));
        assert_eq!(status, Some(2), "{command}");
        output.says("cannot write to standard output: No space left");
    }
}
