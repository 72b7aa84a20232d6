//! What only the caller knows, as unknown predicates. A proof holds for every such predicate, and
//! so for the true one.

use super::Side;
use super::poison::poison_if;
use crate::read::Promises;
use phizz_ir::{
    Access, Builder, Effects, Function, Inst, Op, OpaqueInfo, Opcode, Operand, Position, Type,
};

/// `exact`, with inputs that may be poison and addresses that may be invalid.
pub fn guard(side: Side<'_>, exact: &Function) -> Function {
    let mut function = exact.clone();
    for inst in side.function().all_insts() {
        let (promises, inputs) = (side.promises_of(inst), function.inputs(inst).to_vec());
        let is_computed = inputs.first().is_some_and(|address| address.vreg().is_some());
        match function.opcode(inst) {
            Opcode::Params => guard_params(side, &mut function, inst),
            Opcode::Op(Op::PtrAdd) if promises.contains(Promises::OF_ADDRESS) => {
                poison_if(&mut function, inst, 0, |builder, _| {
                    let flags = promises.difference(Promises::OF_ADDRESS).iter_names();
                    flags
                        .map(|(name, _)| ask(builder, &format!("breaks {name}"), &inputs))
                        .collect()
                });
            }
            Opcode::Load(access) => {
                require_access(&mut function, inst, access, "readable");
                if is_computed || !is_slot(&function, inputs[0]) {
                    poison_if(&mut function, inst, 0, |builder, value| {
                        vec![ask(builder, "holds poison", &[inputs[0], value])]
                    });
                }
            }
            Opcode::Store(access) => require_access(&mut function, inst, access, "writable"),
            Opcode::Call(_) => {
                for index in 0..function.defs(inst).len() {
                    poison_if(&mut function, inst, index, |builder, value| {
                        vec![ask(builder, "returns poison", &[value])]
                    });
                }
            }
            _ => {}
        }
    }
    function
}

fn guard_params(side: Side<'_>, function: &mut Function, label: Inst) {
    for (index, promises) in side.params().enumerate() {
        if !promises.contains(Promises::DEFINED) {
            poison_if(function, label, index, |builder, _| {
                vec![ask(builder, &format!("argument {index} is poison"), &[])]
            });
        }
    }
}

fn is_slot(function: &Function, address: Operand) -> bool {
    use phizz_ir::{Base, Constant};
    matches!(function.as_constant(address), Some(Constant::Address(Base::Slot(_), _)))
}

/// The IR takes any unknown address for valid memory, and LLVM does not.
fn require_access(function: &mut Function, inst: Inst, access: Access, right: &str) {
    let address = function.inputs(inst)[0];
    if matches!(function.as_constant(address), Some(phizz_ir::Constant::Address(..))) {
        return;
    }
    let value = function.defs(inst).first().unwrap_or_else(|| &function.inputs(inst)[1]);
    let bytes = function.type_of(*value).map_or(0, |ty| ty.width().bytes());
    let mut builder = Builder::at(function, Position::Before(inst));
    let question = format!("{bytes} bytes aligned to {} are {right}", access.align.bytes());
    let holds = ask(&mut builder, &question, &[address]);
    builder.inst(Opcode::Assume, &[], &[holds]);
}

fn ask(builder: &mut Builder<'_>, question: &str, about: &[Operand]) -> Operand {
    let types: String = about.iter().map(|&it| format!(" {}", builder.type_of(it))).collect();
    let info =
        OpaqueInfo { name: (question.to_owned() + &types).into(), effects: Effects::empty() };
    let opcode = Opcode::Opaque(builder.function.add_opaque(info));
    builder.value(opcode, Type::I1, about)
}
