//! Whether one trace refines another, and how to say where it does not.

use super::{Datum, Ending, Event, EventKind, Image, Trace, Typed, Write};
use phizz_ir::{Inst, Type};

/// The first place at which a target does something that its source could not have done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// How many events matched before it.
    pub event: usize,
    /// What differs.
    pub difference: Difference,
}

/// The ways in which a target can go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    /// It has another event, or the same with other values.
    Event,
    /// A word of memory differs at the event.
    Memory {
        /// The word's address.
        address: u64,
        /// What the source has there.
        expected: Datum,
        /// What the target has there.
        actual: Datum,
    },
    /// It ends in another way, or too soon.
    Ending,
    /// It is still running where the source ended.
    Spins,
}

/// A [`Mismatch`] in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// What the source does.
    pub expected: String,
    /// What the target does.
    pub actual: String,
    /// The target's instruction that does it.
    pub inst: Option<Inst>,
}

impl Trace {
    /// Checks that this trace of a target refines the trace of its `source` on the same input.
    pub fn check_against(&self, source: &Self) -> Result<(), Mismatch> {
        for (event, (expected, actual)) in source.events.iter().zip(&self.events).enumerate() {
            let (wanted, got) = (source.values(expected), self.values(actual));
            let same = expected.kind == actual.kind
                && wanted.len() == got.len()
                && wanted.iter().zip(got).all(|(&wanted, &got)| got.refines(wanted));
            if !same {
                return Err(Mismatch { event, difference: Difference::Event });
            }
            if let Some(difference) = compare_writes(source.writes(expected), self.writes(actual)) {
                return Err(Mismatch { event, difference });
            }
        }
        let event = source.events.len().min(self.events.len());
        let difference = match self.ending {
            _ if !source.ending.is_complete() && event == source.events.len() => return Ok(()),
            _ if self.events.len() > event => Difference::Event,
            Ending::OutOfFuel | Ending::OutOfStack if !source.ending.is_complete() => return Ok(()),
            Ending::OutOfFuel => Difference::Spins,
            ending if ending == source.ending && event == source.events.len() => return Ok(()),
            _ => Difference::Ending,
        };
        Err(Mismatch { event, difference })
    }

    /// An event as a reader would write it, such as `call @puts(@text)`.
    pub fn describe_event(&self, image: &Image<'_>, event: &Event) -> String {
        let describe = |value: &Typed| match value.datum.known() {
            Some(address) if value.ty == Type::Ptr => image.describe(address as u64),
            _ => value.to_string(),
        };
        let values: Vec<String> = self.values(event).iter().map(describe).collect();
        match (event.kind, values.as_slice()) {
            (EventKind::Call(_), [callee, arguments @ ..]) => {
                format!("call {callee}({})", arguments.join(", "))
            }
            (kind, []) => kind.to_string(),
            (kind, _) => format!("{kind} {}", values.join(", ")),
        }
    }

    /// The event with this index, or how the run ended instead.
    fn describe_step(&self, image: &Image<'_>, index: usize) -> String {
        let ending = || format!("it {}", self.ending);
        self.events.get(index).map_or_else(ending, |event| self.describe_event(image, event))
    }
}

/// A word that only one side wrote still holds, on the other side, what it held before.
fn compare_writes(mut source: &[Write], mut target: &[Write]) -> Option<Difference> {
    loop {
        let address =
            source.iter().take(1).chain(target.first()).map(|write| write.address).min()?;
        let take = |writes: &mut &[Write]| {
            let first = writes.first().copied().filter(|write| write.address == address)?;
            *writes = &writes[1..];
            Some(first)
        };
        let (expected, actual) = match (take(&mut source), take(&mut target)) {
            (Some(source), Some(target)) => (source.new, target.new),
            (Some(source), None) => (source.new, source.old),
            (None, target) => target.map(|target| (target.old, target.new))?,
        };
        if !actual.refines(expected) {
            return Some(Difference::Memory { address, expected, actual });
        }
    }
}

impl Mismatch {
    /// Puts the mismatch between these two traces into words.
    pub fn describe(&self, image: &Image<'_>, source: &Trace, target: &Trace) -> Description {
        let [mut expected, mut actual] =
            [source, target].map(|trace| trace.describe_step(image, self.event));
        if let Difference::Memory { address, expected: wanted, actual: got } = self.difference {
            let place = image.describe(address);
            for (text, word) in [(&mut expected, wanted), (&mut actual, got)] {
                *text = format!("the word at {place} is {} at {text}", describe_word(word));
            }
        } else if expected == actual {
            actual += ", with other types, ordering or calling convention";
        }
        let inst = target.events.get(self.event).map(|event| event.inst).or(target.last_inst);
        Description { expected, actual, inst }
    }
}

fn describe_word(datum: Datum) -> String {
    datum
        .known()
        .map_or_else(|| Typed { ty: Type::I64, datum }.to_string(), |bits| format!("{bits:#018x}"))
}
