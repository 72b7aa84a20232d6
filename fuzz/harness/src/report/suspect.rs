//! Finds the first wrong value of a miscompile.
//!
//! Both functions run on the failing input. An operand after the pass is paired with one before it
//! if it is the same register or belongs to the same instruction, and the earliest to hold a value
//! that its partner does not is the suspect. It is a hint, and no oracle depends on it.

use super::journal::{Entry, Journal, Site};
use crate::{Evidence, Finding};
use phizz_ir::text::Printer;
use phizz_ir::{EntityRef, Function, Inst, Opcode, Operand, Type, VReg};
use phizz_oracle::interpreter::{Image, Interpreter, Job, Trace, Typed};
use phizz_oracle::verifier::Verifier;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// How many of its partner's values an operand may skip. A pass that duplicates code leaves the original
/// with only some of them.
const MOST_SKIPPED: usize = 64;

/// A note on an instruction of the pass's output.
pub(super) struct Remark {
    pub inst: Inst,
    pub text: String,
}

/// The first wrong value, if it can be told, and then where the failure shows.
pub(super) fn remarks(finding: &Finding) -> Vec<Remark> {
    let first = first_wrong_value(finding);
    let shows =
        finding.failure.inst.filter(|&inst| first.as_ref().is_none_or(|first| first.inst != inst));
    let text = match (&finding.failure.evidence, &first) {
        (Evidence::Behaviour { .. }, Some(_)) => "it shows here",
        (Evidence::Behaviour { .. }, None) => "the first wrong value shows here",
        _ => "the rule is broken here",
    };
    first.into_iter().chain(shows.map(|inst| Remark { inst, text: text.to_owned() })).collect()
}

fn first_wrong_value(Finding { case, failure, .. }: &Finding) -> Option<Remark> {
    let Evidence::Behaviour { input, .. } = failure.evidence else { return None };
    let (before, after) =
        (failure.input.as_ref().unwrap_or(&case.function), failure.output.as_ref()?);
    Verifier::default()
        .verify(&failure.symbols, after)
        .ok()
        .filter(|()| !is_rebuilt(before, after))?;

    let (image, input) = (Image::new(&failure.symbols), case.inputs.get(input)?);
    let job = |function| Job { image: &image, function, input };
    let (mut interpreter, mut source, mut target) =
        (Interpreter::default(), Trace::default(), Trace::default());
    let (mut old, mut new) = (Journal::default(), Journal::default());
    interpreter.run_source(job(before), case.fuel, &mut source, &mut old);
    interpreter.run_target(job(after), &source, &mut target, &mut new).err()?;

    for (journal, function, trace) in [(&mut old, before, &source), (&mut new, after, &target)] {
        trace.last_inst.into_iter().for_each(|last| journal.record_inputs(function, last));
    }

    let partners = pair_operands(before, after);
    let (Entry { site, value, writer }, wanted) = first_mismatch(&old, &new, &partners)?;
    // A def with no partner is the pass's own, such as a copy. Any other was right when it was made.
    let (inst, index) = if partners.contains_key(&writer) { site } else { writer };
    let name = Printer::new(&failure.symbols, after)
        .operand(Operand::new(after.operands(inst)[index].kind));
    let name = name.split(": ").next().unwrap_or_default();
    Some(Remark {
        inst,
        text: format!("first wrong value: {name} is {value}, and should be {wanted}"),
    })
}

/// The first entry of `new` that its partner in `old` does not bear out, and the partner's value.
fn first_mismatch(
    old: &Journal,
    new: &Journal,
    partners: &FxHashMap<Site, Site>,
) -> Option<(Entry, Typed)> {
    let mut expected = FxHashMap::<Site, VecDeque<Typed>>::default();
    old.entries
        .iter()
        .for_each(|entry| expected.entry(entry.site).or_default().push_back(entry.value));
    let mut runs = FxHashMap::<Site, usize>::default();
    new.entries.iter().for_each(|entry| *runs.entry(entry.site).or_default() += 1);
    new.entries.iter().find_map(|&entry| {
        let (wanted, left) =
            (expected.get_mut(partners.get(&entry.site)?)?, runs.get_mut(&entry.site)?);
        let spare = wanted.len().saturating_sub(*left).min(MOST_SKIPPED);
        *left -= 1;
        match wanted.iter().take(spare + 1).position(|&wanted| entry.value.refines(wanted)) {
            Some(found) => drop(wanted.drain(..=found)),
            None => return Some((entry, *wanted.front()?)),
        }
        None
    })
}

/// Whether `after` was made afresh, as from text, so that its handles say nothing of `before`. An
/// edit that changes the size leaves gaps among the handles, or leaves them out of order.
fn is_rebuilt(before: &Function, after: &Function) -> bool {
    after.size() != before.size() && after.all_insts().map(Inst::index).eq(0..after.inst_bound())
}

/// The def of each virtual register that has just one.
fn only_defs(function: &Function) -> FxHashMap<VReg, Option<Site>> {
    let mut defs = FxHashMap::default();
    for inst in function.all_insts() {
        for (index, def) in function.defs(inst).iter().enumerate() {
            if let Some(reg) = def.vreg() {
                defs.entry(reg).and_modify(|only| *only = None).or_insert(Some((inst, index)));
            }
        }
    }
    defs
}

/// For operands of `after`, the operand of `before` that should take the same values.
fn pair_operands(before: &Function, after: &Function) -> FxHashMap<Site, Site> {
    let mut pairs = FxHashMap::default();
    for inst in after.all_insts().filter(|&inst| before.has_inst(inst)) {
        let (opcode, defs) = (after.opcode(inst), after.defs(inst).len());
        if opcode != before.opcode(inst)
            || opcode == Opcode::Copy
            || defs != before.defs(inst).len()
        {
            continue;
        }
        let may_commute = matches!(opcode, Opcode::Op(_) | Opcode::Target(_) | Opcode::Opaque(_));
        for (index, (old, new)) in
            before.operands(inst).iter().zip(after.operands(inst)).enumerate()
        {
            let is_partner = index < defs || !may_commute || old.kind == new.kind;
            pairs.extend(is_partner.then_some(((inst, index), (inst, index))));
        }
    }
    let old_defs = only_defs(before);
    pairs.extend(
        only_defs(after).into_iter().filter_map(|(reg, new)| Some((new?, (*old_defs.get(&reg)?)?))),
    );
    // Stack objects may move, so addresses tell nothing.
    let type_in =
        |function: &Function, (inst, index): Site| function.type_of(function.operands(inst)[index]);
    pairs.retain(|&new, &mut old| {
        type_in(after, new) == type_in(before, old) && type_in(after, new) != Some(Type::Ptr)
    });
    pairs
}
