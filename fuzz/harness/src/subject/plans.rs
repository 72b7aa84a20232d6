//! Draws plans for our engine from its own tables, so that a new pass or option is fuzzed as soon
//! as it has a row.

use crate::generator::Choices;
use crate::{Name, Plan};
use phizz_codegen::{Level, OPTIONS, PASSES, Pass, Schedule};
use phizz_ir::Properties;
use smallvec::SmallVec;
use std::sync::LazyLock;

const MAX_DRAWN_PASSES: usize = 5;

/// The passes that take generated code as it is. They see its PHIs at their hardest, and a plan of
/// them costs a fraction of one that selects instructions.
static DIRECT_PASSES: LazyLock<Vec<&Pass>> = LazyLock::new(|| {
    let is_direct =
        |&pass: &&'static Pass| Schedule::remaining(Properties::SSA, [pass]).passes().len() == 1;
    PASSES.iter().copied().filter(is_direct).collect()
});

/// Where the passes of a generated case come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mix {
    /// The pipeline of a level, at times with passes that may stand in or be added.
    Pipeline,
    /// One pass, after those that it needs.
    OnePass,
    /// A few passes in any order that can run, each after those that it needs.
    AnyOrder,
    /// Any of the others.
    All,
}

pub(super) fn draw(mix: Mix, wanted: &Plan, choices: &mut Choices<'_>) -> Plan {
    if !wanted.passes.is_empty() {
        let plan = complete(wanted, Properties::SSA);
        let passes: SmallVec<[_; 16]> = named(&plan).collect();
        return Plan { options: draw_options(&passes, None, wanted, choices), ..plan };
    }
    let (schedule, level) = match mix {
        Mix::All => {
            return draw(
                choices.weighted(&[(2, Mix::OnePass), (8, Mix::AnyOrder), (4, Mix::Pipeline)]),
                wanted,
                choices,
            );
        }
        Mix::OnePass => (Schedule::remaining(Properties::SSA, [choices.pick(PASSES)]), None),
        Mix::AnyOrder => (any_order(choices), None),
        Mix::Pipeline => {
            let level = choices.weighted(&[(2, Level::O2), (1, Level::O0)]);
            (pipeline(level, choices), Some(level))
        }
    };
    Plan {
        passes: names(&schedule),
        options: draw_options(schedule.passes(), level, wanted, choices),
    }
}

/// Both pipelines, and then the passes that are in neither, with every analysis kept up to date.
pub(super) fn for_given_code(wanted: &Plan, properties: Properties) -> Vec<Plan> {
    if !wanted.passes.is_empty() {
        return vec![complete(wanted, properties)];
    }
    let plan = |passes: &mut dyn Iterator<Item = &'static Pass>, options| {
        Plan { passes: names(&Schedule::remaining(properties, passes)), options }
            .overridden_by(wanted)
    };
    let mut others =
        PASSES.iter().copied().filter(|pass| !is_in(Level::O2, pass) && !is_in(Level::O0, pass));
    vec![
        plan(&mut Level::O2.passes(), settings(Level::O2).collect()),
        plan(&mut Level::O0.passes(), settings(Level::O0).collect()),
        plan(&mut others, vec![("analyses".into(), "all".into())]),
    ]
}

/// `wanted` with the passes that its own need. One that cannot run is left for the session to refuse.
fn complete(wanted: &Plan, properties: Properties) -> Plan {
    let passes = Schedule::of(properties, named(wanted))
        .map_or_else(|_| wanted.passes.clone(), |schedule| names(&schedule));
    Plan { passes, options: wanted.options.clone() }
}

pub(super) fn named(plan: &Plan) -> impl Iterator<Item = &'static Pass> {
    plan.passes.iter().filter_map(|name| Pass::named(name))
}

fn names(schedule: &Schedule) -> Vec<Name> {
    schedule.passes().iter().map(|pass| pass.name.into()).collect()
}

fn settings(level: Level) -> impl Iterator<Item = (Name, Name)> {
    level.settings().map(|(name, value)| (name.into(), value.into()))
}

fn is_in(level: Level, pass: &Pass) -> bool {
    level.passes().any(|member| member.name == pass.name)
}

fn any_order(choices: &mut Choices<'_>) -> Schedule {
    let pool = if choices.chance(1, 4) { PASSES } else { &DIRECT_PASSES[..] };
    let mut picks: SmallVec<[usize; MAX_DRAWN_PASSES]> =
        (0..choices.between(2, MAX_DRAWN_PASSES)).map(|_| choices.below(pool.len())).collect();
    // Left as they fall, a late pass would mostly come first and rule out the others.
    if choices.chance(1, 2) {
        picks.sort_unstable();
    }
    Schedule::remaining(Properties::SSA, picks.into_iter().map(|pick| pool[pick]))
}

/// The passes of `level`, and some of those that are in no pipeline.
fn pipeline(level: Level, choices: &mut Choices<'_>) -> Schedule {
    let mut passes: SmallVec<[&'static Pass; 16]> = level.passes().collect();
    let (usual, place) = (Level::O2.passes().collect::<SmallVec<[_; 16]>>(), |pass: &Pass| {
        PASSES.iter().position(|other| other.name == pass.name)
    });
    for &extra in PASSES
        .iter()
        .filter(|extra| usual.iter().all(|pass| pass.name != extra.name) && choices.chance(1, 3))
    {
        match passes.iter().position(|pass| extra.can_replace(pass)) {
            Some(index) => passes[index] = extra,
            None => passes
                .insert(passes.iter().take_while(|pass| place(pass) < place(extra)).count(), extra),
        }
    }
    Schedule::remaining(Properties::SSA, passes)
}

/// Values for the options of `passes` that neither the level nor the user has set.
fn draw_options(
    passes: &[&Pass],
    level: Option<Level>,
    wanted: &Plan,
    choices: &mut Choices<'_>,
) -> Vec<(Name, Name)> {
    let mut options: Vec<_> =
        level.into_iter().flat_map(settings).chain(wanted.options.iter().cloned()).collect();
    // What users get by default must be tried often, however many options there are.
    if choices.chance(7, 8) {
        for option in OPTIONS.iter().filter(|option| !option.samples.is_empty()) {
            let matters = option.passes.is_empty()
                || passes.iter().any(|pass| option.passes.contains(&pass.name));
            if matters
                && let value = choices.pick(option.samples)
                && value != option.default
                && options.iter().all(|(name, _)| name != option.name)
            {
                options.push((option.name.into(), value.into()));
            }
        }
    }
    options
}
