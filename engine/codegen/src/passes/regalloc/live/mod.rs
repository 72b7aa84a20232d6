//! Live intervals that stay true while the allocator edits the code.
//!
//! Each register has a sorted list of the instructions that mention it, from which its interval can
//! be rebuilt alone. Splitting and spilling only ever make new registers, so an existing interval
//! never grows. When one loses a mention it is marked *stale*, and shrunk when it is next needed.

mod builder;
mod components;
mod family;

pub use family::{Family, FamilyId};

use super::machine::Facts;
use crate::analysis::{
    Analyses, Frequencies, Interval, LiveIntervals, Point, Renumbering, SlotIndexes,
};
use crate::table::Table;
use builder::IntervalBuilder;
use phizz_ir::{
    Base, Block, Constant, Function, Inst, Opcode, Operand, OperandFlags, OperandKind, PrimaryMap,
    Slot, SlotKind, VReg,
};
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
    /// Its place in the layout.
    pub rank: u32,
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
    pub layout: Vec<Block>,
    pub facts: Facts,
    /// The renumberings that the holders of other points have yet to follow.
    pub moved: Vec<Renumbering>,
    pub families: PrimaryMap<FamilyId, Family>,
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
    /// Starts on a function whose blocks are all reachable, or hold no virtual register.
    pub fn compute(&mut self, function: &Function, frequencies: &Frequencies, index_gap: u32) {
        self.facts = Facts::of(function);
        self.indexes.wanted_gap = index_gap;
        self.indexes.compute(function);
        self.intervals.clear();
        self.moved.clear();
        self.families.clear();
        self.stale.clear();
        self.erased.clear();
        self.registers.reset(function.vregs().len(), Register::default());
        self.survey_blocks(function, frequencies);
        self.list_mentions(function);
        for reg in function.vregs() {
            if !self.mentions(reg).is_empty() {
                self.rebuild(function, reg);
            }
        }
    }

    fn survey_blocks(&mut self, function: &Function, frequencies: &Frequencies) {
        self.layout.clear();
        self.blocks.reset(function.block_bound(), BlockFacts::default());
        for (block, rank) in function.blocks().zip(0..) {
            self.layout.push(block);
            let frequency = frequencies.block(block).relative();
            let mut facts = BlockFacts { rank, frequency, ..BlockFacts::default() };
            facts.label = function.first_inst(block).filter(|&i| function.opcode(i).is_label());
            facts.first_terminator = function.first_terminator(block);
            // Each mention gets a place. One that repeats in an instruction leaves a spare one.
            for inst in function.insts(block).filter(|&inst| !function.opcode(inst).is_debug()) {
                for operand in function.operands(inst) {
                    match operand.kind {
                        OperandKind::Virtual(reg) => self.registers[reg].mentions.end += 1,
                        OperandKind::Block(_) if !function.is_terminator(inst) => {
                            facts.early_exit = Some(inst);
                        }
                        _ => {}
                    }
                }
            }
            self.blocks[block] = facts;
        }
    }

    fn list_mentions(&mut self, function: &Function) {
        let mut total = 0;
        for register in self.registers.values_mut() {
            let count = std::mem::replace(&mut register.mentions, total..total).end;
            total += count;
        }
        self.mentions.clear();
        self.mentions.resize(total as usize, Mention::read(Inst::from_u32(0)));
        for inst in function.all_insts().filter(|&inst| !function.opcode(inst).is_debug()) {
            let def_count = function.defs(inst).len();
            for (index, operand) in function.operands(inst).iter().enumerate() {
                let writes = index < def_count;
                let Some(reg) = operand.vreg().filter(|_| writes || !operand.is_undef()) else {
                    continue;
                };
                let Range { start, end } = &mut self.registers[reg].mentions;
                if *end > *start && self.mentions[*end as usize - 1].inst == inst {
                    self.mentions[*end as usize - 1].reads |= !writes;
                } else {
                    let early = operand.flags.contains(OperandFlags::EARLY_CLOBBER);
                    self.mentions[*end as usize] = Mention { inst, reads: !writes, writes, early };
                    *end += 1;
                }
            }
        }
    }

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

    /// The blocks that start within `range`, in order.
    pub fn blocks_starting_in(&self, range: Range<Point>) -> impl Iterator<Item = Block> {
        let first = self.layout.partition_point(|&block| self.indexes.start(block) < range.start);
        self.layout[first..].iter().copied().take_while(move |&b| self.indexes.start(b) < range.end)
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

    fn rebuild(&mut self, function: &Function, reg: VReg) {
        let Range { start, end } = self.registers[reg].mentions;
        let code = builder::Code {
            function,
            indexes: &self.indexes,
            blocks: &self.blocks,
            layout: &self.layout,
        };
        let mentions = &self.mentions[start as usize..end as usize];
        self.builder.build(code, mentions, self.intervals.get_mut(reg));
    }

    /// Gives a slot index to an instruction that has been inserted.
    pub fn number(&mut self, function: &Function, inst: Inst) {
        self.indexes.add_inst(function, inst, |moved| {
            self.intervals.renumber(moved);
            self.moved.push(moved.clone());
        });
    }

    /// Empties `inst`. It keeps its place until the code is rewritten, so that the points of stale
    /// and retired intervals go on being renumbered.
    pub fn erase(&mut self, function: &mut Function, inst: Inst) {
        for reg in function.inputs(inst).iter().filter_map(|input| input.vreg()) {
            self.mark_stale(reg);
        }
        function.replace(inst, Opcode::ImplicitDef, &[], &[]);
        self.erased.push(inst);
    }

    /// Deletes the erased instructions, and forgets the intervals of retired registers.
    pub fn sweep(&mut self, function: &mut Function) {
        self.erased.drain(..).for_each(|inst| function.remove_inst(inst));
        for family in self.families.values() {
            self.intervals.get_mut(family.original).segments.clear();
        }
    }

    /// Swaps its numbering and its intervals with those of `analyses`.
    pub fn exchange(&mut self, analyses: &mut Analyses) {
        std::mem::swap(&mut self.indexes, &mut analyses.indexes);
        std::mem::swap(&mut self.intervals, &mut analyses.intervals);
    }

    /// Adds a read at a point where `reg` is live already.
    pub fn add_read(&mut self, reg: VReg, read: Mention) {
        let mut mentions = self.mentions(reg).to_vec();
        let point = self.indexes.point(read.inst);
        mentions.insert(mentions.partition_point(|m| self.indexes.point(m.inst) < point), read);
        self.store_mentions(reg, mentions);
        self.mark_stale(reg);
    }

    fn mark_stale(&mut self, reg: VReg) {
        if !std::mem::replace(&mut self.registers[reg].is_stale, true) {
            self.stale.push(reg);
        }
    }

    /// Makes the interval of `reg` exact if it is stale, and tells whether it was.
    #[inline]
    pub fn refresh(&mut self, function: &Function, reg: VReg) -> bool {
        let register = &mut self.registers[reg];
        let is_stale = std::mem::take(&mut register.is_stale) && !register.is_retired;
        if is_stale {
            self.drop_erased_mentions(function, reg);
            self.rebuild(function, reg);
        }
        is_stale
    }

    fn drop_erased_mentions(&mut self, function: &Function, reg: VReg) {
        let Range { start, end } = &mut self.registers[reg].mentions;
        for index in *start..std::mem::replace(end, *start) {
            let mention = self.mentions[index as usize];
            if !is_erased(function, mention.inst) {
                self.mentions[*end as usize] = mention;
                *end += 1;
            }
        }
    }

    /// Erases the copies, reloads and constants that give `reg` a value which nothing reads, and
    /// tells how many there were. Its interval must not be stale.
    pub fn erase_dead_defs(&mut self, function: &mut Function, reg: VReg) -> u64 {
        let is_dead = |start: Point, end: Point| start != start.entry() && end == start.dead();
        if !self.interval(reg).segments.iter().any(|segment| is_dead(segment.start, segment.end)) {
            return 0;
        }
        let mut erased = smallvec::SmallVec::<[Point; 4]>::new();
        for index in 0..self.mentions(reg).len() {
            let mention @ Mention { inst, reads, writes, .. } = self.mentions(reg)[index];
            let is_pure = || {
                function.opcode(inst) == Opcode::Copy
                    || reloaded_slot(function, inst).is_some()
                    || self.facts.is_rematerialisable(function, inst)
            };
            if writes && !reads && !self.is_live_after(reg, inst) && is_pure() {
                erased.push(self.slot(mention));
                self.erase(function, inst);
            }
        }
        self.drop_erased_mentions(function, reg);
        let segments = &mut self.intervals.get_mut(reg).segments;
        segments.retain(|segment| erased.binary_search(&segment.start).is_err());
        erased.len() as u64
    }

    /// Makes every interval exact, and tells how many dead defs it erased on the way.
    pub fn settle(&mut self, function: &mut Function) -> u64 {
        /// Erasing a copy can leave its source dead. The chain is only followed so far, because
        /// each round may rebuild a long interval.
        const ROUNDS: usize = 4;
        let mut erased = 0;
        for round in 0..=ROUNDS {
            for reg in std::mem::take(&mut self.stale) {
                if self.refresh(function, reg) && round < ROUNDS {
                    erased += self.erase_dead_defs(function, reg);
                }
            }
        }
        erased
    }
}

/// Whether `inst` has been [erased](Live::erase).
#[inline]
pub fn is_erased(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == Opcode::ImplicitDef && function.operands(inst).is_empty()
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

fn spill_slot(function: &Function, address: Operand) -> Option<Slot> {
    let Constant::Address(Base::Slot(slot), 0) = function.as_constant(address)? else {
        return None;
    };
    (function.slots[slot].kind == SlotKind::Spill).then_some(slot)
}

/// The slot that `inst` reads, if it is a reload.
#[inline]
pub fn reloaded_slot(function: &Function, inst: Inst) -> Option<Slot> {
    let is_load = matches!(function.opcode(inst), Opcode::Load(access) if !access.is_ordered());
    is_load.then(|| spill_slot(function, function.inputs(inst)[0]))?
}

/// The slot that `inst` writes, if it is a spill.
#[inline]
pub fn spilled_slot(function: &Function, inst: Inst) -> Option<Slot> {
    let is_store = matches!(function.opcode(inst), Opcode::Store(access) if !access.is_ordered());
    is_store.then(|| spill_slot(function, function.inputs(inst)[0]))?
}
