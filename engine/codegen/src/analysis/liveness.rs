//! Where one register is live: the solver behind live variables and live intervals.
//!
//! One scan lists the mentions of each register. A register is then followed backwards from its
//! reads, so the work is in proportion to the answer.

use super::{LiveBudget, Presence, TooLive};
use crate::Fault;
use crate::table::{Groups, ScratchMap};
use phizz_ir::{Block, Function, Inst, Opcode, Operand, OperandFlags, VReg};

/// What an instruction does with a register, in the order in which it does it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    /// It unwinds to a block that needs the value.
    Unwind,
    /// It reads the register through an input.
    Read,
    /// It keeps some bits of the register through a partial def.
    Keep,
    Write,
    /// It branches to a block that needs the value.
    Branch,
}

/// Orders what happens in the function: an instruction's number, and what it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Time(u32, Action);

#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub inst: Inst,
    pub block: Block,
    /// Which of the instruction's operands it is, counting defs first.
    pub operand: u32,
    pub is_early_clobber: bool,
    time: Time,
}

impl Mention {
    pub fn action(self) -> Action {
        self.time.1
    }
}

/// What is known of the register in one block.
#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    pub presence: Presence,
    /// The numbers of the instructions that write it first and last, if any does.
    first_write: u32,
    last_write: u32,
}

/// All that is known of one register.
pub struct Life<'a> {
    /// Its mentions in layout order.
    mentions: &'a [Mention],
    visits: &'a ScratchMap<Block, Visit>,
}

/// The life of one value in a block that mentions its register.
pub(super) struct Span<'a> {
    pub block: Block,
    /// The operands that define it. There are none if it is live in.
    pub defs: &'a [Mention],
    /// What needs it in the block, in order.
    pub uses: &'a [Mention],
    /// Whether it is live at the end of the block.
    pub outlives: bool,
}

impl<'a> Life<'a> {
    /// The blocks where it is live in, live at the end or written.
    pub(super) fn blocks(&self) -> impl ExactSizeIterator<Item = (Block, Presence)> {
        self.visits.entries().iter().map(|&(block, visit)| (block, visit.presence))
    }

    /// How it stands to `block`.
    pub fn presence(&self, block: Block) -> Presence {
        self.visits.get(block).unwrap_or_default().presence
    }

    /// Visits its values in the blocks that mention it, in layout order.
    pub(super) fn for_each_span(&self, mut visit: impl FnMut(Span<'a>)) {
        for mut rest in self.mentions.chunk_by(|a, b| a.block == b.block) {
            let block = rest[0].block;
            let presence = self.presence(block);
            let mut defs: &[Mention] = &[];
            loop {
                let uses;
                let count = rest.iter().take_while(|next| next.action() != Action::Write).count();
                (uses, rest) = rest.split_at(count);
                if !defs.is_empty() || presence.contains(Presence::LIVE_IN) {
                    let outlives = rest.is_empty() && presence.contains(Presence::LIVE_AT_END);
                    visit(Span { block, defs, uses, outlives });
                }
                let Some(def) = rest.first() else { break };
                // Several parts of one register make one value.
                (defs, rest) =
                    rest.split_at(rest.iter().take_while(|m| m.time == def.time).count());
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Liveness {
    mentions: Groups<VReg, Mention>,
    /// The edges along which PHIs take each register.
    taken: Groups<VReg, (Block, Block)>,
    /// The instructions that may leave each block, in order.
    exits: Groups<Block, (Inst, Time)>,
    solver: Solver,
}

#[derive(Default)]
struct Solver {
    visits: ScratchMap<Block, Visit>,
    /// Blocks that the register is live in to, whose predecessors are yet to hear of it.
    pending: Vec<Block>,
    /// The exits that need a value which their block goes on to overwrite.
    needy_exits: Vec<Mention>,
}

impl Liveness {
    /// Solves each `wanted` register, and shows it to `visit`, which may change only flags.
    pub fn solve(
        &mut self,
        function: &mut Function,
        mut budget: LiveBudget,
        wanted: impl Fn(VReg) -> bool,
        mut visit: impl FnMut(&mut Function, VReg, &Life<'_>),
    ) -> Result<(), TooLive> {
        self.scan(function, &wanted);
        for reg in function.vregs().filter(|&reg| wanted(reg)) {
            let life = self.follow(function, reg);
            budget.spend(life.blocks().len())?;
            visit(function, reg, &life);
        }
        Ok(())
    }

    /// Lists the mentions of the `wanted` registers.
    pub fn scan(&mut self, function: &Function, wanted: impl Fn(VReg) -> bool) {
        let mut number = 0;
        for block in function.blocks() {
            for inst in function.insts(block) {
                number += 1;
                let matters = |operand: &Operand| {
                    operand.block().is_some() || operand.vreg().is_some_and(&wanted)
                };
                if function.operands(inst).iter().any(matters) {
                    self.scan_inst(function, block, inst, number, &wanted);
                }
            }
        }
        self.mentions.seal(function.vregs().len());
        self.taken.seal(function.vregs().len());
        self.exits.seal(function.block_bound());
    }

    #[inline]
    fn scan_inst(
        &mut self,
        function: &Function,
        block: Block,
        inst: Inst,
        number: u32,
        wanted: &impl Fn(VReg) -> bool,
    ) {
        let (defs, mut inputs) = function.defs_and_inputs(inst);
        let opcode = function.opcode(inst);
        match opcode {
            Opcode::Debug(_) => return,
            Opcode::Phi => {
                for (value, from) in function.phi_entries(inst) {
                    if let Some(reg) = value.vreg().filter(|&reg| !value.is_undef() && wanted(reg))
                    {
                        self.taken.push(reg, (from, block));
                    }
                }
                inputs = &[];
            }
            _ if Fault::LivenessSkipsTerminators.is_on() && function.is_terminator(inst) => {
                inputs = &[];
            }
            _ => {}
        }
        let mut mention = |reg: Option<VReg>, operand: usize, flags: OperandFlags, action| {
            if let Some(reg) = reg.filter(|&reg| wanted(reg)) {
                let is_early_clobber = flags.contains(OperandFlags::EARLY_CLOBBER);
                let (operand, time) = (operand as u32, Time(number, action));
                self.mentions.push(reg, Mention { inst, block, operand, is_early_clobber, time });
            }
        };
        let mut target = None;
        for (index, input) in inputs.iter().enumerate() {
            target = target.or(input.block());
            if !input.is_undef() {
                mention(input.vreg(), defs.len() + index, input.flags, Action::Read);
            }
        }
        for (index, def) in defs.iter().enumerate().filter(|(_, def)| def.keeps_other_bits()) {
            mention(def.vreg(), index, def.flags, Action::Keep);
        }
        for (index, def) in defs.iter().enumerate() {
            mention(def.vreg(), index, def.flags, Action::Write);
        }
        if target.is_some() {
            let unwinds = crate::cfg::unwinds(function, inst);
            let action = if unwinds { Action::Unwind } else { Action::Branch };
            self.exits.push(block, (inst, Time(number, action)));
        }
    }

    /// Solves `reg`, which the last scan wanted.
    pub fn follow(&mut self, function: &Function, reg: VReg) -> Life<'_> {
        let (solver, mentions) = (&mut self.solver, self.mentions.of(reg));
        solver.visits.clear();
        solver.needy_exits.clear();
        for &Mention { block, time, .. } in mentions {
            if time.1 == Action::Write {
                let visit = solver.visits.get_or(block, Visit::default());
                if !visit.presence.contains(Presence::WRITTEN) {
                    visit.first_write = time.0;
                }
                visit.presence |= Presence::WRITTEN;
                visit.last_write = time.0;
            } else {
                solver.need_at(block, Some(time), Presence::READ);
            }
        }
        for &(from, to) in self.taken.of(reg) {
            solver.need_on_edge(function, &self.exits, from, to, Presence::LIVE_AT_END);
        }
        while let Some(to) = solver.pending.pop() {
            if Fault::LivenessIgnoresUnwinding.is_on() && function.is_landing_pad(to) {
                continue;
            }
            for &from in function.predecessors(to) {
                let presence = Presence::LIVE_AT_END | Presence::LIVE_OUT;
                solver.need_on_edge(function, &self.exits, from, to, presence);
            }
        }
        if solver.needy_exits.is_empty() {
            return Life { mentions, visits: &solver.visits };
        }
        solver.needy_exits.extend_from_slice(mentions);
        solver.needy_exits.sort_by_key(|mention| mention.time);
        Life { mentions: &solver.needy_exits, visits: &solver.visits }
    }
}

impl Solver {
    /// The value is needed in `block` at `time`, or else at its end. Gives what is known there.
    #[inline(always)]
    fn need_at(&mut self, block: Block, time: Option<Time>, presence: Presence) -> Visit {
        let visit = self.visits.get_or(block, Visit::default());
        visit.presence |= presence;
        let is_exposed = !visit.presence.contains(Presence::WRITTEN)
            || time.is_some_and(|at| at < Time(visit.first_write, Action::Write));
        if is_exposed && !visit.presence.contains(Presence::LIVE_IN) {
            visit.presence |= Presence::LIVE_IN;
            self.pending.push(block);
        }
        *visit
    }

    #[inline(always)]
    fn need_on_edge(
        &mut self,
        function: &Function,
        exits: &Groups<Block, (Inst, Time)>,
        block: Block,
        to: Block,
        presence: Presence,
    ) {
        let visit = self.need_at(block, None, presence);
        if !visit.presence.contains(Presence::WRITTEN) {
            return;
        }
        let last = Time(visit.last_write, Action::Write);
        for &(inst, time) in exits.of(block).iter().take_while(|(_, time)| *time < last) {
            if function.targets(inst).any(|target| target == to) {
                self.need_at(block, Some(time), presence);
                let mention = Mention { inst, block, operand: 0, is_early_clobber: false, time };
                self.needy_exits.push(mention);
            }
        }
    }
}
