//! Doing an operation on an odd width in a wider type.
//!
//! Most operations never let high bits affect low ones, and can ignore the garbage. The others
//! first replace it by zeros or by copies of the sign.

use super::Count;
use super::emitter::{Emitter, Value, container};
use crate::Fault;
use phizz_ir::{IntCond, Op, Type, Typing};
use smallvec::SmallVec;

/// The type in which arithmetic on `ty` is done.
pub(super) fn working_type(ty: Type) -> Type {
    if ty == Type::I1 { Type::I32 } else { container(ty) }
}

impl Emitter<'_> {
    /// `value` in its working type, extended in the way of `extend`.
    pub fn widen(&mut self, extend: Op, value: Value) -> Value {
        let ty = working_type(value.ty);
        let (raw, spare) = (Value { ty, ..value }, u128::from(ty.bits() - value.ty.bits()));
        match extend {
            _ if value.ty == Type::I1 => self.op(extend, ty, &[value]),
            Op::ZExt => self.op_with(Op::And, raw, value.ty.width().mask()),
            Op::SExt => {
                let raised = self.op_with(Op::Shl, raw, spare);
                self.op_with(Op::AShr, raised, spare)
            }
            _ => raw,
        }
    }

    /// The low bits of `value`, which has the working type of `ty`.
    pub fn narrow(&mut self, ty: Type, value: Value) -> Value {
        if ty == Type::I1 { self.resize(Op::ZExt, ty, value) } else { Value { ty, ..value } }
    }

    pub fn promote(&mut self, op: Op, ty: Type, inputs: &[Value]) -> Value {
        use {IntCond::*, Op::*};
        let unless = |fault: Fault, extend| if fault.is_on() { AnyExt } else { extend };
        let (counter, first, second) = match op {
            Select => {
                let arm = |arm: Value| Value { ty: container(ty), ..arm };
                return Value { ty, ..self.select(inputs[0], arm(inputs[1]), arm(inputs[2])) };
            }
            Trunc | ZExt | SExt | AnyExt => return self.promote_resize(op, ty, inputs[0]),
            UIToF | SIToF | FToUI | FToSI => return self.promote_conversion(op, ty, inputs[0]),
            Clz | Ctz | Popcount | Bswap | BitReverse => return self.promote_unary(op, inputs[0]),
            Fshl | Fshr => return self.funnel_shift(op, inputs),
            Add | Sub | Mul | And | Or | Xor => (Count::PromotedAsIs, AnyExt, AnyExt),
            Shl => (Count::PromotedShift, AnyExt, ZExt),
            LShr => (Count::PromotedShift, unless(Fault::LegalizeShiftsInGarbage, ZExt), ZExt),
            AShr => (Count::PromotedShift, SExt, ZExt),
            SDiv | SRem | SMin | SMax | Abs | ICmp(Slt | Sle | Sgt | Sge) => {
                let extend = if Fault::LegalizeZeroExtendsSigned.is_on() { ZExt } else { SExt };
                (Count::PromotedSigned, extend, extend)
            }
            _ => (Count::PromotedUnsigned, unless(Fault::LegalizeComparesGarbage, ZExt), ZExt),
        };
        self.count(counter);
        let widened =
            inputs.iter().zip([first, second]).map(|(&input, how)| self.widen(how, input));
        let inputs: SmallVec<[Value; 2]> = widened.collect();
        if op.typing() == Typing::Test {
            return self.op(op, ty, &inputs);
        }
        let result = self.op(op, working_type(ty), &inputs);
        self.narrow(ty, result)
    }

    fn promote_resize(&mut self, op: Op, ty: Type, value: Value) -> Value {
        self.count(Count::PromotedResize);
        let is_dropped = op == Op::ZExt
            && container(ty) == container(value.ty)
            && Fault::LegalizeDropsExtension.is_on();
        let extend = if op == Op::Trunc || is_dropped { Op::AnyExt } else { op };
        let wide = self.widen(extend, value);
        Value { ty, ..self.resize(extend, container(ty), wide) }
    }

    /// The container has a bit to spare, so the signed conversion serves unsigned numbers too.
    fn promote_conversion(&mut self, op: Op, ty: Type, value: Value) -> Value {
        self.count(Count::PromotedFloatConversion);
        if ty.is_float() {
            let wide = self.widen(if op == Op::UIToF { Op::ZExt } else { Op::SExt }, value);
            return self.op(Op::SIToF, ty, &[wide]);
        }
        let wide = self.op(Op::FToSI, working_type(ty), &[value]);
        self.narrow(ty, wide)
    }

    fn promote_unary(&mut self, op: Op, value: Value) -> Value {
        let is_reversal = matches!(op, Op::Bswap | Op::BitReverse);
        self.count(if is_reversal { Count::PromotedReversal } else { Count::PromotedCounting });
        let mut wide = self.widen(if is_reversal { Op::AnyExt } else { Op::ZExt }, value);
        if op == Op::Ctz && !Fault::LegalizeCountsSpareBits.is_on() {
            wide = self.op_with(Op::Or, wide, 1 << value.ty.bits());
        }
        let (result, spare) = (self.op(op, wide.ty, &[wide]), wide.ty.bits() - value.ty.bits());
        let result = match op {
            Op::Clz => self.op_with(Op::Sub, result, spare.into()),
            _ if is_reversal => self.op_with(Op::LShr, result, spare.into()),
            _ => result,
        };
        self.narrow(value.ty, result)
    }

    /// Two shifts and an `or`. The input that may move out whole does so in two steps, because a
    /// shift by the width is undefined.
    pub fn funnel_shift(&mut self, op: Op, inputs: &[Value]) -> Value {
        self.count(Count::FunnelShift);
        let ty = inputs[0].ty;
        let [high, low, amount] = [(0, Op::AnyExt), (1, Op::ZExt), (2, Op::ZExt)]
            .map(|(index, how)| self.widen(how, inputs[index]));
        let last = u128::from(ty.bits() - 1);
        let amount = match ty.bits().is_power_of_two() {
            true => self.op_with(Op::And, amount, last),
            false => self.op_with(Op::URem, amount, last + 1),
        };
        let last = self.constant(amount.ty, last);
        let rest = self.binary(Op::Sub, last, amount);
        let ((towards, near), (away, far)) = match op {
            Op::Fshl => ((Op::Shl, high), (Op::LShr, low)),
            _ => ((Op::LShr, low), (Op::Shl, high)),
        };
        let (near, far) = (self.binary(towards, near, amount), self.op_with(away, far, 1));
        let far = self.binary(away, far, rest);
        let both = self.binary(Op::Or, near, far);
        self.narrow(ty, both)
    }
}
