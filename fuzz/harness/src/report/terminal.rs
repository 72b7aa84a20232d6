//! A finding as text.

use super::diff::{self, Line, Row};
use super::suspect::{Remark, remarks};
use crate::{Evidence, Finding, print_input};
use anstyle::{AnsiColor, Style};
use std::fmt::{self, Display};

/// Of a longer listing, only so many lines around the finding are shown.
const MOST_ROWS: usize = 80;
const HEADLINE: Style = AnsiColor::Red.on_default().bold();
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();
const REMARK: Style = AnsiColor::Yellow.on_default().bold();
const QUIET: Style = Style::new().dimmed();

/// What broke, the function before and after the pass as a diff, and how to replay it. The
/// alternate form, `{:#}`, is in colour.
impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failure = self.failure.to_string();
        let (headline, details) = failure.split_once('\n').unwrap_or((&failure, ""));
        paint(f, HEADLINE, headline)?;
        writeln!(f, "\n{details}")?;
        for (label, text) in self.facts() {
            writeln!(f, "  {:9} {text}", format!("{label}:"))?;
        }
        writeln!(f)?;
        self.write_code(f)?;
        if let Some(file) = &self.file {
            writeln!(f, "\nreplay with: {}", self.replay_command(file))?;
        }
        for attachment in &self.attachments {
            writeln!(f, "also saved: {}", attachment.display())?;
        }
        match self.page_file().filter(|page| page.exists()) {
            Some(page) => writeln!(f, "pass by pass: {}", page.display()),
            None => Ok(()),
        }
    }
}

fn paint(f: &mut fmt::Formatter<'_>, style: Style, text: impl Display) -> fmt::Result {
    let style = if f.alternate() { style } else { Style::new() };
    write!(f, "{style}{text}{style:#}")
}

impl Finding {
    /// What a reader needs to know besides the failure, each with a label.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let Self { case, failure, .. } = self;
        let mut facts = Vec::new();
        if let Evidence::Behaviour { input, .. } = failure.evidence {
            let input = case.inputs.get(input).map(print_input).filter(|text| !text.is_empty());
            facts.extend(input.map(|input| ("input", input)));
        }
        if failure.step > 0 {
            facts.push(("after", case.plan.passes[..failure.step].join(", ")));
        }
        // A value of many lines, such as a module, is left to the case file.
        let brief = case.plan.options.iter().filter(|(_, value)| !value.contains('\n'));
        let options: Vec<_> = brief.map(|(name, value)| format!("{name}={value}")).collect();
        facts.extend((!options.is_empty()).then(|| ("options", options.join(", "))));
        let others = match self.count {
            0 | 1 => String::new(),
            2 => ", and 1 more case".to_owned(),
            count => format!(", and {} more cases", count - 1),
        };
        facts.push(("seen in", format!("{}{others}", self.origin)));
        facts
    }

    fn write_code(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failure = &self.failure;
        let pass = &failure.identity.pass;
        let old =
            diff::lines(&failure.symbols, failure.input.as_ref().unwrap_or(&self.case.function));
        let new = failure.output.as_ref().map(|output| diff::lines(&failure.symbols, output));
        paint(f, if new.is_some() { REMOVED } else { QUIET }, format_args!("--- before {pass}"))?;
        if new.is_some() {
            writeln!(f)?;
            paint(f, ADDED, format_args!("+++ after {pass}"))?;
        }
        writeln!(f)?;
        let new = new.as_ref().unwrap_or(&old);
        write_rows(f, &diff::compare(&old, new), [&old, new], &remarks(self))
    }
}

fn write_rows(
    f: &mut fmt::Formatter<'_>,
    rows: &[Row],
    [old, new]: [&[Line]; 2],
    remarks: &[Remark],
) -> fmt::Result {
    let is_on = |row: &Row, remark: &Remark| matches!(*row, Row::Kept(at) | Row::Added(at) if new[at].inst == Some(remark.inst));
    let marked = remarks.first().and_then(|remark| rows.iter().position(|row| is_on(row, remark)));
    let focus =
        marked.or_else(|| rows.iter().position(|row| !matches!(row, Row::Kept(..)))).unwrap_or(0);
    let start = focus.saturating_sub(MOST_ROWS / 2).min(rows.len().saturating_sub(MOST_ROWS));
    let end = rows.len().min(start + MOST_ROWS);
    let elide = |f: &mut fmt::Formatter<'_>, count: usize| match count {
        0 => Ok(()),
        _ => paint(f, QUIET, format_args!("  ({count} more lines)")).and_then(|()| writeln!(f)),
    };
    elide(f, start)?;
    for row in &rows[start..end] {
        match *row {
            Row::Kept(at) => write!(f, "  {}", new[at].text)?,
            Row::Removed(at) => paint(f, REMOVED, format_args!("- {}", old[at].text))?,
            Row::Added(at) => paint(f, ADDED, format_args!("+ {}", new[at].text))?,
        }
        for remark in remarks.iter().filter(|remark| is_on(row, remark)) {
            paint(f, REMARK, format_args!("    <- {}", remark.text))?;
        }
        writeln!(f)?;
    }
    elide(f, rows.len() - end)
}
