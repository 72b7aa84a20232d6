//! Small cases, and passes with known mistakes.

use phizz_harness::{Case, CaseFile, Plan, UserPass};
use phizz_ir::{Function, Op, Opcode};
use std::sync::Arc;

pub const SUBTRACTION: &str = "
!input 7 3
function @f(%a: i32, %b: i32) -> i32 {
  %difference = sub %a, %b
  return %difference
}";

pub fn case(text: &str, passes: &[&'static str]) -> Case {
    let CaseFile { mut module, inputs, .. } = CaseFile::parse(text).unwrap();
    Case {
        function: module.functions.remove(0),
        symbols: Arc::new(module.symbols),
        plan: Plan::new(passes.iter().copied()),
        inputs: inputs.into_iter().map(|(input, _)| input).collect(),
        fuel: Case::AMPLE_FUEL,
    }
}

pub fn has_subtraction(function: &Function) -> bool {
    function.all_insts().any(|inst| function.opcode(inst) == Opcode::Op(Op::Sub))
}

pub fn commute_subtractions(function: &mut Function) {
    for inst in function.all_insts().collect::<Vec<_>>() {
        if function.opcode(inst) == Opcode::Op(Op::Sub) {
            function.inputs_mut(inst).swap(0, 1);
        }
    }
}

pub fn commuter() -> UserPass {
    UserPass::new("commute", commute_subtractions)
}
