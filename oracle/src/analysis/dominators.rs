//! Dominators, by the simple form of Lengauer and Tarjan's algorithm.
//!
//! Iterating to a fixed point is shorter, but takes quadratic time on a long chain of blocks that
//! all branch to one exit.

use super::{Graph, Node, Search};

const NONE: u32 = u32::MAX;

/// What is known of one reachable node. Nodes are named by their depth-first numbers.
#[derive(Clone, Copy)]
struct Vertex {
    /// The lowest node with a path to this one through higher nodes only.
    semi: u32,
    /// Some ancestor in the forest of finished nodes.
    ancestor: u32,
    /// The node with the lowest `semi` on the way up to `ancestor`, which is left out.
    best: u32,
    /// The first node that has this one as its `semi`, and the next with the same `semi`.
    first_waiting: u32,
    next_waiting: u32,
    idom: u32,
    /// It dominates the nodes whose `rank` is in `rank..rank + size`.
    rank: u32,
    size: u32,
}

#[derive(Default)]
pub(crate) struct Dominators {
    search: Search,
    vertices: Vec<Vertex>,
    path: Vec<usize>,
}

impl Dominators {
    pub fn compute(&mut self, graph: &Graph, entry: Node) {
        self.search.run(&graph.successors, [entry]);
        let count = self.search.found().len();
        self.vertices.clear();
        self.vertices.extend((0..count as u32).map(|number| Vertex {
            semi: number,
            ancestor: NONE,
            best: number,
            first_waiting: NONE,
            next_waiting: NONE,
            idom: 0,
            rank: 0,
            size: 1,
        }));
        for number in (1..count).rev() {
            self.finish(graph, number);
        }
        for number in 1..count {
            let Vertex { semi, idom, .. } = self.vertices[number];
            if idom != semi {
                self.vertices[number].idom = self.vertices[idom as usize].idom;
            }
        }
        self.rank_tree();
    }

    /// Finds the semidominator of a node, and settles those that waited for its parent: `idom`
    /// becomes the immediate dominator, or a lower node that has the same one.
    fn finish(&mut self, graph: &Graph, number: usize) {
        let (node, parent) = self.search.found()[number];
        let mut semi = parent;
        for predecessor in graph.predecessors.iter(node) {
            if let Some(predecessor) = self.search.number(predecessor) {
                let best = self.best_above(predecessor);
                semi = semi.min(self.vertices[best].semi);
            }
        }
        let next_waiting =
            std::mem::replace(&mut self.vertices[semi as usize].first_waiting, number as u32);
        let vertex = &mut self.vertices[number];
        (vertex.semi, vertex.ancestor, vertex.next_waiting) = (semi, parent, next_waiting);

        let mut waiting =
            std::mem::replace(&mut self.vertices[parent as usize].first_waiting, NONE);
        while waiting != NONE {
            let best = self.best_above(waiting as usize);
            let idom = if self.vertices[best].semi < parent { best as u32 } else { parent };
            self.vertices[waiting as usize].idom = idom;
            waiting = self.vertices[waiting as usize].next_waiting;
        }
    }

    /// The finished node with the lowest `semi` from `number` upwards. Shortens the way there.
    #[inline]
    fn best_above(&mut self, number: usize) -> usize {
        let mut at = number;
        while let Some(above) = self.vertices.get(self.vertices[at].ancestor as usize)
            && above.ancestor != NONE
        {
            self.path.push(at);
            at = self.vertices[at].ancestor as usize;
        }
        while let Some(below) = self.path.pop() {
            let Vertex { best, ancestor, .. } = self.vertices[at];
            let own = self.vertices[below].best;
            if self.vertices[best as usize].semi < self.vertices[own as usize].semi {
                self.vertices[below].best = best;
            }
            self.vertices[below].ancestor = ancestor;
            at = below;
        }
        self.vertices[number].best as usize
    }

    /// Ranks the nodes so that each subtree is a range. A node's dominator has a lower number.
    fn rank_tree(&mut self) {
        for number in (1..self.vertices.len()).rev() {
            let Vertex { idom, size, .. } = self.vertices[number];
            self.vertices[number].rank = self.vertices[idom as usize].size;
            self.vertices[idom as usize].size += size;
        }
        for number in 1..self.vertices.len() {
            self.vertices[number].rank += self.vertices[self.vertices[number].idom as usize].rank;
        }
    }

    #[inline]
    pub fn is_reachable(&self, node: Node) -> bool {
        self.search.number(node).is_some()
    }

    /// Whether both are reachable, and every path to `node` passes `dominator` or ends there.
    #[inline]
    pub fn dominates(&self, dominator: Node, node: Node) -> bool {
        self.search.number(dominator).zip(self.search.number(node)).is_some_and(|(above, below)| {
            let Vertex { rank, size, .. } = self.vertices[above];
            (rank..rank + size).contains(&self.vertices[below].rank)
        })
    }

    /// The immediate dominator of a reachable node other than the entry.
    pub fn immediate(&self, node: Node) -> Option<Node> {
        let number = self.search.number(node).filter(|&number| number != 0)?;
        Some(self.search.found()[self.vertices[number].idom as usize].0)
    }
}
