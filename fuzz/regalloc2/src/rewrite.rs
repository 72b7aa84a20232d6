//! Puts regalloc2's output into the function: a register for each operand, and its moves.
//!
//! The verifier checks ties, fixed registers and early clobbers, and the interpreter and the prover
//! that each instruction gets the right values. What is checked here is only what the IR cannot
//! say: that a register is of the right class and may be allocated.

use crate::lower::{Program, Step};
use crate::machine::{self, CLASSES};
use phizz_harness::{Kind, Oracle, PassError, Symptom};
use phizz_ir::{
    Access, Align, Base, Builder, Constant, Function, Opcode, Operand, OperandKind, Position,
    Properties, SlotInfo, SlotKind, Type,
};
use regalloc2::{
    Allocation, Block, Edit, InstOrEdit, MachineEnv, OperandConstraint, Output, PReg, PRegSet,
};

/// A move does not say what it moves, so it takes the whole register.
const WHOLE: Type = Type::I128;

struct Rewriter<'a> {
    function: &'a mut Function,
    environment: &'a MachineEnv,
    allocatable: PRegSet,
    registers: usize,
    /// The address of each spill slot.
    slots: Vec<Operand>,
}

fn broken(rule: &'static str, message: String) -> PassError {
    PassError::Broken(Symptom::new(Kind::Verifier, Oracle::Verifier, Some(rule.into()), message))
}

pub fn rewrite(
    function: &mut Function,
    program: &Program,
    environment: &MachineEnv,
    output: &Output,
) -> Result<(), PassError> {
    let slot = SlotInfo {
        size: WHOLE.width().bytes(),
        align: Align::natural(WHOLE),
        kind: SlotKind::Spill,
    };
    let add_slot = |_| {
        let slot = function.slots.push(slot);
        function.constant(Constant::Address(Base::Slot(slot), 0))
    };
    let slots = (0..output.num_spillslots).map(add_slot).collect();
    let (allocatable, registers) = (PRegSet::from(environment), program.registers());
    let mut rewriter = Rewriter { function, environment, allocatable, registers, slots };
    for (number, block) in rewriter.function.blocks().enumerate().collect::<Vec<_>>() {
        for phi in rewriter.function.phis(block).collect::<Vec<_>>() {
            rewriter.function.remove_inst(phi);
        }
        let mut edits = Vec::new();
        for item in output.block_insts_and_edits(program, Block::new(number)) {
            match item {
                InstOrEdit::Edit(&Edit::Move { from, to }) => edits.push((from, to)),
                InstOrEdit::Inst(inst) => {
                    let step = &program.steps[inst.index()];
                    edits
                        .drain(..)
                        .try_for_each(|(from, to)| rewriter.insert_move(step, from, to))?;
                    rewriter.assign(step, output.inst_allocs(inst))?;
                }
            }
        }
    }
    function.properties = Properties::PHI_FREE | Properties::ALLOCATED;
    Ok(())
}

impl Rewriter<'_> {
    fn register(&self, reg: PReg, ty: Type) -> Result<Operand, PassError> {
        let is_scratch = self.environment.scratch_by_class.contains(&Some(reg));
        if !CLASSES.contains(&reg.class()) || !self.allocatable.contains(reg) && !is_scratch {
            return Err(broken("register-class", format!("{reg} may not be allocated")));
        }
        Ok(Operand::new(OperandKind::Physical(machine::to_phizz(self.function.machine(), reg), ty)))
    }

    fn slot(&self, place: Allocation) -> Result<Operand, PassError> {
        let slot = place.as_stack().and_then(|slot| self.slots.get(slot.index()).copied());
        slot.ok_or_else(|| {
            broken("location", format!("`{place}` is neither a register nor a slot of the frame"))
        })
    }

    fn insert_move(
        &mut self,
        step: &Step,
        from: Allocation,
        to: Allocation,
    ) -> Result<(), PassError> {
        let access = Access::natural(WHOLE);
        let (opcode, def, inputs) = match (from.as_reg(), to.as_reg()) {
            (Some(from), Some(to)) if from.class() == to.class() => {
                (Opcode::Copy, Some(self.register(to, WHOLE)?), vec![self.register(from, WHOLE)?])
            }
            (None, Some(to)) => {
                (Opcode::Load(access), Some(self.register(to, WHOLE)?), vec![self.slot(from)?])
            }
            (Some(from), None) => {
                (Opcode::Store(access), None, vec![self.slot(to)?, self.register(from, WHOLE)?])
            }
            _ => return Err(broken("location", format!("no instruction moves {from} to {to}"))),
        };
        self.function.insert(Position::Before(step.first), opcode, def.as_slice(), &inputs);
        Ok(())
    }

    fn assign(&mut self, step: &Step, places: &[Allocation]) -> Result<(), PassError> {
        let target =
            std::sync::Arc::clone(self.function.target.as_ref().expect("it has been normalised"));
        let mut spares =
            CLASSES.map(|class| machine::spares(&target, class, self.registers).iter());
        for ((wanted, &(inst, index)), &place) in step.operands.iter().zip(&step.sites).zip(places)
        {
            let old = self.function.operands(inst)[index];
            let ty = self.function.type_of(old).expect("it is a register");
            let new = match place.as_reg() {
                Some(reg) if reg.class() == wanted.class() && self.allocatable.contains(reg) => {
                    self.register(reg, ty)?
                }
                None if wanted.constraint() == OperandConstraint::Any => {
                    let spare = spares[wanted.class() as usize].next();
                    let spare = spare.ok_or_else(|| {
                        PassError::Unsupported(
                            "an instruction has too many operands on the stack".into(),
                        )
                    })?;
                    let spare = Operand::new(OperandKind::Physical(*spare, ty));
                    self.carry(step, wanted.kind(), spare, self.slot(place)?);
                    spare
                }
                _ => return Err(broken("register-class", format!("`{wanted}` is given {place}"))),
            };
            self.function.operands_mut(inst)[index].kind = new.kind;
        }
        Ok(())
    }

    /// Takes an operand that is on the stack through the register `spare`.
    fn carry(&mut self, step: &Step, kind: regalloc2::OperandKind, spare: Operand, slot: Operand) {
        let access = Access::natural(self.function.type_of(spare).expect("it is a register"));
        if kind == regalloc2::OperandKind::Use {
            self.function.insert(
                Position::Before(step.first),
                Opcode::Load(access),
                &[spare],
                &[slot],
            );
        } else {
            let position = self.function.after(step.first);
            Builder::at(self.function, position).store(access, slot, spare);
        }
    }
}
