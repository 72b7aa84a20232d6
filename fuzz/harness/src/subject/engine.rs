//! Our own back end as a subject.

use super::{Mix, PassError, PlanError, Session, Subject, claims, plans};
use crate::generator::Choices;
use crate::{Exhibit, Kind, Name, Oracle, Plan, Symptom, did_you_mean};
use phizz_codegen::analysis::Analyses;
use phizz_codegen::passes::emit;
use phizz_codegen::{
    Context, Error, Fault, FaultInfo, OPTIONS, OptionError, OptionInfo, Options, PASSES, Pass,
    Schedule, Watcher,
};
use phizz_ir::target::{Target, generic};
use phizz_ir::{Function, Properties, Symbols};
use phizz_oracle::verifier::{Claims, Verifier};
use std::sync::Arc;

/// The most drawings that one pass adds to a page.
const MOST_EXHIBITS: usize = 100;

/// The passes of `phizz-codegen`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Engine;

impl Engine {
    /// Its name as a subject.
    pub const NAME: &str = "phizz";
    /// The option that injects a fault.
    pub const FAULT: &str = "fault";

    /// The faults that this build can inject: none, without the `faults` feature.
    pub fn faults() -> impl Iterator<Item = FaultInfo> {
        Fault::ALL.iter().filter(|_| Fault::ENABLED).map(|fault| fault.info())
    }

    /// The pass called `name`.
    pub fn pass(name: &str) -> Result<&'static Pass, PlanError> {
        let names = || PASSES.iter().map(|pass| pass.name).collect::<Vec<_>>().join(", ");
        Pass::named(name).ok_or_else(|| {
            let hint = did_you_mean(name, PASSES.iter().map(|pass| pass.name));
            PlanError(format!("there is no pass `{name}`{hint}; the passes are {}", names()))
        })
    }

    /// `options`, with those of `plan` on top.
    pub fn options(mut options: Options, plan: &Plan) -> Result<Options, PlanError> {
        for (name, value) in &plan.options {
            options.set(name, value).map_err(|error| {
                PlanError(match error {
                    OptionError::Name(_) => {
                        let hint = did_you_mean(name, OPTIONS.iter().map(|option| option.name));
                        format!("{error}{hint}; `phizz passes` lists them")
                    }
                    _ if name != Self::FAULT => error.to_string(),
                    _ if Fault::ENABLED => {
                        let hint = did_you_mean(value, Self::faults().map(|fault| fault.name));
                        format!(
                            "there is no fault `{value}`{hint}; `phizz faults --list` lists them"
                        )
                    }
                    _ => format!("the fault `{value}` takes a build with `--features faults`"),
                })
            })?;
        }
        Ok(options)
    }

    /// Like [`Subject::draw_plan`], with the passes drawn from `mix`.
    pub fn draw(&self, mix: Mix, wanted: &Plan, choices: &mut Choices<'_>) -> Plan {
        plans::draw(mix, wanted, choices)
    }
}

impl Subject for Engine {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn passes(&self) -> Vec<Name> {
        PASSES.iter().map(|pass| pass.name.into()).collect()
    }

    fn session(&self) -> Box<dyn Session> {
        Box::<EngineSession>::default()
    }

    fn validate(&self, plan: &Plan) -> Result<(), PlanError> {
        plan.passes.iter().try_for_each(|pass| Self::pass(pass).map(drop))?;
        Self::options(Options::default(), plan).map(drop)
    }

    fn draw_plan(&self, wanted: &Plan, choices: &mut Choices<'_>) -> Plan {
        self.draw(Mix::All, wanted, choices)
    }

    fn plans_for_given_code(&self, wanted: &Plan, function: &Function) -> Vec<Plan> {
        plans::for_given_code(wanted, function.properties)
    }

    fn variant(&self, plan: &Plan) -> String {
        let fault = plan.option(Self::FAULT).filter(|&fault| {
            OptionInfo::named(Self::FAULT).is_none_or(|option| fault != option.default)
        });
        fault
            .map_or(Self::NAME.to_owned(), |fault| format!("{} with the fault {fault}", Self::NAME))
    }

    fn replay_flags(&self) -> Option<Vec<String>> {
        Some(Vec::new())
    }

    fn registers(&self, plan: &Plan) -> Option<Arc<Target>> {
        let has = |name: &str| plan.passes.iter().any(|pass| pass == name);
        has("two-address").then(|| if has("isel") { phizz_x64::target() } else { generic() })
    }

    fn is_reproducible(&self) -> bool {
        true
    }
}

#[derive(Default)]
struct EngineSession {
    context: Context,
    /// The passes that have run since the counters were last taken.
    ran: Vec<&'static str>,
    /// The position in the plan of its last `emit`.
    emit_step: Option<usize>,
    /// Whether the function has yet to go through instruction selection when the plan starts.
    selects: bool,
    verifier: Verifier,
    claims: Claims,
    /// Those of each pass so far, if they are wanted.
    exhibits: Option<Vec<Vec<Exhibit>>>,
    inner_stages: Vec<Function>,
}

impl Session for EngineSession {
    fn begin(
        &mut self,
        plan: &Plan,
        _symbols: &mut Arc<Symbols>,
        function: &Function,
    ) -> Result<(), PlanError> {
        let schedule = Schedule::of(function.properties, plans::named(plan))
            .map_err(|error| PlanError(error.to_string()))?;
        if !schedule.passes().iter().map(|pass| pass.name).eq(&plan.passes) {
            Engine.validate(plan)?;
            return Err(PlanError("a pass lacks another that must run before it".to_owned()));
        }
        self.selects = !function.properties.contains(Properties::SELECTED);
        self.emit_step = plan.passes.iter().rposition(|pass| pass == emit::PASS.name);
        let mut options = Engine::options(Options::default(), plan)?;
        if self.exhibits.is_some() {
            options.set("show-stages", "true").expect("it is an option");
        }
        self.context.begin(&options);
        Ok(())
    }

    fn run(
        &mut self,
        pass: &str,
        symbols: &mut Arc<Symbols>,
        function: &mut Function,
    ) -> Result<(), PassError> {
        let pass = Pass::named(pass).expect("the plan is valid");
        if !self.ran.contains(&pass.name) {
            self.ran.push(pass.name);
        }
        self.inner_stages.clear();
        let mut inspector = Inspector {
            symbols,
            stages: &mut self.inner_stages,
            verifier: &mut self.verifier,
            claims: &mut self.claims,
            symptom: None,
            exhibits: self.exhibits.as_mut().map(|all| all.push_mut(Vec::new())),
        };
        let result = self.context.run_watched(pass, symbols, function, &mut inspector);
        if result.is_ok() && inspector.exhibits.is_some() {
            claims::fill(inspector.claims, self.context.analyses(), function);
            inspector.exhibit_intervals(function);
        }
        match (inspector.symptom, result) {
            (Some(symptom), _) => Err(PassError::Broken(symptom)),
            // Unless the user wrote the machine code, one of our passes is at fault.
            (_, Err(Error::Unsupported { what, .. }))
                if self.selects && emit::is_malformed(&what) =>
            {
                let rule = Some("machine-code".into());
                Err(PassError::Broken(Symptom::new(Kind::Verifier, Oracle::Verifier, rule, what.0)))
            }
            (_, result) => result.map_err(|error| PassError::Unsupported(error.to_string())),
        }
    }

    fn machine_code(&self) -> Option<(usize, &phizz_x64::code::Code)> {
        self.emit_step.zip(self.context.code())
    }

    fn take_inner_stages(&mut self) -> Vec<Function> {
        std::mem::take(&mut self.inner_stages)
    }

    fn claims(&self, function: &Function, claims: &mut Claims) {
        claims::fill(claims, self.context.analyses(), function);
    }

    fn collect_exhibits(&mut self) {
        self.exhibits = Some(Vec::new());
    }

    fn take_exhibits(&mut self) -> Vec<Vec<Exhibit>> {
        self.exhibits.take().unwrap_or_default()
    }

    fn take_counters(&mut self, report: &mut dyn FnMut(&'static str, u64)) {
        for (name, count) in self.context.stats().iter() {
            let group = name.split('.').next().unwrap_or_default();
            if self.ran.contains(&group) || Pass::named(group).is_none() {
                report(name, count);
            }
        }
        self.context.stats().clear();
        self.ran.clear();
    }
}

/// Verifies the stages inside a pass, and keeps them and the first broken rule.
struct Inspector<'a> {
    symbols: &'a Symbols,
    stages: &'a mut Vec<Function>,
    verifier: &'a mut Verifier,
    claims: &'a mut Claims,
    symptom: Option<Box<Symptom>>,
    exhibits: Option<&'a mut Vec<Exhibit>>,
}

impl Inspector<'_> {
    /// Keeps the first intervals that the pass claims.
    fn exhibit_intervals(&mut self, function: &Function) {
        if let Some(exhibits) = &mut self.exhibits
            && self.claims.live_intervals.is_some()
            && !exhibits.iter().any(|exhibit| matches!(exhibit, Exhibit::Intervals(_)))
        {
            exhibits.push(Exhibit::Intervals(Box::new((function.clone(), self.claims.clone()))));
        }
    }
}

impl Watcher for Inspector<'_> {
    fn drawing(&mut self, name: std::fmt::Arguments<'_>, dot: &dyn Fn() -> String) {
        if let Some(exhibits) = self.exhibits.as_mut().filter(|kept| kept.len() < MOST_EXHIBITS) {
            exhibits.push(Exhibit::Drawing { name: name.to_string(), dot: dot() });
        }
    }

    fn stage(&mut self, name: &'static str, function: &Function, analyses: &Analyses) {
        claims::fill(self.claims, analyses, function);
        self.exhibit_intervals(function);
        self.stages.push(function.clone());
        if self.symptom.is_none()
            && let Err(mut violation) =
                self.verifier.verify_with_claims(self.symbols, function, self.claims)
        {
            violation.message += &format!(", at the inner stage `{name}`");
            self.symptom = Some(Symptom::violation(violation, function));
        }
    }
}
