//! Edits to instructions and their operands.

use super::edit::Edit;
use super::profile::Profile;
use super::repair::substituted;
use crate::Case;
use phizz_ir::{
    Access, Builder, Constant, Function, Inst, Op, Opcode, Operand, Position, Type, Typing,
};

/// Wide instructions are shrunk by other edits first.
const MAX_INPUTS: usize = 24;
/// Functions up to this size get the edits whose number is quadratic.
const SMALL_FUNCTION: usize = 32;

/// A change to one instruction.
#[derive(Clone, Copy)]
pub(super) enum Change {
    /// This value replaces its result.
    Forward(Operand),
    /// The function returns this value, and nothing else, just before it.
    ReturnHere(Operand),
    /// It is a conversion, and the first type replaces the second everywhere.
    Retype(Type, Type),
    /// The input with this index becomes the value that it had.
    Pin(usize),
    /// The input with this index becomes this small number.
    Shrink(usize, u128),
    /// The input with this index loses its flags and constraint.
    Undecorate(usize),
    /// The parameter, argument, switch case or repeated PHI entry with this index goes.
    Drop(usize),
    /// It gets the plainest opcode that takes the same operands.
    Simplify,
}

/// How hard a number is to read.
pub(super) fn intricacy(bits: u128) -> usize {
    if bits < 10 { 0 } else { bits.ilog2() as usize }
}

/// 1 if there is a plainer opcode with the same operands, else 0.
pub(super) fn oddity(opcode: Opcode) -> usize {
    usize::from(plainest(opcode) != opcode)
}

fn plainest(opcode: Opcode) -> Opcode {
    let plain = |access: Access| Access { volatile: false, order: None, ..access };
    match opcode {
        Opcode::Op(Op::And | Op::LShr | Op::Sub) => opcode,
        Opcode::Op(op) if op.typing() == Typing::Int(2) => Opcode::Op(Op::Add),
        Opcode::Load(access) => Opcode::Load(plain(access)),
        Opcode::Store(access) => Opcode::Store(plain(access)),
        _ => opcode,
    }
}

pub(super) fn removable(case: &Case) -> Vec<Inst> {
    let function = &case.function;
    function
        .all_insts()
        .filter(|&inst| !function.is_terminator(inst) && !function.opcode(inst).is_label())
        .collect()
}

/// Their results are left with no def, for the repair to replace.
pub(super) fn remove(function: &mut Function, insts: &[Inst]) -> Option<()> {
    let present: Vec<Inst> =
        insts.iter().copied().filter(|&inst| function.has_inst(inst)).collect();
    present.iter().for_each(|&inst| function.remove_inst(inst));
    (!present.is_empty()).then_some(())
}

pub(super) fn edits(case: &Case) -> Vec<Edit> {
    use Change::*;
    let function = &case.function;
    let bare = |operand: &Operand| Operand { part: operand.part, ..Operand::new(operand.kind) };
    let is_small = function.size() <= SMALL_FUNCTION;
    let all_defs: Vec<Operand> = function
        .all_insts()
        .filter(|_| is_small)
        .flat_map(|inst| function.defs(inst))
        .map(bare)
        .collect();
    let mut edits = Vec::new();
    for inst in function.all_insts() {
        let (defs, inputs) = function.defs_and_inputs(inst);
        let inputs = &inputs[..inputs.len().min(MAX_INPUTS)];
        let values = || inputs.iter().filter(|input| input.is_value()).map(bare);
        let mut add = |change| edits.push(Edit::Value(inst, change));
        if let [def] = defs {
            let ty = function.type_of(*def);
            values()
                .chain(all_defs.iter().copied())
                .filter(|&value| function.type_of(value) == ty)
                .for_each(|value| add(Forward(value)));
            if let (Opcode::Op(_), Some(to), Some(from)) =
                (function.opcode(inst), ty, values().next().and_then(|from| function.type_of(from)))
                && from != to
            {
                [Retype(from, to), Retype(to, from)].into_iter().for_each(&mut add);
            }
        }
        if function.opcode(inst) != Opcode::Phi {
            let others = all_defs.iter().copied().filter(|_| function.is_terminator(inst));
            values()
                .chain(others)
                .filter(|value| value.vreg().is_some())
                .for_each(|value| add(ReturnHere(value)));
        }
        (0..function.operands(inst).len().min(MAX_INPUTS)).rev().for_each(|index| add(Drop(index)));
        for index in (0..inputs.len()).filter(|&index| inputs[index].is_value()) {
            [
                Pin(index),
                Shrink(index, 1),
                Shrink(index, 2),
                Shrink(index, 3),
                Shrink(index, 0),
                Undecorate(index),
            ]
            .into_iter()
            .for_each(&mut add);
        }
        add(Simplify);
    }
    edits
}

impl Change {
    pub(super) fn apply(self, case: &mut Case, inst: Inst, profile: &Profile) -> Option<()> {
        let function = &mut case.function;
        let input = |index: usize| {
            function.inputs(inst).get(index).copied().filter(|input| input.is_value())
        };
        let (index, new) = match self {
            Self::Forward(value) => return forward(function, inst, value),
            Self::ReturnHere(value) => return return_here(function, inst, value),
            Self::Retype(new, old) => return retype(function, new, old),
            Self::Drop(index) => return drop_operand(case, inst, index),
            Self::Simplify => {
                let opcode = function.opcode(inst);
                return (plainest(opcode) != opcode)
                    .then(|| function.set_opcode(inst, plainest(opcode)));
            }
            Self::Pin(index) => {
                let old = input(index)?;
                let value = function.constant(profile.stand_in(function, old.vreg()?));
                (index, substituted(function, old, value))
            }
            Self::Shrink(index, number) => {
                let old = input(index)
                    .filter(|&old| function.as_bits(old).is_none_or(|bits| intricacy(bits) > 0))?;
                let ty = function.type_of(old)?;
                let bits = match ty {
                    Type::F32 => (number as f32).to_bits().into(),
                    Type::F64 => (number as f64).to_bits().into(),
                    Type::Int(_) | Type::Ptr => number,
                };
                (index, function.bits(ty, bits))
            }
            Self::Undecorate(index) => {
                let old = input(index)?;
                (index, Some(Operand::new(old.kind)).filter(|&new| new != old)?)
            }
        };
        function.inputs_mut(inst)[index] = new;
        Some(())
    }
}

/// Deletes `inst`, and has the users of its result take `value` instead.
pub(super) fn forward(function: &mut Function, inst: Inst, value: Operand) -> Option<()> {
    let result =
        function.defs(inst).first()?.vreg().filter(|_| !function.opcode(inst).is_label())?;
    function.remove_inst(inst);
    for user in function.all_insts().collect::<Vec<_>>() {
        for index in 0..function.inputs(user).len() {
            let input = function.inputs(user)[index];
            if input.vreg() == Some(result) {
                function.inputs_mut(user)[index] = substituted(function, input, value);
            }
        }
    }
    Some(())
}

pub(super) fn return_constants(function: &mut Function, position: Position) {
    let types: Vec<Type> = function.signature().results.iter().map(|result| result.ty).collect();
    let zeros: Vec<Operand> = types.into_iter().map(|ty| function.bits(ty, 0)).collect();
    Builder::at(function, position).ret(&zeros);
}

fn return_here(function: &mut Function, inst: Inst, value: Operand) -> Option<()> {
    let ty = function.type_of(value).filter(|&ty| ty != Type::Ptr)?;
    let block = function.block_of(inst);
    while function.has_inst(inst) {
        function.remove_inst(function.last_inst(block)?);
    }
    if !function.signature().results.iter().map(|result| result.ty).eq([ty]) {
        function.signature_mut().results = [ty.into()].into_iter().collect();
        for other in function
            .all_insts()
            .filter(|&other| function.opcode(other) == Opcode::Return)
            .collect::<Vec<_>>()
        {
            return_constants(function, Position::Before(other));
            function.remove_inst(other);
        }
    }
    Builder::at(function, Position::End(block)).ret(&[value]);
    Some(())
}

fn retype(function: &mut Function, new: Type, old: Type) -> Option<()> {
    (![new, old].contains(&Type::Ptr) && old != Type::I1).then_some(())?;
    for reg in function.vregs() {
        if function.vreg_type(reg) == old {
            function.set_vreg_type(reg, new);
        }
    }
    let signature = function.signature_mut();
    signature
        .params
        .iter_mut()
        .chain(&mut signature.results)
        .filter(|param| param.ty == old)
        .for_each(|param| *param = new.into());
    for inst in function.all_insts().collect::<Vec<_>>() {
        for index in 0..function.inputs(inst).len() {
            let retyped = match function.as_constant(function.inputs(inst)[index]) {
                Some(Constant::Bits(ty, bits)) if ty == old => Constant::bits(new, bits),
                Some(Constant::Undef(ty)) if ty == old => Constant::Undef(new),
                _ => continue,
            };
            function.inputs_mut(inst)[index] = function.constant(retyped);
        }
        if let (Opcode::Op(op), &[result, from]) = (function.opcode(inst), function.operands(inst))
            && op.typing() == Typing::Convert
            && function.type_of(result) == function.type_of(from)
        {
            forward(function, inst, from);
        }
    }
    Some(())
}

fn drop_operand(case: &mut Case, inst: Inst, index: usize) -> Option<()> {
    let function = &mut case.function;
    let (mut opcode, (defs, inputs)) = (function.opcode(inst), function.defs_and_inputs(inst));
    let (mut defs, mut inputs) = (defs.to_vec(), inputs.to_vec());
    match opcode {
        Opcode::Params if index < defs.len() => {
            defs.remove(index);
            function.signature_mut().params.remove(index);
            case.inputs
                .iter_mut()
                .filter(|input| index < input.arguments.len())
                .for_each(|input| _ = input.arguments.remove(index));
        }
        Opcode::Return if index < inputs.len() => {
            function.signature_mut().results.remove(index);
            for other in function
                .all_insts()
                .filter(|&other| function.opcode(other) == Opcode::Return)
                .collect::<Vec<_>>()
            {
                let mut results = function.inputs(other).to_vec();
                results.remove(index);
                function.replace(other, opcode, &[], &results);
            }
            return Some(());
        }
        // The callee's position stands for the results.
        Opcode::Call(signature) if index <= function[signature].params.len() => {
            let mut signature = function[signature].clone();
            if index == 0 {
                signature.results.clear();
                defs.clear();
            } else {
                signature.params.remove(index - 1);
                inputs.remove(index);
            }
            opcode = Opcode::Call(function.add_signature(signature));
        }
        Opcode::Phi | Opcode::Switch
            if index.is_multiple_of(2) && index + 1 < inputs.len() && inputs.len() > 2 =>
        {
            _ = inputs.drain(index..index + 2);
        }
        Opcode::JumpTable | Opcode::IndirectJump | Opcode::Opaque(_) | Opcode::Asm(_)
            if index < inputs.len() =>
        {
            _ = inputs.remove(index)
        }
        _ => return None,
    }
    function.replace(inst, opcode, &defs, &inputs);
    Some(())
}
