//! Opaque instructions, inline assembly, and the operations that deal in undefined bits.

use super::Writer;
use super::operands::fits_register;
use super::scope::Value;
use crate::generator::Features;
use phizz_ir::{Constraint, Effects, IntCond, Op, OpaqueInfo, Opcode, Operand, OperandFlags, Type};
use smallvec::SmallVec;

type Operands = SmallVec<[Operand; 6]>;

impl Writer<'_, '_> {
    fn register_type(&mut self) -> Type {
        Some(self.style.data_type(self.choices))
            .filter(|&ty| fits_register(ty))
            .unwrap_or(self.style.main)
    }

    /// Registers to read, which are often the same one twice.
    fn foreign_inputs(&mut self, count: usize) -> Operands {
        let mut inputs = Operands::new();
        for _ in 0..count {
            let input = match inputs.last() {
                Some(&last) if self.choices.chance(1, 6) => last,
                _ => {
                    let ty = self.register_type();
                    let value = self.value_of(ty);
                    self.make_exact(value)
                }
            };
            inputs.push(input);
        }
        inputs
    }

    /// A def that is `tied` to the input of the same index, and may be early-clobber.
    fn foreign_def(&mut self, inputs: &mut [Operand], index: usize, tied: bool) -> Operand {
        let ty = if tied {
            inputs[index].constraint = Constraint::Tied(index as u8);
            self.code.type_of(inputs[index])
        } else {
            self.register_type()
        };
        let def = Operand::from(self.code.function.add_vreg(ty));
        let is_early = self.sometimes(Features::EARLY_CLOBBERS, if tied { 2 } else { 6 });
        if is_early { def.with(OperandFlags::EARLY_CLOBBER) } else { def }
    }

    pub(super) fn write_opaque(&mut self) {
        let count = self.choices.pick(&[2, 1, 2, 3, 5, 0]);
        let mut inputs = self.foreign_inputs(count);
        let mut defs = Operands::new();
        for index in 0..self.choices.pick(&[1, 1, 1, 2, 2, 3]) {
            let tied = index < count && self.sometimes(Features::TIED_OPERANDS, 6);
            defs.push(self.foreign_def(&mut inputs, index, tied));
        }
        let (name, effects) = self.choices.pick(&[
            ("mix", Effects::empty()),
            ("stir", Effects::empty()),
            ("blend", Effects::empty()),
            ("probe", Effects::ORDERED),
        ]);
        let opaque = self.code.function.add_opaque(OpaqueInfo { name: name.into(), effects });
        self.code.inst(Opcode::Opaque(opaque), &defs, &inputs);
        for (index, def) in defs.into_iter().enumerate() {
            // A result that nothing reads needs a register all the same.
            if index == 0 || self.choices.chance(3, 4) {
                self.define_exact(Operand::new(def.kind));
            }
        }
    }

    /// The template is empty, so only the tied outputs have a value.
    pub(super) fn write_asm(&mut self) {
        let count = self.choices.between(1, 3);
        let mut inputs = self.foreign_inputs(count);
        let tied = self.choices.between(0, self.style.weight(Features::TIED_OPERANDS, count));
        let scratch = usize::from(self.choices.chance(1, 3));
        let defs: Operands = (0..tied + scratch)
            .map(|index| self.foreign_def(&mut inputs, index, index < tied))
            .collect();
        let is_pure = tied == count && self.choices.chance(1, 2);
        let effects = if is_pure { Effects::empty() } else { Effects::ORDERED };
        self.code.inst(Opcode::Asm(effects), &defs, &inputs);
        defs[..tied].iter().for_each(|def| self.define_exact(Operand::new(def.kind)));
    }

    /// Code that handles undefined bits or makes a promise, and whose result is defined.
    pub(super) fn write_undefined(&mut self) {
        let value = self.integer();
        let other = self.other_width(value.ty);
        let (narrow, wide) =
            if other.bits() < value.ty.bits() { (other, value.ty) } else { (value.ty, other) };
        match self.choices.below(4) {
            0 => {
                let cut = self.convert(value, narrow).operand;
                let frozen = self.code.value(Opcode::Freeze, narrow, &[cut]);
                let widened =
                    self.convert(Value { operand: frozen, ty: narrow, exact: true }, wide);
                self.define(widened.operand);
            }
            1 => {
                let cut = self.convert(value, narrow).operand;
                let widened = self.code.convert(Op::AnyExt, wide, cut);
                let masked = self.code.op_with(Op::And, widened, narrow.width().mask());
                self.define(masked);
            }
            2 => {
                let odd = self.code.op_with(Op::Or, value.operand, 1);
                let holds = self.code.op_with(Op::ICmp(IntCond::Ne), odd, 0);
                self.code.inst(Opcode::Assume, &[], &[holds]);
                self.define(odd);
            }
            _ => {
                let undefined = self.undefined(value.ty);
                let frozen = self.code.value(Opcode::Freeze, value.ty, &[undefined]);
                let mask = value.ty.width().mask() >> self.constant_shift(value.ty);
                let hidden = self.code.op_with(Op::Or, frozen, mask);
                let known = self.code.op_with(Op::And, hidden, mask);
                self.define_op(Op::Xor, &[value.operand, known]);
            }
        }
    }
}
