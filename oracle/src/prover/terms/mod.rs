//! Terms: what both functions compute, shared so that equal values have equal handles.
//!
//! A term stands for a [`Datum`](crate::interpreter::Datum), undefined bits and poison included, or
//! for the state of the world. Every rewrite here gives a term that is *equal* to the one asked
//! for, in each bit and for each value of the variables.

mod comparisons;
mod facts;
mod logic;
mod memory;
mod operations;
mod slices;

pub(super) use facts::{Facts, Poison};
pub(super) use memory::Range;
pub(super) use operations::types_of;

use cranelift_entity::PrimaryMap;
use hashbrown::HashTable;
use phizz_ir::{Op, Slot, Symbol, Width};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::ops::Index;

/// A handle for a [`Node`]. A term's inputs have lower handles than it has.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term(u32);
cranelift_entity::entity_impl!(Term, "t");

impl Term {
    /// Stands where there is no term.
    pub const NONE: Self = Self(u32::MAX - 1);
}

/// The width of an address.
pub(super) const ADDRESS: Width = Width::of(64);

/// The name of an opaque instruction, interned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name(u32);

/// What a term is. Its inputs are given in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// The low and the high word of a number.
    Constant(u64, u64),
    Undefined,
    Poison,
    /// Any value that its facts allow.
    Variable,
    /// The address of a symbol that is not an alias.
    Symbol(Symbol),
    /// The address of a stack slot that both functions have.
    Slot(Slot),
    /// The address of a slot that is followed as a register is. It is only ever accessed.
    PrivateSlot(Slot),
    /// (inputs...), none of which is poison in part.
    Op(Op),
    /// (whole): the bits from this offset up.
    Extract(u8),
    /// (low, high), where `low` is not itself a concatenation.
    Concat,
    /// (bits): poison if any bit is, and otherwise the same.
    Whole,
    /// (bits): the same, with poison weakened to undefined.
    Thawed,
    /// (bits, filler): the undefined bits are taken from the filler.
    Frozen,
    /// (earlier inputs, last input): the inputs of an opaque instruction.
    List,
    /// (inputs): one result of an opaque instruction.
    Opaque(Name, u16),
    /// (inputs): which of so many ways an opaque instruction goes.
    Choice(Name, u32),
    /// (world, address): whole bytes of memory.
    Load,

    /// Any world that its facts allow. A world is all memory but the private slots.
    World,
    /// (world, address, whole bytes).
    Store,
    /// (world, destination, (source, length)).
    Copy,
    /// (world, destination, (byte, length)).
    Fill,
}

impl Kind {
    pub fn is_world(self) -> bool {
        matches!(self, Self::World | Self::Store | Self::Copy | Self::Fill)
    }
}

/// One term. A world or a list has no width of its own, and is given one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Node {
    pub kind: Kind,
    pub width: Width,
    /// Padded with [`Term::NONE`].
    pub inputs: [Term; 3],
}

impl Node {
    pub fn inputs(&self) -> &[Term] {
        let count = self.inputs.iter().take_while(|&&input| input != Term::NONE).count();
        &self.inputs[..count]
    }

    #[inline]
    fn hash(&self) -> u64 {
        let [a, b, c] = self.inputs.map(|input| u64::from(input.0));
        FxBuildHasher.hash_one((self.kind, a << 32 | b, c << 8 | u64::from(self.width.bits())))
    }
}

/// All the terms of one proof.
#[derive(Default)]
pub(super) struct Terms {
    nodes: PrimaryMap<Term, Node>,
    facts: PrimaryMap<Term, Facts>,
    handles: HashTable<Term>,
    names: FxHashMap<Box<str>, Name>,
    /// The size of each symbol and slot that has been named.
    extents: FxHashMap<Term, Extent>,
    /// Whether to use the rules that only matter if the two functions compute in different ways.
    pub is_thorough: bool,
    /// The loads so far, by world and base.
    loads: FxHashMap<(Term, Term), Vec<(Range, Term)>>,
}

/// What is known of the object at an address.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub size: u64,
    pub align: u64,
    /// Whether it can be written at any time.
    pub writable: bool,
}

impl Index<Term> for Terms {
    type Output = Node;

    #[inline]
    fn index(&self, term: Term) -> &Node {
        &self.nodes[term]
    }
}

impl Terms {
    pub fn clear(&mut self) {
        // Clearing a table costs as much as it is large, so one huge proof must not tax the rest.
        let used = self.handles.len();
        self.handles.clear();
        self.handles.shrink_to(4 * used.max(1024), |_| 0);
        self.nodes.clear();
        self.facts.clear();
        self.names.clear();
        self.extents.clear();
        self.loads = FxHashMap::default();
    }

    #[inline]
    pub fn width(&self, term: Term) -> Width {
        self.nodes[term].width
    }

    #[inline]
    pub fn facts(&self, term: Term) -> &Facts {
        &self.facts[term]
    }

    /// Whether no bit of `term` can be undefined.
    #[inline]
    pub fn is_defined(&self, term: Term) -> bool {
        self.facts[term].undefined == 0
    }

    /// The term for exactly this node, with no rewriting.
    #[inline]
    pub fn make(&mut self, kind: Kind, width: Width, inputs: &[Term]) -> Term {
        let input = |index: usize| inputs.get(index).copied().unwrap_or(Term::NONE);
        let node = Node { kind, width, inputs: [input(0), input(1), input(2)] };
        let hash = node.hash();
        let known = self.handles.find(hash, |&term| self.nodes[term] == node).copied();
        known.unwrap_or_else(|| self.add(&node, hash))
    }

    #[inline(never)]
    fn add(&mut self, node: &Node, hash: u64) -> Term {
        self.facts.push(self.deduce(node));
        let term = self.nodes.push(*node);
        self.handles.insert_unique(hash, term, |&term| self.nodes[term].hash());
        term
    }

    /// How many terms there are.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// A variable or a world that differs from every term so far.
    pub fn fresh(&mut self, kind: Kind, width: Width, facts: Facts) -> Term {
        self.facts.push(facts);
        self.nodes.push(Node { kind, width, inputs: [Term::NONE; 3] })
    }

    /// The low bits of `bits`.
    pub fn constant(&mut self, width: Width, bits: u128) -> Term {
        let bits = bits & width.mask();
        self.make(Kind::Constant(bits as u64, (bits >> 64) as u64), width, &[])
    }

    pub fn undefined(&mut self, width: Width) -> Term {
        self.make(Kind::Undefined, width, &[])
    }

    /// The number that `term` is.
    #[inline]
    pub fn known(&self, term: Term) -> Option<u128> {
        let Kind::Constant(low, high) = self[term].kind else { return None };
        Some(u128::from(high) << 64 | u128::from(low))
    }

    /// The inputs of `term`, if it applies `op`.
    #[inline]
    pub fn applied(&self, term: Term, op: Op) -> Option<[Term; 3]> {
        (self[term].kind == Kind::Op(op)).then_some(self[term].inputs)
    }

    pub fn name(&mut self, name: &str) -> Name {
        let next = Name(self.names.len() as u32);
        self.names.get(name).copied().unwrap_or_else(|| {
            self.names.insert(name.into(), next);
            next
        })
    }

    /// `list` with `item` added. [`Term::NONE`] is the empty list.
    pub fn append(&mut self, list: Term, item: Term) -> Term {
        if list == Term::NONE { item } else { self.make(Kind::List, Width::BIT, &[list, item]) }
    }

    /// The address of a symbol or a slot.
    pub fn object(&mut self, kind: Kind, extent: Extent) -> Term {
        let term = self.make(kind, ADDRESS, &[]);
        self.facts[term].zeros = u128::from(extent.align - 1);
        self.extents.insert(term, extent);
        term
    }

    /// The object that starts at `base`, if it is a symbol or a slot.
    pub fn extent(&self, base: Term) -> Option<Extent> {
        let is_object = matches!(self[base].kind, Kind::Symbol(_) | Kind::Slot(_));
        is_object.then(|| self.extents[&base])
    }

    /// The term that `node` would be with other inputs.
    pub fn rebuild(&mut self, node: Node, inputs: [Term; 3]) -> Term {
        let [a, b, _] = inputs;
        match node.kind {
            Kind::Op(op) => self.op(op, node.width, &inputs[..op.arity()]),
            Kind::Extract(offset) => self.extract(a, offset.into(), node.width),
            Kind::Concat => self.concat(a, b),
            Kind::Whole => self.whole(a),
            kind => self.make(kind, node.width, &inputs),
        }
    }
}
