//! `frame`: gives each stack slot its place, and decides which registers to save.
//!
//! From high addresses to low, a frame is:
//!
//! ```text
//! the caller's stack arguments
//! the return address
//! the saved registers, `rbp` first if it is the frame pointer
//! padding
//! the slots
//! the function's own area    \ `Frame::reserved`; see `emit/staging.rs`
//! the outgoing area          /
//! ```

use super::emit::staging::{OwnArea, outgoing_needs};
use crate::stats::counters;
use crate::{Env, Fault, Pass, Transform, Unsupported};
use phizz_ir::{
    Align, Attributes, Convention, EntityRef, Frame, Function, PReg, Passing, Properties, Slot,
    SlotKind,
};
use phizz_x64::abi::{Assignment, Location, STACK_ALIGN};
use phizz_x64::registers::{CALLEE_SAVED, FrameNeeds, RAX, preserved_by};

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::SELECTED.union(Properties::ALLOCATED),
    refuses: Properties::FRAMED,
    sets: Properties::FRAMED,
    counters: &[Count::NAMES],
    ..Pass::of::<FrameLayout>("frame", "Lay out the stack frame, and choose the registers to save")
};

/// The largest frame, and the largest alignment. Every distance in a frame then fits a displacement.
pub(super) const MAX_BYTES: u64 = 1 << 30;

counters! {
    enum Count {
        Empty,
        SlotPlaced,
        RegisterSaved,
        Dynamic,
        Realigned,
        BasePointer,
        Guarded,
    }
}

#[derive(Default)]
struct FrameLayout {
    /// The slots from the lowest address up.
    order: Vec<Slot>,
}

impl Transform for FrameLayout {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        require_x64(function)?;
        let own = Assignment::of(function.signature())?;
        let (needs, mut frame) = (FrameNeeds::of(function), Frame::default());
        let (mut outgoing, mut written) = (0, 0_u32);
        for inst in function.all_insts() {
            if let Some((bytes, align)) = outgoing_needs(function, inst)? {
                (outgoing, frame.align) = (outgoing.max(bytes), frame.align.max(align));
            }
            for reg in function.defs(inst).iter().filter_map(|def| def.preg()) {
                written |= 1_u32.unbounded_shl(reg.index() as u32);
            }
        }
        if needs.is_dynamic {
            frame.align = frame.align.max(STACK_ALIGN);
        }
        if Fault::FrameSkimpsOnArguments.is_on() {
            outgoing = outgoing.saturating_sub(STACK_ALIGN.bytes() as u32);
        }
        frame.reserved = outgoing + OwnArea::new(function.signature(), &own).size;
        frame.saved = registers_to_save(function, &own, needs, written);
        self.sort_slots(function, env);
        self.place_slots(function, &mut frame)?;

        env.stats.add(Count::SlotPlaced, self.order.len() as u64);
        env.stats.add(Count::RegisterSaved, frame.saved.len() as u64);
        env.stats.add(Count::Empty, (frame.size == 0 && frame.saved.is_empty()).into());
        env.stats.add(Count::Dynamic, needs.is_dynamic.into());
        env.stats.add(Count::Realigned, needs.is_realigned.into());
        env.stats.add(Count::BasePointer, (needs.is_dynamic && needs.is_realigned).into());
        function.frame = frame;
        Ok(())
    }
}

impl FrameLayout {
    /// Small slots go first, where a one-byte displacement reaches them. A stack protector's slot
    /// goes last, so that no overrun reaches the saved registers without crossing it.
    fn sort_slots(&mut self, function: &Function, env: &mut Env<'_>) {
        let slots = &function.slots;
        let guard = (function.attributes.contains(Attributes::STACK_PROTECTOR))
            .then(|| slots.keys().find(|&slot| slots[slot].kind == SlotKind::Spill))
            .flatten();
        env.stats.add(Count::Guarded, guard.is_some().into());
        self.order.clear();
        self.order.extend(slots.keys());
        self.order.sort_unstable_by_key(|&slot| {
            let info = slots[slot];
            (Some(slot) == guard, info.kind == SlotKind::Local, info.size, info.align, slot)
        });
    }

    fn place_slots(&self, function: &Function, frame: &mut Frame) -> Result<(), Unsupported> {
        let mut end = u64::from(frame.reserved);
        for &slot in &self.order {
            let info = function.slots[slot];
            let align = if Fault::FrameIgnoresAlignment.is_on() { Align::BYTE } else { info.align };
            let start = end.next_multiple_of(align.bytes());
            // An empty object still has an address of its own.
            end = start + u64::from(info.size.max(1));
            if Fault::FrameOverlapsSlots.is_on() {
                end = end.min(start + 8);
            }
            frame.offsets[slot] = Some(start as u32);
            frame.align = frame.align.max(info.align);
        }
        if end + frame.align.bytes() > MAX_BYTES {
            return Err(Unsupported(format!("a stack frame of more than {} GiB", MAX_BYTES >> 30)));
        }
        frame.size = end as u32;
        Ok(())
    }
}

/// `written` has a bit for each general register that some instruction defines.
fn registers_to_save(
    function: &Function,
    own: &Assignment,
    needs: FrameNeeds,
    written: u32,
) -> Vec<PReg> {
    let signature = function.signature();
    let returns_pointer = own.buffer_bytes != 0
        || signature.params.iter().any(|param| param.passing == Passing::StructReturn);
    let is_result = |reg| {
        let holds = |location: &Location| match *location {
            Location::Register(only) => only == reg,
            Location::Pair(low, high) => low == reg || high == reg,
            _ => false,
        };
        own.results.iter().any(holds) || reg == RAX && returns_pointer
    };
    let must_save = |reg: &PReg| match CALLEE_SAVED.contains(reg) {
        true => written >> reg.index() & 1 == 1 && !needs.pointers().contains(reg),
        // Calls and the emitter's own sequences change these with no def to show for it.
        false => signature.convention == Convention::PreserveMost && !is_result(*reg),
    };
    let others = preserved_by(signature.convention).filter(must_save);
    let forgotten =
        if Fault::FrameForgetsSavedRegister.is_on() { CALLEE_SAVED.get(4) } else { None };
    needs.pointers().iter().copied().chain(others).filter(|reg| Some(reg) != forgotten).collect()
}

pub(super) fn require_x64(function: &Function) -> Result<(), Unsupported> {
    match function.target == Some(phizz_x64::target()) {
        true => Ok(()),
        false => Err(Unsupported("code for another target than `x64`".into())),
    }
}
