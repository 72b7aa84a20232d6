//! `split-edges`: gives every critical edge a block of its own.

use crate::analysis::AnalysisSet;
use crate::cfg::{Edge, EdgeSplitter, is_critical};
use crate::{Env, Pass, Transform, Unsupported};
use phizz_ir::Function;

/// Its row in the table.
pub static PASS: Pass = Pass {
    preserves: AnalysisSet::UPDATABLE,
    ..Pass::of::<SplitEdges>("split-edges", "Split every critical edge that can be split")
};

#[derive(Default)]
struct SplitEdges {
    critical: Vec<Edge>,
    splitter: EdgeSplitter,
}

impl Transform for SplitEdges {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        self.critical.clear();
        for from in function.blocks() {
            let edges = function.successors(from).iter().map(|&to| Edge { from, to });
            self.critical.extend(edges.filter(|&edge| is_critical(function, edge)));
        }
        self.splitter.split_all(function, env, &self.critical);
        Ok(())
    }
}
