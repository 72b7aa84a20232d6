//! The templates of asm goto that are understood: moves, a test, and a jump, in AT&T syntax,
//! and the writer's own for AArch64 and RISC-V.

use super::code::Code;
use phizz_ir::{Block, IntCond, Op, Operand, Type, Width};

/// What an operand of the template holds.
#[derive(Clone, Copy)]
pub enum Register {
    Output(Type, Option<Operand>),
    Input(Operand),
    /// It shares the register of the output with this index.
    SameAs(usize),
    Label(Block),
    Other,
}

/// The template leaves for `target` if `tested & mask` is not zero.
#[derive(Clone, Copy)]
pub struct Jump {
    pub tested: Operand,
    pub mask: Operand,
    pub target: Option<Block>,
}

/// Runs a template on symbolic registers. Each method gives nothing for what it does not know.
pub struct Machine<'c> {
    code: &'c mut Code,
    registers: Vec<Register>,
    /// The two operands of the last test.
    flags: Option<(Operand, Operand)>,
}

impl<'c> Machine<'c> {
    pub fn new(code: &'c mut Code, registers: Vec<Register>) -> Self {
        Self { code, registers, flags: None }
    }

    pub fn run(&mut self, template: &str) -> Option<Jump> {
        self.run_risc(template).or_else(|| self.run_x86(template))
    }

    /// A jump if a whole register is not zero, after at most one move.
    fn run_risc(&mut self, template: &str) -> Option<Jump> {
        let spellings = |copy: [&str; 2], tested: usize| {
            let label = tested + 1;
            [
                format!("{}cbnz ${{{tested}:x}},${{{label}:l}}", copy[0]),
                format!("{}beqz ${tested},1f; j ${{{label}:l}}; 1:", copy[1]),
            ]
        };
        let forms = [(["", ""], 0), (["mov ${0:x},${1:x}; ", "mv $0,$1; "], 2)];
        let (_, at) = forms
            .into_iter()
            .find(|&(copy, at)| spellings(copy, at).iter().any(|it| it == template))?;
        let &[Register::Input(tested), Register::Label(target)] = self.registers.get(at..at + 2)?
        else {
            return None;
        };
        match self.registers[..at] {
            _ if self.code.type_of(tested) != Type::I64 => return None,
            [] => {}
            [Register::Output(ty, _), Register::Input(value)]
                if self.code.type_of(value) == ty && ty.bits() <= 64 && !ty.is_float() =>
            {
                self.registers[0] = Register::Output(ty, Some(value));
            }
            _ => return None,
        }
        Some(Jump { tested, mask: self.code.bits(Type::I64, u128::MAX), target: Some(target) })
    }

    fn run_x86(&mut self, template: &str) -> Option<Jump> {
        let mut statements = template.split([';', '\n']).map(str::trim).filter(|it| !it.is_empty());
        while let Some(statement) = statements.next() {
            let (mnemonic, operands) = statement.split_once(char::is_whitespace)?;
            let Some((source, destination)) = operands.split_once(',') else {
                return self
                    .jump(mnemonic, operands.trim())
                    .filter(|_| statements.next().is_none());
            };
            let (source, destination) = (source.trim(), destination.trim());
            match mnemonic.strip_prefix("mov") {
                Some(suffix) => self.copy(suffix, source, destination)?,
                None => self.test(mnemonic.strip_prefix("test")?, source, destination)?,
            }
        }
        let zero = self.code.bits(Type::I32, 0);
        Some(Jump { tested: zero, mask: zero, target: None })
    }

    /// What each output holds in the end. One that was never written holds some value.
    pub fn outputs(&mut self) -> impl Iterator<Item = Operand> {
        self.registers.iter().filter_map(|register| match *register {
            Register::Output(ty, value) => Some(value.unwrap_or_else(|| {
                let undefined = self.code.undef(ty);
                self.code.freeze(undefined)
            })),
            _ => None,
        })
    }

    fn jump(&mut self, mnemonic: &str, label: &str) -> Option<Jump> {
        let Register::Label(target) = self.registers[self.operand(label)?.0] else { return None };
        let (tested, mask) = match mnemonic {
            "jmp" => (self.code.bits(Type::I32, 1), self.code.bits(Type::I32, 1)),
            "jnz" | "jne" => self.flags?,
            "jz" | "je" => {
                let common = self.code.op(Op::And, &<[_; 2]>::from(self.flags?)).ok()?;
                let is_zero = self.code.op_with(Op::ICmp(IntCond::Eq), common, 0).ok()?;
                (is_zero, self.code.bits(Type::I1, 1))
            }
            _ => return None,
        };
        Some(Jump { tested, mask, target: Some(target) })
    }

    fn copy(&mut self, suffix: &str, source: &str, destination: &str) -> Option<()> {
        let (index, width) = self.sized(suffix, destination)?;
        let Register::Output(ty, _) = self.registers[index] else { return None };
        // A move of 8 or 16 bits keeps the rest of the register, and one of 32 clears it.
        if ty.is_float() || width.bits() < ty.bits().min(32) {
            return None;
        }
        let mut value = self.read(source, width)?;
        if width.bits() < ty.bits().min(self.code.type_of(value).bits()) {
            value = self.code.as_integer(value).ok()?;
            value = self.code.convert(Op::Trunc, Type::Int(width), value).ok()?;
        }
        if self.code.type_of(value) != ty {
            value = self.code.as_integer(value).ok()?;
            value = self.code.resize(Op::ZExt, Type::Int(ty.width()), value).ok()?;
            value = self.code.reinterpret(ty, value).ok()?;
        }
        self.registers[index] = Register::Output(ty, Some(value));
        Some(())
    }

    fn test(&mut self, suffix: &str, first: &str, second: &str) -> Option<()> {
        let (_, width) = self.sized(suffix, second)?;
        let (other, value) = (self.read(first, width)?, self.read(second, width)?);
        let mut tested = self.code.as_integer(value).ok()?;
        let mask = self.code.function.as_bits(other);
        if mask.is_none() && other != value {
            let other = self.code.as_integer(other).ok()?;
            tested = self.code.op(Op::And, &[tested, other]).ok()?;
        }
        self.flags =
            Some((tested, self.code.like(tested, mask.unwrap_or(u128::MAX) & width.mask())));
        Some(())
    }

    /// The value of a register, or of an immediate in an instruction of this width.
    fn read(&mut self, text: &str, width: Width) -> Option<Operand> {
        if let Some(number) = text.strip_prefix("$$") {
            let (is_negative, digits) =
                number.strip_prefix('-').map_or((false, number), |it| (true, it));
            let (digits, radix) = match digits.strip_prefix('0') {
                Some(rest) if !rest.is_empty() => {
                    rest.strip_prefix('x').map_or((rest, 8), |it| (it, 16))
                }
                _ => (digits, 10),
            };
            let bits = u128::from_str_radix(digits, radix).ok()?;
            return Some(
                self.code
                    .bits(Type::Int(width), if is_negative { bits.wrapping_neg() } else { bits }),
            );
        }
        let value = match self.registers[self.operand(text)?.0] {
            Register::Input(value) | Register::Output(_, Some(value)) => value,
            _ => return None,
        };
        let ty = self.code.type_of(value);
        match self.code.function.as_bits(value) {
            _ if ty.is_float() || ty.bits() > 64 => None,
            // A constant may be printed as an immediate, which has a sign.
            Some(bits) if ty.bits() < width.bits() && ty.width().signed(bits) < 0 => None,
            _ => Some(value),
        }
    }

    /// The index of a register operand, and the width of the instruction that has it.
    fn sized(&self, suffix: &str, text: &str) -> Option<(usize, Width)> {
        let (index, modifier) = self.operand(text)?;
        let bits = match (suffix, modifier) {
            ("b", "" | "b") | ("", "b") => 8,
            ("w", "" | "w") | ("", "w") => 16,
            ("l", "" | "k") | ("", "k") => 32,
            ("q", "" | "q") | ("", "q") => 64,
            ("", "") => match self.registers[index] {
                Register::Output(ty, _) => ty.bits(),
                Register::Input(value) => self.code.type_of(value).bits(),
                _ => return None,
            },
            _ => return None,
        };
        (bits <= 64).then(|| (index, Width::of(bits)))
    }

    /// Reads `$1` or `${1:k}`.
    fn operand<'a>(&self, text: &'a str) -> Option<(usize, &'a str)> {
        let text = text.strip_prefix('$')?;
        let inner = text.strip_prefix('{').map_or(Some(text), |it| it.strip_suffix('}'))?;
        let (number, modifier) = inner.split_once(':').unwrap_or((inner, ""));
        let index =
            number.parse().ok().filter(|_| ["", "b", "w", "k", "q", "l"].contains(&modifier))?;
        match *self.registers.get::<usize>(index)? {
            Register::SameAs(output) => Some((output, modifier)),
            _ => Some((index, modifier)),
        }
    }
}
