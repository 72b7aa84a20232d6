//! `phi-elim`: replaces each PHI by copies through a register of its own.
//!
//! Each predecessor copies its value into the *incoming* register, and the PHI's block copies that
//! into the result. Nothing else reads the incoming register, so the copy is harmless on the
//! predecessor's other edges, and the PHIs of a block cannot overwrite each other's inputs.

use super::phi_edges::{Exit, PhiEdges, result_of, update_liveness};
use crate::analysis::{AnalysisSet, Presence};
use crate::cfg::{Edge, is_critical};
use crate::stats::counters;
use crate::table::{Groups, ScratchMap};
use crate::{Env, Fault, Pass, Transform, Unsupported};
use phizz_ir::{
    Block, Builder, EntityRef, Function, Inst, Opcode, Operand, OperandFlags, Position, Properties,
    VReg,
};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::ops::Range;

/// Its row in the table.
pub static PASS: Pass = Pass {
    sets: Properties::PHI_FREE,
    clears: Properties::SSA,
    preserves: AnalysisSet::UPDATABLE,
    counters: &[Count::NAMES],
    ..Pass::of::<PhiElim>("phi-elim", "Replace each PHI by copies through a fresh register")
};

/// Which critical edges get a block for their copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Splitting {
    Never,
    /// Those where a copy in the predecessor could not be coalesced.
    Auto,
    All,
}

counters! {
    enum Count {
        Lowered,
        DeadPhi,
        AllUndefined,
        UndefinedInput,
        RepeatedPredecessor,
        CopyBeforeEarlyExit,
        SharedInBlock,
        SharedAcrossBlocks,
        SplitLiveOut,
        SplitForExitDef,
        KeptBackEdge,
        TooLive,
    }
}

/// What a predecessor must do for one PHI.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Delivery {
    from: Block,
    exit: Exit,
    /// `None` if it is undefined.
    value: Option<Operand>,
}

/// An incoming register, and the copies that fill it.
struct Incoming {
    reg: VReg,
    block: Block,
    deliveries: Range<usize>,
}

#[derive(Default)]
struct PhiElim {
    edges: PhiEdges,
    /// The critical edges along which PHIs take each register.
    critical: Groups<VReg, Edge>,
    deliveries: Vec<Delivery>,
    incoming: Vec<Incoming>,
    /// The incoming registers, by the hash of their deliveries.
    by_hash: FxHashMap<u64, usize>,
    touched: ScratchMap<Block, ()>,
    changed: ScratchMap<VReg, ()>,
}

impl Transform for PhiElim {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        if !self.edges.scan(function) {
            return Ok(());
        }
        self.choose_edges(function, env);
        let blocked = self.edges.split(function, env);
        env.stats.add(Count::SplitForExitDef, blocked as u64);

        self.deliveries.clear();
        self.incoming.clear();
        self.by_hash.clear();
        self.touched.clear();
        self.changed.clear();
        let first_new = function.vregs().len();
        let mut head: Option<(Block, Position)> = None;
        for index in 0..self.edges.phis.len() {
            let phi = self.edges.phis[index];
            let block = function.block_of(phi);
            head.take_if(|head| head.0 != block);
            let (_, at) =
                *head.get_or_insert_with(|| (block, function.after_phis_and_labels(block)));
            let at =
                if Fault::PhiCopyAboveLabel.is_on() { after_phis(function, block) } else { at };
            self.lower(function, env, phi, at);
        }
        // These come second, because in a short block they must follow the copies at its head.
        self.insert_deliveries(function, env);

        let touched = self.touched.entries().iter().map(|&(block, ())| block);
        update_liveness(function, env, touched, |reg| {
            reg.index() >= first_new || self.changed.contains(reg)
        });
        Ok(())
    }
}

impl PhiElim {
    fn choose_edges(&mut self, function: &Function, env: &mut Env<'_>) {
        let mode = env.options.phi_split;
        let mut has_doubts = false;
        for &phi in self.edges.phis.iter().filter(|_| mode != Splitting::Never) {
            for (value, from) in function.phi_entries(phi) {
                let edge = Edge { from, to: function.block_of(phi) };
                match (is_critical(function, edge), mode, value.vreg()) {
                    (true, Splitting::All, _) => self.edges.wanted.push(edge),
                    (true, _, Some(reg)) => {
                        self.critical.push(reg, edge);
                        has_doubts = true;
                    }
                    _ => {}
                }
            }
        }
        if has_doubts {
            self.choose_interfering_edges(function, env);
        }
    }

    /// Wants the edges where a copy at the end of the source would overlap with its value, and one
    /// on the edge would not. A block on a back edge costs a jump in each iteration, so those stay.
    fn choose_interfering_edges(&mut self, function: &Function, env: &mut Env<'_>) {
        let Self { critical, edges: PhiEdges { wanted, .. }, .. } = self;
        critical.seal(function.vregs().len());
        let is_doubted = |reg| !critical.of(reg).is_empty();
        let outcome = env.analyses.visit_lives(function, is_doubted, |reg, life| {
            wanted.extend(critical.of(reg).iter().filter(|edge| {
                life.presence(edge.from).contains(Presence::LIVE_OUT)
                    && !life.presence(edge.to).contains(Presence::LIVE_IN)
            }));
        });
        env.stats.add(Count::TooLive, outcome.is_err().into());
        wanted.retain(|&edge| {
            env.analyses.require_graph(function, AnalysisSet::LOOPS);
            let is_back_edge = env.analyses.loops.is_back_edge(edge);
            env.count(if is_back_edge { Count::KeptBackEdge } else { Count::SplitLiveOut });
            !is_back_edge
        });
    }

    /// Replaces `phi` by a copy at `head`, and plans the copies in its predecessors.
    fn lower(&mut self, function: &mut Function, env: &mut Env<'_>, phi: Inst, head: Position) {
        let (block, result) = (function.block_of(phi), function.defs(phi)[0]);
        self.touched.insert(block, ());
        self.changed.insert(result_of(function, phi), ());
        if result.flags.contains(OperandFlags::DEAD) {
            env.count(Count::DeadPhi);
        }
        let start = self.deliveries.len();
        self.plan_deliveries(function, env, phi);
        let mut undefined =
            self.deliveries[start..].iter().map(|delivery| delivery.value.is_none());
        let spreads = Fault::PhiUndefSpreads.is_on() && undefined.clone().any(|is| is);
        if undefined.all(|is| is) || spreads {
            env.count(Count::AllUndefined);
            self.deliveries.truncate(start);
            function.insert(head, Opcode::ImplicitDef, &[result], &[]);
        } else {
            env.count(Count::Lowered);
            let incoming = self.incoming_register(function, env, phi, start);
            Builder::at(function, head).copy(result, incoming);
        }
        function.remove_inst(phi);
    }

    fn plan_deliveries(&mut self, function: &Function, env: &mut Env<'_>, phi: Inst) {
        let (start, to) = (self.deliveries.len(), function.block_of(phi));
        for (value, from) in function.phi_entries(phi) {
            let source = value.vreg().filter(|_| !Fault::PhiKeepsSourceLive.is_on());
            source.inspect(|&reg| self.changed.insert(reg, ()));
            let value = Some(value).filter(|&value| !self.edges.is_undefined(function, value));
            let exit = self.edges.exit(function, Edge { from, to });
            self.deliveries.push(Delivery { from, exit, value });
        }
        self.deliveries[start..].sort_unstable_by_key(|delivery| delivery.from);
        let mut kept = start;
        for index in start..self.deliveries.len() {
            if kept > start && self.deliveries[kept - 1].from == self.deliveries[index].from {
                env.count(Count::RepeatedPredecessor);
            } else {
                self.deliveries[kept] = self.deliveries[index];
                kept += 1;
            }
        }
        self.deliveries.truncate(kept);
    }

    /// The register that the deliveries from `start` on fill. PHIs may share one only if they need
    /// the same copies *in the same places*: one before the terminators misses an earlier exit.
    fn incoming_register(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        phi: Inst,
        start: usize,
    ) -> VReg {
        let (block, result) = (function.block_of(phi), result_of(function, phi));
        let kind = |reg| (function.vreg_type(reg), function.home(reg));
        let own = &self.deliveries[start..];
        let hash =
            own.iter().fold(0, |hash, one| FxBuildHasher.hash_one((hash, one.from, one.value)));
        let is_same = |(a, b): (&Delivery, &Delivery)| {
            *a == *b
                || Fault::PhiSharesAcrossExits.is_on() && (a.from, a.value) == (b.from, b.value)
        };
        let twin = self.by_hash.get(&hash).map(|&index| &self.incoming[index]).filter(|twin| {
            let theirs = &self.deliveries[twin.deliveries.clone()];
            kind(twin.reg) == kind(result)
                && theirs.len() == own.len()
                && theirs.iter().zip(own).all(is_same)
        });
        if let Some(twin) = twin.filter(|_| env.options.phi_share) {
            env.count(if twin.block == block {
                Count::SharedInBlock
            } else {
                Count::SharedAcrossBlocks
            });
            self.deliveries.truncate(start);
            return twin.reg;
        }
        let reg = if Fault::PhiLostCopy.is_on() { result } else { function.add_vreg_like(result) };
        self.by_hash.insert(hash, self.incoming.len());
        self.incoming.push(Incoming { reg, block, deliveries: start..self.deliveries.len() });
        reg
    }

    fn insert_deliveries(&mut self, function: &mut Function, env: &mut Env<'_>) {
        for incoming in &self.incoming {
            for &Delivery { from, exit, value } in &self.deliveries[incoming.deliveries.clone()] {
                self.touched.insert(from, ());
                if exit == Exit::Early {
                    env.count(Count::CopyBeforeEarlyExit);
                }
                let (at, to) = (self.edges.position(function, from, exit), incoming.reg.into());
                let Some(mut value) = value else {
                    env.count(Count::UndefinedInput);
                    function.insert(at, Opcode::ImplicitDef, &[to], &[]);
                    continue;
                };
                if Fault::PhiCopyKillsSource.is_on() && value.vreg().is_some() {
                    value.flags |= OperandFlags::KILL;
                }
                Builder::at(function, at).copy(to, value);
            }
        }
    }
}

fn after_phis(function: &Function, block: Block) -> Position {
    function.phis(block).last().map_or(function.start_of(block), |last| function.after(last))
}
