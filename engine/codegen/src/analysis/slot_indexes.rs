//! Slot indexes: gapped numbers for the blocks and instructions, rising in layout order.

use crate::table::Table;
use phizz_ir::{Block, Function, Inst};

/// A program point: the number of a block's start or of an instruction, and one of four slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point(pub u64);

impl Point {
    const SLOTS: u64 = 4;

    /// The slot where a block starts, or just before an instruction.
    #[must_use]
    #[inline]
    pub const fn entry(self) -> Self {
        Self(self.0 & !3)
    }

    /// The slot where an early-clobber def starts.
    #[must_use]
    #[inline]
    pub const fn early_clobber(self) -> Self {
        Self(self.0 & !3 | 1)
    }

    /// The slot where inputs end and other defs start.
    #[must_use]
    #[inline]
    pub const fn register(self) -> Self {
        Self(self.0 & !3 | 2)
    }

    /// The slot where a def that nothing reads ends.
    #[must_use]
    #[inline]
    pub const fn dead(self) -> Self {
        Self(self.0 | 3)
    }
}

/// A run of points that had to move up to make room.
#[derive(Clone, Default)]
pub struct Renumbering {
    /// Each old number with its new one, in order.
    moves: Vec<(Point, Point)>,
}

impl Renumbering {
    /// Where `point` is now.
    pub fn apply(&self, point: Point) -> Point {
        let found = self.moves.binary_search_by_key(&point.entry(), |&(old, _)| old);
        found.map_or(point, |index| Point(self.moves[index].1.0 + point.0 % Point::SLOTS))
    }
}

/// Something that has a number.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Item {
    Start(Block),
    Inst(Inst),
    /// The end of the function.
    End,
}

impl Item {
    fn next(self, function: &Function) -> Option<Self> {
        let (block, inst) = match self {
            Self::Start(block) => (block, function.first_inst(block)),
            Self::Inst(inst) => (function.block_of(inst), function.next_inst(inst)),
            Self::End => return None,
        };
        let mut rest = std::iter::successors(inst, |&inst| function.next_inst(inst));
        Some(match rest.find(|&inst| !function.opcode(inst).is_debug()) {
            Some(inst) => Self::Inst(inst),
            None => function.next_block(block).map_or(Self::End, Self::Start),
        })
    }

    fn prev(self, function: &Function) -> Self {
        let (block, inst) = match self {
            Self::Inst(inst) => (function.block_of(inst), function.prev_inst(inst)),
            Self::Start(block) => {
                let block = function.prev_block(block).expect("the entry keeps its number");
                (block, function.last_inst(block))
            }
            Self::End => unreachable!("the end always has a number"),
        };
        let mut rest = std::iter::successors(inst, |&inst| function.prev_inst(inst));
        rest.find(|&inst| !function.opcode(inst).is_debug()).map_or(Self::Start(block), Self::Inst)
    }
}

/// No number is zero, so this marks what has none yet.
const UNNUMBERED: Point = Point(0);

/// The numbering of a function. Debug markers have no number.
#[derive(Default)]
pub struct SlotIndexes {
    pub(crate) wanted_gap: u32,
    step: u64,
    insts: Table<Inst, Point>,
    /// The start and the end of each block.
    blocks: Table<Block, (Point, Point)>,
    /// The blocks, in layout order.
    layout: Vec<Block>,
    ranks: Table<Block, u32>,
    /// Where each of them starts.
    starts: Vec<Point>,
    end: Point,
    run: Vec<Item>,
    moved: Renumbering,
}

impl SlotIndexes {
    pub(crate) fn compute(&mut self, function: &Function) {
        // Three quarters of the range stay free for blocks that are added at the end.
        let room = |insts: usize| {
            let items = function.blocks().map(|block| 1 + 2 * function.successors(block).len());
            ((1 << 60) / (insts + items.sum::<usize>()) as u64).max(1)
        };
        let mut gap = u64::from(self.wanted_gap) + 1;
        // Counting takes a walk through the code, and only matters in a huge function.
        if room(function.inst_bound()) < gap {
            gap = gap.min(room(function.size()));
        }
        self.step = Point::SLOTS * gap;
        self.insts.reset(function.inst_bound(), UNNUMBERED);
        self.blocks.reset(function.block_bound(), (UNNUMBERED, UNNUMBERED));
        let mut next = self.step;
        for block in function.blocks() {
            let start = Point(next);
            next += self.step;
            for inst in function.insts(block).filter(|&inst| !function.opcode(inst).is_debug()) {
                self.insts[inst] = Point(next);
                next += self.step;
            }
            self.blocks[block] = (start, Point(next));
        }
        self.end = Point(next);
        self.list_blocks(function);
    }

    /// The distance between two instructions that were neighbours when the function was numbered.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// The entry slot of `inst`.
    #[inline]
    pub fn point(&self, inst: Inst) -> Point {
        self.insts[inst]
    }

    /// Where `block` starts.
    #[inline]
    pub fn start(&self, block: Block) -> Point {
        self.blocks[block].0
    }

    /// Where `block` ends, and the next starts.
    #[inline]
    pub fn end(&self, block: Block) -> Point {
        self.blocks[block].1
    }

    /// The blocks, in order.
    #[inline]
    pub fn layout(&self) -> &[Block] {
        &self.layout
    }

    /// The place of `block` among them.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.ranks[block]
    }

    /// The block that holds `point`.
    pub fn block_at(&self, point: Point) -> Block {
        self.layout[self.starts.partition_point(|&start| start <= point) - 1]
    }

    /// The blocks that start within `range`, in order.
    #[inline]
    pub fn blocks_starting_in(&self, range: std::ops::Range<Point>) -> &[Block] {
        let first = self.starts.partition_point(|&start| start < range.start);
        let count = self.starts[first..].iter().take_while(|&&start| start < range.end).count();
        &self.layout[first..first + count]
    }

    /// Numbers `inst`, which was just added, with any new neighbours. If there is no room, the
    /// next few numbers move up, and `renumbered` is told so that it can follow.
    pub fn add_inst(
        &mut self,
        function: &Function,
        inst: Inst,
        mut renumbered: impl FnMut(&Renumbering),
    ) {
        self.insts.grow(function.inst_bound(), UNNUMBERED);
        self.add(function, Item::Inst(inst), &mut renumbered);
    }

    /// Numbers the instructions that were added to `block`.
    pub fn add_insts(
        &mut self,
        function: &Function,
        block: Block,
        mut renumbered: impl FnMut(&Renumbering),
    ) {
        for inst in function.insts(block).filter(|&inst| !function.opcode(inst).is_debug()) {
            self.add_inst(function, inst, &mut renumbered);
        }
    }

    /// Numbers new blocks and their instructions.
    pub(super) fn add_blocks(
        &mut self,
        function: &Function,
        blocks: impl Iterator<Item = Block>,
        mut renumbered: impl FnMut(&Renumbering),
    ) {
        self.insts.grow(function.inst_bound(), UNNUMBERED);
        self.blocks.grow(function.block_bound(), (UNNUMBERED, UNNUMBERED));
        blocks.for_each(|block| self.add(function, Item::Start(block), &mut renumbered));
        self.list_blocks(function);
    }

    fn list_blocks(&mut self, function: &Function) {
        self.layout.clear();
        self.layout.extend(function.blocks());
        self.ranks.reset(function.block_bound(), 0);
        self.layout.iter().zip(0..).for_each(|(&block, rank)| self.ranks[block] = rank);
        self.starts.clear();
        self.starts.extend(self.layout.iter().map(|&block| self.blocks[block].0));
    }

    fn get(&self, item: Item) -> Point {
        match item {
            Item::Start(block) => self.start(block),
            Item::Inst(inst) => self.point(inst),
            Item::End => self.end,
        }
    }

    fn set(&mut self, function: &Function, item: Item, point: Point) {
        let ended = match item {
            Item::Inst(inst) => return self.insts[inst] = point,
            Item::Start(block) => {
                self.blocks[block].0 = point;
                // A new block has no rank until all of them have their numbers.
                self.ranks.get(block).inspect(|&&rank| self.starts[rank as usize] = point);
                function.prev_block(block)
            }
            Item::End => {
                self.end = point;
                function.last_block()
            }
        };
        self.blocks[ended.expect("the entry keeps its number")].1 = point;
    }

    /// Numbers the run of new items around `item`.
    fn add(&mut self, function: &Function, item: Item, renumbered: &mut impl FnMut(&Renumbering)) {
        if self.get(item) != UNNUMBERED {
            return;
        }
        let mut before = item.prev(function);
        while self.get(before) == UNNUMBERED {
            before = before.prev(function);
        }
        let low = self.get(before).0;
        self.run.clear();
        self.moved.moves.clear();
        // The run grows over old items until they leave room for all of it.
        let mut next = before.next(function);
        let mut step = self.step;
        while let Some(item) = next {
            let (high, count) = (self.get(item), self.run.len() as u64 + 1);
            let room = high.0.saturating_sub(low) / count / Point::SLOTS * Point::SLOTS;
            let wanted = if self.moved.moves.is_empty() { Point::SLOTS } else { self.step / 2 };
            // New blocks at the end get the usual gaps, by moving nothing but the end.
            let appends = item == Item::End && matches!(self.run[0], Item::Start(_));
            if room >= wanted.max(Point::SLOTS) && !appends {
                self.set(function, item, high);
                step = room;
                break;
            }
            if high != UNNUMBERED {
                self.moved.moves.push((high, UNNUMBERED));
            }
            self.run.push(item);
            next = item.next(function);
        }
        let mut moves = 0;
        for index in 0..self.run.len() {
            let (item, offset) = (self.run[index], step * (index as u64 + 1));
            let point = Point(low.checked_add(offset).expect("the points fit in 64 bits"));
            if self.get(item) != UNNUMBERED {
                self.moved.moves[moves].1 = point;
                moves += 1;
            }
            self.set(function, item, point);
        }
        if moves > 0 {
            renumbered(&self.moved);
        }
    }
}
