//! Reading the text form.
//!
//! Anything may be named before it is defined, so the tokens are walked three times: for the names
//! of symbols and blocks, for the symbols' definitions, and for the bodies.

mod body;
mod cursor;
mod dialect;
mod draft;
mod infer;
mod instruction;
mod lexer;
mod literal;
mod operand;
mod outline;
mod scope;
mod signature;
mod symbols;

use super::{Directive, Document, VERSION};
use crate::target::Target;
use crate::{Module, SourceError, Symbol, Symbols};
use cursor::Cursor;
use dialect::Dialect;
use lexer::Kind;
use outline::Item;
use rustc_hash::FxHashMap;
use scope::{Allowance, Scope};
use std::cell::OnceCell;
use std::sync::Arc;

type Result<T> = std::result::Result<T, SourceError>;

/// The module in `text`, which may select no target but `generic`. Directives are passed over.
pub fn parse(text: &str) -> Result<Module> {
    parse_document(text, &[]).map(|document| document.module)
}

/// All that `text` holds. Its `target` lines choose among `targets` and `generic`.
pub fn parse_document(text: &str, targets: &[Arc<Target>]) -> Result<Document> {
    check_version(text)?;
    let generic = crate::target::generic();
    let mut parser = Parser {
        cursor: Cursor::new(text)?,
        symbols: Symbols::default(),
        labels: FxHashMap::default(),
        allowance: Allowance::for_text(text),
        targets: targets.iter().chain([&generic]).map(|target| (target, OnceCell::new())).collect(),
        selected: None,
    };
    let mut document = Document::default();
    let mut bodies = Vec::new();
    let items = parser.outline()?;
    for &(item, start) in &items {
        parser.cursor.at = start;
        match item {
            Item::Directive => document.directives.push(parser.directive()?),
            Item::Target => parser.select_target()?,
            Item::Declaration(symbol) => parser.declaration(symbol)?,
            Item::Variable(symbol) => parser.variable(symbol)?,
            Item::Alias(symbol) => parser.alias(symbol)?,
            Item::Function { symbol, is_declared } => {
                parser.function_symbol(symbol, is_declared)?;
                bodies.push((symbol, start, parser.selected));
            }
        }
        parser.cursor.end_line()?;
    }
    parser.check_aliases(&items)?;
    for (symbol, start, selected) in bodies {
        (parser.cursor.at, parser.selected) = (start, selected);
        let (function, places) = parser.function(symbol)?;
        document.module.functions.push(function);
        document.places.push(places);
    }
    document.module.symbols = parser.symbols;
    Ok(document)
}

struct Parser<'t> {
    cursor: Cursor<'t>,
    symbols: Symbols,
    /// The blocks of each function that has a body.
    labels: FxHashMap<Symbol, Scope<'t>>,
    allowance: Allowance,
    targets: Vec<(&'t Arc<Target>, OnceCell<Dialect<'t>>)>,
    /// The index of the target that is in force.
    selected: Option<usize>,
}

impl Parser<'_> {
    fn directive(&mut self) -> Result<Directive> {
        let span = self.cursor.span();
        let line = &self.cursor.take()[1..];
        let (key, value) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if key.is_empty() {
            return Err(SourceError::new(span, "expected a key right after `!`"));
        }
        let value = value.trim_start();
        Ok(Directive {
            key: key.to_owned(),
            value: value.to_owned(),
            key_span: span.start + 1..span.start + 1 + key.len(),
            value_span: span.end - value.len()..span.end,
        })
    }

    /// Calls `item` for each of a list's items, up to and with the closing parenthesis.
    fn closed_list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while !self.cursor.eat(Kind::Close) {
            item(self)?;
            if self.cursor.kind() != Kind::Close {
                self.cursor.expect(Kind::Comma, "`,` or `)`")?;
            }
        }
        Ok(())
    }
}

/// This comes before all else, since a newer file may not even be made of the same tokens.
fn check_version(text: &str) -> Result<()> {
    use logos::Logos;
    let tokens = Kind::lexer(text).spanned();
    let mut tokens = tokens.skip_while(|(kind, _)| *kind == Ok(Kind::EndOfLine));
    let (Some((Ok(Kind::Word), word)), Some((Ok(Kind::Number), number))) =
        (tokens.next(), tokens.next())
    else {
        return Ok(());
    };
    let version = &text[number.clone()];
    if &text[word] != "phizz" || version.parse().is_ok_and(|v: u32| (1..=VERSION).contains(&v)) {
        return Ok(());
    }
    let version = cursor::brief(version);
    let message =
        format!("this file has format version {version}; this phizz reads up to version {VERSION}");
    Err(SourceError::new(number, message))
}
