//! How undefined bits and poison spread through an operation.
//!
//! A result bit counts as defined only if no choice of the undefined input bits could change it.
//! The rules are exact for moves and bit logic, and err towards undefined elsewhere.

use super::{Alu, Domain, Primitive, compute};
use crate::{IntCond, Op, Type, Update, Width};

/// A value of which some bits may be undefined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value<B> {
    /// The defined bits. The undefined ones are zero here.
    pub bits: B,
    /// Which bits are undefined. In poison, all are.
    pub undefined: B,
    /// One bit: whether the value is poison.
    pub poison: B,
}

impl<B: Copy> Value<B> {
    /// A fully defined value.
    #[inline]
    pub fn defined<D: Domain<Bits = B>>(domain: &mut D, width: Width, bits: B) -> Self {
        Self { bits, undefined: domain.constant(width, 0), poison: domain.constant(Width::BIT, 0) }
    }

    /// The low bits of `bits`.
    #[inline]
    pub fn constant<D: Domain<Bits = B>>(domain: &mut D, width: Width, bits: u128) -> Self {
        let bits = domain.constant(width, bits & width.mask());
        Self::defined(domain, width, bits)
    }

    /// A value in which every bit is undefined.
    #[inline]
    pub fn undefined<D: Domain<Bits = B>>(domain: &mut D, width: Width) -> Self {
        Self { undefined: domain.constant(width, width.mask()), ..Self::constant(domain, width, 0) }
    }

    /// Poison.
    #[inline]
    pub fn poison<D: Domain<Bits = B>>(domain: &mut D, width: Width) -> Self {
        Self { poison: domain.constant(Width::BIT, 1), ..Self::undefined(domain, width) }
    }
}

/// What running an operation gives.
#[derive(Clone, Copy, Debug)]
pub struct Outcome<B> {
    /// The result.
    pub value: Value<B>,
    /// One bit: whether running it is undefined behaviour.
    pub undefined_behaviour: B,
}

/// Applies a well-typed `op` whose result has type `ty` and whose first input has type `from`.
pub fn evaluate<D: Domain>(
    domain: &mut D,
    op: Op,
    ty: Type,
    from: Type,
    inputs: &[Value<D::Bits>],
) -> Outcome<D::Bits> {
    let padded = [0, 1, 2].map(|index| inputs[index.min(inputs.len() - 1)]);
    let computed = compute(domain, op, ty, from, padded.map(|input| input.bits));
    let mut value = Value {
        undefined: computed.undefined,
        ..Value::defined(domain, ty.width(), computed.bits)
    };
    let mut undefined_behaviour = computed.undefined_behaviour;
    if inputs.iter().all(|input| domain.known(input.undefined) == Some(0)) {
        return Outcome { value, undefined_behaviour };
    }

    let mut alu = Alu::new(domain, from.width());
    if op.is_division() {
        let invalid = division_may_fail(&mut alu, op, padded[0], padded[1]);
        undefined_behaviour = alu.logic().or(undefined_behaviour, invalid);
    }
    let spread = spread(&mut alu, op, ty, from, padded);
    value.poison = poison(&mut alu.logic(), op, padded);
    let mut alu = alu.at(ty.width());
    let (ones, undefined) = (alu.ones(), alu.or(value.undefined, spread));
    value.undefined = alu.select(value.poison, ones, undefined);
    value.bits = alu.and_not(value.bits, value.undefined);
    Outcome { value, undefined_behaviour }
}

/// The value that an atomic update leaves in memory.
pub fn updated<D: Domain>(
    domain: &mut D,
    update: Update,
    ty: Type,
    old: Value<D::Bits>,
    input: Value<D::Bits>,
) -> Value<D::Bits> {
    let op = match update {
        Update::Exchange => return input,
        Update::Add => Op::Add,
        Update::Sub => Op::Sub,
        Update::And | Update::Nand => Op::And,
        Update::Or => Op::Or,
        Update::Xor => Op::Xor,
        Update::UMin => Op::UMin,
        Update::UMax => Op::UMax,
        Update::SMin => Op::SMin,
        Update::SMax => Op::SMax,
        Update::FAdd => Op::FAdd,
        Update::FSub => Op::FSub,
    };
    let result = evaluate(domain, op, ty, ty, &[old, input]).value;
    if update != Update::Nand {
        return result;
    }
    let ones = Value::constant(domain, ty.width(), u128::MAX);
    evaluate(domain, Op::Xor, ty, ty, &[result, ones]).value
}

/// Any poison input gives poison, except the arm that a select does not take.
fn poison<D: Domain>(logic: &mut Alu<'_, D>, op: Op, inputs: [Value<D::Bits>; 3]) -> D::Bits {
    let [a, b, c] = inputs;
    let mut rest = logic.or(b.poison, c.poison);
    if op == Op::Select {
        let taken = logic.select(a.bits, b.poison, c.poison);
        rest = logic.select(a.undefined, rest, taken);
    }
    logic.or(a.poison, rest)
}

/// Whether the divisor has an undefined bit, or the division could be the one that overflows.
fn division_may_fail<D: Domain>(
    alu: &mut Alu<'_, D>,
    op: Op,
    a: Value<D::Bits>,
    b: Value<D::Bits>,
) -> D::Bits {
    let unknown_divisor = alu.any(b.undefined);
    if matches!(op, Op::UDiv | Op::URem) {
        return unknown_divisor;
    }
    let undefined_sign = alu.with(Primitive::And, a.undefined, alu.width.sign_bit());
    let nearest_to_least = alu.or(a.bits, undefined_sign);
    let overflows = super::integer::divide(alu, op, nearest_to_least, b.bits).0;
    alu.logic().or(unknown_divisor, overflows)
}

/// The result bits that undefined input bits could change.
fn spread<D: Domain>(
    alu: &mut Alu<'_, D>,
    op: Op,
    ty: Type,
    from: Type,
    [a, b, c]: [Value<D::Bits>; 3],
) -> D::Bits {
    let all_if = |alu: &mut Alu<'_, D>, condition, otherwise| {
        let ones = alu.at(ty.width()).ones();
        alu.at(ty.width()).select(condition, ones, otherwise)
    };
    // For an operation that only moves bits, the undefined ones move in the same way.
    let moved = |alu: &mut Alu<'_, D>, inputs| compute(alu.domain, op, ty, from, inputs).bits;
    if op == Op::Select {
        let mut arms = alu.at(ty.width());
        let taken = arms.select(a.bits, b.undefined, c.undefined);
        let (differ, either) = (arms.xor(b.bits, c.bits), arms.or(b.undefined, c.undefined));
        let unsure = arms.or(differ, either);
        return arms.select(a.undefined, unsure, taken);
    }
    let either = alu.or(a.undefined, b.undefined);
    match op {
        Op::Xor => either,
        Op::FNeg => a.undefined,
        Op::And => {
            let (a_may_be_set, b_may_be_set) =
                (alu.or(a.bits, a.undefined), alu.or(b.bits, b.undefined));
            let may_be_set = alu.and(a_may_be_set, b_may_be_set);
            alu.and(either, may_be_set)
        }
        Op::Or => {
            let set = alu.or(a.bits, b.bits);
            alu.and_not(either, set)
        }
        // Carries only travel upwards.
        Op::Add | Op::PtrAdd | Op::Sub | Op::Mul => {
            let above = alu.negate(either);
            alu.or(either, above)
        }
        Op::Trunc
        | Op::ZExt
        | Op::SExt
        | Op::AnyExt
        | Op::Bitcast
        | Op::Bswap
        | Op::BitReverse
        | Op::FAbs
        | Op::CopySign => moved(alu, [a.undefined, b.undefined, c.undefined]),
        Op::Shl | Op::LShr | Op::AShr => {
            let (unknown, shifted) =
                (alu.any(b.undefined), moved(alu, [a.undefined, b.bits, b.bits]));
            all_if(alu, unknown, shifted)
        }
        Op::Fshl | Op::Fshr => {
            let unknown = alu.any(c.undefined);
            let shifted = moved(alu, [a.undefined, b.undefined, c.bits]);
            all_if(alu, unknown, shifted)
        }
        // One defined bit that differs settles it.
        Op::ICmp(IntCond::Eq | IntCond::Ne) => {
            let differ = alu.xor(a.bits, b.bits);
            let surely_differ = alu.and_not(differ, either);
            let (unsure, settled) = (alu.any(either), alu.any(surely_differ));
            alu.logic().and_not(unsure, settled)
        }
        _ => {
            let any_input = alu.or(either, c.undefined);
            let (unknown, none) = (alu.any(any_input), alu.at(ty.width()).constant(0));
            all_if(alu, unknown, none)
        }
    }
}
