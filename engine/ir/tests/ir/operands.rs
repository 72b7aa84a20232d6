//! Types and values to try operations on.

use phizz_ir::{Op, Type, Typing};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub type Random = Xoshiro256PlusPlus;

pub fn seeded() -> Random {
    Random::seed_from_u64(1)
}

/// An operation at one choice of types.
#[derive(Clone, Debug)]
pub struct Form {
    pub op: Op,
    pub result: Type,
    pub inputs: Vec<Type>,
}

/// Every well-typed form of every operation over `types`, and `i1` for conditions.
pub fn forms(types: &[Type]) -> Vec<Form> {
    let mut forms = Vec::new();
    for (op, &ty) in Op::all().flat_map(|op| types.iter().map(move |ty| (op, ty))) {
        let (results, inputs) = match op.typing() {
            Typing::Convert => (types, vec![ty]),
            Typing::Test => (&[Type::I1][..], vec![ty; 2]),
            Typing::Select => (&[ty][..], vec![Type::I1, ty, ty]),
            Typing::PtrAdd => (&[ty][..], vec![ty, Type::I64]),
            Typing::Int(arity) | Typing::Float(arity) => (&[ty][..], vec![ty; arity]),
        };
        let results = results.iter().filter(|&&result| op.accepts(result, &inputs));
        forms.extend(results.map(|&result| Form { op, result, inputs: inputs.clone() }));
    }
    forms
}

/// Integers of these widths, with the other types.
pub fn types_with(widths: &[u32]) -> Vec<Type> {
    widths.iter().map(|&bits| Type::int(bits)).chain([Type::Ptr, Type::F32, Type::F64]).collect()
}

/// Every way to take one item from each list.
pub fn combinations<T: Copy>(lists: &[Vec<T>]) -> Vec<Vec<T>> {
    lists.iter().fold(vec![vec![]], |starts, list| {
        let longer = |start: &Vec<T>| {
            list.iter().map(|&item| [&start[..], &[item]].concat()).collect::<Vec<_>>()
        };
        starts.iter().flat_map(longer).collect()
    })
}

/// The values of `ty` at which operations change their behaviour.
pub fn boundaries(ty: Type) -> Vec<u128> {
    let (bits, sign) = (u128::from(ty.bits()), ty.width().sign_bit());
    let mut values = if ty.is_float() {
        let encode = |x: f64| {
            if ty == Type::F32 { (x as f32).to_bits().into() } else { u128::from(x.to_bits()) }
        };
        let infinity = encode(f64::INFINITY);
        let sizes = [0.0, 0.5, 1.0, 1.5, 2.5].map(encode).into_iter();
        let sizes = sizes.chain([1, infinity - 1, infinity, infinity + 1, sign - 1]);
        sizes.flat_map(|size| [size, size | sign]).collect()
    } else {
        let middles = [1, bits, 1 << (bits / 2), sign, u128::MAX - 1];
        let around = middles.into_iter().flat_map(|middle| [middle - 1, middle, middle + 1]);
        around.map(|value| value & ty.width().mask()).collect::<Vec<_>>()
    };
    values.sort_unstable();
    values.dedup();
    values
}

/// A value of any magnitude, often near a power of two.
pub fn random_value(random: &mut Random, ty: Type) -> u128 {
    let (bits, near) = (random.random::<u128>(), random.random_range(-2..=2));
    let (shift, exponent) = (random.random_range(0..ty.bits()), random.random_range(-2..130));
    let value = match (random.random_range(0..5), ty) {
        (0, _) => *boundaries(ty).choose(random).unwrap(),
        (1 | 2, Type::F32) => u128::from(2f32.powi(exponent).to_bits()).wrapping_add_signed(near),
        (1 | 2, Type::F64) => u128::from(2f64.powi(exponent).to_bits()).wrapping_add_signed(near),
        (1, _) => (1u128 << shift).wrapping_add_signed(near),
        (2, _) => (bits & ty.width().mask()) >> shift,
        _ => bits,
    };
    let negated = if ty.is_float() { value ^ ty.width().sign_bit() } else { value.wrapping_neg() };
    (if random.random_ratio(1, 3) { negated } else { value }) & ty.width().mask()
}
