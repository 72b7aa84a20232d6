//! The oracles' own analyses. They share no code with the engine's.

mod dominators;
mod graph;
mod lists;
mod liveness;

pub(crate) use dominators::Dominators;
pub(crate) use graph::{BlockOrder, Graph, Node, Search};
pub(crate) use lists::Lists;
pub(crate) use liveness::{End, Liveness, Span, Start};

use phizz_ir::{Effects, Function, Inst, Opcode};

/// Whether `inst` leaves for its blocks by unwinding, and so before it writes its results.
#[inline]
pub(crate) fn leaves_by_unwinding(function: &Function, inst: Inst) -> bool {
    match function.opcode(inst) {
        Opcode::Call(_) => true,
        Opcode::Opaque(_) | Opcode::Target(_) => {
            function.effects(inst) & (Effects::CALLS | Effects::TERMINATOR) == Effects::CALLS
        }
        _ => false,
    }
}

/// Makes `table` hold `len` times `value`, in the memory that it has.
#[inline]
pub(crate) fn refill<T: Clone>(table: &mut Vec<T>, len: usize, value: T) {
    table.clear();
    table.resize(len, value);
}
