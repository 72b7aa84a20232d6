//! The examples in `--help`, and `phizz completions`.

use super::{Cli, Status, output};
use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

/// Command lines, each with what it is for. Each is shown under the command that it runs.
const EXAMPLES: &[(&str, &str)] = &[
    ("fuzz", "Fuzz the whole back end for 10 seconds"),
    ("fuzz --passes tail-dup,phi-elim --cases 100000", "Check two passes on a fixed set of cases"),
    ("fuzz --time 3600 --known findings", "Run for an hour, and report only what is new"),
    ("fuzz --command 'python3 pass.py'", "Check a pass of your own, in any language"),
    ("fuzz --command 'opt -S -passes=simplifycfg' --format ll", "Check an LLVM pass"),
    ("fuzz --subject regalloc2", "Check regalloc2"),
    (
        "fuzz --llc 'llc-22 -O2' --time 60",
        "Run what llc compiles, and compare it with the interpreter",
    ),
    (
        "check --llc 'llc-22 -O2' --llc-pass greedy program.ll",
        "Prove one pass of llc on a real program",
    ),
    ("check program.ll", "Check every function of a real program"),
    ("check --passes phi-elim --json cases/", "Check one pass on a folder, for a script"),
    (
        "check --prove --passes tail-dup program.ll",
        "Prove a pass on every function, for all inputs",
    ),
    ("equiv before.ll after.ll", "Prove or refute that the second refines the first"),
    ("equiv before.mir after.mir", "The same for LLVM's machine IR, around one pass"),
    (
        "equiv a.pz b.pz --function f --emit-smt queries",
        "Compare one function, and save Z3's queries",
    ),
    ("verify -", "Verify the module on standard input"),
    ("run gcd.pz 12 18", "Run a function on two arguments"),
    ("run gcd.pz --after phi-elim 12 18", "Run it as a pass leaves it"),
    ("compile program.ll -o program.o", "Compile at -O2"),
    ("compile case.pz --stop-after phi-elim --emit pz -o -", "Print the code after a pass"),
    ("gen --seed 7 --size 40", "Print a small case"),
    ("gen --seed 7 --emit ll --without floats", "Print one as LLVM IR, with no floats"),
    ("reduce case.pz -o small.pz", "Shrink a case while it shows the same finding"),
    ("reduce crash.ll --test './crashes.sh {}'", "Shrink it while a script succeeds"),
    ("replay", "Replay the regression corpus"),
    ("replay findings/", "See which findings are fixed"),
    ("report case.pz -o case.html", "Show a case pass by pass"),
    ("report program.ll --entry main -o main.html", "Show one function of a program"),
    ("passes", "List the passes, pipelines and options"),
    ("faults --list", "List the faults that can be injected"),
    ("distill findings/", "Add the cases that reach something new to the corpus"),
    ("completions bash", "Print the script; `source <(phizz completions bash)` loads it"),
];

/// The whole command line, with examples.
pub fn command() -> clap::Command {
    Cli::command().mut_subcommands(|command| {
        let is_own = |(line, _): &&(&str, &str)| line.split(' ').next() == Some(command.get_name());
        let own = EXAMPLES.iter().filter(is_own);
        let examples: String =
            own.map(|(line, job)| format!("\n  # {job}\n  phizz {line}\n")).collect();
        if examples.is_empty() {
            return command;
        }
        let earlier = command.get_after_help().map_or(String::new(), |text| format!("{text}\n\n"));
        command.after_help(format!("{earlier}Examples:{examples}"))
    })
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell to complete commands and flags in
    shell: Shell,
}

pub fn completions(arguments: &Arguments) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command(), "phizz", &mut script);
    output::print(String::from_utf8_lossy(&script))?;
    Ok(Status::Held)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_example_is_a_valid_command_line() {
        for (line, _) in super::EXAMPLES {
            let words = shlex::split(&format!("phizz {line}")).unwrap();
            if let Err(error) = super::command().try_get_matches_from(words) {
                panic!("phizz {line}: {error}");
            }
        }
    }
}
