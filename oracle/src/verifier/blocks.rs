//! The one walk over the code, and the order of things within a block.

use super::constraints::check_constraints;
use super::flow::Flow;
use super::operands::Operands;
use super::shapes::Shape;
use super::subject::Subject;
use super::values::Values;
use super::violation::{Place, Verdict, fail, require};
use crate::analysis::leaves_by_unwinding;
use phizz_ir::{Block, Effects, Inst, Opcode};

/// How far a block has got.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Phis,
    Body,
    AfterEarlyExit,
    Terminators,
    AfterBarrier,
}

/// Checks each instruction, and gathers what the rules that span blocks need.
#[derive(Default)]
pub(super) struct Walk {
    pub operands: Operands,
    pub flow: Flow,
    pub values: Values,
    cases: Vec<u128>,
}

impl Walk {
    pub fn run(&mut self, subject: Subject<'_>) -> Verdict {
        let function = subject.function;
        let Some(entry) = function.blocks().next() else {
            fail!(Entry, Place::Function, "the function has no block");
        };
        let opens = function
            .first_inst(entry)
            .is_some_and(|first| function.opcode(first) == Opcode::Params);
        require!(opens, Entry, entry, "{} does not open with the parameters", subject.block(entry));
        self.operands.flags_seen = Default::default();
        self.flow.reset(function);
        self.values.reset(function);
        function.blocks().try_for_each(|block| self.walk_block(subject, block))?;
        function.blocks().try_for_each(|block| {
            self.flow.check_ways_in(subject, block)?;
            self.values.check_phis(subject, &self.flow, block)
        })
    }

    fn walk_block(&mut self, subject: Subject<'_>, block: Block) -> Verdict {
        let function = subject.function;
        for &reg in function.live_ins(block) {
            subject.register(reg, block.into())?;
        }
        self.flow.start_block(block);
        let mut section = Section::Phis;
        for inst in function.insts(block) {
            let opcode = function.opcode(inst);
            self.operands.check(subject, inst)?;
            Shape::new(subject, inst, &self.operands.types).check(opcode, &mut self.cases)?;
            if self.operands.constrained {
                check_constraints(subject, inst)?;
            }
            let (defs, inputs) = function.defs_and_inputs(inst);
            let leaves = !matches!(opcode, Opcode::Phi)
                && defs.len() + inputs.len() != self.operands.types.len()
                && function.targets(inst).next().is_some();
            section = next_section(subject, inst, section, leaves)?;

            match opcode {
                Opcode::Phi | Opcode::Debug(_) => {}
                Opcode::LandingPad(_) => self.flow.mark_landing_pad(),
                _ => self.values.read_inputs(inst, inputs, &self.flow),
            }
            let unwinds = leaves && leaves_by_unwinding(function, inst);
            if unwinds {
                self.leave(subject, inst, true)?;
            }
            if !defs.is_empty() {
                self.values.define(subject, inst, defs, self.flow.piece_for_def())?;
            }
            if leaves && !unwinds {
                self.leave(subject, inst, false)?;
            }
        }
        if section != Section::AfterBarrier {
            let Some(next) = function.next_block(block) else {
                fail!(
                    FallsOffEnd,
                    block,
                    "control runs off the end of {}, the last block",
                    subject.block(block)
                );
            };
            self.flow.add_exit(subject, next, block.into(), false)?;
        }
        self.flow.check_successors(subject)
    }

    fn leave(&mut self, subject: Subject<'_>, inst: Inst, unwinds: bool) -> Verdict {
        let function = subject.function;
        for target in function.targets(inst) {
            require!(
                function.has_block(target),
                DeletedTarget,
                inst,
                "{} is not in the function",
                subject.block(target)
            );
            if function.opcode(inst) == Opcode::IndirectJump {
                subject.check_address_taken(target, inst.into())?;
            }
            self.flow.add_exit(subject, target, inst.into(), unwinds)?;
        }
        Ok(())
    }
}

/// Checks that `inst` may stand in `section`, and gives the section that follows it.
#[inline(always)]
fn next_section(
    subject: Subject<'_>,
    inst: Inst,
    section: Section,
    leaves: bool,
) -> Verdict<Section> {
    let function = subject.function;
    let (name, block) = (|| subject.mnemonic(inst), || subject.block(function.block_of(inst)));
    let effects = match function.opcode(inst) {
        Opcode::Op(_) if section <= Section::AfterEarlyExit => {
            return Ok(section.max(Section::Body));
        }
        opcode @ (Opcode::Phi | Opcode::LandingPad(_)) => {
            require!(
                section == Section::Phis,
                BlockOrder,
                inst,
                "only PHIs may stand before `{}` in {}",
                name(),
                block()
            );
            return Ok(if matches!(opcode, Opcode::Phi) { Section::Phis } else { Section::Body });
        }
        Opcode::Params => {
            let is_first = function.first_inst(function.entry()) == Some(inst);
            require!(is_first, Entry, inst, "the parameters are defined again in {}", block());
            return Ok(Section::Body);
        }
        _ => function.effects(inst),
    };
    require!(
        section != Section::AfterBarrier,
        BlockOrder,
        inst,
        "`{}` stands after the barrier that ends {}",
        name(),
        block()
    );
    if effects.contains(Effects::TERMINATOR) {
        let is_barrier = effects.contains(Effects::BARRIER);
        return Ok(if is_barrier { Section::AfterBarrier } else { Section::Terminators });
    }
    require!(
        section != Section::Terminators,
        BlockOrder,
        inst,
        "`{}` stands after a terminator of {}",
        name(),
        block()
    );
    if leaves {
        require!(
            section != Section::AfterEarlyExit,
            EarlyExit,
            inst,
            "a second instruction leaves {} early",
            block()
        );
        return Ok(Section::AfterEarlyExit);
    }
    Ok(section.max(Section::Body))
}
