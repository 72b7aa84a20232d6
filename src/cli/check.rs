//! `phizz check`.

use super::flags::{CampaignFlags, PlanFlags};
use super::load::{Format, Loaded, case_files};
use super::output::{self, counted, percent};
use super::subject::SubjectFlags;
use super::{Status, machine_ir, progress, proofs, report};
use anyhow::{Context, Result, ensure};
use phizz::{Campaign, Given, Plan, Skipped, Summary};
use serde_json::json;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

#[derive(clap::Args)]
pub struct Arguments {
    /// The .pz or .ll files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check only this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Decides the invented arguments, memory and results of calls
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    campaign: CampaignFlags,
    /// Show how often each behaviour of each pass occurred
    #[arg(long)]
    stats: bool,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let subject = arguments.subject.or_engine()?;
    arguments.plan.over(&Plan::default(), &*subject)?;
    let (mut campaign, start) = (arguments.campaign.campaign(subject)?, Instant::now());
    let (mut total, mut status) = (Summary::default(), Status::Held);
    let files =
        arguments.files.iter().map(|path| case_files(path)).collect::<Result<Vec<_>>>()?.concat();
    ensure!(!files.is_empty(), "there is no .pz or .ll file to check");
    let mut seen = HashSet::new();
    // One bad file does not keep the others from being checked.
    for path in files {
        campaign.time_limit =
            arguments.campaign.time.map(|limit| limit.saturating_sub(start.elapsed()));
        match check_file(arguments, &campaign, &path, &mut seen) {
            Ok(summary) => {
                campaign.known.extend(
                    summary.findings.iter().map(|finding| finding.failure.identity.clone()),
                );
                total += summary;
            }
            Err(error) => {
                output::error(&error);
                status = Status::BadInput;
            }
        }
    }
    if status == Status::BadInput && total.tally.cases == 0 {
        return Ok(status);
    }
    for name in arguments.functions.iter().map(|name| name.trim_start_matches('@')) {
        ensure!(seen.contains(name), "no file defines @{}", name.escape_debug());
    }
    total.elapsed = start.elapsed();
    show(arguments, &total)?;
    let title = format!("Checking {} on given code", campaign.subject.variant(&Plan::default()));
    arguments.campaign.write_index(&total, &title)?;
    machine_ir::warn_of_idle_passes(&*campaign.subject, &total.tally);
    Ok(status.max(Status::of(total.new_findings().next().is_some(), total.is_incomplete())))
}

fn check_file(
    arguments: &Arguments,
    campaign: &Campaign,
    path: &Path,
    seen: &mut HashSet<String>,
) -> Result<Summary> {
    let mut loaded = Loaded::read_verified(path)?;
    if !arguments.functions.is_empty() {
        let wanted = || arguments.functions.iter().map(|name| name.trim_start_matches('@'));
        let module = &mut Arc::make_mut(&mut loaded.file).module;
        module.functions.retain(|it| wanted().any(|name| name == module.symbols.name(it.symbol)));
        loaded.skipped.retain(|it| wanted().any(|name| name == it.function));
        let read = module.functions.iter().map(|it| module.symbols.name(it.symbol));
        seen.extend(read.chain(loaded.skipped.iter().map(|it| &*it.function)).map(String::from));
    }
    let is_llvm = loaded.format == Format::Ll && !loaded.file.module.functions.is_empty();
    let studied = campaign.subject.study(is_llvm.then(|| loaded.text()), campaign.jobs);
    studied.with_context(|| loaded.name.clone())?;
    let (module, shard) = (&loaded.file.module, arguments.campaign.shard);
    let plan = arguments
        .plan
        .for_file(&loaded.file, &*campaign.subject)
        .with_context(|| loaded.name.clone())?;
    let cases = Given {
        plan,
        shard,
        seed: arguments.seed,
        ..Given::new(&loaded.name, loaded.file.clone())
    };
    let progress =
        progress::reporter(shard.share_of(module.functions.len() as u64), campaign.time_limit);
    let mut summary = report::salvage(campaign.check(cases, progress))?;
    let unread =
        loaded.skipped.iter().enumerate().filter(|&(index, _)| shard.contains(index as u64));
    summary.skipped.extend(unread.map(|(_, skipped)| Skipped::clone(skipped)));
    Ok(summary)
}

fn show(arguments: &Arguments, summary: &Summary) -> Result<()> {
    let tally = &summary.tally;
    let functions = tally.cases + summary.skipped.len() as u64;
    tally.proofs.iter().try_for_each(|it| proofs::show(it, "function", arguments.campaign.json))?;
    if arguments.campaign.json {
        report::show_new_findings(summary, true)?;
        let own =
            json!({ "functions": functions, "checked": tally.cases, "skipped": summary.skipped });
        return output::json(&report::summary_json(summary, own));
    }
    summary
        .skipped
        .iter()
        .try_for_each(|skipped| output::line(format_args!("skipped {skipped}")))?;
    if tally.cases == 0 {
        return output::line(format_args!("checked 0 of {}", counted(functions, "function")));
    }
    output::line(format_args!("{}\n", report::pass_table(tally, "functions")))?;
    if arguments.stats {
        output::line(format_args!("{}\n", report::counter_table(&tally.counters)))?;
    }
    report::show_new_findings(summary, false)?;
    output::line(format_args!(
        "checked {} of {} in {:.1} s, running {} of their blocks: {}",
        indicatif::HumanCount(tally.cases),
        counted(functions, "function"),
        summary.elapsed.as_secs_f64(),
        percent(tally.blocks_run, tally.blocks),
        report::verdict(summary),
    ))
}
