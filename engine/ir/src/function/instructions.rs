//! Reading and changing one instruction.

use super::{Function, VRegs};
use crate::{Block, CallFlags, Effects, Inst, Opcode, Operand};

impl Function {
    /// What `inst` does.
    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.insts[inst].opcode
    }

    /// Changes what `inst` does, and keeps its operands.
    #[inline]
    pub fn set_opcode(&mut self, inst: Inst, opcode: Opcode) {
        self.insts[inst].opcode = opcode;
    }

    /// Changes everything about `inst` but its handle and its place.
    pub fn replace(&mut self, inst: Inst, opcode: Opcode, defs: &[Operand], inputs: &[Operand]) {
        self.allowance.spend(defs.len() + inputs.len());
        let data = &mut self.insts[inst];
        data.opcode = opcode;
        data.operands = self.operands.add(defs, inputs);
        data.def_count = defs.len() as u32;
    }

    /// The defs of `inst`, followed by its inputs.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Operand] {
        self.operands.get(self.insts[inst].operands)
    }

    /// The defs of `inst`, followed by its inputs, to change them.
    #[inline]
    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Operand] {
        self.operands.get_mut(self.insts[inst].operands)
    }

    /// The defs and the inputs of `inst`, to change them in the light of what their registers are.
    #[inline]
    pub fn edit_operands(&mut self, inst: Inst) -> (&mut [Operand], &mut [Operand], VRegs<'_>) {
        let data = &self.insts[inst];
        let (defs, inputs) =
            self.operands.get_mut(data.operands).split_at_mut(data.def_count as usize);
        (defs, inputs, VRegs(&self.vregs))
    }

    /// Every operand, in no order, among stale ones that no instruction has any longer. It serves
    /// to rule something out at a glance.
    #[inline]
    pub fn operand_pool(&self) -> &[Operand] {
        self.operands.items()
    }

    /// The same operands, to change them all alike.
    pub fn operand_pool_mut(&mut self) -> &mut [Operand] {
        self.operands.items_mut()
    }

    /// The defs and the inputs of `inst`.
    #[inline]
    pub fn defs_and_inputs(&self, inst: Inst) -> (&[Operand], &[Operand]) {
        self.operands(inst).split_at(self.insts[inst].def_count as usize)
    }

    /// The defs and the inputs of `inst`, to change them.
    #[inline]
    pub fn defs_and_inputs_mut(&mut self, inst: Inst) -> (&mut [Operand], &mut [Operand]) {
        let def_count = self.insts[inst].def_count as usize;
        self.operands_mut(inst).split_at_mut(def_count)
    }

    /// The registers that `inst` writes.
    #[inline]
    pub fn defs(&self, inst: Inst) -> &[Operand] {
        self.defs_and_inputs(inst).0
    }

    /// The registers that `inst` writes, to change them.
    #[inline]
    pub fn defs_mut(&mut self, inst: Inst) -> &mut [Operand] {
        self.defs_and_inputs_mut(inst).0
    }

    /// The values and blocks that `inst` takes.
    #[inline]
    pub fn inputs(&self, inst: Inst) -> &[Operand] {
        self.defs_and_inputs(inst).1
    }

    /// The values and blocks that `inst` takes, to change them.
    #[inline]
    pub fn inputs_mut(&mut self, inst: Inst) -> &mut [Operand] {
        self.defs_and_inputs_mut(inst).1
    }

    /// Adds an input to the end of `inst`.
    #[inline]
    pub fn push_input(&mut self, inst: Inst, input: Operand) {
        self.allowance.spend(1);
        self.operands.push(&mut self.insts[inst].operands, input);
    }

    /// Drops all but the first `count` inputs of `inst`.
    pub fn truncate_inputs(&mut self, inst: Inst, count: usize) {
        let data = &mut self.insts[inst];
        data.operands.truncate(data.def_count as usize + count);
    }

    /// The PHIs that open `block`.
    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        self.insts(block).take_while(|&inst| self.opcode(inst) == Opcode::Phi)
    }

    /// The entries of a well-formed PHI: each value with its predecessor.
    #[inline]
    pub fn phi_entries(
        &self,
        phi: Inst,
    ) -> impl ExactSizeIterator<Item = (Operand, Block)> + Clone {
        self.inputs(phi).as_chunks().0.iter().map(|&[value, from]| (value, phi_predecessor(from)))
    }

    /// The value that `phi` takes when control comes from `predecessor`.
    #[inline]
    pub fn phi_value(&self, phi: Inst, predecessor: Block) -> Option<Operand> {
        self.phi_entries(phi).find(|&(_, from)| from == predecessor).map(|(value, _)| value)
    }

    /// Adds an entry to `phi`.
    #[inline]
    pub fn add_phi_entry(&mut self, phi: Inst, value: Operand, predecessor: Block) {
        self.push_input(phi, value);
        self.push_input(phi, predecessor.into());
    }

    /// Keeps the entries of `phi` that `keep` accepts. It may change them too.
    pub fn retain_phi_entries(
        &mut self,
        phi: Inst,
        mut keep: impl FnMut(&mut Operand, &mut Block) -> bool,
    ) {
        let entries = self.inputs_mut(phi).as_chunks_mut().0;
        let mut kept = 0;
        for index in 0..entries.len() {
            let [mut value, from] = entries[index];
            let mut from = phi_predecessor(from);
            if keep(&mut value, &mut from) {
                entries[kept] = [value, from.into()];
                kept += 1;
            }
        }
        self.truncate_inputs(phi, 2 * kept);
    }

    /// What `inst` may do besides defining its results.
    #[inline]
    pub fn effects(&self, inst: Inst) -> Effects {
        const MEMORY: Effects = Effects::READS.union(Effects::WRITES);
        let when = |condition, effects| if condition { effects } else { Effects::empty() };
        let ordered = |condition| when(condition, Effects::ORDERED);
        use Opcode::*;
        match self.opcode(inst) {
            Phi | Debug(_) | Copy | ImplicitDef | Freeze | Op(_) => Effects::empty(),
            Params | LandingPad(_) => Effects::ORDERED | Effects::UNIQUE,
            Assume | Trap | Alloca(_) | StackSave | StackRestore => Effects::ORDERED,
            Load(access) => Effects::READS | ordered(access.is_ordered()),
            Store(access) => Effects::WRITES | ordered(access.is_ordered()),
            MemCopy { volatile } => MEMORY | ordered(volatile),
            MemSet { volatile } => Effects::WRITES | ordered(volatile),
            LifetimeStart | LifetimeEnd => Effects::WRITES,
            AtomicUpdate(..) | CompareExchange(_) | Fence(_) | VaStart => MEMORY | Effects::ORDERED,
            Call(signature) => {
                let unique = CallFlags::NO_DUPLICATE | CallFlags::RETURNS_TWICE;
                let unique = when(self[signature].flags.intersects(unique), Effects::UNIQUE);
                MEMORY | Effects::ORDERED | Effects::CALLS | unique
            }
            Asm(effects) => effects,
            AsmGoto => Effects::ORDERED,
            Opaque(opaque) => self[opaque].effects,
            Target(op) => self.machine().instructions[op].effects,
            Branch(_) | ShiftBranch(_) => Effects::TERMINATOR,
            Jump | Switch | JumpTable | IndirectJump | Return | Resume | Unreachable => {
                Effects::TERMINATOR | Effects::BARRIER
            }
        }
    }

    /// Whether `inst` belongs to the run of branches that ends a block.
    #[inline]
    pub fn is_terminator(&self, inst: Inst) -> bool {
        self.effects(inst).contains(Effects::TERMINATOR)
    }

    /// Whether `inst` counts towards a function's size: all but debug markers and the parameters.
    #[inline]
    pub fn is_counted(&self, inst: Inst) -> bool {
        !matches!(self.opcode(inst), Opcode::Debug(_) | Opcode::Params)
    }

    /// How many instructions [count](Function::is_counted).
    pub fn size(&self) -> usize {
        self.all_insts().filter(|&inst| self.is_counted(inst)).count()
    }
}

#[inline]
fn phi_predecessor(operand: Operand) -> Block {
    operand.block().expect("every second input of a PHI is a block")
}
