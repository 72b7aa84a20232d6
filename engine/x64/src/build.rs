//! Making instructions whose operands keep the rules of the table.

use crate::registers::{CLOBBERS, NONE};
use crate::table::describe;
use phizz_ir::target::OperandRule;
use phizz_ir::{
    Base, Constant, Effects, Function, Inst, Opcode, Operand, OperandFlags, OperandKind, Position,
    TargetOp, Type,
};
use smallvec::SmallVec;

/// `base + (index << shift) + anchor + offset`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// A register.
    pub base: Option<Operand>,
    /// A register.
    pub index: Option<Operand>,
    /// From 0 to 3.
    pub shift: u8,
    /// A slot, symbol or block. A slot takes the place of the base in the encoding, and a symbol
    /// that of both registers; any other mix costs an instruction more.
    pub anchor: Option<Base>,
    /// Past 32 bits, it costs an instruction more.
    pub offset: i64,
}

impl Address {
    /// How many inputs an address takes.
    pub const INPUTS: usize = 4;

    /// The inputs that stand for it.
    pub fn inputs(self, function: &mut Function) -> [Operand; Self::INPUTS] {
        let none = Operand::new(OperandKind::Physical(NONE, Type::I64));
        let displacement = match self.anchor {
            Some(anchor) => Constant::Address(anchor, self.offset),
            None => Constant::bits(Type::Ptr, self.offset as u128),
        };
        let shift = function.bits(Type::I64, self.shift.into());
        let [base, index] = [self.base, self.index].map(|reg| reg.unwrap_or(none));
        [base, index, shift, function.constant(displacement)]
    }

    /// The address that `inputs` start with. An undefined displacement counts as zero.
    #[inline]
    pub fn read(function: &Function, inputs: &[Operand]) -> Self {
        let register = |operand: Operand| (operand.preg() != Some(NONE)).then_some(operand);
        let (anchor, offset) = match function.as_constant(inputs[3]) {
            Some(Constant::Address(anchor, offset)) => (Some(anchor), offset),
            Some(Constant::Bits(_, bits)) => (None, bits as i64),
            _ => (None, 0),
        };
        let index = register(inputs[1]);
        let shift = index.and_then(|_| function.as_bits(inputs[2])).unwrap_or(0) as u8;
        Self { base: register(inputs[0]), index, shift, anchor, offset }
    }
}

/// The defs or the inputs of an instruction.
pub type Operands = SmallVec<[Operand; 8]>;

/// The defs and inputs of `op`, from its `results` and `values` alone: this adds the flags, ties,
/// fixed registers, early clobbers and clobber set. A block counts as a value.
pub fn operands(op: TargetOp, results: &[Operand], values: &[Operand]) -> (Operands, Operands) {
    let info = describe(op);
    let mut inputs = follow_rules(&info.inputs, values);
    if info.effects.contains(Effects::CALLS) {
        inputs.push(CLOBBERS);
    }
    (follow_rules(&info.defs, results), inputs)
}

/// Inserts `op` with the [`operands`] for `results` and `values`.
pub fn build(
    function: &mut Function,
    position: Position,
    op: TargetOp,
    results: &[Operand],
    values: &[Operand],
) -> Inst {
    let (defs, inputs) = operands(op, results, values);
    function.insert(position, Opcode::Target(op), &defs, &inputs)
}

fn follow_rules(rules: &[OperandRule], given: &[Operand]) -> Operands {
    let mut given = given.iter().copied();
    let mut next = || given.next().expect("each rule but the flags has an operand");
    let follow = |rule: &OperandRule| match *rule {
        OperandRule::Physical(reg, ty) => Operand::new(OperandKind::Physical(reg, ty)),
        OperandRule::Register { ty, constraint, early_clobber, .. } => {
            let mut operand = Operand { constraint, ..next() };
            if operand.preg() == Some(NONE) {
                operand.kind = OperandKind::Physical(NONE, ty);
            }
            operand.flags.set(OperandFlags::EARLY_CLOBBER, early_clobber);
            operand
        }
        _ => next(),
    };
    rules.iter().map(follow).collect()
}
