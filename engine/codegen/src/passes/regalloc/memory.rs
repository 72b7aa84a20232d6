//! Spill slots, and the instructions that move values to and from them.

use phizz_ir::{
    Access, Align, Base, Constant, Function, Inst, Opcode, Operand, Position, Slot, SlotInfo,
    SlotKind, Type,
};

/// What a spill slot for a value of type `ty` looks like.
pub fn slot_for(ty: Type) -> SlotInfo {
    let align = Align::natural(ty);
    SlotInfo { size: align.bytes() as u32, align, kind: SlotKind::Spill }
}

/// An operand that holds the address of `slot`.
pub fn address_of(function: &mut Function, slot: Slot) -> Operand {
    function.constant(Constant::Address(Base::Slot(slot), 0))
}

/// The access that spills or reloads `value`.
pub fn access_for(function: &Function, value: Operand) -> Access {
    Access::natural(function.type_of(value).expect("only values are spilled"))
}

/// Inserts a spill.
pub fn store(function: &mut Function, at: Position, address: Operand, value: Operand) -> Inst {
    function.insert(at, Opcode::Store(access_for(function, value)), &[], &[address, value])
}

/// Inserts a reload.
pub fn load(function: &mut Function, at: Position, result: Operand, address: Operand) -> Inst {
    function.insert(at, Opcode::Load(access_for(function, result)), &[result], &[address])
}

fn spill_slot(function: &Function, address: Operand) -> Option<Slot> {
    let Constant::Address(Base::Slot(slot), 0) = function.as_constant(address)? else {
        return None;
    };
    (function.slots[slot].kind == SlotKind::Spill).then_some(slot)
}

/// The slot that `inst` reads, if it is a reload.
#[inline]
pub fn reloaded_slot(function: &Function, inst: Inst) -> Option<Slot> {
    let is_load = matches!(function.opcode(inst), Opcode::Load(access) if !access.is_ordered());
    is_load.then(|| spill_slot(function, function.inputs(inst)[0]))?
}

/// The slot that `inst` writes, if it is a spill.
#[inline]
pub fn spilled_slot(function: &Function, inst: Inst) -> Option<Slot> {
    let is_store = matches!(function.opcode(inst), Opcode::Store(access) if !access.is_ordered());
    is_store.then(|| spill_slot(function, function.inputs(inst)[0]))?
}
