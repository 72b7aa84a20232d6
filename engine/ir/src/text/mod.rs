//! The `.pz` text form, which `docs/text.md` describes.
//!
//! The parser checks syntax and names, and leaves types and structure to the verifier. The printer
//! takes any function, however malformed, since those are the ones that findings show.
//!
//! ```
//! let module = phizz_ir::text::parse(
//!     "function @double(%n: i32) -> i32 {
//!        %sum = add %n, %n
//!        return %sum
//!      }",
//! )?;
//! assert!(module.to_string().contains("%sum: i32 = add %n, %n"));
//! # Ok::<(), phizz_ir::SourceError>(())
//! ```

mod context;
mod parse;
mod print;
mod quote;
mod words;

pub use parse::{parse, parse_document};
pub use print::{Printer, listing, print_document, print_function, print_inst, print_module};
pub use quote::{quote, unquote};

use crate::{Block, Inst, Module, SecondaryMap, Span};

/// The version of the format that is written. Every earlier one is read too.
pub const VERSION: u32 = 1;

/// All that a `.pz` file holds.
#[derive(Clone, Debug, Default)]
pub struct Document {
    /// The symbols and functions.
    pub module: Module,
    /// The directives, in order.
    pub directives: Vec<Directive>,
    /// Where each function of the module stands, in the same order.
    pub places: Vec<Places>,
}

/// A line `!key value`, whose meaning is up to the reader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    /// The word after the `!`.
    pub key: String,
    /// The rest of the line as written, without its comment and the space around it.
    pub value: String,
    /// Where the key stands.
    pub key_span: Span,
    /// Where the value stands.
    pub value_span: Span,
}

/// Where a function and its parts stand in a text.
#[derive(Clone, Debug, Default)]
pub struct Places {
    header: Span,
    blocks: SecondaryMap<Block, Option<Span>>,
    insts: SecondaryMap<Inst, Option<Span>>,
}

impl Places {
    /// The function's header.
    pub fn function(&self) -> Span {
        self.header.clone()
    }

    /// The label of `block`, or the header if it has none.
    pub fn block(&self, block: Block) -> Span {
        self.blocks[block].clone().unwrap_or_else(|| self.function())
    }

    /// The text of `inst`, or the header if it has none.
    pub fn inst(&self, inst: Inst) -> Span {
        self.insts[inst].clone().unwrap_or_else(|| self.function())
    }
}
