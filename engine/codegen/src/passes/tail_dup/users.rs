//! Lists of the instructions that read each register, for as long as one pass needs them.

use crate::table::{ScratchMap, Table};
use phizz_ir::{Function, Inst, VReg};

/// The lists are only added to. An instruction that has since lost its use is skipped when read.
#[derive(Default)]
pub(super) struct Users {
    /// The last link of each register's list.
    last: Table<VReg, Option<u32>>,
    /// An instruction, and the link before it.
    links: Vec<(Inst, Option<u32>)>,
    seen: ScratchMap<Inst, ()>,
}

impl Users {
    pub fn build(&mut self, function: &Function) {
        self.last.reset(0, None);
        self.links.clear();
        function.all_insts().for_each(|inst| self.note(function, inst));
    }

    /// Lists `inst` under each register that it takes.
    pub fn note(&mut self, function: &Function, inst: Inst) {
        for reg in function.inputs(inst).iter().filter_map(|input| input.vreg()) {
            self.note_use(function, inst, reg);
        }
    }

    pub fn note_use(&mut self, function: &Function, inst: Inst, reg: VReg) {
        self.last.grow(function.vregs().len(), None);
        let before = self.last[reg];
        if before.is_none_or(|link| self.links[link as usize].0 != inst) {
            self.last[reg] = Some(self.links.len() as u32);
            self.links.push((inst, before));
        }
    }

    /// The instructions that take `reg`, each once.
    pub fn of(&mut self, function: &Function, reg: VReg) -> impl Iterator<Item = Inst> {
        self.seen.clear();
        let mut next = self.last.get(reg).copied().flatten();
        while let Some(link) = next {
            let inst;
            (inst, next) = self.links[link as usize];
            let takes = || function.inputs(inst).iter().any(|input| input.vreg() == Some(reg));
            if function.has_inst(inst) && !self.seen.contains(inst) && takes() {
                self.seen.insert(inst, ());
            }
        }
        self.seen.entries().iter().map(|&(inst, ())| inst)
    }
}
