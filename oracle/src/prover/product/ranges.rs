//! Following a switch through the tests that replaced it, by the values that its selector can have.

use crate::prover::code::{Decision, Exit};
use crate::prover::terms::{Kind, Term, Terms, types_of};
use phizz_ir::semantics::{Concrete, compute};
use phizz_ir::{IntCond, Op, Width};
use std::collections::BTreeMap;

/// How many ranges one decision may be tried on, besides some for each case.
const TRIES: usize = 20_000;
/// How many operations may stand between a pivot and a selector.
const DEPTH: u32 = 12;

/// The least and the greatest of a run of unsigned numbers.
type Interval = (u128, u128);

/// A defined term, and the values that it can have on the path in hand, in ascending order.
#[derive(Clone)]
pub(super) struct Pivot {
    term: Term,
    values: Vec<Interval>,
}

enum Stuck {
    /// A narrower interval may give an answer.
    TooWide,
    /// The term depends on more than the pivot, or can be undefined.
    Foreign,
}

impl Pivot {
    /// The innermost term that `selector` is computed from alone, and is only defined with.
    pub fn under(terms: &Terms, mut selector: Term) -> Self {
        loop {
            let mut unknown =
                terms.pieces(selector).filter(|&(_, piece)| terms.known(piece).is_none());
            let inner = match terms[selector].kind {
                Kind::Concat => unknown.next().filter(|_| unknown.next().is_none()).map(|it| it.1),
                Kind::Op(Op::SExt) => Some(terms[selector].inputs[0]),
                _ => terms.as_offset(selector).map(|(base, _)| base),
            };
            match inner {
                Some(inner) => selector = inner,
                None => {
                    return Self {
                        term: selector,
                        values: vec![(0, terms.width(selector).mask())],
                    };
                }
            }
        }
    }

    /// Sorts its values by the way that `decision` goes for them.
    pub fn split(&self, terms: &Terms, decision: &Decision) -> Option<Vec<(Option<Exit>, Self)>> {
        let mut ways = BTreeMap::<Option<Exit>, Vec<Interval>>::new();
        let mut pending: Vec<Interval> = self.values.iter().rev().copied().collect();
        let mut tries = TRIES + 300 * (decision.cases.len() + self.values.len());
        while let Some((low, high)) = pending.pop() {
            tries = tries.checked_sub(1)?;
            let selected = self.evaluate(terms, decision.selector, (low, high), DEPTH);
            match selected.and_then(|interval| way(decision, interval)) {
                Ok(way) => match ways.entry(way).or_default() {
                    values if values.last().is_some_and(|last| last.1 + 1 == low) => {
                        values.last_mut()?.1 = high;
                    }
                    values => values.push((low, high)),
                },
                Err(Stuck::TooWide) if low < high => {
                    let middle = low.midpoint(high);
                    pending.extend([(middle + 1, high), (low, middle)]);
                }
                Err(_) => return None,
            }
        }
        Some(
            ways.into_iter().map(|(way, values)| (way, Self { term: self.term, values })).collect(),
        )
    }

    /// A bit that is 0 for the values that it has.
    pub fn excluded(&self, terms: &mut Terms) -> Term {
        let none = terms.constant(Width::BIT, 1);
        self.values.iter().fold(none, |outside, &(low, high)| {
            let distance = terms.with(Op::Sub, self.term, low);
            let beyond = terms.with(Op::ICmp(IntCond::Ugt), distance, high - low);
            terms.binary(Op::And, outside, beyond)
        })
    }

    /// Bounds on `term`, which is defined, while the pivot is within `values`.
    fn evaluate(
        &self,
        terms: &Terms,
        term: Term,
        values: Interval,
        depth: u32,
    ) -> Result<Interval, Stuck> {
        let (node, pivot) = (terms[term], terms[self.term]);
        if term == self.term {
            return Ok(values);
        } else if let Some(number) = terms.known(term) {
            return Ok((number, number));
        } else if let (Kind::Extract(offset), Kind::Extract(start)) = (node.kind, pivot.kind)
            && node.inputs == pivot.inputs
            && let Some(offset) = offset.checked_sub(start)
            && u32::from(offset) + node.width.bits() <= pivot.width.bits()
        {
            return slice(values, offset, node.width);
        } else if depth == 0 || !matches!(node.kind, Kind::Op(_) | Kind::Concat | Kind::Extract(_))
        {
            return Err(Stuck::Foreign);
        }
        let (mut inputs, mut is_too_wide) = ([(0, 0); 3], false);
        for (bounds, &input) in inputs.iter_mut().zip(node.inputs()) {
            match self.evaluate(terms, input, values, depth - u32::from(node.kind != Kind::Concat))
            {
                Ok(interval) => *bounds = interval,
                Err(Stuck::TooWide) => is_too_wide = true,
                Err(Stuck::Foreign) => return Err(Stuck::Foreign),
            }
        }
        let ([a, b, _], from) = (inputs, terms.width(node.inputs[0]));
        match node.kind {
            _ if is_too_wide => Err(Stuck::TooWide),
            Kind::Extract(offset) => slice(a, offset, node.width),
            Kind::Op(op) => operate(op, node.width, from, inputs),
            _ => Ok((a.0 | b.0 << from.bits(), a.1 | b.1 << from.bits())),
        }
    }
}

fn slice((low, high): Interval, offset: u8, width: Width) -> Result<Interval, Stuck> {
    let (low, high) = (low >> offset, high >> offset);
    let wraps = (low ^ high) & !width.mask() != 0;
    Ok(if wraps { (0, width.mask()) } else { (low & width.mask(), high & width.mask()) })
}

fn operate(op: Op, width: Width, from: Width, inputs: [Interval; 3]) -> Result<Interval, Stuck> {
    let (ty, from_ty) = types_of(op, width, from);
    let at = |inputs| compute(&mut Concrete, op, ty, from_ty, inputs);
    let [a, b, _] = inputs;
    if inputs.iter().all(|input| input.0 == input.1) {
        let result = at(inputs.map(|input| input.0));
        return if result.undefined == 0 {
            Ok((result.bits, result.bits))
        } else {
            Err(Stuck::Foreign)
        };
    }
    let ends = (at([a.0, b.0, 0]).bits, at([a.1, b.0, 0]).bits);
    let keeps_sign = (a.0 ^ a.1) & from.sign_bit() == 0;
    let holds = match op {
        _ if b.0 != b.1 => false,
        Op::Add => ends.0 <= ends.1,
        Op::SExt => true,
        Op::ICmp(IntCond::Eq) => !(a.0..=a.1).contains(&b.0),
        Op::ICmp(IntCond::Ult) => ends.0 == ends.1,
        Op::ICmp(IntCond::Slt) => ends.0 == ends.1 && keeps_sign,
        _ => false,
    };
    if holds { Ok(ends) } else { Err(Stuck::TooWide) }
}

/// The one way that every value in the interval leads.
fn way(decision: &Decision, (low, high): Interval) -> Result<Option<Exit>, Stuck> {
    let next_case = decision.cases.get(decision.cases.partition_point(|case| case.0 < low));
    let is_plain = low == high || next_case.is_none_or(|case| case.0 > high);
    if is_plain { Ok(decision.exit(low)) } else { Err(Stuck::TooWide) }
}
