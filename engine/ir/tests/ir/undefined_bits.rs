//! `evaluate` may call a bit defined only if every choice of the undefined input bits agrees.

use crate::operands::*;
use phizz_ir::semantics::{Concrete, Outcome, Value, compute, evaluate};
use phizz_ir::{Op, Type};
use rand::RngExt;

fn run(form: &Form, inputs: &[Value<u128>]) -> Outcome<u128> {
    evaluate(&mut Concrete, form.op, form.result, form.inputs[0], inputs)
}

fn value(bits: u128, undefined: u128) -> Value<u128> {
    Value { bits: bits & !undefined, undefined, poison: 0 }
}

/// Every number whose set bits are among those of `mask`.
fn subsets(mask: u128) -> impl Iterator<Item = u128> {
    std::iter::successors(Some(mask), move |&subset| Some(subset.checked_sub(1)? & mask))
}

fn check(form: &Form, inputs: &[Value<u128>]) {
    let Outcome { value: ours, undefined_behaviour } = run(form, inputs);
    let choices = |index: usize| {
        let input = inputs.get(index).copied().unwrap_or_default();
        subsets(input.undefined).map(move |chosen| input.bits | chosen)
    };
    let (mut may_fail, mut varying) = (false, 0);
    for [a, b] in choices(0).flat_map(|a| choices(1).map(move |b| [a, b])) {
        for c in choices(2) {
            let exact = compute(&mut Concrete, form.op, form.result, form.inputs[0], [a, b, c]);
            may_fail |= exact.undefined_behaviour != 0;
            varying |= exact.undefined | (exact.bits ^ ours.bits);
        }
    }
    let divisor_is_undefined = form.op.is_division() && inputs[1].undefined != 0;
    assert_eq!(undefined_behaviour != 0, may_fail || divisor_is_undefined, "{form:?} {inputs:x?}");
    if undefined_behaviour == 0 {
        assert_eq!(varying & !ours.undefined, 0, "{form:?} {inputs:x?}");
        assert_eq!((ours.bits & ours.undefined, ours.poison), (0, 0), "{form:?} {inputs:x?}");
        assert!(ours.bits | ours.undefined <= form.result.width().mask(), "{form:?} {inputs:x?}");
    }
    use Op::*;
    if matches!(form.op, And | Or | Xor | Select | Trunc | ZExt | SExt | Bitcast | Bswap | FNeg) {
        assert_eq!(varying, ours.undefined, "{form:?} is exact on {inputs:x?}");
    }
}

#[test]
fn every_input_at_tiny_widths() {
    let all_values = |ty: &Type| {
        let mask = ty.width().mask();
        let with =
            move |undefined| subsets(mask ^ undefined).map(move |bits| value(bits, undefined));
        subsets(mask).flat_map(with).collect()
    };
    for form in forms(&[1, 2, 3, 4].map(Type::int)) {
        if form.inputs.iter().map(|ty| ty.bits()).sum::<u32>() <= 9 {
            let lists: Vec<_> = form.inputs.iter().map(all_values).collect();
            combinations(&lists).iter().for_each(|inputs| check(&form, inputs));
        }
    }
}

#[test]
fn a_few_undefined_bits_in_wide_values_and_floats() {
    let mut random = seeded();
    for form in forms(&types_with(&[16, 32, 59, 64, 128])) {
        for _ in 0..300 {
            let input = |&ty: &Type| {
                let ends =
                    random.random_range(0..2) | (ty.width().sign_bit() * random.random_range(0..2));
                let undefined = ends | 1 << random.random_range(0..ty.bits());
                value(random_value(&mut random, ty), if random.random() { undefined } else { 0 })
            };
            check(&form, &form.inputs.iter().map(input).collect::<Vec<_>>());
        }
    }
}

#[test]
fn poison_spreads_except_from_the_arm_not_taken() {
    for form in forms(&types_with(&[16, 64])) {
        for poisoned in 0..form.inputs.len() {
            let mut inputs = vec![value(1, 0); form.inputs.len()];
            inputs[poisoned] = Value::poison(&mut Concrete, form.inputs[poisoned].width());
            let outcome = run(&form, &inputs);
            let expected = match (form.op, poisoned) {
                (Op::Select, 2) => value(1, 0),
                _ => Value::poison(&mut Concrete, form.result.width()),
            };
            assert_eq!(outcome.value, expected, "{form:?}, input {poisoned}");
            assert_eq!(outcome.undefined_behaviour != 0, form.op.is_division() && poisoned == 1);
        }
    }
}

#[test]
fn a_sum_is_defined_below_its_lowest_undefined_bit() {
    let form = Form { op: Op::Add, result: Type::I8, inputs: vec![Type::I8; 2] };
    assert_eq!(run(&form, &[value(1, 0x10), value(2, 0)]).value, value(3, 0xf0));
}
