//! Parts of a register other than its low bits.
//!
//! A unit holds one value, which starts at bit 0. Any other part is shifted into place, or in
//! selected code, which has no generic shifts, passed through memory.

use super::Preparation;
use crate::cfg::make_room_after;
use crate::passes::regalloc::Count;
use crate::passes::regalloc::{Infeasible, memory};
use crate::passes::two_address::{bare, starts_register};
use phizz_ir::{
    Access, Base, Builder, Constant, Inst, Op, Opcode, Operand, OperandFlags, Part, Position,
    Properties, Type, VReg,
};

impl Preparation<'_> {
    pub(super) fn expand_input_parts(&mut self, inst: Inst) -> Result<(), Infeasible> {
        for index in 0..self.function.inputs(inst).len() {
            let input = self.function.inputs(inst)[index];
            let (Some(reg), Some(part)) = (input.vreg(), input.part) else { continue };
            if part.offset == 0 {
                continue;
            }
            self.stats.count(Count::MovedOperand);
            let low = Part { offset: 0, ..part };
            let value = if input.is_undef() {
                low_part(reg.into(), low)
            } else {
                self.emit(inst, Position::Before(inst), part, |builder, through_memory| {
                    extract(builder, reg, part, through_memory)
                })?
            };
            self.function.inputs_mut(inst)[index] =
                Operand { flags: input.flags, constraint: input.constraint, ..value };
        }
        Ok(())
    }

    pub(super) fn expand_def_parts(&mut self, inst: Inst) -> Result<(), Infeasible> {
        // The code for a later def is put first, so an earlier one that forgets the rest goes last.
        let defs = self.function.defs(inst);
        let shares_register = |index: usize| {
            defs[index].part.is_some()
                && defs.iter().filter(|def| def.kind == defs[index].kind).count() > 1
        };
        let awkward: smallvec::SmallVec<[usize; 2]> = (0..defs.len())
            .filter(|&index| !starts_register(defs[index], true) || shares_register(index))
            .collect();
        for &index in awkward.iter().rev() {
            let def = self.function.defs(inst)[index];
            let (Some(reg), Some(part)) = (def.vreg(), def.part) else { continue };
            self.stats.count(Count::MovedOperand);
            let value = self.stand_in(inst, index, self.function.home(reg));
            for after in make_room_after(self.function, inst) {
                self.emit(inst, after, part, |builder, through_memory| {
                    insert(builder, reg, bare(def), value.into(), through_memory);
                })?;
            }
        }
        Ok(())
    }

    /// Runs `write` at `position` on behalf of `inst`, and gives classes to the registers it makes.
    fn emit<T>(
        &mut self,
        inst: Inst,
        position: Position,
        part: Part,
        write: impl FnOnce(&mut Builder<'_>, bool) -> T,
    ) -> Result<T, Infeasible> {
        let through_memory = self.function.properties.contains(Properties::SELECTED);
        if through_memory && !(u32::from(part.offset) | part.width.bits()).is_multiple_of(8) {
            return Err(Infeasible::Part(inst));
        }
        let first = self.function.inst_bound();
        let result = write(&mut Builder::at(self.function, position), through_memory);
        for new in first..self.function.inst_bound() {
            self.give_classes(phizz_ir::EntityRef::new(new))?;
        }
        Ok(result)
    }
}

fn low_part(value: Operand, part: Part) -> Operand {
    Operand { part: Some(Part { offset: 0, ..part }), ..value }
}

/// All the bits of `reg`, as an integer.
fn as_integer(builder: &Builder<'_>, reg: VReg) -> Operand {
    low_part(reg.into(), Part { offset: 0, width: builder.function.vreg_type(reg).width() })
}

/// A new slot for `reg`: its address, and that of `part` in it.
fn scratch(builder: &mut Builder<'_>, reg: VReg, part: Part) -> [Operand; 2] {
    let slot = builder.function.slots.push(memory::slot_for(builder.function.vreg_type(reg)));
    [0, part.offset / 8]
        .map(|offset| builder.function.constant(Constant::Address(Base::Slot(slot), offset.into())))
}

fn extract(builder: &mut Builder<'_>, reg: VReg, part: Part, through_memory: bool) -> Operand {
    if through_memory {
        let [whole, inner] = scratch(builder, reg, part);
        memory::store(builder.function, builder.position, whole, reg.into());
        return builder.load(Access::default(), Type::Int(part.width), inner);
    }
    low_part(builder.op_with(Op::LShr, as_integer(builder, reg), part.offset.into()), part)
}

/// Does what the partial `def` of `reg` would have done with `value`.
fn insert(
    builder: &mut Builder<'_>,
    reg: VReg,
    def: Operand,
    value: Operand,
    through_memory: bool,
) {
    let part = def.part.expect("the def is partial");
    if through_memory {
        let [whole, inner] = scratch(builder, reg, part);
        if def.keeps_other_bits() {
            memory::store(builder.function, builder.position, whole, reg.into());
        }
        builder.store(Access::default(), inner, value);
        memory::load(builder.function, builder.position, reg.into(), whole);
        return;
    }
    // Frozen, so that poison in one part does not spread to the other.
    let whole = as_integer(builder, reg);
    let (ty, narrow) = (builder.type_of(whole), builder.type_of(value));
    let value = builder.value(Opcode::Freeze, narrow, &[value]);
    let wide = builder.resize(Op::ZExt, ty, value);
    let mut merged = builder.op_with(Op::Shl, wide, part.offset.into());
    if def.keeps_other_bits() {
        let old = builder.value(Opcode::Freeze, ty, &[whole]);
        let kept = builder.op_with(Op::And, old, !part.mask());
        merged = builder.op(Op::Or, &[kept, merged]);
    }
    builder.copy(whole.with(OperandFlags::UNDEF), merged);
}
