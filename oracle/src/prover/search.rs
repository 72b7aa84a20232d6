//! Looking for an input that the interpreter tells the two functions apart on.

use super::verdict::{Counterexample, Run};
use crate::interpreter::{
    Draw, Image, Input, Interpreter, Job, Observer, Operands, Steering, Trace, Typed, fuel_for,
};
use phizz_ir::{Block, Function, Inst, Opcode, Operand};
use rustc_hash::FxHashSet;
use std::collections::{BTreeSet, VecDeque};

/// How many blocks of a path are kept.
const PATH_LENGTH: usize = 40;
/// How many results of a run are compared.
const VALUES: usize = 100_000;
/// How many worlds are tried besides the steered ones, and the fuel that they may use in all.
const WORLDS: u64 = 200;
const FIRST_WORLDS: u64 = 8;
const FUEL: u64 = 2_000_000;

/// The buffers of a search.
#[derive(Default)]
pub(super) struct Search {
    interpreter: Interpreter,
    steering: Steering,
    traces: [Trace; 2],
    /// How many inputs have been run.
    pub tried: usize,
}

impl Search {
    /// Tries a few random inputs.
    pub fn glance(
        &mut self,
        image: &Image<'_>,
        functions: [&Function; 2],
    ) -> Option<Counterexample> {
        let fuel = fuel_for(functions[0].size());
        worlds(0..FIRST_WORLDS).find_map(|input| self.replay(image, functions, input, fuel))
    }

    /// Tries inputs that take the edges of each function, and then random ones.
    pub fn explore(
        &mut self,
        image: &Image<'_>,
        functions: [&Function; 2],
    ) -> Option<Counterexample> {
        let fuel = fuel_for(functions[0].size());
        let mut inputs = Vec::new();
        for (seed, function) in (0..).zip(functions) {
            self.steering.explore(&mut self.interpreter, image, function, seed, &mut inputs);
        }
        inputs.extend(worlds(FIRST_WORLDS..WORLDS.min(FUEL / fuel)));
        inputs.into_iter().find_map(|input| self.replay(image, functions, input, fuel))
    }

    /// Runs both functions on `input`.
    pub fn replay(
        &mut self,
        image: &Image<'_>,
        functions: [&Function; 2],
        input: Input,
        fuel: u64,
    ) -> Option<Counterexample> {
        self.tried += 1;
        let jobs = functions.map(|function| Job { image, function, input: &input });
        let [source, target] = &mut self.traces;
        self.interpreter.run_source(jobs[0], fuel, source, &mut ());
        let mismatch = self.interpreter.run_target(jobs[1], source, target, &mut ()).err()?;
        let difference = mismatch.describe(image, source, target);

        let mut recorders =
            [&*source, &*target].map(|trace| Recorder::up_to(trace, mismatch.event));
        self.interpreter.run_source(jobs[0], fuel, source, &mut recorders[0]);
        self.interpreter.run_target(jobs[1], source, target, &mut recorders[1]).err()?;
        let is_abstract = recorders.iter().any(|recorder| recorder.saw_opaque);
        let first = first_difference(functions, &recorders);
        let runs = [0, 1].map(|side| Run {
            first_difference: first.map(|it| it[side]),
            ..recorders[side].run(functions[side])
        });
        Some(Counterexample { input, fuel, is_abstract, difference, runs })
    }
}

fn worlds(seeds: std::ops::Range<u64>) -> impl Iterator<Item = Input> {
    seeds.map(|seed| Input { seed, ..Input::default() })
}

/// Whether the two have the same opaque instructions, so that whatever made the second from the
/// first cannot have relied on what they mean.
pub(super) fn have_same_opaques(functions: [&Function; 2]) -> bool {
    let [source, target] = functions.map(|function| {
        let name = |inst| match function.opcode(inst) {
            Opcode::Opaque(opaque) => Some(&*function[opaque].name),
            _ => None,
        };
        function.all_insts().filter_map(name).collect::<BTreeSet<_>>()
    });
    source == target
}

/// The first value that the target computes and the source never does, and its counterpart.
fn first_difference(functions: [&Function; 2], runs: &[Recorder; 2]) -> Option<[(Inst, Typed); 2]> {
    let seen = runs.each_ref().map(|run| {
        run.values
            .iter()
            .map(|it| it.1.datum)
            .map(|it| (it.bits, it.undefined))
            .collect::<FxHashSet<_>>()
    });
    let unique = |side: usize| {
        let (function, other) = (functions[side], &seen[1 - side]);
        runs[side].values.iter().copied().filter(move |&(inst, Typed { datum, .. })| {
            !other.contains(&(datum.bits, datum.undefined)) && function.opcode(inst) != Opcode::Copy
        })
    };
    let kind = |side: usize, inst| match functions[side].opcode(inst) {
        Opcode::Opaque(opaque) => (None, Some(&functions[side][opaque].name)),
        opcode => (Some(opcode), None),
    };
    let wrong = unique(1).next()?;
    let right =
        unique(0).find(|it| kind(0, it.0) == kind(1, wrong.0) && it.1.datum.undefined == 0)?;
    Some([right, wrong])
}

/// Notes the path of a run as far as one of its events.
struct Recorder {
    /// The instruction of that event, and how many of its earlier events are still to come.
    last: Option<Inst>,
    earlier: Option<usize>,
    has_arrived: bool,
    path: VecDeque<Block>,
    omitted: usize,
    saw_opaque: bool,
    /// Each result so far.
    values: Vec<(Inst, Typed)>,
}

impl Recorder {
    fn up_to(trace: &Trace, event: usize) -> Self {
        let inst = trace.events.get(event).map(|event| event.inst);
        let earlier =
            inst.map(|inst| trace.events[..event].iter().filter(|it| it.inst == inst).count());
        let last = inst.or(trace.last_inst);
        Self {
            last,
            earlier,
            has_arrived: false,
            path: VecDeque::new(),
            omitted: 0,
            saw_opaque: false,
            values: Vec::new(),
        }
    }

    fn run(&mut self, function: &Function) -> Run {
        if self.omitted == 0 {
            self.path.push_front(function.entry());
        }
        Run {
            path: std::mem::take(&mut self.path).into(),
            omitted: self.omitted,
            inst: self.last,
            first_difference: None,
        }
    }
}

impl Observer for Recorder {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, _: Option<Draw>) {
        if self.has_arrived {
            return;
        }
        self.saw_opaque |= matches!(operands.function().opcode(inst), Opcode::Opaque(_));
        let function = operands.function();
        let result = |&def: &Operand| {
            Some((inst, Typed { ty: function.type_of(def)?, datum: operands.read(def) }))
        };
        self.values
            .extend(function.defs(inst).iter().filter_map(result).take(VALUES - self.values.len()));
        if let Some(earlier) = self.earlier.filter(|_| self.last == Some(inst)) {
            (self.has_arrived, self.earlier) = (earlier == 0, earlier.checked_sub(1));
        }
    }

    fn edge(&mut self, _: Block, _: Option<Inst>, to: Block, _: &Operands<'_>) {
        if !self.has_arrived {
            self.path.push_back(to);
            if self.path.len() > PATH_LENGTH {
                self.path.pop_front();
                self.omitted += 1 + usize::from(self.omitted == 0);
            }
        }
    }
}
