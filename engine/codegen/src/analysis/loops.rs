//! The loop nest, irreducible regions included.
//!
//! A loop is a strongly connected component, and its headers are the blocks that are entered from
//! outside it. With the edges back to the headers taken out, the components left are its inner
//! loops.

use super::Order;
use crate::Fault;
use crate::cfg::{Edge, Split};
use crate::table::Table;
use phizz_ir::{Block, EntityRef, Function, PrimaryMap};

/// A loop of the function. An outer loop has a lower handle than those inside it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
cranelift_entity::entity_impl!(Loop, "loop");

#[derive(Clone, Copy)]
struct LoopData {
    parent: Option<Loop>,
    depth: u32,
}

#[derive(Clone, Copy, Default)]
struct Membership {
    innermost: Option<Loop>,
    is_header: bool,
}

/// Which loops each reachable block is in.
#[derive(Default)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    blocks: Table<Block, Membership>,
    /// The blocks of the component in hand.
    component: Vec<Block>,
    /// For each block, the first block of the last search that found a path from it.
    leads_to: Table<Block, Option<Block>>,
    /// For each block, the first block of the last component that it was in.
    met_by: Table<Block, Option<Block>>,
}

impl Loops {
    /// One reverse post-order serves all levels of nesting: the first block of a component that the
    /// order meets is a header of it, and is met before any block of the loops inside.
    pub(super) fn compute(&mut self, function: &Function, order: &Order) {
        self.loops.clear();
        self.blocks.reset(function.block_bound(), Membership::default());
        self.leads_to.reset(function.block_bound(), None);
        self.met_by.reset(function.block_bound(), None);
        for &first in order.blocks() {
            let is_later = |&from: &Block| order.number(from) >= order.number(first);
            if !self.blocks[first].is_header && function.predecessors(first).iter().any(is_later) {
                self.mark_paths_to(function, order, first);
                self.gather_component(function, first);
                self.add_loop(function, order);
            }
        }
    }

    /// Marks the blocks that reach `first` within its loop, without passing a header or a block
    /// that is earlier in the order.
    fn mark_paths_to(&mut self, function: &Function, order: &Order, first: Block) {
        let outer = self.blocks[first].innermost;
        self.component.clear();
        self.component.push(first);
        let mut next = 0;
        while let Some(&block) = self.component.get(next) {
            next += 1;
            for &from in function.predecessors(block) {
                let Membership { innermost, is_header } = self.blocks[from];
                let is_inside = innermost == outer && !is_header;
                if is_inside
                    && order.number(from) > order.number(first)
                    && self.leads_to[from].replace(first) != Some(first)
                {
                    self.component.push(from);
                }
            }
        }
    }

    /// Gathers the marked blocks that `first` reaches. That need not be all: in an irreducible
    /// loop, the order may have come to a block through another header.
    fn gather_component(&mut self, function: &Function, first: Block) {
        self.component.truncate(1);
        self.met_by[first] = Some(first);
        let mut next = 0;
        while let Some(&block) = self.component.get(next) {
            next += 1;
            for &to in function.successors(block) {
                if self.leads_to[to] == Some(first) && self.met_by[to].replace(first) != Some(first)
                {
                    self.component.push(to);
                }
            }
        }
    }

    fn add_loop(&mut self, function: &Function, order: &Order) {
        let first = self.component[0];
        if self.component.len() == 1 && !function.successors(first).contains(&first) {
            return;
        }
        let parent = self.blocks[first].innermost;
        let depth = parent.map_or(0, |parent| self.loops[parent].depth) + 1;
        let innermost = Some(self.loops.push(LoopData { parent, depth }));
        for &block in &self.component {
            let enters =
                |&from: &Block| self.met_by[from] != Some(first) && order.is_reachable(from);
            let is_header = function.predecessors(block).iter().any(enters);
            self.blocks[block] = Membership { innermost, is_header };
        }
    }

    /// Every loop, outer ones first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        (0..self.loops.len()).map(Loop::new)
    }

    /// The loop just outside `inner`.
    #[inline]
    pub fn parent(&self, inner: Loop) -> Option<Loop> {
        self.loops[inner].parent
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.blocks[block].innermost
    }

    /// Whether `block` is a header of its innermost loop.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.blocks[block].is_header
    }

    /// How many loops hold `block`.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |inner| self.loops[inner].depth)
    }

    /// The loops that hold `block`, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost(block), |&inner| self.parent(inner))
    }

    /// Whether `block` is in `outer`, at any depth.
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        self.around(block).find(|&inner| inner <= outer) == Some(outer)
    }

    /// The innermost loop that holds both ends of `edge`.
    pub fn common(&self, edge: Edge) -> Option<Loop> {
        let (mut a, mut b) = (self.innermost(edge.from)?, self.innermost(edge.to)?);
        while a != b {
            let inner = if a > b { &mut a } else { &mut b };
            *inner = self.parent(*inner)?;
        }
        Some(a)
    }

    /// The outermost loop that `edge` leaves.
    pub fn left_by(&self, edge: Edge) -> Option<Loop> {
        let common = self.common(edge);
        self.around(edge.from).take_while(|&inner| Some(inner) != common).last()
    }

    /// Whether `edge` leads from inside a loop to one of its headers.
    pub fn is_back_edge(&self, edge: Edge) -> bool {
        self.is_header(edge.to) && self.common(edge) == self.innermost(edge.to)
    }

    pub(super) fn add_splits(&mut self, function: &Function, splits: &[Split]) {
        self.blocks.grow(function.block_bound(), Membership::default());
        for &Split { edge, block } in splits {
            self.blocks[block].innermost = match Fault::SplitJoinsSourceLoop.is_on() {
                true => self.innermost(edge.from),
                false => self.common(edge),
            };
        }
    }
}
