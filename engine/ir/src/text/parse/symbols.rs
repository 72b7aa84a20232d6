//! Reading declarations, variables and aliases, and the addresses that name them.

use super::cursor::{brief, unknown};
use super::lexer::Kind;
use super::outline::Item;
use super::scope::Name;
use super::{Parser, Result};
use crate::{
    Align, Base, Block, Definition, EntityRef, Initializer, Relocation, SourceError, Symbol,
    SymbolInfo, Variable,
};
use std::borrow::Cow;

/// The largest variable, in bytes.
const MAX_VARIABLE_SIZE: u64 = 1 << 40;

/// The alignment of a variable or slot that gives none: enough for any value that fits in it.
pub(super) fn default_align(size: u64) -> Align {
    Align::new(size.min(16).next_power_of_two()).expect("it is a small power of two")
}

/// A symbol whose definition is still to be read.
pub(super) fn blank_info() -> SymbolInfo {
    Definition::Variable(Variable::default()).into()
}

impl<'t> Parser<'t> {
    pub fn declaration(&mut self, symbol: Symbol) -> Result<()> {
        let (mut signature, mut info) = (self.signature()?, blank_info());
        while self.linking_word(&mut info)? || self.signature_word(&mut signature) {}
        *self.symbols.get_mut(symbol) =
            SymbolInfo { definition: Definition::Function(signature), ..info };
        Ok(())
    }

    pub fn alias(&mut self, symbol: Symbol) -> Result<()> {
        let mut info = blank_info();
        while self.linking_word(&mut info)? {}
        self.cursor.expect(Kind::Equals, "`=`")?;
        info.definition = Definition::Alias(self.symbol()?, self.cursor.offset()?);
        *self.symbols.get_mut(symbol) = info;
        Ok(())
    }

    pub fn check_aliases(&mut self, items: &[(Item, usize)]) -> Result<()> {
        for &(item, start) in items {
            if let Item::Alias(symbol) = item
                && let Definition::Alias(original, _) = self.symbols[symbol].definition
                && let Definition::Alias(..) = self.symbols[original].definition
            {
                self.cursor.at = start - 1;
                return Err(self
                    .cursor
                    .error("an alias names a function or a variable, not an alias"));
            }
        }
        Ok(())
    }

    pub fn variable(&mut self, symbol: Symbol) -> Result<()> {
        let name = self.cursor.span_from(self.cursor.at - 1);
        let (mut info, mut variable) = (blank_info(), Variable::default());
        let (mut size, mut align) = (None, None);
        loop {
            if self.cursor.eat_word("size") {
                size = Some(self.cursor.number("a size")?);
            } else if self.cursor.eat_word("align") {
                align = Some(self.cursor.align()?);
            } else if self.cursor.eat_word("constant") {
                variable.constant = true;
            } else if self.cursor.eat_word("thread_local") {
                variable.thread_local = true;
            } else if !self.linking_word(&mut info)? {
                break;
            }
        }
        let mut filled = 0;
        if self.cursor.eat(Kind::Equals) {
            variable.initializer = Some(self.initializer(&mut filled)?);
        } else if self.cursor.kind() != Kind::EndOfLine || size.is_none() {
            return Err(self.cursor.expected(if size.is_none() { "`size` or `=`" } else { "`=`" }));
        }
        variable.size = size.unwrap_or(filled);
        if variable.size > MAX_VARIABLE_SIZE {
            return Err(SourceError::new(name, "this variable is over the limit of 2^40 bytes"));
        }
        if filled > variable.size {
            let message =
                format!("the initializer takes {filled} bytes, but the size is {}", variable.size);
            return Err(SourceError::new(name, message));
        }
        info.align = align.unwrap_or(default_align(variable.size));
        info.definition = Definition::Variable(variable);
        *self.symbols.get_mut(symbol) = info;
        Ok(())
    }

    /// Leaves in `filled` how many bytes it reaches over.
    fn initializer(&mut self, filled: &mut u64) -> Result<Initializer> {
        let mut initializer = Initializer::default();
        loop {
            let start = self.cursor.at;
            if self.cursor.kind() == Kind::Quoted {
                initializer.bytes.extend(self.cursor.bytes()?);
            } else if self.cursor.eat_word("at") {
                let relocation = self.relocation()?;
                if relocation.offset < *filled {
                    let message = "addresses go in ascending order, and may not overlap";
                    return Err(SourceError::new(self.cursor.span_from(start), message));
                }
                *filled = relocation.offset.saturating_add(relocation.width.bytes().into());
                initializer.relocations.push(relocation);
            } else {
                return Err(self.cursor.expected("a string of bytes, or `at`"));
            }
            if !self.cursor.eat(Kind::Comma) {
                *filled = (initializer.bytes.len() as u64).max(*filled);
                return Ok(initializer);
            }
        }
    }

    fn relocation(&mut self) -> Result<Relocation> {
        let (offset, span) = (self.cursor.number("an offset")?, self.cursor.span());
        let ty = self.cursor.ty()?;
        if ty.is_float() || !matches!(ty.bits(), 8 | 16 | 32 | 64) {
            return Err(SourceError::new(span, "an address takes 8, 16, 32 or 64 bits"));
        }
        let (target, addend) = (self.global_base(None)?, self.cursor.offset()?);
        let relative_to = self.cursor.eat_word("relative_to").then(|| self.global_base(None));
        Ok(Relocation {
            offset,
            width: ty.width(),
            target,
            addend,
            relative_to: relative_to.transpose()?,
        })
    }

    /// Takes one thing that any kind of symbol may have, if one is next.
    pub fn linking_word(&mut self, info: &mut SymbolInfo) -> Result<bool> {
        let cursor = &mut self.cursor;
        if let Some(linkage) = cursor.eat_known(|word| word.parse().ok()) {
            info.linkage = linkage;
        } else if let Some(visibility) = cursor.eat_known(|word| word.parse().ok()) {
            info.visibility = visibility;
        } else if cursor.eat_word("dso_local") {
            info.dso_local = true;
        } else if cursor.eat_word("align") {
            info.align = cursor.align()?;
        } else if cursor.eat_word("section") {
            info.section = Some(cursor.plain_name("the name of a section")?.into());
        } else if cursor.eat_word("comdat") {
            info.comdat = Some(cursor.plain_name("the name of a group")?.into());
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn symbol_name(&mut self) -> Result<Cow<'t, str>> {
        match self.cursor.kind() {
            Kind::Symbol => self.cursor.name(),
            _ => Err(self.cursor.expected("a symbol such as `@name`")),
        }
    }

    pub fn symbol(&mut self) -> Result<Symbol> {
        let (span, written) = (self.cursor.span(), self.cursor.text());
        let name = self.symbol_name()?;
        self.symbols.find(&name).ok_or_else(|| {
            let names =
                self.symbols.iter().map(|(known, _)| format!("@{}", self.symbols.name(known)));
            unknown(span, "symbol", written, names)
        })
    }

    /// A symbol or a block's address. Within a function, that need not name it.
    pub fn global_base(&mut self, within: Option<Symbol>) -> Result<Base> {
        if !self.cursor.eat_opening("blockaddress") {
            return self.symbol().map(Base::Symbol);
        }
        let function = match within {
            Some(function) if self.cursor.kind() != Kind::Symbol => function,
            _ => {
                let function = self.symbol()?;
                self.cursor.expect(Kind::Comma, "`,` and a block")?;
                function
            }
        };
        let block = self.block(function)?;
        self.cursor.close()?;
        Ok(Base::Block(function, block))
    }

    /// A block of `function`. If its body is not in the file, any number will do.
    pub fn block(&mut self, function: Symbol) -> Result<Block> {
        let (span, written) = (self.cursor.span(), self.cursor.text());
        match (self.labels.get(&function), self.cursor.block_name()?) {
            (Some(labels), name) => match labels.find(&name) {
                Some(index) => Ok(Block::new(labels.handles[index])),
                None => Err(unknown(span, "block", written, labels.texts().map(|(_, text)| text))),
            },
            (None, Name::Number(number)) => Ok(Block::new(number as usize)),
            (None, _) => {
                let name = brief(self.symbols.name(function));
                Err(SourceError::new(span, format!("`@{name}` has no body to find this block in")))
            }
        }
    }
}
