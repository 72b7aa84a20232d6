//! Operations on values that are wider than a register, in terms of their halves.

use super::{Forms, WORD};
use crate::prover::terms::{Term, Terms};
use phizz_ir::{IntCond, Op, Width};

pub(super) fn forms(terms: &mut Terms, op: Op, a: Term, b: Term) -> Forms {
    let mut forms: Forms = by_halves(terms, op, a, b).into_iter().collect();
    if let (Op::ICmp(less), Some(number)) = (op, terms.known(b)) {
        forms.extend(not_above(terms, less, a, number));
    }
    forms
}

fn halves(terms: &mut Terms, term: Term) -> [Term; 2] {
    [terms.low(term, WORD), terms.high(term, WORD.bits())]
}

/// An undefined bit in a low half leaves the whole high half of a sum or product undefined, so it
/// does no harm that it leaves the carry so.
fn by_halves(terms: &mut Terms, op: Op, a: Term, b: Term) -> Option<Term> {
    let ([a_low, a_high], [b_low, b_high]) = (halves(terms, a), halves(terms, b));
    let top = terms.width(a_high);
    let high = match op {
        Op::Add | Op::Sub => {
            let test = if op == Op::Add { Op::UAddO } else { Op::USubO };
            let carries = terms.op(test, Width::BIT, &[a_low, b_low]);
            let (high, carry) =
                (terms.binary(op, a_high, b_high), terms.pad_with_zeros(carries, top));
            terms.binary(op, high, carry)
        }
        Op::Mul => {
            let carried = terms.binary(Op::UMulHigh, a_low, b_low);
            let carried = terms.low(carried, top);
            [(a_low, b_high), (b_low, a_high)].into_iter().fold(carried, |sum, (low, high)| {
                let low = terms.low(low, top);
                let product = terms.binary(Op::Mul, low, high);
                terms.binary(Op::Add, sum, product)
            })
        }
        Op::ICmp(IntCond::Eq) => {
            let (low, high) =
                (terms.binary(Op::Xor, a_low, b_low), terms.binary(Op::Xor, a_high, b_high));
            let high = terms.pad_with_zeros(high, WORD);
            let differences = terms.binary(Op::Or, low, high);
            return Some(terms.with(op, differences, 0));
        }
        Op::ICmp(less) => return Some(is_less(terms, less, a, b)),
        _ => return None,
    };
    let low = terms.binary(op, a_low, b_low);
    Some(terms.concat(low, high))
}

/// `a < number` is also how `!(a > number - 1)` is spelled.
fn not_above(terms: &mut Terms, less: IntCond, a: Term, number: u128) -> Option<Term> {
    let width = terms.width(a);
    let least = if less == IntCond::Slt { width.sign_bit() } else { 0 };
    (less != IntCond::Eq && number != least).then(|| {
        let limit = terms.constant(width, number.wrapping_sub(1));
        let is_above = is_less(terms, less, limit, a);
        terms.not(is_above)
    })
}

fn is_less(terms: &mut Terms, less: IntCond, a: Term, b: Term) -> Term {
    let ([a_low, a_high], [b_low, b_high]) = (halves(terms, a), halves(terms, b));
    let is_tie = terms.compare(IntCond::Eq, a_high, b_high);
    let by_low = terms.compare(IntCond::Ult, a_low, b_low);
    let by_high = terms.compare(less, a_high, b_high);
    terms.op(Op::Select, Width::BIT, &[is_tie, by_low, by_high])
}

/// The high half of a `product`, plus a low half times a high half that is zero. That adds nothing,
/// not even undefined bits: if a low half has one, all of the high half is undefined already.
pub(super) fn with_idle_products(terms: &mut Terms, product: Term) -> [Term; 2] {
    let ([a, b, _], high) = (terms[product].inputs, terms.high(product, WORD.bits()));
    [a, b].map(|factor| {
        let low = terms.low(factor, WORD);
        let idle = terms.with(Op::Mul, low, 0);
        terms.binary(Op::Add, high, idle)
    })
}
