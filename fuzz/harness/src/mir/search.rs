//! Looks for a path on which two functions differ.
//!
//! Each decision reads a word that an input can choose. The search keeps, for each decision, some
//! input that reaches it, and sends that input down whichever way has been taken least.

use super::Licence;
use super::diagnosis::{self, Excuse};
use super::refutation::Refutation;
use phizz_ir::{Function, Inst};
use phizz_llvm::mir::Lowered;
use phizz_oracle::interpreter::{
    Draw, Image, Input, Interpreter, Job, Observer, Operands, Origin, Trace, fuel_for,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

/// How often each way of each decision is aimed at.
const ROUNDS: u32 = 48;
/// How many runs of each round start in a new world.
const FRESH_RUNS: u64 = 4;
/// A search ends after so many differences that the pass could have had a reason for.
const EXCUSES: usize = 64;

/// A search that found nothing.
pub struct Fruitless {
    runs: u64,
    excuses: Vec<Excuse>,
}

impl fmt::Display for Fruitless {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.excuses.first() {
            Some(excuse) => excuse.fmt(f),
            None => write!(f, "no difference on {} runs", self.runs),
        }
    }
}

struct Decision {
    /// In how many runs each way was taken.
    taken: Vec<u32>,
    last_run: u64,
    visits: u32,
    /// One of the inputs that came here, and the word that it read.
    sample: (Rc<Input>, Origin),
}

struct Watcher<'a> {
    decisions: &'a mut BTreeMap<Inst, Decision>,
    random: &'a mut Xoshiro256PlusPlus,
    input: &'a Rc<Input>,
    run: u64,
}

/// How many ways the word that `load` reads is divided among.
fn ways_of(function: &Function, load: Inst) -> Option<usize> {
    Some(function.as_bits(*function.inputs(function.next_inst(load)?).get(1)?)? as usize)
}

impl Observer for Watcher<'_> {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, draw: Option<Draw>) {
        let Some(Draw { origin, word }) = draw else { return };
        let Some(ways) = ways_of(operands.function(), inst) else { return };
        let sample = || (self.input.clone(), origin);
        let new = || Decision { taken: vec![0; ways], last_run: 0, visits: 0, sample: sample() };
        let decision = self.decisions.entry(inst).or_insert_with(new);
        decision.visits += 1;
        if self.random.random_range(0..decision.visits.min(4)) == 0 {
            decision.sample = sample();
        }
        let way = &mut decision.taken[(word % ways as u64) as usize];
        *way +=
            u32::from(std::mem::replace(&mut decision.last_run, self.run) != self.run || *way == 0);
    }
}

#[derive(Default)]
pub struct Search {
    interpreter: Interpreter,
    traces: [Trace; 2],
}

impl Search {
    /// Gives up after `budget` instructions.
    pub fn run(
        &mut self,
        image: &Image<'_>,
        lowered: &[Lowered; 2],
        licence: Licence,
        budget: u64,
    ) -> Result<Refutation, Fruitless> {
        let (mut decisions, mut random) = (BTreeMap::new(), Xoshiro256PlusPlus::seed_from_u64(0));
        let (mut result, mut spent) = (Fruitless { runs: 0, excuses: Vec::new() }, 0);
        let fuel = fuel_for(lowered[0].function.size());
        for round in 0..ROUNDS {
            let (mut fresh, mut cursor) = (0..FRESH_RUNS, None);
            while spent < budget && result.excuses.len() < EXCUSES {
                // An even seed gives random words.
                let new_world =
                    fresh.next().map(|_| Input { seed: 2 * result.runs, ..Input::default() });
                let Some(input) = new_world.or_else(|| aim(&mut decisions, &mut cursor, round))
                else {
                    break;
                };
                result.runs += 1;
                let input = Rc::new(input);
                let [source, target] = lowered.each_ref().map(|it| Job {
                    image,
                    function: &it.function,
                    input: &input,
                });
                let mut watcher = Watcher {
                    decisions: &mut decisions,
                    random: &mut random,
                    input: &input,
                    run: result.runs,
                };
                let [expected, actual] = &mut self.traces;
                self.interpreter.run_source(source, fuel, expected, &mut watcher);
                let verdict = self.interpreter.run_target(target, expected, actual, &mut ());
                spent +=
                    expected.steps.max(actual.steps) + lowered[0].function.vregs().len() as u64 / 8;
                if verdict.is_err() {
                    match diagnosis::explain(
                        &mut self.interpreter,
                        [source, target],
                        fuel,
                        lowered,
                        licence,
                    ) {
                        Ok(refutation) => return Ok(refutation),
                        Err(excuse) => result.excuses.push(excuse),
                    }
                }
            }
        }
        Err(result)
    }
}

/// An input for the next way after `cursor` that has been taken no more than `round` times. It
/// counts as taken from now on, even if the input misses it.
fn aim(
    decisions: &mut BTreeMap<Inst, Decision>,
    cursor: &mut Option<Inst>,
    round: u32,
) -> Option<Input> {
    let is_rare = |&count: &u32| count <= round;
    let start = cursor.or(decisions.keys().next().copied())?;
    let mut order = decisions.range(start..).chain(decisions.range(..start));
    let (&inst, way) =
        order.find_map(|(inst, it)| Some((inst, it.taken.iter().position(is_rare)?)))?;
    *cursor = Some(inst);
    let decision = decisions.get_mut(&inst)?;
    decision.taken[way] += 1;
    let mut input = Input::clone(&decision.sample.0);
    input.choices.push((decision.sample.1, way as u64));
    Some(input)
}
