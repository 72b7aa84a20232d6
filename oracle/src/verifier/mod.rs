//! Checks that a function is well formed, and that what is claimed of it is true.

mod claims;

pub use claims::*;
