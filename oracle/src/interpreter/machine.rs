//! Target instructions, run by the meaning that their description gives them.
//!
//! This does what `Meaning::run` does, on the interpreter's own values and with its
//! [shortcuts](super::shortcuts), since most of a campaign's instructions are these.

use super::Datum;
use super::accesses::number;
use super::run::{Next, Run, Step, apply, decide};
use super::shortcuts::{Remembered, Tail};
use super::trace::{Cause, Ending, EventKind};
use phizz_ir::target::{self, Flow, Meaning, OperandRule, StepId};
use phizz_ir::{Align, EntityRef, Operand, OperandKind, PReg, TargetOp};
use std::ops::Range;

/// How many instructions are searched for a read of the flags, before one is assumed.
const LOOKAHEAD: usize = 8;

impl Run<'_> {
    pub(super) fn target_instruction(
        &mut self,
        op: TargetOp,
        defs: &[Operand],
        inputs: &[Operand],
    ) -> Step {
        let target = self.function().target.as_ref().expect("machine code has a target");
        let (info, shortcut) = (&target.instructions[op], self.shortcuts.of(target, op));
        let meaning = &info.meaning;
        if self.step_values.len() < meaning.steps.len() {
            self.step_values.resize(meaning.steps.len(), Datum::default());
        }
        match (info.defs.last(), &meaning.results[..], shortcut.tail) {
            (Some(&OperandRule::Physical(flags, ty)), &[.., last], _)
                if last.index() >= shortcut.without_last_result && self.is_unread(flags) =>
            {
                self.run_steps(meaning, 0..shortcut.without_last_result, inputs)?;
                self.step_values[last.index()] = Datum::undefined(ty.width());
            }
            (.., Some(tail)) => self.run_or_recall(op, meaning, tail, inputs)?,
            (.., None) => self.run_steps(meaning, 0..meaning.steps.len(), inputs)?,
        }
        let value = |run: &Self, step: StepId| run.step_values[step.index()];

        if let Some(stored) = meaning.store {
            let (address, width) =
                (number(value(self, stored.address))?, meaning.type_of(stored.value).width());
            self.write_memory(address, width, Align::BYTE, value(self, stored.value))?;
        }
        self.operands.clobber(inputs);
        for (&def, &result) in defs.iter().zip(&meaning.results) {
            self.operands.write(def, value(self, result));
        }
        let index = match meaning.flow {
            Flow::Next => return Ok(Next::Onward),
            Flow::Branch(condition) if decide(value(self, condition))? == 0 => {
                return Ok(Next::Onward);
            }
            Flow::Jump | Flow::Branch(_) => 0,
            Flow::Table(index) => decide(value(self, index))?.try_into().unwrap_or(usize::MAX),
        };
        let mut targets = inputs.iter().filter_map(|input| input.block());
        Ok(Next::To(targets.nth(index).ok_or(Cause::NoSuchTarget)?))
    }

    /// Runs the steps before `tail`, and runs that only if it is not remembered.
    #[inline]
    fn run_or_recall(
        &mut self,
        op: TargetOp,
        meaning: &Meaning,
        tail: Tail,
        inputs: &[Operand],
    ) -> Step<()> {
        self.run_steps(meaning, 0..tail.start, inputs)?;
        let read = tail.reads.map(|step| self.step_values[step.index()]);
        let remembered = self.shortcuts.remembered(op, &read);
        if remembered.of == Some(op) && remembered.read == read {
            for (step, &value) in tail.gives.iter().zip(&remembered.gave) {
                self.step_values[step.index()] = value;
            }
        } else {
            self.run_steps(meaning, tail.start..meaning.steps.len(), inputs)?;
            let gave = tail.gives.map(|step| self.step_values[step.index()]);
            *self.shortcuts.remembered(op, &read) = Remembered { of: Some(op), read, gave };
        }
        Ok(())
    }

    /// Leaves the value of each of these steps in `self.step_values`.
    fn run_steps(
        &mut self,
        meaning: &Meaning,
        steps: Range<usize>,
        inputs: &[Operand],
    ) -> Step<()> {
        for index in steps {
            let (ty, ref step) = meaning.steps[StepId::new(index)];
            let value = |step: &StepId| self.step_values[step.index()];
            self.step_values[index] = match step {
                target::Step::Input(index) => self.operands.read(inputs[*index]),
                target::Step::Bits(bits) => Datum::defined(bits & ty.width().mask()),
                target::Step::Undefined => Datum::undefined(ty.width()),
                target::Step::Op(op, steps) => {
                    let value = |index: usize| steps.get(index).map_or(Datum::default(), value);
                    let values = [value(0), value(1), value(2)];
                    apply(*op, ty, meaning.type_of(steps[0]), values, steps.len())?
                }
                target::Step::Load(address) => {
                    self.read_memory(number(value(address))?, ty.width(), Align::BYTE)?
                }
                target::Step::TrapIf(condition) if decide(value(condition))? == 0 => {
                    Datum::default()
                }
                target::Step::TrapIf(_) => {
                    return Err(self.end(EventKind::Trap, &[], Ending::Trapped));
                }
            };
        }
        Ok(())
    }

    /// Whether what the running instruction writes to `reg` is surely never read. The verifier has
    /// seen to it that a register which is not reserved only enters a block as a live-in.
    #[inline]
    fn is_unread(&self, reg: PReg) -> bool {
        let function = self.function();
        let registers = &function.machine().registers;
        let root = registers[reg].root;
        let overlaps = |other: PReg| registers[other].root == root;
        let stays_in_block = || {
            let successors = function.successors(function.block_of(self.inst));
            let mut live_ins = successors.iter().flat_map(|&block| function.live_ins(block));
            successors.len() <= LOOKAHEAD && !live_ins.any(|&live| overlaps(live))
        };
        if registers[reg].reserved {
            return false;
        }
        let (mut inst, mut may_leave) = (self.inst, function.targets(self.inst).next().is_some());
        for _ in 0..LOOKAHEAD {
            let Some(next) = function.next_inst(inst) else { return stays_in_block() };
            let (defs, inputs) = function.defs_and_inputs(next);
            for input in inputs {
                match input.kind {
                    OperandKind::Physical(read, _) if overlaps(read) => return false,
                    OperandKind::Block(_) => may_leave = true,
                    _ => {}
                }
            }
            if defs.last().and_then(|def| def.preg()) == Some(reg) {
                return !may_leave || stays_in_block();
            }
            inst = next;
        }
        false
    }
}
