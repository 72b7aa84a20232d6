//! The claimed loop nest.
//!
//! Taking components within components, as the definition does, needs quadratic time on a deep
//! nest. So the claim is checked instead of recomputed. Call a loop's own blocks and the loops
//! just inside it its *members*, and let the whole function be one more loop. By induction from
//! the innermost loops, the claim is the real nest exactly if:
//!
//! 1. a loop is entered at each of its headers, and nowhere else;
//! 2. without the edges to its headers, its members form no cycle;
//! 3. with them, its members are strongly connected by at least one edge.
//!
//! Every edge joins two members of just one loop, so one graph holds all loops side by side.

use super::subject::Subject;
use super::violation::{Place, Verdict, fail, require};
use super::{LoopClaims, LoopId};
use crate::analysis::{BlockOrder, Graph, Lists, Node, Search, refill};
use phizz_ir::{Block, EntityRef};

/// What is known of a member: a block, or a loop. Loops are the nodes after the blocks.
#[derive(Clone, Copy, Default)]
struct Member {
    /// The loop that it is a member of.
    parent: Option<Node>,
    /// How many loops are around it, the function included.
    depth: usize,
    /// For a block.
    is_header: bool,
    /// For a block: whether an edge from outside its loop leads to it.
    is_entered: bool,
    /// For a loop: one of its headers.
    header: Option<Block>,
}

#[derive(Default)]
pub(super) struct Nest {
    order: BlockOrder,
    members: Vec<Member>,
    children: Lists<Node, Node>,
    /// The edges between members, with and without those to a header of their loop.
    all_edges: Graph,
    forward_edges: Lists<Node, Node>,
    search: Search,
    /// The block in hand, after the loops around it.
    path: Vec<Node>,
    finished: Vec<bool>,
}

impl Nest {
    pub fn check(&mut self, subject: Subject<'_>, claims: &LoopClaims) -> Verdict {
        self.order.compute(subject.function);
        let root = self.read_claims(subject, claims)?;
        self.search.run(&self.children, [root]);
        for id in 0..claims.parents.len() {
            let node = Node::new(subject.function.block_bound() + id);
            require!(
                self.search.number(node).is_some(),
                Loops,
                Place::Function,
                "the loops around loop {id} form a cycle"
            );
            require!(
                self.members[node.index()].header.is_some(),
                Loops,
                Place::Function,
                "loop {id} has no header"
            );
        }
        self.all_edges.reset(self.members.len());
        self.forward_edges.reset(self.members.len());
        for &(node, _) in self.search.found() {
            let parent = self.members[node.index()].parent;
            self.members[node.index()].depth =
                parent.map_or(0, |parent| self.members[parent.index()].depth + 1);
        }
        for number in 0..self.search.found().len() {
            let node = self.search.found()[number].0;
            self.path.truncate(self.members[node.index()].depth);
            self.path.push(node);
            if node.index() < subject.function.block_bound() {
                self.add_edges(subject, Block::new(node.index()))?;
            }
        }
        self.check_headers(subject)?;
        self.check_acyclic(subject)?;
        self.check_connected(subject, root)
    }

    /// Builds the tree of members, and returns the loop that stands for the function.
    fn read_claims(&mut self, subject: Subject<'_>, claims: &LoopClaims) -> Verdict<Node> {
        let function = subject.function;
        let root = Node::new(function.block_bound() + claims.parents.len());
        let node_of = |LoopId(id)| -> Verdict<Node> {
            require!(
                (id as usize) < claims.parents.len(),
                Loops,
                Place::Function,
                "there is no loop {id}"
            );
            Ok(Node::new(function.block_bound() + id as usize))
        };
        refill(&mut self.members, root.index() + 1, Member::default());
        for (member, parent) in
            self.members[function.block_bound()..].iter_mut().zip(&claims.parents)
        {
            member.parent = Some(parent.map_or(Ok(root), node_of)?);
        }
        for claim in &claims.members {
            let (block, innermost) = (claim.block, node_of(claim.innermost)?);
            let is_reachable = function.has_block(block) && self.order.is_reachable(block);
            require!(
                is_reachable,
                Loops,
                Place::Function,
                "{} is in a loop, but cannot be reached",
                subject.block(block)
            );
            let member = &mut self.members[block.index()];
            require!(
                member.parent.replace(innermost).is_none(),
                Loops,
                block,
                "{} is listed twice",
                subject.block(block)
            );
            member.is_header = claim.is_header;
            if claim.is_header {
                self.members[innermost.index()].header = Some(block);
            }
        }
        for block in self.order.reverse_post_order() {
            self.members[block.index()].parent.get_or_insert(root);
        }
        self.children.reset(self.members.len());
        for (index, member) in self.members.iter().enumerate() {
            if let Some(parent) = member.parent {
                self.children.push_front(parent, Node::new(index));
            }
        }
        Ok(root)
    }

    /// Of the loop that `member` is in: the member that holds the block in hand, if one does.
    fn sibling_on_path(&self, member: Node) -> Option<Node> {
        let Member { parent, depth, .. } = self.members[member.index()];
        let sibling = *self.path.get(depth)?;
        (self.members[sibling.index()].parent == parent).then_some(sibling)
    }

    fn add_edges(&mut self, subject: Subject<'_>, block: Block) -> Verdict {
        for &successor in subject.function.successors(block) {
            let Member { parent, is_header, .. } = self.members[successor.index()];
            let inside =
                self.sibling_on_path(successor.into()).map(|from| (from, successor.into()));
            // A header is in no inner loop, so an edge can enter only one loop.
            let entering = || {
                let entered = parent.filter(|_| is_header)?;
                Some((self.sibling_on_path(entered)?, entered))
            };
            let Some((from, to)) = inside.or_else(entering) else {
                fail!(
                    Loops,
                    block,
                    "the edge from {} to {} enters a loop, but not at a header of that loop",
                    subject.block(block),
                    subject.block(successor)
                );
            };
            self.members[successor.index()].is_entered |= inside.is_none();
            self.all_edges.add_edge(from, to);
            if inside.is_none() || !is_header {
                self.forward_edges.push_front(from, to);
            }
        }
        Ok(())
    }

    fn check_headers(&self, subject: Subject<'_>) -> Verdict {
        for block in self.order.reverse_post_order() {
            let Member { is_header, is_entered, .. } = self.members[block.index()];
            require!(
                is_entered || !is_header,
                Loops,
                block,
                "the header {} is not entered from outside its loop",
                subject.block(block)
            );
            let closes_cycle = self.all_edges.predecessors.iter(block.into()).next().is_some();
            require!(
                closes_cycle || !is_header,
                Loops,
                block,
                "no edge of its loop leads back to the header {}",
                subject.block(block)
            );
        }
        Ok(())
    }

    fn check_acyclic(&mut self, subject: Subject<'_>) -> Verdict {
        self.search.run(&self.forward_edges, (0..self.members.len()).map(Node::new));
        refill(&mut self.finished, self.members.len(), false);
        for node in self.search.reverse_post_order().rev() {
            if let Some(again) = self.forward_edges.iter(node).find(|to| !self.finished[to.index()])
            {
                let block = self.some_block(again);
                fail!(
                    Loops,
                    block,
                    "{} is on a cycle that no loop accounts for",
                    subject.block(block)
                );
            }
            self.finished[node.index()] = true;
        }
        Ok(())
    }

    fn check_connected(&mut self, subject: Subject<'_>, root: Node) -> Verdict {
        for edges in [&self.all_edges.successors, &self.all_edges.predecessors] {
            self.search
                .run(edges, self.members.iter().filter_map(|member| member.header).map(Node::from));
            for (index, member) in self.members.iter().enumerate() {
                if let Some(parent) = member.parent.filter(|&parent| parent != root)
                    && self.search.number(Node::new(index)).is_none()
                {
                    let (block, header) =
                        (self.some_block(Node::new(index)), self.some_block(parent));
                    fail!(
                        Loops,
                        block,
                        "{} is in the loop of {}, but on no cycle with it there",
                        subject.block(block),
                        subject.block(header)
                    );
                }
            }
        }
        Ok(())
    }

    /// A block itself, or a header of a loop.
    fn some_block(&self, member: Node) -> Block {
        self.members[member.index()].header.unwrap_or(Block::new(member.index()))
    }
}
