//! The intrinsics of SSE and SSE2 that portable C libraries use on every x86-64, lane by lane.

use super::code::Code;
use super::intrinsic::exactly;
use super::{Lowering, Scalars, Value};
use crate::read::problem::Result;
use crate::read::types::Ty;
use phizz_ir::{FloatCond, IntCond, Op, Operand, Type};

#[derive(Clone, Copy)]
pub enum Sse {
    /// `Shl`, `LShr` or `AShr`, by one amount that may be past the width.
    Shift(Op),
    /// The first input if this holds of the two, and otherwise the second.
    FirstIf(FloatCond),
    MultiplyHigh(Op),
    Average,
    /// To `i32`, after this rounding.
    ToInteger(Op),
    /// Both inputs, each lane saturated to half its width.
    Pack {
        signed: bool,
    },
    MultiplyAddPairs,
    SumOfDistances,
}

impl Sse {
    /// The intrinsic whose name is `llvm.x86.` followed by `name`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix("sse2.").or_else(|| name.strip_prefix("sse."))?;
        Some(match name.split_once('.').unwrap_or((name, "")) {
            ("psll" | "pslli", _) => Self::Shift(Op::Shl),
            ("psrl" | "psrli", _) => Self::Shift(Op::LShr),
            ("psra" | "psrai", _) => Self::Shift(Op::AShr),
            ("min", "ps" | "pd") => Self::FirstIf(FloatCond::Olt),
            ("max", "ps" | "pd") => Self::FirstIf(FloatCond::Ogt),
            ("pmulh", _) => Self::MultiplyHigh(Op::SMulHigh),
            ("pmulhu", _) => Self::MultiplyHigh(Op::UMulHigh),
            ("pavg", _) => Self::Average,
            ("cvttps2dq", _) => Self::ToInteger(Op::FTrunc),
            ("cvtps2dq", _) => Self::ToInteger(Op::RoundEven),
            ("packsswb" | "packssdw", _) => Self::Pack { signed: true },
            ("packuswb", _) => Self::Pack { signed: false },
            ("pmadd", _) => Self::MultiplyAddPairs,
            ("psad", _) => Self::SumOfDistances,
            _ => return None,
        })
    }
}

impl Lowering<'_, '_> {
    pub(super) fn sse(&mut self, sse: Sse, ty: Ty, arguments: &[Value]) -> Result<Value> {
        if let Sse::ToInteger(rounding) = sse {
            let input = exactly::<1>(arguments)?;
            return self.lanewise(ty, &input, |code, lane| to_integer(code, rounding, lane[0]));
        }
        let inputs @ [a, b] = exactly(arguments)?;
        self.lane_type(a)?;
        match sse {
            Sse::Shift(op) => {
                let amount = Scalars::from_slice(self.scalars_of(b));
                let amount = self.code.recut(&amount, [Type::I64])?[0];
                self.lanewise(ty, &[a], |code, lane| shift(code, op, lane[0], amount))
            }
            Sse::FirstIf(test) => self.lanewise(ty, &inputs, |code, lane| {
                code.choose(Op::FCmp(test), [lane[0], lane[1]], lane[0], lane[1])
            }),
            Sse::MultiplyHigh(op) => self.lanewise(ty, &inputs, |code, lane| code.op(op, lane)),
            Sse::Average => self.lanewise(ty, &inputs, |code, lane| {
                let (either, differ) = (code.op(Op::Or, lane)?, code.op(Op::Xor, lane)?);
                let half = code.op_with(Op::LShr, differ, 1)?;
                code.op(Op::Sub, &[either, half])
            }),
            _ => self.regrouping_sse(sse, ty, inputs),
        }
    }

    /// One whose result has other lanes than its inputs.
    fn regrouping_sse(&mut self, sse: Sse, ty: Ty, [a, b]: [Value; 2]) -> Result<Value> {
        self.check_type(b, a.ty)?;
        let to = ty.element().unwrap_or(Type::I8);
        let [a, b] = [a, b].map(|it| Scalars::from_slice(self.scalars_of(it)));
        let code = &mut self.code;
        let lanes: Scalars = match sse {
            Sse::Pack { signed } => a
                .iter()
                .chain(&b)
                .map(|&it| saturate(code, signed, to, it))
                .collect::<Result<_>>()?,
            Sse::MultiplyAddPairs => sums(code, [&a, &b], 2, |code, [a, b]| {
                let pair = [code.convert(Op::SExt, to, a)?, code.convert(Op::SExt, to, b)?];
                code.op(Op::Mul, &pair)
            })?,
            _ => sums(code, [&a, &b], 8, |code, pair| {
                let ordered = [code.op(Op::UMax, &pair)?, code.op(Op::UMin, &pair)?];
                let distance = code.op(Op::Sub, &ordered)?;
                code.convert(Op::ZExt, to, distance)
            })?,
        };
        Ok(self.make(Ty::Vector(to, lanes.len() as u16), lanes))
    }
}

/// The sum of `term` over each group of so many lanes.
fn sums(
    code: &mut Code,
    [a, b]: [&[Operand]; 2],
    group: usize,
    term: impl Fn(&mut Code, [Operand; 2]) -> Result<Operand>,
) -> Result<Scalars> {
    let terms = a.iter().zip(b).map(|(&a, &b)| term(code, [a, b])).collect::<Result<Scalars>>()?;
    let sum = |terms: &[Operand]| {
        terms[1..].iter().try_fold(terms[0], |sum, &term| code.op(Op::Add, &[sum, term]))
    };
    terms.chunks(group).map(sum).collect()
}

fn shift(code: &mut Code, op: Op, value: Operand, amount: Operand) -> Result<Operand> {
    let ty = code.type_of(value);
    let bounded = code.op_with(Op::UMin, amount, (ty.bits() - 1).into())?;
    let narrow = code.resize(Op::ZExt, ty, bounded)?;
    let shifted = code.op(op, &[value, narrow])?;
    let beyond = if op == Op::AShr { shifted } else { code.bits(ty, 0) };
    code.choose(Op::ICmp(IntCond::Eq), [bounded, amount], shifted, beyond)
}

fn saturate(code: &mut Code, signed: bool, to: Type, value: Operand) -> Result<Operand> {
    let greatest = to.width().mask() >> u32::from(signed);
    let bounded = code.op_with(Op::SMin, value, greatest)?;
    let bounded = code.op_with(Op::SMax, bounded, if signed { !greatest } else { 0 })?;
    code.convert(Op::Trunc, to, bounded)
}

/// What does not fit gives the least integer.
fn to_integer(code: &mut Code, rounding: Op, value: Operand) -> Result<Operand> {
    let whole = code.op(rounding, &[value])?;
    let (size, limit) = (code.op(Op::FAbs, &[whole])?, code.float_like(whole, 2f64.powi(31)));
    let (converted, least) =
        (code.convert(Op::FToSI, Type::I32, whole)?, code.bits(Type::I32, 1 << 31));
    code.choose(Op::FCmp(FloatCond::Olt), [size, limit], converted, least)
}
