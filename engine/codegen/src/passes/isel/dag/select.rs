//! Selects the nodes of a legal graph, from the root towards the leaves.
//!
//! A node is selected only if something that was selected needs it, so what a pattern covers
//! disappears. The instructions for one node become machine nodes that are glued together.

use super::Dag;
use super::fold::Verdict;
use super::graph::{ENTRY, Kind, NO_VALUE, NodeId, Stage};
use crate::passes::isel::code::Code;
use crate::passes::isel::counters::Count;
use crate::passes::isel::instantiate::{self, Host, Outcome};
use crate::passes::isel::known_bits::KnownBits;
use crate::passes::isel::lower;
use crate::passes::isel::matcher::Subject;
use crate::passes::isel::rules::Key;
use crate::{Fault, Unsupported};
use phizz_ir::{Const, Inst, Opcode, Operand, Position, Type, VReg};
use phizz_x64::registers::natural_class;
use smallvec::SmallVec;

/// The instructions go in above `code.position`, in the order of the graph.
pub fn run(dag: &mut Dag, code: &mut Code<'_, '_>) -> Result<(), Unsupported> {
    let mut order = std::mem::take(&mut dag.graph.order);
    let root = *order.last().expect("a graph has a root");
    dag.graph[root].stage = Stage::Needed;
    dag.search.lowest_folded = u32::MAX;
    dag.is_in_order = true;
    dag.nodes.clear();
    for marker in &mut dag.markers {
        marker.value = marker.value.map(|value| dag.graph.resolve(value));
    }
    let mut selection = Selection { dag, code, root, folded: SmallVec::new() };
    for &node in order.iter().rev() {
        if selection.dag.graph[node].stage == Stage::Needed {
            selection.root = node;
            selection.node()?;
        }
    }
    order.retain(|&node| {
        dag.graph[node].marked = false;
        dag.graph[node].stage == Stage::Selected && dag.graph.resolve(node) == node
    });
    dag.graph.order = order;
    Ok(())
}

/// While selecting, a node is `marked` once an instruction reads its register.
struct Selection<'s, 'a, 'e> {
    dag: &'s mut Dag,
    code: &'s mut Code<'a, 'e>,
    root: NodeId,
    folded: SmallVec<[NodeId; 2]>,
}

impl Selection<'_, '_, '_> {
    #[inline]
    fn node(&mut self) -> Result<(), Unsupported> {
        let (node, below) = (self.root, self.code.position);
        let above = self.inst_above(below);
        let register = self.dag.graph[node].register.expand();
        match self.dag.graph[node].kind {
            Kind::Import(_) => {}
            Kind::TokenFactor | Kind::Result(_) => self.need_inputs(),
            Kind::Load if !self.dag.graph[node].marked => {
                self.dag.graph.morph(node, Kind::TokenFactor, &[]);
            }
            Kind::Export(reg) => self.export(reg),
            Kind::Lowered(inst) => self.lower(inst)?,
            Kind::Op(_) | Kind::Load => {
                self.cover(Outcome::Value(register.expect("a value that is read has a register")))?;
            }
            Kind::Store => self.cover(Outcome::Effect)?,
            Kind::Branch(_, target) => self.cover(Outcome::Branch(target))?,
            _ => {
                let constant = self.constant(node).expect("only constants are left");
                self.code.move_to(register.expect("it is read"), constant);
            }
        }
        while let Some(load) = self.folded.pop() {
            self.dag.graph[load].stage = Stage::Selected;
            let merged = self.dag.search.merge(&mut self.dag.graph, node, load);
            self.code.env.stats.add(Count::DagMergedChains, merged.into());
        }
        self.need(self.dag.graph[node].chain);
        self.dag.graph[node].stage = Stage::Selected;
        self.code.position = below;
        self.adopt_instructions(above);
        Ok(())
    }

    #[inline]
    fn inst_above(&self, position: Position) -> Option<Inst> {
        match position {
            Position::Before(inst) => self.code.function.prev_inst(inst),
            Position::End(block) => self.code.function.last_inst(block),
        }
    }

    /// Makes the root stand for the instructions just written, which follow `above`.
    #[inline]
    fn adopt_instructions(&mut self, above: Option<Inst>) {
        let mut below = None;
        while let Some(inst) = self.inst_above(self.code.position).filter(|&i| Some(i) != above) {
            let Dag { graph, nodes, work, .. } = self.dag;
            let read = self.code.function.inputs(inst).iter().filter_map(|input| input.vreg());
            work.clear();
            work.extend(read.filter_map(|reg| nodes.get(reg)).filter(|&node| node != self.root));
            below = Some(match below {
                None => {
                    graph.morph(self.root, Kind::Machine(inst), work);
                    self.root
                }
                Some(below) => {
                    self.code.env.count(Count::DagGlue);
                    graph[below].glue = graph.add(Kind::Machine(inst), NO_VALUE, work, ENTRY);
                    graph[below].glue
                }
            });
            self.code.position = Position::Before(inst);
        }
    }

    #[inline]
    fn need(&mut self, node: NodeId) {
        let stage = &mut self.dag.graph[node].stage;
        if *stage == Stage::Selected {
            // It is a load that was folded into a later node.
            self.dag.is_in_order = false;
        } else {
            *stage = Stage::Needed;
        }
    }

    fn need_inputs(&mut self) {
        for index in 0..self.dag.graph.inputs(self.root).len() {
            self.need(self.dag.graph.inputs(self.root)[index]);
        }
    }

    fn cover(&mut self, outcome: Outcome) -> Result<(), Unsupported> {
        if instantiate::select(self, self.root, outcome) {
            return Ok(());
        }
        let graph = &self.dag.graph;
        let nodes = std::iter::once(&self.root).chain(graph.inputs(self.root));
        let name = graph[self.root].kind.operator().name();
        Err(lower::not_legal(&name, nodes.map(|&node| graph[node].ty)))
    }

    fn constant(&mut self, node: NodeId) -> Option<Operand> {
        self.dag.graph.constant(node, self.code.function)
    }

    fn export(&mut self, reg: VReg) {
        let value = self.dag.graph.inputs(self.root)[0];
        self.dag.known[reg] = self.dag.graph[value].known;
        let from = self.constant(value).unwrap_or_else(|| self.operand(value));
        if from.vreg() != Some(reg) {
            self.code.move_to(reg, from);
            self.code.env.count(Count::DagExportCopy);
        }
    }

    fn lower(&mut self, model: Inst) -> Result<(), Unsupported> {
        // What the source gave in a register stays in one, where the instruction is not ours.
        let is_foreign = matches!(
            self.code.function.opcode(model),
            Opcode::Asm(_) | Opcode::AsmGoto | Opcode::Opaque(_)
        );
        let mut nodes = 0..;
        for index in 0..self.code.function.inputs(model).len() {
            let Some(reg) = self.code.function.inputs(model)[index].vreg() else { continue };
            let node = self.dag.graph.inputs(self.root)[nodes.next().expect("it has no end")];
            let constant = if is_foreign { None } else { self.constant(node) };
            let value = constant.unwrap_or_else(|| self.operand(node));
            let value = self.code.as_type(value, self.code.function.vreg_type(reg));
            let input = &mut self.code.function.inputs_mut(model)[index];
            *input =
                if value.vreg().is_some() { Operand { kind: value.kind, ..*input } } else { value };
        }
        let inst = self.code.function.insert_clone(self.code.position, model);
        lower::instruction(self.code, inst)
    }
}

impl Subject for Selection<'_, '_, '_> {
    type Value = NodeId;

    #[inline]
    fn key(&self, node: NodeId) -> Key {
        self.dag.graph.key(node)
    }

    #[inline]
    fn ty(&self, node: NodeId) -> Type {
        self.dag.graph.ty(node)
    }

    #[inline]
    fn input(&self, node: NodeId, index: usize) -> NodeId {
        self.dag.graph.input(node, index)
    }

    #[inline]
    fn known(&self, node: NodeId) -> KnownBits {
        self.dag.graph.known(node)
    }

    #[inline]
    fn has_one_use(&self, node: NodeId) -> bool {
        self.dag.graph.has_one_use(node)
    }

    fn may_fold(&mut self, load: NodeId, is_private: bool) -> bool {
        let options = self.code.env.options;
        if !options.isel_fold_loads {
            return false;
        }
        // A user that is already selected may have looked through the path and taken the load.
        let is_shared = !is_private || self.dag.graph[load].marked;
        let refusal = if is_shared && !Fault::IselFoldsSharedLoad.is_on() {
            Count::DagFoldRefusedShared
        } else {
            match self.dag.search.check(&self.dag.graph, self.root, load, options.isel_fold_search)
            {
                Verdict::Safe => return true,
                Verdict::Cycle if Fault::IselFoldsIntoCycle.is_on() => return true,
                Verdict::Cycle => Count::DagFoldRefusedCycle,
                Verdict::TooFar => Count::DagFoldRefusedFar,
            }
        };
        self.code.env.count(refusal);
        false
    }
}

impl<'a, 'e> Host<'a, 'e> for Selection<'_, 'a, 'e> {
    #[inline]
    fn code(&mut self) -> &mut Code<'a, 'e> {
        self.code
    }

    #[inline]
    fn operand(&mut self, node: NodeId) -> Operand {
        self.need(node);
        let data = &mut self.dag.graph[node];
        let reg = match (data.kind, data.register.expand()) {
            (Kind::Import(reg) | Kind::Result(reg), _) | (_, Some(reg)) => reg,
            (Kind::Slot(_) | Kind::Symbol(_), _) => {
                self.code.temporary(Type::Ptr, natural_class(Type::Ptr))
            }
            _ => self.code.temporary(data.ty, natural_class(data.ty)),
        };
        (data.register, data.marked) = (reg.into(), true);
        self.dag.nodes.insert(reg, node);
        reg.into()
    }

    fn anchor(&self, node: NodeId) -> Const {
        let (Kind::Slot(handle) | Kind::Symbol(handle)) = self.dag.graph[node].kind else {
            unreachable!("the matcher has checked that it is an address")
        };
        handle
    }

    fn fold(&mut self, load: NodeId) {
        self.folded.push(load);
        self.code.env.count(Count::DagFoldedLoad);
    }
}
