//! Decides on which edges a value should be in a register.
//!
//! No copy stands on an edge, so all edges that leave one block, or enter one, must agree. That
//! groups the edges into *bundles*. Each block with uses pulls the bundles at its borders towards
//! the register or away from it, and each block that the register is free in ties its two bundles
//! together, all by the block's frequency. Bundles then follow the sum of their pulls until none
//! changes. The ties are symmetric, so each change lowers the total cost, and the process ends.

use crate::partition::Partition;
use crate::table::{Groups, Table};
use phizz_ir::{Block, EntityRef, Function};
use std::collections::VecDeque;

/// A set of edges on which a value is in one place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bundle(u32);
cranelift_entity::entity_impl!(Bundle, "bundle");

/// The bundles of a function.
#[derive(Default)]
pub struct Bundles {
    borders: Table<Block, [u32; 2]>,
    partition: Partition,
}

impl Bundles {
    pub fn compute(&mut self, function: &Function) {
        self.partition.reset(2 * function.block_bound());
        for from in function.blocks() {
            for to in function.successors(from) {
                self.partition.join(2 * from.index() + 1, 2 * to.index());
            }
        }
        self.borders.reset(function.block_bound(), [0; 2]);
        for block in function.blocks() {
            self.borders[block] =
                [0, 1].map(|side| self.partition.leader(2 * block.index() + side) as u32);
        }
    }

    /// The bundle that enters `block` and the one that leaves it.
    #[inline]
    pub fn of(&self, block: Block) -> [Bundle; 2] {
        self.borders[block].map(Bundle)
    }
}

/// A bundle that the interval in hand touches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Node(u32);
cranelift_entity::entity_impl!(Node, "node");

#[derive(Clone, Copy, Default)]
struct State {
    /// Towards the register if positive. Minus infinity rules the register out.
    pull: f32,
    /// 1 for the register, -1 against it, 0 for undecided.
    vote: i8,
    is_queued: bool,
}

/// A block with no uses, as one of its bundles sees it.
#[derive(Clone, Copy)]
struct Link {
    other: Node,
    /// The block's place in [`Placement::strengths`].
    through: u32,
}

/// The problem for one interval, which can be solved for one register after another.
#[derive(Default)]
pub struct Placement {
    states: Table<Node, State>,
    links: Groups<Node, Link>,
    /// How strongly each block with no uses ties its bundles together.
    strengths: Vec<f32>,
    queue: VecDeque<Node>,
}

impl Placement {
    /// Sets up for an interval with so many nodes, and these blocks without uses.
    pub fn connect(&mut self, nodes: usize, through: &[[Node; 2]]) {
        for (&[entry, exit], through) in through.iter().zip(0..) {
            if entry != exit {
                self.links.push(entry, Link { other: exit, through });
                self.links.push(exit, Link { other: entry, through });
            }
        }
        self.links.seal(nodes);
        self.states.reset(nodes, State::default());
        self.strengths.resize(through.len(), 0.0);
    }

    /// Forgets the pulls and ties of the last register.
    pub fn clear(&mut self) {
        self.states.values_mut().fill(State::default());
        self.strengths.fill(0.0);
    }

    #[inline]
    pub fn pull(&mut self, node: Node, amount: f32) {
        self.states[node].pull += amount;
    }

    /// Ties the bundles of the block without uses that has this index.
    #[inline]
    pub fn tie(&mut self, through: usize, strength: f32) {
        self.strengths[through] = strength;
    }

    /// Whether any bundle is pulled towards the register.
    pub fn is_attractive(&self) -> bool {
        self.states.iter().any(|(_, state)| state.pull > 0.0)
    }

    pub fn solve(&mut self) {
        /// Rounding could keep two bundles changing for ever.
        const UPDATES_PER_NODE: usize = 10;
        self.queue.clear();
        for (node, state) in (0..).map(Node).zip(self.states.values_mut()) {
            state.is_queued = state.pull != 0.0;
            self.queue.extend(state.is_queued.then_some(node));
        }
        for _ in 0..UPDATES_PER_NODE * self.states.values_mut().len() {
            let Some(node) = self.queue.pop_front() else { break };
            let state = &mut self.states[node];
            let vote = i8::from(state.pull > 0.0) - i8::from(state.pull < 0.0);
            let change = f32::from(vote - std::mem::replace(&mut state.vote, vote));
            state.is_queued = false;
            for link in self.links.of(node).iter().filter(|_| change != 0.0) {
                let (strength, other) =
                    (self.strengths[link.through as usize], &mut self.states[link.other]);
                other.pull += change * strength;
                if strength > 0.0 && !std::mem::replace(&mut other.is_queued, true) {
                    self.queue.push_back(link.other);
                }
            }
        }
    }

    #[inline]
    pub fn is_in_register(&self, node: Node) -> bool {
        self.states[node].vote > 0
    }
}
