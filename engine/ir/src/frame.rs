//! Where a function keeps things on the stack.

use crate::{Align, PReg, SecondaryMap, Slot};

/// The stack frame of `framed` code. Offsets count up from its lowest byte.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// Its size in bytes, without the saved registers and the return address.
    pub size: u32,
    /// The alignment of its lowest byte.
    pub align: Align,
    /// How many bytes at its start hold no slot, but arguments on their way.
    pub reserved: u32,
    /// The registers that the prologue saves and each epilogue restores.
    pub saved: Vec<PReg>,
    /// Where each slot starts.
    pub offsets: SecondaryMap<Slot, Option<u32>>,
}
