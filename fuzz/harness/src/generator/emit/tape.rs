//! Reads codes from the tape, and turns each into the value that a branch tests.

use super::Writer;
use super::scope::Value;
use crate::generator::Features;
use crate::generator::skeleton::{Form, Node};
use phizz_ir::{
    Access, Base, Constant, EntityRef, Initializer, IntCond, Op, Operand, Relocation, Type,
};

impl Writer<'_, '_> {
    /// Makes the registers that the instruction which leaves the node will define.
    pub(super) fn reserve_late_values(&mut self) {
        self.late.clear();
        let form = self.skeleton[self.node].form;
        let is_last = self.skeleton[self.skeleton.last_half(self.node)].bare;
        let count = match form {
            Form::ShiftBranch => 1,
            Form::AsmGoto if is_last => self.choices.pick(&[0, 0, 0, 1]),
            Form::AsmGoto => self.choices.pick(&[0, 1, 1, 2]),
            _ => 0,
        };
        for _ in 0..count {
            let ty = if form == Form::AsmGoto { self.style.main } else { self.style.word };
            let operand = self.code.function.add_vreg(ty).into();
            self.late.push(Value { operand, ty, exact: true });
        }
    }

    /// Reads the codes of the successors that are hoisted into the current node, and then its own.
    pub(super) fn read_tape(&mut self) {
        let (skeleton, node) = (self.skeleton, self.node);
        for successor in skeleton.hoisted_into(node) {
            let selector = self.read_selector(successor);
            self.pass_selector(successor, selector);
        }
        if skeleton[node].code_bits() > 0 && !skeleton[node].hoisted {
            self.state.nodes[node.index()].selector = Some(self.read_selector(node));
        }
    }

    fn read_selector(&mut self, node: Node) -> Operand {
        let data = &self.skeleton[node];
        let word = self.state.scope.word(data.word);
        if data.form == Form::ShiftBranch {
            self.state.scope.set_word(data.word, self.late[0].operand);
            return word;
        }
        let rest = self.code.op_with(Op::LShr, word, data.code_bits().into());
        self.state.scope.set_word(data.word, rest);
        let mask = data.targets.len() as u128 - 1;
        match data.form {
            Form::Branch => self.test_low_bit(word),
            Form::AsmGoto => word,
            Form::IndirectJump => self.look_up_block(node, word),
            Form::Switch { scale, base } => {
                let mut selector = self.masked(word, mask, data.selector);
                if scale != 1 {
                    selector = self.code.op_with(Op::Mul, selector, scale.into());
                }
                if base != 0 {
                    selector = self.code.op_with(Op::Add, selector, base as u128);
                }
                selector
            }
            _ => self.masked(word, mask, data.selector),
        }
    }

    /// The low bit of `word`, in one of the ways that end in a different comparison.
    fn test_low_bit(&mut self, word: Operand) -> Operand {
        use IntCond::*;
        let ty = self.style.word;
        match self.choices.below(8) {
            0..=2 => self.code.convert(Op::Trunc, Type::I1, word),
            3 => {
                let flipped = self.code.op_with(Op::Xor, word, 1);
                let is_clear = self.code.convert(Op::Trunc, Type::I1, flipped);
                self.code.op_with(Op::Xor, is_clear, 1)
            }
            4 => {
                let top = self.code.op_with(Op::Shl, word, (ty.bits() - 1).into());
                self.code.op_with(Op::ICmp(Slt), top, 0)
            }
            5 => {
                let bit = self.code.op_with(Op::And, word, 1);
                let (cond, bound) = self.choices.pick(&[(Ult, 0), (Ule, 1), (Slt, 0), (Sle, 1)]);
                let bound = self.code.bits(ty, bound);
                self.code.op(Op::ICmp(cond), &[bound, bit])
            }
            _ => {
                let bit = self.code.op_with(Op::And, word, 1);
                let tests = [(Ne, 0), (Ne, 0), (Eq, 1), (Ugt, 0), (Uge, 1), (Sgt, 0), (Sge, 1)];
                let (cond, bound) = self.choices.pick(&tests);
                self.code.op_with(Op::ICmp(cond), bit, bound)
            }
        }
    }

    /// The address of the block that the code in `word` sends `node` to.
    fn look_up_block(&mut self, node: Node, word: Operand) -> Operand {
        let (targets, layout) = (&self.skeleton[node].targets, self.layout);
        let owner = self.code.function.symbol;
        let base = |target: Node| Base::Block(owner, layout.block(target));
        let mask = targets.len() as u128 - 1;
        if self.sometimes(Features::MEMORY, if targets.len() > 2 { 16 } else { 4 }) {
            let entry = |(index, &target): (u64, _)| Relocation {
                offset: 8 * index,
                width: Type::Ptr.width(),
                target: base(target),
                addend: 0,
                relative_to: None,
            };
            let relocations = (0..).zip(targets).map(entry).collect();
            let contents = Initializer { bytes: Vec::new(), relocations };
            let table = self.declare_table(8 * targets.len() as u64, contents);
            let index = self.masked(word, mask, Type::I64);
            let offset = self.code.op_with(Op::Shl, index, 3);
            let address = self.code.op(Op::PtrAdd, &[table, offset]);
            return self.code.load(Access::natural(Type::Ptr), Type::Ptr, address);
        }
        let code = self.code.op_with(Op::And, word, mask);
        let mut address = self.code.function.constant(Constant::Address(base(targets[0]), 0));
        for (index, &target) in (0..).zip(targets).skip(1) {
            let other = self.code.function.constant(Constant::Address(base(target), 0));
            let is_chosen = self.code.op_with(Op::ICmp(IntCond::Eq), code, index);
            address = self.code.op(Op::Select, &[is_chosen, other, address]);
        }
        address
    }
}
