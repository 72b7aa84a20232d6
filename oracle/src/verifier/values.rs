//! Where values come from: defs, PHI entries and dominance.

use super::flow::Flow;
use super::subject::Subject;
use super::violation::{Verdict, fail, require};
use crate::analysis::{Node, refill};
use phizz_ir::{Block, EntityRef, Function, Inst, Opcode, Operand, Properties, VReg};

/// The latest def of a register that the walk has met.
#[derive(Clone, Copy)]
struct Def {
    inst: Inst,
    piece: Node,
}

/// A read that no earlier def in its own piece satisfies. It waits until all defs and edges are
/// known. A PHI reads at the end of the piece that leaves for its block.
#[derive(Clone, Copy)]
struct Read {
    reg: VReg,
    inst: Inst,
    piece: Node,
}

#[derive(Default)]
pub(super) struct Values {
    defs: Vec<Option<Def>>,
    reads: Vec<Read>,
    /// For each block: the last PHI that listed it, and the index of that entry.
    listed_by: Vec<Option<(Inst, u32)>>,
}

impl Values {
    pub fn reset(&mut self, function: &Function) {
        refill(&mut self.defs, function.vregs().len(), None);
        refill(&mut self.listed_by, function.block_bound(), None);
        self.reads.clear();
    }

    #[inline(always)]
    pub fn read_inputs(&mut self, inst: Inst, inputs: &[Operand], flow: &Flow) {
        let piece = flow.piece();
        for input in inputs {
            if let Some(reg) = input.vreg()
                && self.defs[reg.index()].is_none_or(|def| def.piece != piece)
                && !input.is_undef()
            {
                self.reads.push(Read { reg, inst, piece });
            }
        }
    }

    #[inline(always)]
    pub fn define(
        &mut self,
        subject: Subject<'_>,
        inst: Inst,
        defs: &[Operand],
        piece: Node,
    ) -> Verdict {
        let is_ssa = subject.is(Properties::SSA);
        for def in defs {
            let Some(reg) = def.vreg() else { continue };
            let name = || subject.vreg(reg);
            if let Some(earlier) = self.defs[reg.index()].replace(Def { inst, piece }) {
                require!(
                    !is_ssa,
                    SingleDef,
                    inst,
                    "{} is already defined by {}",
                    name(),
                    subject.inst(earlier.inst)
                );
                require!(
                    earlier.inst != inst || def.part.is_some(),
                    OverlappingDefs,
                    inst,
                    "{} is written twice",
                    name()
                );
            }
            require!(
                def.part.is_none() || !is_ssa,
                SingleDef,
                inst,
                "only a part of {} is defined",
                name()
            );
        }
        Ok(())
    }

    /// Checks the entries of the PHIs of `block`, whose ways in `flow` has just checked.
    pub fn check_phis(&mut self, subject: Subject<'_>, flow: &Flow, block: Block) -> Verdict {
        subject.function.phis(block).try_for_each(|phi| self.check_phi(subject, flow, block, phi))
    }

    fn check_phi(&mut self, subject: Subject<'_>, flow: &Flow, block: Block, phi: Inst) -> Verdict {
        let function = subject.function;
        let name = || subject.operand(function.defs(phi)[0]);
        let mut distinct = 0;
        for ((value, from), index) in function.phi_entries(phi).zip(0..) {
            let Some(piece) = flow.edge(from, block) else {
                require!(
                    function.has_block(from),
                    PhiDeletedBlock,
                    phi,
                    "{} has a value for {}, which is not in the function",
                    name(),
                    subject.block(from)
                );
                fail!(
                    PhiExtra,
                    phi,
                    "{} has a value for {}, which is no predecessor of {}",
                    name(),
                    subject.block(from),
                    subject.block(block)
                );
            };
            match self.listed_by[from.index()].replace((phi, index)) {
                Some((by, earlier)) if by == phi => {
                    let earlier = function.inputs(phi)[2 * earlier as usize];
                    require!(
                        earlier == value,
                        PhiConflict,
                        phi,
                        "{} takes both {} and {} from {}",
                        name(),
                        subject.operand(earlier),
                        subject.operand(value),
                        subject.block(from)
                    );
                }
                _ => distinct += 1,
            }
            if let Some(reg) = value.vreg()
                && self.defs[reg.index()].is_none_or(|def| def.piece != piece)
                && !value.is_undef()
            {
                self.reads.push(Read { reg, inst: phi, piece });
            }
        }
        let predecessors = function.predecessors(block);
        let is_missing =
            |from: &&Block| self.listed_by[from.index()].is_none_or(|(by, _)| by != phi);
        if distinct != predecessors.len()
            && let Some(&from) = predecessors.iter().find(is_missing)
        {
            fail!(
                PhiMissing,
                phi,
                "{} has no value for {}, a predecessor of {}",
                name(),
                subject.block(from),
                subject.block(block)
            );
        }
        Ok(())
    }

    /// Judges the reads that were put off. In SSA code, `flow` must have its dominators.
    pub fn check_reads(&self, subject: Subject<'_>, flow: &Flow) -> Verdict {
        let is_ssa = subject.is(Properties::SSA);
        for read in &self.reads {
            let Some(def) = self.defs[read.reg.index()] else {
                fail!(NoDef, read.inst, "{} is read, but never defined", subject.vreg(read.reg));
            };
            let is_available = !is_ssa
                || (def.piece != read.piece && flow.dominators.dominates(def.piece, read.piece))
                || !flow.dominators.is_reachable(read.piece);
            require!(is_available, Dominance, read.inst, "{}", explain(subject, flow, def, *read));
        }
        Ok(())
    }
}

/// Says why `def` does not dominate `read`.
fn explain(subject: Subject<'_>, flow: &Flow, def: Def, read: Read) -> String {
    let (home, user) = (flow.block_of(def.piece), flow.block_of(read.piece));
    let [reg, home_name, user_name] =
        [subject.vreg(read.reg), subject.block(home), subject.block(user)];
    let on_edge = subject.function.opcode(read.inst) == Opcode::Phi;
    let what = if on_edge {
        format!("{reg} is taken from {user_name}")
    } else {
        format!("{reg} is read in {user_name}")
    };
    if home == user && !on_edge {
        format!("{what} before it is defined")
    } else if flow.dominators.dominates(home.into(), read.piece) {
        format!("{what}, but control can leave {home_name} before it is defined")
    } else {
        format!("{what}, which can be reached without passing its def in {home_name}")
    }
}
