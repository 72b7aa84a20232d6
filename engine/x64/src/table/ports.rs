//! How the operands of an instruction meet the meaning that its row gives it.

use super::steps::Steps;
use crate::Size;
use phizz_ir::target::{Meaning, Step, StepId, Stored};
use phizz_ir::{Op, Type};
use smallvec::SmallVec;
use std::sync::Arc;

/// Gets the values that are read, and gives those that are written and then any flags.
pub(super) type Describe = Arc<dyn Fn(&mut Steps, &[StepId]) -> Vec<StepId> + Send + Sync>;

/// Where a value comes from or goes. Each takes the next inputs or the next def.
#[derive(Clone, Copy)]
pub(super) enum Port {
    Input(Type),
    /// At 64 bits, it is the sign extension of its low half.
    Immediate(Type),
    /// A memory operand whose address is the value.
    Address(Type),
    Memory {
        ty: Type,
        reads: bool,
        writes: bool,
    },
    Def,
}

pub(super) type Ports = SmallVec<[Port; 5]>;

/// The meaning of an instruction of this size, with these ports.
pub(super) fn write_meaning(size: Size, ports: &[Port], describe: &Describe) -> Meaning {
    let mut reader = Reader { steps: Steps::new(size), inputs: 0 };
    // For each value that is written: its address, or `None` for the next def.
    let (mut values, mut destinations) = (Vec::new(), Vec::new());
    for &port in ports {
        match port {
            Port::Input(ty) => values.push(reader.input(ty)),
            Port::Immediate(ty) => values.push(reader.immediate(ty)),
            Port::Address(ty) => values.push(reader.address(ty)),
            Port::Memory { ty, reads, writes } => {
                let address = reader.address(Type::I64);
                values.extend(reads.then(|| reader.steps.meaning.step(ty, Step::Load(address))));
                destinations.extend(writes.then_some(Some(address)));
            }
            Port::Def => destinations.push(None),
        }
    }
    let written = describe(&mut reader.steps, &values);
    let mut meaning = reader.steps.meaning;
    for (index, value) in written.into_iter().enumerate() {
        match destinations.get(index) {
            Some(&Some(address)) => meaning.store = Some(Stored { address, value }),
            _ => meaning.results.push(value),
        }
    }
    meaning
}

struct Reader {
    steps: Steps,
    /// How many have been read.
    inputs: usize,
}

impl Reader {
    fn input(&mut self, ty: Type) -> StepId {
        self.inputs += 1;
        self.steps.meaning.step(ty, Step::Input(self.inputs - 1))
    }

    fn immediate(&mut self, ty: Type) -> StepId {
        let value = self.input(ty);
        if ty != Type::I64 {
            return value;
        }
        let low = self.steps.convert(Op::Trunc, Type::I32, value);
        self.steps.convert(Op::SExt, ty, low)
    }

    fn address(&mut self, ty: Type) -> StepId {
        let (base, index) = (self.input(ty), self.input(ty));
        let [shift, displacement] = [(); 2].map(|()| {
            let whole = self.input(Type::I64);
            self.steps.convert(Op::Trunc, ty, whole)
        });
        let shift = self.steps.with(Op::And, shift, 3);
        let scaled = self.steps.op(Op::Shl, &[index, shift]);
        let sum = self.steps.op(Op::Add, &[base, scaled]);
        self.steps.op(Op::Add, &[sum, displacement])
    }
}
