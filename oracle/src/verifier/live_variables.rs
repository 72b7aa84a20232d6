//! Kill and dead flags on virtual registers, and the claimed live variables.

use super::LiveVariableClaims;
use super::subject::Subject;
use super::violation::{Place, Verdict, fail, require};
use crate::analysis::{End, Lists, Span, Start, refill};
use phizz_ir::{Block, EntityRef, Inst, Opcode, OperandFlags, VReg};

#[derive(Default)]
pub(super) struct LiveVariables {
    /// The values that end at each instruction, with the flag that says so.
    endings: Lists<Inst, (VReg, OperandFlags)>,
    /// The flags that are due on each register, at the instruction in hand.
    due: Vec<OperandFlags>,
    through: Comparison<Block>,
    kills: Comparison<Inst>,
}

impl LiveVariables {
    pub fn check(
        &mut self,
        subject: Subject<'_>,
        spans: &[Span],
        claims: Option<&LiveVariableClaims>,
    ) -> Verdict {
        let function = subject.function;
        self.endings.reset(function.inst_bound());
        refill(&mut self.due, function.vregs().len(), OperandFlags::empty());
        for span in spans {
            match (span.start, span.end) {
                (_, End::Killed(inst)) => {
                    self.endings.push_front(inst, (span.reg, OperandFlags::KILL))
                }
                (Start::Def(inst), End::Dead) => {
                    self.endings.push_front(inst, (span.reg, OperandFlags::DEAD))
                }
                _ => {}
            }
        }
        for block in function.blocks() {
            function
                .insts(block)
                .try_for_each(|inst| self.check_flags(subject, inst, claims.is_some()))?;
        }
        claims.map_or(Ok(()), |claims| self.check_claims(subject, spans, claims))
    }

    fn check_flags(&mut self, subject: Subject<'_>, inst: Inst, exact: bool) -> Verdict {
        self.endings.iter(inst).for_each(|(reg, flag)| self.due[reg.index()] |= flag);
        let (defs, inputs) = subject.function.defs_and_inputs(inst);
        for def in defs {
            let Some(reg) = def.vreg() else { continue };
            let [has, due] =
                [def.flags, self.due[reg.index()]].map(|flags| flags.contains(OperandFlags::DEAD));
            require!(
                due || !has,
                DeadFlag,
                inst,
                "{} is marked dead, but is live afterwards",
                subject.vreg(reg)
            );
            require!(
                has || !due || !exact,
                DeadFlag,
                inst,
                "{} is dead, but is not marked so",
                subject.vreg(reg)
            );
        }
        if subject.function.opcode(inst) != Opcode::Phi {
            for input in inputs.iter().filter(|input| !input.is_undef()) {
                let Some(reg) = input.vreg() else { continue };
                let [has, due] = [input.flags, self.due[reg.index()]]
                    .map(|flags| flags.contains(OperandFlags::KILL));
                require!(
                    due || !has,
                    KillFlag,
                    inst,
                    "{} is killed, but is live afterwards",
                    subject.vreg(reg)
                );
                require!(
                    has || !due || !exact,
                    KillFlag,
                    inst,
                    "{} is read for the last time, but has no kill flag",
                    subject.vreg(reg)
                );
            }
        }
        self.endings.iter(inst).for_each(|(reg, _)| self.due[reg.index()] = OperandFlags::empty());
        Ok(())
    }

    fn check_claims(
        &mut self,
        subject: Subject<'_>,
        spans: &[Span],
        claims: &LiveVariableClaims,
    ) -> Verdict {
        let function = subject.function;
        let is_through = |span: &&Span| (span.start, span.end) == (Start::LiveIn, End::Outlives);
        let through = spans.iter().filter(is_through).map(|span| (span.reg, span.block));
        if let Some(((reg, block), mistake)) = self.through.first_mistake(through, &claims.through)
        {
            let place = if function.has_block(block) { block.into() } else { Place::Function };
            fail!(
                LiveVariables,
                place,
                "that {} is live through {} {mistake}",
                subject.vreg(reg),
                subject.block(block)
            );
        }
        let kills = spans.iter().filter_map(|span| match span.end {
            End::Killed(inst) => Some((span.reg, inst)),
            _ => None,
        });
        if let Some(((reg, inst), mistake)) = self.kills.first_mistake(kills, &claims.kills) {
            fail!(
                LiveVariables,
                subject.place_of(inst),
                "that {} is killed by {} {mistake}",
                subject.vreg(reg),
                subject.inst(inst)
            );
        }
        Ok(())
    }
}

#[derive(Clone, Copy, strum::Display)]
enum Mistake {
    #[strum(to_string = "is true, but not claimed")]
    Missing,
    #[strum(to_string = "is claimed, but not true")]
    Wrong,
    #[strum(to_string = "is claimed twice")]
    Repeated,
}

/// Compares two sets of facts about registers.
struct Comparison<T> {
    real: Vec<(VReg, T)>,
    claimed: Vec<(VReg, T)>,
}

impl<T> Default for Comparison<T> {
    fn default() -> Self {
        Self { real: Vec::new(), claimed: Vec::new() }
    }
}

impl<T: EntityRef + Ord> Comparison<T> {
    fn first_mistake(
        &mut self,
        real: impl Iterator<Item = (VReg, T)>,
        claimed: &[(VReg, T)],
    ) -> Option<((VReg, T), Mistake)> {
        self.real.clear();
        self.real.extend(real);
        claimed.clone_into(&mut self.claimed);
        for facts in [&mut self.real, &mut self.claimed] {
            facts.sort_unstable_by_key(|&(reg, at)| {
                u64::from(reg.as_u32()) << 32 | at.index() as u64
            });
        }
        let agreed = self
            .real
            .iter()
            .zip(&self.claimed)
            .take_while(|(real, claimed)| real == claimed)
            .count();
        match (self.real.get(agreed), self.claimed.get(agreed)) {
            (Some(real), claimed) if claimed.is_none_or(|claimed| real < claimed) => {
                Some((*real, Mistake::Missing))
            }
            (_, Some(claimed)) if self.real[..agreed].last() == Some(claimed) => {
                Some((*claimed, Mistake::Repeated))
            }
            (_, claimed) => Some((*claimed?, Mistake::Wrong)),
        }
    }
}
