//! Writing to the terminal and to files.

use anyhow::{Context, Result};
use comfy_table::{CellAlignment, Table};
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// An error that already shows its place and says that it is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rendered(pub String);

/// Writes to standard output.
pub fn print(text: impl Display) -> Result<()> {
    printed(write!(io::stdout().lock(), "{text}"))
}

/// A reader that has had enough, as `head` has, is no error.
fn printed(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}

pub fn line(text: impl Display) -> Result<()> {
    print(format_args!("{text}\n"))
}

pub fn json(value: &serde_json::Value) -> Result<()> {
    line(format_args!("{value:#}"))
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn message(text: impl Display) {
    _ = writeln!(anstream::stderr().lock(), "{text}");
}

pub fn error(error: &anyhow::Error) {
    match error.downcast_ref::<Rendered>() {
        Some(rendered) => message(rendered),
        None => message(format_args!("error: {error:#}")),
    }
}

/// Writes a line for people: to standard output, unless that is kept for JSON. Its colours reach
/// only a terminal, and not even that under `NO_COLOR`.
pub fn tell(json: bool, text: impl Display) -> Result<()> {
    if json {
        message(text);
        return Ok(());
    }
    printed(writeln!(anstream::stdout().lock(), "{text}"))
}

/// Replaces the file at `path` as a whole, or writes to standard output if there is no path.
pub fn write_result(path: Option<&Path>, contents: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    let bytes = contents.as_ref();
    let Some(path) = path.filter(|&path| path != "-") else {
        let mut out = io::stdout().lock();
        return printed(out.write_all(bytes).and_then(|()| out.flush()));
    };
    let write = || {
        // A device or a pipe must be written to and not replaced, and a link must stay a link.
        if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            return std::fs::write(path, bytes);
        }
        phizz::whole_file::replace(path, bytes)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails now if `folder`, or the place where it would be made, takes no files.
pub fn require_writable(folder: &Path) -> Result<()> {
    let nearest = folder.ancestors().find(|it| it.exists()).unwrap_or(Path::new("."));
    let tried = tempfile::tempfile_in(nearest).map_err(|error| io::Error::from(error.kind()));
    tried.map(drop).with_context(|| format!("cannot write in {}", folder.display()))
}

/// Columns with no lines between them. Those in `numeric` are aligned to the right.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>, numeric: &[usize]) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if numeric.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// `part / whole`. Of nothing, nothing is missing.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 1.0 } else { part as f64 / whole as f64 }
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * share(part, whole))
}

/// A count with its noun, such as `1 case` or `1,024 cases`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
