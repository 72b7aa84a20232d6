//! Analysing and rewriting the branches that end a block, generic or target ones alike.
//!
//! Nothing here touches the edge lists or the PHIs.

use phizz_ir::target::Flow;
use phizz_ir::{Block, Effects, Function, Inst, Opcode, Position};

/// The end of a block that holds only plain conditional branches and at most one jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branches {
    /// The last conditional branch, and its target.
    pub conditional: Option<(Inst, Block)>,
    /// The jump, unless the block falls through.
    pub jump: Option<Inst>,
    /// Where control goes when no conditional branch is taken.
    pub otherwise: Block,
}

/// Whether `inst` does nothing but go to its one block.
pub fn is_jump(function: &Function, inst: Inst) -> bool {
    match function.opcode(inst) {
        Opcode::Target(op) => function.machine().instructions[op].meaning.flow == Flow::Jump,
        opcode => opcode == Opcode::Jump,
    }
}

/// Whether `inst` does nothing but decide whether to go to its one block.
fn is_plain_conditional(function: &Function, inst: Inst) -> bool {
    let is_conditional = match function.opcode(inst) {
        Opcode::Target(op) => {
            matches!(function.machine().instructions[op].meaning.flow, Flow::Branch(_))
        }
        opcode => matches!(opcode, Opcode::Branch(_)),
    };
    is_conditional
        && function.defs(inst).is_empty()
        && function.effects(inst) == Effects::TERMINATOR
}

/// The branches of `block`, if they can be removed and written again.
pub fn analyse(function: &Function, block: Block) -> Option<Branches> {
    let target = |inst| function.targets(inst).next();
    let jump = function.last_inst(block).filter(|&last| is_jump(function, last));
    let otherwise = jump.map_or_else(|| function.fall_through(block), target)?;
    let terminators =
        function.insts_backwards(block).take_while(|&inst| function.is_terminator(inst));
    let mut conditional = None;
    for inst in terminators.skip(jump.iter().len()) {
        is_plain_conditional(function, inst).then_some(())?;
        conditional.get_or_insert((inst, target(inst)?));
    }
    Some(Branches { conditional, jump, otherwise })
}

/// Deletes the terminators of `block`, which then falls through.
pub fn remove(function: &mut Function, block: Block) {
    while let Some(last) = function.last_inst(block).filter(|&last| function.is_terminator(last)) {
        function.remove_inst(last);
    }
}

/// Sends control to `target` when no conditional branch of `block` is taken: by falling through
/// if it can, and else by a jump. The block must not end in any other barrier.
pub fn set_otherwise(function: &mut Function, block: Block, target: Block) {
    if let Some(jump) = function.last_inst(block).filter(|&last| is_jump(function, last)) {
        function.remove_inst(jump);
    }
    if function.next_block(block) != Some(target) {
        function.insert(Position::End(block), Opcode::Jump, &[], &[target.into()]);
    }
}

/// Gives the last conditional branch of `block` the opposite condition, and swaps its target with
/// the block that control otherwise goes to. Returns whether it could.
pub fn invert(function: &mut Function, block: Block, branches: Branches) -> bool {
    let Some((branch, taken)) = branches.conditional else { return false };
    let inverse = match function.opcode(branch) {
        Opcode::Branch(sense) => Some(Opcode::Branch(sense.inverted())),
        Opcode::Target(op) => function.machine().instructions[op].inverse.map(Opcode::Target),
        _ => None,
    };
    let Some(inverse) = inverse else { return false };
    function.set_opcode(branch, inverse);
    retarget_inst(function, branch, |_| Some(branches.otherwise));
    set_otherwise(function, block, taken);
    true
}

/// Sends each branch of `block` to the block that `new_target` gives for its old one, if it gives
/// any. The instructions stay where they are, and keep their kill flags.
pub fn retarget(
    function: &mut Function,
    block: Block,
    mut new_target: impl FnMut(Opcode, Block) -> Option<Block>,
) {
    let mut next = function.last_inst(block);
    while let Some(inst) = next.filter(|&inst| function.opcode(inst) != Opcode::Phi) {
        next = function.prev_inst(inst);
        let opcode = function.opcode(inst);
        retarget_inst(function, inst, |old| new_target(opcode, old));
    }
}

fn retarget_inst(
    function: &mut Function,
    inst: Inst,
    mut new_target: impl FnMut(Block) -> Option<Block>,
) {
    for input in function.inputs_mut(inst) {
        if let Some(new) = input.block().and_then(&mut new_target) {
            *input = new.into();
        }
    }
}
