//! What instructions define and read.

use crate::{Block, ClobberSet, Const, PReg, Type, VReg, Width};

/// The thing that an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandKind {
    /// A virtual register.
    Virtual(VReg),
    /// The low bits of a physical register, seen as a type. A write leaves the rest of that
    /// register undefined.
    Physical(PReg, Type),
    /// A constant.
    Const(Const),
    /// A branch target, or the predecessor that a PHI input comes from.
    Block(Block),
    /// Physical registers that the instruction leaves undefined, before it writes its results.
    Clobbers(ClobberSet),
}

bitflags::bitflags! {
    /// Facts about one register operand.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct OperandFlags: u8 {
        /// On an input: nothing reads this value after the instruction.
        const KILL = 1;
        /// On a def: nothing reads this value.
        const DEAD = 1 << 1;
        /// On an input: the register is not read, and the value is undefined.
        /// On a partial def: the other bits are not kept, and become undefined.
        const UNDEF = 1 << 2;
        /// On a def: written before the inputs are read, so it shares a register with none.
        const EARLY_CLOBBER = 1 << 3;
        /// The machine instruction uses this register without naming it.
        const IMPLICIT = 1 << 4;
    }
}

impl OperandFlags {
    /// The flags that only record liveness, and do not change what the code means.
    pub const LIVENESS: Self = Self::KILL.union(Self::DEAD);
}

/// A range of bits within a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// The lowest bit.
    pub offset: u8,
    /// How many bits.
    pub width: Width,
}

impl Part {
    /// One past the highest bit.
    pub const fn end(self) -> u32 {
        self.offset as u32 + self.width.bits()
    }

    /// The bits of the whole register that this part covers.
    #[inline]
    pub const fn mask(self) -> u128 {
        self.width.mask().unbounded_shl(self.offset as u32)
    }
}

/// Where register allocation must put an operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Constraint {
    /// Any register of its class.
    #[default]
    Any,
    /// On an input: the same register as the def with this index.
    Tied(u8),
    /// This register.
    Fixed(PReg),
}

/// One def or input of an instruction. Its position says which of the two it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// What it names.
    pub kind: OperandKind,
    /// Kill, dead, undef and the like.
    pub flags: OperandFlags,
    /// For a virtual register: the only bits that are read or written, seen as an integer.
    pub part: Option<Part>,
    /// Where allocation must put it.
    pub constraint: Constraint,
}

impl Operand {
    /// An operand with no flag, part or constraint.
    #[inline]
    pub const fn new(kind: OperandKind) -> Self {
        Self { kind, flags: OperandFlags::empty(), part: None, constraint: Constraint::Any }
    }

    /// This operand with `flags` added.
    #[must_use]
    #[inline]
    pub const fn with(self, flags: OperandFlags) -> Self {
        Self { flags: self.flags.union(flags), ..self }
    }

    /// This operand with no kill or dead flag, ready to be compared or used in another place.
    #[must_use]
    #[inline]
    pub const fn without_liveness(self) -> Self {
        Self { flags: self.flags.difference(OperandFlags::LIVENESS), ..self }
    }

    /// The virtual register that it names.
    #[inline]
    pub const fn vreg(self) -> Option<VReg> {
        if let OperandKind::Virtual(reg) = self.kind { Some(reg) } else { None }
    }

    /// The physical register that it names.
    #[inline]
    pub const fn preg(self) -> Option<PReg> {
        if let OperandKind::Physical(reg, _) = self.kind { Some(reg) } else { None }
    }

    /// The block that it names.
    #[inline]
    pub const fn block(self) -> Option<Block> {
        if let OperandKind::Block(block) = self.kind { Some(block) } else { None }
    }

    /// Whether it is a register or a constant.
    #[inline]
    pub const fn is_value(self) -> bool {
        !matches!(self.kind, OperandKind::Block(_) | OperandKind::Clobbers(_))
    }

    /// Whether it has the [`OperandFlags::UNDEF`] flag.
    #[inline]
    pub const fn is_undef(self) -> bool {
        self.flags.contains(OperandFlags::UNDEF)
    }

    /// For a def: whether it keeps some bits of the old value, and so reads its register too.
    #[inline]
    pub const fn keeps_other_bits(self) -> bool {
        self.part.is_some() && !self.is_undef()
    }
}

impl From<VReg> for Operand {
    #[inline]
    fn from(reg: VReg) -> Self {
        Self::new(OperandKind::Virtual(reg))
    }
}

impl From<Block> for Operand {
    #[inline]
    fn from(block: Block) -> Self {
        Self::new(OperandKind::Block(block))
    }
}

impl From<Const> for Operand {
    #[inline]
    fn from(constant: Const) -> Self {
        Self::new(OperandKind::Const(constant))
    }
}
