//! Expands the pseudo-instruction that selects between floats into a branch and a PHI.

use super::code::Code;
use super::counters::Count;
use crate::Fault;
use crate::cfg::{rename_phi_predecessor, split_block};
use phizz_ir::{Inst, Opcode, Position};
use phizz_x64::{Cond, Form, Mnemonic, Size};

/// `result = select $flags, if_true, if_false`, which stands just after what sets the flags.
pub struct Choice {
    pub inst: Inst,
    pub condition: Cond,
}

/// Turns each pseudo-instruction into:
///
/// ```text
/// head:   $flags = freeze $flags
///         jCC join
/// detour:
/// join:   result = phi [if_true, head], [if_false, detour]
/// ```
pub fn expand(code: &mut Code<'_, '_>) {
    let mut choices = std::mem::take(code.choices);
    // Each region was selected from the bottom up, so a split rarely moves an instruction twice.
    for Choice { inst, condition } in choices.drain(..) {
        code.env.count(Count::ExpandedSelect);
        let function = &mut *code.function;
        let head = function.block_of(inst);
        let join = split_block(function, Position::Before(inst));
        if Fault::IselSelectKeepsPhiPredecessor.is_on() {
            for successor in function.successors(join).to_vec() {
                rename_phi_predecessor(function, successor, join, head);
            }
        }
        let detour = function.make_block();
        function.place_block_after(detour, head);
        // A select may have an undefined condition, but a branch may not.
        let flags = function.inputs(inst)[0].without_liveness();
        function.insert(Position::End(head), Opcode::Freeze, &[flags], &[flags]);
        let branch = phizz_x64::op(Mnemonic::J(condition), Size::S8, Form::Plain);
        phizz_x64::build(function, Position::End(head), branch, &[], &[join.into()]);
        function.add_edge(head, detour);
        function.add_edge(detour, join);
        let &[result, _, if_true, if_false] = function.operands(inst) else {
            unreachable!("a choice has three inputs")
        };
        let entries = [if_true, head.into(), if_false, detour.into()];
        function.replace(inst, Opcode::Phi, &[result], &entries);
    }
    *code.choices = choices;
}
