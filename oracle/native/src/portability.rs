//! Whether a run could go another way on the processor with no fault of the compiler's.
//!
//! The processor has its objects at other addresses than the interpreter, and makes other NaNs.
//! Generated code cannot tell, but real, mutated and half-reduced code may. This errs towards
//! saying that it can, so it is only asked about a run that has differed.

use crate::objects::Objects;
use crate::protocol::MAX_BINDINGS;
use phizz_ir::semantics::{Concrete, is_nan};
use phizz_ir::{Base, Inst, IntCond, Op, Opcode, Operand, Passing, Typing};
use phizz_oracle::interpreter::{Datum, Draw, Object, Observer, Operands};
use std::collections::BTreeSet;

const POINTER_BYTES: u64 = 8;

pub struct Portability<'a> {
    objects: Objects<'a>,
    /// Where each address, or difference of two, starts in memory. None of its bytes means anything alone.
    stored: BTreeSet<u64>,
    /// Whether an operation has made a NaN.
    has_own_nan: bool,
    pub is_portable: bool,
}

impl<'a> Portability<'a> {
    pub fn new(objects: Objects<'a>) -> Self {
        let image = objects.image;
        let in_initializers = image.symbols.iter().flat_map(|(symbol, info)| {
            info.relocations()
                .iter()
                .map(move |relocation| image.address(Base::Symbol(symbol)) + relocation.offset)
        });
        // A number that happens to be an address means nothing on the processor.
        let function = objects.function;
        let mut numbers = function
            .all_insts()
            .flat_map(|inst| function.inputs(inst))
            .filter_map(|&input| function.as_bits(input));
        let is_address = |number: u64| match image.object_at(number) {
            Some((Object::Dynamic(index), _)) => index < MAX_BINDINGS,
            _ => objects.pointer(Datum::defined(number.into())).is_some(),
        };
        let is_portable =
            !numbers.any(|bits| is_address(bits as u64) || is_address((bits >> 64) as u64));
        Self { stored: in_initializers.collect(), objects, has_own_nan: false, is_portable }
    }

    fn is_address(&self, value: Datum) -> bool {
        self.objects.pointer(value).is_some()
    }

    /// Whether so many bytes at `address` hold no part of a stored address.
    fn is_plain(&self, address: Datum, bytes: u64) -> bool {
        let address = address.bits as u64;
        self.stored
            .range(address.saturating_sub(POINTER_BYTES - 1)..address.saturating_add(bytes))
            .next()
            .is_none()
    }

    /// An access is portable if it moves a whole, aligned address, or touches none.
    fn access(&mut self, address: Datum, value: Datum, bytes: u64, writes: bool) -> bool {
        let start = address.bits as u64;
        let is_word = bytes == POINTER_BYTES && start.is_multiple_of(POINTER_BYTES);
        if is_word && writes {
            self.stored.remove(&start);
        }
        if !self.is_address(value) {
            return self.is_plain(address, bytes);
        }
        self.stored.insert(start);
        is_word
    }

    fn keeps_addresses_hidden(&mut self, inst: Inst, operands: &Operands<'_>) -> bool {
        let function = operands.function();
        let (defs, inputs) = function.defs_and_inputs(inst);
        let input = |index: usize| operands.read(inputs[index]);
        let bytes =
            |operand: Operand| function.type_of(operand).map_or(0, |ty| ty.width().bytes().into());
        let object = |value| self.objects.pointer(value).map(|pointer| pointer.object);
        let hides =
            |operand: &Operand| !operand.is_value() || !self.is_address(operands.read(*operand));
        if inputs.iter().any(|input| input.part.is_some())
            && !inputs.iter().all(|&input| hides(&Operand { part: None, ..input }))
        {
            return false;
        }
        match function.opcode(inst) {
            Opcode::Op(op @ (Op::PtrAdd | Op::Add | Op::Sub)) => {
                match [input(0), input(1), operands.read(defs[0])].map(object) {
                    [from, None, to] => from == to,
                    [None, from, to] => from == to && op != Op::Sub,
                    [from, to, _] => from == to && op == Op::Sub,
                }
            }
            Opcode::Op(Op::Bitcast)
                if !function.type_of(defs[0]).is_some_and(|ty| ty.is_float()) =>
            {
                true
            }
            Opcode::Op(Op::ICmp(IntCond::Eq | IntCond::Ne)) => {
                // The end of one object may be the start of the next.
                let is_at_end = |value| {
                    self.objects
                        .pointer(value)
                        .is_some_and(|pointer| pointer.offset == pointer.size && pointer.size != 0)
                };
                object(input(0)) == object(input(1)) || !is_at_end(input(0)) && !is_at_end(input(1))
            }
            Opcode::Op(Op::ICmp(_)) => object(input(0)) == object(input(1)),
            Opcode::Op(Op::Select) => true,
            Opcode::Op(_)
            | Opcode::Opaque(_)
            | Opcode::Switch
            | Opcode::JumpTable
            | Opcode::ShiftBranch(_)
            | Opcode::Alloca(_) => inputs.iter().all(hides),
            Opcode::AsmGoto => hides(&inputs[0]),
            Opcode::Target(_) => function
                .operands(inst)
                .iter()
                .filter(|operand| function.as_constant(**operand).is_none())
                .all(hides),
            Opcode::Load(_) => self.access(input(0), operands.read(defs[0]), bytes(defs[0]), false),
            Opcode::Store(_) => self.access(input(0), input(1), bytes(inputs[1]), true),
            Opcode::AtomicUpdate(..) | Opcode::CompareExchange(_) => {
                inputs[1..].iter().all(hides) && self.is_plain(input(0), bytes(defs[0]))
            }
            Opcode::MemSet { .. } => self.is_plain(input(0), input(2).bits as u64),
            Opcode::MemCopy { .. } => {
                [0, 1].into_iter().all(|index| self.is_plain(input(index), input(2).bits as u64))
            }
            Opcode::Call(signature) => {
                function[signature].params.iter().zip(1..).all(|(param, index)| {
                    match param.passing {
                        Passing::ByValue { size, .. } => self.is_plain(input(index), size.into()),
                        _ => true,
                    }
                })
            }
            _ => true,
        }
    }

    fn keeps_nans_hidden(&mut self, inst: Inst, operands: &Operands<'_>) -> bool {
        let function = operands.function();
        let (defs, inputs) = function.defs_and_inputs(inst);
        let has_nan = |values: &[Operand]| {
            let typed = values.iter().filter_map(|&value| Some((function.type_of(value)?, value)));
            typed
                .filter(|(ty, _)| ty.is_float())
                .any(|(ty, value)| is_nan(&mut Concrete, ty, operands.read(value).bits) == 1)
        };
        match function.opcode(inst) {
            Opcode::Op(Op::Bitcast | Op::CopySign) | Opcode::Store(_) | Opcode::Opaque(_) => {
                !(self.has_own_nan && has_nan(inputs))
            }
            // The NaN that these make goes straight to memory.
            Opcode::AtomicUpdate(..) => !function.type_of(defs[0]).is_some_and(|ty| ty.is_float()),
            Opcode::Target(_) => !has_nan(function.operands(inst)),
            Opcode::Op(op) if matches!(op.typing(), Typing::Float(_) | Typing::Convert) => {
                self.has_own_nan |= has_nan(defs);
                true
            }
            _ => true,
        }
    }
}

impl Observer for Portability<'_> {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, _: Option<Draw>) {
        let function = operands.function();
        if let Opcode::Alloca(align) = function.opcode(inst) {
            let [address, size] =
                [0, 1].map(|index| operands.read(function.operands(inst)[index]).bits as u64);
            self.objects.allocate(address, size, align);
        }
        self.is_portable &=
            self.keeps_addresses_hidden(inst, operands) && self.keeps_nans_hidden(inst, operands);
    }
}
