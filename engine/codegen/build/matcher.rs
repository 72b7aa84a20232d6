//! Compiles rules into the matcher's steps.

use crate::form::{Form, Sort};
use crate::operator::{Key, Operator};
use crate::steps::{Candidate, Check, FAIL, MAX_SLOTS, Slot, Step, StepIndex, TYPES, entry_index};
use crate::typing::{Rule, Term};
use phizz_ir::Typing;

/// A compiled table. `src/passes/isel/matcher.rs` runs it.
#[derive(Default)]
pub struct Matcher {
    pub entries: Vec<StepIndex>,
    pub switches: Vec<[StepIndex; Key::COUNT]>,
    pub steps: Vec<Step>,
    pub candidates: Vec<Candidate>,
}

/// A check, and the scopes that are tried in turn once it holds.
struct Scope {
    check: Check,
    inner: Vec<Scope>,
}

impl Matcher {
    /// A matcher that prefers earlier rules. Those whose root is a plain variable come last.
    pub fn new(rules: &[Rule]) -> Self {
        let mut roots: Vec<Vec<Scope>> = (0..Key::COUNT * TYPES).map(|_| Vec::new()).collect();
        let mut wildcards: [Vec<Scope>; TYPES] = Default::default();
        let mut candidates = Vec::new();
        for (index, rule) in (0..).zip(rules) {
            for swaps in 0..1 << swappable_nodes(rule, &rule.source) {
                let mut flat = Flattener::new(rule, index, swaps);
                flat.visit(&rule.source, 0);
                flat.checks.push(Check::Accept(candidates.len() as u32));
                let scopes = match flat.checks[0] {
                    Check::Is { key, .. } => &mut roots[entry_index(key, rule.source.ty)],
                    _ => &mut wildcards[entry_index(Operator::Other.key(), rule.source.ty)],
                };
                insert(scopes, &flat.checks);
                candidates.push(flat.candidate);
            }
        }
        let mut matcher = Self { candidates, ..Self::default() };
        let last_resorts = wildcards.map(|scopes| matcher.lay_out(&scopes, FAIL));
        for (scopes, &last_resort) in roots.iter().zip(last_resorts.iter().cycle()) {
            let entry = matcher.lay_out(scopes, last_resort);
            matcher.entries.push(entry);
        }
        assert!(matcher.steps.len() < FAIL.into(), "the table is too large");
        matcher
    }
}

/// Whether the other order of this node's inputs is a different pattern worth matching.
/// Constants are always on the right, and two plain variables match either way round,
/// unless one stands elsewhere in the pattern too.
fn is_swappable(rule: &Rule, term: &Term) -> bool {
    let is_free = |index: usize| {
        rule.variables[index].sort == Sort::Value && mentions(&rule.source, index) == 1
    };
    let is_plain = |term: &Term| matches!(term.form, Form::Variable(index) if is_free(index));
    matches!(term.form, Form::Apply(operator) if operator.is_commutative())
        && !term.inputs[1].is_constant
        && !term.inputs[0].is_constant
        && !term.inputs.iter().all(is_plain)
}

fn mentions(term: &Term, variable: usize) -> usize {
    let below: usize = term.inputs.iter().map(|input| mentions(input, variable)).sum();
    below + usize::from(term.form == Form::Variable(variable))
}

fn swappable_nodes(rule: &Rule, term: &Term) -> u32 {
    let below: u32 = term.inputs.iter().map(|input| swappable_nodes(rule, input)).sum();
    below + u32::from(is_swappable(rule, term))
}

/// Turns a pattern into its checks, in one order of its commutative inputs.
struct Flattener<'r> {
    rule: &'r Rule,
    /// One bit for each swappable node that is still to come.
    swaps: u32,
    checks: Vec<Check>,
    candidate: Candidate,
    seen: u32,
    path: Vec<Slot>,
    next_slot: Slot,
}

impl<'r> Flattener<'r> {
    fn new(rule: &'r Rule, index: u16, swaps: u32) -> Self {
        let candidate = Candidate { rule: index, ..Candidate::default() };
        let checks = Vec::with_capacity(12);
        Self { rule, swaps, checks, candidate, seen: 0, path: Vec::new(), next_slot: 1 }
    }

    fn require(&mut self, slot: Slot, operator: Operator, inputs: usize) -> Slot {
        let (first_input, inputs) = (self.next_slot, inputs as u8);
        self.next_slot += inputs;
        assert!(usize::from(self.next_slot) <= MAX_SLOTS, "{} is too large", self.rule.name);
        self.checks.push(Check::Is { slot, key: operator.key(), first_input, inputs });
        first_input
    }

    fn visit(&mut self, term: &Term, slot: Slot) {
        match term.form {
            Form::Variable(index) if self.seen & 1 << index != 0 => {
                self.checks.push(Check::Same(self.candidate.variables[index], slot));
            }
            Form::Variable(index) => {
                self.seen |= 1 << index;
                self.candidate.variables[index] = slot;
                match self.rule.variables[index].sort {
                    Sort::Value => {}
                    Sort::Number => _ = self.require(slot, Operator::Number, 0),
                    Sort::Slot => _ = self.require(slot, Operator::Slot, 0),
                    Sort::Symbol => _ = self.require(slot, Operator::Symbol, 0),
                    Sort::Test => self.checks.push(Check::IsTest(slot)),
                }
            }
            Form::Literal(bits) => {
                self.require(slot, Operator::Number, 0);
                self.checks.push(Check::Equals(slot, bits as u64));
            }
            Form::Once => {
                self.visit(&term.inputs[0], slot);
                self.checks.push(Check::HasOneUse(slot));
            }
            Form::Apply(operator) => self.visit_node(term, operator, slot),
            _ => unreachable!("typing keeps {:?} out of patterns", term.form),
        }
    }

    fn visit_node(&mut self, term: &Term, operator: Operator, slot: Slot) {
        let first = self.require(slot, operator, term.inputs.len());
        if let Operator::Op(op) = operator
            && matches!(op.typing(), Typing::Convert | Typing::Test)
        {
            self.checks.push(Check::HasType(first, term.inputs[0].ty));
        }
        self.path.push(slot);
        if operator == Operator::Load {
            self.candidate.load = self.path[1..].last().copied();
            self.candidate.path_to_load = self.path[1..].iter().map(|slot| 1 << slot).sum();
        }
        let mut flip = 0;
        if is_swappable(self.rule, term) {
            flip = self.swaps as usize & 1;
            self.swaps >>= 1;
        }
        for index in 0..term.inputs.len() {
            self.visit(&term.inputs[index ^ flip], first + index as Slot);
        }
        self.path.pop();
    }
}

/// Whether no node passes both checks, so that the order between them does not matter.
fn are_exclusive(a: Check, b: Check) -> bool {
    match (a, b) {
        (Check::Is { slot, key, .. }, Check::Is { slot: other, key: other_key, .. }) => {
            slot == other && key != other_key
        }
        (Check::HasType(a, a_type), Check::HasType(b, b_type)) => a == b && a_type != b_type,
        (Check::Equals(a, a_bits), Check::Equals(b, b_bits)) => a == b && a_bits != b_bits,
        _ => false,
    }
}

/// Adds a rule's checks, and shares each scope that it can join without overtaking a rule.
fn insert(mut scopes: &mut Vec<Scope>, checks: &[Check]) {
    for &check in checks {
        let nearest = scopes.iter().rposition(|scope| !are_exclusive(scope.check, check));
        let index = nearest.filter(|&index| scopes[index].check == check).unwrap_or_else(|| {
            scopes.push(Scope { check, inner: Vec::new() });
            scopes.len() - 1
        });
        scopes = &mut scopes[index].inner;
    }
}

impl Matcher {
    /// Writes `scopes` in turn, each falling back to the next. Returns where to start.
    fn lay_out(&mut self, scopes: &[Scope], on_failure: StepIndex) -> StepIndex {
        let start = if scopes.is_empty() { on_failure } else { self.steps.len() as StepIndex };
        let mut runs = scopes.chunk_by(asks_same_key).peekable();
        while let Some(run) = runs.next() {
            // Once one scope of a run has been entered, no other can be.
            let next = (self.steps.len() + size(run)) as StepIndex;
            let on_failure = if runs.peek().is_some() { next } else { on_failure };
            let table = self.switches.len();
            if let [Scope { check: Check::Is { slot, .. }, .. }, _, ..] = *run {
                self.steps.push(Step { check: Check::Switch(slot, table as u16), on_failure });
                self.switches.push([on_failure; Key::COUNT]);
            }
            for scope in run {
                if let (Check::Is { key, .. }, 2..) = (scope.check, run.len()) {
                    self.switches[table][key.index()] = self.steps.len() as StepIndex;
                }
                self.steps.push(Step { check: scope.check, on_failure });
                self.lay_out(&scope.inner, on_failure);
            }
        }
        start
    }
}

fn asks_same_key(a: &Scope, b: &Scope) -> bool {
    matches!(a.check, Check::Is { .. }) && are_exclusive(a.check, b.check)
}

/// How many steps `scopes` take.
fn size(scopes: &[Scope]) -> usize {
    let switches = scopes.chunk_by(asks_same_key).filter(|run| run.len() > 1).count();
    switches + scopes.iter().map(|scope| 1 + size(&scope.inner)).sum::<usize>()
}
