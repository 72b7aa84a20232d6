//! Writes out the left side of one of the instruction selector's rules, so that each is reached,
//! however rare its shape, as soon as it is in the table.

use super::Writer;
use super::scope::Value;
use crate::generator::{Choices, Features, constants};
use phizz_codegen::passes::isel::known_bits::KnownBits;
use phizz_codegen::passes::isel::rules::{
    Constants, Form, MAX_VARIABLES, Operator, Rule, Sort, Table, Term,
};
use phizz_ir::{Access, Op, Operand, Type};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// How often constants are drawn before those that fail the guards have to do.
const ATTEMPTS: usize = 48;

/// The widths of each rule that can be written anywhere, each with the features that it takes.
static RULES: LazyLock<Vec<Vec<(&Rule, Features)>>> = LazyLock::new(|| {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), FxHashMap::default());
    let tables = [Table::Combine, Table::Legalise, Table::Pattern, Table::Condition];
    for rule in tables.into_iter().flat_map(Table::rules) {
        if let Some(features) = features_of(rule, &rule.source) {
            let place = *places.entry(rule.name()).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push((rule, features));
        }
    }
    groups
});

/// What it takes to write `term`. Branches, addresses and conversions that need a range check are
/// left to the parts of the generator that can make them safe.
fn features_of(rule: &Rule, term: &Term) -> Option<Features> {
    use Op::*;
    let own = match term.form {
        Form::Variable(index) => match rule.variables[index].sort {
            Sort::Slot | Sort::Symbol => return None,
            _ => Features::empty(),
        },
        Form::Apply(Operator::Op(op)) => match op {
            FToSI | FToUI => return None,
            And | Or | Xor if term.ty.is_float() => return None,
            UDiv | SDiv | URem | SRem => Features::DIVISION,
            Popcount | Clz | Ctz | Bswap => Features::BIT_OPERATIONS,
            Fshl | Fshr => Features::FUNNEL_SHIFTS,
            UMin | UMax | SMin | SMax | Abs => Features::MIN_MAX,
            UMulHigh | SMulHigh | UAddO | SAddO | USubO | SSubO | UMulO | SMulO => {
                Features::OVERFLOW_OPERATIONS
            }
            FRem | Fma | Floor | Ceil | FTrunc | Round | RoundEven => Features::FLOAT_LIBRARY,
            AnyExt => Features::UNDEFINED_VALUES,
            _ => Features::empty(),
        },
        Form::Apply(Operator::Load | Operator::Store) => Features::MEMORY,
        Form::Apply(_) => return None,
        _ => Features::empty(),
    };
    let own = if term.ty.is_float() { own | Features::FLOATS } else { own };
    term.inputs.iter().try_fold(own, |all, input| Some(all | features_of(rule, input)?))
}

/// What is to be known of each variable.
#[derive(Default)]
struct Drawn([KnownBits; MAX_VARIABLES]);

impl Constants for Drawn {
    fn known(&self, variable: usize) -> KnownBits {
        self.0[variable]
    }
}

fn asks_known_bits(term: &Term, variable: usize) -> bool {
    matches!(term.form, Form::Zeros(index) | Form::Ones(index) if index == variable)
        || term.inputs.iter().any(|input| asks_known_bits(input, variable))
}

/// Guards mostly ask for masks, single bits, small numbers, or a tie to an earlier constant.
fn draw_bits(choices: &mut Choices, ty: Type, earlier: u64) -> u64 {
    let width = u64::from(ty.bits());
    let any = 1 + choices.below(width as usize) as u64;
    let low_mask = u64::MAX >> (64 - choices.pick(&[any, any, 5, 6, 8, 16, 32]));
    let bits = match choices.below(10) {
        _ if ty.is_float() => constants::any(choices, ty) as u64,
        0 => low_mask,
        1 => !low_mask,
        2 => low_mask & !earlier,
        3 => choices.pick(&[!earlier, width.wrapping_sub(earlier), !earlier & !low_mask]),
        4 => choices.pick(&[1 << (any - 1), !(1 << (any - 1))]),
        5 => choices.pick(&[any - 1, any % 4]),
        _ => constants::any(choices, ty) as u64,
    };
    bits & ty.width().mask() as u64
}

impl Drawn {
    fn new(choices: &mut Choices, rule: &Rule) -> Self {
        // One decision of the case stands for all attempts.
        let choices = &mut Choices::seeded(choices.word(), 0);
        let mut drawn = Self::default();
        for _ in 0..ATTEMPTS {
            let mut earlier = 0;
            for (index, variable) in rule.variables.iter().enumerate() {
                if variable.sort == Sort::Number {
                    earlier = draw_bits(choices, variable.ty, earlier);
                    drawn.0[index] = KnownBits::exactly(variable.ty, earlier);
                } else if rule.guards.iter().any(|guard| asks_known_bits(guard, index)) {
                    earlier = draw_bits(choices, variable.ty, earlier);
                    let ones = choices.pick(&[0, 0, earlier]);
                    drawn.0[index] = KnownBits { zeros: earlier & !ones, ones };
                }
            }
            if rule.guards_hold(&drawn) {
                break;
            }
        }
        drawn
    }
}

/// A rule that is being written.
struct Instance {
    rule: &'static Rule,
    drawn: Drawn,
    operands: [Option<Operand>; MAX_VARIABLES],
    /// The address of its load and store.
    place: Option<(Access, Operand)>,
}

impl Writer<'_, '_> {
    pub(super) fn write_rule(&mut self) {
        let widths = &RULES[self.choices.below(RULES.len())];
        let (rule, features) = self.choices.pick(widths);
        if !self.style.has(features) {
            return self.write_idiom();
        }
        let drawn = Drawn::new(self.choices, rule);
        let mut instance = Instance { rule, drawn, operands: Default::default(), place: None };
        self.bind(&mut instance, &rule.source);
        let source = &rule.source;
        if source.form == Form::Apply(Operator::Store) {
            let value = self.write_term(&instance, &source.inputs[1]);
            let (access, address) = instance.place.expect("the address is bound");
            self.code.store(access, address, value);
            return;
        }
        let mut result = self.write_term(&instance, source);
        if let Some(defined) = defined_bits(source) {
            result = self.code.op_with(Op::And, result, defined);
        }
        if self.code.function.as_constant(result).is_none() {
            self.define(result);
        }
    }

    /// Writes the leaves first, so that nothing stands between the nodes of the pattern.
    fn bind(&mut self, instance: &mut Instance, term: &Term) {
        match term.form {
            Form::Variable(index) if instance.operands[index].is_none() => {
                let (sort, known) = (instance.rule.variables[index].sort, instance.drawn.0[index]);
                instance.operands[index] = Some(match sort {
                    Sort::Number => self.code.bits(term.ty, known.ones.into()),
                    Sort::Test => self.condition(),
                    _ => self.value_with(term.ty, known),
                });
            }
            Form::Apply(Operator::Load | Operator::Store) => {
                if instance.place.is_none() {
                    let access = Access::natural(term.ty);
                    let place = self.address(term.ty.width().bytes(), access.align);
                    instance.place = Some((access, place.pointer));
                }
                term.inputs[1..].iter().for_each(|input| self.bind(instance, input));
            }
            _ => term.inputs.iter().for_each(|input| self.bind(instance, input)),
        }
    }

    /// A register of which so much can be known, by a way that merges with no mask around it.
    fn value_with(&mut self, ty: Type, known: KnownBits) -> Operand {
        let value = self.value_of(ty);
        if known == KnownBits::default() {
            return self.make_exact(value);
        }
        let (other, unknown) = (self.register(ty), !(known.zeros | known.ones));
        let [a, b] = [value.operand, other].map(|x| self.code.op_with(Op::And, x, unknown.into()));
        let b = if known.ones == 0 { b } else { self.code.op_with(Op::Or, b, known.ones.into()) };
        let operand = self.code.op(Op::Xor, &[a, b]);
        self.state.scope.offer(Value { operand, ty, exact: true });
        operand
    }

    fn write_term(&mut self, instance: &Instance, term: &Term) -> Operand {
        let op = match term.form {
            Form::Variable(index) => return instance.operands[index].expect("it is bound"),
            Form::Literal(bits) => return self.code.bits(term.ty, bits),
            Form::Apply(Operator::Op(op)) => op,
            Form::Apply(_) => {
                let (access, address) = instance.place.expect("the address is bound");
                return self.code.load(access, term.ty, address);
            }
            _ => return self.write_term(instance, &term.inputs[0]),
        };
        let mut inputs = [self.write_term(instance, &term.inputs[0]); 3];
        for (operand, input) in inputs.iter_mut().zip(&term.inputs).skip(1) {
            *operand = self.write_term(instance, input);
        }
        if op.is_division() {
            inputs[1] = self.safe_divisor(op, term.ty, inputs[1]);
        } else if matches!(op, Op::Shl | Op::LShr | Op::AShr) {
            inputs[1] = self.safe_amount(instance, &term.inputs[1], inputs[1]);
        }
        self.code.value(phizz_ir::Opcode::Op(op), term.ty, &inputs[..op.arity()])
    }

    fn safe_divisor(&mut self, op: Op, ty: Type, wanted: Operand) -> Operand {
        let signed = matches!(op, Op::SDiv | Op::SRem);
        match self.code.function.as_bits(wanted) {
            Some(bits) if bits != 0 && !(signed && bits == ty.width().mask()) => wanted,
            _ => self.divisor(ty, signed),
        }
    }

    /// `amount`, which was written for `term`, brought below the width.
    fn safe_amount(&mut self, instance: &Instance, term: &Term, amount: Operand) -> Operand {
        let most = u128::from(term.ty.bits() - 1);
        if let Some(bits) = self.code.function.as_bits(amount) {
            return self.code.bits(term.ty, bits & most);
        }
        match (term.form, &term.inputs[..]) {
            (Form::Apply(Operator::Op(Op::And)), [_, mask])
                if mask.is_constant && mask.evaluate(&instance.drawn) <= most =>
            {
                amount
            }
            (Form::Apply(Operator::Op(Op::ZExt)), [narrow]) => {
                let narrow = self.write_term(instance, narrow);
                let masked = self.code.op_with(Op::And, narrow, most);
                self.code.convert(Op::ZExt, term.ty, masked)
            }
            _ => self.code.op_with(Op::And, amount, most),
        }
    }
}

/// The bits of `term` that are defined, if an `anyext` leaves some that are not.
fn defined_bits(term: &Term) -> Option<u128> {
    let narrow =
        term.inputs.first().filter(|_| term.form == Form::Apply(Operator::Op(Op::AnyExt)))?;
    Some(defined_bits(narrow).unwrap_or(narrow.ty.width().mask()))
}
