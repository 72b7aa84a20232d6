//! The words in which the table writes meanings.

use crate::registers::{FLAGS_TYPE, Flag};
use crate::{Cond, Size};
use phizz_ir::target::{Meaning, Step, StepId};
use phizz_ir::{IntCond, Op, Type, Typing};

/// A meaning that is being written, for an instruction of some size.
pub(super) struct Steps {
    pub meaning: Meaning,
    pub size: Size,
}

impl Steps {
    pub fn new(size: Size) -> Self {
        Self { meaning: Meaning::default(), size }
    }

    /// A constant. Each is made once.
    pub fn bits(&mut self, ty: Type, bits: u128) -> StepId {
        let bits = bits & ty.width().mask();
        let is_same =
            |(own, step): &(Type, Step)| *own == ty && matches!(*step, Step::Bits(b) if b == bits);
        let known = self.meaning.steps.iter().find(|(_, step)| is_same(step)).map(|(id, _)| id);
        known.unwrap_or_else(|| self.meaning.step(ty, Step::Bits(bits)))
    }

    pub fn undefined(&mut self, ty: Type) -> StepId {
        self.meaning.step(ty, Step::Undefined)
    }

    /// An operation whose inputs settle its type.
    pub fn op(&mut self, op: Op, inputs: &[StepId]) -> StepId {
        let last = self.meaning.type_of(inputs[inputs.len() - 1]);
        self.meaning.op(op, if op.typing() == Typing::Test { Type::I1 } else { last }, inputs)
    }

    /// An operation on `value` and a constant.
    pub fn with(&mut self, op: Op, value: StepId, bits: u128) -> StepId {
        let constant = self.bits(self.meaning.type_of(value), bits);
        self.op(op, &[value, constant])
    }

    pub fn not(&mut self, value: StepId) -> StepId {
        self.with(Op::Xor, value, u128::MAX)
    }

    /// Converts `value`, unless it has the type already.
    pub fn convert(&mut self, op: Op, ty: Type, value: StepId) -> StepId {
        if self.meaning.type_of(value) == ty { value } else { self.meaning.op(op, ty, &[value]) }
    }

    /// The bit of `value` with this number.
    pub fn bit(&mut self, value: StepId, number: u32) -> StepId {
        let shifted = if number == 0 { value } else { self.with(Op::LShr, value, number.into()) };
        self.convert(Op::Trunc, Type::I1, shifted)
    }

    pub fn is_zero(&mut self, value: StepId) -> StepId {
        self.with(Op::ICmp(IntCond::Eq), value, 0)
    }

    /// The flags, of which those not listed are undefined. The rest of `cleared` are zero.
    pub fn flags(&mut self, set: &[(Flag, StepId)], cleared: &[Flag]) -> StepId {
        let listed = set.iter().map(|&(flag, _)| flag).chain(cleared.iter().copied());
        let defined = listed.fold(0, |mask, flag| mask | 1 << flag as u32);
        let mut flags = self.undefined(FLAGS_TYPE);
        if defined != 0 {
            flags = self.with(Op::And, flags, !defined);
        }
        for &(flag, value) in set {
            let mut bit = self.convert(Op::ZExt, FLAGS_TYPE, value);
            if flag as u32 != 0 {
                bit = self.with(Op::Shl, bit, flag as u128);
            }
            flags = self.op(Op::Or, &[flags, bit]);
        }
        flags
    }

    pub fn undefined_flags(&mut self) -> StepId {
        self.flags(&[], &[])
    }

    /// Whether `cond` holds of `flags`.
    pub fn holds(&mut self, cond: Cond, flags: StepId) -> StepId {
        let mut combine = |op, a: Flag, b: Flag| {
            let bits = [a, b].map(|flag| self.bit(flags, flag as u32));
            self.op(op, &bits)
        };
        match cond {
            Cond::O => self.bit(flags, Flag::Overflow as u32),
            Cond::B => self.bit(flags, Flag::Carry as u32),
            Cond::E => self.bit(flags, Flag::Zero as u32),
            Cond::S => self.bit(flags, Flag::Sign as u32),
            Cond::P => self.bit(flags, Flag::Parity as u32),
            Cond::Be => combine(Op::Or, Flag::Carry, Flag::Zero),
            Cond::L => combine(Op::Xor, Flag::Sign, Flag::Overflow),
            Cond::Le => {
                let either = [Cond::L, Cond::E].map(|cond| self.holds(cond, flags));
                self.op(Op::Or, &either)
            }
            _ => {
                let opposite = self.holds(cond.inverted(), flags);
                self.not(opposite)
            }
        }
    }
}
