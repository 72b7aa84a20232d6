//! Reading the user's files.

use super::machine_ir::is_machine_ir;
use super::output::Rendered;
use anyhow::{Context, Result, bail, ensure};
use phizz::ir::{Function, Inst, SourceError, Span};
use phizz::llvm::{FunctionSource, Imported, Omitted};
use phizz::oracle::verifier::{Place, Verifier, Violation, verify_symbols};
use phizz::{CaseFile, Skipped};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The path that stands for standard input.
const STDIN: &str = "-";
/// How LLVM bitcode starts.
const BITCODE: &[u8] = b"BC\xc0\xde";

/// The text forms that code is read and written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Our own text form
    Pz,
    /// LLVM IR
    Ll,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        clap::ValueEnum::from_str(path.extension()?.to_str()?, true).ok()
    }

    pub fn of_file(path: &Path, text: &str) -> Self {
        Self::of(path).unwrap_or_else(|| Self::guess(text))
    }

    /// For text with no file name to go by. Only LLVM IR has a line that starts in these ways.
    fn guess(text: &str) -> Self {
        let starts =
            ["define ", "define\t", "target triple =", "target datalayout =", "source_filename ="];
        let lines = text.trim_start_matches('\u{feff}').lines();
        let is_llvm = lines
            .map(str::trim_start)
            .any(|line| starts.iter().any(|start| line.starts_with(start)));
        if is_llvm { Self::Ll } else { Self::Pz }
    }
}

/// A file that has been parsed, but not verified.
pub struct Loaded {
    pub name: String,
    pub format: Format,
    pub file: Arc<CaseFile>,
    /// The functions that use something that we do not support.
    pub skipped: Vec<Skipped>,
    /// What else of an LLVM module we do not support.
    pub omitted: Vec<Omitted>,
    /// Where each function of an LLVM module came from.
    pub sources: Vec<FunctionSource>,
    /// The machine that an LLVM module is for, if it says.
    triple: Option<String>,
    text: String,
}

fn name_of(path: &Path) -> String {
    if path == STDIN { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub fn read_text(path: &Path) -> Result<String> {
    let name = name_of(path);
    let bytes = read_bytes(path).with_context(|| format!("cannot read {name}"))?;
    ensure!(
        !bytes.starts_with(BITCODE),
        "{name} is LLVM bitcode; `llvm-dis` turns it into text, which `clang -S -emit-llvm` also writes"
    );
    let text = String::from_utf8(bytes).map_err(|invalid| {
        let at = invalid.utf8_error().valid_up_to();
        let error = SourceError::new(at..at + 1, "the file is not UTF-8 text");
        Rendered(error.render(&name, &String::from_utf8_lossy(invalid.as_bytes())))
    })?;
    Ok(text)
}

impl Loaded {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, read_text(path)?, phizz::llvm::read)
    }

    /// Parses the `text` of the file at `path`, and leaves it to `import` if it is LLVM IR.
    pub fn parse(
        path: &Path,
        text: String,
        import: impl FnOnce(&str) -> Result<Imported, SourceError>,
    ) -> Result<Self> {
        let (name, format) = (name_of(path), Format::of_file(path, &text));
        ensure!(!is_machine_ir(path), "{name} is machine IR, which only `phizz equiv` reads");
        let located = |error: SourceError| Rendered(error.render(&name, &text));
        let (mut skipped, mut omitted, mut sources, mut triple) = Default::default();
        let file = match format {
            Format::Pz => CaseFile::parse(&text).map_err(located)?,
            Format::Ll => {
                let imported = import(&text).map_err(located)?;
                let unread = imported.skipped.into_iter();
                skipped = unread
                    .map(|unread| Skipped { function: unread.function, reason: unread.reason })
                    .collect();
                (omitted, sources, triple) = (imported.omitted, imported.sources, imported.triple);
                imported.module.into()
            }
        };
        Ok(Self { name, format, file: Arc::new(file), skipped, omitted, sources, triple, text })
    }

    /// Reads a file that must be well formed.
    pub fn read_verified(path: &Path) -> Result<Self> {
        Self::read(path)?.verified()
    }

    /// This file, if it is well formed.
    pub fn verified(self) -> Result<Self> {
        let first = self.violations().next().map(|(_, _, error)| self.render(&error));
        first.map_or(Ok(self), |error| Err(error.into()))
    }

    /// The first broken rule of the symbols, and of each function.
    pub fn violations(&self) -> impl Iterator<Item = (Option<&Function>, Violation, SourceError)> {
        let (module, mut verifier) = (&self.file.module, Verifier::default());
        let located = |function, span: Span, violation: Violation| {
            let error =
                SourceError::new(span, format!("{} [{}]", violation.message, violation.rule));
            (function, violation, error)
        };
        let of_functions =
            module.functions.iter().enumerate().filter_map(move |(index, function)| {
                let violation = verifier.verify(&module.symbols, function).err()?;
                Some(located(Some(function), self.span(index, violation.place), violation))
            });
        of_functions
            .chain(verify_symbols(module).err().map(|violation| located(None, 0..0, violation)))
    }

    /// Where a place in the function with this index stands in the text.
    fn span(&self, index: usize, place: Place) -> Span {
        match (self.format, place) {
            (Format::Pz, Place::Inst(inst)) => self.file.places[index].inst(inst),
            (Format::Pz, Place::Block(block)) => self.file.places[index].block(block),
            (Format::Pz, _) => self.file.places[index].function(),
            (Format::Ll, Place::Inst(inst))
                if let Some(span) = self.sources[index].inst_span(inst) =>
            {
                span
            }
            (Format::Ll, _) => {
                self.sources[index].span.start..self.sources[index].span.start + "define".len()
            }
        }
    }

    /// Where `inst` of the function with this index stands, and its line, if it is in the text.
    pub fn describe(&self, index: usize, inst: Inst) -> Option<String> {
        let span = match self.format {
            Format::Pz => self.file.places[index].inst(inst),
            Format::Ll => self.sources[index].inst_span(inst)?,
        };
        let code = self.text.get(span.clone())?.lines().next()?.trim();
        let (line, _) = self.line_and_column(&SourceError::new(span, ""));
        Some(format!("{}:{line}: {code}", self.name))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn render(&self, error: &SourceError) -> Rendered {
        Rendered(error.render(&self.name, &self.text))
    }

    pub fn line_and_column(&self, error: &SourceError) -> (usize, usize) {
        error.line_and_column(&self.text)
    }

    /// Fails if the file is for a machine whose conventions are not those of our machine code.
    pub fn require_x64(&self) -> Result<()> {
        match self.triple.as_deref().filter(|triple| !is_ours(triple)) {
            Some(triple) => bail!(
                "{} is for `{}`, and machine code is only made for x86-64 Linux",
                self.name,
                triple.escape_debug()
            ),
            None => Ok(()),
        }
    }

    /// Fails unless everything in the file was read.
    pub fn require_whole(&self) -> Result<()> {
        let omitted =
            self.omitted.iter().map(|omitted| format!("\n  {}: {}", omitted.item, omitted.reason));
        let lines: Vec<String> =
            self.skipped.iter().map(|skipped| format!("\n  {skipped}")).chain(omitted).collect();
        if !lines.is_empty() {
            bail!("{} has parts that are not supported:{}", self.name, lines.concat());
        }
        Ok(())
    }
}

/// Whether our machine code suits the machine that `triple` names.
pub fn is_ours(triple: &str) -> bool {
    let mut parts = triple.split('-');
    let is_linux = triple.contains("linux")
        || parts.clone().skip(1).all(|part| ["unknown", "pc", "none", "elf", ""].contains(&part));
    triple.is_empty() || matches!(parts.next(), Some("x86_64" | "amd64")) && is_linux
}

/// A file that is too large is refused unread, and an endless stream is cut off.
fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let gibibytes: u64 = if Format::of(path) == Some(Format::Pz) { 1 } else { 4 };
    let (limit, refusal) = (gibibytes << 30, || format!("it is larger than {gibibytes} GiB"));
    let mut bytes = Vec::new();
    if path == STDIN {
        std::io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
    } else {
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len();
        ensure!(size <= limit, refusal());
        bytes.try_reserve_exact(size as usize)?;
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    ensure!(bytes.len() as u64 <= limit, refusal());
    Ok(bytes)
}

/// The file that `path` names, or the `.pz` and `.ll` files under it, in order.
pub fn case_files(path: &Path) -> Result<Vec<PathBuf>> {
    files_under(path, is_case)
}

/// Whether a file in a folder is a case. The LLVM IR that is saved beside a finding is not another.
pub fn is_case(file: &Path) -> bool {
    let is_attachment = || ["pz", "html"].iter().all(|it| file.with_extension(it).exists());
    Format::of(file).is_some_and(|format| format == Format::Pz || !is_attachment())
}

/// The file that `path` names, or the `wanted` files under it, in order.
pub fn files_under(path: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    if path == STDIN {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry.map_err(|error| {
            anyhow::anyhow!(
                "cannot read {}: {}",
                error.path().unwrap_or(path).display(),
                error.io_error().map_or(error.to_string(), ToString::to_string)
            )
        })?;
        if !entry.file_type().is_dir() && (entry.depth() == 0 || wanted(entry.path())) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
