//! `two-address`: makes each tied input name the register of its def.
//!
//! A copy always does it. Before that, the instruction is commuted if the copy is then likelier to
//! be coalesced, or turned into a form with no tie if the copy would have to stay.

mod sink;
mod ties;

pub(crate) use ties::{Tie, bare, starts_register, tie_by_copy};

use crate::partition::Partition;
use crate::passes::regalloc::machine::Facts;
use crate::stats::counters;
use crate::table::Table;
use crate::{Env, Fault, Pass, Transform, Unsupported};
use phizz_ir::{EntityRef, Function, Inst, Opcode, Operand, OperandFlags, Properties, VReg};

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::PHI_FREE,
    refuses: Properties::ALLOCATED,
    clears: Properties::SSA,
    counters: &[Count::NAMES],
    ..Pass::of::<TwoAddress>("two-address", "Make tied operands name one register")
};

counters! {
    enum Count {
        CopiedInput,
        CopiedResult,
        SavedOtherInput,
        CommutedToDyingInput,
        CommutedToCloseCycle,
        ThreeAddress,
        SunkBelowKill,
        TooLive,
    }
}

#[derive(Default)]
struct TwoAddress {
    tied: Vec<Inst>,
    /// The instructions that may come to compute one register from another and do nothing else.
    updates: Vec<Inst>,
    /// Whether it matters where each register dies.
    is_asked_about: Table<VReg, bool>,
    /// The registers that copies and ties connect, which coalescing will try to join.
    webs: Partition,
}

impl Transform for TwoAddress {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        self.tied.clear();
        let has_tie = |&inst: &Inst| Tie::first_unmet(function, inst, 0).is_some();
        self.tied.extend(function.all_insts().filter(has_tie));

        let facts = Facts::of(function);
        if env.options.reshape_ties && facts.can_reshape() {
            self.reshape_all(function, env, facts);
        }
        self.tied.iter().try_for_each(|&inst| copy_inputs(function, env, inst))
    }
}

impl TwoAddress {
    fn reshape_all(&mut self, function: &mut Function, env: &mut Env<'_>, facts: Facts) {
        self.survey(function);
        if env.analyses.require_flags_of(function, |reg| self.is_asked_about[reg]).is_err() {
            return env.count(Count::TooLive);
        }
        // Backwards, so that a chain of results knows where it is going.
        for index in (0..self.tied.len()).rev() {
            self.reshape(function, env, facts, self.tied[index]);
        }
        self.sink_updates(function, env);
    }

    /// Connects the copies, and lists the updates and the registers whose kills matter.
    fn survey(&mut self, function: &Function) {
        self.webs.reset(function.vregs().len());
        self.is_asked_about.reset(function.vregs().len(), false);
        self.updates.clear();
        let mut tied = 0;
        for inst in function.all_insts() {
            let (defs, inputs) = function.defs_and_inputs(inst);
            if self.tied.get(tied) == Some(&inst) {
                tied += 1;
                let swappable = inputs.iter().take(2).filter_map(|input| input.vreg());
                swappable.for_each(|reg| self.is_asked_about[reg] = true);
            } else if function.opcode(inst) == Opcode::Copy {
                self.connect(defs[0], inputs[0]);
                continue;
            } else if let Some((_, source)) = sink::update(function, inst) {
                self.is_asked_about[source.vreg().expect("it is virtual")] = true;
            } else {
                continue;
            }
            self.updates.push(inst);
        }
    }

    fn connect(&mut self, a: Operand, b: Operand) {
        if let Some((a, b)) = a.vreg().zip(b.vreg()) {
            self.webs.join(a.index(), b.index());
        }
    }

    /// Commutes `inst` or unties it, where that saves a copy.
    fn reshape(&mut self, function: &mut Function, env: &mut Env<'_>, facts: Facts, inst: Inst) {
        let Some(Tie { def, input: 0 }) = Tie::first_unmet(function, inst, 0) else { return };
        let (result, inputs) = (function.defs(inst)[def], function.inputs(inst));
        let reason = inputs.get(1).and_then(|&second| self.why_commute(result, inputs[0], second));
        if let Some(reason) = reason
            && facts.commute(function, inst)
        {
            env.count(reason);
        }
        let tied = function.inputs(inst)[0];
        if dies(tied) {
            self.connect(result, tied);
        } else if facts.to_three_address(function, inst) {
            env.count(Count::ThreeAddress);
        }
    }

    /// Moves each update whose result goes back to where its input came from.
    fn sink_updates(&mut self, function: &mut Function, env: &mut Env<'_>) {
        self.updates.retain(|&inst| sink::update_of_live_value(function, inst).is_some());
        for inst in self.updates.drain(..) {
            if let Some((result, source)) = sink::update_of_live_value(function, inst)
                && self.webs.leader(result.index()) == self.webs.leader(source.index())
                && sink::sink_below_kill(function, inst, result, source)
            {
                env.count(Count::SunkBelowKill);
            }
        }
    }

    fn why_commute(&mut self, result: Operand, tied: Operand, other: Operand) -> Option<Count> {
        if other.vreg().is_none() || !dies(other) {
            return None;
        }
        if !dies(tied) {
            return Some(Count::CommutedToDyingInput);
        }
        // Round a loop, the result goes back to where one of the inputs came from.
        let [goal, tied, other] = [result, tied, other]
            .map(|operand| operand.vreg().map(|reg| self.webs.leader(reg.index())));
        (other == goal && tied != goal).then_some(Count::CommutedToCloseCycle)
    }
}

fn dies(input: Operand) -> bool {
    input.flags.intersects(OperandFlags::KILL | OperandFlags::UNDEF)
}

fn copy_inputs(function: &mut Function, env: &mut Env<'_>, inst: Inst) -> Result<(), Unsupported> {
    let mut next_input = 0;
    while let Some(tie) = Tie::first_unmet(function, inst, next_input) {
        next_input = tie.input + 1;
        if Fault::TieOmitsCopy.is_on() && overwrite_source(function, inst, tie) {
            continue;
        }
        let copies = tie_by_copy(function, inst, tie).ok_or_else(|| {
            Unsupported("a tie between two types of which the narrower is not an integer".into())
        })?;
        env.stats.add(Count::CopiedInput, copies.input.into());
        env.stats.add(Count::CopiedResult, copies.result.into());
        env.stats.add(Count::SavedOtherInput, copies.other_input.into());
    }
    Ok(())
}

/// The injected mistake of computing in the source's register, though it may still be needed.
fn overwrite_source(function: &mut Function, inst: Inst, tie: Tie) -> bool {
    let (def, input) = (function.defs(inst)[tie.def], function.inputs(inst)[tie.input]);
    let is_plain = input.vreg().is_some()
        && function.type_of(def) == function.type_of(input)
        && input.part.is_none()
        && !function.is_terminator(inst);
    if is_plain {
        function.defs_mut(inst)[tie.def] = Operand { kind: input.kind, ..def.without_liveness() };
        function.insert(function.after(inst), Opcode::Copy, &[bare(def)], &[bare(input)]);
    }
    is_plain
}
