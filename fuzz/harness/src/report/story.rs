//! A case run again, with every stage kept.

use super::Exhibit;
use super::journal::Journal;
use crate::{Case, Checks, Evidence, Finding, Guard, Kind, Name};
use phizz_ir::{Function, Symbols};
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};
use phizz_oracle::verifier::Verifier;
use std::sync::Arc;

/// The most steps of a run that a page is given.
const MOST_FUEL: u64 = 1_000_000;

/// The function after one pass, or before any.
pub(super) struct Chapter {
    pub pass: Option<Name>,
    pub function: Function,
    /// Its run on the story's input, unless there is none or the function is malformed.
    pub journal: Option<Journal>,
    pub exhibits: Vec<Exhibit>,
}

pub(super) struct Story {
    pub symbols: Arc<Symbols>,
    pub chapters: Vec<Chapter>,
    pub input: Option<Input>,
}

impl Story {
    /// All the passes of `case`, or as many as can take it, on the input that runs longest.
    pub fn of_case(guard: &mut Guard, case: &Case) -> Self {
        let mut story = Self::run_passes(guard, case.clone());
        let (image, mut interpreter) = (Image::new(&case.symbols), Interpreter::default());
        let edges_taken = |input: &&Input| {
            let (job, mut journal) =
                (Job { image: &image, function: &case.function, input }, Journal::default());
            interpreter.run_source(
                job,
                case.fuel.min(MOST_FUEL),
                &mut Trace::default(),
                &mut journal,
            );
            journal.edges.len()
        };
        story.follow(case.inputs.iter().rev().max_by_key(edges_taken));
        story
    }

    /// The passes up to the one at fault, on the input that shows it.
    pub fn of_finding(guard: &mut Guard, Finding { case, failure, .. }: &Finding) -> Self {
        let mut shortened = case.clone();
        let ends = !matches!(failure.identity.kind, Kind::Crash | Kind::Hang);
        shortened.plan.passes.truncate(failure.step + usize::from(ends));
        let mut story = Self::run_passes(guard, shortened);
        // What was recorded stands, even if the subject does something else this time.
        let again = story.chapters.drain(story.chapters.len().min(failure.step + 1)..).next();
        let exhibits = again.map_or(Vec::new(), |again| again.exhibits);
        if let Some(function) = failure.output.clone() {
            let pass = Some(failure.identity.pass.clone());
            story.chapters.push(Chapter { pass, function, journal: None, exhibits });
        }
        if failure.symbols.iter().len() >= story.symbols.iter().len() {
            story.symbols = Arc::clone(&failure.symbols);
        }
        // No run has a bearing on a crash or a broken rule.
        if let Evidence::Behaviour { input, .. } = failure.evidence {
            story.follow(case.inputs.get(input));
        }
        story
    }

    fn run_passes(guard: &mut Guard, case: Case) -> Self {
        let first = Chapter {
            pass: None,
            function: case.function.clone(),
            journal: None,
            exhibits: Vec::new(),
        };
        let mut story =
            Self { symbols: Arc::clone(&case.symbols), chapters: vec![first], input: None };
        let passes = case.plan.passes.clone();
        if passes.is_empty() {
            return story;
        }
        let outcome = guard.run(move |checker| {
            checker.session().collect_exhibits();
            // The verdict is known, and only the stages are wanted.
            _ = checker.check(&Case { inputs: Vec::new(), ..case }, Checks::default());
            (
                checker.stages().to_vec(),
                Arc::clone(checker.symbols()),
                checker.session().take_exhibits(),
            )
        });
        if let Ok((stages, symbols, exhibits)) = outcome {
            story.symbols = symbols;
            let exhibits = exhibits.into_iter().chain(std::iter::repeat_with(Vec::new));
            for ((pass, function), exhibits) in passes.into_iter().zip(stages).zip(exhibits) {
                story.chapters.push(Chapter {
                    pass: Some(pass),
                    function,
                    journal: None,
                    exhibits,
                });
            }
        }
        story
    }

    /// Runs every well-formed stage on `input`.
    fn follow(&mut self, input: Option<&Input>) {
        let Some(input) = input else { return };
        let (image, mut interpreter, mut verifier) =
            (Image::new(&self.symbols), Interpreter::default(), Verifier::default());
        for Chapter { function, journal, .. } in &mut self.chapters {
            if verifier.verify(&self.symbols, function).is_ok() {
                let job = Job { image: &image, function, input };
                interpreter.run_source(
                    job,
                    MOST_FUEL,
                    &mut Trace::default(),
                    journal.insert(Journal::default()),
                );
            }
        }
        self.input = Some(input.clone());
    }
}
