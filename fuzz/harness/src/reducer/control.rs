//! Edits to blocks and edges.

use super::edit::Edit;
use super::profile::Profile;
use super::values;
use crate::Case;
use phizz_ir::{Block, Builder, Function, Inst, Op, Opcode, Operand, Position, Sense, Type};

/// A change to one block.
#[derive(Clone, Copy)]
pub(super) enum Change {
    /// It goes, since no other block leads to it.
    Delete,
    /// It returns constants instead of going on.
    Return,
    /// It always goes to this successor.
    GoTo(Block),
    /// It never goes to this successor.
    Cut(Block),
    /// Its predecessors go straight to this successor.
    Bypass(Block),
    /// Its only successor, which has no other predecessor, becomes part of it.
    Absorb,
    /// Nothing leads to it, and it becomes the end of an entry block that leads nowhere.
    Revive,
    /// It falls through to the target of its last jump, which moves here if need be.
    FallThrough,
    /// Its conditional branch and its jump trade targets.
    Invert,
    /// Its dispatch on a value, or its early exit, becomes a branch on a bit of that value.
    PlainBranch,
    /// Its address is no longer taken.
    Unmark,
}

pub(super) fn edits(case: &Case) -> Vec<Edit> {
    use Change::*;
    let function = &case.function;
    let of_block = |block| {
        let by_successor =
            function.successors(block).iter().flat_map(|&to| [Bypass(to), GoTo(to), Cut(to)]);
        let changes = [Delete, Return].into_iter().chain(by_successor).chain([
            Absorb,
            Revive,
            PlainBranch,
            FallThrough,
            Invert,
            Unmark,
        ]);
        changes.map(move |change| Edit::Control(block, change))
    };
    function.blocks().flat_map(of_block).collect()
}

pub(super) fn cut_untaken_edges(
    function: &mut Function,
    blocks: &[Block],
    profile: &Profile,
) -> Option<()> {
    let mut changed = false;
    for &block in blocks {
        let (taken, untaken): (Vec<Block>, Vec<Block>) =
            function.successors(block).iter().partition(|&&to| profile.is_taken(block, to));
        if !taken.is_empty() && !untaken.is_empty() {
            changed |= cut(function, block, |to| untaken.binary_search(&to).is_ok()).is_some();
        }
    }
    changed.then_some(())
}

impl Change {
    pub(super) fn apply(self, function: &mut Function, block: Block) -> Option<()> {
        match self {
            Self::Delete => {
                let is_orphan = block != function.entry()
                    && function.predecessors(block).iter().all(|&from| from == block);
                is_orphan.then(|| function.remove_block(block))?;
            }
            Self::Return => {
                remove_terminators(function, block);
                values::return_constants(function, Position::End(block));
            }
            Self::GoTo(target) => {
                (function.successors(block).len() > 1
                    && function.successors(block).contains(&target))
                .then_some(())?;
                exits(function, block).into_iter().for_each(|exit| disarm(function, exit));
                Builder::at(function, Position::End(block)).jump(target);
            }
            Self::Cut(target) => cut(function, block, |to| to == target)?,
            Self::Bypass(target) => bypass(function, block, target)?,
            Self::Absorb => absorb(function, block)?,
            Self::Revive => revive(function, block)?,
            Self::FallThrough => fall_through(function, block)?,
            Self::Invert => {
                invert(function, block)?;
                fall_through(function, block)?;
            }
            Self::PlainBranch => plain_branch(function, block)?,
            Self::Unmark => function
                .is_address_taken(block)
                .then(|| function.set_address_taken(block, false))?,
        }
        Some(())
    }
}

/// The instructions that can leave `block`.
fn exits(function: &Function, block: Block) -> Vec<Inst> {
    function
        .insts(block)
        .filter(|&inst| function.is_terminator(inst) || function.targets(inst).next().is_some())
        .collect()
}

fn remove_terminators(function: &mut Function, block: Block) {
    while let Some(first) = function.first_terminator(block) {
        disarm(function, first);
    }
}

/// Keeps `exit` from leaving its block, and keeps what else it does where that is easy.
fn disarm(function: &mut Function, exit: Inst) {
    let (defs, inputs) = function.defs_and_inputs(exit);
    let (defs, mut inputs) = (defs.to_vec(), inputs.to_vec());
    inputs.retain(|input| input.block().is_none());
    match function.opcode(exit) {
        opcode @ Opcode::Call(_) => return function.replace(exit, opcode, &defs, &inputs),
        Opcode::ShiftBranch(_) => {
            let mut builder =
                Builder::at(function, function.before_terminators(function.block_of(exit)));
            let one = builder.bits(builder.type_of(inputs[0]), 1);
            builder.inst(Opcode::Op(Op::LShr), &defs, &[inputs[0], one]);
        }
        Opcode::AsmGoto => {
            let mut builder = Builder::at(function, Position::Before(exit));
            defs.iter().zip(&inputs[2..]).for_each(|(def, moved)| {
                _ = builder.copy(
                    Operand::new(def.kind),
                    Operand { constraint: Default::default(), ..*moved },
                )
            });
        }
        _ => {}
    }
    function.remove_inst(exit);
}

/// Gives `block` a jump in place of its fall-through, so that the layout can change.
fn spell_out_fall_through(function: &mut Function, block: Block) {
    if let Some(next) = function.fall_through(block) {
        Builder::at(function, Position::End(block)).jump(next);
    }
}

/// Deletes the jumps that only lead to the next block.
fn drop_jumps_to_next(function: &mut Function, blocks: impl IntoIterator<Item = Block>) {
    for block in blocks {
        if let Some((jump, target)) = last_jump(function, block)
            && function.next_block(block) == Some(target)
        {
            function.remove_inst(jump);
        }
    }
}

fn last_jump(function: &Function, block: Block) -> Option<(Inst, Block)> {
    let last = function.last_inst(block).filter(|&last| function.opcode(last) == Opcode::Jump)?;
    Some((last, function.targets(last).next()?))
}

/// Takes out the edges of `block` whose targets are `unwanted`. One edge must remain.
fn cut(function: &mut Function, block: Block, unwanted: impl Fn(Block) -> bool) -> Option<()> {
    function.branch_targets(block).any(&unwanted).then_some(())?;
    let spare = function.branch_targets(block).filter(|&to| !unwanted(to)).last()?;
    let fell_through = function.falls_through(block);
    spell_out_fall_through(function, block);
    for exit in exits(function, block) {
        let kept: Vec<Block> = function.targets(exit).filter(|&to| !unwanted(to)).collect();
        let is_unwanted = |operand: &Operand| operand.block().is_some_and(&unwanted);
        let (opcode, mut inputs) = (function.opcode(exit), function.inputs(exit).to_vec());
        match (opcode, kept.first()) {
            _ if !inputs.iter().any(is_unwanted) => continue,
            (_, None) => {
                disarm(function, exit);
                continue;
            }
            (Opcode::Switch | Opcode::JumpTable | Opcode::IndirectJump, Some(&only))
                if kept.iter().all(|&to| to == only) =>
            {
                function.replace(exit, Opcode::Jump, &[], &[only.into()]);
                continue;
            }
            (Opcode::Switch, _) => {
                let cases: Vec<Operand> = inputs[2..]
                    .chunks(2)
                    .filter(|case| !is_unwanted(&case[1]))
                    .flatten()
                    .copied()
                    .collect();
                inputs.splice(2.., cases);
            }
            (Opcode::IndirectJump | Opcode::AsmGoto, _) => {
                inputs.retain(|input| !is_unwanted(input))
            }
            _ => {}
        }
        inputs
            .iter_mut()
            .filter(|input| is_unwanted(input))
            .for_each(|input| *input = kept[0].into());
        let defs = function.defs(exit).to_vec();
        function.replace(exit, opcode, &defs, &inputs);
    }
    // If the barrier has gone, the last conditional exit is always taken.
    if function.falls_through(block) {
        let last = exits(function, block).pop();
        let target = last.and_then(|last| function.targets(last).next()).unwrap_or(spare);
        last.inspect(|&last| disarm(function, last));
        Builder::at(function, Position::End(block)).jump(target);
    }
    drop_jumps_to_next(function, fell_through.then_some(block));
    Some(())
}

fn bypass(function: &mut Function, block: Block, target: Block) -> Option<()> {
    (block != function.entry() && block != target && function.successors(block).contains(&target))
        .then_some(())?;
    let mut predecessors = function.predecessors(block).to_vec();
    predecessors.retain(|&from| from != block);
    for &from in &predecessors {
        spell_out_fall_through(function, from);
        for exit in exits(function, from) {
            function
                .inputs_mut(exit)
                .iter_mut()
                .filter(|input| input.block() == Some(block))
                .for_each(|input| *input = target.into());
        }
        for phi in function.phis(target).collect::<Vec<_>>() {
            let value = function.phi_value(phi, block)?;
            let own_phi = function
                .phis(block)
                .find(|&own| function.defs(own)[0].kind == value.kind && value.part.is_none());
            if function.phi_value(phi, from).is_none() {
                function.add_phi_entry(
                    phi,
                    own_phi.and_then(|own| function.phi_value(own, from)).unwrap_or(value),
                    from,
                );
            }
        }
    }
    // With one way in, the body can stay, so that the values that it defines are not lost.
    if let [from] = predecessors[..] {
        dissolve_phis(function, block, from)?;
        let body = function
            .insts(block)
            .filter(|&inst| !function.is_terminator(inst) && !function.opcode(inst).is_label());
        let place =
            function.early_exit(from).map_or(function.before_terminators(from), Position::Before);
        for inst in body.filter(|&inst| function.targets(inst).next().is_none()).collect::<Vec<_>>()
        {
            function.move_inst(inst, place);
        }
    }
    function.remove_block(block);
    drop_jumps_to_next(function, predecessors);
    Some(())
}

/// Replaces each PHI of `block` by its value from `from`.
fn dissolve_phis(function: &mut Function, block: Block, from: Block) -> Option<()> {
    for phi in function.phis(block).collect::<Vec<_>>() {
        values::forward(function, phi, function.phi_value(phi, from)?)?;
    }
    Some(())
}

fn revive(function: &mut Function, block: Block) -> Option<()> {
    let entry = function.entry();
    let are_apart =
        function.successors(entry).is_empty() && function.predecessors(block).is_empty();
    (block != entry && are_apart).then_some(())?;
    remove_terminators(function, entry);
    Builder::at(function, Position::End(entry)).jump(block);
    function.update_edges();
    absorb(function, entry)
}

fn absorb(function: &mut Function, block: Block) -> Option<()> {
    let &[next] = function.successors(block) else { return None };
    (next != block && function.predecessors(next) == [block]).then_some(())?;
    dissolve_phis(function, next, block)?;
    spell_out_fall_through(function, next);
    exits(function, block).into_iter().for_each(|exit| disarm(function, exit));
    while let Some(inst) = function.first_inst(next) {
        function.move_inst(inst, Position::End(block));
    }
    for successor in function.successors(next).to_vec() {
        for phi in function.phis(successor).collect::<Vec<_>>() {
            function
                .inputs_mut(phi)
                .iter_mut()
                .filter(|input| input.block() == Some(next))
                .for_each(|input| *input = block.into());
        }
    }
    function.remove_block(next);
    drop_jumps_to_next(function, [block]);
    Some(())
}

fn fall_through(function: &mut Function, block: Block) -> Option<()> {
    let (_, target) = last_jump(function, block).filter(|&(_, target)| target != block)?;
    // The target brings along the blocks that it falls through to.
    let chain: Vec<Block> =
        std::iter::successors(Some(target), |&link| function.fall_through(link))
            .take_while(|&link| link != block)
            .collect();
    let seams = [function.prev_block(target)?, *chain.last()?];
    seams.into_iter().for_each(|seam| spell_out_fall_through(function, seam));
    chain.iter().fold(block, |after, &link| {
        function.place_block_after(link, after);
        link
    });
    drop_jumps_to_next(function, seams.into_iter().chain([block]));
    Some(())
}

fn invert(function: &mut Function, block: Block) -> Option<()> {
    let (jump, _) = last_jump(function, block)?;
    let branch = function.prev_inst(jump)?;
    let inverted = match function.opcode(branch) {
        Opcode::Branch(sense) => Opcode::Branch(sense.inverted()),
        Opcode::ShiftBranch(sense) => Opcode::ShiftBranch(sense.inverted()),
        _ => return None,
    };
    function.set_opcode(branch, inverted);
    let (taken, other) = (function.inputs(branch)[1], function.inputs(jump)[0]);
    function.inputs_mut(branch)[1] = other;
    function.inputs_mut(jump)[0] = taken;
    Some(())
}

/// Makes the first exit a `shift_branch` on the value that decides it. That takes one instruction
/// where a mask, a compare and a dispatch took several, and other inputs can still steer it.
fn plain_branch(function: &mut Function, block: Block) -> Option<()> {
    let &[first, second] = function.successors(block) else { return None };
    let exits = exits(function, block);
    let is_call = matches!(function.opcode(exits[0]), Opcode::Call(_));
    let mut tested = *function.inputs(exits[0]).get(usize::from(is_call))?;
    let def_of = |function: &Function, value: Operand| {
        function
            .all_insts()
            .find(|&inst| function.defs(inst).iter().any(|def| def.kind == value.kind))
    };
    while let Some(def) = def_of(function, tested).filter(|&def| {
        matches!(function.opcode(def), Opcode::Op(_) | Opcode::Load(_) | Opcode::Copy)
    }) {
        tested = *function.inputs(def).iter().find(|input| input.vreg().is_some())?;
    }
    let ty = function.type_of(tested).filter(|ty| ty.is_int())?;
    // A subject that has been given no terminator with a result may not take one.
    let may_shift =
        function.all_insts().any(|inst| matches!(function.opcode(inst), Opcode::ShiftBranch(_)));
    exits.into_iter().for_each(|exit| disarm(function, exit));
    let (taken, other) =
        if function.next_block(block) == Some(first) { (second, first) } else { (first, second) };
    let mut builder = Builder::at(function, Position::End(block));
    let tested = Operand { part: tested.part, ..Operand::new(tested.kind) };
    if ty != Type::I1 && may_shift {
        builder.value(Opcode::ShiftBranch(Sense::If), ty, &[tested, taken.into()]);
    } else {
        let bit = builder.resize(Op::ZExt, Type::I1, tested);
        builder.branch(Sense::If, bit, taken);
    }
    builder.jump(other);
    drop_jumps_to_next(function, [block]);
    Some(())
}
