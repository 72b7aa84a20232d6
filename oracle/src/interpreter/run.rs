//! One run: the loop over instructions, control flow, and the operations on registers.

use super::addresses::block_address;
use super::calls::Stack;
use super::memory::Memory;
use super::registers::Operands;
use super::shortcuts::Shortcuts;
use super::trace::{Cause, Ending, EventKind, Trace};
use super::{Datum, Observer};
use phizz_ir::semantics::{self, Concrete, Value};
use phizz_ir::{Block, Function, Inst, Op, Opcode, Operand, Sense, Type, Width};
use smallvec::SmallVec;

/// What a run is for.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    /// A function in isolation, whose trace says what is allowed.
    Source,
    /// A function in isolation, to be compared with this trace.
    Target(&'a Trace),
    /// A program that is made of these functions.
    Program(&'a [Function]),
}

/// Where control goes after an instruction.
#[derive(Clone, Copy)]
pub(super) enum Next {
    /// To the one after it.
    Onward,
    /// Along an edge.
    To(Block),
    /// The frame has changed: go on as if this instruction of it had just given this edge or none.
    From(Inst, Option<Block>),
}

pub(super) type Step<T = Next> = Result<T, Ending>;

pub(super) struct Run<'a> {
    pub(super) role: Role<'a>,
    pub(super) operands: Operands<'a>,
    pub(super) memory: &'a mut Memory,
    pub(super) trace: &'a mut Trace,
    /// Values on their way: a block's PHI inputs, a call's arguments, memory being copied.
    pub(super) in_flight: &'a mut Vec<Datum>,
    /// The value of each step of the running target instruction.
    pub(super) step_values: &'a mut Vec<Datum>,
    pub(super) shortcuts: &'a mut Shortcuts,
    pub(super) stack: Stack<'a>,
    /// The running instruction.
    pub(super) inst: Inst,
    pub(super) fuel: u64,
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub(super) fn function(&self) -> &'a Function {
        self.operands.frame.function
    }

    /// Runs from just after `self.inst` to the end.
    pub(super) fn finish(
        &mut self,
        observer: &mut impl Observer,
    ) -> Step<std::convert::Infallible> {
        let mut next = Next::Onward;
        loop {
            self.inst = self.advance(next, observer)?;
            let opcode = self.function().opcode(self.inst);
            next = Next::Onward;
            if !opcode.is_debug() {
                self.burn(1)?;
                next = self.execute(opcode)?;
                observer.executed(self.inst, &self.operands, self.memory.world.last_draw.take());
            }
        }
    }

    #[inline(always)]
    pub(super) fn burn(&mut self, fuel: u64) -> Step<()> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(Ending::OutOfFuel)?;
        Ok(())
    }

    /// Follows edges and runs PHIs, up to the next other instruction.
    #[inline(always)]
    fn advance(&mut self, next: Next, observer: &mut impl Observer) -> Step<Inst> {
        let function = self.function();
        let (last, target) = match next {
            Next::Onward => (self.inst, None),
            Next::To(target) => (self.inst, Some(target)),
            Next::From(inst, target) => (inst, target),
        };
        if target.is_none()
            && let Some(inst) = function.next_inst(last)
        {
            return Ok(inst);
        }
        let (mut from, mut taken) = (function.block_of(last), target.map(|to| (last, to)));
        loop {
            let fall_through = || function.next_block(from).expect("no block falls off the end");
            let to = taken.map_or_else(fall_through, |(_, to)| to);
            let first = self.run_phis(from, to)?;
            observer.edge(from, taken.map(|(by, _)| by), to, &self.operands);
            match first {
                Some(inst) => return Ok(inst),
                None => (from, taken) = (to, None),
            }
        }
    }

    /// Runs the PHIs of `to` in parallel, and gives the instruction after them.
    #[inline]
    fn run_phis(&mut self, from: Block, to: Block) -> Step<Option<Inst>> {
        let function = self.function();
        self.in_flight.clear();
        let mut next = function.first_inst(to);
        // A block's PHIs mostly list its predecessors in one order.
        let mut guess = 0;
        while let Some(phi) = next.filter(|&inst| matches!(function.opcode(inst), Opcode::Phi)) {
            let entries = function.inputs(phi).as_chunks::<2>().0;
            let is_taken = |entry: &[Operand; 2]| entry[1].block() == Some(from);
            if !entries.get(guess).is_some_and(is_taken) {
                guess = entries.iter().position(is_taken).expect("a PHI lists every predecessor");
            }
            self.in_flight.push(self.operands.read(entries[guess][0]));
            next = function.next_inst(phi);
        }
        for (&value, phi) in self.in_flight.iter().zip(function.insts(to)) {
            self.operands.write(function.operands(phi)[0], value);
        }
        self.burn(self.in_flight.len() as u64)?;
        Ok(next)
    }

    #[inline(always)]
    fn execute(&mut self, opcode: Opcode) -> Step {
        let (defs, inputs) = self.function().defs_and_inputs(self.inst);
        match opcode {
            Opcode::Op(op) => self.operate(op, defs[0], inputs)?,
            Opcode::Copy => self.operands.write(defs[0], self.operands.read(inputs[0])),
            Opcode::ImplicitDef => {
                self.operands.write(defs[0], Datum::undefined(self.width_of(defs[0])))
            }
            Opcode::Freeze => self.freeze(defs[0], inputs[0]),
            Opcode::Assume if self.operands.read(inputs[0]) == Datum::defined(1) => {}
            Opcode::Assume => return Err(Cause::FalseAssumption.into()),
            Opcode::Trap => return Err(self.end(EventKind::Trap, &[], Ending::Trapped)),

            Opcode::Jump => return Ok(edge(inputs[0])),
            Opcode::Branch(sense) => {
                return branch(sense, self.operands.read(inputs[0]), inputs[1]);
            }
            Opcode::ShiftBranch(sense) => {
                let bits = self.operands.read(inputs[0]);
                self.operands
                    .write(defs[0], Datum { bits: bits.bits >> 1, undefined: bits.undefined >> 1 });
                return branch(sense, bits, inputs[1]);
            }
            Opcode::Switch | Opcode::JumpTable | Opcode::IndirectJump => {
                return self.dispatch(opcode, inputs);
            }
            Opcode::AsmGoto => return self.asm_goto(defs, inputs),
            Opcode::Unreachable => return Err(Cause::Unreachable.into()),

            Opcode::Call(signature) => return self.call(&self.function()[signature], defs, inputs),
            Opcode::Return => return self.leave(inputs),
            Opcode::Resume => return self.resume(inputs),
            Opcode::LandingPad(_) => self.land(defs),

            Opcode::Load(access) => self.load(access, defs[0], inputs)?,
            Opcode::Store(access) => self.store(access, inputs)?,
            Opcode::AtomicUpdate(update, access) => {
                self.atomic_update(update, access, defs[0], inputs)?
            }
            Opcode::CompareExchange(access) => self.compare_exchange(access, defs, inputs)?,
            Opcode::Fence(order) => self.event(EventKind::Fence(order), inputs)?,
            Opcode::MemCopy { volatile } => self.copy_memory(volatile, inputs)?,
            Opcode::MemSet { volatile } => self.set_memory(volatile, inputs)?,
            Opcode::Alloca(_)
            | Opcode::StackSave
            | Opcode::StackRestore
            | Opcode::LifetimeStart
            | Opcode::LifetimeEnd => {
                self.manage_stack(opcode, defs, inputs)?;
            }
            Opcode::VaStart if matches!(self.role, Role::Program(_)) => {
                return Err(Ending::Variadic);
            }
            Opcode::VaStart => self.event_that_writes(EventKind::VaStart, inputs)?,

            Opcode::Asm(effects) => self.asm(effects, defs, inputs)?,
            Opcode::Opaque(opaque) => return self.opaque(&self.function()[opaque], defs, inputs),
            Opcode::Target(op) => return self.target_instruction(op, defs, inputs),
            Opcode::Params | Opcode::Phi | Opcode::Debug(_) => {
                unreachable!("{opcode:?} is not run here")
            }
        }
        Ok(Next::Onward)
    }

    #[inline(always)]
    pub(super) fn width_of(&self, operand: Operand) -> Width {
        self.operands.type_of(operand).width()
    }

    #[inline(always)]
    fn operate(&mut self, op: Op, def: Operand, inputs: &[Operand]) -> Step<()> {
        let (ty, from) = (self.operands.type_of(def), self.operands.type_of(inputs[0]));
        let mut values = [Datum::default(); 3];
        for (value, &input) in values.iter_mut().zip(inputs) {
            *value = self.operands.read(input);
        }
        let result = apply(op, ty, from, values, inputs.len())?;
        self.operands.write(def, result);
        Ok(())
    }

    /// A source may choose any bits, so for it they stay undefined: nothing can be asked of them.
    fn freeze(&mut self, def: Operand, input: Operand) {
        let value = self.operands.read(input);
        let frozen = match self.role {
            Role::Source => value.without_poison(),
            Role::Program(_) if self.memory.rehearsal.is_some() => value.without_poison(),
            Role::Target(_) | Role::Program(_) => value
                .filled(super::world::stretch(self.memory.world.noise(self.fuel), Width::MAX).bits),
        };
        self.operands.write(def, frozen);
    }

    fn dispatch(&self, opcode: Opcode, inputs: &[Operand]) -> Step {
        let function = self.function();
        let selector = decide(self.operands.read(inputs[0]))?;
        let target = match opcode {
            Opcode::Switch => {
                let mut cases = inputs[2..].as_chunks::<2>().0.iter();
                let case = cases.find(|case| function.as_bits(case[0]) == Some(selector));
                Some(case.map_or(&inputs[1], |case| &case[1]))
            }
            Opcode::JumpTable => {
                usize::try_from(selector).ok().and_then(|index| inputs[1..].get(index))
            }
            _ => inputs[1..].iter().find(|target| {
                target
                    .block()
                    .is_some_and(|block| selector == block_address(function.symbol, block).into())
            }),
        };
        Ok(edge(*target.ok_or(Cause::NoSuchTarget)?))
    }

    fn asm_goto(&mut self, outputs: &[Operand], inputs: &[Operand]) -> Step {
        let (tested, mask) = (self.operands.read(inputs[0]), self.operands.read(inputs[1]).bits);
        let (moved, labels) = inputs[2..].split_at(outputs.len());
        let values: SmallVec<[Datum; 2]> =
            moved.iter().map(|&input| self.operands.read(input)).collect();
        self.write_all(outputs, &values);
        let taken = decide(Datum { bits: tested.bits & mask, undefined: tested.undefined & mask })?;
        Ok(if taken != 0 { edge(labels[0]) } else { Next::Onward })
    }

    pub(super) fn write_all(&mut self, defs: &[Operand], values: &[Datum]) {
        for (&def, &value) in defs.iter().zip(values) {
            self.operands.write(def, value);
        }
    }
}

/// `op` on the first `count` of `values`. Its result has the type `ty`, and its first input `from`.
#[inline(always)]
pub(super) fn apply(op: Op, ty: Type, from: Type, values: [Datum; 3], count: usize) -> Step<Datum> {
    let (result, invalid) = if values[0].undefined | values[1].undefined | values[2].undefined == 0
    {
        let computed =
            semantics::compute(&mut Concrete, op, ty, from, values.map(|value| value.bits));
        (Datum { bits: computed.bits, undefined: computed.undefined }, computed.undefined_behaviour)
    } else {
        let outcome =
            semantics::evaluate(&mut Concrete, op, ty, from, &values.map(Value::from)[..count]);
        (outcome.value.into(), outcome.undefined_behaviour)
    };
    if invalid == 0 { Ok(result) } else { Err(Cause::Division.into()) }
}

/// The bits of a value that control flow depends on.
#[inline(always)]
pub(super) fn decide(value: Datum) -> Step<u128> {
    value.known().ok_or(Cause::UndefinedCondition.into())
}

#[inline(always)]
pub(super) fn edge(target: Operand) -> Next {
    Next::To(target.block().expect("the verifier found a block here"))
}

/// A branch on the lowest bit of `value`.
#[inline(always)]
fn branch(sense: Sense, value: Datum, target: Operand) -> Step {
    let bit = decide(Datum { bits: value.bits & 1, undefined: value.undefined & 1 })?;
    Ok(if (bit == 1) == (sense == Sense::If) { edge(target) } else { Next::Onward })
}
