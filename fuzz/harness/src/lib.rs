//! The generator, campaign and reducer of phizz.

pub mod generator;
pub mod shapes;
