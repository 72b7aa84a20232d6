//! Restoring SSA form after a value was given more definitions.

use super::Count;
use crate::analysis::{Reaching, ReachingValues};
use crate::table::ScratchMap;
use crate::{Env, Fault};
use phizz_ir::{Block, Builder, Constant, Function, Inst, Opcode, Operand, OperandKind, VReg};

/// Rewrites the uses of one value at a time. It inserts only the PHIs that are needed, and takes
/// an existing PHI with the same inputs in place of a new one.
#[derive(Default)]
pub struct SsaUpdater {
    /// `None` is an undefined value.
    values: ReachingValues<Option<VReg>>,
    /// The result of the PHI at each merge.
    merged: ScratchMap<Block, VReg>,
    /// The existing PHIs that would serve if all of them matched.
    trial: ScratchMap<Block, Inst>,
    new_phis: Vec<Inst>,
    /// The register that stands for the value in each block that no def reaches.
    undefined: ScratchMap<Block, VReg>,
}

impl SsaUpdater {
    /// Rewrites the inputs of `users` that name `reg`, given the register that holds its value at
    /// the end of each block in `defs`. A user that is not a PHI gets the value that its block
    /// starts with. The new registers must dominate every edge out of their blocks that leads to a
    /// user.
    pub fn rewrite(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        reg: VReg,
        defs: &[(Block, VReg)],
        users: &[Inst],
    ) {
        self.values.start(function);
        self.undefined.clear();
        defs.iter().for_each(|&(block, value)| self.values.define(block, Some(value)));
        for &user in users {
            if function.opcode(user) == Opcode::Phi {
                let entries =
                    function.phi_entries(user).filter(|(value, _)| value.vreg() == Some(reg));
                entries.for_each(|(_, from)| _ = self.values.need_at_end(from));
            } else {
                self.values.need_at_start(function.block_of(user));
            }
        }
        self.values.solve(function, |_| Reaching::Def(None));
        self.place_phis(function, env, reg);

        for &user in users {
            let (block, is_phi) = (function.block_of(user), function.opcode(user) == Opcode::Phi);
            for index in 0..function.inputs(user).len() {
                if function.inputs(user)[index].vreg() != Some(reg) {
                    continue;
                }
                let from = function.inputs(user).get(index + 1).and_then(|from| from.block());
                let (place, reaching) = match from.filter(|_| is_phi) {
                    Some(from) => (from, self.values.at_end(from)),
                    None => (block, self.values.at_start(block)),
                };
                let value = self
                    .register(reaching)
                    .unwrap_or_else(|| self.undefined_in(function, env, place, reg));
                function.inputs_mut(user)[index].kind = OperandKind::Virtual(value);
            }
        }
    }

    /// The user may need a register, so a constant will not do. A block has only one, because a PHI
    /// that lists it twice must take the same value both times.
    fn undefined_in(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        block: Block,
        model: VReg,
    ) -> VReg {
        let value = self.undefined.get(block).unwrap_or_else(|| {
            env.count(Count::SsaUndefined);
            let (value, at) =
                (function.add_vreg_like(model), function.after_phis_and_labels(block));
            function.insert(at, Opcode::ImplicitDef, &[value.into()], &[]);
            value
        });
        *self.undefined.get_or(block, value)
    }

    /// The PHIs that the last rewrite inserted.
    pub fn new_phis(&self) -> &[Inst] {
        &self.new_phis
    }

    fn register(&self, value: Reaching<Option<VReg>>) -> Option<VReg> {
        match value {
            Reaching::Def(reg) => reg,
            Reaching::Merge(block) => self.merged.get(block),
        }
    }

    fn place_phis(&mut self, function: &mut Function, env: &mut Env<'_>, model: VReg) {
        self.merged.clear();
        self.new_phis.clear();
        let values = std::mem::take(&mut self.values);
        for block in values.merges() {
            if self.merged.contains(block) {
                continue;
            }
            if function.phis(block).any(|phi| self.matches(function, &values, model, phi)) {
                for &(block, phi) in self.trial.entries() {
                    env.count(Count::SsaPhiReused);
                    self.merged.insert(block, result(function, phi));
                }
            } else {
                env.count(Count::SsaPhiInserted);
                let (result, start) = (function.add_vreg_like(model), function.start_of(block));
                self.new_phis.push(Builder::at(function, start).inst(
                    Opcode::Phi,
                    &[result.into()],
                    &[],
                ));
                self.merged.insert(block, result);
            }
        }
        self.values = values;
        for &phi in &self.new_phis {
            for index in 0..function.predecessors(function.block_of(phi)).len() {
                let from = function.predecessors(function.block_of(phi))[index];
                let value = match self.register(self.values.at_end(from)) {
                    Some(reg) => reg.into(),
                    None => function.constant(Constant::Undef(function.vreg_type(model))),
                };
                function.add_phi_entry(phi, value, from);
            }
        }
    }

    /// Whether `phi` merges what its block must. It may lean on other PHIs, which may lean on it.
    fn matches(
        &mut self,
        function: &Function,
        values: &ReachingValues<Option<VReg>>,
        model: VReg,
        phi: Inst,
    ) -> bool {
        self.trial.clear();
        self.trial.insert(function.block_of(phi), phi);
        let mut next = 0;
        while let Some(&(_, phi)) = self.trial.entries().get(next) {
            next += 1;
            let kind = |reg| (function.vreg_type(reg), function.home(reg));
            // The PHI that defines the value in hand is one of the defs, and not their merge.
            let own = result(function, phi);
            if own == model || kind(own) != kind(model) {
                return false;
            }
            let compared = if Fault::SsaReusesSimilarPhi.is_on() { 1 } else { usize::MAX };
            for (value, from) in function.phi_entries(phi).take(compared) {
                let wanted = match values.at_end(from) {
                    Reaching::Def(reg) => reg,
                    Reaching::Merge(block) => self.merged.get(block).or_else(|| {
                        let gives = |&phi: &Inst| value.vreg() == Some(result(function, phi));
                        let other =
                            self.trial.get(block).or_else(|| function.phis(block).find(gives))?;
                        self.trial.insert(block, other);
                        Some(result(function, other))
                    }),
                };
                if wanted.map(Operand::from) != Some(value) {
                    return false;
                }
            }
        }
        true
    }
}

fn result(function: &Function, phi: Inst) -> VReg {
    function.defs(phi)[0].vreg().expect("a PHI defines a virtual register")
}
