//! Doing 128-bit arithmetic on 64-bit halves.
//!
//! Between instructions the value is one `i128` register. Taking it apart and putting it together
//! cost nothing once `regbank` has broken that register in two.

use super::Count;
use super::emitter::{Emitter, Value};
use crate::Fault;
use crate::passes::wide;
use phizz_ir::{IntCond, Op, Operand, Type};

#[derive(Clone, Copy)]
pub(super) struct Halves {
    pub low: Value,
    pub high: Value,
}

impl Emitter<'_> {
    fn halves_at_hand(&self, value: Value) -> Option<Halves> {
        self.halves.iter().rev().find(|(whole, _)| *whole == value.held).map(|&(_, halves)| halves)
    }

    pub fn split(&mut self, value: Value) -> Halves {
        self.halves_at_hand(value).unwrap_or_else(|| {
            let [low, high] = wide::split(&mut self.builder, value.held)
                .map(|held| Value { ty: Type::I64, held });
            self.last_result = None;
            self.halves.push((value.held, Halves { low, high }));
            Halves { low, high }
        })
    }

    pub fn join(&mut self, low: Value, high: Value) -> Value {
        let held = wide::join(&mut self.builder, [low.held, high.held]);
        self.last_result = held.vreg().map(Operand::from);
        self.halves.push((held, Halves { low, high }));
        Value { ty: Type::I128, held }
    }

    /// Whether a legal operation on a whole value would only undo a join.
    pub fn is_best_on_halves(&self, op: Op, inputs: &[Value]) -> bool {
        let only_moves_bits =
            matches!(op, Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::Trunc);
        only_moves_bits && inputs[0].ty == Type::I128 && self.halves_at_hand(inputs[0]).is_some()
    }

    pub fn expand(&mut self, op: Op, ty: Type, inputs: &[Value]) -> Value {
        use Op::*;
        let Halves { low, high } = match op {
            Fshl | Fshr => return self.funnel_shift(op, inputs),
            ICmp(condition) => return self.expand_compare(condition, inputs[0], inputs[1]),
            Trunc => {
                let low = self.split(inputs[0]).low;
                return self.resize(ZExt, ty, low);
            }
            ZExt | SExt | AnyExt => {
                self.count(Count::ExpandedResize);
                let low = self.resize(op, Type::I64, inputs[0]);
                let high = if op == SExt {
                    self.op_with(AShr, low, 63)
                } else {
                    self.constant(Type::I64, 0)
                };
                Halves { low, high }
            }
            Select => {
                self.count(Count::ExpandedSelect);
                let (a, b) = (self.split(inputs[1]), self.split(inputs[2]));
                self.select_halves(inputs[0], a, b)
            }
            Shl | LShr | AShr => self.expand_shift(op, inputs[0], inputs[1]),
            Popcount | Clz | Ctz | Bswap | BitReverse => self.expand_unary(op, inputs[0]),
            _ => self.expand_arithmetic(op, inputs[0], inputs[1]),
        };
        self.join(low, high)
    }

    fn select_halves(&mut self, condition: Value, a: Halves, b: Halves) -> Halves {
        Halves {
            low: self.select(condition, a.low, b.low),
            high: self.select(condition, a.high, b.high),
        }
    }

    fn expand_arithmetic(&mut self, op: Op, a: Value, b: Value) -> Halves {
        let (a, b) = (self.split(a), self.split(b));
        let low = self.binary(op, a.low, b.low);
        let high = match op {
            Op::Mul => {
                self.count(Count::ExpandedMultiply);
                let carried = self.binary(Op::UMulHigh, a.low, b.low);
                [(a.low, b.high), (a.high, b.low)].into_iter().fold(carried, |sum, (x, y)| {
                    let product = self.binary(Op::Mul, x, y);
                    self.binary(Op::Add, sum, product)
                })
            }
            Op::Add | Op::Sub => {
                self.count(Count::ExpandedCarry);
                let adds = op == Op::Add || Fault::LegalizeBorrowsAsCarry.is_on();
                let carries = self.binary(if adds { Op::UAddO } else { Op::USubO }, a.low, b.low);
                let carry = self.resize(Op::ZExt, Type::I64, carries);
                let high = self.binary(op, a.high, b.high);
                self.binary(op, high, carry)
            }
            _ => {
                self.count(Count::ExpandedLogic);
                self.binary(op, a.high, b.high)
            }
        };
        Halves { low, high }
    }

    fn expand_compare(&mut self, condition: IntCond, a: Value, b: Value) -> Value {
        use IntCond::*;
        self.count(Count::ExpandedCompare);
        let (a, b) = (self.split(a), self.split(b));
        let on_low = match condition {
            Eq | Ne => {
                let (low, high) =
                    (self.binary(Op::Xor, a.low, b.low), self.binary(Op::Xor, a.high, b.high));
                let differences = self.binary(Op::Or, low, high);
                return self.op_with(Op::ICmp(condition), differences, 0);
            }
            _ if Fault::LegalizeSignsLowHalf.is_on() => condition,
            Slt | Ult => Ult,
            Sle | Ule => Ule,
            Sgt | Ugt => Ugt,
            Sge | Uge => Uge,
        };
        let is_tie = self.binary(Op::ICmp(Eq), a.high, b.high);
        let by_low = self.binary(Op::ICmp(on_low), a.low, b.low);
        let by_high = self.binary(Op::ICmp(condition), a.high, b.high);
        self.select(is_tie, by_low, by_high)
    }

    /// Shifts by the amount's low six bits, then by a whole half if the seventh is set.
    fn expand_shift(&mut self, op: Op, value: Value, amount: Value) -> Halves {
        let is_constant = self.known(amount).is_some();
        self.count(if is_constant {
            Count::ExpandedConstantShift
        } else {
            Count::ExpandedVariableShift
        });
        let (Halves { low, high }, amount) = (self.split(value), self.split(amount).low);
        let (within, whole) =
            (self.op_with(Op::And, amount, 63), self.op_with(Op::And, amount, 64));
        let is_far = self.op_with(Op::ICmp(IntCond::Ne), whole, 0);
        // The half that bits leave, and the half that they enter.
        let left = self.binary(op, if op == Op::Shl { low } else { high }, within);
        let entered = match self.known(is_far) {
            Some(1) => left,
            _ => self.op(
                if op == Op::Shl { Op::Fshl } else { Op::Fshr },
                Type::I64,
                &[high, low, within],
            ),
        };
        let fill = match op == Op::AShr && self.known(is_far) != Some(0) {
            true => self.op_with(op, high, 63),
            false => self.constant(Type::I64, 0),
        };
        let (near, far) = match op {
            Op::Shl => (Halves { low: left, high: entered }, Halves { low: fill, high: left }),
            _ => (Halves { low: entered, high: left }, Halves { low: left, high: fill }),
        };
        self.select_halves(is_far, far, near)
    }

    fn expand_unary(&mut self, op: Op, value: Value) -> Halves {
        let whole = self.split(value);
        let [low, high] = [whole.low, whole.high].map(|half| self.op(op, Type::I64, &[half]));
        if matches!(op, Op::Bswap | Op::BitReverse) {
            self.count(Count::ExpandedReversal);
            return Halves { low: high, high: low };
        }
        self.count(Count::ExpandedCounting);
        let mut count = self.binary(Op::Add, low, high);
        if op != Op::Popcount {
            // The count goes on into the second half only if the first is all zeros.
            let (first, alone) = if op == Op::Clz { (whole.high, high) } else { (whole.low, low) };
            let is_zero = self.op_with(Op::ICmp(IntCond::Eq), first, 0);
            count = self.select(is_zero, count, alone);
        }
        Halves { low: count, high: self.constant(Type::I64, 0) }
    }
}
