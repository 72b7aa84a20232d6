//! The back end: analyses, CFG utilities, passes, and the table that orders them.
//!
//! A [`Context`] runs one [`Pass`] at a time on a function, and keeps the [`analysis`] results and
//! the scratch memory that the next pass or function can use.

pub mod analysis;
pub mod cfg;
mod context;
mod faults;
mod options;
pub mod parallel_copy;
mod partition;
mod pass;
pub mod passes;
mod pipeline;
mod schedule;
mod stats;
pub mod table;

pub use context::{Context, Error};
pub use faults::{Fault, FaultInfo};
pub use options::{OPTIONS, OptionError, OptionInfo, Options};
pub use pass::{Env, Pass, Transform, Unsupported, Watcher};
pub use pipeline::{Level, PASSES};
pub use schedule::Schedule;
pub use stats::{Counter, Stats};
