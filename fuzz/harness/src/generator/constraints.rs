//! The constraints that name a machine's registers.

use super::{Choices, Features};
use phizz_ir::target::Target;
use phizz_ir::{
    Class, ClobberSet, Constraint, EntityRef, Function, Home, Inst, Opcode, Operand, OperandFlags,
    OperandKind, PReg, Type, VReg,
};
use smallvec::SmallVec;
use std::sync::Arc;

/// How many registers of a class operands are fixed to. Few, so that constraints collide.
const FIXABLE: usize = 4;

/// Gives `function` a target, fixes operands of its opaque instructions to registers, and makes
/// some of those instructions clobber others. What it computes stays the same, and it can always
/// be allocated.
///
/// Integers go in the target's first class and floats in its second, and a few values may be
/// confined to its third, which is part of the first. Of `features`, only
/// [`Features::FIXED_REGISTERS`] and [`Features::CLOBBERS`] matter.
pub fn constrain(
    function: &mut Function,
    target: &Arc<Target>,
    features: Features,
    choices: &mut Choices,
) {
    function.target = Some(Arc::clone(target));
    let mut rate = |feature| choices.pick(&[0, 3, 6, 12]) * usize::from(features.contains(feature));
    let (fixing, clobbering) = (rate(Features::FIXED_REGISTERS), rate(Features::CLOBBERS));
    let is_opaque = |&inst: &Inst| matches!(function.opcode(inst), Opcode::Opaque(_));
    let opaques: SmallVec<[Inst; 16]> = function.all_insts().filter(is_opaque).collect();
    for inst in opaques {
        fix_operands(function, inst, target, fixing, choices);
        if choices.chance(fixing, 32) {
            tie_integers(function, inst);
        }
        // An early result is written while the instruction runs, so no clobber may reach it.
        let is_early = |def: &Operand| def.flags.contains(OperandFlags::EARLY_CLOBBER);
        let sets = target.clobber_sets.keys();
        if sets.len() > 0
            && !function.defs(inst).iter().any(is_early)
            && choices.chance(clobbering, 16)
        {
            let set = ClobberSet::new(choices.below(sets.len()));
            function.push_input(inst, Operand::new(OperandKind::Clobbers(set)));
        }
    }
    if let Some(class) = target.classes.keys().nth(2)
        && fixing > 0
    {
        confine(function, class, choices);
    }
}

/// Puts a few integers in `class`: too few to fill it, even beside the fixed operands.
fn confine(function: &mut Function, class: Class, choices: &mut Choices) {
    let room = function.machine().classes[class].registers.len().saturating_sub(FIXABLE);
    for _ in 0..(room / 2).min(function.vregs().len()) {
        let reg = VReg::new(choices.below(function.vregs().len()));
        if function.vreg_type(reg).is_int() {
            function.set_home(reg, Home::Class(class));
        }
    }
}

/// Ties the last free integer input of `inst` to its first def, whatever their widths.
fn tie_integers(function: &mut Function, inst: Inst) {
    let is_free = |operand: &Operand| {
        operand.constraint == Constraint::Any
            && function.type_of(*operand).is_some_and(Type::is_int)
    };
    let (defs, inputs) = function.defs_and_inputs(inst);
    if defs.first().is_some_and(is_free)
        && inputs.iter().all(|input| input.constraint != Constraint::Tied(0))
        && let Some(input) = inputs.iter().rposition(is_free)
    {
        function.inputs_mut(inst)[input].constraint = Constraint::Tied(0);
    }
}

/// Fixes each operand `rate` times in 16, to a register that nothing else needs at that moment.
fn fix_operands(
    function: &mut Function,
    inst: Inst,
    target: &Target,
    rate: usize,
    choices: &mut Choices,
) {
    let def_count = function.defs(inst).len();
    let (mut read, mut written) = (SmallVec::<[PReg; 8]>::new(), SmallVec::<[PReg; 8]>::new());
    for index in 0..function.operands(inst).len() {
        let operand = function.operands(inst)[index];
        if operand.constraint != Constraint::Any || !choices.chance(rate, 16) {
            continue;
        }
        let is_float = function.type_of(operand).is_some_and(Type::is_float);
        let Some(class) = target.classes.values().nth(is_float.into()) else { continue };
        let is_register = operand.vreg().is_some();
        if !is_register || function.type_of(operand).is_some_and(|ty| ty.width() > class.width) {
            continue;
        }
        let reg = choices.pick(&class.registers[..class.registers.len().min(FIXABLE)]);
        let is_def = index < def_count;
        let tie = Constraint::Tied(index as u8);
        let is_read = !is_def
            || operand.flags.contains(OperandFlags::EARLY_CLOBBER)
            || function.inputs(inst).iter().any(|input| input.constraint == tie);
        if is_def && written.contains(&reg) || is_read && read.contains(&reg) {
            continue;
        }
        written.extend(is_def.then_some(reg));
        read.extend(is_read.then_some(reg));
        function.operands_mut(inst)[index].constraint = Constraint::Fixed(reg);
    }
}
