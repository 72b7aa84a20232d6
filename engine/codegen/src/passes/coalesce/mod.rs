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
use occupancy::{Occupancies, Occupancy, Overlap, Span, Value};
use phizz_ir::{
    EntityRef, Function, Home, Inst, Opcode, Operand, OperandFlags, OperandKind, PrimaryMap,
    Properties, VReg,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::PHI_FREE,
    refuses: Properties::ALLOCATED,
    clears: Properties::SSA,
    preserves: AnalysisSet::GRAPH,
    follows: &[&super::two_address::PASS],
    counters: &[Count::NAMES],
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
        TooLive,
    }
}

/// Registers that have been joined. Only the entry of the leader counts.
#[derive(Clone, Copy, Default)]
struct Group {
    /// Whether it is at one end of a copy. Nothing else is known of a register that is not.
    is_copied: bool,
    /// Filled when it is first needed.
    occupancy: Option<Occupancy>,
    /// Whether its interval does not tell all, because control reaches a read by a way that the
    /// interval does not show, or with a value that it does not.
    has_hidden_edge: bool,
    /// The most operands of any instruction that names it.
    crowd: u32,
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
    occupancies: Occupancies,
    partition: Partition,
    leaders: PrimaryMap<VReg, VReg>,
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
        if !self.mark_copied(function) {
            return Ok(());
        }
        env.analyses.require_graph(function, AnalysisSet::FREQUENCIES);
        if env.analyses.require_intervals_of(function, |reg| self.groups[reg].is_copied).is_err() {
            env.count(Count::TooLive);
            return Ok(());
        }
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
        self.occupancies.clear();
        Ok(())
    }
}

impl Coalesce {
    fn leader(&mut self, reg: VReg) -> VReg {
        VReg::new(self.partition.leader(reg.index()))
    }

    /// Starts each register in a group of its own, and tells whether there is any copy.
    fn mark_copied(&mut self, function: &Function) -> bool {
        self.groups.reset(function.vregs().len(), Group::default());
        let mut has_copy = false;
        for inst in function.find_insts(|opcode| opcode == Opcode::Copy) {
            if let Some(Candidate { to, from, .. }) = whole_copy(function, inst) {
                (self.groups[to].is_copied, self.groups[from].is_copied) = (true, true);
                has_copy = true;
            }
        }
        has_copy
    }

    fn find_hidden_edges(&mut self, function: &Function, analyses: &Analyses) {
        let Analyses { indexes, intervals, .. } = analyses;
        let mut second_returns = Vec::new();
        let mut exits = smallvec::SmallVec::<[_; 8]>::new();
        for block in function.blocks() {
            exits.clear();
            for inst in function.insts(block).filter(|&inst| !function.opcode(inst).is_debug()) {
                let (operands, mut leaves) = (function.operands(inst), false);
                for operand in operands {
                    leaves |= operand.block().is_some();
                    if let Some(reg) = operand.vreg() {
                        self.groups[reg].crowd = self.groups[reg].crowd.max(operands.len() as u32);
                    }
                }
                if leaves || !exits.is_empty() {
                    let leaves_first = crate::cfg::unwinds(function, inst);
                    exits.extend(function.targets(inst).filter(|_| leaves_first));
                    // An earlier exit takes the old value, and the interval says that it takes this one.
                    for reg in function.defs(inst).iter().filter_map(|def| def.vreg()) {
                        let is_needed = |&to: &_| intervals[reg].at(indexes.start(to)).is_some();
                        self.groups[reg].has_hidden_edge |= exits.iter().any(is_needed);
                    }
                    exits.extend(function.targets(inst).filter(|_| !leaves_first));
                }
                second_returns
                    .extend(returns_twice(function, inst).then(|| indexes.point(inst).register()));
            }
        }
        let entry = indexes.start(function.entry());
        for (reg, group) in function.vregs().zip(self.groups.values_mut()) {
            if !group.is_copied {
                continue;
            }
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
                    false => value(&self.copied, from, segment.value),
                    true => value(&self.copied, from, intervals[from].segments[0].value),
                };
                self.copied.insert(point, value);
            }
        }
        let frequency = |copy: &Candidate| frequencies.block(function.block_of(copy.inst));
        self.copies.sort_by_key(|copy| std::cmp::Reverse(frequency(copy)));
    }

    fn occupancy(&mut self, analyses: &Analyses, leader: VReg) -> Occupancy {
        *self.groups[leader].occupancy.get_or_insert_with(|| {
            let segments = analyses.intervals[leader].segments.iter();
            let kept = segments
                .filter(|s| !(Fault::CoalesceSkipsDeadDefs.is_on() && s.end == s.start.dead()));
            let value = |born| value(&self.copied, leader, born);
            self.occupancies.add(kept.map(|s| Span {
                start: s.start,
                end: s.end,
                value: value(s.value),
            }))
        })
    }

    /// Joins the groups of two leaders if it may, and says what happened.
    fn join(&mut self, function: &mut Function, env: &mut Env<'_>, a: VReg, b: VReg) -> Count {
        if self.groups[a].has_hidden_edge || self.groups[b].has_hidden_edge {
            return Count::RefusedHiddenEdge;
        }
        let crowd = self.groups[a].crowd.max(self.groups[b].crowd);
        let Some(home) = common_home(function, function.home(a), function.home(b), crowd as usize)
        else {
            return Count::RefusedHome;
        };
        if self.enemies.contains(&(a, b)) {
            return Count::RefusedInterference;
        }
        let [ours, theirs] = [a, b].map(|leader| self.occupancy(env.analyses, leader));
        let overlap = self.occupancies.overlap(ours, theirs);
        if overlap == Overlap::Conflict {
            self.enemies.insert((a, b));
            return Count::RefusedInterference;
        }
        env.stats.add(Count::NarrowedHome, (function.home(a) != function.home(b)).into());
        self.partition.join(a.index(), b.index());
        let leader = self.leader(a);
        function.set_home(leader, home);
        let occupancy = Some(self.occupancies.join(ours, theirs));
        self.groups[leader] = Group { occupancy, crowd, ..self.groups[leader] };
        if overlap == Overlap::None { Count::JoinedDisjoint } else { Count::JoinedEqualValues }
    }

    fn rename(&mut self, function: &mut Function, env: &mut Env<'_>) {
        let leader = |reg: VReg| match self.groups[reg].is_copied {
            true => VReg::new(self.partition.leader(reg.index())),
            false => reg,
        };
        self.leaders.clear();
        function.vregs().map(leader).for_each(|leader| _ = self.leaders.push(leader));
        let mut next_block = Some(function.entry());
        while let Some(block) = next_block {
            let mut next = function.first_inst(block);
            while let Some(inst) = next {
                next = function.next_inst(inst);
                for operand in function.operands_mut(inst) {
                    if let OperandKind::Virtual(reg) = &mut operand.kind {
                        *reg = self.leaders[*reg];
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

/// The value that `reg` is given at `born`.
fn value(copied: &FxHashMap<Point, Value>, reg: VReg, born: Point) -> Value {
    copied.get(&born).copied().unwrap_or(Value { reg, born })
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
