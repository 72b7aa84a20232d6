//! Rules that say that two instructions compute the same, as `INC32r d, a if dead => ADD32ri d, a, 1`.

use super::parse::{Outcome, expected, number};
use crate::mir::operand::{Operand, Value};
use std::ops::RangeInclusive;

#[derive(Clone, Debug)]
enum Pattern {
    Any,
    Register,
    Slot,
    Number(RangeInclusive<i128>),
    Exactly(String),
}

#[derive(Clone, Debug)]
enum Replacement {
    /// The operand at this position, cut to so many bits.
    Operand(usize, Option<u32>),
    Literal(String),
}

/// One way to spell an instruction as another.
#[derive(Clone, Debug)]
pub struct Rule {
    patterns: Vec<Pattern>,
    /// Whether it only holds for the explicit results, so that the implicit ones are lost.
    pub needs_dead_flags: bool,
    pub opcode: String,
    replacements: Vec<Replacement>,
}

fn instruction(text: &str) -> (&str, impl Iterator<Item = &str>) {
    let (opcode, operands) = text.trim().split_once([' ', '\t']).unwrap_or((text.trim(), ""));
    (opcode, operands.split(',').map(str::trim).filter(|it| !it.is_empty()))
}

fn is_variable(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_lowercase())
}

impl Rule {
    /// Reads a rule, and the opcode that it applies to.
    pub fn parse(text: &str) -> Outcome<'_, (&str, Self)> {
        let Some((left, right)) = text.split_once("=>") else { return expected(text, "`A => B`") };
        let conditional = left.trim_end().strip_suffix(" if dead");
        let (from, operands) = instruction(conditional.unwrap_or(left));
        let (mut names, mut patterns) = (Vec::new(), Vec::new());
        for word in operands {
            let (name, test) = word.split_once('=').unwrap_or((word, ""));
            if is_variable(name) && names.contains(&name) {
                return expected(name, "a new name");
            }
            names.push(name);
            patterns.push(match (test, test.split_once("..")) {
                _ if !is_variable(word) => Pattern::Exactly(word.into()),
                ("", _) => Pattern::Any,
                ("register", _) => Pattern::Register,
                ("slot", _) => Pattern::Slot,
                ("number", _) => Pattern::Number(i128::MIN..=i128::MAX),
                (_, Some((low, high))) => {
                    Pattern::Number(number(low)?.into()..=number(high)?.into())
                }
                _ => return expected(test, "`register`, `slot`, `number` or a range"),
            });
        }
        let (opcode, operands) = instruction(right);
        let replacements = operands.map(|word| {
            let (name, bits) = word.split_once(':').map_or((word, None), |(a, b)| (a, Some(b)));
            match names.iter().position(|&it| it == name) {
                _ if !is_variable(word) => Ok(Replacement::Literal(word.into())),
                Some(index) => Ok(Replacement::Operand(index, bits.map(number).transpose()?)),
                None => expected(name, "a name from the left side"),
            }
        });
        let replacements = replacements.collect::<Result<_, _>>()?;
        let needs_dead_flags = conditional.is_some();
        Ok((from, Self { patterns, needs_dead_flags, opcode: opcode.into(), replacements }))
    }

    /// The operands of the other spelling, if these fit. A constant must be a number.
    pub fn apply<'a>(&'a self, operands: &[Operand<'a>]) -> Option<Vec<Operand<'a>>> {
        let fits = |(pattern, operand): (&Pattern, &Operand<'_>)| match (pattern, operand.value) {
            (Pattern::Any, _) | (Pattern::Slot, Value::Slot(_)) => true,
            (Pattern::Register, _) => operand.is_register(),
            (Pattern::Number(range), Value::Number(number)) => range.contains(&number),
            (Pattern::Exactly(text), value) => Operand::parse(text).value == value,
            _ => false,
        };
        if operands.len() != self.patterns.len() || !self.patterns.iter().zip(operands).all(fits) {
            return None;
        }
        let replaced = self.replacements.iter().map(|replacement| match *replacement {
            Replacement::Operand(index, bits) => operands[index].narrowed(bits.unwrap_or(0)),
            Replacement::Literal(ref text) => Operand::parse(text),
        });
        let replaced: Vec<_> = replaced.collect();
        let has_number = matches!(replaced[..], [_, Operand { value: Value::Number(_), .. }]);
        (self.opcode != "CONSTANT" || has_number).then_some(replaced)
    }
}
