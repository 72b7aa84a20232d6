//! The banks of the physical registers that generic operations compute in.

use super::subject::Subject;
use super::violation::{Verdict, require};
use phizz_ir::{Constraint, EntityRef, Inst, Op, Opcode, OperandKind};

/// Arithmetic has integers in the first bank and floats in the others, if a class there is wide
/// enough. An operation that only moves bits works in any.
pub(super) fn check_arithmetic(subject: Subject<'_>, inst: Inst) -> Verdict {
    use Op::{And, AnyExt, Bitcast, Or, Select, Trunc, Xor};
    let function = subject.function;
    if !matches!(function.opcode(inst), Opcode::Op(op) if !matches!(op, And | Or | Xor | Select | Trunc | AnyExt | Bitcast))
    {
        return Ok(());
    }
    for operand in function.operands(inst) {
        let (OperandKind::Physical(reg, ty), Constraint::Any) = (operand.kind, operand.constraint)
        else {
            continue;
        };
        let classes = function.machine().classes.values();
        let suited = classes.filter(|class| (class.bank.index() != 0) == ty.is_float());
        let is_misplaced = !suited.clone().any(|class| class.registers.contains(&reg))
            && suited.clone().any(|class| ty.width() <= class.width)
            && function.machine().classes.values().any(|class| class.registers.contains(&reg));
        require!(
            !is_misplaced,
            RegisterClass,
            inst,
            "`{}` has {ty} in {}, which is in the wrong bank",
            subject.mnemonic(inst),
            subject.preg(reg)
        );
    }
    Ok(())
}
