//! The fast algorithms against the definitions in `docs/ir.md`, on random graphs.

use crate::{parse, verify};
use phizz_ir::{Block, EntityRef, Function, Inst, Module, OperandFlags, VReg};
use phizz_oracle::verifier::{Claims, LiveVariableClaims, LoopClaims, LoopId, LoopMember, Rule};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeSet;
use std::fmt::Write;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Functions with any graph. Each block may leave in the middle, between writes of `%x` and `%y`.
fn functions(max_blocks: usize, header: &'static str) -> impl Strategy<Value = Module> {
    let block =
        (vec(0..64usize, 0..3), proptest::option::weighted(0.3, 0..64usize), [0..8usize, 0..8]);
    vec(block, 2..max_blocks).prop_map(move |blocks| {
        let label = |choice: usize| format!("b{}", 1 + choice % (blocks.len() - 1));
        let body = |choice| match (header, choice) {
            ("not_ssa", 0) => "%x = add %y, 1\n",
            ("not_ssa", 1) => "%y = copy 1\n",
            ("not_ssa", 2) => "%x[0..1] = copy 0\n",
            ("not_ssa", 3) => "asm %x, %y\n",
            _ => "",
        };
        let mut text = format!("function @f(%x: i8, %y: i8) {header} {{\n");
        for (index, (targets, early, [first, second])) in blocks.iter().enumerate() {
            let early =
                early.map_or(String::new(), |to| format!("asm_goto 0:i8, 1:i8, {}\n", label(to)));
            write!(text, "b{index}:\n{}{early}{}", body(*first), body(*second)).unwrap();
            targets.iter().for_each(|&to| writeln!(text, "branch_if 0, {}", label(to)).unwrap());
            text += if index + 1 == blocks.len() || first + second > 10 { "return\n" } else { "" };
        }
        parse(&(text + "}"))
    })
}

fn flood<T: Copy + Ord, I: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> I,
) -> BTreeSet<T> {
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(starts));
    while let Some(item) = pending.pop() {
        if reached.insert(item) {
            pending.extend(next(item));
        }
    }
    reached
}

fn reachable_without(f: &Function, avoided: Option<Block>) -> BTreeSet<Block> {
    flood([f.entry()], |block| {
        if Some(block) == avoided { &[] } else { f.successors(block) }.iter().copied()
    })
}

fn immediate_dominators(f: &Function) -> Vec<(Block, Block)> {
    let reachable = reachable_without(f, None);
    let cut_off: Vec<_> =
        reachable.iter().map(|&by| (by, &reachable - &reachable_without(f, Some(by)))).collect();
    let nearest = |block: &Block| {
        let dominators = cut_off.iter().filter(|(_, blocks)| blocks.contains(block));
        Some((*block, dominators.min_by_key(|(_, blocks)| blocks.len())?.0))
    };
    reachable.iter().filter_map(nearest).collect()
}

/// Adds the loops among `blocks`, which hold no header of `parent`.
fn add_loops(
    f: &Function,
    blocks: &BTreeSet<Block>,
    parent: Option<LoopId>,
    claims: &mut LoopClaims,
) {
    let next = |block| f.successors(block).iter().copied().filter(|to| blocks.contains(to));
    let reachable = reachable_without(f, None);
    for &first in blocks {
        let mut component = flood(next(first), next);
        component.retain(|&block| flood(next(block), next).contains(&first));
        if component.first() == Some(&first) {
            let (innermost, outside) =
                (LoopId(claims.parents.len() as u32), &reachable - &component);
            let is_header = |block| f.predecessors(block).iter().any(|from| outside.contains(from));
            claims.parents.push(parent);
            claims.members.retain(|member| !component.contains(&member.block));
            claims.members.extend(component.iter().map(|&block| LoopMember {
                block,
                innermost,
                is_header: is_header(block),
            }));
            component.retain(|&block| !is_header(block));
            add_loops(f, &component, Some(innermost), claims);
        }
    }
}

/// A form in which two numberings of one nest are equal: for each member, the loops around it.
fn canonical(claims: &LoopClaims) -> impl PartialEq + use<> {
    let around = |member: &LoopMember| {
        flood([member.innermost.0], |id| claims.parents[id as usize].map(|id| id.0))
    };
    let holds = |id| claims.members.iter().filter(move |member| around(member).contains(&id));
    let blocks = |id| {
        holds(id).map(|member| (member.block, member.is_header, around(member).len())).collect()
    };
    let mut loops: Vec<BTreeSet<_>> = (0..claims.parents.len() as u32).map(blocks).collect();
    loops.sort();
    loops
}

/// The first instruction that runs from the start of `block`.
fn first_of(f: &Function, block: Block) -> Inst {
    f.first_inst(block).unwrap_or_else(|| first_of(f, f.next_block(block).unwrap()))
}

/// The instructions that can run just after `inst`.
fn following(f: &Function, inst: Inst) -> impl Iterator<Item = Inst> {
    let onward = f.next_inst(inst).or_else(|| Some(first_of(f, f.fall_through(f.block_of(inst))?)));
    f.targets(inst).map(|target| first_of(f, target)).chain(onward)
}

fn reads(f: &Function, inst: Inst, reg: VReg) -> bool {
    let merged = f.defs(inst).iter().filter(|def| def.keeps_other_bits());
    f.inputs(inst).iter().chain(merged).any(|operand| operand.vreg() == Some(reg))
}

fn writes(f: &Function, inst: Inst, reg: VReg) -> bool {
    f.defs(inst).iter().any(|def| def.vreg() == Some(reg))
}

fn is_live_in(f: &Function, block: Block, reg: VReg) -> bool {
    let path = flood([first_of(f, block)], |inst| {
        following(f, inst).filter(move |_| !writes(f, inst, reg))
    });
    path.into_iter().any(|inst| reads(f, inst, reg))
}

fn is_live_at_end(f: &Function, block: Block, reg: VReg) -> bool {
    f.successors(block).iter().any(|&successor| is_live_in(f, successor, reg))
}

fn is_live_after(f: &Function, inst: Inst, reg: VReg) -> bool {
    f.targets(inst).any(|target| is_live_in(f, target, reg))
        || match f.next_inst(inst) {
            Some(next) => {
                reads(f, next, reg) || (!writes(f, next, reg) && is_live_after(f, next, reg))
            }
            None => is_live_at_end(f, f.block_of(inst), reg),
        }
}

/// Gives `function` exact flags, and returns its live variables.
fn mark_live_variables(function: &mut Function) -> LiveVariableClaims {
    let (f, mut claims) = (&function.clone(), LiveVariableClaims::default());
    for reg in f.vregs() {
        let is_through = |&block: &Block| {
            is_live_in(f, block, reg)
                && is_live_at_end(f, block, reg)
                && !f.insts(block).any(|inst| writes(f, inst, reg))
        };
        claims.through.extend(f.blocks().filter(is_through).map(|block| (reg, block)));
        for inst in f.all_insts() {
            let is_dead = !is_live_after(f, inst, reg);
            let kills = reads(f, inst, reg) && (is_dead || writes(f, inst, reg));
            claims.kills.extend(kills.then_some((reg, inst)));
            let (defs, inputs) = function.defs_and_inputs_mut(inst);
            for (operands, flag, is_set) in
                [(defs, OperandFlags::DEAD, is_dead), (inputs, OperandFlags::KILL, kills)]
            {
                let named = operands.iter_mut().filter(|operand| operand.vreg() == Some(reg));
                named.for_each(|operand| operand.flags.set(flag, is_set));
            }
        }
    }
    claims
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn dominators(module in functions(24, "ssa")) {
        let dominators = Some(immediate_dominators(&module.functions[0]));
        prop_assert_eq!(verify(&module, &Claims { dominators, ..Claims::default() }), Ok(()));
    }

    #[test]
    fn a_read_is_accepted_if_every_path_passes_the_def(mut module in functions(8, "ssa"), def_at in 0..99usize, read_at in 0..99usize) {
        let f = &mut module.functions[0];
        let mut insert = |at: usize, defs: &[_], inputs: &[_]| {
            let may_precede = |inst| f.prev_inst(inst).is_none_or(|before| !f.is_terminator(before));
            let places: Vec<_> = f.all_insts().skip(1).filter(|&inst| may_precede(inst)).collect();
            let position = phizz_ir::Position::Before(places[at % places.len()]);
            f.insert(position, phizz_ir::Opcode::Asm(Default::default()), defs, inputs)
        };
        let reg = [VReg::new(2).into()];
        let (def, read) = (insert(def_at, &reg, &[]), insert(read_at, &[], &reg));
        f.add_vreg(phizz_ir::Type::I8);
        let f = &*f;
        let without_def = flood([first_of(f, f.entry())], |inst| following(f, inst).filter(move |_| inst != def));
        let broken = verify(&module, &Claims::default()).err().map(|violation| violation.rule);
        prop_assert_eq!(broken, without_def.contains(&read).then_some(Rule::Dominance));
    }

    #[test]
    fn only_the_real_loop_nest_is_accepted(module in functions(12, "ssa"), edits in vec((0..6, 0..99usize, 0..99usize), 0..4)) {
        let (f, mut real) = (&module.functions[0], LoopClaims::default());
        add_loops(f, &reachable_without(f, None), None, &mut real);
        let mut claims = real.clone();
        for (kind, a, b) in edits {
            let (loops, members) = (claims.parents.len(), claims.members.len());
            let some_loop = b.checked_rem(loops).map(|id| LoopId(id as u32));
            match (kind, a.checked_rem(members), some_loop) {
                (0, Some(a), _) => claims.members[a].is_header ^= true,
                (1, Some(a), Some(id)) => claims.members[a].innermost = id,
                (2, Some(a), _) => drop(claims.members.remove(a)),
                (3, _, Some(id)) => claims.parents[a % loops] = Some(id).filter(|_| b < 70),
                _ => {
                    let (block, is_new) = (Block::new(a % f.block_bound()), kind == 4);
                    let innermost = some_loop.filter(|_| !is_new).unwrap_or(LoopId(loops as u32));
                    claims.parents.extend((innermost.0 as usize == loops).then_some(some_loop));
                    claims.members.retain(|member| member.block != block);
                    claims.members.push(LoopMember { block, innermost, is_header: is_new });
                }
            }
            let accepted = verify(&module, &Claims { loops: Some(claims.clone()), ..Claims::default() }).is_ok();
            let is_forest = !(0..claims.parents.len() as u32).any(|id| {
                let parent = |id: u32| claims.parents[id as usize].map(|id| id.0);
                flood(parent(id), parent).contains(&id)
            });
            prop_assert_eq!(accepted, is_forest && canonical(&claims) == canonical(&real));
        }
        prop_assert_eq!(verify(&module, &Claims { loops: Some(real), ..Claims::default() }), Ok(()));
    }

    #[test]
    fn live_variables(mut module in functions(8, "not_ssa")) {
        let live_variables = Some(mark_live_variables(&mut module.functions[0]));
        prop_assert_eq!(verify(&module, &Claims { live_variables, ..Claims::default() }), Ok(()));
    }
}
