//! The shape of one interval: where its uses are, and which blocks it only passes through.

use crate::Fault;
use crate::analysis::Point;
use crate::passes::regalloc::live::Live;
use crate::passes::regalloc::track::runs;
use phizz_ir::{Block, Function, Inst, Position, VReg};
use std::ops::Range;

/// An instruction that reads or writes the register.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub inst: Inst,
    /// Where it starts a value, or else where it reads one.
    pub point: Point,
    pub writes: bool,
}

/// A place between two instructions, where a copy can go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub position: Position,
    /// A point that parts the register slots before the place from those after it.
    pub point: Point,
}

impl Gap {
    pub fn before(live: &Live, inst: Inst) -> Self {
        Self { position: Position::Before(inst), point: live.indexes.point(inst) }
    }

    pub fn after(function: &Function, live: &Live, inst: Inst) -> Self {
        Self { position: function.after(inst), point: live.indexes.point(inst).dead() }
    }

    /// The first place in `block`, which is after its label.
    pub fn top(function: &Function, live: &Live, block: Block) -> Self {
        match live.blocks[block].label.filter(|_| !Fault::SplitAboveLabel.is_on()) {
            Some(label) => Self::after(function, live, label),
            None => {
                Self { position: function.start_of(block), point: live.indexes.start(block).dead() }
            }
        }
    }

    /// The last place in `block` that every edge which needs `reg` passes.
    pub fn last_split_point(function: &Function, live: &Live, reg: VReg, block: Block) -> Self {
        let facts = &live.blocks[block];
        let needs_value = |&exit: &Inst| {
            function.targets(exit).any(|target| live.is_live_in(reg, target))
                && !Fault::LastSplitPointAtTerminator.is_on()
        };
        match facts.early_exit.filter(needs_value).or(facts.first_terminator) {
            Some(inst) => Self::before(live, inst),
            None => {
                Self { position: Position::End(block), point: Point(live.indexes.end(block).0 - 1) }
            }
        }
    }
}

/// A stretch of one block where the register is live and has uses. A block in which it dies and is
/// defined again has one for each side of the gap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UseBlock {
    pub block: Block,
    /// Its uses, by their place in [`SplitAnalysis::uses`]. There is at least one.
    pub uses: Range<usize>,
    pub first_def: Option<Point>,
    pub live_in: bool,
    pub live_out: bool,
}

/// What the strategies know of the interval that is being split.
#[derive(Default)]
pub struct SplitAnalysis {
    /// In order.
    pub uses: Vec<Use>,
    /// In order.
    pub use_blocks: Vec<UseBlock>,
    /// The blocks where it is live and has no use, in order.
    pub through: Vec<Block>,
}

impl SplitAnalysis {
    /// Analyses `reg`, whose interval must not be stale.
    pub fn compute(&mut self, live: &Live, reg: VReg) {
        self.uses.clear();
        self.uses.extend(live.mentions(reg).iter().map(|&mention| Use {
            inst: mention.inst,
            point: live.slot(mention),
            writes: mention.writes,
        }));
        self.use_blocks.clear();
        self.through.clear();
        let mut next_use = 0;
        for run in runs(live.interval(reg)) {
            let first = live.indexes.rank(live.indexes.block_at(run.start)) as usize;
            for &block in &live.indexes.layout()[first..] {
                let (start, end) = (live.indexes.start(block), live.indexes.end(block));
                let later = &self.uses[next_use..];
                let own =
                    &later[..later.iter().take_while(|u| u.point <= end.min(run.end)).count()];
                if own.is_empty() {
                    self.through.push(block);
                } else {
                    self.use_blocks.push(UseBlock {
                        block,
                        uses: next_use..next_use + own.len(),
                        first_def: own.iter().find(|u| u.writes).map(|def| def.point),
                        live_in: run.start <= start,
                        live_out: end <= run.end,
                    });
                    next_use += own.len();
                }
                if run.end <= end {
                    break;
                }
            }
        }
    }

    #[inline]
    pub fn uses_in(&self, block: &UseBlock) -> &[Use] {
        &self.uses[block.uses.clone()]
    }

    /// How many of the first uses of `block` a register that holds the value on entry can serve,
    /// if it is needed for something else in `busy`.
    pub fn uses_before(&self, block: &UseBlock, busy: Option<&Range<Point>>) -> usize {
        let uses = self.uses_in(block);
        let (Some(busy), Some(last)) = (busy, uses.last()) else { return uses.len() };
        if !block.live_out && !last.writes && last.point <= busy.start {
            return uses.len();
        }
        uses.partition_point(|u| u.point.dead() < busy.start)
    }

    /// How many of the last uses of `block` a register that holds the value on exit can serve.
    pub fn uses_after(&self, block: &UseBlock, busy: Option<&Range<Point>>) -> usize {
        let uses = self.uses_in(block);
        match busy {
            Some(busy) if block.live_in || busy.end > uses[0].point => {
                uses.len() - uses.partition_point(|u| u.point.entry() < busy.end)
            }
            _ => uses.len(),
        }
    }
}
