//! Proves that what is known of an operation's result follows from what is known of its inputs.

use super::model::{any_value, is_wrong};
use phizz_codegen::passes::isel::known_bits::{KnownBits, transfer};
use phizz_ir::semantics::{Alu, evaluate};
use phizz_ir::{Op, Type, Typing};
use phizz_oracle::prover::smt::{Answer, Formulas};

const TYPES: [Type; 5] = [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64];

#[test]
fn every_transfer_is_sound() {
    let (mut solver, mut proved) = (super::solver(), 0);
    let signatures = TYPES.into_iter().flat_map(|ty| TYPES.map(|from| (ty, from)));
    for (op, (ty, from)) in signatures.flat_map(|types| Op::all().map(move |op| (op, types))) {
        let types = if op.typing() == Typing::Select { [from, ty, ty] } else { [from; 3] };
        if !op.accepts(ty, &types[..op.arity()]) {
            continue;
        }
        let formulas = &mut Formulas::default();
        let values = types.map(|ty| any_value(formulas, ty.width()));
        let known = types.map(|ty| {
            let [zeros, ones] = [(); 2].map(|()| formulas.variable(ty.width()));
            KnownBits { zeros, ones }
        });
        let Some(claim) = transfer(formulas, op, ty, from, known) else { continue };
        let result = evaluate(formulas, op, ty, from, &values[..op.arity()]).value;
        let mut breaks = is_wrong(&mut Alu::new(formulas, ty.width()), claim, result);
        for index in 0..op.arity() {
            let alu = &mut Alu::new(formulas, types[index].width());
            let is_excluded = is_wrong(alu, known[index], values[index]);
            breaks = alu.logic().and_not(breaks, is_excluded);
        }
        assert_eq!(solver.check(formulas, breaks), Answer::Never, "{op:?} from {from} to {ty}");
        proved += 1;
    }
    assert!(proved > 70, "only {proved} transfers exist");
}
