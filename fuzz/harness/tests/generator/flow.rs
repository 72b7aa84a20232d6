//! A wrong value shows: it flows into something that a run compares.

use crate::for_each_case;
use phizz_harness::generator::{Choices, Generated, Settings};
use phizz_ir::{Function, Inst, Opcode};
use phizz_oracle::interpreter::{Image, Interpreter, Job, Trace};

fn is_noticed(case: &Generated, broken: &Function, interpreter: &mut Interpreter) -> bool {
    let image = Image::new(&case.module.symbols);
    let (mut source, mut target) = (Trace::default(), Trace::default());
    case.inputs.iter().any(|input| {
        let job = |function| Job { image: &image, function, input };
        interpreter.run_source(job(&case.module.functions[0]), u64::MAX, &mut source, &mut ());
        interpreter.run_target(job(broken), &source, &mut target, &mut ()).is_err()
    })
}

/// In how many cases of a hundred it shows when one instruction that `fits` gets a wrong input.
fn percent_noticed(fits: fn(Opcode) -> bool) -> usize {
    let (mut interpreter, mut choices) = (Interpreter::default(), Choices::seeded(0, 0));
    let (mut tried, mut noticed) = (0, 0);
    for_each_case(8, 3000, Settings::default(), |case| {
        let mut broken = case.module.functions[0].clone();
        let victims: Vec<Inst> = broken.all_insts().filter(|&at| fits(broken.opcode(at))).collect();
        if victims.is_empty() {
            return;
        }
        let victim = choices.pick(&victims);
        let inputs = broken.inputs(victim);
        let values: Vec<usize> = (0..inputs.len()).filter(|&at| inputs[at].is_value()).collect();
        let index = choices.pick(&values);
        let ty = broken.type_of(inputs[index]).expect("it is a value");
        broken.inputs_mut(victim)[index] = broken.bits(ty, choices.word().into());
        tried += 1;
        noticed += usize::from(is_noticed(case, &broken, &mut interpreter));
    });
    println!("{noticed} of {tried}");
    100 * noticed / tried
}

/// Some entries are dead, unreachable or undefined on purpose, and a one-bit guess may be right.
#[test]
fn a_wrong_value_on_one_edge_of_a_phi_mostly_shows() {
    assert!(percent_noticed(|opcode| opcode == Opcode::Phi) >= 60);
}

#[test]
fn a_wrong_input_of_an_operation_mostly_shows() {
    assert!(percent_noticed(|opcode| matches!(opcode, Opcode::Op(_))) >= 70);
}
