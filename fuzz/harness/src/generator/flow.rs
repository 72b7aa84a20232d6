//! The order, predecessors and dominators of a graph, for skeletons and for finished functions.

use cranelift_entity::EntityRef;
use std::ops::Range;

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Default)]
struct Facts {
    successors: Range<u32>,
    predecessors: Range<u32>,
    /// Its place in reverse post-order.
    rank: u32,
    /// The last node that was seen to have an edge to it, plus one.
    last_source: u32,
}

/// A node of the dominator tree. These are kept by rank.
#[derive(Clone, Copy)]
struct Subtree {
    parent: u32,
    size: u32,
    /// Its place in preorder.
    start: u32,
    /// Where its next child goes in preorder.
    next_child: u32,
}

/// What follows from a graph's edges. Parallel edges count as one.
pub(crate) struct Flow<N> {
    facts: Vec<Facts>,
    successors: Vec<N>,
    predecessors: Vec<N>,
    order: Vec<N>,
    preorder: Vec<N>,
    tree: Vec<Subtree>,
    stack: Vec<(N, Range<u32>)>,
}

impl<N> Default for Flow<N> {
    fn default() -> Self {
        let (facts, successors, predecessors, order, preorder, tree, stack) = Default::default();
        Self { facts, successors, predecessors, order, preorder, tree, stack }
    }
}

impl<N: EntityRef> Flow<N> {
    /// Analyses the graph of `count` nodes.
    pub fn compute<I: Iterator<Item = N>>(
        &mut self,
        count: usize,
        entry: N,
        successors: impl Fn(N) -> I,
    ) {
        self.list_edges(count, successors);
        self.sort(entry);
        self.find_dominators();
        self.number_tree();
    }

    #[inline]
    pub fn successors(&self, node: N) -> &[N] {
        slice(&self.successors, &self.facts[node.index()].successors)
    }

    /// The predecessors in ascending order, reachable or not.
    #[inline]
    pub fn predecessors(&self, node: N) -> &[N] {
        slice(&self.predecessors, &self.facts[node.index()].predecessors)
    }

    /// The reachable nodes in reverse post-order. A node's first successor comes straight after
    /// it, here and in [`Flow::preorder`], if it has no other predecessor.
    pub fn order(&self) -> &[N] {
        &self.order
    }

    /// The reachable nodes in preorder of the dominator tree.
    pub fn preorder(&self) -> &[N] {
        &self.preorder
    }

    /// The place of a reachable node in [`Flow::order`].
    #[inline]
    pub fn rank(&self, node: N) -> usize {
        self.facts[node.index()].rank as usize
    }

    #[inline]
    pub fn is_reachable(&self, node: N) -> bool {
        self.facts[node.index()].rank != UNREACHED
    }

    /// Whether the edge is reachable and closes a cycle of the depth-first search.
    #[inline]
    pub fn retreats(&self, from: N, to: N) -> bool {
        self.is_reachable(from) && self.rank(to) <= self.rank(from)
    }

    /// The immediate dominator of a reachable node. The entry's is itself.
    #[inline]
    pub fn dominator(&self, node: N) -> N {
        self.order[self.tree[self.rank(node)].parent as usize]
    }

    /// Whether both are reachable, and every path to `below` passes `above`.
    #[inline]
    pub fn dominates(&self, above: N, below: N) -> bool {
        match (self.tree.get(self.rank(above)), self.tree.get(self.rank(below))) {
            (Some(above), Some(below)) => below.start.wrapping_sub(above.start) < above.size,
            _ => false,
        }
    }

    fn list_edges<I: Iterator<Item = N>>(&mut self, count: usize, successors: impl Fn(N) -> I) {
        self.facts.clear();
        self.facts.resize(count, Facts { rank: UNREACHED, ..Facts::default() });
        self.successors.clear();
        for index in 0..count {
            let (start, stamp) = (self.successors.len() as u32, index as u32 + 1);
            for successor in successors(N::new(index)) {
                let facts = &mut self.facts[successor.index()];
                if std::mem::replace(&mut facts.last_source, stamp) != stamp {
                    facts.predecessors.end += 1;
                    self.successors.push(successor);
                }
            }
            self.facts[index].successors = start..self.successors.len() as u32;
        }
        let mut start = 0;
        for facts in &mut self.facts {
            start += std::mem::replace(&mut facts.predecessors, start..start).end;
        }
        self.predecessors.resize(start as usize, N::new(0));
        for index in 0..count {
            for successor in slice(&self.successors, &self.facts[index].successors) {
                let list = &mut self.facts[successor.index()].predecessors;
                self.predecessors[list.end as usize] = N::new(index);
                list.end += 1;
            }
        }
    }

    fn sort(&mut self, entry: N) {
        self.order.clear();
        self.facts[entry.index()].rank = 0;
        self.stack.push((entry, self.facts[entry.index()].successors.clone()));
        while let Some((node, edges)) = self.stack.last_mut() {
            if let Some(edge) = edges.next_back() {
                let successor = self.successors[edge as usize];
                let facts = &mut self.facts[successor.index()];
                if facts.rank == UNREACHED {
                    facts.rank = 0;
                    self.stack.push((successor, facts.successors.clone()));
                }
            } else {
                self.order.push(*node);
                self.stack.pop();
            }
        }
        self.order.reverse();
        for (rank, node) in self.order.iter().enumerate() {
            self.facts[node.index()].rank = rank as u32;
        }
    }

    /// The iteration of Cooper, Harvey and Kennedy. One round is enough for a reducible graph.
    fn find_dominators(&mut self) {
        self.tree.clear();
        let unknown = Subtree { parent: UNREACHED, size: 1, start: 0, next_child: 1 };
        self.tree.resize(self.order.len(), unknown);
        self.tree[0].parent = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for rank in 1..self.order.len() {
                let ranks = self.predecessors(self.order[rank]).iter().map(|&from| self.rank(from));
                let known = ranks
                    .filter(|&from| self.tree.get(from).is_some_and(|t| t.parent != UNREACHED));
                let parent = known.reduce(|a, b| self.common_ancestor(a, b)).unwrap_or(0) as u32;
                changed |= std::mem::replace(&mut self.tree[rank].parent, parent) != parent;
            }
        }
    }

    fn common_ancestor(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            (a, b) = (a.min(b), self.tree[a.max(b)].parent as usize);
        }
        a
    }

    fn number_tree(&mut self) {
        for rank in (1..self.tree.len()).rev() {
            let Subtree { parent, size, .. } = self.tree[rank];
            self.tree[parent as usize].size += size;
        }
        self.preorder.clone_from(&self.order);
        for rank in 1..self.tree.len() {
            let Subtree { parent, size, .. } = self.tree[rank];
            let start = self.tree[parent as usize].next_child;
            self.tree[parent as usize].next_child += size;
            self.tree[rank] = Subtree { parent, size, start, next_child: start + 1 };
            self.preorder[start as usize] = self.order[rank];
        }
    }
}

#[inline]
fn slice<'a, N>(items: &'a [N], range: &Range<u32>) -> &'a [N] {
    &items[range.start as usize..range.end as usize]
}
