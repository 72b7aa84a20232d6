//! Choosing the register that carries a PHI's value from its predecessors to its block.
//!
//! A copy into that register runs on every edge out of the predecessor. So it must not overwrite a
//! value that is needed on another edge (the lost copy), by the branch, or by another PHI.

use super::Count;
use super::classes::Classes;
use crate::analysis::Presence;
use crate::cfg::Edge;
use crate::passes::phi_edges::{Exit, PhiEdges, result_of};
use crate::table::ScratchMap;
use crate::{Env, Fault};
use phizz_ir::{Block, Function, Inst, Operand, Position, VReg};
use rustc_hash::FxHashMap;

/// What stands in the way of writing a register near the end of a block.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// The last exit before which it cannot be written.
    busy: Option<Exit>,
    /// The value that it must hold for some PHI.
    carries: Option<Operand>,
}

#[derive(Default)]
pub(super) struct Locations {
    demands: FxHashMap<(Block, VReg), Demand>,
    /// The blocks that lead to a PHI.
    feeders: ScratchMap<Block, ()>,
}

impl Locations {
    pub fn prepare(
        &mut self,
        function: &Function,
        env: &Env<'_>,
        edges: &PhiEdges,
        classes: &Classes,
    ) {
        self.demands.clear();
        self.feeders.clear();
        for &phi in &edges.phis {
            function.phi_entries(phi).for_each(|(_, from)| self.feeders.insert(from, ()));
        }
        let mut occupy = |block, reg, exit| {
            let busy = &mut self.demands.entry((block, classes.name(reg))).or_default().busy;
            *busy = Some(exit).max(*busy);
        };
        for reg in classes.involved() {
            for &(block, presence) in env.analyses.live_variables.blocks(reg) {
                if self.feeders.contains(block) && presence.contains(Presence::LIVE_AT_END) {
                    // What only PHIs take is read by the copies before the terminators.
                    let is_out =
                        presence.contains(Presence::LIVE_OUT) && !Fault::StrongLostCopy.is_on();
                    occupy(block, reg, if is_out { Exit::Late } else { Exit::Early });
                }
            }
        }
        for &(block, ()) in self.feeders.entries() {
            let early = edges.early_exit(block).filter(|_| !Fault::StrongIgnoresEarlyExit.is_on());
            let last = early.map_or_else(|| function.before_terminators(block), Position::Before);
            let Position::Before(first) = last else { continue };
            for inst in std::iter::successors(Some(first), |&inst| function.next_inst(inst)) {
                let is_late =
                    function.is_terminator(inst) && !Fault::StrongIgnoresBranchInputs.is_on();
                let operands =
                    if function.opcode(inst).is_debug() { &[] } else { function.operands(inst) };
                let regs = operands.iter().filter_map(|operand| operand.vreg());
                for reg in regs.filter(|&reg| classes.is_involved(reg)) {
                    occupy(block, reg, if is_late { Exit::Late } else { Exit::Early });
                }
            }
        }
    }

    /// Picks the register for `phi` that needs the fewest copies, and reserves it. There is none
    /// if the PHI needs a register of its own.
    pub fn choose(
        &mut self,
        function: &Function,
        env: &mut Env<'_>,
        edges: &PhiEdges,
        classes: &Classes,
        phi: Inst,
    ) -> Option<VReg> {
        let (to, result) = (function.block_of(phi), result_of(function, phi));
        let own = classes.name(result);
        let defined =
            function.phi_entries(phi).filter(|&(value, _)| !edges.is_undefined(function, value));
        let inputs = defined.map(|(value, from)| (classes.renamed(value), from));
        let is_safe = |&location: &VReg| {
            inputs.clone().all(|(value, from)| {
                let demand = self.demands.get(&(from, location)).copied().unwrap_or_default();
                let agrees = demand.carries.is_none_or(|other| other == value);
                let is_writable = || demand.busy < Some(edges.exit(function, Edge { from, to }));
                (agrees || Fault::StrongSharesLocation.is_on())
                    && (value == location.into() || is_writable())
            })
        };
        let copies = |&location: &VReg| {
            let moved = inputs.clone().filter(|&(value, _)| value != location.into());
            moved.count() + usize::from(location != own)
        };
        let candidates = [Some(own), classes.class_name(result).filter(|&name| name != own)];
        let Some(location) = candidates.into_iter().flatten().filter(is_safe).min_by_key(copies)
        else {
            env.count(Count::LocatedInTemporary);
            return None;
        };
        env.count(if location == own { Count::LocatedInResult } else { Count::LocatedInClass });
        for (value, from) in inputs {
            self.demands.entry((from, location)).or_default().carries = Some(value);
        }
        Some(location)
    }

    /// Whether nothing needs `reg` near the end of `block`.
    pub fn is_free(&self, block: Block, reg: VReg) -> bool {
        !self.demands.contains_key(&(block, reg))
    }
}
