//! Writes out the instructions of the pattern that fits a value. Both selectors do it here.

use super::choices::Choice;
use super::code::Code;
use super::counters::Count;
use super::matcher::{Bound, Subject};
use super::route::class_of;
use super::rules::{Form, MAX_VARIABLES, Operator, Table, Term};
use crate::Fault;
use phizz_ir::Constraint::Tied;
use phizz_ir::target::OperandRule;
use phizz_ir::{
    Block, Class, Const, Constant, Effects, Op, Opcode, Operand, OperandFlags, OperandKind, Part,
    TargetOp, Type, VReg,
};
use phizz_x64::registers::{CLOBBERS, FLAGS, FLAGS_TYPE, GPR, NONE, XMM, natural_class};
use phizz_x64::{Address, Cond, Key, Mnemonic};

const FLAGS_OPERAND: Operand = Operand::new(OperandKind::Physical(FLAGS, FLAGS_TYPE));
/// No instruction has more defs and inputs together.
const MAX_OPERANDS: usize = 8;

/// A selector, as the patterns see it.
pub trait Host<'a, 'e: 'a>: Subject {
    fn code(&mut self) -> &mut Code<'a, 'e>;
    /// The register or constant that gives `value`, which will now have to be computed.
    fn operand(&mut self, value: Self::Value) -> Operand;
    /// The constant for a slot's or symbol's address.
    fn anchor(&self, value: Self::Value) -> Const;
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
    let is_test = host.key(root).is_test();
    if is_test && Table::Legalise.matcher().find(host, root, false).is_some() {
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

    fn constant(&mut self, term: &Term, variables: &Variables<H>) -> u64 {
        term.evaluate(&Bound(self.host, variables)) as u64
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
                self.host.code().number(term.ty, bits)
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
        mut wanted: Option<VReg>,
    ) -> Option<Operand> {
        let info = super::rules::describe(op);
        // The defs, then the inputs. The flags are the last input, so nothing comes between them
        // and their reader.
        let mut operands = [FLAGS_OPERAND; MAX_OPERANDS];
        let (defs, inputs) = operands.split_at_mut(info.defs.len());
        let mut count = 0;
        for input in &term.inputs {
            match (input.form, info.inputs[count]) {
                (Form::At | Form::Memory, _) => {
                    self.address(input, variables, &mut inputs[count..]);
                    count += Address::INPUTS - 1;
                }
                (Form::Flags { .. }, _) => op = on_condition(op, self.flags(input, variables)),
                (_, OperandRule::Register { class, constraint: constraint @ Tied(_), .. }) => {
                    // A def and the input that is tied to it have one type.
                    let updated = self.register(input, variables, class);
                    let code = self.host.code();
                    let reg = (wanted.filter(|&reg| class_of(code.function, reg) == class))
                        .unwrap_or_else(|| code.function.add_vreg_like(updated));
                    let updated = code.as_type(updated.into(), code.function.vreg_type(reg));
                    (inputs[count], wanted) = (Operand { constraint, ..updated }, Some(reg));
                }
                (_, OperandRule::Register { class, constraint, .. }) => {
                    inputs[count] =
                        Operand { constraint, ..self.readable(input, variables, class) };
                }
                (_, OperandRule::Constant(ty)) => {
                    let bits = self.constant(input, variables);
                    inputs[count] = self.host.code().number(ty, bits);
                }
                _ => _ = self.value(input, variables, None),
            }
            count += 1;
        }
        let last = match self.outcome {
            Outcome::Branch(target) if count < info.inputs.len() => Some(target.into()),
            _ => info.effects.contains(Effects::CALLS).then_some(CLOBBERS),
        };
        if let Some(last) = last {
            inputs[count] = last;
            count += 1;
        }
        let code = self.host.code();
        for (index, rule) in info.defs.iter().enumerate() {
            if let OperandRule::Register { class, ty, constraint, early_clobber } = *rule {
                let given = wanted.filter(|&r| index == def && class_of(code.function, r) == class);
                let reg = given.unwrap_or_else(|| code.temporary(ty, class));
                defs[index] = Operand { constraint, ..reg.into() };
                defs[index].flags.set(OperandFlags::EARLY_CLOBBER, early_clobber);
            }
        }
        code.generic(Opcode::Target(op), defs, &inputs[..count]);
        defs.get(def).map(|def| Operand::new(def.kind))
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

    /// Writes the inputs that stand for a memory operand.
    fn address(&mut self, term: &Term, variables: &Variables<H>, inputs: &mut [Operand]) {
        let (memory, variables) = match term.form {
            Form::At => self.nested(Table::Address, term, variables),
            _ => (term, *variables),
        };
        let [base, index, shift, displacement] = &memory.inputs[..] else {
            unreachable!("`mem` has four parts")
        };
        for (input, part) in inputs.iter_mut().zip([base, index]) {
            *input = match part.form {
                Form::None => Operand::new(OperandKind::Physical(NONE, part.ty)),
                _ => self.readable(part, &variables, GPR),
            };
        }
        let shift = self.constant(shift, &variables);
        inputs[2] = self.host.code().number(Type::I64, shift);
        inputs[3] = self.displacement(displacement, &variables);
    }

    /// A number, an address, or the sum of an address and a number.
    #[inline]
    fn displacement(&mut self, term: &Term, variables: &Variables<H>) -> Operand {
        if term.is_constant {
            let offset = term.ty.width().signed(self.constant(term, variables).into());
            return self.host.code().number(Type::Ptr, offset as u64);
        }
        let Form::Variable(index) = term.inputs.first().unwrap_or(term).form else {
            unreachable!("an address is a variable")
        };
        let anchor = self.host.anchor(variables[index]);
        let Some(offset) = term.inputs.get(1).map(|offset| self.constant(offset, variables)) else {
            return Operand::new(OperandKind::Const(anchor));
        };
        let function = &mut *self.host.code().function;
        let Constant::Address(base, start) = function[anchor] else { unreachable!("it is one") };
        let start = if Fault::IselDropsAnchorOffset.is_on() { 0 } else { start };
        function.constant(Constant::Address(base, start.wrapping_add(offset as i64)))
    }

    fn choose(&mut self, term: &Term, variables: &Variables<H>, result: VReg) -> VReg {
        let [if_true, if_false] = [0, 1].map(|index| {
            let value = self.register(&term.inputs[index], variables, XMM);
            let code = self.host.code();
            code.as_type(value.into(), code.function.vreg_type(result))
        });
        let condition = self.flags(&term.inputs[2], variables);
        let inputs = [FLAGS_OPERAND, if_true, if_false];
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
