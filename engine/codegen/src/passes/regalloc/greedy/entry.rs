//! What the greedy allocator needs of the graph, and its first liveness.

use crate::analysis::{AnalysisSet, LiveBudget, TooLive};
use crate::cfg::split_with_live_ins;
use crate::passes::regalloc::Count;
use crate::passes::regalloc::live::Live;
use crate::passes::two_address::bare;
use crate::{Env, Fault};
use phizz_ir::{Block, Function, Inst, Opcode, Operand, OperandFlags, Position, VReg};
use smallvec::SmallVec;

/// With less room between instructions, most insertions would renumber, and each renumbering
/// visits every interval.
const LEAST_INDEX_GAP: u32 = 63;

/// Computes `live`, for code in which every block is reachable, every read follows a def, and no
/// register that an early exit's targets need is written at or after that exit.
pub fn compute_liveness(
    function: &mut Function,
    live: &mut Live,
    env: &mut Env<'_>,
) -> Result<(), TooLive> {
    drop_unreachable(function, env);
    loop {
        env.analyses.require_graph(function, AnalysisSet::FREQUENCIES);
        live.compute(
            function,
            &env.analyses.frequencies,
            env.options.index_gap.max(LEAST_INDEX_GAP),
            LiveBudget::new(function, env.options.live_limit),
        )?;
        if end_blocks_at_exits(function, live, env) {
            env.analyses.invalidate(AnalysisSet::all());
        } else if !define_undefined(function, live) {
            return Ok(());
        }
    }
}

fn drop_unreachable(function: &mut Function, env: &mut Env<'_>) {
    env.analyses.require_graph(function, AnalysisSet::ORDER);
    let unreachable = function.blocks().filter(|&block| !env.analyses.order.is_reachable(block));
    let unreachable: SmallVec<[Block; 8]> = unreachable.collect();
    for &block in &unreachable {
        env.count(Count::UnreachableBlock);
        if function.is_address_taken(block) {
            while let Some(inst) = function.first_inst(block) {
                function.remove_inst(inst);
            }
            function.insert(Position::End(block), Opcode::Unreachable, &[], &[]);
            function.clear_live_ins(block);
            function.update_successors(block);
        } else {
            function.remove_block(block);
        }
    }
}

/// Where a block writes a register after an exit that needs its old value, starts a new block there.
fn end_blocks_at_exits(function: &mut Function, live: &Live, env: &mut Env<'_>) -> bool {
    if Fault::ExitTakesLaterValue.is_on() {
        return false;
    }
    let mut is_changed = false;
    for exit in live.indexes.layout().iter().filter_map(|&block| live.blocks[block].early_exit) {
        let is_needed = |function: &Function, def: Operand| {
            def.vreg().is_some_and(|reg| function.targets(exit).any(|to| live.is_live_in(reg, to)))
        };
        let mut later = std::iter::successors(Some(exit), |&inst| function.next_inst(inst));
        if !later.any(|inst| function.defs(inst).iter().any(|&def| is_needed(function, def))) {
            continue;
        }
        env.count(Count::BlockEndedAtExit);
        is_changed = true;
        let needed: SmallVec<[bool; 2]> =
            function.defs(exit).iter().map(|&def| is_needed(function, def)).collect();
        let end = read_reserved_results(function, exit);
        let rest = split_with_live_ins(function, end);
        for index in (0..needed.len()).filter(|&index| needed[index]) {
            delay_result(function, exit, index, rest);
        }
    }
    is_changed
}

/// A result in a reserved register, such as a cell, does not outlive its block. This reads each into
/// a new register straight after `call`, and returns the position after those reads.
fn read_reserved_results(function: &mut Function, call: Inst) -> Position {
    let is_result = |input: &Operand| {
        let is_reserved =
            input.preg().is_some_and(|reg| function.machine().registers[reg].reserved);
        is_reserved && function.defs(call).iter().any(|def| def.preg() == input.preg())
    };
    let later = std::iter::successors(function.next_inst(call), |&inst| function.next_inst(inst));
    let before_next_call =
        later.take_while(|&inst| !matches!(function.opcode(inst), Opcode::Call(_)));
    let reads: SmallVec<[Inst; 4]> = before_next_call
        .filter(|&inst| {
            function.opcode(inst) == Opcode::Copy && function.inputs(inst).iter().any(is_result)
        })
        .collect();
    let end = function.after(call);
    for read in reads {
        let (def, source) = (function.defs(read)[0], function.inputs(read)[0]);
        let held =
            function.add_vreg_like(def.vreg().expect("a result is read into a virtual register"));
        function.set_vreg_type(held, function.type_of(source).expect("it is a register"));
        function.insert(end, Opcode::Copy, &[held.into()], &[source]);
        function.inputs_mut(read)[0] = held.into();
    }
    end
}

/// Has `call` write a new register, which is copied to the old one only if it returns.
fn delay_result(function: &mut Function, call: Inst, index: usize, rest: Block) {
    let def = function.defs(call)[index];
    let result = function.add_vreg_like(def.vreg().expect("the result is virtual"));
    let written = Operand { kind: phizz_ir::OperandKind::Virtual(result), ..def };
    function.defs_mut(call)[index] = written;
    let read = Operand { flags: OperandFlags::empty(), ..bare(written) };
    function.insert(function.start_of(rest), Opcode::Copy, &[bare(def)], &[read]);
}

/// Gives a def to each register that some path reads before writing.
fn define_undefined(function: &mut Function, live: &Live) -> bool {
    let entry = function.entry();
    let start = live.indexes.start(entry);
    let is_undefined =
        |&reg: &VReg| live.interval(reg).segments.first().is_some_and(|s| s.start == start);
    let label = function.first_inst(entry).expect("the entry has its label");
    let mut is_changed = false;
    for reg in function.vregs().filter(is_undefined) {
        function.insert(function.after(label), Opcode::ImplicitDef, &[reg.into()], &[]);
        is_changed = true;
    }
    is_changed
}
