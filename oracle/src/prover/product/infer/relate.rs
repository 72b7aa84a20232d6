//! Finding a counterpart for the lanes whose variable only one function has.

use super::{Inference, Lane, is_uniform};
use crate::prover::product::invariant::Invariant;
use crate::prover::terms::{Kind, Term, Terms};
use phizz_ir::{Part, Width};
use rustc_hash::FxHashMap;

/// How many pairs of lanes that are not plainly equal are compared at one cut.
const COMPARISONS: usize = 20_000;
/// How many operations may stand between a lane and the variables that it is computed from.
const DERIVED_DEPTH: u32 = 3;

impl Inference<'_> {
    /// Relates lanes that refine each other without being equal, as a PHI with an undefined input
    /// is refined by whatever its register happened to hold.
    pub(super) fn relate_the_rest(&mut self) {
        (0..self.lanes.len()).for_each(|at| self.find_plain_bits(at));
        let in_source = |&at: &usize| self.lanes[at].binding.index < self.arrivals.sources;
        let (sources, targets): (Vec<usize>, Vec<usize>) =
            (0..self.lanes.len()).partition(in_source);
        let mut undecided = Vec::new();
        for &source in &sources {
            if self.lanes[source].class.is_none_or(|class| self.classes[class].in_target) {
                continue;
            }
            let found: Vec<usize> =
                targets.iter().copied().filter(|&it| self.is_refined(source, it)).collect();
            match found[..] {
                [] => self.choose_for_undefined(source),
                [first, ..]
                    if found.iter().all(|&it| self.lanes[it].term == self.lanes[first].term) =>
                {
                    self.follow_target(source, first);
                }
                _ => undecided.push((source, found)),
            }
        }
        let mut followed = vec![false; self.lanes.len()];
        let mut rewritten = followed.clone();
        for &target in &targets {
            if self.lanes[target].class.is_none_or(|class| self.classes[class].in_source) {
                continue;
            }
            let mut candidates = undecided.iter().map(|it| it.0).chain(sources.iter().copied());
            let says_something = |this: &Self, source: usize| {
                this.judge.terms[this.lanes[source].term].kind != Kind::Undefined
            };
            if let Some(source) =
                candidates.find(|&it| says_something(self, it) && self.is_refined(it, target))
            {
                let (terms, low) = (&mut self.judge.terms, self.lanes[source].term);
                let part = Part { offset: 0, width: terms.width(low) };
                self.lanes[target].term = terms.insert(self.lanes[target].term, part, low);
                (followed[source], rewritten[target]) = (true, true);
            }
        }
        for (source, found) in undecided {
            let term = self.lanes[source].term;
            let is_followed =
                sources.iter().any(|&other| followed[other] && self.lanes[other].term == term);
            if let Some(target) =
                found.into_iter().find(|&target| !is_followed && !rewritten[target])
            {
                self.follow_target(source, target);
            }
        }
    }

    /// Spells a lane that only one function has by the other's variables, if it is computed from
    /// them alike on every way. The other may then compute it later.
    pub(super) fn derive_the_rest(&mut self, invariant: &Invariant) {
        let is_one_sided = |lane: &Lane| {
            lane.class.is_some_and(|it| self.classes[it].in_source != self.classes[it].in_target)
        };
        if !self.judge.terms.is_thorough || !self.lanes.iter().any(is_one_sided) {
            return;
        }
        let lonely: Vec<usize> =
            (0..self.lanes.len()).filter(|&at| is_one_sided(&self.lanes[at])).collect();
        let (ways, terms) = (self.arrivals.ways, &mut self.judge.terms);
        // The last way is the least likely to have had a constant folded into it.
        let way = ways.len() - 1;
        let mut variables = [FxHashMap::default(), FxHashMap::default()];
        for lane in self.lanes.iter().filter(|lane| lane.class.is_some()) {
            let side = usize::from(lane.binding.index >= self.arrivals.sources);
            variables[side].entry(lane.row[way]).or_insert(lane.term);
        }
        for at in lonely {
            let lane = &mut self.lanes[at];
            let others = &variables[usize::from(lane.binding.index < self.arrivals.sources)];
            if others.contains_key(&lane.row[way]) {
                continue;
            }
            let guess = generalised(terms, lane.row[way], others, DERIVED_DEPTH);
            let mut rows = ways.iter().zip(&lane.row);
            if guess != lane.row[way]
                && rows.all(|(way, &it)| invariant.instance(terms, guess, way) == it)
            {
                lane.term = guess;
            }
        }
    }

    /// Whether the low bits of `target` refine `source` on every way.
    #[inline]
    fn is_refined(&mut self, source: usize, target: usize) -> bool {
        let mut bits = self.lanes[source].plain_bits.iter().zip(&self.lanes[target].plain_bits);
        bits.all(|(&ours, &theirs)| ours == theirs || ours == Term::NONE)
            && self.compare(source, target)
    }

    fn find_plain_bits(&mut self, at: usize) {
        let lane = &mut self.lanes[at];
        lane.plain_bits = lane.row.iter().map(|&it| plain_bit(&mut self.judge.terms, it)).collect();
    }

    fn compare(&mut self, source: usize, target: usize) -> bool {
        let (ours, theirs) = (&self.lanes[source].row, &self.lanes[target].row);
        let width = self.judge.terms.width(ours[0]);
        self.comparisons += 1;
        self.comparisons < COMPARISONS
            && width <= self.judge.terms.width(theirs[0])
            && ours.iter().zip(theirs).all(|(&ours, &theirs)| {
                let low = self.judge.terms.low(theirs, width);
                self.judge.refines_freely(ours, low)
            })
    }

    /// The source is free to hold what the target does.
    fn follow_target(&mut self, source: usize, target: usize) {
        let width = self.judge.terms.width(self.lanes[source].term);
        self.lanes[source].term = self.judge.terms.low(self.lanes[target].term, width);
        self.lanes[source].row =
            self.lanes[target].row.iter().map(|&it| self.judge.terms.low(it, width)).collect();
        self.lanes[target].class.inspect(|&class| self.classes[class].in_source = true);
        self.find_plain_bits(source);
    }

    /// A lane that is one term wherever it is defined may as well be that term.
    fn choose_for_undefined(&mut self, source: usize) {
        let lane = &mut self.lanes[source];
        let is_defined =
            |term: &&Term| !matches!(self.judge.terms[**term].kind, Kind::Undefined | Kind::Poison);
        let mut defined = lane.row.iter().filter(is_defined);
        if let Some(&only) = defined.next()
            && self.judge.terms[only].inputs().is_empty()
            && self.judge.terms[only].kind != Kind::Variable
            && defined.all(|&term| term == only)
        {
            lane.term = only;
            lane.row.fill(only);
        }
    }
}

/// `term` with `variables` in the place of what they stand for, so far down.
fn generalised(
    terms: &mut Terms,
    term: Term,
    variables: &FxHashMap<Term, Term>,
    depth: u32,
) -> Term {
    if term == Term::NONE || is_uniform(terms, term) {
        return term;
    } else if let Some(&variable) = variables.get(&term) {
        return variable;
    }
    let node = terms[term];
    if depth == 0 || !matches!(node.kind, Kind::Op(_) | Kind::Extract(_) | Kind::Concat) {
        return term;
    }
    let inputs = node.inputs.map(|input| generalised(terms, input, variables, depth - 1));
    if inputs == node.inputs { term } else { terms.rebuild(node, inputs) }
}

/// The lowest bit of `term`, if that is plainly a bit of a number or a variable. Only the same bit
/// refines such a one, so this rules out most pairs of lanes at a glance.
fn plain_bit(terms: &mut Terms, term: Term) -> Term {
    let bit = terms.low(term, Width::BIT);
    let whole = if let Kind::Extract(_) = terms[bit].kind { terms[bit].inputs[0] } else { bit };
    if matches!(terms[whole].kind, Kind::Variable | Kind::Constant(..)) { bit } else { Term::NONE }
}
