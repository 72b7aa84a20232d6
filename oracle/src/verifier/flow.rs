//! Control flow as the code has it, against the edge lists and the claimed dominators.
//!
//! A block can be left before all its defs have run, so it is cut into *pieces*: a new one starts
//! at each def that follows an exit. Within a piece every def comes before every exit, which makes
//! plain dominance between pieces exact. The first piece of a block has the block's index.

use super::subject::Subject;
use super::violation::{Place, Verdict, fail, require};
use crate::analysis::{Dominators, Graph, Node, refill};
use cranelift_entity::packed_option::PackedOption;
use phizz_ir::{Block, EntityRef, Function};

#[derive(Clone, Copy, Default)]
struct BlockFacts {
    is_landing_pad: bool,
    /// Some place that leaves for this block without unwinding, and some that unwinds to it.
    entered_from: [Option<Place>; 2],
    /// The last block found to lead here.
    last_predecessor: PackedOption<Block>,
    /// While a successor is checked: that successor, and the piece that first leaves for it.
    edge: Option<(Block, Node)>,
}

/// Where the walk has got to.
struct Cursor {
    block: Block,
    piece: Node,
    piece_has_exit: bool,
    successors: usize,
}

impl Cursor {
    fn at(block: Block) -> Self {
        Self { block, piece: block.into(), piece_has_exit: false, successors: 0 }
    }
}

impl Default for Cursor {
    fn default() -> Self {
        Self::at(Block::new(0))
    }
}

#[derive(Default)]
pub(super) struct Flow {
    /// Of parallel edges it has the first. The others add no way round a def.
    graph: Graph,
    blocks: Vec<BlockFacts>,
    /// The block of each piece that is not the first of its block.
    later_pieces: Vec<Block>,
    cursor: Cursor,
    pub dominators: Dominators,
    claimed_dominators: Vec<Option<Block>>,
}

impl Flow {
    pub fn reset(&mut self, function: &Function) {
        self.graph.reset(function.block_bound());
        refill(&mut self.blocks, function.block_bound(), BlockFacts::default());
        self.later_pieces.clear();
    }

    pub fn start_block(&mut self, block: Block) {
        self.cursor = Cursor::at(block);
    }

    pub fn mark_landing_pad(&mut self) {
        self.blocks[self.cursor.block.index()].is_landing_pad = true;
    }

    /// The piece that the walk is in.
    #[inline]
    pub fn piece(&self) -> Node {
        self.cursor.piece
    }

    /// The piece that a def belongs to, if it comes next.
    #[inline]
    pub fn piece_for_def(&mut self) -> Node {
        if std::mem::take(&mut self.cursor.piece_has_exit) {
            let piece = self.graph.add_node();
            self.graph.add_edge(self.cursor.piece, piece);
            self.later_pieces.push(self.cursor.block);
            self.cursor.piece = piece;
        }
        self.cursor.piece
    }

    #[inline]
    pub fn block_of(&self, piece: Node) -> Block {
        match piece.index().checked_sub(self.blocks.len()) {
            Some(later) => self.later_pieces[later],
            None => Block::new(piece.index()),
        }
    }

    /// Records that control may leave for `target` at this point.
    #[inline]
    pub fn add_exit(
        &mut self,
        subject: Subject<'_>,
        target: Block,
        place: Place,
        unwinds: bool,
    ) -> Verdict {
        let Cursor { block, piece, .. } = self.cursor;
        require!(
            target != subject.function.entry(),
            Entry,
            place,
            "{} leads to the entry block {}",
            subject.block(block),
            subject.block(target)
        );
        let facts = &mut self.blocks[target.index()];
        facts.entered_from[usize::from(unwinds)] = Some(place);
        if facts.last_predecessor != block.into() {
            facts.last_predecessor = block.into();
            self.graph.add_edge(piece, target.into());
            self.cursor.successors += 1;
            self.cursor.piece_has_exit = true;
        }
        Ok(())
    }

    /// Checks the successor list of the block that has just been walked.
    pub fn check_successors(&self, subject: Subject<'_>) -> Verdict {
        let (function, block) = (subject.function, self.cursor.block);
        let listed = function.successors(block);
        for &successor in listed {
            let facts = self.blocks.get(successor.index());
            let is_real = facts.is_some_and(|facts| facts.last_predecessor == block.into());
            require!(
                is_real,
                Successors,
                block,
                "{} lists {} as a successor, but does not lead there",
                subject.block(block),
                subject.block(successor)
            );
        }
        if listed.len() != self.cursor.successors
            && let Some(target) =
                function.branch_targets(block).find(|target| listed.binary_search(target).is_err())
        {
            fail!(
                Successors,
                block,
                "{} leads to {}, but does not list it as a successor",
                subject.block(block),
                subject.block(target)
            );
        }
        Ok(())
    }

    /// Checks the edges into `block`, and makes them the ones that [`Flow::edge`] knows.
    pub fn check_ways_in(&mut self, subject: Subject<'_>, block: Block) -> Verdict {
        let name = || subject.block(block);
        let BlockFacts { is_landing_pad, entered_from: [normally, unwinding], .. } =
            self.blocks[block.index()];
        match (is_landing_pad, normally, unwinding) {
            (true, Some(place), _) => {
                fail!(LandingPad, place, "the landing pad {} is entered without unwinding", name())
            }
            (false, _, Some(place)) => fail!(
                LandingPad,
                place,
                "{} is entered by unwinding, but is no landing pad",
                name()
            ),
            _ => {}
        }
        let mut real = 0;
        for piece in self.graph.predecessors.iter(block.into()) {
            let from = self.block_of(piece);
            self.blocks[from.index()].edge = Some((block, piece));
            real += 1;
        }
        let listed = subject.function.predecessors(block);
        for &from in listed {
            require!(
                self.edge(from, block).is_some(),
                Predecessors,
                block,
                "{} lists {} as a predecessor, which does not lead there",
                name(),
                subject.block(from)
            );
        }
        require!(
            listed.len() == real,
            Predecessors,
            block,
            "{} lists {} of its {real} predecessors",
            name(),
            listed.len()
        );
        Ok(())
    }

    /// The piece of `from` that first leaves for `to`, whose ways in were the last to be checked.
    #[inline]
    pub fn edge(&self, from: Block, to: Block) -> Option<Node> {
        let (successor, piece) = self.blocks.get(from.index())?.edge?;
        (successor == to).then_some(piece)
    }

    pub fn compute_dominators(&mut self, function: &Function) {
        self.dominators.compute(&self.graph, function.entry().into());
    }

    pub fn check_dominators(&mut self, subject: Subject<'_>, claims: &[(Block, Block)]) -> Verdict {
        let function = subject.function;
        refill(&mut self.claimed_dominators, function.block_bound(), None);
        for &(block, dominator) in claims {
            require!(
                function.has_block(block),
                Dominators,
                Place::Function,
                "{} has a dominator, but is not in the function",
                subject.block(block)
            );
            let is_first = self.claimed_dominators[block.index()].replace(dominator).is_none();
            require!(
                is_first,
                Dominators,
                block,
                "{} has two immediate dominators",
                subject.block(block)
            );
        }
        let name =
            |block: Option<Block>| block.map_or("none".to_owned(), |block| subject.block(block));
        for block in function.blocks() {
            let real = self.dominators.immediate(block.into()).map(|piece| self.block_of(piece));
            let claimed = self.claimed_dominators[block.index()];
            require!(
                claimed == real,
                Dominators,
                block,
                "the immediate dominator of {} is {}, but {} is claimed",
                subject.block(block),
                name(real),
                name(claimed)
            );
        }
        Ok(())
    }
}
