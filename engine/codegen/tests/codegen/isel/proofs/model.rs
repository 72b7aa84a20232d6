//! Both sides of a rule as formulas over bit vectors.

use phizz_codegen::passes::isel::known_bits::KnownBits;
use phizz_codegen::passes::isel::rules::{
    Form, Operator, Rule, Sort, Table, Term, describe, on_condition,
};
use phizz_ir::semantics::{Alu, Domain, Value, compute, evaluate};
use phizz_ir::target::{Flow, Machine};
use phizz_ir::{EntityRef, Op, TargetOp, Type, Width};
use phizz_oracle::prover::smt::{self, Formula, Formulas};
use phizz_x64::registers::FLAGS_TYPE;
use phizz_x64::{Cond, Mnemonic, Size};
use std::convert::Infallible;

type Symbolic = Value<Formula>;

/// Some of the ways in which a rule can match.
pub enum Case {
    All,
    /// `flags(..)` gives this condition.
    Condition(Cond),
    /// The variable with this index has this value.
    Constant(usize, u128),
    OtherThan(usize, Vec<u128>),
    /// Every number is the sign extension of 32 bits, as an instruction makes of its immediate.
    Short,
    /// Not every number is.
    Long,
}

/// Any value, undefined bits and poison included.
pub fn any_value(formulas: &mut Formulas, width: Width) -> Symbolic {
    let [bits, undefined] = [(); 2].map(|()| formulas.variable(width));
    let poison = formulas.variable(Width::BIT);
    let mut alu = Alu::new(formulas, width);
    let ones = alu.ones();
    let undefined = alu.select(poison, ones, undefined);
    Value { bits: alu.and_not(bits, undefined), undefined, poison }
}

/// One bit: whether `known` is wrong about `value`. Anything may be said of poison.
pub fn is_wrong(
    alu: &mut Alu<'_, Formulas>,
    known: KnownBits<Formula>,
    value: Symbolic,
) -> Formula {
    let may_be_set = alu.or(value.bits, value.undefined);
    let wrong = [alu.and(known.zeros, may_be_set), alu.and_not(known.ones, value.bits)];
    let (wrong, both) = (alu.or(wrong[0], wrong[1]), alu.and(known.zeros, known.ones));
    let (is_wrong, is_absurd) = (alu.any(wrong), alu.any(both));
    let is_wrong = alu.logic().and_not(is_wrong, value.poison);
    alu.logic().or(is_wrong, is_absurd)
}

pub struct Model<'r> {
    pub formulas: Formulas,
    /// The case and the guards hold, what is known is true, and the source is not undefined behaviour.
    pub premise: Formula,
    rule: &'r Rule,
    condition: Cond,
    /// What `flags(..)` gives.
    flags: Symbolic,
    variables: Vec<(Symbolic, KnownBits<Formula>)>,
    /// The address, type and contents of what the source loads.
    loaded: Option<(Symbolic, Type, Symbolic)>,
    /// Where the side in hand stores.
    stored_at: Option<Symbolic>,
    source: Symbolic,
    /// The side in hand is undefined behaviour, or touches memory that the source does not.
    misbehaves: Formula,
    /// The inputs of the instruction that is running.
    inputs: Vec<Symbolic>,
}

impl<'r> Model<'r> {
    pub fn new(table: Table, rule: &'r Rule, case: &Case) -> Self {
        let mut formulas = Formulas::default();
        let [misbehaves, premise] = [0, 1].map(|bit| formulas.constant(Width::BIT, bit));
        let flags = any_value(&mut formulas, FLAGS_TYPE.width());
        let condition = if let Case::Condition(condition) = *case { condition } else { Cond::E };
        let (variables, loaded, stored_at, inputs) = Default::default();
        let mut model = Self {
            formulas,
            premise,
            rule,
            condition,
            flags,
            variables,
            loaded,
            stored_at,
            source: flags,
            misbehaves,
            inputs,
        };
        (0..rule.variables.len()).for_each(|index| model.add_variable(index, case));
        if let Case::Long = case {
            model.exclude_short_numbers();
        }
        for guard in &rule.guards {
            let holds = model.constant(guard);
            let fails = model.logic().not(holds);
            model.exclude(fails);
        }
        model.source = model.value(&rule.source);
        let source_misbehaves = std::mem::replace(&mut model.misbehaves, misbehaves);
        model.exclude(source_misbehaves);
        let accessed = model.loaded.map(|(address, ..)| address).or(model.stored_at);
        if let Some(address) = accessed.or((table == Table::Address).then_some(model.source)) {
            let is_undefined =
                Alu::new(&mut model.formulas, Type::I64.width()).any(address.undefined);
            model.exclude(is_undefined);
        }
        model
    }

    fn logic(&mut self) -> Alu<'_, Formulas> {
        Alu::new(&mut self.formulas, Width::BIT)
    }

    fn exclude(&mut self, bit: Formula) {
        let premise = self.premise;
        self.premise = self.logic().and_not(premise, bit);
    }

    fn misbehave_if(&mut self, bit: Formula) {
        let misbehaves = self.misbehaves;
        self.misbehaves = self.logic().or(misbehaves, bit);
    }

    fn exclude_short_numbers(&mut self) {
        let mut alu = Alu::new(&mut self.formulas, Type::I64.width());
        let mut all_are_short = alu.logic().constant(1);
        for (variable, (value, _)) in self.rule.variables.iter().zip(&self.variables) {
            if variable.sort == Sort::Number {
                let low = alu.resize(Type::I32.width(), value.bits);
                let extended = alu.at(Type::I32.width()).sign_extend(Type::I64.width(), low);
                let is_short = alu.equal(extended, value.bits);
                all_are_short = alu.logic().and(all_are_short, is_short);
            }
        }
        self.exclude(all_are_short);
    }

    fn add_variable(&mut self, index: usize, case: &Case) {
        let (rule, variable) = (self.rule, self.rule.variables[index]);
        let width = variable.ty.width();
        let is_tested = |term: &Term| super::has(term, &|form| form == Form::Variable(index));
        let value = match (variable.sort, case) {
            (_, &Case::Constant(own, bits)) if own == index => {
                Value::constant(&mut self.formulas, width, bits)
            }
            (Sort::Number, Case::Short) => {
                let short = self.formulas.variable(Type::I32.width());
                let bits = self.formulas.sign_extend(Type::I32.width(), width, short);
                Value::defined(&mut self.formulas, width, bits)
            }
            (Sort::Number | Sort::Slot | Sort::Symbol, _) => {
                let bits = self.formulas.variable(width);
                Value::defined(&mut self.formulas, width, bits)
            }
            _ if flags_term(&rule.result).is_some_and(is_tested) => {
                self.holds(self.condition, self.flags)
            }
            _ => any_value(&mut self.formulas, width),
        };
        if let Case::OtherThan(own, values) = case {
            for &bits in values.iter().filter(|_| *own == index) {
                let is_equal = Alu::new(&mut self.formulas, width).is(value.bits, bits);
                self.exclude(is_equal);
            }
        }
        let [zeros, ones] = [(); 2].map(|()| self.formulas.variable(width));
        let known = KnownBits { zeros, ones };
        let asks = |form| matches!(form, Form::Zeros(own) | Form::Ones(own) if own == index);
        if rule.guards.iter().chain([&rule.result]).any(|term| super::has(term, &asks)) {
            let is_wrong = is_wrong(&mut Alu::new(&mut self.formulas, width), known, value);
            self.exclude(is_wrong);
        }
        self.variables.push((value, known));
    }

    /// One bit: whether the rule is wrong.
    pub fn breaks(&mut self) -> Formula {
        let (source, source_address) = (self.source, self.stored_at.take());
        let result = self.value(&self.rule.result);
        match (source_address, self.stored_at) {
            (Some(expected), Some(actual)) => self.require_address(expected, actual),
            (expected, actual) => assert_eq!(expected.is_some(), actual.is_some()),
        }
        assert_eq!(Self::width_of(&self.rule.result), self.rule.source.ty.width());
        let mut alu = Alu::new(&mut self.formulas, self.rule.source.ty.width());
        let different = alu.xor(source.bits, result.bits);
        let wrong = alu.or(different, result.undefined);
        let wrong = alu.and_not(wrong, source.undefined);
        let is_wrong = alu.any(wrong);
        self.breaks_if(is_wrong, result)
    }

    /// The part of [`Model::breaks`] that is left when the result is right for every defined input.
    pub fn breaks_on_undefined_bits(&mut self) -> Formula {
        let (source, result) = (self.source, self.value(&self.rule.result));
        let mut alu = Alu::new(&mut self.formulas, self.rule.source.ty.width());
        let none = alu.constant(0);
        let undefined =
            self.variables.iter().fold(none, |all, (one, _)| alu.or(all, one.undefined));
        let is_input_undefined = alu.any(undefined);
        let (may_be_anything, is_result_undefined) =
            (alu.is(source.undefined, u128::MAX), alu.any(result.undefined));
        let is_unproved = alu.logic().or(is_input_undefined, is_result_undefined);
        let is_wrong = alu.logic().and_not(is_unproved, may_be_anything);
        self.breaks_if(is_wrong, result)
    }

    fn breaks_if(&mut self, is_wrong: Formula, result: Symbolic) -> Formula {
        let (premise, misbehaves, source) = (self.premise, self.misbehaves, self.source);
        let mut logic = self.logic();
        let adds_poison = logic.and_not(result.poison, source.poison);
        let fails = [adds_poison, misbehaves].into_iter().fold(is_wrong, |a, b| logic.or(a, b));
        logic.and(premise, fails)
    }

    /// The width of the value that `term` gives or stores.
    fn width_of(term: &Term) -> Width {
        let Form::Instruction(op, _) = term.form else { return term.ty.width() };
        let meaning = &describe(op).meaning;
        meaning.store.map_or(term.ty, |stored| meaning.type_of(stored.value)).width()
    }

    pub fn describe(&self, example: &smt::Model) -> String {
        let values = self.formulas.values(example);
        let show = |(value, _): &(Symbolic, _)| {
            let [bits, undefined, poison] =
                [value.bits, value.undefined, value.poison].map(|part| values[part.index()]);
            format!("{bits:#x} (undefined {undefined:#x}, poison {poison})")
        };
        format!("wrong for {}", self.variables.iter().map(show).collect::<Vec<_>>().join(", "))
    }

    fn require_address(&mut self, expected: Symbolic, actual: Symbolic) {
        let mut alu = Alu::new(&mut self.formulas, Type::I64.width());
        let different = alu.xor(expected.bits, actual.bits);
        let wrong = alu.or(different, actual.undefined);
        let is_wrong = alu.any(wrong);
        self.misbehave_if(is_wrong);
    }

    fn constant(&mut self, term: &Term) -> Formula {
        match term.form {
            Form::Literal(bits) => self.formulas.constant(term.ty.width(), bits),
            Form::Variable(index) => self.variables[index].0.bits,
            Form::Zeros(index) => self.variables[index].1.zeros,
            Form::Ones(index) => self.variables[index].1.ones,
            Form::Apply(Operator::Op(op)) => {
                let inputs: Vec<_> = term.inputs.iter().map(|input| self.constant(input)).collect();
                let inputs = [0, 1, 2].map(|index| inputs[index.min(inputs.len() - 1)]);
                compute(&mut self.formulas, op, term.ty, term.inputs[0].ty, inputs).bits
            }
            form => unreachable!("{form:?} is not constant"),
        }
    }

    fn apply(&mut self, op: Op, ty: Type, from: Type, inputs: &[Symbolic]) -> Symbolic {
        let outcome = evaluate(&mut self.formulas, op, ty, from, inputs);
        self.misbehave_if(outcome.undefined_behaviour);
        outcome.value
    }

    /// What `term` gives or stores. For a branch, whether it is taken.
    fn value(&mut self, term: &Term) -> Symbolic {
        if term.is_constant {
            let bits = self.constant(term);
            return Value::defined(&mut self.formulas, term.ty.width(), bits);
        }
        match term.form {
            Form::Variable(index) => self.variables[index].0,
            Form::Once => self.value(&term.inputs[0]),
            Form::None => Value::constant(&mut self.formulas, term.ty.width(), 0),
            Form::Apply(operator) => self.operation(operator, term),
            Form::Instruction(op, def) => self.instruction(op, term, Some(def)),
            Form::When(condition) => {
                let flags = self.flags(&term.inputs[0]);
                self.holds(condition, flags)
            }
            Form::Choose => {
                let [a, b] = [0, 1].map(|index| self.value(&term.inputs[index]));
                let holds = self.holds(self.condition_for(term), self.flags);
                self.apply(Op::Select, term.ty, Type::I1, &[holds, a, b])
            }
            Form::Memory => {
                let inputs = self.address(term).to_vec();
                self.run(
                    phizz_x64::op(Mnemonic::Lea, Size::S64, phizz_x64::Form::Rm),
                    inputs,
                    Some(0),
                )
            }
            form => unreachable!("{form:?} is not a value"),
        }
    }

    fn operation(&mut self, operator: Operator, term: &Term) -> Symbolic {
        let inputs: Vec<_> = term.inputs.iter().map(|input| self.value(input)).collect();
        match operator {
            Operator::Op(op) => self.apply(op, term.ty, term.inputs[0].ty, &inputs),
            Operator::Load => {
                assert!(self.loaded.is_none(), "a pattern folds one load");
                let contents = any_value(&mut self.formulas, term.ty.width());
                self.loaded = Some((inputs[0], term.ty, contents));
                contents
            }
            Operator::Store => {
                self.stored_at = Some(inputs[0]);
                inputs[1]
            }
            Operator::BranchUnless => {
                let one = Value::constant(&mut self.formulas, Width::BIT, 1);
                self.apply(Op::Xor, Type::I1, Type::I1, &[inputs[0], one])
            }
            _ => inputs[0],
        }
    }

    /// The condition that the reader of `flags(..)` in `term` tests for.
    fn condition_for(&self, term: &Term) -> Cond {
        match term.inputs.last().map(|last| last.form) {
            Some(Form::Flags { inverted: true }) => self.condition.inverted(),
            _ => self.condition,
        }
    }

    fn holds(&mut self, condition: Cond, flags: Symbolic) -> Symbolic {
        let jump = phizz_x64::op(Mnemonic::J(condition), Size::S8, phizz_x64::Form::Plain);
        self.run(jump, vec![flags], None)
    }

    fn flags(&mut self, term: &Term) -> Symbolic {
        let Form::Instruction(op, _) = term.form else { return self.flags };
        self.instruction(op, term, Some(describe(op).defs.len() - 1))
    }

    fn address(&mut self, term: &Term) -> [Symbolic; 4] {
        let zero = Value::constant(&mut self.formulas, Type::I64.width(), 0);
        if term.form == Form::At {
            return [self.value(&term.inputs[0]), zero, zero, zero];
        }
        [0, 1, 2, 3].map(|index| match self.value(&term.inputs[index]) {
            narrow if index >= 2 && term.ty != Type::I64 => {
                self.apply(Op::SExt, Type::I64, term.ty, &[narrow])
            }
            value => value,
        })
    }

    fn instruction(&mut self, mut op: TargetOp, term: &Term, def: Option<usize>) -> Symbolic {
        let mut inputs = Vec::new();
        for input in &term.inputs {
            if matches!(input.form, Form::Flags { .. }) {
                op = on_condition(op, self.condition_for(term));
            }
            match input.form {
                Form::At | Form::Memory => inputs.extend(self.address(input)),
                _ if describe(op).inputs[inputs.len()].ty() == Some(FLAGS_TYPE) => {
                    inputs.push(self.flags(input));
                }
                _ => inputs.push(self.value(input)),
            }
        }
        self.run(op, inputs, def)
    }

    /// What the instruction stores, whether it branches, or else its def.
    fn run(&mut self, op: TargetOp, inputs: Vec<Symbolic>, def: Option<usize>) -> Symbolic {
        let (meaning, mut values) = (&describe(op).meaning, Vec::new());
        self.inputs = inputs;
        let Ok(()) = meaning.run(self, &mut values);
        let step = match (meaning.store, meaning.flow) {
            (Some(stored), _) => {
                self.stored_at = Some(values[stored.address.index()]);
                stored.value
            }
            (_, Flow::Branch(taken)) => taken,
            _ => meaning.results[def.expect("it has a result")],
        };
        values[step.index()]
    }
}

fn flags_term(term: &Term) -> Option<&Term> {
    let own = matches!(term.form, Form::Flags { .. }).then_some(term);
    own.or_else(|| term.inputs.iter().find_map(flags_term))
}

impl Machine<Formulas> for Model<'_> {
    type Stop = Infallible;

    fn domain(&mut self) -> &mut Formulas {
        &mut self.formulas
    }

    fn input(&mut self, index: usize) -> Symbolic {
        self.inputs[index]
    }

    /// An instruction may read what the source loads, or the low bytes of it.
    fn load(&mut self, ty: Type, address: Symbolic) -> Result<Symbolic, Infallible> {
        let (expected, whole, contents) = self.loaded.expect("the source loads too");
        assert!(ty.bits() <= whole.bits(), "{} reads too much", self.rule.name());
        self.require_address(expected, address);
        let is_whole = ty.bits() == whole.bits();
        Ok(if is_whole { contents } else { self.apply(Op::Trunc, ty, whole, &[contents]) })
    }

    fn trap_if(&mut self, _: Symbolic) -> Result<(), Infallible> {
        unreachable!("no pattern traps")
    }

    fn undefined_if(&mut self, condition: Formula) -> Result<(), Infallible> {
        self.misbehave_if(condition);
        Ok(())
    }
}
