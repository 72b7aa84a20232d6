//! Writes generic code as LLVM IR text. `docs/llvm.md` says what each construct becomes.
//!
//! The text refines the module: where LLVM would have poison or undefined behaviour and the IR has
//! none, the writer adds what it takes to avoid it. Blocks, edges and PHIs stay as they are.

/// Appends to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($text:tt)*) => {{
        let _ = std::fmt::Write::write_fmt($out, format_args!($($text)*));
    }};
}

mod asm;
mod body;
mod call;
mod control;
mod data;
mod dialect;
mod globals;
mod lifetimes;
mod memory;
mod opaque;
mod operation;
mod prototype;
mod registers;
mod value;

pub use dialect::{Architecture, Dialect};

use globals::Globals;
use phizz_ir::{Function, Module, Symbols};
use rustc_hash::FxHashSet;

/// Why a module cannot be written as LLVM IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot write `@{symbol}` as LLVM IR: {reason}")]
pub struct WriteError {
    /// The function or variable, without the `@`.
    pub symbol: String,
    /// What LLVM has no way to say.
    pub reason: String,
}

/// Writes a well-formed module in the default [`Dialect`].
///
/// ```
/// let module = phizz_ir::text::parse(
///     "function @double(%n: i32) -> i32 {
///        %sum = add %n, %n
///        return %sum
///      }",
/// )?;
/// assert!(phizz_llvm::write(&module)?.contains("%sum.1 = add i32 %n.0, %n.0"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write(module: &Module) -> Result<String, WriteError> {
    write_as(module, Dialect::default())
}

/// Writes a well-formed module for one release of LLVM and one architecture.
pub fn write_as(module: &Module, dialect: Dialect) -> Result<String, WriteError> {
    let mut writer = Writer::new(dialect);
    writer.add(&module.symbols, &module.functions)?;
    Ok(writer.finish())
}

/// Writes several modules into one file.
pub struct Writer {
    dialect: Dialect,
    text: String,
    declarations: Declarations,
    buffers: body::Buffers,
}

impl Writer {
    /// Starts a file.
    pub fn new(dialect: Dialect) -> Self {
        let text = format!("target triple = \"{}\"\n", dialect.architecture.triple());
        Self { dialect, text, declarations: <_>::default(), buffers: <_>::default() }
    }

    /// Adds a well-formed module, or after an error at most some of its declarations. Modules may
    /// share a name only if all of them declare it alike and none defines it.
    pub fn add(&mut self, symbols: &Symbols, functions: &[Function]) -> Result<(), WriteError> {
        let length = self.text.len();
        self.try_add(symbols, functions).inspect_err(|_| self.text.truncate(length))
    }

    fn try_add(&mut self, symbols: &Symbols, functions: &[Function]) -> Result<(), WriteError> {
        let Self { dialect, text, declarations, buffers } = self;
        let globals = Globals::new(symbols, functions, *dialect)?;
        globals.write_all_but_bodies(text, declarations)?;
        functions.iter().try_for_each(|function| {
            body::write(&globals, function, text, declarations, buffers)
                .map_err(|reason| globals.error(function.symbol, reason))
        })
    }

    /// Ends the file.
    pub fn finish(mut self) -> String {
        if !self.declarations.text.is_empty() {
            self.text.push('\n');
        }
        self.text + &self.declarations.text
    }
}

/// The lines that go at the end of the file, each once.
#[derive(Default)]
struct Declarations {
    text: String,
    seen: FxHashSet<Box<str>>,
}

impl Declarations {
    fn add(&mut self, line: impl std::fmt::Display) {
        let start = self.text.len();
        put!(&mut self.text, "{line}\n");
        if self.seen.contains(&self.text[start..]) {
            self.text.truncate(start);
        } else {
            self.seen.insert(self.text[start..].into());
        }
    }
}
