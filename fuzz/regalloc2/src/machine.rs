//! regalloc2's registers, as those of phizz's `generic` target.
//!
//! The allocator gets the first few of each class, and the next as its scratch register. The rest
//! are *spare*: they carry the operands that an instruction would read from the stack or write there.

use phizz_ir::target::Target;
use phizz_ir::{Class, EntityRef, Type};
use regalloc2::{MachineEnv, PReg, PRegSet, RegClass};

/// The most registers of a class that the allocator is given.
pub const MOST_REGISTERS: usize = 24;
pub const CLASSES: [RegClass; 2] = [RegClass::Int, RegClass::Float];

pub fn class_of(ty: Type) -> RegClass {
    if ty.is_float() { RegClass::Float } else { RegClass::Int }
}

fn members(target: &Target, class: RegClass) -> &[phizz_ir::PReg] {
    &target.classes[Class::new(class as usize)].registers
}

pub fn to_phizz(target: &Target, reg: PReg) -> phizz_ir::PReg {
    members(target, reg.class())[reg.hw_enc()]
}

/// `reg` as the allocator knows it, unless it is one that the allocator is never given.
pub fn from_phizz(target: &Target, reg: phizz_ir::PReg) -> Option<PReg> {
    CLASSES.into_iter().find_map(|class| {
        let given = &members(target, class)[..MOST_REGISTERS];
        Some(PReg::new(given.iter().position(|&member| member == reg)?, class))
    })
}

/// The registers of `class` that an allocator with `count` of them never touches.
pub fn spares(target: &Target, class: RegClass, count: usize) -> &[phizz_ir::PReg] {
    &members(target, class)[count + 1..]
}

/// A machine with `count` registers in each class, of which half are preferred.
pub fn environment(count: usize, scratch: bool) -> MachineEnv {
    let classes = [RegClass::Int, RegClass::Float, RegClass::Vector];
    let every_other = |first: usize| {
        classes.map(|class| {
            let regs = (first..count).step_by(2).map(|number| PReg::new(number, class));
            regs.fold(PRegSet::empty(), PRegSet::with)
        })
    };
    MachineEnv {
        preferred_regs_by_class: every_other(0),
        non_preferred_regs_by_class: every_other(1),
        scratch_by_class: classes.map(|class| scratch.then_some(PReg::new(count, class))),
        fixed_stack_slots: Vec::new(),
    }
}
