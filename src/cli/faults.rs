//! `phizz faults`.

use super::flags::{GeneratorFlags, WorkerFlags, fresh_seed};
use super::output::{self, counted};
use super::{Status, report};
use anyhow::{Result, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressIterator};
use phizz::codegen::FaultInfo;
use phizz::{CASE_BUDGET, Engine, Generated, Hunt, Plan, Subject};
use serde_json::json;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[derive(clap::Args)]
pub struct Arguments {
    /// Decides every case [default: a fresh one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Give up on a fault after this many cases
    #[arg(long, value_name = "N", default_value_t = CASE_BUDGET)]
    cases: u64,
    /// Only these faults
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    fault: Vec<String>,
    /// Only the faults of these passes; the campaign stays the default one
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Describe the faults, and run nothing
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    generator: GeneratorFlags,
    #[command(flatten)]
    workers: WorkerFlags,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let faults = chosen(arguments)?;
    if arguments.list {
        list(&faults, arguments.json)?;
        return Ok(Status::Held);
    }
    let mut campaign = arguments.workers.campaign(Arc::new(Engine))?;
    // The budget in seconds is that of one core.
    campaign.jobs = arguments.workers.jobs().unwrap_or(NonZeroUsize::MIN);
    let seed = arguments.seed.unwrap_or_else(fresh_seed);
    let cases = Generated {
        settings: arguments.generator.settings(),
        ..Generated::new(seed, arguments.cases)
    };

    let mut hunts = Vec::new();
    for &fault in faults.iter().progress_with(ProgressBar::new(faults.len() as u64)) {
        let hunt = campaign.hunt(fault, cases.clone())?;
        if campaign.interrupt.load(Relaxed) {
            break;
        }
        if let Some(finding) = hunt.finding.as_ref().filter(|_| !hunt.is_caught()) {
            output::message(format_args!(
                "{}: {}\n{}",
                fault.name,
                verdict(&hunt),
                report::finding(finding)
            ));
        }
        hunts.push(hunt);
    }
    if arguments.json {
        output::json(
            &json!({ "seed": seed, "faults": hunts.iter().map(to_json).collect::<Vec<_>>() }),
        )?;
    } else {
        output::line(closing_table(&hunts, seed))?;
    }
    Ok(Status::of(!hunts.iter().all(Hunt::is_caught), hunts.len() < faults.len()))
}

fn chosen(arguments: &Arguments) -> Result<Vec<FaultInfo>> {
    ensure!(
        Engine::faults().next().is_some(),
        "this build has no faults to inject; build it with `--features faults`"
    );
    arguments
        .fault
        .iter()
        .try_for_each(|fault| Engine.validate(&Plan::default().with_fault(fault)))?;
    arguments.passes.iter().try_for_each(|pass| Engine.validate(&Plan::new([pass.clone()])))?;
    let is_named = |fault: &FaultInfo| {
        arguments.fault.is_empty() || arguments.fault.iter().any(|name| name == fault.name)
    };
    let is_in_pass = |fault: &FaultInfo| {
        arguments.passes.is_empty()
            || arguments.passes.iter().any(|pass| fault.passes.contains(&pass.as_str()))
    };
    let faults: Vec<FaultInfo> = Engine::faults().filter(is_named).filter(is_in_pass).collect();
    ensure!(!faults.is_empty(), "no fault fits --fault and --passes");
    Ok(faults)
}

fn list(faults: &[FaultInfo], as_json: bool) -> Result<()> {
    if as_json {
        let one = |fault: &FaultInfo| json!({ "name": fault.name, "pass": fault.passes[0], "passes": fault.passes, "mistake": fault.mistake });
        return output::json(&json!({ "faults": faults.iter().map(one).collect::<Vec<_>>() }));
    }
    let rows = faults.iter().map(|fault| [fault.name, fault.passes[0], fault.mistake]);
    output::line(output::table(
        [["fault", "pass", "mistake"]]
            .into_iter()
            .chain(rows)
            .map(|row| row.map(String::from).to_vec()),
        &[],
    ))
}

/// The pass that has the fault. Of several that share the faulty code, it is the one that was blamed.
fn pass(hunt: &Hunt) -> &str {
    hunt.finding
        .as_ref()
        .filter(|_| hunt.is_caught())
        .map_or(hunt.fault.passes[0], |finding| &finding.failure.identity.pass)
}

fn to_json(hunt: &Hunt) -> serde_json::Value {
    let finding = hunt.finding.as_ref();
    json!({
        "name": hunt.fault.name,
        "pass": pass(hunt),
        "caught": hunt.is_caught(),
        "blamed": finding.map(|finding| &finding.failure.identity.pass),
        "oracle": finding.map(|finding| finding.failure.oracle.to_string()),
        "kind": finding.map(|finding| finding.failure.identity.kind.to_string()),
        "cases": hunt.cases,
        "seconds": hunt.elapsed.as_secs_f64(),
        "instructions": finding.map(|finding| finding.case.function.size()),
    })
}

fn verdict(hunt: &Hunt) -> String {
    match &hunt.finding {
        None => "MISSED".to_owned(),
        Some(finding) if hunt.is_caught() => finding.failure.oracle.to_string(),
        Some(_) if !hunt.is_due_to_fault => "FAILS WITHOUT IT".to_owned(),
        Some(finding) => format!("BLAMED ON {}", finding.failure.identity.pass),
    }
}

fn closing_table(hunts: &[Hunt], seed: u64) -> String {
    let size = |hunt: &Hunt| hunt.finding.as_ref().map(|finding| finding.case.function.size());
    let row = |hunt: &Hunt| {
        let (cases, seconds) =
            (HumanCount(hunt.cases).to_string(), format!("{:.2}", hunt.elapsed.as_secs_f64()));
        let size = size(hunt).map(|size| size.to_string()).unwrap_or_default();
        vec![hunt.fault.name.to_owned(), pass(hunt).to_owned(), verdict(hunt), cases, seconds, size]
    };
    let header = ["fault", "pass", "caught by", "cases", "seconds", "instructions"]
        .map(String::from)
        .to_vec();
    let table = output::table([header].into_iter().chain(hunts.iter().map(row)), &[3, 4, 5]);

    let mut sizes: Vec<usize> =
        hunts.iter().filter(|hunt| hunt.is_caught()).filter_map(size).collect();
    sizes.sort_unstable();
    let median = sizes.get(sizes.len() / 2).map(|&median| {
        format!(", reduced to a median of {}", counted(median as u64, "instruction"))
    });
    format!(
        "{table}\n\nseed {seed}: caught {} of {}{}",
        sizes.len(),
        counted(hunts.len() as u64, "fault"),
        median.unwrap_or_default()
    )
}
