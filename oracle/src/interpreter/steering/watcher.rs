//! Follows each value's lead through a run.

use super::{Lead, Steering, Suggestion};
use crate::interpreter::{Draw, Input, Observer, Operands, Origin};
use phizz_ir::{Block, Effects, EntityRef, Inst, IntCond, Op, Opcode, Operand, Type, Width};

/// Leads follow a copy of memory for this many bytes.
const COPIED_BYTES: u64 = 64;

/// The nearest value to `other` that turns the comparison round, for an input that was `value`.
fn flipping(op: Op, is_left: bool, holds: bool, value: u64, other: u64, width: Width) -> u64 {
    use IntCond::*;
    let step: i64 = match op {
        Op::ICmp(Eq | Ne) => (value == other).into(),
        Op::ICmp(Ult | Slt) if !holds => -1,
        Op::ICmp(Ugt | Sgt) if !holds => 1,
        Op::ICmp(Ule | Sle) if holds => 1,
        Op::ICmp(Uge | Sge) if holds => -1,
        _ => 0,
    };
    other.wrapping_add_signed(if is_left { step } else { -step }) & width.mask() as u64
}

pub(super) struct Watcher<'a> {
    pub steering: &'a mut Steering,
    pub input: &'a Input,
}

impl Watcher<'_> {
    /// Notes that each of `defs` but the first `skip` has just been invented.
    fn note_draws(
        &mut self,
        defs: &[Operand],
        skip: usize,
        operands: &Operands<'_>,
        origin: impl Fn(u32) -> Origin,
    ) {
        for (index, &def) in (0..).zip(defs).skip(skip) {
            let draw = Draw { origin: origin(index), word: operands.read(def).bits as u64 };
            if let Some(reg) = def.vreg() {
                self.steering.registers[reg.index()] =
                    Some(Lead::new(draw, 0, operands.type_of(def).width()));
            }
        }
    }

    /// The lead of the `width` bits at `address`, which may be part of a word that was stored whole.
    fn stored_lead(&self, address: u64, width: Width) -> Option<Lead> {
        let memory = &self.steering.memory;
        let (lead, offset) = match memory.get(&address) {
            Some(&lead) => (lead?, 0),
            None => ((*memory.get(&(address & !7))?)?, 8 * (address as u32 & 7)),
        };
        let left = Width::new(lead.width.bits().min(64 - lead.shift).checked_sub(offset)?)?;
        Some(Lead { shift: lead.shift + offset, width: left.min(width), ..lead })
    }

    fn lead_of_operation(&mut self, op: Op, inst: Inst, operands: &Operands<'_>) -> Option<Lead> {
        let (defs, inputs) = operands.function().defs_and_inputs(inst);
        let (index, mut lead) = self.steering.some_lead(inputs)?;
        let [value, other] =
            [index, (index + 1) % inputs.len()].map(|at| operands.read(inputs[at]).bits as u64);
        match op {
            Op::ICmp(_) | Op::FCmp(_)
                if lead.compared.is_none() || operands.type_of(inputs[0]) == Type::Ptr =>
            {
                let (holds, width) =
                    (operands.read(defs[0]).bits == 1, operands.type_of(inputs[0]).width());
                lead.compared = Some((value, flipping(op, index == 0, holds, value, other, width)));
            }
            Op::And if inputs[1 - index].vreg().is_none() => lead.mask = Some(other),
            Op::LShr | Op::AShr
                if index == 0
                    && lead.mask.is_none()
                    && other < (64 - lead.shift).min(lead.width.bits()).into() =>
            {
                lead.shift += other as u32;
                lead.width = Width::of(lead.width.bits() - other as u32);
            }
            _ => {}
        }
        Some(lead)
    }
}

impl Observer for Watcher<'_> {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, draw: Option<Draw>) {
        let function = operands.function();
        let (defs, inputs) = function.defs_and_inputs(inst);
        let address = || operands.read(inputs[0]).bits as u64;
        let drawn = |shift| Some(Lead::new(draw?, shift, operands.type_of(*defs.last()?).width()));
        let lead = match function.opcode(inst) {
            Opcode::Params => {
                return self.note_draws(
                    defs,
                    self.input.arguments.len(),
                    operands,
                    Origin::Argument,
                );
            }
            Opcode::Op(op) => self.lead_of_operation(op, inst, operands),
            Opcode::Store(_) => {
                self.steering.memory.insert(address(), self.steering.lead(inputs[1]));
                return;
            }
            Opcode::MemCopy { .. } => {
                let [from, length] = [1, 2].map(|index| operands.read(inputs[index]).bits as u64);
                for offset in 0..length.min(COPIED_BYTES) {
                    if let Some(&lead) = self.steering.memory.get(&from.wrapping_add(offset)) {
                        self.steering.memory.insert(address().wrapping_add(offset), lead);
                    }
                }
                return;
            }
            // A load from a constant table leads back to the index.
            Opcode::Load(_) | Opcode::AtomicUpdate(..) | Opcode::CompareExchange(_) => {
                drawn(8 * (address() as u32 & 7))
                    .or_else(|| self.stored_lead(address(), operands.type_of(defs[0]).width()))
                    .or_else(|| {
                        Some(Lead { compared: None, mask: None, ..self.steering.lead(inputs[0])? })
                    })
            }
            Opcode::Call(_) => {
                if let Some(pad) = function.targets(inst).next()
                    && let Some(Draw {
                        origin: Origin::Result { event, .. } | Origin::Unwinds { event },
                        ..
                    }) = draw
                    && self.steering.next_guess(inst).is_some()
                {
                    let choice = (Origin::Unwinds { event }, 1);
                    self.steering.suggestions.push(Suggestion {
                        choice,
                        from: function.block_of(inst),
                        to: Some(pad),
                    });
                }
                if let Some(Draw { origin: Origin::Result { event, .. }, .. }) = draw {
                    return self
                        .note_draws(defs, 0, operands, |index| Origin::Result { event, index });
                }
                drawn(0)
            }
            Opcode::Jump | Opcode::Return => return,
            opcode => {
                if opcode == Opcode::AsmGoto || function.effects(inst).contains(Effects::TERMINATOR)
                {
                    self.steering.consider_branch(inst, operands);
                }
                self.steering.some_lead(inputs).map(|(_, lead)| lead)
            }
        };
        for reg in defs.iter().filter_map(|def| def.vreg()) {
            self.steering.registers[reg.index()] = lead;
        }
    }

    fn edge(&mut self, from: Block, by: Option<Inst>, to: Block, operands: &Operands<'_>) {
        let (steering, function) = (&mut *self.steering, operands.function());
        steering.coverage.edge(from, by, to, operands);
        let lead = |phi| steering.registers[function.phi_value(phi, from)?.vreg()?.index()];
        steering.phi_leads.extend(function.phis(to).map(lead));
        for (lead, phi) in steering.phi_leads.drain(..).zip(function.phis(to)) {
            function.defs(phi)[0].vreg().inspect(|reg| steering.registers[reg.index()] = lead);
        }
    }
}
