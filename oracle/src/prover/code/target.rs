//! Running the instructions whose meaning the IR does not fix: target, opaque and inline assembly.

use super::execute::{Decision, Executor, Exit};
use crate::prover::Obstacle;
use crate::prover::claim::Claim;
use crate::prover::terms::{Kind, Term};
use phizz_ir::target::{Flow, Meaning, Step};
use phizz_ir::{Align, Constraint, Effects, EntityRef, Inst, OpaqueInfo, Operand, TargetOp, Width};
use smallvec::{SmallVec, smallvec};

/// The width of the index of the way that an opaque instruction goes.
const CHOICE: Width = Width::of(32);

impl Executor<'_> {
    /// Runs a target instruction, and gives the term that says where it goes, if any does.
    pub(super) fn target_instruction(
        &mut self,
        inst: Inst,
        op: TargetOp,
    ) -> Result<Option<Decision>, Obstacle> {
        let (defs, inputs) = self.function.defs_and_inputs(inst);
        let meaning = &self.function.machine().instructions[op].meaning;
        let mut values: SmallVec<[Term; 64]> = SmallVec::new();
        let needed = self.needed_steps(meaning, defs);
        for ((ty, step), is_needed) in meaning.steps.values().zip(needed) {
            let width = ty.width();
            let value = match step {
                _ if !is_needed => Term::NONE,
                Step::Input(index) => {
                    let input = self.read(inputs[*index])?;
                    self.judge.terms.whole(input)
                }
                Step::Bits(bits) => self.judge.terms.constant(width, *bits),
                Step::Undefined => self.judge.terms.undefined(width),
                Step::Load(address) => self.load(values[address.index()], width, Align::BYTE)?,
                Step::TrapIf(condition) => {
                    self.trap_if(values[condition.index()])?;
                    self.judge.terms.constant(width, 0)
                }
                Step::Op(op, steps) => {
                    let inputs: SmallVec<[Term; 3]> =
                        steps.iter().map(|step| values[step.index()]).collect();
                    self.operate(*op, width, &inputs)?
                }
            };
            values.push(value);
        }
        if let Some(stored) = meaning.store {
            let value = self.public(values[stored.value.index()])?;
            let value = self.share(value);
            self.store(values[stored.address.index()], value, Align::BYTE)?;
        }
        self.clobber(inputs);
        for (&def, result) in defs.iter().zip(&meaning.results) {
            if let Some(place) = self.dead_place(def) {
                self.registers.set(place, Term::NONE);
                continue;
            }
            let value = self.public(values[result.index()])?;
            let value = self.share(value);
            self.write(def, value);
        }
        let mut targets = self.function.targets(inst).map(Exit::To);
        Ok(match meaning.flow {
            Flow::Next | Flow::Jump => None,
            Flow::Branch(taken) => {
                let (taken, to) = (self.public(values[taken.index()])?, targets.next());
                to.map(|to| Decision::on_bit(&self.judge.terms, taken, Exit::Onward, to))
            }
            Flow::Table(index) => {
                Some(Decision::table(self.public(values[index.index()])?, targets))
            }
        })
    }

    /// Most flags are dead, and take longer to work out than the rest.
    fn needed_steps(&self, meaning: &Meaning, defs: &[Operand]) -> SmallVec<[bool; 64]> {
        let mut needed = smallvec![false; meaning.steps.len()];
        let live = defs.iter().zip(&meaning.results).filter(|it| self.dead_place(*it.0).is_none());
        let stored = meaning.store.into_iter().flat_map(|it| [it.address, it.value]);
        let decides = if let Flow::Branch(step) | Flow::Table(step) = meaning.flow {
            Some(step)
        } else {
            None
        };
        live.map(|it| *it.1)
            .chain(stored)
            .chain(decides)
            .for_each(|step| needed[step.index()] = true);
        for (id, (_, step)) in meaning.steps.iter().rev() {
            let (has_effect, inputs) = match step {
                Step::Op(op, inputs) => (op.is_division(), &inputs[..]),
                Step::Load(input) | Step::TrapIf(input) => (true, std::slice::from_ref(input)),
                Step::Input(_) | Step::Bits(_) | Step::Undefined => continue,
            };
            if has_effect || needed[id.index()] {
                inputs.iter().chain([&id]).for_each(|step| needed[step.index()] = true);
            }
        }
        needed
    }

    /// The address of a private slot may only be accessed.
    fn public(&self, term: Term) -> Result<Term, Obstacle> {
        if self.judge.terms.facts(term).private { Err(Obstacle::Slots) } else { Ok(term) }
    }

    fn trap_if(&mut self, condition: Term) -> Result<(), Obstacle> {
        let condition = self.public(condition)?;
        if self.judge.terms.known(condition) == Some(0) {
            return Ok(());
        } else if self.rules.traps {
            self.log.traps.push((condition, self.log.world));
        } else {
            self.log.claim(Claim::Zero(condition));
        }
        Ok(())
    }

    /// Runs an opaque instruction that is not an event.
    pub(super) fn opaque(
        &mut self,
        inst: Inst,
        info: &OpaqueInfo,
    ) -> Result<Option<Decision>, Obstacle> {
        let (defs, inputs) = self.function.defs_and_inputs(inst);
        let name = self.judge.terms.name(&info.name);
        let mut list =
            if info.effects.contains(Effects::READS) { self.log.world } else { Term::NONE };
        for &input in inputs.iter().filter(|input| input.is_value()) {
            let value = self.read(input)?;
            list = self.judge.terms.append(list, value);
        }
        self.clobber(inputs);
        for (index, &def) in (0..).zip(defs) {
            let result =
                self.judge.terms.make(Kind::Opaque(name, index), self.width_of(def), &[list]);
            self.write(def, result);
        }
        if self.function.targets(inst).next().is_none() {
            return Ok(None);
        }
        let ways = self.opaque_exits(inst);
        let choice = self.judge.terms.make(Kind::Choice(name, ways.len() as u32), CHOICE, &[list]);
        let (&last, others) = ways.split_last().expect("it has a target");
        Ok(Some(Decision {
            otherwise: Some(last),
            ..Decision::table(choice, others.iter().copied())
        }))
    }

    /// The ways on from an opaque instruction, in the order in which it chooses among them.
    pub fn opaque_exits(&self, inst: Inst) -> SmallVec<[Exit; 2]> {
        let goes_on = !self.function.effects(inst).contains(Effects::BARRIER);
        self.function.targets(inst).map(Exit::To).chain(goes_on.then_some(Exit::Onward)).collect()
    }

    /// Gives each output of inline assembly the input that is tied to it.
    pub fn asm(&mut self, inst: Inst) -> Result<(), Obstacle> {
        let (outputs, inputs) = self.function.defs_and_inputs(inst);
        let mut values: SmallVec<[Term; 4]> = SmallVec::new();
        for (index, &output) in (0..=u8::MAX).zip(outputs) {
            values.push(
                match inputs.iter().find(|input| input.constraint == Constraint::Tied(index)) {
                    Some(&tied) => self.read(tied)?,
                    None => self.judge.terms.undefined(self.width_of(output)),
                },
            );
        }
        self.clobber(inputs);
        outputs.iter().zip(values).for_each(|(&output, value)| self.write(output, value));
        Ok(())
    }
}
