//! Reading and writing operands.

use super::addresses::{Image, ObjectId};
use super::{Datum, Typed};
use phizz_ir::target::Target;
use phizz_ir::{
    Base, ClobberSet, Constant, EntityRef, Function, Operand, OperandKind, PReg, Part, Type, Width,
};
use std::sync::Arc;

/// What a reserved register holds when a run starts: an aligned address in unknown memory.
const RESERVED_VALUE: u128 = 0x7fff_0000_0000;

/// The register files, kept from one run to the next.
#[derive(Default)]
pub(super) struct RegisterFiles {
    /// The virtual registers of every active call, end to end.
    pub(super) virtuals: Vec<Datum>,
    /// Indexed by root register.
    physicals: Vec<Datum>,
    /// The target that they belong to.
    target: Option<Arc<Target>>,
    /// Those from here on still have their first values. Most of x86-64's are never written.
    first_unwritten: usize,
}

impl RegisterFiles {
    /// Gives the physical registers of `function`'s target their first values.
    pub(super) fn reset_physicals(&mut self, function: &Function) {
        let Some(target) = &function.target else { return };
        if !self.target.as_ref().is_some_and(|own| Arc::ptr_eq(own, target)) {
            (self.target, self.first_unwritten) =
                (Some(Arc::clone(target)), target.registers.len());
            self.physicals.resize(self.first_unwritten, Datum::default());
        }
        let written = &mut self.physicals[..std::mem::take(&mut self.first_unwritten)];
        for (value, info) in written.iter_mut().zip(target.registers.values()) {
            *value = match info.reserved {
                true => Datum::defined(RESERVED_VALUE & info.part.mask()),
                false => Datum::undefined(Width::MAX),
            };
        }
    }

    #[inline]
    fn physical_mut(&mut self, root: PReg) -> &mut Datum {
        self.first_unwritten = self.first_unwritten.max(root.index() + 1);
        &mut self.physicals[root.index()]
    }
}

/// One active call: its function, and where its registers and slots start.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub(super) function: &'a Function,
    pub(super) first_register: usize,
    pub(super) first_slot: usize,
}

/// The values of the running function's operands.
pub struct Operands<'a> {
    pub(super) image: &'a Image<'a>,
    pub(super) files: &'a mut RegisterFiles,
    pub(super) frame: Frame<'a>,
}

impl Operands<'_> {
    /// The running function.
    pub fn function(&self) -> &Function {
        self.frame.function
    }

    /// The value that `operand`, a register or a constant, has now.
    #[inline(always)]
    pub fn read(&self, operand: Operand) -> Datum {
        match operand.kind {
            OperandKind::Virtual(reg) if operand.part.is_none() && !operand.is_undef() => {
                self.files.virtuals[self.frame.first_register + reg.index()]
            }
            OperandKind::Const(constant)
                if let Constant::Bits(_, bits) = self.frame.function[constant] =>
            {
                Datum::defined(bits)
            }
            OperandKind::Physical(reg, ty) if !operand.is_undef() => {
                self.read_physical(reg, ty.width())
            }
            _ => self.read_rare(operand),
        }
    }

    fn read_physical(&self, reg: PReg, width: Width) -> Datum {
        let info = &self.frame.function.machine().registers[reg];
        match info.constant {
            Some(bits) => Datum::defined(bits & width.mask()),
            None => {
                let root = self.files.physicals[info.root.index()];
                root.extract(Part { width, ..info.part }).whole(width)
            }
        }
    }

    /// An address, undef, poison or a part.
    fn read_rare(&self, operand: Operand) -> Datum {
        if let Some(Constant::Address(base, offset)) = self.frame.function.as_constant(operand) {
            return Datum::defined(self.address(base).wrapping_add_signed(offset).into());
        }
        let width = self.type_of(operand).width();
        match operand.kind {
            OperandKind::Const(constant) => match self.frame.function[constant] {
                Constant::Poison(_) => Datum::poison(width),
                _ => Datum::undefined(width),
            },
            _ if operand.is_undef() => Datum::undefined(width),
            OperandKind::Virtual(reg) => {
                let whole = self.read(reg.into());
                operand.part.map_or(whole, |part| whole.extract(part).whole(width))
            }
            _ => unreachable!("it has a type, and is not physical"),
        }
    }

    fn address(&self, base: Base) -> u64 {
        match base {
            Base::Slot(slot) => ObjectId::Slot(self.frame.first_slot + slot.index()).address(),
            _ => self.image.address(base),
        }
    }

    #[inline(always)]
    pub(super) fn type_of(&self, operand: Operand) -> Type {
        self.frame.function.type_of(operand).expect("the verifier found a value here")
    }

    #[inline]
    pub(super) fn typed(&self, operand: Operand) -> Typed {
        Typed { ty: self.type_of(operand), datum: self.read(operand) }
    }

    #[inline(always)]
    pub(super) fn write(&mut self, def: Operand, value: Datum) {
        match def.kind {
            OperandKind::Virtual(reg) if def.part.is_none() => {
                self.files.virtuals[self.frame.first_register + reg.index()] = value;
            }
            OperandKind::Physical(reg, ty) => self.write_physical(reg, ty.width(), value),
            _ => self.write_part(def, value),
        }
    }

    fn write_part(&mut self, def: Operand, value: Datum) {
        let (reg, part) = def.vreg().zip(def.part).expect("the verifier found a register here");
        let rest = self.read(Operand { part: None, ..def });
        self.write(reg.into(), rest.insert(part, value));
    }

    fn write_physical(&mut self, reg: PReg, width: Width, value: Datum) {
        let info = &self.frame.function.machine().registers[reg];
        let root = self.files.physical_mut(info.root);
        let rest = if info.clears_root { Datum::default() } else { *root };
        *root = rest.insert(info.part, value.padded(width, info.part.width));
    }

    /// Makes the registers of every clobber set among `inputs` undefined.
    #[inline]
    pub(super) fn clobber(&mut self, inputs: &[Operand]) {
        for input in inputs.iter().rev().take_while(|input| !input.is_value()) {
            if let OperandKind::Clobbers(set) = input.kind {
                self.clobber_set(set);
            }
        }
    }

    fn clobber_set(&mut self, set: ClobberSet) {
        let target = self.frame.function.machine();
        for info in target.clobber_sets[set].registers.iter().map(|&reg| &target.registers[reg]) {
            let root = self.files.physical_mut(info.root);
            *root = root.insert(info.part, Datum::undefined(info.part.width));
        }
    }
}
