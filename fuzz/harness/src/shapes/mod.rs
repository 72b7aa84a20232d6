//! The shapes of code that expose faults, and which of them a function has.
//!
//! Shapes are read from the finished code, not from what the generator meant to write, so their
//! counts are a check on it.

mod graph;
mod instructions;
mod phis;

use crate::generator::flow::Flow;
use phizz_ir::{Block, EntityRef, Function, Inst};
use strum::{Display, EnumCount, EnumIter, IntoEnumIterator};

/// Something that a function may have in its reachable code. `docs/generator.md` defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumCount, EnumIter)]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "the manual has the table")]
pub enum Shape {
    Loop,
    NestedLoop,
    IrreducibleLoop,
    SelfLoop,
    CriticalEdge,
    ParallelEdges,
    ManyReturns,
    UnreachableBlock,
    FallThrough,
    BranchRun,
    DenseSwitch,
    SparseSwitch,
    BitTestSwitch,
    UnreachableDefault,
    JumpTable,
    IndirectJump,
    DispatchLoop,
    UnwindEdge,
    AsmGoto,
    SmallJoin,

    PhiSwap,
    PhiRotation,
    LostCopy,
    PhiReadsPhi,
    PhiReadsSibling,
    DuplicatePhiEntry,
    UndefinedPhiInput,
    ConstantPhiInput,
    PartialPhiInput,
    SharedPhiSource,
    IdenticalPhis,
    DeadPhi,
    TerminatorValue,
    BranchOnPhi,
    PadPhi,
    WidePhi,
    ManyPhis,

    OddWidth,
    WideInteger,
    MixedBanks,
    FloatSelect,
    DivisionByConstant,
    IndexedAddress,
    LoadOpStore,
    Atomic,
    DynamicStack,
    StackProtector,
    ManyArguments,
    StructArgument,
    TiedOperand,
    EarlyClobber,
    HighPressure,
    LongLiveRange,
    DebugMarker,
}

impl Shape {
    /// How many shapes there are.
    pub const COUNT: usize = <Self as EnumCount>::COUNT;
}

/// A set of shapes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shapes(u64);

const _: () = assert!(Shape::COUNT <= u64::BITS as usize);

impl Shapes {
    /// Whether `shape` is in the set.
    pub fn contains(self, shape: Shape) -> bool {
        self.0 >> shape as u32 & 1 == 1
    }

    /// The shapes in the set.
    pub fn iter(self) -> impl Iterator<Item = Shape> {
        Shape::iter().filter(move |&shape| self.contains(shape))
    }

    #[inline]
    fn note(&mut self, shape: Shape, is_there: bool) {
        self.0 |= u64::from(is_there) << shape as u32;
    }
}

/// What is known of one virtual register. Places count instructions in reverse post-order.
#[derive(Clone, Copy, Default)]
struct Register {
    def: Option<Inst>,
    def_place: u32,
    last_read_place: u32,
    is_read: bool,
}

/// Finds the shapes of functions, and keeps its buffers from one to the next.
#[derive(Default)]
pub struct ShapeFinder {
    flow: Flow<Block>,
    registers: Vec<Register>,
    /// Whether each block heads a loop that has no other way in.
    is_header: Vec<bool>,
    /// The place of each block's last instruction.
    end_places: Vec<u32>,
    /// How the number of live registers changes at each place.
    pressure_steps: Vec<i32>,
    shapes: Shapes,
}

impl ShapeFinder {
    /// The shapes of `function`, which must be well formed and in SSA form.
    pub fn measure(&mut self, function: &Function) -> Shapes {
        self.shapes = Shapes::default();
        let successors = |block| function.successors(block).iter().copied();
        self.flow.compute(function.block_bound(), function.entry(), successors);
        self.measure_graph(function);
        self.measure_instructions(function);
        self.measure_phis(function);
        self.shapes
    }

    /// The instruction that defines the register which `operand` names.
    #[inline]
    fn def_of(&self, operand: phizz_ir::Operand) -> Option<Inst> {
        self.registers[operand.vreg()?.index()].def
    }
}
