//! Edits to the input, and other inputs to try a candidate on.

use super::edit::Edit;
use super::values::intricacy;
use crate::Case;
use crate::generator::Choices;
use phizz_oracle::interpreter::Input;

/// How many other inputs each candidate gets.
const VARIANTS: usize = 6;

/// A change to the input.
#[derive(Clone, Copy)]
pub(super) enum Change {
    /// The argument with this index keeps only the bits of this mask.
    Mask(usize, u128),
    /// The argument with this index becomes this small number.
    Set(usize, u128),
    DropChoice(usize),
    DefaultSeed,
}

pub(super) fn weight(input: &Input) -> usize {
    input.arguments.iter().copied().map(intricacy).sum::<usize>()
        + input.choices.len()
        + usize::from(input.seed != 0)
}

pub(super) fn edits(case: &Case) -> Vec<Edit> {
    let Some(input) = case.inputs.first() else { return Vec::new() };
    let of_argument = |index| {
        let small = [0, 1, 2, 3, 5, 7].map(|number| Change::Set(index, number));
        small.into_iter().chain([4, 8, 16, 32, 64].map(|bits| Change::Mask(index, (1 << bits) - 1)))
    };
    let choices = (0..input.choices.len()).rev().map(Change::DropChoice);
    (0..input.arguments.len())
        .flat_map(of_argument)
        .chain(choices)
        .chain([Change::DefaultSeed])
        .map(Edit::Input)
        .collect()
}

impl Change {
    pub(super) fn apply(self, input: &mut Input) -> Option<()> {
        match self {
            Self::Mask(index, mask) => *input.arguments.get_mut(index)? &= mask,
            Self::Set(index, number) => *input.arguments.get_mut(index)? = number,
            Self::DropChoice(index) => {
                _ = (index < input.choices.len()).then(|| input.choices.remove(index))?
            }
            Self::DefaultSeed => input.seed = 0,
        }
        Some(())
    }
}

/// Adds inputs like the first one. Branches read their decisions from the arguments, so deleting
/// one calls for the arguments to be shifted, or drawn again.
pub(super) fn add_variants(case: &mut Case, seed: u64) {
    let Some(first) = case.inputs.first().filter(|first| !first.arguments.is_empty()).cloned()
    else {
        return;
    };
    let mut choices = Choices::seeded(seed, 0);
    let signature = case.function.signature();
    for variant in 0..VARIANTS {
        let mut input = first.clone();
        for (argument, param) in input.arguments.iter_mut().zip(&signature.params) {
            let noise = u128::from(choices.word());
            let new = match variant % 3 {
                0 => *argument >> (noise % 8),
                1 => noise >> (noise % 64),
                _ => noise | u128::from(choices.word()),
            };
            *argument = new & param.ty.width().mask();
        }
        case.inputs.push(input);
    }
}
