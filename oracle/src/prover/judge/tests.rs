//! Each rewrite, fact and structural refinement against the meanings of the operations, on random
//! terms whose variables have undefined bits and poison.

use super::Judge;
use super::encode::Masks;
use crate::interpreter::{Datum, mix};
use crate::prover::terms::{Facts, Kind, Poison, Term, types_of};
use phizz_ir::semantics::{Concrete, Domain, Value, evaluate};
use phizz_ir::{EntityRef, IntCond, Op, Typing, Width};

const WIDTHS: [u32; 6] = [1, 2, 4, 4, 8, 8];
const VALUATIONS: usize = 6;

/// Terms, each with what the operations that made it give in each valuation.
#[derive(Default)]
struct Pool {
    judge: Judge,
    values: Vec<(Term, [Datum; VALUATIONS])>,
    leaves: usize,
    noise: u64,
}

impl Pool {
    fn below(&mut self, bound: usize) -> usize {
        self.noise = mix(self.noise, 1);
        (self.noise >> 16) as usize % bound
    }

    fn add_leaves(&mut self, has_poison: bool) {
        for width in WIDTHS.map(Width::of) {
            let (undefined, zeros) = ([0, 0, self.below(256), 255], [0, 0, self.below(256)]);
            let is_poison = has_poison && self.below(3) == 0;
            let facts = Facts {
                undefined: if is_poison { 255 } else { undefined[self.below(4)] as u128 }
                    & width.mask(),
                zeros: zeros[self.below(3)] as u128 & width.mask(),
                poison: if is_poison { Poison::Wholly } else { Poison::Never },
                private: false,
            };
            let values = std::array::from_fn(|_| {
                let undefined = (self.below(256) & self.below(256)) as u128 & facts.undefined;
                let bits = self.below(256) as u128 & width.mask() & !facts.zeros & !undefined;
                if is_poison && self.below(3) == 0 {
                    Datum::poison(width)
                } else {
                    Datum { bits, undefined }
                }
            });
            self.values.push((self.judge.terms.fresh(Kind::Variable, width, facts), values));
        }
        self.leaves = self.values.len();
        for width in WIDTHS.map(Width::of) {
            self.values
                .push((self.judge.terms.undefined(width), [Datum::undefined(width); VALUATIONS]));
        }
    }

    /// A term of this width, often a recent one or a number.
    fn pick(&mut self, width: Width) -> (Term, [Datum; VALUATIONS]) {
        if self.below(3) == 0 {
            let numbers = [0, 1, 2, 3, 4, 6, 15, 127, 128, 254, 255, self.below(256)];
            let bits = numbers[self.below(numbers.len())] as u128 & width.mask();
            return (self.judge.terms.constant(width, bits), [Datum::defined(bits); VALUATIONS]);
        }
        let fitting = self.values.iter().rev().filter(|it| self.judge.terms.width(it.0) == width);
        let fitting: Vec<_> = fitting.copied().collect();
        let reach = [2, 4, fitting.len()][self.below(3)].min(fitting.len());
        fitting[self.below(reach)]
    }

    fn apply(
        &mut self,
        op: Op,
        width: Width,
        inputs: &[(Term, [Datum; VALUATIONS])],
    ) -> (Term, [Datum; VALUATIONS]) {
        let terms: Vec<Term> = inputs.iter().map(|it| it.0).collect();
        let (ty, from) = types_of(op, width, self.judge.terms.width(terms[0]));
        let values = std::array::from_fn(|at| {
            let inputs: Vec<Value<u128>> = inputs.iter().map(|it| it.1[at].into()).collect();
            evaluate(&mut Concrete, op, ty, from, &inputs).value.into()
        });
        self.values.push((self.judge.terms.op(op, width, &terms), values));
        self.values[self.values.len() - 1]
    }

    fn grow(&mut self, ops: &[Op]) {
        let [width, other] = [0; 2].map(|_| Width::of(WIDTHS[self.below(WIDTHS.len())]));
        let (op, [a, b, c]) = (ops[self.below(ops.len())], [0; 3].map(|_| self.pick(width)));
        match op.typing() {
            Typing::Int(arity) => _ = self.apply(op, width, &[a, b, c][..arity]),
            Typing::Select => {
                let test = self.pick(Width::BIT);
                self.apply(op, width, &[test, a, b]);
            }
            Typing::Convert if other != width && (other < width) == (op == Op::Trunc) => {
                _ = self.apply(op, other, &[a])
            }
            Typing::Test if self.below(4) > 0 || width == Width::BIT => {
                _ = self.apply(op, Width::BIT, &[a, b])
            }
            Typing::Test => self.compare_by_flags(width, [a, b]),
            _ => {}
        }
    }

    fn compare_by_flags(&mut self, width: Width, inputs: [(Term, [Datum; VALUATIONS]); 2]) {
        let top = u128::from(width.bits() - 1);
        let top = (self.judge.terms.constant(width, top), [Datum::defined(top); VALUATIONS]);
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
    fn evaluate_all(&mut self, at: usize) -> Vec<Datum> {
        let Judge { terms, encoder, .. } = &mut self.judge;
        encoder.clear();
        let last = self.values.iter().map(|it| it.0.index()).max().unwrap_or_default();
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
        (0..=last).map(Term::new).map(value).collect()
    }
}

#[test]
fn terms_mean_what_their_operations_do() {
    use Op::*;
    let common = [
        Add, Add, Sub, Mul, And, And, Or, Or, Xor, Shl, LShr, AShr, Select, Trunc, ZExt, SExt,
        AnyExt,
    ];
    let rare = Op::all().filter(|op| {
        matches!(op.typing(), Typing::Int(_) | Typing::Test) && !matches!(op, Bswap | FCmp(_))
    });
    let ops: Vec<Op> = common.repeat(4).into_iter().chain(rare).collect();
    for seed in 0..500 {
        let mut pool = Pool { noise: seed, ..Pool::default() };
        pool.judge.start(seed % 2 == 0);
        pool.add_leaves(seed % 4 == 0);
        (0..40).for_each(|_| pool.grow(&ops));
        for at in 0..VALUATIONS {
            let actual = pool.evaluate_all(at);
            for &(term, expected) in &pool.values {
                let (expected, facts) = (expected[at], pool.judge.terms.facts(term));
                assert_eq!(
                    actual[term.index()],
                    expected,
                    "seed {seed}: {:?}",
                    pool.judge.terms[term]
                );
                let (ones, poison) =
                    (expected.bits & !expected.undefined, expected.bits & expected.undefined);
                assert!(
                    expected.undefined & !facts.undefined == 0
                        && ones & facts.zeros == 0
                        && (poison == 0 || facts.poison != Poison::Never),
                    "seed {seed}: {:?} is {expected:?}, against {facts:?}",
                    pool.judge.terms[term],
                );
            }
        }
        for (source, ours) in &pool.values {
            for (target, theirs) in &pool.values {
                let holds = theirs.iter().zip(ours).all(|(theirs, ours)| theirs.refines(*ours));
                assert!(
                    holds || !pool.judge.refines(*source, *target),
                    "seed {seed}: {source} and {target}"
                );
            }
        }
    }
}
