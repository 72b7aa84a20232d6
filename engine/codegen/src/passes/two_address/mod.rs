//! `two-address`: makes each tied input name the register of its def.
//!
//! A copy always does it. Before that, the instruction is commuted if the copy is then likelier to
//! be coalesced, or turned into a form with no tie if the copy would have to stay.

mod ties;

pub(crate) use ties::{Tie, bare, starts_register, tie_by_copy};

use crate::analysis::AnalysisSet;
use crate::passes::regalloc::machine::Facts;
use crate::stats::counters;
use crate::table::Table;
use crate::{Env, Fault, Pass, Transform, Unsupported};
use phizz_ir::{Function, Inst, Opcode, Operand, OperandFlags, Properties, VReg};

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::PHI_FREE,
    refuses: Properties::ALLOCATED,
    clears: Properties::SSA,
    counters: Count::names,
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
    }
}

/// The registers that whole copies connect one register to.
#[derive(Clone, Copy, Default)]
struct Neighbours {
    source: Option<VReg>,
    destination: Option<VReg>,
}

#[derive(Default)]
struct TwoAddress {
    tied: Vec<Inst>,
    neighbours: Table<VReg, Neighbours>,
}

impl Transform for TwoAddress {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        self.tied.clear();
        let has_tie = |&inst: &Inst| Tie::first_unmet(function, inst, 0).is_some();
        self.tied.extend(function.all_insts().filter(has_tie));

        let facts = Facts::of(function);
        if env.options.reshape_ties && facts.can_reshape() && !self.tied.is_empty() {
            env.analyses.require(function, AnalysisSet::LIVE_VARIABLES);
            self.find_neighbours(function);
            self.tied.iter().for_each(|&inst| self.reshape(function, env, facts, inst));
        }
        self.tied.iter().try_for_each(|&inst| copy_inputs(function, env, inst))
    }
}

impl TwoAddress {
    fn find_neighbours(&mut self, function: &Function) {
        self.neighbours.reset(function.vregs().len(), Neighbours::default());
        for inst in function.all_insts().filter(|&inst| function.opcode(inst) == Opcode::Copy) {
            if let [Some(to), Some(from)] = [0, 1].map(|at| function.operands(inst)[at].vreg()) {
                self.neighbours[to].source = Some(from);
                self.neighbours[from].destination = Some(to);
            }
        }
    }

    /// Commutes `inst` or unties it, where that saves a copy.
    fn reshape(&self, function: &mut Function, env: &mut Env<'_>, facts: Facts, inst: Inst) {
        let Some(Tie { def, input: 0 }) = Tie::first_unmet(function, inst, 0) else { return };
        let (result, inputs) = (function.defs(inst)[def], function.inputs(inst));
        let reason = inputs.get(1).and_then(|&second| self.why_commute(result, inputs[0], second));
        if let Some(reason) = reason
            && facts.commute(function, inst)
        {
            return env.count(reason);
        }
        if !dies(function.inputs(inst)[0]) && facts.to_three_address(function, inst) {
            env.count(Count::ThreeAddress);
        }
    }

    fn why_commute(&self, result: Operand, tied: Operand, other: Operand) -> Option<Count> {
        if other.vreg().is_none() || !dies(other) {
            return None;
        }
        if !dies(tied) {
            return Some(Count::CommutedToDyingInput);
        }
        // Round a loop, the result goes back to where one of the inputs came from.
        let goal = self.neighbours[result.vreg()?].destination?;
        let came_from_goal = |input: Operand| {
            input.vreg().is_some_and(|reg| self.neighbours[reg].source == Some(goal))
        };
        (came_from_goal(other) && !came_from_goal(tied)).then_some(Count::CommutedToCloseCycle)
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
