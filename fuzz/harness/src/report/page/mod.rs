//! Pages: single HTML files that need nothing else.
//!
//! Every piece of text that a user could have written goes through [`escaped`].

/// Formats onto the end of a `String`.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {
        std::fmt::Write::write_fmt($out, format_args!($($format)*)).expect("a string can grow")
    };
}

mod graph;
mod index;
mod intervals;
mod listing;
mod svg;

pub(super) use index::index;

use super::Exhibit;
use super::diff::{self, Line, Row};
use super::story::{Chapter, Story};
use super::suspect::{Remark, remarks};
use crate::{Finding, print_input};
use html_escape::encode_quoted_attribute as escaped;
use listing::Change;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

fn document(title: &str, class: &str, body: &str) -> String {
    let title = escaped(title);
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body class=\"{class}\">\n\
         {body}<script>\n{SCRIPT}</script>\n</body>\n</html>\n"
    )
}

pub(super) fn of_finding(story: &Story, finding: &Finding) -> String {
    let failure = finding.failure.to_string();
    let (headline, details) = failure.split_once('\n').unwrap_or((&failure, ""));
    let mut facts = finding.facts();
    facts.retain(|&(label, _)| label != "after");
    facts.extend(finding.file.iter().map(|file| ("replay", finding.replay_command(file))));
    let mut body = format!(
        "<header>\n<h1 class=\"bad\">{}</h1>\n<pre>{}",
        escaped(headline),
        escaped(details)
    );
    for (label, text) in facts {
        put!(&mut body, "\n  {:9} {}", format!("{label}:"), escaped(&text));
    }
    body += "</pre>\n</header>\n";
    let has_output = finding.failure.output.is_some();
    write_chapters(&mut body, story, &remarks(finding), has_output);
    document(headline, "case", &body)
}

/// `obstacle` is why the subject could not take the function to the end.
pub(super) fn of_case(story: &Story, origin: &str, obstacle: Option<String>) -> String {
    let title = format!("@{} in {origin}", story.symbols.name(story.chapters[0].function.symbol));
    let verdict =
        obstacle.map_or("no finding".to_owned(), |obstacle| format!("skipped: {obstacle}"));
    let mut body = format!("<header>\n<h1>{}</h1>\n<pre>  {}", escaped(&title), escaped(&verdict));
    if let Some(input) = story.input.as_ref().map(print_input).filter(|input| !input.is_empty()) {
        put!(&mut body, "\n  input: {}", escaped(&input));
    }
    body += "</pre>\n</header>\n";
    write_chapters(&mut body, story, &[], false);
    document(&title, "case", &body)
}

/// A chapter that differs from the one before it, or has something else to show.
struct Column<'a> {
    chapter: &'a Chapter,
    lines: Vec<Line>,
    changes: Vec<Change>,
}

/// `blames_last` says that the last chapter is the output of the pass at fault.
fn write_chapters(out: &mut String, story: &Story, remarks: &[Remark], blames_last: bool) {
    let mut columns: Vec<Column> = Vec::new();
    *out += "<nav>\n<span class=\"passes\"><small>Show</small>";
    for (index, chapter) in story.chapters.iter().enumerate() {
        let lines = diff::lines(&story.symbols, &chapter.function);
        let rows = columns.last().map(|last| diff::compare(&last.lines, &lines));
        let is_same =
            rows.as_ref().is_some_and(|rows| rows.iter().all(|row| matches!(row, Row::Kept(..))));
        let is_blamed = blames_last && index + 1 == story.chapters.len();
        let name = escaped(chapter.pass.as_deref().unwrap_or("input"));
        if is_same && !is_blamed {
            put!(out, "<button disabled title=\"It changed nothing\">{name}</button>");
            continue;
        }
        let class = if is_blamed { " class=\"bad\"" } else { "" };
        put!(
            out,
            "<button{class} data-column=\"{}\" aria-pressed=\"true\">{name}</button>",
            columns.len()
        );
        let mut changes = vec![Change::default(); lines.len()];
        for row in rows.unwrap_or_default() {
            match (row, columns.last_mut()) {
                (Row::Added(at), _) => changes[at].is_new = true,
                (Row::Removed(at), Some(last)) => last.changes[at].is_gone_next = true,
                _ => {}
            }
        }
        columns.push(Column { chapter, lines, changes });
    }
    *out += concat!("</span>\n", include_str!("tools.html"), "</nav>\n<main>\n");
    for (index, column) in columns.iter().enumerate() {
        let is_blamed = blames_last && index + 1 == columns.len();
        write_column(out, story, column, if is_blamed { Some(remarks) } else { None });
    }
    *out += "</main>\n";
}

/// Only the output of the pass at fault has `remarks`.
fn write_column(out: &mut String, story: &Story, column: &Column, remarks: Option<&[Remark]>) {
    let Column { chapter, lines, changes } = column;
    let title = chapter.pass.as_ref().map_or("input".into(), |pass| format!("after {pass}"));
    let class = if remarks.is_some() { "column blamed" } else { "column" };
    let (remarks, size) = (remarks.unwrap_or_default(), chapter.function.size());
    put!(
        out,
        "<section class=\"{class}\">\n<h2>{} <small>{size} instructions</small></h2>\n",
        escaped(&title)
    );
    listing::write(out, lines, changes, chapter.journal.as_ref(), remarks);

    let marked =
        remarks.first().and_then(|remark| lines.iter().find(|line| line.inst == Some(remark.inst)));
    *out += "<div class=\"view\" data-view=\"graph\">\n";
    graph::write(out, &story.symbols, chapter, marked.and_then(|line| line.block));
    *out += "</div>\n";
    let mut drawings = String::new();
    for exhibit in &chapter.exhibits {
        match exhibit {
            Exhibit::Drawing { name, dot } => {
                let open = if drawings.is_empty() { " open" } else { "" };
                put!(
                    &mut drawings,
                    "<details{open}><summary>{}</summary>\n{}</details>\n",
                    escaped(name),
                    svg::of_dot(dot)
                );
            }
            Exhibit::Intervals(shown) => {
                *out += "<div class=\"view\" data-view=\"intervals\">\n";
                intervals::write(
                    out,
                    &story.symbols,
                    &shown.0,
                    &shown.1,
                    remarks.first().map(|remark| remark.inst),
                );
                *out += "</div>\n";
            }
        }
    }
    if !drawings.is_empty() {
        let legend = "An edge leads to what its node waits for. Dashed blue edges are chains, and red ones glue.";
        put!(
            out,
            "<div class=\"view\" data-view=\"dag\">\n<p class=\"legend\">{legend}</p>\n{drawings}</div>\n"
        );
    }
    *out += "</section>\n";
}
