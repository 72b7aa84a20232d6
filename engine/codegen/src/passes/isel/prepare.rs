//! Edits to the blocks that come before either selector.

use super::counters::Count;
use crate::analysis::AnalysisSet;
use crate::cfg::{remove_phi_entries, split_block};
use crate::{Env, Fault, Unsupported};
use phizz_ir::{
    Access, Align, Attributes, Base, Block, Builder, Constant, Function, IntCond, Op, Opcode,
    Operand, OperandKind, Position, Sense, SlotInfo, SlotKind, Type,
};
use phizz_x64::registers::GUARD;
use phizz_x64::{Form, Mnemonic, Size};

/// Afterwards the block order is at hand, and every block with code in it is reachable.
pub fn run(function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
    match &function.target {
        None => function.target = Some(phizz_x64::target()),
        Some(target) if target.name == "x64" => {}
        Some(target) => return Err(Unsupported(format!("code for the target {}", target.name))),
    }
    env.analyses.require_graph(function, AnalysisSet::ORDER);
    drop_unreachable_code(function, env);
    let blocks = function.block_bound();
    for index in 0..env.analyses.order.blocks().len() {
        separate_branches(function, env, env.analyses.order.blocks()[index]);
    }
    if function.attributes.contains(Attributes::STACK_PROTECTOR) {
        protect_stack(function, env);
    }
    if function.block_bound() != blocks {
        env.analyses.invalidate(AnalysisSet::all());
        env.analyses.require_graph(function, AnalysisSet::ORDER);
    }
    Ok(())
}

/// Unreachable code may read a register before it writes it, which no graph can express.
fn drop_unreachable_code(function: &mut Function, env: &mut Env<'_>) {
    let order = &env.analyses.order;
    let is_dead = |block| !order.is_reachable(block);
    let dead: Vec<Block> = function.blocks().filter(|&block| is_dead(block)).collect();
    if dead.is_empty() {
        return;
    }
    for &block in order.blocks() {
        remove_phi_entries(function, block, is_dead);
    }
    for &block in &dead {
        function.remove_block(block);
        if function.is_address_taken(block) {
            function.append_block(block);
            function.insert(Position::End(block), Opcode::Unreachable, &[], &[]);
        }
    }
    env.stats.add(Count::UnreachableBlock, dead.len() as u64);
}

/// A terminator's operands may take instructions to compute, and none may stand among the
/// terminators. So only a jump stays in the block of the branch before it.
fn separate_branches(function: &mut Function, env: &mut Env<'_>, block: Block) {
    let mut last = function.last_inst(block);
    while let Some(inst) = last {
        last = function.prev_inst(inst).filter(|&before| function.is_terminator(before));
        if last.is_some() && function.opcode(inst) != Opcode::Jump {
            split_block(function, Position::Before(inst));
            env.count(Count::SplitBranches);
        }
    }
}

/// Saves the guard on entry, and compares it before each return. The return gets a block of its
/// own, so that the registers that carry its results are not live across the check.
fn protect_stack(function: &mut Function, env: &mut Env<'_>) {
    env.count(Count::StackProtector);
    let (word, guard) = (Type::I64, Operand::new(OperandKind::Physical(GUARD, Type::I64)));
    let slot = SlotInfo { size: 8, align: Align::natural(word), kind: SlotKind::Spill };
    let slot = function.slots.push(slot);
    let saved = function.constant(Constant::Address(Base::Slot(slot), 0));
    let start = function.after_phis_and_labels(function.entry());
    let mut builder = Builder::at(function, start);
    let value = builder.value(Opcode::Copy, word, &[guard]);
    builder.store(Access::natural(word), saved, value);

    let exits = function.blocks().filter_map(|block| function.last_inst(block));
    let returns: Vec<_> = exits.filter(|&last| function.opcode(last) == Opcode::Return).collect();
    if returns.is_empty() {
        return;
    }
    let failed = function.add_block();
    let report = phizz_x64::op(Mnemonic::GuardFailed, Size::S8, Form::Plain);
    phizz_x64::build(function, Position::End(failed), report, &[], &[]);
    let sense = if Fault::IselGuardCheckInverted.is_on() { Sense::Unless } else { Sense::If };
    for exit in returns {
        env.count(Count::StackProtectorCheck);
        let block = function.block_of(exit);
        split_block(function, Position::Before(exit));
        let mut builder = Builder::at(function, Position::End(block));
        let found = builder.load(Access::natural(word), word, saved);
        let expected = builder.value(Opcode::Copy, word, &[guard]);
        let is_smashed = builder.op(Op::ICmp(IntCond::Ne), &[found, expected]);
        builder.branch(sense, is_smashed, failed);
        function.add_edge(block, failed);
    }
}
