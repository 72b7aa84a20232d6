//! Writing instructions, and moving values into the class and type that one needs.

use super::choices::Choice;
use super::counters::Count;
use super::route::class_of;
use crate::Env;
use phizz_ir::{
    Class, Constant, Function, Home, Inst, Op, Opcode, Operand, Position, TargetOp, Type, VReg,
};
use phizz_x64::registers::GPR;

/// The function being selected, and where its next instruction goes.
pub struct Code<'a, 'e> {
    pub function: &'a mut Function,
    pub env: &'a mut Env<'e>,
    pub position: Position,
    /// The pseudo-instructions that are still to be expanded.
    pub choices: &'a mut Vec<Choice>,
    /// Numbers that were asked for lately, by their low bits. Most instructions take the same few.
    pub numbers: [Option<(Type, u64, Operand)>; 32],
}

impl Code<'_, '_> {
    #[inline]
    pub fn temporary(&mut self, ty: Type, class: Class) -> VReg {
        let reg = self.function.add_vreg(ty);
        self.function.set_home(reg, Home::Class(class));
        reg
    }

    /// The constant operand for the low bits of `bits`.
    #[inline]
    pub fn number(&mut self, ty: Type, bits: u64) -> Operand {
        let place = (bits ^ bits >> 5 ^ u64::from(ty.bits() >> 2) ^ u64::from(ty.is_int())) % 32;
        match &mut self.numbers[place as usize] {
            Some((own, held, operand)) if (*own, *held) == (ty, bits) => *operand,
            place => place.insert((ty, bits, self.function.bits(ty, bits.into()))).2,
        }
    }

    #[inline]
    pub fn type_of(&self, value: Operand) -> Type {
        self.function.type_of(value).expect("the operand is a value")
    }

    #[inline]
    pub fn generic(&mut self, opcode: Opcode, defs: &[Operand], inputs: &[Operand]) -> Inst {
        self.function.insert(self.position, opcode, defs, inputs)
    }

    /// A target instruction, with its flags, ties and fixed registers filled in.
    #[inline]
    pub fn machine(&mut self, op: TargetOp, results: &[Operand], values: &[Operand]) -> Inst {
        phizz_x64::build(self.function, self.position, op, results, values)
    }

    /// Gives `to` the low bits of `from`, whatever their types and classes.
    pub fn move_to(&mut self, to: VReg, from: Operand) {
        let ty = self.function.vreg_type(to);
        let from = self.retype_constant(from, ty);
        let from_type = self.type_of(from);
        let conversion = match from_type.bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => Op::AnyExt,
            std::cmp::Ordering::Equal => Op::Bitcast,
            std::cmp::Ordering::Greater => Op::Trunc,
        };
        if from_type == ty {
            self.generic(Opcode::Copy, &[to.into()], &[from]);
        } else if conversion.accepts(ty, &[from_type]) {
            self.generic(Opcode::Op(conversion), &[to.into()], &[from]);
        } else {
            // Every conversion has an integer on one side, and resizing has one on both.
            let width = if from_type.is_int() { ty.width() } else { from_type.width() };
            let integer = self.temporary(Type::Int(width), GPR);
            self.move_to(integer, from);
            self.move_to(to, integer.into());
        }
    }

    fn retype_constant(&mut self, value: Operand, ty: Type) -> Operand {
        match self.function.as_constant(value) {
            Some(Constant::Bits(own, bits)) if own != ty => self.function.bits(ty, bits),
            _ => value,
        }
    }

    /// `value` as the type `ty`, which is as wide.
    pub fn as_type(&mut self, value: Operand, ty: Type) -> Operand {
        let value = self.retype_constant(value, ty);
        if self.type_of(value) == ty {
            return value;
        }
        let class = value.vreg().map_or(GPR, |reg| class_of(self.function, reg));
        let reg = self.temporary(ty, class);
        self.move_to(reg, value);
        reg.into()
    }

    /// A register of `class` that holds `value`.
    #[inline]
    pub fn in_class(&mut self, value: Operand, class: Class) -> VReg {
        if let Some(reg) = value.vreg().filter(|&reg| class_of(self.function, reg) == class) {
            return reg;
        }
        self.env.count(Count::CopiedToClass);
        let reg = self.temporary(self.type_of(value), class);
        self.generic(Opcode::Copy, &[reg.into()], &[Operand::new(value.kind)]);
        reg
    }
}
