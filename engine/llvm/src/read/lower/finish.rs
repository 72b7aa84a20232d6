//! What can only be settled once a whole body has been read.

use super::Lowering;
use crate::read::problem::Result;
use phizz_ir::{Base, Constant, EntityRef, Function, Inst, Opcode, Operand, Position, Type};
use rustc_hash::FxHashMap;

impl Lowering<'_, '_> {
    pub(super) fn finish(&mut self) -> Result<()> {
        self.check_all_defined()?;
        self.name_last_pieces();
        self.place_edge_code();
        self.number_exception_types();
        let function = &mut self.code.function;
        if self.locals.has_stand_ins {
            for operand in function.operand_pool_mut() {
                if self.locals.is_stand_in(*operand) {
                    operand.kind = self.locals.resolve(Operand::new(operand.kind)).kind;
                }
            }
        }
        keep_sound_lifetimes(function, &self.progress.lifetime_markers);
        if self.progress.takes_block_addresses {
            mark_addressed_blocks(function);
        }
        *function.names_mut() = std::mem::take(&mut self.locals.names);
        function.update_edges();
        Ok(())
    }

    /// Makes the PHIs name the block that their predecessor ends in.
    fn name_last_pieces(&mut self) {
        let (function, last_pieces) = (&mut self.code.function, &self.progress.last_pieces);
        if last_pieces.is_empty() {
            return;
        }
        let last = |block| last_pieces.get(&block).copied().unwrap_or(block);
        self.progress.edge_code.iter_mut().for_each(|(_, block)| *block = last(*block));
        for inst in (0..function.inst_bound()).map(Inst::new) {
            if function.opcode(inst) == Opcode::Phi {
                for input in function.inputs_mut(inst) {
                    *input = input.block().map_or(*input, |block| last(block).into());
                }
            }
        }
    }

    /// Puts the code for PHIs' constant expressions before every exit of the predecessors.
    fn place_edge_code(&mut self) {
        let function = &mut self.code.function;
        let mut exits = FxHashMap::default();
        for &(inst, block) in &self.progress.edge_code {
            let position = *exits.entry(block).or_insert_with(|| {
                let early_exit = function.early_exit(block).map(Position::Before);
                early_exit.unwrap_or_else(|| function.before_terminators(block))
            });
            function.insert_clone(position, inst);
            self.progress.spans.push(self.progress.spans[inst].clone());
        }
    }

    fn number_exception_types(&mut self) {
        if self.progress.type_ids.is_empty() {
            return;
        }
        let selectors = self.code.function.caught_types().into_iter().zip(1..);
        let mut selectors: FxHashMap<_, u128> = selectors.collect();
        for &(stand_in, symbol) in &self.progress.type_ids {
            let unused = selectors.len() as u128 + 1;
            let selector = *selectors.entry(symbol).or_insert(unused);
            self.locals.replace(stand_in, self.code.bits(Type::I32, selector));
        }
    }
}

/// A marker must name a slot. One whose pointer is computed may stand for any slot, and the
/// others would be wrong without it, so then they all go: objects that always live are a refinement.
fn keep_sound_lifetimes(function: &mut Function, markers: &[Inst]) {
    let names_slot = |&marker: &Inst| {
        let address = function.as_constant(function.inputs(marker)[0]);
        matches!(address, Some(Constant::Address(Base::Slot(_), 0)))
    };
    if !markers.iter().all(names_slot) {
        markers.iter().for_each(|&marker| function.remove_inst(marker));
    }
}

/// This goes by the code, as LLVM 14's `callbr` has block addresses that never reach it.
fn mark_addressed_blocks(function: &mut Function) {
    let inputs = function.all_insts().flat_map(|inst| function.inputs(inst));
    let own_block = |constant| match constant {
        Constant::Address(Base::Block(owner, block), _) if owner == function.symbol => Some(block),
        _ => None,
    };
    let blocks: Vec<_> = inputs.filter_map(|&it| own_block(function.as_constant(it)?)).collect();
    blocks.into_iter().for_each(|block| function.set_address_taken(block, true));
}
