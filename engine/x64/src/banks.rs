//! Which banks each generic instruction can work in, and at what cost.

use crate::registers::{FLOAT, GENERAL, GPR, class_of, natural_class};
use phizz_ir::{Bank, Constraint, Function, Inst, Op, Opcode, Operand, Type};
use smallvec::{SmallVec, smallvec};

/// Where a value lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Place {
    /// In a general register.
    General,
    /// In a vector register.
    Float,
    /// In two general registers, as the halves of an `i128`.
    Pair,
}

impl Place {
    /// Where a value of type `ty` lives unless there is a reason to move it.
    #[inline]
    pub fn natural(ty: Type) -> Self {
        if natural_class(ty) == GPR { Self::General } else { Self::Float }
    }

    /// The bank of its registers.
    #[inline]
    pub fn bank(self) -> Bank {
        if self == Self::Float { FLOAT } else { GENERAL }
    }

    /// What it costs to copy a value from here to `to`, where a simple instruction costs 1.
    #[inline]
    pub fn repair_cost(self, to: Self) -> u32 {
        match (self, to) {
            _ if self == to => 0,
            (Self::Pair, _) | (_, Self::Pair) => 6,
            _ => 2,
        }
    }
}

/// One way to do an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// Where the operands that can move live. The others are in their natural places.
    pub place: Option<Place>,
    /// What the instruction costs there.
    pub cost: u32,
}

/// The ways to do `inst`. The first is the default.
pub fn mappings(function: &Function, inst: Inst) -> SmallVec<[Mapping; 3]> {
    use Place::*;
    let fixed = smallvec![Mapping { place: None, cost: 1 }];
    let Some(ty) = movable_type(function, inst) else { return fixed };
    let at = |place, cost| Mapping { place: Some(place), cost };
    let is_constant = |&input: &Operand| function.as_constant(input).is_some();
    // A vector register gets its constants from memory, or through a general one.
    let constants =
        function.inputs(inst).iter().rev().take(2).filter(|input| is_constant(input)).count()
            as u32;
    let opcode = function.opcode(inst);
    let (general, float, pair) = match opcode {
        Opcode::Load(_) => (1, 1, 2),
        Opcode::Store(_) => (1, 1 + u32::from(is_constant(&function.inputs(inst)[1])), 2),
        Opcode::Op(Op::And | Op::Or | Op::Xor) => (1, 1 + constants, 2),
        // There is no conditional move between vector registers, so that one takes a branch.
        Opcode::Op(Op::Select) => (1 + constants, 5 + constants, 0),
        Opcode::Op(Op::ZExt | Op::Trunc) => (0, 2, 0),
        Opcode::Op(Op::Shl | Op::LShr) => (0, 1, 0),
        Opcode::Copy | Opcode::Freeze => (constants, 2 * constants, 2 * constants),
        _ => (0, 0, 0),
    };
    match opcode {
        _ if ty == Type::I128 => smallvec![at(Pair, pair), at(Float, float)],
        Opcode::Op(Op::Bitcast) => {
            let moves = Place::natural(ty).repair_cost(natural_place(
                function,
                inst,
                function.inputs(inst)[0],
            ));
            smallvec![Mapping { place: None, cost: moves }, at(General, 0), at(Float, 0)]
        }
        _ if ty.is_float() => smallvec![at(Float, float), at(General, general)],
        _ => smallvec![at(General, general), at(Float, float)],
    }
}

/// The type of the operands of `inst` that can live in more than one place.
fn movable_type(function: &Function, inst: Inst) -> Option<Type> {
    let operands = function.operands(inst);
    let ty = |index: usize| function.type_of(operands[index]);
    let is_wide = |index| ty(index) == Some(Type::I128);
    let moved = match function.opcode(inst) {
        Opcode::Load(access) if !access.is_ordered() => ty(0),
        Opcode::Store(access) if !access.is_ordered() => ty(1),
        Opcode::Phi | Opcode::Copy | Opcode::Freeze | Opcode::ImplicitDef => ty(0),
        Opcode::Op(Op::And | Op::Or | Op::Xor | Op::Bitcast) => ty(0),
        Opcode::Op(Op::Select) if !is_wide(0) => ty(0),
        Opcode::Op(Op::ZExt) if is_wide(0) && ty(1) == Some(Type::I64) => ty(0),
        Opcode::Op(Op::Trunc) if is_wide(1) && ty(0) == Some(Type::I64) => ty(1),
        Opcode::Op(Op::Shl | Op::LShr) if function.as_bits(operands[2]) == Some(64) => {
            ty(0).filter(|_| is_wide(0))
        }
        _ => None,
    };
    let is_plain = |operand: &Operand| operand.part.is_none() && operand.preg().is_none();
    moved.filter(|ty| matches!(ty.bits(), 32 | 64 | 128) && operands.iter().all(is_plain))
}

impl Mapping {
    /// Where this mapping of `inst` has the register operand with this index, counting defs first.
    #[inline]
    pub fn place_of(self, function: &Function, inst: Inst, index: usize) -> Place {
        let operand = function.operands(inst)[index];
        let stays = || match function.opcode(inst) {
            Opcode::Load(_) | Opcode::Op(Op::Select | Op::ZExt) => index == 1,
            Opcode::Store(_) | Opcode::Op(Op::Trunc) => index == 0,
            _ => false,
        };
        self.place.filter(|_| !stays()).unwrap_or_else(|| natural_place(function, inst, operand))
    }
}

#[inline]
fn natural_place(function: &Function, inst: Inst, operand: Operand) -> Place {
    let operand = match operand.constraint {
        Constraint::Tied(def) => function.defs(inst)[usize::from(def)],
        _ => operand,
    };
    let whole = operand.vreg().map(|reg| function.vreg_type(reg));
    match operand.constraint {
        Constraint::Fixed(reg) if class_of(reg) == Some(GPR) => Place::General,
        Constraint::Fixed(_) => Place::Float,
        _ => whole.or_else(|| function.type_of(operand)).map_or(Place::General, Place::natural),
    }
}
