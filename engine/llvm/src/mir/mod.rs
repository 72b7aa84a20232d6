//! Reads LLVM's machine IR as opaque instructions. `docs/machine-ir.md` says how, and what a
//! verdict on it means.
//!
//! A [`File`] is cut into [`Document`]s, and each is [`Parsed`] on demand. A [`Pair`] of them is
//! then lowered to IR, with the help of a [`Machine`]: once for each way to look for a proof, and
//! once to look for a counterexample.

mod body;
mod file;
mod lower;
mod machine;
mod operand;
mod pair;

pub use file::{Document, File, Parsed};
pub use lower::{Lowered, Origin, Role, Step, Unsupported};
pub use machine::{Machine, Machines};
pub use pair::Pair;

use phizz_ir::Span;

/// Where `part`, which was cut from `text`, stands in it.
fn span_in(text: &str, part: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
