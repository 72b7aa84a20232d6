//! Gives a function the form that regalloc2 asks for.
//!
//! Afterwards every block is reachable and ends in a barrier, and only its last instructions leave
//! it. An edge into a join or a PHI is a plain jump, and every PHI takes registers.

use crate::machine;
use crate::options::Options;
use phizz_ir::target::generic;
use phizz_ir::{
    Block, Builder, Constant, Constraint, Function, Inst, Opcode, Operand, OperandFlags, Position,
    Properties, SecondaryMap,
};

/// Fails with what regalloc2 has no way to express.
pub fn normalise(function: &mut Function, options: &Options) -> Result<(), &'static str> {
    check_support(function)?;
    function.target = Some(generic());
    for block in function.blocks().collect::<Vec<_>>() {
        if let Some(next) = function.fall_through(block) {
            Builder::at(function, Position::End(block)).jump(next);
        }
    }
    drop_unreachable_blocks(function);
    for block in function.blocks().collect::<Vec<_>>() {
        if let Some(exit) = function.early_exit(block) {
            end_block_at(function, block, exit);
        }
    }
    update_edges(function);
    while let Some((block, exit)) = exit_that_must_stand_alone(function) {
        end_block_at(function, block, exit);
        update_edges(function);
    }
    for block in function.blocks().collect::<Vec<_>>() {
        split_edges(function, block);
    }
    update_edges(function);
    if options.sorted {
        sort_blocks(function);
    }
    for inst in function.all_insts().collect::<Vec<_>>() {
        simplify_operands(function, inst);
    }
    Ok(())
}

fn check_support(function: &Function) -> Result<(), &'static str> {
    let target = generic();
    if !function.properties.contains(Properties::SSA) {
        return Err("code that is not in SSA form");
    }
    if function.target.as_ref().is_some_and(|own| *own != target) {
        return Err("code for another target than `generic`");
    }
    if function.blocks().any(|block| function.is_address_taken(block)) {
        return Err("a block whose address is taken, since its edges cannot be split");
    }
    if function.blocks().any(|block| function.is_landing_pad(block)) {
        return Err("a landing pad, since its edges cannot be split");
    }
    for operand in function.all_insts().flat_map(|inst| function.operands(inst)) {
        let is_foreign = matches!(operand.constraint, Constraint::Fixed(reg) if machine::from_phizz(&target, reg).is_none());
        if operand.part.is_some() || operand.preg().is_some() || is_foreign {
            return Err("a part of a register, or a register that it is not given");
        }
    }
    Ok(())
}

fn reverse_post_order(function: &Function) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), SecondaryMap::<Block, bool>::new());
    let mut stack = vec![(function.entry(), function.successors(function.entry()).iter())];
    while let Some((block, successors)) = stack.last_mut() {
        if let Some(&next) = successors.find(|&&next| !std::mem::replace(&mut seen[next], true)) {
            stack.push((next, function.successors(next).iter()));
        } else {
            order.push(*block);
            stack.pop();
        }
    }
    order.reverse();
    order
}

fn drop_unreachable_blocks(function: &mut Function) {
    let mut is_reachable = SecondaryMap::<Block, bool>::new();
    reverse_post_order(function).into_iter().for_each(|block| is_reachable[block] = true);
    for block in function.blocks().filter(|&block| !is_reachable[block]).collect::<Vec<_>>() {
        function.remove_block(block);
    }
}

fn sort_blocks(function: &mut Function) {
    for &[before, block] in reverse_post_order(function).array_windows() {
        function.place_block_after(block, before);
    }
}

/// Recomputes the edges, and drops the PHI entries of those that are gone.
fn update_edges(function: &mut Function) {
    function.update_edges();
    for block in function.blocks().collect::<Vec<_>>() {
        let predecessors = function.predecessors(block).to_vec();
        for phi in function.phis(block).collect::<Vec<_>>() {
            function.retain_phi_entries(phi, |_, from| predecessors.binary_search(from).is_ok());
        }
    }
}

/// Makes the PHIs of `block` take from `new` what they take from `old`.
fn share_phi_values(function: &mut Function, block: Block, old: Block, new: Block) {
    for phi in function.phis(block).collect::<Vec<_>>() {
        let value = function.phi_value(phi, old).expect("a PHI has a value for each predecessor");
        function.add_phi_entry(phi, value, new);
    }
}

/// A block's exits become one instruction, which cannot read what it defines, and which has one
/// register for its results.
fn exit_that_must_stand_alone(function: &Function) -> Option<(Block, Inst)> {
    let mut all =
        function.blocks().flat_map(|block| exits(function, block).map(move |it| (block, it)));
    all.find(|&(block, exit)| {
        let mut later = exits(function, block).skip_while(|&it| it != exit).skip(1);
        let is_result =
            |input: &Operand| function.defs(exit).iter().any(|def| def.kind == input.kind);
        let clashes =
            |it| !function.defs(it).is_empty() || function.inputs(it).iter().any(is_result);
        !function.defs(exit).is_empty() && later.any(clashes)
    })
}

fn end_block_at(function: &mut Function, block: Block, exit: Inst) {
    let rest = function.make_block();
    function.place_block_after(rest, block);
    while let Some(inst) = function.next_inst(exit) {
        function.move_inst(inst, Position::End(rest));
    }
    Builder::at(function, Position::End(block)).jump(rest);
    for successor in function.successors(block).to_vec() {
        share_phi_values(function, successor, block, rest);
    }
}

/// The instructions that leave `block`, which regalloc2 sees as one.
pub fn exits(function: &Function, block: Block) -> impl Iterator<Item = Inst> + Clone {
    let first = function.early_exit(block).or(function.first_terminator(block));
    std::iter::successors(first, |&inst| function.next_inst(inst))
}

fn split_edges(function: &mut Function, block: Block) {
    let exits: Vec<Inst> = exits(function, block).collect();
    if function.opcode(exits[0]) == Opcode::Jump {
        return;
    }
    for successor in function.successors(block).to_vec() {
        if function.predecessors(successor).len() == 1 && function.phis(successor).next().is_none()
        {
            continue;
        }
        let middle = function.make_block();
        function.place_block_after(middle, block);
        Builder::at(function, Position::End(middle)).jump(successor);
        share_phi_values(function, successor, block, middle);
        for &exit in &exits {
            let edges = function
                .inputs_mut(exit)
                .iter_mut()
                .filter(|input| input.block() == Some(successor));
            edges.for_each(|edge| *edge = middle.into());
        }
    }
}

/// Puts in registers the constants that must be there, and drops what regalloc2 has no word for.
fn simplify_operands(function: &mut Function, inst: Inst) {
    let opcode = function.opcode(inst);
    if opcode.is_debug() {
        return function.remove_inst(inst);
    }
    if opcode == Opcode::Phi {
        let mut seen = std::collections::HashSet::new();
        function.retain_phi_entries(inst, |_, from| seen.insert(*from));
    }
    for operand in function.operands_mut(inst) {
        *operand = operand.without_liveness();
    }
    for index in 0..function.inputs(inst).len() {
        let mut input = function.inputs(inst)[index];
        let Some(ty) = function.type_of(input) else { continue };
        let constraint = input.constraint;
        if input.is_undef() {
            input = function.constant(Constant::Undef(ty));
        }
        if input.vreg().is_none() && (opcode == Opcode::Phi || constraint != Constraint::Any) {
            let from = function.inputs(inst).get(index + 1).and_then(|from| from.block());
            let position = match from.filter(|_| opcode == Opcode::Phi) {
                Some(from) => function.before_terminators(from),
                None => Position::Before(inst),
            };
            let constant = Operand::new(input.kind);
            input = Builder::at(function, position).value(Opcode::Copy, ty, &[constant]);
        }
        function.inputs_mut(inst)[index] = Operand { constraint, ..input };
        if let Constraint::Tied(def) = constraint {
            function.defs_mut(inst)[usize::from(def)].flags -= OperandFlags::EARLY_CLOBBER;
        }
    }
}
