//! Recognising a division by a constant that has become a multiplication, which no solver can do
//! at 32 bits in reasonable time.
//!
//! Such code computes `floor(a * x)` for some fraction `a`. Its error against `x / d` grows with
//! `x`, and matters most where the remainder is `d - 1`. So it is right for all `x` if it is right
//! for `d` and for the greatest `x` with that remainder. For signed division the same holds below
//! zero, where 1 is added. Only the shape is checked on terms, and the rest by running it.

use crate::prover::terms::{Kind, Poison, Term, Terms};
use phizz_ir::{Op, Width};

const DEPTH: u32 = 10;
const POINTS: usize = 6;

/// The integer `floor(a * x)` at each of the points. A term holds its low bits.
type Scaled = [i128; POINTS];

/// The dividend, and the values that it is tried at. The first two are its least and its greatest.
struct Dividend<'a> {
    terms: &'a Terms,
    term: Term,
    /// Its top bit.
    sign: Term,
    points: Scaled,
}

/// Whether `source` is a division by a constant, or bits of one, that `target` gives too.
pub(super) fn is_same_quotient(terms: &mut Terms, source: Term, target: Term) -> Option<bool> {
    let (Kind::Extract(ours), Kind::Extract(theirs)) = (terms[source].kind, terms[target].kind)
    else {
        return is_whole_quotient(terms, source, target);
    };
    let [quotient, product] = [source, target].map(|term| terms[term].inputs[0]);
    terms.applied(quotient, Op::UDiv)?;
    let (width, top) =
        (terms.width(quotient), terms.high(product, theirs.checked_sub(ours)?.into()));
    let whole = (terms.width(top) <= width).then(|| terms.pad_with_zeros(top, width))?;
    is_whole_quotient(terms, quotient, whole)
}

fn is_whole_quotient(terms: &mut Terms, source: Term, target: Term) -> Option<bool> {
    let (Kind::Op(op @ (Op::UDiv | Op::SDiv)), [term, divisor, _]) =
        (terms[source].kind, terms[source].inputs)
    else {
        return None;
    };
    let (width, facts) = (terms.width(term), *terms.facts(term));
    let divisor =
        terms.known(divisor).filter(|&it| width.bits() <= 64 && it > 1 && it < width.sign_bit())?
            as i128;
    // If any bit of the dividend is undefined, so is all of the quotient.
    let greatest = (width.mask() & !facts.zeros) as i128;
    let is_signed = op == Op::SDiv && greatest >= width.sign_bit() as i128;
    let sign = terms.high(term, width.bits() - 1);
    // What has been widened may be widened further, or not at all.
    let narrow = if is_signed {
        terms.applied(term, Op::SExt).map(|it| it[0])
    } else {
        zero_extended(terms, term)
    };
    let term = narrow.unwrap_or(term);
    let half = terms.width(term).sign_bit() as i128;
    let (least, greatest) = if is_signed { (-half, half - 1) } else { (0, greatest) };
    if facts.poison != Poison::Never || greatest < divisor {
        return None;
    }
    let worst = |limit: i128| (limit - (limit + 1) % divisor).max(0);
    let points = [
        least,
        greatest,
        divisor,
        worst(greatest),
        if is_signed { -divisor } else { 0 },
        -worst(-least),
    ];
    let dividend = Dividend { terms, term, sign, points };
    let scaled = if is_signed { dividend.without_sign(target)? } else { target };
    let values = dividend.scaled(scaled, DEPTH)?;
    Some(points.iter().zip(values).all(|(&x, value)| value + i128::from(x < 0) == x / divisor))
}

fn zero_extended(terms: &Terms, term: Term) -> Option<Term> {
    let [low, high, _] = terms[term].inputs;
    (terms[term].kind == Kind::Concat && terms.known(high) == Some(0)).then_some(low)
}

impl Dividend<'_> {
    /// What `term` adds the dividend's sign bit to.
    fn without_sign(&self, term: Term) -> Option<Term> {
        let [a, b, _] = self.terms.applied(term, Op::Add)?;
        let is_sign = |term: Term| zero_extended(self.terms, term) == Some(self.sign);
        [(a, b), (b, a)].into_iter().find(|it| is_sign(it.1)).map(|it| it.0)
    }

    /// Whether `term` holds the low bits of the dividend itself.
    fn is_dividend(&self, term: Term, depth: u32) -> bool {
        self.scaled(term, depth) == Some(self.points)
    }

    /// Whether `term` is an unsigned dividend of several pieces, with other zeros above it.
    fn is_padded_dividend(&self, term: Term) -> bool {
        let pieces = |term| {
            let number_or_term = |(offset, piece)| (offset, self.terms.known(piece).ok_or(piece));
            self.terms.pieces(term).map(number_or_term).filter(|it| it.1 != Ok(0))
        };
        self.points[0] == 0 && pieces(term).eq(pieces(self.term))
    }

    /// The two parts of a sum with the dividend, from which the dividend's number has moved out.
    fn with_dividend_restored(&self, sum: Term) -> Option<[Term; 2]> {
        let ((base, ours), (rest, theirs)) =
            self.terms.as_offset(self.term).zip(self.terms.as_offset(sum))?;
        let [a, b, _] = self.terms.applied(rest, Op::Add).filter(|_| ours == theirs)?;
        [(a, b), (b, a)].into_iter().find(|it| it.1 == base).map(|it| [it.0, self.term])
    }

    /// The value of `term` as an integer, if its bits are that integer for every dividend.
    fn exact(&self, term: Term, is_signed: bool, depth: u32) -> Option<Scaled> {
        let (values, width) = (self.scaled(term, depth)?, self.terms.width(term));
        let read = |value: i128| {
            let bits = value as u128 & width.mask();
            if is_signed { width.signed(bits) } else { bits as i128 }
        };
        // It only rises or only falls, so it fits everywhere if it fits at both ends.
        (width < Width::MAX && values.iter().all(|&value| read(value) == value)).then_some(values)
    }

    fn scaled(&self, term: Term, depth: u32) -> Option<Scaled> {
        let (node, depth) = (self.terms[term], depth.checked_sub(1)?);
        let [a, b, _] = node.inputs;
        match node.kind {
            _ if term == self.term || self.is_padded_dividend(term) => Some(self.points),
            Kind::Extract(offset) => {
                Some(self.scaled(a, depth)?.map(|value| value >> offset.min(127)))
            }
            Kind::Concat => self.exact(zero_extended(self.terms, term)?, false, depth),
            Kind::Op(Op::SExt) => self.exact(a, true, depth),
            Kind::Op(op @ (Op::UMulHigh | Op::SMulHigh)) if self.is_dividend(a, depth) => {
                let bits = self.terms.known(b).filter(|_| node.width.bits() <= 64)?;
                let is_signed = op == Op::SMulHigh;
                let high = |x: i128| match is_signed {
                    true => (x * node.width.signed(bits)) >> node.width.bits(),
                    false => ((x as u128 * bits) >> node.width.bits()) as i128,
                };
                Some(self.exact(a, is_signed, depth)?.map(high))
            }
            Kind::Op(Op::Mul) if self.is_dividend(a, depth) && node.width.bits() <= 64 => {
                let factor = node.width.signed(self.terms.known(b)?);
                Some(self.points.map(|x| x * factor))
            }
            // A step on the way may itself be the quotient of a small dividend, and be adopted.
            Kind::Op(Op::UDiv) if self.is_dividend(a, depth) => {
                let divisor = i128::try_from(self.terms.known(b)?).ok().filter(|&it| it > 0)?;
                Some(self.exact(a, false, depth)?.map(|x| x / divisor))
            }
            Kind::Op(Op::Add) => {
                let [a, b] = self.with_dividend_restored(term).unwrap_or([a, b]);
                self.sum(a, b, depth).or_else(|| self.sum(b, a, depth))
            }
            _ => None,
        }
    }

    /// `floor(a * x) + x`, or the mean of the two, which is computed so that it cannot overflow.
    fn sum(&self, scaled: Term, other: Term, depth: u32) -> Option<Scaled> {
        let values = self
            .scaled(scaled, depth)
            .filter(|all| all.iter().all(|it| it.unsigned_abs() < 1 << 100))?;
        let sums: Scaled = std::array::from_fn(|at| values[at] + self.points[at]);
        if self.is_dividend(other, depth) {
            return Some(sums);
        }
        let half = self.terms[zero_extended(self.terms, other)?];
        let halved = (half.kind == Kind::Extract(1)).then_some(half.inputs[0])?;
        let difference = self.terms.applied(halved, Op::Sub)?;
        let is_mean = self.is_dividend(difference[0], depth)
            && difference[1] == scaled
            && half.width.bits() + 1 == self.terms.width(other).bits()
            && self.exact(difference[0], false, depth).is_some()
            && (0..=self.points[1]).contains(&values[1]);
        is_mean.then(|| sums.map(|sum| sum >> 1))
    }
}
