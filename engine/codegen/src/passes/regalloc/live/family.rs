//! The registers that splitting and spilling have made of one original.
//!
//! Wherever two of them are live they hold the same value, so they can share a slot.

use super::Live;
use crate::passes::two_address::bare;
use phizz_ir::{Function, Inst, Opcode, Operand, OperandFlags, Position, Slot, VReg};
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FamilyId(u32);
cranelift_entity::entity_impl!(FamilyId, "family");

pub struct Family {
    pub original: VReg,
    /// How to compute its only value anywhere.
    pub recipe: Option<Recipe>,
    pub slot: Option<Slot>,
    pub was_split: bool,
}

/// An instruction without its def.
pub struct Recipe {
    pub opcode: Opcode,
    inputs: SmallVec<[Operand; 4]>,
    def_flags: OperandFlags,
}

impl Recipe {
    /// Inserts an instruction that computes the value into `reg`.
    pub fn insert(&self, function: &mut Function, position: Position, reg: VReg) -> Inst {
        let def = Operand::from(reg).with(self.def_flags);
        function.insert(position, self.opcode, &[def], &self.inputs)
    }

    /// Makes `copy`, which reads the value, compute it instead.
    pub fn replace(&self, function: &mut Function, copy: Inst) {
        function.replace(copy, self.opcode, &[bare(function.defs(copy)[0])], &self.inputs);
    }

    /// Whether it can write any register that a copy can.
    pub fn is_unconstrained(&self) -> bool {
        !matches!(self.opcode, Opcode::Target(_))
    }
}

impl Live {
    /// The family of `reg`, which is founded if `reg` is about to be replaced for the first time.
    pub fn family(&mut self, function: &Function, reg: VReg, rematerialise: bool) -> FamilyId {
        if let Some(family) = self.registers[reg].family {
            return family;
        }
        let recipe = self.constant_def(function, reg).filter(|_| rematerialise).map(|def| Recipe {
            opcode: function.opcode(def),
            inputs: function.inputs(def).into(),
            def_flags: function.defs(def)[0].flags & OperandFlags::EARLY_CLOBBER,
        });
        let family =
            self.families.push(Family { original: reg, recipe, slot: None, was_split: false });
        *self.registers[reg].family.insert(family)
    }

    /// The register of the input that `reg` stands in for, or `reg` itself.
    #[inline]
    pub fn original(&self, reg: VReg) -> VReg {
        self.registers[reg].family.map_or(reg, |family| self.families[family].original)
    }

    /// Whether `reg` can be computed again in place of being spilled.
    pub fn is_constant(&self, function: &Function, reg: VReg) -> bool {
        match self.registers[reg].family {
            Some(family) => self.families[family].recipe.is_some(),
            None => self.constant_def(function, reg).is_some(),
        }
    }

    fn constant_def(&self, function: &Function, reg: VReg) -> Option<Inst> {
        let mut defs = self.mentions(reg).iter().filter(|mention| mention.writes);
        let def = defs.next().filter(|def| self.facts.is_rematerialisable(function, def.inst))?;
        (defs.next().is_none() || crate::Fault::RematerialisesOneOfManyDefs.is_on())
            .then_some(def.inst)
    }
}
