//! Live intervals that stay true while the allocator edits the code.
//!
//! Each register has a sorted list of the instructions that mention it, from which its interval can
//! be rebuilt alone. Splitting and spilling only ever make new registers, so an existing interval
//! never grows. When one loses a mention it is marked *stale*, and shrunk when it is next needed.

mod builder;
mod components;
mod family;
mod shrink;
mod survey;

pub use family::{Family, FamilyId};
pub use shrink::is_erased;

use super::machine::Facts;
use crate::analysis::{Analyses, Interval, LiveIntervals, Point, Renumbering, SlotIndexes};
use crate::table::Table;
use builder::IntervalBuilder;
use phizz_ir::{Block, Function, Inst, OperandKind, PrimaryMap, VReg};
use std::ops::Range;

/// What one instruction does with one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention {
    pub inst: Inst,
    pub reads: bool,
    pub writes: bool,
    pub early: bool,
}

impl Mention {
    pub const fn read(inst: Inst) -> Self {
        Self { inst, reads: true, writes: false, early: false }
    }

    pub const fn write(inst: Inst) -> Self {
        Self { inst, reads: false, writes: true, early: false }
    }
}

#[derive(Clone, Default)]
struct Register {
    /// Its place in the pool of mentions.
    mentions: Range<u32>,
    family: Option<FamilyId>,
    is_stale: bool,
    /// Whether splitting or spilling has replaced it. Its interval is then only a record.
    is_retired: bool,
}

/// What does not change about a block.
#[derive(Clone, Copy, Default)]
pub struct BlockFacts {
    /// How often it runs for each call of the function.
    pub frequency: f32,
    pub label: Option<Inst>,
    pub early_exit: Option<Inst>,
    pub first_terminator: Option<Inst>,
}

/// The liveness of a prepared function.
#[derive(Default)]
pub struct Live {
    pub indexes: SlotIndexes,
    pub blocks: Table<Block, BlockFacts>,
    pub facts: Facts,
    /// The renumberings that the holders of other points have yet to follow.
    pub moved: Vec<Renumbering>,
    pub families: PrimaryMap<FamilyId, Family>,
    /// Allocation only needs to know where values merge in the pieces of a split. Unless this is
    /// set, what any other register is live in with counts as one value.
    pub numbers_all_values: bool,
    intervals: LiveIntervals,
    registers: Table<VReg, Register>,
    mentions: Vec<Mention>,
    /// The stale registers, and some that no longer are.
    stale: Vec<VReg>,
    erased: Vec<Inst>,
    builder: IntervalBuilder,
    partition: crate::partition::Partition,
}

impl Live {
    #[inline]
    pub fn interval(&self, reg: VReg) -> &Interval {
        &self.intervals[reg]
    }

    /// The instructions that read or write `reg`, in order.
    #[inline]
    pub fn mentions(&self, reg: VReg) -> &[Mention] {
        let Range { start, end } = self.registers[reg].mentions;
        &self.mentions[start as usize..end as usize]
    }

    /// The slot where `mention` starts a value, or else where it reads one.
    #[inline]
    pub fn slot(&self, mention: Mention) -> Point {
        builder::slot(&self.indexes, mention)
    }

    #[inline]
    pub fn frequency(&self, function: &Function, inst: Inst) -> f32 {
        self.blocks[function.block_of(inst)].frequency
    }

    #[inline]
    pub fn is_live_in(&self, reg: VReg, block: Block) -> bool {
        self.interval(reg).at(self.indexes.start(block)).is_some()
    }

    /// Whether `reg` holds a value that is needed after `inst`.
    #[inline]
    pub fn is_live_after(&self, reg: VReg, inst: Inst) -> bool {
        self.interval(reg).at(self.indexes.point(inst).dead()).is_some()
    }

    /// Whether `reg`, which is mentioned somewhere, is born and dies within one block.
    #[inline]
    pub fn is_local(&self, function: &Function, reg: VReg) -> bool {
        let (block, segments) =
            (function.block_of(self.mentions(reg)[0].inst), &self.interval(reg).segments);
        self.indexes.start(block) < segments[0].start
            && segments[segments.len() - 1].end < self.indexes.end(block)
    }

    /// Whether the code still reads or writes `reg`.
    #[inline]
    pub fn is_in_use(&self, reg: VReg) -> bool {
        !self.registers[reg].is_retired && !self.mentions(reg).is_empty()
    }

    /// Makes a register that stands in for `parent`, with no mentions yet.
    pub fn add_register(&mut self, function: &mut Function, parent: VReg) -> VReg {
        let reg = function.add_vreg_like(parent);
        let family = self.registers[parent].family;
        self.registers.grow(function.vregs().len(), Register { family, ..Register::default() });
        reg
    }

    /// Notes that the code no longer mentions `reg`.
    pub fn retire(&mut self, reg: VReg) {
        self.registers[reg].is_retired = true;
        if self.original(reg) != reg {
            *self.intervals.get_mut(reg) = Interval::default();
        }
    }

    /// Gives `reg` these mentions, which are in order and numbered, and the interval that follows.
    pub fn set_mentions(
        &mut self,
        function: &Function,
        reg: VReg,
        mentions: impl IntoIterator<Item = Mention>,
    ) {
        self.store_mentions(reg, mentions);
        self.rebuild(function, reg);
    }

    fn store_mentions(&mut self, reg: VReg, mentions: impl IntoIterator<Item = Mention>) {
        let start = self.mentions.len() as u32;
        self.mentions.extend(mentions);
        self.registers[reg].mentions = start..self.mentions.len() as u32;
    }

    /// Gives how many blocks it had to search.
    fn rebuild(&mut self, function: &Function, reg: VReg) -> usize {
        let Range { start, end } = self.registers[reg].mentions;
        let numbers_values = self.numbers_all_values || self.original(reg) != reg;
        let code = builder::Code { function, indexes: &self.indexes, numbers_values };
        let mentions = &self.mentions[start as usize..end as usize];
        self.builder.build(code, mentions, self.intervals.get_mut(reg))
    }

    /// Gives a slot index to an instruction that has been inserted.
    pub fn number(&mut self, function: &Function, inst: Inst) {
        self.indexes.add_inst(function, inst, |moved| {
            self.intervals.renumber(moved);
            self.moved.push(moved.clone());
        });
    }

    /// Swaps its numbering and its intervals with those of `analyses`.
    pub fn exchange(&mut self, analyses: &mut Analyses) {
        std::mem::swap(&mut self.indexes, &mut analyses.indexes);
        std::mem::swap(&mut self.intervals, &mut analyses.intervals);
    }
}

/// Makes `inst` name `new` wherever it names `old`.
#[inline]
pub fn rename(function: &mut Function, inst: Inst, old: VReg, new: VReg) {
    for operand in function.operands_mut(inst) {
        if operand.vreg() == Some(old) {
            operand.kind = OperandKind::Virtual(new);
        }
    }
}
