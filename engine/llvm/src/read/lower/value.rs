//! Operands: names, constants and constant expressions.

use super::{Lowering, Scalars, Value};
use crate::read::problem::{Problem, Result, malformed, unsupported};
use crate::read::syntax::{Kind, Promises};
use crate::read::types::{Shape, Ty};
use phizz_ir::{Base, Constant, Operand, Type};

impl Lowering<'_, '_> {
    /// Reads a type, and a value of it.
    #[inline]
    pub(super) fn typed_value(&mut self) -> Result<Value> {
        let ty = self.parser.ty()?;
        self.value(ty)
    }

    /// Reads a type, which must be `expected`, and a value of it.
    #[inline]
    pub(super) fn value_of_type(&mut self, expected: impl Into<Ty>) -> Result<Value> {
        let ty = self.expect_type(expected.into())?;
        self.value(ty)
    }

    #[inline]
    pub(super) fn expect_type(&mut self, expected: Ty) -> Result<Ty> {
        let first = self.parser.token;
        let found = self.parser.ty()?;
        if found != expected {
            // A pointer into another address space is valid where ours is expected.
            self.parser.types.scalar_count(found)?;
            return Err(self
                .parser
                .types
                .mismatch(expected, found)
                .at(self.parser.span_from(first)));
        }
        Ok(found)
    }

    /// Reads `ptr` and an address.
    #[inline]
    pub(super) fn pointer(&mut self) -> Result<Operand> {
        self.value_of_type(Type::Ptr).map(|value| self.lane(value, 0))
    }

    /// Reads any integer type, and a value of it.
    pub(super) fn integer(&mut self) -> Result<Operand> {
        let value = self.typed_value()?;
        self.as_integer(value)
    }

    pub(super) fn as_integer(&self, value: Value) -> Result<Operand> {
        match value.ty {
            Ty::Scalar(Type::Int(_)) => Ok(self.lane(value, 0)),
            other => Err(self.parser.types.complain(other, "is not an integer type")),
        }
    }

    /// The scalar of `value`, which must have type `ty`.
    pub(super) fn as_scalar(&self, value: Value, ty: Type) -> Result<Operand> {
        self.check_type(value, ty.into()).map(|()| self.lane(value, 0))
    }

    #[inline]
    pub(super) fn check_type(&self, value: Value, ty: Ty) -> Result<()> {
        if value.ty == ty { Ok(()) } else { Err(self.parser.types.mismatch(ty, value.ty)) }
    }

    /// Reads a value whose type has been read.
    #[inline]
    pub(super) fn value(&mut self, ty: Ty) -> Result<Value> {
        let Ty::Scalar(scalar) = ty else { return self.compound_value(ty) };
        if self.parser.at(Kind::Local) && !self.code.in_constant {
            return self.local(ty);
        }
        let constant = match self.parser.literal(scalar)? {
            Some(constant) => constant,
            None if self.parser.at(Kind::Global) && scalar == Type::Ptr => self.global()?,
            None => return self.constant(ty),
        };
        let operand = self.code.function.constant(constant);
        Ok(self.make(ty, [operand]))
    }

    fn global(&mut self) -> Result<Constant> {
        let token = self.parser.expect(Kind::Global)?;
        Ok(Constant::Address(Base::Symbol(self.scope.symbol(&self.parser, token)?), 0))
    }

    fn compound_value(&mut self, ty: Ty) -> Result<Value> {
        if ty == Ty::Void {
            return Err(malformed("no value has type `void`"));
        }
        let count = self.parser.types.scalar_count(ty)?;
        self.parser.allowance.spend(count)?;
        if ty.is_emulated() {
            self.parser.promises |= Promises::CHOICE;
        }
        if self.parser.at(Kind::Local) && !self.code.in_constant {
            return self.local(ty);
        }
        let constant: fn(Type) -> Constant = if self.parser.eat_word("zeroinitializer") {
            |ty| Constant::Bits(ty, 0)
        } else if self.parser.eat_undefined() {
            Constant::Undef
        } else {
            let is_number = self.parser.at(Kind::Number) || self.parser.word().contains("0x");
            return match ty {
                Ty::Wide(_) if is_number => self.wide_literal(ty),
                Ty::X87 if is_number => self.x87_literal(),
                _ => self.constant(ty),
            };
        };
        let scalars = self.parser.scalars(ty)?.into_iter();
        let scalars: Scalars =
            scalars.map(|it| self.code.function.constant(constant(it.ty))).collect();
        Ok(self.make(ty, scalars))
    }

    /// New registers for a value of type `ty`.
    #[inline]
    pub(super) fn fresh(&mut self, ty: Ty) -> Result<Value> {
        if let Ty::Scalar(scalar) = ty {
            let reg = self.code.function.add_vreg(scalar);
            return Ok(self.make(ty, [reg.into()]));
        }
        let scalars = self.parser.scalars(ty)?.into_iter();
        let regs: Scalars = scalars.map(|it| self.code.function.add_vreg(it.ty).into()).collect();
        Ok(self.make(ty, regs))
    }

    /// Reads a constant of more than one token. What cannot be folded becomes instructions.
    fn constant(&mut self, ty: Ty) -> Result<Value> {
        let first = self.parser.token;
        self.parser.enter()?;
        let outer = std::mem::replace(&mut self.code.in_constant, true);
        let value =
            if self.parser.at(Kind::Word) { self.expression(ty) } else { self.aggregate(ty) };
        self.code.in_constant = outer;
        self.parser.leave();
        let value = value.and_then(|value| self.check_type(value, ty).map(|()| value));
        value.map_err(|problem| problem.at(self.parser.span_from(first)))
    }

    fn expression(&mut self, ty: Ty) -> Result<Value> {
        let word = self.parser.word();
        let constant = match word {
            "c" => return self.string(ty),
            "splat" => return self.splat(ty),
            "blockaddress" => self.block_address()?,
            "dso_local_equivalent" | "no_cfi" => {
                self.parser.bump();
                self.global()?
            }
            "addrspacecast" | "ptrauth" => {
                return Err(unsupported(format!("the constant `{word}`")));
            }
            _ => return self.operation()?.ok_or_else(|| self.expected_value(ty)),
        };
        let operand = self.code.function.constant(constant);
        Ok(self.make(Type::Ptr.into(), [operand]))
    }

    fn expected_value(&self, ty: Ty) -> Problem {
        let kind = if self.parser.at(Kind::Local) { "constant" } else { "value" };
        self.parser.expected(&format!("a {kind} of type `{}`", self.parser.types.show(ty)))
    }

    fn block_address(&mut self) -> Result<Constant> {
        let (function, label) = self.parser.block_address()?;
        let symbol = self.scope.symbol(&self.parser, function)?;
        let block = match self.scope.exported_block(symbol, self.parser.name(label)?) {
            Some(block) => block,
            None => self.block_named(label)?,
        };
        self.progress.takes_block_addresses = true;
        Ok(Constant::Address(Base::Block(symbol, block), 0))
    }

    fn splat(&mut self, ty: Ty) -> Result<Value> {
        let Ty::Vector(element, lanes) = ty else { return Err(self.expected_value(ty)) };
        self.parser.bump();
        self.parser.expect(Kind::OpenParen)?;
        let lane = self.value_of_type(element)?;
        self.parser.expect(Kind::CloseParen)?;
        Ok(self.make(ty, std::iter::repeat_n(self.lane(lane, 0), lanes.into())))
    }

    fn string(&mut self, ty: Ty) -> Result<Value> {
        let bytes = self.string_bytes(ty)?;
        let bytes: Scalars =
            bytes.iter().map(|&byte| self.code.bits(Type::I8, byte.into())).collect();
        Ok(self.make(ty, bytes))
    }

    /// Reads `c"..."`, which must have type `ty`.
    pub(super) fn string_bytes(&mut self, ty: Ty) -> Result<Vec<u8>> {
        self.parser.bump();
        let bytes = self.parser.bytes()?;
        let found = self.parser.types.intern(Shape::Array(Type::I8.into(), bytes.len() as u64));
        if found == ty { Ok(bytes.into()) } else { Err(self.parser.types.mismatch(ty, found)) }
    }

    fn aggregate(&mut self, ty: Ty) -> Result<Value> {
        let mut scalars = Scalars::new();
        self.members(ty, |this, ty, _| {
            let member = this.value(ty)?;
            scalars.extend_from_slice(this.scalars_of(member));
            Ok(())
        })?;
        Ok(self.make(ty, scalars))
    }

    /// Reads the brackets of a vector, an array or a structure, and each member's type. `read` is
    /// given that type and the offset of an array's or a structure's member, and reads the value.
    pub(super) fn members(
        &mut self,
        ty: Ty,
        mut read: impl FnMut(&mut Self, Ty, u64) -> Result<()>,
    ) -> Result<()> {
        use Kind::*;
        let (open, close): (&[Kind], &[Kind]) = match self.parser.types.shape(ty) {
            Some(Shape::Array(..)) => (&[OpenBracket], &[CloseBracket]),
            Some(Shape::Struct { packed: false, .. }) => (&[OpenBrace], &[CloseBrace]),
            Some(Shape::Struct { .. }) => (&[OpenAngle, OpenBrace], &[CloseBrace, CloseAngle]),
            _ if ty.lanes().is_some() => (&[OpenAngle], &[CloseAngle]),
            _ => return Err(self.expected_value(ty)),
        };
        if !open.iter().all(|&bracket| self.parser.eat(bracket)) {
            return Err(self.expected_value(ty));
        }
        let count = self.parser.types.member_count(ty).or(ty.lanes().map(u64::from));
        for index in 0..count.unwrap_or_default() {
            if index > 0 {
                self.parser.comma()?;
            }
            let (member, offset) = match ty.element() {
                Some(lane) => (lane.into(), 0),
                None => self.parser.types.member(ty, index).map(|it| (it.ty, it.offset))?,
            };
            if self.parser.at(close[0]) {
                return Err(self.parser.expected(&format!("member {index}")));
            }
            self.expect_type(member)?;
            read(self, member, offset)?;
        }
        close.iter().try_for_each(|&bracket| self.parser.expect(bracket).map(drop))
    }
}
