//! A run of a program that is recorded, so that compiled code can be given the same world.

use super::addresses::{ObjectId, Region};
use super::run::Role;
use super::world::{World, stretch};
use super::{Draw, Image, Input, Interpreter, Job, Observer, Origin, Trace, Typed};
use phizz_ir::{Definition, Function, Signature, Symbol, Type};

/// Numbers that only look like the address of a later stack object than this are just numbers.
const PLAUSIBLE_OBJECTS: usize = 1 << 16;

/// All that the outside world gave a program.
#[derive(Clone, Debug, Default)]
pub struct Rehearsal {
    /// The calls to outside functions, in order.
    pub calls: Vec<OutsideCall>,
    /// The invented words of memory that were read or partly written, in order and with repeats.
    pub memory: Vec<FoundWord>,
}

/// One call to an outside function.
#[derive(Clone, Debug)]
pub struct OutsideCall {
    /// The index of its event.
    pub event: usize,
    /// The function, unless the address is no symbol's.
    pub callee: Option<Symbol>,
    /// How it was called.
    pub signature: Signature,
    /// Whether it unwound.
    pub unwinds: bool,
    /// What it returned, if it did.
    pub results: Option<Vec<Typed>>,
}

/// An aligned word that memory held before the program wrote it.
#[derive(Clone, Copy, Debug)]
pub struct FoundWord {
    /// Where it is.
    pub address: u64,
    /// What it held.
    pub draw: Draw,
    /// How many outside calls came before it was touched.
    pub calls: usize,
    /// How many times outside code had changed memory by then.
    pub rewrites: u32,
}

/// What an address points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointee {
    /// A function, or an offset into a variable or just past it.
    Symbol(Symbol, u64),
    /// The stack object that starts at this address.
    Stack(u64),
    /// A block, or a gap between objects.
    Nothing,
    /// Memory of the outside world.
    World,
}

impl Interpreter {
    /// Runs a program as [`Interpreter::run_program`] does, but as a source: what `freeze` may
    /// choose stays undefined.
    pub fn rehearse(
        &mut self,
        job: Job<'_>,
        functions: &[Function],
        fuel: u64,
        trace: &mut Trace,
        observer: &mut impl Observer,
    ) -> Rehearsal {
        self.memory.rehearsal = Some(Rehearsal::default());
        self.run(job, Role::Program(functions), fuel, trace, observer);
        self.memory.rehearsal.take().unwrap_or_default()
    }
}

impl Input {
    /// The argument with this index, whether it is given or invented.
    pub fn argument(&self, index: u32, ty: Type) -> u128 {
        let given = self.arguments.get(index as usize).map(|bits| bits & ty.width().mask());
        given.unwrap_or_else(|| stretch(self.word(Origin::Argument(index)), ty.width()).bits)
    }

    /// The word that comes from `origin`.
    pub fn word(&self, origin: Origin) -> u64 {
        let mut world = World::default();
        world.reset(self);
        world.draw(origin)
    }
}

impl Image<'_> {
    /// What `address` points at.
    pub fn pointee(&self, address: u64) -> Pointee {
        match Region::of(address) {
            Region::Stack(id @ (ObjectId::Slot(index) | ObjectId::Alloca(index)))
                if index < PLAUSIBLE_OBJECTS =>
            {
                Pointee::Stack(id.address())
            }
            Region::Symbols if let Some((symbol, offset)) = self.symbol_at(address) => {
                let size = match self.symbols[symbol].definition {
                    Definition::Variable(_) => self.variable_at(address).map_or(0, |it| it.size),
                    _ => 0,
                };
                if offset <= size { Pointee::Symbol(symbol, offset) } else { Pointee::Nothing }
            }
            Region::Unknown => Pointee::World,
            _ => Pointee::Nothing,
        }
    }
}
