//! The poison that flags and operations give, as `select`s.

use super::Side;
use crate::read::Promises;
use phizz_ir::{Builder, Constant, Function, Inst, IntCond, Op, Opcode, Operand, Position, Type};

const DIFFERS: Op = Op::ICmp(IntCond::Ne);

/// The function of `side`, with poison wherever LLVM has it.
pub fn spell_out(side: Side<'_>) -> Function {
    let mut function = side.function().clone();
    let undef_is_poison = !side.promises().contains(Promises::UNDEF);
    for inst in side.function().all_insts() {
        if undef_is_poison {
            restore_poison(&mut function, inst);
        }
        let promises = side.promises_of(inst);
        if let Opcode::Op(op) = function.opcode(inst)
            && !promises.contains(Promises::OF_ADDRESS)
        {
            let inputs = function.inputs(inst).to_vec();
            poison_if(&mut function, inst, 0, |builder, result| {
                violations(builder, op, promises, &inputs, result)
            });
        }
    }
    function
}

fn restore_poison(function: &mut Function, inst: Inst) {
    for index in 0..function.inputs(inst).len() {
        if let Some(Constant::Undef(ty)) = function.as_constant(function.inputs(inst)[index]) {
            function.inputs_mut(inst)[index].kind = function.constant(Constant::Poison(ty)).kind;
        }
    }
}

/// Makes def `index` of `inst` poison if any of the tests holds that `tests` makes of it.
pub fn poison_if(
    function: &mut Function,
    inst: Inst,
    index: usize,
    tests: impl FnOnce(&mut Builder<'_>, Operand) -> Vec<Operand>,
) {
    let result = function.defs(inst)[index];
    let position: Position = function.after(inst);
    let mut builder = Builder::at(function, position);
    let ty = builder.type_of(result);
    let raw = builder.function.add_vreg(ty).into();
    let tests = tests(&mut builder, raw);
    if let Some(any) = tests.into_iter().reduce(|a, b| builder.op(Op::Or, &[a, b])) {
        let poison = builder.function.constant(Constant::Poison(ty));
        builder.inst(Opcode::Op(Op::Select), &[result], &[any, poison, raw]);
        function.defs_mut(inst)[index] = raw;
    }
}

/// The tests that say when `result = op inputs` is poison.
fn violations(
    builder: &mut Builder<'_>,
    op: Op,
    promises: Promises,
    inputs: &[Operand],
    result: Operand,
) -> Vec<Operand> {
    let mut tests: Vec<Operand> =
        promises.iter().filter_map(|flag| violation(builder, op, flag, inputs, result)).collect();
    if let Op::Shl | Op::LShr | Op::AShr = op {
        let bits = builder.type_of(result).bits().into();
        if builder.function.as_bits(inputs[1]).is_none_or(|amount| amount >= bits) {
            tests.push(builder.op_with(Op::ICmp(IntCond::Uge), inputs[1], bits));
        }
    }
    tests
}

fn violation(
    builder: &mut Builder<'_>,
    op: Op,
    flag: Promises,
    inputs: &[Operand],
    result: Operand,
) -> Option<Operand> {
    const NSW: Promises = Promises::NO_SIGNED_WRAP;
    const NUW: Promises = Promises::NO_UNSIGNED_WRAP;
    let (first, ty) = (inputs[0], builder.type_of(inputs[0]));
    let is_not_undone = |builder: &mut Builder<'_>, undo: Op| {
        let undone = match op {
            Op::Trunc => builder.convert(undo, ty, result),
            _ => builder.op(undo, &[result, inputs[1]]),
        };
        builder.op(DIFFERS, &[undone, first])
    };
    Some(match (op, flag) {
        (Op::Add, NSW) => builder.op(Op::SAddO, inputs),
        (Op::Add, NUW) => builder.op(Op::UAddO, inputs),
        (Op::Sub, NSW) => builder.op(Op::SSubO, inputs),
        (Op::Sub, NUW) => builder.op(Op::USubO, inputs),
        (Op::Mul, NSW) => builder.op(Op::SMulO, inputs),
        (Op::Mul, NUW) => builder.op(Op::UMulO, inputs),
        (Op::Shl, NSW) => is_not_undone(builder, Op::AShr),
        (Op::Shl, NUW) => is_not_undone(builder, Op::LShr),
        (Op::Trunc, NSW) => is_not_undone(builder, Op::SExt),
        (Op::Trunc, NUW) => is_not_undone(builder, Op::ZExt),
        (Op::LShr | Op::AShr, Promises::EXACT) => is_not_undone(builder, Op::Shl),
        (Op::UDiv | Op::SDiv, Promises::EXACT) => is_not_undone(builder, Op::Mul),
        (Op::Or, Promises::DISJOINT) => {
            let shared = builder.op(Op::And, inputs);
            builder.op_with(DIFFERS, shared, 0)
        }
        (Op::ZExt | Op::UIToF, Promises::NOT_NEGATIVE) => {
            builder.op_with(Op::ICmp(IntCond::Slt), first, 0)
        }
        (Op::ICmp(_), Promises::SAME_SIGN) => {
            let mut is_negative = |&input| builder.op_with(Op::ICmp(IntCond::Slt), input, 0);
            let signs = [is_negative(&inputs[0]), is_negative(&inputs[1])];
            builder.op(Op::Xor, &signs)
        }
        (Op::Clz | Op::Ctz | Op::Abs, Promises::NO_EDGE_CASE) => {
            let edge = if op == Op::Abs { Type::width(ty).sign_bit() } else { 0 };
            builder.op_with(Op::ICmp(IntCond::Eq), first, edge)
        }
        _ => return None,
    })
}
