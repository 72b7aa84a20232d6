//! Turning a path on which a proof failed into an input that takes it.
//!
//! Nothing here needs to be exact, since the interpreter has the last word on every input.

use super::claim::Claim;
use super::judge::encode::{BYTE, Encoder, Masks};
use super::judge::{Given, Goal, Judge};
use super::smt::{Answer, Formula};
use super::terms::{ADDRESS, Kind, Range, Term, Terms};
use crate::interpreter::{Image, Input, Origin};
use phizz_ir::semantics::Primitive;
use phizz_ir::{Base, EntityRef, Width};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// How many terms a path may have, and how many words of memory it may read.
const TERMS: usize = 3000;
const WORDS: usize = 96;

/// Where the interpreter gets the variables of a walk from.
#[derive(Default)]
pub(super) struct Origins {
    pub values: FxHashMap<Term, Origin>,
    /// For each world that is a variable, how often outside code had changed memory.
    pub epochs: FxHashMap<Term, u32>,
}

/// An aligned word of memory that the function did not write.
struct Word {
    epoch: u32,
    address: Formula,
    value: Formula,
}

struct Builder<'a> {
    terms: &'a Terms,
    encoder: &'a mut Encoder,
    image: &'a Image<'a>,
    origins: &'a Origins,
    words: Vec<Word>,
    objects: Vec<(u64, u64)>,
}

/// An input on which `given` holds, and `goal` does not if there is one.
pub(super) fn witness(
    judge: &mut Judge,
    image: &Image<'_>,
    origins: &Origins,
    given: Given<'_>,
    goal: Option<Goal>,
) -> Option<Input> {
    let Judge { terms, encoder, solver, effort, .. } = judge;
    encoder.clear();
    let mut builder =
        Builder { terms, encoder, image, origins, words: Vec::new(), objects: Vec::new() };
    let of_goal = goal.map(|goal| match goal {
        Goal::Refines(source, target) => [source, target],
        Goal::Holds(claim) => claim.terms(),
    });
    builder
        .encode(given.iter().flat_map(|it| it.0.terms()).chain(of_goal.into_iter().flatten()))?;
    let mut query = match goal {
        Some(goal) => builder.fails(goal)?,
        None => builder.encoder.alu(Width::BIT).ones(),
    };
    for &(claim, _) in given {
        let holds = builder.holds(claim);
        query = builder.encoder.alu(Width::BIT).and(query, holds);
    }
    match solver.find_example(&builder.encoder.formulas, query) {
        Answer::Example(model) => {
            return Some(builder.input(&builder.encoder.formulas.values(&model)));
        }
        Answer::Never => {}
        Answer::NeedsZ3 => effort.needs_z3 = true,
        Answer::TooHard => effort.too_hard += 1,
    }
    None
}

impl Builder<'_> {
    fn encode(&mut self, roots: impl Iterator<Item = Term>) -> Option<()> {
        let (mut pending, mut order) = (roots.collect::<BTreeSet<_>>(), Vec::new());
        while let Some(term) = pending.pop_last() {
            pending.extend(self.terms[term].inputs());
            order.push(term);
        }
        for term in Some(order).filter(|order| order.len() <= TERMS)?.into_iter().rev() {
            let node = self.terms[term];
            let value = match node.kind {
                kind if Encoder::knows(kind) => self.encoder.apply(self.terms, term),
                Kind::Symbol(symbol) => self.object(term, Base::Symbol(symbol)),
                Kind::Slot(slot) => self.object(term, Base::Slot(slot)),
                Kind::Load => self.load(node.inputs[0], node.inputs[1], node.width)?,
                _ => self.variable(node.width),
            };
            self.encoder.values.insert(term, value);
        }
        Some(())
    }

    fn variable(&mut self, width: Width) -> Masks {
        let bits = self.encoder.formulas.variable(width);
        self.encoder.defined(width, bits)
    }

    fn object(&mut self, term: Term, base: Base) -> Masks {
        let address = self.image.address(base);
        self.objects.extend(self.terms.extent(term).map(|extent| (address, extent.size)));
        let bits = self.encoder.alu(ADDRESS).constant(address.into());
        self.encoder.defined(ADDRESS, bits)
    }

    fn load(&mut self, world: Term, address: Term, width: Width) -> Option<Masks> {
        let start = self.encoder.values[&address].bits;
        let mut value = self.byte(world, start, 0)?;
        for index in 1..width.bytes() {
            let byte = self.byte(world, start, index)?;
            value = self.encoder.concat((value, Width::of(8 * index)), (byte, BYTE));
        }
        Some(value)
    }

    /// The byte that `world` holds `index` bytes after `start`.
    fn byte(&mut self, mut world: Term, start: Formula, index: u32) -> Option<Masks> {
        let mut stores = Vec::new();
        while let [before, address, value] = self.terms[world].inputs
            && before != Term::NONE
        {
            stores.extend((self.terms[world].kind == Kind::Store).then_some([address, value]));
            world = before;
        }
        let mut alu = self.encoder.alu(ADDRESS);
        let probe = alu.with(Primitive::Add, start, index.into());
        // A load of up to eight bytes touches the word that it starts in, and perhaps the next.
        let first = alu.with(Primitive::And, start, !7);
        let distance = alu.sub(probe, first);
        let mut word = self.word(world, first, index / 8)?;
        if !index.is_multiple_of(8) {
            let next = self.word(world, first, index / 8 + 1)?;
            let mut alu = self.encoder.alu(ADDRESS);
            let boundary = alu.constant((index / 8 * 8 + 8).into());
            let is_within = alu.below(distance, boundary);
            word = alu.select(is_within, word, next);
        }
        let mut alu = self.encoder.alu(ADDRESS);
        let offset = alu.with(Primitive::And, probe, 7);
        let shift = alu.with(Primitive::Shl, offset, 3);
        let lowered = alu.lshr(word, shift);
        let bits = alu.resize(BYTE, lowered);
        let before = self.encoder.defined(BYTE, bits);
        Some(self.encoder.byte_after(self.terms, &stores, probe, before))
    }

    /// The invented word so many after the one at `first`.
    fn word(&mut self, world: Term, first: Formula, count: u32) -> Option<Formula> {
        let epoch = self.origins.epochs.get(&world).copied().unwrap_or_default();
        let address = self.encoder.alu(ADDRESS).with(Primitive::Add, first, (8 * count).into());
        let same_epoch = || self.words.iter().filter(|word| word.epoch == epoch);
        if let Some(word) = same_epoch().find(|word| word.address == address) {
            return Some(word.value);
        }
        let fresh = self.encoder.formulas.variable(ADDRESS);
        let mut alu = self.encoder.alu(ADDRESS);
        let value = same_epoch().fold(fresh, |value, earlier| {
            let is_same = alu.equal(address, earlier.address);
            alu.select(is_same, earlier.value, value)
        });
        self.words.push(Word { epoch, address, value });
        (self.words.len() <= WORDS).then_some(value)
    }

    fn holds(&mut self, claim: Claim) -> Formula {
        let holds = self.encoder.holds(self.terms, claim);
        let Claim::Access { range, align, .. } = claim else { return holds };
        let is_valid = self.is_valid(range, align.bytes());
        self.encoder.alu(Width::BIT).and(holds, is_valid)
    }

    /// One bit: whether `range` is aligned, and in an object or else far from them all.
    fn is_valid(&mut self, range: Range, align: u64) -> Formula {
        let base = self.encoder.values[&range.base].bits;
        let mut alu = self.encoder.alu(ADDRESS);
        let address = alu.with(Primitive::Add, base, range.offset.into());
        let mut is_inside = alu.logic().constant(0);
        for (start, size) in self.objects.iter().copied().chain([(0, 1 << 56)]) {
            let distance = alu.with(Primitive::Sub, address, start.into());
            let limit = alu.constant((size + 1).saturating_sub(range.bytes.into()).into());
            let is_here = alu.below(distance, limit);
            is_inside = alu.logic().or(is_inside, is_here);
        }
        let spare = alu.with(Primitive::And, address, (align - 1).into());
        let is_aligned = alu.is(spare, 0);
        alu.logic().and(is_inside, is_aligned)
    }

    /// One bit: whether `goal` does not hold.
    fn fails(&mut self, goal: Goal) -> Option<Formula> {
        Some(match goal {
            Goal::Refines(source, target) if self.terms[source].kind.is_world() => {
                let probe = self.encoder.formulas.variable(ADDRESS);
                let (ours, theirs) = (self.byte(source, probe, 0)?, self.byte(target, probe, 0)?);
                self.encoder.differs(BYTE, ours, theirs)
            }
            Goal::Refines(source, target) => {
                let [ours, theirs] = [source, target].map(|term| self.encoder.values[&term]);
                self.encoder.differs(self.terms.width(source), ours, theirs)
            }
            Goal::Holds(claim) => {
                let holds = self.holds(claim);
                self.encoder.alu(Width::BIT).not(holds)
            }
        })
    }

    /// The input that gives each variable its value among `values`.
    fn input(&self, values: &[u128]) -> Input {
        let mut input = Input::default();
        let mut variables: Vec<_> = self.origins.values.iter().collect();
        variables.sort_unstable_by_key(|&(&term, _)| term);
        for (term, &origin) in variables {
            let value = self.encoder.values.get(term).map(|masks| values[masks.bits.index()]);
            match (origin, value) {
                (Origin::Argument(_), _) => input.arguments.push(value.unwrap_or_default()),
                (_, Some(value)) => input.choices.push((origin, value as u64)),
                (_, None) => {}
            }
        }
        for word in &self.words {
            let origin = self.image.origin_of(word.epoch, values[word.address.index()] as u64);
            input.choices.push((origin, values[word.value.index()] as u64));
        }
        input
    }
}
