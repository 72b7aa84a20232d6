//! Where registers are cut into lanes, and the moves between lanes.

use super::{Lanes, Lowering, Result, Unsupported};
use crate::mir::machine::Bits;
use phizz_ir::{Constant, Operand, Type, Width};

const WORD: u32 = 64;

/// The positions within a word at which a lane starts, in the first word and in the others. They
/// hold for all registers, so that the lanes of a value depend only on its width.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cuts {
    first: u64,
    others: u64,
    /// Whether values move between words, which must then be cut alike.
    pub(super) periodic: bool,
}

impl Cuts {
    fn add(&mut self, bits: &Bits) {
        self.periodic |= bits.start >= WORD && bits.start.is_multiple_of(bits.len() as u32);
        for position in [bits.start, bits.end].into_iter().filter(|it| !it.is_multiple_of(WORD)) {
            *if position < WORD { &mut self.first } else { &mut self.others } |=
                1 << (position % WORD);
        }
        if self.periodic {
            self.first |= self.others;
            self.others = self.first;
        }
    }

    fn next_after(self, position: u32) -> u32 {
        let (cuts, offset) =
            (if position < WORD { self.first } else { self.others }, position % WORD);
        position + 1 + (cuts >> offset >> 1).trailing_zeros().min(WORD - 1 - offset)
    }
}

/// Something that holds bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cell<'a> {
    Root(usize),
    Virtual(&'a str),
    Slot(u32),
    Loaded,
    /// The value on its way to the PHI at this place in the text.
    Incoming(usize),
}

impl<'a> Lowering<'a> {
    /// Each lane of `cell` within `bits`, and the bit that it starts at.
    pub(super) fn placed_lanes(&mut self, cell: Cell<'a>, bits: Bits) -> Vec<(u32, Operand)> {
        let root = if let Cell::Root(root) = cell { Some(&self.machine.roots[root]) } else { None };
        let is_whole = root.is_some_and(|root| root.status && root.width <= Width::MAX.bits());
        if !is_whole && !bits.is_empty() {
            self.cuts.add(&bits);
        }
        let (mut lanes, mut start) = (Vec::new(), bits.start);
        while start < bits.end {
            let end = if is_whole { bits.end } else { self.cuts.next_after(start) };
            let (function, ty) = (&mut self.out.function, Type::int(end - start));
            let lane = match root.is_some_and(|root| root.zero) {
                true => function.bits(ty, 0),
                false => {
                    (*self.lanes.entry((cell, start)).or_insert_with(|| function.add_vreg(ty)))
                        .into()
                }
            };
            lanes.push((std::mem::replace(&mut start, end), lane));
        }
        lanes
    }

    pub(super) fn lanes_of(&mut self, cell: Cell<'a>, bits: Bits) -> Lanes {
        self.placed_lanes(cell, bits).into_iter().map(|(_, lane)| lane).collect()
    }

    pub(super) fn type_of(&self, lane: Operand) -> Type {
        self.out.function.type_of(lane).expect("a lane is a value")
    }

    /// A new register of the type of `lane`.
    pub(super) fn temporary(&mut self, lane: Operand) -> Operand {
        let ty = self.type_of(lane);
        self.out.function.add_vreg(ty).into()
    }

    /// Undefined bits of the type of `lane`.
    pub(super) fn undefined_like(&mut self, lane: Operand) -> Operand {
        let ty = self.type_of(lane);
        if self.is_search() {
            return self.out.function.constant(Constant::Undef(ty));
        }
        (*self.tokens.entry(ty.bits()).or_insert_with(|| self.out.function.add_vreg(ty))).into()
    }

    /// Whether the current block shows that `lane` is undefined.
    pub(super) fn is_undefined(&self, lane: Operand) -> bool {
        let is_token = |reg| self.tokens.get(&self.type_of(lane).bits()) == Some(&reg);
        lane.vreg().is_some_and(|reg| self.undefined.contains(&reg) || is_token(reg))
    }

    /// Writes one lane. A write to the zero register is dropped.
    pub(super) fn assign(&mut self, to: Operand, from: Operand) {
        let Some(reg) = to.vreg().filter(|_| to != from) else { return };
        match self.is_undefined(from) {
            true => self.undefined.insert(reg),
            false => self.undefined.remove(&reg),
        };
        self.builder().copy(to, from);
    }

    pub(super) fn lose(&mut self, lanes: &[Operand]) {
        for &lane in lanes {
            let undefined = self.undefined_like(lane);
            self.assign(lane, undefined);
        }
    }

    /// Writes the low bits of `number`, with its sign extended, to `lanes`.
    pub(super) fn fill(&mut self, lanes: &[Operand], mut number: i128) {
        for &lane in lanes {
            let ty = self.type_of(lane);
            let bits = self.out.function.bits(ty, number as u128);
            self.assign(lane, bits);
            number >>= ty.bits().min(127);
        }
    }

    /// Copies all lanes at once. Those of `to` that `from` is too narrow for become undefined.
    pub(super) fn transfer(&mut self, to: &[Operand], from: &[Operand]) -> Result {
        if to.iter().zip(from).any(|(&a, &b)| self.type_of(a) != self.type_of(b)) {
            return Err(Unsupported(
                "it copies between registers whose parts do not line up".into(),
            ));
        }
        let mut from = Lanes::from_slice(&from[..from.len().min(to.len())]);
        for (index, lane) in from.iter_mut().enumerate() {
            if to[..index].contains(lane) {
                let saved = self.temporary(*lane);
                self.assign(saved, std::mem::replace(lane, saved));
            }
        }
        to.iter().zip(&from).for_each(|(&to, &from)| self.assign(to, from));
        self.lose(&to[from.len()..]);
        Ok(())
    }
}
