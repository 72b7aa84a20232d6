//! Other ways to compute an operation, as machines and compilers do it.
//!
//! Each gives the same bits wherever the operation's own are defined, and perhaps defines more. So
//! whatever refines it refines the operation. Most rest on this: a product, a quotient, an order or
//! a count is undefined as a whole, or from some bit upwards, if a bit of an input is.

mod definitions;
mod floats;
mod halves;

use crate::prover::terms::{Kind, Poison, Term, Terms};
use phizz_ir::{IntCond, Op, Width};
use smallvec::{SmallVec, smallvec};

/// The width of a register. Machines convert such a number to and from floats only as a signed one.
const WORD: Width = Width::of(64);

type Forms = SmallVec<[Term; 2]>;

/// Terms that refine `term`.
pub(super) fn sharper_forms(terms: &mut Terms, term: Term) -> Forms {
    let node = terms[term];
    let mut forms = match node.kind {
        Kind::Op(op) => of_operation(terms, op, term),
        Kind::Extract(offset) => of_slice(terms, node.inputs[0], offset.into(), node.width),
        _ => smallvec![],
    };
    if let Kind::Op(op) = node.kind
        && op.arity() == 2
        && terms.width(node.inputs[0]) > WORD
        && terms.facts(term).poison == Poison::Never
    {
        forms.extend(halves::forms(terms, op, node.inputs[0], node.inputs[1]));
    }
    forms.retain(|form| *form != term);
    forms
}

/// Logic works bit by bit, and the low bits of a sum or a product come from low bits alone.
fn of_slice(terms: &mut Terms, whole: Term, offset: u32, width: Width) -> Forms {
    let ([a, b, c], Kind::Op(op)) = (terms[whole].inputs, terms[whole].kind) else {
        return smallvec![];
    };
    let forms = sharper_forms(terms, whole);
    let mut forms: Forms = forms.into_iter().map(|it| terms.extract(it, offset, width)).collect();
    if op == Op::Mul && offset == WORD.bits() && width == WORD {
        return forms.into_iter().chain(halves::with_idle_products(terms, whole)).collect();
    }
    let mut slice = |term| terms.extract(term, offset, width);
    let inputs = match op {
        Op::And | Op::Or | Op::Xor => [slice(a), slice(b), c],
        Op::Add | Op::Sub | Op::Mul if offset == 0 => [slice(a), slice(b), c],
        Op::Select => [a, slice(b), slice(c)],
        _ => return forms,
    };
    forms.push(terms.op(op, width, &inputs[..op.arity()]));
    forms
}

fn of_operation(terms: &mut Terms, op: Op, term: Term) -> Forms {
    let node = terms[term];
    let [a, b, c] = node.inputs;
    let number = (op.arity() == 2).then(|| terms.known(b)).flatten();
    let form = match op {
        Op::Sub | Op::Xor if a == b => Some(terms.constant(node.width, 0)),
        Op::Add if number == Some(0) => Some(a),
        Op::Mul | Op::UDiv | Op::URem | Op::SDiv => {
            number.and_then(|it| by_number(terms, op, a, it))
        }
        Op::ICmp(test) => number.and_then(|it| against_number(terms, test, a, it)),
        // A select would not pass on the poison of the arm that it does not take.
        _ if terms.facts(term).poison != Poison::Never => None,
        Op::Shl | Op::LShr | Op::AShr => {
            let count = masked_count(terms, b);
            Some(terms.binary(op, a, count))
        }
        Op::Fshl | Op::Fshr if node.width.bits().is_power_of_two() => {
            let count = masked_count(terms, c);
            Some(terms.op(op, node.width, &[a, b, count]))
        }
        Op::UMin | Op::UMax | Op::SMin | Op::SMax => {
            return smallvec![extreme(terms, op, a, b), extreme(terms, op, b, a)];
        }
        Op::Abs
        | Op::BitReverse
        | Op::UAddO
        | Op::SAddO
        | Op::SSubO
        | Op::UAddSat
        | Op::SAddSat
        | Op::USubSat
        | Op::SSubSat => Some(definitions::by_definition(terms, op, term)),
        Op::Select if matches!(terms[a].kind, Kind::Op(Op::ICmp(_))) => {
            let test = sharper_forms(terms, a).first().copied();
            test.map(|test| terms.op(op, node.width, &[test, b, c]))
        }
        Op::UMulHigh | Op::SMulHigh if node.width.bits() <= 32 => {
            let wide = if node.width.bits() <= 16 { Width::of(32) } else { WORD };
            let extension = if op == Op::UMulHigh { Op::ZExt } else { Op::SExt };
            let [a, b] = [a, b].map(|input| terms.op(extension, wide, &[input]));
            let product = terms.binary(Op::Mul, a, b);
            Some(terms.extract(product, node.width.bits(), node.width))
        }
        Op::Ctz | Op::Clz => Some(bit_scan(terms, op, term)),
        Op::UIToF => return floats::from_unsigned(terms, a, node.width),
        Op::FToUI if node.width == WORD => Some(floats::to_unsigned_word(terms, a)),
        // What fits the narrow type fits a wider signed one.
        Op::FToUI | Op::FToSI if node.width.bits() < 64 => {
            let wide = Width::of(if node.width.bits() < 32 { 32 } else { 64 });
            let converted = terms.op(Op::FToSI, wide, &[a]);
            Some(terms.low(converted, node.width))
        }
        _ => None,
    };
    form.into_iter().collect()
}

/// A count that is out of range leaves the result undefined, so only its low bits matter.
fn masked_count(terms: &mut Terms, count: Term) -> Term {
    let limit = terms.width(count).bits().next_power_of_two().max(32);
    terms.with(Op::And, count, (limit - 1).into())
}

/// Products and quotients by a power of two are shifts.
fn by_number(terms: &mut Terms, op: Op, a: Term, number: u128) -> Option<Term> {
    let width = terms.width(a);
    if op == Op::SDiv && number >= width.sign_bit() {
        return None;
    } else if op == Op::UDiv && number > width.sign_bit() {
        let fits_once = terms.with(Op::ICmp(IntCond::Uge), a, number);
        return Some(terms.pad_with_zeros(fits_once, width));
    } else if op == Op::SDiv && terms.facts(a).zeros & width.sign_bit() != 0 && number != 0 {
        return Some(terms.with(Op::UDiv, a, number));
    }
    let log = number.is_power_of_two().then(|| number.ilog2())?;
    Some(match op {
        Op::Mul => terms.with(Op::Shl, a, log.into()),
        Op::UDiv => terms.with(Op::LShr, a, log.into()),
        Op::URem => terms.with(Op::And, a, number - 1),
        _ if log == 0 => a,
        // A shift rounds down, so a negative dividend is first raised by the divisor less one.
        _ => {
            let signs = terms.with(Op::AShr, a, (width.bits() - 1).into());
            let bias = terms.with(Op::LShr, signs, (width.bits() - log).into());
            let raised = terms.binary(Op::Add, a, bias);
            terms.with(Op::AShr, raised, log.into())
        }
    })
}

fn against_number(terms: &mut Terms, test: IntCond, a: Term, number: u128) -> Option<Term> {
    let is_zero = |terms: &mut Terms| terms.with(Op::ICmp(IntCond::Eq), a, 0);
    Some(match (test, number) {
        (IntCond::Ult, 0) => terms.constant(Width::BIT, 0),
        (IntCond::Ult, 1) => is_zero(terms),
        (IntCond::Slt, 0) => terms.sign(a),
        (IntCond::Slt, 1) if terms.width(a) != Width::BIT => {
            let (sign, is_zero) = (terms.sign(a), is_zero(terms));
            terms.binary(Op::Or, sign, is_zero)
        }
        (IntCond::Eq, 0) => match (terms[a].kind, terms[a].inputs) {
            (Kind::Op(Op::Sub | Op::Xor), [x, y, _]) => terms.compare(IntCond::Eq, x, y),
            _ => bit_test(terms, a)?,
        },
        _ => return None,
    })
}

/// Whether `bits` are all zero, if they are taken from `1 << n`: that is bit `n` of their mask.
fn bit_test(terms: &mut Terms, bits: Term) -> Option<Term> {
    let (mut shifted, mut mask) = (None, 0);
    for (_, piece) in terms.pieces(bits).filter(|it| terms.known(it.1) != Some(0)) {
        let [a, b, _] = terms[piece].inputs;
        let (whole, taken) = match terms[piece].kind {
            Kind::Extract(offset) => (a, terms.width(piece).mask() << offset),
            Kind::Op(Op::And) => match terms[a].kind {
                Kind::Extract(offset) => (terms[a].inputs[0], terms.known(b)? << offset),
                _ => (a, terms.known(b)?),
            },
            _ => return None,
        };
        (*shifted.get_or_insert(whole) == whole).then_some(())?;
        mask |= taken;
    }
    let [one, count, _] = terms.applied(shifted?, Op::Shl)?;
    (terms.known(one)? == 1 && mask != 0).then(|| {
        let mask = terms.constant(terms.width(one), mask);
        let lowered = terms.binary(Op::LShr, mask, count);
        let is_set = terms.low(lowered, Width::BIT);
        terms.not(is_set)
    })
}

fn extreme(terms: &mut Terms, op: Op, a: Term, b: Term) -> Term {
    let test = match op {
        Op::UMin => IntCond::Ult,
        Op::UMax => IntCond::Ugt,
        Op::SMin => IntCond::Slt,
        _ => IntCond::Sgt,
    };
    let takes_first = terms.compare(test, a, b);
    terms.op(Op::Select, terms.width(a), &[takes_first, a, b])
}

/// A `count` of zeros, by way of a search for the first set bit that is undefined if there is none.
fn bit_scan(terms: &mut Terms, op: Op, count: Term) -> Term {
    let (input, width) = (terms[count].inputs[0], terms.width(count));
    let flipped = if op == Op::Clz { width.bits() - 1 } else { 0 };
    let is_zero = terms.with(Op::ICmp(IntCond::Eq), input, 0);
    let mut position = terms.with(Op::Xor, count, flipped.into());
    for if_zero in [terms.undefined(width), terms.constant(width, (width.bits() ^ flipped).into())]
    {
        position = terms.op(Op::Select, width, &[is_zero, if_zero, position]);
    }
    terms.with(Op::Xor, position, flipped.into())
}
