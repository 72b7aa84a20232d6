//! Where the System V calling convention puts arguments and results.
//!
//! The front end has already split C aggregates into scalars, `byval` and `sret`. What C does not
//! cover, such as several results or short vectors, follows LLVM.

use crate::registers::{CELLS, R8, R9, RAX, RCX, RDI, RDX, RSI, cell, xmm};
use phizz_ir::{Align, Convention, PReg, Param, Passing, Signature};
use smallvec::SmallVec;
use std::fmt;

/// The alignment of the stack pointer at a call.
pub const STACK_ALIGN: Align = Align::new(16).unwrap();
/// The general registers that carry arguments, in order.
pub const ARGUMENT_REGISTERS: [PReg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
/// How many vector registers carry arguments.
pub const VECTOR_ARGUMENTS: u8 = 8;
/// Where a landing pad finds the exception and its selector.
pub const EXCEPTION_REGISTERS: [PReg; 2] = [RAX, RDX];
/// The most bytes that the arguments of one call may take on the stack.
pub const MAX_STACK_BYTES: u64 = 1 << 28;

const RESULT_REGISTERS: [PReg; 3] = [RAX, RDX, RCX];
const SCALAR_VECTOR_RESULTS: u8 = 2;
const X87_RESULTS: u8 = 2;
const VECTOR_RESULTS: u8 = 4;
const WORD_BYTES: u64 = 8;
const VECTOR_BYTES: u64 = 16;

/// Where a value is at the moment of the call or return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In the low bits of a register.
    Register(PReg),
    /// In two general registers, the low half first.
    Pair(PReg, PReg),
    /// The low half in a general register, and the high half so many bytes into the stack arguments.
    Split(PReg, u32),
    /// On the x87 stack, where the first result is on top.
    X87,
    /// So many bytes into a vector register.
    Lane(PReg, u8),
    /// So many bytes into the stack arguments. For `byval`, the object is there.
    Stack(u32),
    /// So many bytes into the buffer that the hidden first argument points to.
    Buffer(u32),
}

/// How the code before or after a call names a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Its operand is fixed to this register.
    Fixed(PReg),
    /// Its operand is this cell.
    Cell(PReg),
}

/// The location of every argument and result of a signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// One for each parameter.
    pub params: SmallVec<[Location; 8]>,
    /// One for each result.
    pub results: SmallVec<[Location; 2]>,
    /// The size of the stack arguments.
    pub stack_bytes: u32,
    /// The alignment of the stack arguments.
    pub align: Align,
    /// The size of the results if they are too many for registers, and otherwise zero.
    pub buffer_bytes: u32,
    /// How many general registers the arguments take.
    pub general_registers: u8,
    /// How many vector registers the arguments take.
    pub vector_registers: u8,
}

/// A signature that is past the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLarge;

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mebibytes = MAX_STACK_BYTES >> 20;
        write!(f, "a signature with more than {CELLS} values or {mebibytes} MiB outside registers")
    }
}

impl std::error::Error for TooLarge {}

impl Assignment {
    /// Assigns the arguments and results of `signature`.
    pub fn of(signature: &Signature) -> Result<Self, TooLarge> {
        let scalars = SCALAR_VECTOR_RESULTS + u8::from(signature.convention == Convention::Fast);
        let mut results = Cursor::new(&RESULT_REGISTERS, scalars, VECTOR_RESULTS);
        results.free_x87 = X87_RESULTS;
        let mut locations: SmallVec<[Location; 2]> = results.assign_all(&signature.results);
        let mut params = Cursor::new(&ARGUMENT_REGISTERS, VECTOR_ARGUMENTS, VECTOR_ARGUMENTS);
        let mut buffer_bytes = 0;
        if results.stack != 0 {
            (locations, buffer_bytes) = lay_out_buffer(&signature.results);
            params.general += 1;
        }
        let assignment = Self {
            params: params.assign_all(&signature.params),
            results: locations,
            stack_bytes: params.stack as u32,
            align: params.align,
            buffer_bytes,
            general_registers: params.general as u8,
            vector_registers: params.vectors,
        };
        let fits = |locations: &[Location]| {
            locations.len() <= CELLS || in_cells(locations).count() <= CELLS
        };
        let is_small = params.stack.max(params.align.bytes()) <= MAX_STACK_BYTES;
        let is_valid = is_small && fits(&assignment.params) && fits(&assignment.results);
        if is_valid { Ok(assignment) } else { Err(TooLarge) }
    }

    /// The place of each parameter.
    pub fn param_places(&self) -> impl Iterator<Item = Place> {
        places(&self.params)
    }

    /// The place of each result.
    pub fn result_places(&self) -> impl Iterator<Item = Place> {
        places(&self.results)
    }
}

/// The indexes of the values that travel in cells, by cell number.
pub fn in_cells(locations: &[Location]) -> impl Iterator<Item = usize> {
    (0..locations.len()).filter(|&index| !matches!(locations[index], Location::Register(_)))
}

fn places(locations: &[Location]) -> impl Iterator<Item = Place> {
    let mut cells = (0..).map_while(cell);
    locations.iter().map(move |location| match *location {
        Location::Register(reg) => Place::Fixed(reg),
        _ => Place::Cell(cells.next().expect("an assignment is within the limit")),
    })
}

/// How many bytes apart the lanes of a vector are, or `None` for a value that passes as a scalar.
pub fn lane_bytes(param: Param) -> Option<u64> {
    let Passing::Lane { count: count @ 2.., .. } = param.passing else { return None };
    let (count, bytes) = (u64::from(count), Align::natural(param.ty).bytes());
    match param.ty.bits() {
        // A vector of conditions is stretched to fill a register.
        1 => VECTOR_BYTES.is_multiple_of(count).then(|| VECTOR_BYTES / count),
        65.. => None,
        _ if count.is_power_of_two() => Some(bytes),
        // An odd count is rounded up only if that fills exactly one register.
        _ => (count.next_power_of_two() * bytes == VECTOR_BYTES).then_some(bytes),
    }
}

/// Results in memory are laid out as a structure.
fn lay_out_buffer(results: &[Param]) -> (SmallVec<[Location; 2]>, u32) {
    let mut end = 0_u64;
    let place = |result: &Param| {
        let size = Align::natural(result.ty).bytes();
        let align = match result.passing {
            Passing::Lane { index: 0, count } => (size * u64::from(count)).next_power_of_two(),
            _ => size,
        };
        let start = end.next_multiple_of(align);
        end = start + size;
        if let Passing::Lane { index, count } = result.passing
            && index + 1 == count
        {
            end = end.next_multiple_of((size * u64::from(count)).next_power_of_two());
        }
        Location::Buffer(start as u32)
    };
    (results.iter().map(place).collect(), end as u32)
}

/// What the values so far have taken.
struct Cursor {
    registers: &'static [PReg],
    /// How many vector registers scalars may take, and how many vectors may.
    limits: (u8, u8),
    general: usize,
    vectors: u8,
    free_x87: u8,
    stack: u64,
    align: Align,
    /// Where the 16 bytes that hold the latest lane start.
    chunk: Location,
}

impl Cursor {
    fn new(registers: &'static [PReg], for_scalars: u8, for_vectors: u8) -> Self {
        let (limits, chunk) = ((for_scalars, for_vectors), Location::Stack(0));
        Self {
            registers,
            limits,
            general: 0,
            vectors: 0,
            free_x87: 0,
            stack: 0,
            align: STACK_ALIGN,
            chunk,
        }
    }

    #[inline]
    fn assign_all<const N: usize>(&mut self, params: &[Param]) -> SmallVec<[Location; N]> {
        let mut locations = SmallVec::new();
        params.iter().for_each(|&param| locations.push(self.assign(param)));
        locations
    }

    fn assign(&mut self, param: Param) -> Location {
        match (param.passing, lane_bytes(param)) {
            (Passing::ByValue { size, align }, _) => {
                self.align = self.align.max(align);
                self.on_stack(size.into(), align.bytes())
            }
            (Passing::Lane { index, .. }, Some(bytes)) => self.lane(u64::from(index) * bytes),
            _ if self.free_x87 > 0
                && (param.passing == Passing::X87
                    || param.ty.is_float() && self.vectors >= self.limits.0) =>
            {
                self.free_x87 -= 1;
                Location::X87
            }
            (Passing::X87, _) => self.on_stack(VECTOR_BYTES, VECTOR_BYTES),
            _ if param.ty.is_float() => self.vector(self.limits.0, WORD_BYTES),
            _ => match (param.ty.bits() > 64, &self.registers[self.general..]) {
                (false, &[reg, ..]) => {
                    self.general += 1;
                    Location::Register(reg)
                }
                (true, &[low, high, ..]) => {
                    self.general += 2;
                    Location::Pair(low, high)
                }
                (false, _) => self.on_stack(WORD_BYTES, WORD_BYTES),
                _ if param.ty.bits() == 128 => self.on_stack(2 * WORD_BYTES, 2 * WORD_BYTES),
                // To LLVM, a narrower one is just two words.
                (true, &[low]) => {
                    self.general += 1;
                    self.stack += WORD_BYTES;
                    Location::Split(low, (self.stack - WORD_BYTES) as u32)
                }
                (true, _) => self.on_stack(2 * WORD_BYTES, WORD_BYTES),
            },
        }
    }

    fn lane(&mut self, offset: u64) -> Location {
        let offset = (offset % VECTOR_BYTES) as u8;
        if offset == 0 {
            self.chunk = self.vector(self.limits.1, VECTOR_BYTES);
        }
        match self.chunk {
            Location::Register(reg) => Location::Lane(reg, offset),
            Location::Stack(start) => Location::Stack(start.wrapping_add(offset.into())),
            _ => unreachable!("a chunk is in a vector register or on the stack"),
        }
    }

    fn vector(&mut self, limit: u8, bytes: u64) -> Location {
        if self.vectors >= limit {
            return self.on_stack(bytes, bytes);
        }
        self.vectors += 1;
        Location::Register(xmm(self.vectors - 1))
    }

    fn on_stack(&mut self, size: u64, align: u64) -> Location {
        let start = self.stack.next_multiple_of(align);
        self.stack = start + size.max(1).next_multiple_of(WORD_BYTES);
        Location::Stack(start as u32)
    }
}
