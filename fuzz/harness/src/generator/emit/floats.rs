//! Float operations, and the ways between floats and integers.

use super::Writer;
use super::scope::Value;
use crate::generator::Features;
use crate::generator::constants::float_bits;
use phizz_ir::{FloatCond, Op, Operand, Type};

const ARITHMETIC: [Op; 4] = [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv];
const LIBRARY: [Op; 7] =
    [Op::FRem, Op::Fma, Op::Floor, Op::Ceil, Op::FTrunc, Op::Round, Op::RoundEven];

impl Writer<'_, '_> {
    /// Computes with the bits of an integer as a float, which pulls it towards the other bank.
    pub(super) fn maybe_read_as_float(&mut self, integer: Operand, ty: Type) {
        let float = match ty {
            Type::I32 => Type::F32,
            Type::I64 => Type::F64,
            _ => return,
        };
        if self.sometimes(Features::FLOATS, 2) {
            let bits = self.code.convert(Op::Bitcast, float, integer);
            let negated = self.code.op(Op::FNeg, &[bits]);
            self.define_exact(negated);
        }
    }

    pub(super) fn write_float_operation(&mut self) {
        let family: &[Op] = self.choices.weighted(&[
            (8, &ARITHMETIC[..]),
            (3, &[Op::FNeg, Op::FAbs, Op::CopySign, Op::Sqrt]),
            (4, &[Op::FConvert, Op::SIToF, Op::FToSI, Op::FToUI, Op::Bitcast]),
            (2, &[Op::Select]),
            (self.style.weight(Features::FLOAT_LIBRARY, 4), &LIBRARY),
        ]);
        let (op, ty) = (self.choices.pick(family), self.choices.pick(&self.style.floats));
        if op == Op::SIToF {
            let integer = self.integer();
            let float = self.integer_to_float(integer, ty);
            return self.state.scope.owe(float);
        }
        let value = self.value_of(ty);
        let first = value.operand;
        let result = match op {
            Op::FConvert => {
                self.code.convert(op, if ty == Type::F32 { Type::F64 } else { Type::F32 }, first)
            }
            Op::FToSI | Op::FToUI => self.float_to_integer(op, value),
            Op::Bitcast if self.choices.chance(1, 2) => self.logic_on_floats(value),
            Op::Bitcast => self.bits_of(value).operand,
            Op::Select => {
                let (cond, other) = (self.float_condition(), self.operand(ty));
                let condition = self.code.op(Op::FCmp(cond), &[first, other]);
                let [a, b] = self.choices.pick(&[[first, other], [other, first]]);
                self.code.op(op, &[condition, a, b])
            }
            Op::CopySign => {
                let sign = self.exact_operand(ty);
                self.code.op(op, &[first, sign])
            }
            _ => {
                let mut inputs = [first; 3];
                inputs[1..op.arity()].fill_with(|| self.operand(ty));
                self.code.op(op, &inputs[..op.arity()])
            }
        };
        self.define(result);
    }

    /// Bitwise logic between floats, which is cheapest in their own registers.
    fn logic_on_floats(&mut self, value: Value) -> Operand {
        let other = self.value_of(value.ty);
        let inputs = [value, other].map(|float| self.bits_of(float).operand);
        let bits = self.code.op(self.choices.pick(&[Op::And, Op::Or, Op::Xor]), &inputs);
        self.code.convert(Op::Bitcast, value.ty, bits)
    }

    fn float_condition(&mut self) -> FloatCond {
        use FloatCond::*;
        self.choices.pick(&[Olt, Ole, Ogt, Oge, Oeq, One, Ord, Ult, Ule, Ugt, Uge, Ueq, Une, Uno])
    }

    pub(super) fn compare_floats(&mut self) -> Operand {
        let ty = self.choices.pick(&self.style.floats);
        let (cond, inputs) = (self.float_condition(), [self.register(ty), self.operand(ty)]);
        self.code.op(Op::FCmp(cond), &inputs)
    }

    /// `value`, with a number in place of a NaN whose sign and payload may vary.
    pub(super) fn make_exact(&mut self, value: Value) -> Operand {
        if value.exact {
            return value.operand;
        }
        let is_nan = self.code.op(Op::FCmp(FloatCond::Uno), &[value.operand; 2]);
        let number = self.code.bits(value.ty, float_bits(value.ty, 7.25));
        self.code.op(Op::Select, &[is_nan, number, value.operand])
    }

    /// An integer as it is, or the bits of a float.
    pub(super) fn bits_of(&mut self, value: Value) -> Value {
        if value.ty.is_int() {
            return value;
        }
        let (exact, ty) = (self.make_exact(value), Type::Int(value.ty.width()));
        Value { operand: self.code.convert(Op::Bitcast, ty, exact), ty, exact: true }
    }

    pub(super) fn integer_to_float(&mut self, integer: Value, ty: Type) -> Value {
        let casts = 2 * usize::from(integer.ty.bits() == ty.bits());
        let op = self.choices.weighted(&[(2, Op::SIToF), (1, Op::UIToF), (casts, Op::Bitcast)]);
        Value { operand: self.code.convert(op, ty, integer.operand), ty, exact: true }
    }

    /// Converts `value` if it is in range, and otherwise a number that is.
    fn float_to_integer(&mut self, op: Op, value: Value) -> Operand {
        let to = self.choices.pick(&self.style.integers);
        let magnitude = self.code.op(Op::FAbs, &[value.operand]);
        let signed = op == Op::FToSI;
        let limit = 2.0 * (1u128 << (to.bits() - 1)) as f64 / if signed { 2.0 } else { 1.0 };
        let fits = Op::FCmp(FloatCond::Olt);
        let fits = self.code.op_with(fits, magnitude, float_bits(value.ty, limit));
        let fallback = self.code.bits(value.ty, float_bits(value.ty, 0.5));
        let wanted = if signed { value.operand } else { magnitude };
        let safe = self.code.op(Op::Select, &[fits, wanted, fallback]);
        self.code.convert(op, to, safe)
    }
}
