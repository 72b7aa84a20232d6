//! Makes values observable before they go out of scope, and leaves the function.

use super::Writer;
use super::memory::storable;
use super::operands::fits_register;
use super::scope::{Mark, Value};
use crate::generator::Features;
use phizz_ir::{Access, Base, Constant, Definition, Op, Opcode, Operand, Type};
use smallvec::SmallVec;

/// The most bytes of results. Past this, each is combined with an earlier one.
const OUTPUT_SIZE: u32 = 1024;
/// The most debts that a block with no statements gives up on to stay small.
const FORGIVEN: usize = 1;

#[derive(Clone, Copy)]
enum Sink {
    Checksum,
    Store,
    Call,
}

impl Writer<'_, '_> {
    /// Observes the values that no later node can, and in a `busy` node those that exceed the
    /// case's register pressure.
    pub(super) fn settle_debts(&mut self, survivors: Option<Mark>, busy: bool) {
        let mut values = SmallVec::<[Value; 8]>::new();
        let scope = &mut self.state.scope;
        if let Some(mark) = survivors {
            values.extend(std::iter::from_fn(|| scope.take_debt_since(mark)));
        }
        while busy && scope.debts() > self.style.pressure + 1 {
            values.extend(scope.take_debt(|_| true));
        }
        if busy || values.len() > FORGIVEN || !self.choices.chance(1, 4) {
            self.observe(&values);
        }
    }

    fn observe(&mut self, values: &[Value]) {
        if values.is_empty() {
            return;
        }
        let sink = self.choices.weighted(&[
            (6 * usize::from(self.style.checksum), Sink::Checksum),
            (self.style.weight(Features::MEMORY, 4), Sink::Store),
            (self.style.weight(Features::CALLS, 1), Sink::Call),
        ]);
        match (sink, self.inherited.checksum) {
            (Sink::Checksum, Some(checksum)) => {
                // Without the product, two trips round a loop could cancel or commute.
                let factor = self.choices.pick(&[3, 5, 9, 33, 0x0100_0193]);
                let scaled = self.code.op_with(Op::Mul, checksum, factor);
                self.inherited.checksum = Some(self.absorb(scaled, values));
            }
            (Sink::Store, _) => values.iter().for_each(|&value| self.store_result(value)),
            _ => values.iter().for_each(|&value| self.pass_to_call(value)),
        }
    }

    /// The integer `sum`, changed by each of `values`.
    fn absorb(&mut self, mut sum: Operand, values: &[Value]) -> Operand {
        let ty = self.code.type_of(sum);
        // Neighbours get different operations, so that swapping them shows.
        for (&value, op) in values.iter().zip([Op::Add, Op::Xor, Op::Sub].into_iter().cycle()) {
            let folded = self.fold(value, ty);
            sum = self.code.op(op, &[sum, folded]);
        }
        sum
    }

    /// Stores `value` where nothing else is stored, or else adds it to what is there.
    fn store_result(&mut self, value: Value) {
        let (symbol, taken) = match self.output {
            Some(output) => output,
            None => (self.declare_variable("out", 0), 0),
        };
        let exact = self.make_exact(value);
        let ty = storable(value.ty);
        let mut stored = self.code.resize(Op::ZExt, ty, exact);
        let mut access = Access::natural(ty);
        let size = access.align.bytes() as u32;
        let start = taken.next_multiple_of(size);
        self.output = Some((symbol, start + size));
        if let Definition::Variable(variable) = &mut self.symbols.get_mut(symbol).definition {
            variable.size = (start + size).min(OUTPUT_SIZE).into();
        }
        let address = Constant::Address(Base::Symbol(symbol), (start % OUTPUT_SIZE).into());
        let address = self.code.function.constant(address);
        if fits_register(ty) && self.sometimes(Features::VOLATILE, 8) {
            access.volatile = true;
        } else if start >= OUTPUT_SIZE || self.choices.chance(1, 8) {
            let old = self.code.load(access, Type::Int(ty.width()), address);
            let bits = self.bits_of(Value { operand: stored, ty, exact: true });
            stored = self.code.op(Op::Sub, &[bits.operand, old]);
        }
        self.code.store(access, address, stored);
    }

    /// Ends the run. The values newer than `survivors` have no other way to be seen.
    pub(super) fn write_exit(&mut self, survivors: Mark) {
        let has_sinks = self.style.features.intersects(Features::MEMORY | Features::CALLS);
        let is_only_exit = self.skeleton.words == 0;
        if has_sinks && !is_only_exit && self.write_abrupt_exit(survivors) {
            return;
        }
        let results = self.code.function.signature().results.clone();
        let mut values = SmallVec::<[Operand; 2]>::new();
        for result in results.iter().skip(usize::from(self.style.checksum)) {
            let debt = self.state.scope.take_debt(|ty| ty == result.ty);
            values.push(debt.map_or_else(|| self.operand(result.ty), |debt| debt.operand));
        }
        if let Some(checksum) = self.inherited.checksum {
            let scope = &mut self.state.scope;
            let mut debts: SmallVec<[Value; 8]> =
                std::iter::from_fn(|| scope.take_debt_since(survivors)).collect();
            debts.extend(scope.newest_debt());
            values.insert(0, self.absorb(checksum, &debts));
        } else {
            self.settle_debts(Some(survivors), true);
        }
        self.code.ret(&values);
    }

    /// Sometimes leaves by another way than a return.
    fn write_abrupt_exit(&mut self, survivors: Mark) -> bool {
        let resumes = self.inherited.exception.filter(|_| self.choices.chance(1, 2));
        let traps = self.sometimes(Features::TRAPS, 1);
        if !(resumes.is_some() || traps || self.sometimes(Features::NO_RETURN_CALLS, 1)) {
            return false;
        }
        self.settle_debts(Some(survivors), true);
        if let Some(operand) = self.inherited.checksum {
            let checksum = Value { operand, ty: self.style.main, exact: true };
            if self.style.has(Features::MEMORY) {
                self.store_result(checksum);
            } else {
                self.pass_to_call(checksum);
            }
        }
        if let Some(exception) = resumes {
            self.code.inst(Opcode::Resume, &[], &exception);
            return true;
        }
        if traps {
            self.code.inst(Opcode::Trap, &[], &[]);
        } else {
            self.write_call_that_never_returns();
        }
        self.code.inst(Opcode::Unreachable, &[], &[]);
        true
    }
}
