//! Live variables: for each register, the blocks where it is live and the instructions that kill
//! it.

use super::liveness::{Action, Life, Span};
use crate::Fault;
use crate::cfg::Split;
use crate::table::{Groups, Table};
use phizz_ir::{Block, Function, Inst, OperandFlags, VReg};
use smallvec::SmallVec;

bitflags::bitflags! {
    /// How a register stands to a block.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Presence: u8 {
        /// It is live in.
        const LIVE_IN = 1;
        /// It is live in to a successor. A PHI's input is used on its edge, and does not count.
        const LIVE_OUT = 1 << 1;
        /// It is live out, or a successor's PHI takes it.
        const LIVE_AT_END = 1 << 2;
        /// The block writes it.
        const WRITTEN = 1 << 3;
        /// The block reads it.
        const READ = 1 << 4;
    }
}

impl Presence {
    /// Whether the register enters and leaves the block with one value.
    pub fn is_through(self) -> bool {
        self.contains(Self::LIVE_IN | Self::LIVE_AT_END) && !self.contains(Self::WRITTEN)
    }
}

#[derive(Clone, Default)]
struct Variable {
    /// In ascending order.
    blocks: SmallVec<[(Block, Presence); 2]>,
    kills: SmallVec<[Inst; 4]>,
}

impl Variable {
    fn add(&mut self, block: Block, presence: Presence) {
        match self.blocks.binary_search_by_key(&block, |&(block, _)| block) {
            Ok(index) => self.blocks[index].1 |= presence,
            Err(index) => self.blocks.insert(index, (block, presence)),
        }
    }
}

/// The live variables of a function.
#[derive(Default)]
pub struct LiveVariables {
    variables: Table<VReg, Variable>,
    splits_into: Groups<Block, Block>,
    added: Vec<Block>,
}

impl LiveVariables {
    pub(super) fn clear(&mut self) {
        self.variables.reset(0, Variable::default());
    }

    /// Replaces what is known of `reg`, and makes its kill and dead flags exact.
    pub(super) fn record(&mut self, function: &mut Function, reg: VReg, life: &Life<'_>) {
        self.variables.grow(function.vregs().len(), Variable::default());
        let Variable { blocks, kills } = &mut self.variables[reg];
        blocks.clear();
        blocks.extend(life.blocks());
        blocks.sort_unstable_by_key(|&(block, _)| block);
        kills.clear();
        set_flags(function, life, |killer| kills.push(killer));
    }

    /// The blocks where `reg` is live or mentioned, in ascending order.
    #[inline]
    pub fn blocks(&self, reg: VReg) -> &[(Block, Presence)] {
        self.variables.get(reg).map_or(&[], |variable| &variable.blocks)
    }

    /// How `reg` stands to `block`.
    pub fn presence(&self, reg: VReg, block: Block) -> Presence {
        let blocks = self.blocks(reg);
        let found = blocks.binary_search_by_key(&block, |&(block, _)| block);
        found.map_or(Presence::empty(), |index| blocks[index].1)
    }

    /// The blocks that `reg` is live through.
    pub fn through(&self, reg: VReg) -> impl Iterator<Item = Block> {
        self.blocks(reg).iter().filter(|(_, how)| how.is_through()).map(|&(block, _)| block)
    }

    /// The instructions that kill `reg`.
    pub fn kills(&self, reg: VReg) -> &[Inst] {
        self.variables.get(reg).map_or(&[], |variable| &variable.kills)
    }

    /// Whatever crossed an edge is live through its new block. No kill moves: the branches were
    /// retargeted where they stand, and their sources need the same registers at their end.
    pub(super) fn add_splits(&mut self, function: &Function, splits: &[Split]) {
        const CROSSES: Presence = Presence::LIVE_IN.union(Presence::LIVE_AT_END);
        splits.iter().for_each(|split| self.splits_into.push(split.edge.to, split.block));
        self.splits_into.seal(function.block_bound());
        for variable in self.variables.values_mut() {
            for &(block, presence) in &variable.blocks {
                if presence.contains(Presence::LIVE_IN) {
                    self.added.extend(self.splits_into.of(block));
                }
            }
            // The new blocks have the highest handles.
            self.added.sort_unstable();
            variable
                .blocks
                .extend(self.added.drain(..).map(|new| (new, CROSSES | Presence::LIVE_OUT)));
        }
        crate::cfg::for_each_phi_input(function, splits, |reg, split| {
            if !Fault::SplitForgetsPhiInput.is_on() {
                self.variables[reg].add(split.block, CROSSES);
                self.variables[reg].add(split.edge.from, Presence::LIVE_OUT);
            }
        });
    }
}

/// Makes the kill and dead flags of one register exact, and visits the instructions that kill it.
pub(super) fn set_flags(function: &mut Function, life: &Life<'_>, mut killed_by: impl FnMut(Inst)) {
    life.for_each_span(|Span { defs, uses, outlives, .. }| {
        let is_read = |action| matches!(action, Action::Read | Action::Keep);
        let last = uses.last().filter(|last| !outlives && is_read(last.action()));
        let killer = last.map(|last| last.inst);
        killer.into_iter().for_each(&mut killed_by);
        for read in uses.iter().filter(|read| read.action() == Action::Read) {
            let flags = &mut function.operands_mut(read.inst)[read.operand as usize].flags;
            flags.set(OperandFlags::KILL, killer == Some(read.inst));
        }
        for def in defs {
            let flags = &mut function.operands_mut(def.inst)[def.operand as usize].flags;
            flags.set(OperandFlags::DEAD, !outlives && uses.is_empty());
        }
    });
}

/// Drops the kill and dead flags of the virtual registers, before edits that could make them wrong.
pub fn forget_liveness_flags(function: &mut Function) {
    for operand in function.operand_pool_mut() {
        if !operand.flags.is_empty() && operand.vreg().is_some() {
            *operand = operand.without_liveness();
        }
    }
}
