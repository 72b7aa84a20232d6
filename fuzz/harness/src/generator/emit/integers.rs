//! Single integer operations, with inputs that keep them defined.

use super::Writer;
use super::scope::Value;
use crate::generator::{Features, constants};
use phizz_ir::{IntCond, Op, Operand, Type};

pub(super) const OVERFLOW_TESTS: [Op; 6] =
    [Op::UAddO, Op::SAddO, Op::USubO, Op::SSubO, Op::UMulO, Op::SMulO];
pub(super) const SHIFTS: [Op; 3] = [Op::Shl, Op::LShr, Op::AShr];
const DIVISIONS: [Op; 4] = [Op::UDiv, Op::SDiv, Op::URem, Op::SRem];
const BIT_OPERATIONS: [Op; 5] = [Op::Popcount, Op::Clz, Op::Ctz, Op::Bswap, Op::BitReverse];
const CLAMPS: [Op; 5] = [Op::UMin, Op::UMax, Op::SMin, Op::SMax, Op::Abs];
const OVERFLOWING: [Op; 6] =
    [Op::UAddSat, Op::SAddSat, Op::USubSat, Op::SSubSat, Op::UMulHigh, Op::SMulHigh];

impl Writer<'_, '_> {
    /// An operation in which a change to either input changes the result.
    pub(super) fn write_mix(&mut self) {
        let left = match self.consume(Type::is_int) {
            Some(value) if value.ty != Type::I1 => value,
            Some(bit) => self.convert(bit, self.style.main),
            None => self.value_of(self.style.main),
        };
        let mut right = self.operand(left.ty);
        if right == left.operand {
            right = self.constant(left.ty);
        }
        let op = self.choices.pick(&[Op::Add, Op::Sub, Op::Xor]);
        let inputs = self.choices.pick(&[[left.operand, right], [right, left.operand]]);
        self.define_op(op, &inputs);
    }

    pub(super) fn write_integer_operation(&mut self) {
        let style = self.style;
        let family: &[Op] = self.choices.weighted(&[
            (4, &[Op::Mul, Op::And, Op::Or][..]),
            (4, &SHIFTS),
            (3, &[Op::Trunc]),
            (2, &[Op::ICmp(IntCond::Eq)]),
            (style.weight(Features::DIVISION, 4), &DIVISIONS),
            (style.weight(Features::BIT_OPERATIONS, 3), &BIT_OPERATIONS),
            (style.weight(Features::FUNNEL_SHIFTS, 2), &[Op::Fshl, Op::Fshr]),
            (style.weight(Features::MIN_MAX, 3), &CLAMPS),
            (style.weight(Features::OVERFLOW_OPERATIONS, 3), &OVERFLOWING),
            (style.weight(Features::OVERFLOW_OPERATIONS, 2), &OVERFLOW_TESTS),
        ]);
        let op = self.choices.pick(family);
        let result = match op {
            Op::ICmp(_) => self.condition(),
            Op::Trunc => {
                let (value, to) = (self.integer(), self.choices.pick(&style.integers));
                let to = if to == value.ty { self.other_width(to) } else { to };
                self.convert(value, to).operand
            }
            _ => {
                let value = self.integer();
                self.apply(op, value)
            }
        };
        self.define(result);
    }

    /// A usual integer type that is not `ty`.
    pub(super) fn other_width(&mut self, ty: Type) -> Type {
        let other = self.choices.pick(&[Type::I32, Type::I64, Type::I8, Type::I16]);
        match (other == ty, ty == Type::I32) {
            (false, _) => other,
            (true, true) => Type::I64,
            (true, false) => Type::I32,
        }
    }

    /// `op` on `value` and whatever else it takes, or a like operation if its type rules `op` out.
    pub(super) fn apply(&mut self, op: Op, value: Value) -> Operand {
        let (first, ty) = (value.operand, value.ty);
        match op {
            Op::Shl | Op::LShr | Op::AShr => {
                let amount = self.shift_amount(ty);
                self.code.op(op, &[first, amount])
            }
            // The only divisor of one bit is -1, by which the only other value overflows.
            Op::SDiv | Op::SRem if ty == Type::I1 => self.apply(Op::UDiv, value),
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem => {
                let divisor = self.divisor(ty, matches!(op, Op::SDiv | Op::SRem));
                self.code.op(op, &[first, divisor])
            }
            Op::Bswap if !ty.bits().is_multiple_of(16) => self.apply(Op::BitReverse, value),
            Op::Fshl | Op::Fshr => {
                let low = if self.choices.chance(1, 2) { first } else { self.operand(ty) };
                let amount =
                    if self.choices.chance(1, 2) { self.constant(ty) } else { self.operand(ty) };
                self.code.op(op, &[first, low, amount])
            }
            _ if op.arity() == 1 => self.code.op(op, &[first]),
            _ => {
                let second = self.operand(ty);
                let swapped = self.choices.chance(1, 8);
                self.code.op(op, &if swapped { [second, first] } else { [first, second] })
            }
        }
    }

    /// A number less than the width of `ty`, and often at the edge of a register.
    pub(super) fn constant_shift(&mut self, ty: Type) -> u128 {
        let bits = ty.bits() as usize;
        let any = self.choices.below(bits);
        let edge = self.choices.pick(&[1, 2, 3, 8, 16, 31, 32, 63, 64, 65, bits - 1, bits / 2]);
        (if edge < bits && self.choices.chance(1, 2) { edge } else { any }) as u128
    }

    pub(super) fn shift_amount(&mut self, ty: Type) -> Operand {
        if self.choices.chance(1, 2) {
            let amount = self.constant_shift(ty);
            return self.code.bits(ty, amount);
        }
        let amount = self.register(ty);
        if !ty.bits().is_power_of_two() && self.sometimes(Features::DIVISION, 8) {
            return self.code.op_with(Op::URem, amount, ty.bits().into());
        }
        self.code.op_with(Op::And, amount, (1 << ty.bits().ilog2()) - 1)
    }

    /// Neither zero nor, if it is `signed`, minus one.
    pub(super) fn divisor(&mut self, ty: Type, signed: bool) -> Operand {
        if self.choices.chance(1, 2) {
            let mask = ty.width().mask();
            let bits = constants::any(self.choices, ty);
            let bits = if self.choices.chance(1, 6) { bits.wrapping_neg() & mask } else { bits };
            let is_safe = bits != 0 && !(signed && bits == mask);
            return self.code.bits(ty, if is_safe { bits } else { 1 });
        }
        let mut divisor = self.register(ty);
        // A divisor as long as the dividend gives a quotient of 0 or 1.
        if self.choices.chance(1, 2) {
            let amount = self.constant_shift(ty);
            divisor = self.code.op_with(if signed { Op::AShr } else { Op::LShr }, divisor, amount);
        }
        if !signed {
            return self.code.op_with(Op::Or, divisor, 1);
        }
        let next = self.code.op_with(Op::Add, divisor, 1);
        let is_safe = self.code.op_with(Op::ICmp(IntCond::Ugt), next, 1);
        let one = self.code.bits(ty, 1);
        self.code.op(Op::Select, &[is_safe, divisor, one])
    }
}
