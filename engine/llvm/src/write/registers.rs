//! Reading and writing registers. In SSA code they are LLVM's values; otherwise each lives in a
//! stack object of its own.

use super::body::Body;
use super::value::{Atom, Value};
use phizz_ir::{Base, Constant, Operand, OperandKind, Part, Type, VReg};
use smallvec::SmallVec;
use std::fmt::Display;

pub type Values<'a> = SmallVec<[Value<'a>; 4]>;

impl<'a> Body<'a> {
    pub fn type_of(&self, operand: Operand) -> Type {
        self.function.type_of(operand).expect("the operand is a value")
    }

    pub fn allocate_homes(&mut self) {
        let count = if self.is_ssa() { 0 } else { usize::MAX };
        for reg in self.function.vregs().take(count) {
            if self.buffers.definitions[reg].is_some() {
                let ty = self.ty(self.function.vreg_type(reg));
                self.assign(self.value(Type::Ptr, Atom::Home(reg)), format_args!("alloca {ty}"));
            }
        }
    }

    /// A pointer to the home of `reg`, after its type.
    fn home(&self, reg: VReg) -> impl Display + use<'a> {
        let (ty, home) =
            (self.ty(self.function.vreg_type(reg)), self.value(Type::Ptr, Atom::Home(reg)));
        std::fmt::from_fn(move |f| match ty.typed_pointers {
            true => write!(f, "{ty}* {home}"),
            false => write!(f, "ptr {home}"),
        })
    }

    fn named(&self, reg: VReg) -> Value<'a> {
        let name = self.function.names().vregs.get(&reg).map(|name| &**name);
        self.value(self.function.vreg_type(reg), Atom::Register(reg, name))
    }

    fn whole(&mut self, reg: VReg) -> Value<'a> {
        if self.is_ssa() {
            return self.named(reg);
        }
        let (ty, home) = (self.function.vreg_type(reg), self.home(reg));
        self.compute(ty, format_args!("load {}, {home}", self.ty(ty)))
    }

    /// The value of an operand of SSA code, or of a constant, with no code to compute it.
    pub fn phi_input(&self, operand: Operand) -> Value<'a> {
        let atom = match (operand.kind, operand.part) {
            _ if operand.is_undef() => Atom::Undef,
            (OperandKind::Virtual(reg), None) => return self.named(reg),
            (OperandKind::Virtual(reg), Some(part)) => Atom::Part(reg, part),
            (OperandKind::Const(handle), _) => match self.function[handle] {
                Constant::Bits(_, bits) => Atom::Bits(bits),
                Constant::Undef(_) => Atom::Undef,
                Constant::Poison(_) => Atom::Poison,
                Constant::Address(Base::Slot(slot), 0) => Atom::Slot(slot),
                Constant::Address(Base::Slot(_), _) => Atom::InSlot(handle),
                Constant::Address(base, offset) => return self.globals.address(base, offset),
            },
            _ => unreachable!("the operand is a virtual register or a constant"),
        };
        self.value(self.type_of(operand), atom)
    }

    pub fn read(&mut self, operand: Operand) -> Value<'a> {
        let Some(reg) = operand.vreg().filter(|_| !operand.is_undef()) else {
            return self.phi_input(operand);
        };
        let whole = self.whole(reg);
        operand.part.map_or(whole, |part| self.extract(whole, part))
    }

    /// The inputs that are values.
    pub fn read_all(&mut self, inputs: &[Operand]) -> Values<'a> {
        inputs.iter().filter(|input| input.is_value()).map(|&input| self.read(input)).collect()
    }

    pub fn extract(&mut self, whole: Value<'a>, part: Part) -> Value<'a> {
        let mut bits = self.as_integer(whole);
        if part.offset > 0 {
            bits = self.with("lshr", bits, part.offset.into());
        }
        self.resize("zext", bits, Type::Int(part.width))
    }

    /// The name to give what is about to be written to `def`. Then [`Body::commit`] it.
    pub fn name_for(&mut self, def: Operand) -> Value<'a> {
        match def.vreg() {
            Some(reg) if self.is_ssa() => self.named(reg),
            _ => self.fresh(self.type_of(def)),
        }
    }

    /// Whether [`Body::commit`] writes code, for which there is no room after a terminator.
    pub fn takes_code(&self, def: Operand) -> bool {
        !self.is_ssa() || def.vreg().is_some_and(|reg| !self.buffers.parts[reg].is_empty())
    }

    pub fn commit(&mut self, def: Operand, value: Value<'a>) {
        let reg = def.vreg().expect("a def is a virtual register");
        if !self.is_ssa() {
            let value = def.part.map_or(value, |part| self.merge(def, reg, part, value));
            return self.line(format_args!("store {value:#}, {}", self.home(reg)));
        }
        // No code can stand before a PHI, so the parts that PHIs read are taken out here.
        for index in 0..self.buffers.parts.get(reg).map_or(0, SmallVec::len) {
            let part = self.buffers.parts[reg][index];
            let bits = self.extract(value, part);
            let name = self.value(bits.ty.ty, Atom::Part(reg, part));
            self.assign(name, format_args!("bitcast {bits:#} to {}", bits.ty));
        }
    }

    /// The register after a partial def. Poison in some bits must not spread to the others.
    fn merge(&mut self, def: Operand, reg: VReg, part: Part, value: Value<'a>) -> Value<'a> {
        let ty = self.function.vreg_type(reg);
        let value = self.freeze(value);
        let value = self.resize("zext", value, Type::Int(ty.width()));
        let mut merged = self.with("shl", value, part.offset.into());
        if def.keeps_other_bits() {
            let old = self.whole(reg);
            let old = self.freeze(old);
            let old = self.as_integer(old);
            let kept = self.with("and", old, !part.mask());
            merged = self.binary("or", kept, merged);
        }
        self.reinterpret(merged, ty)
    }

    pub fn define(&mut self, def: Operand, text: impl Display) {
        let name = self.name_for(def);
        self.assign(name, text);
        self.commit(def, name);
    }

    /// LLVM has no copy, but a cast to the same type is one.
    pub fn copy(&mut self, def: Operand, value: Value<'a>) {
        if self.is_ssa() {
            self.define(def, format_args!("bitcast {value:#} to {}", value.ty));
        } else {
            self.commit(def, value);
        }
    }
}
