//! Taking both functions through one event.

use super::walk::{Path, Progress, Walk};
use super::{SIDES, SOURCE, TARGET};
use crate::interpreter::Origin;
use crate::prover::Obstacle;
use crate::prover::code::{Exit, returns_twice};
use crate::prover::terms::{Facts, Kind, Poison, Term};
use phizz_ir::{Access, CallFlags, Effects, Function, Inst, Opcode, Signature, Width};
use smallvec::SmallVec;

impl Walk<'_, '_> {
    pub(super) fn event(&mut self, path: &mut Path) -> Result<Progress, Obstacle> {
        let at = path.cursors.map(|cursor| cursor.at);
        if !are_alike(self.functions, at) {
            return Err(Obstacle::Events);
        }
        self.settle(path)?;
        let stored = self.match_values(at)?;
        let before = self.match_worlds()?;
        let (source, mut memory) = (self.functions[SOURCE], *self.judge.terms.facts(before));
        let opcode = source.opcode(at[SOURCE]);
        let mut results = Facts::default();
        match opcode {
            Opcode::Return | Opcode::Resume | Opcode::Trap => return Ok(Progress::Done),
            Opcode::Load(_) => results = memory,
            Opcode::Store(_) | Opcode::MemSet { .. } => memory = memory.join(stored),
            Opcode::AtomicUpdate(..) | Opcode::CompareExchange(_) => {
                (results, memory) = (memory, memory.join(stored));
            }
            // By the second return, anything may have been stored.
            Opcode::Call(_) if returns_twice(source, at[SOURCE]) => {
                let poison = if self.rules.poison { Poison::Partly } else { Poison::Never };
                memory = Facts { poison, ..Facts::any(Width::BIT) };
            }
            _ => {}
        }
        let after = self.judge.terms.fresh(Kind::World, Width::BIT, memory);
        for side in SIDES {
            self.sides[side].log.world = after;
        }
        self.count_event(path, at[SOURCE], after);
        (path.first_access, path.moves_alone) = (self.sides[SOURCE].log.claims.len(), 0);

        if let Opcode::Asm(_) = opcode {
            SIDES.into_iter().try_for_each(|side| self.executor(side).asm(at[side]))?;
        } else {
            for side in SIDES {
                let inputs = self.functions[side].inputs(at[side]);
                self.executor(side).clobber(inputs);
            }
            if let Opcode::Call(signature) = opcode {
                // Unwinding writes no results.
                return self.after_call(path, &source[signature]);
            }
            self.give_results(path, results)?;
        }
        if let Opcode::Opaque(_) = opcode {
            let [ours, theirs] = SIDES.map(|side| self.executor(side).opaque_exits(at[side]));
            for (ours, theirs) in ours.into_iter().zip(theirs) {
                self.fork(path.clone(), [Some(ours), Some(theirs)], None);
            }
            return Ok(Progress::Done);
        }
        self.go_on(path)
    }

    /// Counts as the interpreter does, so that a path can be turned into its input.
    fn count_event(&mut self, path: &mut Path, inst: Inst, after: Term) {
        use Opcode::*;
        let source = self.functions[SOURCE];
        let (is_counted, rewrites) = match source.opcode(inst) {
            Params | LandingPad(_) | Alloca(_) | StackSave | StackRestore | LifetimeStart
            | LifetimeEnd => (false, false),
            Call(_) | VaStart => (true, true),
            Asm(_) | Opaque(_) => {
                (true, source.effects(inst).intersects(Effects::WRITES | Effects::CALLS))
            }
            _ => (true, false),
        };
        path.events += u32::from(is_counted);
        path.epoch += u32::from(rewrites);
        if let Some(unrolling) = &mut self.unrolling {
            unrolling.origins.epochs.insert(after, path.epoch);
        }
    }

    fn go_on(&mut self, path: &mut Path) -> Result<Progress, Obstacle> {
        for side in SIDES {
            self.leave(side, &mut path.cursors[side], Exit::Onward)?;
        }
        Ok(Progress::GoesOn)
    }

    fn after_call(&mut self, path: &mut Path, signature: &Signature) -> Result<Progress, Obstacle> {
        let at = path.cursors.map(|cursor| cursor.at);
        let pads = SIDES.map(|side| self.functions[side].targets(at[side]).next().map(Exit::To));
        if pads[SOURCE].is_some() {
            let unwound = [&path.unwound[..], &[path.events - 1]].concat();
            self.fork(Path { unwound, ..path.clone() }, pads, None);
        }
        if signature.flags.contains(CallFlags::NO_RETURN) {
            return Ok(Progress::Done);
        }
        self.give_results(path, Facts::default())?;
        self.go_on(path)
    }

    /// Checks the values that the event shows, and gives the facts of memory that holds the last.
    fn match_values(&mut self, at: [Inst; 2]) -> Result<Facts, Obstacle> {
        let functions = self.functions;
        let [ours, theirs] = SIDES
            .map(|side| functions[side].inputs(at[side]).iter().filter(|input| input.is_value()));
        if ours.clone().count() != theirs.clone().count() {
            return Err(Obstacle::Events);
        }
        let mut stored = Facts::default();
        for (index, (&ours, &theirs)) in ours.zip(theirs).enumerate() {
            if functions[SOURCE].type_of(ours) != functions[TARGET].type_of(theirs) {
                return Err(Obstacle::Events);
            }
            let (ours, theirs) =
                (self.executor(SOURCE).read(ours)?, self.executor(TARGET).read(theirs)?);
            if !self.judge.refines_given(ours, theirs, &self.sides[SOURCE].log.claims) {
                return Err(Obstacle::Value(index));
            }
            let (facts, width) = (self.judge.terms.facts(ours), self.judge.terms.width(ours));
            stored.undefined |= u128::from(facts.undefined != 0 || !width.bits().is_multiple_of(8));
            if facts.poison != Poison::Never {
                stored.poison = Poison::Partly;
            }
        }
        Ok(stored)
    }

    /// Writes the same new values to the defs of both. They are defined if `memory` is.
    fn give_results(&mut self, path: &Path, memory: Facts) -> Result<(), Obstacle> {
        let at = path.cursors.map(|cursor| cursor.at);
        let mut results: SmallVec<[Term; 4]> = SmallVec::new();
        for side in SIDES {
            let mut executor = self.executor(side);
            for (index, &def) in executor.function.defs(at[side]).iter().enumerate() {
                let width = executor.width_of(def);
                if index == results.len() {
                    let undefined = if memory.undefined == 0 { 0 } else { width.mask() };
                    let poison = memory.poison.min(Poison::Wholly);
                    let facts = Facts { undefined, poison, ..Facts::default() };
                    results.push(executor.judge.terms.fresh(Kind::Variable, width, facts));
                } else if executor.judge.terms.width(results[index]) != width {
                    return Err(Obstacle::Events);
                }
                executor.write(def, results[index]);
            }
        }
        if let Some(unrolling) = &mut self.unrolling {
            let origin = |index| match path.events.checked_sub(1) {
                _ if self.functions[SOURCE].opcode(at[SOURCE]) == Opcode::Params => {
                    Origin::Argument(index)
                }
                event => Origin::Result { event: event.unwrap_or_default(), index },
            };
            unrolling.origins.values.extend(results.into_iter().zip((0..).map(origin)));
        }
        Ok(())
    }
}

/// Whether the target's event is the source's, given equal values.
fn are_alike([source, target]: [&Function; 2], [ours, theirs]: [Inst; 2]) -> bool {
    use Opcode::*;
    let same_access =
        |a: Access, b: Access| Access { align: b.align, ..a } == b && b.align <= a.align;
    source.targets(ours).count() == target.targets(theirs).count()
        && match (source.opcode(ours), target.opcode(theirs)) {
            (Call(a), Call(b)) => source[a] == target[b],
            (LandingPad(a), LandingPad(b)) => source[a] == target[b],
            (Opaque(a), Opaque(b)) => {
                let differing = source[a].effects ^ target[b].effects;
                source[a].name == target[b].name && Effects::UNIQUE.contains(differing)
            }
            (Load(a), Load(b))
            | (Store(a), Store(b))
            | (CompareExchange(a), CompareExchange(b)) => same_access(a, b),
            (AtomicUpdate(update, a), AtomicUpdate(other, b)) => {
                update == other && same_access(a, b)
            }
            (Alloca(a), Alloca(b)) => a <= b,
            (a, b) => a == b,
        }
}
