//! The grammar that the outline, initializers and bodies share: names, types and attributes.

mod attributes;
mod eight;
mod header;
mod literal;
mod promises;
mod token;
mod type_names;

pub use attributes::Attributes;
pub use header::{Argument, Header, Prototype};
pub use promises::Promises;
pub use token::{Kind, Token};

use super::limits::{self, Allowance};
use super::problem::{Problem, Result, malformed};
use super::types::{Ty, Types};
use phizz_ir::{Align, Span};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::fmt;

/// What follows a sigil. `%7` and `%"7"` are different names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'t> {
    Number(u32),
    Text(Cow<'t, str>),
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// A place in the text, and the declarations needed to read on from there. A clone can read any
/// body once the outline is known.
#[derive(Clone)]
pub struct Parser<'t> {
    text: &'t str,
    /// The next token, not yet consumed.
    pub token: Token,
    /// Where the last consumed token ends.
    previous_end: u32,
    depth: u32,
    pub types: Types,
    named_types: FxHashMap<Name<'t>, Ty>,
    /// Named types that have been used and not yet defined, with their first use.
    undefined_types: FxHashMap<Name<'t>, Token>,
    pub attribute_groups: FxHashMap<u32, Attributes<'t>>,
    /// One more than the highest number of a metadata node, once the outline is known.
    metadata_bound: u32,
    outline_is_known: bool,
    /// Every promise that has been read since this was last cleared.
    pub promises: Promises,
    pub allowance: Allowance,
}

impl<'t> Parser<'t> {
    /// A parser at the start of `text`, which must be shorter than 4 GiB.
    pub fn new(text: &'t str) -> Self {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        Self {
            text,
            token: token::scan(text.as_bytes(), start),
            previous_end: 0,
            depth: 0,
            types: Types::default(),
            named_types: FxHashMap::default(),
            undefined_types: FxHashMap::default(),
            attribute_groups: FxHashMap::default(),
            metadata_bound: u32::MAX,
            outline_is_known: false,
            promises: Promises::empty(),
            allowance: Allowance::for_text(text),
        }
    }

    pub fn text_len(&self) -> usize {
        self.text.len()
    }

    /// Goes on from the byte at `position`.
    #[inline(never)]
    pub fn seek(&mut self, position: u32) {
        self.previous_end = position;
        self.token = token::scan(self.text.as_bytes(), position as usize);
    }

    /// Consumes the next token.
    #[inline]
    pub fn bump(&mut self) -> Token {
        let token = self.token;
        self.seek(token.end);
        token
    }

    #[inline]
    pub fn at(&self, kind: Kind) -> bool {
        self.token.kind == kind
    }

    #[inline]
    pub fn eat(&mut self, kind: Kind) -> bool {
        let found = self.at(kind);
        if found {
            self.bump();
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, kind: Kind) -> Result<Token> {
        if self.at(kind) { Ok(self.bump()) } else { Err(self.expected_kind(kind)) }
    }

    #[cold]
    fn expected_kind(&self, kind: Kind) -> Problem {
        self.expected(&kind.description())
    }

    #[inline]
    pub fn comma(&mut self) -> Result<()> {
        self.expect(Kind::Comma).map(drop)
    }

    /// Consumes a comma, and says whether an operand follows it and not an attachment.
    #[inline]
    pub fn more_operands(&mut self) -> bool {
        self.eat(Kind::Comma) && !self.at(Kind::Metadata)
    }

    /// Steps to item `index` of a list, or else past the bracket that closes the list.
    #[inline]
    pub fn next_item(&mut self, index: usize, close: Kind) -> Result<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if index > 0 && !self.eat(Kind::Comma) {
            return Err(self.expected(&format!("`,` or {}", close.description())));
        }
        Ok(true)
    }

    /// The next token if it is a keyword, and otherwise nothing.
    #[inline]
    pub fn word(&self) -> &'t str {
        if self.at(Kind::Word) { self.spelling(self.token) } else { "" }
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        self.word() == word && self.eat(Kind::Word)
    }

    #[inline]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// Consumes a keyword that names a `T`.
    pub fn eat_keyword<T: std::str::FromStr>(&mut self) -> Option<T> {
        let value = self.word().parse().ok()?;
        self.bump();
        Some(value)
    }

    #[inline]
    pub fn spelling(&self, token: Token) -> &'t str {
        &self.text[token.span()]
    }

    /// From the start of `first` to the end of the last token consumed.
    #[inline]
    pub fn span_from(&self, first: Token) -> Span {
        first.start as usize..self.previous_end.max(first.end) as usize
    }

    /// The text from `first` to the last token consumed.
    pub fn text_from(&self, first: Token) -> &'t str {
        &self.text[self.span_from(first)]
    }

    /// The error for finding the next token in place of `wanted`.
    #[cold]
    pub fn expected(&self, wanted: &str) -> Problem {
        let found = match (self.token.kind, self.spelling(self.token)) {
            (Kind::End, _) => "the end of the file".into(),
            (Kind::Invalid, "\"") => "a string that is never closed".into(),
            (_, spelling) => {
                format!("`{}`", spelling[..spelling.floor_char_boundary(40)].escape_debug())
            }
        };
        let end = self.previous_end as usize;
        let span = if self.at(Kind::End) { end..end } else { self.token.span() };
        malformed(format!("expected {wanted}, found {found}")).at(span)
    }

    /// The name in a token that has a sigil, or in a label.
    #[inline(always)]
    pub fn name(&self, token: Token) -> Result<Name<'t>> {
        token.number().map_or_else(|| self.text_name(token), |number| Ok(Name::Number(number)))
    }

    fn text_name(&self, token: Token) -> Result<Name<'t>> {
        let spelling = self.spelling(token);
        let is_label = token.kind == Kind::Label;
        match if is_label { &spelling[..spelling.len() - 1] } else { &spelling[1..] } {
            "" => Err(malformed("a name is missing or never closed").at(token.span())),
            quoted if quoted.starts_with('"') => Ok(Name::Text(self.unquote(quoted, token)?)),
            bare => Ok(Name::Text(bare.into())),
        }
    }

    /// A number that is not negative.
    #[inline]
    pub fn count(&mut self) -> Result<u64> {
        let short = self.token.number().map(u64::from);
        let count = short.or_else(|| self.spelling(self.token).parse().ok());
        let count = count.filter(|_| self.at(Kind::Number));
        let count = count.ok_or_else(|| self.expected("a number of at most 64 bits"))?;
        self.bump();
        Ok(count)
    }

    /// The number after `align`.
    #[inline]
    pub fn alignment(&mut self) -> Result<Align> {
        let token = self.token;
        Align::new(self.count()?).ok_or_else(|| {
            malformed("an alignment must be a power of two, up to 2^32").at(token.span())
        })
    }

    /// Reads something in parentheses.
    pub fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(Kind::OpenParen)?;
        let inner = read(self)?;
        self.expect(Kind::CloseParen)?;
        Ok(inner)
    }

    /// Goes one level deeper into a type or a constant. [`Parser::leave`] must follow.
    pub fn enter(&mut self) -> Result<()> {
        if self.depth == limits::NESTING {
            let message = format!("this nests more than {} levels deep", limits::NESTING);
            return Err(malformed(message).at(self.token.span()));
        }
        self.depth += 1;
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    /// Consumes a bracket of this kind, and all up to the one that closes it.
    pub fn skip_group(&mut self, open: Kind) -> Result<()> {
        if !self.at(open) {
            return Err(self.expected_kind(open));
        }
        self.skip_rest_of_group(self.token)
    }

    /// Goes on after the bracket that closes `open`.
    pub fn skip_rest_of_group(&mut self, open: Token) -> Result<()> {
        let end = token::group_end(self.text.as_bytes(), open.start as usize).ok_or_else(|| {
            malformed(format!("this {} is never closed", open.kind.description())).at(open.span())
        })?;
        self.seek(end as u32);
        Ok(())
    }

    /// Consumes the parenthesized arguments of a keyword, if it has any.
    pub fn skip_arguments(&mut self) -> Result<()> {
        if self.at(Kind::OpenParen) { self.skip_rest_of_group(self.token) } else { Ok(()) }
    }

    /// Consumes a metadata node, or a reference to one.
    #[inline]
    pub fn skip_metadata(&mut self) -> Result<()> {
        self.eat_word("distinct");
        let token = self.expect(Kind::Metadata)?;
        match token.number() {
            Some(number) if number < self.metadata_bound => Ok(()),
            Some(number) => Err(malformed(format!("`!{number}` is not defined")).at(token.span())),
            None if token.span().len() > 1 => self.skip_group(Kind::OpenParen),
            None if self.eat(Kind::String) => Ok(()),
            None => self.skip_group(Kind::OpenBrace),
        }
    }

    /// Consumes a `uselistorder` directive, which has no meaning for the code.
    pub fn skip_use_list_order(&mut self) -> Result<()> {
        let mut after_comma = false;
        while !(self.at(Kind::End) || after_comma && self.at(Kind::OpenBrace)) {
            after_comma = self.bump().kind == Kind::Comma;
        }
        self.skip_group(Kind::OpenBrace)
    }

    /// Reads `blockaddress(@function, %label)`.
    pub fn block_address(&mut self) -> Result<(Token, Token)> {
        self.bump();
        self.parenthesized(|parser| {
            let function = parser.expect(Kind::Global)?;
            parser.comma()?;
            Ok((function, parser.expect(Kind::Local)?))
        })
    }

    /// Consumes a constant whose type has been read.
    pub fn skip_constant(&mut self) -> Result<()> {
        use Kind::*;
        loop {
            match (self.token.kind, self.word()) {
                (OpenParen | OpenBracket | OpenBrace | OpenAngle, _) => {
                    return self.skip_rest_of_group(self.token);
                }
                (Number | Global | String, _) => break,
                (Word, word) if literal::is_whole_constant(word) => break,
                (Word, "inrange") => {
                    self.bump();
                    self.skip_group(OpenParen)?;
                }
                (Word, _) => drop(self.bump()),
                _ => return Err(self.expected("a constant")),
            }
        }
        self.bump();
        Ok(())
    }
}
