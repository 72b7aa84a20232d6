//! When a pass has changed nothing that a run could show.

use phizz_ir::{Function, Type};
use std::sync::Arc;

/// Whether the handles of `before` mean the same in `after`. If the two are well formed and also
/// have the [same code](Function::same_code), they run alike on every input: banks, liveness and
/// the places of slots are for the verifier to judge.
pub fn same_tables(before: &Function, after: &Function) -> bool {
    fn extends<T: PartialEq>(
        old: impl ExactSizeIterator<Item = T>,
        new: impl Iterator<Item = T>,
    ) -> bool {
        new.take(old.len()).eq(old)
    }
    fn types(function: &Function) -> impl ExactSizeIterator<Item = Type> {
        function.vregs().map(|reg| function.vreg_type(reg))
    }
    let same_target = |old| after.target.as_ref().is_some_and(|new| Arc::ptr_eq(old, new));
    before.symbol == after.symbol
        && before.target.as_ref().is_none_or(same_target)
        && before.signature() == after.signature()
        && before.slots == after.slots
        && extends(types(before), types(after))
        && extends(before.constants().values(), after.constants().values())
        && extends(before.signatures().values(), after.signatures().values())
        && extends(before.opaques().values(), after.opaques().values())
}
