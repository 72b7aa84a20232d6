//! A machine, described as data: its registers, and what its instructions take and mean.

mod generic;
mod meaning;
mod toy;

pub use generic::generic;
pub use meaning::{Flow, LazyMeaning, Machine, Meaning, Step, StepId, Stored};
pub use toy::toy;

use crate::{Bank, Class, ClobberSet, Constraint, Effects, PReg, Part, TargetOp, Type, Width};
use cranelift_entity::PrimaryMap;

/// All that the IR, the oracles and the machine-independent passes know of a machine.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// The name that a `.pz` file selects it by. Targets with one name count as equal.
    pub name: String,
    /// Its registers, whole and partial.
    pub registers: PrimaryMap<PReg, RegisterInfo>,
    /// The names of its register banks.
    pub banks: PrimaryMap<Bank, String>,
    /// Its register classes.
    pub classes: PrimaryMap<Class, ClassInfo>,
    /// The sets of registers that its calls destroy.
    pub clobber_sets: PrimaryMap<ClobberSet, ClobberInfo>,
    /// The whole registers that a function must save if it writes them.
    pub callee_saved: Vec<PReg>,
    /// Its instructions.
    pub instructions: PrimaryMap<TargetOp, InstructionInfo>,
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Target {}

/// A physical register: a range of bits in a root register, which is its own root.
#[derive(Clone, Debug)]
pub struct RegisterInfo {
    /// Its name, without the `$`.
    pub name: String,
    /// The whole register that holds it.
    pub root: PReg,
    /// The bits of the root that it covers.
    pub part: Part,
    /// Whether writing it zeroes the rest of the root. If not, the rest is kept.
    pub clears_root: bool,
    /// Whether it is outside allocation and always live, as a stack pointer is.
    pub reserved: bool,
    /// The value that it always reads as. Writes to such a register are dropped.
    pub constant: Option<u128>,
}

/// Registers that can stand in for each other.
#[derive(Clone, Debug)]
pub struct ClassInfo {
    /// Its name.
    pub name: String,
    /// The bank that it belongs to.
    pub bank: Bank,
    /// The widest value that it holds.
    pub width: Width,
    /// Its members, in the order in which to allocate them.
    pub registers: Vec<PReg>,
}

/// Registers that an instruction destroys.
#[derive(Clone, Debug)]
pub struct ClobberInfo {
    /// Its name.
    pub name: String,
    /// The registers. Exactly the bits that they cover become undefined.
    pub registers: Vec<PReg>,
}

/// What one operand of a target instruction must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandRule {
    /// A register of a class.
    Register {
        /// The class.
        class: Class,
        /// The type of the value in it.
        ty: Type,
        /// The constraint that the operand carries.
        constraint: Constraint,
        /// Whether it is a def that is written before the inputs are read.
        early_clobber: bool,
    },
    /// This physical register, at every stage, as the flags are.
    Physical(PReg, Type),
    /// A constant.
    Constant(Type),
    /// A block.
    Block,
    /// All remaining inputs, which are blocks.
    Blocks,
}

impl OperandRule {
    /// The type of the operand, if it is a value.
    pub const fn ty(self) -> Option<Type> {
        match self {
            Self::Register { ty, .. } | Self::Physical(_, ty) | Self::Constant(ty) => Some(ty),
            Self::Block | Self::Blocks => None,
        }
    }
}

/// One machine instruction.
#[derive(Clone, Debug)]
pub struct InstructionInfo {
    /// Its mnemonic.
    pub name: String,
    /// What it defines.
    pub defs: Vec<OperandRule>,
    /// What it takes.
    pub inputs: Vec<OperandRule>,
    /// What it may do besides.
    pub effects: Effects,
    /// What it computes.
    pub meaning: LazyMeaning,
    /// For a conditional branch: the one with the same operands and the opposite condition.
    pub inverse: Option<TargetOp>,
}

impl Target {
    /// Adds a whole register.
    pub fn add_register(&mut self, name: &str, width: Width) -> PReg {
        self.add_part(name, self.registers.next_key(), Part { offset: 0, width })
    }

    /// Adds a register that is a part of `root`.
    pub fn add_part(&mut self, name: &str, root: PReg, part: Part) -> PReg {
        self.registers.push(RegisterInfo {
            name: name.to_owned(),
            root,
            part,
            clears_root: false,
            reserved: false,
            constant: None,
        })
    }

    /// The bits of its root that a write to `reg` changes.
    #[inline]
    pub fn written_bits(&self, reg: PReg) -> u128 {
        let info = &self.registers[reg];
        if info.clears_root { self.registers[info.root].part.mask() } else { info.part.mask() }
    }

    /// Whether two registers share a bit.
    pub fn overlap(&self, a: PReg, b: PReg) -> bool {
        let (a, b) = (&self.registers[a], &self.registers[b]);
        a.root == b.root && a.part.mask() & b.part.mask() != 0
    }

    /// Whether every register of `inner` is in `outer`.
    pub fn is_subclass(&self, inner: Class, outer: Class) -> bool {
        let outer = &self.classes[outer].registers;
        self.classes[inner].registers.iter().all(|reg| outer.contains(reg))
    }
}
