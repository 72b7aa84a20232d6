//! The command line: one module for each command, and a few for what they share.

mod artifact;
mod check;
mod compile;
mod distill;
mod equiv;
mod faults;
mod flags;
mod fuzz;
mod generate;
mod help;
mod insight;
mod load;
mod machine_ir;
mod output;
mod page;
mod passes;
mod progress;
mod proofs;
mod reduce;
mod replay;
mod report;
mod run;
mod subject;
mod verify;

use clap::{FromArgMatches, Parser, Subcommand};
use std::process::ExitCode;

/// A compiler back end inside a differential fuzzing and verification harness.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "\
Exit status:
  0  all held
  1  a finding, or a refutation
  2  bad usage, or unreadable or unsupported input
  3  no finding, but something was skipped or is unknown";

#[derive(Subcommand)]
enum Command {
    /// Generate functions and check them after every pass
    Fuzz(fuzz::Arguments),
    /// Check the functions of .pz or .ll files after every pass
    Check(check::Arguments),
    /// Prove or refute that the functions of one file refine those of another
    Equiv(equiv::Arguments),
    /// Run the verifier alone
    Verify(verify::Arguments),
    /// Run one function in the interpreter and print its result
    Run(run::Arguments),
    /// Take a file through the passes and write the result
    Compile(compile::Arguments),
    /// Print one generated case
    Gen(generate::Arguments),
    /// Shrink a failing case
    Reduce(reduce::Arguments),
    /// Run saved cases again
    Replay(replay::Arguments),
    /// Show a case pass by pass, as one HTML page
    Report(page::Arguments),
    /// List the passes and their options
    Passes(passes::Arguments),
    /// Inject each known fault in turn, and report how soon it is caught
    Faults(faults::Arguments),
    /// Add to the corpus the cases that reach or catch something new
    Distill(distill::Arguments),
    /// Print a script that completes commands and flags in a shell
    Completions(help::Arguments),
}

/// How a command that ran to its end turned out. A later one outweighs an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Held,
    Incomplete,
    Finding,
    /// Some input could not be read, and the error has been shown.
    BadInput,
}

impl Status {
    fn of(has_finding: bool, is_incomplete: bool) -> Self {
        match (has_finding, is_incomplete) {
            (true, _) => Self::Finding,
            (false, true) => Self::Incomplete,
            (false, false) => Self::Held,
        }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&help::command().get_matches());
    let outcome = match cli.unwrap_or_else(|error| error.exit()).command {
        Command::Fuzz(arguments) => fuzz::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Equiv(arguments) => equiv::run(&arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Compile(arguments) => compile::run(&arguments),
        Command::Gen(arguments) => generate::run(&arguments),
        Command::Reduce(arguments) => reduce::run(&arguments),
        Command::Replay(arguments) => replay::run(&arguments),
        Command::Report(arguments) => page::run(&arguments),
        Command::Completions(arguments) => help::completions(&arguments),
        Command::Passes(arguments) => passes::run(&arguments),
        Command::Faults(arguments) => faults::run(&arguments),
        Command::Distill(arguments) => distill::run(&arguments),
    };
    let status = outcome.unwrap_or_else(|error| {
        output::error(&error);
        Status::BadInput
    });
    ExitCode::from(match status {
        Status::Held => 0,
        Status::Finding => 1,
        Status::BadInput => 2,
        Status::Incomplete => 3,
    })
}
