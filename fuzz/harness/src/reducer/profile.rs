//! What a case does on its input. Edits that agree with it tend to keep the finding.

use crate::Case;
use phizz_ir::{Block, Constant, Function, Inst, Operand, SecondaryMap, VReg};
use phizz_oracle::interpreter::{Draw, Image, Interpreter, Job, Observer, Operands, Trace};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(super) struct Profile {
    /// The first value that each register had.
    values: SecondaryMap<VReg, Option<u128>>,
    edges: FxHashSet<(Block, Block)>,
}

impl Profile {
    pub(super) fn record(&mut self, case: &Case, interpreter: &mut Interpreter) {
        self.values.clear();
        self.edges.clear();
        if let Some(input) = case.inputs.first() {
            let job = Job { image: &Image::new(&case.symbols), function: &case.function, input };
            interpreter.run_source(job, case.fuel, &mut Trace::default(), self);
        }
    }

    pub(super) fn is_taken(&self, from: Block, to: Block) -> bool {
        self.edges.contains(&(from, to))
    }

    /// A constant to stand in for `reg`: the value that it had, if it had one.
    pub(super) fn stand_in(&self, function: &Function, reg: VReg) -> Constant {
        Constant::bits(function.vreg_type(reg), self.values[reg].unwrap_or(1))
    }

    fn note(&mut self, inst: Inst, operands: &Operands<'_>) {
        for reg in operands.function().defs(inst).iter().filter_map(|def| def.vreg()) {
            self.values[reg].get_or_insert_with(|| operands.read(Operand::from(reg)).bits);
        }
    }
}

impl Observer for Profile {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, _: Option<Draw>) {
        self.note(inst, operands);
    }

    fn edge(&mut self, from: Block, _: Option<Inst>, to: Block, operands: &Operands<'_>) {
        if self.edges.insert((from, to)) {
            operands.function().phis(to).for_each(|phi| self.note(phi, operands));
        }
    }
}
