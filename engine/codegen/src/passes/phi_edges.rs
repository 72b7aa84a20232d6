//! Where code for one input of a PHI can stand.

use crate::analysis::AnalysisSet;
use crate::cfg::{Edge, EdgeSplitter, Refusal, check_retarget, split_block};
use crate::table::Table;
use crate::{Env, Fault};
use phizz_ir::{Block, Constant, Function, Inst, Opcode, Operand, Position, VReg};

/// Where control leaves a block for one of its successors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Exit {
    /// At a call that unwinds or an asm goto, and perhaps at the end as well.
    Early,
    /// At the terminators, or by falling through.
    Late,
}

/// The PHIs of a function, their edges and the defs of their inputs.
#[derive(Default)]
pub(super) struct PhiEdges {
    /// Every PHI, in layout order.
    pub phis: Vec<Inst>,
    defs: Table<VReg, Option<Inst>>,
    early_exits: Table<Block, Option<Inst>>,
    /// The edges that the next [`PhiEdges::split`] splits.
    pub wanted: Vec<Edge>,
    splitter: EdgeSplitter,
}

impl PhiEdges {
    /// Reads `function`, and returns whether it has a PHI.
    pub fn scan(&mut self, function: &Function) -> bool {
        self.phis.clear();
        self.wanted.clear();
        self.phis.extend(function.blocks().flat_map(|block| function.phis(block)));
        if self.phis.is_empty() {
            return false;
        }
        self.defs.reset(function.vregs().len(), None);
        self.early_exits.reset(function.block_bound(), None);
        for block in function.blocks() {
            for inst in function.insts(block) {
                let defs = function.defs(inst).iter().filter_map(|def| def.vreg());
                defs.for_each(|reg| self.defs[reg] = Some(inst));
                if function.targets(inst).next().is_some() && !function.is_terminator(inst) {
                    self.early_exits[block] = Some(inst);
                }
            }
        }
        true
    }

    /// The instruction that defines `reg`.
    pub fn def(&self, reg: VReg) -> Option<Inst> {
        self.defs[reg]
    }

    /// Whether the input `value` of a PHI may be anything.
    pub fn is_undefined(&self, function: &Function, value: Operand) -> bool {
        let def = value.vreg().and_then(|reg| self.def(reg));
        value.is_undef()
            || matches!(function.as_constant(value), Some(Constant::Undef(_) | Constant::Poison(_)))
            || def.is_some_and(|def| function.opcode(def) == Opcode::ImplicitDef)
    }

    /// The instruction that leaves `block` before its end.
    pub fn early_exit(&self, block: Block) -> Option<Inst> {
        *self.early_exits.get(block)?
    }

    /// Where control first leaves along `edge`.
    pub fn exit(&self, function: &Function, edge: Edge) -> Exit {
        let leaves = |inst| function.targets(inst).any(|target| target == edge.to);
        if self.early_exit(edge.from).is_some_and(leaves) { Exit::Early } else { Exit::Late }
    }

    /// The last place in `block` that control passes before `exit`.
    pub fn position(&self, function: &Function, block: Block, exit: Exit) -> Position {
        match self.early_exit(block) {
            Some(inst) if exit == Exit::Early && !Fault::PhiCopyAfterExit.is_on() => {
                Position::Before(inst)
            }
            _ => function.before_terminators(block),
        }
    }

    /// Splits the wanted edges, and those with no place for a copy because the instruction that
    /// leaves along them defines the value. Returns how many edges were of the second kind.
    pub fn split(&mut self, function: &mut Function, env: &mut Env<'_>) -> usize {
        self.split_where(function, env, |_, _, _| true)
    }

    /// Like [`PhiEdges::split`], where only some inputs of some PHIs need code on their edge.
    pub fn split_where(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        needs_code: impl Fn(&Function, Inst, Operand) -> bool,
    ) -> usize {
        let chosen = self.wanted.len();
        self.want_blocked_edges(function, &needs_code);
        if self.isolate_indirect_jumps(function, env, chosen) {
            self.wanted.truncate(chosen);
            self.wanted.retain(|edge| function.successors(edge.from).contains(&edge.to));
            self.want_blocked_edges(function, &needs_code);
        }
        self.splitter.split_all(function, env, &self.wanted);
        self.wanted.drain(..).len().saturating_sub(chosen)
    }

    fn want_blocked_edges(
        &mut self,
        function: &Function,
        needs_code: impl Fn(&Function, Inst, Operand) -> bool,
    ) {
        for &phi in self.phis.iter().filter(|_| !Fault::PhiCopyBeforeDef.is_on()) {
            for (value, from) in function.phi_entries(phi) {
                let edge = Edge { from, to: function.block_of(phi) };
                let is_blocked = |reg| self.is_defined_on_leaving(function, edge, reg);
                if value.vreg().is_some_and(is_blocked) && needs_code(function, phi, value) {
                    self.wanted.push(edge);
                }
            }
        }
    }

    /// Whether `reg` is defined too late for code at the end of the source of `edge` to read it.
    pub fn is_defined_on_leaving(&self, function: &Function, edge: Edge, reg: VReg) -> bool {
        self.def(reg).filter(|&def| function.block_of(def) == edge.from).is_some_and(|def| {
            function.is_terminator(def)
                || self.early_exit(edge.from) == Some(def)
                    && self.exit(function, edge) == Exit::Early
        })
    }

    /// An edge out of an indirect jump cannot be split, but the jump can move to a block of its
    /// own, which then has room for copies. Returns whether any did.
    fn isolate_indirect_jumps(
        &self,
        function: &mut Function,
        env: &mut Env<'_>,
        skip: usize,
    ) -> bool {
        let mut changed = false;
        for &edge in &self.wanted[skip..] {
            if check_retarget(function, edge) == Err(Refusal::IndirectJump) {
                let jump = function.last_inst(edge.from).expect("the block ends in the jump");
                split_block(function, Position::Before(jump));
                changed = true;
            }
        }
        if changed {
            let kept = AnalysisSet::UPDATABLE.iter().filter(|&one| env.analyses.has(one)).collect();
            env.analyses.invalidate(AnalysisSet::all());
            env.analyses.require(function, kept);
        }
        changed
    }
}

/// The register that `phi` defines.
pub(super) fn result_of(function: &Function, phi: Inst) -> VReg {
    function.defs(phi)[0].vreg().expect("a PHI defines a virtual register")
}

/// Brings liveness up to date after the PHIs were replaced by copies in the `touched` blocks.
pub(super) fn update_liveness(
    function: &mut Function,
    env: &mut Env<'_>,
    touched: impl Iterator<Item = Block>,
    changed: impl Fn(VReg) -> bool,
) {
    touched.for_each(|block| env.analyses.index_new_insts(function, block));
    env.analyses.update_registers(function, changed);
}
