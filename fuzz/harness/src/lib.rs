//! The generator, campaign and reducer of phizz.
