//! What each instruction asks of the allocator.

use super::{Flow, Step, vreg};
use crate::machine::{self, CLASSES};
use crate::options::Options;
use phizz_ir::{
    ClobberSet, Constraint, EntityRef, Function, Inst, Opcode, OperandFlags, OperandKind,
};
use regalloc2::{Operand, OperandConstraint, OperandKind as Kind, OperandPos, PReg, PRegSet};

/// How many values of each class the made-up convention passes in registers.
const PASSED_IN_REGISTERS: usize = 3;
/// An instruction with more operands than this takes its unconstrained ones from anywhere.
const MOST_REGISTER_OPERANDS: usize = 8;

/// Writes the constraints of the made-up instruction set into `inst`, so that the verifier holds
/// the result to them.
pub(super) fn impose(function: &mut Function, inst: Inst, options: &Options) {
    let (def_count, count) = (function.defs(inst).len(), function.operands(inst).len());
    // fastalloc says that it cannot choose the register for the result of a branch.
    if options.is_fastalloc && function.targets(inst).next().is_some() {
        (0..def_count).for_each(|index| fix_def(function, inst, index));
    }
    let is_plain = |operand: &phizz_ir::Operand| {
        operand.constraint == Constraint::Any
            && operand.flags.is_empty()
            && !matches!(operand.kind, OperandKind::Clobbers(_))
    };
    if !function.operands(inst).iter().all(is_plain) {
        return fix_awkward_ties(function, inst);
    }
    match function.opcode(inst) {
        Opcode::Op(op) if options.two_address && op.arity() == 2 => {
            let (def, first) = (function.defs(inst)[0], function.inputs(inst)[0]);
            if first.vreg().is_some() && function.type_of(def) == function.type_of(first) {
                function.inputs_mut(inst)[0].constraint = Constraint::Tied(0);
            }
        }
        opcode @ (Opcode::Call(_) | Opcode::Params | Opcode::Return) => {
            if options.convention {
                fix_in_order(function, inst, 0..def_count);
                fix_in_order(function, inst, def_count..count);
            }
            if matches!(opcode, Opcode::Call(_)) {
                function.push_input(
                    inst,
                    phizz_ir::Operand::new(OperandKind::Clobbers(ClobberSet::new(0))),
                );
            }
        }
        _ => {}
    }
}

fn fix_in_order(function: &mut Function, inst: Inst, indexes: std::ops::Range<usize>) {
    let mut next = [0; CLASSES.len()];
    for index in indexes {
        let Some(class) = vreg(function, function.operands(inst)[index]).map(|reg| reg.class())
        else {
            continue;
        };
        let number = &mut next[class as usize];
        if *number < PASSED_IN_REGISTERS {
            let reg = machine::to_phizz(function.machine(), PReg::new(*number, class));
            function.operands_mut(inst)[index].constraint = Constraint::Fixed(reg);
            *number += 1;
        }
    }
}

/// regalloc2 keeps every other input of an instruction with a reused one live past the defs, which
/// fixed registers and clobbers can make impossible. There a tie becomes one fixed register.
fn fix_awkward_ties(function: &mut Function, inst: Inst) {
    let is_special = |operand: &&phizz_ir::Operand| {
        operand.constraint != Constraint::Any || matches!(operand.kind, OperandKind::Clobbers(_))
    };
    if function.operands(inst).iter().filter(is_special).count() < 2 {
        return;
    }
    for index in 0..function.inputs(inst).len() {
        if let Constraint::Tied(def) = function.inputs(inst)[index].constraint {
            fix_def(function, inst, def.into());
        }
    }
}

/// Fixes a def that is not fixed yet, to a register that no other operand is fixed to.
fn fix_def(function: &mut Function, inst: Inst, index: usize) {
    let def = function.defs(inst)[index];
    let (Constraint::Any, Some(reg)) = (def.constraint, vreg(function, def)) else { return };
    let regs = (0..machine::MOST_REGISTERS).map(|number| PReg::new(number, reg.class()));
    let free = regs
        .map(|reg| Constraint::Fixed(machine::to_phizz(function.machine(), reg)))
        .find(|&fixed| function.operands(inst).iter().all(|operand| operand.constraint != fixed));
    function.defs_mut(inst)[index].constraint = free.unwrap_or_default();
}

/// `insts` as one instruction of regalloc2's.
pub(super) fn step(function: &Function, insts: &[Inst], flow: Flow, options: &Options) -> Step {
    let (operands, sites, clobbers) = Default::default();
    let mut step = Step { first: insts[0], operands, sites, clobbers, flow };
    for &inst in insts {
        add_operands(&mut step, function, inst, options);
    }
    // A register that a result is fixed to must not be listed as clobbered too.
    for operand in step.operands.iter().filter(|operand| operand.kind() == Kind::Def) {
        if let OperandConstraint::FixedReg(reg) = operand.constraint() {
            step.clobbers.remove(reg);
        }
    }
    step
}

fn add_operands(step: &mut Step, function: &Function, inst: Inst, options: &Options) {
    let (target, opcode, operands) =
        (function.machine(), function.opcode(inst), function.operands(inst));
    let (def_count, first) = (function.defs(inst).len(), step.operands.len());
    let is_long = matches!(opcode, Opcode::Call(_) | Opcode::Params | Opcode::Return)
        || operands.iter().filter(|operand| operand.vreg().is_some()).count()
            > MOST_REGISTER_OPERANDS;
    let takes_memory = options.memory_operands && matches!(opcode, Opcode::Op(_) | Opcode::Copy);
    for (index, &operand) in operands.iter().enumerate() {
        if let OperandKind::Clobbers(set) = operand.kind {
            let regs = target.clobber_sets[set]
                .registers
                .iter()
                .filter_map(|&reg| machine::from_phizz(target, reg));
            step.clobbers = regs.fold(step.clobbers, PRegSet::with);
        }
        let Some(reg) = vreg(function, operand) else { continue };
        let constraint = match operand.constraint {
            Constraint::Tied(def)
                if let tied @ OperandConstraint::FixedReg(_) =
                    step.operands[first + usize::from(def)].constraint() =>
            {
                tied
            }
            Constraint::Fixed(fixed) => machine::from_phizz(target, fixed)
                .map_or(OperandConstraint::Reg, OperandConstraint::FixedReg),
            Constraint::Tied(def) => {
                let def = first + usize::from(def);
                step.operands[def] =
                    Operand::reg_reuse_def(step.operands[def].vreg(), step.operands.len());
                OperandConstraint::Reg
            }
            Constraint::Any
                if is_long || takes_memory && index + 1 == operands.len() && index >= def_count =>
            {
                OperandConstraint::Any
            }
            Constraint::Any => OperandConstraint::Reg,
        };
        // In a run of branches, a later one reads its inputs after an earlier one's defs.
        let follows_defs = step.operands[..first].iter().any(|earlier| earlier.kind() == Kind::Def);
        let (kind, position) =
            match (index < def_count, operand.flags.contains(OperandFlags::EARLY_CLOBBER)) {
                (true, true) => (Kind::Def, OperandPos::Early),
                (true, false) => (Kind::Def, OperandPos::Late),
                (false, _) if follows_defs => (Kind::Use, OperandPos::Late),
                (false, _) => (Kind::Use, OperandPos::Early),
            };
        step.operands.push(Operand::new(reg, constraint, kind, position));
        step.sites.push((inst, index));
    }
}

/// A number of registers in each class that is enough for `step`, however they are shared out.
pub(super) fn demand(step: &Step) -> usize {
    let demand_in = |class| {
        let (mut count, mut highest) = (0, 0);
        for operand in step.operands.iter().filter(|operand| operand.class() == class) {
            count += usize::from(operand.constraint() != OperandConstraint::Any);
            if let OperandConstraint::FixedReg(reg) = operand.constraint() {
                highest = highest.max(reg.hw_enc() + 1);
            }
        }
        // Every other register may be clobbered.
        let needed = if step.clobbers == PRegSet::empty() { count } else { 2 * count };
        needed.max(highest).min(machine::MOST_REGISTERS)
    };
    CLASSES.into_iter().map(demand_in).max().unwrap_or(0)
}
