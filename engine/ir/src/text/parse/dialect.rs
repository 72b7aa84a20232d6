//! The names that a target description brings: registers, classes and instructions.

use super::cursor::unknown;
use super::lexer::Kind;
use super::scope::Name;
use super::{Parser, Result};
use crate::target::Target;
use crate::{EntityRef, PReg, SourceError, Span, TargetOp};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A target, with its longer lists indexed by name.
pub(super) struct Dialect<'t> {
    pub target: &'t Arc<Target>,
    registers: FxHashMap<&'t str, PReg>,
    instructions: FxHashMap<&'t str, TargetOp>,
}

impl<'t> Dialect<'t> {
    pub fn new(target: &'t Arc<Target>) -> Self {
        let registers = target.registers.iter().map(|(reg, info)| (&*info.name, reg)).collect();
        let instructions = target.instructions.iter().map(|(op, info)| (&*info.name, op)).collect();
        Self { target, registers, instructions }
    }

    /// The instruction that `target.name` stands for.
    pub fn instruction(&self, mnemonic: &str) -> Option<TargetOp> {
        let name = mnemonic.strip_prefix(&self.target.name)?.strip_prefix('.')?;
        self.instructions.get(name).copied()
    }
}

impl<'t> Parser<'t> {
    /// The rest of a `target` line.
    pub fn select_target(&mut self) -> Result<()> {
        if self.cursor.eat_word("none") {
            self.selected = None;
            return Ok(());
        }
        let span = self.cursor.span();
        let name = self.cursor.plain_name("the name of a target")?;
        self.selected = self.targets.iter().position(|(target, _)| target.name == name);
        if self.selected.is_none() {
            let names = self.targets.iter().map(|(target, _)| &target.name);
            return Err(unknown(span, "target", &name, names));
        }
        Ok(())
    }

    pub fn dialect(&self) -> Option<&Dialect<'t>> {
        let (target, dialect) = &self.targets[self.selected?];
        Some(dialect.get_or_init(|| Dialect::new(target)))
    }

    fn dialect_for(&self, span: &Span, what: &str) -> Result<&Dialect<'t>> {
        self.dialect().ok_or_else(|| {
            let message = format!("a {what} needs a `target` line before the function");
            SourceError::new(span.clone(), message)
        })
    }

    /// `$name`, or `$number` for one that the target need not have.
    pub fn physical_register(&mut self) -> Result<PReg> {
        if self.cursor.kind() != Kind::Physical {
            return Err(self.cursor.expected("a physical register"));
        }
        let (span, written) = (self.cursor.span(), self.cursor.text());
        match self.cursor.numbered_name("$")? {
            Name::Number(number) if number <= u16::MAX.into() => Ok(PReg::new(number as usize)),
            Name::Text(name) => {
                let registers = &self.dialect_for(&span, "physical register")?.registers;
                registers.get(&*name).copied().ok_or_else(|| {
                    unknown(
                        span,
                        "register",
                        written,
                        registers.keys().map(|name| format!("${name}")),
                    )
                })
            }
            _ => Err(SourceError::new(span, "a physical register's number is at most 65,535")),
        }
    }

    /// A bank, class or clobber set by name or number, and the closing parenthesis.
    pub fn described<K: EntityRef>(
        &mut self,
        what: &str,
        names: fn(&Target) -> Vec<&String>,
    ) -> Result<K> {
        let span = self.cursor.span();
        let index = if self.cursor.kind() == Kind::Number {
            self.cursor.number::<u16>(&format!("a {what}"))?.into()
        } else {
            let name = self.cursor.plain_name("a name")?;
            let names = names(self.dialect_for(&span, what)?.target);
            let index = names.iter().position(|&known| *known == name);
            index.ok_or_else(|| unknown(span, what, &name, names))?
        };
        self.cursor.close()?;
        Ok(K::new(index))
    }
}
