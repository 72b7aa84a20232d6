//! The reducer keeps cases well formed and defined, and makes them small.

use crate::support::{commuter, has_subtraction};
use phizz_harness::generator::Generator;
use phizz_harness::reducer::{Verdict, reduce, reduce_module};
use phizz_harness::*;
use phizz_oracle::interpreter::{Image, Interpreter, Job, Trace};
use phizz_oracle::verifier::Verifier;

#[test]
fn a_miscompile_comes_down_to_its_instruction() {
    for seed in 0..8 {
        let campaign = Campaign { stop_at_first_finding: true, ..Campaign::new(commuter()) };
        let finding = campaign.fuzz(Generated::new(seed, 1000), |_| {}).unwrap().findings.remove(0);
        assert!(finding.case.function.size() <= 3, "{}", finding.print(None));
    }
}

#[test]
fn every_candidate_is_well_formed_and_defined() {
    let (mut generator, mut candidates) = (Generator::default(), 0);
    for number in 0..10 {
        let case = Generated::new(9, 0).case(number, &commuter(), &mut generator);
        reduce(&case, &mut |candidate| {
            let (image, function, mut trace) =
                (Image::new(&candidate.symbols), &candidate.function, Trace::default());
            Verifier::default().verify(&candidate.symbols, function).unwrap();
            for input in &candidate.inputs {
                Interpreter::default().run_source(
                    Job { image: &image, function, input },
                    candidate.fuel,
                    &mut trace,
                    &mut (),
                );
                assert!(trace.is_fully_defined());
            }
            let text = phizz_ir::text::print_function(&candidate.symbols, function);
            assert!(
                !text.contains(" 0xa30100") && !text.contains(" 0xa10001"),
                "an address of the interpreter's:\n{text}"
            );
            candidates += 1;
            let has_phi = function.blocks().any(|block| function.phis(block).next().is_some());
            if has_phi { Verdict::Shows(0) } else { Verdict::Lost }
        });
    }
    assert!(candidates > 100);
}

#[test]
fn compacting_keeps_the_layout_and_the_order_of_blocks() {
    let text = "declare @unused()\nfunction @f(%c: i1) {\nbb0:\n branch_if %c, bb4\nbb9:\nbb4:\n return\n}";
    let compact = crate::support::case(text, &[]).compacted();
    Verifier::default().verify(&compact.symbols, &compact.function).unwrap();
    assert_eq!(
        compact.function.blocks().map(|block| block.as_u32()).collect::<Vec<_>>(),
        [0, 2, 1]
    );
    assert_eq!(compact.symbols.find("unused"), None);
}

#[test]
fn a_module_loses_the_functions_that_the_test_does_not_need() {
    let function = |name, op| {
        format!(
            "function @{name}(%a: i8) -> i8 {{\n %b = mul %a, 3\n %c = {op} %b, %a\n return %c\n}}\n"
        )
    };
    let file = CaseFile::parse(
        &[function("one", "add"), function("two", "sub"), function("three", "xor")].concat(),
    )
    .unwrap();
    let reduced = reduce_module(&file, &mut |file| {
        if file.module.functions.iter().any(has_subtraction) {
            Verdict::Shows(0)
        } else {
            Verdict::Lost
        }
    });
    assert_eq!(reduced.module.functions.len(), 1);
    assert_eq!(reduced.module.function("two").unwrap().size(), 2);
}
