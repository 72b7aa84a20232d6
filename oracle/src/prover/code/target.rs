//! Running the instructions whose meaning the IR does not fix: target, opaque and inline assembly.

use super::execute::{Decision, Executor, Exit};
use super::recipes::{ALWAYS, Action, need_of_def};
use crate::prover::Obstacle;
use crate::prover::claim::Claim;
use crate::prover::terms::{Kind, Term};
use phizz_ir::target::Flow;
use phizz_ir::{Align, Constraint, Effects, EntityRef, Inst, OpaqueInfo, Operand, TargetOp, Width};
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
        let recipe = self.code.recipes.get(op);
        // Most flags are dead, and take longer to work out than the rest.
        let live = defs.iter().enumerate().filter(|it| self.dead_place(*it.1).is_none());
        let wanted = live.fold(ALWAYS, |needs, (index, _)| needs | need_of_def(index));
        let mut values: SmallVec<[Term; 32]> = SmallVec::new();
        for (action, needs) in &recipe.actions {
            let value =
                if needs & wanted == 0 { Term::NONE } else { self.act(action, inputs, &values)? };
            values.push(value);
        }
        if let Some([address, value]) = recipe.store {
            let value = self.public(values[value.index()])?;
            let value = self.share(value);
            self.store(values[address.index()], value, Align::BYTE)?;
        }
        self.clobber(inputs);
        for (&def, result) in defs.iter().zip(&recipe.results) {
            if let Some(place) = self.dead_place(def) {
                self.registers.set(place, Term::NONE);
                continue;
            }
            let value = self.public(values[result.index()])?;
            let value = self.share(value);
            self.write(def, value);
        }
        let Some(selector) = recipe.selector else { return Ok(None) };
        let selector = self.public(values[selector.index()])?;
        let mut targets = self.function.targets(inst).map(Exit::To);
        Ok(match self.function.machine().instructions[op].meaning.flow {
            Flow::Table(_) => Some(Decision::table(selector, targets)),
            _ => targets
                .next()
                .map(|to| Decision::on_bit(&self.judge.terms, selector, Exit::Onward, to)),
        })
    }

    /// One action of a recipe, after those that gave `values`.
    #[inline]
    fn act(
        &mut self,
        action: &Action,
        inputs: &[Operand],
        values: &[Term],
    ) -> Result<Term, Obstacle> {
        let value = |at: Term| values.get(at.index()).copied().unwrap_or(Term::NONE);
        match *action {
            Action::Input(index) => {
                let input = self.read(inputs[index])?;
                Ok(self.judge.terms.whole(input))
            }
            Action::Load(address, width) => self.load(value(address), width, Align::BYTE),
            Action::TrapIf(condition, width) => {
                self.trap_if(value(condition))?;
                Ok(self.judge.terms.constant(width, 0))
            }
            Action::Build(node) => {
                let inputs = [value(node.inputs[0]), value(node.inputs[1]), value(node.inputs[2])];
                match node.kind {
                    Kind::Op(op) => self.operate(op, node.width, &inputs[..op.arity()]),
                    _ => Ok(self.judge.terms.rebuild(node, inputs)),
                }
            }
        }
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
