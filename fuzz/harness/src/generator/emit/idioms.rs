//! Runs of integer operations that selectors and combiners match as a whole.

use super::Writer;
use super::integers::SHIFTS;
use super::scope::Value;
use crate::generator::Features;
use phizz_ir::{IntCond, Op, Operand, Type};

impl Writer<'_, '_> {
    pub(super) fn write_idiom(&mut self) {
        let value = self.integer();
        let result = match self.choices.below(12) {
            0 => self.scaled_sum(value),
            1 => self.two_shifts(value),
            2 => self.bit_field(value),
            3 => self.rotation(value),
            4 => self.bit_trick(value),
            5 => self.compare_and_select(value),
            6 => self.narrow_overflow(value),
            7 => self.carry(value),
            8 => self.single_bit(value),
            9 => self.widening_product(value),
            10 if self.style.has(Features::DIVISION) => self.quotient_and_remainder(value),
            11 if self.style.has(Features::OVERFLOW_OPERATIONS) => self.checked_arithmetic(value),
            _ => self.scaled_sum(value),
        };
        self.define(result);
    }

    /// `base + index * scale + offset`, which is one `lea` on x86.
    fn scaled_sum(&mut self, index: Value) -> Operand {
        let factor = self.choices.pick(&[2, 4, 8, 3, 5, 9]);
        let scaled = self.code.op_with(Op::Mul, index.operand, factor);
        let (base, offset) = (self.register(index.ty), self.constant(index.ty));
        let sum = self.code.op(Op::Add, &[base, scaled]);
        self.code.op(Op::Add, &[sum, offset])
    }

    fn two_shifts(&mut self, value: Value) -> Operand {
        let first = self.constant_shift(value.ty);
        let second = if self.choices.chance(1, 2) { first } else { self.constant_shift(value.ty) };
        let shifted = self.code.op_with(self.choices.pick(&SHIFTS), value.operand, first);
        self.code.op_with(self.choices.pick(&SHIFTS), shifted, second)
    }

    /// Extracts a field, and may put it into another value.
    fn bit_field(&mut self, value: Value) -> Operand {
        let (offset, width) = (self.constant_shift(value.ty), self.constant_shift(value.ty));
        let mask = u128::MAX >> (127 - width.saturating_sub(1));
        let shifted = self.code.op_with(Op::LShr, value.operand, offset);
        let field = self.code.op_with(Op::And, shifted, mask);
        if self.choices.chance(1, 2) {
            return field;
        }
        let other = self.register(value.ty);
        let cleared = self.code.op_with(Op::And, other, !mask);
        self.code.op(Op::Or, &[cleared, field])
    }

    fn rotation(&mut self, value: Value) -> Operand {
        let left = self.constant_shift(value.ty);
        let bits = u128::from(value.ty.bits());
        let high = self.code.op_with(Op::Shl, value.operand, left);
        let other = if self.choices.chance(1, 4) { self.register(value.ty) } else { value.operand };
        let low = self.code.op_with(Op::LShr, other, (bits - left) % bits);
        self.code.op(Op::Or, &[high, low])
    }

    /// A value combined with its complement, negation or neighbour, or with another's.
    fn bit_trick(&mut self, value: Value) -> Operand {
        let (zero, one) = (self.code.bits(value.ty, 0), self.code.bits(value.ty, 1));
        let ones = self.code.bits(value.ty, u128::MAX);
        let (op, inputs) = self.choices.pick(&[
            (Op::Xor, [value.operand, ones]),
            (Op::Sub, [zero, value.operand]),
            (Op::Add, [value.operand, ones]),
            (Op::Add, [value.operand, one]),
        ]);
        let changed = self.code.op(op, &inputs);
        let other = if self.choices.chance(1, 2) { self.register(value.ty) } else { value.operand };
        self.code.op(self.choices.pick(&[Op::And, Op::Or, Op::Xor, Op::Add]), &[other, changed])
    }

    /// A minimum, a maximum or a clamp, spelled out.
    fn compare_and_select(&mut self, value: Value) -> Operand {
        use IntCond::*;
        let other = self.operand(value.ty);
        let cond = self.choices.pick(&[Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge, Eq, Ne]);
        let condition = self.code.op(Op::ICmp(cond), &[value.operand, other]);
        let [a, b] = self.choices.pick(&[[value.operand, other], [other, value.operand]]);
        self.code.op(Op::Select, &[condition, a, b])
    }

    /// Narrow arithmetic that overflows, and then an operation that would see the spare bits.
    fn narrow_overflow(&mut self, value: Value) -> Operand {
        let narrow = match self.choices.pick(&self.style.integers) {
            ty if ty.bits() < 32 => ty,
            _ => self.choices.pick(&[Type::I8, Type::I16]),
        };
        let cut = self.convert(value, narrow);
        let op = self.choices.pick(&[Op::Add, Op::Sub, Op::Mul, Op::Shl]);
        let overflowed = Value { operand: self.apply(op, cut), ..cut };
        let divides = self.style.weight(Features::DIVISION, 1);
        let reader = self.choices.weighted(&[
            (1, Op::LShr),
            (1, Op::AShr),
            (1, Op::ICmp(IntCond::Ult)),
            (1, Op::ICmp(IntCond::Sgt)),
            (divides, Op::UDiv),
            (divides, Op::SRem),
        ]);
        let result = self.apply(reader, overflowed);
        self.code.resize(self.choices.pick(&[Op::ZExt, Op::SExt]), value.ty, result)
    }

    /// A condition as a number, added to or taken from a value.
    fn carry(&mut self, value: Value) -> Operand {
        let condition = self.condition();
        let number =
            self.code.resize(self.choices.pick(&[Op::ZExt, Op::SExt]), value.ty, condition);
        self.code.op(self.choices.pick(&[Op::Add, Op::Sub, Op::And]), &[value.operand, number])
    }

    /// Sets, flips or isolates one bit.
    fn single_bit(&mut self, value: Value) -> Operand {
        let (one, amount) = (self.code.bits(value.ty, 1), self.shift_amount(value.ty));
        let bit = self.code.op(Op::Shl, &[one, amount]);
        self.code.op(self.choices.pick(&[Op::Or, Op::Xor, Op::And]), &[value.operand, bit])
    }

    /// The upper half of a product, by way of a type that is twice as wide.
    fn widening_product(&mut self, value: Value) -> Operand {
        let bits = value.ty.bits();
        let limit = if self.style.has(Features::WIDE_INTEGERS) { 64 } else { 32 };
        if bits > limit || bits == 1 {
            return self.apply(Op::Mul, value);
        }
        let (wide, extend) = (Type::int(2 * bits), self.choices.pick(&[Op::ZExt, Op::SExt]));
        let other = self.register(value.ty);
        let factors = [value.operand, other].map(|factor| self.code.convert(extend, wide, factor));
        let product = self.code.op(Op::Mul, &factors);
        let high = self.code.op_with(Op::LShr, product, bits.into());
        self.code.convert(Op::Trunc, value.ty, high)
    }

    fn quotient_and_remainder(&mut self, value: Value) -> Operand {
        let signed = value.ty != Type::I1 && self.choices.chance(1, 2);
        let inputs = [value.operand, self.divisor(value.ty, signed)];
        let (divide, remainder) = if signed { (Op::SDiv, Op::SRem) } else { (Op::UDiv, Op::URem) };
        self.define_op(divide, &inputs);
        self.code.op(remainder, &inputs)
    }

    /// An operation and its overflow flag, which picks between the result and another value.
    fn checked_arithmetic(&mut self, value: Value) -> Operand {
        let (op, test) = self.choices.pick(&[
            (Op::Add, Op::UAddO),
            (Op::Add, Op::SAddO),
            (Op::Sub, Op::USubO),
            (Op::Sub, Op::SSubO),
            (Op::Mul, Op::UMulO),
            (Op::Mul, Op::SMulO),
        ]);
        let (inputs, fallback) = ([value.operand, self.operand(value.ty)], self.operand(value.ty));
        let (result, overflows) = (self.code.op(op, &inputs), self.code.op(test, &inputs));
        self.code.op(Op::Select, &[overflows, fallback, result])
    }
}
