//! Variables, and addresses that stay within their objects.

use super::Writer;
use super::scope::Place;
use crate::generator::Features;
use phizz_ir::{
    Align, Base, Constant, Definition, Initializer, IntCond, Op, Operand, Symbol, SymbolInfo, Type,
    Variable,
};

/// What a pointer must lead to for a PHI or a select to take it.
pub(super) const MERGED_SIZE: u32 = 32;
pub(super) const MERGED_ALIGN: Align = Align::natural(Type::I128);

impl Writer<'_, '_> {
    /// Starts the scope's places. The first is always big enough for any use.
    pub(super) fn declare_variables(&mut self) {
        for _ in 0..self.choices.between(1, 2) {
            let size = self.choices.pick(&[32, 48, 64, 256]);
            let symbol = self.declare_variable("data", size);
            let pointer = self.code.function.constant(Constant::Address(Base::Symbol(symbol), 0));
            self.state.scope.places.push(Place { pointer, size, align: MERGED_ALIGN });
        }
    }

    pub(super) fn declare_variable(&mut self, stem: &str, size: u32) -> Symbol {
        let initializer = Some(Initializer::default());
        let thread_local = self.sometimes(Features::THREAD_LOCALS, 3);
        self.declare_data(
            stem,
            Variable { size: size.into(), constant: false, thread_local, initializer },
        )
    }

    /// The address of a new constant.
    pub(super) fn declare_table(&mut self, size: u64, contents: Initializer) -> Operand {
        let table =
            Variable { size, constant: true, thread_local: false, initializer: Some(contents) };
        let symbol = self.declare_data("table", table);
        self.code.function.constant(Constant::Address(Base::Symbol(symbol), 0))
    }

    fn declare_data(&mut self, stem: &str, variable: Variable) -> Symbol {
        let dso_local = !self.sometimes(Features::PREEMPTIBLE_SYMBOLS, 8);
        let definition = Definition::Variable(variable);
        self.declare(stem, SymbolInfo { align: MERGED_ALIGN, dso_local, ..definition.into() })
    }

    /// A place of at least `size` bytes, which is at most `MERGED_SIZE`, aligned to `align`.
    pub(super) fn place(&mut self, size: u32, align: Align) -> Place {
        let places = &self.state.scope.places;
        let place = places[places.len() - 1 - self.choices.below(places.len().min(6))];
        if place.size >= size && place.align >= align { place } else { places[0] }
    }

    pub(super) fn mergeable_pointer(&mut self) -> Operand {
        let place = self.place(MERGED_SIZE, MERGED_ALIGN);
        self.constant_offset(place, MERGED_SIZE, MERGED_ALIGN).pointer
    }

    /// A place of `size` bytes, aligned to at least `align`, somewhere in memory.
    pub(super) fn address(&mut self, size: u32, align: Align) -> Place {
        let place = self.place(size, align);
        self.address_in(place, size, align)
    }

    /// `base`, `base + offset`, or `base + index * scale + offset` in one of its groupings.
    pub(super) fn address_in(&mut self, place: Place, size: u32, align: Align) -> Place {
        let scale = align.bytes() as u32 * self.choices.pick(&[1, 1, 1, 2, 3]);
        let most = (place.size - size) / scale;
        if most == 0 || self.choices.chance(1, 2) {
            return self.constant_offset(place, size, align);
        }
        let mask = (1 << self.choices.between(1, (most + 1).ilog2() as usize)) - 1;
        let source = self.integer().operand;
        let index = self.masked(source, mask.into(), Type::I64);
        let mut scaled = match scale {
            1 => index,
            _ if scale.is_power_of_two() && self.choices.chance(1, 2) => {
                self.code.op_with(Op::Shl, index, scale.ilog2().into())
            }
            _ => self.code.op_with(Op::Mul, index, scale.into()),
        };
        let mut offset = i64::from(self.draw_offset(place.size - size - mask * scale, align));
        if self.choices.chance(1, 4) {
            // A bias that the offset takes back brings that to the edge of an encoding.
            let bias = self.choices.pick(&[-128, 128, 129, 1 << 31, -(1 << 31), 1 << 32]);
            scaled = self.code.op_with(Op::Add, scaled, bias as u128);
            offset -= bias;
        }
        let pointer = if self.choices.chance(1, 2) {
            let base = self.displace(place.pointer, offset);
            self.code.op(Op::PtrAdd, &[base, scaled])
        } else {
            let element = self.code.op(Op::PtrAdd, &[place.pointer, scaled]);
            self.displace(element, offset)
        };
        Place { pointer, size, align }
    }

    fn constant_offset(&mut self, place: Place, size: u32, align: Align) -> Place {
        let offset = self.draw_offset(place.size - size, align);
        let pointer = self.displace(place.pointer, offset.into());
        Place { pointer, size, align: place.align.at_offset(offset.into()) }
    }

    /// A multiple of `align` up to `most`. Favouring the ends makes accesses meet, and makes one
    /// that is too wide leave its object.
    fn draw_offset(&mut self, most: u32, align: Align) -> u32 {
        let any = self.choices.between(0, most as usize) as u32;
        self.choices.pick(&[0, most, any, any % 16]) & !(align.bytes() as u32 - 1)
    }

    fn displace(&mut self, pointer: Operand, offset: i64) -> Operand {
        match self.code.function.as_constant(pointer) {
            _ if offset == 0 => pointer,
            Some(Constant::Address(base, start))
                if (0..256).contains(&offset) && !self.choices.chance(1, 8) =>
            {
                self.code.function.constant(Constant::Address(base, start + offset))
            }
            _ => {
                let offset = self.code.bits(Type::I64, offset as u128);
                self.code.op(Op::PtrAdd, &[pointer, offset])
            }
        }
    }

    /// Puts a computed pointer in scope, which may alias any other.
    pub(super) fn write_pointer(&mut self) {
        let place = match self.choices.below(4) {
            0 => {
                let (a, b) = (self.mergeable_pointer(), self.mergeable_pointer());
                let condition = self.condition();
                let pointer = self.code.op(Op::Select, &[condition, a, b]);
                Place { pointer, size: MERGED_SIZE, align: MERGED_ALIGN }
            }
            1 if self.style.has(Features::POINTER_CASTS) => {
                let place = self.place(16, Align::BYTE);
                let number = self.code.convert(Op::Bitcast, Type::I64, place.pointer);
                let moved = self.code.op_with(Op::Add, number, 8);
                let pointer = self.code.convert(Op::Bitcast, Type::Ptr, moved);
                Place { pointer, size: place.size - 8, align: place.align.at_offset(8) }
            }
            2 if self.sometimes(Features::POINTER_CASTS, 8) => {
                // The mask changes nothing, but shows that the `or` is a sum.
                let place = self.place(MERGED_SIZE, MERGED_ALIGN);
                let number = self.code.convert(Op::Bitcast, Type::I64, place.pointer);
                let aligned = self.code.op_with(Op::And, number, !15);
                let moved = self.code.op_with(Op::Or, aligned, 8);
                let pointer = self.code.convert(Op::Bitcast, Type::Ptr, moved);
                Place { pointer, size: place.size - 8, align: place.align.at_offset(8) }
            }
            2 => return self.compare_pointers(),
            _ => self.address(16, Align::natural(Type::I64)),
        };
        self.state.scope.places.push(place);
    }

    /// Two pointers into one object compare alike wherever it is.
    fn compare_pointers(&mut self) {
        let place = self.place(16, Align::BYTE);
        let pointers = [(); 2].map(|()| self.address_in(place, 1, Align::BYTE).pointer);
        let cond = self.choices.pick(&[IntCond::Eq, IntCond::Ne, IntCond::Ult, IntCond::Uge]);
        self.define_op(Op::ICmp(cond), &pointers);
    }
}
