//! The claimed numbering of blocks and instructions.

use super::subject::Subject;
use super::violation::{Place, Verdict, fail, require};
use super::{IntervalClaims, Point};
use crate::analysis::refill;
use phizz_ir::{Block, EntityRef, Inst};

#[derive(Default)]
pub(super) struct SlotIndexes {
    blocks: Vec<Option<(Point, Point)>>,
    insts: Vec<Option<Point>>,
}

impl SlotIndexes {
    /// After this, each block and each instruction but a debug marker can be looked up.
    pub fn check(&mut self, subject: Subject<'_>, claims: &IntervalClaims) -> Verdict {
        self.read_claims(subject, claims)?;
        let function = subject.function;
        let mut last_end = None;
        for block in function.blocks() {
            let name = || subject.block(block);
            let Some((start, end)) = self.blocks[block.index()] else {
                fail!(SlotIndexes, block, "{} has no range of points", name());
            };
            let follows = last_end.replace(end).is_none_or(|last_end| last_end == start);
            require!(
                follows,
                SlotIndexes,
                block,
                "{} does not start where the block before it ends",
                name()
            );
            require!(
                is_whole(start) && is_whole(end),
                SlotIndexes,
                block,
                "the bounds of {} are not multiples of 4",
                name()
            );
            let mut last = start;
            for inst in function.insts(block).filter(|&inst| !function.opcode(inst).is_debug()) {
                let Some(point) = self.insts[inst.index()] else {
                    fail!(SlotIndexes, inst, "{} has no point", subject.inst(inst));
                };
                require!(
                    is_whole(point) && last < point,
                    SlotIndexes,
                    inst,
                    "{} is at {}, which is not a multiple of 4 above {}",
                    subject.inst(inst),
                    point.0,
                    last.0
                );
                last = point;
            }
            require!(
                last < end,
                SlotIndexes,
                block,
                "{} ends at {}, but holds point {}",
                name(),
                end.0,
                last.0
            );
        }
        Ok(())
    }

    fn read_claims(&mut self, subject: Subject<'_>, claims: &IntervalClaims) -> Verdict {
        let function = subject.function;
        refill(&mut self.blocks, function.block_bound(), None);
        refill(&mut self.insts, function.inst_bound(), None);
        for &(block, start, end) in &claims.blocks {
            require!(
                function.has_block(block),
                SlotIndexes,
                Place::Function,
                "{} has points, but is not in the function",
                subject.block(block)
            );
            let is_first = self.blocks[block.index()].replace((start, end)).is_none();
            require!(
                is_first,
                SlotIndexes,
                block,
                "{} has two ranges of points",
                subject.block(block)
            );
        }
        for &(inst, point) in &claims.insts {
            let place = subject.place_of(inst);
            let is_numbered = place != Place::Function && !function.opcode(inst).is_debug();
            require!(
                is_numbered,
                SlotIndexes,
                place,
                "{} should have no point",
                subject.inst(inst)
            );
            let is_first = self.insts[inst.index()].replace(point).is_none();
            require!(is_first, SlotIndexes, inst, "{} has two points", subject.inst(inst));
        }
        Ok(())
    }

    /// The start of `block` and its end.
    #[inline]
    pub fn bounds(&self, block: Block) -> (Point, Point) {
        self.blocks[block.index()].expect("every block was checked")
    }

    #[inline]
    pub fn point(&self, inst: Inst) -> Point {
        self.insts[inst.index()].expect("every instruction was checked")
    }

    /// The instruction that `point` belongs to, or else the block. This is slow.
    pub fn locate(&self, subject: Subject<'_>, point: Point) -> Place {
        let function = subject.function;
        let holds = |&block: &Block| (self.bounds(block).0..self.bounds(block).1).contains(&point);
        function.blocks().find(holds).map_or(Place::Function, |block| {
            let is_at =
                |inst: &Inst| self.insts[inst.index()].is_some_and(|at| at.dead() == point.dead());
            function.insts(block).find(is_at).map_or(block.into(), Place::Inst)
        })
    }
}

fn is_whole(point: Point) -> bool {
    point.0.is_multiple_of(4)
}
