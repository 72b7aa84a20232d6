//! Jumps, jump tables and asm goto.

use super::assembler::{Label, Mem};
use super::opcodes::{Alu, BREAKPOINT, INDIRECT, JUMP, LEA};
use super::staging::RedZone;
use super::{Count, Emitter, Flags, label_of};
use crate::Fault;
use crate::parallel_copy::Step;
use phizz_ir::{Operand, Type};
use phizz_x64::Cond;
use phizz_x64::Size::{S64, S128};
use phizz_x64::code::{Code, TABLE_ENTRY_BYTES};
use phizz_x64::registers::{SCRATCH, VECTOR_SCRATCH};
use smallvec::SmallVec;

pub(super) fn label_in(target: Operand) -> Label {
    label_of(target.block().expect("a branch names a block"))
}

impl Emitter<'_> {
    pub(super) fn jump(&mut self, target: Operand) {
        if target.block() != self.function.next_block(self.function.block_of(self.inst)) {
            self.asm.jump(None, label_in(target));
        }
    }

    pub(super) fn indirect_jump(&mut self, address: Operand) {
        let address = self.in_general_register(address);
        self.asm.unary(INDIRECT, JUMP, address);
    }

    /// The entries are relative to the table, and as wide as a register so that one is enough.
    pub(super) fn jump_table(&mut self, index: Operand) {
        if self.type_of(index) != Type::I64 {
            self.refuse("an index that is not an `i64`");
        }
        self.count(Count::JumpTable);
        let (table, index) = (self.asm.label(), self.general_register(index));
        self.tables.push((table, self.inst));
        self.asm.op(LEA, SCRATCH, Mem::Label(table));
        self.asm.op(Alu::Add.head(S64), SCRATCH, Mem::indexed(SCRATCH, index, 3, 0));
        self.asm.unary(INDIRECT, JUMP, SCRATCH);
    }

    pub(super) fn reserve_tables(&mut self) {
        for &(table, inst) in self.tables.iter() {
            self.asm.bind(table);
            self.function
                .targets(inst)
                .for_each(|_| self.asm.raw(&[BREAKPOINT; TABLE_ENTRY_BYTES as usize]));
        }
    }

    pub(super) fn fill_tables(&self, code: &mut Code) {
        code.tables.clear();
        for &(table, inst) in self.tables.iter() {
            let start = self.asm.offset_of(table);
            code.tables.push(start);
            let entries = code.bytes[start as usize..].as_chunks_mut().0;
            for (entry, target) in entries.iter_mut().zip(self.function.targets(inst)) {
                *entry = (i64::from(code.blocks[target]) - i64::from(start)).to_le_bytes();
            }
        }
    }

    /// The test comes before the moves, which may overwrite its input.
    pub(super) fn asm_goto(&mut self, outputs: &[Operand], inputs: &[Operand]) {
        self.count(Count::AsmGoto);
        let (values, labels) = inputs[2..].split_at(outputs.len());
        if Fault::EmitTestsAfterMoves.is_on() {
            self.move_in_parallel(outputs, values);
        }
        self.test_bits(inputs[0], self.function.as_bits(inputs[1]).expect("the mask is a number"));
        self.flags = Flags::Needed;
        if !Fault::EmitTestsAfterMoves.is_on() {
            self.move_in_parallel(outputs, values);
        }
        self.flags = Flags::Dead;
        self.asm.jump(Some(Cond::Ne), label_in(labels[0]));
    }

    fn test_bits(&mut self, value: Operand, mask: u128) {
        let staged = RedZone::First.mem();
        self.store_value(value, |_| staged);
        self.load_number(SCRATCH, mask as u64);
        self.asm.op(Alu::And.head(S64), SCRATCH, staged);
        if mask >> 64 != 0 {
            self.store(staged, SCRATCH, S64);
            self.load_number(SCRATCH, (mask >> 64) as u64);
            self.asm.op(Alu::And.head(S64), SCRATCH, staged.plus(8));
            self.asm.op(Alu::Or.head(S64), SCRATCH, staged);
        }
    }

    fn move_in_parallel(&mut self, outputs: &[Operand], values: &[Operand]) {
        for (&output, &value) in
            outputs.iter().zip(values).filter(|(_, value)| value.preg().is_some())
        {
            let (to, from) = (self.register(output), self.register(value));
            self.copies.add(to, from);
        }
        let mut steps = SmallVec::<[_; 4]>::new();
        self.copies.resolve(|step| steps.push(step));
        for step in steps {
            match step {
                Step::Copy { to, from } => self.move_register(to, from, S128),
                Step::Save(from) => self.move_register(VECTOR_SCRATCH, from, S128),
                Step::Restore(to) => self.move_register(to, VECTOR_SCRATCH, S128),
            }
        }
        for (&output, &value) in
            outputs.iter().zip(values).filter(|(_, value)| value.preg().is_none())
        {
            self.move_instruction(output, value);
        }
    }
}
