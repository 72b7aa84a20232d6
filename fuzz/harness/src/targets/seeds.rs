//! The inputs of the target that mutates IR: `.pz` or `.ll` text, one function of which is changed.

use crate::campaign::Workbench;
use crate::generator::{Choices, Generator};
use crate::{Case, CaseFile, Engine, Generated, Given, Plan, Subject, mutator};
use phizz_oracle::verifier::{Verifier, verify_symbols};

/// A mutant may loop for ever, so it gets little fuel.
const FUEL: u64 = 20_000;
/// Of a seed with more functions, the rest are only reached by mutation, which picks one.
const MAX_FUNCTIONS: usize = 4;
const MAX_CHANGES: usize = 4;

/// The well-formed file that `bytes` hold. Its plan is dropped unless our engine can follow it.
fn read(bytes: &[u8]) -> Option<CaseFile> {
    let text = str::from_utf8(bytes).ok()?;
    let mut file = CaseFile::parse(text)
        .or_else(|_| phizz_llvm::read(text).map(|imported| imported.module.into()))
        .ok()?;
    let (module, mut verifier) = (&file.module, Verifier::default());
    module
        .functions
        .iter()
        .try_for_each(|function| verifier.verify(&module.symbols, function))
        .ok()?;
    verify_symbols(module).ok()?;
    // Only the user may ask for a fault, and a saved finding has the one that it was found with.
    file.plan.options.retain(|(option, _)| option != Engine::FAULT);
    if Engine.validate(&file.plan).is_err() {
        file.plan = Plan::default();
    }
    file.fuel = Some(FUEL);
    Some(file)
}

pub(super) fn cases(bytes: &[u8], wanted: &Plan, bench: &mut Workbench) -> Vec<Case> {
    let Some(file) = read(bytes) else { return Vec::new() };
    let count = file.module.functions.len().min(MAX_FUNCTIONS);
    let given = Given { plan: file.plan.overridden_by(wanted), ..Given::new("the input", file) };
    (0..count).flat_map(|number| given.cases(number as u64, &Engine, bench)).collect()
}

fn any_case(bytes: &[u8], choices: &mut Choices<'_>) -> Option<Case> {
    let file = read(bytes)?;
    let functions = &file.module.functions;
    let function = functions.get(choices.below(functions.len().max(1)))?;
    let inputs = file
        .inputs
        .iter()
        .filter(|_| functions.len() == 1)
        .map(|(input, _)| input.clone())
        .collect();
    Some(Case { plan: file.plan.clone(), inputs, ..Case::extract(&file.module.symbols, function) })
}

/// A case file like the one in `bytes`, or a generated one if they hold none.
pub fn mutate_seed(bytes: &[u8], seed: u64) -> String {
    let choices = &mut Choices::seeded(seed, 0);
    let Some(mut case) = any_case(bytes, choices) else {
        let mut cases = Generated::new(seed, 0);
        cases.settings.size = 20;
        // A plan that allocates would bind the function to a target, and those are not mutated.
        cases.plan.passes = vec!["tail-dup".into(), "phi-elim".into()];
        return cases.case(0, &Engine, &mut Generator::default()).print(Engine::NAME, "");
    };
    if choices.chance(1, 4) {
        case.plan = Engine.draw_plan(&Plan::default(), choices);
    }
    for _ in 0..choices.between(1, MAX_CHANGES) {
        case = mutator::mutate(&case, choices).unwrap_or(case);
    }
    case.tidied().print(Engine::NAME, "")
}

/// A case file with a function of `donor` inlined into one of `host`, if that can be done.
pub fn cross_over_seeds(host: &[u8], donor: &[u8], seed: u64) -> Option<String> {
    let choices = &mut Choices::seeded(seed, 0);
    let child =
        mutator::cross_over(&any_case(host, choices)?, &any_case(donor, choices)?, choices)?;
    Some(child.tidied().print(Engine::NAME, ""))
}
