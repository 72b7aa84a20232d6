//! Turns one function of machine IR into IR with no target.
//!
//! Every register and spill slot becomes a row of virtual registers, its *lanes*, so that parts,
//! overlaps and clobbers are plain copies. Every other instruction becomes an opaque one on lanes.

mod calls;
mod compute;
mod control;
mod lanes;
mod normal;
mod prune;
mod pseudo;
mod registers;

pub use lanes::Cuts;

use super::body::Instruction;
use super::{Machine, Parsed};
use lanes::Cell;
use phizz_ir::{
    Block, Builder, EntityRef, Function, Inst, Opcode, Operand, Position, Properties, Signature,
    Span, Symbol, VReg,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::rc::Rc;

/// Something in a function that is not modelled. Its verdict is `unknown`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

type Result<T = ()> = std::result::Result<T, Unsupported>;

/// The lanes of one operand, from the lowest.
type Lanes = SmallVec<[Operand; 8]>;

/// What the code is for. Where it must err, it errs against the answer that is sought.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Undefined bits are one unknown constant, so that nothing is lost by computing with them.
    Proof,
    /// Undefined bits are tracked, and each branch reads memory, where an input can steer it.
    Search,
}

/// What becomes of the bits above a narrow write that zeroes them on the processor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Upper {
    /// An instruction zeroes them, and a copy leaves them undefined.
    AsWritten,
    /// A copy zeroes them too. That is one choice for a source, and the truth for allocated code.
    AsOnHardware,
    /// They are undefined, as LLVM itself has it once registers are being coalesced.
    Undefined,
}

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub purpose: Purpose,
    pub upper: Upper,
    /// The function before the pass, which says what the caller provides and expects.
    pub source: &'a Parsed<'a>,
    pub is_source: bool,
}

/// A function as IR, and the way back to its text.
pub struct Lowered {
    /// It has no parameters or results: the registers on entry are opaque, and a return is an event.
    pub function: Function,
    /// Each machine instruction that was lowered.
    pub origins: Vec<Origin>,
    /// The instructions that stand for a whole computation, event or decision. Only code for a
    /// search has them.
    pub steps: FxHashMap<Inst, Step>,
    /// How many instructions have each name.
    pub census: FxHashMap<Rc<str>, u32>,
}

/// One machine instruction.
pub struct Origin {
    /// Where it stands in the file.
    pub span: Span,
    /// What it computes, unless it only moves values.
    pub name: Option<Rc<str>>,
    first_inst: usize,
}

/// What a [`Step`] is to an observer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It only has results.
    Value,
    /// It chooses a way on.
    Decision,
    /// It is an event that a pass might move past another.
    Effect,
    /// It is a call or a return.
    Transfer,
}

/// One use of values.
pub struct Step {
    /// Steps with one name compute one function of their inputs.
    pub name: Rc<str>,
    /// What it is to an observer.
    pub role: Role,
    /// Each register that it reads, as it is spelled, with its lanes.
    pub inputs: Vec<(String, SmallVec<[Operand; 8]>)>,
    /// Whether its first two inputs may change places.
    pub commutes: bool,
}

impl Lowered {
    /// The machine instruction that `inst` is a part of, unless it sets the registers up.
    pub fn origin(&self, inst: Inst) -> Option<&Origin> {
        let after = self.origins.partition_point(|origin| origin.first_inst <= inst.index());
        self.origins[..after].last().filter(|origin| !origin.span.is_empty())
    }

    /// The register whose value on entry `inst` gives, if it gives one.
    pub fn entry_register(&self, inst: Inst) -> Option<&str> {
        let Opcode::Opaque(opaque) = self.function.opcode(inst) else { return None };
        self.function[opaque].name.split(' ').next().filter(|name| name.starts_with('$'))
    }

    pub(super) fn pruned(mut self) -> Self {
        self.function.update_edges();
        prune::remove_unused(&mut self.function);
        self
    }
}

struct Lowering<'a> {
    machine: &'a Machine,
    parsed: &'a Parsed<'a>,
    reading: Reading<'a>,
    cuts: &'a mut Cuts,
    out: Lowered,
    /// The block that is being written.
    block: Block,
    lanes: FxHashMap<(Cell<'a>, u32), VReg>,
    /// How many bits of each root register the function touches.
    extents: Vec<u32>,
    /// What stands for undefined bits in a proof, by width.
    tokens: FxHashMap<u32, VReg>,
    /// The lanes that the current block has made undefined.
    undefined: FxHashSet<VReg>,
    graph: control::Graph<'a>,
}

pub fn lower<'a>(
    machine: &'a Machine,
    parsed: &'a Parsed<'a>,
    reading: Reading<'a>,
    cuts: &'a mut Cuts,
) -> Result<Lowered> {
    let mut function = Function::new(Symbol::new(0), Signature::default());
    function.properties = Properties::empty();
    Builder::entry(&mut function);
    let entry = function.entry();
    let graph = control::Graph::new(parsed, &mut function)?;
    let mut lowering = Lowering {
        machine,
        parsed,
        reading,
        cuts,
        out: Lowered {
            function,
            origins: Vec::new(),
            steps: FxHashMap::default(),
            census: FxHashMap::default(),
        },
        block: entry,
        lanes: FxHashMap::default(),
        extents: vec![0; machine.roots.len()],
        tokens: FxHashMap::default(),
        undefined: FxHashSet::default(),
        graph,
    };
    lowering.measure_roots()?;
    (0..parsed.blocks.len()).try_for_each(|index| lowering.lower_block(index))?;
    lowering.block = entry;
    lowering.begin(0..0);
    lowering.set_registers_up();
    lowering.jump_to_first_block();
    Ok(lowering.out)
}

impl<'a> Lowering<'a> {
    fn builder(&mut self) -> Builder<'_> {
        Builder::at(&mut self.out.function, Position::End(self.block))
    }

    fn is_search(&self) -> bool {
        self.reading.purpose == Purpose::Search
    }

    /// What follows comes from the text at `span`.
    fn begin(&mut self, span: Span) {
        self.out.origins.push(Origin {
            span,
            name: None,
            first_inst: self.out.function.inst_bound(),
        });
    }

    /// Records that the current instruction computes `name`.
    fn count(&mut self, name: &Rc<str>) {
        *self.out.census.entry(name.clone()).or_default() += 1;
        self.out.origins.last_mut().into_iter().for_each(|origin| origin.name = Some(name.clone()));
    }

    /// Lowers one instruction, and says whether control can reach the next.
    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Result<bool> {
        self.begin(instruction.span.clone());
        if instruction.is_bundled && instruction.opcode != "COPY" {
            return Err(Unsupported("it has a bundle of other instructions than copies".into()));
        }
        if instruction.is_phi() {
            return self.phi(instruction).map(|()| true);
        }
        let normal = self.normalise(instruction)?;
        if self.pseudo(&normal)? { Ok(true) } else { self.operation(&normal) }
    }

    fn end_with(&mut self, opcode: Opcode, inputs: &[Operand]) {
        self.builder().inst(opcode, &[], inputs);
    }
}
