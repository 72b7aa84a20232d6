//! Removes what nothing needs. Most lanes that a call clobbers or a write fills are never read.

use phizz_ir::{Block, Effects, EntityRef, Function, Inst, SecondaryMap, VReg};

/// A set of registers that is cleared and listed in time linear in what was put in.
struct Live {
    is_live: Vec<bool>,
    added: Vec<VReg>,
}

impl Live {
    fn insert(&mut self, reg: VReg) {
        if !std::mem::replace(&mut self.is_live[reg.index()], true) {
            self.added.push(reg);
        }
    }

    fn take(&mut self) -> Vec<VReg> {
        self.added.drain(..).filter(|reg| std::mem::take(&mut self.is_live[reg.index()])).collect()
    }

    /// Walks `block` backwards, and gives the registers that are needed at its start.
    fn walk(
        &mut self,
        function: &Function,
        block: Block,
        live_in: &SecondaryMap<Block, Vec<VReg>>,
        mut unused: impl FnMut(Inst),
    ) -> Vec<VReg> {
        function
            .successors(block)
            .iter()
            .flat_map(|&it| &live_in[it])
            .for_each(|&reg| self.insert(reg));
        for inst in function.insts_backwards(block) {
            let (defs, inputs) = function.defs_and_inputs(inst);
            let mut is_needed = !function.effects(inst).difference(Effects::READS).is_empty();
            for reg in defs.iter().filter_map(|def| def.vreg()) {
                is_needed |= std::mem::take(&mut self.is_live[reg.index()]);
            }
            match is_needed {
                true => inputs.iter().filter_map(|it| it.vreg()).for_each(|reg| self.insert(reg)),
                false => unused(inst),
            }
        }
        self.take()
    }
}

pub fn remove_unused(function: &mut Function) {
    let mut live = Live { is_live: vec![false; function.vregs().len()], added: Vec::new() };
    let mut live_in = SecondaryMap::<Block, Vec<VReg>>::new();
    let mut queue: std::collections::VecDeque<Block> = function.blocks().collect();
    let mut is_queued = vec![true; function.block_bound()];
    while let Some(block) = queue.pop_back() {
        is_queued[block.index()] = false;
        let needed = live.walk(function, block, &live_in, drop);
        // The sets only grow.
        if needed.len() > live_in[block].len() {
            live_in[block] = needed;
            for &before in function.predecessors(block) {
                if !std::mem::replace(&mut is_queued[before.index()], true) {
                    queue.push_front(before);
                }
            }
        }
    }
    let mut unused = Vec::new();
    function
        .blocks()
        .for_each(|block| drop(live.walk(function, block, &live_in, |it| unused.push(it))));
    unused.into_iter().for_each(|inst| function.remove_inst(inst));
}
