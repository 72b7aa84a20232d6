//! The graph of a function before it has instructions, and how its branches read the tape.
//!
//! The *tape* is a few integer arguments, its *words*. A node with several targets takes a *code*
//! from the low bits of one word, shifts them out, and goes to the target with that index. Code 0
//! edges form no cycle, and any other code uses up a set bit, so every run ends.

use super::flow::Flow;
use cranelift_entity::{PrimaryMap, entity_impl};
use phizz_ir::Type;
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};

/// A block, or either half of a block that can be left early.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node(u32);
entity_impl!(Node, "node");

/// How a node is entered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// By any branch.
    Plain,
    /// By unwinding only.
    Pad,
    /// By not taking the early exit of its parent, whose block it continues.
    SecondHalf,
}

/// How a node is left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// By a return, a trap or `resume`.
    Exit,
    /// Not at all, since it never runs.
    Unreachable,
    Jump,
    /// By a branch on data, whose arms meet again before the tape is next read.
    DataBranch,
    Branch,
    ShiftBranch,
    /// By one conditional branch for each code.
    BranchRun,
    /// By a switch on `code * scale + base`.
    Switch {
        scale: u64,
        base: i64,
    },
    JumpTable,
    IndirectJump,
    /// Into its second half, or early by unwinding.
    Throw,
    /// Into its second half, or early by an asm goto.
    AsmGoto,
}

pub(super) struct NodeData {
    pub role: Role,
    pub form: Form,
    /// Where each code leads.
    pub targets: SmallVec<[Node; 4]>,
    /// The target of one more edge, which is never taken.
    pub idle: Option<Node>,
    /// One of its predecessors, which is nearer to the entry.
    pub parent: Node,
    /// The word that its code comes from.
    pub word: usize,
    /// The type of the value that its branch tests.
    pub selector: Type,
    /// Whether it is best left through a table, as the heart of a dispatch loop is.
    pub dispatches: bool,
    /// Whether it is a second half that only jumps on, so that the early exit all but ends the block.
    pub bare: bool,
    /// Whether each predecessor reads its code for it, whichever way that predecessor goes.
    pub hoisted: bool,
    /// Whether its predecessors must leave the tape alone.
    pub pinned: bool,
}

impl NodeData {
    /// Whether it is the first half of a block.
    #[inline]
    pub fn leaves_early(&self) -> bool {
        matches!(self.form, Form::Throw | Form::AsmGoto)
    }

    /// How many bits of the tape its code takes.
    #[inline]
    pub fn code_bits(&self) -> u32 {
        if self.form == Form::DataBranch { 0 } else { self.targets.len().max(1).ilog2() }
    }
}

#[derive(Default)]
pub(super) struct Skeleton {
    pub nodes: PrimaryMap<Node, NodeData>,
    /// How many words the tape has.
    pub words: usize,
    pub flow: Flow<Node>,
}

impl Skeleton {
    pub const ENTRY: Node = Node(0);

    /// Adds a node that jumps to `target`, or else exits. It reads the newest word.
    pub fn add(&mut self, parent: Node, target: Option<Node>) -> Node {
        let mut targets = SmallVec::new();
        if let Some(target) = target {
            targets.push(target);
        }
        self.nodes.push(NodeData {
            role: Role::Plain,
            form: if target.is_some() { Form::Jump } else { Form::Exit },
            targets,
            idle: None,
            parent,
            word: self.words.saturating_sub(1),
            selector: Type::I1,
            dispatches: false,
            bare: false,
            hoisted: false,
            pinned: false,
        })
    }

    /// Brings `flow` in line with the edges.
    pub fn analyse(&mut self) {
        let nodes = &self.nodes;
        let successors = |node: Node| nodes[node].targets.iter().copied().chain(nodes[node].idle);
        self.flow.compute(nodes.len(), Self::ENTRY, successors);
    }

    /// The node that opens the block of `node`.
    #[inline]
    pub fn first_half(&self, node: Node) -> Node {
        if self[node].role == Role::SecondHalf { self[node].parent } else { node }
    }

    /// The node that ends the block of `node`.
    #[inline]
    pub fn last_half(&self, node: Node) -> Node {
        if self[node].leaves_early() { self[node].targets[0] } else { node }
    }

    /// The successors whose codes `node` reads, in the order of reading. Its own comes after them.
    #[inline]
    pub fn hoisted_into(&self, node: Node) -> impl Iterator<Item = Node> {
        self.flow.successors(node).iter().copied().filter(|&successor| self[successor].hoisted)
    }
}

impl Index<Node> for Skeleton {
    type Output = NodeData;

    #[inline]
    fn index(&self, node: Node) -> &NodeData {
        &self.nodes[node]
    }
}

impl IndexMut<Node> for Skeleton {
    #[inline]
    fn index_mut(&mut self, node: Node) -> &mut NodeData {
        &mut self.nodes[node]
    }
}
