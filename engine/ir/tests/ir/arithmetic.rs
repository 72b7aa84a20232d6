//! What each operation computes, against Rust's own arithmetic and against unbounded integers.

use crate::operands::*;
use num_bigint::BigInt;
use phizz_ir::semantics::{Concrete, Value, compute, updated};
use phizz_ir::{FloatCond, IntCond, Op, Type, Typing, Update};
use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Answer {
    Bits(u128),
    Partly { bits: u128, undefined: u128 },
    UndefinedBehaviour,
}

fn undefined(ty: Type) -> Answer {
    Answer::Partly { bits: 0, undefined: ty.width().mask() }
}

fn ours(form: &Form, inputs: [u128; 3]) -> Answer {
    let computed = compute(&mut Concrete, form.op, form.result, form.inputs[0], inputs);
    match (computed.undefined_behaviour, computed.undefined) {
        (0, 0) => Answer::Bits(computed.bits),
        (0, undefined) => Answer::Partly { bits: computed.bits, undefined },
        _ => Answer::UndefinedBehaviour,
    }
}

fn holds(condition: IntCond, unsigned: Ordering, signed: Ordering) -> bool {
    match condition {
        IntCond::Eq => unsigned.is_eq(),
        IntCond::Ne => unsigned.is_ne(),
        IntCond::Ult => unsigned.is_lt(),
        IntCond::Ule => unsigned.is_le(),
        IntCond::Ugt => unsigned.is_gt(),
        IntCond::Uge => unsigned.is_ge(),
        IntCond::Slt => signed.is_lt(),
        IntCond::Sle => signed.is_le(),
        IntCond::Sgt => signed.is_gt(),
        IntCond::Sge => signed.is_ge(),
    }
}

macro_rules! native_integers {
    ($($name:ident $unsigned:ty, $signed:ty;)*) => {$(
        fn $name(op: Op, inputs: [u128; 3]) -> Option<Answer> {
            let [a, b, c] = inputs.map(|input| input as $unsigned);
            let (x, y, width) = (a as $signed, b as $signed, <$unsigned>::BITS);
            let amount = u32::try_from(b).unwrap_or(u32::MAX);
            let turn = (c % width as $unsigned) as u32;
            let defined = |bits: $unsigned| Answer::Bits(bits.into());
            let unsigned = |bits: Option<$signed>| bits.map(|bits| bits as $unsigned);
            let divided = |bits: Option<$unsigned>| bits.map_or(Answer::UndefinedBehaviour, defined);
            let shifted = |bits: Option<$unsigned>| bits.map_or(undefined(Type::int(width)), defined);
            Some(defined(match op {
                Op::Add | Op::PtrAdd => a.wrapping_add(b),
                Op::Sub => a.wrapping_sub(b),
                Op::Mul => a.wrapping_mul(b),
                Op::UDiv => return Some(divided(a.checked_div(b))),
                Op::URem => return Some(divided(a.checked_rem(b))),
                Op::SDiv => return Some(divided(unsigned(x.checked_div(y)))),
                Op::SRem => return Some(divided(unsigned(x.checked_rem(y)))),
                Op::Shl => return Some(shifted(a.checked_shl(amount))),
                Op::LShr => return Some(shifted(a.checked_shr(amount))),
                Op::AShr => return Some(shifted(unsigned(x.checked_shr(amount)))),
                Op::And => a & b,
                Op::Or => a | b,
                Op::Xor => a ^ b,
                Op::UMin => a.min(b),
                Op::UMax => a.max(b),
                Op::SMin => x.min(y) as _,
                Op::SMax => x.max(y) as _,
                Op::UAddSat => a.saturating_add(b),
                Op::USubSat => a.saturating_sub(b),
                Op::SAddSat => x.saturating_add(y) as _,
                Op::SSubSat => x.saturating_sub(y) as _,
                Op::UMulHigh => a.carrying_mul(b, 0).1,
                Op::UAddO => a.overflowing_add(b).1.into(),
                Op::USubO => a.overflowing_sub(b).1.into(),
                Op::UMulO => a.overflowing_mul(b).1.into(),
                Op::SAddO => x.overflowing_add(y).1.into(),
                Op::SSubO => x.overflowing_sub(y).1.into(),
                Op::SMulO => x.overflowing_mul(y).1.into(),
                Op::Abs => x.unsigned_abs(),
                Op::Popcount => a.count_ones() as _,
                Op::Clz => a.leading_zeros() as _,
                Op::Ctz => a.trailing_zeros() as _,
                Op::Bswap => a.swap_bytes(),
                Op::BitReverse => a.reverse_bits(),
                Op::Fshl if a == b => a.rotate_left(turn),
                Op::Fshr if a == b => a.rotate_right(turn),
                Op::ICmp(condition) => holds(condition, a.cmp(&b), x.cmp(&y)).into(),
                _ => return None,
            }))
        }
    )*};
}

native_integers! {
    native_8 u8, i8;
    native_16 u16, i16;
    native_32 u32, i32;
    native_64 u64, i64;
    native_128 u128, i128;
}

/// The answer of Rust's integer type of this width, if there is one and it has the operation.
fn native_integer(form: &Form, inputs: [u128; 3]) -> Option<Answer> {
    match form.inputs[0].bits() {
        8 => native_8(form.op, inputs),
        16 => native_16(form.op, inputs),
        32 => native_32(form.op, inputs),
        64 => native_64(form.op, inputs),
        128 => native_128(form.op, inputs),
        _ => None,
    }
}

fn signed(ty: Type, bits: u128) -> BigInt {
    BigInt::from(bits) - (BigInt::from(bits >> (ty.bits() - 1)) << ty.bits())
}

fn wrapped(ty: Type, number: BigInt) -> u128 {
    (number & ((BigInt::from(1) << ty.bits()) - 1u8)).try_into().unwrap()
}

/// The nearest number that `ty` holds.
fn clamped(ty: Type, is_signed: bool, number: &BigInt) -> BigInt {
    let count = BigInt::from(1) << ty.bits();
    let least: BigInt = if is_signed { -(&count >> 1u8) } else { BigInt::ZERO };
    number.clone().clamp(least.clone(), least + count - 1)
}

/// The textbook definition, on integers of unbounded size.
fn unbounded_integer(form: &Form, inputs: [u128; 3]) -> Answer {
    use Op::*;
    let (op, ty, width) = (form.op, form.inputs[0], form.inputs[0].bits());
    let is_signed = <&str>::from(op).starts_with('s') && op != Select || matches!(op, AShr | Abs);
    let [a, b, c] = inputs.map(|bits| if is_signed { signed(ty, bits) } else { bits.into() });
    let fit = |number: BigInt| clamped(ty, is_signed, &number);
    let overflows = |number: BigInt| BigInt::from(fit(number.clone()) != number);
    let bits = || (0..width).map(|index| inputs[0] >> index & 1);
    let turn = (inputs[2] % u128::from(width)) as u32;
    let number = match op {
        UDiv | SDiv | URem | SRem if b == BigInt::ZERO || fit(&a / &b) != &a / &b => {
            return Answer::UndefinedBehaviour;
        }
        Shl | LShr | AShr if inputs[1] >= width.into() => return undefined(ty),
        AnyExt => {
            let undefined = wrapped(form.result, BigInt::from(-1) << width);
            return Answer::Partly { bits: inputs[0], undefined };
        }
        Add | PtrAdd => a + b,
        Sub => a - b,
        Mul => a * b,
        UDiv | SDiv => a / b,
        URem | SRem => a % b,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << inputs[1],
        LShr | AShr => a >> inputs[1],
        UMin | SMin => a.min(b),
        UMax | SMax => a.max(b),
        UAddSat | SAddSat => fit(a + b),
        USubSat | SSubSat => fit(a - b),
        UMulHigh | SMulHigh => (a * b) >> width,
        UAddO | SAddO => overflows(a + b),
        USubO | SSubO => overflows(a - b),
        UMulO | SMulO => overflows(a * b),
        Abs => a.clone().max(-a),
        Popcount => bits().sum::<u128>().into(),
        Clz => bits().rev().take_while(|&bit| bit == 0).count().into(),
        Ctz => bits().take_while(|&bit| bit == 0).count().into(),
        Bswap => {
            (0..width / 8).fold(0, |sum, byte| sum << 8 | inputs[0] >> (8 * byte) & 255).into()
        }
        BitReverse => bits().fold(0, |sum, bit| sum << 1 | bit).into(),
        Fshl => ((a << width | b) << turn) >> width,
        Fshr => (a << width | b) >> turn,
        ICmp(test) => {
            holds(test, a.cmp(&b), signed(ty, inputs[0]).cmp(&signed(ty, inputs[1]))).into()
        }
        Select => [c, b][inputs[0] as usize].clone(),
        Trunc | ZExt | SExt | Bitcast => a,
        _ => panic!("{op:?} is not an integer operation"),
    };
    Answer::Bits(wrapped(form.result, number))
}

macro_rules! native_floats {
    ($($name:ident $float:ty, $quiet_nan:literal;)*) => {$(
        /// An operation whose result has this type.
        fn $name(op: Op, from: Type, inputs: [u128; 3]) -> u128 {
            let [a, b, c] = inputs.map(|input| <$float>::from_bits(input as _));
            let rounded = match op {
                Op::FNeg => return (-a).to_bits().into(),
                Op::FAbs => return a.abs().to_bits().into(),
                Op::CopySign => return a.copysign(b).to_bits().into(),
                Op::FAdd => a + b,
                Op::FSub => a - b,
                Op::FMul => a * b,
                Op::FDiv => a / b,
                Op::FRem => a % b,
                Op::Fma => a.mul_add(b, c),
                Op::Sqrt => a.sqrt(),
                Op::Floor => a.floor(),
                Op::Ceil => a.ceil(),
                Op::FTrunc => a.trunc(),
                Op::Round => a.round(),
                Op::RoundEven => a.round_ties_even(),
                Op::FConvert => double(from, inputs[0]) as $float,
                // Reading a decimal rounds correctly, and shares no code with a cast.
                Op::UIToF => inputs[0].to_string().parse().unwrap(),
                Op::SIToF => signed(from, inputs[0]).to_string().parse().unwrap(),
                _ => panic!("{op:?} does not give a float"),
            };
            if rounded.is_nan() { $quiet_nan } else { rounded.to_bits().into() }
        }
    )*};
}

native_floats! {
    native_f32 f32, 0x7fc0_0000;
    native_f64 f64, 0x7ff8_0000_0000_0000;
}

fn double(ty: Type, bits: u128) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

fn float_holds(condition: FloatCond, a: f64, b: f64) -> bool {
    use FloatCond::*;
    use Ordering::*;
    let accepted: &[Option<Ordering>] = match condition {
        Oeq => &[Some(Equal)],
        One => &[Some(Less), Some(Greater)],
        Olt => &[Some(Less)],
        Ole => &[Some(Less), Some(Equal)],
        Ogt => &[Some(Greater)],
        Oge => &[Some(Greater), Some(Equal)],
        Ord => &[Some(Less), Some(Equal), Some(Greater)],
        Ueq => &[None, Some(Equal)],
        Une => &[None, Some(Less), Some(Greater)],
        Ult => &[None, Some(Less)],
        Ule => &[None, Some(Less), Some(Equal)],
        Ugt => &[None, Some(Greater)],
        Uge => &[None, Some(Greater), Some(Equal)],
        Uno => &[None],
    };
    accepted.contains(&a.partial_cmp(&b))
}

fn reference(form: &Form, inputs: [u128; 3]) -> Answer {
    let (op, from, to) = (form.op, form.inputs[0], form.result);
    let [a, b, _] = inputs.map(|bits| double(from, bits));
    match op {
        Op::FCmp(condition) => Answer::Bits(float_holds(condition, a, b).into()),
        Op::FToUI | Op::FToSI => match format!("{:.0}", a.trunc()).parse::<BigInt>() {
            Ok(whole) if clamped(to, op == Op::FToSI, &whole) == whole => {
                Answer::Bits(wrapped(to, whole))
            }
            _ => undefined(to),
        },
        Op::Select | Op::Bitcast => unbounded_integer(form, inputs),
        _ if to == Type::F32 => Answer::Bits(native_f32(op, from, inputs)),
        _ if to == Type::F64 => Answer::Bits(native_f64(op, from, inputs)),
        _ => unbounded_integer(form, inputs),
    }
}

fn check(form: &Form, inputs: &[u128]) {
    let inputs = [0, 1, 2].map(|index| inputs.get(index).copied().unwrap_or(0));
    let answer = ours(form, inputs);
    assert_eq!(answer, reference(form, inputs), "{form:?} on {inputs:x?}");
    if let Some(native) = native_integer(form, inputs) {
        assert_eq!(answer, native, "{form:?} on {inputs:x?}");
    }
}

fn check_samples(forms: &[Form], random_cases: usize) {
    let mut random = seeded();
    for form in forms {
        let lists: Vec<_> = form.inputs.iter().map(|&ty| boundaries(ty)).collect();
        combinations(&lists).iter().for_each(|inputs| check(form, inputs));
        for _ in 0..random_cases {
            let inputs: Vec<_> =
                form.inputs.iter().map(|&ty| random_value(&mut random, ty)).collect();
            check(form, &inputs);
        }
    }
}

#[test]
fn every_operation_at_the_usual_widths() {
    let forms = forms(&types_with(&[8, 16, 32, 64, 128]));
    assert!(Op::all().all(|op| forms.iter().any(|form| form.op == op)));
    check_samples(&forms, 500);
}

#[test]
fn odd_widths() {
    check_samples(&forms(&types_with(&[1, 3, 24, 48, 59, 65, 72, 112, 127])), 100);
}

#[test]
fn every_input_at_tiny_widths() {
    for form in forms(&[1, 2, 3, 4, 5].map(Type::int)) {
        let lists: Vec<_> = form.inputs.iter().map(|ty| (0..1 << ty.bits()).collect()).collect();
        combinations(&lists).iter().for_each(|inputs| check(&form, inputs));
    }
}

#[test]
fn unary_integer_operations_at_every_width() {
    let unary = (1..=128).flat_map(|bits| forms(&[Type::int(bits)]));
    check_samples(&unary.filter(|form| form.op.typing() == Typing::Int(1)).collect::<Vec<_>>(), 20);
}

#[test]
fn atomic_updates() {
    use Update::*;
    let float = |x: f32| u128::from(x.to_bits());
    let integers = [
        (Exchange, 0x1a),
        (Add, 0x0d),
        (Sub, 0xd9),
        (And, 0x12),
        (Nand, 0xed),
        (Or, 0xfb),
        (Xor, 0xe9),
        (UMin, 0x1a),
        (UMax, 0xf3),
        (SMin, 0xf3),
        (SMax, 0x1a),
    ];
    let integers = integers.map(|(update, new)| (update, Type::I8, [0xf3, 0x1a, new]));
    let floats =
        [(FAdd, 3.5), (FSub, -0.5)].map(|(u, new)| (u, Type::F32, [1.5, 2.0, new].map(float)));
    for (update, ty, values) in integers.into_iter().chain(floats) {
        let [old, input, new] = values.map(|bits| Value::constant(&mut Concrete, ty.width(), bits));
        assert_eq!(updated(&mut Concrete, update, ty, old, input), new, "{update:?}");
    }
}
