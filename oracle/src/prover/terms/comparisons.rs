//! The normal form of comparisons. Integers are compared by `eq`, `ult` and `slt`, and floats by
//! the conditions that a NaN fails.

use super::{Kind, Term, Terms};
use phizz_ir::{FloatCond, IntCond, Op, Width};

/// The ways in which two floats can compare. A condition is a set of them.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;
const ANY_OUTCOME: u8 = 15;

/// The condition for each set of outcomes but the empty and the full one.
const FLOAT_CONDITIONS: [FloatCond; 14] = {
    use FloatCond::*;
    [Olt, Oeq, Ole, Ogt, One, Oge, Ord, Uno, Ult, Ueq, Ule, Ugt, Une, Uge]
};

fn outcomes(condition: FloatCond) -> u8 {
    FLOAT_CONDITIONS.iter().zip(1..).find(|it| *it.0 == condition).expect("all are listed").1
}

impl Terms {
    /// Any comparison of integers.
    pub fn compare(&mut self, condition: IntCond, a: Term, b: Term) -> Term {
        use IntCond::*;
        let (basic, inputs) = match condition {
            Eq | Ne => (Eq, [a, b]),
            Ult | Uge => (Ult, [a, b]),
            Ugt | Ule => (Ult, [b, a]),
            Slt | Sge => (Slt, [a, b]),
            Sgt | Sle => (Slt, [b, a]),
        };
        let holds = self.op(Op::ICmp(basic), Width::BIT, &inputs);
        if matches!(condition, Ne | Uge | Ule | Sge | Sle) { self.not(holds) } else { holds }
    }

    /// A comparison of floats with the older one first, unless it is in normal form already.
    pub(super) fn compare_floats(
        &mut self,
        condition: FloatCond,
        a: Term,
        b: Term,
    ) -> Option<Term> {
        let set = outcomes(condition);
        let mirrored = set & (EQUAL | UNORDERED) | (set & LESS) << 2 | (set & GREATER) >> 2;
        if (a, set) > (b, mirrored) {
            return self.has_outcome(mirrored, b, a);
        }
        let opposite =
            self.has_outcome((set & UNORDERED != 0).then_some(!set & ANY_OUTCOME)?, a, b)?;
        Some(self.not(opposite))
    }

    fn has_outcome(&mut self, set: u8, a: Term, b: Term) -> Option<Term> {
        let condition = *FLOAT_CONDITIONS.get(usize::from(set.checked_sub(1)?))?;
        Some(self.op(Op::FCmp(condition), Width::BIT, &[a, b]))
    }

    /// The outcomes for which `bit` is 1, and the floats that it compares.
    fn as_float_comparison(&self, bit: Term) -> Option<(u8, [Term; 3])> {
        let node = self[self.negated(bit).unwrap_or(bit)];
        let Kind::Op(Op::FCmp(condition)) = node.kind else { return None };
        let flipped = if node == self[bit] { 0 } else { ANY_OUTCOME };
        Some((outcomes(condition) ^ flipped, node.inputs))
    }

    /// The comparison that a machine makes out of two of its flags.
    pub(super) fn read_flags(&mut self, op: Op, first: Term, second: Term) -> Option<Term> {
        let [a, b, _] = self[first].inputs;
        match (op, self[first].kind) {
            (Op::Xor, Kind::Op(Op::SSubO)) => {
                let difference = self.binary(Op::Sub, a, b);
                (self.sign(difference) == second).then(|| self.compare(IntCond::Slt, a, b))
            }
            (Op::Or, Kind::Op(Op::ICmp(less @ (IntCond::Ult | IntCond::Slt)))) => {
                (self.compare(IntCond::Eq, a, b) == second).then(|| {
                    let greater = self.compare(less, b, a);
                    self.not(greater)
                })
            }
            // The same, where a number stood first: `number < x` is spelled `!(x < number + 1)`.
            (Op::Or, Kind::Op(Op::Xor)) if self[second].kind == Kind::Op(Op::ICmp(IntCond::Eq)) => {
                let opposite = self[self.negated(first)?];
                let (Kind::Op(Op::ICmp(less @ (IntCond::Ult | IntCond::Slt))), [x, next, _]) =
                    (opposite.kind, opposite.inputs)
                else {
                    return None;
                };
                let least = if less == IntCond::Ult { 0 } else { self.width(x).sign_bit() };
                let number = self.known(next).filter(|&it| it != least)?.wrapping_sub(1);
                (self.with(Op::ICmp(IntCond::Eq), x, number) == second).then(|| {
                    let below = self.with(Op::ICmp(less), x, number);
                    self.not(below)
                })
            }
            (Op::Or, _) => {
                let (ours, floats) = self.as_float_comparison(first)?;
                let (theirs, _) = self.as_float_comparison(second).filter(|it| it.1 == floats)?;
                self.has_outcome(ours | theirs, floats[0], floats[1])
            }
            _ => None,
        }
    }

    /// `eq`, `ult` or `slt` of values that are not poison.
    pub(super) fn simplify_comparison(&mut self, test: IntCond, a: Term, b: Term) -> Option<Term> {
        let width = self.width(a);
        if self.is_thorough
            && let Some(narrower) = self.narrow_comparison(test, a, b)
        {
            return Some(narrower);
        } else if test == IntCond::Eq {
            return self.simplify_equality(a, b);
        }
        if test == IntCond::Ult && self.known(b) == Some(0) && self.is_defined(a) {
            return Some(self.constant(Width::BIT, 0));
        }
        // `number < b` is the opposite of `b < number + 1`.
        let greatest = if test == IntCond::Ult { width.mask() } else { width.mask() >> 1 };
        let number = self.known(a).filter(|&number| number != greatest)?;
        let below = self.with(Op::ICmp(test), b, number.wrapping_add(1));
        Some(self.not(below))
    }

    /// Values that were extended alike compare as they did before.
    fn narrow_comparison(&mut self, test: IntCond, a: Term, b: Term) -> Option<Term> {
        let before = [a, b].map(|term| Some(self.width(self.applied(term, Op::SExt)?[0])));
        if let Some(width) = before[0].max(before[1]) {
            let narrow = [a, b].map(|term| self.low(term, width));
            let fits = narrow.map(|it| self.sign_extend(it, self.width(a))) == [a, b];
            return fits.then(|| self.compare(test, narrow[0], narrow[1]));
        }
        let [ours, theirs] = [a, b].map(|term| self.top_piece(term));
        self.known(ours.1).and(self.known(theirs.1))?;
        let width = Width::new(ours.0.max(theirs.0))?;
        (self.high(a, width.bits()) == self.high(b, width.bits())).then(|| {
            let [a, b] = [a, b].map(|term| self.low(term, width));
            self.compare(if test == IntCond::Eq { test } else { IntCond::Ult }, a, b)
        })
    }

    /// One defined bit that differs settles it, and parts that are plainly equal do not count.
    fn simplify_equality(&mut self, a: Term, b: Term) -> Option<Term> {
        if self.width(a) == Width::BIT {
            return self.known(b).map(|bit| if bit == 1 { a } else { self.not(a) });
        } else if self.known(b).is_some_and(|bits| bits & self.facts(a).sure_zeros() != 0) {
            return Some(self.constant(Width::BIT, 0));
        } else if self[a].kind != Kind::Concat {
            return None;
        }
        let is_number = |&(_, piece): &(u32, Term)| self.known(piece).is_some();
        let (offset, piece) = Some(self.top_piece(a))
            .filter(is_number)
            .or(self.pieces(a).next().filter(is_number))?;
        let width = self.width(piece);
        let other = self.extract(b, offset, width);
        if self.known(other)? != self.known(piece)? {
            return Some(self.constant(Width::BIT, 0));
        }
        let [a, b] = [a, b].map(|term| match Width::new(offset) {
            Some(below) => self.low(term, below),
            None => self.high(term, width.bits()),
        });
        Some(self.compare(IntCond::Eq, a, b))
    }
}
