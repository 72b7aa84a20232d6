//! The operands that each opcode takes, and their types.

mod particular;

use super::constraints::check_target_instruction;
use super::subject::Subject;
use super::violation::{Verdict, fail, require};
use phizz_ir::{Inst, MemoryOrder, Opcode, Operand, OperandKind, Param, Properties, Type};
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
}
