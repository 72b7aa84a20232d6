//! The changes that add to a function, or rewire it. The reducer has those that take away.

use super::{any_of, value_of_type, values_near};
use crate::Case;
use crate::generator::Choices;
use phizz_ir::{
    Access, Base, Block, Builder, Constant, Definition, Function, Inst, Op, Opcode, Operand,
    Position, Sense, Type, Typing, Variable,
};
use std::sync::Arc;

/// The variable that values are stored in, to make them observed.
const OBSERVED: &str = "phizz_observed";
const OBSERVED_CELLS: usize = 16;
const CELL_BYTES: usize = 16;

type Change = fn(&mut Function, Block, &mut Choices<'_>) -> Option<()>;

const CHANGES: [(usize, Change); 10] = [
    (4, change_phi_value),
    (3, add_phi),
    (1, repeat_phi_entry),
    (3, change_input),
    (2, add_operation),
    (3, add_edge),
    (2, redirect_edge),
    (2, move_block),
    (1, |function, block, _| split_after_phis(function, block).map(drop)),
    (1, clone_phi),
];

pub(super) fn apply_any(case: &mut Case, choices: &mut Choices<'_>) -> Option<()> {
    let block = any_of(case.function.blocks(), choices)?;
    if choices.chance(1, 8) {
        let value = any_of(values_near(&case.function, block), choices)?;
        let position = end_of_body(&case.function, block);
        return observe(case, position, value, choices);
    }
    choices.weighted(&CHANGES)(&mut case.function, block, choices)
}

/// Stores `value` where the oracles will see it.
pub(super) fn observe(
    case: &mut Case,
    position: Position,
    value: Operand,
    choices: &mut Choices<'_>,
) -> Option<()> {
    let variable = Variable { size: (OBSERVED_CELLS * CELL_BYTES) as u64, ..Variable::default() };
    let symbol = Arc::make_mut(&mut case.symbols).define(OBSERVED, Definition::Variable(variable));
    let offset = choices.below(OBSERVED_CELLS) * CELL_BYTES;
    let address = case.function.constant(Constant::Address(Base::Symbol(symbol), offset as i64));
    Builder::at(&mut case.function, position).store(Access::default(), address, value);
    Some(())
}

fn end_of_body(function: &Function, block: Block) -> Position {
    function.early_exit(block).map_or(function.before_terminators(block), Position::Before)
}

/// A value for a PHI of `block` to take from `from`. Its sibling PHIs and their values are the
/// hard ones, so they count several times.
fn phi_value(
    function: &mut Function,
    ty: Type,
    block: Block,
    from: Block,
    choices: &mut Choices<'_>,
) -> Operand {
    let mut candidates: Vec<Operand> =
        function.phis(block).filter_map(|phi| function.phi_value(phi, from)).collect();
    if choices.chance(1, 3) {
        candidates =
            function.phis(block).map(|phi| Operand::new(function.defs(phi)[0].kind)).collect();
    } else if choices.chance(2, 3) {
        candidates.extend(values_near(function, from));
    }
    value_of_type(function, ty, candidates, choices)
}

fn change_phi_value(
    function: &mut Function,
    block: Block,
    choices: &mut Choices<'_>,
) -> Option<()> {
    let phi = any_of(function.phis(block), choices)?;
    let from = any_of(function.predecessors(block).iter().copied(), choices)?;
    let value = phi_value(function, function.type_of(function.defs(phi)[0])?, block, from, choices);
    function.retain_phi_entries(phi, |_, other| *other != from);
    function.add_phi_entry(phi, value, from);
    Some(())
}

fn add_phi(function: &mut Function, block: Block, choices: &mut Choices<'_>) -> Option<()> {
    let ty = function.type_of(any_of(values_near(function, block), choices)?)?;
    let (phi, result) = Builder::at(function, function.start_of(block)).phi(ty);
    for from in function.predecessors(block).to_vec() {
        let value = phi_value(function, ty, block, from, choices);
        function.add_phi_entry(phi, value, from);
    }
    use_somewhere(function, phi, result, choices);
    Some(())
}

fn clone_phi(function: &mut Function, block: Block, choices: &mut Choices<'_>) -> Option<()> {
    let model = any_of(function.phis(block), choices)?;
    let result = function.add_vreg_like(function.defs(model)[0].vreg()?).into();
    let phi = function.insert_clone(Position::Before(model), model);
    function.defs_mut(phi)[0] = result;
    use_somewhere(function, phi, result, choices);
    Some(())
}

fn repeat_phi_entry(
    function: &mut Function,
    block: Block,
    choices: &mut Choices<'_>,
) -> Option<()> {
    let phi = any_of(function.phis(block), choices)?;
    let from = any_of(function.predecessors(block).iter().copied(), choices)?;
    function.add_phi_entry(phi, function.phi_value(phi, from)?, from);
    Some(())
}

/// Has an instruction soon after `def` read its `result` in place of another value.
pub(super) fn use_somewhere(
    function: &mut Function,
    def: Inst,
    result: Operand,
    choices: &mut Choices<'_>,
) {
    let rest_of_block =
        std::iter::successors(function.next_inst(def), |&inst| function.next_inst(inst));
    let users = rest_of_block.filter(|&inst| function.opcode(inst) != Opcode::Phi);
    let inputs = users.flat_map(|user| {
        function.inputs(user).iter().enumerate().map(move |(index, &input)| (user, index, input))
    });
    let fitting =
        inputs.filter(|&(_, _, input)| function.type_of(input) == function.type_of(result));
    if let Some((user, index, old)) = any_of(fitting, choices) {
        function.inputs_mut(user)[index] = Operand { constraint: old.constraint, ..result };
    }
}

fn change_input(function: &mut Function, block: Block, choices: &mut Choices<'_>) -> Option<()> {
    let inst = any_of(
        function.insts(block).filter(|&inst| function.opcode(inst) != Opcode::Phi),
        choices,
    )?;
    let index = any_of(0..function.inputs(inst).len(), choices)?;
    let old = function.inputs(inst)[index];
    let value =
        value_of_type(function, function.type_of(old)?, values_near(function, block), choices);
    function.inputs_mut(inst)[index] = Operand { constraint: old.constraint, ..value };
    Some(())
}

fn add_operation(function: &mut Function, block: Block, choices: &mut Choices<'_>) -> Option<()> {
    let inst = any_of(
        function.insts(block).filter(|&inst| function.opcode(inst) != Opcode::Phi),
        choices,
    )?;
    let index = any_of(0..function.inputs(inst).len(), choices)?;
    let old = function.inputs(inst)[index];
    let ty = function.type_of(old).filter(|&ty| ty != Type::Ptr)?;
    let arity = |op: Op| match op.typing() {
        Typing::Int(arity) if ty.is_int() => Some((op, arity)),
        Typing::Float(arity) if ty.is_float() => Some((op, arity)),
        _ => None,
    };
    let (op, arity) = any_of(Op::all().filter_map(arity), choices)?;
    let mut inputs = vec![Operand { constraint: Default::default(), ..old }];
    inputs
        .resize_with(arity, || value_of_type(function, ty, values_near(function, block), choices));
    choices.shuffle(&mut inputs);
    let position = if function.is_terminator(inst) {
        function.before_terminators(block)
    } else {
        Position::Before(inst)
    };
    let result = Builder::at(function, position).op(op, &inputs);
    function.inputs_mut(inst)[index] = Operand { constraint: old.constraint, ..result };
    Some(())
}

/// A block that `from` may branch to, whose PHIs are made ready for that.
fn new_target(function: &mut Function, from: Block, choices: &mut Choices<'_>) -> Option<Block> {
    let to = any_of(function.blocks().skip(1).filter(|&to| !function.is_landing_pad(to)), choices)?;
    for phi in
        function.phis(to).filter(|&phi| function.phi_value(phi, from).is_none()).collect::<Vec<_>>()
    {
        let value =
            phi_value(function, function.type_of(function.defs(phi)[0])?, to, from, choices);
        function.add_phi_entry(phi, value, from);
    }
    Some(to)
}

fn add_edge(function: &mut Function, block: Block, choices: &mut Choices<'_>) -> Option<()> {
    let is_integer = |&value: &Operand| function.type_of(value).is_some_and(Type::is_int);
    let tested = any_of(values_near(function, block).into_iter().filter(is_integer), choices)?;
    let to = new_target(function, block, choices)?;
    let mut builder = Builder::at(function, function.before_terminators(block));
    let condition = builder.resize(Op::ZExt, Type::I1, tested);
    builder.branch(choices.pick(&[Sense::If, Sense::Unless]), condition, to);
    Some(())
}

fn redirect_edge(function: &mut Function, block: Block, choices: &mut Choices<'_>) -> Option<()> {
    let branch =
        any_of(function.insts(block).filter(|&inst| function.is_terminator(inst)), choices)?;
    let index = any_of(
        (0..function.inputs(branch).len())
            .filter(|&index| function.inputs(branch)[index].block().is_some()),
        choices,
    )?;
    function.inputs_mut(branch)[index] = new_target(function, block, choices)?.into();
    Some(())
}

/// Moves `block` in the layout. It is mostly put after a block that jumps to it, to be fallen into.
fn move_block(function: &mut Function, block: Block, choices: &mut Choices<'_>) -> Option<()> {
    let after = match choices.chance(1, 4) {
        true => any_of(function.blocks(), choices)?,
        false => any_of(function.predecessors(block).iter().copied(), choices)?,
    };
    for seam in [function.prev_block(block)?, block, Some(after).filter(|&after| after != block)?] {
        if let Some(next) = function.fall_through(seam) {
            Builder::at(function, Position::End(seam)).jump(next);
        }
    }
    function.place_block_after(block, after);
    let last = function.last_inst(after)?;
    if function.opcode(last) == Opcode::Jump && function.targets(last).eq([block]) {
        function.remove_inst(last);
    }
    Some(())
}

/// Moves all but the PHIs and labels of `block` to a new block that it falls through to.
pub(super) fn split_after_phis(function: &mut Function, block: Block) -> Option<Block> {
    let rest = function.make_block();
    function.place_block_after(rest, block);
    let body = function
        .insts(block)
        .filter(|&inst| function.opcode(inst) != Opcode::Phi && !function.opcode(inst).is_label());
    for inst in body.collect::<Vec<_>>() {
        function.move_inst(inst, Position::End(rest));
    }
    for phi in function
        .successors(block)
        .iter()
        .flat_map(|&successor| function.phis(successor))
        .collect::<Vec<_>>()
    {
        function
            .inputs_mut(phi)
            .iter_mut()
            .filter(|input| input.block() == Some(block))
            .for_each(|input| *input = rest.into());
    }
    Some(rest)
}
