//! Writes rules and their matchers as Rust, for `src/passes/isel/rules/mod.rs` to include.

use crate::form::{Form, Variable};
use crate::matcher::Matcher;
use crate::operator::Operator;
use crate::steps::{Check, Step};
use crate::typing::{Rule, Term};
use phizz_ir::{Op, Type};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Output {
    names: Pool,
    terms: Pool,
    variables: Pool,
    matchers: Vec<String>,
}

/// A table of expressions, in which equal runs are shared.
#[derive(Default)]
struct Pool {
    items: Vec<String>,
    starts: FxHashMap<Vec<String>, usize>,
}

impl Pool {
    /// Where `items` start.
    fn add(&mut self, items: Vec<String>) -> usize {
        *self.starts.entry(items).or_insert_with_key(|items| {
            self.items.extend_from_slice(items);
            self.items.len() - items.len()
        })
    }

    fn run(&mut self, items: Vec<String>) -> String {
        let (count, start) = (items.len(), self.add(items));
        format!("Run::new({start}, {})", start + count)
    }
}

impl Output {
    pub fn add_table(&mut self, rules: &[Rule], matcher: &Matcher) {
        let Matcher { entries, switches, steps, candidates } = matcher;
        let rules = list(rules.iter().map(|rule| self.rule(rule)));
        let steps = list(steps.iter().map(step));
        self.matchers.push(format!(
            "Matcher {{ rules: &{rules}, entries: &{entries:?}, switches: &{switches:?}, \
             steps: &{steps}, candidates: &{candidates:?} }}"
        ));
    }

    pub fn finish(self) -> String {
        let table = |name: &str, ty: &str, items: Vec<String>| {
            format!("pub static {name}: [{ty}; {}] = {};\n", items.len(), list(items))
        };
        format!("pub const NAMES: &[&str] = &{:?};\n", self.names.items)
            + &table("TERMS", "Term", self.terms.items)
            + &table("VARIABLES", "Variable", self.variables.items)
            + &table("MATCHERS", "Matcher", self.matchers)
    }

    fn rule(&mut self, Rule { name, source, result, guards, variables }: &Rule) -> String {
        let (counter, is_identity) = (self.names.add(vec![name.clone()]), source == result);
        let (source, result, guards) = (self.term(source), self.term(result), self.terms(guards));
        let variables = self.variables.run(variables.iter().map(variable).collect());
        format!(
            "Rule {{ counter: {counter}, is_identity: {is_identity}, source: {source}, \
             result: {result}, guards: {guards}, variables: {variables} }}"
        )
    }

    fn term(&mut self, term: &Term) -> String {
        let inputs = self.terms(&term.inputs);
        format!("term({}, {}, {}, {inputs})", form(term.form), ty(term.ty), term.is_constant)
    }

    fn terms(&mut self, terms: &[Term]) -> String {
        let terms = terms.iter().map(|term| self.term(term)).collect();
        self.terms.run(terms)
    }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[\n{}]", items.into_iter().map(|item| item + ",\n").collect::<String>())
}

fn ty(ty: Type) -> String {
    if ty.is_int() { format!("Type::int({})", ty.bits()) } else { format!("Type::{ty:?}") }
}

fn variable(variable: &Variable) -> String {
    format!("Variable {{ ty: {}, sort: Sort::{:?} }}", ty(variable.ty), variable.sort)
}

fn form(form: Form) -> String {
    let apply = |op: String| format!("Apply(Operator::Op(Op::{op}))");
    match form {
        Form::Apply(Operator::Op(Op::ICmp(cond))) => apply(format!("ICmp(IntCond::{cond:?})")),
        Form::Apply(Operator::Op(Op::FCmp(cond))) => apply(format!("FCmp(FloatCond::{cond:?})")),
        Form::Apply(Operator::Op(op)) => apply(format!("{op:?}")),
        Form::Apply(operator) => format!("Apply(Operator::{operator:?})"),
        Form::Instruction(op, def) => {
            format!("Instruction(TargetOp::from_index({}), {def})", op.as_u32())
        }
        Form::When(cond) => format!("When(Cond::{cond:?})"),
        other => format!("Form::{other:?}"),
    }
}

fn step(&Step { check, on_failure }: &Step) -> String {
    let check = match check {
        Check::HasType(slot, own) => format!("HasType({slot}, {})", ty(own)),
        other => format!("{other:?}"),
    };
    format!("Step {{ check: {check}, on_failure: {on_failure} }}")
}
