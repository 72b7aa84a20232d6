//! A loop that is nothing but one parallel copy: chains, cycles and fan-outs of any shape.

use crate::generator::Choices;
use crate::{Case, Plan};
use phizz_ir::{
    Access, Base, Builder, Constant, Definition, Function, IntCond, Op, Operand, Sense, Signature,
    Symbols, Type, Variable,
};
use phizz_oracle::interpreter::Input;
use std::sync::Arc;

const MAX_COPIES: usize = 40;
const TYPES: [Type; 5] = [Type::I32, Type::I64, Type::F64, Type::I8, Type::I128];
const CELL_BYTES: usize = 16;

pub(super) fn case(plan: Plan, choices: &mut Choices<'_>) -> Case {
    let count = choices.between(2, MAX_COPIES);
    let signature = Signature::new(&[Type::I32], &[]);
    let mut symbols = Symbols::default();
    let mut function =
        Function::new(symbols.define("f", Definition::Function(signature.clone())), signature);
    let cells = Variable { size: (count * CELL_BYTES) as u64, ..Variable::default() };
    let cells = Base::Symbol(symbols.define("cells", Definition::Variable(cells)));
    let mut cell =
        |index: usize| function.constant(Constant::Address(cells, (index * CELL_BYTES) as i64));
    let cells: Vec<Operand> = (0..count).map(&mut cell).collect();

    let (mut builder, params) = Builder::entry(&mut function);
    let (entry, header, exit) =
        (builder.function.entry(), builder.function.add_block(), builder.function.add_block());
    let types = &TYPES[..choices.between(1, TYPES.len())];
    let firsts: Vec<Operand> = cells
        .iter()
        .map(|&cell| builder.load(Access::default(), choices.pick(types), cell))
        .collect();

    builder.switch_to(header);
    let phis: Vec<_> = firsts.iter().map(|&first| builder.phi(builder.type_of(first))).collect();
    let (counter, turns) = builder.phi(Type::I32);
    let (left, zero) = (builder.op_with(Op::Sub, turns, 1), builder.bits(Type::I32, 0));
    let again = builder.op(Op::ICmp(IntCond::Ne), &[left, zero]);
    builder.branch(Sense::If, again, header);
    builder.function.add_phi_entry(counter, params[0], entry);
    builder.function.add_phi_entry(counter, left, header);

    builder.switch_to(exit);
    for (index, &(phi, result)) in phis.iter().enumerate() {
        let ty = builder.type_of(result);
        let alike: Vec<usize> =
            (0..count).filter(|&other| builder.type_of(firsts[other]) == ty).collect();
        let first = if choices.chance(1, 8) { choices.pick(&alike) } else { index };
        let next = match choices.below(16) {
            15 => builder.function.constant(Constant::Undef(ty)),
            14 => builder.bits(ty, index as u128),
            13 => firsts[choices.pick(&alike)],
            _ => phis[choices.pick(&alike)].1,
        };
        builder.function.add_phi_entry(phi, firsts[first], entry);
        builder.function.add_phi_entry(phi, next, header);
        if !choices.chance(1, 8) {
            builder.store(Access::default(), cells[index], result);
        }
    }
    builder.ret(&[]);
    function.update_edges();

    let inputs = [1, 2, 3, 4, count as u128 + 1].map(|turns| Input::with_arguments([turns])).into();
    Case { symbols: Arc::new(symbols), function, plan, inputs, fuel: Case::AMPLE_FUEL }
}
