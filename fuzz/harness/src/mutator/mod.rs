//! Mutates and crosses over IR, so that real functions and saved cases can seed a fuzzer.
//!
//! A change need not be right: each result is verified, and another is tried if it is malformed.
//! Unlike a generated function, a mutant may loop for ever or have undefined behaviour.

mod changes;
mod splice;

use crate::generator::Choices;
use crate::{Case, reducer};
use phizz_ir::{Block, Function, Opcode, Operand, Properties};
use phizz_oracle::verifier::Verifier;

/// How many changes are tried in search of one that leaves the function well formed.
const ATTEMPTS: usize = 32;
/// How far up a chain of blocks values are looked for.
const MAX_CHAIN: usize = 8;

/// A well-formed case that differs from the well-formed `case` by one change, if one is found.
pub fn mutate(case: &Case, choices: &mut Choices<'_>) -> Option<Case> {
    first_well_formed(case, |mutant| match choices.chance(1, 4) {
        true => reducer::apply_any_edit(mutant, choices),
        false => changes::apply_any(mutant, choices),
    })
}

/// `host` with the body of `donor` inlined at some place. Both must be well formed.
pub fn cross_over(host: &Case, donor: &Case, choices: &mut Choices<'_>) -> Option<Case> {
    first_well_formed(host, |mutant| splice::inline(mutant, donor, choices))
}

/// Whether the mutator knows how to change `function`.
pub fn can_mutate(function: &Function) -> bool {
    function.target.is_none() && function.properties.contains(Properties::SSA)
}

fn first_well_formed(case: &Case, mut change: impl FnMut(&mut Case) -> Option<()>) -> Option<Case> {
    let mut verifier = Verifier::default();
    (0..ATTEMPTS).filter(|_| can_mutate(&case.function)).find_map(|_| {
        let mut mutant = case.clone();
        change(&mut mutant)?;
        reducer::mend(&mut mutant);
        verifier.verify(&mutant.symbols, &mutant.function).ok()?;
        (!mutant.function.same_code(&case.function)).then_some(mutant)
    })
}

fn any_of<T: Copy>(items: impl IntoIterator<Item = T>, choices: &mut Choices<'_>) -> Option<T> {
    let items: Vec<T> = items.into_iter().collect();
    (!items.is_empty()).then(|| choices.pick(&items))
}

/// Registers that are likely to be available at the end of `block`: those that it, the entry and
/// the blocks that must run just before it write or read.
fn values_near(function: &Function, block: Block) -> Vec<Operand> {
    let only_predecessor = |&block: &Block| {
        <[Block; 1]>::try_from(function.predecessors(block)).ok().map(|[only]| only)
    };
    let chain = std::iter::successors(Some(block), only_predecessor).take(MAX_CHAIN);
    let operands = chain
        .chain([function.entry()])
        .flat_map(|block| function.insts(block))
        .flat_map(|inst| match function.opcode(inst) {
            Opcode::Phi | Opcode::Debug(_) => function.defs(inst),
            _ => function.operands(inst),
        });
    operands
        .filter(|operand| !operand.is_undef())
        .filter_map(|operand| operand.vreg())
        .map(Operand::from)
        .collect()
}

/// One of `candidates` that has type `ty`, or now and then a constant.
fn value_of_type(
    function: &mut Function,
    ty: phizz_ir::Type,
    candidates: Vec<Operand>,
    choices: &mut Choices<'_>,
) -> Operand {
    let fitting = candidates.into_iter().filter(|&value| function.type_of(value) == Some(ty));
    match any_of(fitting, choices).filter(|_| !choices.chance(1, 8)) {
        Some(value) => value,
        None if choices.chance(1, 8) => function.constant(phizz_ir::Constant::Undef(ty)),
        None => {
            let magnitude = u128::from(choices.word() >> choices.below(64));
            function.bits(ty, if choices.chance(1, 4) { !magnitude } else { magnitude })
        }
    }
}
