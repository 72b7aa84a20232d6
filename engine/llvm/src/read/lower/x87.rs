//! `x86_fp80`, which is C's `long double`.
//!
//! A value is its 80 bits, as an integer. Whatever computes with them is a call: of the C library,
//! of libgcc, or of a routine of a few x87 instructions that goes into the object file.

use super::arithmetic::Cast;
use super::expand::{Expansion, classify};
use super::intrinsic::{Intrinsic, exactly};
use super::{Lowering, Scalars, Value};
use crate::read::problem::{Result, unsupported};
use crate::read::types::{Ty, X87_BITS};
use phizz_ir::{Access, Align, Base, CallFlags, FloatCond, Op, Operand, Signature, Type};

const SIGN: u128 = 1 << 79;
const FRACTION_BITS: u32 = 63;

/// What instructions may call. `phizz_x64::routines` has the code of our own.
pub const X87_FUNCTIONS: [&str; 13] = [
    "phizz.x87.add",
    "phizz.x87.sub",
    "phizz.x87.mul",
    "phizz.x87.div",
    "phizz.x87.compare",
    "phizz.x87.from_double",
    "phizz.x87.to_double",
    "phizz.x87.to_float",
    "fmodl",
    "__floattixf",
    "__floatuntixf",
    "__fixxfti",
    "__fixunsxfti",
];

/// The library function for the intrinsic with this stem.
pub fn x87_function(stem: &str) -> String {
    match stem {
        "powi" => "__powixf2".into(),
        "minnum" => "fminl".into(),
        "maxnum" => "fmaxl".into(),
        "minimum" | "maximum" => format!("f{stem}l"),
        _ => format!("{stem}l"),
    }
}

impl Lowering<'_, '_> {
    fn call_for_x87(&mut self, name: &str, arguments: &[Value], result: Ty) -> Result<Value> {
        let undeclared = || unsupported("an intrinsic of `x86_fp80` without declaring it");
        let symbol = self.scope.symbols.find(name).ok_or_else(undeclared)?;
        let mut signature = Signature { flags: CallFlags::NO_UNWIND, ..Signature::default() };
        let mut inputs = Scalars::new();
        for &argument in arguments {
            signature.params.extend(self.parser.scalars(argument.ty)?);
            inputs.extend_from_slice(self.scalars_of(argument));
        }
        signature.results.extend(self.parser.scalars(result)?);
        let callee = self.code.address(Base::Symbol(symbol));
        let results = self.code.builder().call(signature, callee, &inputs, None);
        Ok(self.make(result, results))
    }

    pub(super) fn x87_literal(&mut self) -> Result<Value> {
        let bits = self.parser.x87_literal()?;
        let bits = self.code.bits(X87_BITS, bits);
        Ok(self.make(Ty::X87, [bits]))
    }

    pub(super) fn x87_arithmetic(&mut self, op: Op, [a, b]: [Value; 2]) -> Result<Value> {
        self.check_type(b, Ty::X87)?;
        let name = match op {
            Op::FAdd => "phizz.x87.add",
            Op::FSub => "phizz.x87.sub",
            Op::FMul => "phizz.x87.mul",
            Op::FDiv => "phizz.x87.div",
            Op::FRem => "fmodl",
            _ => return self.x87_sign(op, [a, b].map(|it| self.lane(it, 0))),
        };
        self.call_for_x87(name, &[a, b], Ty::X87)
    }

    fn x87_sign(&mut self, op: Op, [a, b]: [Operand; 2]) -> Result<Value> {
        let bits = match op {
            Op::FNeg => self.code.op_with(Op::Xor, a, SIGN)?,
            Op::FAbs => self.code.op_with(Op::And, a, !SIGN)?,
            Op::CopySign => {
                let size = self.code.op_with(Op::And, a, !SIGN)?;
                let sign = self.code.op_with(Op::And, b, SIGN)?;
                self.code.op(Op::Or, &[size, sign])?
            }
            _ => return Err(self.parser.types.complain(Ty::X87, "is not an integer type")),
        };
        Ok(self.make(Ty::X87, [bits]))
    }

    /// The routine gives a float that stands to zero as the first input does to the second.
    pub(super) fn x87_compare(&mut self, test: FloatCond, inputs: [Value; 2]) -> Result<Operand> {
        let order = self.call_for_x87("phizz.x87.compare", &inputs, Type::F32.into())?;
        self.code.op_with(Op::FCmp(test), self.lane(order, 0), 0)
    }

    /// A cast from or to `x86_fp80`. Integers go by way of `i128`, and a `float` by way of `double`.
    pub(super) fn x87_cast(&mut self, cast: Cast, value: Value, ty: Ty) -> Result<Value> {
        use {Op::*, Ty::*};
        let scalar = self.lane(value, 0);
        let (name, input) = match (cast, value.ty, ty) {
            (Cast::Bits, ..) => return self.same_bits(value, ty),
            (Cast::Float(Type::F32), X87, Scalar(float @ (Type::F32 | Type::F64))) => {
                let name =
                    if float == Type::F32 { "phizz.x87.to_float" } else { "phizz.x87.to_double" };
                return self.call_for_x87(name, &[value], ty);
            }
            (Cast::Convert(op @ (FToSI | FToUI)), X87, Scalar(Type::Int(_))) => {
                let name = if op == FToSI { "__fixxfti" } else { "__fixunsxfti" };
                let whole = self.call_for_x87(name, &[value], Type::I128.into())?;
                return self.cut(ty, &[self.lane(whole, 0)]);
            }
            (Cast::Float(Type::F64), Scalar(Type::F64), X87) => ("phizz.x87.from_double", scalar),
            (Cast::Float(Type::F64), Scalar(Type::F32), X87) => {
                ("phizz.x87.from_double", self.code.convert(FConvert, Type::F64, scalar)?)
            }
            (Cast::Convert(SIToF), Scalar(_), X87) => {
                ("__floattixf", self.code.resize(SExt, Type::I128, scalar)?)
            }
            (Cast::Convert(UIToF), Scalar(_), X87) => {
                ("__floatuntixf", self.code.resize(ZExt, Type::I128, scalar)?)
            }
            _ => return Err(self.parser.types.complain(X87, "cannot be cast so")),
        };
        let input = self.make(self.code.type_of(input).into(), [input]);
        self.call_for_x87(name, &[input], X87)
    }

    /// An intrinsic whose first argument is an `x86_fp80`.
    pub(super) fn x87_intrinsic(
        &mut self,
        (intrinsic, stem): (Intrinsic, &str),
        ty: Ty,
        arguments: &[Value],
    ) -> Result<Value> {
        use Intrinsic::{Lanewise, Library};
        match intrinsic {
            Lanewise(Expansion::Op(op @ (Op::FAbs | Op::CopySign))) => {
                self.x87_arithmetic(op, [arguments[0], arguments[arguments.len() - 1]])
            }
            Lanewise(Expansion::MultiplyAdd) => {
                let [a, b, c] = exactly(arguments)?;
                let product = self.x87_arithmetic(Op::FMul, [a, b])?;
                self.x87_arithmetic(Op::FAdd, [product, c])
            }
            Lanewise(Expansion::FloatClass) => self.x87_class(exactly(arguments)?),
            Library(_) if matches!(stem, "frexp" | "modf") => {
                let second = self.parser.types.member(ty, 1)?.ty;
                self.with_stored_result(stem, exactly::<1>(arguments)?[0], second, ty)
            }
            Library(_) | Lanewise(Expansion::Op(_) | Expansion::Extremum { .. })
                if ty == Ty::X87 =>
            {
                self.call_for_x87(&x87_function(stem), arguments, ty)
            }
            Lanewise(Expansion::RoundToInt(_))
                if matches!(ty, Ty::Scalar(Type::I32 | Type::I64)) =>
            {
                self.call_for_x87(&x87_function(stem), arguments, ty)
            }
            _ => Err(self.parser.types.complain(Ty::X87, "is not for this intrinsic")),
        }
    }

    /// Calls a function that stores its second result through a pointer.
    fn with_stored_result(
        &mut self,
        stem: &str,
        input: Value,
        second: Ty,
        stated: Ty,
    ) -> Result<Value> {
        let (second, stored) = match second {
            Ty::X87 if stem == "modf" => (second, X87_BITS),
            _ => (Type::I32.into(), Type::I32),
        };
        let slot = self.code.slot(16, Align::natural(X87_BITS));
        let pointer = self.make(Type::Ptr.into(), [slot]);
        let first = self.call_for_x87(&x87_function(stem), &[input, pointer], Ty::X87)?;
        let loaded = self.code.builder().load(Access::natural(stored), stored, slot);
        let ty = self.pair_like(stated, Ty::X87, second);
        Ok(self.make(ty, [self.lane(first, 0), loaded]))
    }

    /// Without the bit before the point, which it alone stores, the format is like the others.
    fn x87_class(&mut self, [value, classes]: [Value; 2]) -> Result<Value> {
        let widths = [FRACTION_BITS, 1, 16].map(Type::int);
        let fields = self.code.recut(&[self.lane(value, 0)], widths)?;
        let bits = self.code.recut(&[fields[0], fields[2]], [Type::int(X87_BITS.bits() - 1)])?[0];
        let classes = self.as_scalar(classes, Type::I32)?;
        let answer = classify(&mut self.code, bits, FRACTION_BITS, classes)?;
        Ok(self.make(Type::I1.into(), [answer]))
    }
}
