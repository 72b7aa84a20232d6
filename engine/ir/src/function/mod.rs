//! A function and the tables that its handles index.

mod edges;
mod growth;
mod instructions;
mod layout;
mod renumber;

pub use growth::Runaway;
pub use layout::Position;

use crate::pool::{List, Pool};
use crate::target::Target;
use crate::{
    Align, Bank, Block, Class, Const, Constant, Frame, Inst, OpaqueInfo, OpaqueRef, Opcode,
    Operand, OperandKind, PReg, PadRef, SigRef, Signature, Slot, Symbol, Type, VReg,
};
use cranelift_entity::{EntityRef, PrimaryMap, packed_option::PackedOption};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::ops::Index;
use std::sync::Arc;

bitflags::bitflags! {
    /// What holds of a function at its stage of compilation. The verifier checks each claim.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Properties: u8 {
        /// Each virtual register has one whole definition, which dominates its uses.
        const SSA = 1;
        /// Each virtual register has a bank or a class.
        const BANKED = 1 << 1;
        /// Target instructions have replaced the generic operations.
        const SELECTED = 1 << 2;
        /// There are no PHIs.
        const PHI_FREE = 1 << 3;
        /// There are no virtual registers.
        const ALLOCATED = 1 << 4;
        /// Each stack slot that an operand names has its place in the frame.
        const FRAMED = 1 << 5;
    }
}

bitflags::bitflags! {
    /// How the source asks for a function to be compiled.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Attributes: u8 {
        /// Do not optimise.
        const OPTNONE = 1;
        /// Prefer small code.
        const OPTSIZE = 1 << 1;
        /// Guard the return address.
        const STACK_PROTECTOR = 1 << 2;
    }
}

/// The physical registers that a virtual one may end up in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Home {
    /// Not decided yet.
    #[default]
    Any,
    /// Some class of this bank.
    Bank(Bank),
    /// A register of this class.
    Class(Class),
}

/// A stack object whose size is known in advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotInfo {
    /// Its size in bytes.
    pub size: u32,
    /// Its alignment.
    pub align: Align,
    /// Who asked for it.
    pub kind: SlotKind,
}

/// Who asked for a stack object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    /// The source program, which may pass its address around.
    Local,
    /// The register allocator. No pointer of the program reaches it.
    Spill,
}

/// The exceptions that a landing pad is entered for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PadInfo {
    /// Whether it is entered even when no clause matches.
    pub cleanup: bool,
    /// The clauses, in the order in which they are tried.
    pub clauses: Vec<PadClause>,
}

impl PadInfo {
    /// The type symbols that the clauses name, to change them.
    pub fn symbols_mut(&mut self) -> impl Iterator<Item = &mut Symbol> {
        self.clauses.iter_mut().flat_map(|clause| match clause {
            PadClause::Catch(symbol) => symbol.as_mut_slice(),
            PadClause::Filter(symbols) => symbols,
        })
    }
}

/// One clause of a landing pad.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PadClause {
    /// Exceptions of this type, or all of them.
    Catch(Option<Symbol>),
    /// Exceptions of none of these types.
    Filter(Vec<Symbol>),
}

/// The names that a user gave. They only matter to printing, and need not be distinct.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    /// Of virtual registers.
    pub vregs: FxHashMap<VReg, Box<str>>,
    /// Of blocks.
    pub blocks: FxHashMap<Block, Box<str>>,
}

/// A table in which equal values have equal handles.
#[derive(Clone, Debug)]
struct Interned<K: EntityRef, V> {
    values: PrimaryMap<K, V>,
    handles: FxHashMap<V, K>,
}

impl<K: EntityRef, V> Default for Interned<K, V> {
    fn default() -> Self {
        Self { values: PrimaryMap::new(), handles: FxHashMap::default() }
    }
}

impl<K: EntityRef, V: PartialEq> PartialEq for Interned<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.values.values().eq(other.values.values())
    }
}

impl<K: EntityRef, V: Eq> Eq for Interned<K, V> {}

impl<K: EntityRef, V: Clone + Eq + Hash> Interned<K, V> {
    fn intern(&mut self, value: V) -> K {
        *self.handles.entry(value).or_insert_with_key(|value| self.values.push(value.clone()))
    }

    fn clear(&mut self) {
        self.values.clear();
        self.handles.clear();
    }
}

/// The tables that passes rarely add to. Copies of a function share them until one does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Shared {
    signature: Signature,
    signatures: Interned<SigRef, Signature>,
    opaques: Interned<OpaqueRef, OpaqueInfo>,
    pads: Interned<PadRef, PadInfo>,
    names: Names,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct VRegData {
    ty: Type,
    home: Home,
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
#[derive(Clone, Debug, PartialEq, Eq)]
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
            shared: Arc::new(Shared { signature, ..Shared::default() }),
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
        self.shared = Arc::new(Shared { signature, ..Shared::default() });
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

    /// An operand that holds `constant`.
    pub fn constant(&mut self, constant: Constant) -> Operand {
        // Looking first spares a shared table from being copied for nothing.
        let known = self.constants.handles.get(&constant).copied();
        let handle = known.unwrap_or_else(|| Arc::make_mut(&mut self.constants).intern(constant));
        Operand::new(OperandKind::Const(handle))
    }

    /// An operand that holds the low bits of `bits`.
    pub fn bits(&mut self, ty: Type, bits: u128) -> Operand {
        self.constant(Constant::bits(ty, bits))
    }

    /// The constant that `operand` holds.
    #[inline]
    pub fn as_constant(&self, operand: Operand) -> Option<Constant> {
        if let OperandKind::Const(constant) = operand.kind { Some(self[constant]) } else { None }
    }

    /// The bit pattern that `operand` holds.
    #[inline]
    pub fn as_bits(&self, operand: Operand) -> Option<u128> {
        if let Constant::Bits(_, bits) = self.as_constant(operand)? { Some(bits) } else { None }
    }

    /// Makes a handle for a call's signature.
    pub fn add_signature(&mut self, signature: Signature) -> SigRef {
        Arc::make_mut(&mut self.shared).signatures.intern(signature)
    }

    /// Makes a handle for an opaque instruction.
    pub fn add_opaque(&mut self, info: OpaqueInfo) -> OpaqueRef {
        Arc::make_mut(&mut self.shared).opaques.intern(info)
    }

    /// Makes a handle for a landing pad's clauses.
    pub fn add_pad(&mut self, info: PadInfo) -> PadRef {
        Arc::make_mut(&mut self.shared).pads.intern(info)
    }

    /// What the catch clauses of [`Function::pads`] name, each once and in order. A pad that is
    /// entered for the first of these gets the selector 1, for the second 2, and so on.
    pub fn caught_types(&self) -> Vec<Option<Symbol>> {
        let mut seen = rustc_hash::FxHashSet::default();
        let caught = |clause: &PadClause| match *clause {
            PadClause::Catch(symbol) => seen.insert(symbol).then_some(symbol),
            PadClause::Filter(_) => None,
        };
        self.pads().values().flat_map(|pad| &pad.clauses).filter_map(caught).collect()
    }
}

macro_rules! tables {
    ($($name:ident: $handle:ty => $value:ty, $($field:ident).+;)*) => {$(
        impl Function {
            #[doc = concat!("Every [`", stringify!($value), "`] that has a handle.")]
            #[inline]
            pub fn $name(&self) -> &PrimaryMap<$handle, $value> {
                &self.$($field).+.values
            }
        }

        impl Index<$handle> for Function {
            type Output = $value;

            #[inline]
            fn index(&self, handle: $handle) -> &$value {
                &self.$name()[handle]
            }
        }
    )*};
}

tables! {
    constants: Const => Constant, constants;
    signatures: SigRef => Signature, shared.signatures;
    opaques: OpaqueRef => OpaqueInfo, shared.opaques;
    pads: PadRef => PadInfo, shared.pads;
}
