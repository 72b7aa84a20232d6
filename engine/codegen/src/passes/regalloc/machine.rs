//! What allocation may do to instructions, beyond what a target description says.

use crate::Fault;
use phizz_ir::{Effects, Function, Inst, Opcode, OperandKind, PReg, Slot};
use phizz_x64::facts;
use phizz_x64::registers::FrameNeeds;

/// Whose instructions a function holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Facts {
    /// Those of a machine of which only the description is known.
    #[default]
    Described,
    X64,
}

impl Facts {
    pub fn of(function: &Function) -> Self {
        let is_x64 = function.target.as_ref().is_some_and(|target| target.name == "x64");
        if is_x64 { Self::X64 } else { Self::Described }
    }

    /// The registers that the frame of `function` needs for itself.
    pub fn withheld(self, function: &Function) -> &'static [PReg] {
        match self {
            Self::Described => &[],
            Self::X64 => FrameNeeds::of(function).pointers(),
        }
    }

    /// Whether any instruction can be commuted or untied.
    pub fn can_reshape(self) -> bool {
        self == Self::X64
    }

    /// Swaps the first two inputs of `inst`, if it can.
    pub fn commute(self, function: &mut Function, inst: Inst) -> bool {
        let opcode = function.opcode(inst);
        let is_commuted = self == Self::X64 && facts::commute(function, inst);
        if Fault::CommuteKeepsCondition.is_on() {
            function.set_opcode(inst, opcode);
        }
        is_commuted
    }

    /// Replaces `inst` by a form with no tie, if it can.
    pub fn to_three_address(self, function: &mut Function, inst: Inst) -> bool {
        self == Self::X64 && facts::to_three_address(function, inst)
    }

    /// Makes `inst` work on `slot` in place of the input with this index, if it can.
    pub fn fold_slot(self, function: &mut Function, inst: Inst, input: usize, slot: Slot) -> bool {
        self == Self::X64 && facts::fold_slot(function, inst, input, slot)
    }

    /// Whether `inst` writes one whole register, with a value that it would give anywhere.
    pub fn is_rematerialisable(self, function: &Function, inst: Inst) -> bool {
        let (&[def], inputs) = function.defs_and_inputs(inst) else { return false };
        let has_constant_inputs =
            || inputs.iter().all(|input| matches!(input.kind, OperandKind::Const(_)));
        def.part.is_none()
            && match (self, function.opcode(inst)) {
                (_, Opcode::Load(access)) if Fault::RematerialisesLoad.is_on() => {
                    !access.is_ordered() && has_constant_inputs()
                }
                (_, Opcode::Copy) if Fault::RematerialisesStaleInput.is_on() => {
                    inputs[0].vreg().is_none()
                }
                (Self::X64, _) => facts::is_rematerialisable(function, inst),
                (_, Opcode::Copy | Opcode::ImplicitDef | Opcode::Op(_) | Opcode::Target(_)) => {
                    function.effects(inst) == Effects::empty() && has_constant_inputs()
                }
                _ => false,
            }
    }
}

/// Whether `opcode` costs nothing when its def and its input share a register.
#[inline]
pub fn is_move(opcode: Opcode) -> bool {
    facts::is_move(opcode)
}
