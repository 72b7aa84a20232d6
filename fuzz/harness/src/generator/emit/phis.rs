//! Plans the PHIs of each block, and gives them their values edge by edge.

use super::Writer;
use super::addresses::{MERGED_ALIGN, MERGED_SIZE};
use super::scope::{Place, Value};
use crate::generator::Features;
use crate::generator::skeleton::{Form, Node, Role};
use phizz_ir::{Constant, EntityRef, Inst, Op, Opcode, Operand, OperandFlags, Part, Type};
use std::ops::Range;

/// What a PHI is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// One of the block's *ring*: PHIs of one type that trade values on back edges.
    Ring,
    Data,
    /// Nothing reads it.
    Dead,
    Pointer,
    /// It is undefined on some edges. The next PHI is its guard.
    Unsafe,
    /// An `i1` that says whether the PHI before it is defined.
    Guard,
    Word(usize),
    Selector,
    Checksum,
}

#[derive(Clone, Copy)]
pub(super) struct Phi {
    inst: Inst,
    result: Operand,
    ty: Type,
    purpose: Purpose,
    /// A PHI of the same type that it takes its values from where it can.
    twin: Option<Inst>,
}

/// Where the PHIs of one node are in the table.
#[derive(Clone)]
pub(super) struct Span {
    all: Range<usize>,
    ring: Range<usize>,
}

/// What the ring takes on a back edge.
#[derive(Clone, Copy)]
enum Trade {
    /// Each takes the one so many places on.
    Rotate(usize),
    /// Each takes the one before, and the first takes a new value.
    Forward,
    /// Each takes the one after, and the last takes a new value.
    Backward,
    /// Each takes any of them, or a new value.
    Scatter,
    Nothing,
}

impl Writer<'_, '_> {
    /// Makes the PHIs of `node`, with no entries, unless it has them.
    pub(super) fn plan_phis(&mut self, node: Node) -> Span {
        if let Some(span) = &self.state.nodes[node.index()].phis {
            return span.clone();
        }
        let position = self.code.position;
        self.code.switch_to(self.layout.block(node));
        let start = self.state.phis.len();
        let data = &self.skeleton[node];
        let mut ring = start..start;
        let is_entered = !self.skeleton.flow.predecessors(node).is_empty();
        if is_entered && data.role != Role::SecondHalf && data.form != Form::Unreachable {
            let data_first = self.choices.chance(1, 2);
            if !data_first {
                self.plan_threaded_phis(node);
            }
            ring = self.plan_data_phis(node);
            if data_first {
                self.plan_threaded_phis(node);
            }
        }
        self.code.position = position;
        let span = Span { all: start..self.state.phis.len(), ring };
        self.state.nodes[node.index()].phis = Some(span.clone());
        span
    }

    fn add_phi(&mut self, ty: Type, purpose: Purpose) {
        let (inst, result) = self.code.phi(ty);
        self.state.phis.push(Phi { inst, result, ty, purpose, twin: None });
    }

    fn add_twin(&mut self, model: usize, purpose: Purpose) {
        let twin = self.state.phis.len();
        self.add_phi(self.state.phis[model].ty, purpose);
        let phis = &mut self.state.phis;
        (phis[twin].twin, phis[model].twin) = (Some(phis[model].inst), Some(phis[twin].inst));
    }

    fn plan_threaded_phis(&mut self, node: Node) {
        let word_phis = self.word_phis;
        let first = word_phis.partition_point(|&(join, _)| join < node);
        for &(_, word) in word_phis[first..].iter().take_while(|&&(join, _)| join == node) {
            self.add_phi(self.style.word, Purpose::Word(word));
        }
        let flow = &self.skeleton.flow;
        let is_join = flow.predecessors(node).len() > 1;
        if self.skeleton[node].hoisted && (is_join || !flow.is_reachable(node)) {
            self.add_phi(self.skeleton[node].selector, Purpose::Selector);
        }
        if self.style.checksum && is_join {
            self.add_phi(self.style.main, Purpose::Checksum);
        }
    }

    /// Returns the ring.
    fn plan_data_phis(&mut self, node: Node) -> Range<usize> {
        let flow = &self.skeleton.flow;
        let predecessors = flow.predecessors(node);
        let start = self.state.phis.len();
        if predecessors.len() == 1 && !self.choices.chance(1, 8) {
            return start..start;
        }
        let neighbour = self.last_planned.replace(node);
        let model = neighbour.filter(|&other| flow.predecessors(other).len() == predecessors.len());
        if let Some(span) = model.and_then(|model| self.state.nodes[model.index()].phis.clone())
            && self.choices.chance(3, 4)
        {
            span.ring.for_each(|model| self.add_twin(model, Purpose::Ring));
            return start..self.state.phis.len();
        }

        let is_header = predecessors.iter().any(|&from| flow.dominates(node, from));
        let count = match self.choices.below(128) {
            127 => self.choices.between(2, (self.style.size / 5).clamp(2, 40)),
            _ if is_header && self.skeleton[node].dispatches => {
                self.choices.between(2, self.style.phis)
            }
            _ if is_header => self.choices.between(1, self.style.phis),
            _ => self.choices.between(0, self.style.phis - 1),
        };
        let ty = self.draw_phi_type();
        for _ in 0..count {
            self.add_phi(ty, Purpose::Ring);
        }
        let ty = self.style.data_type(self.choices);
        match self.choices.below(16) {
            15 if count > 0 => self.add_twin(start, Purpose::Data),
            14 => self.add_phi(ty, Purpose::Dead),
            12 | 13 if self.style.has(Features::UNDEFINED_VALUES) => {
                self.add_phi(ty, Purpose::Unsafe);
                self.add_phi(Type::I1, Purpose::Guard);
            }
            11 if self.style.has(Features::MEMORY) => self.add_phi(Type::Ptr, Purpose::Pointer),
            8..=10 => self.add_phi(ty, Purpose::Data),
            _ => {}
        }
        start..start + count
    }

    /// What the instruction that leaves the current node will read, if that is known yet.
    fn tested(&self) -> Option<Operand> {
        let data = &self.skeleton[self.node];
        let reads_word = matches!(data.form, Form::ShiftBranch | Form::AsmGoto);
        self.state.nodes[self.node.index()]
            .selector
            .or_else(|| reads_word.then(|| self.state.scope.word(data.word)))
    }

    /// Mostly the type of a value that wants to be passed on.
    fn draw_phi_type(&mut self) -> Type {
        if let Some(ty) = self.tested().map(|tested| self.code.type_of(tested))
            && ty.is_int()
            && ty != Type::I1
            && self.choices.chance(1, 4)
        {
            return ty;
        }
        match self.late.last().copied().or(self.state.scope.newest_debt()) {
            Some(value) if value.ty != Type::I1 && self.choices.chance(3, 4) => value.ty,
            _ => self.style.data_type(self.choices),
        }
    }

    /// Puts the results of the current node's PHIs in scope.
    pub(super) fn receive_phis(&mut self) {
        for index in self.plan_phis(self.node).all {
            let Phi { result, ty, purpose, .. } = self.state.phis[index];
            match purpose {
                Purpose::Ring | Purpose::Data => {
                    self.define(result);
                    self.maybe_read_as_float(result, ty);
                }
                Purpose::Dead | Purpose::Guard => {}
                Purpose::Pointer => {
                    let place = Place { pointer: result, size: MERGED_SIZE, align: MERGED_ALIGN };
                    self.state.scope.places.push(place);
                }
                Purpose::Unsafe => {
                    let (guard, fallback) = (self.state.phis[index + 1].result, self.constant(ty));
                    self.define_op(Op::Select, &[guard, result, fallback]);
                }
                Purpose::Word(word) => self.state.scope.set_word(word, result),
                Purpose::Selector => self.state.nodes[self.node.index()].selector = Some(result),
                Purpose::Checksum => self.inherited.checksum = Some(result),
            }
        }
    }

    /// Whether the current node gives `successor` its values. A PHI has one for the whole block,
    /// so where both halves lead to it the first decides.
    fn feeds(&self, successor: Node) -> bool {
        let first = self.skeleton.first_half(self.node);
        first == self.node || self.skeleton[first].targets[1] != successor
    }

    fn add_entry(&mut self, phi: Inst, value: Operand) {
        let block = self.layout.block(self.node);
        self.code.function.add_phi_entry(phi, value, block);
        let edges = self.skeleton[self.node].targets.len();
        let has_parallel_edges = edges > self.skeleton.flow.successors(self.node).len();
        if self.sometimes(Features::DUPLICATE_PHI_ENTRIES, if has_parallel_edges { 10 } else { 1 })
        {
            self.code.function.add_phi_entry(phi, value, block);
        }
    }

    /// Hands `successor` the value that its branch will test.
    pub(super) fn pass_selector(&mut self, successor: Node, selector: Operand) {
        let span = self.plan_phis(successor).all;
        match self.state.phis[span].iter().find(|phi| phi.purpose == Purpose::Selector) {
            Some(phi) => self.add_entry(phi.inst, selector),
            None => self.state.nodes[successor.index()].selector = Some(selector),
        }
    }

    /// Passes on the tape and the checksum, as they are at the end of the node.
    pub(super) fn feed_threaded_phis(&mut self) {
        for &successor in self.skeleton.flow.successors(self.node) {
            if !self.feeds(successor) {
                continue;
            }
            for index in self.plan_phis(successor).all {
                let Phi { inst, purpose, .. } = self.state.phis[index];
                match (purpose, self.inherited.checksum) {
                    (Purpose::Word(word), _) => self.add_entry(inst, self.state.scope.word(word)),
                    (Purpose::Checksum, Some(checksum)) => self.add_entry(inst, checksum),
                    _ => {}
                }
            }
        }
    }

    pub(super) fn feed_data_phis(&mut self) {
        for &successor in self.skeleton.flow.successors(self.node) {
            if self.feeds(successor) {
                self.feed_edge(successor);
            }
        }
    }

    fn feed_edge(&mut self, successor: Node) {
        let Span { all, ring } = self.plan_phis(successor);
        let closes_loop = self.skeleton.flow.dominates(successor, self.node);
        let trade = if closes_loop { self.draw_trade(ring.len()) } else { Trade::Nothing };
        let (mut previous, mut is_defined) = (None, true);
        for index in all {
            let phi = self.state.phis[index];
            let value = match phi.purpose {
                Purpose::Ring => match self.traded(trade, index - ring.start, ring.len()) {
                    Some(place) => self.state.phis[ring.start + place].result,
                    None => self.draw_entry(phi, previous),
                },
                Purpose::Data | Purpose::Dead => self.draw_entry(phi, previous),
                Purpose::Pointer => self.mergeable_pointer(),
                Purpose::Unsafe => {
                    is_defined = self.choices.chance(1, 2);
                    if is_defined { self.register(phi.ty) } else { self.undefined(phi.ty) }
                }
                Purpose::Guard => self.code.bits(Type::I1, is_defined.into()),
                Purpose::Word(_) | Purpose::Selector | Purpose::Checksum => continue,
            };
            self.add_entry(phi.inst, value);
            previous = Some((phi.ty, value)).filter(|_| phi.purpose == Purpose::Ring);
        }
    }

    fn draw_trade(&mut self, count: usize) -> Trade {
        if count < 2 {
            return if self.choices.chance(1, 8) { Trade::Rotate(0) } else { Trade::Nothing };
        }
        let distance = self.choices.between(1, count - 1);
        self.choices.weighted(&[
            (2, Trade::Nothing),
            (4, Trade::Rotate(distance)),
            (3, Trade::Forward),
            (2, Trade::Backward),
            (4, Trade::Scatter),
        ])
    }

    /// The place in a ring of `count` that the PHI at `place` reads.
    fn traded(&mut self, trade: Trade, place: usize, count: usize) -> Option<usize> {
        match trade {
            Trade::Rotate(distance) => Some((place + distance) % count),
            Trade::Forward => place.checked_sub(1),
            Trade::Backward => Some(place + 1).filter(|&next| next < count),
            Trade::Scatter => Some(self.choices.below(count + 1)).filter(|&other| other < count),
            Trade::Nothing => None,
        }
    }

    /// `previous` is what the PHI before this one took.
    fn draw_entry(&mut self, phi: Phi, previous: Option<(Type, Operand)>) -> Operand {
        let (ty, block) = (phi.ty, self.layout.block(self.node));
        // What a landing pad defines differs between runtimes, so only a dead PHI may take it.
        if let Some([_, selector]) = self.inherited.exception
            && (phi.purpose, ty) == (Purpose::Dead, Type::I32)
        {
            return selector;
        }
        if let Some(twin) = phi.twin
            && let &[.., value, from] = self.code.function.inputs(twin)
            && from.block() == Some(block)
            && !self.choices.chance(1, 8)
        {
            return value;
        }
        if let Some(tested) = self.tested().filter(|&tested| self.code.type_of(tested) == ty)
            && self.choices.chance(1, 3)
        {
            return tested;
        }
        if let Some(late) = self.late.iter().find(|late| late.ty == ty)
            && self.choices.chance(1, 2)
        {
            return late.operand;
        }
        if let Some(&late) = self.late.iter().find(|late| late.ty.bits() > ty.bits())
            && ty.is_int()
            && super::operands::fits_register(ty)
            && self.sometimes(Features::PARTIAL_READS, 8)
        {
            return Operand { part: Some(Part { offset: 0, width: ty.width() }), ..late.operand };
        }
        match (self.choices.below(16), previous) {
            (15, _) => self.code.bits(ty, 0),
            (14, _) => self.constant(ty),
            (13, Some((other, shared))) if other == ty => shared,
            (12, _) => {
                let source = self.value_of(ty);
                let operand = self.code.value(Opcode::Copy, ty, &[source.operand]);
                self.state.scope.offer(Value { operand, ..source });
                operand
            }
            (0..=8, _) if phi.purpose != Purpose::Dead => {
                let debt = self.state.scope.take_debt(|found| found == ty);
                debt.map_or_else(|| self.register(ty), |debt| debt.operand)
            }
            _ => match self.state.scope.find(self.choices, |found| found == ty) {
                Some(value) => value.operand,
                None => self.constant(ty),
            },
        }
    }

    /// One of the ways to say that a value does not matter.
    pub(super) fn undefined(&mut self, ty: Type) -> Operand {
        let far_above = self.inherited.undefined.filter(|_| ty == self.style.main);
        match (self.choices.below(6), far_above) {
            (0..=2, Some(register)) => register,
            (3, _) => self.code.function.constant(Constant::Poison(ty)),
            (4, _) => self.code.value(Opcode::ImplicitDef, ty, &[]),
            (5, _)
                if let Some(value) = self.state.scope.find(self.choices, |found| found == ty) =>
            {
                value.operand.with(OperandFlags::UNDEF)
            }
            _ => self.code.function.constant(Constant::Undef(ty)),
        }
    }
}
