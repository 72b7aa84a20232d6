//! The operands that each opcode takes, and their types.

use super::constraints::check_target_instruction;
use super::subject::Subject;
use super::symbols::{check_signature, check_symbol};
use super::violation::{Verdict, fail, require};
use phizz_ir::{
    Access, Base, Constant, Constraint, Effects, Home, Inst, MemoryOrder, Op, Opcode, Operand,
    OperandKind, PadClause, PadRef, Param, Properties, SigRef, SlotKind, Type, Update,
};
use std::ops::RangeInclusive;

/// An instruction whose operands have been checked one by one.
#[derive(Clone, Copy)]
pub(super) struct Shape<'a> {
    subject: Subject<'a>,
    inst: Inst,
    defs: &'a [Operand],
    inputs: &'a [Operand],
    /// The types of the defs.
    results: &'a [Type],
    /// The types of the inputs that are values.
    values: &'a [Type],
}

const MANY: usize = usize::MAX;

impl<'a> Shape<'a> {
    #[inline]
    pub fn new(subject: Subject<'a>, inst: Inst, types: &'a [Type]) -> Self {
        let (defs, inputs) = subject.function.defs_and_inputs(inst);
        let (results, values) = types.split_at(defs.len());
        Self { subject, inst, defs, inputs, results, values }
    }

    /// After this, the instruction's effects can be asked for. `cases` is scratch memory.
    #[inline]
    pub fn check(&self, opcode: Opcode, cases: &mut Vec<u128>) -> Verdict {
        use Type::Ptr;
        let signature = self.subject.function.signature();
        if self.subject.is(Properties::SELECTED) {
            self.check_selected(opcode)?;
        }
        match opcode {
            Opcode::Op(op) => {
                self.counts(1, op.arity(), 0..=0)?;
                self.well_typed(op.accepts(self.results[0], self.values))
            }
            Opcode::Copy | Opcode::Freeze => {
                self.counts(1, 1, 0..=0)?;
                self.well_typed(self.results[0] == self.values[0])
            }
            Opcode::Phi => self.check_phi(),
            Opcode::Params => {
                self.counts(signature.params.len(), 0, 0..=0)?;
                self.match_params(self.defs, self.results, &signature.params)
            }
            Opcode::Return => {
                self.counts(0, signature.results.len(), 0..=0)?;
                self.match_params(self.inputs, self.values, &signature.results)
            }
            Opcode::LandingPad(pad) => self.check_landing_pad(pad),
            Opcode::Debug(_) => self.counts(0, 1, 0..=0),
            Opcode::ImplicitDef => self.counts(1, 0, 0..=0),
            Opcode::Assume => self.exactly(&[], &[Type::I1], 0),
            Opcode::Trap | Opcode::Unreachable => self.exactly(&[], &[], 0),
            Opcode::Load(access)
            | Opcode::Store(access)
            | Opcode::AtomicUpdate(_, access)
            | Opcode::CompareExchange(access) => self.check_access(opcode, access),
            Opcode::Fence(order) => {
                require!(
                    order != MemoryOrder::Relaxed,
                    Atomic,
                    self.inst,
                    "a fence cannot be relaxed"
                );
                self.exactly(&[], &[], 0)
            }
            Opcode::MemCopy { .. } => {
                self.without_clobbers().exactly(&[], &[Ptr, Ptr, Type::I64], 0)
            }
            Opcode::MemSet { .. } => {
                self.without_clobbers().exactly(&[], &[Ptr, Type::I8, Type::I64], 0)
            }
            Opcode::Alloca(_) => self.exactly(&[Ptr], &[Type::I64], 0),
            Opcode::StackSave => self.exactly(&[Ptr], &[], 0),
            Opcode::StackRestore => self.exactly(&[], &[Ptr], 0),
            Opcode::LifetimeStart | Opcode::LifetimeEnd => self.check_lifetime(),
            Opcode::VaStart => {
                require!(
                    signature.fixed_params.is_some(),
                    Variadic,
                    self.inst,
                    "the function is not variadic"
                );
                self.exactly(&[], &[Ptr], 0)
            }
            Opcode::Call(signature) => self.check_call(signature),
            Opcode::Asm(effects) => self.check_asm(effects),
            Opcode::AsmGoto => self.check_asm_goto(),
            Opcode::Opaque(opaque) => {
                let Some(info) = self.subject.function.opaques().get(opaque) else {
                    fail!(
                        Handle,
                        self.inst,
                        "{opaque} is not an opaque instruction of this function"
                    );
                };
                self.check_effects(info.effects)?;
                self.without_clobbers().counts(self.results.len(), self.values.len(), 0..=MANY)
            }
            Opcode::Target(op) => {
                self.check_effects(check_target_instruction(self.subject, self.inst, op)?.effects)
            }
            Opcode::Jump => self.exactly(&[], &[], 1),
            Opcode::Branch(_) => self.exactly(&[], &[Type::I1], 1),
            Opcode::ShiftBranch(_) => {
                self.counts(1, 1, 1..=1)?;
                self.well_typed(self.values[0].is_int() && self.results[0] == self.values[0])
            }
            Opcode::Switch => self.check_switch(cases),
            Opcode::JumpTable => {
                self.counts(0, 1, 1..=MANY)?;
                self.well_typed(self.values[0].is_int())
            }
            Opcode::IndirectJump => {
                self.counts(0, 1, 0..=MANY)?;
                self.well_typed(self.values[0] == Ptr)
            }
            Opcode::Resume => self.exactly(&[], &[Ptr, Type::I32], 0),
        }
    }

    /// Checks for so many defs, and for inputs that are so many values and then so many blocks.
    #[inline(always)]
    fn counts(&self, defs: usize, values: usize, blocks: RangeInclusive<usize>) -> Verdict {
        let fits = self.results.len() == defs
            && self.values.len() == values
            && blocks.contains(&(self.inputs.len() - values))
            && self.inputs[values..].iter().all(|input| input.block().is_some());
        if fits { Ok(()) } else { self.wrong_counts(defs, values, blocks) }
    }

    #[cold]
    fn wrong_counts(&self, defs: usize, values: usize, blocks: RangeInclusive<usize>) -> Verdict {
        let blocks = match blocks.into_inner() {
            (_, 0) => "nothing else".to_owned(),
            (least, MANY) => format!("{least} or more blocks"),
            (0, most) => format!("at most {most} block"),
            (_, most) => format!("{most} block"),
        };
        let name = self.subject.mnemonic(self.inst);
        fail!(
            OperandShape,
            self.inst,
            "`{name}` has {defs} def(s), and takes {values} value(s) and then {blocks}"
        );
    }

    #[inline(always)]
    fn well_typed(&self, holds: bool) -> Verdict {
        require!(
            holds,
            OperandType,
            self.inst,
            "`{}` cannot take ({}) and give ({})",
            self.subject.mnemonic(self.inst),
            self.subject.typed(self.inputs),
            self.subject.typed(self.defs)
        );
        Ok(())
    }

    #[inline(always)]
    fn exactly(&self, results: &[Type], values: &[Type], blocks: usize) -> Verdict {
        self.counts(results.len(), values.len(), blocks..=blocks)?;
        self.well_typed(self.results == results && self.values == values)
    }

    #[inline]
    fn match_params(&self, operands: &[Operand], types: &[Type], params: &[Param]) -> Verdict {
        if let Some(index) = types.iter().zip(params).position(|(&ty, param)| ty != param.ty) {
            fail!(
                OperandType,
                self.inst,
                "the signature has {} in place of {}",
                params[index].ty,
                self.subject.typed(&operands[index..=index])
            );
        }
        Ok(())
    }

    fn without_clobbers(&self) -> Self {
        match self.inputs {
            [inputs @ .., Operand { kind: OperandKind::Clobbers(_), .. }] => {
                Self { inputs, ..*self }
            }
            _ => *self,
        }
    }

    fn check_selected(&self, opcode: Opcode) -> Verdict {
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

    fn check_phi(&self) -> Verdict {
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

    fn check_landing_pad(&self, pad: PadRef) -> Verdict {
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

    fn check_access(&self, opcode: Opcode, access: Access) -> Verdict {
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

    fn check_lifetime(&self) -> Verdict {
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

    fn check_call(&self, handle: SigRef) -> Verdict {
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

    fn check_effects(&self, effects: Effects) -> Verdict {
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

    fn check_asm(&self, effects: Effects) -> Verdict {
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

    fn check_asm_goto(&self) -> Verdict {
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

    fn check_switch(&self, cases: &mut Vec<u128>) -> Verdict {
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
