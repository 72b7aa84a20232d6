//! The normal form of bit logic and selects. Bits that are known are spelled out as constant
//! pieces, so that it makes no difference which of them a compiler knew.

use super::{Kind, Poison, Term, Terms};
use phizz_ir::{Op, Width};

/// A mask with more runs of ones stays a mask.
const MOST_RUNS: u32 = 8;

impl Terms {
    /// The rules for selects that hold even if an arm is poison.
    pub(super) fn simplify_select(&mut self, test: Term, a: Term, b: Term) -> Option<Term> {
        if let Some(bit) = self.known(test) {
            return Some(if bit == 1 { a } else { b });
        } else if let Some(inner) = self.negated(test) {
            return Some(self.op(Op::Select, self.width(a), &[inner, b, a]));
        }
        (a == b && self.facts(test).poison == Poison::Never).then_some(a)
    }

    /// The rules for selects of values that are not poison. Each bit is chosen on its own.
    pub(super) fn spell_select(&mut self, test: Term, a: Term, b: Term) -> Option<Term> {
        let width = self.width(a);
        let bit = match (self.known(a), self.known(b)) {
            (Some(ones), Some(0)) if ones == width.mask() => test,
            (Some(0), Some(ones)) if ones == width.mask() => self.not(test),
            _ => {
                let used = self.used_bits(a).max(self.used_bits(b));
                return self.split_at(used, [a, b], |terms, [a, b]| {
                    terms.op(Op::Select, terms.width(a), &[test, a, b])
                });
            }
        };
        Some(self.sign_extend(bit, width))
    }

    /// `and`, `or` or `xor` of values that are not poison. A constant stands second.
    pub(super) fn simplify_logic(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        if a == b && op != Op::Xor {
            return Some(a);
        }
        self.known(b)
            .and_then(|bits| self.apply_mask(op, a, b, bits))
            .or_else(|| self.overlay(op, a, b))
            .or_else(|| self.leave_out_padding(op, a, b))
    }

    fn apply_mask(&mut self, op: Op, a: Term, mask: Term, bits: u128) -> Option<Term> {
        let width = self.width(a);
        if bits == if op == Op::And { width.mask() } else { 0 } {
            return Some(a);
        } else if op != Op::Xor && (bits == 0 || bits == width.mask()) {
            return Some(mask);
        } else if let Some([inner, earlier, _]) = self.applied(a, op)
            && self.known(earlier).is_some()
        {
            let both = self.binary(op, earlier, mask);
            return Some(self.binary(op, inner, both));
        }
        let runs = (bits & !(bits << 1)).count_ones();
        match op {
            Op::And | Op::Or if self.is_thorough && runs <= MOST_RUNS => {
                Some(self.blend(if op == Op::And { !bits } else { bits }, mask, a))
            }
            Op::And if runs == 1 || self[a].kind == Kind::Undefined => {
                Some(self.blend(!bits, mask, a))
            }
            _ => None,
        }
    }

    /// Bit logic on values in which one or the other is spelled as zeros at each place.
    fn overlay(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        let zeros = |term: Term| {
            let of_piece =
                |(offset, piece)| Some((self.known(piece)? ^ self.width(piece).mask()) << offset);
            self.pieces(term).filter_map(of_piece).fold(0u128, |all, zeros: u128| all | zeros)
        };
        let (width, of_a) = (self.width(a), zeros(a));
        if op == Op::And || of_a == 0 || of_a | zeros(b) != width.mask() {
            return None;
        }
        Some(self.blend(of_a, b, a))
    }

    /// Bit logic on narrow values in wide registers is done at their own width.
    fn leave_out_padding(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        if !self.is_thorough {
            return None;
        }
        let mut used = self.used_bits(a).max(self.used_bits(b));
        for term in [a, b].into_iter().filter(|_| op == Op::And) {
            let own = self.used_bits(term);
            if self.facts(term).undefined.unbounded_shr(own) == 0 {
                used = used.min(own);
            }
        }
        self.split_at(used, [a, b], |terms, [a, b]| terms.binary(op, a, b))
    }

    /// How many bits lie below those that are spelled as all zero or all undefined.
    fn used_bits(&self, term: Term) -> u32 {
        let (offset, top) = self.top_piece(term);
        offset
            + match self.known(top) {
                Some(bits) => u128::BITS - bits.leading_zeros(),
                None if self[top].kind == Kind::Undefined => 0,
                None => self.width(top).bits(),
            }
    }

    /// Applies something that works bit by bit to the parts below and above `offset`.
    fn split_at(
        &mut self,
        offset: u32,
        inputs: [Term; 2],
        apply: impl Fn(&mut Self, [Term; 2]) -> Term,
    ) -> Option<Term> {
        let below = Width::new(offset).filter(|&below| below < self.width(inputs[0]))?;
        let parts = [inputs.map(|it| self.low(it, below)), inputs.map(|it| self.high(it, offset))];
        let [low, high] = parts.map(|part| apply(self, part));
        Some(self.concat(low, high))
    }

    /// The bits of `b` where `mask` is set, and elsewhere those of `a`.
    fn blend(&mut self, mask: u128, b: Term, a: Term) -> Term {
        let (mut end, mut result) = (self.width(a).bits(), None);
        while end > 0 {
            let rest = mask << (u128::BITS - end);
            let (from, run) = match rest.leading_ones() {
                0 => (a, rest.leading_zeros().min(end)),
                ones => (b, ones),
            };
            end -= run;
            let piece = self.extract(from, end, Width::of(run));
            result = Some(result.map_or(piece, |high| self.concat(piece, high)));
        }
        result.expect("a term has a bit")
    }
}
