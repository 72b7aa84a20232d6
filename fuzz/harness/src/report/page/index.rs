//! The page of a campaign: its findings, and what it covered.

use super::{document, escaped};
use crate::shapes::Shape;
use crate::{Finding, Summary};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::path::Path;
use strum::IntoEnumIterator;

/// A longer table goes on beside itself.
const TABLE_ROWS: usize = 24;
const UNSAFE_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

/// `folder` is where the page will be.
pub(in crate::report) fn index(summary: &Summary, title: &str, folder: &Path) -> String {
    let tally = &summary.tally;
    let mut body = format!("<header>\n<h1>{}</h1>\n", escaped(title));
    let interrupted = if summary.interrupted { "; interrupted" } else { "" };
    put!(
        &mut body,
        "<p>{} cases and {} instructions in {:.1} s; {} skipped{interrupted}</p>\n</header>\n<main>\n",
        tally.cases,
        tally.instructions,
        summary.elapsed.as_secs_f64(),
        summary.skipped.len(),
    );
    write_findings(&mut body, &summary.findings, folder);

    body += "<div class=\"tables\">\n";
    let changed =
        tally.passes.iter().map(|(pass, counts)| (pass.to_string(), counts.changed, counts.ran));
    write_shares(&mut body, "Cases that each pass changed", changed, false);
    let code = [
        ("blocks run", tally.blocks_run, tally.blocks),
        ("edges taken", tally.edges_taken, tally.edges),
        ("values observed", tally.flow.observed_values, tally.flow.values),
        ("PHIs observed", tally.flow.observed_phis, tally.flow.phis),
    ];
    let measured = code.into_iter().filter(|&(.., whole)| whole > 0);
    write_shares(
        &mut body,
        "Code",
        measured.map(|(name, part, whole)| (name.to_owned(), part, whole)),
        true,
    );
    if Shape::iter().any(|shape| tally.cases_with(shape) > 0) {
        let shapes =
            Shape::iter().map(|shape| (shape.to_string(), tally.cases_with(shape), tally.cases));
        write_shares(&mut body, "Cases with each shape", shapes, true);
    }
    body += "</div>\n";
    let missed: Vec<_> =
        tally.counters.iter().filter(|&(_, &count)| count == 0).map(|(&name, _)| name).collect();
    if !missed.is_empty() {
        let summary =
            format!("{} of {} counters were not reached", missed.len(), tally.counters.len());
        put!(
            &mut body,
            "<details><summary>{summary}</summary><p>{}</p></details>\n",
            escaped(&missed.join(", "))
        );
    }
    document(title, "index", &(body + "</main>\n"))
}

fn write_findings(out: &mut String, findings: &[Finding], folder: &Path) {
    if findings.is_empty() {
        return *out += "<h2>No findings</h2>\n";
    }
    *out += "<h2>Findings</h2>\n<table class=\"findings\">\n\
             <tr><th>Finding</th><th>Instructions</th><th>Cases</th><th>First seen in</th><th></th></tr>\n";
    for finding in findings {
        let failure = finding.failure.to_string();
        let (headline, details) = failure.split_once('\n').unwrap_or((&failure, ""));
        let details: Vec<&str> = details.lines().take(3).map(str::trim).collect();
        let title = link(finding.page_file().as_deref(), folder, headline);
        let file = link(
            finding.file.as_deref(),
            folder,
            if finding.known { "known" } else { "case file" },
        );
        put!(out, "<tr><td>{title}<pre>{}</pre></td>", escaped(&details.join("\n")));
        let (size, origin) = (finding.case.function.size(), escaped(&finding.origin));
        put!(
            out,
            "<td>{size}</td><td>{}</td><td>{origin}</td><td>{file}</td></tr>\n",
            finding.count
        );
    }
    *out += "</table>\n";
}

/// `text`, as a link from a page in `folder` if there is a `file`.
fn link(file: Option<&Path>, folder: &Path, text: &str) -> String {
    let [file, folder] =
        [file, Some(&folder.join("."))].map(|path| std::path::absolute(path?).ok());
    let relative = file.zip(folder).and_then(|(file, folder)| pathdiff::diff_paths(file, folder));
    match relative {
        Some(path) => format!(
            "<a href=\"{}\">{}</a>",
            utf8_percent_encode(&path.to_string_lossy(), UNSAFE_IN_PATHS),
            escaped(text)
        ),
        None => escaped(text).into_owned(),
    }
}

/// Tables of names, each with a part of a whole. With `wants_all`, a part of zero is a gap.
fn write_shares(
    out: &mut String,
    title: &str,
    rows: impl Iterator<Item = (String, u64, u64)>,
    wants_all: bool,
) {
    put!(out, "<section>\n<h2>{title}</h2>\n<div class=\"tables\">\n");
    for table in rows.collect::<Vec<_>>().chunks(TABLE_ROWS) {
        *out += "<table class=\"shares\">\n";
        for (name, part, whole) in table {
            let share = *part as f64 / (*whole).max(1) as f64;
            let class = if wants_all && *part == 0 { " class=\"bad\"" } else { "" };
            put!(
                out,
                "<tr{class}><td>{}</td><td><meter value=\"{share:.3}\"></meter></td>",
                escaped(name)
            );
            put!(
                out,
                "<td>{:.1}%</td><td><small>{part} of {whole}</small></td></tr>\n",
                100.0 * share
            );
        }
        *out += "</table>\n";
    }
    *out += "</div>\n</section>\n";
}
