//! Calls, entry and return, by the System V convention.

use super::assembler::{Immediate, Mem};
use super::cells::{Home, Transfer};
use super::moves::is_general;
use super::opcodes::{
    Alu, BREAKPOINT, CALL, DIRECT_CALL, EXTRACT_HALF, INDIRECT, INSERT_HALF, LEA,
};
use super::staging::{CHUNK, SAVED_VECTORS};
use super::{Count, Emitter, Flags};
use crate::Fault;
use phizz_ir::{Base, Constant, Operand, PReg, Passing, Signature, Type};
use phizz_x64::Cond;
use phizz_x64::Size::{S64, S128};
use phizz_x64::abi::{ARGUMENT_REGISTERS, Assignment, Location, TooLarge, VECTOR_ARGUMENTS};
use phizz_x64::code::{OPAQUE_ROUTINE, RESUME_ROUTINE, Reach, Referent};
use phizz_x64::registers::{
    CALLEE_SAVED, R10, RAX, RDI, RDX, RSP, SCRATCH, VECTOR_SCRATCH, number, xmm,
};

/// A larger `byval` object is copied in a loop.
const LARGEST_UNROLLED_COPY: u32 = 128;

#[derive(Clone, Copy)]
enum Callee {
    Named(Referent),
    Register(PReg),
}

impl<'a> Emitter<'a> {
    fn call_instruction(&mut self, callee: Callee) {
        let start = self.asm.mark();
        match callee {
            // A lazy binding would destroy the registers that this routine keeps.
            Callee::Named(routine @ Referent::Runtime(OPAQUE_ROUTINE)) => {
                self.asm.unary(INDIRECT, CALL, Mem::Outside(routine, Reach::TableCall, 0));
            }
            Callee::Named(referent) => {
                self.asm.raw(&[DIRECT_CALL]);
                self.asm.reference(referent, Reach::Call, 0);
            }
            Callee::Register(reg) => self.asm.unary(INDIRECT, CALL, reg),
        }
        self.calls.push((start, self.asm.mark(), self.inst));
    }

    fn call_runtime(&mut self, name: &'static str) {
        self.call_instruction(Callee::Named(Referent::Runtime(name)));
    }

    /// Finishes the values that travel in registers of one kind: loads constants, and extends.
    fn fill_registers(&mut self, transfer: Transfer<'_>, operands: &[Operand], general: bool) {
        for ((&value, &location), &operand) in
            transfer.values.iter().zip(transfer.locations).zip(operands)
        {
            if let Location::Register(reg) = location
                && is_general(reg) == general
            {
                self.fill_register(reg, operand);
                self.extend(reg, value);
            }
        }
    }

    pub(super) fn fill_register(&mut self, reg: PReg, operand: Operand) {
        match operand.preg() {
            Some(_) => self.expect_in(operand, reg),
            None => self.put(reg, operand, self.size_of(operand)),
        }
    }

    pub(super) fn call(&mut self, signature: &Signature, defs: &[Operand], inputs: &[Operand]) {
        let Ok(call) = Assignment::of(signature) else {
            return self.unsupported(TooLarge);
        };
        let (arguments, operands) = (Transfer::arguments(&signature.params, &call), &inputs[1..]);
        let has_cells = arguments.has_cells();
        self.flags = Flags::Dead;

        // First all that takes the scratch register, which may then hold the callee.
        if has_cells {
            self.write_constant_cells(arguments, operands);
            self.extend_on_stack(arguments);
        }
        self.fill_registers(arguments, operands, false);
        let callee = self.callee(inputs[0]);
        if has_cells {
            arguments.homes().for_each(|(_, home)| self.copy_object(home));
            self.unstage(arguments);
        }
        self.fill_registers(arguments, operands, true);
        if call.buffer_bytes != 0 {
            self.asm.op(LEA, RDI, arguments.staging);
        }
        if signature.fixed_params.is_some() && !Fault::EmitSkipsVectorCount.is_on() {
            self.load_number(RAX, call.vector_registers.into());
        }
        self.call_instruction(callee);
        self.receive(Transfer::results(&signature.results, &call), defs);
    }

    /// Puts the callee where setting up the general arguments leaves it alone.
    fn callee(&mut self, operand: Operand) -> Callee {
        match (self.function.as_constant(operand), operand.preg()) {
            (Some(Constant::Address(symbol @ Base::Symbol(_), 0)), _) => {
                Callee::Named(Referent::Module(symbol))
            }
            (_, Some(reg)) if CALLEE_SAVED.contains(&reg) => Callee::Register(reg),
            (_, Some(_)) => {
                let reg = self.general_register(operand);
                self.move_register(SCRATCH, reg, S64);
                Callee::Register(SCRATCH)
            }
            (_, None) => Callee::Register(self.in_general_register(operand)),
        }
    }

    /// Copies a `byval` object to the stack, with two registers that carry no argument.
    fn copy_object(&mut self, Home { value, location, mem }: Home) {
        let (Passing::ByValue { size, .. }, Location::Stack(start)) = (value.passing, location)
        else {
            return;
        };
        self.count(Count::ObjectCopied);
        self.load(RAX, mem, S64);
        let looped = if size > LARGEST_UNROLLED_COPY { size / CHUNK * CHUNK } else { 0 };
        if looped != 0 {
            let chunk = CHUNK as i32;
            self.load_number(R10, looped.into());
            let again = self.asm.label();
            self.load(VECTOR_SCRATCH, Mem::indexed(RAX, R10, 0, -chunk), S128);
            self.store(Mem::indexed(RSP, R10, 0, start as i32 - chunk), VECTOR_SCRATCH, S128);
            self.asm.with_constant(Alu::Sub as u8, S64, R10, chunk);
            self.asm.jump(Some(Cond::Ne), again);
        }
        self.copy_bytes(
            Mem::at(RSP, (start + looped) as i32),
            Mem::at(RAX, looped as i32),
            size - looped,
        );
    }

    pub(super) fn own_results(&self) -> Transfer<'a> {
        let (values, locations) = (&self.function.signature().results, &self.own.results);
        let staging = self.stack.in_own_area(self.stack.own.results);
        Transfer { values, locations, stack: staging, staging, is_caller: false }
    }

    pub(super) fn enter(&mut self, defs: &[Operand]) {
        self.prologue();
        let (signature, own) = (self.function.signature(), self.own);
        let (stack, staging) = (self.stack.arguments(), self.stack.in_own_area(0));
        self.receive(
            Transfer {
                values: &signature.params,
                locations: &own.params,
                stack,
                staging,
                is_caller: false,
            },
            defs,
        );

        if let Some(kept) = self.stack.own.result_pointer {
            let sret =
                signature.params.iter().position(|param| param.passing == Passing::StructReturn);
            let (kept, sret) =
                (self.stack.in_own_area(kept), sret.filter(|_| own.buffer_bytes == 0));
            match sret.map_or(Location::Register(RDI), |index| own.params[index]) {
                Location::Stack(offset) => self.copy_bytes(kept, stack.plus(offset), 8),
                Location::Register(reg) => self.store(kept, reg, S64),
                _ => unreachable!("a pointer is in one register or on the stack"),
            }
        }
        if signature.fixed_params.is_some() {
            let area = self.stack.in_own_area(self.stack.own.registers);
            for (index, reg) in (0..).zip(ARGUMENT_REGISTERS).skip(own.general_registers.into()) {
                self.store(area.plus(8 * index), reg, S64);
            }
            for index in own.vector_registers..VECTOR_ARGUMENTS {
                self.store(area.plus(SAVED_VECTORS + CHUNK * u32::from(index)), xmm(index), S128);
            }
        }
    }

    pub(super) fn leave(&mut self, operands: &[Operand]) {
        let results = self.own_results();
        self.flags = Flags::Dead;
        if results.has_cells() {
            self.write_constant_cells(results, operands);
            self.unstage(results);
        }
        self.fill_registers(results, operands, false);
        self.fill_registers(results, operands, true);
        let uses_rax = |location: &Location| {
            matches!(*location, Location::Register(RAX) | Location::Pair(RAX, _))
        };
        if let Some(kept) =
            self.stack.own.result_pointer.filter(|_| !results.locations.iter().any(uses_rax))
        {
            self.load(RAX, self.stack.in_own_area(kept), S64);
            self.copy_bytes(Mem::at(RAX, 0), results.staging, self.own.buffer_bytes);
        }
        self.epilogue();
    }

    /// `memmove` or `memset`.
    pub(super) fn block_operation(&mut self, name: &'static str, inputs: &[Operand]) {
        self.flags = Flags::Dead;
        for (&operand, reg) in inputs[..3].iter().zip(ARGUMENT_REGISTERS) {
            self.fill_register(reg, operand);
        }
        self.count(Count::LibraryCall);
        self.call_runtime(name);
    }

    /// The operands are in vector registers, and the routine wants each `i128` in two general ones.
    pub(super) fn library_call(
        &mut self,
        name: &'static str,
        defs: &[Operand],
        inputs: &[Operand],
    ) {
        let is_wide = |operand: &&Operand| self.function.type_of(**operand) == Some(Type::I128);
        let (wide_inputs, has_wide_result) =
            (inputs.iter().filter(is_wide).count(), defs.first().filter(is_wide).is_some());
        for (from, &[low, high]) in
            (0..wide_inputs as u8).map(xmm).zip(ARGUMENT_REGISTERS.as_chunks().0)
        {
            self.move_register(low, from, S64);
            self.asm.encode(EXTRACT_HALF, number(from), high.into(), Immediate::byte(1));
        }
        self.count(Count::LibraryCall);
        self.call_runtime(name);
        if has_wide_result {
            self.join_halves(xmm(0), RAX, RDX);
        } else if defs.is_empty() {
            self.asm.raw(&[BREAKPOINT]);
        }
    }

    pub(super) fn join_halves(&mut self, to: PReg, low: PReg, high: PReg) {
        self.move_register(to, low, S64);
        self.asm.encode(INSERT_HALF, number(to), high.into(), Immediate::byte(1));
    }

    pub(super) fn resume(&mut self, exception: Operand) {
        self.put(RDI, exception, S64);
        self.call_runtime(RESUME_ROUTINE);
        self.asm.raw(&[BREAKPOINT]);
    }

    pub(super) fn opaque(&mut self, defs: &[Operand], inputs: &[Operand]) {
        if self.function.is_terminator(self.inst)
            || self.function.targets(self.inst).next().is_some()
        {
            return self.unsupported("an opaque branch");
        }
        let places = || (0..).map(|index| Mem::at(RSP, index * CHUNK as i32));
        for (&input, place) in inputs.iter().filter(|input| input.is_value()).zip(places()) {
            self.store_value(input, |_| place);
        }
        self.call_runtime(OPAQUE_ROUTINE);
        for (&def, place) in defs.iter().zip(places()) {
            let to = self.register(def);
            self.load(to, place, self.size_of(def));
        }
    }
}
