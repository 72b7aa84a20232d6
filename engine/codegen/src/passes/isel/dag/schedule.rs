//! Puts the selected nodes in a line, from the bottom up.
//!
//! A node and those glued above it move as one unit. Units keep the order of the source while
//! registers are plenty. Past the limit, the one that frees the most registers goes first.

use super::graph::{ENTRY, Graph, Kind, NodeId, Stage};
use std::collections::BinaryHeap;

#[derive(Default)]
pub struct Scheduler {
    /// The units whose users are all placed, latest first.
    by_position: BinaryHeap<(u32, NodeId)>,
    /// The same units, by how many registers they freed when they became ready.
    by_relief: BinaryHeap<(i32, u32, NodeId)>,
    /// Ready nodes that stand for no instruction.
    weightless: Vec<NodeId>,
    edges: Vec<(NodeId, bool)>,
    /// How many values are live at the top of what is placed, in each bank.
    live: [u32; 2],
    /// The result: units, last first.
    pub line: Vec<NodeId>,
}

/// The nodes of the unit that ends in `last`, last first.
pub fn glued(graph: &Graph, last: NodeId) -> impl Iterator<Item = NodeId> {
    std::iter::successors(Some(last), |&node| Some(graph[node].glue).filter(|&up| up != ENTRY))
}

impl Scheduler {
    /// The schedule of a graph that is in order, and too small to reach the limit.
    pub fn keep_order(&mut self, graph: &mut Graph) {
        self.line.clear();
        for index in (0..graph.order.len()).rev() {
            let unit = graph.order[index];
            self.append(graph, unit);
        }
    }

    #[inline]
    fn append(&mut self, graph: &mut Graph, unit: NodeId) {
        graph[unit].stage = Stage::Scheduled;
        if matches!(graph[unit].kind, Kind::Machine(_)) {
            self.line.push(unit);
        }
    }

    /// Orders the units of `graph`. Returns how often pressure overruled the source's order.
    pub fn run(&mut self, graph: &mut Graph, pressure_limit: u32) -> u64 {
        // From here on `uses` counts the edges from units that are not placed, and `marked`
        // says that a value is live.
        for index in 0..graph.order.len() {
            let unit = graph.order[index];
            graph[unit].uses = 0;
        }
        for index in 0..graph.order.len() {
            self.collect_edges(graph, graph.order[index]);
            self.edges.iter().for_each(|&(target, _)| graph[target].uses += 1);
        }
        self.line.clear();
        self.by_relief.clear();
        self.live = [0; 2];
        let root = *graph.order.last().expect("a graph has a root");
        self.weightless.push(root);
        let mut overruled = 0;
        let mut is_ranked = false;
        loop {
            if let Some(unit) = self.weightless.pop() {
                self.place(graph, unit, is_ranked);
                continue;
            }
            let Some(&(_, latest)) = self.by_position.peek() else {
                let is_placed =
                    |&unit: &NodeId| unit == ENTRY || graph[unit].stage == Stage::Scheduled;
                debug_assert!(graph.order.iter().all(is_placed), "the graph has a cycle");
                return overruled;
            };
            if graph[latest].stage == Stage::Scheduled {
                self.by_position.pop();
                continue;
            }
            let mut unit = latest;
            if self.live.iter().any(|&live| live > pressure_limit) {
                if !std::mem::replace(&mut is_ranked, true) {
                    for (_, ready) in self.by_position.clone() {
                        self.rank(graph, ready);
                    }
                }
                unit = self.most_relieving(graph, latest);
                overruled += u64::from(unit != latest);
            }
            self.place(graph, unit, is_ranked);
        }
    }

    /// Lists where the edges of a unit lead, and whether each carries a value.
    #[inline]
    fn collect_edges(&mut self, graph: &Graph, unit: NodeId) {
        self.edges.clear();
        for node in glued(graph, unit) {
            let is_value = !matches!(graph[node].kind, Kind::TokenFactor | Kind::Result(_));
            self.edges.extend(graph.inputs(node).iter().map(|&to| (graph.resolve(to), is_value)));
            if graph[node].chain != ENTRY {
                self.edges.push((graph.resolve(graph[node].chain), false));
            }
        }
    }

    fn place(&mut self, graph: &mut Graph, unit: NodeId, is_ranked: bool) {
        self.append(graph, unit);
        // What is imported stays live up to the top.
        if graph[unit].marked && !matches!(graph[unit].kind, Kind::Import(_)) {
            self.live[usize::from(graph[unit].ty.is_float())] -= 1;
        }
        self.collect_edges(graph, unit);
        let first_ready = self.weightless.len();
        for &(target, is_value) in &self.edges {
            let node = &mut graph[target];
            if is_value && !std::mem::replace(&mut node.marked, true) {
                self.live[usize::from(node.ty.is_float())] += 1;
            }
            node.uses -= 1;
            if node.uses == 0 {
                self.weightless.push(target);
            }
        }
        for index in (first_ready..self.weightless.len()).rev() {
            let ready = self.weightless[index];
            if matches!(graph[ready].kind, Kind::Machine(_)) {
                self.weightless.swap_remove(index);
                self.by_position.push((graph[ready].position, ready));
                if is_ranked {
                    self.rank(graph, ready);
                }
            }
        }
    }

    /// The values that placing `unit` ends, less those that it makes live.
    fn relief(&mut self, graph: &Graph, unit: NodeId) -> i32 {
        self.collect_edges(graph, unit);
        let opened = self.edges.iter().filter(|&&(to, is_value)| is_value && !graph[to].marked);
        i32::from(graph[unit].marked) - opened.count() as i32
    }

    fn rank(&mut self, graph: &Graph, unit: NodeId) {
        let relief = self.relief(graph, unit);
        self.by_relief.push((relief, graph[unit].position, unit));
    }

    /// `latest`, unless another ready unit does more against the pressure.
    fn most_relieving(&mut self, graph: &Graph, latest: NodeId) -> NodeId {
        while let Some(&(relief, _, best)) = self.by_relief.peek() {
            if graph[best].stage != Stage::Scheduled {
                return if relief > self.relief(graph, latest) { best } else { latest };
            }
            self.by_relief.pop();
        }
        latest
    }
}
