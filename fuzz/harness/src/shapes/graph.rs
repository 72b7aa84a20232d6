//! The shapes of the graph and of its branches.

use super::{Shape, ShapeFinder, Shapes};
use phizz_ir::{Block, EntityRef, Function, Inst, Opcode};
use smallvec::SmallVec;

/// The most instructions besides PHIs in a block that tail duplication takes by default.
const SMALL_BLOCK: usize = 3;

impl ShapeFinder {
    pub(super) fn measure_graph(&mut self, function: &Function) {
        let Self { flow, shapes, is_header, .. } = self;
        is_header.clear();
        is_header.resize(function.block_bound(), false);
        shapes.note(
            Shape::UnreachableBlock,
            function.blocks().any(|block| !flow.is_reachable(block)),
        );
        let mut returns = 0;
        for &block in flow.order() {
            let successors = function.successors(block);
            for &to in successors {
                let is_join = function.predecessors(to).len() > 1;
                shapes.note(Shape::CriticalEdge, is_join && successors.len() > 1);
                if flow.retreats(block, to) {
                    let is_natural = flow.dominates(to, block);
                    shapes.note(Shape::Loop, true);
                    shapes.note(Shape::SelfLoop, to == block);
                    shapes.note(Shape::IrreducibleLoop, !is_natural);
                    is_header[to.index()] |= is_natural;
                }
            }
            let last = function.last_inst(block).map(|last| function.opcode(last));
            returns += usize::from(last == Some(Opcode::Return));
            measure_block(function, block, shapes);
        }
        shapes.note(Shape::ManyReturns, returns > 1);

        for &header in flow.order().iter().filter(|header| is_header[header.index()]) {
            let opcode = function.last_inst(header).map(|last| function.opcode(last));
            let by_table =
                matches!(opcode, Some(Opcode::Switch | Opcode::JumpTable | Opcode::IndirectJump));
            shapes.note(Shape::DispatchLoop, by_table && function.successors(header).len() > 2);
            // A header that dominates another loop's latch, and not its header, is inside it.
            let latches = function.predecessors(header).iter();
            for &latch in latches.filter(|&&latch| flow.dominates(header, latch)) {
                let above = std::iter::successors(Some(latch), |&at| Some(flow.dominator(at)));
                let mut between = above.take_while(|&at| at != header).take(16);
                shapes.note(Shape::NestedLoop, between.any(|at| is_header[at.index()]));
            }
        }
    }
}

fn measure_block(function: &Function, block: Block, shapes: &mut Shapes) {
    let falls_through = function.fall_through(block).is_some();
    let (mut size, mut branches, mut edges) = (0, 0, usize::from(falls_through));
    for inst in function.insts(block) {
        let opcode = function.opcode(inst);
        size += usize::from(opcode != Opcode::Phi && !opcode.is_debug());
        edges += function.targets(inst).count();
        match opcode {
            Opcode::Branch(_) | Opcode::ShiftBranch(_) => branches += 1,
            Opcode::Switch => measure_switch(function, inst, shapes),
            Opcode::JumpTable => shapes.note(Shape::JumpTable, true),
            Opcode::IndirectJump => shapes.note(Shape::IndirectJump, true),
            Opcode::LandingPad(_) => shapes.note(Shape::UnwindEdge, true),
            Opcode::AsmGoto => shapes.note(Shape::AsmGoto, true),
            _ => {}
        }
    }
    shapes.note(Shape::FallThrough, falls_through);
    shapes.note(Shape::BranchRun, branches > 1);
    shapes.note(Shape::ParallelEdges, edges > function.successors(block).len());
    shapes.note(Shape::SmallJoin, size <= SMALL_BLOCK && function.predecessors(block).len() > 1);
}

fn measure_switch(function: &Function, switch: Inst, shapes: &mut Shapes) {
    let [[selector, default], cases @ ..] = function.inputs(switch).as_chunks().0 else { return };
    let first = default.block().and_then(|default| function.first_inst(default));
    let is_idle = first.is_some_and(|first| function.opcode(first) == Opcode::Unreachable);
    shapes.note(Shape::UnreachableDefault, is_idle);
    let (Some(ty), 3..) = (function.type_of(*selector), cases.len()) else { return };
    let values = cases.iter().filter_map(|&[case, _]| function.as_bits(case));
    let values = values.map(|bits| ty.width().signed(bits));
    let span = values.clone().max().unwrap_or(0).abs_diff(values.min().unwrap_or(0));
    let mut targets: SmallVec<[_; 16]> = cases.iter().map(|[_, target]| target.block()).collect();
    targets.sort_unstable();
    targets.dedup();
    let fits_bit_tests = span < 64 && targets.len() <= 3 && cases.len() > 2 * targets.len();
    let is_dense = span < 2 * cases.len() as u128;
    shapes.note(Shape::BitTestSwitch, fits_bit_tests);
    shapes.note(Shape::DenseSwitch, is_dense && !fits_bit_tests);
    shapes.note(Shape::SparseSwitch, !is_dense && !fits_bit_tests);
}
