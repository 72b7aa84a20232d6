//! Traces a difference back to the first wrong value, and asks whether it is a real one.
//!
//! Opcodes are run as hashes, so any two ways to compute one thing differ. A difference only counts
//! if it starts where the same instruction, on both sides, is given different values.

use super::Licence;
use super::log::{Entry, Held, Key, Log};
use super::refutation::{Refutation, Sighting};
use phizz_ir::Inst;
use phizz_llvm::mir::{Lowered, Role};
use phizz_oracle::interpreter::{Interpreter, Job, Trace};
use rustc_hash::FxHashSet;

/// A reason that a pass could have had.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Excuse {
    #[error("the pass rewrote instructions whose meaning is not known, such as `{0}`")]
    Rewrote(String),
    #[error("the pass reordered effects, which may be independent")]
    Reordered,
    #[error("the pass regrouped the inputs of `{0}`, whose meaning may allow it")]
    Regrouped(String),
}

fn opcode(name: &str) -> String {
    name.split(' ').next().filter(|&it| it != "the").unwrap_or(name).into()
}

fn refines(source: &[Held], target: &[Held]) -> bool {
    source.iter().zip(target).all(|(source, target)| target.datum.refines(source.datum))
}

/// The first lane of two like instructions that differs, with the register that it is in.
fn wrong_input<'a>([source, target]: [&Entry<'a>; 2]) -> Option<[(&'a str, Held); 2]> {
    let is_crossed = source.step.commutes
        && (refines(&source.inputs[0], &target.inputs[1])
            || refines(&source.inputs[1], &target.inputs[0]));
    let counterpart = |input: usize| if is_crossed && input < 2 { 1 - input } else { input };
    source.inputs.iter().enumerate().find_map(|(input, lanes)| {
        let mut pairs = lanes.iter().zip(&target.inputs[counterpart(input)]);
        let (&a, &b) = pairs.find(|(a, b)| !b.datum.refines(a.datum))?;
        Some([(&*source.step.inputs[input].0, a), (&*target.step.inputs[counterpart(input)].0, b)])
    })
}

struct Difference<'a> {
    logs: [Log<'a>; 2],
    keys: [FxHashSet<Key<'a>>; 2],
    /// How many events matched.
    matched: usize,
    last: [Option<Inst>; 2],
    licence: Licence,
}

/// Runs two jobs that are known to differ once more, and says where they start to.
pub fn explain(
    interpreter: &mut Interpreter,
    jobs: [Job<'_>; 2],
    fuel: u64,
    lowered: &[Lowered; 2],
    licence: Licence,
) -> Result<Refutation, Excuse> {
    let (mut logs, [mut expected, mut actual]) =
        (lowered.each_ref().map(Log::new), <[Trace; 2]>::default());
    interpreter.run_source(jobs[0], fuel, &mut expected, &mut logs[0]);
    let mismatch = interpreter.run_target(jobs[1], &expected, &mut actual, &mut logs[1]);
    let matched = mismatch.expect_err("runs repeat").event;
    // The target is stopped at the event with which it catches up with a source that was cut short.
    if let Some(event) = actual.events.get(matched)
        && logs[1].event(matched).is_none()
    {
        logs[1].add(event.inst);
    }
    let keys = logs.each_ref().map(|log| log.entries.iter().map(Entry::key).collect());
    Difference { logs, keys, matched, last: [expected.last_inst, actual.last_inst], licence }
        .explain()
}

impl<'a> Difference<'a> {
    fn explain(&self) -> Result<Refutation, Excuse> {
        let events =
            self.logs.each_ref().map(|log| log.event(self.matched).map(|at| &log.entries[at]));
        match [0, 1].map(|side| self.first_novelty(side, events)) {
            [Some(source), Some(target)] if source.step.name == target.step.name => {
                self.wrong_value(self.trace_back([source, target]))
            }
            [Some(source), Some(target)]
                if [source, target].iter().all(|it| it.step.role == Role::Value)
                    && self.growth(&source.step.name) < 0 =>
            {
                Err(Excuse::Rewrote(opcode(&source.step.name)))
            }
            _ => match (self.first_in_step(), events) {
                (Some(pair), _) => self.wrong_value(self.trace_back(pair)),
                (_, [Some(a), Some(b)]) if self.are_swapped(a, b) => Err(Excuse::Reordered),
                _ => self.wrong_way(events),
            },
        }
    }

    /// In a loop, a wrong value may be one that the other side has had before. So this follows both
    /// back from the first decision or event at which they part, while they run like instructions.
    fn first_in_step(&self) -> Option<[&Entry<'a>; 2]> {
        let [before, after] = self
            .logs
            .each_ref()
            .map(|log| log.entries.iter().filter(|it| it.step.role != Role::Value));
        let is_same = |a: &Entry<'_>, b: &Entry<'_>| {
            a.step.name == b.step.name && a.inputs.iter().zip(&b.inputs).all(|(a, b)| refines(a, b))
        };
        let mut steps = self.logs[0].lowered.steps.values();
        if steps.any(|it| it.role != Role::Value && self.growth(&it.name) < 0) {
            return None;
        }
        let mut pair: [_; 2] = before.zip(after).find(|(a, b)| !is_same(a, b))?.into();
        while pair[0].step.name == pair[1].step.name {
            let makers = wrong_input(pair)?.map(|(_, held)| held.entry);
            let [Some(a), Some(b)] = makers else { return Some(pair) };
            let makers = [&self.logs[0].entries[a], &self.logs[1].entries[b]];
            let is_novel = |side: usize| {
                !makers[side].is_event() && !self.keys[1 - side].contains(&makers[side].key())
            };
            match (is_novel(0) || is_novel(1), makers[0].step.name == makers[1].step.name) {
                (true, true) => pair = makers,
                (true, false) if self.growth(&makers[0].step.name) < 0 => break,
                _ => return Some(pair),
            }
        }
        None
    }

    /// Goes back while the wrong value is, on both sides, the latest result of like instructions.
    fn trace_back<'e>(&'e self, mut pair: [&'e Entry<'a>; 2]) -> [&'e Entry<'a>; 2] {
        while let Some(values) = wrong_input(pair) {
            let latest = |side: usize| {
                let entries = &self.logs[side].entries[values[side].1.entry?..pair[side].position];
                let (maker, later) = entries.split_first()?;
                (!maker.is_event() && later.iter().all(|it| it.step.name != maker.step.name))
                    .then_some(maker)
            };
            match [latest(0), latest(1)] {
                [Some(a), Some(b)]
                    if a.step.name == b.step.name && wrong_input([a, b]).is_some() =>
                {
                    pair = [a, b]
                }
                _ => break,
            }
        }
        pair
    }

    fn are_swapped(&self, source: &Entry<'a>, target: &Entry<'a>) -> bool {
        [source, target].iter().all(|it| it.step.role == Role::Effect)
            && self.keys[1].contains(&source.key())
            && self.keys[0].contains(&target.key())
    }

    /// The first computation that leads to the difference and that the other side never makes, or
    /// else the event itself.
    fn first_novelty<'e>(
        &'e self,
        side: usize,
        events: [Option<&'e Entry<'a>>; 2],
    ) -> Option<&'e Entry<'a>> {
        let log = &self.logs[side];
        let start = self.matched.checked_sub(1).and_then(|it| log.event(it)).map_or(0, |it| it + 1);
        let end = log.event(self.matched).unwrap_or(log.entries.len());
        let mut leads: Vec<bool> =
            (0..end).map(|at| at >= start && log.entries[at].step.role == Role::Decision).collect();
        if let [Some(source), Some(target)] = events
            && source.step.name == target.step.name
        {
            let lanes = source.inputs.iter().flatten().zip(target.inputs.iter().flatten());
            for pair in lanes.filter(|(a, b)| !b.datum.refines(a.datum)) {
                [pair.0, pair.1][side].entry.into_iter().for_each(|at| leads[at] = true);
            }
        }
        let mut first = events[side];
        for (at, entry) in
            log.entries[..end].iter().enumerate().rev().filter(|(_, it)| !it.is_event())
        {
            if leads[at] && !self.keys[1 - side].contains(&entry.key()) {
                first = Some(entry);
                entry
                    .inputs
                    .iter()
                    .flatten()
                    .filter_map(|it| it.entry)
                    .for_each(|at| leads[at] = true);
            }
        }
        first
    }

    /// How many more instructions have `name` after the pass than before it.
    fn growth(&self, name: &str) -> i64 {
        let [before, after] =
            self.logs.each_ref().map(|log| log.lowered.census.get(name).copied().unwrap_or(0));
        i64::from(after) - i64::from(before)
    }

    /// Whether the pass may have replaced an instruction called `name`, or made one up.
    fn is_rewritten(&self, name: &str) -> bool {
        let is_one_sided = self.logs.iter().any(|log| !log.lowered.census.contains_key(name));
        is_one_sided || (self.licence == Licence::Unknown && self.growth(name) < 0)
    }

    /// Fewer of the one and more of the other is the mark of a rewrite, whatever the pass.
    fn check_not_exchanged(&self, names: [Option<&str>; 2]) -> Result<(), Excuse> {
        match names {
            [Some(old), Some(new)] if self.growth(old) < 0 && self.growth(new) > 0 => {
                Err(Excuse::Rewrote(opcode(old)))
            }
            _ => Ok(()),
        }
    }

    fn sighting(&self, side: usize, inst: Option<Inst>, value: Option<(&str, Held)>) -> Sighting {
        let lowered = self.logs[side].lowered;
        let span = |inst: Option<Inst>| Some(lowered.origin(inst?)?.span.clone());
        let first =
            || lowered.origins.first().map(|origin| origin.span.clone()).unwrap_or_default();
        Sighting {
            at: span(inst).unwrap_or_else(first),
            register: value.map(|(register, _)| register.into()),
            is_undefined: value.is_some_and(|(_, held)| held.datum.undefined != 0),
            maker: span(value.and_then(|(_, held)| held.maker)),
            entered_in: value
                .and_then(|(_, held)| lowered.entry_register(held.maker?))
                .map(String::from),
        }
    }

    fn wrong_value(&self, [source, target]: [&Entry<'a>; 2]) -> Result<Refutation, Excuse> {
        let name = &*source.step.name;
        if source.is_event() && self.are_swapped(source, target) {
            return Err(Excuse::Reordered);
        }
        let Some(values) = wrong_input([source, target]) else { return Err(Excuse::Reordered) };
        let is_undefined = values[1].1.datum.undefined != 0;
        let maker =
            |side: usize| self.logs[side].lowered.origin(values[side].1.maker?)?.name.as_deref();
        let is_replaced = |name: &&str| {
            let is_constant = values[0].1.entry.is_none();
            self.is_rewritten(name)
                && !is_undefined
                && (!is_constant || self.may_be_known(values[1].1))
        };
        let made = values[1].1.entry.map(|at| &self.logs[1].entries[at]);
        let is_novel = made.is_some_and(|it| !it.is_event() && !self.keys[0].contains(&it.key()));
        let is_new = |name: &&str| {
            !self.logs[0].lowered.census.contains_key(*name)
                || (is_novel && self.growth(name) > 0 && maker(0) != Some(name))
        };
        self.check_not_exchanged([maker(0), maker(1)])?;
        if let Some(name) = maker(0).filter(is_replaced).or(maker(1).filter(is_new)) {
            return Err(Excuse::Rewrote(opcode(name)));
        }
        if self.licence == Licence::Unknown
            && !is_undefined
            && self.may_be_regrouped(source, values[1].1)
        {
            return Err(Excuse::Regrouped(opcode(name)));
        }
        let sighting = |side: usize| {
            self.sighting(side, Some([source, target][side].inst), Some(values[side]))
        };
        Ok(Refutation([0, 1].map(sighting)))
    }

    /// Whether the pass may know what `value` is, from a branch that has tested it.
    fn may_be_known(&self, value: Held) -> bool {
        let entries = &self.logs[1].entries;
        let end = self.logs[1].event(self.matched).unwrap_or(entries.len());
        let decisions = entries[..end].iter().filter(|it| it.step.role == Role::Decision);
        let is_value = |it: &Held| (it.maker, it.entry) == (value.maker, value.entry);
        decisions.flat_map(|it| it.inputs.iter().flatten()).any(|tested| {
            is_value(tested)
                || tested.entry.is_some_and(|at| entries[at].inputs.iter().flatten().any(is_value))
        })
    }

    /// Whether `wrong` is another input of the chain of like operations that `source` starts, as in
    /// `(a + b) + c`. Inputs may also change places where an opcode or a condition changes with them.
    fn may_be_regrouped(&self, source: &Entry<'a>, wrong: Held) -> bool {
        let reads_wrong =
            |entry: &Entry<'_>| entry.inputs.iter().flatten().any(|it| it.datum == wrong.datum);
        if source.step.role != Role::Value {
            return false;
        }
        let entries = &self.logs[0].entries;
        let mut chain = FxHashSet::default();
        let mut links = entries.iter().enumerate().filter(|&(at, entry)| {
            let follows = entry
                .inputs
                .iter()
                .flatten()
                .any(|it| it.entry.is_some_and(|it| chain.contains(&it)));
            let is_link = follows && entry.step.name == source.step.name;
            if is_link || std::ptr::eq(entry, source) {
                chain.insert(at);
            }
            is_link
        });
        links.any(|(_, entry)| reads_wrong(entry))
            || (reads_wrong(source) && self.rewritten_name().is_some())
    }

    fn rewritten_name(&self) -> Option<&str> {
        let names = self.logs.iter().flat_map(|log| log.lowered.census.keys());
        names.map(|name| &**name).filter(|name| self.is_rewritten(name)).min()
    }

    /// The two come to different instructions. That only counts if both have the same ones.
    fn wrong_way(&self, events: [Option<&Entry<'a>>; 2]) -> Result<Refutation, Excuse> {
        if let Some(name) = self.rewritten_name() {
            return Err(Excuse::Rewrote(opcode(name)));
        }
        let firsts = [0, 1].map(|side| self.first_novelty(side, events));
        self.check_not_exchanged(firsts.map(|it| it.map(|it| &*it.step.name)))?;
        let is_value = |it: &Option<&Entry<'_>>| it.is_some_and(|it| it.step.role == Role::Value);
        let names = self.logs[1].lowered.census.keys();
        if let Some(grown) = names.filter(|it| self.growth(it) > 0).min()
            && self.licence == Licence::Unknown
            && firsts.iter().any(is_value)
        {
            return Err(Excuse::Rewrote(opcode(grown)));
        }
        let sighting = |side: usize| {
            self.sighting(side, firsts[side].map(|it| it.inst).or(self.last[side]), None)
        };
        Ok(Refutation([0, 1].map(sighting)))
    }
}
