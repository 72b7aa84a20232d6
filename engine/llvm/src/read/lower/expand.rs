//! The intrinsics that work lane by lane, in terms of generic operations.

use super::code::Code;
use super::intrinsic::check_count;
use super::{Lowering, Value};
use crate::read::problem::{Result, malformed};
use crate::read::types::Ty;
use phizz_ir::{FloatCond, IntCond, Op, Operand, Type};

#[derive(Clone, Copy)]
pub enum Expansion {
    Op(Op),
    /// -1, 0 or 1, by this "less than".
    ThreeWay(IntCond),
    /// A left shift that saturates. This right shift undoes it if it did not overflow.
    SaturatingShift(Op),
    Extremum {
        greatest: bool,
        keeps_nan: bool,
    },
    SaturatingConvert {
        signed: bool,
    },
    /// Rounds to an integer in this way, and converts.
    RoundToInt(Op),
    MultiplyAdd,
    Canonicalize,
    FloatClass,
    PointerMask,
}

impl Expansion {
    pub fn named(stem: &str) -> Option<Self> {
        Some(match stem {
            "umin" => Self::Op(Op::UMin),
            "umax" => Self::Op(Op::UMax),
            "smin" => Self::Op(Op::SMin),
            "smax" => Self::Op(Op::SMax),
            "uadd.sat" => Self::Op(Op::UAddSat),
            "sadd.sat" => Self::Op(Op::SAddSat),
            "usub.sat" => Self::Op(Op::USubSat),
            "ssub.sat" => Self::Op(Op::SSubSat),
            "ctpop" => Self::Op(Op::Popcount),
            "bswap" => Self::Op(Op::Bswap),
            "bitreverse" => Self::Op(Op::BitReverse),
            "fshl" => Self::Op(Op::Fshl),
            "fshr" => Self::Op(Op::Fshr),
            "fma" => Self::Op(Op::Fma),
            "fabs" => Self::Op(Op::FAbs),
            "copysign" => Self::Op(Op::CopySign),
            "sqrt" => Self::Op(Op::Sqrt),
            "floor" => Self::Op(Op::Floor),
            "ceil" => Self::Op(Op::Ceil),
            "trunc" => Self::Op(Op::FTrunc),
            "round" => Self::Op(Op::Round),
            "roundeven" | "rint" | "nearbyint" => Self::Op(Op::RoundEven),
            "lround" | "llround" => Self::RoundToInt(Op::Round),
            "lrint" | "llrint" => Self::RoundToInt(Op::RoundEven),
            "ucmp" => Self::ThreeWay(IntCond::Ult),
            "scmp" => Self::ThreeWay(IntCond::Slt),
            "ushl.sat" => Self::SaturatingShift(Op::LShr),
            "sshl.sat" => Self::SaturatingShift(Op::AShr),
            "minnum" | "minimumnum" => Self::Extremum { greatest: false, keeps_nan: false },
            "maxnum" | "maximumnum" => Self::Extremum { greatest: true, keeps_nan: false },
            "minimum" => Self::Extremum { greatest: false, keeps_nan: true },
            "maximum" => Self::Extremum { greatest: true, keeps_nan: true },
            "fptoui.sat" => Self::SaturatingConvert { signed: false },
            "fptosi.sat" => Self::SaturatingConvert { signed: true },
            "fmuladd" => Self::MultiplyAdd,
            "canonicalize" => Self::Canonicalize,
            "is.fpclass" => Self::FloatClass,
            "ptrmask" => Self::PointerMask,
            _ => return None,
        })
    }

    /// One step of `llvm.vector.reduce.` followed by `operation`.
    pub fn reducing(operation: &str) -> Option<Self> {
        match operation {
            "add" | "mul" | "and" | "or" | "xor" | "umin" | "umax" | "smin" | "smax" => {
                operation.parse().ok().map(Self::Op)
            }
            "fmin" => Self::named("minnum"),
            "fmax" => Self::named("maxnum"),
            "fminimum" | "fmaximum" => Self::named(&operation[1..]),
            _ => None,
        }
    }

    fn arity(self) -> usize {
        match self {
            Self::Op(op) => op.arity(),
            Self::SaturatingConvert { .. } | Self::RoundToInt(_) | Self::Canonicalize => 1,
            Self::MultiplyAdd => 3,
            _ => 2,
        }
    }

    /// Computes one lane, of type `ty`.
    pub fn apply(self, code: &mut Code, ty: Type, inputs: &[Operand]) -> Result<Operand> {
        let (a, b) = (inputs[0], inputs[inputs.len().min(2) - 1]);
        match self {
            Self::Op(op) => code.op(op, inputs),
            Self::ThreeWay(less) => {
                let mut test = |pair: [Operand; 2]| {
                    let holds = code.op(Op::ICmp(less), &pair)?;
                    code.convert(Op::ZExt, ty, holds)
                };
                let above_and_below = [test([b, a])?, test([a, b])?];
                code.op(Op::Sub, &above_and_below)
            }
            Self::SaturatingShift(undo) => saturating_shift(code, undo, a, b),
            Self::Extremum { greatest, keeps_nan } => extremum(code, greatest, keeps_nan, a, b),
            Self::SaturatingConvert { signed } => saturating_convert(code, signed, ty, a),
            Self::RoundToInt(round) => {
                let whole = code.op(round, &[a])?;
                // What does not fit gives some value, not poison.
                code.convert(Op::FToSI, ty, whole).map(|it| code.freeze(it))
            }
            Self::MultiplyAdd => {
                let product = code.op(Op::FMul, &[a, b])?;
                code.op(Op::FAdd, &[product, inputs[2]])
            }
            Self::Canonicalize => {
                let one = code.float_like(a, 1.0);
                code.op(Op::FMul, &[a, one])
            }
            Self::FloatClass => float_class(code, a, b),
            Self::PointerMask => {
                let address = code.convert(Op::Bitcast, Type::I64, a)?;
                let mask = code.resize(Op::ZExt, Type::I64, b)?;
                let masked = code.op(Op::And, &[address, mask])?;
                code.reinterpret(Type::Ptr, masked)
            }
        }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn expand(
        &mut self,
        expansion: Expansion,
        ty: Ty,
        arguments: &[Value],
    ) -> Result<Value> {
        check_count(arguments, expansion.arity())?;
        let element = ty.element().unwrap_or(Type::I1);
        if let Expansion::FloatClass = expansion {
            // One set of classes serves every lane.
            let classes = self.as_scalar(arguments[1], Type::I32)?;
            return self.lanewise(ty, &arguments[..1], |code, lane| {
                expansion.apply(code, element, &[lane[0], classes])
            });
        }
        self.lanewise(ty, arguments, |code, lane| expansion.apply(code, element, lane))
    }
}

fn saturating_shift(code: &mut Code, undo: Op, value: Operand, amount: Operand) -> Result<Operand> {
    let shifted = code.op(Op::Shl, &[value, amount])?;
    let restored = code.op(undo, &[shifted, amount])?;
    let limit = if undo == Op::AShr {
        let width = code.type_of(value).width();
        let sign = code.op_with(Op::AShr, value, (width.bits() - 1).into())?;
        code.op_with(Op::Xor, sign, width.mask() >> 1)?
    } else {
        code.like(value, u128::MAX)
    };
    code.choose(Op::ICmp(IntCond::Eq), [restored, value], shifted, limit)
}

/// Every kind may order -0 below +0, and some must.
fn extremum(
    code: &mut Code,
    greatest: bool,
    keeps_nan: bool,
    a: Operand,
    b: Operand,
) -> Result<Operand> {
    let (better, merge) =
        if greatest { (FloatCond::Ogt, Op::And) } else { (FloatCond::Olt, Op::Or) };
    // This takes `b` if either is a NaN.
    let best = code.choose(Op::FCmp(better), [a, b], a, b)?;
    // Equal floats differ at most in the sign of zero.
    let bits = [code.as_integer(a)?, code.as_integer(b)?];
    let merged = code.op(merge, &bits)?;
    let merged = code.reinterpret(code.type_of(a), merged)?;
    let best = code.choose(Op::FCmp(FloatCond::Oeq), [a, b], merged, best)?;
    let tested = if keeps_nan { a } else { b };
    code.choose(Op::FCmp(FloatCond::Uno), [tested, tested], a, best)
}

fn saturating_convert(code: &mut Code, signed: bool, ty: Type, value: Operand) -> Result<Operand> {
    let (sign_bit, mask) = (ty.width().sign_bit(), ty.width().mask());
    // Powers of two are exact in both float types, or else infinite, which compares as well.
    let half = sign_bit as f64;
    let (op, low, high) = match signed {
        true => (Op::FToSI, (-half, sign_bit), (half, mask >> 1)),
        false => (Op::FToUI, (0.0, 0), (2.0 * half, mask)),
    };
    let mut result = code.convert(op, ty, value)?;
    let cases = [(FloatCond::Ole, low), (FloatCond::Oge, high), (FloatCond::Uno, (0.0, 0))];
    for (condition, (bound, answer)) in cases {
        let (bound, answer) = (code.float_like(value, bound), code.bits(ty, answer));
        result = code.choose(Op::FCmp(condition), [value, bound], answer, result)?;
    }
    Ok(result)
}

fn float_class(code: &mut Code, value: Operand, classes: Operand) -> Result<Operand> {
    let digits = match code.type_of(value) {
        Type::F32 => f32::MANTISSA_DIGITS,
        Type::F64 => f64::MANTISSA_DIGITS,
        _ => return Err(malformed("`is.fpclass` takes a float")),
    };
    let bits = code.as_integer(value)?;
    classify(code, bits, digits - 1, classes)
}

/// Whether the float with these `bits` is of one of the `classes`. Each is a range of the bits, for
/// a NaN without the sign.
pub fn classify(
    code: &mut Code,
    bits: Operand,
    fraction_bits: u32,
    classes: Operand,
) -> Result<Operand> {
    let classes = code.function.as_bits(classes);
    let classes = classes.ok_or_else(|| malformed("`is.fpclass` takes a constant"))?;
    let (sign, normal) = (code.type_of(bits).width().sign_bit(), 1u128 << fraction_bits);
    let (infinity, quiet) = (sign - normal, sign - normal / 2);
    let positive = [0..1, 1..normal, normal..infinity, infinity..infinity + 1];
    let negative = positive.clone().map(|range| sign + range.start..sign + range.end);
    let ranges = [infinity + 1..quiet, quiet..sign]
        .into_iter()
        .chain(negative.into_iter().rev())
        .chain(positive);
    let mut result = None;
    for (class, range) in ranges.enumerate().filter(|(class, _)| classes >> class & 1 == 1) {
        let tested = if class < 2 { code.op_with(Op::And, bits, !sign)? } else { bits };
        let distance = code.op_with(Op::Sub, tested, range.start)?;
        let within = code.op_with(Op::ICmp(IntCond::Ult), distance, range.end - range.start)?;
        result = Some(result.map_or(Ok(within), |others| code.op(Op::Or, &[others, within]))?);
    }
    Ok(result.unwrap_or_else(|| code.bits(Type::I1, 0)))
}
