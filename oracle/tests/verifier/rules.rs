//! Every rule has a function that breaks it, and functions that keep them all are accepted.

use crate::{allocations, claims, edits, parse};
use phizz_ir::Function;
use phizz_ir::target::toy;
use phizz_ir::text::{Places, parse_document};
use phizz_oracle::verifier::{Place, Rule, Verifier, Violation, verify_symbols};
use strum::IntoEnumIterator;

const BROKEN: &str = include_str!("broken.pz");
pub const VALID: &str = include_str!("valid.pz");

/// Each violation in `broken.pz`, with the comment on the line that it points at.
fn broken_in_text() -> Vec<(Violation, &'static str)> {
    let document = parse_document(BROKEN, &[toy()]).unwrap();
    let (module, mut verifier) = (&document.module, Verifier::default());
    let judge = |(function, places): (&Function, &Places)| {
        let name = module.symbols.name(function.symbol);
        let violation = verifier.verify(&module.symbols, function).expect_err(name);
        let span = match violation.place {
            Place::Function => places.function(),
            Place::Block(block) => places.block(block),
            Place::Inst(inst) => places.inst(inst),
        };
        let line = BROKEN[span.start..].lines().next().unwrap();
        (violation, line.split_once(" ; ").map_or(line, |(_, comment)| comment))
    };
    module.functions.iter().zip(&document.places).map(judge).collect()
}

#[test]
fn each_rule_is_broken_by_some_case() {
    let cases =
        [broken_in_text(), edits::broken(), claims::broken(), allocations::broken()].concat();
    let wrong: Vec<_> =
        (cases.iter().map(|(violation, expected)| (violation.to_string(), expected)))
            .filter(|(found, expected)| found != *expected)
            .collect();
    assert!(wrong.is_empty(), "found, and expected: {wrong:#?}");
    for rule in Rule::iter() {
        assert!(cases.iter().any(|(violation, _)| violation.rule == rule), "no case breaks {rule}");
    }
}

#[test]
fn valid_functions_are_accepted() {
    let (module, mut verifier) = (parse(VALID), Verifier::default());
    assert_eq!(verify_symbols(&module), Ok(()));
    for function in &module.functions {
        assert_eq!(verifier.verify(&module.symbols, function), Ok(()));
    }
}

#[test]
fn a_rejected_function_leaves_nothing_behind() {
    let (broken, valid, mut verifier) = (parse(BROKEN), parse(VALID), Verifier::default());
    for bad in &broken.functions {
        for good in &valid.functions {
            assert!(verifier.verify(&broken.symbols, bad).is_err());
            assert_eq!(verifier.verify(&valid.symbols, good), Ok(()));
        }
    }
}

#[test]
fn the_manual_lists_every_rule() {
    let row = |rule: Rule| format!("| `{rule}` | {} |\n", rule.description());
    let table: String = Rule::iter().map(row).collect();
    let manual = include_str!("../../../docs/verifier.md").replace('\r', "");
    assert!(manual.contains(&table), "docs/verifier.md should hold:\n{table}");
    assert_eq!(manual.matches("\n| `").count(), Rule::iter().len());
}

#[test]
fn names_read_back() {
    for rule in Rule::iter() {
        assert_eq!(rule.to_string().parse(), Ok(rule));
    }
}
