//! Where a campaign's cases come from: the generator, or a module that the user gave.

use crate::generator::{self, Choices, Generator, Settings};
use crate::{Case, CaseFile, Plan, Subject};
use phizz_ir::Module;
use phizz_oracle::interpreter::{Image, Input, Interpreter, Steering, fuel_for};
use std::sync::Arc;

/// The metamorphic checks cost several times the others, so one generated case in this many gets
/// them. It is prime, so that every shard gets its share.
const METAMORPHIC_PERIOD: u64 = 61;
/// A batch holds about this many instructions: enough to make the hand-over free.
const BATCH_INSTRUCTIONS: usize = 10_000;

/// The scratch space that a thread makes cases with.
#[derive(Default)]
pub(crate) struct Workbench {
    pub(crate) generator: Generator,
    steering: Steering,
    interpreter: Interpreter,
}

impl Workbench {
    /// Lets the next generated case use the memory of this one.
    pub(super) fn recycle(&mut self, case: Case) {
        let module = Module { functions: vec![case.function], ..Module::default() };
        self.generator.recycle(generator::Generated { module, inputs: case.inputs });
    }
}

/// One function to check.
pub(super) struct Assignment {
    pub(super) case: Case,
    /// The plans to check it under after the case's own.
    pub(super) other_plans: Vec<Plan>,
    /// Whether it gets the metamorphic checks.
    pub(super) metamorphic: bool,
}

/// A numbered sequence of cases.
pub(super) trait Cases: Send + Sync {
    /// The number of the case at `position`, unless the sequence has ended.
    fn number(&self, position: u64) -> Option<u64>;
    /// How many to hand to a thread at once.
    fn batch_size(&self) -> u64;
    fn make(&self, number: u64, subject: &dyn Subject, bench: &mut Workbench) -> Assignment;
    /// Where a case came from, in words.
    fn origin(&self, number: u64) -> String;
    /// The name of the case's function, if the user gave it and it was not generated.
    fn given_name(&self, number: u64) -> Option<&str>;
}

/// A share of a campaign's cases: those whose number leaves the remainder `index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// Every case.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Share `index` of `count`. Shares may be counted from 0 or from 1: share `count` is share 0.
    pub fn new(index: u64, count: u64) -> Option<Self> {
        (count > 0 && index <= count).then(|| Self { index: index % count, count })
    }

    /// Whether it holds the case with this number.
    pub fn contains(self, number: u64) -> bool {
        number % self.count == self.index
    }

    /// How many of the first `cases` it holds.
    pub fn share_of(self, cases: u64) -> u64 {
        cases.saturating_sub(self.index).div_ceil(self.count)
    }

    fn number(self, position: u64, cases: u64) -> Option<u64> {
        position.checked_mul(self.count)?.checked_add(self.index).filter(|&number| number < cases)
    }
}

/// Generated cases.
#[derive(Clone, Debug)]
pub struct Generated {
    /// Decides every case.
    pub seed: u64,
    /// How many there are, over all shards.
    pub count: u64,
    /// Which of them to check.
    pub shard: Shard,
    /// Their size, and the features that they may use.
    pub settings: Settings,
    /// The passes and options that are fixed. The subject draws the rest for each case.
    pub plan: Plan,
}

impl Generated {
    /// The first `count` cases of `seed`, with default settings.
    pub fn new(seed: u64, count: u64) -> Self {
        Self {
            seed,
            count,
            shard: Shard::WHOLE,
            settings: Settings::default(),
            plan: Plan::default(),
        }
    }

    /// The case with this number.
    pub fn case(&self, number: u64, subject: &dyn Subject, generator: &mut Generator) -> Case {
        self.case_from(&mut Choices::seeded(self.seed, number), subject, generator)
    }

    /// The case that `choices` describe.
    pub fn case_from(
        &self,
        choices: &mut Choices<'_>,
        subject: &dyn Subject,
        generator: &mut Generator,
    ) -> Case {
        // The plan has a stream of its own, so that fixing a pass leaves the function as it is.
        let plan = subject.draw_plan(&self.plan, &mut Choices::seeded(choices.word(), 0));
        self.case_for(plan, choices, subject, generator)
    }

    /// The function that `choices` describe, under a complete `plan`.
    pub(crate) fn case_for(
        &self,
        plan: Plan,
        choices: &mut Choices<'_>,
        subject: &dyn Subject,
        generator: &mut Generator,
    ) -> Case {
        let settings = Settings {
            features: self.settings.features & subject.features(&plan),
            ..self.settings
        };
        let generator::Generated { module: Module { symbols, mut functions }, inputs } =
            generator.generate(choices, &settings);
        let mut function = functions.pop().expect("a generated module has a function");
        if let Some(target) = subject.registers(&plan) {
            generator::constrain(&mut function, &target, settings.features, choices);
        }
        Case { symbols: Arc::new(symbols), function, plan, inputs, fuel: Case::AMPLE_FUEL }
    }
}

impl Cases for Generated {
    fn number(&self, position: u64) -> Option<u64> {
        self.shard.number(position, self.count)
    }

    fn batch_size(&self) -> u64 {
        BATCH_INSTRUCTIONS.div_ceil(self.settings.size.max(20)) as u64
    }

    fn make(&self, number: u64, subject: &dyn Subject, bench: &mut Workbench) -> Assignment {
        let metamorphic = number.is_multiple_of(METAMORPHIC_PERIOD);
        Assignment {
            case: self.case(number, subject, &mut bench.generator),
            other_plans: Vec::new(),
            metamorphic,
        }
    }

    fn origin(&self, number: u64) -> String {
        format!("case {number} of seed {}", self.seed)
    }

    fn given_name(&self, _: u64) -> Option<&str> {
        None
    }
}

/// The functions of a file. Inputs are found for each, on top of any that the file gives.
#[derive(Clone, Debug)]
pub struct Given {
    /// The file, whose functions must be well formed.
    pub file: Arc<CaseFile>,
    /// What to call it.
    pub name: String,
    /// Decides the invented values.
    pub seed: u64,
    /// Which of its functions to check.
    pub shard: Shard,
    /// The passes and options. The subject chooses passes if there are none.
    pub plan: Plan,
}

impl Given {
    /// All of `file`, under its own plan.
    pub fn new(name: impl Into<String>, file: impl Into<Arc<CaseFile>>) -> Self {
        let file = file.into();
        Self { plan: file.plan.clone(), file, name: name.into(), seed: 0, shard: Shard::WHOLE }
    }

    /// The function with this number, under each of its plans.
    pub(crate) fn cases(
        &self,
        number: u64,
        subject: &dyn Subject,
        bench: &mut Workbench,
    ) -> Vec<Case> {
        let Assignment { case, other_plans, .. } = self.make(number, subject, bench);
        let plans = std::iter::once(case.plan.clone()).chain(other_plans);
        plans.map(|plan| Case { plan, ..case.clone() }).collect()
    }
}

impl Cases for Given {
    fn number(&self, position: u64) -> Option<u64> {
        self.shard.number(position, self.file.module.functions.len() as u64)
    }

    fn batch_size(&self) -> u64 {
        4
    }

    fn make(&self, number: u64, subject: &dyn Subject, bench: &mut Workbench) -> Assignment {
        let file = &*self.file;
        let function = &file.module.functions[number as usize];
        let given: Vec<Input> = match !file.inputs.is_empty()
            && file.entry().is_some_and(|entry| entry.symbol == function.symbol)
        {
            true => file.inputs.iter().map(|(input, _)| input.clone()).collect(),
            false => Vec::new(),
        };
        let mut case = Case::extract(&file.module.symbols, function);
        case.fuel = fuel_for(function.size());
        if !given.is_empty() {
            // A saved finding may hang on the very numbers that its handles have.
            (case.symbols, case.function) =
                (Arc::new(file.module.symbols.clone()), function.clone());
            (case.inputs, case.fuel) = (given, file.fuel.unwrap_or(Case::AMPLE_FUEL));
        }
        bench.steering.explore(
            &mut bench.interpreter,
            &Image::new(&case.symbols),
            &case.function,
            self.seed,
            &mut case.inputs,
        );

        let mut other_plans = subject.plans_for_given_code(&self.plan, &case.function);
        case.plan = other_plans.remove(0);
        Assignment { case, other_plans, metamorphic: true }
    }

    fn origin(&self, number: u64) -> String {
        format!("@{} in {}", self.given_name(number).unwrap_or_default().escape_debug(), self.name)
    }

    fn given_name(&self, number: u64) -> Option<&str> {
        let module = &self.file.module;
        Some(module.symbols.name(module.functions[number as usize].symbol))
    }
}
