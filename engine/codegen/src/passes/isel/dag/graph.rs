//! The graph of one region: its nodes, and their value, chain and glue edges.
//!
//! A *value* edge carries a result. A *chain* edge only orders two effects, and a token factor joins
//! several chains. A *glue* edge joins machine instructions that nothing may come between.

use crate::passes::isel::known_bits::KnownBits;
use crate::passes::isel::rules::{Key, Operator};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use phizz_ir::{Block, Const, Function, Inst, Op, Operand, OperandKind, Sense, Type, VReg};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::ops::{Index, IndexMut, Range};

/// A node of the graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);
entity_impl!(NodeId, "n");

/// The start of every chain. As a node's chain or glue it means that there is none.
pub const ENTRY: NodeId = NodeId(0);

/// The type of a node that has no value.
pub const NO_VALUE: Type = Type::I1;

/// What a node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Its inputs are chains, and it comes after all of them.
    TokenFactor,
    Number(u64),
    Slot(Const),
    Symbol(Const),
    /// `undef` or `poison`.
    Undefined(Const),
    /// A register that was written before the region.
    Import(VReg),
    /// Leaves its input in a register that is read after the region.
    Export(VReg),
    Op(Op),
    Load,
    Store,
    Branch(Sense, Block),
    /// An instruction for the shared lowering. Its inputs are the registers that it reads.
    Lowered(Inst),
    /// A register that its input, a lowered instruction, writes.
    Result(VReg),
    /// A selected instruction.
    Machine(Inst),
}

impl Kind {
    #[inline]
    pub const fn operator(self) -> Operator {
        match self {
            Self::Number(_) => Operator::Number,
            Self::Slot(_) => Operator::Slot,
            Self::Symbol(_) => Operator::Symbol,
            Self::Op(op) => Operator::Op(op),
            Self::Load => Operator::Load,
            Self::Store => Operator::Store,
            Self::Branch(Sense::If, _) => Operator::Branch,
            Self::Branch(Sense::Unless, _) => Operator::BranchUnless,
            _ => Operator::Other,
        }
    }
}

/// The latest phase that has dealt with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Built,
    Combined,
    Legalised,
    /// Something that was selected reads its register, or comes after it.
    Needed,
    Selected,
    Scheduled,
}

pub struct Node {
    pub kind: Kind,
    pub key: Key,
    pub ty: Type,
    pub stage: Stage,
    /// Scratch for whichever walk is under way.
    pub marked: bool,
    inputs: Range<u32>,
    /// The effect that it must come after.
    pub chain: NodeId,
    /// The instruction that must stand just before it.
    pub glue: NodeId,
    /// The node that has taken its place, or else itself.
    successor: NodeId,
    /// The register that holds its value. Until it is selected this is only a wish.
    pub register: PackedOption<VReg>,
    /// How many value edges lead to it. While rewriting, this is an estimate.
    pub uses: u32,
    /// Its index in the graph's order.
    pub position: u32,
    pub known: KnownBits,
}

/// What makes two nodes one common subexpression. A chain takes the place of a third input.
#[derive(PartialEq, Eq, Hash)]
struct Identity(Kind, Type, [NodeId; 3]);

#[derive(Default)]
pub struct Graph {
    nodes: PrimaryMap<NodeId, Node>,
    edges: Vec<NodeId>,
    shared: FxHashMap<Identity, NodeId>,
    /// The nodes in use, each after those that it has an edge to. The last is the root.
    pub order: Vec<NodeId>,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    #[inline]
    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

impl IndexMut<NodeId> for Graph {
    #[inline]
    fn index_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node]
    }
}

impl Graph {
    /// Leaves only the entry.
    pub fn reset(&mut self) {
        // Clearing takes as long as the table is large, which one huge block must not make it stay.
        if self.shared.capacity() > 512.max(8 * self.shared.len()) {
            self.shared = FxHashMap::default();
        }
        self.shared.clear();
        self.nodes.clear();
        self.edges.clear();
        self.order.clear();
        self.add(Kind::TokenFactor, NO_VALUE, &[], ENTRY);
    }

    /// How many nodes have been made.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// The nodes made since there were `size`.
    pub fn nodes_since(&self, size: usize) -> impl Iterator<Item = NodeId> + use<> {
        (size as u32..self.size() as u32).map(NodeId)
    }

    /// A new node, which is not in the order yet.
    #[inline]
    pub fn add(&mut self, kind: Kind, ty: Type, inputs: &[NodeId], chain: NodeId) -> NodeId {
        let start = self.edges.len() as u32;
        inputs.iter().for_each(|&input| self.edges.push(input));
        let known = self.derive_known(kind, ty, inputs);
        self.nodes.push(Node {
            kind,
            key: kind.operator().key(),
            ty,
            stage: Stage::Built,
            marked: false,
            inputs: start..self.edges.len() as u32,
            chain,
            glue: ENTRY,
            successor: self.nodes.next_key(),
            register: None.into(),
            uses: 0,
            position: 0,
            known,
        })
    }

    /// The node that does this, which is made if there is none.
    #[inline]
    pub fn share(&mut self, kind: Kind, ty: Type, inputs: &[NodeId], chain: NodeId) -> NodeId {
        match self.shared.entry(identity(kind, ty, inputs, chain)) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                entry.insert(self.nodes.next_key());
                self.add(kind, ty, inputs, chain)
            }
        }
    }

    #[inline]
    pub fn number(&mut self, ty: Type, bits: u64) -> NodeId {
        self.share(Kind::Number(bits), ty, &[], ENTRY)
    }

    /// A chain that comes after all of `chains`.
    pub fn join(&mut self, chains: &[NodeId]) -> NodeId {
        match chains {
            [] => ENTRY,
            &[only] => only,
            _ => self.add(Kind::TokenFactor, NO_VALUE, chains, ENTRY),
        }
    }

    #[inline]
    fn derive_known(&self, kind: Kind, ty: Type, inputs: &[NodeId]) -> KnownBits {
        match kind {
            Kind::Number(bits) => KnownBits::exactly(ty, bits),
            Kind::Op(op) => {
                let known = |index: usize| self[inputs[index.min(inputs.len() - 1)]].known;
                KnownBits::after(op, ty, self[inputs[0]].ty, [0, 1, 2].map(known))
            }
            _ => KnownBits::default(),
        }
    }

    #[inline]
    pub fn inputs(&self, node: NodeId) -> &[NodeId] {
        let Range { start, end } = self[node].inputs;
        &self.edges[start as usize..end as usize]
    }

    #[inline]
    pub fn inputs_mut(&mut self, node: NodeId) -> &mut [NodeId] {
        let Range { start, end } = self[node].inputs;
        &mut self.edges[start as usize..end as usize]
    }

    /// Makes `node` do something else, and keeps the edges that lead to it.
    #[inline]
    pub fn morph(&mut self, node: NodeId, kind: Kind, inputs: &[NodeId]) {
        let start = self.edges.len() as u32;
        inputs.iter().for_each(|&input| self.edges.push(input));
        let node = &mut self.nodes[node];
        (node.kind, node.key) = (kind, kind.operator().key());
        node.inputs = start..self.edges.len() as u32;
    }

    /// Has `node` write `reg`, if it computes something and has no better register. The source's
    /// registers keep their names this way, and an export usually needs no copy.
    #[inline]
    pub fn suggest_register(&mut self, node: NodeId, reg: VReg, is_exported: bool) {
        let node = &mut self[node];
        if matches!(node.kind, Kind::Op(_) | Kind::Load) && (is_exported || node.register.is_none())
        {
            node.register = reg.into();
        }
    }

    /// `node` as an operand, if it is a constant.
    #[inline]
    pub fn constant(&self, node: NodeId, function: &mut Function) -> Option<Operand> {
        match self[node].kind {
            Kind::Number(bits) => Some(function.bits(self[node].ty, bits.into())),
            Kind::Slot(handle) | Kind::Symbol(handle) | Kind::Undefined(handle) => {
                Some(Operand::new(OperandKind::Const(handle)))
            }
            _ => None,
        }
    }

    /// Lets `new` take the place of `old`. Edges to `old` follow when they are next resolved.
    pub fn replace(&mut self, old: NodeId, new: NodeId) {
        self[old].successor = new;
    }

    /// The node that stands for `node` now.
    #[inline]
    pub fn resolve(&self, mut node: NodeId) -> NodeId {
        while self[node].successor != node {
            node = self[node].successor;
        }
        node
    }

    /// Brings the edges of `node` up to date. Returns an equal node if that reveals one.
    #[inline]
    pub fn refresh(&mut self, node: NodeId) -> Option<NodeId> {
        let mut changed = false;
        for index in self[node].inputs.clone() {
            let input = self.resolve(self.edges[index as usize]);
            changed |= std::mem::replace(&mut self.edges[index as usize], input) != input;
        }
        self[node].chain = self.resolve(self[node].chain);
        let Node { kind, ty, chain, .. } = self[node];
        if !changed || !matches!(kind, Kind::Op(_) | Kind::Load) {
            return None;
        }
        self[node].known = self.derive_known(kind, ty, self.inputs(node));
        let identity = identity(kind, ty, self.inputs(node), chain);
        Some(*self.shared.entry(identity).or_insert(node)).filter(|&twin| twin != node)
    }

    /// Drops from the order what the root does not need, and counts the uses of the rest.
    pub fn prune(&mut self) {
        for &node in &self.order {
            (self.nodes[node].uses, self.nodes[node].marked) = (0, false);
        }
        let root = *self.order.last().expect("a graph has a root");
        self[root].marked = true;
        for index in (0..self.order.len()).rev() {
            let node = self.order[index];
            if !self[node].marked {
                continue;
            }
            if self[node].kind == Kind::Load && self[node].uses == 0 {
                let Node { ty, chain, .. } = self[node];
                self.shared.remove(&identity(Kind::Load, ty, self.inputs(node), chain));
                self.morph(node, Kind::TokenFactor, &[]);
            }
            let Node { kind, chain, .. } = self[node];
            self[chain].marked = true;
            for edge in self[node].inputs.clone() {
                let input = &mut self.nodes[self.edges[edge as usize]];
                input.marked = true;
                input.uses += u32::from(kind != Kind::TokenFactor);
            }
        }
        let mut position = 0;
        self.order.retain(|&node| {
            let node = &mut self.nodes[node];
            node.position = position;
            position += u32::from(node.marked);
            std::mem::take(&mut node.marked)
        });
    }
}

#[inline]
fn identity(kind: Kind, ty: Type, inputs: &[NodeId], chain: NodeId) -> Identity {
    Identity(kind, ty, [0, 1, 2].map(|index| inputs.get(index).copied().unwrap_or(chain)))
}
