//! What a campaign found, and what it covered.

use crate::proofs::ProofTally;
use crate::shapes::{Shape, Shapes};
use crate::{Finding, Flow, Identity, Name};
use fixedbitset::FixedBitSet;
use phizz_ir::{EntityRef, Function};
use phizz_oracle::interpreter::Coverage;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;
use std::time::Duration;

/// A function that was not checked.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Skipped {
    /// Its name.
    pub function: String,
    /// Why not.
    pub reason: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}: {}", self.function.escape_debug(), self.reason)
    }
}

/// The outcome of a campaign.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// What it covered.
    pub tally: Tally,
    /// Each distinct finding, in the order of the cases that first showed them.
    pub findings: Vec<Finding>,
    /// The functions that the subject could not take, or that the campaign did not get to.
    pub skipped: Vec<Skipped>,
    /// How long it took.
    pub elapsed: Duration,
    /// Whether it was interrupted.
    pub interrupted: bool,
}

impl Summary {
    /// The findings that were not known before.
    pub fn new_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.known)
    }

    /// Whether something was skipped, or is neither proved nor refuted.
    pub fn is_incomplete(&self) -> bool {
        !self.skipped.is_empty() || self.tally.proofs.as_ref().is_some_and(|it| it.unknown > 0)
    }

    /// Instructions checked per second.
    pub fn rate(&self) -> f64 {
        self.tally.instructions as f64 / self.elapsed.as_secs_f64().max(f64::EPSILON)
    }

    /// Counts `count` more cases for the finding with this identity, if there is one.
    pub(super) fn count_again(&mut self, identity: &Identity, count: u64) -> bool {
        let earlier =
            self.findings.iter_mut().find(|earlier| earlier.failure.identity == *identity);
        earlier.map(|earlier| earlier.count += count).is_some()
    }
}

impl AddAssign for Summary {
    fn add_assign(&mut self, later: Self) {
        self.tally += later.tally;
        self.skipped.extend(later.skipped);
        self.elapsed += later.elapsed;
        self.interrupted |= later.interrupted;
        for finding in later.findings {
            if !self.count_again(&finding.failure.identity, finding.count) {
                self.findings.push(finding);
            }
        }
    }
}

/// In how many cases a pass ran, and in how many it changed the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PassTally {
    /// It ran.
    pub ran: u64,
    /// It changed the code.
    pub changed: u64,
}

/// Counts over all the cases that were checked. Code counts before any pass, and only if a path
/// leads to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    /// The cases.
    pub cases: u64,
    /// Their instructions, without debug markers.
    pub instructions: u64,
    /// Their blocks.
    pub blocks: u64,
    /// The blocks that some input ran.
    pub blocks_run: u64,
    /// Their edges, with parallel ones as one.
    pub edges: u64,
    /// The edges that some input took.
    pub edges_taken: u64,
    /// Which values were observed, in a sample of the cases.
    pub flow: Flow,
    /// What each pass did.
    pub passes: BTreeMap<Name, PassTally>,
    /// The subject's own counters.
    pub counters: BTreeMap<&'static str, u64>,
    /// What the prover made of them, if it was asked.
    pub proofs: Option<ProofTally>,
    pub(super) shapes: [u64; Shape::COUNT],
}

impl Default for Tally {
    fn default() -> Self {
        let (cases, instructions, blocks, blocks_run, edges, edges_taken, flow, passes, counters) =
            Default::default();
        Self {
            cases,
            instructions,
            blocks,
            blocks_run,
            edges,
            edges_taken,
            flow,
            passes,
            counters,
            proofs: None,
            shapes: [0; Shape::COUNT],
        }
    }
}

impl Tally {
    /// How many cases had `shape`.
    pub fn cases_with(&self, shape: Shape) -> u64 {
        self.shapes[shape as usize]
    }

    /// `passes` holds each run of a pass, with whether it changed the code.
    pub(super) fn add_case(
        &mut self,
        function: &Function,
        coverage: &Coverage,
        passes: &mut Vec<(Name, bool)>,
    ) {
        self.cases += 1;
        self.blocks_run += coverage.blocks() as u64;
        self.edges_taken += coverage.edges() as u64;

        let mut reached = FixedBitSet::with_capacity(function.block_bound());
        let mut frontier: smallvec::SmallVec<[_; 32]> = smallvec::smallvec![function.entry()];
        while let Some(block) = frontier.pop() {
            self.blocks += 1;
            self.instructions +=
                function.insts(block).filter(|&inst| function.is_counted(inst)).count() as u64;
            self.edges += function.successors(block).len() as u64;
            frontier.extend(
                function
                    .successors(block)
                    .iter()
                    .copied()
                    .filter(|next| !reached.put(next.index())),
            );
        }

        // A run that changed the code sorts first, and stands for the others.
        passes.sort_unstable_by(|a, b| b.cmp(a));
        passes.dedup_by(|later, first| later.0 == first.0);
        for (pass, changed) in passes.drain(..) {
            *self.passes.entry(pass).or_default() += PassTally { ran: 1, changed: changed.into() };
        }
    }

    pub(super) fn add_shapes(&mut self, shapes: Shapes) {
        shapes.iter().for_each(|shape| self.shapes[shape as usize] += 1);
    }
}

impl AddAssign for PassTally {
    fn add_assign(&mut self, other: Self) {
        self.ran += other.ran;
        self.changed += other.changed;
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.cases += other.cases;
        self.instructions += other.instructions;
        self.blocks += other.blocks;
        self.blocks_run += other.blocks_run;
        self.edges += other.edges;
        self.edges_taken += other.edges_taken;
        self.flow += other.flow;
        if let Some(proofs) = other.proofs {
            *self.proofs.get_or_insert_default() += proofs;
        }
        other
            .passes
            .into_iter()
            .for_each(|(pass, tally)| *self.passes.entry(pass).or_default() += tally);
        other
            .counters
            .into_iter()
            .for_each(|(name, count)| *self.counters.entry(name).or_default() += count);
        self.shapes.iter_mut().zip(other.shapes).for_each(|(sum, count)| *sum += count);
    }
}
