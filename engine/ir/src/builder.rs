//! A convenient way to write instructions.

use crate::{
    Access, Block, Function, Inst, Op, Opcode, Operand, Position, Sense, Signature, Type, Typing,
};
use smallvec::SmallVec;

/// Inserts instructions at one position, each after the last, and makes their result registers.
///
/// It leaves the edge lists alone: call [`Function::update_edges`] once the branches are in place.
///
/// ```
/// use phizz_ir::{Builder, Definition, Function, Op, Signature, Symbols, Type};
///
/// let signature = Signature::new(&[Type::I32], &[Type::I32]);
/// let symbol = Symbols::default().define("double", Definition::Function(signature.clone()));
/// let mut function = Function::new(symbol, signature);
/// let (mut builder, params) = Builder::entry(&mut function);
/// let sum = builder.op(Op::Add, &[params[0], params[0]]);
/// builder.ret(&[sum]);
/// function.update_edges();
/// assert_eq!(function.size(), 2);
/// ```
pub struct Builder<'f> {
    /// The function being written.
    pub function: &'f mut Function,
    /// Where the next instruction goes.
    pub position: Position,
}

impl<'f> Builder<'f> {
    /// A builder that inserts at `position`.
    pub fn at(function: &'f mut Function, position: Position) -> Self {
        Self { function, position }
    }

    /// Gives an empty function its entry block. Returns a builder there, and the parameters.
    pub fn entry(function: &'f mut Function) -> (Self, SmallVec<[Operand; 4]>) {
        let types: SmallVec<[Type; 8]> = function.signature().params.iter().map(|p| p.ty).collect();
        let position = Position::End(function.add_block());
        let mut builder = Self { function, position };
        let params = builder.values(Opcode::Params, &types, &[]);
        (builder, params)
    }

    /// Goes on at the end of `block`.
    pub fn switch_to(&mut self, block: Block) {
        self.position = Position::End(block);
    }

    /// Any instruction, with the defs given.
    #[inline]
    pub fn inst(&mut self, opcode: Opcode, defs: &[Operand], inputs: &[Operand]) -> Inst {
        self.function.insert(self.position, opcode, defs, inputs)
    }

    /// An instruction with one new result.
    #[inline]
    pub fn value(&mut self, opcode: Opcode, ty: Type, inputs: &[Operand]) -> Operand {
        let result = self.function.add_vreg(ty).into();
        self.inst(opcode, &[result], inputs);
        result
    }

    /// An instruction with any number of new results.
    pub fn values(
        &mut self,
        opcode: Opcode,
        types: &[Type],
        inputs: &[Operand],
    ) -> SmallVec<[Operand; 4]> {
        let results: SmallVec<_> =
            types.iter().map(|&ty| self.function.add_vreg(ty).into()).collect();
        self.inst(opcode, &results, inputs);
        results
    }

    /// A constant operand that holds the low bits of `bits`.
    #[inline]
    pub fn bits(&mut self, ty: Type, bits: u128) -> Operand {
        self.function.bits(ty, bits)
    }

    /// The type of `value`, which must be a register or a constant.
    #[inline]
    pub fn type_of(&self, value: Operand) -> Type {
        self.function.type_of(value).expect("the operand is a value")
    }

    /// An operation whose result type follows from its inputs: any but a conversion.
    #[inline]
    pub fn op(&mut self, op: Op, inputs: &[Operand]) -> Operand {
        let ty = match op.typing() {
            Typing::Int(_) | Typing::Float(_) | Typing::PtrAdd => self.type_of(inputs[0]),
            Typing::Select => self.type_of(inputs[1]),
            Typing::Test => Type::I1,
            Typing::Convert => panic!("{op:?} needs a result type: use `convert`"),
        };
        self.value(Opcode::Op(op), ty, inputs)
    }

    /// A binary operation whose second input is a constant of the first one's type.
    #[inline]
    pub fn op_with(&mut self, op: Op, value: Operand, bits: u128) -> Operand {
        let constant = self.bits(self.type_of(value), bits);
        self.op(op, &[value, constant])
    }

    /// A conversion to `to`.
    #[inline]
    pub fn convert(&mut self, op: Op, to: Type, value: Operand) -> Operand {
        self.value(Opcode::Op(op), to, &[value])
    }

    /// An integer as type `to`: truncated, widened with `extend`, or left as it is.
    pub fn resize(&mut self, extend: Op, to: Type, value: Operand) -> Operand {
        match self.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => self.convert(extend, to, value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.convert(Op::Trunc, to, value),
        }
    }

    /// A copy into an existing register.
    #[inline]
    pub fn copy(&mut self, to: impl Into<Operand>, from: impl Into<Operand>) -> Inst {
        self.inst(Opcode::Copy, &[to.into()], &[from.into()])
    }

    /// A PHI with no entries yet, and its result.
    pub fn phi(&mut self, ty: Type) -> (Inst, Operand) {
        let result = self.function.add_vreg(ty).into();
        (self.inst(Opcode::Phi, &[result], &[]), result)
    }

    /// A load.
    pub fn load(&mut self, access: Access, ty: Type, address: Operand) -> Operand {
        self.value(Opcode::Load(access), ty, &[address])
    }

    /// A store.
    pub fn store(&mut self, access: Access, address: Operand, value: Operand) -> Inst {
        self.inst(Opcode::Store(access), &[], &[address, value])
    }

    /// A call, which leaves for `pad` if the callee unwinds. Returns the results.
    pub fn call(
        &mut self,
        signature: Signature,
        callee: Operand,
        arguments: &[Operand],
        pad: Option<Block>,
    ) -> SmallVec<[Operand; 4]> {
        let types: SmallVec<[Type; 4]> = signature.results.iter().map(|result| result.ty).collect();
        let mut inputs: SmallVec<[Operand; 8]> = smallvec::smallvec![callee];
        inputs.extend_from_slice(arguments);
        inputs.extend(pad.map(Operand::from));
        let opcode = Opcode::Call(self.function.add_signature(signature));
        self.values(opcode, &types, &inputs)
    }

    /// An unconditional jump.
    pub fn jump(&mut self, target: Block) -> Inst {
        self.inst(Opcode::Jump, &[], &[target.into()])
    }

    /// A conditional branch.
    pub fn branch(&mut self, sense: Sense, condition: Operand, target: Block) -> Inst {
        self.inst(Opcode::Branch(sense), &[], &[condition, target.into()])
    }

    /// A return.
    pub fn ret(&mut self, results: &[Operand]) -> Inst {
        self.inst(Opcode::Return, &[], results)
    }
}
