//! A record of one run: each use of values, and where each value came from.

use phizz_ir::{Inst, Opcode, Operand, SecondaryMap, VReg};
use phizz_llvm::mir::{Lowered, Role, Step};
use phizz_oracle::interpreter::{Datum, Draw, Observer, Operands};

/// What one lane holds.
#[derive(Clone, Copy, Default)]
pub struct Held {
    pub datum: Datum,
    /// The instruction that made it. Copies do not count.
    pub maker: Option<Inst>,
    /// The entry of that instruction, if it has one.
    pub entry: Option<usize>,
}

/// One execution of a step.
pub struct Entry<'a> {
    pub position: usize,
    pub inst: Inst,
    pub step: &'a Step,
    /// The lanes of each input.
    pub inputs: Vec<Vec<Held>>,
}

/// Equal keys are equal computations.
pub type Key<'a> = (&'a str, Vec<Vec<(u128, u128)>>);

impl<'a> Entry<'a> {
    pub fn key(&self) -> Key<'a> {
        let lanes = |input: &Vec<Held>| {
            input.iter().map(|it| (it.datum.bits, it.datum.undefined)).collect()
        };
        let mut inputs: Vec<Vec<_>> = self.inputs.iter().map(lanes).collect();
        if self.step.commutes {
            inputs[..2].sort_unstable();
        }
        (&self.step.name, inputs)
    }

    pub fn is_event(&self) -> bool {
        matches!(self.step.role, Role::Effect | Role::Transfer)
    }
}

pub struct Log<'a> {
    pub lowered: &'a Lowered,
    pub entries: Vec<Entry<'a>>,
    /// An observer is called once the results are written, which may be over the inputs.
    lanes: SecondaryMap<VReg, Held>,
}

impl<'a> Log<'a> {
    pub fn new(lowered: &'a Lowered) -> Self {
        Self { lowered, entries: Vec::new(), lanes: SecondaryMap::new() }
    }

    /// The position of the event with this index, if the run got there.
    pub fn event(&self, index: usize) -> Option<usize> {
        (0..self.entries.len()).filter(|&at| self.entries[at].is_event()).nth(index)
    }

    fn held(&self, lane: Operand, reader: Inst) -> Held {
        let function = &self.lowered.function;
        let undefined =
            || Datum::undefined(function.type_of(lane).expect("a lane is a value").width());
        let constant = || function.as_bits(lane).map_or_else(undefined, Datum::defined);
        lane.vreg().map_or_else(
            || Held { datum: constant(), maker: Some(reader), entry: None },
            |reg| self.lanes[reg],
        )
    }

    /// Adds the entry of `inst`, if it is a step. An observer is not told of the one that ends a run.
    pub fn add(&mut self, inst: Inst) -> Option<usize> {
        let (step, position) = (self.lowered.steps.get(&inst)?, self.entries.len());
        let held = |lanes: &[Operand]| lanes.iter().map(|&lane| self.held(lane, inst)).collect();
        let inputs = step.inputs.iter().map(|(_, lanes)| held(lanes)).collect();
        self.entries.push(Entry { position, inst, step, inputs });
        Some(position)
    }
}

impl Observer for Log<'_> {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, _: Option<Draw>) {
        let function = operands.function();
        let made = match function.opcode(inst) {
            Opcode::Copy => self.held(function.inputs(inst)[0], inst),
            _ => Held { maker: Some(inst), entry: self.add(inst), ..Held::default() },
        };
        for (def, reg) in function.defs(inst).iter().filter_map(|&def| Some((def, def.vreg()?))) {
            self.lanes[reg] = Held { datum: operands.read(def), ..made };
        }
    }
}
