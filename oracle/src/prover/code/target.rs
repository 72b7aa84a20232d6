//! Running the instructions whose meaning the IR does not fix: target, opaque and inline assembly.

use super::execute::{Decision, Executor, Exit};
use crate::prover::Obstacle;
use crate::prover::claim::Claim;
use crate::prover::terms::{Kind, Term};
use phizz_ir::target::{Flow, Step};
use phizz_ir::{Align, Constraint, Effects, EntityRef, Inst, OpaqueInfo, TargetOp, Width};
use smallvec::SmallVec;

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
        for (ty, step) in meaning.steps.values() {
            let width = ty.width();
            let value = match step {
                Step::Input(index) => {
                    let input = self.read(inputs[*index])?;
                    self.terms.whole(input)
                }
                Step::Bits(bits) => self.terms.constant(width, *bits),
                Step::Undefined => self.terms.undefined(width),
                Step::Load(address) => self.load(values[address.index()], width, Align::BYTE)?,
                Step::TrapIf(condition) => {
                    self.trap_if(values[condition.index()])?;
                    self.terms.constant(width, 0)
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
            self.store(values[stored.address.index()], value, Align::BYTE)?;
        }
        self.clobber(inputs);
        for (&def, result) in defs.iter().zip(&meaning.results) {
            let value = self.public(values[result.index()])?;
            self.write(def, value);
        }
        let mut targets = self.function.targets(inst).map(Exit::To);
        Ok(match meaning.flow {
            Flow::Next | Flow::Jump => None,
            Flow::Branch(taken) => {
                let (taken, to) = (self.public(values[taken.index()])?, targets.next());
                to.map(|to| Decision::on_bit(self.terms, taken, Exit::Onward, to))
            }
            Flow::Table(index) => {
                Some(Decision::table(self.public(values[index.index()])?, targets))
            }
        })
    }

    /// The address of a private slot may only be accessed.
    fn public(&self, term: Term) -> Result<Term, Obstacle> {
        if self.terms.facts(term).private { Err(Obstacle::Slots) } else { Ok(term) }
    }

    fn trap_if(&mut self, condition: Term) -> Result<(), Obstacle> {
        let condition = self.public(condition)?;
        if self.terms.known(condition) == Some(0) {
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
        let name = self.terms.name(&info.name);
        let mut list =
            if info.effects.contains(Effects::READS) { self.log.world } else { Term::NONE };
        for &input in inputs.iter().filter(|input| input.is_value()) {
            let value = self.read(input)?;
            list = self.terms.append(list, value);
        }
        self.clobber(inputs);
        for (index, &def) in (0..).zip(defs) {
            let result = self.terms.make(Kind::Opaque(name, index), self.width_of(def), &[list]);
            self.write(def, result);
        }
        if self.function.targets(inst).next().is_none() {
            return Ok(None);
        }
        let ways = self.opaque_exits(inst);
        let choice = self.terms.make(Kind::Choice(name, ways.len() as u32), CHOICE, &[list]);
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
                    None => self.terms.undefined(self.width_of(output)),
                },
            );
        }
        self.clobber(inputs);
        outputs.iter().zip(values).for_each(|(&output, value)| self.write(output, value));
        Ok(())
    }
}
