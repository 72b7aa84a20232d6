//! The prover on trial: nothing that the interpreter tells apart may be proved, and every
//! counterexample must show a difference when it is run.

use super::Proofs;
use super::corruption::corrupt;
use crate::generator::Choices;
use crate::{Case, CheckError, Checker, Checks, Oracle, Subject, print_input};
use phizz_ir::Function;
use phizz_ir::text::print_function;
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace, fuel_for};
use phizz_oracle::prover::{Prover, Verdict};
use phizz_oracle::verifier::Verifier;
use std::sync::Arc;

/// How many changes are tried in search of one that leaves a function well formed.
const ATTEMPTS: usize = 16;
/// How many random inputs a proved pair is run on, besides those of its case.
const WORLDS: u64 = 6;
/// The whole search for a counterexample costs many proofs, so one pair in this many may have it.
const SEARCH_PERIOD: u64 = 16;

/// How the pairs so far came out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TrialTally {
    /// The pairs that were proved, and that the interpreter did not tell apart.
    pub proved: u64,
    /// The pairs whose counterexample was run again.
    pub refuted: u64,
    /// The others.
    pub unknown: u64,
    /// The cases in which the interpreter saw a pass go wrong, before anything was corrupted.
    pub miscompiles: u64,
}

impl TrialTally {
    /// All the pairs.
    pub fn pairs(&self) -> u64 {
        self.proved + self.refuted + self.unknown
    }
}

/// A verdict that the interpreter contradicts.
#[derive(Debug, thiserror::Error)]
#[error("{message}\n{listing}")]
pub struct Unsound {
    /// What is wrong with it.
    pub message: String,
    /// The two functions.
    pub listing: String,
}

/// Makes pairs out of what passes give, and checks the verdict on each.
pub struct Trials {
    /// How the pairs came out.
    pub tally: TrialTally,
    checker: Checker,
    verifier: Verifier,
    prover: Prover,
    interpreter: Interpreter,
    traces: [Trace; 2],
}

impl Trials {
    /// Trials on what the passes of `subject` give.
    pub fn new(subject: Arc<dyn Subject>) -> Self {
        let (tally, verifier, prover, interpreter, traces) = Default::default();
        Self { tally, checker: Checker::new(subject), verifier, prover, interpreter, traces }
    }

    /// Sets the prover up.
    pub fn configure(&mut self, proofs: &Proofs) {
        proofs.configure(&mut self.prover);
    }

    /// Tries each pass of `case` as it is, whether or not it is right, and then up to `mutants`
    /// pairs of its stages in which one side or both are corrupted.
    pub fn run(
        &mut self,
        case: &Case,
        mutants: usize,
        choices: &mut Choices<'_>,
    ) -> Result<(), Unsound> {
        // A stage that behaves wrongly is still well formed, and just what is wanted here.
        if let Err(CheckError::Failed(failure)) = self.checker.check(case, Checks::default()) {
            self.tally.miscompiles += u64::from(failure.oracle == Oracle::Interpreter);
        }
        let stages: Vec<Function> =
            [&case.function].into_iter().chain(self.checker.stages()).cloned().collect();
        let symbols = Arc::clone(self.checker.symbols());
        let image = Image::new(&symbols);
        for pair in stages.windows(2).filter(|pair| pair[0] != pair[1]) {
            self.judge(&image, &case.inputs, case.fuel, [&pair[0], &pair[1]])?;
        }
        for _ in 0..mutants {
            let first = choices.below(stages.len());
            let second = (first + choices.below(2)).min(stages.len() - 1);
            let mut pair = [stages[first].clone(), stages[second].clone()];
            let mut is_changed = false;
            for _ in 0..choices.pick(&[1, 1, 1, 2, 3]) {
                let side = choices.below(2);
                let Some(mutant) = self.mutant(&image, &pair[side], choices) else { continue };
                // Undefined bits in both are harder than in one.
                if first == second && !is_changed && choices.chance(1, 3) {
                    pair[1 - side] = mutant.clone();
                }
                (pair[side], is_changed) = (mutant, true);
            }
            if is_changed && pair[0] != pair[1] {
                // A mutant need not end.
                self.judge(&image, &case.inputs, 4 * fuel_for(pair[0].size()), pair.each_ref())?;
            }
        }
        Ok(())
    }

    fn mutant(
        &mut self,
        image: &Image<'_>,
        function: &Function,
        choices: &mut Choices<'_>,
    ) -> Option<Function> {
        (0..ATTEMPTS).find_map(|_| {
            let mut mutant = function.clone();
            corrupt(&mut mutant, choices)?;
            (self.verifier.verify(image.symbols, &mutant).is_ok() && !mutant.same_code(function))
                .then_some(mutant)
        })
    }

    fn judge(
        &mut self,
        image: &Image<'_>,
        inputs: &[Input],
        fuel: u64,
        pair: [&Function; 2],
    ) -> Result<(), Unsound> {
        self.prover.is_hasty = !self.tally.pairs().is_multiple_of(SEARCH_PERIOD);
        let message = match self.prover.prove(image, pair[0], pair[1]) {
            Verdict::Proved => {
                self.tally.proved += 1;
                let random: Vec<Input> =
                    (0..WORLDS).map(|seed| Input { seed, ..Input::default() }).collect();

                let telling = inputs
                    .iter()
                    .chain(&random)
                    .find(|input| self.differ(image, pair, input, fuel));
                telling
                    .map(|input| format!("it is proved, but differs on `{}`", print_input(input)))
            }
            Verdict::Refuted(found) => {
                self.tally.refuted += 1;
                (!self.differ(image, pair, &found.input, found.fuel)).then(|| {
                    format!("it is refuted, but does not differ on `{}`", print_input(&found.input))
                })
            }
            Verdict::Unknown(_) => {
                self.tally.unknown += 1;
                None
            }
        };
        let listing = || pair.map(|function| print_function(image.symbols, function)).join("\n");
        message.map_or(Ok(()), |message| Err(Unsound { message, listing: listing() }))
    }

    fn differ(
        &mut self,
        image: &Image<'_>,
        pair: [&Function; 2],
        input: &Input,
        fuel: u64,
    ) -> bool {
        let [source, target] = pair.map(|function| Job { image, function, input });
        let [expected, actual] = &mut self.traces;
        self.interpreter.run_source(source, fuel, expected, &mut ());
        self.interpreter.run_target(target, expected, actual, &mut ()).is_err()
    }
}
