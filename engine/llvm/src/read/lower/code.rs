//! Writing scalar instructions, with their types checked.

use super::Scalars;
use crate::read::problem::{Problem, Result, malformed};
use phizz_ir::semantics::{Concrete, compute};
use phizz_ir::{
    Align, Base, Block, Builder, Constant, EntityRef, Function, IntCond, Op, Opcode, Operand,
    Position, Signature, SlotInfo, SlotKind, Symbol, Type, Typing,
};

/// The function being written, and the block at whose end instructions go.
pub struct Code {
    pub function: Function,
    pub block: Block,
    /// Within a constant expression, operations are folded, and those that remain never trap.
    pub in_constant: bool,
}

impl Code {
    pub fn new() -> Self {
        let function = Function::new(Symbol::new(0), Signature::default());
        Self { function, block: Block::new(0), in_constant: false }
    }

    #[inline]
    pub fn builder(&mut self) -> Builder<'_> {
        Builder::at(&mut self.function, Position::End(self.block))
    }

    /// An instruction with no result.
    #[inline]
    pub fn effect(&mut self, opcode: Opcode, inputs: &[Operand]) {
        self.builder().inst(opcode, &[], inputs);
    }

    #[inline]
    pub fn type_of(&self, value: Operand) -> Type {
        self.function.type_of(value).expect("a scalar is a register or a constant")
    }

    #[inline]
    pub fn bits(&mut self, ty: Type, bits: u128) -> Operand {
        self.function.bits(ty, bits)
    }

    /// A constant of the type of `model`.
    pub fn like(&mut self, model: Operand, bits: u128) -> Operand {
        self.bits(self.type_of(model), bits)
    }

    /// A float constant of the type of `model`.
    pub fn float_like(&mut self, model: Operand, value: f64) -> Operand {
        self.float(self.type_of(model), value)
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Operand {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
        self.bits(ty, bits.into())
    }

    pub fn undef(&mut self, ty: Type) -> Operand {
        self.function.constant(Constant::Undef(ty))
    }

    #[inline]
    pub fn address(&mut self, base: Base) -> Operand {
        self.function.constant(Constant::Address(base, 0))
    }

    /// The address of a new stack slot.
    pub fn slot(&mut self, size: u32, align: Align) -> Operand {
        let slot = self.function.slots.push(SlotInfo { size, align, kind: SlotKind::Local });
        self.address(Base::Slot(slot))
    }

    /// An operation whose result type follows from its inputs.
    #[inline]
    pub fn op(&mut self, op: Op, inputs: &[Operand]) -> Result<Operand> {
        let ty = match op.typing() {
            Typing::Test => Type::I1,
            Typing::Select => self.type_of(inputs[inputs.len() - 1]),
            _ => self.type_of(inputs[0]),
        };
        self.typed_op(op, ty, inputs)
    }

    /// A binary operation with a constant as its second input.
    pub fn op_with(&mut self, op: Op, value: Operand, bits: u128) -> Result<Operand> {
        let constant = self.like(value, bits);
        self.op(op, &[value, constant])
    }

    pub fn select(&mut self, test: Operand, yes: Operand, no: Operand) -> Result<Operand> {
        self.op(Op::Select, &[test, yes, no])
    }

    /// `yes` if `a test b` holds, and otherwise `no`.
    pub fn choose(
        &mut self,
        test: Op,
        [a, b]: [Operand; 2],
        yes: Operand,
        no: Operand,
    ) -> Result<Operand> {
        let holds = self.op(test, &[a, b])?;
        self.select(holds, yes, no)
    }

    #[inline]
    pub fn convert(&mut self, op: Op, to: Type, value: Operand) -> Result<Operand> {
        self.typed_op(op, to, &[value])
    }

    pub fn freeze(&mut self, value: Operand) -> Operand {
        let ty = self.type_of(value);
        self.builder().value(Opcode::Freeze, ty, &[value])
    }

    fn typed_op(&mut self, op: Op, ty: Type, inputs: &[Operand]) -> Result<Operand> {
        let mut types = [ty; 3];
        for (slot, &input) in types.iter_mut().zip(inputs) {
            *slot = self.type_of(input);
        }
        let types = &types[..inputs.len()];
        if !op.accepts(ty, types) {
            return Err(ill_typed(ty, types));
        }
        if self.in_constant {
            return self.constant_op(op, ty, inputs);
        }
        Ok(self.builder().value(Opcode::Op(op), ty, inputs))
    }

    fn constant_op(&mut self, op: Op, ty: Type, inputs: &[Operand]) -> Result<Operand> {
        let known = |index| inputs.get(index).map_or(Some(0), |&it| self.function.as_bits(it));
        if let (Some(a), Some(b), Some(c)) = (known(0), known(1), known(2)) {
            let folded = compute(&mut Concrete, op, ty, self.type_of(inputs[0]), [a, b, c]);
            let is_defined = folded.undefined == 0 && folded.undefined_behaviour == 0;
            return Ok(if is_defined { self.bits(ty, folded.bits) } else { self.undef(ty) });
        }
        let mut inputs = Scalars::from_slice(inputs);
        if op.is_division() {
            inputs = self.harmless_division(op, inputs[0], inputs[1])?;
        }
        Ok(self.builder().value(Opcode::Op(op), ty, &inputs))
    }

    /// A PHI's constant is computed on every path out of the predecessor, so it may not trap.
    /// This divides by one wherever the division would have been undefined behaviour.
    fn harmless_division(&mut self, op: Op, a: Operand, b: Operand) -> Result<Scalars> {
        const EQUAL: Op = Op::ICmp(IntCond::Eq);
        let (a, b) = (self.freeze(a), self.freeze(b));
        let mut traps = self.op_with(EQUAL, b, 0)?;
        if matches!(op, Op::SDiv | Op::SRem) {
            let least = self.op_with(EQUAL, a, self.type_of(a).width().sign_bit())?;
            let minus_one = self.op_with(EQUAL, b, u128::MAX)?;
            let overflows = self.op(Op::And, &[least, minus_one])?;
            traps = self.op(Op::Or, &[traps, overflows])?;
        }
        let one = self.like(b, 1);
        Ok(Scalars::from_slice(&[a, self.select(traps, one, b)?]))
    }

    /// An integer as type `to`: truncated, widened with `extend`, or left as it is.
    #[inline]
    pub fn resize(&mut self, extend: Op, to: Type, value: Operand) -> Result<Operand> {
        match self.type_of(value) {
            from if from == to && to.is_int() => Ok(value),
            from if from.bits() > to.bits() => self.convert(Op::Trunc, to, value),
            _ => self.convert(extend, to, value),
        }
    }

    /// The same bits as type `to`.
    pub fn reinterpret(&mut self, to: Type, value: Operand) -> Result<Operand> {
        if self.type_of(value) == to { Ok(value) } else { self.convert(Op::Bitcast, to, value) }
    }

    pub fn as_integer(&mut self, value: Operand) -> Result<Operand> {
        self.reinterpret(Type::Int(self.type_of(value).width()), value)
    }

    /// The address `bytes` further on.
    #[inline]
    pub fn offset(&mut self, address: Operand, bytes: u64) -> Result<Operand> {
        if bytes == 0 {
            return Ok(address);
        }
        if let Some(Constant::Address(base, offset)) = self.function.as_constant(address) {
            let offset = offset.wrapping_add_unsigned(bytes);
            return Ok(self.function.constant(Constant::Address(base, offset)));
        }
        let bytes = self.bits(Type::I64, bytes.into());
        self.op(Op::PtrAdd, &[address, bytes])
    }

    /// An integer as an `i64`, times `scale`.
    pub fn scaled(&mut self, extend: Op, count: Operand, scale: u64) -> Result<Operand> {
        let count = self.resize(extend, Type::I64, count)?;
        match scale {
            1 => Ok(count),
            _ if scale.is_power_of_two() => self.op_with(Op::Shl, count, scale.ilog2().into()),
            _ => self.op_with(Op::Mul, count, scale.into()),
        }
    }

    /// Lays `pieces`, which have one type, end to end from the lowest bit, and cuts that into
    /// values of type `to`. The sizes must come out even.
    pub fn regroup(&mut self, pieces: &[Operand], to: Type) -> Result<Scalars> {
        let count = pieces.len() * self.type_of(pieces[0]).bits() as usize / to.bits() as usize;
        self.recut(pieces, std::iter::repeat_n(to, count))
    }

    /// Lays `pieces` end to end from the lowest bit, with zeros after them, and cuts values of
    /// these `types` from that.
    pub fn recut(
        &mut self,
        pieces: &[Operand],
        types: impl IntoIterator<Item = Type>,
    ) -> Result<Scalars> {
        let (mut values, mut pieces) = (Scalars::new(), pieces.iter());
        // A piece as an integer, and how many of its bits have been used.
        let mut rest = None;
        for to in types {
            let (mut whole, mut filled) = (None, 0);
            while filled < to.bits() {
                let (piece, used) = match rest.take() {
                    Some(rest) => rest,
                    None if let Some(&piece) = pieces.next() => (self.as_integer(piece)?, 0),
                    None => break,
                };
                let (left, wanted) = (self.type_of(piece).bits() - used, to.bits() - filled);
                rest = (left > wanted).then_some((piece, used + wanted));
                let part = self.shift(Op::LShr, piece, used)?;
                let part = self.resize(Op::ZExt, Type::Int(to.width()), part)?;
                let part = self.shift(Op::Shl, part, filled)?;
                whole = Some(whole.map_or(Ok(part), |whole| self.op(Op::Or, &[whole, part]))?);
                filled += left;
            }
            let whole = whole.unwrap_or_else(|| self.bits(to, 0));
            values.push(self.reinterpret(to, whole)?);
        }
        Ok(values)
    }

    fn shift(&mut self, op: Op, value: Operand, amount: u32) -> Result<Operand> {
        if amount == 0 { Ok(value) } else { self.op_with(op, value, amount.into()) }
    }
}

#[cold]
pub fn ill_typed(result: Type, inputs: &[Type]) -> Problem {
    let inputs = inputs.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
    malformed(format!("this operation cannot make `{result}` from `{inputs}`"))
}
