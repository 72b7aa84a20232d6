//! A function and the tables that its handles index.

mod copy;
mod edges;
mod facts;
mod growth;
mod instructions;
mod layout;
mod renumber;
mod tables;

pub use facts::{Attributes, Home, Names, PadClause, PadInfo, Properties, SlotInfo, SlotKind};
pub use growth::Runaway;
pub use layout::Position;
pub use renumber::SlotNumbers;

use crate::pool::{List, Pool};
use crate::target::Target;
use crate::{
    Block, Const, Constant, Frame, Inst, Opcode, Operand, OperandKind, PReg, Signature, Slot,
    Symbol, Type, VReg,
};
use cranelift_entity::{PrimaryMap, packed_option::PackedOption};
use std::sync::Arc;
use tables::{Interned, Shared};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct VRegData {
    ty: Type,
    home: Home,
}

/// The virtual registers of a function whose operands are being changed.
#[derive(Clone, Copy)]
pub struct VRegs<'a>(&'a PrimaryMap<VReg, VRegData>);

impl VRegs<'_> {
    /// The type of `reg`.
    #[inline]
    pub fn ty(self, reg: VReg) -> Type {
        self.0[reg].ty
    }

    /// The bank or class of `reg`.
    #[inline]
    pub fn home(self, reg: VReg) -> Home {
        self.0[reg].home
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct InstData {
    opcode: Opcode,
    /// The defs, then the inputs.
    operands: List,
    def_count: u32,
    /// None once it is deleted.
    block: PackedOption<Block>,
    prev: PackedOption<Inst>,
    next: PackedOption<Inst>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct BlockData {
    first: PackedOption<Inst>,
    last: PackedOption<Inst>,
    prev: PackedOption<Block>,
    next: PackedOption<Block>,
    successors: List,
    predecessors: List,
    live_ins: List,
    in_layout: bool,
    address_taken: bool,
}

/// The body of a function, at any stage of compilation.
///
/// `==` compares the tables as they are stored; [`Function::same_code`] compares the code.
#[derive(Debug, PartialEq, Eq)]
pub struct Function {
    /// The symbol that this is the body of.
    pub symbol: Symbol,
    /// What holds of it now.
    pub properties: Properties,
    /// How it asks to be compiled.
    pub attributes: Attributes,
    /// The routine that the unwinder consults about its landing pads.
    pub personality: Option<Symbol>,
    /// The machine whose registers and instructions it uses, if it uses any.
    pub target: Option<Arc<Target>>,
    /// Its stack objects.
    pub slots: PrimaryMap<Slot, SlotInfo>,
    /// Where they are, once it is `framed`.
    pub frame: Frame,

    vregs: PrimaryMap<VReg, VRegData>,
    insts: PrimaryMap<Inst, InstData>,
    blocks: PrimaryMap<Block, BlockData>,
    first_block: PackedOption<Block>,
    last_block: PackedOption<Block>,
    operands: Pool<Operand>,
    edges: Pool<Block>,
    live_ins: Pool<PReg>,
    constants: Arc<Interned<Const, Constant>>,
    shared: Arc<Shared>,
    allowance: growth::Allowance,
}

impl Function {
    /// An SSA function with no blocks. [`crate::Builder::entry`] gives it its first.
    pub fn new(symbol: Symbol, signature: Signature) -> Self {
        Self {
            symbol,
            properties: Properties::SSA,
            attributes: Attributes::empty(),
            personality: None,
            target: None,
            slots: PrimaryMap::new(),
            frame: Frame::default(),
            vregs: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            first_block: None.into(),
            last_block: None.into(),
            operands: Pool::default(),
            edges: Pool::default(),
            live_ins: Pool::default(),
            constants: Arc::default(),
            shared: Arc::new(Shared::new(signature)),
            allowance: growth::Allowance::UNLIMITED,
        }
    }

    /// Makes this equal to [`Function::new`], and keeps its memory for the next body.
    pub fn reset(&mut self, symbol: Symbol, signature: Signature) {
        self.symbol = symbol;
        self.properties = Properties::SSA;
        self.attributes = Attributes::empty();
        self.personality = None;
        self.target = None;
        self.slots.clear();
        self.frame = Frame::default();
        self.vregs.clear();
        self.insts.clear();
        self.blocks.clear();
        self.first_block = None.into();
        self.last_block = None.into();
        self.operands.clear();
        self.edges.clear();
        self.live_ins.clear();
        match Arc::get_mut(&mut self.constants) {
            Some(constants) => constants.clear(),
            None => self.constants = Arc::default(),
        }
        match Arc::get_mut(&mut self.shared) {
            Some(shared) => shared.reset(signature),
            None => self.shared = Arc::new(Shared::new(signature)),
        }
        self.allowance = growth::Allowance::UNLIMITED;
    }

    /// Its own signature.
    #[inline]
    pub fn signature(&self) -> &Signature {
        &self.shared.signature
    }

    /// Its own signature, to change it. The module's symbol holds a copy.
    pub fn signature_mut(&mut self) -> &mut Signature {
        &mut Arc::make_mut(&mut self.shared).signature
    }

    /// The target description. Only code with a physical register, bank, class or target
    /// instruction may ask, and the verifier sees to it that such code has one.
    #[inline]
    pub fn machine(&self) -> &Target {
        self.target.as_deref().expect("machine code has a target")
    }

    /// The names that a user gave.
    pub fn names(&self) -> &Names {
        &self.shared.names
    }

    /// The names that a user gave, to change them.
    pub fn names_mut(&mut self) -> &mut Names {
        &mut Arc::make_mut(&mut self.shared).names
    }

    /// Makes a virtual register.
    #[inline]
    pub fn add_vreg(&mut self, ty: Type) -> VReg {
        self.allowance.spend(1);
        self.vregs.push(VRegData { ty, home: Home::Any })
    }

    /// Makes a virtual register with the type and home of `model`.
    #[inline]
    pub fn add_vreg_like(&mut self, model: VReg) -> VReg {
        self.allowance.spend(1);
        self.vregs.push(self.vregs[model])
    }

    /// Every virtual register ever made, whether or not it is still in use.
    #[inline]
    pub fn vregs(&self) -> impl ExactSizeIterator<Item = VReg> + use<> {
        self.vregs.keys()
    }

    /// The type of `reg`.
    #[inline]
    pub fn vreg_type(&self, reg: VReg) -> Type {
        self.vregs[reg].ty
    }

    /// Changes the type of `reg`.
    pub fn set_vreg_type(&mut self, reg: VReg, ty: Type) {
        self.vregs[reg].ty = ty;
    }

    /// The bank or class of `reg`.
    #[inline]
    pub fn home(&self, reg: VReg) -> Home {
        self.vregs[reg].home
    }

    /// Changes the bank or class of `reg`.
    #[inline]
    pub fn set_home(&mut self, reg: VReg, home: Home) {
        self.vregs[reg].home = home;
    }

    /// The type of the value that `operand` reads or writes, unless it is not a value.
    #[inline]
    pub fn type_of(&self, operand: Operand) -> Option<Type> {
        match (operand.kind, operand.part) {
            (OperandKind::Virtual(_), Some(part)) => Some(Type::Int(part.width)),
            (OperandKind::Virtual(reg), None) => Some(self.vreg_type(reg)),
            (OperandKind::Physical(_, ty), _) => Some(ty),
            (OperandKind::Const(constant), _) => Some(self[constant].ty()),
            (OperandKind::Block(_) | OperandKind::Clobbers(_), _) => None,
        }
    }
}
