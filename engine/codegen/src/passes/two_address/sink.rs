//! Moving an update below the last read of the value that it replaces.
//!
//! In `next = i + 1; use i; i = next`, both values are live at once, so the copy must stay. With the
//! addition after the use they can share a register.

use phizz_ir::{Effects, Function, Inst, Opcode, Operand, OperandFlags, VReg};

/// How many instructions an update may move past.
const REACH: usize = 24;

/// The result and the only register input of `inst`, if it does nothing but compute one from the
/// other.
#[inline]
pub fn update(function: &Function, inst: Inst) -> Option<(VReg, Operand)> {
    let (Opcode::Target(_), (&[def], inputs)) =
        (function.opcode(inst), function.defs_and_inputs(inst))
    else {
        return None;
    };
    if function.effects(inst) != Effects::empty() || def.part.is_some() {
        return None;
    }
    let is_constant = |reg| function.machine().registers[reg].constant.is_some();
    let mut registers = inputs.iter().filter(|input| {
        input.vreg().is_some() || input.preg().is_some_and(|reg| !is_constant(reg))
    });
    let (source, None) = (registers.next()?, registers.next()) else { return None };
    let result = def.vreg()?;
    (source.vreg()? != result).then_some((result, *source))
}

/// Like [`update`], if the input stays live. Its kill flags must be exact.
pub fn update_of_live_value(function: &Function, inst: Inst) -> Option<(VReg, VReg)> {
    let (result, source) = update(function, inst).filter(|(_, source)| source.flags.is_empty())?;
    Some((result, source.vreg()?))
}

/// Moves `inst` to just after the instruction that kills `source`, if nothing needs `result` first.
pub fn sink_below_kill(function: &mut Function, inst: Inst, result: VReg, source: VReg) -> bool {
    let later = std::iter::successors(function.next_inst(inst), |&inst| function.next_inst(inst));
    let mut passable = later
        .filter(|&other| !function.opcode(other).is_debug())
        .take(REACH)
        .take_while(|&other| {
            function
                .operands(other)
                .iter()
                .all(|operand| operand.vreg() != Some(result) && operand.block().is_none())
                && function.defs(other).iter().all(|def| def.vreg() != Some(source))
                && !function.effects(other).intersects(Effects::TERMINATOR | Effects::CALLS)
        });
    let kills = |other: &Inst| {
        let mut reads = function.inputs(*other).iter().filter(|input| input.vreg() == Some(source));
        reads.any(|read| read.flags.contains(OperandFlags::KILL))
    };
    let Some(killer) = passable.find(kills) else { return false };
    function.move_inst(inst, function.after(killer));
    for (inst, is_kill) in [(killer, false), (inst, true)] {
        let reads = function.inputs_mut(inst).iter_mut();
        reads
            .filter(|read| read.vreg() == Some(source) && !read.is_undef())
            .for_each(|read| read.flags.set(OperandFlags::KILL, is_kill));
    }
    true
}
