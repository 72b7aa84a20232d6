//! Integers of more than 128 bits, which clang writes for runs of bit-fields and for `_BitInt`.
//!
//! Such a value is a row of 64-bit scalars, and a last one with the bits that are left over. An
//! operation extends its inputs to whole [`Words`], and cuts its result down again.

use super::arithmetic::Cast;
use super::expand::Expansion;
use super::intrinsic::{Intrinsic, exactly};
use super::words::{WORD_BITS, Words};
use super::{Lowering, Scalars, Value};
use crate::read::problem::{Result, unsupported};
use crate::read::syntax::Promises;
use crate::read::types::Ty;
use phizz_ir::{IntCond, Op, Operand, Type};

fn is_signed(test: IntCond) -> bool {
    matches!(test, IntCond::Slt | IntCond::Sle | IntCond::Sgt | IntCond::Sge)
}

impl Lowering<'_, '_> {
    pub(super) fn wide_literal(&mut self, ty: Ty) -> Result<Value> {
        let mut words = self.parser.wide_literal(self.integer_bits(ty)?)?.into_iter();
        let pieces = self.parser.scalars(ty)?.into_iter();
        let piece = |it: phizz_ir::Param| self.code.bits(it.ty, words.next().unwrap_or(0).into());
        let scalars: Scalars = pieces.map(piece).collect();
        Ok(self.make(ty, scalars))
    }

    fn integer_bits(&self, ty: Ty) -> Result<u32> {
        match ty {
            Ty::Wide(bits) => Ok(bits.into()),
            Ty::Scalar(Type::Int(width)) => Ok(width.bits()),
            _ => Err(self.parser.types.complain(ty, "is not an integer type")),
        }
    }

    /// An integer of any width, extended to words that hold at least `bits` bits.
    fn extend(&mut self, value: Value, signed: bool, bits: u32) -> Result<Words> {
        let (own, op) = (self.integer_bits(value.ty)?, if signed { Op::SExt } else { Op::ZExt });
        let mut words = Words::from_slice(self.scalars_of(value));
        let top = words.pop().expect("an integer has a scalar");
        let whole = Type::int(self.code.type_of(top).bits().next_multiple_of(WORD_BITS));
        let top = self.code.resize(op, whole, top)?;
        words.extend(self.code.regroup(&[top], Type::I64)?);
        if bits > own.next_multiple_of(WORD_BITS) {
            let filler = self.code.filler(&words, signed)?;
            words.resize(bits.div_ceil(WORD_BITS) as usize, filler);
        }
        Ok(words)
    }

    /// Two integers of one type, with room for `spare` more bits.
    fn extend_both(&mut self, [a, b]: [Value; 2], signed: bool, spare: u32) -> Result<[Words; 2]> {
        self.check_type(b, a.ty)?;
        let bits = self.integer_bits(a.ty)? + spare;
        Ok([self.extend(a, signed, bits)?, self.extend(b, signed, bits)?])
    }

    /// The low bits of `pieces`, laid end to end, as a value of type `ty`.
    pub(super) fn cut(&mut self, ty: Ty, pieces: &[Operand]) -> Result<Value> {
        // LLVM's poison takes in the whole value, and ours only some words.
        self.parser.promises |= Promises::CHOICE;
        let types = self.parser.scalars(ty)?;
        let scalars = self.code.recut(pieces, types.iter().map(|it| it.ty))?;
        Ok(self.make(ty, scalars))
    }

    pub(super) fn wide_arithmetic(&mut self, op: Op, inputs: [Value; 2]) -> Result<Value> {
        use Op::*;
        let signed = matches!(op, AShr | SDiv | SRem | SMin | SMax);
        let [a, b] = self.extend_both(inputs, signed, op.is_division().into())?;
        let words = match op {
            And | Or | Xor => self.code.wordwise(op, &a, &b)?,
            Add | Sub => self.code.add_words(op, &a, &b)?,
            Mul => self.code.multiply_words(&a, &b)?,
            Shl | LShr | AShr => self.code.shift_words(op, &a, b[0])?,
            UDiv | URem | SDiv | SRem => self.divide(op, &a, &b)?,
            UMin | UMax | SMin | SMax => {
                let less = if signed { IntCond::Slt } else { IntCond::Ult };
                let is_less = self.code.compare_words(less, &a, &b)?;
                let (yes, no) = if matches!(op, UMin | SMin) { (a, b) } else { (b, a) };
                self.code.select_words(is_less, &yes, &no)?
            }
            _ => return Err(self.parser.types.complain(inputs[0].ty, "is not a float")),
        };
        self.cut(inputs[0].ty, &words)
    }

    /// The inputs have a spare bit, so they have a sign either way.
    fn divide(&mut self, op: Op, a: &[Operand], b: &[Operand]) -> Result<Words> {
        if self.code.in_constant {
            return Err(unsupported("a constant division of more than 128 bits"));
        }
        let ((a, a_is_negative), (b, b_is_negative)) =
            (self.code.magnitude(a)?, self.code.magnitude(b)?);
        let [quotient, remainder] = self.code.divide_words(&a, &b)?;
        if matches!(op, Op::URem | Op::SRem) {
            return self.code.negate_if(a_is_negative, &remainder);
        }
        let signs_differ = self.code.op(Op::Xor, &[a_is_negative, b_is_negative])?;
        self.code.negate_if(signs_differ, &quotient)
    }

    pub(super) fn wide_compare(&mut self, test: IntCond, inputs: [Value; 2]) -> Result<Operand> {
        let [a, b] = self.extend_both(inputs, is_signed(test), 0)?;
        self.code.compare_words(test, &a, &b)
    }

    /// A cast from or to a wide integer.
    pub(super) fn wide_cast(&mut self, cast: Cast, value: Value, ty: Ty) -> Result<Value> {
        let is_float = |ty| matches!(ty, Ty::Scalar(Type::F32 | Type::F64));
        let words = match (cast, ty) {
            (Cast::Convert(op @ (Op::Trunc | Op::ZExt | Op::SExt)), _) => {
                let (from, to) = (self.integer_bits(value.ty)?, self.integer_bits(ty)?);
                if from == to || (from > to) != (op == Op::Trunc) {
                    return Err(self.cannot_cast(value, ty));
                }
                self.extend(value, op == Op::SExt, to)?
            }
            (Cast::Convert(op @ (Op::UIToF | Op::SIToF)), Ty::Scalar(float)) if is_float(ty) => {
                let words =
                    self.extend(value, op == Op::SIToF, self.integer_bits(value.ty)? + 1)?;
                let (size, is_negative) = self.code.magnitude(&words)?;
                let positive = self.code.words_to_float(float, &size)?;
                let negative = self.code.op(Op::FNeg, &[positive])?;
                Words::from_elem(self.code.select(is_negative, negative, positive)?, 1)
            }
            (Cast::Convert(Op::FToUI | Op::FToSI), Ty::Wide(bits)) if is_float(value.ty) => {
                let count = u32::from(bits).div_ceil(WORD_BITS) as usize;
                self.code.float_to_words(self.lane(value, 0), count)?
            }
            (Cast::IntToPointer, Ty::Scalar(Type::Ptr)) => self.scalars_of(value).into(),
            (Cast::PointerToInt, _) if value.ty == Type::Ptr.into() => {
                self.scalars_of(value).into()
            }
            (Cast::Bits, _) => return self.same_bits(value, ty),
            _ => return Err(self.cannot_cast(value, ty)),
        };
        self.cut(ty, &words)
    }

    /// A `bitcast` from or to a type that is not made of lanes.
    pub(super) fn same_bits(&mut self, value: Value, ty: Ty) -> Result<Value> {
        let bits = |ty| match ty {
            Ty::Vector(lane, lanes) if lane != Type::Ptr => {
                Some(u64::from(lane.bits()) * u64::from(lanes))
            }
            _ => self.parser.types.element_bits(ty),
        };
        if bits(value.ty) != bits(ty) {
            return Err(self.cannot_cast(value, ty));
        }
        self.cut(ty, &Scalars::from_slice(self.scalars_of(value)))
    }

    /// An intrinsic whose first argument is a wide integer.
    pub(super) fn wide_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        ty: Ty,
        arguments: &[Value],
    ) -> Result<Value> {
        use Intrinsic::{Flagged, Lanewise, WithOverflow};
        use Op::*;
        let first = arguments[0];
        match intrinsic {
            Flagged(op) | Lanewise(Expansion::Op(op @ (Popcount | Bswap | BitReverse))) => {
                self.wide_unary(op, first)
            }
            Lanewise(Expansion::Op(op @ (UMin | UMax | SMin | SMax))) => {
                self.wide_arithmetic(op, exactly(arguments)?)
            }
            Lanewise(Expansion::Op(op @ (UAddSat | SAddSat | USubSat | SSubSat))) => {
                self.saturating(op, exactly(arguments)?)
            }
            Lanewise(Expansion::Op(op @ (Fshl | Fshr))) => self.funnel(op, exactly(arguments)?),
            Lanewise(Expansion::ThreeWay(less)) => {
                let [a, b] = exactly(arguments)?;
                let order = [self.wide_compare(less, [b, a])?, self.wide_compare(less, [a, b])?];
                let [above, below] = order.map(|it| self.code.convert(ZExt, Type::I64, it));
                let difference = self.code.op(Sub, &[above?, below?])?;
                let difference = self.make(Type::I64.into(), [difference]);
                let words = self.extend(difference, true, self.integer_bits(ty)?)?;
                self.cut(ty, &words)
            }
            WithOverflow(op, test) => {
                let signed = matches!(test, SAddO | SSubO | SMulO);
                let (wrapped, overflows, _) = self.checked(op, signed, exactly(arguments)?)?;
                let mut scalars = Scalars::from_slice(self.scalars_of(wrapped));
                scalars.push(overflows);
                let ty = self.pair_like(ty, first.ty, Type::I1.into());
                Ok(self.make(ty, scalars))
            }
            _ => Err(self.parser.types.complain(first.ty, "is not for this intrinsic")),
        }
    }

    fn wide_unary(&mut self, op: Op, value: Value) -> Result<Value> {
        let (bits, mut a) = (self.integer_bits(value.ty)?, self.extend(value, op == Op::Abs, 0)?);
        let spare = self.code.word((bits.next_multiple_of(WORD_BITS) - bits).into());
        let words = match op {
            Op::Abs => self.code.magnitude(&a)?.0,
            Op::Bswap | Op::BitReverse => {
                a = a.iter().rev().map(|&word| self.code.op(op, &[word])).collect::<Result<_>>()?;
                self.code.shift_words(Op::LShr, &a, spare)?
            }
            _ => {
                let count = self.code.count_bits(op, &a)?;
                // The spare bits were counted too.
                let count = match op {
                    Op::Clz => self.code.op(Op::Sub, &[count, spare])?,
                    _ => self.code.op_with(Op::UMin, count, bits.into())?,
                };
                Words::from_elem(count, 1)
            }
        };
        self.cut(value.ty, &words)
    }

    /// The wrapped result, whether it differs from the exact one, and whether that is negative.
    fn checked(
        &mut self,
        op: Op,
        signed: bool,
        inputs: [Value; 2],
    ) -> Result<(Value, Operand, Operand)> {
        let bits = self.integer_bits(inputs[0].ty)?;
        let spare = if op == Op::Mul { bits } else { 2 };
        let [a, b] = self.extend_both(inputs, signed, spare)?;
        let exact = match op {
            Op::Mul => self.code.multiply_words(&a, &b)?,
            _ => self.code.add_words(op, &a, &b)?,
        };
        let wrapped = self.cut(inputs[0].ty, &exact)?;
        let again = self.extend(wrapped, signed, bits + spare)?;
        let overflows = self.code.compare_words(IntCond::Ne, &exact, &again)?;
        Ok((wrapped, overflows, self.code.is_negative(&exact)?))
    }

    fn saturating(&mut self, op: Op, inputs: [Value; 2]) -> Result<Value> {
        let (ty, signed) = (inputs[0].ty, matches!(op, Op::SAddSat | Op::SSubSat));
        let plain = if matches!(op, Op::UAddSat | Op::SAddSat) { Op::Add } else { Op::Sub };
        let (wrapped, overflows, is_too_low) = self.checked(plain, signed, inputs)?;
        let mut scalars = Scalars::from_slice(self.scalars_of(wrapped));
        for (index, scalar) in scalars.iter_mut().enumerate() {
            let has_sign = signed && index + 1 == wrapped.len as usize;
            let least = if has_sign { self.code.type_of(*scalar).width().sign_bit() } else { 0 };
            let [least, greatest] = [least, !least].map(|bits| self.code.like(*scalar, bits));
            let bound = self.code.select(is_too_low, least, greatest)?;
            *scalar = self.code.select(overflows, bound, *scalar)?;
        }
        Ok(self.make(ty, scalars))
    }

    /// Shifts both inputs as one number of twice the width.
    fn funnel(&mut self, op: Op, [high, low, amount]: [Value; 3]) -> Result<Value> {
        let bits = self.integer_bits(high.ty)?;
        self.check_type(low, high.ty)?;
        self.check_type(amount, high.ty)?;
        let width = self.code.word(bits.into());
        let amount = self.extend(amount, false, bits + 1)?;
        let modulus = self.code.small_number(width, amount.len());
        let mut amount = match bits.is_power_of_two() {
            true => self.code.op_with(Op::And, amount[0], (bits - 1).into())?,
            false => self.divide(Op::URem, &amount, &modulus)?[0],
        };
        if op == Op::Fshl {
            amount = self.code.op(Op::Sub, &[width, amount])?;
        }
        let both = [self.scalars_of(low), self.scalars_of(high)].concat();
        let count = (2 * bits).div_ceil(WORD_BITS) as usize;
        let both = self.code.recut(&both, std::iter::repeat_n(Type::I64, count))?;
        let shifted = self.code.shift_words(Op::LShr, &both, amount)?;
        self.cut(high.ty, &shifted)
    }
}
