//! The operations, and the small steps of arithmetic that the rest of the writer builds on.

use super::body::Body;
use super::value::{Atom, Value};
use phizz_ir::{Op, Opcode, Operand, Type};

/// What LLVM has for an operation.
enum Form {
    /// `name ty a, b`
    Binary(&'static str),
    /// `name ty a to ty`
    Cast(&'static str),
    Intrinsic(&'static str),
    /// An intrinsic with a last argument that would make some results poison.
    Flagged(&'static str),
    /// The second result of `name.with.overflow`.
    Overflow(&'static str),
    Special,
}

fn form(op: Op, from: Type, to: Type) -> Form {
    use Form::*;
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::UDiv | Op::SDiv | Op::URem | Op::SRem => {
            Binary(op.into())
        }
        Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr => Binary(op.into()),
        Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem => Binary(op.into()),
        Op::UMin | Op::UMax | Op::SMin | Op::SMax => Intrinsic(op.into()),
        Op::Bswap | Op::BitReverse | Op::Fshl | Op::Fshr => Intrinsic(op.into()),
        Op::Fma | Op::FAbs | Op::CopySign | Op::Sqrt => Intrinsic(op.into()),
        Op::Floor | Op::Ceil | Op::Round | Op::RoundEven => Intrinsic(op.into()),
        Op::FTrunc => Intrinsic("trunc"),
        Op::Popcount => Intrinsic("ctpop"),
        Op::UAddSat => Intrinsic("uadd.sat"),
        Op::SAddSat => Intrinsic("sadd.sat"),
        Op::USubSat => Intrinsic("usub.sat"),
        Op::SSubSat => Intrinsic("ssub.sat"),
        Op::Abs => Flagged("abs"),
        Op::Clz => Flagged("ctlz"),
        Op::Ctz => Flagged("cttz"),
        Op::UAddO => Overflow("uadd"),
        Op::SAddO => Overflow("sadd"),
        Op::USubO => Overflow("usub"),
        Op::SSubO => Overflow("ssub"),
        Op::UMulO => Overflow("umul"),
        Op::SMulO => Overflow("smul"),
        Op::Trunc | Op::ZExt | Op::SExt => Cast(op.into()),
        Op::AnyExt => Cast("zext"),
        Op::Bitcast => Cast(reinterpretation(from, to)),
        Op::FConvert => Cast(if to == Type::F64 { "fpext" } else { "fptrunc" }),
        Op::UIToF => Cast("uitofp"),
        Op::SIToF => Cast("sitofp"),
        Op::FToUI => Cast("fptoui"),
        Op::FToSI => Cast("fptosi"),
        Op::UMulHigh | Op::SMulHigh | Op::ICmp(_) | Op::FCmp(_) => Special,
        Op::Select | Op::PtrAdd | Op::FNeg => Special,
    }
}

const fn reinterpretation(from: Type, to: Type) -> &'static str {
    match (from, to) {
        (Type::Ptr, _) => "ptrtoint",
        (_, Type::Ptr) => "inttoptr",
        _ => "bitcast",
    }
}

impl<'a> Body<'a> {
    pub fn operation(&mut self, op: Op, def: Operand, inputs: &[Operand]) {
        let (ty, mut values) = (self.ty(self.type_of(def)), self.read_all(inputs));
        let first = values[0];
        // Where the IR gives undefined bits LLVM gives poison, which no later `and` gets rid of.
        let may_be_poison = match op {
            Op::Shl | Op::LShr | Op::AShr => self.greatest(inputs[1]) >= first.bits().into(),
            _ => matches!(op, Op::FToUI | Op::FToSI),
        };
        let name = if may_be_poison { self.fresh(ty.ty) } else { self.name_for(def) };
        match form(op, first.ty.ty, ty.ty) {
            Form::Binary(word) => {
                self.assign(name, format_args!("{word} {first:#}, {}", values[1]))
            }
            Form::Cast(word) => self.assign(name, format_args!("{word} {first:#} to {ty}")),
            form @ (Form::Intrinsic(word) | Form::Flagged(word)) => {
                values.extend(matches!(form, Form::Flagged(_)).then(|| self.number(Type::I1, 0)));
                let word = format_args!("{word}.{}", ty.mangled());
                let call = self.intrinsic(word, ty, &values);
                self.assign(name, call)
            }
            Form::Overflow(word) => {
                let word = format_args!("{word}.with.overflow.{}", first.ty);
                let pair = format_args!("{{ {}, i1 }}", first.ty);
                let call = self.intrinsic(word, pair, &values);
                let both = self.compute(Type::I1, call);
                self.assign(name, format_args!("extractvalue {pair} {both}, 1"))
            }
            Form::Special => self.special(op, name, &values),
        };
        if may_be_poison {
            self.define(def, format_args!("freeze {name:#}"));
        } else {
            self.commit(def, name);
        }
    }

    fn special(&mut self, op: Op, name: Value<'a>, values: &[Value<'a>]) -> Value<'a> {
        match (op, values) {
            (Op::ICmp(test), [a, b]) => {
                self.assign(name, format_args!("icmp {} {a:#}, {b}", <&str>::from(test)))
            }
            (Op::FCmp(test), [a, b]) => {
                self.assign(name, format_args!("fcmp {} {a:#}, {b}", <&str>::from(test)))
            }
            (Op::Select, [test, a, b]) => {
                self.assign(name, format_args!("select {test:#}, {a:#}, {b:#}"))
            }
            (Op::PtrAdd, [a, b]) => {
                self.assign(name, format_args!("getelementptr i8, {a:#}, {b:#}"))
            }
            (Op::FNeg, [a]) => self.assign(name, format_args!("fneg {a:#}")),
            _ => {
                let high = self.high_product(op == Op::SMulHigh, values[0], values[1]);
                let cast = if high.bits() > name.bits() { "trunc" } else { "bitcast" };
                self.assign(name, format_args!("{cast} {high:#} to {}", name.ty))
            }
        }
    }

    /// A bound on an integer, from the constant that it is or the one operation that computes it.
    fn greatest(&self, operand: Operand) -> u128 {
        let function = self.function;
        let computed = || {
            let reg = operand.vreg().filter(|_| !operand.is_undef() && self.is_ssa())?;
            let inst = self.buffers.definitions[reg].filter(|_| operand.part.is_none())?;
            let bound = function.as_bits(*function.inputs(inst).get(1)?)?;
            match function.opcode(inst) {
                Opcode::Op(Op::And | Op::UMin) => Some(bound),
                Opcode::Op(Op::URem) => bound.checked_sub(1),
                _ => None,
            }
        };
        function.as_bits(operand).or_else(computed).unwrap_or(u128::MAX)
    }

    /// The upper half of the double-width product, in the low bits of the result.
    fn high_product(&mut self, is_signed: bool, a: Value<'a>, b: Value<'a>) -> Value<'a> {
        let bits = a.bits();
        let wide = Type::int((2 * bits).min(128));
        let [a, b] =
            [a, b].map(|it| self.resize(if is_signed { "sext" } else { "zext" }, it, wide));
        if bits <= 64 {
            let product = self.binary("mul", a, b);
            return self.with("lshr", product, bits.into());
        }
        // Nothing here is wider than 128 bits, so multiply in halves. Each input is read twice,
        // and must be the same both times.
        let a = self.with("shl", a, (128 - bits).into());
        let upper = if is_signed { "ashr" } else { "lshr" };
        let halves = |this: &mut Self, whole| {
            (this.with(upper, whole, 64), this.with("and", whole, u64::MAX.into()))
        };
        let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|whole| {
            let whole = self.freeze(whole);
            halves(self, whole)
        });
        let lowest = self.binary("mul", a_low, b_low);
        let mut middle = self.with("lshr", lowest, 64);
        let mut high = self.binary("mul", a_high, b_high);
        for (left, right) in [(a_high, b_low), (a_low, b_high)] {
            let cross = self.binary("mul", left, right);
            let sum = self.binary("add", cross, middle);
            let carry;
            (carry, middle) = halves(self, sum);
            high = self.binary("add", high, carry);
        }
        high
    }

    pub fn binary(&mut self, word: &str, a: Value<'a>, b: Value<'a>) -> Value<'a> {
        self.compute(a.ty.ty, format_args!("{word} {a:#}, {b}"))
    }

    /// An operation whose second input is a constant.
    pub fn with(&mut self, word: &str, a: Value<'a>, bits: u128) -> Value<'a> {
        self.binary(word, a, self.number(a.ty.ty, bits))
    }

    pub fn freeze(&mut self, value: Value<'a>) -> Value<'a> {
        self.compute(value.ty.ty, format_args!("freeze {value:#}"))
    }

    /// An integer cut or extended to another width.
    pub fn resize(&mut self, extend: &str, value: Value<'a>, to: Type) -> Value<'a> {
        let word = if to.bits() < value.bits() { "trunc" } else { extend };
        match value.atom {
            _ if value.ty.ty == to => value,
            Atom::Bits(bits) if word != "sext" => self.number(to, bits),
            _ => self.compute(to, format_args!("{word} {value:#} to {}", self.ty(to))),
        }
    }

    /// The same bits as another type, one of the two being an integer.
    pub fn reinterpret(&mut self, value: Value<'a>, to: Type) -> Value<'a> {
        if value.ty.ty == to {
            return value;
        }
        let word = reinterpretation(value.ty.ty, to);
        self.compute(to, format_args!("{word} {value:#} to {}", self.ty(to)))
    }

    pub fn as_integer(&mut self, value: Value<'a>) -> Value<'a> {
        self.reinterpret(value, Type::Int(value.ty.ty.width()))
    }

    /// The bits of any value as one or two `i64`s, the lower first.
    pub fn words(&mut self, value: Value<'a>) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let value = self.as_integer(value);
        let low = self.resize("zext", value, Type::I64);
        let high = (value.bits() > 64).then(|| {
            let shifted = self.with("lshr", value, 64);
            self.resize("zext", shifted, Type::I64)
        });
        std::iter::once(low).chain(high)
    }

    /// Undoes [`Body::words`].
    pub fn join_words(&mut self, words: &[Value<'a>], ty: Type) -> Value<'a> {
        let integer = Type::Int(ty.width());
        let mut value = self.resize("zext", words[0], integer);
        if let Some(&high) = words.get(1) {
            let high = self.resize("zext", high, integer);
            let high = self.with("shl", high, 64);
            value = self.binary("or", value, high);
        }
        self.reinterpret(value, ty)
    }
}
