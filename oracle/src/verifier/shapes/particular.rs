//! The opcodes that have rules of their own, beyond a list of types.

use super::{MANY, Shape};
use crate::verifier::symbols::{check_signature, check_symbol};
use crate::verifier::violation::{Verdict, fail, require};
use phizz_ir::{
    Access, Base, Constant, Constraint, Effects, Home, MemoryOrder, Op, Opcode, Operand,
    OperandKind, PadClause, PadRef, Properties, SigRef, SlotKind, Type, Update,
};

impl Shape<'_> {
    pub(super) fn check_selected(&self, opcode: Opcode) -> Verdict {
        let function = self.subject.function;
        let is_spill_slot = |address: &Operand| {
            matches!(function.as_constant(*address), Some(Constant::Address(Base::Slot(slot), _))
                if function.slots[slot].kind == SlotKind::Spill)
        };
        let is_generic = match opcode {
            Opcode::Op(op) => !matches!(op, Op::Trunc | Op::AnyExt | Op::Bitcast),
            Opcode::Load(access) | Opcode::Store(access) => {
                !access.is_ordered() && !self.inputs.first().is_some_and(is_spill_slot)
            }
            Opcode::Branch(_) | Opcode::ShiftBranch(_) | Opcode::Switch => true,
            _ => false,
        };
        require!(
            !is_generic,
            Selected,
            self.inst,
            "`{}` is still generic",
            self.subject.mnemonic(self.inst)
        );
        Ok(())
    }

    pub(super) fn check_phi(&self) -> Verdict {
        let Self { subject, inst, .. } = *self;
        require!(!subject.is(Properties::PHI_FREE), PhiFree, inst, "a PHI is left");
        require!(
            subject.is(Properties::SSA),
            PhiOutsideSsa,
            inst,
            "the function is not in SSA form"
        );
        let &[result @ Operand { kind: OperandKind::Virtual(_), .. }] = self.defs else {
            fail!(OperandShape, inst, "a PHI defines one virtual register");
        };
        let (entries, rest) = self.inputs.as_chunks();
        let is_entry = |[value, from]: &[Operand; 2]| {
            matches!(value.kind, OperandKind::Virtual(_) | OperandKind::Const(_))
                && from.block().is_some()
        };
        require!(
            rest.is_empty() && entries.iter().all(is_entry),
            OperandShape,
            inst,
            "a PHI takes pairs of a virtual register or constant and a block"
        );
        if let Some(index) = self.values.iter().position(|&ty| ty != self.results[0]) {
            let [value, from] = entries[index].map(|operand| subject.operand(operand));
            fail!(
                PhiType,
                inst,
                "{} is {}, but {value} from {from} is {}",
                subject.operand(result),
                self.results[0],
                self.values[index]
            );
        }
        self.check_phi_banks(result)
    }

    fn check_phi_banks(&self, result: Operand) -> Verdict {
        let bank = |operand: Operand| match self.subject.function.home(operand.vreg()?) {
            Home::Bank(bank) if !operand.is_undef() => Some(bank),
            _ => None,
        };
        let Some(own) = bank(result) else { return Ok(()) };
        if let Some(&value) =
            self.inputs.iter().find(|&&value| bank(value).is_some_and(|bank| bank != own))
        {
            let [result, value] = [result, value].map(|operand| self.subject.operand(operand));
            fail!(Banked, self.inst, "{value} is not in the bank of {result}");
        }
        Ok(())
    }

    pub(super) fn check_landing_pad(&self, pad: PadRef) -> Verdict {
        let Some(info) = self.subject.function.pads().get(pad) else {
            fail!(Handle, self.inst, "{pad} is not a landing pad of this function");
        };
        let types = info.clauses.iter().flat_map(|clause| match clause {
            PadClause::Catch(symbol) => symbol.as_slice(),
            PadClause::Filter(symbols) => symbols,
        });
        for &symbol in types {
            check_symbol(self.subject.symbols, symbol, self.inst.into())?;
        }
        self.exactly(&[Type::Ptr, Type::I32], &[], 0)
    }

    pub(super) fn check_access(&self, opcode: Opcode, access: Access) -> Verdict {
        use MemoryOrder::{AcqRel, Acquire, Release};
        // With no such operand the counts are wrong, and any type will do.
        let ty = self.results.first().or(self.values.last()).copied().unwrap_or(Type::I8);
        let order_fits = match opcode {
            Opcode::Load(_) => {
                self.exactly(&[ty], &[Type::Ptr], 0)?;
                !matches!(access.order, Some(Release | AcqRel))
            }
            Opcode::Store(_) => {
                self.exactly(&[], &[Type::Ptr, ty], 0)?;
                !matches!(access.order, Some(Acquire | AcqRel))
            }
            Opcode::AtomicUpdate(update, _) => {
                self.exactly(&[ty], &[Type::Ptr, ty], 0)?;
                self.well_typed(match update {
                    Update::Exchange => true,
                    Update::FAdd | Update::FSub => ty.is_float(),
                    _ => ty.is_int(),
                })?;
                access.order.is_some()
            }
            _ => {
                self.exactly(&[ty, Type::I1], &[Type::Ptr, ty, ty], 0)?;
                self.well_typed(!ty.is_float())?;
                access.order.is_some()
            }
        };
        require!(
            order_fits,
            Atomic,
            self.inst,
            "`{}` cannot be {}",
            self.subject.mnemonic(self.inst),
            access.order.map_or("without an ordering", <&str>::from)
        );
        let width_fits = access.order.is_none() || (ty.bits() >= 8 && ty.bits().is_power_of_two());
        require!(width_fits, Atomic, self.inst, "{ty} cannot be accessed atomically");
        Ok(())
    }

    pub(super) fn check_lifetime(&self) -> Verdict {
        self.counts(0, 1, 0..=0)?;
        let address = self.subject.function.as_constant(self.inputs[0]);
        let is_slot = matches!(address, Some(Constant::Address(Base::Slot(_), 0)));
        require!(
            is_slot,
            OperandShape,
            self.inst,
            "{} is not the start of a slot",
            self.subject.operand(self.inputs[0])
        );
        Ok(())
    }

    pub(super) fn check_call(&self, handle: SigRef) -> Verdict {
        let Some(signature) = self.subject.function.signatures().get(handle) else {
            fail!(Handle, self.inst, "{handle} is not a signature of this function");
        };
        check_signature(signature, self.inst.into())?;
        self.without_clobbers().counts(
            signature.results.len(),
            1 + signature.params.len(),
            0..=1,
        )?;
        require!(
            self.values[0] == Type::Ptr,
            OperandType,
            self.inst,
            "the callee {} is not a ptr",
            self.subject.operand(self.inputs[0])
        );
        self.match_params(&self.inputs[1..], &self.values[1..], &signature.params)?;
        self.match_params(self.defs, self.results, &signature.results)
    }

    pub(super) fn check_effects(&self, effects: Effects) -> Verdict {
        let is_sound = effects.contains(Effects::TERMINATOR) || !effects.contains(Effects::BARRIER);
        require!(
            is_sound,
            Effects,
            self.inst,
            "`{}` is a barrier but not a terminator",
            self.subject.mnemonic(self.inst)
        );
        Ok(())
    }

    pub(super) fn check_asm(&self, effects: Effects) -> Verdict {
        let ends_block = effects.intersects(Effects::TERMINATOR | Effects::BARRIER);
        require!(!ends_block, Effects, self.inst, "inline assembly cannot end a block");
        self.counts(self.results.len(), self.values.len(), 0..=0)?;
        // An output is the value of its tied input.
        self.well_typed(self.inputs.iter().zip(self.values).all(
            |(input, ty)| match input.constraint {
                Constraint::Tied(def) => {
                    self.results.get(def as usize).is_none_or(|result| result == ty)
                }
                _ => true,
            },
        ))
    }

    pub(super) fn check_asm_goto(&self) -> Verdict {
        self.counts(self.results.len(), 2 + self.results.len(), 1..=MANY)?;
        let (tested, mask) = (self.values[0], self.inputs[1]);
        let is_constant = self.subject.function.as_bits(mask).is_some();
        require!(
            is_constant,
            OperandShape,
            self.inst,
            "the mask {} is not a number",
            self.subject.operand(mask)
        );
        self.well_typed(
            tested.is_int() && self.values[1] == tested && self.values[2..] == *self.results,
        )
    }

    pub(super) fn check_switch(&self, cases: &mut Vec<u128>) -> Verdict {
        let (pairs, rest) = self.inputs.as_chunks();
        cases.clear();
        cases.extend(
            pairs.iter().skip(1).filter_map(|&[case, _]| self.subject.function.as_bits(case)),
        );
        let fits = self.results.is_empty()
            && rest.is_empty()
            && cases.len() + 1 == pairs.len()
            && pairs.iter().all(|[value, target]| value.is_value() && target.block().is_some());
        require!(
            fits,
            OperandShape,
            self.inst,
            "a switch takes a selector, a default block, and pairs of a number and a block"
        );
        let ty = self.values[0];
        self.well_typed(ty.is_int() && self.values.iter().all(|&case| case == ty))?;
        cases.sort_unstable();
        if let Some([case, _]) = cases.array_windows().find(|[a, b]| a == b) {
            fail!(DuplicateCase, self.inst, "case {case} is listed twice");
        }
        Ok(())
    }
}
