//! What the outside world sees of a run.

use super::{Datum, Typed};
use phizz_ir::{Inst, MemoryOrder, Update};
use std::ops::Range;
use strum::Display;

/// Why a run had undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[expect(missing_docs, reason = "each has its message")]
pub enum Cause {
    #[strum(to_string = "it reaches `unreachable`")]
    Unreachable,
    #[strum(to_string = "it divides by zero, or the division overflows")]
    Division,
    #[strum(to_string = "it branches on an undefined value")]
    UndefinedCondition,
    #[strum(to_string = "it jumps to none of its targets")]
    NoSuchTarget,
    #[strum(to_string = "an assumption does not hold")]
    FalseAssumption,
    #[strum(to_string = "an address or a size is undefined")]
    UndefinedAddress,
    #[strum(to_string = "it accesses memory out of bounds")]
    OutOfBounds,
    #[strum(to_string = "it accesses memory with too little alignment")]
    Misaligned,
    #[strum(to_string = "it writes to a constant")]
    ReadOnly,
    #[strum(to_string = "it writes to a dead stack slot")]
    DeadSlot,
    #[strum(to_string = "a call does not fit its callee, or breaks its promises")]
    BadCall,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display)]
pub enum Ending {
    /// The last event holds the results.
    #[strum(to_string = "returns")]
    Returned,
    /// An exception left the function.
    #[strum(to_string = "unwinds")]
    Unwound,
    /// It trapped.
    #[strum(to_string = "traps")]
    Trapped,
    /// It made a call that does not return.
    #[strum(to_string = "makes a call that does not return")]
    Exited,
    /// It had undefined behaviour.
    #[strum(to_string = "has undefined behaviour: {0}")]
    Undefined(Cause),
    /// It was stopped while still running.
    #[default]
    #[strum(to_string = "is still running when the fuel runs out")]
    OutOfFuel,
    /// It needs more stack than the interpreter has.
    #[strum(to_string = "overflows the stack")]
    OutOfStack,
    /// A followed call reads variadic arguments, whose layout only a target knows.
    #[strum(to_string = "reads variadic arguments, which the interpreter cannot pass")]
    Variadic,
}

impl Ending {
    /// Whether the trace holds all that the function does on this input.
    pub const fn is_complete(self) -> bool {
        matches!(self, Self::Returned | Self::Unwound | Self::Trapped | Self::Exited)
    }
}

impl From<Cause> for Ending {
    fn from(cause: Cause) -> Self {
        Self::Undefined(cause)
    }
}

/// What makes an access an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ordered {
    /// Whether it is volatile.
    pub volatile: bool,
    /// Its ordering, if it is atomic.
    pub order: Option<MemoryOrder>,
}

/// The kinds of event. The values of an event are its instruction's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "named as the instructions are")]
pub enum EventKind {
    /// Holds a hash of how the call passes its values.
    Call(u64),
    /// Holds the number of bytes too.
    Load(Ordered, u8),
    Store(Ordered),
    AtomicUpdate(Ordered, Update),
    CompareExchange(Ordered),
    Fence(MemoryOrder),
    MemCopy,
    MemSet,
    VaStart,
    Asm,
    /// Holds a hash of the name.
    Opaque(u64),
    Return,
    Unwind,
    Trap,
}

/// Something that the outside world sees, in order.
#[derive(Clone, Debug)]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The instruction that did it.
    pub inst: Inst,
    pub(super) values: Range<usize>,
    pub(super) writes: Range<usize>,
    pub(super) escapes: Range<usize>,
}

/// A change to an aligned word of visible memory, between one event and the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Write {
    /// The word's address.
    pub address: u64,
    /// What it held at the earlier event.
    pub old: Datum,
    /// What it holds at the later one.
    pub new: Datum,
}

/// A pointer by which outside code came to see a stack object.
#[derive(Clone, Copy, Debug)]
pub(super) struct Escape {
    pub(super) address: u64,
}

/// The record of one run. Its buffers are reused by the next.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// How it ended.
    pub ending: Ending,
    /// The instruction at which it ended.
    pub last_inst: Option<Inst>,
    /// The fuel that it used: about one unit for each instruction.
    pub steps: u64,
    /// Whether it touched memory that belongs to no stack object or variable.
    pub strayed: bool,
    /// The events, in order.
    pub events: Vec<Event>,
    pub(super) values: Vec<Typed>,
    pub(super) writes: Vec<Write>,
    pub(super) escapes: Vec<Escape>,
}

impl Trace {
    pub(super) fn clear(&mut self) {
        self.events.clear();
        self.values.clear();
        self.writes.clear();
        self.escapes.clear();
    }

    /// The values that `event` shows.
    pub fn values(&self, event: &Event) -> &[Typed] {
        &self.values[event.values.clone()]
    }

    /// The changes to memory that `event` shows, by ascending address.
    pub fn writes(&self, event: &Event) -> &[Write] {
        &self.writes[event.writes.clone()]
    }

    /// What the function returned, if it did.
    pub fn results(&self) -> Option<&[Typed]> {
        self.events.last().filter(|_| self.ending == Ending::Returned).map(|last| self.values(last))
    }

    /// Whether the run is one that generated code may have: it is complete, stays within its
    /// objects, and shows the world no undefined value.
    pub fn is_fully_defined(&self) -> bool {
        self.ending.is_complete()
            && !self.strayed
            && self.values.iter().all(|value| value.datum.undefined == 0)
    }
}
