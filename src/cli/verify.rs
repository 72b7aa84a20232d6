//! `phizz verify`.

use super::Status;
use super::load::{Loaded, case_files};
use super::output::{self, counted};
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The .pz or .ll files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let (mut functions, mut violations, mut skipped, mut status) =
        (0, Vec::new(), Vec::new(), Status::Held);
    // What is not a folder is left for the reader to complain of, so that the rest is verified.
    let named =
        |path: &PathBuf| if path.is_dir() { case_files(path) } else { Ok(vec![path.clone()]) };
    for path in &arguments.files.iter().map(named).collect::<Result<Vec<_>>>()?.concat() {
        let Ok(loaded) = Loaded::read(path).inspect_err(output::error) else {
            status = Status::BadInput;
            continue;
        };
        let module = &loaded.file.module;
        functions += module.functions.len() as u64;
        for (function, violation, error) in loaded.violations() {
            output::message(loaded.render(&error));
            let (line, column) = loaded.line_and_column(&error);
            violations.push(json!({
                "file": loaded.name,
                "line": line,
                "column": column,
                "function": function.map(|function| module.symbols.name(function.symbol)),
                "rule": violation.rule.to_string(),
                "message": violation.message,
            }));
        }
        loaded
            .skipped
            .iter()
            .for_each(|function| output::message(format_args!("skipped {function}")));
        skipped.extend(loaded.skipped);
    }
    if arguments.json {
        output::json(
            &json!({ "functions": functions + skipped.len() as u64, "skipped": skipped, "violations": violations }),
        )?;
    } else if status == Status::Held {
        output::line(format_args!(
            "verified {}: {}",
            counted(functions, "function"),
            counted(violations.len() as u64, "broken rule")
        ))?;
    }
    Ok(status.max(Status::of(!violations.is_empty(), !skipped.is_empty())))
}
