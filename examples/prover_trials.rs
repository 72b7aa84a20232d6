//! Holds the prover against the interpreter on corrupted pairs, as `docs/proofs.md` describes.

use clap::Parser;
use phizz::generator::{Choices, Generator};
use phizz::proofs::{Proofs, Trials};
use phizz::{Engine, Generated, Plan};
use std::sync::Arc;

/// How many pairs are made of each case.
const MUTANTS: usize = 40;

#[derive(Parser)]
struct Arguments {
    /// How many pairs to try
    #[arg(long, default_value_t = 10_000)]
    pairs: u64,
    /// Decides every pair
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The mean number of instructions in a function
    #[arg(long, default_value_t = 25)]
    size: usize,
    /// Run these passes in place of a mix of all
    #[arg(long, value_delimiter = ',')]
    passes: Vec<String>,
    /// How much Z3 may spend on one query; 0 leaves it out
    #[arg(long, default_value_t = Proofs::default().limit / 10)]
    z3_limit: u32,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let mut cases =
        Generated { plan: Plan::new(arguments.passes), ..Generated::new(arguments.seed, u64::MAX) };
    cases.settings.size = arguments.size;
    let (mut trials, mut generator) = (Trials::new(Arc::new(Engine)), Generator::default());
    trials.configure(&Proofs { limit: arguments.z3_limit, queries: None });
    let mut number = 0;
    while trials.tally.pairs() < arguments.pairs {
        let case = cases.case(number, &Engine, &mut generator);
        trials.run(&case, MUTANTS, &mut Choices::seeded(!arguments.seed, number))?;
        number += 1;
    }
    println!(
        "{} pairs from {number} cases, and no wrong verdict: {:?}",
        trials.tally.pairs(),
        trials.tally
    );
    Ok(())
}
