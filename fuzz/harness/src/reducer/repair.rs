//! Mends what an edit leaves dangling, so that edits can be short and blunt.

use super::profile::Profile;
use crate::Case;
use fixedbitset::FixedBitSet;
use phizz_ir::{
    Base, Block, Constant, Definition, Effects, EntityRef, Function, Inst, Opcode, Operand,
    OperandFlags, SecondaryMap, VReg,
};
use rustc_hash::FxHashSet;
use std::sync::Arc;

pub(super) fn repair(case: &mut Case, profile: &Profile) {
    let function = &mut case.function;
    function.update_edges();
    for block in function.blocks().collect::<Vec<_>>() {
        mend_block(function, block);
    }
    replace_lost_values(function, profile);
    let signature = Definition::Function(function.signature().clone());
    if case.symbols[function.symbol].definition != signature {
        Arc::make_mut(&mut case.symbols).get_mut(function.symbol).definition = signature;
    }
    mend_block_addresses(case);
}

/// Drops the PHI entries of edges that have gone, and the label of a pad that nothing unwinds to.
fn mend_block(function: &mut Function, block: Block) {
    let predecessors = function.predecessors(block).to_vec();
    for phi in function.phis(block).collect::<Vec<_>>() {
        function.retain_phi_entries(phi, |_, from| predecessors.binary_search(from).is_ok());
        if predecessors.is_empty() {
            function.remove_inst(phi);
        }
    }
    let label =
        function.insts(block).find(|&inst| matches!(function.opcode(inst), Opcode::LandingPad(_)));
    let unwinds_here = |&from: &Block| {
        function.early_exit(from).is_some_and(|exit| {
            matches!(function.opcode(exit), Opcode::Call(_))
                && function.targets(exit).any(|to| to == block)
        })
    };
    if let Some(label) = label.filter(|_| !predecessors.iter().any(unwinds_here)) {
        function.remove_inst(label);
    }
}

/// Puts a constant in place of each register whose def has gone, and each address of a block that
/// has. Liveness flags may be wrong now, so they go too.
fn replace_lost_values(function: &mut Function, profile: &Profile) {
    let insts: Vec<Inst> = function.all_insts().collect();
    let mut defined = FixedBitSet::with_capacity(function.vregs().len());
    defined.extend(
        insts
            .iter()
            .flat_map(|&inst| function.defs(inst))
            .filter_map(|def| def.vreg())
            .map(EntityRef::index),
    );
    for inst in insts {
        function
            .operands_mut(inst)
            .iter_mut()
            .for_each(|operand| *operand = operand.without_liveness());
        for index in 0..function.inputs(inst).len() {
            let input = function.inputs(inst)[index];
            let constant = match (input.vreg(), function.as_constant(input)) {
                (Some(reg), _) if !defined.contains(reg.index()) => profile.stand_in(function, reg),
                (_, Some(Constant::Address(Base::Block(owner, block), _)))
                    if owner == function.symbol && !function.has_block(block) =>
                {
                    Constant::bits(phizz_ir::Type::Ptr, 0)
                }
                _ => continue,
            };
            let value = function.constant(constant);
            function.inputs_mut(inst)[index] = substituted(function, input, value);
        }
    }
}

/// `input` with `value` in place of the whole register that it names.
pub(super) fn substituted(function: &mut Function, input: Operand, value: Operand) -> Operand {
    match (function.as_bits(value), input.part) {
        (Some(bits), Some(part)) => {
            function.bits(phizz_ir::Type::Int(part.width), bits >> part.offset)
        }
        _ if value.vreg().is_some() => Operand {
            kind: value.kind,
            part: input.part.or(value.part),
            ..input.with(value.flags & OperandFlags::UNDEF)
        },
        _ => value.without_liveness(),
    }
}

/// Deletes unreachable blocks and the instructions that nothing needs. Says whether there were any.
pub(super) fn remove_dead_code(case: &mut Case, profile: &Profile) -> bool {
    let lost_blocks = remove_unreachable_blocks(&mut case.function);
    if lost_blocks {
        repair(case, profile);
    }
    remove_unused_instructions(&mut case.function) | lost_blocks
}

fn remove_unreachable_blocks(function: &mut Function) -> bool {
    let mut reached = FxHashSet::from_iter([function.entry()]);
    let mut frontier = vec![function.entry()];
    while let Some(block) = frontier.pop() {
        frontier.extend(function.successors(block).iter().filter(|&&next| reached.insert(next)));
    }
    let unreachable: Vec<Block> =
        function.blocks().filter(|block| !reached.contains(block)).collect();
    unreachable.iter().for_each(|&block| function.remove_block(block));
    !unreachable.is_empty()
}

fn remove_unused_instructions(function: &mut Function) -> bool {
    let mut defs: SecondaryMap<VReg, Vec<Inst>> = SecondaryMap::new();
    let (mut needed, mut frontier) =
        (FixedBitSet::with_capacity(function.inst_bound()), Vec::new());
    for inst in function.all_insts() {
        let outputs = function.defs(inst);
        outputs.iter().filter_map(|def| def.vreg()).for_each(|reg| defs[reg].push(inst));
        let has_effect = !function.effects(inst).difference(Effects::READS).is_empty();
        if has_effect || outputs.iter().any(|def| def.preg().is_some()) {
            frontier.push(inst);
        }
    }
    while let Some(inst) = frontier.pop() {
        if !needed.put(inst.index()) {
            function
                .operands(inst)
                .iter()
                .filter_map(|operand| operand.vreg())
                .for_each(|reg| frontier.append(&mut defs[reg]));
        }
    }
    let unused: Vec<Inst> =
        function.all_insts().filter(|inst| !needed.contains(inst.index())).collect();
    unused.iter().for_each(|&inst| function.remove_inst(inst));
    !unused.is_empty()
}

/// A relocation to a block that has gone, or has lost its mark, points at the function instead.
fn mend_block_addresses(case: &mut Case) {
    let function = &case.function;
    let is_lost = |base: &Base| matches!(*base, Base::Block(owner, block) if owner == function.symbol && !(function.has_block(block) && function.is_address_taken(block)));
    let mentions_lost = |info: &phizz_ir::SymbolInfo| {
        info.relocations().iter().any(|relocation| relocation.bases().any(|base| is_lost(&base)))
    };
    let stale: Vec<_> = case
        .symbols
        .iter()
        .filter(|(_, info)| mentions_lost(info))
        .map(|(symbol, _)| symbol)
        .collect();
    for symbol in stale {
        let relocations = Arc::make_mut(&mut case.symbols).get_mut(symbol).relocations_mut();
        for base in relocations
            .iter_mut()
            .flat_map(|relocation| relocation.bases_mut())
            .filter(|base| is_lost(base))
        {
            *base = Base::Symbol(function.symbol);
        }
    }
}
