//! A class for each virtual register.

use super::Preparation;
use crate::cfg::make_room_after;
use crate::passes::regalloc::Count;
use crate::passes::regalloc::Infeasible;
use crate::passes::regalloc::file::{bank_suits, default_class};
use crate::passes::two_address::bare;
use phizz_ir::target::OperandRule;
use phizz_ir::{
    Class, Constraint, Function, Home, Inst, Op, Opcode, Operand, OperandFlags, Position, VReg,
};

/// The class that `inst` wants the operand with this index in, if its own class `own` will not do:
/// because `inst` cannot work there, or because it may be too small for all the operands.
#[inline]
fn wanted_class(function: &Function, inst: Inst, index: usize, own: Class) -> Option<Class> {
    use Op::{And, AnyExt, Bitcast, Or, Select, Trunc, Xor};
    let (target, operands) = (function.machine(), function.operands(inst));
    let (ty, info) = (function.type_of(operands[index])?, &target.classes[own]);
    let is_crowded = info.registers.len() < operands.len();
    let class = match function.opcode(inst) {
        Opcode::Target(op) => {
            let rules = &target.instructions[op];
            let &OperandRule::Register { class, .. } =
                rules.defs.iter().chain(&rules.inputs).nth(index)?
            else {
                return None;
            };
            if class == own || !is_crowded && target.is_subclass(own, class) {
                return None;
            }
            class
        }
        // The classes of their registers are all that these can ask with.
        Opcode::Asm(_) | Opcode::AsmGoto | Opcode::Opaque(_) => return None,
        Opcode::Op(op)
            if !bank_suits(info.bank, ty)
                && !matches!(op, And | Or | Xor | Select | Trunc | AnyExt | Bitcast) =>
        {
            default_class(target, ty, Home::Any)?
        }
        _ if is_crowded => default_class(target, ty, Home::Bank(info.bank))?,
        _ => return None,
    };
    (class != own).then_some(class)
}

impl Preparation<'_> {
    /// Gives a class to each register of `inst` that has none.
    pub(super) fn give_classes(&mut self, inst: Inst) -> Result<(), Infeasible> {
        for index in 0..self.function.operands(inst).len() {
            let Some(reg) = self.function.operands(inst)[index].vreg() else { continue };
            let home = self.function.home(reg);
            if !matches!(home, Home::Class(_)) {
                let class =
                    default_class(self.function.machine(), self.function.vreg_type(reg), home);
                self.function.set_home(reg, Home::Class(class.ok_or(Infeasible::NoClass(inst))?));
            }
        }
        Ok(())
    }

    /// Passes an operand through a new register if its own is not in the class that `inst` wants.
    pub(super) fn meet_classes(&mut self, inst: Inst) {
        for index in 0..self.function.operands(inst).len() {
            let operand = self.function.operands(inst)[index];
            if let Some(Home::Class(own)) = operand.vreg().map(|reg| self.function.home(reg))
                && let Some(wanted) = wanted_class(self.function, inst, index, own)
            {
                self.stats.count(Count::MovedOperand);
                let stand_in = self.stand_in(inst, index, Home::Class(wanted));
                if index < self.function.defs(inst).len() {
                    for after in make_room_after(self.function, inst) {
                        self.function.insert(
                            after,
                            Opcode::Copy,
                            &[bare(operand)],
                            &[stand_in.into()],
                        );
                    }
                }
            }
        }
    }

    /// Replaces the operand with this index by a new, whole register. An input, or the one that is
    /// tied to a def, is copied there first; copying a def out is left to the caller.
    pub(super) fn stand_in(&mut self, inst: Inst, index: usize, home: Home) -> VReg {
        let ty = self.function.type_of(self.function.operands(inst)[index]);
        let reg = self.function.add_vreg(ty.expect("a register has a type"));
        self.function.set_home(reg, home);
        let def_count = self.function.defs(inst).len();
        for other in index..self.function.operands(inst).len() {
            let operand = self.function.operands(inst)[other];
            let is_tied =
                matches!(operand.constraint, Constraint::Tied(def) if usize::from(def) == index);
            if other != index && !is_tied {
                continue;
            }
            let mut flags = operand.flags;
            if other < def_count {
                flags -= OperandFlags::UNDEF;
            } else if !operand.is_undef() {
                self.function.insert(
                    Position::Before(inst),
                    Opcode::Copy,
                    &[reg.into()],
                    &[bare(operand)],
                );
            }
            self.function.operands_mut(inst)[other] =
                Operand { flags, constraint: operand.constraint, ..reg.into() };
        }
        reg
    }
}
