//! The spellings that the printer and the parser share. Saved files depend on every one.

use crate::{Opcode, Passing, Sense};
use bitflags::Flags;

/// The opcodes that are one fixed word.
pub(super) const PLAIN_OPCODES: [(&str, Opcode); 28] = [
    ("phi", Opcode::Phi),
    ("copy", Opcode::Copy),
    ("jump", Opcode::Jump),
    ("branch_if", Opcode::Branch(Sense::If)),
    ("branch_unless", Opcode::Branch(Sense::Unless)),
    ("shift_branch_if", Opcode::ShiftBranch(Sense::If)),
    ("shift_branch_unless", Opcode::ShiftBranch(Sense::Unless)),
    ("return", Opcode::Return),
    ("switch", Opcode::Switch),
    ("jump_table", Opcode::JumpTable),
    ("indirect_jump", Opcode::IndirectJump),
    ("resume", Opcode::Resume),
    ("unreachable", Opcode::Unreachable),
    ("params", Opcode::Params),
    ("implicit_def", Opcode::ImplicitDef),
    ("freeze", Opcode::Freeze),
    ("assume", Opcode::Assume),
    ("trap", Opcode::Trap),
    ("memcpy", Opcode::MemCopy { volatile: false }),
    ("memcpy.volatile", Opcode::MemCopy { volatile: true }),
    ("memset", Opcode::MemSet { volatile: false }),
    ("memset.volatile", Opcode::MemSet { volatile: true }),
    ("stack_save", Opcode::StackSave),
    ("stack_restore", Opcode::StackRestore),
    ("lifetime_start", Opcode::LifetimeStart),
    ("lifetime_end", Opcode::LifetimeEnd),
    ("va_start", Opcode::VaStart),
    ("asm_goto", Opcode::AsmGoto),
];

/// The ways of passing a value that are one fixed word.
pub(super) const PLAIN_PASSING: [(&str, Passing); 4] = [
    ("sext", Passing::SignExtended),
    ("zext", Passing::ZeroExtended),
    ("sret", Passing::StructReturn),
    ("x87", Passing::X87),
];

/// The word that `table` has for `value`.
pub(super) fn word_for<T: PartialEq>(
    table: &[(&'static str, T)],
    value: T,
) -> Option<&'static str> {
    table.iter().find(|entry| entry.1 == value).map(|entry| entry.0)
}

/// The value that `table` has for `word`.
pub(super) fn value_for<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|entry| entry.0 == word).map(|entry| entry.1)
}

/// The flag that `word` names.
pub(super) fn flag<F: Flags + Copy>(word: &str) -> Option<F> {
    F::FLAGS.iter().find(|flag| flag.name().eq_ignore_ascii_case(word)).map(|flag| *flag.value())
}

/// Writes the name of each flag between `before` and `after`.
pub(super) fn write_flags<F: Flags>(out: &mut String, before: &str, flags: F, after: &str) {
    for (name, _) in flags.iter_names() {
        out.push_str(before);
        out.extend(name.chars().map(|c| c.to_ascii_lowercase()));
        out.push_str(after);
    }
}

/// The number in a word such as `bb5`. With a leading zero, it is a name like any other.
pub(super) fn digits_after<'a>(prefix: &str, word: &'a str) -> Option<&'a str> {
    word.strip_prefix(prefix).filter(|digits| match digits.as_bytes() {
        [] | [b'0', _, ..] => false,
        digits => digits.iter().all(u8::is_ascii_digit),
    })
}

/// Whether `word` stands for a constant, and so cannot name a block.
pub(super) fn is_constant(word: &str) -> bool {
    matches!(word, "undef" | "poison" | "true" | "false" | "null" | "inf" | "nan")
        || digits_after("slot", word).is_some()
}

/// Whether `word` may follow an operand.
pub(super) fn follows_operand(word: &str) -> bool {
    matches!(word, "align" | "tied" | "fixed")
}

/// Whether `name` needs no quotes after a `%`, `@` or `$`.
pub(super) fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'))
}

/// Whether `name` is read as one word.
pub(super) fn is_word(name: &str) -> bool {
    is_plain(name) && !name.starts_with('.')
}
