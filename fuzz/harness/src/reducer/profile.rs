//! What a case does on its input. Edits that agree with it tend to keep the finding.

use crate::Case;
use phizz_ir::{Base, Block, Constant, Function, Inst, Operand, SecondaryMap, Type, VReg};
use phizz_oracle::interpreter::{Draw, Image, Interpreter, Job, Observer, Operands, Trace};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(super) struct Profile {
    /// The first value that each register had.
    values: SecondaryMap<VReg, Option<Constant>>,
    edges: FxHashSet<(Block, Block)>,
}

impl Profile {
    pub(super) fn record(&mut self, case: &Case, interpreter: &mut Interpreter) {
        self.values.clear();
        self.edges.clear();
        if let Some(input) = case.inputs.first() {
            let image = &Image::new(&case.symbols);
            let job = Job { image, function: &case.function, input };
            interpreter.run_source(job, case.fuel, &mut Trace::default(), self);
            self.values.values_mut().flatten().for_each(|value| *value = symbolic(*value, job));
        }
    }

    pub(super) fn is_taken(&self, from: Block, to: Block) -> bool {
        self.edges.contains(&(from, to))
    }

    /// A constant to stand in for `reg`: the value that it had, if it had one.
    pub(super) fn stand_in(&self, function: &Function, reg: VReg) -> Constant {
        match (self.values[reg], function.vreg_type(reg)) {
            (Some(Constant::Bits(_, bits)), ty) => Constant::bits(ty, bits),
            (Some(address), Type::Ptr) => address,
            (_, ty) => Constant::bits(ty, 1),
        }
    }

    fn note(&mut self, inst: Inst, operands: &Operands<'_>) {
        for reg in operands.function().defs(inst).iter().filter_map(|def| def.vreg()) {
            let value = || {
                Constant::bits(
                    operands.function().vreg_type(reg),
                    operands.read(Operand::from(reg)).bits,
                )
            };
            self.values[reg].get_or_insert_with(value);
        }
    }
}

/// The interpreter's own addresses mean nothing to a reader, or to code that runs natively.
fn symbolic(value: Constant, Job { image, function, .. }: Job<'_>) -> Constant {
    let Constant::Bits(Type::Ptr, bits) = value else { return value };
    let taken = function.blocks().filter(|&block| function.is_address_taken(block));
    let block = taken
        .map(|block| Base::Block(function.symbol, block))
        .find(|&base| image.address(base) == bits as u64);
    match image.locate(bits as u64).or(block.map(|block| (block, 0))) {
        Some((base, offset)) => Constant::Address(base, offset as i64),
        // What `alloca` makes has no name. Like all objects, it lies in the top half of memory.
        None if (bits as i64) < 0 => Constant::bits(Type::Ptr, 0),
        None => value,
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
