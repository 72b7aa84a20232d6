//! Shows that one function refines another, for all inputs and all loop counts.
//! `docs/proofs.md` says what that means and what it assumes.
//!
//! It only takes functions that the verifier has accepted.

mod claim;
mod code;
mod judge;
mod product;
mod search;
mod terms;
mod verdict;

pub use verdict::{Counterexample, Obstacle, Run, Unknown, Verdict};

use crate::interpreter::Image;
use phizz_ir::Function;

/// The prover. It keeps its buffers from one pair to the next.
#[derive(Default)]
pub struct Prover {
    judge: judge::Judge,
    product: product::Product,
    search: search::Search,
}

impl Prover {
    /// Proves or refutes that `target` refines `source`. Both use the symbols of `image`.
    pub fn prove(&mut self, image: &Image<'_>, source: &Function, target: &Function) -> Verdict {
        let Err(mut unknown) = self.try_to_prove(image, source, target) else {
            return Verdict::Proved;
        };
        let functions = [source, target];
        self.search.tried = 0;
        let found = match unknown.obstacle {
            Obstacle::Signatures => None,
            _ => self.search.explore(image, functions),
        };
        unknown.inputs_tried = self.search.tried;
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
        self.product.prove(&mut self.judge, image, [source, target]).map_err(|gap| Unknown {
            obstacle: gap.obstacle,
            at: gap.at,
            inputs_tried: 0,
            hangs_on_opaque_code: false,
        })
    }
}
