//! Liveness of virtual registers, as `docs/ir.md` defines it.
//!
//! Each register is followed backwards from its reads, so the work is in proportion to the
//! answer. The function must be well formed.

use super::{Lists, leaves_by_unwinding, refill};
use phizz_ir::{Block, EntityRef, Function, Inst, Opcode, VReg};

/// Orders what happens within one block.
type Time = u32;

/// One way to leave a block.
#[derive(Clone, Copy)]
struct Exit {
    block: Block,
    time: Time,
    /// None for running off the end.
    inst: Option<Inst>,
}

#[derive(Clone, Copy)]
enum Mention {
    Read(Block, Time),
    Write(Block, Time),
    /// A PHI takes the register when control leaves this way.
    Taken(Exit),
}

/// What a block does with the register that is being followed. Stale if it names another.
#[derive(Clone, Copy, Default)]
struct Visit {
    reg: Option<VReg>,
    /// The first write and the last.
    writes: Option<(Time, Time)>,
    live_in: bool,
    live_at_end: bool,
}

/// Where a [`Span`] starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    LiveIn,
    Def(Inst),
}

/// Where a [`Span`] ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    /// It is live at the end of the block.
    Outlives,
    /// At its last reader.
    Killed(Inst),
    /// At an instruction whose targets need the value, which the block goes on to overwrite.
    Exit(Inst),
    /// At its def.
    Dead,
}

/// The life of one value within one block.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub reg: VReg,
    pub block: Block,
    pub start: Start,
    pub end: End,
}

#[derive(Default)]
pub(crate) struct Liveness {
    live_in: Lists<Block, VReg>,
    live_at_end: Lists<Block, VReg>,
    /// What the targets of an instruction need, of the registers that are written after it.
    needed_at_exit: Lists<Inst, VReg>,

    mentions: Lists<VReg, Mention>,
    /// The ways into each block.
    entrances: Lists<Block, Exit>,
    /// What the PHI in hand takes from each predecessor.
    taken_from: Vec<Option<VReg>>,
    visits: Vec<Visit>,
    pending: Vec<Block>,
    /// While a block is walked backwards: how each value that is live there ends.
    open: Vec<Option<End>>,
}

impl Liveness {
    pub fn compute(&mut self, function: &Function) {
        let (blocks, regs) = (function.block_bound(), function.vregs().len());
        self.live_in.reset(blocks);
        self.live_at_end.reset(blocks);
        self.needed_at_exit.reset(function.inst_bound());
        self.mentions.reset(regs);
        self.entrances.reset(blocks);
        refill(&mut self.taken_from, blocks, None);
        refill(&mut self.visits, blocks, Visit::default());
        refill(&mut self.open, regs, None);

        function.blocks().for_each(|block| self.scan_block(function, block));
        function.blocks().for_each(|block| self.scan_phis(function, block));
        let (mentions, entrances) =
            (std::mem::take(&mut self.mentions), std::mem::take(&mut self.entrances));
        for reg in (0..regs).rev().map(VReg::new) {
            self.follow(reg, mentions.iter(reg), &entrances);
        }
        (self.mentions, self.entrances) = (mentions, entrances);
    }

    /// The registers that are live in to `block`, in ascending order.
    pub fn live_in(&self, block: Block) -> impl Iterator<Item = VReg> + Clone {
        self.live_in.iter(block)
    }

    /// The registers that are live at the end of `block`, in ascending order.
    pub fn live_at_end(&self, block: Block) -> impl Iterator<Item = VReg> + Clone {
        self.live_at_end.iter(block)
    }

    fn scan_block(&mut self, function: &Function, block: Block) {
        // An instruction reads and may unwind, then writes, then may branch.
        for (inst, time) in function.insts(block).zip((0..).step_by(3)) {
            for reg in reads(function, inst) {
                self.mentions.push_front(reg, Mention::Read(block, time));
            }
            for reg in writes(function, inst) {
                self.mentions.push_front(reg, Mention::Write(block, time + 1));
            }
            for target in function.targets(inst) {
                let time = if leaves_by_unwinding(function, inst) { time } else { time + 2 };
                if self.entrances.iter(target).next().is_none_or(|last| last.inst != Some(inst)) {
                    self.entrances.push_front(target, Exit { block, time, inst: Some(inst) });
                }
            }
        }
        if let Some(next) = function.fall_through(block) {
            self.entrances.push_front(next, Exit { block, time: Time::MAX, inst: None });
        }
    }

    fn scan_phis(&mut self, function: &Function, block: Block) {
        for phi in function.phis(block) {
            for (value, from) in function.phi_entries(phi) {
                self.taken_from[from.index()] = value.vreg().filter(|_| !value.is_undef());
            }
            for exit in self.entrances.iter(block) {
                if let Some(reg) = self.taken_from[exit.block.index()] {
                    self.mentions.push_front(reg, Mention::Taken(exit));
                }
            }
        }
    }

    fn follow(
        &mut self,
        reg: VReg,
        mentions: impl Iterator<Item = Mention> + Clone,
        entrances: &Lists<Block, Exit>,
    ) {
        // The mentions in a block come last first.
        for mention in mentions.clone() {
            if let Mention::Write(block, time) = mention {
                self.visit(reg, block).writes.get_or_insert((time, time)).0 = time;
            }
        }
        for mention in mentions {
            match mention {
                Mention::Read(block, time) => self.need_at(reg, block, time),
                Mention::Taken(exit) => self.need_after(reg, exit),
                Mention::Write(..) => {}
            }
        }
        while let Some(block) = self.pending.pop() {
            entrances.iter(block).for_each(|exit| self.need_after(reg, exit));
        }
    }

    #[inline]
    fn visit(&mut self, reg: VReg, block: Block) -> &mut Visit {
        let visit = &mut self.visits[block.index()];
        if visit.reg != Some(reg) {
            *visit = Visit { reg: Some(reg), ..Visit::default() };
        }
        visit
    }

    #[inline]
    fn need_at(&mut self, reg: VReg, block: Block, time: Time) {
        let visit = self.visit(reg, block);
        if !visit.live_in && visit.writes.is_none_or(|(first, _)| time < first) {
            visit.live_in = true;
            self.live_in.push_front(block, reg);
            self.pending.push(block);
        }
    }

    #[inline]
    fn need_after(&mut self, reg: VReg, exit: Exit) {
        let visit = self.visit(reg, exit.block);
        let overwritten = visit.writes.is_some_and(|(_, last)| exit.time < last);
        if !std::mem::replace(&mut visit.live_at_end, true) {
            self.live_at_end.push_front(exit.block, reg);
        }
        if overwritten && let Some(inst) = exit.inst {
            self.needed_at_exit.push_front(inst, reg);
        }
        self.need_at(reg, exit.block, exit.time);
    }

    /// Lists the life of every value in every block. A register's spans come last first.
    pub fn spans(&mut self, function: &Function, spans: &mut Vec<Span>) {
        spans.clear();
        let mut open = std::mem::take(&mut self.open);
        for block in std::iter::successors(function.last_block(), |&b| function.prev_block(b)) {
            for reg in self.live_at_end(block) {
                open[reg.index()] = Some(End::Outlives);
            }
            for inst in function.insts_backwards(block) {
                self.step_back(function, inst, &mut open, spans);
            }
            for reg in self.live_in(block) {
                let end = open[reg.index()].take().expect("what is live in is needed later");
                spans.push(Span { reg, block, start: Start::LiveIn, end });
            }
        }
        self.open = open;
    }

    fn step_back(
        &self,
        function: &Function,
        inst: Inst,
        open: &mut [Option<End>],
        spans: &mut Vec<Span>,
    ) {
        let leave = |open: &mut [Option<End>]| {
            for reg in self.needed_at_exit.iter(inst) {
                open[reg.index()].get_or_insert(End::Exit(inst));
            }
        };
        let unwinds = leaves_by_unwinding(function, inst);
        if !unwinds {
            leave(open);
        }
        let (block, start, first) = (function.block_of(inst), Start::Def(inst), spans.len());
        for def in function.defs(inst) {
            // Several parts of one register make one value.
            let is_new =
                |&reg: &VReg| def.part.is_none() || spans[first..].iter().all(|s| s.reg != reg);
            if let Some(reg) = def.vreg().filter(is_new) {
                let end = open[reg.index()].take().unwrap_or(End::Dead);
                spans.push(Span { reg, block, start, end });
            }
        }
        for reg in reads(function, inst) {
            open[reg.index()].get_or_insert(End::Killed(inst));
        }
        if unwinds {
            leave(open);
        }
    }
}

#[inline]
fn reads(function: &Function, inst: Inst) -> impl Iterator<Item = VReg> {
    let (defs, inputs) = match function.opcode(inst) {
        Opcode::Phi | Opcode::Debug(_) => Default::default(),
        _ => function.defs_and_inputs(inst),
    };
    let merged = defs.iter().filter(|def| def.keeps_other_bits());
    inputs.iter().filter(|input| !input.is_undef()).chain(merged).filter_map(|read| read.vreg())
}

#[inline]
fn writes(function: &Function, inst: Inst) -> impl Iterator<Item = VReg> {
    function.defs(inst).iter().filter_map(|def| def.vreg())
}
