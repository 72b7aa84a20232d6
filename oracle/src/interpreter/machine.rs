//! Target instructions, run by the meaning that their description gives them.
//!
//! This does what `Meaning::run` does, on the interpreter's own values, since most of a
//! campaign's instructions are these. Most of their steps compute flags that nothing reads.

use super::Datum;
use super::accesses::number;
use super::run::{Next, Run, Step, apply, decide};
use super::trace::{Cause, Ending, EventKind};
use phizz_ir::target::{self, Flow, Meaning, StepId};
use phizz_ir::{Align, EntityRef, Operand, PReg, TargetOp};

/// How many instructions are searched for a read of the flags, before one is assumed.
const LOOKAHEAD: usize = 8;

/// Whether running `step` matters only for its value.
fn is_pure(step: &target::Step) -> bool {
    match step {
        target::Step::Load(_) | target::Step::TrapIf(_) => false,
        target::Step::Op(op, _) => !op.is_division(),
        _ => true,
    }
}

impl Run<'_> {
    pub(super) fn target_instruction(
        &mut self,
        op: TargetOp,
        defs: &[Operand],
        inputs: &[Operand],
    ) -> Step {
        let info = &self.function().machine().instructions[op];
        let meaning = &info.meaning;
        let count = match info.defs.last() {
            Some(&target::OperandRule::Physical(flags, _)) if self.is_unread(flags) => {
                steps_without_last_result(meaning)
            }
            _ => meaning.steps.len(),
        };
        self.run_steps(meaning, count, inputs)?;
        let value = |run: &Self, step: StepId| match run.in_flight.get(step.index()) {
            Some(&value) => value,
            None => Datum::undefined(meaning.type_of(step).width()),
        };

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
        Ok(Next::To(self.function().targets(self.inst).nth(index).ok_or(Cause::NoSuchTarget)?))
    }

    /// Leaves the value of each of the first `count` steps in `self.in_flight`.
    fn run_steps(&mut self, meaning: &Meaning, count: usize, inputs: &[Operand]) -> Step<()> {
        self.in_flight.clear();
        for &(ty, ref step) in meaning.steps.values().take(count) {
            let value = match *step {
                target::Step::Input(index) => self.operands.read(inputs[index]),
                target::Step::Bits(bits) => Datum::defined(bits & ty.width().mask()),
                target::Step::Undefined => Datum::undefined(ty.width()),
                target::Step::Op(op, ref steps) => {
                    let value = |index: usize| {
                        steps
                            .get(index)
                            .map_or(Datum::default(), |step| self.in_flight[step.index()])
                    };
                    apply(
                        op,
                        ty,
                        meaning.type_of(steps[0]),
                        [value(0), value(1), value(2)],
                        steps.len(),
                    )?
                }
                target::Step::Load(address) => self.read_memory(
                    number(self.in_flight[address.index()])?,
                    ty.width(),
                    Align::BYTE,
                )?,
                target::Step::TrapIf(condition)
                    if decide(self.in_flight[condition.index()])? == 0 =>
                {
                    Datum::default()
                }
                target::Step::TrapIf(_) => {
                    return Err(self.end(EventKind::Trap, &[], Ending::Trapped));
                }
            };
            self.in_flight.push(value);
        }
        Ok(())
    }

    /// Whether what the running instruction writes to `reg` is surely never read. The verifier has
    /// seen to it that a register which is not reserved only enters a block as a live-in.
    fn is_unread(&self, reg: PReg) -> bool {
        let function = self.function();
        let registers = &function.machine().registers;
        let overlaps = |other: PReg| registers[other].root == registers[reg].root;
        let mut inst = self.inst;
        let successors = function.successors(function.block_of(inst));
        if registers[reg].reserved
            || successors.len() > LOOKAHEAD
            || successors
                .iter()
                .flat_map(|&block| function.live_ins(block))
                .any(|&live| overlaps(live))
        {
            return false;
        }
        for _ in 0..LOOKAHEAD {
            let Some(next) = function.next_inst(inst) else { return true };
            let (defs, inputs) = function.defs_and_inputs(next);
            if inputs.iter().filter_map(|input| input.preg()).any(overlaps) {
                return false;
            } else if defs.last().and_then(|def| def.preg()) == Some(reg) {
                return true;
            }
            inst = next;
        }
        false
    }
}

/// How many of the first steps it takes to do all but give the last result.
fn steps_without_last_result(meaning: &Meaning) -> usize {
    let decided = match meaning.flow {
        Flow::Branch(step) | Flow::Table(step) => Some(step),
        Flow::Next | Flow::Jump => None,
    };
    let stored = meaning.store.into_iter().flat_map(|stored| [stored.address, stored.value]);
    let needed = meaning.results.iter().rev().skip(1).copied().chain(stored).chain(decided);
    let count = needed.map(|step| step.index() + 1).max().unwrap_or(0);
    let rest = meaning.steps.values().skip(count);
    count
        + rest
            .enumerate()
            .filter(|(_, (_, step))| !is_pure(step))
            .map(|(index, _)| index + 1)
            .max()
            .unwrap_or(0)
}
