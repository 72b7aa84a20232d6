//! Recording what the outside world sees.

use super::run::{Role, Run, Step};
use super::trace::{Ending, Event, EventKind};
use super::world::stretch;
use super::{Datum, Origin};
use phizz_ir::Operand;

impl Run<'_> {
    /// Records an event that shows the values of `operands`.
    pub(super) fn event(&mut self, kind: EventKind, operands: &[Operand]) -> Step<()> {
        self.show(operands);
        self.close_event(kind);
        // A target that has outrun its source has shown all that can be compared.
        match self.role {
            Role::Target(source)
                if self.trace.events.len()
                    >= source.events.len() + usize::from(source.ending.is_complete()) =>
            {
                Err(Ending::OutOfFuel)
            }
            _ => Ok(()),
        }
    }

    /// Records an event after which outside code may have changed all the memory that it sees.
    pub(super) fn event_that_writes(&mut self, kind: EventKind, operands: &[Operand]) -> Step<()> {
        self.event(kind, operands)?;
        if !matches!(self.role, Role::Program(_)) {
            self.memory.rewrite_visible();
        }
        Ok(())
    }

    /// Records the last event.
    pub(super) fn end(&mut self, kind: EventKind, operands: &[Operand], ending: Ending) -> Ending {
        self.show(operands);
        self.close_event(kind);
        ending
    }

    /// Adds the values among `operands` to the event that is being put together.
    pub(super) fn show(&mut self, operands: &[Operand]) {
        let values = operands.iter().filter(|operand| operand.is_value());
        self.trace.values.extend(values.map(|&operand| self.operands.typed(operand)));
    }

    fn close_event(&mut self, kind: EventKind) {
        let Run { trace, memory, .. } = self;
        let ends = |last: &Event| (last.values.end, last.writes.end, last.escapes.end);
        let (first_value, first_write, first_escape) =
            trace.events.last().map(ends).unwrap_or_default();
        let is_last = matches!(kind, EventKind::Return | EventKind::Unwind | EventKind::Trap);
        match self.role {
            _ if is_last => {}
            // Where the source shows an undefined value, the target may show a stray pointer. So
            // the source alone says which objects escape.
            Role::Target(source) => {
                let escapes = source
                    .events
                    .get(trace.events.len())
                    .map_or(0..0, |event| event.escapes.clone());
                for escape in &source.escapes[escapes] {
                    memory.escape(Datum::defined(escape.address.into()));
                }
            }
            Role::Source | Role::Program(_) => {
                // The address of an access is used, not handed over.
                let accesses = !matches!(
                    kind,
                    EventKind::Call(_) | EventKind::Asm | EventKind::Opaque(_) | EventKind::VaStart
                );
                let shown = if accesses { &[] } else { &trace.values[first_value..] };
                trace.escapes.extend(shown.iter().filter_map(|value| memory.escape(value.datum)));
                memory.follow_pending_pointers(|escape| trace.escapes.push(escape));
            }
        }
        memory.publish(self.operands.image, !is_last, &mut trace.writes);
        trace.events.push(Event {
            kind,
            inst: self.inst,
            values: first_value..trace.values.len(),
            writes: first_write..trace.writes.len(),
            escapes: first_escape..trace.escapes.len(),
        });
    }

    /// The index of the latest event.
    pub(super) fn latest_event(&self) -> u32 {
        self.trace.events.len() as u32 - 1
    }

    /// Gives `defs` the results that the world invents for the latest event.
    pub(super) fn invent_results(&mut self, defs: &[Operand]) {
        for (index, &def) in (0..).zip(defs) {
            let word = self.memory.world.draw(Origin::Result { event: self.latest_event(), index });
            self.operands.write(def, stretch(word, self.width_of(def)));
        }
    }
}
