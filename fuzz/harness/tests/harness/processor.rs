//! Each machine instruction's declared meaning and encoding, against the processor.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use phizz_codegen::{Context, Options, Pass};
use phizz_harness::generator::Choices;
use phizz_ir::target::{InstructionInfo, OperandRule};
use phizz_ir::{
    Base, Constant, Constraint, Definition, Effects, Function, Opcode, Operand, OperandKind, PReg,
    Position, Properties, Signature, Symbol, Symbols, TargetOp, Type, Variable,
};
use phizz_native::{Compiled, Native, Runs, Skip};
use phizz_oracle::interpreter::{Image, Input};
use phizz_oracle::verifier::Verifier;
use phizz_x64::abi::ARGUMENT_REGISTERS;
use phizz_x64::registers::{FrameNeeds, GPR, XMM, class_of, xmm};
use phizz_x64::{Address, Cond, Form, Kind, Mnemonic, Size, build, key, op, target};

/// Each variant has registers, an address and an immediate of its own.
const VARIANTS: u64 = 4;
const INPUTS: usize = 16;
/// Where things are in the variable: the arguments, the memory operand, the defs and the flags.
const OPERAND: i64 = 48;
const RESULTS: i64 = 64;
const FLAGS: i64 = 96;

/// A function that runs one instruction on its arguments, and shows all that it writes.
struct Trial<'a, 'c> {
    function: Function,
    variable: Symbol,
    choices: &'a mut Choices<'c>,
    free: Vec<PReg>,
    next_argument: i64,
}

fn physical(reg: PReg, ty: Type) -> Operand {
    Operand::new(OperandKind::Physical(reg, ty))
}

/// A value that is often at the edge of a range, as an integer or as a float of either size.
fn interesting(choices: &mut Choices<'_>) -> u64 {
    let floats = [0.0, -0.0, 0.5, -1.5, 2.5, 1e-310, 3e9, -3e9, 1e19, f64::INFINITY, f64::NAN];
    match choices.below(6) {
        0 => choices.word(),
        1 => choices.below(70) as u64,
        2 => choices.pick(&floats).to_bits(),
        3 => (choices.pick(&floats) as f32).to_bits().into(),
        _ => 1_u64
            .unbounded_shl(choices.pick(&[0, 7, 8, 15, 16, 31, 32, 63, 64]))
            .wrapping_sub(choices.below(2) as u64),
    }
}

impl Trial<'_, '_> {
    fn end(&self) -> Position {
        Position::End(self.function.last_block().unwrap())
    }

    fn add(&mut self, op: TargetOp, results: &[Operand], values: &[Operand]) {
        let end = self.end();
        build(&mut self.function, end, op, results, values);
    }

    fn generic(&mut self, opcode: Opcode, defs: &[Operand], inputs: &[Operand]) {
        self.function.insert(self.end(), opcode, defs, inputs);
    }

    fn place(&mut self, offset: i64) -> [Operand; 4] {
        Address { anchor: Some(Base::Symbol(self.variable)), offset, ..Address::default() }
            .inputs(&mut self.function)
    }

    fn mover(&self, reg: Operand, form: Form) -> TargetOp {
        let mnemonic =
            if reg.preg().and_then(class_of) == Some(GPR) { Mnemonic::Mov } else { Mnemonic::Movs };
        op(mnemonic, Size::of(self.function.type_of(reg).unwrap()), form)
    }

    fn store(&mut self, offset: i64, reg: Operand) {
        let values = [&self.place(offset)[..], &[reg]].concat();
        self.add(self.mover(reg, Form::Mr), &[], &values);
    }

    fn register(&mut self, rule: OperandRule) -> Operand {
        let OperandRule::Register { class, ty, constraint, .. } = rule else { unreachable!() };
        let free = self.free.iter().position(|&reg| class_of(reg) == Some(class)).unwrap();
        physical(
            if let Constraint::Fixed(reg) = constraint { reg } else { self.free.remove(free) },
            ty,
        )
    }

    fn load_argument(&mut self, reg: Operand) -> Operand {
        let place = self.place(self.next_argument);
        self.next_argument += i64::from(self.function.type_of(reg).unwrap().width().bytes().max(8));
        self.add(self.mover(reg, Form::Rm), &[reg], &place);
        reg
    }

    fn holding(&mut self, rule: OperandRule, value: Constant) -> Operand {
        let (reg, value) = (self.register(rule), self.function.constant(value));
        self.generic(
            Opcode::Copy,
            &[physical(reg.preg().unwrap(), self.function.type_of(value).unwrap())],
            &[value],
        );
        reg
    }

    /// One of the ways to name the memory operand, or for `lea` any number.
    fn address(&mut self, rule: OperandRule, is_number: bool) -> [Operand; 4] {
        let (has_base, has_index) = (self.choices.chance(2, 3), self.choices.chance(1, 2));
        let mut address = Address { shift: self.choices.below(4) as u8, ..Address::default() };
        address.offset = self.choices.pick(&[0, 0, 8, -128, 127, 128, 70_000, 1 << 40]);
        if is_number {
            [address.base, address.index] = [has_base, has_index]
                .map(|has| has.then(|| self.register(rule)).map(|reg| self.load_argument(reg)));
            return address.inputs(&mut self.function);
        }
        address.index = has_index.then(|| self.holding(rule, Constant::bits(Type::I64, 3)));
        let (variable, rest) =
            (Base::Symbol(self.variable), OPERAND - if has_index { 3 << address.shift } else { 0 });
        match has_base {
            true => {
                address.base =
                    Some(self.holding(rule, Constant::Address(variable, rest - address.offset)))
            }
            false => (address.anchor, address.offset) = (Some(variable), rest),
        }
        address.inputs(&mut self.function)
    }

    /// Sets the flags from the last two arguments. Only a float comparison defines the parity.
    fn set_flags(&mut self, by_floats: bool) {
        let (class, ty, compare) = if by_floats {
            (XMM, Type::F64, Mnemonic::Ucomis)
        } else {
            (GPR, Type::I64, Mnemonic::Cmp)
        };
        let reg = self.register(OperandRule::Register {
            class,
            ty,
            constraint: Constraint::Any,
            early_clobber: false,
        });
        let (first, second) = (self.place(32), self.place(40));
        self.add(self.mover(reg, Form::Rm), &[reg], &first);
        self.add(op(compare, Size::S64, Form::Rm), &[], &[&[reg], &second[..]].concat());
    }

    fn write(&mut self, tested: TargetOp, info: &InstructionInfo, by_floats: bool) {
        let params = ARGUMENT_REGISTERS.map(|reg| physical(reg, Type::I64));
        self.generic(Opcode::Params, &params, &[]);
        (0..).step_by(8).zip(params).for_each(|(offset, param)| self.store(offset, param));
        self.store(OPERAND, params[1]);
        self.store(OPERAND + 8, params[0]);

        let is_register = |rule: &&OperandRule| matches!(rule, OperandRule::Register { .. });
        let results: Vec<_> =
            info.defs.iter().filter(is_register).map(|&rule| self.register(rule)).collect();
        let (mut values, mut rules, mut taken) = (Vec::new(), &info.inputs[..], None);
        let has_memory = key(tested).form.kinds().contains(&Kind::Memory);
        while let Some(&rule) = rules.split_off_first() {
            match (rule, rules) {
                (
                    _,
                    [
                        OperandRule::Register { .. },
                        OperandRule::Constant(_),
                        OperandRule::Constant(Type::Ptr),
                        rest @ ..,
                    ],
                ) if has_memory => {
                    values.extend(self.address(rule, key(tested).mnemonic == Mnemonic::Lea));
                    rules = rest;
                }
                (OperandRule::Register { constraint, .. }, _) => {
                    let reg = if let Constraint::Tied(def) = constraint {
                        results[def as usize]
                    } else {
                        self.register(rule)
                    };
                    values.push(self.load_argument(reg));
                }
                (OperandRule::Constant(ty), _) => {
                    values.push(self.function.bits(ty, interesting(self.choices).into()))
                }
                (OperandRule::Physical(..), _) => self.set_flags(by_floats),
                _ => values.push((*taken.insert(self.function.make_block())).into()),
            }
        }
        self.add(tested, &results, &values);
        if info.defs.len() > results.len() {
            for (offset, cond) in (FLAGS..).zip([Cond::B, Cond::E, Cond::S, Cond::O, Cond::P]) {
                let place = self.place(offset);
                self.add(op(Mnemonic::Set(cond), Size::S8, Form::M), &[], &place);
            }
        }
        self.show(&results, taken);
    }

    /// A float is returned, since the bits of a NaN in memory would count.
    fn show(&mut self, results: &[Operand], taken: Option<phizz_ir::Block>) {
        let ty = self.function.signature().results[0].ty;
        let [mut shown, other] = [0, 1].map(|bits| self.function.bits(ty, bits));
        if ty.is_float() {
            shown = physical(xmm(0), ty);
            self.generic(Opcode::Copy, &[shown], &[results[0]]);
        } else {
            (RESULTS..)
                .step_by(16)
                .zip(results)
                .for_each(|(offset, &result)| self.store(offset, result));
        }
        if let Some(taken) = taken {
            self.function.add_block();
            self.generic(Opcode::Return, &[], &[other]);
            self.function.append_block(taken);
        }
        self.generic(Opcode::Return, &[], &[shown]);
        self.function.update_edges();
    }
}

fn trial(
    tested: TargetOp,
    info: &InstructionInfo,
    variant: u64,
    choices: &mut Choices<'_>,
) -> (Symbols, Function) {
    let result = info.defs.first().and_then(|def| def.ty()).filter(|ty| ty.is_float());
    let (mut symbols, signature) =
        (Symbols::default(), Signature::new(&[Type::I64; 6], &[result.unwrap_or(Type::I8)]));
    let variable = symbols
        .define("memory", Definition::Variable(Variable { size: 104, ..Variable::default() }));
    if variant.is_multiple_of(2) {
        symbols.get_mut(variable).visibility = phizz_ir::Visibility::Hidden;
    }
    let mut function =
        Function::new(symbols.define("f", Definition::Function(signature.clone())), signature);
    function.properties = Properties::SELECTED | Properties::PHI_FREE | Properties::ALLOCATED;
    function.target = Some(target());
    function.add_block();

    let is_fixed = |reg: &PReg| {
        let mut rules = info.defs.iter().chain(&info.inputs);
        rules.any(|rule| matches!(rule, OperandRule::Register { constraint, .. } if *constraint == Constraint::Fixed(*reg)))
    };
    let mut free: Vec<_> = [GPR, XMM]
        .into_iter()
        .flat_map(|class| FrameNeeds::default().allocatable(class))
        .filter(|reg| !is_fixed(reg))
        .collect();
    choices.shuffle(&mut free);
    let mut trial = Trial { function, variable, choices, free, next_argument: 0 };
    trial.write(tested, info, variant == 0);
    (symbols, trial.function)
}

#[test]
fn every_instruction_does_what_it_declares() {
    let (mut context, mut native, mut verifier) =
        (Context::default(), Native::default(), Verifier::default());
    let target = target();
    let mut wrong = Vec::new();
    for (tested, info) in
        target.instructions.iter().filter(|(_, info)| !info.effects.contains(Effects::BARRIER))
    {
        let mut judged = 0;
        for variant in 0..VARIANTS {
            let mut choices = Choices::seeded(variant, tested.as_u32().into());
            let (symbols, source) = trial(tested, info, variant, &mut choices);
            verifier
                .verify(&symbols, &source)
                .unwrap_or_else(|violation| panic!("{}: {violation:?}", info.name));
            let mut function = source.clone();
            context.begin(&Options::default());
            for pass in ["frame", "emit"] {
                context.run(Pass::named(pass).unwrap(), &symbols, &mut function).unwrap();
            }
            let mut input = || {
                let mut arguments = [(); 6].map(|()| u128::from(interesting(&mut choices)));
                if choices.chance(1, 6) {
                    (arguments[1], arguments[5]) = (arguments[0], arguments[4]);
                }
                Input::with_arguments(arguments)
            };
            let inputs: Vec<_> = (0..INPUTS).map(|_| input()).collect();
            let runs =
                Runs { image: &Image::new(&symbols), source: &source, inputs: &inputs, fuel: 1000 };
            match native
                .check(runs, Compiled { function: &function, code: context.code().unwrap() })
            {
                // Only undefined behaviour, such as dividing by zero, excuses an input.
                Ok(verdicts)
                    if verdicts
                        .iter()
                        .all(|verdict| matches!(verdict, Ok(()) | Err(Skip::NothingShown))) =>
                {
                    judged += verdicts.iter().flatten().count();
                }
                outcome => wrong.push(format!("{}, variant {variant}: {outcome:?}", info.name)),
            }
        }
        assert!(
            judged >= INPUTS || !wrong.is_empty(),
            "{} was judged on {judged} inputs",
            info.name
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
