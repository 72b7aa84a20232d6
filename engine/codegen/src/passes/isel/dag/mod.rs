//! The DAG selector. Each region becomes a graph, which goes through these phases:
//! [`build`], combine and legalise (both in [`rewrite`]), [`select`], [`schedule`] and [`emit`].

mod build;
mod draw;
mod emit;
mod fold;
mod graph;
mod rewrite;
mod schedule;
mod select;

use super::code::Code;
use super::counters::Count;
use super::known_bits::KnownBits;
use super::survey::{Region, Survey};
use crate::table::{ScratchMap, Table};
use crate::{Fault, Unsupported};
use graph::{Graph, NodeId, Stage};
use phizz_ir::{Block, Function, Inst, Type, VReg};

/// The selector's memory, which serves one region after another.
#[derive(Default)]
pub struct Dag {
    graph: Graph,
    /// The node that gives each register's value in this region.
    nodes: ScratchMap<VReg, NodeId>,
    /// What is known of the registers that earlier regions and PHIs wrote.
    known: Table<VReg, KnownBits>,
    markers: Vec<Marker>,
    /// Nodes that a phase is working through.
    work: Vec<NodeId>,
    search: fold::Search,
    /// Whether the graph's order still has each node after those that it has an edge to.
    is_in_order: bool,
    scheduler: schedule::Scheduler,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Phase {
    Build,
    Combine,
    Legalise,
    Select,
    Schedule,
    Emit,
}

/// A debug marker. It is no node, so that it cannot change the code.
#[derive(Clone, Copy)]
struct Marker {
    inst: Inst,
    /// Its value, if the region computes that.
    value: Option<NodeId>,
    /// The last effect before it.
    after: NodeId,
}

impl Dag {
    pub fn begin(&mut self, function: &Function) {
        self.known.reset(function.vregs().len(), KnownBits::default());
    }

    /// Replaces the instructions of `region` with selected ones.
    pub fn select(
        &mut self,
        code: &mut Code<'_, '_>,
        survey: &Survey,
        region: Region,
    ) -> Result<(), Unsupported> {
        code.env.count(Count::DagRegion);
        let (block, end) = (code.function.block_of(region.last), code.function.after(region.last));
        let is_watched = code.env.watcher.is_watching();
        let show = |dag: &Self, code: &mut Code<'_, '_>, phase: Phase| {
            if !is_watched {
                return;
            }
            let name = format_args!("region{}.{}-{phase}", region.index, phase as u8 + 1);
            let (function, symbols) = (&*code.function, code.env.symbols);
            code.env.watcher.drawing(name, &|| draw::dot(dag, function, symbols, block, phase));
        };
        self.scheduler.line.clear();
        self.learn_phis(code, block, region);
        build::run(self, code, survey, region);
        show(self, code, Phase::Build);
        if code.env.options.isel_combine {
            rewrite::run(self, code, survey, Stage::Combined);
        }
        show(self, code, Phase::Combine);
        rewrite::run(self, code, survey, Stage::Legalised);
        show(self, code, Phase::Legalise);
        code.position = end;
        select::run(self, code)?;
        show(self, code, Phase::Select);
        let limit = code.env.options.isel_pressure;
        if self.is_in_order && self.graph.order.len() <= limit as usize {
            self.scheduler.keep_order(&mut self.graph);
        } else {
            let overruled = self.scheduler.run(&mut self.graph, limit);
            code.env.stats.add(Count::DagScheduledForPressure, overruled);
        }
        show(self, code, Phase::Schedule);
        emit::run(self, code, end);
        show(self, code, Phase::Emit);
        Ok(())
    }

    /// A PHI has the bits that all of its values share. Nothing is known yet of a value that
    /// comes round a loop.
    fn learn_phis(&mut self, code: &mut Code<'_, '_>, block: Block, region: Region) {
        let function = &*code.function;
        let above = function.prev_inst(region.first);
        if !above.is_some_and(|above| function.opcode(above) == phizz_ir::Opcode::Phi) {
            return;
        }
        for phi in function.phis(block) {
            let result = function.defs(phi)[0].vreg().expect("a PHI defines a virtual register");
            let ty: Type = function.vreg_type(result);
            let considered = if Fault::IselKnowsFirstPhiInput.is_on() { 1 } else { usize::MAX };
            let values = function.phi_entries(phi).take(considered).map(|(value, _)| {
                match (value.vreg(), function.as_bits(value)) {
                    (Some(reg), _) => self.known[reg],
                    (_, Some(bits)) if ty.bits() <= 64 => KnownBits::exactly(ty, bits as u64),
                    _ => KnownBits::default(),
                }
            });
            self.known[result] = values.reduce(KnownBits::either).unwrap_or_default();
            if self.known[result] != KnownBits::default() {
                code.env.count(Count::DagKnownThroughPhi);
            }
        }
    }
}
