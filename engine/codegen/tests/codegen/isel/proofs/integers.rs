//! Proves rules about quotients and wide products in the theory of integers. As bit vectors, those
//! of 32 or 64 bits are out of any solver's reach.

use super::applies;
use super::model::Case;
use num_bigint::BigInt;
use phizz_codegen::passes::isel::rules::{Form, Operator, Rule, Term};
use phizz_ir::semantics::{Concrete, Domain, Primitive, Relation, compute};
use phizz_ir::{Op, Type, Width};
use phizz_oracle::prover::smt::is_unsatisfiable;
use std::fmt::Write;
use std::ops::RangeInclusive;

const ATTEMPTS: u32 = 12;
const FIRST_LIMIT: u32 = 80_000;

type Range = RangeInclusive<u128>;

/// Proves a rule with the source `op(x, y)`, or `op(x, 1)`, for all defined inputs. Each query
/// covers one sign of `x` and a range of `y`, which leaves the solver a polynomial to think about.
pub fn prove(rule: &Rule, case: &Case) -> Result<(), String> {
    let width = rule.source.ty.width();
    let (half, most) = (width.sign_bit(), width.mask());
    let ranges = match *case {
        Case::Constant(_, bits) => vec![bits..=bits],
        // No power of two is left, so within each range the leading zeros are known.
        Case::OtherThan(..) => {
            (1..width.bits()).map(|log| (1 << log) + 1..=(2 << log) - 1).collect()
        }
        _ => vec![0..=half - 1, half..=half, half + 1..=most],
    };
    let is_signed = applies(&rule.source, &[Op::SDiv, Op::SRem, Op::SMulHigh]);
    let signs = if is_signed { vec![0..=half - 1, half..=most] } else { vec![0..=most] };
    for (x, y) in ranges.iter().flat_map(|y| signs.iter().map(move |x| (x, y))) {
        let script = query(rule, [x, y]);
        // A search that takes long has gone astray, so it is cheaper to start another.
        if !(0..ATTEMPTS).any(|seed| is_unsatisfiable(&script, FIRST_LIMIT * (1 + seed), seed)) {
            return Err(format!("not proved for {x:?} and {y:?}:\n{script}"));
        }
    }
    Ok(())
}

fn query(rule: &Rule, ranges: [&Range; 2]) -> String {
    let width = rule.source.ty.width();
    let mut integers = Integers::default();
    let variables = ranges.map(|range| integers.variable(range));
    // Of the known bits, only the sign matters here.
    let is_negative = *ranges[0].start() != 0;
    let zeros = integers.variable(&(0..=width.mask() >> u32::from(is_negative)));
    let mut sides = Sides { integers, variables, zeros };
    // The range stands for what a count of ones would say, and a guard less proves more.
    for guard in rule.guards.iter().filter(|guard| !applies(guard, &[Op::Popcount])) {
        let holds = sides.value(guard).0;
        sides.integers.require(Width::BIT, holds, 1);
    }
    let (source, source_misbehaves) = sides.value(&rule.source);
    let result = sides.value(&rule.result).0;
    let is_right = sides.integers.relate(Relation::Equal, width, source, result);
    sides.integers.require(Width::BIT, source_misbehaves, 0);
    sides.integers.require(Width::BIT, is_right, 0);
    sides.integers.script
}

struct Sides {
    integers: Integers,
    variables: [Number; 2],
    zeros: Number,
}

impl Sides {
    /// The value of `term`, and whether its root is undefined behaviour.
    fn value(&mut self, term: &Term) -> (Number, Number) {
        let width = term.ty.width();
        let value = match term.form {
            Form::Literal(bits) => self.integers.constant(width, bits),
            Form::Variable(index) => self.variables[index],
            Form::Zeros(0) => self.zeros,
            Form::Apply(Operator::Op(Op::Clz)) => {
                let input = self.value(&term.inputs[0]).0;
                let Entry { least, most, .. } = &self.integers.entries[input.0];
                assert_eq!(least.bits(), most.bits());
                self.integers.constant(width, (u64::from(width.bits()) - most.bits()).into())
            }
            Form::Apply(Operator::Op(op)) => {
                let inputs: Vec<_> = term.inputs.iter().map(|input| self.value(input).0).collect();
                let inputs = [0, 1, 2].map(|index| inputs[index.min(inputs.len() - 1)]);
                let computed = compute(&mut self.integers, op, term.ty, term.inputs[0].ty, inputs);
                return (computed.bits, computed.undefined_behaviour);
            }
            form => unreachable!("no such rule has {form:?}"),
        };
        (value, self.integers.constant(Width::BIT, 0))
    }
}

/// An integer that stands for the bit vector that it is congruent to.
#[derive(Clone, Copy)]
struct Number(usize);

#[derive(Clone)]
struct Entry {
    text: String,
    least: BigInt,
    most: BigInt,
}

/// A domain that writes an SMT-LIB script. It keeps bounds on each number, so that most
/// reductions modulo the width are plain sums.
#[derive(Default)]
struct Integers {
    script: String,
    entries: Vec<Entry>,
    /// The dividend, divisor and quotient of each division so far.
    quotients: Vec<(String, String, Number)>,
}

fn literal(value: &BigInt) -> String {
    if *value < BigInt::ZERO { format!("(- {})", -value) } else { value.to_string() }
}

impl Integers {
    fn add(&mut self, text: String, least: BigInt, most: BigInt) -> Number {
        let text = if least == most { literal(&least) } else { text };
        self.entries.push(Entry { text, least, most });
        Number(self.entries.len() - 1)
    }

    fn get<const N: usize>(&self, numbers: [Number; N]) -> [Entry; N] {
        numbers.map(|number| self.entries[number.0].clone())
    }

    fn variable(&mut self, range: &Range) -> Number {
        let (name, (least, most)) =
            (format!("n{}", self.entries.len()), (range.start(), range.end()));
        writeln!(self.script, "(declare-const {name} Int) (assert (<= {least} {name} {most}))")
            .unwrap();
        self.add(name, (*least).into(), (*most).into())
    }

    fn require(&mut self, width: Width, number: Number, value: u8) {
        let number = self.unsigned(width, number);
        writeln!(self.script, "(assert (= {} {value}))", self.entries[number.0].text).unwrap();
    }

    /// The number that is congruent to `number` and lies from `floor` up, within one modulus.
    fn reduce(&mut self, width: Width, number: Number, floor: BigInt) -> Number {
        let ([Entry { text, least, most }], bits) = (self.get([number]), width.bits());
        let (modulus, laps) = (BigInt::from(1) << bits, (&least - &floor) >> bits);
        if laps == (&most - &floor) >> bits {
            let excess: BigInt = laps << bits;
            let text = if excess == BigInt::ZERO {
                text
            } else {
                format!("(- {text} {})", literal(&excess))
            };
            return self.add(text, least - &excess, most - &excess);
        }
        let text = format!("(+ (mod (- {text} {0}) {modulus}) {0})", literal(&floor));
        self.add(text, floor.clone(), floor + modulus - 1)
    }

    fn unsigned(&mut self, width: Width, number: Number) -> Number {
        self.reduce(width, number, BigInt::ZERO)
    }

    fn signed(&mut self, width: Width, number: Number) -> Number {
        self.reduce(width, number, -BigInt::from(width.sign_bit()))
    }

    fn arithmetic(&mut self, sign: char, a: Number, b: Number) -> Number {
        let [a, b] = self.get([a, b]);
        let apply = |(a, b): (&BigInt, &BigInt)| match sign {
            '+' => a + b,
            '-' => a - b,
            _ => a * b,
        };
        let mut corners =
            [(&a.least, &b.least), (&a.least, &b.most), (&a.most, &b.least), (&a.most, &b.most)]
                .map(apply);
        corners.sort();
        let [least, .., most] = corners;
        self.add(format!("({sign} {} {})", a.text, b.text), least, most)
    }

    /// The quotient of two numbers that are not negative. By zero it is anything, as that is
    /// undefined behaviour in a source and ruled out by a guard in a result.
    fn divide(&mut self, a: Number, b: Number) -> Number {
        let [a, b] = self.get([a, b]);
        if let Some(known) = self.quotients.iter().find(|(x, y, _)| (x, y) == (&a.text, &b.text)) {
            return known.2;
        }
        let [least, most] = [(&a.least, &b.most), (&a.most, &b.least)]
            .map(|(a, b)| u128::try_from(a / b.max(&1.into())).unwrap());
        let quotient = self.variable(&(least..=most));
        let rest = format!("(- {} (* {} {}))", a.text, self.entries[quotient.0].text, b.text);
        writeln!(self.script, "(assert (or (= {0} 0) (< (- 1) {rest} {0})))", b.text).unwrap();
        for (x, y, other) in &self.quotients {
            let [own, other] = [quotient, *other].map(|number| &self.entries[number.0].text);
            let same = format!("(and (= {x} {}) (= {y} {}) (> {y} 0))", a.text, b.text);
            writeln!(self.script, "(assert (=> {same} (= {own} {other})))").unwrap();
        }
        self.quotients.push((a.text, b.text, quotient));
        quotient
    }

    /// Whether `number` is 0 or all ones.
    fn is_sign_fill(&self, number: Number) -> bool {
        let Entry { least, most, .. } = &self.entries[number.0];
        (least, most) == (&BigInt::from(-1), &BigInt::ZERO)
    }

    /// The sign, as 1 or -1, and the magnitude of a number whose sign is known.
    fn sign_and_size(&mut self, width: Width, number: Number) -> [Number; 2] {
        let number = self.signed(width, number);
        let [Entry { least, most, .. }] = self.get([number]);
        assert!(least >= BigInt::ZERO || most <= BigInt::ZERO, "each query is about one sign");
        let sign = BigInt::from(if least < BigInt::ZERO { -1 } else { 1 });
        let sign = self.add(String::new(), sign.clone(), sign);
        [sign, self.arithmetic('*', sign, number)]
    }
}

impl Domain for Integers {
    type Bits = Number;

    fn constant(&mut self, _: Width, bits: u128) -> Number {
        self.add(String::new(), bits.into(), bits.into())
    }

    fn binary(&mut self, op: Primitive, width: Width, a: Number, b: Number) -> Number {
        use Primitive::*;
        let [low_a, low_b] = [a, b].map(|number| self.unsigned(width, number));
        match (op, self.known(low_a), self.known(low_b)) {
            (_, Some(a), Some(b)) => self.constant(width, Concrete.binary(op, width, a, b)),
            (Add, ..) => self.arithmetic('+', a, b),
            (Sub, ..) => self.arithmetic('-', a, b),
            (Mul, ..) => self.arithmetic('*', a, b),
            (UDiv, ..) => self.divide(low_a, low_b),
            (SDiv, ..) => {
                let [[sign_a, a], [sign_b, b]] = [a, b].map(|n| self.sign_and_size(width, n));
                let (sign, size) = (self.arithmetic('*', sign_a, sign_b), self.divide(a, b));
                self.arithmetic('*', sign, size)
            }
            (URem | SRem, ..) => {
                let quotient = self.binary(if op == URem { UDiv } else { SDiv }, width, a, b);
                let whole = self.arithmetic('*', quotient, b);
                self.arithmetic('-', a, whole)
            }
            (LShr | AShr, _, Some(amount)) => {
                let a = if op == LShr { low_a } else { self.signed(width, a) };
                let ([a], amount) = (self.get([a]), amount.min(128));
                let text = format!("(div {} {})", a.text, BigInt::from(1) << amount);
                self.add(text, a.least >> amount, a.most >> amount)
            }
            (And, Some(0), _) => low_a,
            (And, Some(ones), _) if ones == width.mask() => b,
            (And, _, Some(0)) => low_b,
            (And, _, Some(mask)) if (mask + 1).is_power_of_two() => {
                self.unsigned(Width::of(mask.count_ones()), a)
            }
            (And, ..) if self.is_sign_fill(a) => self.select(width, a, b, a),
            (And, ..) if width == Width::BIT => self.select(width, low_a, low_b, low_a),
            (Or, ..) if width == Width::BIT => self.select(width, low_a, low_a, low_b),
            (Xor, ..) if width == Width::BIT => self.arithmetic('+', a, b),
            _ => unreachable!("no such rule has {op:?}"),
        }
    }

    fn relate(&mut self, op: Relation, width: Width, a: Number, b: Number) -> Number {
        let read = if op == Relation::SignedLess { Self::signed } else { Self::unsigned };
        let numbers = [a, b].map(|number| read(self, width, number));
        let difference = self.arithmetic('-', a, b);
        let difference = self.unsigned(width, difference);
        let [a, b, difference] = self.get([numbers[0], numbers[1], difference]);
        let (test, must, may) = match op {
            Relation::Equal => {
                let overlap = a.least <= b.most && b.least <= a.most;
                (format!("(= {} 0)", difference.text), a.text == b.text, overlap)
            }
            _ => (format!("(< {} {})", a.text, b.text), a.most < b.least, a.least < b.most),
        };
        let text = format!("(ite {test} 1 0)");
        self.add(text, u8::from(must).into(), u8::from(may).into())
    }

    fn select(&mut self, _: Width, test: Number, a: Number, b: Number) -> Number {
        let test = self.unsigned(Width::BIT, test);
        if let Some(bit) = self.known(test) {
            return if bit == 1 { a } else { b };
        }
        let [test, a, b] = self.get([test, a, b]);
        let text = format!("(ite (= {} 1) {} {})", test.text, a.text, b.text);
        self.add(text, a.least.min(b.least), a.most.max(b.most))
    }

    fn resize(&mut self, from: Width, to: Width, a: Number) -> Number {
        if to > from { self.unsigned(from, a) } else { a }
    }

    fn sign_extend(&mut self, from: Width, _: Width, a: Number) -> Number {
        self.signed(from, a)
    }

    fn float(&mut self, op: Op, _: Type, _: Type, _: &[Number]) -> Number {
        unreachable!("no such rule has {op:?}")
    }

    fn known(&self, a: Number) -> Option<u128> {
        let Entry { least, most, .. } = &self.entries[a.0];
        u128::try_from(least).ok().filter(|_| least == most)
    }
}
