//! `phizz fuzz`.

use super::flags::{CampaignFlags, GeneratorFlags, PlanFlags, fresh_seed};
use super::output::{self, counted, percent, share};
use super::subject::SubjectFlags;
use super::{Status, machine_ir, progress, proofs, report};
use anyhow::Result;
use indicatif::HumanCount;
use phizz::generator::Generator;
use phizz::shapes::Shape;
use phizz::{Generated, Plan, Summary, Tally};
use serde_json::json;
use std::time::Duration;
use strum::IntoEnumIterator;

const DEFAULT_TIME: Duration = Duration::from_secs(10);
const MAX_LISTED_COUNTERS: usize = 12;
const SHAPE_COLUMNS: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// Decides every case [default: 0 with --cases, and otherwise a fresh one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cases to check, over all shards [default: as many as fit in 10 seconds]
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    generator: GeneratorFlags,
    #[command(flatten)]
    campaign: CampaignFlags,
    /// Show how often each behaviour of each pass occurred
    #[arg(long)]
    stats: bool,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let subject = arguments.subject.or_engine()?;
    let default_seed = || if arguments.cases.is_some() { 0 } else { fresh_seed() };
    let cases = Generated {
        seed: arguments.seed.unwrap_or_else(default_seed),
        count: arguments.cases.unwrap_or(u64::MAX),
        shard: arguments.campaign.shard,
        settings: arguments.generator.settings(),
        plan: arguments.plan.over(&Plan::default(), &*subject)?,
    };
    // Passes that no function can go through are a mistake, and not a reason to skip every case.
    let case = cases.case(0, &*subject, &mut Generator::default());
    subject.session().begin(&case.plan, &mut case.symbols.clone(), &case.function)?;
    let mut campaign = arguments.campaign.campaign(subject)?;
    campaign.time_limit = campaign.time_limit.or(arguments.cases.is_none().then_some(DEFAULT_TIME));

    let (seed, progress) =
        (cases.seed, progress::reporter(cases.shard.share_of(cases.count), campaign.time_limit));
    let summary = report::salvage(campaign.fuzz(cases, progress))?;
    summary
        .tally
        .proofs
        .iter()
        .try_for_each(|it| proofs::show(it, "case", arguments.campaign.json))?;
    if arguments.campaign.json {
        report::show_new_findings(&summary, true)?;
        output::json(&to_json(&summary, seed))?;
    } else {
        // The findings come last, so that the tables do not push them off the screen.
        output::line(format_args!("{}\n", closing_table(&summary, arguments.stats)))?;
        report::show_new_findings(&summary, false)?;
        output::line(closing_line(&summary, seed))?;
    }
    let title = format!("Fuzzing {} with seed {seed}", campaign.subject.variant(&Plan::default()));
    arguments.campaign.write_index(&summary, &title)?;
    machine_ir::warn_of_idle_passes(&*campaign.subject, &summary.tally);
    Ok(Status::of(summary.new_findings().next().is_some(), summary.is_incomplete()))
}

fn to_json(summary: &Summary, seed: u64) -> serde_json::Value {
    let tally = &summary.tally;
    let shapes: serde_json::Value =
        Shape::iter().map(|shape| (shape.to_string(), tally.cases_with(shape))).collect();
    let own = json!({
        "seed": seed,
        "cases": tally.cases,
        "skipped": summary.skipped.len(),
        "shapes": shapes,
        "values_observed": share(tally.flow.observed_values, tally.flow.values),
        "phis_observed": share(tally.flow.observed_phis, tally.flow.phis),
    });
    report::summary_json(summary, own)
}

/// On how many inputs machine code was judged on the processor, and why not on the rest.
fn native_line(tally: &phizz::Tally) -> Option<String> {
    let judged = tally.counters.get(phizz::RAN_NATIVELY).copied().unwrap_or(0);
    let skipped = tally.counters.iter().filter_map(|(name, count)| {
        Some(format!(
            "; not on {count} ({})",
            name.strip_prefix(phizz::NOT_RUN_NATIVELY)?.replace('-', " ")
        ))
    });
    let skipped: String = skipped.collect();
    (judged != 0 || !skipped.is_empty())
        .then(|| format!("machine code ran on {}{skipped}", counted(judged, "input")))
}

fn closing_table(summary: &Summary, stats: bool) -> String {
    let tally = &summary.tally;
    let mut sections = vec![report::pass_table(tally, "cases"), shape_table(tally)];
    sections.extend(stats.then(|| report::counter_table(&tally.counters)));

    let missed: Vec<&str> =
        tally.counters.iter().filter(|&(_, &count)| count == 0).map(|(&name, _)| name).collect();
    let reached = format!("{} of {}", tally.counters.len() - missed.len(), tally.counters.len());
    let coverage = [
        ["edges taken", &percent(tally.edges_taken, tally.edges)],
        ["values observed", &percent(tally.flow.observed_values, tally.flow.values)],
        ["PHIs observed", &percent(tally.flow.observed_phis, tally.flow.phis)],
        ["counters reached", &reached],
    ];
    sections.push(output::table(coverage.map(|row| row.map(String::from).to_vec()), &[1]));
    if !missed.is_empty() && !stats {
        let more = missed
            .len()
            .checked_sub(MAX_LISTED_COUNTERS + 1)
            .map(|more| format!(", and {} more that --stats lists", more + 1));
        sections.push(format!(
            "not reached: {}{}",
            missed[..missed.len().min(MAX_LISTED_COUNTERS)].join(", "),
            more.unwrap_or_default()
        ));
    }
    sections.extend(native_line(tally));
    sections.extend(summary.skipped.first().map(|first| {
        format!("{} skipped: {}", counted(summary.skipped.len() as u64, "case"), first.reason)
    }));
    sections.join("\n\n")
}

fn closing_line(summary: &Summary, seed: u64) -> String {
    let tally = &summary.tally;
    format!(
        "seed {seed}: {} and {} in {:.1} s ({} a second): {}",
        counted(tally.cases, "case"),
        counted(tally.instructions, "instruction"),
        summary.elapsed.as_secs_f64(),
        HumanCount(summary.rate() as u64),
        report::verdict(summary),
    )
}

/// The share of cases that had each shape, in several columns.
fn shape_table(tally: &Tally) -> String {
    let cell = |shape| match tally.cases_with(shape) {
        0 => [shape.to_string(), "never".to_owned()],
        count => [shape.to_string(), percent(count, tally.cases)],
    };
    let cells: Vec<_> = Shape::iter().map(cell).collect();
    let height = cells.len().div_ceil(SHAPE_COLUMNS);
    let rows =
        (0..height).map(|row| cells.iter().skip(row).step_by(height).flatten().cloned().collect());
    let header = ["shape", "cases"].repeat(SHAPE_COLUMNS).into_iter().map(String::from).collect();
    output::table([header].into_iter().chain(rows), &[1, 3, 5])
}
