//! Proves every rule of the selector with Z3, at each width that it serves and for all constants.
//!
//! A rule holds if, wherever its guards do and its source is not undefined behaviour, its result
//! refines its source, undefined bits and poison included. Instructions mean what the target
//! description says. The tables are proved apart and compose: a pattern may assume that `at(a)`
//! is the address `a`, and that `flags(c)` gives some flags and a condition on them that is `c`.

mod integers;
mod known_bits;
mod model;

use model::{Case, Model};
use phizz_codegen::passes::isel::rules::{Form, Operator, Rule, Sort, Table, Term};
use phizz_ir::{Op, Type};
use phizz_oracle::prover::smt::{Answer, Solver};
use phizz_x64::Cond;
use strum::IntoEnumIterator;

fn solver() -> Solver {
    let mut solver = Solver::default();
    solver.limit = 4 * Solver::DEFAULT_LIMIT;
    solver
}

fn has(term: &Term, wanted: &impl Fn(Form) -> bool) -> bool {
    wanted(term.form) || term.inputs.iter().any(|input| has(input, wanted))
}

fn applies(term: &Term, ops: &[Op]) -> bool {
    has(term, &|form| matches!(form, Form::Apply(Operator::Op(op)) if ops.contains(&op)))
}

/// A constant of `rule` that a solver does poorly on, and the values of it to prove one by one:
/// the powers of two in a product or quotient, and each amount of the first of two shifts.
fn hard_constant(rule: &Rule) -> Option<(usize, Vec<u128>)> {
    let index = rule.variables.iter().position(|variable| variable.sort == Sort::Number)?;
    let positions = 0..u128::from(rule.variables[index].ty.bits());
    let source = &rule.source;
    let is_shift = matches!(source.form, Form::Apply(Operator::Op(Op::Shl | Op::LShr | Op::AShr)));
    if is_shift && source.form == source.inputs[0].form {
        return Some((index, positions.collect()));
    }
    let counts_ones = applies(source, &[Op::Mul, Op::UDiv, Op::SDiv, Op::URem])
        && rule.guards.iter().any(|guard| applies(guard, &[Op::Popcount]));
    counts_ones.then(|| (index, positions.map(|bit| 1 << bit).chain([0, 3, 5, 9]).collect()))
}

/// The cases that together cover `rule`.
fn cases(rule: &Rule) -> Vec<Case> {
    if has(&rule.result, &|form| matches!(form, Form::Flags { .. })) {
        return Cond::iter().map(Case::Condition).collect();
    }
    if rule.source.ty == Type::I64
        && applies(&rule.source, &[Op::Mul])
        && hard_constant(rule).is_none()
    {
        return vec![Case::Short, Case::Long];
    }
    let Some((index, values)) = hard_constant(rule) else { return vec![Case::All] };
    let each = values.iter().map(|&bits| Case::Constant(index, bits));
    each.chain([Case::OtherThan(index, values.clone())]).collect()
}

fn prove(solver: &mut Solver, table: Table, rule: &Rule) -> Result<(), String> {
    let is_arithmetic = table != Table::Pattern
        && (is_division(rule) || applies(&rule.source, &[Op::UMulHigh, Op::SMulHigh]));
    let mut can_apply = false;
    for case in cases(rule) {
        let mut model = Model::new(table, rule, &case);
        match solver.check(&model.formulas, model.premise) {
            Answer::Never => continue,
            _ => can_apply = true,
        }
        let broken = if is_arithmetic {
            integers::prove(rule, &case)?;
            model.breaks_on_undefined_bits()
        } else {
            model.breaks()
        };
        match solver.check(&model.formulas, broken) {
            Answer::Never => {}
            Answer::Example(example) => return Err(model.describe(&example)),
            other => return Err(format!("{other:?}")),
        }
    }
    if can_apply { Ok(()) } else { Err("its guards never hold".to_owned()) }
}

fn is_division(rule: &Rule) -> bool {
    matches!(rule.source.form, Form::Apply(Operator::Op(op)) if op.is_division())
}

fn prove_table(table: Table) {
    prove_some(table, |_| true);
}

fn prove_some(table: Table, is_wanted: impl Fn(&Rule) -> bool) {
    let mut solver = solver();
    let mut failures = Vec::new();
    for rule in table.rules().iter().filter(|rule| is_wanted(rule)) {
        if let Err(why) = prove(&mut solver, table, rule) {
            let types: Vec<_> = rule.variables.iter().map(|v| v.ty.to_string()).collect();
            failures.push(format!("{} on {}: {why}", rule.name(), types.join(", ")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn combines() {
    prove_some(Table::Combine, |rule| !is_division(rule));
}

#[test]
fn divisions() {
    prove_some(Table::Combine, is_division);
}

#[test]
fn legalisations() {
    prove_table(Table::Legalise);
}

#[test]
fn patterns() {
    prove_table(Table::Pattern);
}

#[test]
fn conditions() {
    prove_table(Table::Condition);
}

#[test]
fn addresses() {
    prove_table(Table::Address);
}

/// The proofs can fail: each of these is wrong without its last guard.
#[test]
fn a_rule_is_not_proved_without_its_guard() {
    for (table, name, bits) in [
        (Table::Combine, "combine.and.redundant", 32),
        (Table::Combine, "combine.or.rotate", 16),
        (Table::Combine, "combine.udiv.reciprocal", 16),
        (Table::Pattern, "pattern.add.update-immediate", 64),
        (Table::Pattern, "pattern.shl.masked", 32),
        (Table::Address, "address.base-scaled", 64),
    ] {
        let is_wanted = |rule: &&Rule| rule.name() == name && rule.source.ty.bits() == bits;
        let mut rule = table.rules().iter().find(is_wanted).unwrap().clone();
        rule.guards.pop();
        assert!(prove(&mut solver(), table, &rule).is_err(), "{name}");
    }
}
