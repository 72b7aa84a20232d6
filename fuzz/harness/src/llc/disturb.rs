//! Changes what a machine may choose for itself: where stack objects lie, and which NaN an
//! operation gives. Code that does not look at these behaves as before.

use phizz_ir::{
    Align, Base, Builder, Constant, EntityRef, FloatCond, Function, Inst, Op, Opcode, Operand,
    Position, Type,
};

/// `function`, as it runs on the machine with this number.
pub fn disturbed(function: &Function, round: u64) -> Function {
    let mut changed = function.clone();
    let padding = |align: Align| (2 * round + 1) * align.bytes().max(8);
    for slot in changed.slots.values_mut() {
        slot.size = slot.size.saturating_add(padding(slot.align) as u32);
    }
    for inst in function.all_insts() {
        let opcode = function.opcode(inst);
        let is_marker = matches!(opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd);
        for (index, &input) in function.inputs(inst).iter().enumerate().filter(|_| !is_marker) {
            if let Some(Constant::Address(base @ Base::Slot(slot), offset)) =
                function.as_constant(input)
            {
                let offset = offset.wrapping_add_unsigned(padding(function.slots[slot].align));
                changed.inputs_mut(inst)[index].kind =
                    changed.constant(Constant::Address(base, offset)).kind;
            }
        }
        match opcode {
            Opcode::Alloca(align) => {
                let (size, padding) = (changed.inputs(inst)[0], padding(align).into());
                let size = Builder::at(&mut changed, Position::Before(inst)).op_with(
                    Op::Add,
                    size,
                    padding,
                );
                changed.inputs_mut(inst)[0] = size;
                filter_result(&mut changed, inst, |code, start| {
                    let padding = code.bits(Type::I64, padding);
                    code.op(Op::PtrAdd, &[start, padding])
                });
            }
            Opcode::Op(op) if may_make_nan(op) => {
                filter_result(&mut changed, inst, |code, value| {
                    let ty = code.type_of(value);
                    let quiet: u128 = if ty == Type::F32 { 0x7fc0_0000 } else { 0x7ff8 << 48 };
                    // The first machine sets every free bit; the others differ from place to place.
                    let noise = (inst.index() as u64 * round).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                    let (nan, is_nan) = (
                        code.bits(ty, quiet | u128::from(!noise)),
                        code.op(Op::FCmp(FloatCond::Uno), &[value, value]),
                    );
                    code.op(Op::Select, &[is_nan, nan, value])
                })
            }
            _ => {}
        }
    }
    changed
}

const fn may_make_nan(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        FAdd | FSub
            | FMul
            | FDiv
            | FRem
            | Fma
            | Sqrt
            | Floor
            | Ceil
            | FTrunc
            | Round
            | RoundEven
            | FConvert
    )
}

/// Passes the result of `inst` through `filter`.
fn filter_result(
    function: &mut Function,
    inst: Inst,
    filter: impl FnOnce(&mut Builder<'_>, Operand) -> Operand,
) {
    let def = function.defs(inst)[0];
    let raw = function.add_vreg(function.type_of(def).expect("a def has a type")).into();
    function.defs_mut(inst)[0] = raw;
    let after = function.after(inst);
    let mut code = Builder::at(function, after);
    let filtered = filter(&mut code, raw);
    code.copy(def, filtered);
}
