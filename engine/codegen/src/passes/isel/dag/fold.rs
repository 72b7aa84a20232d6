//! Folding a load into the instruction that uses it, without making a cycle.
//!
//! The instruction takes the load's place in the chain: it comes after what the load came after,
//! and before all that waited for the load. So it must not itself need anything that waits for it.

use super::graph::{ENTRY, Graph, Kind, NodeId};
use super::schedule::glued;
use crate::Fault;
use crate::table::ScratchMap;

pub enum Verdict {
    Safe,
    Cycle,
    /// The search ran past its limit.
    TooFar,
}

#[derive(Default)]
pub struct Search {
    stack: Vec<NodeId>,
    seen: ScratchMap<NodeId, ()>,
    /// The lowest position of a load that has been folded. Edges to such a load now lead to a
    /// later node, so only below it do all edges still lead downwards.
    pub lowest_folded: u32,
}

impl Search {
    /// Whether `root` reaches `load` along a chain edge other than its own, through any values,
    /// chains and glue. The one value edge to `load` is the one being folded.
    pub fn check(&mut self, graph: &Graph, root: NodeId, load: NodeId, limit: u32) -> Verdict {
        let floor = self.lowest_folded.min(graph[load].position);
        self.stack.clear();
        self.seen.clear();
        self.stack.extend(graph.inputs(root).iter().filter(|&&input| input != load));
        let own_chains = own_chains(graph, root);
        if own_chains.len() > limit as usize {
            return Verdict::TooFar;
        }
        // An effect that does not wait for the load itself waits for one that does.
        if graph[root].chain != ENTRY && !own_chains.contains(&load) {
            return Verdict::Cycle;
        }
        self.stack.extend(own_chains.iter().filter(|&&chain| chain != load));
        let mut budget = limit as usize;
        while let Some(unit) = self.stack.pop() {
            let unit = graph.resolve(unit);
            if graph[unit].position < floor || self.seen.contains(unit) {
                continue;
            }
            self.seen.insert(unit, ());
            for node in glued(graph, unit) {
                let (inputs, chain) = (graph.inputs(node), graph[node].chain);
                let Some(left) = budget.checked_sub(1 + inputs.len()) else {
                    return Verdict::TooFar;
                };
                budget = left;
                if chain == load || graph[node].kind == Kind::TokenFactor && inputs.contains(&load)
                {
                    return Verdict::Cycle;
                }
                self.stack.extend(inputs.iter().chain([&chain]).filter(|&&next| next != load));
            }
        }
        Verdict::Safe
    }

    /// Lets `root` take the place of `load`. Returns whether both had chains to merge.
    pub fn merge(&mut self, graph: &mut Graph, root: NodeId, load: NodeId) -> bool {
        self.lowest_folded = self.lowest_folded.min(graph[load].position);
        let own = graph[root].chain;
        let inherited = if Fault::IselFoldDropsChain.is_on() { ENTRY } else { graph[load].chain };
        graph.replace(load, root);
        if own == ENTRY || own == load {
            graph[root].chain = inherited;
            return false;
        }
        let chains = graph.inputs_mut(own).iter_mut();
        chains.filter(|chain| **chain == load).for_each(|chain| *chain = inherited);
        true
    }
}

/// What `root` waits for directly. The token factor before an effect belongs to it alone.
fn own_chains(graph: &Graph, root: NodeId) -> &[NodeId] {
    let chain = &graph[root].chain;
    if graph[*chain].kind == Kind::TokenFactor && graph[*chain].chain == ENTRY {
        graph.inputs(*chain)
    } else {
        std::slice::from_ref(chain)
    }
}
