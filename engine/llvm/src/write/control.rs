//! Branches, and how a block goes on after an instruction that may leave it.

use super::body::{Body, Edge};
use super::value::{Label, Value, list};
use phizz_ir::{Block, Inst, Opcode, Operand, Sense, Type};
use smallvec::SmallVec;
use std::fmt::Display;

impl<'a> Body<'a> {
    /// Records an edge from the current piece, and gives the label that it leads to.
    pub fn edge(&mut self, to: Block) -> Label<'a> {
        self.buffers.edges.push(Edge { to, from: self.label.block, piece: self.label.piece });
        Label::of(self.function, to)
    }

    /// Writes the last instruction of the block.
    pub fn close(&mut self, text: impl Display) {
        self.line(text);
        self.is_closed = true;
    }

    /// Where control goes if `exit` is not taken. That is the next block itself when nothing is
    /// left to do here and `may_skip` agrees, so that no block is added to the graph.
    pub fn onward(&mut self, exit: Inst, may_skip: impl Fn(Block) -> bool) -> Label<'a> {
        let function = self.function;
        let mut rest =
            std::iter::successors(function.next_inst(exit), |&it| function.next_inst(it));
        let next = match rest.find(|&inst| !function.opcode(inst).is_debug()) {
            None => function.next_block(self.label.block),
            Some(inst) if function.opcode(inst) == Opcode::Jump => function.targets(inst).next(),
            Some(_) => None,
        };
        match next.filter(|&next| may_skip(next)) {
            Some(next) => self.edge(next),
            None => self.label.with_piece(self.label.piece + 1),
        }
    }

    /// Writes an instruction that may leave the block, and goes on at what [`Body::onward`] gave.
    pub fn exit(&mut self, text: impl Display, onward: Label<'a>) {
        self.close(text);
        if onward.piece > 0 {
            (self.label, self.is_closed) = (onward, false);
            put!(&mut self.buffers.code, "{onward}:\n");
        }
    }

    pub fn jump(&mut self, target: Block) {
        let label = self.edge(target);
        self.close(format_args!("br label %{label}"));
    }

    pub fn branch(&mut self, inst: Inst, sense: Sense) {
        let (defs, inputs) = self.function.defs_and_inputs(inst);
        let bits = self.read(inputs[0]);
        let condition = self.resize("zext", bits, Type::I1);
        match *defs {
            [] => {}
            [rest] if bits.bits() == 1 => self.copy(rest, self.number(Type::I1, 0)),
            [rest, ..] => self.define(rest, format_args!("lshr {bits:#}, 1")),
        }
        let taken = self.edge(target(inputs[1]));
        let onward = self.onward(inst, |_| true);
        let (yes, no) = if sense == Sense::If { (taken, onward) } else { (onward, taken) };
        self.exit(format_args!("br {condition:#}, label %{yes}, label %{no}"), onward);
    }

    pub fn switch(&mut self, inputs: &[Operand]) {
        let (selector, default) = (self.read(inputs[0]), self.edge(target(inputs[1])));
        self.line(format_args!("switch {selector:#}, label %{default} ["));
        for &[case, to] in inputs[2..].as_chunks().0 {
            self.case(self.phi_input(case), target(to));
        }
        self.close("]");
    }

    /// An unreachable default spares the range check, as in the IR.
    pub fn jump_table(&mut self, inst: Inst) {
        let function = self.function;
        let index = self.read(function.inputs(inst)[0]);
        // A target that no index reaches is still a successor, and its PHIs count on the edge.
        let is_narrow = function.targets(inst).count() as u128 - 1 > index.ty.ty.width().mask();
        let index = if is_narrow { self.resize("zext", index, Type::I32) } else { index };
        self.needs_never = true;
        self.line(format_args!("switch {index:#}, label %never ["));
        self.numbered_cases(inst, index.ty.ty);
        self.close("]");
    }

    /// Writes a case for each target of `inst`, counting from zero.
    pub fn numbered_cases(&mut self, inst: Inst, ty: Type) {
        for (number, to) in (0..).zip(self.function.targets(inst)) {
            self.case(self.number(ty, number), to);
        }
    }

    fn case(&mut self, number: Value<'a>, to: Block) {
        let label = self.edge(to);
        self.line(format_args!("  {number:#}, label %{label}"));
    }

    pub fn indirect_jump(&mut self, inst: Inst) {
        let function = self.function;
        let address = self.read(function.inputs(inst)[0]);
        let labels: SmallVec<[_; 8]> = function.targets(inst).map(|to| self.edge(to)).collect();
        self.close(format_args!("indirectbr {address:#}, [{}]", label_list(&labels)));
    }
}

pub fn label_list(labels: &[Label<'_>]) -> impl Display {
    list(labels.iter().map(|label| std::fmt::from_fn(move |f| write!(f, "label %{label}"))))
}

fn target(operand: Operand) -> Block {
    operand.block().expect("the operand is a block")
}
