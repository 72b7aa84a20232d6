//! Running one function on terms, from one point of interest to the next.

use super::{Code, Registers};
use crate::interpreter::Image;
use crate::prover::Obstacle;
use crate::prover::claim::Claim;
use crate::prover::judge::Judge;
use crate::prover::terms::{Facts, Kind, Range, Term, Terms};
use phizz_ir::target::Flow;
use phizz_ir::{
    Align, Base, Block, Effects, Function, Inst, IntCond, Op, Opcode, Operand, Sense, Width,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// What the two functions leave open, and the proof has therefore no need to model.
#[derive(Clone, Copy, Default)]
pub(in crate::prover) struct Rules {
    /// Whether the target has poison. If not, the source's is taken for `undef`, which asks more.
    pub poison: bool,
    /// Whether the target has lifetime markers. If not, the source's are ignored, which asks more.
    pub lifetimes: bool,
    /// Whether the source has instructions that may trap. If not, the target's must never do so.
    pub traps: bool,
    /// Whether `freeze` matters. The source's does not in machine code, where every bit is fixed.
    pub freeze: bool,
}

/// What one function has done on the path in hand, besides changing its places.
pub(in crate::prover) struct Log {
    pub world: Term,
    /// What must hold for its behaviour to be defined, each with the number of traps before it.
    pub claims: Vec<(Claim, usize)>,
    /// The condition of each instruction that may have trapped, and the world there.
    pub traps: Vec<(Term, Term)>,
    /// What it has frozen.
    pub frozen: Vec<Term>,
}

impl Default for Log {
    fn default() -> Self {
        Self { world: Term::NONE, claims: Vec::new(), traps: Vec::new(), frozen: Vec::new() }
    }
}

impl Log {
    pub fn claim(&mut self, claim: Claim) {
        self.claims.push((claim, self.traps.len()));
    }
}

/// A way on from an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in crate::prover) enum Exit {
    Onward,
    To(Block),
}

/// How a branch chooses its way. An undefined selector is undefined behaviour.
#[derive(Clone)]
pub(in crate::prover) struct Decision {
    pub selector: Term,
    /// By ascending value.
    pub cases: SmallVec<[(u128, Exit); 2]>,
    /// With none, any other value is undefined behaviour.
    pub otherwise: Option<Exit>,
}

impl Decision {
    /// A choice between two ways. Its selector is never a negation.
    pub fn on_bit(terms: &Terms, bit: Term, zero: Exit, one: Exit) -> Self {
        match terms.negated(bit) {
            Some(inner) => Self::on_bit(terms, inner, one, zero),
            None => Self { selector: bit, cases: smallvec![(0, zero), (1, one)], otherwise: None },
        }
    }

    pub(super) fn table(selector: Term, ways: impl Iterator<Item = Exit>) -> Self {
        Self { selector, cases: (0..).zip(ways).collect(), otherwise: None }
    }

    /// The way that `value` leads.
    pub fn exit(&self, value: u128) -> Option<Exit> {
        let found = self.cases.binary_search_by_key(&value, |case| case.0);
        found.map_or(self.otherwise, |index| Some(self.cases[index].1))
    }
}

/// An instruction that one function cannot run without regard to the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::prover) enum Stop {
    /// It is an event, or changes which memory is valid.
    Event,
    Branch,
    Unreachable,
}

/// Runs the instructions of one function.
pub(in crate::prover) struct Executor<'a> {
    pub function: &'a Function,
    pub image: &'a Image<'a>,
    pub code: &'a Code,
    pub rules: Rules,
    pub judge: &'a mut Judge,
    /// Whether it is the source.
    pub leads: bool,
    pub registers: &'a mut Registers,
    pub log: &'a mut Log,
    /// The bits that each function's nth `freeze` of a term chooses. The source is free to choose
    /// what the target does.
    pub fillers: &'a mut FxHashMap<(Term, usize), Term>,
}

impl Executor<'_> {
    /// Why `inst` cannot be given to [`Executor::step`], if it cannot.
    #[inline]
    pub fn stop(&self, inst: Inst) -> Option<Stop> {
        use Opcode::*;
        let event_if = |condition: bool| condition.then_some(Stop::Event);
        let is_event = |effects: Effects| {
            effects.intersects(Effects::WRITES | Effects::CALLS | Effects::ORDERED)
        };
        match self.function.opcode(inst) {
            Phi | Debug(_) | Copy | ImplicitDef | Freeze | Op(_) | Assume | Jump => None,
            Load(access) | Store(access) => event_if(access.is_ordered()),
            MemCopy { volatile } | MemSet { volatile } => event_if(volatile),
            LifetimeStart | LifetimeEnd => event_if(self.rules.lifetimes),
            Asm(effects) => event_if(is_event(effects)),
            Params | LandingPad(_) | Trap | AtomicUpdate(..) | CompareExchange(_) | Fence(_)
            | Alloca(_) | StackSave | StackRestore | VaStart | Call(_) | Return | Resume => {
                Some(Stop::Event)
            }
            Branch(_) | ShiftBranch(_) | Switch | JumpTable | IndirectJump | AsmGoto => {
                Some(Stop::Branch)
            }
            Unreachable => Some(Stop::Unreachable),
            Opaque(opaque) => match self.function[opaque].effects {
                effects if is_event(effects) => Some(Stop::Event),
                _ if self.function.targets(inst).next().is_some() => Some(Stop::Branch),
                effects => event_if(effects.contains(Effects::BARRIER)),
            },
            Target(op) => match self.function.machine().instructions[op].meaning.flow {
                Flow::Next | Flow::Jump => None,
                Flow::Branch(_) | Flow::Table(_) => Some(Stop::Branch),
            },
        }
    }

    /// Runs an instruction that is no [`Stop`].
    #[inline]
    pub fn step(&mut self, inst: Inst) -> Result<Exit, Obstacle> {
        let (defs, inputs) = self.function.defs_and_inputs(inst);
        let result = match self.function.opcode(inst) {
            Opcode::Copy => self.read(inputs[0])?,
            Opcode::ImplicitDef => self.judge.terms.undefined(self.width_of(defs[0])),
            Opcode::Op(op) => {
                let mut values = [Term::NONE; 3];
                for (value, &input) in values.iter_mut().zip(inputs) {
                    let bits = self.read(input)?;
                    *value = self.judge.terms.whole(bits);
                }
                self.operate(op, self.width_of(defs[0]), &values[..op.arity()])?
            }
            Opcode::Freeze => {
                let value = self.read(inputs[0])?;
                self.freeze(value)
            }
            Opcode::Load(access) => {
                let address = self.read(inputs[0])?;
                self.load(address, self.width_of(defs[0]), access.align)?
            }
            opcode => return self.step_with_no_single_result(inst, opcode),
        };
        let result = self.share(result);
        self.clobber(inputs);
        self.write(defs[0], result);
        Ok(Exit::Onward)
    }

    fn step_with_no_single_result(&mut self, inst: Inst, opcode: Opcode) -> Result<Exit, Obstacle> {
        let inputs = self.function.inputs(inst);
        match opcode {
            Opcode::Store(access) => {
                let (address, value) = (self.read(inputs[0])?, self.read(inputs[1])?);
                self.store(address, value, access.align)?;
                self.clobber(inputs);
            }
            Opcode::MemCopy { .. } => self.write_many(Kind::Copy, inputs)?,
            Opcode::MemSet { .. } => self.write_many(Kind::Fill, inputs)?,
            Opcode::Assume => {
                let holds = self.read(inputs[0])?;
                let fails = self.judge.terms.not(holds);
                self.log.claim(Claim::Zero(fails));
            }
            Opcode::Asm(_) => self.asm(inst)?,
            Opcode::Opaque(opaque) => drop(self.opaque(inst, &self.function[opaque])?),
            Opcode::Target(op) => {
                self.target_instruction(inst, op)?;
                if self.function.machine().instructions[op].meaning.flow == Flow::Jump {
                    return Ok(self.first_target(inst));
                }
            }
            Opcode::Jump => return Ok(self.first_target(inst)),
            Opcode::Debug(_) | Opcode::LifetimeStart | Opcode::LifetimeEnd => {}
            _ => unreachable!("{opcode:?} is not a step"),
        }
        Ok(Exit::Onward)
    }

    /// In a thorough proof the source offers each value that it computes, and the target takes
    /// the source's term for one that it computes in another way.
    #[inline]
    pub(super) fn share(&mut self, term: Term) -> Term {
        if !self.judge.terms.is_thorough || self.judge.terms.facts(term).private {
            term
        } else if self.leads {
            self.judge.offer(term);
            term
        } else {
            self.judge.adopt(term)
        }
    }

    fn first_target(&self, inst: Inst) -> Exit {
        Exit::To(self.function.targets(inst).next().expect("the verifier found a block here"))
    }

    pub(super) fn operate(
        &mut self,
        op: Op,
        width: Width,
        inputs: &[Term],
    ) -> Result<Term, Obstacle> {
        if op.is_division() {
            if inputs.iter().any(|&input| self.judge.terms.facts(input).private) {
                return Err(Obstacle::Slots);
            }
            let signed = matches!(op, Op::SDiv | Op::SRem);
            self.log.claim(Claim::Divides { signed, dividend: inputs[0], divisor: inputs[1] });
            // A division by a constant is computed by way of a quotient by its magnitude.
            if let Some(divisor) = self.judge.terms.known(inputs[1]).filter(|_| self.leads) {
                let magnitude = if signed { width.signed(divisor).unsigned_abs() } else { divisor };
                let quotient = self.judge.terms.with(
                    if signed { Op::SDiv } else { Op::UDiv },
                    inputs[0],
                    magnitude,
                );
                self.share(quotient);
            }
        }
        Ok(self.judge.terms.op(op, width, inputs))
    }

    pub(super) fn note_access(&mut self, range: Range, align: Align, writes: bool) {
        self.log.claim(Claim::Access { range, align, writes });
    }

    fn write_many(&mut self, kind: Kind, inputs: &[Operand]) -> Result<(), Obstacle> {
        let (to, from, length) =
            (self.read(inputs[0])?, self.read(inputs[1])?, self.read(inputs[2])?);
        if kind == Kind::Copy {
            self.log.claim(Claim::Span { address: from, length, writes: false });
        }
        self.log.claim(Claim::Span { address: to, length, writes: true });
        let rest = self.judge.terms.append(from, length);
        self.log.world = self.judge.terms.make(kind, Width::BIT, &[self.log.world, to, rest]);
        self.clobber(inputs);
        Ok(())
    }

    /// Each piece is frozen on its own, so that a value is frozen alike when it has been widened.
    fn freeze(&mut self, value: Term) -> Term {
        // The target may have no need of its choice, and then keeps the same terms as the source.
        if !self.rules.freeze && (self.leads || !self.judge.terms.is_thorough) {
            return self.judge.terms.thaw(value);
        }
        let pieces: SmallVec<[_; 2]> = self.judge.terms.pieces(value).collect();
        let mut result = None;
        for (_, mut piece) in pieces {
            if !self.judge.terms.is_defined(piece) {
                let width = self.judge.terms.width(piece);
                let earlier = self.log.frozen.iter().filter(|&&other| other == piece).count();
                let fresh = || self.judge.terms.fresh(Kind::Variable, width, Facts::default());
                let filler = *self.fillers.entry((piece, earlier)).or_insert_with(fresh);
                self.log.frozen.push(piece);
                piece = self.judge.terms.make(Kind::Frozen, width, &[piece, filler]);
            }
            result = Some(result.map_or(piece, |low| self.judge.terms.concat(low, piece)));
        }
        result.expect("a value has a piece")
    }

    /// Runs a [`Stop::Branch`] up to where it chooses its way.
    pub fn decide(&mut self, inst: Inst) -> Result<Decision, Obstacle> {
        let function = self.function;
        let (defs, inputs) = function.defs_and_inputs(inst);
        let to = |operand: Operand| Exit::To(operand.block().expect("a branch names blocks"));
        let opcode = function.opcode(inst);
        let selector = match opcode {
            Opcode::Target(op) => return self.target_instruction(inst, op)?.ok_or(Obstacle::Lost),
            Opcode::Opaque(info) => {
                return self.opaque(inst, &function[info])?.ok_or(Obstacle::Lost);
            }
            _ => self.read(inputs[0])?,
        };
        let mut decision = match opcode {
            Opcode::Branch(sense) | Opcode::ShiftBranch(sense) => {
                if let [rest] = *defs {
                    let shifted = self.shift_out(selector);
                    self.write(rest, shifted);
                }
                let bit = self.judge.terms.low(selector, Width::BIT);
                let mut ways = [Exit::Onward, to(inputs[1])];
                ways.rotate_left(usize::from(sense == Sense::Unless));
                Decision::on_bit(&self.judge.terms, bit, ways[0], ways[1])
            }
            Opcode::AsmGoto => {
                let mask = self.read(inputs[1])?;
                let moved = inputs[2..].iter().take(defs.len()).map(|&input| self.read(input));
                let moved: SmallVec<[Term; 2]> = moved.collect::<Result<_, _>>()?;
                self.clobber(inputs);
                defs.iter().zip(moved).for_each(|(&def, value)| self.write(def, value));
                // Every tested bit must be defined, which `eq` would not ask.
                let bits = self.judge.terms.thaw(selector);
                let tested = self.judge.terms.binary(Op::And, bits, mask);
                let is_zero = self.judge.terms.with(Op::ICmp(IntCond::Ult), tested, 1);
                Decision::on_bit(&self.judge.terms, is_zero, self.first_target(inst), Exit::Onward)
            }
            Opcode::Switch => {
                let cases = inputs[2..].as_chunks::<2>().0.iter();
                let cases =
                    cases.filter_map(|case| Some((function.as_bits(case[0])?, to(case[1]))));
                Decision { selector, cases: cases.collect(), otherwise: Some(to(inputs[1])) }
            }
            Opcode::JumpTable => Decision::table(selector, function.targets(inst).map(Exit::To)),
            _ => {
                let address = |block| self.image.address(Base::Block(function.symbol, block));
                let cases =
                    function.targets(inst).map(|block| (address(block).into(), Exit::To(block)));
                Decision { selector, cases: cases.collect(), otherwise: None }
            }
        };
        decision.cases.sort_unstable();
        decision.cases.dedup();
        Ok(decision)
    }

    /// `bits` shifted right by one, with a zero above it even if it is poison.
    fn shift_out(&mut self, bits: Term) -> Term {
        match self.judge.terms.width(bits) {
            Width::BIT => self.judge.terms.constant(Width::BIT, 0),
            width => {
                let rest = self.judge.terms.high(bits, 1);
                self.judge.terms.pad_with_zeros(rest, width)
            }
        }
    }

    /// Runs the PHIs of `to` for the edge from `from`, and gives the instruction after them.
    pub fn enter(&mut self, from: Block, to: Block) -> Result<Option<Inst>, Obstacle> {
        let moves = self.code.moves.on_edge(self.function, from, to);
        let values = moves.iter().map(|&[_, value]| self.read(value));
        let values: SmallVec<[Term; 32]> = values.collect::<Result<_, _>>()?;
        moves.iter().zip(values).for_each(|(&[def, _], value)| self.write(def, value));
        Ok(self.function.insts(to).nth(moves.len()))
    }
}
