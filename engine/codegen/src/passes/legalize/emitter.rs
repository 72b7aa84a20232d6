//! Writing legal code for an operation on any type.
//!
//! Each way to legalise an operation is written in terms of others, which come back through
//! [`Emitter::op`] until all that is left is legal.

use super::Count;
use super::expand::Halves;
use crate::Stats;
use crate::table::Table;
use phizz_ir::semantics::{Concrete, compute};
use phizz_ir::{Builder, Constant, Function, Op, Opcode, Operand, Position, Type, Typing, VReg};
use smallvec::SmallVec;

/// The legal type that holds values of type `ty`.
pub(super) fn container(ty: Type) -> Type {
    match ty.bits() {
        1 | 8 | 16 | 32 | 64 => ty,
        bits if bits < 32 => Type::I32,
        bits if bits < 64 => Type::I64,
        _ => Type::I128,
    }
}

/// A value of any type.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub ty: Type,
    /// What holds it: an operand of its [`container`] type.
    pub held: Operand,
}

/// What makes an operation legal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Keep,
    /// Follow its definition, in terms of simpler operations.
    Derive,
    /// Do it in the container.
    Promote,
    /// Do it on 64-bit halves.
    Expand,
    /// Use the signed conversion.
    ConvertUnsigned,
}

impl Action {
    /// For a result of type `ty`, a first input of type `from`, and perhaps a constant second one.
    pub fn of(op: Op, ty: Type, from: Type, second: Option<u128>) -> Self {
        use Op::*;
        let from = if op == Select { ty } else { from };
        let suits_conditions = matches!(op, And | Or | Xor | Select | Trunc | ZExt | SExt | AnyExt);
        let has_condition = from == Type::I1 || ty == Type::I1 && op.typing() != Typing::Test;
        let is_odd =
            ty != container(ty) || from != container(from) || has_condition && !suits_conditions;
        let is_wide = ty.bits() > 64 || from.bits() > 64;
        match op {
            UAddSat | SAddSat | USubSat | SSubSat => Self::Derive,
            UAddO | SAddO | USubO | SSubO | UMulO | SMulO | UMulHigh | SMulHigh
                if is_odd || is_wide =>
            {
                Self::Derive
            }
            _ if is_odd => Self::Promote,
            UMin | UMax | SMin | SMax | Abs if is_wide => Self::Derive,
            // Vector registers have these, and the runtime library has the rest.
            And | Or | Xor | UDiv | SDiv | URem | SRem => Self::Keep,
            UIToF | SIToF | FToUI | FToSI if is_wide => Self::Keep,
            ZExt | Trunc if ty == Type::I64 || from == Type::I64 => Self::Keep,
            Shl | LShr if second == Some(64) => Self::Keep,
            _ if is_wide => Self::Expand,
            BitReverse => Self::Derive,
            UIToF | FToUI if ty == Type::I64 || from == Type::I64 => Self::ConvertUnsigned,
            _ => Self::Keep,
        }
    }
}

/// Writes the code for one instruction, in one place.
pub(super) struct Emitter<'a> {
    pub builder: Builder<'a>,
    stats: &'a mut Stats,
    original_types: &'a Table<VReg, Type>,
    /// The register that the last instruction written defines.
    pub last_result: Option<Operand>,
    /// The wide registers whose halves are at hand.
    pub halves: SmallVec<[(Operand, Halves); 4]>,
}

impl<'a> Emitter<'a> {
    pub fn new(
        function: &'a mut Function,
        stats: &'a mut Stats,
        original_types: &'a Table<VReg, Type>,
        position: Position,
    ) -> Self {
        let builder = Builder::at(function, position);
        Self { builder, stats, original_types, last_result: None, halves: SmallVec::new() }
    }

    pub fn function(&mut self) -> &mut Function {
        self.builder.function
    }

    pub fn count(&mut self, counter: Count) {
        self.stats.add(counter, 1);
    }

    /// The type that an operand of the input had.
    pub fn original_type(&self, operand: Operand) -> Type {
        let whole = operand.vreg().filter(|_| operand.part.is_none());
        whole.map_or_else(|| self.builder.type_of(operand), |reg| self.original_types[reg])
    }

    /// The value of an operand of the input.
    pub fn read(&mut self, operand: Operand) -> Value {
        let ty = self.original_type(operand);
        let constant = self.function().as_constant(operand);
        let held = match constant.or(operand.is_undef().then_some(Constant::Undef(ty))) {
            Some(Constant::Bits(_, bits)) => self.builder.bits(container(ty), bits),
            Some(Constant::Undef(_)) => self.function().constant(Constant::Undef(container(ty))),
            Some(Constant::Poison(_)) => self.function().constant(Constant::Poison(container(ty))),
            _ if let Some(part) = operand.part => {
                self.count(Count::PartRead);
                let mut whole = self.read(Operand::new(operand.kind));
                if !whole.ty.is_int() {
                    whole = self.op(Op::Bitcast, Type::Int(whole.ty.width()), &[whole]);
                }
                let lowered = self.op_with(Op::LShr, whole, part.offset.into());
                self.resize(Op::ZExt, ty, lowered).held
            }
            _ if self.builder.type_of(operand) != container(ty) => {
                self.count(Count::OutOfFixedType);
                self.emit(Opcode::Op(Op::AnyExt), container(ty), &[Operand::new(operand.kind)])
            }
            _ => Operand::new(operand.kind),
        };
        Value { ty, held }
    }

    /// An operand that has the value, the type and the constraint that `operand` came with.
    pub fn read_as_fixed(&mut self, operand: Operand) -> Operand {
        let is_same = || {
            operand.part.is_none() && self.builder.type_of(operand) == self.original_type(operand)
        };
        if operand.vreg().is_none() || is_same() {
            return operand;
        }
        self.count(Count::IntoFixedType);
        let Value { ty, held } = self.read(operand);
        let opcode = if ty == container(ty) { Opcode::Copy } else { Opcode::Op(Op::Trunc) };
        Operand { constraint: operand.constraint, ..self.emit(opcode, ty, &[held]) }
    }

    /// Makes `value` the value of `result`. This is the last thing to do.
    pub fn assign(&mut self, result: Operand, value: Value) {
        let function = &mut *self.builder.function;
        match self.builder.position {
            Position::Before(next) if self.last_result == Some(value.held) => {
                let last = function.prev_inst(next).expect("it was just written");
                function.defs_mut(last)[0] = result;
            }
            _ => {
                self.builder.copy(result, value.held);
            }
        }
    }

    /// One instruction, as it is.
    pub fn emit(&mut self, opcode: Opcode, ty: Type, inputs: &[Operand]) -> Operand {
        *self.last_result.insert(self.builder.value(opcode, ty, inputs))
    }

    /// Any operation.
    pub fn op(&mut self, op: Op, ty: Type, inputs: &[Value]) -> Value {
        if let Some(folded) = self.fold(op, ty, inputs) {
            self.count(Count::Folded);
            return folded;
        }
        let second = inputs.get(1).and_then(|&second| self.known(second));
        match Action::of(op, ty, inputs[0].ty, second) {
            Action::Keep if self.is_best_on_halves(op, inputs) => self.expand(op, ty, inputs),
            Action::Keep => {
                let inputs: SmallVec<[Operand; 3]> =
                    inputs.iter().map(|input| input.held).collect();
                Value { ty, held: self.emit(Opcode::Op(op), ty, &inputs) }
            }
            Action::Derive => self.derive(op, ty, inputs),
            Action::Promote => self.promote(op, ty, inputs),
            Action::Expand => self.expand(op, ty, inputs),
            Action::ConvertUnsigned => self.convert_unsigned(op, ty, inputs[0]),
        }
    }

    /// What needs no code. Expansions lean on this, so that they can be written for the general case.
    fn fold(&mut self, op: Op, ty: Type, inputs: &[Value]) -> Option<Value> {
        use Op::*;
        let known = [0, 1, 2].map(|index| self.known(inputs[index.min(inputs.len() - 1)]));
        match (op, known) {
            (_, [Some(a), Some(b), Some(c)]) => {
                let computed = compute(&mut Concrete, op, ty, inputs[0].ty, [a, b, c]);
                (computed.undefined_behaviour == 0).then(|| self.constant(ty, computed.bits))
            }
            (Select, [Some(condition), ..]) => Some(inputs[if condition == 1 { 1 } else { 2 }]),
            (Add | Sub | Or | Xor | Shl | LShr | AShr | PtrAdd, [_, Some(0), _]) => Some(inputs[0]),
            (Add | Or | Xor, [Some(0), ..]) => Some(inputs[1]),
            (And, [_, Some(mask), _]) if mask == ty.width().mask() => Some(inputs[0]),
            (And | Mul | UMulHigh | UAddO, [Some(0), ..] | [_, Some(0), _])
            | (Shl | LShr | AShr, [Some(0), ..]) => Some(self.constant(ty, 0)),
            _ => None,
        }
    }

    pub fn known(&self, value: Value) -> Option<u128> {
        Some(self.builder.function.as_bits(value.held)? & value.ty.width().mask())
    }

    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        Value { ty, held: self.builder.bits(container(ty), bits & ty.width().mask()) }
    }

    /// An operation on two values of one type.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, if op.typing() == Typing::Test { Type::I1 } else { a.ty }, &[a, b])
    }

    /// An operation on a value and a constant of its type.
    pub fn op_with(&mut self, op: Op, a: Value, bits: u128) -> Value {
        let constant = self.constant(a.ty, bits);
        self.binary(op, a, constant)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.op(Op::Select, a.ty, &[condition, a, b])
    }

    /// An integer as type `to`: truncated, widened with `extend`, or left as it is.
    pub fn resize(&mut self, extend: Op, to: Type, value: Value) -> Value {
        match value.ty.bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => self.op(extend, to, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.op(Op::Trunc, to, &[value]),
        }
    }
}
