//! Which intrinsics are known, and what each becomes.

use super::expand::Expansion;
use super::library::Library;
use super::masked::Masked;
use super::sse::Sse;
use super::{Lowering, Scalars, Value};
use crate::read::problem::{Result, malformed, unsupported};
use crate::read::syntax::Promises;
use crate::read::types::Ty;
use phizz_ir::{Access, Align, Constant, IntCond, MemoryOrder, Op, Opcode, Operand, Type};

#[derive(Clone, Copy)]
pub enum Intrinsic {
    /// Computes each lane of its result from that lane of its arguments.
    Lanewise(Expansion),
    /// An operation with a last argument that may make some results poison.
    Flagged(Op),
    /// An operation, and the one that says whether it overflows.
    WithOverflow(Op, Op),
    Reduce(Expansion),
    /// A reduction with a start value, in the order of the lanes.
    ReduceFrom(Op),
    /// The top bit of each lane, packed into an integer.
    SignBits,
    Sse(Sse),
    Masked(Masked),
    Library(Library),
    Lifetime(Opcode),
    Assume,
    Copy,
    Fill,
    /// An instruction with so many pointers as inputs, and no result.
    Effect(Opcode, usize),
    StackSave,
    /// An address in the frame, which serves to measure the stack's depth.
    FrameAddress,
    VaCopy,
    LoadRelative,
    TypeId,
    ObjectSize,
    /// Gives its first argument back.
    Identity,
    /// Has no effect, and may always give zero, if it has a result.
    Nothing,
}

/// The name without the types at its end.
pub fn stem(name: &str) -> &str {
    let is_type = |rest: &str| {
        let prefix = ["nxv", "bf", "ppcf", "i", "f", "p", "v", "a"]
            .iter()
            .find_map(|it| rest.strip_prefix(it));
        prefix.is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
    };
    let mut dots = name.match_indices('.').map(|(index, _)| index);
    &name[..dots.find(|&dot| is_type(&name[dot + 1..])).unwrap_or(name.len())]
}

impl Intrinsic {
    /// Whether its code has every behaviour that LLVM allows it.
    fn is_exact(self) -> bool {
        use Intrinsic::*;
        match self {
            Lanewise(step) | Reduce(step) => {
                matches!(step, Expansion::Op(_) | Expansion::ThreeWay(_))
            }
            Flagged(_) | WithOverflow(..) | ReduceFrom(_) | Lifetime(_) | Assume | Fill
            | Effect(..) | StackSave | Identity => true,
            _ => false,
        }
    }

    /// One of the further intrinsics that an object for x86-64 may use.
    pub fn of_x86(name: &str) -> Option<Self> {
        Some(match stem(name) {
            "x86.sse2.mfence" | "x86.sse2.lfence" | "x86.sse.sfence" => {
                Self::Effect(Opcode::Fence(MemoryOrder::SeqCst), 0)
            }
            "clear_cache" => Self::Nothing,
            "frameaddress" => Self::FrameAddress,
            _ => Self::Sse(Sse::named(name.strip_prefix("x86.")?)?),
        })
    }

    /// The intrinsic whose name is `llvm.` followed by `name`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match stem(name) {
            "lifetime.start" => Self::Lifetime(Opcode::LifetimeStart),
            "lifetime.end" => Self::Lifetime(Opcode::LifetimeEnd),
            "memcpy" | "memcpy.inline" | "memmove" => Self::Copy,
            "memset" | "memset.inline" => Self::Fill,
            "assume" => Self::Assume,
            "abs" => Self::Flagged(Op::Abs),
            "ctlz" => Self::Flagged(Op::Clz),
            "cttz" => Self::Flagged(Op::Ctz),
            "uadd.with.overflow" => Self::WithOverflow(Op::Add, Op::UAddO),
            "sadd.with.overflow" => Self::WithOverflow(Op::Add, Op::SAddO),
            "usub.with.overflow" => Self::WithOverflow(Op::Sub, Op::USubO),
            "ssub.with.overflow" => Self::WithOverflow(Op::Sub, Op::SSubO),
            "umul.with.overflow" => Self::WithOverflow(Op::Mul, Op::UMulO),
            "smul.with.overflow" => Self::WithOverflow(Op::Mul, Op::SMulO),
            "vector.reduce.fadd" => Self::ReduceFrom(Op::FAdd),
            "vector.reduce.fmul" => Self::ReduceFrom(Op::FMul),
            "trap" | "ubsantrap" => Self::Effect(Opcode::Trap, 0),
            "va_start" => Self::Effect(Opcode::VaStart, 1),
            "stackrestore" => Self::Effect(Opcode::StackRestore, 1),
            "x86.sse2.pmovmskb.128" | "x86.avx2.pmovmskb" => Self::SignBits,
            "x86.sse.movmsk.ps" | "x86.sse2.movmsk.pd" => Self::SignBits,
            "stacksave" => Self::StackSave,
            "va_copy" => Self::VaCopy,
            "load.relative" => Self::LoadRelative,
            "eh.typeid.for" => Self::TypeId,
            "objectsize" => Self::ObjectSize,
            "expect"
            | "expect.with.probability"
            | "threadlocal.address"
            | "ssa.copy"
            | "launder.invariant.group"
            | "strip.invariant.group"
            | "annotation"
            | "ptr.annotation"
            | "arithmetic.fence" => Self::Identity,
            "is.constant" | "va_end" | "prefetch" | "donothing" | "sideeffect" | "fake.use"
            | "invariant.start" | "invariant.end" | "var.annotation" | "pseudoprobe"
            | "x86.sse2.pause" => Self::Nothing,
            stem => match stem.strip_prefix("vector.reduce.") {
                Some(operation) => Self::Reduce(Expansion::reducing(operation)?),
                None => (Expansion::named(stem).map(Self::Lanewise))
                    .or_else(|| Masked::named(stem).map(Self::Masked))
                    .or_else(|| Library::named(stem).map(Self::Library))?,
            },
        })
    }
}

/// The arguments of an intrinsic that takes `N`.
pub fn exactly<const N: usize>(arguments: &[Value]) -> Result<[Value; N]> {
    check_count(arguments, N).map(|()| std::array::from_fn(|index| arguments[index]))
}

pub fn check_count(arguments: &[Value], count: usize) -> Result<()> {
    match arguments.len() {
        found if found == count => Ok(()),
        found => Err(malformed(format!("this intrinsic takes {count} arguments, not {found}"))),
    }
}

impl Lowering<'_, '_> {
    /// The caller checks that the value has type `ty`.
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        ty: Ty,
        arguments: &[Value],
    ) -> Result<Value> {
        self.parser.types.scalar_count(ty)?;
        if !intrinsic.is_exact() {
            self.parser.promises |= Promises::CHOICE;
        }
        match intrinsic {
            Intrinsic::Lanewise(expansion) => self.expand(expansion, ty, arguments),
            Intrinsic::Flagged(op) => {
                let [value, flag] = exactly(arguments)?;
                if self.flag(flag)? {
                    self.parser.promises |= Promises::NO_EDGE_CASE;
                }
                self.lanewise(ty, &[value], |code, lane| code.op(op, lane))
            }
            Intrinsic::WithOverflow(op, test) => {
                self.with_overflow([op, test], ty, exactly(arguments)?)
            }
            Intrinsic::Reduce(step) => self.reduce(step, None, exactly::<1>(arguments)?[0]),
            Intrinsic::ReduceFrom(op) => {
                let [start, vector] = exactly(arguments)?;
                self.reduce(Expansion::Op(op), Some(start), vector)
            }
            Intrinsic::SignBits => self.sign_bits(exactly::<1>(arguments)?[0]),
            Intrinsic::Masked(masked) => self.masked(masked, arguments),
            Intrinsic::Library(library) => self.library_call(library, ty, arguments),
            Intrinsic::Sse(sse) => self.sse(sse, ty, arguments),
            Intrinsic::FrameAddress => {
                let level = self.as_integer(exactly::<1>(arguments)?[0])?;
                if self.code.function.as_bits(level) != Some(0) {
                    return Err(unsupported("the address of a caller's frame"));
                }
                let address = self.code.slot(1, Align::BYTE);
                Ok(self.make(Type::Ptr.into(), [address]))
            }
            Intrinsic::StackSave => {
                let mark = self.code.builder().value(Opcode::StackSave, Type::Ptr, &[]);
                Ok(self.make(Type::Ptr.into(), [mark]))
            }
            Intrinsic::LoadRelative => self.load_relative(exactly(arguments)?),
            Intrinsic::TypeId => {
                let address = self.as_scalar(exactly::<1>(arguments)?[0], Type::Ptr)?;
                let symbol = self.as_symbol(address, "an exception type")?;
                let selector = self.fresh(Type::I32.into())?;
                self.progress.type_ids.push((self.lane(selector, 0), symbol));
                Ok(selector)
            }
            Intrinsic::ObjectSize => {
                let wants_minimum = self.flag(exactly::<4>(arguments)?[1])?;
                self.filled(ty, if wants_minimum { 0 } else { u128::MAX })
            }
            Intrinsic::Identity => Ok(exactly::<1>(&arguments[..arguments.len().min(1)])?[0]),
            Intrinsic::Nothing => self.filled(ty, 0),
            Intrinsic::Lifetime(opcode) => self.lifetime(opcode, arguments),
            Intrinsic::Assume => self.assume(exactly::<1>(arguments)?[0]),
            Intrinsic::Copy | Intrinsic::Fill => {
                self.bulk_memory(matches!(intrinsic, Intrinsic::Copy), exactly(arguments)?)
            }
            Intrinsic::Effect(opcode, count) => {
                let arguments = &arguments[..arguments.len().min(count)];
                check_count(arguments, count)?;
                self.on_pointers(opcode, arguments, None)
            }
            Intrinsic::VaCopy if self.scope.is_x86_64 => {
                const VA_LIST_BYTES: u128 = 24;
                let length = self.code.bits(Type::I64, VA_LIST_BYTES);
                let opcode = Opcode::MemCopy { volatile: false };
                self.on_pointers(opcode, &exactly::<2>(arguments)?, Some(length))
            }
            Intrinsic::VaCopy => Err(unsupported("`llvm.va_copy` on this target")),
        }
    }

    /// The value of an argument that must be `true` or `false`.
    fn flag(&self, value: Value) -> Result<bool> {
        let bits = self.code.function.as_bits(self.as_scalar(value, Type::I1)?);
        bits.map(|bits| bits != 0)
            .ok_or_else(|| malformed("this intrinsic's flag must be constant"))
    }

    fn filled(&mut self, ty: Ty, bits: u128) -> Result<Value> {
        let scalars = self.parser.scalars(ty)?.into_iter();
        let scalars: Scalars = scalars.map(|it| self.code.bits(it.ty, bits)).collect();
        Ok(self.make(ty, scalars))
    }

    fn on_pointers(
        &mut self,
        opcode: Opcode,
        pointers: &[Value],
        last: Option<Operand>,
    ) -> Result<Value> {
        let pointers = pointers.iter().map(|&it| self.as_scalar(it, Type::Ptr));
        let inputs = pointers.chain(last.map(Ok)).collect::<Result<Scalars>>()?;
        self.code.effect(opcode, &inputs);
        Ok(Value::VOID)
    }

    /// Before LLVM 22 a size comes first.
    fn lifetime(&mut self, opcode: Opcode, arguments: &[Value]) -> Result<Value> {
        let [object] = exactly(&arguments[usize::from(arguments.len() == 2)..])?;
        let address = self.as_scalar(object, Type::Ptr)?;
        if !matches!(self.code.function.as_constant(address), Some(Constant::Undef(_))) {
            let marker = self.code.builder().inst(opcode, &[], &[address]);
            self.progress.lifetime_markers.push(marker);
        }
        Ok(Value::VOID)
    }

    fn assume(&mut self, condition: Value) -> Result<Value> {
        let condition = self.as_scalar(condition, Type::I1)?;
        if self.code.function.as_bits(condition) != Some(1) {
            self.code.effect(Opcode::Assume, &[condition]);
        }
        Ok(Value::VOID)
    }

    fn bulk_memory(
        &mut self,
        copies: bool,
        [to, from, length, volatile]: [Value; 4],
    ) -> Result<Value> {
        let volatile = self.flag(volatile)?;
        let (opcode, source) = match copies {
            true => (Opcode::MemCopy { volatile }, Type::Ptr),
            false => (Opcode::MemSet { volatile }, Type::I8),
        };
        let length = self.as_integer(length)?;
        let length = match self.code.function.as_bits(length) {
            Some(bits) => self.code.bits(Type::I64, bits),
            None => self.code.resize(Op::ZExt, Type::I64, length)?,
        };
        let inputs = [self.as_scalar(to, Type::Ptr)?, self.as_scalar(from, source)?, length];
        self.code.effect(opcode, &inputs);
        Ok(Value::VOID)
    }

    fn with_overflow(&mut self, [op, test]: [Op; 2], ty: Ty, inputs: [Value; 2]) -> Result<Value> {
        let operands = inputs[0].ty;
        let value = self.lanewise(operands, &inputs, |code, lane| code.op(op, lane))?;
        let flags = operands.with_element(Type::I1);
        self.lanewise(flags, &inputs, |code, lane| code.op(test, lane))?;
        let ty = self.pair_like(ty, operands, flags);
        // The two halves were made one after the other.
        Ok(Value { ty, start: value.start, len: 2 * value.len })
    }

    /// `{ first, second }`, or `stated` if that is a named structure of the two.
    pub(super) fn pair_like(&mut self, stated: Ty, first: Ty, second: Ty) -> Ty {
        let pair = self.pair_type(first, second);
        if self.parser.types.shape(stated) == self.parser.types.shape(pair) { stated } else { pair }
    }

    fn reduce(&mut self, step: Expansion, start: Option<Value>, vector: Value) -> Result<Value> {
        let ty = self.lane_type(vector)?;
        let start = start.map(|start| self.as_scalar(start, ty)).transpose()?;
        let inputs: Scalars =
            start.into_iter().chain(self.scalars_of(vector).iter().copied()).collect();
        let total = inputs[1..]
            .iter()
            .try_fold(inputs[0], |total, &lane| step.apply(&mut self.code, ty, &[total, lane]))?;
        Ok(self.make(ty.into(), [total]))
    }

    fn sign_bits(&mut self, vector: Value) -> Result<Value> {
        self.lane_type(vector)?;
        let mut signs = Scalars::new();
        for index in 0..vector.len.min(Type::I32.bits()) as usize {
            let lane = self.code.as_integer(self.lane(vector, index))?;
            signs.push(self.code.op_with(Op::ICmp(IntCond::Slt), lane, 0)?);
        }
        let packed = self.code.regroup(&signs, Type::int(signs.len() as u32))?[0];
        let packed = self.code.resize(Op::ZExt, Type::I32, packed)?;
        Ok(self.make(Type::I32.into(), [packed]))
    }

    fn load_relative(&mut self, [table, offset]: [Value; 2]) -> Result<Value> {
        let table = self.as_scalar(table, Type::Ptr)?;
        let offset = self.code.scaled(Op::SExt, self.as_integer(offset)?, 1)?;
        let entry = self.code.op(Op::PtrAdd, &[table, offset])?;
        let distance = self.code.builder().load(Access::natural(Type::I32), Type::I32, entry);
        let distance = self.code.scaled(Op::SExt, distance, 1)?;
        let address = self.code.op(Op::PtrAdd, &[table, distance])?;
        Ok(self.make(Type::Ptr.into(), [address]))
    }
}
