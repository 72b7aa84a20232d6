//! Random damage never makes the verifier panic, and what it accepts can be run.

use crate::definitions::seeded;
use crate::parse;
use crate::rules::VALID;
use phizz_ir::{
    Block, Class, ClobberSet, Const, Constraint, EntityRef, Function, Home, OpaqueRef, Opcode,
    Operand, OperandFlags, OperandKind, PReg, PadRef, Part, Properties, SigRef, TargetOp, Type,
    VReg, Width,
};
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};
use phizz_oracle::verifier::Verifier;
use proptest::collection::vec;
use proptest::prelude::*;

fn damage_operand(operand: &mut Operand, how: usize, n: usize) {
    match how % 10 {
        0 => operand.kind = OperandKind::Virtual(VReg::new(n % 16)),
        1 => operand.kind = OperandKind::Physical(PReg::new(n % 34), Type::int(1 << (n % 8))),
        2 => operand.kind = OperandKind::Const(Const::new(n % 16)),
        3 => operand.kind = OperandKind::Block(Block::new(n % 10)),
        4 => operand.kind = OperandKind::Clobbers(ClobberSet::new(n % 2)),
        5 => operand.flags = OperandFlags::from_bits_retain(1 << (n % 6)),
        6 => {
            operand.part = Some(Part { offset: (n % 5 * 60) as u8, width: Width::of(1 << (n % 8)) })
        }
        7 => operand.constraint = Constraint::Tied((n % 3) as u8),
        8 => operand.constraint = Constraint::Fixed(PReg::new(n % 34)),
        _ => *operand = Operand::new(operand.kind),
    }
}

fn damage(f: &mut Function, [how, a, b, n]: [usize; 4]) {
    let insts: Vec<_> = f.all_insts().collect();
    let Some([inst, other]) = (!insts.is_empty()).then(|| [a, b].map(|at| insts[at % insts.len()]))
    else {
        return;
    };
    let (block, operand_count) = (f.block_of(inst), f.operands(inst).len());
    let by_handle = [
        Opcode::Call(SigRef::new(n % 3)),
        Opcode::Opaque(OpaqueRef::new(n % 3)),
        Opcode::LandingPad(PadRef::new(n % 3)),
        Opcode::Target(TargetOp::new(n % 19)),
    ];
    match how % 32 {
        0 => f.set_opcode(inst, f.opcode(other)),
        1 => f.set_opcode(inst, by_handle[b % by_handle.len()]),
        2 => f.remove_inst(inst),
        3 => f.move_inst(inst, f.after(other)),
        4 => drop(f.insert_clone(f.after(other), inst)),
        5 => f.truncate_inputs(inst, n % 4),
        6 => f.push_input(inst, f.operands(other).last().copied().unwrap_or(block.into())),
        7 => f.append_block(block),
        8 => f.remove_block(block),
        9 => f.properties = Properties::from_bits_retain(n as u8),
        10 => f.target = None,
        11 => f.add_live_in(block, PReg::new(n % 34)),
        12 if a < f.vregs().len() => f.set_home(VReg::new(a), Home::Class(Class::new(n % 6))),
        13 if a < f.vregs().len() => {
            f.set_vreg_type(VReg::new(a), [Type::Ptr, Type::F32, Type::I1][n % 3])
        }
        _ if operand_count > 0 => {
            damage_operand(&mut f.operands_mut(inst)[b % operand_count], how / 32, n)
        }
        _ => {}
    }
}

#[test]
fn whatever_is_accepted_can_be_run() {
    let module = parse(VALID);
    let (image, input) = (Image::new(&module.symbols), Input::default());
    proptest!(seeded(20_000), |(index in 0..module.functions.len(), edits in vec([0..320usize, 0..40, 0..40, 0..999], 1..4))| {
        let mut function = module.functions[index].clone();
        edits.into_iter().for_each(|edit| damage(&mut function, edit));
        if Verifier::default().verify(&module.symbols, &function).is_ok() {
            let job = Job { image: &image, function: &function, input: &input };
            Interpreter::default().run_source(job, 100, &mut Trace::default(), &mut ());
        }
    });
}
