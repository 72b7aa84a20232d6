//! What the world gives a run, which its trace does not say.

use crate::link::is_event;
use phizz_ir::{Align, Inst, Opcode};
use phizz_oracle::interpreter::{Datum, Draw, Observer, Operands};
use std::ops::Range;

/// Something that happened, with its values among [`Record::values`].
#[derive(Clone, Debug)]
pub enum Happening {
    /// The function got its arguments, or a call or an ordered opaque instruction its results.
    Received(Range<usize>),
    /// A call unwound to a landing pad, with this exception and selector.
    Landed(Range<usize>),
    Allocated {
        address: u64,
        size: u64,
        align: Align,
    },
}

#[derive(Default)]
pub struct Record {
    pub happenings: Vec<Happening>,
    pub values: Vec<Datum>,
    /// At least the stack that all dynamic objects take.
    pub allocated_bytes: u64,
}

impl Record {
    pub fn clear(&mut self) {
        self.happenings.clear();
        self.values.clear();
        self.allocated_bytes = 0;
    }

    fn note_defs(&mut self, inst: Inst, operands: &Operands<'_>) -> Range<usize> {
        let start = self.values.len();
        self.values.extend(operands.function().defs(inst).iter().map(|&def| operands.read(def)));
        start..self.values.len()
    }
}

impl Observer for Record {
    #[inline]
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, _: Option<Draw>) {
        let function = operands.function();
        let happening = match function.opcode(inst) {
            Opcode::Params | Opcode::Call(_) => Happening::Received(self.note_defs(inst, operands)),
            Opcode::Opaque(opaque) if is_event(function[opaque].effects) => {
                Happening::Received(self.note_defs(inst, operands))
            }
            Opcode::LandingPad(_) => {
                // The call that came before did not receive anything after all.
                self.happenings.pop();
                Happening::Landed(self.note_defs(inst, operands))
            }
            Opcode::Alloca(align) => {
                let [address, size] =
                    [0, 1].map(|index| operands.read(function.operands(inst)[index]).bits as u64);
                self.allocated_bytes =
                    self.allocated_bytes.saturating_add(size).saturating_add(align.bytes() + 16);
                Happening::Allocated { address, size, align }
            }
            _ => return,
        };
        self.happenings.push(happening);
    }
}
