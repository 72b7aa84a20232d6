//! The instructions that lead from a node to its targets.

use super::Writer;
use super::scope::Value;
use crate::generator::Features;
use crate::generator::skeleton::{Form, Node};
use phizz_ir::{Base, Block, Constant, EntityRef, IntCond, Op, Opcode, Operand, Sense, Type};
use smallvec::{SmallVec, smallvec};

type Inputs = SmallVec<[Operand; 16]>;

impl Writer<'_, '_> {
    pub(super) fn write_branches(&mut self) {
        let data = &self.skeleton[self.node];
        let shifts_data =
            data.form == Form::DataBranch && self.sometimes(Features::TERMINATOR_VALUES, 8);
        let selector = match (data.form, self.state.nodes[self.node.index()].selector) {
            (Form::Jump, _) => return self.write_jump(),
            (Form::DataBranch, _) if shifts_data => return self.write_shift_run(),
            (Form::DataBranch, _) => self.condition(),
            (_, selector) => selector.expect("the code has been read"),
        };
        match data.form {
            Form::Branch | Form::DataBranch => self.write_two_way(Opcode::Branch, selector),
            Form::ShiftBranch => self.write_two_way(Opcode::ShiftBranch, selector),
            Form::BranchRun => self.write_branch_run(selector),
            Form::Switch { scale, base } => self.write_switch(selector, scale, base),
            Form::JumpTable => self.write_table(Opcode::JumpTable, selector, &data.targets),
            Form::IndirectJump => self.write_indirect_jump(selector),
            Form::Throw => self.write_throwing_call(selector, self.target(1)),
            Form::AsmGoto => self.write_asm_goto(selector),
            Form::Jump | Form::Exit | Form::Unreachable => unreachable!("these read no code"),
        }
    }

    fn target(&self, code: usize) -> Block {
        self.layout.block(self.skeleton[self.node].targets[code])
    }

    fn can_fall_into(&self, target: Block) -> bool {
        self.style.has(Features::FALL_THROUGH)
            && self.code.function.next_block(self.layout.block(self.node)) == Some(target)
    }

    fn go_to(&mut self, target: Block) {
        if !self.can_fall_into(target) || self.choices.chance(1, 16) {
            self.code.jump(target);
        }
    }

    /// A block may have its address taken though no indirect jump leads to it.
    fn write_jump(&mut self) {
        let target = self.target(0);
        if self.sometimes(Features::INDIRECT_JUMPS, 1) {
            let function = &mut self.code.function;
            function.set_address_taken(target, true);
            let address =
                function.constant(Constant::Address(Base::Block(function.symbol, target), 0));
            self.code.value(Opcode::Copy, Type::Ptr, &[address]);
        }
        self.go_to(target);
    }

    fn write_two_way(&mut self, opcode: fn(Sense) -> Opcode, tested: Operand) {
        let (zero, one) = (self.target(0), self.target(1));
        let inverts =
            self.can_fall_into(one) || !self.can_fall_into(zero) && self.choices.chance(1, 2);
        let (sense, taken, other) =
            if inverts { (Sense::Unless, zero, one) } else { (Sense::If, one, zero) };
        let rest = self.late.pop();
        let defs = rest.map(|rest| rest.operand);
        self.code.inst(opcode(sense), defs.as_slice(), &[tested, taken.into()]);
        if let Some(rest) = rest {
            self.state.scope.offer(rest);
        }
        self.go_to(other);
    }

    /// Branches on the low bits of integers of any width. A second branch may read what the first
    /// one defines, so no code for it can stand above the first.
    fn write_shift_run(&mut self) {
        let first = self.integer();
        let other = self.choices.chance(1, 2).then(|| self.integer());
        let rest = self.shift_branch_to_taken(first);
        if self.sometimes(Features::BRANCH_RUNS, 8) {
            self.shift_branch_to_taken(other.unwrap_or(rest));
        }
        self.go_to(self.target(0));
    }

    fn shift_branch_to_taken(&mut self, bits: Value) -> Value {
        let sense = self.choices.pick(&[Sense::If, Sense::Unless]);
        let inputs = [bits.operand, self.target(1).into()];
        Value { operand: self.code.value(Opcode::ShiftBranch(sense), bits.ty, &inputs), ..bits }
    }

    fn write_branch_run(&mut self, code: Operand) {
        let count = self.skeleton[self.node].targets.len();
        let last = (0..count).find(|&code| self.can_fall_into(self.target(code))).unwrap_or(0);
        let mut branches = SmallVec::<[_; 4]>::new();
        for index in (0..count).filter(|&index| index != last) {
            let (cond, sense) =
                self.choices.pick(&[(IntCond::Eq, Sense::If), (IntCond::Ne, Sense::Unless)]);
            let condition = self.code.op_with(Op::ICmp(cond), code, index as u128);
            branches.push((sense, condition, self.target(index)));
        }
        for (sense, condition, target) in branches {
            self.code.branch(sense, condition, target);
        }
        self.go_to(self.target(last));
    }

    fn write_switch(&mut self, mut selector: Operand, scale: u64, base: i64) {
        let data = &self.skeleton[self.node];
        let (ty, count) = (data.selector, data.targets.len());
        let case = |code: usize| {
            (code as u128 * u128::from(scale)).wrapping_add(base as u128) & ty.width().mask()
        };
        // Leaving out the first or the last code gives a value just outside the cases.
        let missing = data.idle.is_none().then(|| self.choices.pick(&[0, count - 1]));
        let default = data.idle.or(missing.map(|code| data.targets[code]));
        let default = default.expect("a switch has an idle edge or a missing code");
        if let Some(missing) = missing
            && self.choices.chance(1, 4)
        {
            // This differs from a case in one high bit, which a narrow or signed check misses.
            let bit = self.choices.pick(&[ty.bits(), 33, 9]).min(ty.bits()) - 1;
            let far = case(self.choices.below(count)) ^ 1 << bit;
            if (0..count).all(|code| case(code) != far) {
                let is_missing = self.code.op_with(Op::ICmp(IntCond::Eq), selector, case(missing));
                let far = self.code.bits(ty, far);
                selector = self.code.op(Op::Select, &[is_missing, far, selector]);
            }
        }
        let has_holes = self.choices.chance(3, 4);
        let mut inputs: Inputs = smallvec![selector, self.layout.block(default).into()];
        for (code, &target) in data.targets.iter().enumerate() {
            if Some(code) != missing && !(has_holes && target == default) {
                inputs.extend([self.code.bits(ty, case(code)), self.layout.block(target).into()]);
            }
        }
        self.code.inst(Opcode::Switch, &[], &inputs);
    }

    fn write_table(&mut self, opcode: Opcode, selector: Operand, targets: &[Node]) {
        let mut inputs: Inputs = smallvec![selector];
        inputs.extend(targets.iter().map(|&target| Operand::from(self.layout.block(target))));
        self.code.inst(opcode, &[], &inputs);
    }

    fn write_indirect_jump(&mut self, address: Operand) {
        let targets = self.skeleton.flow.successors(self.node);
        for &target in targets {
            self.code.function.set_address_taken(self.layout.block(target), true);
        }
        self.write_table(Opcode::IndirectJump, address, targets);
    }

    /// Keeps a value live over a call and then along both ways from an early exit. Its next use
    /// lies past the last place at which it can come back into a register for the other way.
    pub(super) fn maybe_straddle_exit(&mut self) {
        let data = &self.skeleton[self.node];
        let (Form::AsmGoto | Form::Throw, &[second, other]) = (data.form, &data.targets[..]) else {
            return;
        };
        if self.skeleton[second].bare || !self.skeleton.flow.is_reachable(self.node) {
            return;
        }
        let scope = match self.skeleton.flow.dominator(other) {
            dominator if dominator == self.node => self.state.scope.mark(),
            dominator => self.state.nodes[dominator.index()].mark,
        };
        let rate = if data.form == Form::AsmGoto { 3 } else { 1 };
        if self.choices.chance(rate, 4) {
            let value = self.state.scope.integer_within(scope, self.choices);
            for node in [second, other] {
                self.state.nodes[node.index()].straddling = value;
            }
            if self.sometimes(Features::CALLS, 14) {
                let passed = self.value_of(self.style.main);
                self.pass_to_call(passed);
            }
        }
    }

    pub(super) fn read_straddling_value(&mut self) {
        if let Some(value) = self.state.nodes[self.node.index()].straddling {
            let other = self.operand(value.ty);
            self.define_op(Op::Xor, &[value.operand, other]);
        }
    }

    fn write_asm_goto(&mut self, tested: Operand) {
        let outputs = std::mem::take(&mut self.late);
        let mut inputs: Inputs = smallvec![tested, self.code.bits(self.style.word, 1)];
        inputs.extend(outputs.iter().map(|output| self.operand(output.ty)));
        inputs.push(self.target(1).into());
        let idle = self.skeleton[self.node].idle;
        inputs.extend(idle.map(|never| Operand::from(self.layout.block(never))));
        let defs: Inputs = outputs.iter().map(|output| output.operand).collect();
        self.code.inst(Opcode::AsmGoto, &defs, &inputs);
        outputs.into_iter().for_each(|output| self.state.scope.owe(output));
    }
}
