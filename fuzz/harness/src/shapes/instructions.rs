//! The shapes of single instructions, and of live ranges.

use super::{Register, Shape, ShapeFinder};
use phizz_ir::{
    Attributes, Constraint, EntityRef, Function, Inst, Op, Opcode, Operand, OperandFlags, Passing,
    Type,
};

/// More values than x86-64 has general registers.
const HIGH_PRESSURE: i32 = 16;
const LONG_RANGE: u32 = 100;
/// More arguments than the common conventions pass in registers.
const MANY_ARGUMENTS: usize = 9;

impl ShapeFinder {
    pub(super) fn measure_instructions(&mut self, function: &Function) {
        self.registers.clear();
        self.registers.resize(function.vregs().len(), Register::default());
        self.end_places.resize(function.block_bound(), 0);
        let mut place = 0;
        for rank in 0..self.flow.order().len() {
            let block = self.flow.order()[rank];
            for inst in function.insts(block) {
                if function.opcode(inst).is_debug() {
                    self.shapes.note(Shape::DebugMarker, true);
                } else {
                    place += 1;
                    self.record_operands(function, inst, place);
                    self.measure_instruction(function, inst);
                }
            }
            self.end_places[block.index()] = place;
        }
        let is_protected = function.attributes.contains(Attributes::STACK_PROTECTOR);
        self.shapes.note(Shape::StackProtector, is_protected);
        self.measure_ranges(function, place);
    }

    #[inline]
    fn record_operands(&mut self, function: &Function, inst: Inst, place: u32) {
        let (defs, inputs) = function.defs_and_inputs(inst);
        for input in inputs {
            self.shapes.note(Shape::TiedOperand, matches!(input.constraint, Constraint::Tied(_)));
            if let Some(reg) = input.vreg() {
                let register = &mut self.registers[reg.index()];
                (register.is_read, register.last_read_place) = (true, place);
            }
        }
        for def in defs {
            self.shapes.note(Shape::EarlyClobber, def.flags.contains(OperandFlags::EARLY_CLOBBER));
            if let Some(reg) = def.vreg() {
                let register = &mut self.registers[reg.index()];
                (register.def, register.def_place) = (Some(inst), place);
            }
        }
    }

    #[inline]
    fn measure_instruction(&mut self, function: &Function, inst: Inst) {
        let (defs, inputs) = function.defs_and_inputs(inst);
        let is_float = |operand: Operand| function.type_of(operand).is_some_and(Type::is_float);
        let opcode_of = |operand| self.def_of(operand).map(|def| function.opcode(def));
        let (shape, is_there) = match function.opcode(inst) {
            Opcode::Op(Op::Bitcast) => {
                (Shape::MixedBanks, is_float(defs[0]) || is_float(inputs[0]))
            }
            Opcode::Op(Op::Select) => (Shape::FloatSelect, is_float(defs[0])),
            Opcode::Op(Op::PtrAdd) => {
                let is_scaled = matches!(opcode_of(inputs[1]), Some(Opcode::Op(Op::Shl | Op::Mul)));
                (Shape::IndexedAddress, is_scaled)
            }
            Opcode::Op(op) if op.is_division() => {
                (Shape::DivisionByConstant, function.as_bits(inputs[1]).is_some())
            }
            Opcode::Store(_) => {
                let operands = self.def_of(inputs[1]).map_or(&[][..], |def| function.inputs(def));
                let mut defs = operands.iter().filter_map(|&operand| self.def_of(operand));
                let reloads = |def| {
                    matches!(function.opcode(def), Opcode::Load(_))
                        && function.inputs(def)[0] == inputs[0]
                };
                (Shape::LoadOpStore, defs.any(reloads))
            }
            Opcode::AtomicUpdate(..) | Opcode::CompareExchange(_) => (Shape::Atomic, true),
            Opcode::Alloca(_) => (Shape::DynamicStack, true),
            Opcode::Branch(_) | Opcode::ShiftBranch(_) | Opcode::Switch | Opcode::JumpTable => {
                (Shape::BranchOnPhi, opcode_of(inputs[0]) == Some(Opcode::Phi))
            }
            Opcode::Call(signature) => {
                let params = &function[signature].params;
                self.shapes.note(Shape::ManyArguments, params.len() >= MANY_ARGUMENTS);
                let mut ways = params.iter().map(|param| param.passing);
                let is_struct =
                    |way| matches!(way, Passing::ByValue { .. } | Passing::StructReturn);
                (Shape::StructArgument, ways.any(is_struct))
            }
            _ => return,
        };
        self.shapes.note(shape, is_there);
    }

    /// Takes each register to be live from its def to its last read, as a linear scan does.
    fn measure_ranges(&mut self, function: &Function, places: u32) {
        self.pressure_steps.clear();
        self.pressure_steps.resize(places as usize + 1, 0);
        for (reg, register) in function.vregs().zip(&self.registers) {
            if register.def.is_none() {
                continue;
            }
            let bits = function.vreg_type(reg).bits();
            self.shapes.note(Shape::OddWidth, !matches!(bits, 1 | 8 | 16 | 32 | 64 | 128));
            self.shapes.note(Shape::WideInteger, bits > 64);
            let end = register.last_read_place.max(register.def_place);
            self.shapes.note(Shape::LongLiveRange, end - register.def_place >= LONG_RANGE);
            self.pressure_steps[register.def_place as usize] += 1;
            self.pressure_steps[end as usize] -= 1;
        }
        let mut live = 0;
        let is_high = self.pressure_steps.iter().any(|step| {
            live += step;
            live > HIGH_PRESSURE
        });
        self.shapes.note(Shape::HighPressure, is_high);
    }
}
