//! The loop nest, irreducible regions included.
//!
//! A loop is a strongly connected component, and its headers are the blocks that are entered from
//! outside it. With the edges back to the headers taken out, the components left are its inner
//! loops.
//!
//! Following that definition reads each block once for each loop around it. So where every loop has
//! one header, as in most code, they are found from the inside out instead, in nearly linear time.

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
    /// A loop further out, or itself if there is none. The lengths of these leaps form a skew-binary
    /// number, so any loop around it is reached in logarithmically many steps.
    leap: Loop,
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
    /// For each block, the header of the innermost loop around it, not counting its own.
    headers: Table<Block, Option<Block>>,
    /// The same, where the way out through the loops found so far is shortened as it is walked.
    outer_headers: Table<Block, Option<Block>>,
}

impl Loops {
    pub(super) fn compute(&mut self, function: &Function, order: &Order) {
        self.loops.clear();
        self.blocks.reset(function.block_bound(), Membership::default());
        if self.find_natural_loops(function, order) {
            self.number_natural_loops(order);
        } else {
            self.blocks.reset(function.block_bound(), Membership::default());
            self.find_components(function, order);
        }
    }

    /// Tarjan's method: walks back from the end of each back edge to its header, and crosses an inner
    /// loop in one step. It fails on finding a way into a loop that does not pass the header.
    fn find_natural_loops(&mut self, function: &Function, order: &Order) -> bool {
        self.headers.reset(function.block_bound(), None);
        self.outer_headers.reset(function.block_bound(), None);
        self.component.clear();
        for &header in order.blocks().iter().rev() {
            let is_later = |&&from: &&Block| order.number(from) >= order.number(header);
            self.component.extend(function.predecessors(header).iter().filter(is_later));
            self.blocks[header].is_header = !self.component.is_empty();
            while let Some(block) = self.component.pop() {
                let block = self.outermost(block);
                if block == header || !order.is_reachable(block) {
                    continue;
                }
                if order.number(block) < order.number(header) {
                    return false;
                }
                (self.headers[block], self.outer_headers[block]) = (Some(header), Some(header));
                self.component.extend(function.predecessors(block));
            }
        }
        true
    }

    /// The header of the outermost loop found so far that holds `block`, or else `block`.
    fn outermost(&mut self, mut block: Block) -> Block {
        while let Some(header) = self.outer_headers[block] {
            let further = self.outer_headers[header].unwrap_or(header);
            self.outer_headers[block] = Some(further);
            block = further;
        }
        block
    }

    fn number_natural_loops(&mut self, order: &Order) {
        for &block in order.blocks() {
            let around = self.headers[block].and_then(|header| self.innermost(header));
            self.blocks[block].innermost =
                if self.is_header(block) { Some(self.push_loop(around)) } else { around };
        }
    }

    fn push_loop(&mut self, parent: Option<Loop>) -> Loop {
        let Some(outer) = parent else {
            return self.loops.push(LoopData { parent, depth: 1, leap: self.loops.next_key() });
        };
        let from = self.loops[outer];
        let (first, second) = (self.loops[from.leap], self.loops[self.loops[from.leap].leap]);
        let are_equal = from.depth - first.depth == first.depth - second.depth;
        let leap = if are_equal { first.leap } else { outer };
        self.loops.push(LoopData { parent, depth: from.depth + 1, leap })
    }

    /// One reverse post-order serves all levels of nesting: the first block of a component that the
    /// order meets is a header of it, and is met before any block of the loops inside.
    fn find_components(&mut self, function: &Function, order: &Order) {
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
        let innermost = Some(self.push_loop(self.blocks[first].innermost));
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

    /// The loop at `depth` that holds `inner`, or `inner` if it is no deeper.
    fn at_depth(&self, mut inner: Loop, depth: u32) -> Loop {
        while let LoopData { parent: Some(parent), depth: own, leap } = self.loops[inner]
            && own > depth
        {
            inner = if self.loops[leap].depth >= depth { leap } else { parent };
        }
        inner
    }

    /// The innermost loop that holds both ends of `edge`.
    #[inline]
    pub fn common(&self, edge: Edge) -> Option<Loop> {
        let (a, b) = (self.innermost(edge.from)?, self.innermost(edge.to)?);
        if a == b { Some(a) } else { self.around_both(a, b) }
    }

    fn around_both(&self, a: Loop, b: Loop) -> Option<Loop> {
        let depth = self.loops[a].depth.min(self.loops[b].depth);
        let (mut a, mut b) = (self.at_depth(a, depth), self.at_depth(b, depth));
        while a != b {
            let (parents, leaps) =
                ((self.parent(a)?, self.parent(b)?), (self.loops[a].leap, self.loops[b].leap));
            (a, b) = if leaps.0 == leaps.1 { parents } else { leaps };
        }
        Some(a)
    }

    /// The outermost loop that `edge` leaves.
    #[inline]
    pub fn left_by(&self, edge: Edge) -> Option<Loop> {
        let (inner, common) = (self.innermost(edge.from)?, self.common(edge));
        let depth = common.map_or(0, |common| self.loops[common].depth);
        (common != Some(inner)).then(|| self.at_depth(inner, depth + 1))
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
