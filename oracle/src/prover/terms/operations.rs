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
        let last = inputs.len() - 1;
        let (mut a, mut b, c) = (inputs[0], inputs[last.min(1)], inputs[last]);
        match op {
            Op::Bitcast => return a,
            Op::Trunc => return self.low(a, width),
            Op::PtrAdd => return self.op(Op::Add, width, inputs),
            Op::ICmp(IntCond::Eq | IntCond::Ult | IntCond::Slt) => {}
            Op::ICmp(condition) => return self.compare(condition, a, b),
            Op::USubO => return self.compare(IntCond::Ult, a, b),
            Op::FCmp(condition) if self.is_thorough => {
                if let Some(normal) = self.compare_floats(condition, a, b) {
                    return normal;
                }
            }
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

    /// The two's complement.
    pub fn negate(&mut self, a: Term) -> Term {
        let zero = self.constant(self.width(a), 0);
        self.binary(Op::Sub, zero, a)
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
            Op::Mul if self.known(b) == Some(0) && self.is_defined(a) => Some(b),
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
            Op::ICmp(condition) => self.simplify_comparison(condition, a, b),
            _ if self.is_thorough => self.spell_out(op, width, [a, b, c]),
            _ => None,
        }
    }

    /// Operations that a machine makes out of plainer ones.
    fn spell_out(&mut self, op: Op, width: Width, [a, b, c]: [Term; 3]) -> Option<Term> {
        match op {
            Op::URem | Op::SRem | Op::SDiv => self.by_quotient(op, a, b),
            Op::Select => self.spell_select(a, b, c),
            Op::SIToF => self.applied(a, Op::SExt).map(|narrow| self.op(op, width, &narrow[..1])),
            Op::FNeg => Some(self.with(Op::Xor, a, width.sign_bit())),
            Op::FAbs => Some(self.with(Op::And, a, !width.sign_bit())),
            Op::CopySign => {
                let (magnitude, sign) = (self.low(a, Width::of(width.bits() - 1)), self.sign(b));
                Some(self.concat(magnitude, sign))
            }
            Op::Bswap if width.bits() == 16 => {
                let (low, high) = (self.high(a, 8), self.low(a, Width::of(8)));
                Some(self.concat(low, high))
            }
            _ => None,
        }
    }

    /// A remainder by a constant, or a quotient by a negative one, in terms of a plain quotient.
    fn by_quotient(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        let (divisor, width) = (self.known(b)?, self.width(b));
        if op == Op::SDiv {
            return (divisor > width.sign_bit()).then(|| {
                let quotient = self.with(op, a, divisor.wrapping_neg());
                self.negate(quotient)
            });
        }
        (divisor.count_ones() > u32::from(op == Op::URem)).then(|| {
            let quotient = self.binary(if op == Op::URem { Op::UDiv } else { Op::SDiv }, a, b);
            let product = self.binary(Op::Mul, quotient, b);
            self.binary(Op::Sub, a, product)
        })
    }

    fn simplify_sign_extension(&mut self, width: Width, a: Term) -> Option<Term> {
        if let Some([inner, ..]) = self.applied(a, Op::SExt) {
            return Some(self.op(Op::SExt, width, &[inner]));
        }
        let is_spelled_out = self.is_thorough || self[a].kind == Kind::Concat;
        (is_spelled_out && self.facts(a).sure_zeros() & self.width(a).sign_bit() != 0)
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

    /// `field` at `offset` among zeros.
    fn place(&mut self, field: Term, offset: u32, width: Width) -> Term {
        let Some(below) = Width::new(offset) else { return self.pad_with_zeros(field, width) };
        let zeros = self.constant(below, 0);
        let shifted = self.concat(zeros, field);
        self.pad_with_zeros(shifted, width)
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
}
