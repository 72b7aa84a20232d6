//! `coalesce`: gives the two ends of a copy one register, wherever that changes nothing.
//!
//! Two registers can be joined if they hold the same *value* wherever both are live. A copy makes
//! no new value, so its source may go on being used beside its result.

mod occupancy;

use crate::analysis::{Analyses, AnalysisSet, Point};
use crate::partition::Partition;
use crate::passes::regalloc::returns_twice;
use crate::stats::counters;
use crate::table::Table;
use crate::{Env, Fault, Pass, Transform, Unsupported};
use occupancy::{Occupancy, Overlap, Span, Value};
use phizz_ir::{
    EntityRef, Function, Home, Inst, Opcode, Operand, OperandFlags, OperandKind, Properties, VReg,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::PHI_FREE,
    refuses: Properties::ALLOCATED,
    clears: Properties::SSA,
    preserves: AnalysisSet::GRAPH,
    counters: Count::names,
    ..Pass::of::<Coalesce>("coalesce", "Join the registers at the two ends of a copy")
};

counters! {
    enum Count {
        JoinedDisjoint,
        JoinedEqualValues,
        NarrowedHome,
        RefusedInterference,
        RefusedHome,
        RefusedHiddenEdge,
        RemovedCopy,
Rematerialised,
    }
}

/// Registers that have been joined. Only the entry of the leader counts.
#[derive(Clone, Default)]
struct Group {
    /// Filled when it is first needed.
    occupancy: Option<Occupancy>,
    /// Whether its interval does not tell all, because control reaches a read by a way that the
    /// interval does not show, or with a value that it does not.
    has_hidden_edge: bool,
    /// The most operands of any instruction that names it.
    crowd: usize,
}

#[derive(Clone, Copy)]
struct Candidate {
    inst: Inst,
    to: VReg,
    from: VReg,
}

#[derive(Default)]
struct Coalesce {
    groups: Table<VReg, Group>,
    partition: Partition,
    copies: Vec<Candidate>,
    /// The value that the copy at each point passes on.
    copied: FxHashMap<Point, Value>,
    /// The constant that the copy at each point loads.
    constants: FxHashMap<Point, Operand>,
    /// Pairs of leaders that interfere. Joining others to them cannot change that.
    enemies: FxHashSet<(VReg, VReg)>,
}

impl Transform for Coalesce {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        if !function.all_insts().any(|inst| whole_copy(function, inst).is_some()) {
            return Ok(());
        }
        env.analyses.require(function, AnalysisSet::LIVE_INTERVALS | AnalysisSet::FREQUENCIES);
        self.groups.reset(function.vregs().len(), Group::default());
        self.partition.reset(function.vregs().len());
        self.enemies.clear();
        self.find_hidden_edges(function, env.analyses);
        self.list_copies(function, env);
        for index in 0..self.copies.len() {
            let Candidate { to, from, .. } = self.copies[index];
            let (to, from) = (self.leader(to), self.leader(from));
            if to != from {
                let outcome = self.join(function, env, to.min(from), to.max(from));
                env.count(outcome);
            }
        }
        self.rename(function, env);
        Ok(())
    }
}

impl Coalesce {
    fn leader(&mut self, reg: VReg) -> VReg {
        VReg::new(self.partition.leader(reg.index()))
    }

    fn find_hidden_edges(&mut self, function: &Function, analyses: &Analyses) {
        let Analyses { indexes, intervals, .. } = analyses;
        let mut second_returns = Vec::new();
        let mut exits = Vec::new();
        for block in function.blocks() {
            exits.clear();
            for inst in function.insts(block).filter(|&inst| !function.opcode(inst).is_debug()) {
                let (defs, operands) = (function.defs(inst), function.operands(inst));
                let leaves_first = !defs.is_empty() && crate::cfg::unwinds(function, inst);
                exits.extend(function.targets(inst).filter(|_| leaves_first));
                // An earlier exit takes the old value, and the interval says that it takes this one.
                for reg in defs.iter().filter_map(|def| def.vreg()) {
                    let is_needed = |&to: &_| intervals[reg].at(indexes.start(to)).is_some();
                    self.groups[reg].has_hidden_edge |= exits.iter().any(is_needed);
                }
                exits.extend(function.targets(inst).filter(|_| !leaves_first));
                for reg in operands.iter().filter_map(|operand| operand.vreg()) {
                    self.groups[reg].crowd = self.groups[reg].crowd.max(operands.len());
                }
                second_returns
                    .extend(returns_twice(function, inst).then(|| indexes.point(inst).register()));
            }
        }
        let entry = indexes.start(function.entry());
        for (reg, group) in function.vregs().zip(self.groups.values_mut()) {
            let segments = &intervals[reg].segments;
            let is_read_unwritten = segments.first().is_some_and(|first| first.start == entry);
            let crosses_call = |segment: &crate::analysis::Segment| {
                let next = second_returns.partition_point(|&call| call <= segment.start);
                second_returns.get(next).is_some_and(|&call| call < segment.end)
            };
            group.has_hidden_edge |= is_read_unwritten
                || !second_returns.is_empty() && segments.iter().any(crosses_call);
        }
    }

    /// Lists the copies, the most frequent first, and finds the value that each passes on.
    fn list_copies(&mut self, function: &Function, env: &Env<'_>) {
        let Analyses { order, indexes, intervals, frequencies, .. } = &*env.analyses;
        self.copies.clear();
        self.copied.clear();
        self.constants.clear();
        // In this order the def of a value comes before its copies.
        let insts = order.blocks().iter().flat_map(|&block| function.insts(block));
        for inst in insts.filter(|&inst| function.opcode(inst) == Opcode::Copy) {
            let (def, input) = (function.defs(inst)[0], function.inputs(inst)[0]);
            if function.as_constant(input).is_some() && def.part.is_none() {
                self.constants.insert(indexes.point(inst).register(), input);
            }
            let Some(copy) = whole_copy(function, inst) else { continue };
            self.copies.push(copy);
            let (point, Candidate { from, .. }) = (indexes.point(copy.inst).register(), copy);
            if env.options.coalesce_by_value && !self.groups[from].has_hidden_edge {
                let segment = intervals[from].before(point).expect("a read is covered");
                let value = match Fault::CoalesceTrustsSourceName.is_on() {
                    false => self.value(from, segment.value),
                    true => self.value(from, intervals[from].segments[0].value),
                };
                self.copied.insert(point, value);
            }
        }
        let frequency = |copy: &Candidate| frequencies.block(function.block_of(copy.inst));
        self.copies.sort_by_key(|copy| std::cmp::Reverse(frequency(copy)));
    }

    /// The value that `reg` is given at `born`.
    fn value(&self, reg: VReg, born: Point) -> Value {
        self.copied.get(&born).copied().unwrap_or(Value { reg, born })
    }

    fn take_occupancy(&mut self, analyses: &Analyses, leader: VReg) -> Occupancy {
        self.groups[leader].occupancy.take().unwrap_or_else(|| {
            let segments = analyses.intervals[leader].segments.iter();
            let kept = segments
                .filter(|s| !(Fault::CoalesceSkipsDeadDefs.is_on() && s.end == s.start.dead()));
            kept.map(|s| Span { start: s.start, end: s.end, value: self.value(leader, s.value) })
                .collect()
        })
    }

    /// Joins the groups of two leaders if it may, and says what happened.
    fn join(&mut self, function: &mut Function, env: &mut Env<'_>, a: VReg, b: VReg) -> Count {
        if self.groups[a].has_hidden_edge || self.groups[b].has_hidden_edge {
            return Count::RefusedHiddenEdge;
        }
        let crowd = self.groups[a].crowd.max(self.groups[b].crowd);
        let Some(home) = common_home(function, function.home(a), function.home(b), crowd) else {
            return Count::RefusedHome;
        };
        if self.enemies.contains(&(a, b)) {
            return Count::RefusedInterference;
        }
        let [ours, theirs] = [a, b].map(|leader| self.take_occupancy(env.analyses, leader));
        let overlap = ours.overlap(&theirs);
        if overlap == Overlap::Conflict {
            self.enemies.insert((a, b));
            (self.groups[a].occupancy, self.groups[b].occupancy) = (Some(ours), Some(theirs));
            return Count::RefusedInterference;
        }
        env.stats.add(Count::NarrowedHome, (function.home(a) != function.home(b)).into());
        self.partition.join(a.index(), b.index());
        let leader = self.leader(a);
        function.set_home(leader, home);
        self.groups[leader] =
            Group { occupancy: Some(ours.join(theirs)), has_hidden_edge: false, crowd };
        if overlap == Overlap::None { Count::JoinedDisjoint } else { Count::JoinedEqualValues }
    }

    fn rename(&mut self, function: &mut Function, env: &mut Env<'_>) {
        let mut next_block = Some(function.entry());
        while let Some(block) = next_block {
            let mut next = function.first_inst(block);
            while let Some(inst) = next {
                next = function.next_inst(inst);
                for operand in function.operands_mut(inst) {
                    if let OperandKind::Virtual(reg) = &mut operand.kind {
                        *reg = self.leader(*reg);
                        if !Fault::CoalesceKeepsKills.is_on() {
                            operand.flags -= OperandFlags::LIVENESS;
                        }
                    }
                }
            }
            next_block = function.next_block(block);
        }
        for copy in &self.copies {
            // A copy of a register to itself may be the only def that it has.
            let is_idle = function.defs(copy.inst)[0].kind == function.inputs(copy.inst)[0].kind;
            if is_idle && !self.groups[copy.from].has_hidden_edge {
                env.count(Count::RemovedCopy);
                function.remove_inst(copy.inst);
            } else if let Some(value) =
                self.copied.get(&env.analyses.indexes.point(copy.inst).register())
                && let Some(&constant) = self.constants.get(&value.born)
                && !is_idle
            {
                // Loading it again costs what the copy does, and frees the source.
                env.count(Count::Rematerialised);
                function.inputs_mut(copy.inst)[0] = constant;
            }
        }
    }
}

/// `inst`, if it copies all of one virtual register to another and asks nothing more.
#[inline]
fn whole_copy(function: &Function, inst: Inst) -> Option<Candidate> {
    let (Opcode::Copy, &[def, input]) = (function.opcode(inst), function.operands(inst)) else {
        return None;
    };
    let (to, from) = (def.vreg()?, input.vreg()?);
    (def.without_liveness() == to.into() && input.without_liveness() == from.into())
        .then_some(Candidate { inst, to, from })
}

/// The home that suits two registers, the narrower of their own. It must have room for the `crowd`
/// of operands that one instruction may have, or joining could make allocation impossible.
fn common_home(function: &Function, a: Home, b: Home, crowd: usize) -> Option<Home> {
    if a == b {
        return Some(a);
    }
    let target = function.machine();
    let fits_in = |inner: Home, outer: Home| match (inner, outer) {
        (Home::Bank(_), Home::Any) => true,
        (Home::Class(class), _) if target.classes[class].registers.len() < crowd => false,
        (Home::Class(_), Home::Any) => true,
        (Home::Class(inner), Home::Bank(outer)) => target.classes[inner].bank == outer,
        (Home::Class(inner), Home::Class(outer)) => target.is_subclass(inner, outer),
        _ => false,
    };
    let narrower = [(a, b), (b, a)].into_iter().find(|&(inner, outer)| fits_in(inner, outer));
    narrower.map(|(inner, _)| inner).or(Fault::CoalesceAcrossClasses.is_on().then_some(a))
}
