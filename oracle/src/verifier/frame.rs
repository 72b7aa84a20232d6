//! The stack frame of `framed` code: where the slots are, and which registers are saved.

use super::subject::Subject;
use super::violation::{Place, Verdict, require};
use phizz_ir::Slot;

/// Checks the frame of a function whose operands are known to be valid.
pub(super) fn check_frame(subject: Subject<'_>) -> Verdict {
    check_slots(subject)?;
    subject.function.target.as_ref().map_or(Ok(()), |_| check_saved(subject))
}

fn check_slots(subject: Subject<'_>) -> Verdict {
    let (function, frame, place) = (subject.function, &subject.function.frame, Place::Function);
    let mut placed: Vec<_> = (function.slots.iter())
        .filter_map(|(slot, info)| Some((u64::from(frame.offsets[slot]?), info.size, slot)))
        .collect();
    placed.sort_unstable();
    let (mut end, mut previous) = (u64::from(frame.reserved), None);
    for (start, size, slot) in placed {
        let align = function.slots[slot].align;
        let is_aligned = align <= frame.align && start.is_multiple_of(align.bytes());
        require!(is_aligned, Framed, place, "{slot} is not aligned to {} bytes", align.bytes());
        require!(
            start >= end,
            Framed,
            place,
            "{slot} overlaps {}",
            previous.map_or("the outgoing arguments".to_owned(), |other: Slot| other.to_string())
        );
        (end, previous) = (start + u64::from(size), Some(slot));
        require!(end <= frame.size.into(), Framed, place, "{slot} runs past the end of the frame");
    }
    Ok(())
}

fn check_saved(subject: Subject<'_>) -> Verdict {
    let (function, target) = (subject.function, subject.function.machine());
    for &reg in &function.frame.saved {
        subject.register(reg, Place::Function)?;
    }
    for inst in function.all_insts() {
        for reg in function.defs(inst).iter().filter_map(|def| def.preg()) {
            let root = target.registers[reg].root;
            let is_safe =
                !target.callee_saved.contains(&root) || function.frame.saved.contains(&root);
            require!(is_safe, Framed, inst, "{} is written but not saved", subject.preg(root));
        }
    }
    Ok(())
}
