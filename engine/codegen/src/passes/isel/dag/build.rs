//! Builds the graph of a region, and takes its instructions out of the function.
//!
//! Effects form one chain. A load hangs on the last effect before it, and the next effect waits
//! for all such loads through a token factor, so that loads are free among themselves.

use super::graph::{ENTRY, Graph, Kind, NO_VALUE, NodeId};
use super::{Dag, Marker};
use crate::Fault;
use crate::passes::isel::code::Code;
use crate::passes::isel::counters::Count;
use crate::passes::isel::known_bits::KnownBits;
use crate::passes::isel::route::{Route, held_type, input_type, is_legal};
use crate::passes::isel::rules::Operator;
use crate::passes::isel::survey::{Region, Survey};
use phizz_ir::{Base, Constant, Inst, Op, Opcode, Operand, OperandKind, Sense, Type, VReg};
use smallvec::SmallVec;

pub fn run(dag: &mut Dag, code: &mut Code<'_, '_>, survey: &Survey, region: Region) {
    dag.graph.reset();
    dag.nodes.clear();
    dag.markers.clear();
    dag.work.clear();
    let mut builder = Builder { dag, code, survey, effect: ENTRY, exports: SmallVec::new() };
    let mut next = Some(region.first);
    while let Some(inst) = next {
        next = builder.code.function.next_inst(inst).filter(|_| inst != region.last);
        if next.is_none() && region.ends_in_exit {
            builder.dag.work.extend(builder.exports.drain(..));
        }
        builder.instruction(inst);
    }
    let Builder { dag: Dag { graph, work, .. }, exports, effect, .. } = builder;
    work.extend(exports.into_iter().chain([effect]));
    graph.add(Kind::TokenFactor, NO_VALUE, work, ENTRY);
    graph.order.extend(graph.nodes_since(0));
    graph.prune();
}

struct Builder<'b, 'a, 'e> {
    /// Its work list holds what the next effect must wait for.
    dag: &'b mut Dag,
    code: &'b mut Code<'a, 'e>,
    survey: &'b Survey,
    /// The last effect.
    effect: NodeId,
    exports: SmallVec<[NodeId; 16]>,
}

impl Builder<'_, '_, '_> {
    #[inline]
    fn instruction(&mut self, inst: Inst) {
        let function = &*self.code.function;
        if function.opcode(inst).is_debug() {
            let value = function.inputs(inst)[0].vreg().and_then(|reg| self.dag.nodes.get(reg));
            return self.dag.markers.push(Marker { inst, value, after: self.effect });
        }
        let result = function.defs(inst).first().and_then(|def| def.vreg());
        let node = match (self.survey.routes[inst], result) {
            (Route::Rules(operator, ty), _) => self.operation(inst, operator, ty),
            (Route::Copy, Some(reg)) => {
                self.value(function.inputs(inst)[0], held_type(function, reg.into()))
            }
            _ => return self.lowered(inst),
        };
        self.code.function.remove_inst(inst);
        if let Some(reg) = result {
            self.define(reg, node);
        }
    }

    #[inline]
    fn operation(&mut self, inst: Inst, operator: Operator, ty: Type) -> NodeId {
        let (mut inputs, mut count) = ([ENTRY; 3], 0);
        let mut target = None;
        for index in 0..self.code.function.inputs(inst).len() {
            let input = self.code.function.inputs(inst)[index];
            target = input.block();
            if target.is_none() {
                let ty = input_type(self.code.function, (operator, ty), index, input);
                (inputs[index], count) = (self.value(input, ty), index + 1);
            }
        }
        let inputs = &inputs[..count];
        match (operator, target) {
            // A division may trap, so it must not come before an effect that it followed.
            (Operator::Op(op), _) if op.is_division() => {
                self.share(Kind::Op(op), ty, inputs, self.effect)
            }
            (Operator::Op(op), _) => self.share(Kind::Op(op), ty, inputs, ENTRY),
            (Operator::Load, _) => self.load(ty, inputs[0]),
            (_, Some(target)) => {
                let sense = if operator == Operator::Branch { Sense::If } else { Sense::Unless };
                self.add_effect(Kind::Branch(sense, target), ty, inputs)
            }
            _ => self.add_effect(Kind::Store, ty, inputs),
        }
    }

    #[inline]
    fn share(&mut self, kind: Kind, ty: Type, inputs: &[NodeId], chain: NodeId) -> NodeId {
        let size = self.dag.graph.size();
        let node = self.dag.graph.share(kind, ty, inputs, chain);
        self.code.env.stats.add(Count::DagShared, u64::from(self.dag.graph.size() == size));
        node
    }

    fn load(&mut self, ty: Type, address: NodeId) -> NodeId {
        let (graph, last) = (&self.dag.graph, self.effect);
        if let (Kind::Store, &[stored_at, value]) = (graph[last].kind, graph.inputs(last))
            && (stored_at == address || Fault::IselForwardsOtherStore.is_on())
            && graph[value].ty == ty
            && self.code.env.options.isel_combine
        {
            self.code.env.count(Count::DagForwardedStore);
            return value;
        }
        let size = graph.size();
        let chain = if Fault::IselLoadsHaveNoChain.is_on() { ENTRY } else { last };
        let load = self.share(Kind::Load, ty, &[address], chain);
        if self.dag.graph.size() != size {
            self.dag.work.push(load);
        }
        load
    }

    fn add_effect(&mut self, kind: Kind, ty: Type, inputs: &[NodeId]) -> NodeId {
        let Dag { graph, work, .. } = self.dag;
        if kind == Kind::Store && Fault::IselStoreOvertakesLoads.is_on() {
            work.clear();
        }
        // A load already comes after the last effect.
        if !work.iter().any(|&node| graph[node].chain == self.effect) {
            work.push(self.effect);
        }
        self.code.env.stats.add(Count::DagTokenFactor, u64::from(work.len() > 1));
        let chain = graph.join(work);
        work.clear();
        self.effect = graph.add(kind, ty, inputs, chain);
        self.effect
    }

    /// A deleted instruction can still be read, so the node only needs its handle.
    fn lowered(&mut self, inst: Inst) {
        let mut inputs = SmallVec::<[NodeId; 8]>::new();
        for index in 0..self.code.function.inputs(inst).len() {
            let input = self.code.function.inputs(inst)[index];
            if input.vreg().is_some() {
                inputs.push(self.value(input, held_type(self.code.function, input)));
            }
        }
        let function = &*self.code.function;
        let may_trap = matches!(function.opcode(inst), Opcode::Op(op) if op.is_division());
        let node = if function.effects(inst).is_empty() && !may_trap {
            self.dag.graph.add(Kind::Lowered(inst), NO_VALUE, &inputs, ENTRY)
        } else {
            self.add_effect(Kind::Lowered(inst), NO_VALUE, &inputs)
        };
        for index in 0..self.code.function.defs(inst).len() {
            let Some(reg) = self.code.function.defs(inst)[index].vreg() else { continue };
            let ty = held_type(self.code.function, reg.into());
            let result = self.dag.graph.add(Kind::Result(reg), ty, &[node], ENTRY);
            self.define(reg, result);
        }
        self.code.function.remove_inst(inst);
    }

    #[inline]
    fn define(&mut self, reg: VReg, node: NodeId) {
        self.dag.nodes.insert(reg, node);
        let is_exported = self.survey.usage[reg].is_needed;
        if self.dag.graph[node].ty == held_type(self.code.function, reg.into()) {
            self.dag.graph.suggest_register(node, reg, is_exported);
        }
        if is_exported {
            self.exports.push(self.dag.graph.add(Kind::Export(reg), NO_VALUE, &[node], ENTRY));
        }
    }

    /// The node for `operand`, as the type `ty`.
    #[inline]
    fn value(&mut self, operand: Operand, ty: Type) -> NodeId {
        let graph: &mut Graph = &mut self.dag.graph;
        let node = match operand.kind {
            OperandKind::Virtual(reg) => {
                self.dag.nodes.get(reg).unwrap_or_else(|| self.import(reg))
            }
            OperandKind::Const(handle) => match self.code.function[handle] {
                Constant::Bits(_, bits) => graph.number(ty, bits as u64),
                Constant::Address(Base::Slot(_), _) => {
                    graph.share(Kind::Slot(handle), Type::I64, &[], ENTRY)
                }
                Constant::Address(..) => graph.share(Kind::Symbol(handle), Type::I64, &[], ENTRY),
                _ => graph.add(Kind::Undefined(handle), ty, &[], ENTRY),
            },
            _ => unreachable!("only the lowering is given physical registers"),
        };
        if self.dag.graph[node].ty == ty {
            return node;
        }
        self.dag.graph.share(Kind::Op(Op::Bitcast), ty, &[node], ENTRY)
    }

    fn import(&mut self, reg: VReg) -> NodeId {
        let ty = held_type(self.code.function, reg.into());
        let node = self.dag.graph.add(Kind::Import(reg), ty, &[], ENTRY);
        let known = self.dag.known[reg];
        if known != KnownBits::default() && is_legal(ty) && self.code.env.options.isel_known_bits {
            self.dag.graph[node].known = known;
            self.code.env.count(Count::DagKnownAcrossBlocks);
        }
        self.dag.nodes.insert(reg, node);
        node
    }
}
