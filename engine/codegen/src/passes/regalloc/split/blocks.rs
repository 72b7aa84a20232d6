//! What to do within one block, for each position of the uses and of the interference.
//!
//! `busy` runs from where the register that a piece is meant for is first needed by something else
//! in the block to where it last is. In the diagrams `o` is a use, `#` is busy, `=` is the piece,
//! `-` a piece local to the block and `_` the complement.
//!
//! All places in a block are equally frequent, so a piece is always left just after a use and
//! entered just before one, which keeps it as short as it can be.

use super::analysis::{Gap, SplitAnalysis, Use, UseBlock};
use super::editor::{Editor, Piece};
use crate::Fault;
use crate::analysis::Point;
use crate::passes::regalloc::{Count, machine};
use phizz_ir::{Block, Position};
use std::ops::Range;

/// Whether the value is in the piece when control enters a block, and when it leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Borders {
    pub entry: bool,
    pub exit: bool,
}

impl Editor<'_> {
    /// Whether giving the uses of `block` a piece of their own leaves an easier problem.
    /// `single_uses` allows it for one instruction, which is otherwise left to the spiller.
    pub fn is_worth_isolating(
        &mut self,
        block: &UseBlock,
        uses: &[Use],
        single_uses: bool,
    ) -> bool {
        let &[only] = uses else { return true };
        if !single_uses {
            return false;
        }
        if block.live_in && block.live_out {
            return true;
        }
        // A copy asks nothing of its registers.
        if machine::is_move(self.function.opcode(only.inst)) {
            self.stats.count(Count::SplitRefusedLoneCopy);
            return false;
        }
        let original = self.live.interval(self.live.original(self.parent));
        let is_original_end = if block.live_in {
            original.before(only.point).is_some_and(|segment| segment.end == only.point)
        } else {
            original.at(only.point).is_some_and(|segment| segment.start == only.point)
        };
        self.stats.add(Count::SplitRefusedEarlierEnd, (!is_original_end).into());
        is_original_end
    }

    /// Gives `uses`, which are some or all of those of `block`, a piece of their own.
    ///
    /// ```text
    /// ___-o--o-o-___
    /// ```
    pub fn isolate(&mut self, block: &UseBlock, uses: &[Use]) {
        self.stats.count(Count::SplitIsolated);
        let local = self.open();
        let start = self.enter_before(local, uses[0].inst);
        let end = self.leave_after_use(block, uses[uses.len() - 1]);
        self.use_over(local, start..end);
    }

    /// Hands the value to the complement after `last`, or as near as the edges allow.
    fn leave_after_use(&mut self, block: &UseBlock, last: Use) -> Point {
        if block.live_out
            && let Gap { position: Position::Before(exit), point } =
                self.last_split_point(block.block)
            && point < last.point
        {
            return self.overlap(exit, last.inst);
        }
        self.leave_after(last.inst)
    }

    /// A block with no uses.
    ///
    /// ```text
    /// ==========    =___##___=    =___##____    ____##___=
    /// ```
    pub fn live_through(&mut self, piece: Piece, block: Block, borders: Borders, is_busy: bool) {
        let (start, end) = (self.live.indexes.start(block), self.live.indexes.end(block));
        if borders.entry && borders.exit && !is_busy {
            self.stats.count(Count::SplitThroughKept);
            return self.use_over(piece, start..end);
        }
        if borders.entry {
            self.stats.count(Count::SplitThroughLeft);
            if !Fault::ThroughBlockSkipsSpill.is_on() {
                let left = self.leave_at_top(block);
                self.use_over(piece, start..left);
            }
        }
        if borders.exit && !Fault::ThroughBlockSkipsReload.is_on() {
            self.stats.count(Count::SplitThroughEntered);
            let entered = self.enter_at_end(piece, block);
            self.use_over(piece, entered..end);
        }
    }

    /// A block with uses, at one or both of whose borders the value is in `piece`. It must not be
    /// busy at the top if the entry is, nor past the last split point if the exit is.
    pub fn around_uses(
        &mut self,
        analysis: &SplitAnalysis,
        piece: Piece,
        block: &UseBlock,
        borders: Borders,
        busy: Option<&Range<Point>>,
    ) {
        let uses = analysis.uses_in(block);
        let (head, tail) = (analysis.uses_before(block, busy), analysis.uses_after(block, busy));
        match borders {
            Borders { entry: true, exit: false } => self.register_in(piece, block, uses, head),
            Borders { entry: false, .. } => self.register_out(piece, block, uses, tail),
            _ if busy.is_none() => self.live_through(piece, block.block, borders, false),
            _ => self.register_in_and_out(piece, block, uses, head, tail),
        }
    }

    /// The value arrives in `piece`, which serves the first `head` uses.
    ///
    /// ```text
    /// ==o==o___##__    ==o--##-o--o___    =---##-o--o___
    /// ```
    fn register_in(&mut self, piece: Piece, block: &UseBlock, uses: &[Use], head: usize) {
        let (start, last) = (self.live.indexes.start(block.block), uses[uses.len() - 1]);
        if head == uses.len() {
            self.stats.count(Count::SplitInWhole);
            let end = self.leave_after_use(block, last);
            return self.use_over(piece, start..end);
        }
        self.stats.count(Count::SplitInPart);
        let local = self.open();
        let switch = self.hand_over(piece, local, block.block, &uses[..head]);
        let end = self.leave_after_use(block, last);
        self.use_over(local, switch..end);
    }

    /// The value must leave in `piece`, which serves the last `tail` uses.
    ///
    /// ```text
    /// __##___o==o==    ___o--o-##--o==    ___o--o-##---=
    /// ```
    fn register_out(&mut self, piece: Piece, block: &UseBlock, uses: &[Use], tail: usize) {
        let rest = uses.len() - tail;
        let switch = self.take_over(piece, block.block, &uses[rest..]);
        if rest == 0 {
            return self.stats.count(Count::SplitOutWhole);
        }
        self.stats.count(Count::SplitOutPart);
        let local = self.open();
        let start = self.enter_before(local, uses[0].inst);
        self.use_over(local, start..switch);
    }

    /// The value arrives and must leave in `piece`, whose register is busy in between.
    ///
    /// ```text
    /// ==o__####__o==    ==o-##-o-##-o==
    /// ```
    fn register_in_and_out(
        &mut self,
        piece: Piece,
        block: &UseBlock,
        uses: &[Use],
        head: usize,
        tail: usize,
    ) {
        self.stats.count(Count::SplitAroundInterference);
        let rest = uses.len() - tail;
        let between = if head < rest { self.open() } else { Piece::COMPLEMENT };
        let start = self.hand_over(piece, between, block.block, &uses[..head]);
        let end = self.take_over(piece, block.block, &uses[rest..]);
        self.use_over(between, start..end);
    }

    /// Uses `piece` from the start of `block` over `served`, and then enters `next`.
    fn hand_over(&mut self, piece: Piece, next: Piece, block: Block, served: &[Use]) -> Point {
        let switch = match served.last() {
            Some(last) => self.enter_after(next, last.inst),
            None => self.enter_at_top(next, block),
        };
        self.use_over(piece, self.live.indexes.start(block)..switch);
        switch
    }

    /// Enters `piece` in time for `served` and for the edges, and uses it to the end of `block`.
    fn take_over(&mut self, piece: Piece, block: Block, served: &[Use]) -> Point {
        let last_chance = self.last_split_point(block).point;
        let is_in_time = |first: &&Use| first.point < last_chance || Fault::EntersPastExit.is_on();
        let switch = match served.first().filter(is_in_time) {
            Some(first) => self.enter_before(piece, first.inst),
            None => self.enter_at_end(piece, block),
        };
        self.use_over(piece, switch..self.live.indexes.end(block));
        switch
    }
}
