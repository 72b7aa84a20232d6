//! Editing a function: its layout, its edge lists, and comparing the results.

use crate::operands::{Random, seeded};
use crate::round_trip::read;
use phizz_ir::{
    Block, EntityRef, Function, Inst, Opcode, Operand, OperandFlags, PReg, Position, Sense,
    Signature, Symbol, Type,
};
use rand::RngExt;
use rand::seq::IndexedRandom;

fn function(text: &str) -> Function {
    read(text).module.functions.remove(0)
}

fn blocks<const N: usize>(numbers: [usize; N]) -> [Block; N] {
    numbers.map(Block::new)
}

/// The layout as plain lists.
type Model = Vec<(Block, Vec<Inst>)>;

fn edit_blocks(random: &mut Random, function: &mut Function, model: &mut Model) {
    let index = random.random_range(0..model.len());
    let block = model[index].0;
    match random.random_range(0..5) {
        0 if model.len() > 1 => {
            function.remove_block(block);
            let insts = model.remove(index).1;
            assert!(!function.has_block(block) && !insts.iter().any(|&i| function.has_inst(i)));
        }
        1 if model.len() > 1 => {
            let (entry, after) = (model.remove(index), random.random_range(0..model.len()));
            function.place_block_after(block, model[after].0);
            model.insert(after + 1, entry);
        }
        2 => {
            function.append_block(block);
            model[index..].rotate_left(1);
        }
        _ => model.push((function.add_block(), vec![])),
    }
}

fn edit_insts(random: &mut Random, function: &mut Function, model: &mut Model) {
    let (from, to) = (random.random_range(0..model.len()), random.random_range(0..model.len()));
    let (target, chosen) = (model[from].0, model[from].1.choose(random).copied());
    let action = random.random_range(0..5);
    if action < 2 {
        model[from].1.retain(|&inst| Some(inst) != chosen);
    }
    let (block, insts) = &mut model[to];
    let index = random.random_range(0..=insts.len());
    let position = insts.get(index).map_or(Position::End(*block), |&inst| Position::Before(inst));
    let inst = match (action, chosen) {
        (0, Some(inst)) => return function.remove_inst(inst),
        (1, Some(inst)) => {
            function.move_inst(inst, position);
            inst
        }
        (2, Some(inst)) => function.insert_clone(position, inst),
        (3, _) => function.insert(position, Opcode::Jump, &[], &[target.into()]),
        _ => {
            let inputs = [function.bits(Type::I1, 1), target.into()];
            function.insert(position, Opcode::Branch(Sense::If), &[], &inputs)
        }
    };
    insts.insert(index, inst);
}

fn assert_matches(function: &Function, model: &Model) {
    let order = || model.iter().map(|entry| entry.0);
    assert!(function.blocks().eq(order()));
    let backwards =
        std::iter::successors(function.last_block(), |&block| function.prev_block(block));
    assert!(backwards.eq(order().rev()));
    for (block, insts) in model {
        assert!(function.insts(*block).eq(insts.iter().copied()));
        assert!(function.insts_backwards(*block).eq(insts.iter().rev().copied()));
        assert!(insts.iter().all(|&inst| function.block_of(inst) == *block));
    }
}

#[test]
fn random_edits_match_plain_lists() {
    let mut random = seeded();
    for _ in 0..100 {
        let mut function = Function::new(Symbol::new(0), Signature::default());
        let mut model = vec![(function.add_block(), vec![])];
        for _ in 0..100 {
            let edit = if random.random_ratio(1, 4) { edit_blocks } else { edit_insts };
            edit(&mut random, &mut function, &mut model);
            assert_matches(&function, &model);
            model.iter().for_each(|entry| function.update_successors(entry.0));
            let mut recomputed = function.clone();
            recomputed.update_edges();
            for block in (0..function.block_bound()).map(Block::new) {
                assert_eq!(function.successors(block), recomputed.successors(block));
                assert_eq!(function.predecessors(block), recomputed.predecessors(block));
            }
        }
    }
}

const EXITS: &str = "
    function @f(%n: i32) {
    bb0:
      call @f(%n) unwind bb3
      branch_if 1, bb2
      branch_if 0, bb2
    bb1:
      switch %n, bb2, [0, bb1], [1, bb2]
    bb2:
      %p = phi [%n, bb0], [1, bb1], [1, bb1]
      debug var0 %p
      return
    bb3:
      %e, %s = landing_pad cleanup
    }";

#[test]
fn edges_cover_early_exits_and_fall_through() {
    let function = function(EXITS);
    let [entry, switch, join, pad] = blocks([0, 1, 2, 3]);
    assert_eq!(function.successors(entry), [switch, join, pad]);
    assert_eq!(function.predecessors(join), [entry, switch]);
    assert!(function.branch_targets(entry).eq([pad, join, join, switch]));
    let insts: Vec<Inst> = function.insts(entry).collect();
    assert_eq!(function.early_exit(entry), Some(insts[1]));
    assert_eq!(function.before_terminators(entry), Position::Before(insts[2]));
    assert_eq!((function.early_exit(switch), function.fall_through(switch)), (None, None));
    assert!(function.falls_through(pad) && function.fall_through(pad).is_none());
    assert!(function.is_landing_pad(pad) && !function.is_landing_pad(join));
    assert_eq!(function.after_phis_and_labels(join), function.before_terminators(join));
    assert_eq!(function.size(), 7);
}

#[test]
fn growing_and_shrinking_a_phi_leaves_its_neighbours_alone() {
    let mut function = function(EXITS);
    let before = function.clone();
    let [entry, switch, join, pad] = blocks([0, 1, 2, 3]);
    let phi = function.phis(join).next().unwrap();
    let values: Vec<Operand> = (0..20).map(|number| function.bits(Type::I32, number)).collect();
    values.iter().for_each(|&value| function.add_phi_entry(phi, value, pad));
    function.retain_phi_entries(phi, |_, from| *from != switch);
    assert_eq!(function.phi_value(phi, switch), None);
    assert_eq!(function.phi_value(phi, entry), before.phi_value(phi, entry));
    assert!(function.phi_entries(phi).skip(1).map(|entry| entry.0).eq(values));
    let mut others = function.all_insts().filter(|&inst| inst != phi);
    assert!(others.all(|inst| function.operands(inst) == before.operands(inst)));
}

#[test]
fn live_ins_stay_sorted_and_distinct() {
    let mut function = function(EXITS);
    [5, 1, 5, 3].into_iter().for_each(|reg| function.add_live_in(Block::new(1), PReg::new(reg)));
    assert_eq!(function.live_ins(Block::new(1)), [1, 3, 5].map(PReg::new));
    function.clear_live_ins(Block::new(1));
    assert_eq!(function.live_ins(Block::new(1)), []);
}

#[test]
fn same_code_overlooks_only_liveness_flags() {
    let original = function(EXITS);
    let call = original.early_exit(original.entry()).unwrap();
    let is_same_after = |edit: &dyn Fn(&mut Function)| {
        let mut copy = original.clone();
        edit(&mut copy);
        assert_eq!(original.same_code(&copy), copy.same_code(&original));
        original.same_code(&copy)
    };
    assert!(is_same_after(&|f| f.inputs_mut(call)[1].flags |= OperandFlags::KILL));
    assert!(is_same_after(&|f| {
        f.insert_clone(Position::Before(call), call);
        f.remove_inst(call);
    }));
    assert!(!is_same_after(&|f| f.inputs_mut(call)[1].flags |= OperandFlags::UNDEF));
    assert!(!is_same_after(&|f| f.inputs_mut(call)[1] = f.bits(Type::I32, 9)));
    assert!(!is_same_after(&|f| f.truncate_inputs(call, 2)));
    assert!(!is_same_after(&|f| f.set_opcode(call, Opcode::AsmGoto)));
    assert!(!is_same_after(&|f| f.remove_inst(call)));
    assert!(!is_same_after(&|f| f.append_block(Block::new(1))));
}

#[test]
fn renumbering_forgets_handles_and_nothing_else() {
    let plain = "function @f(%0: i32) { slot0 = size 4
        bb0: store slot0, %0
             %1 = add %0, 1
        bb1: address_taken indirect_jump blockaddress(bb1), bb1 }";
    let sparse = "function @f(%8: i32) { slot0 = size 9
             slot1 = size 4
        bb6: store slot1, %8
             %2 = add %8, 1
        bb4: address_taken indirect_jump blockaddress(bb4), bb4 }";
    let renumbered = |text: &str| function(text).renumbered(|symbol| symbol);
    let (copy, new_blocks) = renumbered(sparse);
    assert_eq!(copy, renumbered(plain).0);
    assert_eq!(new_blocks[Block::new(4)].expand(), Some(Block::new(1)));
    assert_eq!((copy.vregs().len(), copy.block_bound(), copy.slots.len()), (2, 2, 1));
    for (old, new) in [("%0, 1", "%0, 2"), ("size 4", "size 8"), ("address_taken", "")] {
        assert_ne!(copy, renumbered(&plain.replace(old, new)).0);
    }
}

#[test]
fn a_reset_function_is_as_new() {
    let mut function = function(EXITS);
    function.reset(Symbol::new(3), Signature::default());
    assert_eq!(function, Function::new(Symbol::new(3), Signature::default()));
}
