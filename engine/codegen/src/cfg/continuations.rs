//! Making room for code next to instructions that leave their block.
//!
//! These work on code without PHIs, and keep no analysis.

use super::{split_block, unwinds};
use phizz_ir::{Block, Function, Inst, Opcode, PReg, Position};
use smallvec::{SmallVec, smallvec};

/// Whether code that must see the results of `inst` cannot simply stand after it.
#[inline]
pub fn defines_on_edges(function: &Function, inst: Inst) -> bool {
    function.is_terminator(inst)
        || function.targets(inst).next().is_some() && !unwinds(function, inst)
}

/// Like [`split_block`], and physical registers may be live at `position`.
pub fn split_with_live_ins(function: &mut Function, position: Position) -> Block {
    let tail = split_block(function, position);
    if function.target.is_some() {
        for reg in physical_needs(function, tail) {
            function.add_live_in(tail, reg);
        }
    }
    tail
}

/// The physical registers that must hold a value when `block` starts.
fn physical_needs(function: &Function, block: Block) -> SmallVec<[PReg; 8]> {
    let target = function.machine();
    let mut needs = SmallVec::new();
    needs.extend_from_slice(function.fall_through(block).map_or(&[], |to| function.live_ins(to)));
    for inst in function.insts_backwards(block).filter(|&inst| !function.opcode(inst).is_debug()) {
        needs.extend(function.targets(inst).flat_map(|to| function.live_ins(to)).copied());
        for def in function.defs(inst).iter().filter_map(|def| def.preg()) {
            needs.retain(|&mut reg| {
                !target.overlap(reg, def)
                    || target.registers[reg].part.mask() & !target.written_bits(def) != 0
            });
        }
        let read = function.inputs(inst).iter().filter(|input| !input.is_undef());
        needs.extend(read.filter_map(|input| input.preg()));
    }
    needs.retain(|&mut reg| !target.registers[reg].reserved);
    needs
}

/// The position just before `inst`, where any code may then be put. If a terminator stands there,
/// `inst` gets a block of its own.
pub fn make_room_before(function: &mut Function, inst: Inst) -> Position {
    if function.prev_inst(inst).is_some_and(|previous| function.is_terminator(previous)) {
        split_with_live_ins(function, Position::Before(inst));
    }
    Position::Before(inst)
}

/// The positions that control reaches first once `inst` has written its results, and in no other
/// way. If it branches, each of its edges gets a block that only this edge enters.
pub fn make_room_after(function: &mut Function, inst: Inst) -> SmallVec<[Position; 2]> {
    if !defines_on_edges(function, inst) {
        return smallvec![function.after(inst)];
    }
    let block = function.block_of(inst);
    let mut private = SmallVec::<[Block; 2]>::new();
    let last = function.insts_backwards(block).find(|&inst| !function.opcode(inst).is_debug());
    if last != Some(inst) {
        private.push(split_with_live_ins(function, function.after(inst)));
    } else if let Some(next) = function.fall_through(block) {
        let is_private = has_one_way_in(function, block, next);
        private.push(if is_private {
            next
        } else {
            split_with_live_ins(function, Position::End(block))
        });
    }

    let mut targets: SmallVec<[Block; 2]> = function.targets(inst).collect();
    targets.sort_unstable();
    targets.dedup();
    for target in targets {
        let is_private = has_one_way_in(function, block, target);
        private.push(if is_private { target } else { detour(function, inst, target) });
    }
    function.update_successors(block);
    private.iter().map(|&block| function.start_of(block)).collect()
}

fn has_one_way_in(function: &Function, from: Block, to: Block) -> bool {
    from != to
        && function.predecessors(to) == [from]
        && function.branch_targets(from).filter(|&target| target == to).count() == 1
}

/// Makes `inst` reach `target` through a new block. Other branches to it are left alone.
fn detour(function: &mut Function, inst: Inst, target: Block) -> Block {
    let middle = function.add_block();
    function.insert(Position::End(middle), Opcode::Jump, &[], &[target.into()]);
    function.add_edge(middle, target);
    for index in 0..function.live_ins(target).len() {
        function.add_live_in(middle, function.live_ins(target)[index]);
    }
    for input in function.inputs_mut(inst).iter_mut().filter(|input| input.block() == Some(target))
    {
        *input = middle.into();
    }
    middle
}
