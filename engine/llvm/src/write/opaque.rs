//! Opaque instructions, whose results are some function of their name and inputs.
//!
//! One with no effects is written as the hash that the interpreter takes for it under seed 0, so
//! `phizz run` gives one result for both texts. Any other becomes a call to an outside function.

use super::body::Body;
use super::registers::Values;
use super::value::{Value, global_name, list, typed_list, when};
use phizz_ir::{Effects, Inst, OpaqueInfo, Operand, Type};

/// The steps of the SplitMix64 finaliser: a shift, then a factor.
const ROUNDS: [(u32, u64); 3] = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;
const ROTATION: u32 = 23;

fn mix(state: u64, word: u64) -> u64 {
    let start = (state.rotate_left(ROTATION) ^ word).wrapping_add(INCREMENT);
    ROUNDS.iter().fold(start, |x, &(shift, factor)| (x ^ x >> shift).wrapping_mul(factor))
}

impl<'a> Body<'a> {
    pub fn opaque(&mut self, inst: Inst, info: &OpaqueInfo) {
        let (defs, inputs) = self.function.defs_and_inputs(inst);
        let values = self.read_all(inputs);
        let is_pure = (info.effects - Effects::UNIQUE).is_empty();
        let hash =
            if is_pure { self.hash(&info.name, &values) } else { self.outside_hash(info, &values) };
        for (index, &def) in (0..).zip(defs) {
            let word = self.mix(hash, self.number(Type::I64, index));
            self.stretch(def, word);
        }

        let count = self.function.targets(inst).count() as u128;
        let goes_on = !info.effects.contains(Effects::BARRIER);
        if count == 0 {
            return if goes_on {
            } else {
                self.close("unreachable")
            };
        }
        let choice = self.with("urem", hash, count + u128::from(goes_on));
        let onward = goes_on.then(|| self.onward(inst, |_| true));
        self.needs_never |= !goes_on;
        match onward {
            Some(label) => self.line(format_args!("switch {choice:#}, label %{label} [")),
            None => self.line(format_args!("switch {choice:#}, label %never [")),
        }
        self.numbered_cases(inst, Type::I64);
        match onward {
            Some(label) => self.exit("]", label),
            None => self.close("]"),
        }
    }

    fn hash(&mut self, name: &str, values: &[Value<'a>]) -> Value<'a> {
        let zero = self.number(Type::I64, 0);
        let mut hash = zero;
        for &value in values {
            let value = self.freeze(value);
            for word in self.words(value).chain([zero]).take(2) {
                hash = self.mix(hash, word);
            }
        }
        let name = name.bytes().fold(0, |state, byte| mix(state, byte.into()));
        let named = self.mix(self.number(Type::I64, name.into()), hash);
        self.mix(zero, named)
    }

    /// The name holds the types, since one function cannot be declared in two ways.
    fn outside_hash(&mut self, info: &OpaqueInfo, values: &Values<'a>) -> Value<'a> {
        let types = list(values.iter().map(|value| value.ty));
        let name = format!("opaque {}({types})", info.name.escape_debug());
        let name = global_name(&name);
        self.declarations.add(format_args!("declare i64 @{name}({types})"));
        let unique = when(info.effects.contains(Effects::UNIQUE), " noduplicate");
        self.compute(
            Type::I64,
            format_args!("call i64 @{name}({}) nounwind{unique}", typed_list(values)),
        )
    }

    fn mix(&mut self, state: Value<'a>, word: Value<'a>) -> Value<'a> {
        let amount = self.number(Type::I64, ROTATION.into());
        let rotation = self.intrinsic("fshl.i64", "i64", &[state, state, amount]);
        let rotated = self.compute(Type::I64, rotation);
        let combined = self.binary("xor", rotated, word);
        let start = self.with("add", combined, INCREMENT.into());
        ROUNDS.iter().fold(start, |x, &(shift, factor)| {
            let shifted = self.with("lshr", x, shift.into());
            let folded = self.binary("xor", x, shifted);
            if factor == 1 { folded } else { self.with("mul", folded, factor.into()) }
        })
    }

    /// Writes a value of any type from one word. A small word stays a small number.
    fn stretch(&mut self, def: Operand, word: Value<'a>) {
        let ty = self.type_of(def);
        let mut words: Values = [word].into_iter().collect();
        if ty.bits() > 64 {
            let narrow = self.resize("sext", word, Type::I32);
            let extended = self.resize("sext", narrow, Type::I64);
            let is_small = self.compute(Type::I1, format_args!("icmp eq {word:#}, {extended}"));
            let (sign, other) =
                (self.with("ashr", word, 63), self.mix(self.number(Type::I64, 0), word));
            words.push(
                self.compute(Type::I64, format_args!("select {is_small:#}, {sign:#}, {other:#}")),
            );
        }
        let value = self.join_words(&words, ty);
        self.copy(def, value);
    }
}
