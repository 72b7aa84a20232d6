//! `strong-phi-elim`: leaves SSA form by giving a PHI's result and inputs one register, wherever
//! they do not interfere.
//!
//! 1. [`classes`] joins the registers of each PHI into a congruence class, and isolates members
//!    until no two in a class are live at once.
//! 2. [`locations`] picks the register that carries each PHI's value across its edges.
//! 3. The values that are not in that register already are copied, in parallel on each edge.
//! 4. Each class is renamed to one register, and its intervals are merged.

mod classes;
mod locations;

use super::phi_edges::{Exit, PhiEdges, result_of, update_liveness};
use crate::analysis::{AnalysisSet, Presence};
use crate::cfg::Edge;
use crate::parallel_copy::{ParallelCopy, Step};
use crate::stats::counters;
use crate::table::ScratchMap;
use crate::{Env, Fault, Pass, Transform, Unsupported};
use classes::Classes;
use locations::Locations;
use phizz_ir::{
    Block, Builder, EntityRef, Function, Inst, Opcode, Operand, OperandKind, Position, Properties,
    VReg,
};

/// Its row in the table.
pub static PASS: Pass = Pass {
    sets: Properties::PHI_FREE,
    clears: Properties::SSA,
    preserves: AnalysisSet::UPDATABLE,
    counters: &[Count::NAMES],
    ..Pass::of::<StrongPhiElim>(
        "strong-phi-elim",
        "Give each PHI's registers one name, and copy only where they interfere",
    )
};

counters! {
    enum Count {
        Joined,
        IsolatedDef,
        IsolatedPhiResult,
        IsolatedLabel,
        IsolatedUnreachable,
        LocatedInResult,
        LocatedInClass,
        LocatedInTemporary,
        DeadPhi,
        AllUndefined,
        UndefinedInput,
        Copy,
        CycleBroken,
        SplitForExitDef,
    }
}

/// Where a group of parallel copies stands in its block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Site {
    Head,
    Before(Exit),
}

#[derive(Clone, Copy)]
struct PlannedCopy {
    block: Block,
    site: Site,
    to: VReg,
    /// `None` if it is undefined.
    from: Option<Operand>,
}

#[derive(Default)]
struct StrongPhiElim {
    edges: PhiEdges,
    classes: Classes,
    locations: Locations,
    copies: Vec<PlannedCopy>,
    parallel: ParallelCopy<VReg>,
    /// The registers that the group in hand has written.
    written: ScratchMap<VReg, ()>,
    touched: ScratchMap<Block, ()>,
}

impl Transform for StrongPhiElim {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        if !self.edges.scan(function) {
            return Ok(());
        }
        let blocked = self.edges.split(function, env);
        env.stats.add(Count::SplitForExitDef, blocked as u64);
        let unwanted = AnalysisSet::LIVENESS - env.options.analyses;
        env.analyses.require(function, AnalysisSet::DOMINATORS | AnalysisSet::LIVENESS);

        let first_new = function.vregs().len();
        self.classes.build(function, env, &self.edges);
        self.locations.prepare(function, env, &self.edges, &self.classes);
        self.copies.clear();
        self.touched.clear();
        for index in 0..self.edges.phis.len() {
            self.plan(function, env, self.edges.phis[index]);
        }
        self.edges.phis.iter().for_each(|&phi| function.remove_inst(phi));
        self.rename(function);
        self.insert_copies(function, env);

        env.analyses.invalidate(unwanted);
        let touched = self.touched.entries().iter().map(|&(block, ())| block);
        update_liveness(function, env, touched, |reg| {
            reg.index() >= first_new || self.classes.is_involved(reg)
        });
        Ok(())
    }
}

impl StrongPhiElim {
    fn plan(&mut self, function: &mut Function, env: &mut Env<'_>, phi: Inst) {
        let (block, result) = (function.block_of(phi), result_of(function, phi));
        let head =
            PlannedCopy { block, site: Site::Head, to: self.classes.name(result), from: None };
        if classes::is_dead(function, phi) {
            // Unreachable code may read it all the same, and then it still needs a def.
            let blocks = env.analyses.live_variables.blocks(result);
            if blocks.iter().any(|(_, presence)| presence.contains(Presence::LIVE_IN)) {
                self.copies.push(head);
            }
            return env.count(Count::DeadPhi);
        }
        let adds_nothing = |value: Operand| {
            value.vreg() == Some(result) || self.edges.is_undefined(function, value)
        };
        if function.phi_entries(phi).all(|(value, _)| adds_nothing(value)) {
            env.count(Count::AllUndefined);
            return self.copies.push(head);
        }
        let location = self.locations.choose(function, env, &self.edges, &self.classes, phi);
        let location = location.unwrap_or_else(|| function.add_vreg_like(result));
        self.copies.push(PlannedCopy { from: Some(location.into()), ..head });
        for (value, from) in function.phi_entries(phi) {
            let site = Site::Before(self.edges.exit(function, Edge { from, to: block }));
            let is_defined = !self.edges.is_undefined(function, value);
            let value = is_defined.then(|| self.classes.renamed(value));
            self.copies.push(PlannedCopy { block: from, site, to: location, from: value });
        }
    }

    /// A member's flags told of its own value, so they go with its name.
    fn rename(&self, function: &mut Function) {
        let mut block = Some(function.entry());
        while let Some(current) = block {
            let mut next = function.first_inst(current);
            while let Some(inst) = next {
                for operand in function.operands_mut(inst) {
                    if operand.vreg().is_some_and(|reg| self.classes.is_involved(reg)) {
                        *operand = self.classes.renamed(operand.without_liveness());
                    }
                }
                next = function.next_inst(inst);
            }
            block = function.next_block(current);
        }
    }

    fn insert_copies(&mut self, function: &mut Function, env: &mut Env<'_>) {
        let mut copies = std::mem::take(&mut self.copies);
        copies.sort_by_key(|copy| (copy.block, copy.site));
        for group in copies.chunk_by(|a, b| (a.block, a.site) == (b.block, b.site)) {
            let PlannedCopy { block, site, .. } = group[0];
            let position = match site {
                Site::Head => function.after_phis_and_labels(block),
                Site::Before(exit) => self.edges.position(function, block, exit),
            };
            self.touched.insert(block, ());
            self.insert_group(function, env, position, group);
        }
        self.copies = copies;
    }

    /// Parts are read first and constants written last, so only whole registers need ordering.
    fn insert_group(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        position: Position,
        group: &[PlannedCopy],
    ) {
        let mut builder = Builder::at(function, position);
        self.written.clear();
        for &PlannedCopy { to, from, .. } in group {
            let Some(from @ Operand { kind: OperandKind::Virtual(mut source), .. }) = from else {
                continue;
            };
            if from.part.is_some() && !self.written.contains(to) {
                source = builder.function.add_vreg_like(to);
                builder.copy(source, from);
            }
            self.written.insert(to, ());
            self.parallel.add(to, source);
        }
        let mut saved = None;
        self.parallel.resolve(|step| {
            let (to, from) = match step {
                Step::Copy { to, from } => (to, from),
                Step::Save(from) => {
                    env.count(Count::CycleBroken);
                    (*saved.insert(builder.function.add_vreg_like(from)), from)
                }
                Step::Restore(to) => (to, saved.expect("a value was set aside")),
            };
            env.count(Count::Copy);
            builder.copy(to, from);
        });
        for &PlannedCopy { block, site, to, from } in group {
            let is_free = site == Site::Head || self.locations.is_free(block, to);
            match from {
                _ if self.written.contains(to) => continue,
                Some(constant) => {
                    env.count(Count::Copy);
                    builder.copy(to, constant);
                }
                // This only keeps the register from being live all the way up.
                None if is_free || Fault::StrongUndefOverwrites.is_on() => {
                    env.count(Count::UndefinedInput);
                    builder.inst(Opcode::ImplicitDef, &[to.into()], &[]);
                }
                None => continue,
            }
            self.written.insert(to, ());
        }
    }
}
