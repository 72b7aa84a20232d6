//! Loads, stores, atomics and stack allocation.

use super::{Lowering, Scalars, Value};
use crate::read::problem::{Result, malformed, unsupported};
use crate::read::syntax::{Kind, Parser, Promises};
use crate::read::types::{Shape, Ty, X87_BITS};
use phizz_ir::{Access, Align, IntCond, MemoryOrder, Op, Opcode, Operand, Type, Update, Width};
use smallvec::SmallVec;

/// One load or store of a vector or an aggregate.
#[derive(Clone, Copy)]
struct Piece {
    offset: u64,
    ty: Type,
    /// The type of the lanes that are packed into it, if it is a whole vector.
    lanes: Option<Type>,
}

impl Lowering<'_, '_> {
    pub(super) fn load(&mut self) -> Result<Value> {
        let (is_atomic, volatile) =
            (self.parser.eat_word("atomic"), self.parser.eat_word("volatile"));
        let ty = self.parser.ty()?;
        self.parser.comma()?;
        let address = self.pointer()?;
        let order = if is_atomic { Some(self.scope_and_order()?) } else { None };
        let access = Access { align: self.access_align(ty)?, volatile, order };
        if let Ty::Scalar(scalar) = ty {
            let loaded = self.code.builder().load(access, scalar, address);
            return Ok(self.make(ty, [loaded]));
        }
        let mut scalars = Scalars::new();
        for piece in self.pieces(ty, access)? {
            let (access, address) = self.locate(piece, access, address)?;
            let loaded = self.code.builder().load(access, piece.ty, address);
            match piece.lanes {
                Some(lane) => scalars.extend(self.code.regroup(&[loaded], lane)?),
                None => scalars.push(loaded),
            }
        }
        Ok(self.make(ty, scalars))
    }

    pub(super) fn store(&mut self) -> Result<Value> {
        let (is_atomic, volatile) =
            (self.parser.eat_word("atomic"), self.parser.eat_word("volatile"));
        let value = self.typed_value()?;
        self.parser.comma()?;
        let address = self.pointer()?;
        let order = if is_atomic { Some(self.scope_and_order()?) } else { None };
        let access = Access { align: self.access_align(value.ty)?, volatile, order };
        if let Ty::Scalar(_) = value.ty {
            self.code.effect(Opcode::Store(access), &[address, self.lane(value, 0)]);
            return Ok(Value::VOID);
        }
        let scalars = Scalars::from_slice(self.scalars_of(value));
        let mut rest = &scalars[..];
        for piece in self.pieces(value.ty, access)? {
            let count = piece.lanes.map_or(1, |lane| piece.ty.bits() / lane.bits());
            let taken;
            (taken, rest) = rest.split_at(count as usize);
            let stored = if piece.lanes.is_some() {
                self.code.regroup(taken, piece.ty)?[0]
            } else {
                taken[0]
            };
            let (access, address) = self.locate(piece, access, address)?;
            self.code.effect(Opcode::Store(access), &[address, stored]);
        }
        Ok(Value::VOID)
    }

    /// A vector goes as one integer if its lanes are not whole bytes, or if it may not be split.
    fn pieces(&mut self, ty: Ty, access: Access) -> Result<SmallVec<[Piece; 4]>> {
        let count = self.parser.types.scalar_count(ty)?;
        self.parser.allowance.spend(count)?;
        let (mut pieces, mut too_wide) = (SmallVec::new(), None);
        self.parser.types.for_each_leaf(ty, 0, &mut |leaf, offset| {
            let element = leaf.element().unwrap_or(X87_BITS);
            let lanes = u32::from(leaf.lanes().unwrap_or(1));
            let whole_bytes = element.bits().is_multiple_of(8);
            match Width::new(element.bits() * lanes) {
                Some(width) if lanes > 1 && (access.is_ordered() || !whole_bytes) => {
                    pieces.push(Piece { offset, ty: Type::Int(width), lanes: Some(element) });
                }
                None if !whole_bytes => too_wide = Some(leaf),
                _ => pieces.extend((0..lanes).map(|lane| {
                    let offset = offset + u64::from(lane * element.width().bytes());
                    Piece { offset, ty: element, lanes: None }
                })),
            }
        });
        match too_wide.or((access.order.is_some() && pieces.len() != 1).then_some(ty)) {
            Some(ty) => {
                Err(unsupported(format!("this access to `{}`", self.parser.types.show(ty))))
            }
            None => Ok(pieces),
        }
    }

    fn locate(&mut self, piece: Piece, access: Access, base: Operand) -> Result<(Access, Operand)> {
        let align = access.align.at_offset(piece.offset);
        Ok((Access { align, ..access }, self.code.offset(base, piece.offset)?))
    }

    /// Reads `, align N` if it is there.
    #[inline]
    fn stated_align(&mut self) -> Result<Option<Align>> {
        if !self.parser.more_operands() {
            return Ok(None);
        }
        self.parser.expect_word("align")?;
        self.parser.alignment().map(Some)
    }

    #[inline]
    fn access_align(&mut self, ty: Ty) -> Result<Align> {
        match self.stated_align()? {
            Some(align) if ty != Ty::Void => Ok(align),
            _ => Ok(self.parser.types.layout(ty)?.align),
        }
    }

    /// Every scope is read as the whole system, which only orders more.
    fn scope_and_order(&mut self) -> Result<MemoryOrder> {
        if self.parser.eat_word("syncscope") {
            self.parser.parenthesized(Parser::string)?;
            self.parser.promises |= Promises::CHOICE;
        }
        if self.parser.word() == "unordered" {
            self.parser.promises |= Promises::CHOICE;
        }
        if self.parser.eat_word("monotonic") || self.parser.eat_word("unordered") {
            return Ok(MemoryOrder::Relaxed);
        }
        self.parser.eat_keyword().ok_or_else(|| self.parser.expected("a memory ordering"))
    }

    pub(super) fn fence(&mut self) -> Result<Value> {
        let order = self.scope_and_order()?;
        self.code.effect(Opcode::Fence(order), &[]);
        Ok(Value::VOID)
    }

    /// Reads the address and the first value of an atomic update or exchange.
    fn atomic_operands(&mut self) -> Result<(Operand, Operand, Type)> {
        let address = self.pointer()?;
        self.parser.comma()?;
        let value = self.typed_value()?;
        let Ty::Scalar(ty) = value.ty else {
            return Err(unsupported("an atomic update of a vector"));
        };
        Ok((address, self.lane(value, 0), ty))
    }

    fn atomic_access(&mut self, ty: Type, volatile: bool, order: MemoryOrder) -> Result<Access> {
        let align = self.stated_align()?.unwrap_or(Align::natural(ty));
        Ok(Access { align, volatile, order: Some(order) })
    }

    pub(super) fn atomic_update(&mut self) -> Result<Value> {
        let volatile = self.parser.eat_word("volatile");
        let word = self.parser.word();
        self.parser.expect(Kind::Word)?;
        let update = match word {
            "xchg" => Update::Exchange,
            "max" => Update::SMax,
            "min" => Update::SMin,
            _ => word.parse().map_err(|_| unsupported(format!("`atomicrmw {word}`")))?,
        };
        let (address, value, ty) = self.atomic_operands()?;
        let well_typed = match update {
            Update::Exchange => true,
            Update::FAdd | Update::FSub => ty.is_float(),
            _ => ty.is_int(),
        };
        if !well_typed {
            return Err(malformed(format!("`atomicrmw {word}` cannot take `{ty}`")));
        }
        let order = self.scope_and_order()?;
        let opcode = Opcode::AtomicUpdate(update, self.atomic_access(ty, volatile, order)?);
        let old = self.code.builder().value(opcode, ty, &[address, value]);
        Ok(self.make(ty.into(), [old]))
    }

    /// A weak exchange may be strong, and one ordering covers both success and failure.
    pub(super) fn compare_exchange(&mut self) -> Result<Value> {
        use MemoryOrder::*;
        if self.parser.eat_word("weak") {
            self.parser.promises |= Promises::CHOICE;
        }
        let volatile = self.parser.eat_word("volatile");
        let (address, expected, ty) = self.atomic_operands()?;
        if ty.is_float() {
            return Err(malformed("`cmpxchg` cannot take floats"));
        }
        self.parser.comma()?;
        let new = self.value_of_type(ty).map(|new| self.lane(new, 0))?;
        let order = match (self.scope_and_order()?, self.scope_and_order()?) {
            (_, SeqCst) => SeqCst,
            (Relaxed, Acquire) => Acquire,
            (Release, Acquire) => AcqRel,
            (success, _) => success,
        };
        let opcode = Opcode::CompareExchange(self.atomic_access(ty, volatile, order)?);
        let results =
            self.code.builder().values(opcode, &[ty, Type::I1], &[address, expected, new]);
        let ty = self.pair_type(ty.into(), Type::I1.into());
        Ok(self.make(ty, results))
    }

    /// `{ first, second }`
    pub(super) fn pair_type(&mut self, first: Ty, second: Ty) -> Ty {
        self.parser.types.intern(Shape::Struct { fields: vec![first, second], packed: false })
    }

    pub(super) fn alloca(&mut self) -> Result<Value> {
        if let word @ ("inalloca" | "swifterror") = self.parser.word() {
            return Err(unsupported(format!("`alloca {word}`")));
        }
        let ty = self.parser.ty()?;
        let layout = self.parser.types.layout(ty)?;
        let (mut count, mut align) = (None, layout.align);
        while self.parser.more_operands() {
            if self.parser.eat_word("align") {
                align = self.parser.alignment()?;
            } else if !self.parser.eat_word("addrspace") {
                count = Some(self.integer()?);
            } else if self.parser.parenthesized(Parser::count)? != 0 {
                return Err(unsupported("an `alloca` in another address space"));
            }
        }
        let known = count.map_or(Some(1), |count| self.code.function.as_bits(count));
        let fixed = known.and_then(|count| count.checked_mul(layout.size.into())?.try_into().ok());
        // A count of bytes is how the writer spells a dynamic object, which must read back as one.
        let is_dynamic = count.is_some() && layout.size == 1;
        let address = match fixed {
            Some(size) if self.code.block == self.code.function.entry() && !is_dynamic => {
                self.code.slot(size, align)
            }
            _ => {
                let size = match (known, count) {
                    (None, Some(count)) => self.code.scaled(Op::ZExt, count, layout.size)?,
                    _ => self
                        .code
                        .bits(Type::I64, known.unwrap_or(1).wrapping_mul(layout.size.into())),
                };
                self.code.builder().value(Opcode::Alloca(align), Type::Ptr, &[size])
            }
        };
        Ok(self.make(Type::Ptr.into(), [address]))
    }

    /// Takes the next argument from a System V `va_list`: from the saved registers while there
    /// are any, and then from the stack.
    pub(super) fn va_arg(&mut self) -> Result<Value> {
        let list = self.pointer()?;
        self.parser.comma()?;
        let whole = self.parser.ty()?;
        let Some(ty) = whole
            .element()
            .filter(|ty| whole.lanes().is_none() && ty.bits() <= 64 && self.scope.is_x86_64)
        else {
            return Err(unsupported(format!(
                "`va_arg` of `{}` on this target",
                self.parser.types.show(whole)
            )));
        };
        let (cursor_at, end, step) = if ty.is_float() { (4, 176, 16) } else { (0, 48, 8) };
        let code = &mut self.code;
        let mut field = |offset, ty| {
            let address = code.offset(list, offset)?;
            Ok((address, code.builder().load(Access::natural(ty), ty, address)))
        };
        let (cursor_field, cursor) = field(cursor_at, Type::I32)?;
        let ((stack_field, stack), (_, saved)) = (field(8, Type::Ptr)?, field(16, Type::Ptr)?);
        let in_register = code.op_with(Op::ICmp(IntCond::Ult), cursor, end)?;
        let offset = code.scaled(Op::ZExt, cursor, 1)?;
        let register = code.op(Op::PtrAdd, &[saved, offset])?;
        let address = code.select(in_register, register, stack)?;
        let (next_cursor, next_stack) =
            (code.op_with(Op::Add, cursor, step)?, code.offset(stack, 8)?);
        for (field, yes, no) in
            [(cursor_field, next_cursor, cursor), (stack_field, stack, next_stack)]
        {
            let value = code.select(in_register, yes, no)?;
            code.effect(Opcode::Store(Access::natural(code.type_of(value))), &[field, value]);
        }
        let loaded = code.builder().load(Access::natural(ty), ty, address);
        Ok(self.make(whole, [loaded]))
    }
}
