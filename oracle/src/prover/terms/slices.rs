//! Taking bits apart and putting them together. Poison moves bit by bit here.

use super::{Kind, Poison, Term, Terms};
use phizz_ir::{Op, Part, Width};

/// How much logic may stand between frozen flags and the condition that reads them.
const FROZEN_DEPTH: u32 = 3;

impl Terms {
    /// `width` bits of `term`, from `offset` up.
    pub fn extract(&mut self, term: Term, offset: u32, width: Width) -> Term {
        let node = self[term];
        if width == node.width {
            return term;
        }
        let ([a, b, _], end) = (node.inputs, offset + width.bits());
        match node.kind {
            Kind::Constant(..) => {
                return self.constant(width, self.known(term).unwrap_or_default() >> offset);
            }
            Kind::Undefined | Kind::Poison => return self.make(node.kind, width, &[]),
            Kind::Extract(start) => return self.extract(a, offset + u32::from(start), width),
            Kind::Concat => {
                let split = self.width(a).bits();
                if end <= split {
                    return self.extract(a, offset, width);
                } else if offset >= split {
                    return self.extract(b, offset - split, width);
                }
                let low = self.extract(a, offset, Width::of(split - offset));
                let high = self.extract(b, 0, Width::of(end - split));
                return self.concat(low, high);
            }
            Kind::Op(Op::SExt) if end <= self.width(a).bits() => {
                return self.extract(a, offset, width);
            }
            Kind::Op(Op::SExt) if offset == 0 => return self.op(Op::SExt, width, &[a]),
            Kind::Op(Op::SExt) if self.is_thorough => {
                let top = self.high(a, offset.min(self.width(a).bits() - 1));
                return self.sign_extend(top, width);
            }
            _ if self.is_thorough
                && !self.facts(term).sure_zeros() >> offset & width.mask() == 0 =>
            {
                return self.constant(width, 0);
            }
            _ => {}
        }
        self.make(Kind::Extract(offset as u8), width, &[term])
    }

    /// The low `width` bits of `term`.
    #[inline]
    pub fn low(&mut self, term: Term, width: Width) -> Term {
        if self.width(term) == width { term } else { self.extract(term, 0, width) }
    }

    /// The bits of `term` from `offset` to its top.
    pub fn high(&mut self, term: Term, offset: u32) -> Term {
        self.extract(term, offset, Width::of(self.width(term).bits() - offset))
    }

    /// The top bit of `term`.
    pub fn sign(&mut self, term: Term) -> Term {
        self.high(term, self.width(term).bits() - 1)
    }

    /// `term` with copies of its top bit added above it, up to `width` bits.
    pub fn sign_extend(&mut self, term: Term, width: Width) -> Term {
        if self.width(term) == width { term } else { self.op(Op::SExt, width, &[term]) }
    }

    /// `high` above `low`.
    pub fn concat(&mut self, low: Term, high: Term) -> Term {
        if let (Kind::Concat, [first, rest, _]) = (self[low].kind, self[low].inputs) {
            let high = self.concat(rest, high);
            return self.concat(first, high);
        }
        let (next, rest) = match (self[high].kind, self[high].inputs) {
            (Kind::Concat, [next, rest, _]) => (next, Some(rest)),
            _ => (high, None),
        };
        match (self.fuse(low, next).or_else(|| self.fuse_extension(low, next)), rest) {
            (Some(fused), Some(rest)) => self.concat(fused, rest),
            (Some(fused), None) => fused,
            (None, _) => self.make(Kind::Concat, self.joint_width(low, high), &[low, high]),
        }
    }

    fn joint_width(&self, low: Term, high: Term) -> Width {
        Width::of(self.width(low).bits() + self.width(high).bits())
    }

    /// The single piece that two neighbours make, if they make one.
    fn fuse(&mut self, low: Term, high: Term) -> Option<Term> {
        let (width, split) = (self.joint_width(low, high), self.width(low).bits());
        match (self[low].kind, self[high].kind) {
            (Kind::Constant(..), Kind::Constant(..)) => {
                Some(self.constant(width, self.known(low)? | self.known(high)? << split))
            }
            (Kind::Undefined, Kind::Undefined) | (Kind::Poison, Kind::Poison) => {
                Some(self.make(self[low].kind, width, &[]))
            }
            (_, Kind::Extract(offset)) => {
                let (whole, start) = (self[high].inputs[0], u32::from(offset).checked_sub(split)?);
                // The low bits of a sign extension are not spelled as an extract.
                let related = match self[low].kind {
                    Kind::Extract(_) if self[low].inputs[0] == whole => true,
                    _ => self[whole].kind == Kind::Op(Op::SExt),
                };
                (related && self.extract(whole, start, self.width(low)) == low)
                    .then(|| self.extract(whole, start, width))
            }
            _ => None,
        }
    }

    /// The sign extension that two neighbours make, if `high` is the top of one.
    fn fuse_extension(&mut self, low: Term, high: Term) -> Option<Term> {
        let top = self.applied(high, Op::SExt).map_or(high, |inputs| inputs[0]);
        if !self.is_thorough || self.facts(low).poison != Poison::Never {
            return None;
        }
        let repeats_sign = self.width(top) == Width::BIT
            && (top == low || matches!(self[top].kind, Kind::Extract(_)) || top != high)
            && self.sign(low) == top;
        let narrow = match repeats_sign {
            true => low,
            false => (top != high).then(|| self.fuse(low, top))??,
        };
        Some(self.sign_extend(narrow, self.joint_width(low, high)))
    }

    /// `term` with `part` replaced by `value`.
    pub fn insert(&mut self, term: Term, part: Part, value: Term) -> Term {
        let mut result = value;
        if part.end() < self.width(term).bits() {
            let high = self.high(term, part.end());
            result = self.concat(result, high);
        }
        if let Some(below) = Width::new(part.offset.into()) {
            let low = self.low(term, below);
            result = self.concat(low, result);
        }
        result
    }

    /// `term` in a place of `width` bits, whose spare bits are undefined.
    pub fn pad(&mut self, term: Term, width: Width) -> Term {
        let Some(spare) = Width::new(width.bits() - self.width(term).bits()) else { return term };
        let spare = self.undefined(spare);
        self.concat(term, spare)
    }

    /// `term` with zeros added above it, up to `width` bits.
    pub fn pad_with_zeros(&mut self, term: Term, width: Width) -> Term {
        let Some(spare) = Width::new(width.bits() - self.width(term).bits()) else { return term };
        let spare = self.constant(spare, 0);
        self.concat(term, spare)
    }

    /// The bits of `term` as one value, which is poison as a whole if any of them is.
    #[inline]
    pub fn whole(&mut self, term: Term) -> Term {
        match self.facts(term).poison {
            Poison::Partly => self.make(Kind::Whole, self.width(term), &[term]),
            Poison::Never | Poison::Wholly => term,
        }
    }

    /// `term` with poison weakened to undefined bits.
    pub fn thaw(&mut self, term: Term) -> Term {
        match self.facts(term).poison {
            Poison::Never => term,
            Poison::Wholly | Poison::Partly => self.make(Kind::Thawed, self.width(term), &[term]),
        }
    }

    /// A term that `term` refines, in which the nearest frozen bits are undefined again.
    pub fn unfrozen(&mut self, term: Term) -> Term {
        self.unfrozen_within(term, FROZEN_DEPTH)
    }

    fn unfrozen_within(&mut self, term: Term, depth: u32) -> Term {
        let node = self[term];
        match node.kind {
            Kind::Frozen => self.thaw(node.inputs[0]),
            Kind::Op(Op::And | Op::Or | Op::Xor) if depth > 0 => {
                let [a, b] = [0, 1].map(|at| self.unfrozen_within(node.inputs[at], depth - 1));
                let inputs = [a, b, Term::NONE];
                if inputs == node.inputs { term } else { self.rebuild(node, inputs) }
            }
            _ => term,
        }
    }

    /// The last of the [pieces](Terms::pieces) of `term`.
    pub fn top_piece(&self, term: Term) -> (u32, Term) {
        self.pieces(term).last().expect("a term has a piece")
    }

    /// The pieces that `term` is a concatenation of, each with its offset, lowest first.
    pub fn pieces(&self, term: Term) -> impl Iterator<Item = (u32, Term)> {
        let (mut rest, mut offset) = (Some(term), 0);
        std::iter::from_fn(move || {
            let node = &self[rest?];
            let is_concat = node.kind == Kind::Concat;
            let (piece, start) = (if is_concat { node.inputs[0] } else { rest? }, offset);
            rest = is_concat.then_some(node.inputs[1]);
            offset += self.width(piece).bits();
            Some((start, piece))
        })
    }
}
