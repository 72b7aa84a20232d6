//! Terms as formulas, by the same meanings of the operations that the interpreter runs.

use crate::prover::claim::Claim;
use crate::prover::smt::{Formula, Formulas};
use crate::prover::terms::{ADDRESS, Facts, Kind, Node, Poison, Term, Terms, types_of};
use phizz_ir::semantics::{Alu, Domain, Primitive, Value, evaluate};
use phizz_ir::{Op, Type, Width};
use rustc_hash::FxHashMap;

pub(in crate::prover) const BYTE: Width = Width::of(8);

/// A value as three masks. Its undefined bits are 0 in `bits`, and poison is undefined too.
#[derive(Clone, Copy)]
pub(in crate::prover) struct Masks {
    pub bits: Formula,
    pub undefined: Formula,
    pub poison: Formula,
}

impl Masks {
    fn map(self, mut change: impl FnMut(Formula) -> Formula) -> Self {
        Self {
            bits: change(self.bits),
            undefined: change(self.undefined),
            poison: change(self.poison),
        }
    }

    fn zip(self, other: Self, mut join: impl FnMut(Formula, Formula) -> Formula) -> Self {
        Self {
            bits: join(self.bits, other.bits),
            undefined: join(self.undefined, other.undefined),
            poison: join(self.poison, other.poison),
        }
    }
}

#[derive(Default)]
pub(in crate::prover) struct Encoder {
    pub formulas: Formulas,
    pub values: FxHashMap<Term, Masks>,
}

impl Encoder {
    pub fn clear(&mut self) {
        self.formulas.clear();
        self.values.clear();
    }

    pub fn alu(&mut self, width: Width) -> Alu<'_, Formulas> {
        Alu::new(&mut self.formulas, width)
    }

    pub fn defined(&mut self, width: Width, bits: Formula) -> Masks {
        let zero = self.formulas.constant(width, 0);
        Masks { bits, undefined: zero, poison: zero }
    }

    /// Any value that has these facts.
    pub fn any(&mut self, width: Width, facts: Facts) -> Masks {
        let mut variable = |width: Width, mask: u128| {
            let all = self.formulas.variable(width);
            self.alu(width).with(Primitive::And, all, mask)
        };
        let (bits, undefined) = (variable(width, !facts.zeros), variable(width, facts.undefined));
        let poison = match facts.poison {
            Poison::Never => variable(width, 0),
            Poison::Partly => variable(width, facts.undefined),
            Poison::Wholly => {
                let is_poison = variable(Width::BIT, 1);
                self.spread(width, is_poison)
            }
        };
        let mut alu = self.alu(width);
        let undefined = alu.or(undefined, poison);
        Masks { bits: alu.and_not(bits, undefined), undefined, poison }
    }

    fn spread(&mut self, width: Width, bit: Formula) -> Formula {
        let mut alu = self.alu(width);
        let (ones, zero) = (alu.ones(), alu.constant(0));
        alu.select(bit, ones, zero)
    }

    /// Whether a term of this kind is a function of its inputs that [`Encoder::apply`] knows.
    pub fn knows(kind: Kind) -> bool {
        use Kind::*;
        matches!(
            kind,
            Constant(..)
                | Undefined
                | Poison
                | Op(_)
                | Extract(_)
                | Concat
                | Whole
                | Thawed
                | Frozen
        )
    }

    /// The value of `term`, whose inputs have been given theirs.
    pub fn apply(&mut self, terms: &Terms, term: Term) -> Masks {
        let Node { kind, width, inputs } = terms[term];
        let (zero, ones) = (self.alu(width).constant(0), self.alu(width).ones());
        let input = |index: usize| (self.values[&inputs[index]], terms.width(inputs[index]));
        match kind {
            Kind::Undefined => Masks { bits: zero, undefined: ones, poison: zero },
            Kind::Poison => Masks { bits: zero, undefined: ones, poison: ones },
            Kind::Op(op) => {
                let (ty, from) = types_of(op, width, terms.width(inputs[0]));
                self.operate(terms, op, ty, from, terms[term].inputs()).0
            }
            Kind::Extract(offset) => {
                let (whole, from) = input(0);
                self.extract(whole, from, offset.into(), width)
            }
            Kind::Concat => {
                let (low, high) = (input(0), input(1));
                self.concat(low, high)
            }
            Kind::Whole => {
                let value = input(0).0;
                let is_poison = self.alu(width).any(value.poison);
                let poison = self.spread(width, is_poison);
                let mut alu = self.alu(width);
                Masks {
                    bits: alu.and_not(value.bits, poison),
                    undefined: alu.or(value.undefined, poison),
                    poison,
                }
            }
            Kind::Thawed => Masks { poison: zero, ..input(0).0 },
            Kind::Frozen => {
                let (value, filler) = (input(0).0, input(1).0);
                let filled = self.alu(width).and(filler.bits, value.undefined);
                let bits = self.alu(width).or(value.bits, filled);
                self.defined(width, bits)
            }
            _ => {
                let bits = self.formulas.constant(width, terms.known(term).expect("it is known"));
                self.defined(width, bits)
            }
        }
    }

    pub fn extract(&mut self, whole: Masks, from: Width, offset: u32, width: Width) -> Masks {
        let mut alu = self.alu(from);
        whole.map(|mask| {
            let lowered = alu.with(Primitive::LShr, mask, offset.into());
            alu.resize(width, lowered)
        })
    }

    pub fn concat(&mut self, low: (Masks, Width), high: (Masks, Width)) -> Masks {
        let width = Width::of(low.1.bits() + high.1.bits());
        low.0.zip(high.0, |a, b| {
            let (a, b) = (self.alu(low.1).resize(width, a), self.alu(high.1).resize(width, b));
            let raised = self.alu(width).with(Primitive::Shl, b, low.1.bits().into());
            self.alu(width).or(a, raised)
        })
    }

    /// The result of an operation, and whether it is undefined behaviour.
    fn operate(
        &mut self,
        terms: &Terms,
        op: Op,
        ty: Type,
        from: Type,
        inputs: &[Term],
    ) -> (Masks, Formula) {
        let value = |&input: &Term| {
            let Masks { bits, undefined, poison } = self.values[&input];
            Value { bits, undefined, poison: self.alu(terms.width(input)).any(poison) }
        };
        let inputs: smallvec::SmallVec<[_; 3]> = inputs.iter().map(value).collect();
        let outcome = evaluate(&mut self.formulas, op, ty, from, &inputs);
        let Value { bits, undefined, poison } = outcome.value;
        (
            Masks { bits, undefined, poison: self.spread(ty.width(), poison) },
            outcome.undefined_behaviour,
        )
    }

    /// One bit: whether `source` could not have been `target`.
    pub fn differs(&mut self, width: Width, source: Masks, target: Masks) -> Formula {
        let mut alu = self.alu(width);
        let changed = alu.xor(source.bits, target.bits);
        let unlike = alu.or(changed, target.undefined);
        let wrong = alu.and_not(unlike, source.undefined);
        let poisoned = alu.and_not(target.poison, source.poison);
        let either = alu.or(wrong, poisoned);
        alu.any(either)
    }

    /// One bit: whether `claim` holds. Of an access, this only says that its address is defined.
    pub fn holds(&mut self, terms: &Terms, claim: Claim) -> Formula {
        match claim {
            Claim::Zero(bit) => {
                let Masks { bits, undefined, .. } = self.values[&bit];
                let other = self.alu(Width::BIT).or(bits, undefined);
                self.alu(Width::BIT).not(other)
            }
            Claim::Divides { signed, dividend, divisor } => {
                let (op, ty) =
                    (if signed { Op::SDiv } else { Op::UDiv }, Type::Int(terms.width(divisor)));
                let fails = self.operate(terms, op, ty, ty, &[dividend, divisor]).1;
                self.alu(Width::BIT).not(fails)
            }
            Claim::Defined(_) | Claim::Access { .. } | Claim::Span { .. } => {
                let term = claim.terms()[0];
                let undefined = self.values[&term].undefined;
                self.alu(terms.width(term)).is(undefined, 0)
            }
        }
    }

    /// The byte at `probe` once `stores` are made, latest first, where it was `before`.
    pub fn byte_after(
        &mut self,
        terms: &Terms,
        stores: &[[Term; 2]],
        probe: Formula,
        before: Masks,
    ) -> Masks {
        stores.iter().rev().fold(before, |old, &[address, value]| {
            let (start, stored, width) =
                (self.values[&address].bits, self.values[&value], terms.width(value));
            let distance = self.alu(ADDRESS).sub(probe, start);
            (0..width.bytes()).fold(old, |old, index| {
                let is_here = self.alu(ADDRESS).is(distance, index.into());
                let byte = self.extract(stored, width, 8 * index, BYTE);
                byte.zip(old, |new, old| self.alu(BYTE).select(is_here, new, old))
            })
        })
    }
}
