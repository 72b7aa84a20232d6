//! Writes out the instructions of the pattern that fits a value. Both selectors do it here.

use super::choices::Choice;
use super::code::Code;
use super::counters::Count;
use super::matcher::{Bound, Subject};
use super::route::class_of;
use super::rules::{Form, MAX_VARIABLES, Operator, Table, Term};
use crate::Fault;
use phizz_ir::target::OperandRule;
use phizz_ir::{Base, Block, Class, Constraint, Op, Opcode, Operand, OperandKind, Part};
use phizz_ir::{TargetOp, VReg};
use phizz_x64::registers::{FLAGS, FLAGS_TYPE, GPR, XMM, natural_class};
use phizz_x64::{Address, Cond, Key, Mnemonic, Operands};

/// A selector, as the patterns see it.
pub trait Host<'a, 'e: 'a>: Subject {
    fn code(&mut self) -> &mut Code<'a, 'e>;
    /// The register or constant that gives `value`, which will now have to be computed.
    fn operand(&mut self, value: Self::Value) -> Operand;
    /// The base and offset of a slot's or symbol's address.
    fn anchor(&self, value: Self::Value) -> (Base, i64);
    /// Notes that `load` has become a part of the instruction that is being selected.
    fn fold(&mut self, load: Self::Value);
}

/// What a selected root gives.
#[derive(Clone, Copy)]
pub enum Outcome {
    Value(VReg),
    Effect,
    Branch(Block),
}

/// Selects `root`, if a pattern fits it.
pub fn select<'a, 'e: 'a, H: Host<'a, 'e>>(host: &mut H, root: H::Value, outcome: Outcome) -> bool {
    // The pattern for tests takes any, and counts on the condition table to know it.
    if host.key(root).is_test() && Table::Legalise.matcher().find(host, root, false).is_some() {
        return false;
    }
    let mut writer = Writer { host, root, outcome };
    let Some((term, variables)) = writer.find(Table::Pattern, root) else { return false };
    let wanted = if let Outcome::Value(reg) = outcome { Some(reg) } else { None };
    if let Some((wanted, got)) = wanted.zip(writer.value(term, &variables, wanted))
        && got.vreg() != Some(wanted)
    {
        host.code().move_to(wanted, got);
    }
    true
}

type Variables<H> = [<H as Subject>::Value; MAX_VARIABLES];

struct Writer<'h, H: Subject> {
    host: &'h mut H,
    root: H::Value,
    outcome: Outcome,
}

impl<'a, 'e: 'a, H: Host<'a, 'e>> Writer<'_, H> {
    #[inline]
    fn find(&mut self, table: Table, value: H::Value) -> Option<(&'static Term, Variables<H>)> {
        let is_private = value == self.root || self.host.has_one_use(value);
        let found = table.matcher().find(self.host, value, is_private)?;
        self.host.code().env.count(found.rule);
        if let Some(load) = found.folded_load {
            self.host.fold(load);
        }
        Some((&found.rule.result, found.variables))
    }

    fn constant(&mut self, term: &Term, variables: &Variables<H>) -> u128 {
        term.evaluate(&Bound(self.host, variables))
    }

    /// The value of `term`, which goes straight to `wanted` if it can.
    fn value(
        &mut self,
        term: &Term,
        variables: &Variables<H>,
        wanted: Option<VReg>,
    ) -> Option<Operand> {
        Some(match term.form {
            Form::Variable(index) => self.host.operand(variables[index]),
            _ if term.is_constant => {
                let bits = self.constant(term, variables);
                self.host.code().function.bits(term.ty, bits)
            }
            Form::Instruction(op, def) => {
                return self.instruction(op, def, term, variables, wanted);
            }
            Form::Apply(_) => {
                let from = self.value(&term.inputs[0], variables, None)?;
                let code = self.host.code();
                let to = wanted.unwrap_or_else(|| code.temporary(term.ty, natural_class(term.ty)));
                code.move_to(to, from);
                to.into()
            }
            Form::Choose => self.choose(term, variables, wanted?).into(),
            form => unreachable!("{form:?} is not a value"),
        })
    }

    fn register(&mut self, term: &Term, variables: &Variables<H>, class: Class) -> VReg {
        let value = self.value(term, variables, None).expect("an input has a value");
        self.host.code().in_class(value, class)
    }

    /// An input that is only read. A truncation then costs nothing: it reads the low part.
    fn readable(&mut self, term: &Term, variables: &Variables<H>, class: Class) -> Operand {
        const TRUNC: Operator = Operator::Op(Op::Trunc);
        let whole = match term.form {
            Form::Apply(TRUNC) if !term.is_constant => {
                self.register(&term.inputs[0], variables, class)
            }
            Form::Variable(index)
                if class == GPR && self.host.key(variables[index]) == TRUNC.key() =>
            {
                let whole = self.host.operand(self.host.input(variables[index], 0));
                self.host.code().in_class(whole, class)
            }
            _ => return self.register(term, variables, class).into(),
        };
        self.host.code().env.count(Count::ReadLowPart);
        let offset = u8::from(Fault::IselReadsWrongPart.is_on());
        Operand { part: Some(Part { offset, width: term.ty.width() }), ..whole.into() }
    }

    fn instruction(
        &mut self,
        mut op: TargetOp,
        def: usize,
        term: &Term,
        variables: &Variables<H>,
        wanted: Option<VReg>,
    ) -> Option<Operand> {
        let info = super::rules::describe(op);
        let mut values = Operands::new();
        let mut result = None;
        // The flags are the last input, so nothing comes between them and their reader.
        for input in &term.inputs {
            match (input.form, info.inputs[values.len()]) {
                (Form::At | Form::Memory, _) => values.extend(self.address(input, variables)),
                (Form::Flags { .. }, _) => op = on_condition(op, self.flags(input, variables)),
                (_, OperandRule::Register { class, constraint: Constraint::Tied(_), .. }) => {
                    // A def and the input that is tied to it have one type.
                    let updated = self.register(input, variables, class);
                    let code = self.host.code();
                    let reg = (wanted.filter(|&reg| class_of(code.function, reg) == class))
                        .unwrap_or_else(|| code.function.add_vreg_like(updated));
                    values.push(code.as_type(updated.into(), code.function.vreg_type(reg)));
                    result = Some(reg);
                }
                (_, OperandRule::Register { class, .. }) => {
                    values.push(self.readable(input, variables, class));
                }
                (_, OperandRule::Constant(ty)) => {
                    let bits = self.constant(input, variables);
                    values.push(self.host.code().function.bits(ty, bits));
                }
                _ => _ = self.value(input, variables, None),
            }
        }
        if let (Outcome::Branch(target), Some(OperandRule::Block)) =
            (self.outcome, info.inputs.last())
        {
            values.push(target.into());
        }
        let code = self.host.code();
        let mut results = Operands::new();
        for (index, rule) in info.defs.iter().enumerate() {
            if let OperandRule::Register { class, ty, .. } = *rule {
                let fitting = wanted.filter(|&reg| class_of(code.function, reg) == class);
                let given = result.or(fitting).filter(|_| index == def);
                results.push(given.unwrap_or_else(|| code.temporary(ty, class)).into());
            }
        }
        code.machine(op, &results, &values);
        results.get(def).copied()
    }

    /// Sets the flags for `flags(c)`, and gives the condition to test them for.
    fn flags(&mut self, term: &Term, variables: &Variables<H>) -> Cond {
        let (test, variables) = self.nested(Table::Condition, term, variables);
        let Form::When(condition) = test.form else { unreachable!("a condition is a `when`") };
        self.value(&test.inputs[0], &variables, None);
        if term.form == (Form::Flags { inverted: true }) { condition.inverted() } else { condition }
    }

    fn nested(
        &mut self,
        table: Table,
        term: &Term,
        variables: &Variables<H>,
    ) -> (&'static Term, Variables<H>) {
        let Form::Variable(index) = term.inputs[0].form else {
            unreachable!("another table is asked about a variable")
        };
        self.find(table, variables[index]).expect("the table's last rule fits anything")
    }

    fn address(&mut self, term: &Term, variables: &Variables<H>) -> [Operand; Address::INPUTS] {
        let (memory, variables) = match term.form {
            Form::At => self.nested(Table::Address, term, variables),
            _ => (term, *variables),
        };
        let [base, index, shift, displacement] = &memory.inputs[..] else {
            unreachable!("`mem` has four parts")
        };
        let [base, index] = [base, index]
            .map(|part| (part.form != Form::None).then(|| self.readable(part, &variables, GPR)));
        let shift = self.constant(shift, &variables) as u8;
        let (anchor, offset) = self.displacement(displacement, &variables);
        Address { base, index, shift, anchor, offset }.inputs(self.host.code().function)
    }

    /// A number, an address, or the sum of an address and a number.
    fn displacement(&mut self, term: &Term, variables: &Variables<H>) -> (Option<Base>, i64) {
        match term.form {
            _ if term.is_constant => {
                (None, term.ty.width().signed(self.constant(term, variables)) as i64)
            }
            Form::Variable(index) => {
                let (base, offset) = self.host.anchor(variables[index]);
                (Some(base), offset)
            }
            _ => {
                let (base, mut offset) = self.displacement(&term.inputs[0], variables);
                if Fault::IselDropsAnchorOffset.is_on() {
                    offset = 0;
                }
                (base, offset.wrapping_add(self.constant(&term.inputs[1], variables) as i64))
            }
        }
    }

    fn choose(&mut self, term: &Term, variables: &Variables<H>, result: VReg) -> VReg {
        let [if_true, if_false] = [0, 1].map(|index| {
            let value = self.register(&term.inputs[index], variables, XMM);
            let code = self.host.code();
            code.as_type(value.into(), code.function.vreg_type(result))
        });
        let condition = self.flags(&term.inputs[2], variables);
        let inputs = [Operand::new(OperandKind::Physical(FLAGS, FLAGS_TYPE)), if_true, if_false];
        let code = self.host.code();
        let inst = code.generic(Opcode::Op(Op::Select), &[result.into()], &inputs);
        code.choices.push(Choice { inst, condition });
        result
    }
}

/// The instruction that is like `op`, but tests the flags for `condition`.
pub fn on_condition(op: TargetOp, condition: Cond) -> TargetOp {
    let Key { mnemonic, size, form } = phizz_x64::key(op);
    let mnemonic = match mnemonic {
        Mnemonic::Set(_) => Mnemonic::Set(condition),
        Mnemonic::Cmov(_) => Mnemonic::Cmov(condition),
        _ => Mnemonic::J(condition),
    };
    phizz_x64::op(mnemonic, size, form)
}
