//! Picking vectors and aggregates apart, and finding the addresses of their members.

use super::{Lowering, Scalars, Value};
use crate::read::problem::{Result, malformed};
use crate::read::syntax::Promises;
use crate::read::types::{Shape, Ty};
use phizz_ir::{IntCond, Op, Operand, Type};
use smallvec::SmallVec;

impl Lowering<'_, '_> {
    pub(super) fn extract_value(&mut self) -> Result<Value> {
        let whole = self.typed_value()?;
        self.member_path(whole)
    }

    pub(super) fn insert_value(&mut self) -> Result<Value> {
        let whole = self.typed_value()?;
        self.parser.comma()?;
        let new = self.typed_value()?;
        let old = self.member_path(whole)?;
        self.check_type(new, old.ty)?;
        let mut scalars = Scalars::from_slice(self.scalars_of(whole));
        scalars[(old.start - whole.start) as usize..][..old.len as usize]
            .copy_from_slice(self.scalars_of(new));
        Ok(self.make(whole.ty, scalars))
    }

    /// Reads indices, and returns the part of `value` that they lead to.
    fn member_path(&mut self, mut value: Value) -> Result<Value> {
        self.parser.comma()?;
        loop {
            let index = self.parser.count()?;
            let member = self.parser.types.member(value.ty, index)?;
            let len = self.parser.types.scalar_count(member.ty)? as u32;
            value = Value { ty: member.ty, start: value.start + member.first_scalar as u32, len };
            if !self.parser.more_operands() {
                return Ok(value);
            }
        }
    }

    /// Reads a vector and the comma after it. Returns the type of its lanes too.
    fn vector(&mut self) -> Result<(Value, Type)> {
        let value = self.typed_value()?;
        self.parser.comma()?;
        Ok((value, self.lane_type(value)?))
    }

    pub(super) fn lane_type(&self, value: Value) -> Result<Type> {
        match value.ty {
            Ty::Vector(element, _) => Ok(element),
            other => Err(self.parser.types.complain(other, "is not a vector")),
        }
    }

    /// An index out of range gives poison, so any lane will do for it.
    pub(super) fn extract_element(&mut self) -> Result<Value> {
        let (vector, element) = self.vector()?;
        let index = self.integer()?;
        self.note_lane_index(vector, index);
        let mut result = self.lane(vector, 0);
        for lane in 1..vector.len as usize {
            result = self.if_lane(index, lane, self.lane(vector, lane), result)?;
        }
        Ok(self.make(element.into(), [result]))
    }

    pub(super) fn insert_element(&mut self) -> Result<Value> {
        let (vector, element) = self.vector()?;
        let new = self.value_of_type(element)?;
        self.parser.comma()?;
        let index = self.integer()?;
        self.note_lane_index(vector, index);
        let lanes = (0..vector.len as usize)
            .map(|lane| self.if_lane(index, lane, self.lane(new, 0), self.lane(vector, lane)))
            .collect::<Result<Scalars>>()?;
        Ok(self.make(vector.ty, lanes))
    }

    fn note_lane_index(&mut self, vector: Value, index: Operand) {
        if self.code.function.as_bits(index).is_none_or(|index| index >= vector.len.into()) {
            self.parser.promises |= Promises::CHOICE;
        }
    }

    /// `yes` if `index` is `lane`, and otherwise `no`.
    fn if_lane(
        &mut self,
        index: Operand,
        lane: usize,
        yes: Operand,
        no: Operand,
    ) -> Result<Operand> {
        match self.code.function.as_bits(index) {
            Some(known) => Ok(if known == lane as u128 { yes } else { no }),
            None if lane as u128 > self.code.type_of(index).width().mask() => Ok(no),
            None => {
                let lane = self.code.like(index, lane as u128);
                self.code.choose(Op::ICmp(IntCond::Eq), [index, lane], yes, no)
            }
        }
    }

    pub(super) fn shuffle(&mut self) -> Result<Value> {
        let (low, element) = self.vector()?;
        let high = self.value_of_type(low.ty)?;
        self.parser.comma()?;
        let mask = self.typed_value()?;
        self.lane_type(mask)?;
        self.check_type(mask, mask.ty.with_element(Type::I32))?;
        let sources = [self.scalars_of(low), self.scalars_of(high)].concat();
        self.lanewise(mask.ty.with_element(element), &[mask], |code, index| {
            let lane = match code.function.as_bits(index[0]) {
                Some(index) => sources.get(index as usize).copied(),
                None => index[0].vreg().is_none().then(|| code.undef(element)),
            };
            lane.ok_or_else(|| malformed("a shuffle's mask must be constant, and in range"))
        })
    }

    /// Reads the operands of `getelementptr`.
    pub(super) fn element_pointer(&mut self) -> Result<Value> {
        let mut pointee = self.parser.ty()?;
        self.parser.comma()?;
        let base = self.typed_value()?;
        let mut ty = base.ty.with_element(Type::Ptr);
        self.check_type(base, ty)?;
        let (mut offset, mut is_first) = (0u64, true);
        let mut terms = SmallVec::<[(Value, u64); 2]>::new();
        while self.parser.more_operands() {
            if self.parser.eat_word("inrange") {
                self.parser.promises |= Promises::CHOICE;
            }
            let index = self.typed_value()?;
            ty = if ty.lanes().is_some() { ty } else { index.ty.with_element(Type::Ptr) };
            let lanes_agree = index.ty.lanes().is_none() || index.ty.lanes() == ty.lanes();
            if !(index.ty.element().is_some_and(Type::is_int) && lanes_agree) {
                return Err(self.parser.types.complain(index.ty, "cannot be an index here"));
            }
            let known = self.known_index(index);
            pointee = match (pointee, self.parser.types.shape(pointee)) {
                _ if std::mem::take(&mut is_first) => pointee,
                (Ty::Vector(element, _), _) => element.into(),
                (_, Some(&Shape::Array(element, _))) => element,
                (_, Some(Shape::Foreign(..))) => return Err(self.parser.types.foreign(pointee)),
                _ => {
                    let field =
                        known.ok_or_else(|| malformed("a field's index must be constant"))?;
                    let member = self.parser.types.member(pointee, field)?;
                    (offset, pointee) = (offset.wrapping_add(member.offset), member.ty);
                    continue;
                }
            };
            match (known, self.parser.types.layout(pointee)?.size) {
                (Some(count), size) => offset = offset.wrapping_add(count.wrapping_mul(size)),
                (None, 0) => {}
                (None, size) => terms.push((index, size)),
            }
        }
        self.add_terms(ty, base, &terms, offset)
    }

    /// The value of an index that is the same constant in every lane.
    #[inline]
    fn known_index(&self, index: Value) -> Option<u64> {
        let (&first, others) = self.scalars_of(index).split_first()?;
        let bits =
            self.code.function.as_bits(first).filter(|_| others.iter().all(|&it| it == first))?;
        Some(self.code.type_of(first).width().signed(bits) as u64)
    }

    /// `base`, plus each index times its scale, plus `offset`.
    fn add_terms(
        &mut self,
        ty: Ty,
        base: Value,
        terms: &[(Value, u64)],
        offset: u64,
    ) -> Result<Value> {
        let (start, lanes) = (self.scalars.len() as u32, ty.lanes().unwrap_or(1));
        self.parser.allowance.spend(usize::from(lanes - 1) * terms.len())?;
        for lane in 0..lanes.into() {
            let mut address = self.lane(base, lane);
            // A constant base takes the offset for free. Otherwise it goes last, where a load or
            // a store can fold it.
            let early = if address.vreg().is_none() { offset } else { 0 };
            address = self.code.offset(address, early)?;
            for &(index, scale) in terms {
                let bytes = self.code.scaled(Op::SExt, self.lane(index, lane), scale)?;
                address = self.code.op(Op::PtrAdd, &[address, bytes])?;
            }
            let address = self.code.offset(address, offset - early)?;
            self.scalars.push(address);
        }
        Ok(Value { ty, start, len: lanes.into() })
    }
}
