//! Tests of the passes that look at their output, where a campaign only judges its meaning.

mod allocation;
mod graph;
mod isel;
mod lowering;
mod phis;
mod support;
