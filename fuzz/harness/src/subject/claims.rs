//! Hands the engine's cached analyses to the verifier as plain data.

use phizz_codegen::analysis::{
    self, Analyses, AnalysisSet, Dominators, LiveVariables, Loop, Loops,
};
use phizz_ir::{Block, Function};
use phizz_oracle::verifier::{
    Claims, IntervalClaims, LiveVariableClaims, LoopClaims, LoopId, LoopMember, Point, Segment,
};

/// Makes `claims` say what `analyses` hold of `function`, and no more.
pub(super) fn fill(claims: &mut Claims, analyses: &Analyses, function: &Function) {
    claim(&mut claims.dominators, analyses.has(AnalysisSet::DOMINATORS), |claim| {
        dominators(claim, &analyses.dominators, function)
    });
    claim(&mut claims.loops, analyses.has(AnalysisSet::LOOPS), |claim| {
        loops(claim, &analyses.loops, function)
    });
    claim(&mut claims.live_variables, analyses.has(AnalysisSet::LIVE_VARIABLES), |claim| {
        live_variables(claim, &analyses.live_variables, function)
    });
    claim(&mut claims.live_intervals, analyses.has(AnalysisSet::LIVE_INTERVALS), |claim| {
        intervals(claim, analyses, function)
    });
    claim(&mut claims.assignment, analyses.has(AnalysisSet::ASSIGNMENT), |claim| {
        claim.clone_from(&analyses.assignment)
    });
}

fn claim<T: Default>(claim: &mut Option<T>, is_held: bool, write: impl FnOnce(&mut T)) {
    if is_held { write(claim.get_or_insert_default()) } else { *claim = None }
}

fn replace<T>(list: &mut Vec<T>, items: impl Iterator<Item = T>) {
    list.clear();
    items.for_each(|item| list.push(item));
}

fn dominators(claim: &mut Vec<(Block, Block)>, tree: &Dominators, function: &Function) {
    replace(claim, function.blocks().filter_map(|block| Some((block, tree.parent(block)?))));
}

fn loops(claim: &mut LoopClaims, nest: &Loops, function: &Function) {
    let id = |handle: Loop| LoopId(handle.as_u32());
    let member = |block| {
        Some(LoopMember {
            block,
            innermost: id(nest.innermost(block)?),
            is_header: nest.is_header(block),
        })
    };
    replace(&mut claim.parents, nest.iter().map(|inner| nest.parent(inner).map(id)));
    replace(&mut claim.members, function.blocks().filter_map(member));
}

fn live_variables(claim: &mut LiveVariableClaims, live: &LiveVariables, function: &Function) {
    replace(
        &mut claim.through,
        function.vregs().flat_map(|reg| live.through(reg).map(move |block| (reg, block))),
    );
    replace(
        &mut claim.kills,
        function.vregs().flat_map(|reg| live.kills(reg).iter().map(move |&inst| (reg, inst))),
    );
}

fn intervals(claim: &mut IntervalClaims, analyses: &Analyses, function: &Function) {
    let (indexes, point) = (&analyses.indexes, |point: analysis::Point| Point(point.0));
    let indexed = function.all_insts().filter(|&inst| !function.opcode(inst).is_debug());
    let segments_of = |reg| {
        let segments = analyses.intervals[reg].segments.iter();
        segments.map(move |segment| Segment {
            reg,
            start: point(segment.start),
            end: point(segment.end),
            value: point(segment.value),
        })
    };
    replace(
        &mut claim.blocks,
        function
            .blocks()
            .map(|block| (block, point(indexes.start(block)), point(indexes.end(block)))),
    );
    replace(&mut claim.insts, indexed.map(|inst| (inst, point(indexes.point(inst)))));
    replace(&mut claim.segments, function.vregs().flat_map(segments_of));
}
