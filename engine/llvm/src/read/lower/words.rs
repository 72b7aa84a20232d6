//! Schoolbook arithmetic on numbers of several 64-bit words, the lowest first.
//!
//! The inputs of an operation have the same count of words, and so has its result.

use super::Scalars;
use super::code::Code;
use crate::read::problem::Result;
use phizz_ir::{FloatCond, IntCond, Op, Opcode, Operand, Sense, Type};

pub type Words = Scalars;

pub const WORD_BITS: u32 = 64;
const NOT_EQUAL: Op = Op::ICmp(IntCond::Ne);

impl Code {
    pub fn word(&mut self, bits: u64) -> Operand {
        self.bits(Type::I64, bits.into())
    }

    /// The number whose lowest word is `low`, and whose other words are zero.
    pub fn small_number(&mut self, low: Operand, count: usize) -> Words {
        let mut words = Words::from_elem(self.word(0), count);
        words[0] = low;
        words
    }

    pub fn is_negative(&mut self, a: &[Operand]) -> Result<Operand> {
        self.op_with(Op::ICmp(IntCond::Slt), a[a.len() - 1], 0)
    }

    /// The word that extends `a`.
    pub fn filler(&mut self, a: &[Operand], signed: bool) -> Result<Operand> {
        if signed { self.op_with(Op::AShr, a[a.len() - 1], 63) } else { Ok(self.word(0)) }
    }

    pub fn wordwise(&mut self, op: Op, a: &[Operand], b: &[Operand]) -> Result<Words> {
        a.iter().zip(b).map(|(&a, &b)| self.op(op, &[a, b])).collect()
    }

    pub fn select_words(&mut self, test: Operand, a: &[Operand], b: &[Operand]) -> Result<Words> {
        a.iter().zip(b).map(|(&a, &b)| self.select(test, a, b)).collect()
    }

    /// Adds or subtracts one word, and says whether that carried or borrowed.
    fn carrying(&mut self, op: Op, a: Operand, b: Operand) -> Result<(Operand, Operand)> {
        let carries = self.op(if op == Op::Add { Op::UAddO } else { Op::USubO }, &[a, b])?;
        Ok((self.op(op, &[a, b])?, self.convert(Op::ZExt, Type::I64, carries)?))
    }

    /// `op` is `Add` or `Sub`.
    pub fn add_words(&mut self, op: Op, a: &[Operand], b: &[Operand]) -> Result<Words> {
        let (mut sum, mut carry) = (Words::new(), self.word(0));
        for (&a, &b) in a.iter().zip(b) {
            let (partial, first) = self.carrying(op, a, b)?;
            let (word, second) = self.carrying(op, partial, carry)?;
            carry = self.op(Op::Or, &[first, second])?;
            sum.push(word);
        }
        Ok(sum)
    }

    pub fn negate_if(&mut self, test: Operand, a: &[Operand]) -> Result<Words> {
        let zero = Words::from_elem(self.word(0), a.len());
        let negated = self.add_words(Op::Sub, &zero, a)?;
        self.select_words(test, &negated, a)
    }

    /// The absolute value, and whether `a` is negative.
    pub fn magnitude(&mut self, a: &[Operand]) -> Result<(Words, Operand)> {
        let is_negative = self.is_negative(a)?;
        Ok((self.negate_if(is_negative, a)?, is_negative))
    }

    pub fn multiply_words(&mut self, a: &[Operand], b: &[Operand]) -> Result<Words> {
        let zero = self.word(0);
        let mut product = Words::from_elem(zero, a.len());
        for (row, &a) in a.iter().enumerate().filter(|&(_, &a)| a != zero) {
            let mut carry = zero;
            for (total, &b) in product[row..].iter_mut().zip(b) {
                // A product of two words plus two more always fits in two.
                let (mut low, mut high) =
                    (self.op(Op::Mul, &[a, b])?, self.op(Op::UMulHigh, &[a, b])?);
                for term in [*total, carry].into_iter().filter(|&term| term != zero) {
                    (low, carry) = self.carrying(Op::Add, low, term)?;
                    high = self.op(Op::Add, &[high, carry])?;
                }
                (*total, carry) = (low, high);
            }
        }
        Ok(product)
    }

    /// The highest words that differ decide. Only the top ones have a sign.
    pub fn compare_words(
        &mut self,
        test: IntCond,
        a: &[Operand],
        b: &[Operand],
    ) -> Result<Operand> {
        use IntCond::*;
        let unsigned = match test {
            Slt => Ult,
            Sle => Ule,
            Sgt => Ugt,
            Sge => Uge,
            other => other,
        };
        let mut answer = None;
        for (index, pair) in a.iter().zip(b).map(|(&a, &b)| [a, b]).enumerate() {
            let here =
                self.op(Op::ICmp(if index + 1 == a.len() { test } else { unsigned }), &pair)?;
            answer =
                Some(answer.map_or(Ok(here), |lower| self.choose(NOT_EQUAL, pair, here, lower))?);
        }
        Ok(answer.expect("a number has a word"))
    }

    /// Shifts by whole words first, one bit of the amount at a time, and then by the rest.
    pub fn shift_words(&mut self, op: Op, a: &[Operand], amount: Operand) -> Result<Words> {
        let filler = self.filler(a, op == Op::AShr)?;
        // The word whose bits move to `index`, over a distance of so many words.
        let source = |words: &[Operand], index: usize, distance: usize| {
            let from =
                if op == Op::Shl { index.checked_sub(distance) } else { Some(index + distance) };
            from.and_then(|from| words.get(from).copied()).unwrap_or(filler)
        };
        let (known, mut words) = (self.function.as_bits(amount), Words::from_slice(a));
        for distance in (0..).map(|bit| 1 << bit).take_while(|&distance| distance < a.len()) {
            let moved: Words = (0..a.len()).map(|index| source(&words, index, distance)).collect();
            let bit = distance as u128 * u128::from(WORD_BITS);
            match known {
                Some(amount) if amount & bit == 0 => {}
                Some(_) => words = moved,
                None => {
                    let masked = self.op_with(Op::And, amount, bit)?;
                    let moves = self.op_with(NOT_EQUAL, masked, 0)?;
                    words = self.select_words(moves, &moved, &words)?;
                }
            }
        }
        if known.is_some_and(|amount| amount.is_multiple_of(WORD_BITS.into())) {
            return Ok(words);
        }
        let funnel = |(index, &word): (usize, &Operand)| match source(&words, index, 1) {
            lower if op == Op::Shl => self.op(Op::Fshl, &[word, lower, amount]),
            higher => self.op(Op::Fshr, &[higher, word, amount]),
        };
        words.iter().enumerate().map(funnel).collect()
    }

    /// `Popcount`, `Clz` or `Ctz`, as one word.
    pub fn count_bits(&mut self, op: Op, a: &[Operand]) -> Result<Operand> {
        let (mut words, mut count) = (Words::from_slice(a), self.word(0));
        if op == Op::Ctz {
            words.reverse();
        }
        for word in words {
            let own = self.op(op, &[word])?;
            count = self.op(Op::Add, &[count, own])?;
            if op != Op::Popcount {
                let zero = self.word(0);
                count = self.choose(NOT_EQUAL, [word, zero], own, count)?;
            }
        }
        Ok(count)
    }

    /// The unsigned quotient and remainder, from a loop that finds one bit in each round. The top
    /// bit of `b` must be clear. The code goes on in a new block.
    pub fn divide_words(&mut self, a: &[Operand], b: &[Operand]) -> Result<[Words; 2]> {
        let count = a.len();
        // The dividend leaves the low half of this pair as the quotient enters it.
        let mut start = Words::from_slice(a);
        start.resize(2 * count, self.word(0));
        start.push(self.word(count as u64 * u64::from(WORD_BITS)));
        let (before, body) = (self.function.add_block(), self.function.add_block());
        self.block = body;
        let (phis, state): (Vec<_>, Words) =
            start.iter().map(|_| self.builder().phi(Type::I64)).unzip();

        let one = self.word(1);
        let mut next = self.shift_words(Op::Shl, &state[..2 * count], one)?;
        let less = self.add_words(Op::Sub, &next[count..], b)?;
        let is_too_small = self.is_negative(&less)?;
        let remainder = self.select_words(is_too_small, &next[count..], &less)?;
        next[count..].copy_from_slice(&remainder);
        let with_bit = self.op(Op::Or, &[next[0], one])?;
        next[0] = self.select(is_too_small, next[0], with_bit)?;
        next.push(self.op(Op::Sub, &[state[2 * count], one])?);
        let goes_on = self.op_with(NOT_EQUAL, next[2 * count], 0)?;
        self.effect(Opcode::Branch(Sense::If), &[goes_on, body.into()]);

        for ((phi, first), &later) in phis.into_iter().zip(start).zip(&next) {
            for input in [first, before.into(), later, body.into()] {
                self.function.push_input(phi, input);
            }
        }
        self.block = self.function.add_block();
        Ok([Words::from_slice(&next[..count]), remainder])
    }

    /// Converts the highest word that is not zero together with the next. Whatever lies below
    /// them only matters to the rounding, and as one bit.
    pub fn words_to_float(&mut self, ty: Type, a: &[Operand]) -> Result<Operand> {
        let (zero, mut below) = (self.word(0), self.bits(Type::I1, 0));
        let (mut top, mut scale) = ([a[0], a[1]], self.float(ty, 1.0));
        for (dropped, window) in (1..).zip(a.windows(3)) {
            let has_bits = self.op(NOT_EQUAL, &[window[0], zero])?;
            below = self.op(Op::Or, &[below, has_bits])?;
            let sticky = self.convert(Op::ZExt, Type::I64, below)?;
            let low = self.op(Op::Or, &[window[1], sticky])?;
            let is_used = self.op(NOT_EQUAL, &[window[2], zero])?;
            let chosen = self.select_words(is_used, &[low, window[2]], &top)?;
            top.copy_from_slice(&chosen);
            let power = self.float(ty, 2f64.powi(WORD_BITS as i32 * dropped));
            scale = self.select(is_used, power, scale)?;
        }
        let top = self.regroup(&top, Type::I128)?[0];
        let rounded = self.convert(Op::UIToF, ty, top)?;
        self.op(Op::FMul, &[rounded, scale])
    }

    /// A float too large for one word is its mantissa, shifted.
    pub fn float_to_words(&mut self, float: Operand, count: usize) -> Result<Words> {
        const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        const BIAS: u32 = f64::MAX_EXP as u32 - 1;
        let is_double = self.type_of(float) == Type::F64;
        let float = if is_double { float } else { self.convert(Op::FConvert, Type::F64, float)? };
        let size = self.op(Op::FAbs, &[float])?;
        let bits = self.as_integer(size)?;
        let fraction = self.op_with(Op::And, bits, (1 << FRACTION_BITS) - 1)?;
        let mantissa = self.op_with(Op::Or, fraction, 1 << FRACTION_BITS)?;
        let exponent = self.op_with(Op::LShr, bits, FRACTION_BITS.into())?;
        let distance = self.op_with(Op::Sub, exponent, (BIAS + FRACTION_BITS).into())?;
        let mantissa = self.small_number(mantissa, count);
        let large = self.shift_words(Op::Shl, &mantissa, distance)?;
        let small = self.convert(Op::FToSI, Type::I64, size)?;
        let small = self.small_number(small, count);
        let is_small = self.op_with(Op::ICmp(IntCond::Slt), distance, 0)?;
        let whole = self.select_words(is_small, &small, &large)?;
        let is_negative = self.op_with(Op::FCmp(FloatCond::Olt), float, 0)?;
        self.negate_if(is_negative, &whole)
    }
}
