//! Reads LLVM IR text. `docs/llvm-ir.md` says what is read and how.
//!
//! [`outline`] finds the top-level items, [`scope`] gives them symbols, and [`lower`] turns each
//! body and initializer into IR, straight from the tokens. [`assemble`] puts the module together,
//! or else a [`Stream`] hands out one body at a time.

mod assemble;
mod data_layout;
mod limits;
mod lower;
mod outline;
mod problem;
mod scope;
mod stream;
mod syntax;
mod types;

pub use stream::{BodyReader, Stream};
pub(crate) use syntax::Promises;

use outline::Outline;
use phizz_ir::{Inst, Module, PrimaryMap, SourceError, Span};
use scope::Scope;
use std::num::NonZeroUsize;
use std::ops::Range;
use syntax::Parser;

/// What [`read`] makes of a file.
#[derive(Clone, Debug)]
pub struct Imported {
    /// Every symbol, and the bodies that could be read.
    pub module: Module,
    /// The functions whose bodies could not be read. Their symbols are outside functions now.
    pub skipped: Vec<Skipped>,
    /// What else the module lacks. An object file made from it would be incomplete.
    pub omitted: Vec<Omitted>,
    /// Where each of `module.functions` came from, in the same order.
    pub sources: Vec<FunctionSource>,
    /// The target triple, if the file names one.
    pub triple: Option<String>,
}

/// A function that uses something unsupported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// Its name, without the `@`.
    pub function: String,
    /// The first such thing, as in ``uses the type `x86_fp80` ``.
    pub reason: String,
}

/// A variable's contents, an alias or module-level assembly that is unsupported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Omitted {
    /// `@name` or `module asm`.
    pub item: String,
    /// Why.
    pub reason: String,
}

/// Where a function stands in the text.
#[derive(Clone, Debug)]
pub struct FunctionSource {
    /// From `define` to the closing brace.
    pub span: Span,
    insts: PrimaryMap<Inst, Range<u32>>,
    /// What its statements promised and its IR does not.
    pub(crate) notes: Vec<Note>,
    /// The promises, and their hash, of the function, its result and each scalar parameter.
    pub(crate) header: Vec<(Promises, u64)>,
}

/// What one statement promised.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    /// The numbers of the instructions that it became.
    pub insts: Range<u32>,
    pub promises: Promises,
    /// For a call, a hash of its attributes and its callee's.
    pub pledge: u64,
}

impl FunctionSource {
    /// The LLVM instruction that `inst` was made from, unless a pass added it.
    pub fn inst_span(&self, inst: Inst) -> Option<Span> {
        self.insts.get(inst).map(|span| span.start as usize..span.end as usize)
    }
}

/// Reads a module. A function that uses something unsupported is skipped, and is not an error.
///
/// ```
/// let text = "define i32 @twice(i32 %x) {  %y = add nsw i32 %x, %x  ret i32 %y }
///             define fp128 @wide(fp128 %x) { ret fp128 %x }";
/// let imported = phizz_llvm::read(text)?;
/// assert_eq!(imported.module.function("twice").unwrap().size(), 2);
/// assert_eq!(imported.skipped[0].reason, "uses the type `fp128`");
/// # Ok::<(), phizz_ir::SourceError>(())
/// ```
pub fn read(text: &str) -> Result<Imported, SourceError> {
    read_in_parallel(text, NonZeroUsize::MIN)
}

/// [`read`], on up to `jobs` threads. The result is the same for any number.
pub fn read_in_parallel(text: &str, jobs: NonZeroUsize) -> Result<Imported, SourceError> {
    read_module(text, jobs, false)
}

/// [`read_in_parallel`], for a module that is to become an x86-64 object. The common intrinsics of
/// SSE2 are read too, and `x86_fp80`, as calls that only the object gives a meaning.
pub fn read_for_object(text: &str, jobs: NonZeroUsize) -> Result<Imported, SourceError> {
    read_module(text, jobs, true)
}

fn read_module(
    text: &str,
    jobs: NonZeroUsize,
    is_for_object: bool,
) -> Result<Imported, SourceError> {
    /// A thread does not pay for less.
    const BYTES_PER_THREAD: usize = 1 << 18;
    let (parser, outline, scope) = survey(text, is_for_object)?;
    Ok(assemble::module(parser, outline, scope, jobs.get().min(1 + text.len() / BYTES_PER_THREAD))?)
}

/// The two passes that come before any body or initializer is read.
fn survey(
    text: &str,
    is_for_object: bool,
) -> Result<(Parser<'_>, Outline<'_>, Scope<'_>), SourceError> {
    if text.len() >= u32::MAX as usize {
        return Err(SourceError::new(0..0, "the file is larger than 4 GiB"));
    }
    let mut parser = Parser::new(text);
    parser.types.is_for_object = is_for_object;
    let outline = Outline::read(&mut parser)?;
    let scope = Scope::declare(&mut parser, &outline)?;
    Ok((parser, outline, scope))
}
