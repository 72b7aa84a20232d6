//! Says which registers are live in to each block, as allocated code must.
//!
//! An allocator may move a register that holds nothing, which is harmless unless the value is then
//! used. So a register that is read before it is written gets an `implicit_def`, and the interpreter
//! and the prover judge what becomes of its undefined bits.

use phizz_ir::{
    Block, EntityRef, Function, Inst, Opcode, Operand, OperandKind, PReg, SecondaryMap, Type,
};

/// One bit for each of the 128 registers of the `generic` target.
type Registers = u128;

pub fn declare(function: &mut Function) {
    let blocks: Vec<Block> = function.blocks().collect();
    let mut live_ins = SecondaryMap::<Block, Registers>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in blocks.iter().rev() {
            let live = walk(function, block, &live_ins, |_, _| {});
            changed |= std::mem::replace(&mut live_ins[block], live) != live;
        }
    }
    for block in blocks {
        let mut empty = Vec::new();
        walk(function, block, &live_ins, |inst, regs| {
            empty.extend(members(regs).map(|reg| (inst, reg)))
        });
        for (inst, reg) in empty {
            let def = Operand::new(OperandKind::Physical(reg, Type::I128));
            function.insert(function.after(inst), Opcode::ImplicitDef, &[def], &[]);
        }
        members(live_ins[block]).for_each(|reg| function.add_live_in(block, reg));
    }
}

/// What is live in to `block`. `empty` hears of the live registers that an instruction leaves empty.
fn walk(
    function: &Function,
    block: Block,
    live_ins: &SecondaryMap<Block, Registers>,
    mut empty: impl FnMut(Inst, Registers),
) -> Registers {
    let mut live = 0;
    for inst in function.insts_backwards(block) {
        live = function.targets(inst).fold(live, |live, target| live | live_ins[target]);
        let (defs, inputs) = function.defs_and_inputs(inst);
        live &= !set(defs.iter().filter_map(|def| def.preg()));
        let lost = match inputs.last().map(|last| last.kind) {
            _ if function.opcode(inst) == Opcode::Params => Registers::MAX,
            Some(OperandKind::Clobbers(clobbers)) => {
                set(function.machine().clobber_sets[clobbers].registers.iter().copied())
            }
            _ => 0,
        };
        empty(inst, live & lost);
        live = live & !lost | set(inputs.iter().filter_map(|input| input.preg()));
    }
    live
}

fn set(regs: impl Iterator<Item = PReg>) -> Registers {
    regs.fold(0, |set, reg| set | 1 << reg.index())
}

fn members(mut set: Registers) -> impl Iterator<Item = PReg> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros())?;
        set &= set - 1;
        Some(PReg::new(lowest as usize))
    })
}
