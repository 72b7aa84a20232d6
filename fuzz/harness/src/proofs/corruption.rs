//! Small changes that a faulty pass might make, to code at any stage. Many change nothing that can
//! be seen, and those are the ones that put a proof to the test.

use crate::generator::Choices;
use phizz_ir::{Constant, Function, Inst, Op, Opcode, Operand, OperandFlags, Position, Type};

/// Makes one change, after which the function may be malformed.
pub(super) fn corrupt(function: &mut Function, choices: &mut Choices<'_>) -> Option<()> {
    let insts: Vec<Inst> = function.all_insts().filter(|&inst| function.is_counted(inst)).collect();
    let at = choices.below(insts.len().max(1));
    let inst = *insts.get(at)?;
    let nearby = &insts[at.saturating_sub(8)..(at + 4).min(insts.len())];
    match choices.below(10) {
        0 => function.remove_inst(inst),
        1 | 2 => {
            let other = Some(choices.pick(nearby)).filter(|&other| other != inst)?;
            function.move_inst(inst, Position::Before(other));
        }
        3 => _ = function.insert_clone(Position::Before(choices.pick(nearby)), inst),
        4 => function.set_opcode(inst, similar_opcode(function, inst, choices)?),
        5 => {
            let inputs = function.inputs_mut(inst);
            let count = Some(inputs.len()).filter(|&count| count > 1)?;
            inputs.swap(choices.below(count), choices.below(count));
        }
        _ => change_operand(function, inst, nearby, choices)?,
    }
    for &inst in &insts {
        if function.has_inst(inst) {
            function
                .operands_mut(inst)
                .iter_mut()
                .for_each(|it| it.flags -= OperandFlags::LIVENESS);
        }
    }
    function.update_edges();
    Some(())
}

fn similar_opcode(function: &Function, inst: Inst, choices: &mut Choices<'_>) -> Option<Opcode> {
    let similar: Vec<Opcode> = match function.opcode(inst) {
        Opcode::Op(op) => {
            Op::all().filter(|other| other.typing() == op.typing()).map(Opcode::Op).collect()
        }
        Opcode::Branch(sense) => vec![Opcode::Branch(sense.inverted())],
        Opcode::ShiftBranch(sense) => vec![Opcode::ShiftBranch(sense.inverted())],
        Opcode::Freeze => vec![Opcode::Copy],
        Opcode::Copy => vec![Opcode::Freeze],
        Opcode::Target(op) => {
            let all = &function.machine().instructions;
            let fitting =
                all.iter().filter(|(_, it)| it.defs == all[op].defs && it.inputs == all[op].inputs);
            fitting.map(|(other, _)| Opcode::Target(other)).collect()
        }
        _ => return None,
    };
    Some(choices.pick(&similar))
}

fn change_operand(
    function: &mut Function,
    inst: Inst,
    nearby: &[Inst],
    choices: &mut Choices<'_>,
) -> Option<()> {
    let index = choices.below(function.operands(inst).len().max(1));
    let old = *function.operands(inst).get(index)?;
    let new = match (function.type_of(old), function.as_constant(old), choices.below(8)) {
        (None, ..) => choices.pick(&function.blocks().collect::<Vec<_>>()).into(),
        (Some(ty), _, 0) => function.constant(Constant::Undef(ty)),
        (Some(ty), _, 1) => function.constant(Constant::Poison(ty)),
        (_, Some(Constant::Bits(ty, bits)), 2..6) => function.bits(ty, near(ty, bits, choices)),
        (_, Some(Constant::Address(base, offset)), 2..5) => function.constant(Constant::Address(
            base,
            offset.wrapping_add(choices.pick(&[-8, -1, 1, 4, 8])),
        )),
        (ty, ..) => {
            let operands = nearby.iter().flat_map(|&inst| function.operands(inst)).copied();
            let fitting: Vec<Operand> = operands.filter(|&it| function.type_of(it) == ty).collect();
            choices.pick(&fitting)
        }
    };
    function.operands_mut(inst)[index] = Operand { kind: new.kind, part: new.part, ..old };
    Some(())
}

fn near(ty: Type, bits: u128, choices: &mut Choices<'_>) -> u128 {
    let flipped = bits ^ 1 << choices.below(ty.bits() as usize);
    choices.pick(&[bits.wrapping_add(1), bits.wrapping_sub(1), flipped, 0])
}
