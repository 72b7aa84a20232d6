//! Pairs of functions, prepared so that a verdict on them holds under LLVM's rules too.
//!
//! [`read`](crate::read) drops whatever only makes more executions poison or undefined. That is
//! right for a compiler and wrong for a judge: a transformation may lean on a promise of its
//! source, and may not add one. So the promises are spelled out again here, in two strengths, and
//! what cannot be spelled out becomes a doubt. `docs/llvm-ir.md` lists both.

mod doubts;
mod poison;
mod world;

use crate::Imported;
use crate::read::{FunctionSource, Note, Promises};
use phizz_ir::{EntityRef, Function, Inst};

/// One function of a file.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// The file.
    pub text: &'a str,
    /// What was read from it.
    pub imported: &'a Imported,
    /// The position of the function in the module.
    pub index: usize,
}

/// What to ask the prover about a pair, and which of its answers stand.
pub struct Pair {
    /// Both functions with their poison. A counterexample to these is real, unless
    /// [`Pair::refutation_doubt`] says otherwise. Instructions keep their handles.
    pub exact: [Function; 2],
    /// Both functions with unknown predicates for what the caller decides: which inputs are poison
    /// and which addresses are valid. Only a proof of these counts, and only if there is no
    /// [`Pair::proof_doubt`]. They have no real counterexamples.
    pub guarded: [Function; 2],
    /// Why a proof would not hold in LLVM.
    pub proof_doubt: Option<String>,
    /// Why a counterexample might not be one in LLVM.
    pub refutation_doubt: Option<String>,
}

impl Pair {
    /// Prepares to ask whether `after` refines `before`.
    pub fn new(before: Side<'_>, after: Side<'_>) -> Self {
        let exact = [before, after].map(poison::spell_out);
        let guarded = [world::guard(before, &exact[0]), world::guard(after, &exact[1])];
        Self {
            proof_doubt: doubts::about_proof(before, after),
            refutation_doubt: doubts::about_refutation(before, after),
            exact,
            guarded,
        }
    }
}

impl<'a> Side<'a> {
    fn function(self) -> &'a Function {
        &self.imported.module.functions[self.index]
    }

    fn source(self) -> &'a FunctionSource {
        &self.imported.sources[self.index]
    }

    /// Everything that the body promises somewhere.
    fn promises(self) -> Promises {
        self.source().notes.iter().fold(Promises::empty(), |all, note| all | note.promises)
    }

    /// What the statement that `inst` came from promised.
    fn note(self, inst: Inst) -> Option<&'a Note> {
        let (notes, number) = (&self.source().notes, inst.index() as u32);
        let note = notes.get(notes.partition_point(|note| note.insts.end <= number));
        note.filter(|note| note.insts.contains(&number))
    }

    fn promises_of(self, inst: Inst) -> Promises {
        self.note(inst).map(|note| note.promises).unwrap_or_default()
    }

    /// The promises of each scalar parameter.
    fn params(self) -> impl Iterator<Item = Promises> {
        self.source().header[2..].iter().map(|&(promises, _)| promises)
    }
}
