//! Describes a normalised function to regalloc2.

mod constraints;

use crate::machine::class_of;
use crate::normalise::exits;
use crate::options::Options;
use phizz_ir::{EntityRef, Function, Opcode, SecondaryMap};
use regalloc2::{Block, Inst, InstRange, Operand, PRegSet, RegClass, VReg};

/// An operand of phizz's: an instruction, and an index into its defs and then its inputs.
pub(crate) type Site = (phizz_ir::Inst, usize);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Onward,
    Branch,
    Return,
}

/// One instruction of regalloc2's.
pub(crate) struct Step {
    /// The first of the instructions that it stands for.
    pub first: phizz_ir::Inst,
    pub operands: Vec<Operand>,
    /// Where each of those operands came from.
    pub sites: Vec<Site>,
    clobbers: PRegSet,
    flow: Flow,
}

struct BlockData {
    insts: InstRange,
    successors: Vec<Block>,
    predecessors: Vec<Block>,
    params: Vec<VReg>,
    /// The values for the parameters of its successor, if it has just one.
    arguments: Vec<VReg>,
}

/// A function as regalloc2 sees it.
pub struct Program {
    blocks: Vec<BlockData>,
    pub(crate) steps: Vec<Step>,
    vregs: usize,
    registers: usize,
}

impl Program {
    pub(crate) fn of(function: &mut Function, options: &Options) -> Self {
        for inst in function.all_insts().collect::<Vec<_>>() {
            constraints::impose(function, inst, options);
        }
        let mut numbers = SecondaryMap::<phizz_ir::Block, usize>::new();
        function.blocks().enumerate().for_each(|(number, block)| numbers[block] = number);
        let numbered = |blocks: &[phizz_ir::Block]| {
            blocks.iter().map(|&block| Block::new(numbers[block])).collect()
        };

        let (mut blocks, mut steps) = (Vec::new(), Vec::new());
        for block in function.blocks() {
            let (start, exits) = (steps.len(), exits(function, block).collect::<Vec<_>>());
            let body = function.insts(block).take_while(|&inst| inst != exits[0]);
            for inst in body.filter(|&inst| function.opcode(inst) != Opcode::Phi) {
                steps.push(constraints::step(function, &[inst], Flow::Onward, options));
            }
            let successors = function.successors(block);
            let flow = if successors.is_empty() { Flow::Return } else { Flow::Branch };
            steps.push(constraints::step(function, &exits, flow, options));
            let fed = successors.iter().flat_map(|&successor| function.phis(successor));
            let values = fed.filter_map(|phi| function.phi_value(phi, block));
            blocks.push(BlockData {
                insts: InstRange::new(Inst::new(start), Inst::new(steps.len())),
                successors: numbered(successors),
                predecessors: numbered(function.predecessors(block)),
                params: function
                    .phis(block)
                    .filter_map(|phi| vreg(function, function.defs(phi)[0]))
                    .collect(),
                arguments: values.filter_map(|value| vreg(function, value)).collect(),
            });
        }
        let registers = steps.iter().map(constraints::demand).fold(options.regs, usize::max);
        Self { blocks, steps, vregs: function.vregs().len(), registers }
    }

    /// How many registers of each class the machine has.
    pub(crate) fn registers(&self) -> usize {
        self.registers
    }
}

fn vreg(function: &Function, operand: phizz_ir::Operand) -> Option<VReg> {
    operand.vreg().map(|reg| VReg::new(reg.index(), class_of(function.vreg_type(reg))))
}

impl regalloc2::Function for Program {
    fn num_insts(&self) -> usize {
        self.steps.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.steps[inst.index()].flow == Flow::Return
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.steps[inst.index()].flow == Flow::Branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.steps[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.steps[inst.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
