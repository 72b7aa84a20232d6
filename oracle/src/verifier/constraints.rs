//! Where operands may live: banks, classes, ties, fixed registers and early clobbers.

use super::subject::Subject;
use super::violation::{Place, Verdict, fail, require};
use phizz_ir::target::{InstructionInfo, OperandRule, Target};
use phizz_ir::{
    Class, Constraint, Effects, Home, Inst, Operand, OperandFlags, OperandKind, PReg, Part,
    Properties, TargetOp, VReg,
};
use smallvec::SmallVec;

/// Checks the bank or class of `reg`.
#[inline]
pub(super) fn check_home(subject: Subject<'_>, reg: VReg) -> Verdict {
    let (place, name) = (Place::Function, || subject.vreg(reg));
    let target = subject.target(place)?;
    match subject.function.home(reg) {
        Home::Any => {}
        Home::Bank(bank) => {
            require!(
                target.banks.is_valid(bank),
                Handle,
                place,
                "{} is in {bank}, which the target lacks",
                name()
            );
        }
        Home::Class(class) => {
            let Some(info) = target.classes.get(class) else {
                fail!(Handle, place, "{} is in {class}, which the target lacks", name());
            };
            let ty = subject.function.vreg_type(reg);
            require!(
                ty.width() <= info.width,
                RegisterClass,
                place,
                "{} is {ty}, which is too wide for class {}",
                name(),
                info.name
            );
        }
    }
    Ok(())
}

/// Checks the operands of `inst` against the target's description of it, which is returned.
pub(super) fn check_target_instruction(
    subject: Subject<'_>,
    inst: Inst,
    op: TargetOp,
) -> Verdict<&InstructionInfo> {
    let Some(info) = subject.target(inst.into())?.instructions.get(op) else {
        fail!(Handle, inst, "the target has no instruction {op}");
    };
    let (defs, inputs) = subject.function.defs_and_inputs(inst);
    let inputs = match inputs {
        [rest @ .., Operand { kind: OperandKind::Clobbers(_), .. }] => rest,
        _ => {
            let calls = info.effects.contains(Effects::CALLS);
            require!(!calls, TargetOperand, inst, "`{}` must end in a clobber set", info.name);
            inputs
        }
    };
    let counts_fit = defs.len() == info.defs.len()
        && match info.inputs.split_last() {
            Some((OperandRule::Blocks, leading)) => inputs.len() >= leading.len(),
            _ => inputs.len() == info.inputs.len(),
        };
    require!(
        counts_fit,
        TargetOperand,
        inst,
        "`{}` has {} def(s) and {} input(s)",
        info.name,
        info.defs.len(),
        info.inputs.len()
    );
    for (operands, rules) in [(defs, &info.defs), (inputs, &info.inputs)] {
        for (index, &operand) in operands.iter().enumerate() {
            check_rule(subject, inst, operand, *rules.get(index).unwrap_or(&OperandRule::Blocks))?;
        }
    }
    Ok(info)
}

fn check_rule(subject: Subject<'_>, inst: Inst, operand: Operand, rule: OperandRule) -> Verdict {
    let function = subject.function;
    let expect = |holds: bool, wanted: &dyn Fn() -> String| {
        if holds { Ok(()) } else { wrong_operand(subject, inst, operand, wanted) }
    };
    match rule {
        OperandRule::Register { class, ty, constraint, early_clobber } => {
            let is_register = operand.vreg().is_some() || operand.preg().is_some();
            // A machine sees only bits, so any type of the right width will do.
            let fits = function.type_of(operand).is_some_and(|own| own.width() == ty.width());
            expect(is_register && fits, &|| format!("a register of type {ty}"))?;
            expect(operand.constraint == constraint, &|| match constraint {
                Constraint::Any => "an operand with no constraint".to_owned(),
                Constraint::Tied(def) => format!("an input that is tied to def {def}"),
                Constraint::Fixed(reg) => {
                    format!("an operand that is fixed to {}", subject.preg(reg))
                }
            })?;
            let is_early = operand.flags.contains(OperandFlags::EARLY_CLOBBER);
            expect(is_early || !early_clobber, &|| "an early-clobber def".to_owned())?;
            let target = function.machine();
            require!(
                is_in_class(subject, operand, class),
                RegisterClass,
                inst,
                "`{}` wants class {}, which {} is not in",
                subject.mnemonic(inst),
                target.classes[class].name,
                subject.operand(operand)
            );
            Ok(())
        }
        OperandRule::Physical(reg, ty) => {
            expect(operand.kind == OperandKind::Physical(reg, ty), &|| {
                format!("{}: {ty}", subject.preg(reg))
            })
        }
        OperandRule::Constant(ty) => {
            let fits = function.as_constant(operand).is_some_and(|constant| constant.ty() == ty);
            expect(fits, &|| format!("a constant of type {ty}"))
        }
        OperandRule::Block | OperandRule::Blocks => {
            expect(operand.block().is_some(), &|| "a block".to_owned())
        }
    }
}

#[cold]
fn wrong_operand(
    subject: Subject<'_>,
    inst: Inst,
    operand: Operand,
    wanted: &dyn Fn() -> String,
) -> Verdict {
    let (name, given) = (subject.mnemonic(inst), subject.operand(operand));
    fail!(TargetOperand, inst, "`{name}` wants {} in place of {given}", wanted());
}

fn is_in_class(subject: Subject<'_>, operand: Operand, class: Class) -> bool {
    let target = subject.function.machine();
    let wanted = &target.classes[class];
    if let Some(reg) = operand.preg() {
        // A class lists only what can be allocated, so it leaves out the stack pointer.
        let info = &target.registers[reg];
        return wanted.registers.contains(&reg) || info.reserved || info.constant.is_some();
    }
    match operand.vreg().map_or(Home::Any, |reg| subject.function.home(reg)) {
        Home::Any => true,
        Home::Bank(bank) => bank == wanted.bank,
        Home::Class(own) if operand.part.is_some() => target.classes[own].bank == wanted.bank,
        Home::Class(own) => own == class || target.is_subclass(own, class),
    }
}

/// Whether two operands name, or are fixed to, registers that share a bit.
fn share_storage(subject: Subject<'_>, a: Operand, b: Operand) -> bool {
    let physical = |operand: Operand| match operand.constraint {
        Constraint::Fixed(reg) => operand.preg().or(Some(reg)),
        _ => operand.preg(),
    };
    let bits = |operand: Operand| operand.part.map_or(u128::MAX, Part::mask);
    a.vreg().is_some() && a.vreg() == b.vreg() && bits(a) & bits(b) != 0
        || physical(a)
            .zip(physical(b))
            .is_some_and(|(a, b)| subject.function.machine().overlap(a, b))
}

/// Whether two registers start at the same bit, as the names for several widths of one do.
fn start_together(target: &Target, a: PReg, b: PReg) -> bool {
    let (a, b) = (&target.registers[a], &target.registers[b]);
    (a.root, a.part.offset) == (b.root, b.part.offset)
}

/// Checks how the operands of `inst`, which has the right shape, constrain each other.
pub(super) fn check_constraints(subject: Subject<'_>, inst: Inst) -> Verdict {
    let (defs, inputs) = subject.function.defs_and_inputs(inst);
    super::banks::check_arithmetic(subject, inst)?;
    let mut tied = SmallVec::<[u8; 8]>::new();
    for &operand in subject.function.operands(inst) {
        match operand.constraint {
            Constraint::Any => {}
            Constraint::Fixed(reg) => check_fixed(subject, inst, operand, reg)?,
            Constraint::Tied(index) => {
                let Some(&def) = defs.get(index as usize) else {
                    fail!(
                        Tied,
                        inst,
                        "{} is tied to def {index}, which does not exist",
                        subject.operand(operand)
                    );
                };
                require!(
                    !tied.contains(&index),
                    Tied,
                    inst,
                    "two inputs are tied to {}",
                    subject.operand(def)
                );
                tied.push(index);
                check_tie(subject, inst, def, operand)?;
            }
        }
    }
    for (index, &def) in defs.iter().enumerate() {
        check_no_overlap(subject, inst, def, defs)?;
        if def.flags.contains(OperandFlags::EARLY_CLOBBER) {
            let is_tied = |input: Operand| matches!(input.constraint, Constraint::Tied(to) if usize::from(to) == index);
            let mut read = inputs.iter().filter(|&&input| !input.is_undef() && !is_tied(input));
            if let Some(&input) = read.find(|&&input| share_storage(subject, def, input)) {
                fail!(
                    EarlyClobber,
                    inst,
                    "{} is written before {} is read from the same register",
                    subject.operand(def),
                    subject.operand(input)
                );
            }
        }
    }
    Ok(())
}

fn check_fixed(subject: Subject<'_>, inst: Inst, operand: Operand, fixed: PReg) -> Verdict {
    let width = subject.register(fixed, inst.into())?.part.width;
    let fits = subject.function.type_of(operand).is_some_and(|ty| ty.width() <= width);
    require!(
        fits,
        Fixed,
        inst,
        "{} is too wide for {}",
        subject.operand(operand),
        subject.preg(fixed)
    );
    let is_there =
        operand.preg().is_none_or(|reg| start_together(subject.function.machine(), reg, fixed));
    require!(
        is_there,
        Fixed,
        inst,
        "{} stands where {} must",
        subject.operand(operand),
        subject.preg(fixed)
    );
    Ok(())
}

fn check_tie(subject: Subject<'_>, inst: Inst, def: Operand, input: Operand) -> Verdict {
    let same = |(def, input)| start_together(subject.function.machine(), def, input);
    let is_met =
        !subject.is(Properties::ALLOCATED) || def.preg().zip(input.preg()).is_some_and(same);
    require!(
        is_met,
        Tied,
        inst,
        "{} is tied to {}, but is not the same register",
        subject.operand(input),
        subject.operand(def)
    );
    Ok(())
}

/// An implicit def may repeat an explicit one, to say that the rest of its register changes.
fn check_no_overlap(subject: Subject<'_>, inst: Inst, def: Operand, defs: &[Operand]) -> Verdict {
    let is_explicit =
        |def: &Operand| !def.flags.contains(OperandFlags::IMPLICIT) || def.vreg().is_some();
    // Whole virtual registers are left to the walk, which takes no time over many of them.
    let is_plain = def.vreg().is_some() && def.part.is_none() && def.constraint == Constraint::Any;
    if defs.len() > 1 && is_explicit(&def) && !is_plain {
        let sharing =
            defs.iter().filter(|other| is_explicit(other) && share_storage(subject, def, **other));
        require!(
            sharing.count() == 1,
            OverlappingDefs,
            inst,
            "{} shares bits with another def",
            subject.operand(def)
        );
    }
    Ok(())
}
