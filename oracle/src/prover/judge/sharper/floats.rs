//! Conversions between floats and the integers that a machine has no instruction for.

use super::{Forms, WORD};
use crate::prover::terms::{Term, Terms};
use phizz_ir::{FloatCond, IntCond, Op, Width};

/// An unsigned number as a float of this `width`, by way of a signed one.
pub(super) fn from_unsigned(terms: &mut Terms, a: Term, width: Width) -> Forms {
    let from = terms.width(a);
    let convert = |terms: &mut Terms, input| terms.op(Op::SIToF, width, &[input]);
    let is_small = terms.facts(a).zeros & from.sign_bit() != 0;
    let mut forms: Forms = is_small.then(|| convert(terms, a)).into_iter().collect();
    for wide in [Width::of(32), WORD].into_iter().filter(|&wide| wide > from) {
        let input = terms.pad_with_zeros(a, wide);
        forms.push(convert(terms, input));
    }
    if from == WORD {
        // Half of a large one rounds as it does, if the bit that falls off still counts.
        let [half, odd] = [Op::LShr, Op::And].map(|op| terms.with(op, a, 1));
        let (half, is_large) =
            (terms.binary(Op::Or, half, odd), terms.with(Op::ICmp(IntCond::Slt), a, 0));
        let input = terms.op(Op::Select, from, &[is_large, half, a]);
        let converted = convert(terms, input);
        let doubled = terms.binary(Op::FAdd, converted, converted);
        forms.push(terms.op(Op::Select, width, &[is_large, doubled, converted]));
    }
    forms
}

/// From a float that needs the top bit, taking that bit's value away is exact.
pub(super) fn to_unsigned_word(terms: &mut Terms, a: Term) -> Term {
    let top_bit = terms.constant(WORD, WORD.sign_bit());
    let limit = terms.op(Op::UIToF, terms.width(a), &[top_bit]);
    let is_large = terms.op(Op::FCmp(FloatCond::Oge), Width::BIT, &[a, limit]);
    let excess = terms.binary(Op::FSub, a, limit);
    let [small, excess] = [a, excess].map(|float| terms.op(Op::FToSI, WORD, &[float]));
    let large = terms.binary(Op::Xor, excess, top_bit);
    terms.op(Op::Select, WORD, &[is_large, large, small])
}
