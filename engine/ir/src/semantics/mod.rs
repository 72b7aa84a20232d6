//! What each operation means, written once for any [`Domain`] of values.
//!
//! The interpreter and constant folding use [`Concrete`] bits, and the prover uses terms.
//! [`compute`] covers inputs that are fully defined; [`evaluate`] adds how undefined bits and
//! poison spread.

mod concrete;
mod domain;
mod float;
mod integer;
mod undefined;

pub use concrete::Concrete;
pub use domain::{Alu, Domain, Primitive, Relation};
pub use float::is_nan;
pub use undefined::{Outcome, Value, evaluate, updated};

use crate::{Op, Type, Typing, Width};

/// What an operation gives for fully defined inputs.
#[derive(Clone, Copy, Debug)]
pub struct Computed<B> {
    /// The result. Its undefined bits are zero.
    pub bits: B,
    /// Which bits of the result are undefined.
    pub undefined: B,
    /// One bit: whether running the operation is undefined behaviour.
    pub undefined_behaviour: B,
}

/// Applies a well-typed `op` whose result has type `ty` and whose first input has type `from`.
/// Inputs past its arity are ignored.
#[inline(always)]
pub fn compute<D: Domain>(
    domain: &mut D,
    op: Op,
    ty: Type,
    from: Type,
    inputs: [D::Bits; 3],
) -> Computed<D::Bits> {
    let [a, b, c] = inputs;
    let (to, mut alu) = (ty.width(), Alu::new(domain, from.width()));
    let mut undefined = alu.at(to).constant(0);
    let mut undefined_behaviour = alu.at(Width::BIT).constant(0);
    // The result where `valid` holds, and otherwise undefined bits.
    let mut only_if = |alu: &mut Alu<'_, D>, valid, bits| {
        let mut alu = alu.at(to);
        let (zero, ones) = (alu.constant(0), alu.ones());
        undefined = alu.select(valid, zero, ones);
        alu.select(valid, bits, zero)
    };
    let bits = match op {
        Op::Add | Op::PtrAdd => alu.add(a, b),
        Op::Sub => alu.sub(a, b),
        Op::Mul => alu.mul(a, b),
        Op::And => alu.and(a, b),
        Op::Or => alu.or(a, b),
        Op::Xor => alu.xor(a, b),
        Op::ICmp(condition) => integer::compare(&mut alu, condition, a, b),
        Op::Select => alu.at(to).select(a, b, c),
        Op::Bitcast => a,
        Op::Trunc | Op::ZExt => alu.resize(to, a),
        Op::SExt => alu.sign_extend(to, a),
        Op::AnyExt => {
            undefined = alu.at(to).constant(to.mask() & !from.width().mask());
            alu.resize(to, a)
        }
        Op::Shl | Op::LShr | Op::AShr => {
            let (in_range, shifted) = integer::shift(&mut alu, op, a, b);
            only_if(&mut alu, in_range, shifted)
        }
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => {
            let (invalid, result) = integer::divide(&mut alu, op, a, b);
            undefined_behaviour = invalid;
            result
        }
        Op::FToUI | Op::FToSI => {
            let (fits, converted) = float::to_integer(&mut alu, op, ty, from, a);
            only_if(&mut alu, fits, converted)
        }
        Op::FCmp(condition) => float::compare(&mut alu, from, condition, a, b),
        Op::FConvert | Op::UIToF | Op::SIToF => alu.domain.float(op, ty, from, &[a]),
        _ => match op.typing() {
            Typing::Float(arity) => float::arithmetic(&mut alu, op, ty, &inputs[..arity]),
            _ => integer::derived(&mut alu, op, inputs),
        },
    };
    Computed { bits, undefined, undefined_behaviour }
}
