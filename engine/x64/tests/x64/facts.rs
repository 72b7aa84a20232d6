//! The edits that allocation makes, judged by the verifier and the interpreter.

use phizz_ir::{EntityRef, Function, Inst, Opcode, Slot, text};
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};
use phizz_oracle::verifier::Verifier;
use phizz_x64::{facts, key, target};

/// Applies `edit` to the last instruction of `body`, which computes `%r` from `%a` and `%b`, and
/// gives its new name. The slot holds `%b`.
fn edited(body: &str, edit: fn(&mut Function, Inst) -> bool) -> Option<String> {
    let text = format!(
        "target x64
         function @f(%a: i64 class(gpr), %b: i64 class(gpr)) -> i64 ssa banked selected {{
           slot0 = size 8 spill
           store slot0, %b
           {body}
           return %r
         }}"
    );
    let module = text::parse_document(&text, &[target()]).unwrap().module;
    let (before, mut after) = (&module.functions[0], module.functions[0].clone());
    let inst = after.insts_backwards(after.entry()).nth(1).unwrap();
    if !edit(&mut after, inst) {
        assert!(after.same_code(before));
        return None;
    }
    Verifier::default().verify(&module.symbols, &after).unwrap();
    let (image, mut interpreter) = (Image::new(&module.symbols), Interpreter::default());
    for seed in 0..16 {
        let input = Input { seed, ..Input::default() };
        let job = |function| Job { image: &image, function, input: &input };
        let (mut source, mut trace) = (Trace::default(), Trace::default());
        interpreter.run_source(job(before), 100, &mut source, &mut ());
        assert!(source.is_fully_defined());
        interpreter.run_target(job(&after), &source, &mut trace, &mut ()).unwrap();
    }
    let Opcode::Target(op) = after.opcode(inst) else { unreachable!() };
    Some(key(op).to_string())
}

const RESULT: &str = "%r: i64 class(gpr), $flags = ";
const CHOICE: &str =
    "$flags = x64.cmp64rr %a, %b\n%r: i64 class(gpr) = x64.cmovl64rr %a tied(0), %b, $flags";

#[test]
fn commuting_keeps_the_meaning() {
    assert_eq!(edited(CHOICE, facts::commute).unwrap(), "cmovge64rr");
    assert_eq!(edited(&format!("{RESULT}x64.sub64rr %a tied(0), %b"), facts::commute), None);
}

#[test]
fn sums_become_lea() {
    for sum in ["add64rr %a tied(0), %b", "sub64ri %a tied(0), -2147483648", "dec64r %a tied(0)"] {
        let name = edited(&format!("{RESULT}x64.{sum}"), facts::to_three_address);
        assert_eq!(name.unwrap(), "lea64rm");
    }
}

#[test]
fn reloads_fold_where_the_machine_has_the_form() {
    let first = |function: &mut Function, inst| facts::fold_slot(function, inst, 0, Slot::new(0));
    let second = |function: &mut Function, inst| facts::fold_slot(function, inst, 1, Slot::new(0));
    assert_eq!(edited(CHOICE, second).unwrap(), "cmovl64rm");
    assert_eq!(edited(CHOICE, first), None);
    assert_eq!(edited(&format!("{RESULT}x64.imul64rri %b, 7"), first).unwrap(), "imul64rmi");
    assert_eq!(edited(&format!("{RESULT}x64.shl64rr %a tied(0), %b fixed($rcx)"), second), None);
}
