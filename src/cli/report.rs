//! What `fuzz`, `check` and `replay` say about findings and passes.

use super::output::{self, counted, percent};
use anyhow::Result;
use indicatif::HumanCount;
use phizz::{CampaignError, Evidence, Finding, Summary, Tally};
use serde_json::{Value, json};

/// Shows the findings of a campaign that could not save one, so that they are not lost.
pub fn salvage(outcome: Result<Summary, CampaignError>) -> Result<Summary> {
    if let Err(CampaignError::Store { summary, .. }) = &outcome {
        for finding in summary.new_findings() {
            output::message(finding.print(None));
        }
    }
    Ok(outcome?)
}

/// In colour, which is dropped on the way out unless it goes to a terminal.
pub fn finding(finding: &Finding) -> String {
    format!("{finding:#}")
}

pub fn findings_json<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Value {
    let one = |finding: &Finding| {
        let identity = &finding.failure.identity;
        let (expected, actual, message) = match &finding.failure.evidence {
            Evidence::Behaviour { expected, actual, .. } => (Some(expected), Some(actual), None),
            Evidence::Message(message) => (None, None, Some(message)),
        };
        json!({
            "pass": identity.pass,
            "kind": identity.kind.to_string(),
            "file": finding.file.as_ref().map(|file| file.to_string_lossy()),
            "page": finding.page_file().filter(|page| page.exists()).map(|page| page.to_string_lossy().into_owned()),
            "attachments": finding.attachments.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>(),
            "instructions": finding.case.function.size(),
            "oracle": finding.failure.oracle.to_string(),
            "cause": identity.cause,
            "expected": expected,
            "actual": actual,
            "message": message,
            "origin": finding.origin,
            "count": finding.count,
        })
    };
    findings.into_iter().map(one).collect()
}

/// The fields that `fuzz` and `check` share, and then `more`.
pub fn summary_json(summary: &Summary, mut more: Value) -> Value {
    let tally = &summary.tally;
    more["instructions"] = tally.instructions.into();
    more["seconds"] = summary.elapsed.as_secs_f64().into();
    more["interrupted"] = summary.interrupted.into();
    more["findings"] = findings_json(summary.new_findings());
    more["known"] = findings_json(summary.findings.iter().filter(|finding| finding.known));
    more["passes"] =
        tally.passes.iter().map(|(pass, counts)| (pass.clone(), counts.changed)).collect();
    tally.proofs.iter().for_each(|proofs| super::proofs::add_json(proofs, &mut more));
    more["counters"] = json!(tally.counters);
    more["blocks_run"] = output::share(tally.blocks_run, tally.blocks).into();
    more["edges_taken"] = output::share(tally.edges_taken, tally.edges).into();
    more
}

pub fn show_new_findings(summary: &Summary, json: bool) -> Result<()> {
    summary.new_findings().try_for_each(|new| output::tell(json, finding(new)))
}

/// For each pass, in how many `items` it ran and changed something.
pub fn pass_table(tally: &Tally, items: &str) -> String {
    let rows = tally.passes.iter().map(|(pass, counts)| {
        vec![
            pass.to_string(),
            HumanCount(counts.ran).to_string(),
            HumanCount(counts.changed).to_string(),
            percent(counts.changed, counts.ran),
        ]
    });
    output::table(
        [["pass", items, "changed", ""].map(String::from).to_vec()].into_iter().chain(rows),
        &[1, 2, 3],
    )
}

pub fn counter_table(counters: &std::collections::BTreeMap<&str, u64>) -> String {
    let rows =
        counters.iter().map(|(name, &count)| vec![name.to_string(), HumanCount(count).to_string()]);
    output::table([vec!["counter".to_owned(), "count".to_owned()]].into_iter().chain(rows), &[1])
}

/// Such as `no findings` or `2 findings, 1 known`.
pub fn verdict(summary: &Summary) -> String {
    let new = summary.new_findings().count();
    let mut text = if new == 0 { "no findings".to_owned() } else { counted(new as u64, "finding") };
    if summary.findings.len() > new {
        text += &format!(", and {} known", summary.findings.len() - new);
    }
    if summary.interrupted { text + " (interrupted)" } else { text }
}
