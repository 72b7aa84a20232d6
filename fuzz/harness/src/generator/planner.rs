//! Plans the inputs: walks the skeleton towards edges not yet taken, and writes each decision on
//! the tape where the function will read it.

use super::Choices;
use super::constants;
use super::skeleton::{Form, Node, Skeleton};
use cranelift_entity::EntityRef;
use phizz_ir::Signature;
use phizz_oracle::interpreter::Input;

/// No new run starts once the runs have executed this many times the function's size, for each
/// word of the tape up to `EFFORT_WORDS`. The edges of a big function lie further in.
const EFFORT: usize = 5;
const EFFORT_WORDS: usize = 4;
/// Even straight-line code is run on several sets of data.
const LEAST_RUNS: usize = 2;
/// What starting a run costs, in instructions, besides its arguments.
const START_COST: usize = 2;
/// The most nodes in a cycle that is worth going round again.
const LONGEST_REPEAT: usize = 8;

/// An edge: a node, and one of its codes.
type Edge = (Node, usize);

#[derive(Clone, Copy, Default)]
struct NodeState {
    /// Where the entries of its codes start in `wanted`.
    codes: usize,
    /// Whether a run that gets here makes no more decisions.
    settled: bool,
    /// For a hoisted node, the place in its word that was last read for it.
    reserved: u32,
    /// Its last place in the trail, if the trail agrees.
    visited: usize,
    /// The search that last found it, and by which entry of the queue and code.
    found: u32,
}

/// What the runs have in common.
pub(super) struct Job<'a> {
    pub skeleton: &'a Skeleton,
    /// The tape's words come first.
    pub signature: &'a Signature,
    /// How many instructions each node has.
    pub costs: &'a [usize],
}

#[derive(Default)]
pub(super) struct Planner {
    states: Vec<NodeState>,
    /// How many more times each code should be taken.
    wanted: Vec<u8>,
    /// The sum of `wanted`.
    outstanding: usize,
    /// How many bits of each word the run has read.
    cursors: Vec<u32>,
    /// The edges that the run has taken.
    trail: Vec<Edge>,
    /// The codes that it is to take next, last first.
    route: Vec<usize>,
    /// The nodes that a search has found, each with the entry and the code that led to it.
    queue: Vec<(Node, usize, usize)>,
    searches: u32,
}

impl Planner {
    /// Fills `inputs`, and reuses the memory of those in `spare`.
    pub fn plan(&mut self, job: &Job, seed: u64, inputs: &mut Vec<Input>, spare: &mut Vec<Input>) {
        let mut choices = Choices::seeded(seed, 0);
        self.list_wanted(job.skeleton, &mut choices);
        let params = &job.signature.params;
        let effort = EFFORT * job.skeleton.words.clamp(1, EFFORT_WORDS);
        let budget = effort * job.costs.iter().sum::<usize>();
        let (mut spent, mut progressed) = (0, true);
        while inputs.len() < LEAST_RUNS || self.outstanding > 0 && progressed && spent < budget {
            let mut input = spare.pop().unwrap_or_default();
            input.seed = choices.word();
            input.choices.clear();
            input.arguments.clear();
            input.arguments.resize(job.skeleton.words, 0);
            // Boundary values collapse into each other, which hides a copy of the wrong one.
            let rate = if inputs.is_empty() { 0 } else { 3 };
            input.arguments.extend(params[job.skeleton.words..].iter().map(|param| {
                if choices.chance(rate, 16) {
                    constants::boundary(&mut choices, param.ty)
                } else {
                    constants::arbitrary(&mut choices, param.ty)
                }
            }));
            let before = self.outstanding;
            spent += START_COST + params.len() / 4;
            spent += self.walk(job, &mut choices, &mut input.arguments);
            progressed = self.outstanding < before;
            inputs.push(input);
        }
    }

    /// Wants one code, at random, of each set that share a target.
    fn list_wanted(&mut self, skeleton: &Skeleton, choices: &mut Choices) {
        self.states.clear();
        self.states.resize(skeleton.nodes.len(), NodeState::default());
        self.wanted.clear();
        (self.outstanding, self.searches) = (0, 0);
        for &node in skeleton.flow.order().iter().rev() {
            let (data, codes) = (&skeleton[node], self.wanted.len());
            let settled = data.code_bits() == 0
                && data.targets.iter().all(|target| self.states[target.index()].settled);
            let state = &mut self.states[node.index()];
            (state.codes, state.settled) = (codes, settled);
            let count = data.targets.len();
            self.wanted.resize(codes + count, 0);
            if count < 2 {
                continue;
            }
            self.searches += 1;
            // Data may go the same way twice, so a branch on it is passed more often.
            let times = if data.form == Form::DataBranch { 2 } else { 1 };
            let first = choices.below(count);
            for code in (first..count).chain(0..first) {
                let found = &mut self.states[data.targets[code].index()].found;
                if std::mem::replace(found, self.searches) != self.searches {
                    self.wanted[codes + code] = times;
                    self.outstanding += usize::from(times);
                }
            }
        }
    }

    /// Plans one run, and returns how many instructions it executes.
    fn walk(&mut self, job: &Job, choices: &mut Choices, words: &mut [u128]) -> usize {
        let skeleton = job.skeleton;
        self.cursors.clear();
        self.cursors.resize(skeleton.words, 0);
        self.trail.clear();
        self.route.clear();
        let capacity = job.signature.params[0].ty.bits();
        let (mut node, mut cost, mut searching) = (Skeleton::ENTRY, 0, true);
        loop {
            let data = &skeleton[node];
            cost += job.costs[node.index()];
            if data.targets.is_empty() {
                return cost;
            }
            if self.route.is_empty() && searching && data.targets.len() > 1 {
                searching = self.search(skeleton, node, capacity);
            }
            let mut code = self.route.pop().unwrap_or(0);
            let place = self.read_codes(skeleton, node);
            if code != 0 && data.code_bits() > 0 {
                if place + data.code_bits() <= capacity {
                    words[data.word] |= (code as u128) << place;
                } else {
                    code = 0;
                    self.route.clear();
                }
            }
            node = self.take(skeleton, choices, (node, code));
        }
    }

    /// Moves the cursors as running `node` does. Returns the place of its own code in its word.
    fn read_codes(&mut self, skeleton: &Skeleton, node: Node) -> u32 {
        let mut advance = |node: Node| {
            let cursor = &mut self.cursors[skeleton[node].word];
            std::mem::replace(cursor, *cursor + skeleton[node].code_bits())
        };
        let reserved = self.states[node.index()].reserved;
        for successor in skeleton.hoisted_into(node) {
            self.states[successor.index()].reserved = advance(successor);
        }
        let data = &skeleton[node];
        if data.hoisted || data.code_bits() == 0 { reserved } else { advance(node) }
    }

    /// Records that the run takes `edge`, and returns its target.
    fn take(&mut self, skeleton: &Skeleton, choices: &mut Choices, edge: Edge) -> Node {
        let (node, code) = edge;
        let state = &mut self.states[node.index()];
        state.visited = self.trail.len();
        self.trail.push(edge);
        let wanted = &mut self.wanted[state.codes + code];
        self.outstanding -= usize::from(*wanted > 0);
        *wanted = wanted.saturating_sub(1);
        let target = skeleton[node].targets[code];
        if self.route.is_empty() && skeleton.flow.retreats(node, target) {
            self.maybe_repeat(choices, target);
        }
        target
    }

    /// Goes round the cycle that has just closed at `header` once more. It takes two trips to tell
    /// a rotation of values from a swap, and two swaps from none.
    fn maybe_repeat(&mut self, choices: &mut Choices, header: Node) {
        let cycle = self.trail.get(self.states[header.index()].visited..).unwrap_or_default();
        let closed = cycle.first().is_some_and(|&(start, _)| start == header);
        if closed && cycle.len() <= LONGEST_REPEAT && choices.chance(1, 2) {
            self.route.extend(cycle.iter().rev().map(|&(_, code)| code));
        }
    }

    /// Finds a route to the nearest wanted edge. One that ends the run is the last resort.
    fn search(&mut self, skeleton: &Skeleton, start: Node, capacity: u32) -> bool {
        self.searches += 1;
        self.queue.clear();
        self.queue.push((start, 0, 0));
        self.states[start.index()].found = self.searches;
        let (mut next, mut goal) = (0, None);
        'search: while self.outstanding > 0 && next < self.queue.len() {
            let node = self.queue[next].0;
            let (data, state) = (&skeleton[node], self.states[node.index()]);
            let bits = data.code_bits();
            let place = match bits {
                0 => 0,
                _ if data.hoisted && next == 0 => state.reserved,
                _ => self.cursors[data.word],
            };
            let codes = if place + bits <= capacity { data.targets.len() } else { 1 };
            // Code 0 comes last, since it tends to leave loops.
            for (code, target) in data.targets[..codes].iter().enumerate().rev() {
                let reached = &mut self.states[target.index()];
                if self.wanted[state.codes + code] > 0 {
                    if !reached.settled {
                        goal = Some((next, code));
                        break 'search;
                    }
                    goal = goal.or(Some((next, code)));
                }
                if std::mem::replace(&mut reached.found, self.searches) != self.searches {
                    self.queue.push((*target, next, code));
                }
            }
            next += 1;
        }
        let Some((mut entry, code)) = goal else { return false };
        self.route.push(code);
        while entry != 0 {
            self.route.push(self.queue[entry].2);
            entry = self.queue[entry].1;
        }
        true
    }
}
