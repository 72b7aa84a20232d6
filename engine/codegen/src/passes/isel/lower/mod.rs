//! The lowering that both selectors share: every instruction that is not a matter of patterns.
//!
//! Most of these stay generic, and only get their operands where `docs/x64.md` says that the
//! emitter expects them.

mod calls;
mod wide;

use super::code::Code;
use super::counters::Count;
use super::route::class_of;
use crate::{Fault, Unsupported};
use phizz_ir::{Class, Constant, Constraint, Inst, Op, Opcode, Operand, Position, Sense, Type};
use phizz_x64::abi::{ARGUMENT_REGISTERS, EXCEPTION_REGISTERS};
use phizz_x64::registers::{self, CLOBBERS, GPR, natural_class};
use phizz_x64::{Address, Cond, Form, Mnemonic, Size};

/// Lowers `inst` where it stands.
pub fn instruction(code: &mut Code<'_, '_>, inst: Inst) -> Result<(), Unsupported> {
    code.position = Position::Before(inst);
    let counter = match code.function.opcode(inst) {
        Opcode::Params | Opcode::Call(_) | Opcode::Return => return calls::lower(code, inst),
        Opcode::Op(Op::Trunc | Op::AnyExt | Op::Bitcast) => return Ok(()),
        Opcode::Op(op) => return wide::operation(code, inst, op),
        Opcode::Load(access) | Opcode::Store(access) if !access.is_ordered() => {
            return wide::access(code, inst);
        }
        Opcode::Switch => return Err(Unsupported("`switch`: run `lower-switch` first".into())),
        Opcode::ShiftBranch(sense) => return shift_branch(code, inst, sense),
        Opcode::LandingPad(_) => {
            for (def, reg) in code.function.defs_mut(inst).iter_mut().zip(EXCEPTION_REGISTERS) {
                def.constraint = Constraint::Fixed(reg);
            }
            Count::LandingPad
        }
        Opcode::MemCopy { .. } | Opcode::MemSet { .. } => {
            for (index, reg) in ARGUMENT_REGISTERS.into_iter().take(3).enumerate() {
                if code.function.inputs(inst)[index].vreg().is_some() {
                    place_input(code, inst, index, GPR).constraint = Constraint::Fixed(reg);
                }
            }
            code.function.push_input(inst, CLOBBERS);
            Count::BlockMemory
        }
        Opcode::Load(access)
        | Opcode::Store(access)
        | Opcode::AtomicUpdate(_, access)
        | Opcode::CompareExchange(access) => {
            keep_general(code, inst, 1);
            if access.order.is_some() { Count::Atomic } else { Count::Volatile }
        }
        Opcode::Fence(_) => Count::Atomic,
        Opcode::Alloca(_) | Opcode::StackSave | Opcode::StackRestore | Opcode::VaStart => {
            keep_general(code, inst, 1);
            Count::StackOperation
        }
        Opcode::Resume | Opcode::IndirectJump => {
            keep_general(code, inst, 2);
            return Ok(());
        }
        Opcode::JumpTable => {
            if code.type_of(code.function.inputs(inst)[0]) != Type::I64 {
                return Err(illegal(code, inst));
            }
            place_input(code, inst, 0, GPR);
            Count::JumpTable
        }
        Opcode::Asm(_) => meet_constraints(code, inst, Count::InlineAsm),
        Opcode::AsmGoto => meet_constraints(code, inst, Count::AsmGoto),
        Opcode::Opaque(_) => meet_constraints(code, inst, Count::Opaque),
        _ => return Ok(()),
    };
    code.env.count(counter);
    Ok(())
}

/// Puts an input in a register of `class`.
#[inline]
fn place_input<'c>(
    code: &'c mut Code<'_, '_>,
    inst: Inst,
    index: usize,
    class: Class,
) -> &'c mut Operand {
    let reg = code.in_class(code.function.inputs(inst)[index], class);
    let input = &mut code.function.inputs_mut(inst)[index];
    input.kind = Operand::from(reg).kind;
    input
}

/// The memory operand for what `pointer` points to.
fn address_of(code: &mut Code<'_, '_>, pointer: Operand) -> Address {
    match code.function.as_constant(pointer) {
        Some(Constant::Address(base, offset)) => {
            Address { anchor: Some(base), offset, ..Address::default() }
        }
        _ => Address { base: Some(code.in_class(pointer, GPR).into()), ..Address::default() },
    }
}

/// Puts those of the first `count` inputs that are registers in general ones.
fn keep_general(code: &mut Code<'_, '_>, inst: Inst, count: usize) {
    for index in 0..count.min(code.function.inputs(inst).len()) {
        if code.function.inputs(inst)[index].vreg().is_some() {
            place_input(code, inst, index, GPR);
        }
    }
}

/// Puts each constrained input in a register of the class that its constraint implies.
fn meet_constraints(code: &mut Code<'_, '_>, inst: Inst, counter: Count) -> Count {
    for index in 0..code.function.inputs(inst).len() {
        let (defs, inputs) = code.function.defs_and_inputs(inst);
        let class = match inputs[index].constraint {
            Constraint::Any => continue,
            Constraint::Fixed(reg) => registers::class_of(reg),
            Constraint::Tied(def) => {
                defs[usize::from(def)].vreg().map(|def| class_of(code.function, def))
            }
        };
        let class = class.unwrap_or_else(|| natural_class(code.type_of(inputs[index])));
        place_input(code, inst, index, class);
    }
    counter
}

/// The bit that is shifted out lands in the carry.
fn shift_branch(code: &mut Code<'_, '_>, inst: Inst, sense: Sense) -> Result<(), Unsupported> {
    let &[rest, bits, target] = code.function.operands(inst) else {
        unreachable!("the verifier knows its shape")
    };
    let ty = code.type_of(bits);
    let shift = phizz_x64::find(Mnemonic::Shr1, Size::of(ty), Form::R);
    let shift = shift.filter(|_| Size::of(ty).int() == ty).ok_or_else(|| illegal(code, inst))?;
    let bits = code.in_class(bits, GPR).into();
    code.machine(shift, &[rest], &[bits]);
    let on_carry = sense == Sense::If || Fault::IselShiftBranchIgnoresSense.is_on();
    let jump = Mnemonic::J(if on_carry { Cond::B } else { Cond::Ae });
    code.machine(phizz_x64::op(jump, Size::S8, Form::Plain), &[], &[target]);
    code.function.remove_inst(inst);
    code.env.count(Count::ShiftBranch);
    Ok(())
}

/// The error for an instruction that `legalize` would have replaced.
fn illegal(code: &Code<'_, '_>, inst: Inst) -> Unsupported {
    let function = &*code.function;
    let name = match function.opcode(inst) {
        Opcode::Op(op) => op.into(),
        Opcode::Load(_) => "load",
        Opcode::Store(_) => "store",
        Opcode::JumpTable => "jump_table",
        _ => "shift_branch",
    };
    let types = function.operands(inst).iter().filter_map(|&operand| function.type_of(operand));
    not_legal(name, types)
}

/// The error for an operation with operands of these types.
pub fn not_legal(name: &str, types: impl Iterator<Item = Type>) -> Unsupported {
    let types: Vec<String> = types.map(|ty| ty.to_string()).collect();
    Unsupported(format!("`{name}` on {}: run `legalize` first", types.join(", ")))
}
