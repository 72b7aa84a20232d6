//! What a target instruction computes, in terms of generic operations.

use crate::semantics::{Domain, Value, evaluate};
use crate::{Op, Type};
use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;
use std::sync::{Arc, LazyLock};

/// One step of a [`Meaning`], and the value that it gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct StepId(u32);
cranelift_entity::entity_impl!(StepId, "step");

/// How one intermediate value comes about.
#[derive(Clone, Debug)]
pub enum Step {
    /// The input with this index.
    Input(usize),
    /// A constant.
    Bits(u128),
    /// Undefined bits, as in a flag that the manual leaves unspecified.
    Undefined,
    /// An operation on earlier steps.
    Op(Op, SmallVec<[StepId; 3]>),
    /// Memory at the address that an earlier step gives.
    Load(StepId),
    /// Traps if an earlier step gives 1, and otherwise gives 0.
    TrapIf(StepId),
}

/// Where control goes after a target instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    /// On to the next instruction.
    #[default]
    Next,
    /// To its block.
    Jump,
    /// To its block if the step gives 1.
    Branch(StepId),
    /// To the one of its blocks that the step gives the index of.
    Table(StepId),
}

/// A write to memory, which happens after every step.
#[derive(Clone, Copy, Debug)]
pub struct Stored {
    /// Where.
    pub address: StepId,
    /// What.
    pub value: StepId,
}

/// A straight line of steps, and what the instruction does with their values.
#[derive(Clone, Debug, Default)]
pub struct Meaning {
    /// The steps with their types, each after those that it reads.
    pub steps: PrimaryMap<StepId, (Type, Step)>,
    /// The value of each def.
    pub results: Vec<StepId>,
    /// What it writes to memory.
    pub store: Option<Stored>,
    /// Where control goes.
    pub flow: Flow,
}

/// A [`Meaning`] that is written out when it is first read. Compiling reads hardly any, and they
/// are most of a description.
#[derive(Clone, Debug)]
pub struct LazyMeaning(Arc<LazyLock<Meaning, Describer>>);

type Describer = Box<dyn FnOnce() -> Meaning + Send>;

impl LazyMeaning {
    /// What `describe` will give.
    pub fn new(describe: impl FnOnce() -> Meaning + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(describe))))
    }
}

impl From<Meaning> for LazyMeaning {
    fn from(meaning: Meaning) -> Self {
        Self::new(|| meaning)
    }
}

impl std::ops::Deref for LazyMeaning {
    type Target = Meaning;

    #[inline]
    fn deref(&self) -> &Meaning {
        &self.0
    }
}

/// What a [`Meaning`] needs from whoever runs it: the interpreter or the prover.
pub trait Machine<D: Domain> {
    /// Why a run may stop early.
    type Stop;

    /// The arithmetic to use.
    fn domain(&mut self) -> &mut D;
    /// The instruction's input with this index.
    fn input(&mut self, index: usize) -> Value<D::Bits>;
    /// Reads memory.
    fn load(&mut self, ty: Type, address: Value<D::Bits>) -> Result<Value<D::Bits>, Self::Stop>;
    /// Traps if `condition` is 1.
    fn trap_if(&mut self, condition: Value<D::Bits>) -> Result<(), Self::Stop>;
    /// The behaviour is undefined if `condition` is 1.
    fn undefined_if(&mut self, condition: D::Bits) -> Result<(), Self::Stop>;
}

impl Meaning {
    /// Adds a step.
    pub fn step(&mut self, ty: Type, step: Step) -> StepId {
        self.steps.push((ty, step))
    }

    /// Adds a step that applies `op`, which must be well typed.
    pub fn op(&mut self, op: Op, ty: Type, inputs: &[StepId]) -> StepId {
        let types: SmallVec<[Type; 3]> = inputs.iter().map(|&input| self.type_of(input)).collect();
        assert!(op.accepts(ty, &types), "{op:?} does not give {ty} from {types:?}");
        self.step(ty, Step::Op(op, inputs.into()))
    }

    /// The type of the value that `step` gives.
    pub fn type_of(&self, step: StepId) -> Type {
        self.steps[step].0
    }

    /// Runs the steps in order, and leaves the value of each in `values`, by its index.
    pub fn run<D: Domain, M: Machine<D>>(
        &self,
        machine: &mut M,
        values: &mut Vec<Value<D::Bits>>,
    ) -> Result<(), M::Stop> {
        values.clear();
        for &(ty, ref step) in self.steps.values() {
            let value = match step {
                Step::Input(index) => machine.input(*index),
                Step::Bits(bits) => Value::constant(machine.domain(), ty.width(), *bits),
                Step::Undefined => Value::undefined(machine.domain(), ty.width()),
                Step::Load(address) => machine.load(ty, values[address.index()])?,
                Step::TrapIf(condition) => {
                    machine.trap_if(values[condition.index()])?;
                    Value::constant(machine.domain(), ty.width(), 0)
                }
                Step::Op(op, inputs) => {
                    let from = self.type_of(inputs[0]);
                    let inputs: SmallVec<[_; 3]> =
                        inputs.iter().map(|i| values[i.index()]).collect();
                    let outcome = evaluate(machine.domain(), *op, ty, from, &inputs);
                    machine.undefined_if(outcome.undefined_behaviour)?;
                    outcome.value
                }
            };
            values.push(value);
        }
        Ok(())
    }
}
