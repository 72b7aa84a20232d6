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
}

impl Observer for Log<'_> {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, _: Option<Draw>) {
        let function = operands.function();
        let held = |&lane: &Operand| match lane.vreg() {
            Some(reg) => self.lanes[reg],
            None => Held { datum: operands.read(lane), maker: Some(inst), entry: None },
        };
        let mut made = Held { maker: Some(inst), ..Held::default() };
        if let Some(step) = self.lowered.steps.get(&inst) {
            let inputs =
                step.inputs.iter().map(|(_, lanes)| lanes.iter().map(held).collect()).collect();
            made.entry = Some(self.entries.len());
            self.entries.push(Entry { position: self.entries.len(), inst, step, inputs });
        } else if function.opcode(inst) == Opcode::Copy {
            made = held(&function.inputs(inst)[0]);
        }
        for (def, reg) in function.defs(inst).iter().filter_map(|&def| Some((def, def.vreg()?))) {
            self.lanes[reg] = Held { datum: operands.read(def), ..made };
        }
    }
}
