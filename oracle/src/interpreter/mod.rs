//! Runs a function at any stage.

mod input;

pub use input::{Input, Origin};

/// An outside function whose name starts with this unwinds exactly when its first argument is
/// not zero. That lets a function's inputs steer it down an unwind edge.
pub const THROW_IF: &str = "phizz_throw_if";
