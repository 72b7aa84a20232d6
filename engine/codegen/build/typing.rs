//! Gives the trees of a rule their meanings and types.
//!
//! A tree takes the type that is written after it, or else the one that its place or its inputs
//! call for, or else the rule's `{T}`.

use crate::form::{Form, MAX_VARIABLES, Sort, Table, Variable};
use crate::operator::Operator;
use crate::syntax::{Entry, Parsed, Tree, parse_type};
use phizz_ir::target::{OperandRule, Target};
use phizz_ir::{IntCond, Op, TargetOp, Type, Typing};
use phizz_x64::registers::FLAGS_TYPE;
use phizz_x64::{Address, Cond};
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock};
use strum::IntoEnumIterator;

/// One rule, at one width. `src/passes/isel/rules/mod.rs` explains the fields.
pub struct Rule {
    pub name: String,
    pub source: Term,
    pub result: Term,
    pub guards: Vec<Term>,
    pub variables: Vec<Variable>,
}

#[derive(PartialEq)]
pub struct Term {
    pub form: Form,
    pub ty: Type,
    pub is_constant: bool,
    pub inputs: Vec<Term>,
}

static TARGET: LazyLock<Arc<Target>> = LazyLock::new(phizz_x64::target);

impl Operator {
    /// The operator that a rule writes as `word`.
    fn named(word: &str) -> Option<Self> {
        static NAMES: LazyLock<FxHashMap<String, Operator>> = LazyLock::new(|| {
            let others =
                [Operator::Load, Operator::Store, Operator::Branch, Operator::BranchUnless];
            Op::all().map(Operator::Op).chain(others).map(|known| (known.name(), known)).collect()
        });
        NAMES.get(word).copied()
    }
}

/// The instruction with this name. `cc` stands for the condition that `flags(..)` will give.
fn instruction_named(word: &str) -> Option<TargetOp> {
    static NAMES: LazyLock<FxHashMap<&str, TargetOp>> = LazyLock::new(|| {
        TARGET.instructions.iter().map(|(op, info)| (info.name.as_str(), op)).collect()
    });
    NAMES.get(word).or_else(|| NAMES.get(word.replacen("cc", "e", 1).as_str())).copied()
}

pub fn check(table: Table, entry: &Entry<'_>, default_type: Option<&str>) -> Parsed<Rule> {
    let default_type = parse_type(default_type.unwrap_or("i1"))?;
    let mut typer = Typer { default_type, names: Vec::new(), variables: Vec::new(), binds: true };
    let source = typer.term(&entry.source, (table == Table::Condition).then_some(Type::I1))?;
    typer.binds = false;
    let result = match table {
        Table::Address => typer.address(&entry.result, Type::I64)?,
        _ => typer.term(&entry.result, Some(source.ty))?,
    };
    if matches!(table, Table::Combine | Table::Legalise) && result.ty != source.ty {
        return Err(format!("{} becomes {}", source.ty, result.ty));
    }
    let guards = entry.guards.iter().map(|guard| typer.constant(guard, Type::I1));
    let mut guards = guards.collect::<Parsed<Vec<_>>>()?;
    guards.retain(|guard| guard.form != Form::Literal(1));
    let name = format!("{}.{}", <&str>::from(table), entry.name.replace('_', "-"));
    Ok(Rule { name, source, result, guards, variables: typer.variables })
}

struct Typer<'a> {
    default_type: Type,
    names: Vec<&'a str>,
    variables: Vec<Variable>,
    /// Whether this is the source, where a new name makes a variable.
    binds: bool,
}

fn node(form: Form, ty: Type, inputs: Vec<Term>) -> Term {
    let is_constant = match form {
        Form::Literal(_) | Form::Zeros(_) | Form::Ones(_) => true,
        Form::Apply(Operator::Op(_)) => inputs.iter().all(|input| input.is_constant),
        _ => false,
    };
    Term { form, ty, is_constant, inputs }
}

fn apply(op: Op, ty: Type, inputs: Vec<Term>) -> Term {
    node(Form::Apply(Operator::Op(op)), ty, inputs)
}

fn literal(word: &str) -> Option<u128> {
    match word.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(digits, 16).ok(),
        None => word.parse::<i128>().ok().map(|number| number as u128),
    }
}

fn arguments<'t, 'a, const N: usize>(tree: &'t Tree<'a>) -> Parsed<&'t [Tree<'a>; N]> {
    tree.arguments[..].try_into().map_err(|_| format!("`{}` takes {N} arguments", tree.word))
}

impl<'a> Typer<'a> {
    fn index_of(&self, word: &str) -> Option<usize> {
        self.names.iter().position(|&name| name == word.trim_start_matches('#'))
    }

    /// The type of `tree`, if that does not depend on its place.
    fn infer(&self, tree: &Tree<'a>) -> Option<Type> {
        if tree.ty.is_some() || tree.arguments.is_empty() {
            return tree.ty.or_else(|| Some(self.variables[self.index_of(tree.word)?].ty));
        }
        match (tree.word, Operator::named(tree.word)) {
            ("once" | "zeros" | "ones", _) => self.infer_any(&tree.arguments),
            (_, Some(Operator::Op(op))) => match op.typing() {
                Typing::Test => Some(Type::I1),
                Typing::Convert => None,
                Typing::Select => self.infer_any(&tree.arguments[1..]),
                _ => self.infer_any(&tree.arguments),
            },
            (_, Some(_)) => None,
            _ => TARGET.instructions[instruction_named(tree.word)?].defs.first()?.ty(),
        }
    }

    fn infer_any(&self, trees: &[Tree<'a>]) -> Option<Type> {
        trees.iter().find_map(|tree| self.infer(tree))
    }

    fn term(&mut self, tree: &Tree<'a>, expected: Option<Type>) -> Parsed<Term> {
        let ty = tree.ty.or(expected).or_else(|| self.infer(tree)).unwrap_or(self.default_type);
        if tree.arguments.is_empty() {
            return self.leaf(tree.word, ty);
        }
        if let Some(operator) = Operator::named(tree.word) {
            return self.operation(operator, tree, ty);
        }
        let first = &tree.arguments[0];
        Ok(match tree.word {
            "once" => node(Form::Once, ty, vec![self.term(first, Some(ty))?]),
            "zeros" | "ones" => {
                let index = self.index_of(first.word).ok_or("only a variable has known bits")?;
                let form = if tree.word == "ones" { Form::Ones(index) } else { Form::Zeros(index) };
                node(form, self.variables[index].ty, Vec::new())
            }
            "fits32" => fits32(self.term(first, None)?),
            "second" => self.instruction(first, 1)?,
            "choose" => {
                let [if_true, if_false, flags] = arguments(tree)?;
                let values = [self.term(if_true, Some(ty))?, self.term(if_false, Some(ty))?];
                node(Form::Choose, ty, values.into_iter().chain([self.flags(flags)?]).collect())
            }
            word => match word.strip_prefix("when.") {
                Some(name) => {
                    let cond = Cond::iter().find(|&cond| <&str>::from(cond) == name);
                    let cond = cond.ok_or_else(|| format!("`{name}` is not a condition"))?;
                    node(Form::When(cond), Type::I1, vec![self.instruction(first, 0)?])
                }
                None => self.instruction(tree, 0)?,
            },
        })
    }

    fn leaf(&mut self, word: &'a str, ty: Type) -> Parsed<Term> {
        if let Some(bits) = literal(word) {
            return Ok(node(Form::Literal(bits & ty.width().mask()), ty, Vec::new()));
        }
        let index = match self.index_of(word) {
            Some(index) => index,
            None if self.binds && self.names.len() < MAX_VARIABLES => {
                let sort = match word {
                    "@slot" => Sort::Slot,
                    "@symbol" => Sort::Symbol,
                    "@test" => Sort::Test,
                    _ if word.starts_with('#') => Sort::Number,
                    _ => Sort::Value,
                };
                self.names.push(word.trim_start_matches('#'));
                self.variables.push(Variable { ty, sort });
                self.names.len() - 1
            }
            None => return Err(format!("`{word}` is not bound")),
        };
        let Variable { ty: own, sort } = self.variables[index];
        if own.width() != ty.width() {
            return Err(format!("`{word}` is {own} and not {ty}"));
        }
        let is_constant = sort == Sort::Number;
        Ok(Term { is_constant, ..node(Form::Variable(index), own, Vec::new()) })
    }

    fn operation(&mut self, operator: Operator, tree: &Tree<'a>, ty: Type) -> Parsed<Term> {
        let own = self.infer_any(&tree.arguments).unwrap_or(self.default_type);
        let (ty, types, arity) = match operator {
            Operator::Load | Operator::Store => {
                (ty, [Type::I64, ty, ty], 1 + usize::from(operator == Operator::Store))
            }
            Operator::Op(op) => match op.typing() {
                Typing::Test => (Type::I1, [own; 3], 2),
                Typing::Convert => (ty, [own; 3], 1),
                Typing::Select => (ty, [Type::I1, ty, ty], 3),
                _ => (ty, [ty; 3], op.arity()),
            },
            _ => (Type::I1, [Type::I1; 3], 1),
        };
        if tree.arguments.len() != arity {
            return Err(format!("`{}` takes {arity} arguments", tree.word));
        }
        let mut inputs = Vec::with_capacity(arity);
        for (input, ty) in tree.arguments.iter().zip(types) {
            inputs.push(self.sized(input, ty)?);
        }
        match operator {
            Operator::Op(op) if op.typing() == Typing::Convert && !op.accepts(ty, &[own]) => {
                Err(format!("`{}` cannot make {ty} of {own}", tree.word))
            }
            _ => Ok(node(Form::Apply(operator), ty, inputs)),
        }
    }

    /// A term as wide as `ty`.
    fn sized(&mut self, tree: &Tree<'a>, ty: Type) -> Parsed<Term> {
        let term = self.term(tree, Some(ty))?;
        if term.ty.width() == ty.width() {
            Ok(term)
        } else {
            Err(format!("`{}` is {} and not {ty}", tree.word, term.ty))
        }
    }

    fn constant(&mut self, tree: &Tree<'a>, ty: Type) -> Parsed<Term> {
        let term = self.sized(tree, ty)?;
        if term.is_constant { Ok(term) } else { Err(format!("`{}` is not constant", tree.word)) }
    }

    fn instruction(&mut self, tree: &Tree<'a>, def: usize) -> Parsed<Term> {
        let op = instruction_named(tree.word).ok_or_else(|| format!("no `{}`", tree.word))?;
        let info = &TARGET.instructions[op];
        let (mut rules, mut inputs) = (&info.inputs[..], Vec::with_capacity(tree.arguments.len()));
        for argument in &tree.arguments {
            let is_address = matches!(argument.word, "at" | "mem");
            inputs.push(match rules.first() {
                Some(&OperandRule::Register { ty, .. }) if is_address => self.address(argument, ty),
                Some(&OperandRule::Register { ty, .. }) => self.sized(argument, ty),
                Some(&OperandRule::Constant(ty)) => self.constant(argument, ty),
                Some(OperandRule::Physical(..)) => self.flags(argument),
                _ => Err(format!("`{}` has too many arguments", tree.word)),
            }?);
            let taken = if is_address { Address::INPUTS } else { 1 };
            rules = rules.get(taken..).ok_or("an address is out of place")?;
        }
        if !matches!(rules, [] | [OperandRule::Block]) {
            return Err(format!("`{}` has too few arguments", tree.word));
        }
        let ty = info.defs.get(def).and_then(|rule| rule.ty()).unwrap_or(Type::I1);
        Ok(node(Form::Instruction(op, def), ty, inputs))
    }

    fn flags(&mut self, tree: &Tree<'a>) -> Parsed<Term> {
        if !tree.word.starts_with("flags") {
            return self.instruction(tree, 0);
        }
        let ([condition], inverted) = (arguments(tree)?, tree.word == "flags_not");
        Ok(node(Form::Flags { inverted }, FLAGS_TYPE, vec![self.sized(condition, Type::I1)?]))
    }

    /// A memory operand whose registers have type `ty`.
    fn address(&mut self, tree: &Tree<'a>, ty: Type) -> Parsed<Term> {
        if tree.word == "at" {
            let [address] = arguments(tree)?;
            return Ok(node(Form::At, ty, vec![self.sized(address, Type::I64)?]));
        }
        let mut inputs = Vec::with_capacity(Address::INPUTS);
        for part in arguments::<{ Address::INPUTS }>(tree)? {
            let is_missing = part.word == "none";
            inputs.push(if is_missing {
                node(Form::None, ty, vec![])
            } else {
                self.sized(part, ty)?
            });
        }
        Ok(node(Form::Memory, ty, inputs))
    }
}

/// Whether a constant is the sign extension of its low 32 bits, as an immediate must be.
fn fits32(constant: Term) -> Term {
    if constant.ty.bits() <= 32 {
        return node(Form::Literal(1), Type::I1, Vec::new());
    }
    let [bias, limit] = [1 << 31, 1 << 32].map(|bits| node(Form::Literal(bits), Type::I64, vec![]));
    let biased = apply(Op::Add, Type::I64, vec![constant, bias]);
    apply(Op::ICmp(IntCond::Ult), Type::I1, vec![biased, limit])
}
