//! The instructions whose meaning the IR does not fix: opaque ones and inline assembly.

use super::Datum;
use super::run::{Next, Run, Step, edge};
use super::trace::{Cause, Ending, EventKind};
use super::world::{mix, mix_name, stretch};
use phizz_ir::{Constraint, Effects, OpaqueInfo, Operand, Width};
use smallvec::SmallVec;

/// The function that an opaque instruction computes when it is no event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpaqueMix {
    /// A hash of the instruction's name.
    pub name: u64,
}

impl OpaqueMix {
    /// That of the instructions with this name.
    pub fn named(name: &str) -> Self {
        Self { name: mix_name(name) }
    }

    /// The hash of `inputs` in the world of `seed`. `memory` is zero unless memory is read.
    pub fn hash(self, seed: u64, memory: u64, inputs: impl Iterator<Item = u128>) -> u64 {
        let hash =
            inputs.fold(memory, |hash, bits| mix(mix(hash, bits as u64), (bits >> 64) as u64));
        mix(seed, mix(self.name, hash))
    }

    /// The result with this index.
    pub fn result(hash: u64, index: u64, width: Width) -> Datum {
        stretch(mix(hash, index), width)
    }
}

impl Run<'_> {
    /// Records the event that `effects` call for, if they call for one.
    fn perform(&mut self, effects: Effects, kind: EventKind, inputs: &[Operand]) -> Step<bool> {
        if effects.intersects(Effects::WRITES | Effects::CALLS) {
            self.event_that_writes(kind, inputs)?;
        } else if effects.contains(Effects::ORDERED) {
            self.event(kind, inputs)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn asm(
        &mut self,
        effects: Effects,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Step<()> {
        self.perform(effects, EventKind::Asm, inputs)?;
        let output = |(index, &def): (u8, &Operand)| {
            let tied = inputs.iter().find(|input| input.constraint == Constraint::Tied(index));
            tied.map_or(Datum::undefined(self.width_of(def)), |&tied| self.operands.read(tied))
        };
        let values: SmallVec<[Datum; 2]> = (0..=u8::MAX).zip(outputs).map(output).collect();
        self.write_all(outputs, &values);
        Ok(())
    }

    pub(super) fn opaque(
        &mut self,
        info: &OpaqueInfo,
        defs: &[Operand],
        inputs: &[Operand],
    ) -> Step {
        let name = mix_name(&info.name);
        let is_event = self.perform(info.effects, EventKind::Opaque(name), inputs)?;
        // `None` stands for a hash of something undefined.
        let hash = if is_event {
            Some(self.memory.world.noise(mix(name, self.latest_event().into())))
        } else {
            let reads = info.effects.contains(Effects::READS);
            let memory = if reads { self.memory.digest(self.operands.image) } else { Some(0) };
            let values = inputs.iter().filter(|input| input.is_value());
            let values = values.map(|&input| self.operands.read(input));
            memory.filter(|_| values.clone().all(|value| value.undefined == 0)).map(|memory| {
                OpaqueMix { name }.hash(
                    self.memory.world.seed,
                    memory,
                    values.map(|value| value.bits),
                )
            })
        };

        self.operands.clobber(inputs);
        for (index, &def) in (0..).zip(defs) {
            let width = self.width_of(def);
            self.operands.write(
                def,
                hash.map_or(Datum::undefined(width), |hash| OpaqueMix::result(hash, index, width)),
            );
        }

        let blocks: SmallVec<[Operand; 2]> =
            inputs.iter().copied().filter(|input| input.block().is_some()).collect();
        let goes_on = !info.effects.contains(Effects::BARRIER);
        match (blocks.len() as u64, goes_on) {
            (0, true) => Ok(Next::Onward),
            (0, false) if is_event => Err(Ending::Exited),
            (0, false) => Err(self.end(EventKind::Opaque(name), inputs, Ending::Exited)),
            (count, _) => {
                let choice = hash.ok_or(Cause::UndefinedCondition)? % (count + u64::from(goes_on));
                Ok(blocks.get(choice as usize).map_or(Next::Onward, |&block| edge(block)))
            }
        }
    }
}
