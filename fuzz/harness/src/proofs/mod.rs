//! The prover at work: on the passes of a campaign, on two modules, and under test itself.

mod corruption;
mod link;
mod passes;
mod trial;

pub use link::{Comparison, Linked};
pub(crate) use passes::{Attempt, prove_passes};
pub use passes::{ProofTally, Unproved};
pub use trial::{TrialTally, Trials, Unsound};

use phizz_oracle::prover::Prover;
use phizz_oracle::prover::smt::Solver;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::io;
use std::path::PathBuf;

/// How proofs are made.
#[derive(Clone, Debug)]
pub struct Proofs {
    /// How much Z3 may spend on one query, in its own units.
    pub limit: u32,
    /// The folder that each query for Z3 is saved in, as SMT-LIB text.
    pub queries: Option<PathBuf>,
}

impl Default for Proofs {
    fn default() -> Self {
        Self { limit: Solver::DEFAULT_LIMIT, queries: None }
    }
}

impl Proofs {
    /// Sets `prover` up.
    pub fn configure(&self, prover: &mut Prover) {
        let solver = prover.solver();
        (solver.limit, solver.queries) = (self.limit, self.queries.as_ref().map(|_| Vec::new()));
    }

    /// Saves the queries that `prover` has made since the last call. A file is named after its
    /// contents, so that each query is saved once.
    pub fn save_queries(&self, prover: &mut Prover) -> io::Result<()> {
        let Some((folder, queries)) = self.queries.as_ref().zip(prover.solver().queries.as_mut())
        else {
            return Ok(());
        };
        queries.drain(..).try_for_each(|query| {
            crate::whole_file::replace(
                &folder.join(format!("{:016x}.smt2", FxBuildHasher.hash_one(&query))),
                query.as_bytes(),
            )
        })
    }
}
