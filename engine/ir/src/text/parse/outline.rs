//! The first walk, which finds the top-level items and gives every symbol and block its handle.

use super::cursor::{Cursor, brief};
use super::lexer::Kind;
use super::scope::{Name, Scope};
use super::{Parser, Result};
use crate::text::words;
use crate::{Definition, Signature, SourceError, Symbol, Variable};

/// What a top-level line holds.
#[derive(Clone, Copy)]
pub(super) enum Item {
    Directive,
    Target,
    Declaration(Symbol),
    Variable(Symbol),
    Alias(Symbol),
    Function {
        symbol: Symbol,
        /// Whether a `declare` line has defined the symbol.
        is_declared: bool,
    },
}

/// What a line of a body starts with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Line {
    Slot,
    Deleted,
    Label,
    Instruction,
    End,
}

impl Cursor<'_> {
    pub fn line_kind(&self) -> Result<Line> {
        let word = self.word();
        Ok(match (self.kind(), self.kind_at(1)) {
            (Kind::CloseBrace, _) => Line::End,
            (Kind::Word, Kind::Colon) if words::is_constant(word) => {
                if self.kind_at(3) != Kind::Equals && self.kind_at(3) != Kind::Comma {
                    let word = brief(word);
                    return Err(self.error(format!("`{word}` is a constant; as a label, quote it")));
                }
                Line::Instruction
            }
            (Kind::Word | Kind::Quoted, Kind::Colon) => Line::Label,
            (Kind::Word, Kind::Equals) if self.word_at(2) == "size" => Line::Slot,
            (Kind::Word, Kind::Word | Kind::Quoted) if word == "deleted" => Line::Deleted,
            (Kind::EndOfText, _) => return Err(self.expected("`}`")),
            (Kind::Word, Kind::Symbol) if word == "function" => return Err(self.expected("`}`")),
            (Kind::Directive, _) => return Err(self.error("a directive goes outside any function")),
            _ => Line::Instruction,
        })
    }
}

impl<'t> Parser<'t> {
    /// Each item, with the index of the token after its keyword and its name.
    pub fn outline(&mut self) -> Result<Vec<(Item, usize)>> {
        if self.cursor.eat_word("phizz") {
            self.cursor.expect(Kind::Number, "a format version")?;
            self.cursor.end_line()?;
        }
        let mut items = Vec::new();
        while self.cursor.kind() != Kind::EndOfText {
            let item = self.item()?;
            items.push((item, self.cursor.at));
            if let Item::Function { symbol, .. } = item {
                let labels = self.labels()?;
                self.labels.insert(symbol, labels);
                self.cursor.take();
                self.cursor.end_line()?;
            } else {
                self.cursor.skip_line();
            }
        }
        Ok(items)
    }

    fn item(&mut self) -> Result<Item> {
        let keyword = self.cursor.word();
        match keyword {
            _ if self.cursor.kind() == Kind::Directive => return Ok(Item::Directive),
            "target" | "declare" | "variable" | "alias" | "function" => self.cursor.take(),
            "phizz" => return Err(self.cursor.error("the format version goes on the first line")),
            _ => {
                let what = "`function`, `declare`, `variable`, `alias`, `target` or a directive";
                return Err(self.cursor.expected(what));
            }
        };
        if keyword == "target" {
            return Ok(Item::Target);
        }
        let (span, written) = (self.cursor.span(), self.cursor.text());
        let name = self.symbol_name()?;
        if let Some(symbol) = self.symbols.find(&name) {
            let is_declared = matches!(self.symbols[symbol].definition, Definition::Function(_))
                && !self.labels.contains_key(&symbol);
            if keyword == "function" && is_declared {
                return Ok(Item::Function { symbol, is_declared });
            }
            return Err(SourceError::new(span, format!("`{}` is already defined", brief(written))));
        }
        let placeholder = match keyword {
            "declare" | "function" => Definition::Function(Signature::default()),
            _ => Definition::Variable(Variable::default()),
        };
        let symbol = self.symbols.define(&name, placeholder);
        Ok(match keyword {
            "declare" => Item::Declaration(symbol),
            "variable" => Item::Variable(symbol),
            "alias" => Item::Alias(symbol),
            _ => Item::Function { symbol, is_declared: false },
        })
    }

    /// Goes from a function's header to its closing brace, and gathers its blocks.
    fn labels(&mut self) -> Result<Scope<'t>> {
        let cursor = &mut self.cursor;
        cursor.at += cursor.rest_of_line().take_while(|&kind| kind != Kind::OpenBrace).count();
        cursor.open_body()?;
        cursor.end_line()?;
        let (mut labels, mut has_entry) = (Scope::default(), false);
        loop {
            let line = cursor.line_kind()?;
            if matches!(line, Line::Label | Line::Deleted) {
                cursor.at += usize::from(line == Line::Deleted);
                let (span, written, count) = (cursor.span(), cursor.text(), labels.entries.len());
                if labels.intern(cursor.block_name()?, span.clone()) < count {
                    let message = format!("the label `{}` is already defined", brief(written));
                    return Err(SourceError::new(span, message));
                }
            } else if line != Line::Slot && !has_entry {
                labels.intern(Name::Unlabelled, cursor.span());
            }
            if line == Line::End {
                labels.assign_handles(&mut self.allowance)?;
                return Ok(labels);
            }
            has_entry |= matches!(line, Line::Label | Line::Instruction);
            cursor.skip_line();
        }
    }
}

impl Cursor<'_> {
    /// Takes the `{` that ends a header, on the same line or the next.
    pub fn open_body(&mut self) -> Result<()> {
        if self.kind_at(1) == Kind::OpenBrace {
            self.eat(Kind::EndOfLine);
        }
        self.expect(Kind::OpenBrace, "`{`")
    }
}
