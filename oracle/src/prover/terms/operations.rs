//! Applying operations to terms, in a normal form.

use super::{Kind, Poison, Term, Terms};
use phizz_ir::semantics::{Concrete, compute};
use phizz_ir::{IntCond, Op, Type, Typing, Width};

/// The types of the result and the first input of `op`, as far as its meaning depends on them.
pub(in crate::prover) fn types_of(op: Op, width: Width, from: Width) -> (Type, Type) {
    let float = |width: Width| if width.bits() == 32 { Type::F32 } else { Type::F64 };
    match (op, op.typing()) {
        (Op::FConvert, _) | (_, Typing::Float(_)) => (float(width), float(from)),
        (Op::UIToF | Op::SIToF, _) => (float(width), Type::Int(from)),
        (Op::FToUI | Op::FToSI | Op::FCmp(_), _) => (Type::Int(width), float(from)),
        _ => (Type::Int(width), Type::Int(from)),
    }
}

impl Kind {
    /// Whether its first two inputs can change places.
    pub fn commutes(self) -> bool {
        use Op::*;
        matches!(
            self,
            Self::Op(Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | UMulHigh | SMulHigh)
                | Self::Op(UAddO | SAddO | UMulO | SMulO | FAdd | FMul | ICmp(IntCond::Eq))
        )
    }
}

impl Terms {
    /// Applies `op`, whose result has `width` bits, to values that are not poison in part.
    pub fn op(&mut self, op: Op, width: Width, inputs: &[Term]) -> Term {
        let [mut a, mut b, c] = [0, 1, 2].map(|at| inputs[at.min(inputs.len() - 1)]);
        match op {
            Op::Bitcast => return a,
            Op::Trunc => return self.low(a, width),
            Op::PtrAdd => return self.op(Op::Add, width, inputs),
            Op::ICmp(IntCond::Eq | IntCond::Ult | IntCond::Slt) => {}
            Op::ICmp(condition) => return self.compare(condition, a, b),
            Op::USubO => return self.compare(IntCond::Ult, a, b),
            _ => {}
        }
        if let (Some(x), Some(y), Some(z)) = (self.known(a), self.known(b), self.known(c)) {
            let (ty, from) = types_of(op, width, self.width(a));
            let computed = compute(&mut Concrete, op, ty, from, [x, y, z]);
            if computed.undefined == 0 {
                return self.constant(width, computed.bits);
            } else if computed.undefined == width.mask() {
                return self.undefined(width);
            }
        }
        let order = |term: Term| (self.known(term).is_some(), term);
        if Kind::Op(op).commutes() && order(a) > order(b) {
            (a, b) = (b, a);
        }
        if width == Width::BIT
            && let Some(comparison) =
                self.read_flags(op, a, b).or_else(|| self.read_flags(op, b, a))
        {
            return comparison;
        } else if op == Op::Select
            && let Some(simpler) = self.simplify_select(a, b, c)
        {
            return simpler;
        }
        // Poison spreads to bits that the rules below would drop or keep apart.
        if inputs.iter().all(|&input| self.facts(input).poison == Poison::Never)
            && let Some(simpler) = self.simplify(op, width, [a, b, c])
        {
            return simpler;
        }
        self.make(Kind::Op(op), width, &[a, b, c][..inputs.len()])
    }

    /// Applies an operation whose inputs and result have one width.
    pub fn binary(&mut self, op: Op, a: Term, b: Term) -> Term {
        self.op(op, self.width(a), &[a, b])
    }

    /// Applies an operation to a term and a number.
    pub fn with(&mut self, op: Op, a: Term, bits: u128) -> Term {
        let b = self.constant(self.width(a), bits);
        if op.typing() == Typing::Test {
            self.op(op, Width::BIT, &[a, b])
        } else {
            self.binary(op, a, b)
        }
    }

    /// Every bit flipped.
    pub fn not(&mut self, a: Term) -> Term {
        match self.negated(a) {
            Some(inner) => inner,
            None => self.with(Op::Xor, a, u128::MAX),
        }
    }

    /// The term that `term` flips every bit of.
    pub fn negated(&self, term: Term) -> Option<Term> {
        let [inner, ones, _] = self.applied(term, Op::Xor)?;
        (self.known(ones)? == self.width(term).mask()).then_some(inner)
    }

    /// A comparison, in terms of `eq`, `ult` and `slt`.
    fn compare(&mut self, condition: IntCond, a: Term, b: Term) -> Term {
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

    /// The comparison that a machine makes out of two of the flags of a subtraction.
    fn read_flags(&mut self, op: Op, first: Term, second: Term) -> Option<Term> {
        let [a, b, _] = self[first].inputs;
        match (op, self[first].kind) {
            (Op::Xor, Kind::Op(Op::SSubO)) => {
                let difference = self.binary(Op::Sub, a, b);
                let sign = self.high(difference, self.width(a).bits() - 1);
                (sign == second).then(|| self.op(Op::ICmp(IntCond::Slt), Width::BIT, &[a, b]))
            }
            (Op::Or, Kind::Op(less @ Op::ICmp(IntCond::Ult | IntCond::Slt))) => {
                (self.op(Op::ICmp(IntCond::Eq), Width::BIT, &[a, b]) == second).then(|| {
                    let greater = self.op(less, Width::BIT, &[b, a]);
                    self.not(greater)
                })
            }
            _ => None,
        }
    }

    fn simplify_select(&mut self, test: Term, a: Term, b: Term) -> Option<Term> {
        if let Some(bit) = self.known(test) {
            return Some(if bit == 1 { a } else { b });
        } else if let Some(inner) = self.negated(test) {
            return Some(self.op(Op::Select, self.width(a), &[inner, b, a]));
        }
        (a == b && self.facts(test).poison == Poison::Never).then_some(a)
    }

    /// The rules for inputs that are not poison. A constant stands second if `op` commutes.
    fn simplify(&mut self, op: Op, width: Width, [a, b, c]: [Term; 3]) -> Option<Term> {
        let is_undefined = |term: Term| self[term].kind == Kind::Undefined;
        match op {
            Op::ZExt => Some(self.pad_with_zeros(a, width)),
            Op::AnyExt => Some(self.pad(a, width)),
            Op::Add | Op::Sub | Op::Mul | Op::Xor if is_undefined(a) || is_undefined(b) => {
                Some(self.undefined(width))
            }
            Op::Sub | Op::Xor | Op::SSubO | Op::ICmp(_) if a == b && self.is_defined(a) => {
                Some(self.constant(width, (op == Op::ICmp(IntCond::Eq)).into()))
            }
            Op::SExt => self.simplify_sign_extension(width, a),
            Op::Add => self.simplify_sum(a, b),
            Op::Sub => {
                let negated = self.known(b)?.wrapping_neg();
                Some(self.with(Op::Add, a, negated))
            }
            Op::Mul => {
                let factor = self.known(b).filter(|factor| factor.is_power_of_two())?;
                self.is_defined(a).then(|| self.with(Op::Shl, a, factor.ilog2().into()))
            }
            Op::And | Op::Or | Op::Xor => self.simplify_logic(op, a, b),
            Op::Shl | Op::LShr | Op::AShr => Some(self.shift(op, a, self.known(b)?)),
            Op::Fshl | Op::Fshr => {
                let amount = (self.known(c)? % u128::from(width.bits())) as u32;
                let Some(moved) = Width::new(amount) else {
                    return Some(if op == Op::Fshl { a } else { b });
                };
                let kept = if op == Op::Fshl { Width::of(width.bits() - amount) } else { moved };
                let (low, high) = (self.high(b, kept.bits()), self.low(a, kept));
                Some(self.concat(low, high))
            }
            Op::URem | Op::SRem | Op::SDiv if self.is_thorough => self.by_quotient(op, a, b),
            Op::ICmp(condition) => self.simplify_comparison(condition, a, b),
            _ => None,
        }
    }

    /// A remainder by a constant, or a quotient by a negative one, in terms of a plain quotient.
    fn by_quotient(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        let (divisor, width) = (self.known(b)?, self.width(b));
        if op == Op::SDiv {
            return (divisor > width.sign_bit()).then(|| {
                let (zero, quotient) =
                    (self.constant(width, 0), self.with(op, a, divisor.wrapping_neg()));
                self.binary(Op::Sub, zero, quotient)
            });
        }
        (divisor.count_ones() > 1).then(|| {
            let quotient = self.binary(if op == Op::URem { Op::UDiv } else { Op::SDiv }, a, b);
            let product = self.binary(Op::Mul, quotient, b);
            self.binary(Op::Sub, a, product)
        })
    }

    fn simplify_sign_extension(&mut self, width: Width, a: Term) -> Option<Term> {
        if let Some([inner, ..]) = self.applied(a, Op::SExt) {
            return Some(self.op(Op::SExt, width, &[inner]));
        }
        let (facts, sign) = (self.facts(a), self.width(a).sign_bit());
        let is_spelled_out = self[a].kind == Kind::Concat;
        (is_spelled_out && facts.zeros & !facts.undefined & sign != 0)
            .then(|| self.pad_with_zeros(a, width))
    }

    /// `term` as a sum of another and a number.
    pub fn as_offset(&self, term: Term) -> Option<(Term, u128)> {
        let [base, offset, _] = self.applied(term, Op::Add)?;
        Some((base, self.known(offset)?))
    }

    /// Numbers move to the outside of a sum. Adding zero still spreads undefined bits upwards.
    fn simplify_sum(&mut self, a: Term, b: Term) -> Option<Term> {
        let (base, offset, other) = match (self.as_offset(a), self.as_offset(b)) {
            (Some((base, offset)), _) => (base, offset, b),
            (_, Some((base, offset))) => (base, offset, a),
            _ => {
                let is_spread = matches!(self[a].kind, Kind::Op(Op::Add | Op::Sub | Op::Mul));
                return (self.known(b)? == 0 && (is_spread || self.is_defined(a))).then_some(a);
            }
        };
        Some(match self.known(other) {
            Some(number) => self.with(Op::Add, base, offset.wrapping_add(number)),
            None => {
                let sum = self.binary(Op::Add, base, other);
                self.with(Op::Add, sum, offset)
            }
        })
    }

    fn simplify_logic(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        let width = self.width(a);
        if a == b && op != Op::Xor {
            return Some(a);
        }
        let Some(bits) = self.known(b) else { return self.overlay(op, a, b) };
        if bits == if op == Op::And { width.mask() } else { 0 } {
            return Some(a);
        } else if op != Op::Xor && (bits == 0 || bits == width.mask()) {
            return Some(b);
        } else if let Some([inner, earlier, _]) = self.applied(a, op)
            && self.known(earlier).is_some()
        {
            let both = self.binary(op, earlier, b);
            return Some(self.binary(op, inner, both));
        }
        if op != Op::And {
            return self.overlay(op, a, b);
        }
        // A mask of one run of bits is a slice.
        let run = bits >> bits.trailing_zeros();
        let is_slice = run & run.wrapping_add(1) == 0 || self[a].kind == Kind::Undefined;
        is_slice.then(|| {
            let zero = self.constant(width, 0);
            self.blend(bits, a, zero)
        })
    }

    /// `field` at `offset` among zeros.
    fn place(&mut self, field: Term, offset: u32, width: Width) -> Term {
        let Some(below) = Width::new(offset) else { return self.pad_with_zeros(field, width) };
        let zeros = self.constant(below, 0);
        let shifted = self.concat(zeros, field);
        self.pad_with_zeros(shifted, width)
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

    /// The bits of `b` where `mask` is set, and elsewhere those of `a`.
    fn blend(&mut self, mask: u128, b: Term, a: Term) -> Term {
        let (width, mut result, mut offset) = (self.width(a), None, 0);
        while offset < width.bits() {
            let (rest, left) = (mask >> offset, width.bits() - offset);
            let (from, run) =
                if rest & 1 == 1 { (b, rest.trailing_ones()) } else { (a, rest.trailing_zeros()) };
            let piece = self.extract(from, offset, Width::of(run.min(left)));
            result = Some(result.map_or(piece, |low| self.concat(low, piece)));
            offset += run;
        }
        result.expect("a term has a bit")
    }

    fn shift(&mut self, op: Op, a: Term, amount: u128) -> Term {
        let width = self.width(a);
        if amount >= width.bits().into() {
            return self.undefined(width);
        } else if amount == 0 {
            return a;
        }
        let amount = amount as u32;
        if op == Op::Shl {
            let kept = self.low(a, Width::of(width.bits() - amount));
            return self.place(kept, amount, width);
        }
        let kept = self.high(a, amount);
        self.op(if op == Op::LShr { Op::ZExt } else { Op::SExt }, width, &[kept])
    }

    fn simplify_comparison(&mut self, condition: IntCond, a: Term, b: Term) -> Option<Term> {
        let width = self.width(a);
        if condition == IntCond::Eq {
            return self.simplify_equality(a, b);
        }
        // `number < b` is the opposite of `b < number + 1`.
        let greatest = if condition == IntCond::Ult { width.mask() } else { width.mask() >> 1 };
        let number = self.known(a).filter(|&number| number != greatest)?;
        let below = self.with(Op::ICmp(condition), b, number.wrapping_add(1));
        Some(self.not(below))
    }

    /// Parts that are plainly equal do not count.
    fn simplify_equality(&mut self, a: Term, b: Term) -> Option<Term> {
        if self.width(a) == Width::BIT {
            return self.known(b).map(|bit| if bit == 1 { a } else { self.not(a) });
        } else if self[a].kind != Kind::Concat {
            return None;
        }
        let is_number = |&(_, piece): &(u32, Term)| self.known(piece).is_some();
        let (offset, piece) =
            self.pieces(a).last().filter(is_number).or(self.pieces(a).next().filter(is_number))?;
        let width = self.width(piece);
        let other = self.extract(b, offset, width);
        if self.known(other)? != self.known(piece)? {
            return Some(self.constant(Width::BIT, 0));
        }
        let rest = [a, b].map(|term| match Width::new(offset) {
            Some(below) => self.low(term, below),
            None => self.high(term, width.bits()),
        });
        Some(self.op(Op::ICmp(IntCond::Eq), Width::BIT, &rest))
    }
}
