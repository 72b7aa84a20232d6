//! Congruence classes: sets of registers that PHIs join, and of which no two are live at once.
//!
//! In SSA code two values interfere only if one is live at the other's def, which it then
//! dominates. If a value interferes with any member above it, it does with the nearest. So one walk
//! down the dominator tree, with a stack of members for each class, finds every interference.

use super::Count;
use crate::analysis::Point;
use crate::partition::Partition;
use crate::passes::phi_edges::{PhiEdges, result_of};
use crate::table::Table;
use crate::{Env, Fault};
use phizz_ir::{Block, Function, Inst, Opcode, Operand, OperandFlags, OperandKind, VReg};

/// A register that a PHI defines or takes.
#[derive(Clone, Copy)]
struct Member {
    reg: VReg,
    /// The member that stands for the class which it was joined to.
    class: usize,
    /// Whether it is still in that class.
    is_kept: bool,
    /// The nearest kept member of its class whose def dominates its own.
    above: Option<usize>,
    /// For a class: the member that the walk met last.
    top: Option<usize>,
    /// For a class: the register that all its members become.
    name: Option<VReg>,
}

#[derive(Default)]
pub(super) struct Classes {
    members: Vec<Member>,
    places: Table<VReg, Option<u32>>,
    sets: Partition,
}

/// Whether nothing reads `phi`. The flags must be exact.
pub(super) fn is_dead(function: &Function, phi: Inst) -> bool {
    function.defs(phi)[0].flags.contains(OperandFlags::DEAD)
}

impl Classes {
    pub fn build(&mut self, function: &Function, env: &mut Env<'_>, edges: &PhiEdges) {
        self.members.clear();
        self.places.reset(function.vregs().len(), None);
        self.sets.reset(0);
        edges.phis.iter().for_each(|&phi| self.join(function, edges, phi));
        for (member, key) in self.members.iter_mut().zip(0..) {
            member.class = self.sets.leader(key);
        }
        for index in 0..env.analyses.dominators.preorder().len() {
            let block = env.analyses.dominators.preorder()[index];
            for inst in function.insts(block) {
                // The walk must meet defs in the order of their points.
                let is_early = |def: &&Operand| def.flags.contains(OperandFlags::EARLY_CLOBBER);
                let defs = function.defs(inst).iter();
                for &def in defs.clone().filter(is_early).chain(defs.filter(|def| !is_early(def))) {
                    self.visit_def(function, env, edges, inst, def);
                }
            }
        }
        for index in 0..self.members.len() {
            let Member { reg, class, is_kept, .. } = self.members[index];
            let is_reached = |def| env.analyses.dominators.is_reachable(function.block_of(def));
            if is_kept {
                env.count(Count::Joined);
                self.members[class].name.get_or_insert(reg);
            } else if !edges.def(reg).is_some_and(is_reached) {
                env.count(Count::IsolatedUnreachable);
            }
        }
    }

    fn join(&mut self, function: &Function, edges: &PhiEdges, phi: Inst) {
        let kind = |reg| (function.vreg_type(reg), function.home(reg));
        let result = result_of(function, phi);
        let own = self.add_member(result);
        for (value, _) in function.phi_entries(phi) {
            let Some(source) = value.vreg() else { continue };
            let theirs = self.add_member(source);
            let is_needed = !is_dead(function, phi) && !edges.is_undefined(function, value);
            if is_needed && value.part.is_none() && kind(source) == kind(result) {
                self.sets.join(own, theirs);
            }
        }
    }

    /// A member is kept only once the walk has passed its def, so unreachable ones never are.
    fn add_member(&mut self, reg: VReg) -> usize {
        *self.places[reg].get_or_insert_with(|| {
            let member =
                Member { reg, class: 0, is_kept: false, above: None, top: None, name: None };
            self.members.push(member);
            self.sets.add() as u32
        }) as usize
    }

    fn place(&self, reg: VReg) -> Option<usize> {
        self.places.get(reg).copied()?.map(|place| place as usize)
    }

    fn visit_def(
        &mut self,
        function: &Function,
        env: &mut Env<'_>,
        edges: &PhiEdges,
        inst: Inst,
        def: Operand,
    ) {
        let Some(own) = def.vreg().and_then(|reg| self.place(reg)) else { return };
        let (block, opcode) = (function.block_of(inst), function.opcode(inst));
        // A pad's label writes its registers while the values of its PHIs wait to be copied.
        if matches!(opcode, Opcode::LandingPad(_)) {
            return env.count(Count::IsolatedLabel);
        }
        let class = self.members[own].class;
        let def_of = |member: Member| edges.def(member.reg).expect("the walk met its def");
        let mut above = self.members[class].top;
        while let Some(member) = above.map(|index| self.members[index])
            && !dominates(env, function.block_of(def_of(member)), block)
        {
            above = member.above;
        }
        self.members[class].top = above;

        let point = def_point(function, env, inst, def);
        let is_live =
            |&index: &usize| env.analyses.intervals[self.members[index].reg].at(point).is_some();
        if let Some(rival) = above.filter(is_live) {
            // Where a loop's old value outlives its new one, one copy out of the PHI is enough.
            if opcode == Opcode::Phi || function.opcode(def_of(self.members[rival])) != Opcode::Phi
            {
                return env.count(Count::IsolatedDef);
            }
            env.count(Count::IsolatedPhiResult);
            self.members[rival].is_kept = false;
            above = self.members[rival].above;
        }
        (self.members[own].is_kept, self.members[own].above) = (true, above);
        self.members[class].top = Some(own);
    }

    /// Every register that a PHI defines or takes.
    pub fn involved(&self) -> impl Iterator<Item = VReg> {
        self.members.iter().map(|member| member.reg)
    }

    pub fn is_involved(&self, reg: VReg) -> bool {
        self.place(reg).is_some()
    }

    /// The register of the class that `reg` was joined to, whether or not it is still in it.
    pub fn class_name(&self, reg: VReg) -> Option<VReg> {
        self.members[self.members[self.place(reg)?].class].name
    }

    /// The register that `reg` becomes.
    pub fn name(&self, reg: VReg) -> VReg {
        let is_kept = self.place(reg).is_some_and(|place| self.members[place].is_kept);
        self.class_name(reg).filter(|_| is_kept).unwrap_or(reg)
    }

    pub fn renamed(&self, operand: Operand) -> Operand {
        let renamed = |reg| Operand { kind: OperandKind::Virtual(self.name(reg)), ..operand };
        operand.vreg().map_or(operand, renamed)
    }
}

fn dominates(env: &Env<'_>, above: Block, block: Block) -> bool {
    match Fault::StrongLooksOneBlockUp.is_on() {
        true => above == block || env.analyses.dominators.parent(block) == Some(above),
        false => env.analyses.dominators.dominates(above, block),
    }
}

fn def_point(function: &Function, env: &Env<'_>, inst: Inst, def: Operand) -> Point {
    let indexes = &env.analyses.indexes;
    if function.opcode(inst) == Opcode::Phi {
        indexes.start(function.block_of(inst))
    } else if def.flags.contains(OperandFlags::EARLY_CLOBBER) {
        indexes.point(inst).early_clobber()
    } else {
        indexes.point(inst).register()
    }
}
