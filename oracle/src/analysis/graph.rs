//! Directed graphs and depth-first search.

use super::lists::{Cursor, Lists};
use super::refill;
use phizz_ir::{Block, EntityRef, Function};

/// A node of a [`Graph`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Node(u32);
cranelift_entity::entity_impl!(Node, "node");

impl From<Block> for Node {
    /// Graphs about a function give their first nodes to its blocks.
    #[inline]
    fn from(block: Block) -> Self {
        Self(block.as_u32())
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    pub successors: Lists<Node, Node>,
    pub predecessors: Lists<Node, Node>,
}

impl Graph {
    /// Starts again with so many nodes and no edges.
    pub fn reset(&mut self, nodes: usize) {
        self.successors.reset(nodes);
        self.predecessors.reset(nodes);
    }

    pub fn add_node(&mut self) -> Node {
        self.successors.add_key();
        self.predecessors.add_key()
    }

    #[inline]
    pub fn add_edge(&mut self, from: Node, to: Node) {
        self.successors.push_front(from, to);
        self.predecessors.push_front(to, from);
    }
}

const UNREACHED: u32 = u32::MAX;

/// A depth-first search. It numbers the nodes from 0 in the order in which it finds them.
#[derive(Default)]
pub(crate) struct Search {
    numbers: Vec<u32>,
    /// Each node with the number of the one that it was found from. A root has its own.
    found: Vec<(Node, u32)>,
    post_order: Vec<Node>,
    stack: Vec<(Node, Cursor)>,
}

impl Search {
    pub fn run(&mut self, edges: &Lists<Node, Node>, roots: impl IntoIterator<Item = Node>) {
        refill(&mut self.numbers, edges.key_count(), UNREACHED);
        self.found.clear();
        self.post_order.clear();
        for root in roots {
            self.visit(edges, root, root);
            while let Some(&mut (node, ref mut cursor)) = self.stack.last_mut() {
                if let Some(next) = edges.advance(cursor) {
                    self.visit(edges, next, node);
                } else {
                    self.post_order.push(node);
                    self.stack.pop();
                }
            }
        }
    }

    #[inline]
    fn visit(&mut self, edges: &Lists<Node, Node>, node: Node, parent: Node) {
        if self.numbers[node.index()] == UNREACHED {
            self.numbers[node.index()] = self.found.len() as u32;
            self.found.push((node, self.numbers[parent.index()]));
            self.stack.push((node, edges.start(node)));
        }
    }

    /// The number of `node`, if the search reached it.
    #[inline]
    pub fn number(&self, node: Node) -> Option<usize> {
        let number = self.numbers[node.index()];
        (number != UNREACHED).then_some(number as usize)
    }

    /// By number: each node, and the number of the one that it was found from.
    #[inline]
    pub fn found(&self) -> &[(Node, u32)] {
        &self.found
    }

    /// The nodes reached, each before its successors except along an edge that closes a cycle.
    pub fn reverse_post_order(&self) -> impl DoubleEndedIterator<Item = Node> + Clone {
        self.post_order.iter().rev().copied()
    }
}

/// The blocks that can be reached from the entry of a function whose edge lists are right.
#[derive(Default)]
pub(crate) struct BlockOrder {
    edges: Lists<Node, Node>,
    search: Search,
}

impl BlockOrder {
    pub fn compute(&mut self, function: &Function) {
        self.edges.reset(function.block_bound());
        for block in function.blocks() {
            for &successor in function.successors(block) {
                self.edges.push_front(block.into(), successor.into());
            }
        }
        self.search.run(&self.edges, [function.entry().into()]);
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.search.number(block.into()).is_some()
    }

    pub fn reverse_post_order(&self) -> impl DoubleEndedIterator<Item = Block> + Clone {
        self.search.reverse_post_order().map(|node| Block::new(node.index()))
    }
}
