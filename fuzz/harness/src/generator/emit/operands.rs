//! Chooses the inputs of instructions, and converts values from one type to another.

use super::Writer;
use super::scope::Value;
use crate::generator::{Features, constants};
use phizz_ir::{IntCond, Op, Opcode, Operand, Part, Type};

/// Whether `ty` is a float or a power of two from 8 to 64 bits: what machines have registers for.
pub(super) fn fits_register(ty: Type) -> bool {
    matches!(ty.bits(), 8 | 16 | 32 | 64)
}

impl Writer<'_, '_> {
    /// Puts a result in scope, to be observed later.
    #[inline]
    pub(super) fn define(&mut self, operand: Operand) {
        let ty = self.code.type_of(operand);
        self.state.scope.owe(Value { operand, ty, exact: ty.is_int() });
    }

    /// Like `define`, for a result that is the same on every machine even if it is a NaN.
    #[inline]
    pub(super) fn define_exact(&mut self, operand: Operand) {
        let ty = self.code.type_of(operand);
        self.state.scope.owe(Value { operand, ty, exact: true });
    }

    /// Writes an operation and puts its result in scope.
    #[inline]
    pub(super) fn define_op(&mut self, op: Op, inputs: &[Operand]) {
        let result = self.code.op(op, inputs);
        self.define(result);
    }

    /// A value for an instruction that keeps it visible, and so may pay a debt with it.
    #[inline]
    pub(super) fn consume(&mut self, fits: impl Fn(Type) -> bool) -> Option<Value> {
        let scope = &mut self.state.scope;
        let debt = if scope.debts() > self.style.pressure { scope.take_debt(&fits) } else { None };
        debt.or_else(|| scope.find(self.choices, fits))
    }

    /// A value for an instruction that may lose some of it, and so seldom pays a debt.
    #[inline]
    pub(super) fn glance(&mut self, fits: impl Fn(Type) -> bool) -> Option<Value> {
        if self.choices.chance(1, 3) {
            self.consume(fits)
        } else {
            self.state.scope.find(self.choices, fits)
        }
    }

    /// An integer of any type.
    pub(super) fn integer(&mut self) -> Value {
        let wanted = self.choices.pick(&self.style.integers);
        let found = if self.choices.chance(1, 2) { self.glance(Type::is_int) } else { None };
        found.unwrap_or_else(|| self.value_of(wanted))
    }

    /// A register of type `ty`, or a part of one.
    pub(super) fn value_of(&mut self, ty: Type) -> Value {
        if let Some(value) = self.partial_read(ty).or_else(|| self.consume(|found| found == ty)) {
            return value;
        }
        let source = self.consume(|_| true).expect("a parameter is in scope");
        let value = self.convert(source, ty);
        self.state.scope.offer(value);
        value
    }

    #[inline]
    pub(super) fn register(&mut self, ty: Type) -> Operand {
        self.value_of(ty).operand
    }

    /// A register or a constant of type `ty`.
    #[inline]
    pub(super) fn operand(&mut self, ty: Type) -> Operand {
        if self.choices.chance(1, 4) { self.constant(ty) } else { self.register(ty) }
    }

    /// An operand whose bits may be looked at.
    pub(super) fn exact_operand(&mut self, ty: Type) -> Operand {
        if self.choices.chance(1, 8) {
            return self.constant(ty);
        }
        let value = self.value_of(ty);
        self.make_exact(value)
    }

    #[inline]
    pub(super) fn constant(&mut self, ty: Type) -> Operand {
        let bits = constants::any(self.choices, ty);
        self.code.bits(ty, bits)
    }

    /// Sometimes, a part of a wider register.
    #[inline]
    fn partial_read(&mut self, ty: Type) -> Option<Value> {
        if !(ty.is_int() && fits_register(ty) && self.sometimes(Features::PARTIAL_READS, 3)) {
            return None;
        }
        let is_wider = |whole: Type| {
            whole.is_int() && whole.bits() > ty.bits() && whole.bits().is_power_of_two()
        };
        let whole = self.state.scope.find(self.choices, is_wider)?;
        let offset = self.choices.pick(&[0, 0, 0, ty.bits() as u8]);
        let part = Some(Part { offset, width: ty.width() });
        Some(Value { operand: Operand { part, ..whole.operand }, ty, exact: true })
    }

    /// A value of type `to` that depends on `value`.
    pub(super) fn convert(&mut self, value: Value, to: Type) -> Value {
        let operand = match (value.ty.is_int(), to.is_int()) {
            _ if value.ty == to => return value,
            (true, true) => {
                let extend = self.choices.pick(&[Op::ZExt, Op::SExt]);
                self.code.resize(extend, to, value.operand)
            }
            (true, false) => return self.integer_to_float(value, to),
            (false, true) => {
                let bits = self.bits_of(value);
                return self.convert(bits, to);
            }
            (false, false) => self.code.convert(Op::FConvert, to, value.operand),
        };
        Value { operand, ty: to, exact: to.is_int() }
    }

    /// An integer of type `to` that depends on every bit of `value`.
    pub(super) fn fold(&mut self, value: Value, to: Type) -> Operand {
        let Value { mut operand, ty, .. } = self.bits_of(value);
        let mut bits = ty.bits();
        while bits > to.bits() {
            bits = bits.div_ceil(2).max(to.bits());
            let high = self.code.op_with(Op::LShr, operand, bits.into());
            operand = self.code.op(Op::Xor, &[operand, high]);
        }
        self.code.resize(self.choices.pick(&[Op::ZExt, Op::SExt]), to, operand)
    }

    /// `value & mask`, as an integer of type `to`, which must hold the mask.
    pub(super) fn masked(&mut self, value: Operand, mask: u128, to: Type) -> Operand {
        if self.choices.chance(1, 2) {
            let resized = self.code.resize(Op::ZExt, to, value);
            return self.code.op_with(Op::And, resized, mask);
        }
        let masked = self.code.op_with(Op::And, value, mask);
        let is_positive = mask < self.code.type_of(value).width().sign_bit();
        let extend = if is_positive && self.choices.chance(1, 2) { Op::SExt } else { Op::ZExt };
        self.code.resize(extend, to, masked)
    }

    /// An `i1` that depends on data.
    pub(super) fn condition(&mut self) -> Operand {
        use IntCond::*;
        if self.choices.chance(1, 4)
            && let Some(known) = self.glance(|ty| ty == Type::I1)
        {
            return known.operand;
        }
        if self.sometimes(Features::FLOATS, 4) {
            return self.compare_floats();
        }
        let left = self.integer();
        // Random wide numbers never tie in their high halves, so those get near ones more often.
        let kind = if left.ty.bits() > 64 && self.choices.chance(1, 2) {
            3
        } else {
            self.choices.below(8)
        };
        let (op, right) = match kind {
            0 if self.style.has(Features::OVERFLOW_OPERATIONS) => {
                (self.choices.pick(&super::integers::OVERFLOW_TESTS), self.operand(left.ty))
            }
            1 => {
                let bit = 1 << self.choices.below(left.ty.bits() as usize);
                let tested = self.code.op_with(Op::And, left.operand, bit);
                return self.code.op_with(Op::ICmp(self.choices.pick(&[Ne, Eq])), tested, 0);
            }
            2 => {
                (Op::ICmp(self.choices.pick(&[Slt, Sgt, Sge, Sle, Eq])), self.code.bits(left.ty, 0))
            }
            // Numbers that differ in one bit, mostly the top one of some narrower type.
            3 => {
                let top = left.ty.bits() as usize - 1;
                let any = self.choices.below(top + 1);
                let bit = self.choices.pick(&[63, 63, 63, 31, 15, 7, any]).min(top);
                let cond = self.choices.pick(&[Slt, Sle, Sgt, Sge, Ult, Uge]);
                (Op::ICmp(cond), self.code.op_with(Op::Xor, left.operand, 1 << bit))
            }
            _ => {
                let cond = self.choices.pick(&[Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge, Eq, Ne]);
                (Op::ICmp(cond), self.operand(left.ty))
            }
        };
        self.code.op(op, &[left.operand, right])
    }

    pub(super) fn write_select(&mut self) {
        let ty = self.style.data_type(self.choices);
        let (chosen, other) = (self.operand(ty), self.operand(ty));
        let condition = self.condition();
        if self.choices.chance(1, 4) {
            self.state.scope.offer(Value { operand: condition, ty: Type::I1, exact: true });
        }
        self.define_op(Op::Select, &[condition, chosen, other]);
    }

    pub(super) fn write_copy(&mut self) {
        let source = self.consume(|_| true).expect("a parameter is in scope");
        if self.choices.chance(1, 4) {
            let constant = self.constant(source.ty);
            let copy = self.code.value(Opcode::Copy, source.ty, &[constant]);
            self.define_exact(copy);
        }
        let operand = self.code.value(Opcode::Copy, source.ty, &[source.operand]);
        self.state.scope.owe(Value { operand, ..source });
    }
}
