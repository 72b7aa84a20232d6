//! Shows that one function refines another, for all inputs and all loop counts.
//! `docs/proofs.md` says what that means and what it assumes.
//!
//! It only takes functions that the verifier has accepted.

mod claim;
mod code;
mod judge;
mod product;
mod search;
pub mod smt;
mod terms;
mod verdict;
mod witness;

pub use verdict::{Counterexample, Obstacle, Run, Unknown, Verdict};

use crate::interpreter::Image;
use phizz_ir::Function;

/// How long the source may run on an input that the solver found.
const WITNESS_FUEL: u64 = 100_000;

/// The prover. It keeps its buffers from one pair to the next.
#[derive(Default)]
pub struct Prover {
    judge: judge::Judge,
    product: product::Product,
    search: search::Search,
    /// Whether the search after a failed proof stops at a few random inputs. Proofs are the same.
    pub is_hasty: bool,
}

impl Prover {
    /// The solver, to set its limit or to keep its queries.
    pub fn solver(&mut self) -> &mut smt::Solver {
        &mut self.judge.solver
    }

    /// Proves or refutes that `target` refines `source`. Both use the symbols of `image`.
    pub fn prove(&mut self, image: &Image<'_>, source: &Function, target: &Function) -> Verdict {
        let mut unknown = match self.try_to_prove(image, source, target) {
            Ok(()) => return Verdict::Proved,
            Err(unknown) if unknown.obstacle == Obstacle::Signatures => {
                return Verdict::Unknown(unknown);
            }
            Err(unknown) => unknown,
        };
        let (functions, Self { judge, product, search, is_hasty }) = ([source, target], self);
        search.tried = 0;
        let mut found = search.glance(image, functions);
        if found.is_none() && !*is_hasty {
            found = search.explore(image, functions);
        }
        if found.is_none() && !*is_hasty {
            judge.allow(0);
            unknown.depth = product.search(judge, image, functions, unknown.at[0], &mut |input| {
                found =
                    found.take().or_else(|| search.replay(image, functions, input, WITNESS_FUEL));
                found.is_some()
            });
        }
        unknown.inputs_tried = search.tried;
        unknown.needs_z3 |= judge.effort.needs_z3;
        match found {
            Some(found) if found.is_abstract && !search::have_same_opaques(functions) => {
                Verdict::Unknown(Unknown { hangs_on_opaque_code: true, ..unknown })
            }
            Some(found) => Verdict::Refuted(Box::new(found)),
            None => Verdict::Unknown(unknown),
        }
    }

    /// The proof alone, with no search for a counterexample if it fails.
    pub fn try_to_prove(
        &mut self,
        image: &Image<'_>,
        source: &Function,
        target: &Function,
    ) -> Result<(), Unknown> {
        self.judge.allow(source.size() + target.size());
        self.product.prove(&mut self.judge, image, [source, target]).map_err(|gap| Unknown {
            obstacle: gap.obstacle,
            at: gap.at,
            inputs_tried: 0,
            depth: 0,
            needs_z3: self.judge.effort.needs_z3,
            too_hard: self.judge.solver.uses_z3()
                && (self.judge.effort.too_hard > 0 || self.judge.is_exhausted()),
            hangs_on_opaque_code: false,
        })
    }
}
