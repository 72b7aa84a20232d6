//! Compares LLVM's machine IR before and after a pass.
//! `docs/machine-ir.md` describes it.
//!
//! The prover decides what is proved. Otherwise the interpreter [`search`]es for a difference, and
//! a [`diagnosis`] says whether the pass could have had a reason for it.

mod diagnosis;
mod log;
mod refutation;
mod search;

pub use refutation::{Refutation, Sighting, quote};

use phizz_ir::{SourceError, Span, Symbols};
use phizz_llvm::mir::{Document, Lowered, Machine, Pair};
use phizz_oracle::interpreter::Image;
use phizz_oracle::prover::Prover;
use phizz_oracle::verifier::Verifier;

/// How many instructions a search may run.
const LONG_SEARCH: u64 = 12_000_000;
const SHORT_SEARCH: u64 = 1_000_000;

/// What is said of one function of machine IR, before and after a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The two are spelled alike.
    Unchanged,
    /// The second refines the first, whatever their opcodes mean.
    Proved,
    /// They differ along some path, and no meaning of an opcode is likely to explain it.
    Refuted(Box<Refutation>),
    /// Neither, for this reason. It may have a place in each file.
    Unknown(String, Option<[Span; 2]>),
}

/// What is known of the pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Licence {
    /// It copies, moves, merges and duplicates, and never asks what an instruction computes.
    Rearranges,
    /// It may have done anything.
    Unknown,
}

/// How hard to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// A proof, and failing that a long search.
    Full,
    /// A short search, for code that is probably wrong: a proof is slow to fail.
    Glance,
    /// A short search, and failing that a proof.
    GlanceThenProof,
}

/// The oracles for machine IR. They keep their buffers from one function to the next.
pub struct Judge {
    symbols: Symbols,
    verifier: Verifier,
    prover: Prover,
    search: search::Search,
}

impl Default for Judge {
    fn default() -> Self {
        let (verifier, prover, search) = Default::default();
        Self { symbols: Pair::symbols(), verifier, prover, search }
    }
}

impl Judge {
    /// Compares two versions of a function. An error comes with the index of the one at fault.
    pub fn compare(
        &mut self,
        machine: &Machine,
        documents: [&Document<'_>; 2],
        licence: Licence,
    ) -> Result<Verdict, (usize, SourceError)> {
        self.compare_with(Effort::Full, machine, documents, licence)
    }

    /// [`Judge::compare`], with a choice of how hard to try.
    pub fn compare_with(
        &mut self,
        effort: Effort,
        machine: &Machine,
        documents: [&Document<'_>; 2],
        licence: Licence,
    ) -> Result<Verdict, (usize, SourceError)> {
        let before = documents[0].parse().map_err(|error| (0, error))?;
        if documents[0].is_spelled_like(documents[1]) {
            return Ok(Verdict::Unchanged);
        }
        let after = documents[1].parse().map_err(|error| (1, error))?;
        let mut pair = Pair::new(machine, &before, &after);
        if effort != Effort::Full {
            return Ok(match self.search_for(SHORT_SEARCH, &mut pair, licence) {
                Ok(refutation) => Verdict::Refuted(refutation.into()),
                Err(outcome) if effort == Effort::Glance => Verdict::Unknown(outcome, None),
                Err(_) => self.prove_any_reading(&mut pair),
            });
        }
        let Verdict::Unknown(reason, places) = self.prove_any_reading(&mut pair) else {
            return Ok(Verdict::Proved);
        };
        Ok(match self.search(&mut pair, licence) {
            Ok(refutation) => Verdict::Refuted(refutation.into()),
            Err(outcome) if outcome == reason => Verdict::Unknown(reason, places),
            Err(outcome) => Verdict::Unknown(format!("{reason}; {outcome}"), places),
        })
    }

    /// The search for a counterexample alone. An error says why there is none.
    pub fn search(&mut self, pair: &mut Pair<'_>, licence: Licence) -> Result<Refutation, String> {
        self.search_for(LONG_SEARCH, pair, licence)
    }

    fn search_for(
        &mut self,
        budget: u64,
        pair: &mut Pair<'_>,
        licence: Licence,
    ) -> Result<Refutation, String> {
        let lowered = pair.for_search().map_err(|it| it.0)?;
        self.verify(&lowered)?;
        let image = Image::new(&self.symbols);
        self.search.run(&image, &lowered, licence, budget).map_err(|it| it.to_string())
    }

    /// Either a proof, or the first reading's obstacle.
    fn prove_any_reading(&mut self, pair: &mut Pair<'_>) -> Verdict {
        let mut obstacle = None;
        for lowered in pair.for_proof() {
            let failure = lowered.map_err(|it| (it.0, None)).and_then(|it| self.prove(&it));
            let Err(failure) = failure else { return Verdict::Proved };
            obstacle.get_or_insert(failure);
        }
        let (reason, places) = obstacle.expect("there is a reading to prove");
        Verdict::Unknown(reason, places)
    }

    fn verify(&mut self, lowered: &[Lowered; 2]) -> Result<(), String> {
        let mut functions = lowered.iter().map(|it| &it.function);
        let verdict = functions.try_for_each(|it| self.verifier.verify(&self.symbols, it));
        verdict.map_err(|violation| format!("it is not read as well-formed code ({violation})"))
    }

    fn prove(&mut self, lowered: &[Lowered; 2]) -> Result<(), (String, Option<[Span; 2]>)> {
        self.verify(lowered).map_err(|reason| (reason, None))?;
        let [source, target] = lowered.each_ref().map(|it| &it.function);
        self.prover.try_to_prove(&Image::new(&self.symbols), source, target).map_err(|unknown| {
            let place = |side: usize| Some(lowered[side].origin(unknown.at[side])?.span.clone());
            ("no proof was found".into(), place(0).zip(place(1)).map(Into::into))
        })
    }
}
