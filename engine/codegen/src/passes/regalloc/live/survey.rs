//! The first liveness of a function: one walk counts the mentions, and a second lists them.

use super::{BlockFacts, Live, Mention, Register};
use crate::analysis::{Frequencies, LiveBudget, TooLive};
use crate::passes::regalloc::machine::Facts;
use phizz_ir::{Function, Inst, OperandFlags, OperandKind};
use std::ops::Range;

impl Live {
    /// Starts on a function whose blocks are all reachable, or hold no virtual register.
    pub fn compute(
        &mut self,
        function: &Function,
        frequencies: &Frequencies,
        index_gap: u32,
        mut budget: LiveBudget,
    ) -> Result<(), TooLive> {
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
                budget.spend(self.rebuild(function, reg))?;
            }
        }
        Ok(())
    }

    fn survey_blocks(&mut self, function: &Function, frequencies: &Frequencies) {
        self.blocks.reset(function.block_bound(), BlockFacts::default());
        for block in function.blocks() {
            let frequency = frequencies.block(block).relative();
            let mut facts = BlockFacts { frequency, ..BlockFacts::default() };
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
}
