//! Copying a tail into its predecessors, and keeping SSA form while doing so.

use super::users::Users;
use crate::analysis::forget_liveness_flags;
use crate::cfg::{SsaUpdater, branches, edit_phis, remove_phi_entries};
use crate::table::ScratchMap;
use crate::{Env, Fault};
use phizz_ir::{
    Block, Builder, Constant, Function, Inst, Opcode, Operand, OperandKind, Position, Properties,
    VReg,
};
use smallvec::SmallVec;

#[derive(Default)]
pub(super) struct Duplicator {
    /// Built when the first tail of an SSA function is copied.
    users: Users,
    has_users: bool,
    /// The registers that the tail defines, each with its place among them.
    defined: ScratchMap<VReg, usize>,
    /// For each receiver, a row with its own register for each of those.
    renamed: Vec<Option<VReg>>,
    /// Each receiver's row.
    rows: ScratchMap<Block, usize>,
    /// For each of the tail's PHIs, a row with what it takes from each receiver.
    taken: Vec<Option<Operand>>,
    body: Vec<Inst>,
    updater: SsaUpdater,
    defs: Vec<(Block, VReg)>,
    outside_users: Vec<Inst>,
}

impl Duplicator {
    pub fn begin(&mut self) {
        self.has_users = false;
    }

    /// Replaces the branches of each of `receivers` by a copy of `tail`.
    pub fn copy(&mut self, function: &mut Function, tail: Block, receivers: &[Block]) {
        self.body.clear();
        self.body.extend(function.insts(tail));
        self.defined.clear();
        self.rows.clear();
        receivers.iter().enumerate().for_each(|(row, &block)| self.rows.insert(block, row));
        if function.properties.contains(Properties::SSA) {
            self.prepare_renaming(function, tail, receivers.len());
        }
        for (row, &receiver) in receivers.iter().enumerate() {
            branches::remove(function, receiver);
            for index in 0..self.body.len() {
                match function.opcode(self.body[index]) {
                    Opcode::Phi => self.resolve_phi(function, index, row, receiver),
                    _ => self.clone_inst(function, self.body[index], row, receiver),
                }
            }
        }
        function.remove_edges_into(tail, |_, from| self.rows.contains(from));
        for &receiver in receivers {
            function.update_successors(receiver);
        }
        self.extend_successor_phis(function, tail, receivers);
        if Fault::TailDupRemovesOneEntry.is_on() {
            return remove_first_entries(function, tail, receivers);
        }
        remove_phi_entries(function, tail, |from| self.rows.contains(from));
    }

    fn prepare_renaming(&mut self, function: &mut Function, tail: Block, receivers: usize) {
        if !std::mem::replace(&mut self.has_users, true) {
            self.users.build(function);
            // A PHI's input takes over the uses of its result, so any value may now live longer.
            if !Fault::TailDupKeepsKills.is_on() {
                forget_liveness_flags(function);
            }
        }
        for reg in
            self.body.iter().flat_map(|&inst| function.defs(inst)).filter_map(|def| def.vreg())
        {
            self.defined.insert(reg, self.defined.entries().len());
        }
        self.renamed.clear();
        self.renamed.resize(receivers * self.defined.entries().len(), None);
        self.taken.clear();
        for phi in function.phis(tail) {
            let start = self.taken.len();
            self.taken.resize(start + receivers, None);
            for (value, from) in function.phi_entries(phi) {
                self.rows.get(from).inspect(|row| self.taken[start + row] = Some(value));
            }
        }
    }

    /// Where the receiver of `row` keeps its own register for `reg`, if the tail defines that.
    fn cell(&self, row: usize, reg: VReg) -> Option<usize> {
        Some(row * self.defined.entries().len() + self.defined.get(reg)?)
    }

    /// `operand` as the receiver of `row` knows it.
    fn translate(&self, row: usize, operand: Operand) -> Operand {
        let renamed = operand.vreg().and_then(|reg| self.renamed[self.cell(row, reg)?]);
        Operand { kind: renamed.map_or(operand.kind, OperandKind::Virtual), ..operand }
    }

    /// A PHI becomes the value that it takes from the receiver.
    fn resolve_phi(&mut self, function: &mut Function, index: usize, row: usize, receiver: Block) {
        let result = function.defs(self.body[index])[0].vreg().expect("a PHI defines a register");
        let taken = self.taken[index * self.rows.entries().len() + row];
        let mut value = taken.expect("a PHI has a value for each predecessor");
        if Fault::TailDupReadsSibling.is_on() {
            value = self.translate(row, value);
        }
        // A value from the tail itself is that of the last time round. Its name is about to stand
        // for several defs, this receiver's new one among them, so a copy must pin it down.
        let is_stable = |reg| !self.defined.contains(reg) || Fault::TailDupChainsPhis.is_on();
        let is_whole = value.part.is_none() && !value.is_undef();
        let fits =
            |&reg: &VReg| is_whole && is_stable(reg) && function.home(reg) == function.home(result);
        let own = value.vreg().filter(fits).unwrap_or_else(|| {
            let own = function.add_vreg_like(result);
            let copy = Builder::at(function, Position::End(receiver)).copy(own, value);
            self.users.note(function, copy);
            own
        });
        let cell = self.cell(row, result).expect("the tail defines it");
        self.renamed[cell] = Some(own);
    }

    fn clone_inst(&mut self, function: &mut Function, model: Inst, row: usize, receiver: Block) {
        let inst = function.insert_clone(Position::End(receiver), model);
        if !function.properties.contains(Properties::SSA) {
            return;
        }
        function.inputs_mut(inst).iter_mut().for_each(|input| *input = self.translate(row, *input));
        self.users.note(function, inst);
        for index in 0..function.defs(inst).len() {
            if let Some(reg) = function.defs(inst)[index].vreg() {
                let (own, cell) = (function.add_vreg_like(reg), self.cell(row, reg));
                function.defs_mut(inst)[index].kind = OperandKind::Virtual(own);
                self.renamed[cell.expect("the tail defines it")] = Some(own);
            }
        }
    }

    fn extend_successor_phis(&mut self, function: &mut Function, tail: Block, receivers: &[Block]) {
        let successors = SmallVec::<[Block; 8]>::from_slice(function.successors(tail));
        let skipped = usize::from(Fault::TailDupSkipsSuccessor.is_on());
        for successor in successors.into_iter().skip(skipped) {
            edit_phis(function, successor, |function, phi| {
                let value = function.phi_value(phi, tail).expect("the tail is a predecessor");
                for (row, &receiver) in receivers.iter().enumerate() {
                    let stale = Fault::TailDupKeepsFirstRenaming.is_on();
                    let own = self.translate(if stale { 0 } else { row }, value);
                    function.add_phi_entry(phi, own, receiver);
                    own.vreg().inspect(|&reg| self.users.note_use(function, phi, reg));
                }
            });
        }
    }

    /// Gives each use of a value that `tail` defined the def, or the merge of defs, that reaches it.
    pub fn repair_ssa(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        tail: Block,
        receivers: &[Block],
    ) {
        for &(reg, column) in self.defined.entries() {
            let is_phi = |user| function.opcode(user) == Opcode::Phi;
            let is_outside = |&user: &Inst| match is_phi(user) {
                true => !Fault::TailDupIgnoresPhiUses.is_on(),
                false => function.block_of(user) != tail,
            };
            self.outside_users.clear();
            self.outside_users.extend(self.users.of(function, reg).filter(is_outside));
            // A marker must not cause a PHI, so it loses the value.
            for marker in self
                .outside_users
                .extract_if(.., |&mut user| function.opcode(user).is_debug())
                .collect::<SmallVec<[Inst; 4]>>()
            {
                let ty = function.type_of(function.inputs(marker)[0]).expect("it names a register");
                function.inputs_mut(marker)[0] = function.constant(Constant::Undef(ty));
            }
            if self.outside_users.is_empty() {
                continue;
            }
            let owns =
                self.renamed[column..].iter().step_by(self.defined.entries().len()).flatten();
            self.defs.clear();
            self.defs.extend(receivers.iter().copied().zip(owns.copied()));
            self.defs.extend(function.has_block(tail).then_some((tail, reg)));
            self.updater.rewrite(function, env, reg, &self.defs, &self.outside_users);
            for &user in self.outside_users.iter().chain(self.updater.new_phis()) {
                self.users.note(function, user);
            }
        }
    }
}

/// The mistake of [`Fault::TailDupRemovesOneEntry`].
fn remove_first_entries(function: &mut Function, tail: Block, receivers: &[Block]) {
    edit_phis(function, tail, |function, phi| {
        let mut left = receivers.to_vec();
        function.retain_phi_entries(phi, |_, from| {
            left.extract_if(.., |block| block == from).count() == 0
        });
    });
}
