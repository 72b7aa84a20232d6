//! The operations that may stand both as instructions and in constant expressions.

use super::code::{Code, ill_typed};
use super::{Lowering, Scalars, Value};
use crate::read::problem::{Problem, Result, malformed};
use crate::read::syntax::{Kind, Promises};
use crate::read::types::Ty;
use phizz_ir::{Base, Constant, Definition, Op, Operand, Type};

#[derive(Clone, Copy)]
enum Operation {
    Arithmetic(Op),
    IntCompare,
    FloatCompare,
    Select,
    Cast(Cast),
    ElementPointer,
    ExtractValue,
    InsertValue,
    ExtractElement,
    InsertElement,
    Shuffle,
}

#[derive(Clone, Copy)]
pub enum Cast {
    Convert(Op),
    /// Between floats, to this one.
    Float(Type),
    PointerToInt,
    IntToPointer,
    Bits,
}

/// What a comparison asks.
#[derive(Clone, Copy)]
enum Predicate {
    Test(Op),
    Always(bool),
}

#[inline]
fn operation_named(word: &str) -> Option<Operation> {
    use Operation::*;
    Some(match word {
        "getelementptr" => ElementPointer,
        "icmp" => IntCompare,
        "fcmp" => FloatCompare,
        "select" => Select,
        "add" => Arithmetic(Op::Add),
        "sub" => Arithmetic(Op::Sub),
        "mul" => Arithmetic(Op::Mul),
        "udiv" => Arithmetic(Op::UDiv),
        "sdiv" => Arithmetic(Op::SDiv),
        "urem" => Arithmetic(Op::URem),
        "srem" => Arithmetic(Op::SRem),
        "and" => Arithmetic(Op::And),
        "or" => Arithmetic(Op::Or),
        "xor" => Arithmetic(Op::Xor),
        "shl" => Arithmetic(Op::Shl),
        "lshr" => Arithmetic(Op::LShr),
        "ashr" => Arithmetic(Op::AShr),
        "fadd" => Arithmetic(Op::FAdd),
        "fsub" => Arithmetic(Op::FSub),
        "fmul" => Arithmetic(Op::FMul),
        "fdiv" => Arithmetic(Op::FDiv),
        "frem" => Arithmetic(Op::FRem),
        "fneg" => Arithmetic(Op::FNeg),
        "trunc" => Cast(self::Cast::Convert(Op::Trunc)),
        "zext" => Cast(self::Cast::Convert(Op::ZExt)),
        "sext" => Cast(self::Cast::Convert(Op::SExt)),
        "uitofp" => Cast(self::Cast::Convert(Op::UIToF)),
        "sitofp" => Cast(self::Cast::Convert(Op::SIToF)),
        "fptoui" => Cast(self::Cast::Convert(Op::FToUI)),
        "fptosi" => Cast(self::Cast::Convert(Op::FToSI)),
        "fptrunc" => Cast(self::Cast::Float(Type::F32)),
        "fpext" => Cast(self::Cast::Float(Type::F64)),
        "ptrtoint" | "ptrtoaddr" => Cast(self::Cast::PointerToInt),
        "inttoptr" => Cast(self::Cast::IntToPointer),
        "bitcast" => Cast(self::Cast::Bits),
        "extractvalue" => ExtractValue,
        "insertvalue" => InsertValue,
        "extractelement" => ExtractElement,
        "insertelement" => InsertElement,
        "shufflevector" => Shuffle,
        _ => return None,
    })
}

impl Lowering<'_, '_> {
    /// Reads an operation, if the next keyword names one. A constant expression has parentheses
    /// round its operands, and repeats the type of the second.
    pub(super) fn operation(&mut self) -> Result<Option<Value>> {
        let Some(operation) = operation_named(self.parser.word()) else { return Ok(None) };
        self.parser.bump();
        let flags = self.parser.flags()?;
        self.progress.is_emulated = false;
        let value = match operation {
            Operation::Arithmetic(op) => self.operands(|this| this.arithmetic(op)),
            Operation::IntCompare | Operation::FloatCompare => {
                let predicate = self.predicate(matches!(operation, Operation::FloatCompare))?;
                self.operands(|this| this.compare(predicate))
            }
            Operation::Select => self.operands(Self::select),
            Operation::Cast(cast) => self.operands(|this| this.cast(cast)),
            Operation::ElementPointer => self.operands(Self::element_pointer),
            Operation::ExtractValue => self.operands(Self::extract_value),
            Operation::InsertValue => self.operands(Self::insert_value),
            Operation::ExtractElement => self.operands(Self::extract_element),
            Operation::InsertElement => self.operands(Self::insert_element),
            Operation::Shuffle => self.operands(Self::shuffle),
        };
        let value = value?;
        // The flags of an emulated operation say nothing about the instructions that do it.
        if !flags.is_empty() && !std::mem::take(&mut self.progress.is_emulated) {
            self.note_flags(operation, flags, value);
        }
        Ok(Some(value))
    }

    /// The flags of a constant expression must not be taken for those of its instruction.
    fn note_flags(&mut self, operation: Operation, flags: Promises, value: Value) {
        let is_address = matches!(operation, Operation::ElementPointer);
        self.parser.promises |= match (self.code.in_constant, is_address) {
            (false, false) => flags,
            (false, true) => flags | Promises::OF_ADDRESS,
            (true, true) if self.is_within_variable(self.lane(value, 0)) => return,
            (true, _) => Promises::CHOICE,
        };
    }

    fn is_within_variable(&self, address: Operand) -> bool {
        matches!(
            self.code.function.as_constant(address),
            Some(Constant::Address(Base::Symbol(symbol), offset))
                if matches!(&self.scope.symbols[symbol].definition,
                    Definition::Variable(variable) if offset as u64 <= variable.size)
        )
    }

    #[inline]
    fn operands(&mut self, read: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        if self.code.in_constant {
            self.parser.expect(Kind::OpenParen)?;
        }
        let value = read(self)?;
        if self.code.in_constant {
            self.parser.expect(Kind::CloseParen)?;
        }
        Ok(value)
    }

    /// Makes a scalar or a vector of type `ty`, by calling `compute` on each lane of `inputs`.
    #[inline]
    pub(super) fn lanewise(
        &mut self,
        ty: Ty,
        inputs: &[Value],
        mut compute: impl FnMut(&mut Code, &[Operand]) -> Result<Operand>,
    ) -> Result<Value> {
        let fits = |it: Ty| it.element().is_some() && it.lanes() == ty.lanes();
        if let Some(misfit) = inputs.iter().map(|it| it.ty).chain([ty]).find(|&it| !fits(it)) {
            let fault = format!("cannot be used to make `{}`", self.parser.types.show(ty));
            return Err(self.parser.types.complain(misfit, &fault));
        }
        let start = self.scalars.len() as u32;
        let lanes = ty.lanes().unwrap_or(1);
        for index in 0..lanes.into() {
            let mut lane = [self.lane(inputs[0], index); 3];
            for (slot, &input) in lane.iter_mut().zip(inputs).skip(1) {
                *slot = self.lane(input, index);
            }
            let result = compute(&mut self.code, &lane[..inputs.len()])?;
            self.scalars.push(result);
        }
        let found = ty.with_element(self.code.type_of(self.scalars[start as usize]));
        let value = Value { ty: found, start, len: lanes.into() };
        self.check_type(value, ty).map(|()| value)
    }

    #[inline]
    fn pair(&mut self) -> Result<[Value; 2]> {
        let a = self.typed_value()?;
        self.parser.comma()?;
        Ok([a, if self.code.in_constant { self.value_of_type(a.ty)? } else { self.value(a.ty)? }])
    }

    fn arithmetic(&mut self, op: Op) -> Result<Value> {
        let inputs = if op.arity() == 1 { [self.typed_value()?; 2] } else { self.pair()? };
        self.progress.is_emulated = inputs[0].ty.is_emulated();
        match inputs[0].ty {
            Ty::Wide(_) => self.wide_arithmetic(op, inputs),
            Ty::X87 => self.x87_arithmetic(op, inputs),
            ty => self.lanewise(ty, &inputs[..op.arity()], |code, lane| code.op(op, lane)),
        }
    }

    fn predicate(&mut self, is_float: bool) -> Result<Predicate> {
        let word = self.parser.word();
        let predicate = match word {
            _ if !is_float => word.parse().map(Op::ICmp).map(Predicate::Test),
            "true" | "false" => Ok(Predicate::Always(word == "true")),
            _ => word.parse().map(Op::FCmp).map(Predicate::Test),
        };
        let predicate = predicate.map_err(|_| self.parser.expected("a condition"))?;
        self.parser.bump();
        Ok(predicate)
    }

    fn compare(&mut self, predicate: Predicate) -> Result<Value> {
        let inputs = self.pair()?;
        self.progress.is_emulated = inputs[0].ty.is_emulated();
        let answer = match (inputs[0].ty, predicate) {
            (Ty::Wide(_), Predicate::Test(Op::ICmp(test))) => self.wide_compare(test, inputs)?,
            (Ty::X87, Predicate::Test(Op::FCmp(test))) => self.x87_compare(test, inputs)?,
            (Ty::X87, Predicate::Always(answer)) => self.code.bits(Type::I1, answer.into()),
            _ => return self.compare_lanes(predicate, inputs),
        };
        Ok(self.make(Type::I1.into(), [answer]))
    }

    #[inline]
    fn compare_lanes(&mut self, predicate: Predicate, inputs: [Value; 2]) -> Result<Value> {
        self.lanewise(inputs[0].ty.with_element(Type::I1), &inputs, |code, lane| match predicate {
            Predicate::Test(op) => code.op(op, lane),
            Predicate::Always(answer) => Ok(code.bits(Type::I1, answer.into())),
        })
    }

    fn select(&mut self) -> Result<Value> {
        let test = self.typed_value()?;
        self.parser.comma()?;
        let yes = self.typed_value()?;
        self.parser.comma()?;
        let no = self.value_of_type(yes.ty)?;
        if test.ty != Type::I1.into() {
            self.check_type(test, yes.ty.with_element(Type::I1))?;
        }
        let start = self.scalars.len() as u32;
        for index in 0..yes.len as usize {
            let chosen =
                self.code.op(Op::Select, &[test, yes, no].map(|it| self.lane(it, index)))?;
            self.scalars.push(chosen);
        }
        Ok(Value { start, ..yes })
    }

    fn cast(&mut self, cast: Cast) -> Result<Value> {
        let value = self.typed_value()?;
        self.parser.expect_word("to")?;
        let ty = self.parser.ty()?;
        self.parser.types.scalar_count(ty)?;
        self.progress.is_emulated = value.ty.is_emulated() || ty.is_emulated();
        let (Some(from), Some(to)) = (value.ty.element(), ty.element()) else {
            return match (value.ty, ty) {
                (Ty::Other(_), _) | (_, Ty::Other(_) | Ty::Void) => {
                    Err(malformed("only scalars and vectors can be cast"))
                }
                (Ty::X87, _) | (_, Ty::X87) => self.x87_cast(cast, value, ty),
                _ => self.wide_cast(cast, value, ty),
            };
        };
        if let Cast::Bits = cast {
            return self.bitcast(value, ty, [from, to]);
        }
        self.lanewise(ty, &[value], |code, lane| match cast {
            Cast::Convert(op) => code.convert(op, to, lane[0]),
            Cast::Float(result) if result == to => code.convert(Op::FConvert, to, lane[0]),
            Cast::PointerToInt if from == Type::Ptr => {
                let address = code.as_integer(lane[0])?;
                code.resize(Op::ZExt, to, address)
            }
            Cast::IntToPointer if to == Type::Ptr => {
                let address = code.resize(Op::ZExt, Type::I64, lane[0])?;
                code.reinterpret(to, address)
            }
            _ => Err(ill_typed(to, &[from])),
        })
    }

    pub(super) fn cannot_cast(&self, value: Value, ty: Ty) -> Problem {
        let [from, to] = [value.ty, ty].map(|ty| self.parser.types.show(ty));
        malformed(format!("`{from}` cannot be cast to `{to}` in this way"))
    }

    fn bitcast(&mut self, value: Value, ty: Ty, [from, to]: [Type; 2]) -> Result<Value> {
        let same_size = from.bits() * value.len == to.bits() * u32::from(ty.lanes().unwrap_or(1));
        if !same_size || (from == Type::Ptr) != (to == Type::Ptr) {
            return Err(self.cannot_cast(value, ty));
        }
        if from == to {
            return Ok(Value { ty, ..value });
        }
        let scalars = self.code.regroup(&Scalars::from_slice(self.scalars_of(value)), to)?;
        Ok(self.make(ty, scalars))
    }
}
