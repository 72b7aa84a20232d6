//! The instruction table. Each row declares operands, meaning and encoding for several sizes and
//! forms at once; `row.rs` expands it into target instructions.

mod integer;
mod library;
mod ports;
mod row;
mod sse;
mod steps;

use crate::encoding::Encoding;
use crate::{Cond, Form, Key, Mnemonic, Size};
use phizz_ir::target::{InstructionInfo, Target};
use phizz_ir::{Op, PrimaryMap, TargetOp, Type};
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock};
use strum::IntoEnumIterator;

/// The description, and what is known of each instruction besides.
struct Table<T = Target> {
    target: T,
    details: PrimaryMap<TargetOp, (Key, Encoding)>,
    by_key: FxHashMap<Key, TargetOp>,
}

static TABLE: LazyLock<Table<Arc<Target>>> = LazyLock::new(|| {
    let target = crate::registers::describe();
    let mut table = Table { target, details: PrimaryMap::new(), by_key: FxHashMap::default() };
    integer::declare(&mut table);
    sse::declare(&mut table);
    library::declare(&mut table);
    let Table { mut target, details, by_key } = table;
    let jump =
        |cond| by_key[&Key { mnemonic: Mnemonic::J(cond), size: Size::S8, form: Form::Plain }];
    for cond in Cond::iter() {
        target.instructions[jump(cond)].inverse = Some(jump(cond.inverted()));
    }
    Table { target: Arc::new(target), details, by_key }
});

impl Table {
    fn push(&mut self, key: Key, info: InstructionInfo, encoding: Encoding) {
        self.details.push((key, encoding));
        let earlier = self.by_key.insert(key, self.target.instructions.push(info));
        assert!(earlier.is_none(), "{key} is declared twice");
    }
}

/// The target named `x64`.
pub fn target() -> Arc<Target> {
    TABLE.target.clone()
}

/// The operands and meaning of an instruction.
#[inline]
pub fn describe(op: TargetOp) -> &'static InstructionInfo {
    &TABLE.target.instructions[op]
}

/// The instruction with this mnemonic, size and form, if the machine has it.
#[inline]
pub fn find(mnemonic: Mnemonic, size: Size, form: Form) -> Option<TargetOp> {
    TABLE.by_key.get(&Key { mnemonic, size, form }).copied()
}

/// Like [`find`], for an instruction that is known to exist.
#[inline]
pub fn op(mnemonic: Mnemonic, size: Size, form: Form) -> TargetOp {
    find(mnemonic, size, form)
        .unwrap_or_else(|| panic!("x86-64 has no `{}`", Key { mnemonic, size, form }))
}

/// The instruction that has the runtime library do `op`, with a result of type `ty` and inputs of
/// type `from`. All of its operands are in the class `xmm`.
pub fn runtime_call(op: Op, ty: Type, from: Type) -> Option<TargetOp> {
    find(Mnemonic::Library(op, Size::of(from)), Size::of(ty), Form::Plain)
}

/// The mnemonic, size and form of `op`.
#[inline]
pub fn key(op: TargetOp) -> Key {
    TABLE.details[op].0
}

/// How `op` is encoded.
#[inline]
pub fn encoding(op: TargetOp) -> &'static Encoding {
    &TABLE.details[op].1
}
