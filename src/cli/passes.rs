//! `phizz passes`.

use super::{Status, output};
use anyhow::Result;
use phizz::codegen::{Level, OPTIONS, OptionInfo, PASSES, Pass};
use phizz::ir::Properties;
use serde_json::{Value, json};

const LEVELS: [Level; 2] = [Level::O0, Level::O2];

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    if arguments.json {
        output::json(&to_json())?;
        return Ok(Status::Held);
    }
    let row = |pass: &&Pass| {
        vec![
            pass.name.to_owned(),
            words(pass.needs).join(" "),
            words(pass.sets).join(" "),
            pass.summary.to_owned(),
        ]
    };
    let header = ["pass", "needs", "sets", ""].map(String::from).to_vec();
    output::line(format_args!(
        "{}\n",
        output::table([header].into_iter().chain(PASSES.iter().map(row)), &[])
    ))?;
    for level in LEVELS {
        let settings: String =
            level.settings().map(|(name, value)| format!(" {name}={value}")).collect();
        let with = if settings.is_empty() { "" } else { "; with" };
        output::line(format_args!("-{level}: {}{with}{settings}", pipeline(level).join(", ")))?;
    }
    output::line("\nOptions, for --option NAME=VALUE, with their defaults:")?;
    for OptionInfo { name, passes, help, default, .. } in OPTIONS {
        let passes = if passes.is_empty() { "any pass".to_owned() } else { passes.join(", ") };
        output::line(format_args!("\n{name}={default}  ({passes})\n    {help}"))?;
    }
    Ok(Status::Held)
}

fn words(properties: Properties) -> Vec<String> {
    properties.iter_names().map(|(name, _)| name.to_lowercase()).collect()
}

fn pipeline(level: Level) -> Vec<&'static str> {
    level.passes().map(|pass| pass.name).collect()
}

fn to_json() -> Value {
    let pass = |pass: &&Pass| {
        let (needs, refuses, sets) = (words(pass.needs), words(pass.refuses), words(pass.sets));
        json!({ "name": pass.name, "summary": pass.summary, "needs": needs, "refuses": refuses, "sets": sets, "counters": pass.counter_names().collect::<Vec<_>>() })
    };
    let option = |option: &OptionInfo| json!({ "name": option.name, "passes": option.passes, "help": option.help, "default": option.default, "samples": option.samples });
    json!({
        "passes": PASSES.iter().map(pass).collect::<Value>(),
        "options": OPTIONS.iter().map(option).collect::<Value>(),
        "pipelines": LEVELS.iter().map(|&level| (level.to_string(), pipeline(level))).collect::<Value>(),
    })
}
