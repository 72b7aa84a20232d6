//! Combining and legalising: each is one walk that replaces nodes by the rules of a table.
//!
//! The walk goes from inputs to users, and each node that a rule makes is rewritten before it is
//! used. So the inputs of a node are final by the time its turn comes, and no work list is needed.

use super::Dag;
use super::graph::{ENTRY, Graph, Kind, NodeId, Stage};
use crate::Fault;
use crate::passes::isel::code::Code;
use crate::passes::isel::counters::Count;
use crate::passes::isel::known_bits::KnownBits;
use crate::passes::isel::matcher::{Bound, Match, Subject};
use crate::passes::isel::rules::{Form, Key, MAX_VARIABLES, Operator, Table, Term};
use crate::passes::isel::survey::Survey;
use phizz_ir::semantics::{Concrete, compute};
use phizz_ir::{Op, Sense, Type};

/// How deep combines may set off further combines.
const MAX_DEPTH: u32 = 12;

/// Brings every node to `stage`.
pub fn run(dag: &mut Dag, code: &mut Code<'_, '_>, survey: &Survey, stage: Stage) {
    let Dag { graph, work, .. } = dag;
    let legaliser = Table::Legalise.matcher();
    let is_suspect = |&node: &NodeId| legaliser.covers(graph[node].key, graph[node].ty);
    if stage == Stage::Legalised && !graph.order.iter().any(is_suspect) {
        return;
    }
    work.clear();
    std::mem::swap(work, &mut graph.order);
    let mut rewriter = Rewriter { graph, code, survey, stage, depth: 0, has_changed: false };
    for &node in work.iter() {
        rewriter.settle(node);
    }
    if rewriter.has_changed {
        graph.prune();
    }
}

struct Rewriter<'r, 'a, 'e> {
    graph: &'r mut Graph,
    code: &'r mut Code<'a, 'e>,
    survey: &'r Survey,
    stage: Stage,
    depth: u32,
    has_changed: bool,
}

impl Rewriter<'_, '_, '_> {
    /// Rewrites `node`, and gives what stands for it. That is then in the order.
    fn settle(&mut self, node: NodeId) -> NodeId {
        let node = self.graph.resolve(node);
        if std::mem::replace(&mut self.graph[node].stage, self.stage) == self.stage {
            return node;
        }
        // A rule may have found a node that an earlier phase dropped together with its inputs.
        for index in 0..if self.depth > 0 { self.graph.inputs(node).len() } else { 0 } {
            self.settle(self.graph.inputs(node)[index]);
        }
        let twin = self.graph.refresh(node).map(|twin| self.settle(twin));
        let Some(new) = twin.or_else(|| self.improve(node)).filter(|&new| new != node) else {
            self.graph.order.push(node);
            return node;
        };
        self.has_changed = true;
        self.graph.replace(node, new);
        self.graph[new].uses += self.graph[node].uses;
        if let Some(reg) = self.graph[node].register.expand() {
            self.graph.suggest_register(new, reg, self.survey.usage[reg].is_needed);
        }
        new
    }

    #[inline]
    fn improve(&mut self, node: NodeId) -> Option<NodeId> {
        if !matches!(self.graph[node].kind, Kind::Op(_) | Kind::Branch(..) | Kind::Import(_)) {
            return None;
        }
        // Legalising also combines what it makes.
        let may_combine = self.code.env.options.isel_combine
            && (self.stage == Stage::Combined || self.depth > 0)
            && self.depth < MAX_DEPTH;
        if may_combine {
            if let Some(bits) = self.constant_value(node) {
                return Some(self.number(self.graph[node].ty, bits));
            }
            if let Some(found) = Table::Combine.matcher().find(self.graph, node, false) {
                return Some(self.apply(node, &found));
            }
        }
        if self.stage != Stage::Legalised {
            return None;
        }
        let found = Table::Legalise.matcher().find(self.graph, node, false)?;
        Some(self.apply(node, &found))
    }

    #[inline]
    fn constant_value(&mut self, node: NodeId) -> Option<u64> {
        let graph = &*self.graph;
        let ty = graph[node].ty;
        let is_number = |input: &NodeId| matches!(graph[*input].kind, Kind::Number(_));
        if let (Kind::Op(op), inputs) = (graph[node].kind, graph.inputs(node))
            && inputs.iter().all(is_number)
        {
            let bits =
                [0, 1, 2].map(|at| inputs.get(at).map_or(0, |&n| graph[n].known.ones.into()));
            let folded = compute(&mut Concrete, op, ty, graph[inputs[0]].ty, bits);
            self.code.env.count(Count::DagFoldedConstant);
            return (folded.undefined_behaviour == 0).then_some(folded.bits as u64);
        }
        let bits = graph[node].known.constant(ty)?;
        self.code.env.count(Count::DagKnownConstant);
        Some(bits)
    }

    fn number(&mut self, ty: Type, bits: u64) -> NodeId {
        let number = self.graph.number(ty, bits);
        self.settle(number)
    }

    fn apply(&mut self, old: NodeId, found: &Match<'_, NodeId>) -> NodeId {
        self.code.env.count(found.rule);
        if found.rule.is_identity {
            return old;
        }
        self.depth += 1;
        let new = self.build(old, &found.rule.result, &found.variables);
        self.depth -= 1;
        new
    }

    fn build(&mut self, old: NodeId, term: &Term, variables: &[NodeId; MAX_VARIABLES]) -> NodeId {
        let operator = match term.form {
            Form::Variable(index) => return variables[index],
            Form::Apply(operator) if !term.is_constant => operator,
            _ => return self.number(term.ty, term.evaluate(&Bound(self.graph, variables)) as u64),
        };
        let mut inputs = [ENTRY; 3];
        for (node, input) in inputs.iter_mut().zip(&term.inputs) {
            *node = self.build(old, input, variables);
        }
        let (inputs, chain) = (&inputs[..term.inputs.len()], self.graph[old].chain);
        let node = match (operator, self.graph[old].kind) {
            (Operator::Op(op), _) => {
                let op = if op == Op::SExt && Fault::IselCombineZeroExtends.is_on() {
                    Op::ZExt
                } else {
                    op
                };
                let chain = if op.is_division() { chain } else { ENTRY };
                self.graph.share(Kind::Op(op), term.ty, inputs, chain)
            }
            (_, Kind::Branch(_, target)) => {
                let sense = if operator == Operator::Branch { Sense::If } else { Sense::Unless };
                self.graph.add(Kind::Branch(sense, target), term.ty, inputs, chain)
            }
            _ => unreachable!("a rewrite makes no memory access"),
        };
        self.settle(node)
    }
}

impl Subject for Graph {
    type Value = NodeId;

    #[inline]
    fn key(&self, node: NodeId) -> Key {
        self[node].key
    }

    #[inline]
    fn ty(&self, node: NodeId) -> Type {
        self[node].ty
    }

    #[inline]
    fn input(&self, node: NodeId, index: usize) -> NodeId {
        self.inputs(node)[index]
    }

    #[inline]
    fn known(&self, node: NodeId) -> KnownBits {
        self[node].known
    }

    #[inline]
    fn has_one_use(&self, node: NodeId) -> bool {
        self[node].uses <= 1
    }

    /// Loads are folded when instructions are selected, and not before.
    fn may_fold(&mut self, _: NodeId, _: bool) -> bool {
        false
    }
}
