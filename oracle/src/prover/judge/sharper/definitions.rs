//! The definitions of operations, as terms.

use crate::prover::terms::{Term, Terms, types_of};
use phizz_ir::semantics::{Domain, Primitive, Relation, compute};
use phizz_ir::{IntCond, Op, Type, Width};

/// `term` as the formula that defines its operation, which must neither divide nor shift out of
/// range. The formula's primitives are then the operations of the same names.
pub(super) fn by_definition(terms: &mut Terms, op: Op, term: Term) -> Term {
    let node = terms[term];
    let (ty, from) = types_of(op, node.width, terms.width(node.inputs[0]));
    compute(&mut Spelling(terms), op, ty, from, node.inputs).bits
}

struct Spelling<'a>(&'a mut Terms);

impl Domain for Spelling<'_> {
    type Bits = Term;

    fn constant(&mut self, width: Width, bits: u128) -> Term {
        self.0.constant(width, bits)
    }

    fn binary(&mut self, primitive: Primitive, _: Width, a: Term, b: Term) -> Term {
        let op = match primitive {
            Primitive::Add => Op::Add,
            Primitive::Sub => Op::Sub,
            Primitive::And => Op::And,
            Primitive::Or => Op::Or,
            Primitive::Xor => Op::Xor,
            Primitive::Shl => Op::Shl,
            Primitive::LShr => Op::LShr,
            Primitive::AShr => Op::AShr,
            _ => unreachable!("no definition with {primitive:?} is spelled out"),
        };
        self.0.binary(op, a, b)
    }

    fn relate(&mut self, relation: Relation, _: Width, a: Term, b: Term) -> Term {
        let test = match relation {
            Relation::Equal => IntCond::Eq,
            Relation::UnsignedLess => IntCond::Ult,
            Relation::SignedLess => IntCond::Slt,
        };
        self.0.compare(test, a, b)
    }

    fn select(&mut self, width: Width, test: Term, a: Term, b: Term) -> Term {
        self.0.op(Op::Select, width, &[test, a, b])
    }

    fn resize(&mut self, from: Width, to: Width, a: Term) -> Term {
        if to < from { self.0.low(a, to) } else { self.0.pad_with_zeros(a, to) }
    }

    fn sign_extend(&mut self, _: Width, to: Width, a: Term) -> Term {
        self.0.sign_extend(a, to)
    }

    fn float(&mut self, op: Op, ty: Type, _: Type, inputs: &[Term]) -> Term {
        self.0.op(op, ty.width(), inputs)
    }

    fn known(&self, a: Term) -> Option<u128> {
        self.0.known(a)
    }
}
