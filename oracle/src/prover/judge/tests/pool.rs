//! Random terms whose variables have undefined bits and poison, with their values.

use crate::interpreter::{Datum, mix};
use crate::prover::judge::encode::Masks;
use crate::prover::judge::{Judge, Means};
use crate::prover::terms::{Facts, Kind, Poison, Term, types_of};
use phizz_ir::semantics::{Concrete, Domain, Value, evaluate};
use phizz_ir::{EntityRef, FloatCond, IntCond, Op, Typing, Width};

pub const VALUATIONS: usize = 10;

pub type Valued = (Term, [Datum; VALUATIONS]);

/// Terms, each with what the operations that made it give in each valuation.
#[derive(Default)]
pub struct Pool {
    pub judge: Judge,
    pub values: Vec<Valued>,
    widths: &'static [u32],
    leaves: usize,
    noise: u64,
}

impl Pool {
    /// A pool with a variable for each of `widths`.
    pub fn new(seed: u64, widths: &'static [u32]) -> Self {
        let mut pool = Self { noise: seed, widths, ..Self::default() };
        pool.judge.start(if seed.is_multiple_of(5) { Means::Equality } else { Means::Rules });
        widths.iter().for_each(|&bits| pool.add_variable(Width::of(bits), seed.is_multiple_of(4)));
        pool.leaves = pool.values.len();
        for &bits in widths.iter().filter(|_| seed.is_multiple_of(2)) {
            let (width, terms) = (Width::of(bits), &mut pool.judge.terms);
            pool.values.push((terms.undefined(width), [Datum::undefined(width); VALUATIONS]));
        }
        pool
    }

    fn below(&mut self, bound: usize) -> usize {
        self.noise = mix(self.noise, 1);
        (self.noise >> 16) as usize % bound
    }

    /// Often a boundary, for integers or for floats.
    fn number(&mut self, width: Width) -> u128 {
        let (bit, noise) = (1 << self.below(width.bits() as usize), mix(self.noise, 2));
        let noise = u128::from(noise) << 64 | u128::from(mix(noise, 3));
        let float = [0.0, -0.5, 1.0, 255.5, 3e9, -3e9, 1e19, f64::NAN][self.below(8)];
        let float =
            if width.bits() == 32 { (float as f32).to_bits().into() } else { float.to_bits() };
        let float = if width.bits() >= 32 { float.into() } else { noise };
        let small = self.below(8) as u128;
        let numbers =
            [0, 1, small, bit, bit - 1, !(bit - 1), u128::MAX, noise, noise, float, float];
        numbers[self.below(numbers.len())] & width.mask()
    }

    fn add_variable(&mut self, width: Width, has_poison: bool) {
        let (some, is_poison) = (self.number(width), has_poison && self.below(3) == 0);
        let undefined = [0, some, width.mask(), width.mask()][self.below(4)];
        let facts = Facts {
            undefined: if is_poison { width.mask() } else { undefined },
            zeros: if self.below(3) == 0 { self.number(width) } else { 0 },
            poison: if is_poison { Poison::Wholly } else { Poison::Never },
            private: false,
        };
        let values = std::array::from_fn(|at| {
            let one_bit = 1 << self.below(width.bits() as usize);
            let undefined = [0, 0, one_bit, self.number(width)][at % 4] & facts.undefined;
            let bits = self.number(width) & !facts.zeros & !undefined;
            if is_poison && self.below(3) == 0 {
                Datum::poison(width)
            } else {
                Datum { bits, undefined }
            }
        });
        self.values.push((self.judge.terms.fresh(Kind::Variable, width, facts), values));
    }

    fn constant(&mut self, width: Width, bits: u128) -> Valued {
        (self.judge.terms.constant(width, bits), [Datum::defined(bits); VALUATIONS])
    }

    /// A term of this width, often a recent one or a number.
    fn pick(&mut self, width: Width) -> Valued {
        let fitting = self.values.iter().rev().filter(|it| self.judge.terms.width(it.0) == width);
        let fitting: Vec<_> = fitting.copied().collect();
        if fitting.is_empty() || self.below(3) == 0 {
            let bits = self.number(width);
            return self.constant(width, bits);
        }
        let reach = [2, 4, fitting.len()][self.below(3)].min(fitting.len());
        fitting[self.below(reach)]
    }

    fn apply(&mut self, op: Op, width: Width, inputs: &[Valued]) -> Valued {
        let terms: Vec<Term> = inputs.iter().map(|it| it.0).collect();
        let (ty, from) = types_of(op, width, self.judge.terms.width(terms[0]));
        let values = std::array::from_fn(|at| {
            let inputs: Vec<Value<u128>> = inputs.iter().map(|it| it.1[at].into()).collect();
            evaluate(&mut Concrete, op, ty, from, &inputs).value.into()
        });
        self.values.push((self.judge.terms.op(op, width, &terms), values));
        self.values[self.values.len() - 1]
    }

    /// Applies one of `ops`, or an idiom that is built around it.
    pub fn grow(&mut self, ops: &[Op]) {
        let [width, other] = [0; 2].map(|_| Width::of(self.widths[self.below(self.widths.len())]));
        let (op, [a, b, c]) = (ops[self.below(ops.len())], [0; 3].map(|_| self.pick(width)));
        let is_float = |width: Width| matches!(width.bits(), 32 | 64);
        match (op, op.typing()) {
            (Op::Bswap, _) if width.bits() % 16 != 0 => {}
            (Op::Mul, _) if width == Width::MAX => {
                let (product, half) = (self.apply(op, width, &[a, b]), self.constant(width, 64));
                let high = self.apply(Op::LShr, width, &[product, half]);
                self.apply(Op::Trunc, Width::of(64), &[high]);
            }
            (Op::Bitcast, _) => self.freeze(width, a),
            (Op::Shl, _) if self.below(4) == 0 => self.test_bit(width, a, b),
            (Op::Or, _) if self.below(3) == 0 => self.take_apart(width, a),
            (_, Typing::Int(arity)) => _ = self.apply(op, width, &[a, b, c][..arity]),
            (_, Typing::Float(arity)) if is_float(width) => {
                _ = self.apply(op, width, &[a, b, c][..arity])
            }
            (_, Typing::Select) => {
                let test = self.pick(Width::BIT);
                self.apply(op, width, &[test, a, b]);
            }
            (Op::Trunc | Op::ZExt | Op::SExt | Op::AnyExt, _)
                if other != width && (other < width) == (op == Op::Trunc) =>
            {
                _ = self.apply(op, other, &[a])
            }
            (Op::UIToF | Op::SIToF, _) if is_float(other) => _ = self.apply(op, other, &[a]),
            (Op::FToUI | Op::FToSI, _) if is_float(width) => _ = self.apply(op, other, &[a]),
            (Op::FCmp(_), _) if is_float(width) => self.compare_floats(op, [a, b]),
            (Op::FCmp(_), _) => {}
            (_, Typing::Test) if self.below(4) > 0 || width == Width::BIT => {
                _ = self.apply(op, Width::BIT, &[a, b])
            }
            (_, Typing::Test) => self.compare_by_flags(width, [a, b]),
            _ => {}
        }
    }

    fn freeze(&mut self, width: Width, (term, values): Valued) {
        let bits = self.number(width);
        let filler = self.judge.terms.constant(width, bits);
        let frozen = self.judge.terms.make(Kind::Frozen, width, &[term, filler]);
        let fill = |it: Datum| Datum::defined(it.bits & !it.undefined | bits & it.undefined);
        self.values.push((frozen, values.map(fill)));
    }

    fn test_bit(&mut self, width: Width, position: Valued, mask: Valued) {
        let [zero, one] = [0, 1].map(|bits| self.constant(width, bits));
        let bit = self.apply(Op::Shl, width, &[one, position]);
        let masked = self.apply(Op::And, width, &[bit, mask]);
        self.apply(Op::ICmp(IntCond::Eq), Width::BIT, &[masked, zero]);
    }

    /// Joins the low bits of a value to its high ones, to its sign, or to those of another.
    fn take_apart(&mut self, width: Width, value: Valued) {
        let offset = self.below(width.bits() as usize) as u128;
        let shift = [offset, u128::from(width.bits() - 1), offset / 2][self.below(3)];
        let [mask, offset, shift] =
            [(1 << offset) - 1, offset, shift].map(|it| self.constant(width, it));
        let (low, high) = (
            self.apply(Op::And, width, &[value, mask]),
            self.apply(Op::AShr, width, &[value, shift]),
        );
        let high = self.apply(Op::Shl, width, &[high, offset]);
        self.apply(Op::Or, width, &[low, high]);
    }

    fn compare_floats(&mut self, op: Op, [a, b]: [Valued; 2]) {
        let other = [FloatCond::Ueq, FloatCond::Ult, FloatCond::Ole, FloatCond::Uno][self.below(4)];
        let inputs = if self.below(2) == 0 { [a, b] } else { [b, a] };
        let both =
            [self.apply(op, Width::BIT, &[a, b]), self.apply(Op::FCmp(other), Width::BIT, &inputs)];
        self.apply(Op::Or, Width::BIT, &both);
    }

    fn compare_by_flags(&mut self, width: Width, inputs: [Valued; 2]) {
        let top = self.constant(width, (width.bits() - 1).into());
        let difference = self.apply(Op::Sub, width, &inputs);
        let lowered = self.apply(Op::LShr, width, &[difference, top]);
        let sign = self.apply(Op::Trunc, Width::BIT, &[lowered]);
        let [overflow, carry, zero] = [Op::SSubO, Op::USubO, Op::ICmp(IntCond::Eq)]
            .map(|op| self.apply(op, Width::BIT, &inputs));
        let less = self.apply(Op::Xor, Width::BIT, &[sign, overflow]);
        self.apply(Op::Or, Width::BIT, &[less, zero]);
        self.apply(Op::Or, Width::BIT, &[zero, carry]);
    }

    /// The value of every term, by way of its encoding, in one valuation.
    pub fn evaluate_all(&mut self, at: usize) -> Vec<Datum> {
        let Judge { terms, encoder, .. } = &mut self.judge;
        encoder.clear();
        let value = |term: Term| {
            let width = terms.width(term);
            let masks = match self.values[..self.leaves].iter().find(|it| it.0 == term) {
                Some((_, values)) => {
                    let Datum { bits, undefined } = values[at];
                    let [bits, undefined, poison] =
                        [bits & !undefined, undefined, bits & undefined]
                            .map(|mask| encoder.formulas.constant(width, mask));
                    Masks { bits, undefined, poison }
                }
                None => encoder.apply(terms, term),
            };
            encoder.values.insert(term, masks);
            let known = |mask| encoder.formulas.known(mask).expect("it has no variables");
            Datum {
                bits: known(masks.bits) | known(masks.poison),
                undefined: known(masks.undefined),
            }
        };
        (0..terms.len()).map(Term::new).map(value).collect()
    }
}
