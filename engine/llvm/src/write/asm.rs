//! Inline assembly and asm goto.

use super::Architecture;
use super::body::Body;
use super::control::label_list;
use super::registers::Values;
use super::value::{Atom, Value, list, typed_list, when};
use phizz_ir::{Base, Block, Constraint, Effects, Inst, Operand, OperandFlags, Type};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::fmt::{self, Display};

/// How many registers one statement may ask for. x86-64 has a dozen to spare, and LLVM gives up
/// when they run out, so more operands are spread over several statements.
const REGISTERS: usize = 8;

/// One register of an empty template.
#[derive(Clone, Copy)]
struct Register<'a> {
    input: Option<Value<'a>>,
    /// Its type, if it is an output.
    output: Option<Type>,
    is_early: bool,
}

/// Whether a general register takes the type as it is.
fn fits_register(ty: Type) -> bool {
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::Ptr].contains(&ty)
}

impl<'a> Body<'a> {
    fn in_registers(&mut self, value: Value<'a>) -> Values<'a> {
        if fits_register(value.ty.ty) {
            [value].into_iter().collect()
        } else {
            self.words(value).collect()
        }
    }

    pub fn asm(&mut self, effects: Effects, defs: &[Operand], inputs: &[Operand]) {
        let values = self.read_all(inputs);
        let mut registers = SmallVec::<[Register<'a>; REGISTERS]>::new();
        let mut is_tied = SmallVec::<[bool; REGISTERS]>::from_elem(false, inputs.len());
        for (index, &def) in defs.iter().enumerate() {
            let tie = u8::try_from(index).map(Constraint::Tied);
            let tied = inputs.iter().position(|input| Ok(input.constraint) == tie);
            let words = tied.map(|input| {
                is_tied[input] = true;
                self.in_registers(values[input])
            });
            let ty = self.type_of(def);
            registers.extend((0..ty.bits().div_ceil(64) as usize).map(|word| Register {
                input: words.as_ref().map(|words| words[word]),
                output: Some(if fits_register(ty) { ty } else { Type::I64 }),
                is_early: def.flags.contains(OperandFlags::EARLY_CLOBBER),
            }));
        }
        for (&value, _) in values.iter().zip(is_tied).filter(|&(_, is_tied)| !is_tied) {
            let words = self.in_registers(value).into_iter();
            registers.extend(words.map(|it| Register {
                input: Some(it),
                output: None,
                is_early: false,
            }));
        }
        let mut outputs = Values::new();
        for some in registers.chunks(REGISTERS).chain(registers.is_empty().then_some(&[][..])) {
            self.asm_statement(effects, some, &mut outputs);
        }
        let mut rest = &outputs[..];
        for &def in defs {
            let (ty, words);
            ty = self.type_of(def);
            (words, rest) = rest.split_at(ty.bits().div_ceil(64) as usize);
            let value = if fits_register(ty) { words[0] } else { self.join_words(words, ty) };
            self.copy(def, value);
        }
    }

    /// The outputs among `registers` come first.
    fn asm_statement(
        &mut self,
        effects: Effects,
        registers: &[Register<'a>],
        outputs: &mut Values<'a>,
    ) {
        let dialect = self.globals.dialect;
        let types = registers.iter().filter_map(|it| it.output).map(|ty| dialect.ty(ty));
        let inputs: Values = registers.iter().filter_map(|it| it.input).collect();
        let constraints = fmt::from_fn(|f| {
            let mut separator = "";
            let mut add =
                |text: &dyn Display| write!(f, "{}{text}", std::mem::replace(&mut separator, ","));
            for register in registers.iter().filter(|it| it.output.is_some()) {
                add(&if register.is_early { "=&r" } else { "=r" })?;
            }
            for (index, register) in
                registers.iter().enumerate().filter(|(_, it)| it.input.is_some())
            {
                add(if register.output.is_some() { &index } else { &"r" })?;
            }
            let touches_memory =
                effects.intersects(Effects::READS | Effects::WRITES | Effects::CALLS);
            if touches_memory { add(&"~{memory}") } else { Ok(()) }
        });
        let volatile = when(effects.contains(Effects::ORDERED), "sideeffect ");
        let unique = when(effects.contains(Effects::UNIQUE), " noduplicate");
        let asm = format_args!(
            "asm {volatile}\"\", \"{constraints}\"({}) nounwind{unique}",
            typed_list(&inputs)
        );
        match (types.clone().next(), types.clone().count()) {
            (None, _) => self.line(format_args!("call void {asm}")),
            (Some(ty), 1) => outputs.push(self.compute(ty.ty, format_args!("call {ty} {asm}"))),
            _ => {
                let members = list(types.clone());
                let all = self.compute(Type::Ptr, format_args!("call {{ {members} }} {asm}"));
                outputs.extend(types.enumerate().map(|(index, ty)| {
                    self.compute(ty.ty, format_args!("extractvalue {{ {members} }} {all}, {index}"))
                }));
            }
        }
    }

    /// An output is the value that is moved to it, so all but one are plain copies: LLVM would
    /// return several as a structure, and there is no room on the edges to take that apart.
    pub fn asm_goto(&mut self, inst: Inst) {
        let (function, dialect) = (self.function, self.globals.dialect);
        let (defs, inputs) = function.defs_and_inputs(inst);
        let values = self.read_all(inputs);
        let (tested, mask) =
            self.test(values[0], function.as_bits(inputs[1]).expect("a mask is a number"));
        let through = defs.iter().position(|&def| {
            dialect.has_outputs_on_labels()
                && fits_register(self.type_of(def))
                && !self.takes_code(def)
        });
        for (index, &def) in defs.iter().enumerate().filter(|&(index, _)| Some(index) != through) {
            self.copy(def, values[2 + index]);
        }

        let mut targets: SmallVec<[Block; 4]> = function.targets(inst).collect();
        let mut arguments: Values =
            through.map(|index| values[2 + index]).into_iter().chain([tested]).collect();
        let moved = through.map(|index| values[2 + index].ty.ty);
        if dialect.passes_labels() {
            let mut seen = FxHashSet::default();
            targets.retain(|&mut target| seen.insert(target));
            arguments.extend(
                targets.iter().map(|&it| self.globals.address(Base::Block(function.symbol, it), 0)),
            );
        }
        let onward =
            self.onward(inst, |next| !(dialect.passes_labels() && targets.contains(&next)));
        let labels: SmallVec<[_; 4]> = targets.iter().map(|&target| self.edge(target)).collect();

        let result = through.map(|index| self.name_for(defs[index]));
        let head = fmt::from_fn(|f| match result {
            Some(name) => write!(f, "{name} = callbr {}", name.ty),
            None => f.write_str("callbr void"),
        });
        let constraints = fmt::from_fn(|f| {
            f.write_str(if moved.is_some() { "=&r,r,r" } else { "r" })?;
            targets.iter().try_for_each(|_| {
                f.write_str(if dialect.passes_labels() { ",i" } else { ",!i" })
            })?;
            f.write_str(when(dialect.architecture == Architecture::X86_64, ",~{flags}"))
        });
        let template = template(dialect.architecture, moved, tested.ty.ty, mask);
        let (arguments, labels) = (typed_list(&arguments), label_list(&labels));
        let asm = format_args!("asm sideeffect \"{template}\", \"{constraints}\"({arguments})");
        self.exit(format_args!("{head} {asm} to label %{onward} [{labels}]"), onward);
    }

    /// A register and an immediate that have a bit in common if `tested` and `mask` do. Only
    /// x86-64 tests with the immediate; elsewhere the register is an `i64` and all of it counts.
    fn test(&mut self, tested: Value<'a>, mask: u128) -> (Value<'a>, i32) {
        let (ty, width) = (tested.ty.ty, tested.ty.ty.width());
        let is_x86 = self.globals.dialect.architecture == Architecture::X86_64;
        if let (true, Ok(mask)) = (is_x86 && fits_register(ty), i32::try_from(width.signed(mask))) {
            return (tested, mask);
        }
        let mut common = match tested.atom {
            Atom::Bits(bits) => self.number(ty, bits & mask),
            _ => self.with("and", tested, mask),
        };
        if width.bits() > 64 {
            common = self.compute(Type::I1, format_args!("icmp ne {common:#}, 0"));
        }
        (self.resize("zext", common, Type::I64), -1)
    }
}

/// The operands are the output and its value if there is one, the tested register, and the label.
fn template(
    architecture: Architecture,
    moved: Option<Type>,
    tested: Type,
    mask: i32,
) -> impl Display {
    let suffix = |ty: Type| ["b", "w", "l", "q"][ty.width().bytes().ilog2() as usize];
    let register = if moved.is_some() { 2 } else { 0 };
    let label = register + 1;
    fmt::from_fn(move |f| match architecture {
        Architecture::X86_64 => {
            moved.map_or(Ok(()), |ty| write!(f, "mov{} $1,$0; ", suffix(ty)))?;
            write!(f, "test{} $${mask},${register}; jnz ${{{label}:l}}", suffix(tested))
        }
        Architecture::AArch64 => {
            let copy = when(moved.is_some(), "mov ${0:x},${1:x}; ");
            write!(f, "{copy}cbnz ${{{register}:x}},${{{label}:l}}")
        }
        // A conditional branch reaches only 4 KiB.
        Architecture::RiscV64 => {
            let copy = when(moved.is_some(), "mv $0,$1; ");
            write!(f, "{copy}beqz ${register},1f; j ${{{label}:l}}; 1:")
        }
    })
}
