//! Looking for an input that the interpreter tells the two functions apart on.

use super::verdict::{Counterexample, Run};
use crate::interpreter::{
    Draw, Image, Input, Interpreter, Job, Observer, Operands, Steering, Trace, fuel_for,
};
use phizz_ir::{Block, Function, Inst, Opcode};
use std::collections::{BTreeSet, VecDeque};

/// How many blocks of a path are kept.
const PATH_LENGTH: usize = 40;
/// How many worlds are tried besides the steered ones, and the fuel that they may use in all.
const WORLDS: u64 = 200;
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
    /// Tries inputs that take the edges of each function, and then random ones.
    pub fn explore(
        &mut self,
        image: &Image<'_>,
        functions: [&Function; 2],
    ) -> Option<Counterexample> {
        let fuel = fuel_for(functions[0].size());
        let random =
            |seeds: std::ops::Range<u64>| seeds.map(|seed| Input { seed, ..Input::default() });
        if let Some(found) =
            random(0..8).find_map(|input| self.replay(image, functions, input, fuel))
        {
            return Some(found);
        }
        let mut inputs = Vec::new();
        for (seed, function) in (0..).zip(functions) {
            self.steering.explore(&mut self.interpreter, image, function, seed, &mut inputs);
        }
        inputs.extend(random(8..WORLDS.min(FUEL / fuel)));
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
        let runs = [0, 1].map(|side| recorders[side].run(functions[side]));
        Some(Counterexample { input, is_abstract, difference, runs })
    }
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

/// Notes the path of a run as far as one of its events.
struct Recorder {
    /// The instruction of that event, and how many of its earlier events are still to come.
    last: Option<Inst>,
    earlier: Option<usize>,
    has_arrived: bool,
    path: VecDeque<Block>,
    omitted: usize,
    saw_opaque: bool,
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
        }
    }

    fn run(&mut self, function: &Function) -> Run {
        if self.omitted == 0 {
            self.path.push_front(function.entry());
        }
        Run { path: std::mem::take(&mut self.path).into(), omitted: self.omitted, inst: self.last }
    }
}

impl Observer for Recorder {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, _: Option<Draw>) {
        if self.has_arrived {
            return;
        }
        self.saw_opaque |= matches!(operands.function().opcode(inst), Opcode::Opaque(_));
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
