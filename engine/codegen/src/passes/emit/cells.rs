//! Cells: the memory behind each, and moving staged values to and from their registers.

use super::assembler::Mem;
use super::moves::extension;
use super::opcodes::{LEA, x87_move};
use super::staging::{staged, staging_start};
use super::{Count, Emitter};
use phizz_ir::{Opcode, Operand, Param, Passing};
use phizz_x64::Size::{self, S64, S128};
use phizz_x64::abi::{Assignment, Location};
use phizz_x64::registers::{RSP, SCRATCH, cell};
use smallvec::SmallVec;

/// One value that travels in a cell.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub value: Param,
    pub location: Location,
    /// Where it is staged, or its place on the stack.
    pub mem: Mem,
}

/// The homes of the cells that may be read or written at this point of a block.
#[derive(Default)]
pub(super) struct Cells {
    readable: Vec<Home>,
    writable: Vec<Home>,
}

impl Cells {
    pub fn forget(&mut self) {
        self.readable.clear();
        self.writable.clear();
    }
}

/// The values of a call or a return, with the memory that they use.
#[derive(Clone, Copy)]
pub(super) struct Transfer<'a> {
    pub values: &'a [Param],
    pub locations: &'a [Location],
    pub stack: Mem,
    pub staging: Mem,
    /// Whether these are the arguments of a call that this function makes.
    pub is_caller: bool,
}

impl<'a> Transfer<'a> {
    pub fn arguments(values: &'a [Param], call: &'a Assignment) -> Self {
        let (stack, staging) = (Mem::at(RSP, 0), Mem::at(RSP, staging_start(call) as i32));
        Self { values, locations: &call.params, stack, staging, is_caller: true }
    }

    pub fn results(values: &'a [Param], call: &'a Assignment) -> Self {
        Self { locations: &call.results, is_caller: false, ..Self::arguments(values, call) }
    }

    /// Each value that travels in a cell, by cell number, with its index.
    pub fn homes(self) -> impl Iterator<Item = (usize, Home)> {
        let offsets = staged(self.values, self.locations, self.is_caller);
        offsets.enumerate().filter_map(move |(index, offset)| {
            let location = self.locations[index];
            let mem = match (offset, location) {
                (Some(offset), _) => self.staging.plus(offset),
                (None, Location::Stack(offset)) => self.stack.plus(offset),
                _ => return None,
            };
            Some((index, Home { value: self.values[index], location, mem }))
        })
    }

    pub fn has_cells(self) -> bool {
        self.locations.iter().any(|location| !matches!(location, Location::Register(_)))
    }
}

impl Emitter<'_> {
    pub(super) fn read_cell(&mut self, def: Operand, number: usize) {
        let Some(&Home { value, mem, .. }) = self.cells.readable.get(number) else {
            return self.refuse("a cell that no call or parameter has just defined");
        };
        let to = self.register(def);
        if matches!(value.passing, Passing::ByValue { .. }) {
            self.asm.op(LEA, SCRATCH, mem);
            self.move_register(to, SCRATCH, S64);
        } else {
            self.load(to, mem, self.size_of(def).min(Size::of(value.ty)));
        }
    }

    pub(super) fn write_cell(&mut self, number: usize, value: Operand) {
        if self.cells.writable.is_empty() {
            self.find_writable_cells();
        }
        match self.cells.writable.get(number) {
            Some(&home) if self.size_of(value) == Size::of(home.value.ty) => {
                self.write_home(home, value)
            }
            _ => self.refuse("a cell that the next call or return does not take"),
        }
    }

    /// Looks ahead for the call or return that the cells are being written for.
    fn find_writable_cells(&mut self) {
        let function = self.function;
        let onwards = std::iter::successors(Some(self.inst), |&inst| function.next_inst(inst));
        let mut opcodes = onwards.map(|inst| function.opcode(inst));
        match opcodes.find(|opcode| matches!(opcode, Opcode::Call(_) | Opcode::Return)) {
            Some(Opcode::Call(signature)) => {
                let Ok(call) = Assignment::of(&function[signature]) else { return };
                let homes = Transfer::arguments(&function[signature].params, &call).homes();
                self.cells.writable.extend(homes.map(|(_, home)| home));
            }
            Some(_) => {
                let homes = self.own_results().homes();
                self.cells.writable.extend(homes.map(|(_, home)| home));
            }
            None => {}
        }
    }

    fn write_home(&mut self, home: Home, value: Operand) {
        let is_on_stack = matches!(home.location, Location::Stack(_));
        self.count(if is_on_stack { Count::StackArgument } else { Count::StagedValue });
        self.store_value(value, |_| home.mem);
    }

    /// Extends the narrow stack arguments in place. It waits for the call, where the flags are dead.
    pub(super) fn extend_on_stack(&mut self, arguments: Transfer<'_>) {
        for (_, home) in arguments.homes().filter(|(_, home)| extension(home.value).is_some()) {
            self.load(SCRATCH, home.mem, Size::of(home.value.ty));
            self.extend(SCRATCH, home.value);
            self.store(home.mem, SCRATCH, S64);
        }
    }

    /// Writes the constants among `operands` that belong in cells, and checks the rest.
    pub(super) fn write_constant_cells(&mut self, transfer: Transfer<'_>, operands: &[Operand]) {
        for (number, (index, home)) in transfer.homes().enumerate() {
            match (self.function.as_constant(operands[index]), cell(number)) {
                (None, Some(cell)) => self.expect_in(operands[index], cell),
                _ => self.write_home(home, operands[index]),
            }
        }
        self.cells.writable.clear();
    }

    /// Moves staged values to the registers that they travel in.
    pub(super) fn unstage(&mut self, transfer: Transfer<'_>) {
        let mut floats = SmallVec::<[Home; 2]>::new();
        for (_, home @ Home { location, mem, .. }) in transfer.homes() {
            match location {
                Location::X87 => floats.push(home),
                Location::Split(low, high) => {
                    self.load(low, mem.plus(8), S64);
                    self.store(transfer.stack.plus(high), low, S64);
                    self.load(low, mem, S64);
                }
                Location::Pair(low, high) => {
                    self.load(low, mem, S64);
                    self.load(high, mem.plus(8), S64);
                }
                Location::Lane(reg, 0) => self.load(reg, mem, S128),
                _ => {}
            }
        }
        for Home { value, mem, .. } in floats.into_iter().rev() {
            let (head, [push, _]) = x87_move(value.ty);
            self.asm.unary(head, push, mem);
        }
    }

    /// Makes the values that have just arrived readable as `defs`.
    pub(super) fn receive(&mut self, transfer: Transfer<'_>, defs: &[Operand]) {
        for (&def, &location) in defs.iter().zip(transfer.locations) {
            if let Location::Register(reg) = location {
                self.expect_in(def, reg);
            }
        }
        self.cells.readable.clear();
        if !transfer.has_cells() {
            return;
        }
        for (cell, (index, home)) in (0..).map_while(cell).zip(transfer.homes()) {
            self.expect_in(defs[index], cell);
            self.cells.readable.push(home);
            match home.location {
                Location::X87 => {
                    let (head, [_, pop]) = x87_move(home.value.ty);
                    self.asm.unary(head, pop, home.mem);
                }
                Location::Split(low, high) => {
                    self.store(home.mem, low, S64);
                    self.copy_bytes(home.mem.plus(8), transfer.stack.plus(high), 8);
                }
                Location::Pair(low, high) => {
                    self.store(home.mem, low, S64);
                    self.store(home.mem.plus(8), high, S64);
                }
                Location::Lane(reg, 0) => self.store(home.mem, reg, S128),
                _ => {}
            }
        }
    }
}
