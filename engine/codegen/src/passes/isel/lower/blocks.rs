//! `memcpy` and `memset`: short ones become loads and stores, and the rest library calls.

use super::{address_of, place_input};
use crate::Fault;
use crate::passes::isel::code::Code;
use crate::passes::isel::counters::Count;
use phizz_ir::{Constraint, Inst, Opcode, Operand};
use phizz_x64::abi::ARGUMENT_REGISTERS;
use phizz_x64::registers::{CLOBBERS, GPR, natural_class};
use phizz_x64::{Address, Form, Mnemonic, Operands, Size};
use smallvec::SmallVec;

pub fn lower(code: &mut Code<'_, '_>, inst: Inst, volatile: bool) -> Count {
    let &[to, from, length] = code.function.inputs(inst) else { unreachable!("it has 3 inputs") };
    let limit = code.env.options.isel_inline_bytes.into();
    let length = code.function.as_bits(length).filter(|&length| length <= limit && !volatile);
    let is_copy = matches!(code.function.opcode(inst), Opcode::MemCopy { .. });
    let counter = match (length, code.function.as_bits(from)) {
        (Some(length @ 1..), _) if is_copy => copy(code, to, from, length as u32),
        (Some(length @ 1..), Some(byte)) => fill(code, to, byte as u8, length as u32),
        _ => return call(code, inst),
    };
    code.function.remove_inst(inst);
    counter
}

fn call(code: &mut Code<'_, '_>, inst: Inst) -> Count {
    for (index, reg) in ARGUMENT_REGISTERS.into_iter().take(3).enumerate() {
        if code.function.inputs(inst)[index].vreg().is_some() {
            place_input(code, inst, index, GPR).constraint = Constraint::Fixed(reg);
        }
    }
    code.function.push_input(inst, CLOBBERS);
    Count::BlockMemoryCall
}

/// The widest size that fits in `length` bytes, and the offsets of the pieces of that size that
/// cover them. The last piece may overlap the one before.
fn pieces(length: u32) -> (Size, impl Iterator<Item = u32> + Clone) {
    let size =
        [Size::S8, Size::S16, Size::S32, Size::S64, Size::S128][length.ilog2().min(4) as usize];
    let starts = (0..length).step_by(size.bytes() as usize);
    (size, starts.map(move |start| start.min(length - size.bytes())))
}

fn access(code: &mut Code<'_, '_>, size: Size, form: Form, at: (Address, u32), value: Operand) {
    let (address, offset) = at;
    let address = Address { offset: address.offset.wrapping_add(offset.into()), ..address };
    let mut values = Operands::from_slice(&address.inputs(code.function));
    let op =
        phizz_x64::op(if size == Size::S128 { Mnemonic::Movs } else { Mnemonic::Mov }, size, form);
    if form == Form::Rm {
        code.machine(op, &[value], &values);
    } else {
        values.push(value);
        code.machine(op, &[], &values);
    }
}

/// The two ranges may overlap, so every load comes before the first store.
fn copy(code: &mut Code<'_, '_>, to: Operand, from: Operand, length: u32) -> Count {
    let (to, from) = (address_of(code, to), address_of(code, from));
    let (size, offsets) = pieces(length);
    let mut loaded = SmallVec::<[Operand; 4]>::new();
    for offset in offsets.clone() {
        let value = code.temporary(size.int(), natural_class(size.int())).into();
        access(code, size, Form::Rm, (from, offset), value);
        if Fault::IselCopyStoresEarly.is_on() {
            access(code, size, Form::Mr, (to, offset), value);
        }
        loaded.push(value);
    }
    for (offset, value) in offsets.zip(loaded) {
        access(code, size, Form::Mr, (to, offset), value);
    }
    Count::InlinedCopy
}

fn fill(code: &mut Code<'_, '_>, to: Operand, byte: u8, length: u32) -> Count {
    let (to, (size, offsets)) = (address_of(code, to), pieces(length));
    let mut value = code.function.bits(size.int(), u128::from_ne_bytes([byte; 16]));
    let is_immediate = size <= Size::S32 || size == Size::S64 && matches!(byte, 0 | u8::MAX);
    if !is_immediate {
        value = code.in_class(value, natural_class(size.int())).into();
    }
    for offset in offsets {
        access(code, size, if is_immediate { Form::Mi } else { Form::Mr }, (to, offset), value);
    }
    Count::InlinedFill
}
