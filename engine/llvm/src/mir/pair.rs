//! A function before and after a pass, and the readings under which the two are compared.
//!
//! Machine IR is vague about the bits above a narrow value. They are zero on the processor, and
//! LLVM sometimes relies on that without saying so; elsewhere it calls them undefined. No one
//! reading fits every pass, so each that is sound for the pair is offered in turn.

use super::body::Instruction;
use super::lower::{Cuts, Lowered, Purpose, Reading, Unsupported, Upper, lower};
use super::operand::Value;
use super::{Machine, Parsed};
use phizz_ir::{Definition, Signature, Symbols};
use rustc_hash::{FxHashMap, FxHashSet};

/// Two versions of one function.
pub struct Pair<'a> {
    machine: &'a Machine,
    functions: [&'a Parsed<'a>; 2],
    cuts: Cuts,
}

impl<'a> Pair<'a> {
    /// Prepares to ask whether `after` refines `before`.
    pub fn new(machine: &'a Machine, before: &'a Parsed<'a>, after: &'a Parsed<'a>) -> Self {
        Self { machine, functions: [before, after], cuts: Cuts::default() }
    }

    /// The symbols of every function that is lowered.
    pub fn symbols() -> Symbols {
        let mut symbols = Symbols::default();
        symbols.define("f", Definition::Function(Signature::default()));
        symbols
    }

    /// The pairs to give to the prover. A proof of any one of them is a proof of this pair.
    pub fn for_proof(&mut self) -> impl Iterator<Item = Result<[Lowered; 2], Unsupported>> {
        let after = self.functions[1];
        let second = match (is_allocated(after), is_coalescing(after)) {
            (true, _) => Some(Upper::AsOnHardware),
            (false, true) => Some(Upper::Undefined),
            (false, false) => None,
        };
        let shares_slots =
            after.returns_twice && after.stack.values().any(|it| it.kind == "spill-slot");
        let is_allocation = is_allocated(after) && !is_allocated(self.functions[0]);
        [Upper::AsWritten].into_iter().chain(second).map(move |upper| {
            if shares_slots && is_allocation {
                return Err(Unsupported("it spills around a call that returns twice".into()));
            }
            self.lower(Purpose::Proof, [upper; 2])
        })
    }

    /// The pair to run. The source is as undefined as it may be, and the target as defined.
    pub fn for_search(&mut self) -> Result<[Lowered; 2], Unsupported> {
        let [before, after] = self.functions;
        let promises =
            |it: &Parsed<'_>| it.instructions().filter(|it| it.opcode == "SUBREG_TO_REG").count();
        let forgets_zeros = is_coalescing(after) && promises(after) < promises(before);
        let source = if forgets_zeros { Upper::Undefined } else { Upper::AsWritten };
        let target = if is_allocated(after) { Upper::AsOnHardware } else { Upper::AsWritten };
        self.lower(Purpose::Search, [source, target])
    }

    /// Both functions must be cut into the same lanes, which only lowering them shows.
    fn lower(&mut self, purpose: Purpose, uppers: [Upper; 2]) -> Result<[Lowered; 2], Unsupported> {
        loop {
            let known = self.cuts;
            let [before, after] = [0, 1].map(|side| {
                let reading = Reading {
                    purpose,
                    upper: uppers[side],
                    source: self.functions[0],
                    is_source: side == 0,
                };
                lower(self.machine, self.functions[side], reading, &mut self.cuts)
            });
            if self.cuts == known {
                return Ok([before?.pruned(), after?.pruned()]);
            }
        }
    }
}

impl Parsed<'_> {
    /// Whether a register that the pass made to merge values is written ahead of the copy that
    /// reads it in the same block, and so loses what the edges into that block gave it.
    pub fn overwrites_a_merge(&self, before: &Parsed<'_>) -> bool {
        let mut writers = FxHashMap::<&str, u32>::default();
        for name in self.instructions().flat_map(|it| virtual_registers(it, true)) {
            *writers.entry(name).or_default() += 1;
        }
        writers.retain(|name, count| *count > 1 && !before.registers.contains_key(name));
        self.blocks.iter().any(|block| {
            let mut written = FxHashSet::default();
            block.instructions.iter().filter(|it| it.opcode == "COPY").any(|copy| {
                let is_lost = virtual_registers(copy, false).any(|name| written.contains(name));
                written.extend(virtual_registers(copy, true).filter(|it| writers.contains_key(it)));
                is_lost
            })
        })
    }
}

/// The names of those that `instruction` writes, or else of those that it reads.
fn virtual_registers<'t>(
    instruction: &Instruction<'t>,
    written: bool,
) -> impl Iterator<Item = &'t str> {
    instruction.operands.iter().filter_map(move |operand| match operand.value {
        Value::Virtual { name, .. } if operand.is_def() == written => Some(name),
        _ => None,
    })
}

fn is_allocated(function: &Parsed<'_>) -> bool {
    function.registers.is_empty()
}

/// Whether it writes parts of virtual registers, as code does from the two-address pass on.
fn is_coalescing(function: &Parsed<'_>) -> bool {
    let mut operands = function.instructions().flat_map(|it| &it.operands);
    operands
        .any(|it| it.is_def() && matches!(it.value, Value::Virtual { subregister: Some(_), .. }))
}
