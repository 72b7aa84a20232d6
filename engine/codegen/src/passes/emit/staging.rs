//! The parts of a frame in which arguments and results wait.
//!
//! A value in a cell goes straight to its place among the stack arguments if it has one. The
//! halves of a wide integer, the lanes of a vector, a `byval` pointer and a result buffer are
//! *staged* in memory instead, and the call, prologue or epilogue moves them on.

use super::assembler::Mem;
use crate::Unsupported;
use phizz_ir::{Align, Effects, Function, Inst, Opcode, Param, Passing, Signature};
use phizz_x64::abi::{
    ARGUMENT_REGISTERS, Assignment, Location, STACK_ALIGN, TooLarge, VECTOR_ARGUMENTS,
};
use phizz_x64::registers::RSP;

/// The room for one staged value.
pub(super) const CHUNK: u32 = 16;
/// Where a variadic function keeps its vector registers, after its general ones.
pub(super) const SAVED_VECTORS: u32 = 8 * ARGUMENT_REGISTERS.len() as u32;

/// Scratch memory below the stack pointer, where no signal handler writes. Each place is 16 bytes.
#[derive(Clone, Copy)]
pub(super) enum RedZone {
    /// A register that loading a constant borrows.
    Borrowed = 1,
    Second,
    /// It lies just below `Second`, so the two can hold 32 bytes.
    First,
    /// It takes 32 bytes.
    Saved = 5,
}

impl RedZone {
    pub const fn mem(self) -> Mem {
        Mem::at(RSP, -(CHUNK as i32) * self as i32)
    }
}

impl From<TooLarge> for Unsupported {
    fn from(error: TooLarge) -> Self {
        Self(error.to_string())
    }
}

/// For each value, its offset in the staging area if it is staged. `byval` pointers are staged
/// only by a caller.
pub(super) fn staged(
    values: &[Param],
    locations: &[Location],
    is_caller: bool,
) -> impl Iterator<Item = Option<u32>> {
    let mut end = 0;
    values.iter().zip(locations).map(move |(value, &location)| {
        let is_pointer = is_caller && matches!(value.passing, Passing::ByValue { .. });
        if is_pointer
            || matches!(
                location,
                Location::Pair(..) | Location::Split(..) | Location::X87 | Location::Lane(_, 0)
            )
        {
            end += CHUNK;
            return Some(end - CHUNK);
        }
        match location {
            Location::Lane(_, offset) => Some(end - CHUNK + u32::from(offset)),
            Location::Buffer(offset) => Some(offset),
            _ => None,
        }
    })
}

fn staged_bytes(values: &[Param], locations: &[Location], is_caller: bool) -> u32 {
    let last = staged(values, locations, is_caller).flatten().max();
    last.map_or(0, |offset| (offset + 1).next_multiple_of(CHUNK))
}

/// Where the staging area of a call starts, above the stack pointer.
pub(super) fn staging_start(call: &Assignment) -> u32 {
    call.stack_bytes.next_multiple_of(CHUNK)
}

/// If `inst` makes a call: the size and alignment that it needs of the outgoing area.
#[inline]
pub(in crate::passes) fn outgoing_needs(
    function: &Function,
    inst: Inst,
) -> Result<Option<(u32, Align)>, TooLarge> {
    let bytes = match function.opcode(inst) {
        Opcode::Call(signature) => {
            let (signature, call) = (&function[signature], Assignment::of(&function[signature])?);
            let arguments = staged_bytes(&signature.params, &call.params, true);
            let results = staged_bytes(&signature.results, &call.results, false);
            return Ok(Some((staging_start(&call) + arguments.max(results), call.align)));
        }
        Opcode::Opaque(_) => {
            let (defs, inputs) = function.defs_and_inputs(inst);
            CHUNK * defs.len().max(inputs.len()) as u32
        }
        Opcode::MemCopy { .. } | Opcode::MemSet { .. } | Opcode::Resume => 0,
        Opcode::Target(_)
            if function.effects(inst).intersects(Effects::CALLS | Effects::BARRIER) =>
        {
            0
        }
        _ => return Ok(None),
    };
    Ok(Some((bytes, STACK_ALIGN)))
}

/// What a function keeps for its own parameters and results. Its staged parameters come first.
#[derive(Clone, Copy, Default)]
pub(in crate::passes) struct OwnArea {
    /// Where its results are staged.
    pub(super) results: u32,
    /// Where it keeps the pointer that it must return, if there is one.
    pub(super) result_pointer: Option<u32>,
    /// Where a variadic function keeps its argument registers.
    pub(super) registers: u32,
    pub size: u32,
}

impl OwnArea {
    pub fn new(signature: &Signature, own: &Assignment) -> Self {
        let results = staged_bytes(&signature.params, &own.params, false);
        let end = results + staged_bytes(&signature.results, &own.results, false);
        let has_pointer = own.buffer_bytes != 0
            || signature.params.iter().any(|param| param.passing == Passing::StructReturn);
        let registers = if has_pointer { end + CHUNK } else { end };
        let saved = signature
            .fixed_params
            .map_or(0, |_| SAVED_VECTORS + CHUNK * u32::from(VECTOR_ARGUMENTS));
        Self {
            results,
            result_pointer: has_pointer.then_some(end),
            registers,
            size: registers + saved,
        }
    }
}
