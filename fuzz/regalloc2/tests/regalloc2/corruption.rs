//! Each test spoils a right allocation in one way.

use phizz_harness::{Kind, Rejection, Tester};
use phizz_regalloc2::{Allocator, Program, Regalloc2};
use regalloc2::{
    Allocation, Edit, Function, Inst, Operand, OperandConstraint, OperandKind, OperandPos, Output,
    PReg, ProgPoint, RegClass, SpillSlot,
};

/// The kind of finding, and its broken rule, when `$spoil` changes the output.
macro_rules! verdict {
    ($spoil:expr) => {
        first_finding(|program, environment, options| {
            let spoil: fn(&Program, &mut Output) = $spoil;
            let mut output = regalloc2::run(program, environment, options)?;
            spoil(program, &mut output);
            Ok(output)
        })
    };
}

fn first_finding(allocator: Allocator) -> (Kind, String) {
    let mut tester =
        Tester::new(Regalloc2 { allocator }).passes(["ion"]).option("regs", "4").size(40);
    tester.campaign.reduce = false;
    match tester.run(3000) {
        Err(Rejection::Finding(finding)) => {
            let identity = finding.failure.identity;
            (identity.kind, identity.cause.unwrap_or_default().into_owned())
        }
        other => panic!("{other:?}"),
    }
}

/// Calls `change` with the operands of each instruction, and with their places.
fn each_inst(program: &Program, output: &mut Output, change: fn(&[Operand], &mut [Allocation])) {
    for index in 0..program.num_insts() {
        let operands = program.inst_operands(Inst::new(index));
        let start = output.inst_alloc_offsets[index] as usize;
        change(operands, &mut output.allocs[start..start + operands.len()]);
    }
}

fn int(number: usize) -> Allocation {
    Allocation::reg(PReg::new(number, RegClass::Int))
}

#[test]
fn a_lost_move() {
    assert_eq!(verdict!(|_, output| _ = output.edits.pop()).0, Kind::Miscompile);
}

#[test]
fn moves_in_the_wrong_order() {
    let (kind, _) = verdict!(|_, output| {
        output.edits.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::reverse);
    });
    assert_eq!(kind, Kind::Miscompile);
}

#[test]
fn a_live_register_overwritten_from_a_place_that_was_never_written() {
    let (kind, _) = verdict!(|program, output| {
        let from = Allocation::stack(SpillSlot::new(output.num_spillslots));
        let point = ProgPoint::before(Inst::new(program.num_insts() - 1));
        output.num_spillslots += 1;
        output.edits.push((point, Edit::Move { from, to: int(0) }));
    });
    assert_eq!(kind, Kind::Miscompile);
}

#[test]
fn an_integer_in_a_float_register() {
    let found = verdict!(|_, output| {
        let floats = output.allocs.iter_mut().filter(|place| **place == int(1));
        floats.for_each(|place| *place = Allocation::reg(PReg::new(1, RegClass::Float)));
    });
    assert_eq!(found, (Kind::Verifier, "register-class".to_owned()));
}

#[test]
fn a_reused_input_in_another_register() {
    let found = verdict!(|program, output| each_inst(program, output, |operands, places| {
        if let [def, _] = operands
            && def.constraint() == OperandConstraint::Reuse(1)
            && def.class() == RegClass::Int
        {
            places[0] = if places[1] == int(0) { int(1) } else { int(0) };
        }
    }));
    assert_eq!(found, (Kind::Verifier, "tied".to_owned()));
}

#[test]
fn an_early_def_in_the_register_of_a_use() {
    let found = verdict!(|program, output| each_inst(program, output, |operands, places| {
        if let [def, input, ..] = operands
            && (def.kind(), def.pos()) == (OperandKind::Def, OperandPos::Early)
            && (def.constraint(), def.class()) == (OperandConstraint::Reg, input.class())
            && input.kind() == OperandKind::Use
        {
            places[0] = places[1];
        }
    }));
    assert_eq!(found, (Kind::Verifier, "early-clobber".to_owned()));
}
