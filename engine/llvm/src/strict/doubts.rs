//! What is not spelled out, and so could make a verdict wrong.
//!
//! Dropping a promise loses behaviours. A proof survives that in the source but not in the target,
//! and a counterexample the other way round. Tracking `undef` bit by bit gains behaviours, so there
//! the roles are swapped.

use super::Side;
use crate::read::Promises;
use phizz_ir::{
    Base, Block, Constant, Effects, Function, Inst, Op, Opcode, Operand, SecondaryMap, Slot, VReg,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The promises of instructions that are never spelled out.
const UNSPELLED: [(Promises, &str); 9] = [
    (Promises::FAST_MATH, "a fast-math flag"),
    (Promises::CHOICE, "an operation for which LLVM allows several results"),
    (Promises::MEMORY, "a promise about aliasing or memory"),
    (Promises::RANGE, "a range"),
    (Promises::NOT_NULL, "`nonnull`"),
    (Promises::ALIGNED, "`align` on a value"),
    (Promises::DEREFERENCEABLE, "`dereferenceable`"),
    (Promises::BEHAVIOUR, "a promise about what a function does"),
    (Promises::DEFINED, "`noundef`"),
];

fn describe(promises: Promises) -> Option<&'static str> {
    UNSPELLED.iter().find(|(flag, _)| promises.contains(*flag)).map(|&(_, words)| words)
}

fn doubt(side: &str, what: &str) -> String {
    format!("the {side} function has {what}, which is not modelled")
}

pub fn about_proof(before: Side<'_>, after: Side<'_>) -> Option<String> {
    if is_unchanged(before, after) {
        return None;
    }
    let is_call = |inst| matches!(after.function().opcode(inst), Opcode::Call(_));
    let plain = after.function().all_insts().filter(|&inst| !is_call(inst));
    let flags = after.promises() & (Promises::CHOICE | Promises::FAST_MATH);
    let promises = plain.fold(flags, |all, inst| all | after.promises_of(inst));
    let added = (describe(promises).or_else(|| lost_behaviour(after)))
        .or_else(|| adds_attribute(before, after).then_some("an attribute that the first lacks"))
        .or_else(|| {
            let what = "more reads of an argument that may be `undef` (it lacks `noundef`)";
            rereads_argument(before, after).then_some(what)
        });
    (added.map(|what| doubt("second", what)))
        .or_else(|| gained_behaviour(before).map(|what| doubt("first", what)))
}

pub fn about_refutation(before: Side<'_>, after: Side<'_>) -> Option<String> {
    let function = before.function();
    let header = &before.source().header;
    let has_effects = function
        .all_insts()
        .any(|it| function.effects(it).intersects(Effects::READS | Effects::WRITES));
    let stated = header[usize::from(!has_effects)..].iter().map(|&(promises, _)| promises);
    let mut promises = stated.fold(before.promises(), |all, it| all | it);
    // A counterexample's inputs are defined, so only the function's own poison breaks this one.
    let unspelled = UNSPELLED.iter().fold(Promises::empty(), |all, (flag, _)| all | *flag);
    if !before.promises().contains(Promises::DEFINED) || unspelled.contains(before.promises()) {
        promises.remove(Promises::DEFINED);
    }
    let address = promises.contains(Promises::OF_ADDRESS).then_some("a flag on `getelementptr`");
    let lost = describe(promises).or(address).or_else(|| lost_behaviour(before));
    (lost.map(|what| doubt("first", what)))
        .or_else(|| gained_behaviour(after).map(|what| doubt("second", what)))
}

/// Whether the two are spelled alike, and so is all that their attributes and metadata refer to.
fn is_unchanged(before: Side<'_>, after: Side<'_>) -> bool {
    fn context(side: Side<'_>) -> impl Iterator<Item = &str> {
        let spans = side.imported.sources.iter().map(|source| &source.span);
        let starts = [0].into_iter().chain(spans.clone().map(|span| span.end));
        let ends = spans.map(|span| span.start).chain([side.text.len()]);
        starts.zip(ends).map(move |(start, end)| &side.text[start..end])
    }
    let [first, second] = [before, after].map(|side| &side.text[side.source().span.clone()]);
    let pledges =
        |side: Side<'_>| side.source().notes.iter().map(|it| it.pledge).collect::<Vec<_>>();
    first == second && pledges(before) == pledges(after) && context(before).eq(context(after))
}

/// The same promise, about values that are proved the same, is broken on both sides or on neither.
fn adds_attribute(before: Side<'_>, after: Side<'_>) -> bool {
    fn calls(side: Side<'_>) -> impl Iterator<Item = (Option<&str>, u64)> {
        let function = side.function();
        let calls =
            function.all_insts().filter(|&it| matches!(function.opcode(it), Opcode::Call(_)));
        calls.map(move |call| {
            let callee = match function.as_constant(function.inputs(call)[0]) {
                Some(Constant::Address(Base::Symbol(it), _)) => {
                    Some(side.imported.module.symbols.name(it))
                }
                _ => None,
            };
            (callee, side.note(call).map_or(0, |note| note.pledge))
        })
    }
    let mut places = before.source().header.iter().zip(&after.source().header);
    let mut pledged = FxHashMap::<_, FxHashSet<u64>>::default();
    for (callee, pledge) in calls(before) {
        pledged.entry(callee).or_default().insert(pledge);
    }
    let is_old = |callee, pledge| pledged.get(&callee).is_some_and(|old| old.iter().eq([&pledge]));
    after.promises().difference(before.promises()).contains(Promises::LOOP_ENDS)
        || places.any(|(&(_, old), &(_, new))| new != 0 && new != old)
        || calls(after).any(|(callee, pledge)| pledge != 0 && !is_old(callee, pledge))
}

/// Operations whose poison, or whose choice of a NaN, the IR does not have.
fn lost_behaviour(side: Side<'_>) -> Option<&'static str> {
    let function = side.function();
    let is_float = |it: &Operand| function.type_of(*it).is_some_and(|ty| ty.is_float());
    let (mut makes_nans, mut shows_nans) = (false, false);
    for inst in function.all_insts() {
        match function.opcode(inst) {
            Opcode::Op(Op::FToSI | Op::FToUI) => return Some("a conversion that may overflow"),
            Opcode::Op(Op::Bitcast | Op::CopySign) => {
                shows_nans |= function.inputs(inst).iter().any(is_float)
            }
            Opcode::Op(Op::Select | Op::FNeg | Op::FAbs | Op::SIToF | Op::UIToF) => {}
            Opcode::Op(_) => makes_nans |= function.defs(inst).iter().any(is_float),
            _ => {}
        }
    }
    let mixes = side.promises().contains(Promises::POISON | Promises::UNDEF);
    (mixes.then_some("both `undef` and `poison`"))
        .or((makes_nans && shows_nans).then_some("a look at the bits of a NaN"))
}

/// Whether something is computed from a value that may be `undef`.
fn gained_behaviour(side: Side<'_>) -> Option<&'static str> {
    let function = side.function();
    let has_undef = side.promises().contains(Promises::UNDEF);
    let is_undef =
        |it: &Operand| has_undef && matches!(function.as_constant(*it), Some(Constant::Undef(_)));
    let unwritten = unwritten_slots(function);
    let reads_unwritten = |inst| match function.as_constant(function.inputs(inst)[0]) {
        Some(Constant::Address(Base::Slot(slot), _)) => unwritten.contains(&slot),
        Some(_) => false,
        None => !unwritten.is_empty(),
    };
    let mut users = SecondaryMap::<VReg, Vec<Inst>>::new();
    let (mut reached, mut tainted) = (Vec::new(), Vec::new());
    for inst in function.all_insts().filter(|&inst| !function.opcode(inst).is_debug()) {
        let inputs = function.inputs(inst);
        inputs.iter().filter_map(|it| it.vreg()).for_each(|reg| users[reg].push(inst));
        reached.extend(inputs.iter().any(is_undef).then_some(inst));
        if matches!(function.opcode(inst), Opcode::Load(_)) && reads_unwritten(inst) {
            tainted.push(inst);
        }
    }
    reached.extend(
        tainted
            .iter()
            .filter_map(|&load| function.defs(load)[0].vreg())
            .flat_map(|reg| users[reg].clone()),
    );
    while let Some(inst) = reached.pop() {
        match function.opcode(inst) {
            Opcode::Return | Opcode::Call(_) => {}
            Opcode::Phi | Opcode::Op(Op::Trunc | Op::ZExt) => {
                reached.extend(
                    function.defs(inst)[0]
                        .vreg()
                        .map(|reg| std::mem::take(&mut users[reg]))
                        .unwrap_or_default(),
                );
            }
            _ => return Some("an operation on a value that may be `undef`"),
        }
    }
    None
}

/// The slots that the entry block does not fill before anything could read them.
fn unwritten_slots(function: &Function) -> FxHashSet<Slot> {
    let mut unwritten: FxHashSet<Slot> = function.slots.keys().collect();
    let mut seen = FxHashSet::default();
    for inst in function.insts(function.entry()) {
        let (opcode, inputs) = (function.opcode(inst), function.inputs(inst));
        for (index, &input) in inputs.iter().enumerate() {
            if let Some(Constant::Address(Base::Slot(slot), offset)) = function.as_constant(input)
                && !matches!(opcode, Opcode::LifetimeStart | Opcode::Debug(_))
                && seen.insert(slot)
                && (index, offset) == (0, 0)
                && matches!(opcode, Opcode::Store(_))
                && function.type_of(inputs[1]).map(|ty| ty.bits() / 8)
                    == Some(function.slots[slot].size)
            {
                unwritten.remove(&slot);
            }
        }
    }
    unwritten
}

/// Each read of `undef` may see another value, so a second read of an argument can add behaviours.
fn rereads_argument(before: Side<'_>, after: Side<'_>) -> bool {
    let may_be_undef =
        before.params().enumerate().filter(|(_, it)| !it.contains(Promises::DEFINED));
    let mut counts = may_be_undef
        .map(|(index, _)| [before, after].map(|side| most_reads(side.function(), index)));
    counts.any(|[old, new]| new > old.max(1))
}

/// How often a parameter is read, itself or through values that are computed from it, on the path
/// through the layout that reads it most.
fn most_reads(function: &Function, param: usize) -> u32 {
    let label = function.first_inst(function.entry()).expect("the entry block has its label");
    let Some(param) = function.defs(label).get(param).and_then(|it| it.vreg()) else { return 0 };
    let mut weight = SecondaryMap::<VReg, u32>::new();
    weight[param] = 1;
    let mut at_end = SecondaryMap::<Block, u32>::new();
    for block in function.blocks() {
        let mut reads =
            function.predecessors(block).iter().map(|&it| at_end[it]).max().unwrap_or(0);
        for inst in function.insts(block) {
            let weights =
                function.inputs(inst).iter().filter_map(|it| it.vreg()).map(|reg| weight[reg]);
            let total = match function.opcode(inst) {
                Opcode::Phi => weights.max().unwrap_or(0),
                Opcode::Op(_) => weights.fold(0, u32::saturating_add),
                // Branching on `undef` is undefined behaviour, as on poison, which is modelled.
                Opcode::Call(_) | Opcode::Store(_) | Opcode::Return => {
                    reads = weights.fold(reads, u32::saturating_add);
                    continue;
                }
                _ => continue,
            };
            function.defs(inst)[0].vreg().into_iter().for_each(|reg| weight[reg] = total);
        }
        at_end[block] = reads;
    }
    at_end.values().copied().max().unwrap_or(0)
}
