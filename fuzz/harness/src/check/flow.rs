//! Measures how many of the values that a case computes reach something that is observed.
//!
//! A wrong copy into a value that nobody reads is invisible, however many edges are taken.

use crate::Case;
use fixedbitset::FixedBitSet;
use phizz_ir::{Block, EntityRef, Function, Inst, Opcode, Operand};
use phizz_oracle::interpreter::{Draw, Image, Interpreter, Job, Observer, Operands, Trace};

/// How many results are computed on some input, and how many of those are observed on some input:
/// they flow into a branch, a store, a call or the function's result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    /// The instructions with a result that ran.
    pub values: u64,
    /// Those that were observed.
    pub observed_values: u64,
    /// The PHIs that ran.
    pub phis: u64,
    /// Those that were observed.
    pub observed_phis: u64,
}

enum Step {
    Ran(Inst),
    Edge(Block, Block),
}

struct Log(Vec<Step>);

impl Observer for Log {
    fn executed(&mut self, inst: Inst, _: &Operands<'_>, _: Option<Draw>) {
        self.0.push(Step::Ran(inst));
    }

    fn edge(&mut self, from: Block, _: Option<Inst>, to: Block, _: &Operands<'_>) {
        self.0.push(Step::Edge(from, to));
    }
}

/// Walks a run backwards, with the set of registers whose current values are observed later.
struct Slice<'a> {
    function: &'a Function,
    needed: FixedBitSet,
    ran: FixedBitSet,
    observed: FixedBitSet,
}

impl Slice<'_> {
    /// Passes the defs of `inst`, and says whether one was needed.
    fn define(&mut self, inst: Inst) -> bool {
        let mut needed = false;
        for reg in self.function.defs(inst).iter().filter_map(|def| def.vreg()) {
            needed |= self.needed.contains(reg.index());
            self.needed.remove(reg.index());
            self.ran.insert(inst.index());
        }
        if needed {
            self.observed.insert(inst.index());
        }
        needed
    }

    fn need(&mut self, operands: &[Operand]) {
        let read = operands
            .iter()
            .filter(|operand| !operand.is_undef())
            .filter_map(|operand| operand.vreg());
        self.needed.extend(read.map(EntityRef::index));
    }

    fn undo(&mut self, step: &Step) {
        let function = self.function;
        match *step {
            Step::Ran(inst) => {
                let only_reads =
                    function.effects(inst).difference(phizz_ir::Effects::READS).is_empty();
                if self.define(inst) || !only_reads {
                    self.need(function.inputs(inst));
                }
            }
            Step::Edge(from, to) => {
                let needed = function.phis(to).filter(|&phi| self.define(phi));
                let values: smallvec::SmallVec<[Operand; 8]> =
                    needed.filter_map(|phi| function.phi_value(phi, from)).collect();
                self.need(&values);
            }
        }
    }
}

impl Flow {
    /// Runs the well-formed `case` on its inputs, and adds its counts to these.
    pub fn measure(&mut self, case: &Case) {
        let (function, image) = (&case.function, Image::new(&case.symbols));
        let insts = FixedBitSet::with_capacity(function.inst_bound());
        let mut slice = Slice {
            function,
            needed: FixedBitSet::with_capacity(function.vregs().len()),
            ran: insts.clone(),
            observed: insts,
        };
        let (mut interpreter, mut trace, mut log) =
            (Interpreter::default(), Trace::default(), Log(Vec::new()));
        for input in &case.inputs {
            interpreter.run_source(
                Job { image: &image, function, input },
                case.fuel,
                &mut trace,
                &mut log,
            );
            log.0.extend(trace.last_inst.map(Step::Ran));
            slice.needed.clear();
            log.0.drain(..).rev().for_each(|step| slice.undo(&step));
        }
        for inst in slice.ran.ones().map(Inst::new).filter(|&inst| function.is_counted(inst)) {
            let (observed, is_phi) =
                (slice.observed.contains(inst.index()), function.opcode(inst) == Opcode::Phi);
            *self += Self {
                values: 1,
                observed_values: observed.into(),
                phis: is_phi.into(),
                observed_phis: (is_phi && observed).into(),
            };
        }
    }
}

impl std::ops::AddAssign for Flow {
    fn add_assign(&mut self, other: Self) {
        self.values += other.values;
        self.observed_values += other.observed_values;
        self.phis += other.phis;
        self.observed_phis += other.observed_phis;
    }
}
