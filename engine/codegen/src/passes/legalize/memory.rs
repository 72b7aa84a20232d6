//! Plain loads and stores of odd sizes, in pieces that touch exactly the bytes of the whole.

use super::Count;
use super::emitter::{Emitter, Value, container};
use super::promote::working_type;
use crate::Fault;
use phizz_ir::{Access, Constant, Op, Opcode, Operand, Type};

/// The offset and type of each access that makes up one of type `ty`, largest first.
fn pieces(ty: Type) -> impl Iterator<Item = (u32, Type)> {
    let mut size = ty.width().bytes();
    if Fault::LegalizeWidensAccess.is_on() {
        size = size.next_power_of_two();
    }
    let bits = (0..=4).rev().map(|log2| 1 << log2).filter(move |piece| size & piece != 0);
    bits.map(move |piece| (size & !(2 * piece - 1), Type::int(8 * piece)))
}

impl Emitter<'_> {
    fn offset(&mut self, address: Value, offset: u32) -> Operand {
        if let Some(Constant::Address(base, start)) = self.function().as_constant(address.held) {
            return self
                .function()
                .constant(Constant::Address(base, start.wrapping_add(offset.into())));
        }
        let offset = self.constant(Type::I64, offset.into());
        self.op(Op::PtrAdd, Type::Ptr, &[address, offset]).held
    }

    pub fn load(&mut self, access: Access, ty: Type, address: Value) -> Value {
        if ty == container(ty) && ty != Type::I1 {
            return Value { ty, held: self.emit(Opcode::Load(access), ty, &[address.held]) };
        }
        self.count(Count::LoadInPieces);
        let mut whole = self.constant(working_type(ty), 0);
        for (offset, piece) in pieces(ty) {
            let access = Access { align: access.align.at_offset(offset.into()), ..access };
            let address = self.offset(address, offset);
            let loaded =
                Value { ty: piece, held: self.emit(Opcode::Load(access), piece, &[address]) };
            let widened = self.resize(Op::ZExt, whole.ty, loaded);
            let placed = self.op_with(Op::Shl, widened, (8 * offset).into());
            whole = self.binary(Op::Or, whole, placed);
        }
        self.narrow(ty, whole)
    }

    pub fn store(&mut self, access: Access, address: Value, value: Value) {
        if value.ty == container(value.ty) && value.ty != Type::I1 {
            self.builder.store(access, address.held, value.held);
            return;
        }
        self.count(Count::StoreInPieces);
        // Code from other compilers reads a stored condition as a whole byte.
        let whole = self.widen(if value.ty == Type::I1 { Op::ZExt } else { Op::AnyExt }, value);
        for (offset, piece) in pieces(value.ty) {
            let access = Access { align: access.align.at_offset(offset.into()), ..access };
            let lowered = self.op_with(Op::LShr, whole, (8 * offset).into());
            let (stored, address) =
                (self.resize(Op::ZExt, piece, lowered), self.offset(address, offset));
            self.builder.store(access, address, stored.held);
        }
    }
}
