//! Where the calling convention puts a value, as the words of a script.

use crate::Skip;
use crate::protocol::{Area, Host, Place};
use phizz_ir::{Param, Passing, Signature, Width};
use phizz_oracle::interpreter::Datum;
use phizz_x64::abi::{Assignment, Location};

/// How the outermost call sits at the top of the stack.
pub struct Entry {
    /// The stack pointer before the call.
    pub anchor: u64,
    /// Where results go that are too many for registers.
    pub buffer: u64,
}

impl Entry {
    /// `variation` moves it by multiples of 16 bytes, so that a missing realignment shows.
    pub fn new(host: Host, own: &Assignment, variation: u64) -> Self {
        const MARGIN: u64 = 64;
        let top = host.start_of(Area::Stack) + Area::BYTES - MARGIN;
        let buffer = top - u64::from(own.buffer_bytes).next_multiple_of(MARGIN);
        let anchor =
            buffer - u64::from(own.stack_bytes).next_multiple_of(MARGIN) - 16 * (variation % 4);
        Self { anchor: anchor & !(own.align.bytes() - 1), buffer }
    }
}

/// Where the values of `signature` are, if a script can reach them there.
pub fn assign(signature: &Signature) -> Result<Assignment, Skip> {
    let assignment = Assignment::of(signature).map_err(|_| Skip::TooLarge)?;
    if assignment.results.contains(&Location::X87) { Err(Skip::X87Result) } else { Ok(assignment) }
}

/// The places of the low and the high 64 bits of a value. `buffer` is the start of the results.
pub fn places(location: Location, buffer: Place) -> [Place; 2] {
    let low = match location {
        Location::Pair(low, high) => return [low, high].map(|reg| Place::Register(reg, 0)),
        Location::Split(low, high) => return [Place::Register(low, 0), Place::Stack(high)],
        Location::X87 => unreachable!("`assign` refuses the x87 stack"),
        Location::Register(reg) => Place::Register(reg, 0),
        Location::Lane(reg, offset) => Place::Register(reg, offset),
        Location::Stack(offset) => Place::Stack(offset),
        Location::Buffer(offset) => buffer.plus(offset),
    };
    [low, low.plus(8)]
}

/// Each 64 bits of a value of this width. The spare bits are undefined.
pub fn halves(value: Datum, width: Width) -> impl Iterator<Item = Datum> {
    let undefined = value.undefined | !width.mask();
    let half = move |shift: u32| Datum {
        bits: (value.bits >> shift) as u64 as u128,
        undefined: (undefined >> shift) as u64 as u128,
    };
    (0..width.bits()).step_by(64).map(half)
}

/// The value as its producer must leave it, and its width then.
pub fn extended(param: Param, value: Datum) -> (Datum, Width) {
    let from = param.ty.width();
    let to = Width::of(from.bits().next_multiple_of(32).min(from.bits().max(64)));
    match (param.passing, value.known()) {
        (Passing::SignExtended, Some(bits)) => {
            (Datum::defined(from.signed(bits) as u128 & to.mask()), to)
        }
        (Passing::ZeroExtended, Some(_)) => (value, to),
        _ => (value, from),
    }
}
