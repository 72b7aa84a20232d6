//! What the two processes say to each other. They run one program and share their memory at the
//! same addresses, so these values need no encoding.

use phizz_ir::{PReg, Type};
use phizz_x64::registers::CALLEE_SAVED;

/// The shared memory, in order of address. All of it is within reach of a 32-bit displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Area {
    /// Instructions, stubs and the offset table. The worker cannot write it, nor the next three.
    Code,
    Sites,
    Script,
    /// What [`Step::Reset`] puts in the data.
    Initial,
    Data,
    /// What the data should be, by the script so far.
    Shadow,
    Stack,
    Report,
}

impl Area {
    /// The size of each area. Only the pages that are used take memory.
    pub const BYTES: u64 = 1 << 26;
    /// The unmapped space after each.
    pub const GAP: u64 = 1 << 20;

    /// Its distance from the start of the shared memory.
    pub const fn offset(self) -> u64 {
        self as u64 * (Self::BYTES + Self::GAP)
    }
}

/// The size of a stub: the entry of an outside function, which stops the code.
pub const STUB_BYTES: u64 = 8;
/// How many stack objects one run may show to the outside.
pub const MAX_BINDINGS: usize = 1 << 12;
/// How many values one script may read back.
pub const MAX_READS: usize = 1 << 10;
/// How many inputs an opaque instruction may have.
pub const MAX_OPAQUE_INPUTS: usize = 32;
/// The processor time of one tick of the worker's clock.
pub const TICK_MICROSECONDS: u64 = 25_000;

/// A stack object whose address the worker has learnt from the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding(pub u16);

/// Eight bytes of the stopped code's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// So many bytes into a register.
    Register(PReg, u8),
    /// So many bytes above the return address.
    Stack(u32),
    Absolute(u64),
    Object(Binding, u64),
}

impl Place {
    /// The place so many bytes further on.
    pub const fn plus(self, bytes: u32) -> Self {
        match self {
            Self::Register(reg, offset) => Self::Register(reg, offset + bytes as u8),
            Self::Stack(offset) => Self::Stack(offset + bytes),
            Self::Absolute(address) => Self::Absolute(address + bytes as u64),
            Self::Object(object, offset) => Self::Object(object, offset + bytes as u64),
        }
    }
}

/// The bits under `mask` of `bits` plus the address of any `object`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub object: Option<Binding>,
    pub bits: u64,
    pub mask: u64,
}

impl Word {
    pub const fn whole(bits: u64) -> Self {
        Self { object: None, bits, mask: u64::MAX }
    }
}

/// Why the code is not running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    /// It has not started, or may go on.
    #[default]
    Ready,
    /// It has reached the stub at this address.
    Stub(u64),
    /// It has reached an ordered opaque instruction with this hash of its name.
    Opaque(u64),
    /// An exception has left the outermost function.
    Unwound,
    Trapped,
    /// A signal, and the address of the instruction that raised it.
    Crashed(i32, u64),
    OutOfTime,
}

/// One step of a script.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Restores the data, fills the registers and so much of the stack with garbage, and sets the
    /// world's seed and the ticks that the code may take.
    Reset {
        stack_bytes: u32,
        seed: u64,
        ticks: u32,
    },
    /// Gets ready to run `entry` as if it had been called with the stack pointer at `anchor`.
    Enter {
        entry: u64,
        anchor: u64,
        exit: u64,
    },
    /// Lets the code run until it stops.
    Run,
    /// Fills all that a callee may destroy with garbage.
    Clobber,
    /// Returns from the stub.
    Return,
    /// Unwinds from the stub to the nearest landing pad.
    Unwind,
    Put(Place, Word),
    /// Appends the word there to the report.
    Read(Place),

    /// The word there points so many bytes into an object with this alignment.
    Bind {
        place: Place,
        object: Binding,
        offset: u64,
        align: u64,
    },
    Check(Place, Word),
    /// The word there is this address, or else the number that stands for it in the interpreter,
    /// which the code may have come by as a number.
    CheckAddress(Place, Word, u64),
    CheckNan(Place, Type),
    CheckStop(Stop),
    /// The data holds only what was put there or checked.
    CheckData,
    /// The stack pointer was a multiple of this at the call.
    CheckAlignment(u64),
    /// The unwind table leads from this call back to the state on entry.
    CheckUnwinding,
    /// The stack pointer, and the general registers with these bits, are as they were on entry.
    CheckKept(u16),
}

/// What the worker knows of one call instruction.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub return_address: u64,
    pub pad: Option<u64>,
    /// The caller's stack pointer is so many bytes above this register.
    pub anchor: (PReg, u32),
    /// How far below that each callee-saved register is kept.
    pub saved: [Option<u32>; CALLEE_SAVED.len()],
    pub opaque: Option<OpaqueSite>,
}

/// An opaque instruction, which the worker computes unless it is an event.
#[derive(Clone, Copy, Debug)]
pub struct OpaqueSite {
    pub name: u64,
    pub is_event: bool,
    /// The width of each input, and then zeros.
    pub widths: [u8; MAX_OPAQUE_INPUTS],
    pub results: u32,
}

/// The sizes of what the worker is given.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub sites: usize,
    pub steps: usize,
    pub data_bytes: usize,
}

/// A step that did not hold.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub step: usize,
    /// Where it looked, if the step does not say.
    pub place: u64,
    pub found: u64,
}

/// How a script went.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub failure: Option<Failure>,
    pub stop: Stop,
    /// Where the stub was called from.
    pub return_address: u64,
    pub reads: usize,
}

/// Where things are in the worker process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Host {
    /// The start of the shared memory.
    pub base: u64,
    /// The routine that every stub calls.
    pub hook: u64,
    pub thread_pointer: u64,
}

impl Host {
    pub const fn start_of(self, area: Area) -> u64 {
        self.base + area.offset()
    }

    /// The distance of `address` into `area`, if eight bytes there are inside it.
    pub fn offset_in(self, area: Area, address: u64) -> Option<u64> {
        address.checked_sub(self.start_of(area)).filter(|&offset| offset <= Area::BYTES - 8)
    }
}
