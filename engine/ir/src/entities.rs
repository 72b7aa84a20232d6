//! The 32-bit handles that index every table.

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);

        impl $name {
            /// The handle with this index, for a table whose order is fixed.
            pub const fn from_index(index: u32) -> Self {
                Self(index)
            }
        }
    )*};
}

handles! {
    /// A basic block of a function. A deleted block's handle is never used again.
    Block "bb";
    /// An instruction of a function. A deleted instruction's handle is never used again.
    Inst "inst";
    /// A virtual register of a function.
    VReg "%";
    /// A constant of a function. Within one function, equal constants have equal handles.
    Const "const";
    /// A stack object of a function.
    Slot "slot";
    /// The signature of a call. Within one function, equal signatures have equal handles.
    SigRef "sig";
    /// The name and effects of an opaque instruction.
    OpaqueRef "opaque";
    /// What a landing pad catches.
    PadRef "pad";
    /// The source variable that a debug marker describes.
    DebugVariable "var";
    /// A function, variable or alias of a module.
    Symbol "symbol";
    /// A register bank of a target.
    Bank "bank";
    /// A register class of a target.
    Class "class";
    /// A set of physical registers that an instruction destroys.
    ClobberSet "clobbers";
    /// An instruction of a target.
    TargetOp "op";
}

/// A physical register of a target. It is narrow so that it packs into an operand with a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PReg(u16);

impl PReg {
    /// The register with this index.
    pub const fn from_u16(index: u16) -> Self {
        Self(index)
    }
}

impl cranelift_entity::EntityRef for PReg {
    fn new(index: usize) -> Self {
        Self(index.try_into().expect("a target has at most 65,536 registers"))
    }

    #[inline]
    fn index(self) -> usize {
        self.0.into()
    }
}
