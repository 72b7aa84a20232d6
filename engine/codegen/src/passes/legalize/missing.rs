//! Operations that the machine lacks.

use super::Count;
use super::emitter::{Emitter, Value};
use phizz_ir::semantics::{Domain, Primitive, Relation, compute};
use phizz_ir::{FloatCond, IntCond, Op, Type, Width};

impl Emitter<'_> {
    /// An operation's definition is a formula over any domain. Over this one it writes code.
    pub fn derive(&mut self, op: Op, ty: Type, inputs: &[Value]) -> Value {
        self.count(Count::Derived);
        let padded = [0, 1, 2].map(|index| inputs[index.min(inputs.len() - 1)]);
        compute(&mut Formula(self), op, ty, inputs[0].ty, padded).bits
    }

    /// Converts between a float and an unsigned 64-bit number. Only the top bit is in the way.
    pub fn convert_unsigned(&mut self, op: Op, ty: Type, value: Value) -> Value {
        if op == Op::UIToF {
            self.count(Count::UnsignedToFloat);
            // The bit that halving drops must still count when the result is rounded.
            let (half, odd) = (self.op_with(Op::LShr, value, 1), self.op_with(Op::And, value, 1));
            let half = self.binary(Op::Or, half, odd);
            let is_big = self.op_with(Op::ICmp(IntCond::Slt), value, 0);
            let in_range = self.select(is_big, half, value);
            let converted = self.op(Op::SIToF, ty, &[in_range]);
            let doubled = self.binary(Op::FAdd, converted, converted);
            return self.select(is_big, doubled, converted);
        }
        self.count(Count::FloatToUnsigned);
        let top_bit = self.constant(Type::I64, 1 << 63);
        let limit = self.op(Op::UIToF, value.ty, &[top_bit]);
        let is_big = self.binary(Op::FCmp(FloatCond::Oge), value, limit);
        let excess = self.binary(Op::FSub, value, limit);
        let [small, excess] = [value, excess].map(|float| self.op(Op::FToSI, ty, &[float]));
        let big = self.binary(Op::Xor, excess, top_bit);
        self.select(is_big, big, small)
    }
}

/// The emitter as a [`Domain`]. The definitions that it is given only shift by constants in range,
/// and never divide, so the IR's operations can stand for the total primitives.
struct Formula<'e, 'a>(&'e mut Emitter<'a>);

impl Domain for Formula<'_, '_> {
    type Bits = Value;

    fn constant(&mut self, width: Width, bits: u128) -> Value {
        self.0.constant(Type::Int(width), bits)
    }

    fn binary(&mut self, primitive: Primitive, _: Width, a: Value, b: Value) -> Value {
        let op = match primitive {
            Primitive::Add => Op::Add,
            Primitive::Sub => Op::Sub,
            Primitive::Mul => Op::Mul,
            Primitive::UDiv => Op::UDiv,
            Primitive::SDiv => Op::SDiv,
            Primitive::URem => Op::URem,
            Primitive::SRem => Op::SRem,
            Primitive::And => Op::And,
            Primitive::Or => Op::Or,
            Primitive::Xor => Op::Xor,
            Primitive::Shl => Op::Shl,
            Primitive::LShr => Op::LShr,
            Primitive::AShr => Op::AShr,
        };
        let is_too_far = self.0.known(b).is_some_and(|amount| amount >= a.ty.bits().into());
        if matches!(op, Op::Shl | Op::LShr) && is_too_far {
            return self.0.constant(a.ty, 0);
        }
        self.0.binary(op, a, b)
    }

    fn relate(&mut self, relation: Relation, _: Width, a: Value, b: Value) -> Value {
        let condition = match relation {
            Relation::Equal => IntCond::Eq,
            Relation::UnsignedLess => IntCond::Ult,
            Relation::SignedLess => IntCond::Slt,
        };
        self.0.binary(Op::ICmp(condition), a, b)
    }

    fn select(&mut self, _: Width, test: Value, a: Value, b: Value) -> Value {
        self.0.select(test, a, b)
    }

    fn resize(&mut self, _: Width, to: Width, a: Value) -> Value {
        self.0.resize(Op::ZExt, Type::Int(to), a)
    }

    fn sign_extend(&mut self, _: Width, to: Width, a: Value) -> Value {
        self.0.resize(Op::SExt, Type::Int(to), a)
    }

    fn float(&mut self, op: Op, ty: Type, _: Type, inputs: &[Value]) -> Value {
        self.0.op(op, ty, inputs)
    }

    fn known(&self, a: Value) -> Option<u128> {
        self.0.known(a)
    }
}
