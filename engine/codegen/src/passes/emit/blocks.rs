//! Short `memcpy` and `memset` as loads and stores. Both clobber what a call does, so every vector
//! register is free.

use super::assembler::Mem;
use super::{Count, Emitter, Flags};
use phizz_ir::Operand;
use phizz_x64::Size;
use phizz_x64::registers::{RDI, RSI, xmm};

/// What the vector registers hold between them.
const MOST_BYTES: u8 = 240;

/// The widest size that fits in `length` bytes, and the offsets of the pieces of that size that
/// cover them. The last piece may overlap the one before.
fn pieces(length: u32) -> (Size, impl Iterator<Item = i32> + Clone) {
    let sizes = [Size::S8, Size::S16, Size::S32, Size::S64, Size::S128];
    let size = sizes[length.checked_ilog2().unwrap_or(0).min(4) as usize];
    let starts = (0..length).step_by(size.bytes() as usize);
    (size, starts.map(move |start| start.min(length - size.bytes()) as i32))
}

impl Emitter<'_> {
    fn short_length(&self, volatile: bool, length: Operand) -> Option<u32> {
        let limit = self.inline_bytes.min(MOST_BYTES).into();
        let length = self.function.as_bits(length).filter(|&bytes| bytes <= limit && !volatile)?;
        Some(length as u32)
    }

    /// The two ranges may overlap, so every load comes before the first store.
    pub(super) fn copy_block(&mut self, volatile: bool, inputs: &[Operand]) {
        let Some(length) = self.short_length(volatile, inputs[2]) else {
            return self.block_operation("memmove", inputs);
        };
        self.count(Count::InlinedCopy);
        self.flags = Flags::Dead;
        self.fill_register(RDI, inputs[0]);
        self.fill_register(RSI, inputs[1]);
        let (size, offsets) = pieces(length);
        for (number, offset) in (0..).zip(offsets.clone()) {
            self.load(xmm(number), Mem::at(RSI, offset), size);
        }
        for (number, offset) in (0..).zip(offsets) {
            self.store(Mem::at(RDI, offset), xmm(number), size);
        }
    }

    pub(super) fn fill_block(&mut self, volatile: bool, inputs: &[Operand]) {
        let length = self.short_length(volatile, inputs[2]);
        let Some((length, byte)) = length.zip(self.function.as_bits(inputs[1])) else {
            return self.block_operation("memset", inputs);
        };
        self.count(Count::InlinedFill);
        self.flags = Flags::Dead;
        self.fill_register(RDI, inputs[0]);
        let (size, offsets) = pieces(length);
        self.put_bits(xmm(0), u128::from_ne_bytes([byte as u8; 16]) & size.int().width().mask());
        for offset in offsets {
            self.store(Mem::at(RDI, offset), xmm(0), size);
        }
    }
}
