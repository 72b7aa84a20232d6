//! Parameters, calls and returns in the System V convention.
//!
//! A value with a register of its own is fixed to it. The others (stack arguments, `byval`
//! pointers, vector lanes, wide integers) travel through cells, which the emitter maps to memory.

use super::{keep_general, place_input};
use crate::passes::isel::code::Code;
use crate::passes::isel::counters::Count;
use crate::{Fault, Unsupported};
use phizz_ir::{
    CallFlags, Constraint, Inst, Opcode, Operand, OperandKind, PReg, Passing, Signature,
};
use phizz_x64::abi::{Assignment, Place};
use phizz_x64::registers::{CLOBBERS, cell, class_of};

pub fn lower(code: &mut Code<'_, '_>, inst: Inst) -> Result<(), Unsupported> {
    let (function, opcode) = (&*code.function, code.function.opcode(inst));
    let signature =
        if let Opcode::Call(own) = opcode { &function[own] } else { function.signature() };
    let assignment = Assignment::of(signature).map_err(|why| Unsupported(why.to_string()))?;
    if let Opcode::Call(_) = opcode {
        let has_pad = function.targets(inst).next().is_some();
        let is_indirect = function.inputs(inst)[0].vreg().is_some();
        for (applies, counter) in traits(signature, has_pad, is_indirect) {
            code.env.stats.add(counter, applies.into());
        }
    }
    match opcode {
        Opcode::Params => receive(code, inst, assignment.param_places()),
        Opcode::Return => pass(code, inst, 0, assignment.result_places()),
        _ => {
            keep_general(code, inst, 1);
            pass(code, inst, 1, assignment.param_places());
            if code.function.inputs(inst).last() != Some(&CLOBBERS) {
                code.function.push_input(inst, CLOBBERS);
            }
            receive(code, inst, assignment.result_places());
        }
    }
    Ok(())
}

fn traits(signature: &Signature, has_pad: bool, is_indirect: bool) -> [(bool, Count); 7] {
    let passings = || signature.params.iter().map(|param| param.passing);
    [
        (true, Count::Call),
        (is_indirect, Count::IndirectCall),
        (has_pad, Count::UnwindingCall),
        (signature.fixed_params.is_some(), Count::VariadicCall),
        (signature.flags.contains(CallFlags::RETURNS_TWICE), Count::ReturnsTwice),
        (passings().any(|passing| matches!(passing, Passing::ByValue { .. })), Count::ByValue),
        (passings().any(|passing| passing == Passing::StructReturn), Count::StructReturn),
    ]
}

fn in_cell(code: &mut Code<'_, '_>, own: PReg, value: Operand) -> Operand {
    code.env.count(Count::CellValue);
    let reg = cell(0).filter(|_| Fault::IselSharesOneCell.is_on()).unwrap_or(own);
    Operand::new(OperandKind::Physical(reg, code.type_of(value)))
}

/// Puts the inputs from `first` on in their places. A constant is left for the emitter to load.
fn pass(code: &mut Code<'_, '_>, inst: Inst, first: usize, places: impl Iterator<Item = Place>) {
    for (index, place) in (first..).zip(places) {
        let value = code.function.inputs(inst)[index];
        let Some(reg) = value.vreg() else { continue };
        match place {
            Place::Fixed(fixed) => {
                let class = class_of(fixed).expect("an argument register has a class");
                place_input(code, inst, index, class).constraint = Constraint::Fixed(fixed);
                code.env.count(Count::RegisterValue);
            }
            Place::Cell(cell) => {
                let cell = in_cell(code, cell, value);
                code.generic(Opcode::Copy, &[cell], &[reg.into()]);
                code.function.inputs_mut(inst)[index] = cell;
            }
        }
    }
}

/// Takes the defs from their places. The survey has given each the class of its type.
fn receive(code: &mut Code<'_, '_>, inst: Inst, places: impl Iterator<Item = Place>) {
    code.position = code.function.after(inst);
    for (index, place) in places.enumerate() {
        let value = Operand::new(code.function.defs(inst)[index].kind);
        code.function.defs_mut(inst)[index] = match place {
            Place::Fixed(fixed) => {
                code.env.count(Count::RegisterValue);
                Operand { constraint: Constraint::Fixed(fixed), ..value }
            }
            Place::Cell(cell) => {
                let cell = in_cell(code, cell, value);
                code.generic(Opcode::Copy, &[value], &[cell]);
                cell
            }
        };
    }
}
