//! Finds inputs that take many edges of a function that came with none.
//!
//! While a run goes on, each value remembers one invented word that it was computed from. At a
//! branch with an edge that no run has taken, that word is changed by as much as the compared
//! value was off, and the run is tried again. A guess that fails only costs a run.

mod watcher;

use super::world::mix;
use super::{Coverage, Draw, Ending, Image, Input, Interpreter, Job, Operands, Origin, Trace};
use phizz_ir::{Block, EntityRef, Function, Inst, Opcode, Operand, Width};
use rustc_hash::FxHashMap;
use watcher::Watcher;

/// How many guesses are made for each edge.
const GUESSES_PER_EDGE: u32 = 8;
/// The worlds that the search starts from. The last has random bits, and the others small numbers.
const WORLDS: [u64; 4] = [1, 3, 5, 0];
/// The search starts over, up to so many times in all, until this share of the blocks has run.
const ROUNDS: u64 = 6;
const ENOUGH_PERCENT: usize = 75;
/// How many of the latest inputs it goes on from when it starts over.
const RESUMED_INPUTS: usize = 16;
/// The whole search may use this much fuel for each instruction, which keeps it linear.
const SEARCH_FUEL_PER_INSTRUCTION: u64 = 4000;

/// The fuel for one run of a function that has `size` instructions and need not end.
pub fn fuel_for(size: usize) -> u64 {
    1000 + 2 * size as u64
}

/// The bits of an invented word that a value came from.
#[derive(Clone, Copy)]
struct Lead {
    draw: Draw,
    shift: u32,
    width: Width,
    /// Set once the value has been compared: what it was, and what it was compared with.
    compared: Option<(u64, u64)>,
    /// The constant that it was last masked with.
    mask: Option<u64>,
}

impl Lead {
    fn new(draw: Draw, shift: u32, width: Width) -> Self {
        Self { draw, shift, width, compared: None, mask: None }
    }

    fn field(&self) -> u64 {
        self.draw.word >> self.shift & self.width.mask() as u64
    }

    /// The choice that gives the field this value.
    fn choose(&self, field: u64) -> (Origin, u64) {
        let mask = (self.width.mask() as u64) << self.shift;
        (self.draw.origin, self.draw.word & !mask | field << self.shift & mask)
    }

    /// A field that may turn `have` into `want`. Later guesses are wilder.
    fn aim(&self, have: u64, want: u64, guess: u32, noise: u64) -> u64 {
        let field = self.field();
        match (self.mask, guess % 4) {
            (Some(mask), 0) if have == want => field ^ mask,
            (Some(mask), 0) => field & !mask | want & mask,
            (_, 0 | 1) => field.wrapping_add(want.wrapping_sub(have)),
            (_, 2) if guess < 4 => field ^ have ^ want,
            (_, 2) => noise % 16,
            _ => [0, u64::MAX, !field, noise][noise as usize >> 8 & 3],
        }
    }
}

/// A reusable search for inputs.
#[derive(Default)]
pub struct Steering {
    /// The edges that the inputs found so far take.
    pub coverage: Coverage,
    registers: Vec<Option<Lead>>,
    /// The lead of what was last stored at each address.
    memory: FxHashMap<u64, Option<Lead>>,
    phi_leads: Vec<Option<Lead>>,
    /// How many guesses each instruction has had, and the run that it last had one in.
    guesses: Vec<(u32, u32)>,
    run: u32,
    noise: u64,
    /// The fuel that is left for the search.
    budget: u64,
    /// What the current run suggests trying.
    suggestions: Vec<Suggestion>,
}

struct Suggestion {
    choice: (Origin, u64),
    /// The block to leave, and the edge if it is known.
    from: Block,
    to: Option<Block>,
}

impl Steering {
    /// Adds inputs to `inputs`, each of which takes an edge that none before it did.
    pub fn explore(
        &mut self,
        interpreter: &mut Interpreter,
        image: &Image<'_>,
        function: &Function,
        seed: u64,
        inputs: &mut Vec<Input>,
    ) {
        self.coverage.reset(function);
        self.registers.clear();
        self.registers.resize(function.vregs().len(), None);
        (self.run, self.noise) = (0, seed);
        self.budget = SEARCH_FUEL_PER_INSTRUCTION * (function.size() as u64 + 10);
        let (given, blocks) = (inputs.len(), function.blocks().count());
        let world = |round: u64, world: u64| Input {
            seed: (seed ^ round << 40) << 3 | world,
            ..Input::default()
        };
        inputs.extend(WORLDS.map(|number| world(0, number)));
        self.search(interpreter, image, function, inputs[given..].to_vec(), inputs);

        // A few unlucky guesses at one branch can shut off most of a function.
        for round in 1..ROUNDS {
            if self.coverage.blocks() * 100 >= blocks * ENOUGH_PERCENT {
                break;
            }
            let found = inputs[given..].iter().rev().take(RESUMED_INPUTS).cloned();
            let starts = found.chain(WORLDS.map(|number| world(round, number))).collect();
            self.search(interpreter, image, function, starts, inputs);
        }
    }

    /// Goes on from each of `starts`, with a fresh allowance of guesses for every branch.
    fn search(
        &mut self,
        interpreter: &mut Interpreter,
        image: &Image<'_>,
        function: &Function,
        starts: Vec<Input>,
        inputs: &mut Vec<Input>,
    ) {
        self.guesses.clear();
        self.guesses.resize(function.inst_bound(), (0, 0));
        let (size, mut trace) = (function.size(), Trace::default());
        // Each input still to run, with the edge that it is meant for.
        let mut pending: Vec<(Input, Option<Suggestion>)> =
            starts.into_iter().rev().map(|input| (input, None)).collect();
        while let Some((input, purpose)) = pending.pop().filter(|_| self.budget > 0) {
            if purpose
                .as_ref()
                .is_some_and(|purpose| !self.is_open(function, purpose.from, purpose.to))
            {
                continue;
            }
            let before = self.coverage.edges();
            self.run += 1;
            self.memory.clear();
            let mut watcher = Watcher { steering: self, input: &input };
            interpreter.run_source(
                Job { image, function, input: &input },
                fuel_for(size),
                &mut trace,
                &mut watcher,
            );
            if let (Ending::Undefined(_), Some(inst)) = (trace.ending, trace.last_inst) {
                self.avoid_undefined_behaviour(function, inst);
            }
            self.budget = self.budget.saturating_sub(
                trace.steps + 20 * self.suggestions.len() as u64 + input.choices.len() as u64,
            );
            // The latest branch is tried first, so that the search goes deep.
            pending.extend(self.suggestions.drain(..).map(|suggestion| {
                let mut next = input.clone();
                next.choices.retain(|&(origin, _)| origin != suggestion.choice.0);
                next.choices.push(suggestion.choice);
                (next, Some(suggestion))
            }));
            if self.coverage.edges() > before && (purpose.is_some() || !inputs.contains(&input)) {
                inputs.push(input);
            }
        }
    }

    /// Whether the edge, or else some edge of `from`, has not been taken yet.
    fn is_open(&self, function: &Function, from: Block, to: Option<Block>) -> bool {
        let successors = function.successors(from);
        let open = |to: &Block| !self.coverage.has_edge(function, from, *to);
        to.as_ref().map_or_else(|| successors.is_empty() || successors.iter().any(open), open)
    }

    fn next_noise(&mut self) -> u64 {
        self.noise = mix(self.noise, 1);
        self.noise
    }

    fn lead(&self, operand: Operand) -> Option<Lead> {
        self.registers[operand.vreg()?.index()]
    }

    /// The lead of one of the `inputs` that have one, with its index.
    fn some_lead(&mut self, inputs: &[Operand]) -> Option<(usize, Lead)> {
        let start = self.next_noise() as usize % inputs.len().max(1);
        (start..inputs.len())
            .chain(0..start)
            .find_map(|index| Some((index, self.lead(inputs[index])?)))
    }

    /// The number of the next guess at `inst`, unless it has had enough, in all or in this run.
    fn next_guess(&mut self, inst: Inst) -> Option<u32> {
        let (count, run) = &mut self.guesses[inst.index()];
        (*count < GUESSES_PER_EDGE && *run != self.run).then(|| {
            (*count, *run) = (*count + 1, self.run);
            *count - 1
        })
    }

    /// Small numbers tend to be in bounds and to divide.
    fn avoid_undefined_behaviour(&mut self, function: &Function, inst: Inst) {
        if let Some((_, lead)) = self.some_lead(function.inputs(inst))
            && let Some(guess) = self.next_guess(inst)
        {
            let choice = lead.choose(u64::from(guess / 2) ^ 1);
            self.suggestions.push(Suggestion { choice, from: function.block_of(inst), to: None });
        }
    }

    /// Suggests ways down the edges of `inst` that are still open.
    fn consider_branch(&mut self, inst: Inst, operands: &Operands<'_>) {
        let function = operands.function();
        let (from, inputs) = (function.block_of(inst), function.inputs(inst));
        let (count, run) = self.guesses[inst.index()];
        if count >= GUESSES_PER_EDGE || run == self.run || !self.is_open(function, from, None) {
            return;
        }
        let Some((index, lead)) = self.some_lead(&inputs[..inputs.len().min(3)]) else { return };
        let Some(guess) = self.next_guess(inst) else { return };
        let (value, noise) = (operands.read(inputs[index]).bits as u64, self.next_noise());
        let mut suggest =
            |field, to| self.suggestions.push(Suggestion { choice: lead.choose(field), from, to });
        match function.opcode(inst) {
            Opcode::Switch => {
                let cases = inputs[2..]
                    .as_chunks::<2>()
                    .0
                    .iter()
                    .map(|case| (function.as_bits(case[0]).unwrap_or(0) as u64, case[1]));
                for (want, to) in cases.chain([(noise, inputs[1])]) {
                    suggest(lead.aim(value, want, guess, noise), to.block());
                }
            }
            // The value is an index, or an entry of a table that the field indexes.
            Opcode::JumpTable | Opcode::IndirectJump => {
                let count = inputs.len() as u64 - 1;
                (0..count).for_each(|index| suggest(index + count * u64::from(guess % 2), None));
            }
            _ => {
                let (have, want) = lead.compared.unwrap_or((value, value ^ 1));
                suggest(lead.aim(have, want, guess, noise), None);
            }
        }
    }
}
