//! Stepping through the tokens, and the small things that any line may hold.

use super::Result;
use super::lexer::{self, Kind, Token};
use super::literal::magnitude;
use crate::text::quote::{unquote, unquote_bytes};
use crate::text::words;
use crate::{Align, SourceError, Span, Type, Width};
use std::borrow::Cow;

pub(super) struct Cursor<'t> {
    text: &'t str,
    tokens: Vec<Token>,
    /// The index of the next token.
    pub at: usize,
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Result<Self> {
        Ok(Self { text, tokens: lexer::tokens(text)?, at: 0 })
    }

    fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    pub fn kind(&self) -> Kind {
        self.kind_at(0)
    }

    pub fn kind_at(&self, ahead: usize) -> Kind {
        self.token(ahead).kind
    }

    pub fn span(&self) -> Span {
        self.token(0).span()
    }

    /// From the token at `start` to the last one that was taken.
    pub fn span_from(&self, start: usize) -> Span {
        self.tokens[start].span().start..self.tokens[start.max(self.at.max(1) - 1)].span().end
    }

    pub fn text(&self) -> &'t str {
        &self.text[self.span()]
    }

    /// The token so far ahead if it is a word, and otherwise the empty string.
    pub fn word_at(&self, ahead: usize) -> &'t str {
        let token = self.token(ahead);
        if token.kind == Kind::Word { &self.text[token.span()] } else { "" }
    }

    pub fn word(&self) -> &'t str {
        self.word_at(0)
    }

    /// Takes the next token.
    pub fn take(&mut self) -> &'t str {
        let text = self.text();
        self.at += usize::from(self.kind() != Kind::EndOfText);
        text
    }

    pub fn eat(&mut self, kind: Kind) -> bool {
        let found = self.kind() == kind;
        self.at += usize::from(found);
        found
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.word() == word && self.eat(Kind::Word)
    }

    /// Takes `word(`.
    pub fn eat_opening(&mut self, word: &str) -> bool {
        self.kind_at(1) == Kind::Open && self.eat_word(word) && self.eat(Kind::Open)
    }

    /// Takes the next word, if `meaning` knows it.
    pub fn eat_known<T>(&mut self, meaning: impl FnOnce(&'t str) -> Option<T>) -> Option<T> {
        let known = (self.kind() == Kind::Word).then(|| meaning(self.text()))??;
        self.at += 1;
        Some(known)
    }

    /// Adds the next word to `flags`, if it names one.
    pub fn eat_flag<F: bitflags::Flags + Copy>(&mut self, flags: &mut F) -> bool {
        self.eat_known(words::flag).map(|flag| flags.insert(flag)).is_some()
    }

    pub fn expect(&mut self, kind: Kind, what: &str) -> Result<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.expected(what)) }
    }

    pub fn close(&mut self) -> Result<()> {
        self.expect(Kind::Close, "`)`")
    }

    pub fn end_line(&mut self) -> Result<()> {
        self.expect(Kind::EndOfLine, "the end of the line")
    }

    /// The kinds of the tokens up to the end of the line.
    pub fn rest_of_line(&self) -> impl Iterator<Item = Kind> {
        let kinds = self.tokens[self.at..].iter().map(|token| token.kind);
        kinds.take_while(|kind| !matches!(kind, Kind::EndOfLine | Kind::EndOfText))
    }

    pub fn skip_line(&mut self) {
        self.at += self.rest_of_line().count();
        self.eat(Kind::EndOfLine);
    }

    /// An error at the next token.
    pub fn error(&self, message: impl Into<String>) -> SourceError {
        SourceError::new(self.span(), message)
    }

    pub fn expected(&self, what: &str) -> SourceError {
        self.error(match self.kind() {
            Kind::EndOfLine => format!("expected {what} before the end of the line"),
            Kind::EndOfText => format!("expected {what} before the end of the file"),
            _ => format!("expected {what}, found `{}`", brief(self.text())),
        })
    }

    /// Takes a word or a string, or the name after a sigil.
    pub fn name(&mut self) -> Result<Cow<'t, str>> {
        let sigil = match self.kind() {
            Kind::Word | Kind::Quoted => 0,
            Kind::Virtual | Kind::Physical | Kind::Symbol => 1,
            _ => return Err(self.expected("a name")),
        };
        let start = self.span().start + sigil;
        let name = &self.take()[sigil..];
        if !name.starts_with('"') {
            return Ok(name.into());
        }
        unquote(name).map(Cow::Owned).map_err(|error| moved(error, start))
    }

    /// Takes a word or a string.
    pub fn plain_name(&mut self, what: &str) -> Result<Cow<'t, str>> {
        match self.kind() {
            Kind::Word | Kind::Quoted => self.name(),
            _ => Err(self.expected(what)),
        }
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let start = self.span().start;
        unquote_bytes(self.take()).map_err(|error| moved(error, start))
    }

    /// Takes a whole number that fits `T`.
    pub fn number<T: TryFrom<u128>>(&mut self, what: &str) -> Result<T> {
        let number = magnitude(self.text()).filter(|_| self.kind() == Kind::Number);
        let number = number.ok_or_else(|| self.expected(what))?;
        let number = number.try_into().map_err(|_| self.error(format!("too large for {what}")))?;
        self.take();
        Ok(number)
    }

    /// Takes `+8` or `-8`, if there is one.
    pub fn offset(&mut self) -> Result<i64> {
        let start = self.at;
        let negative = self.eat(Kind::Minus);
        if !negative && !self.eat(Kind::Plus) {
            return Ok(0);
        }
        let size = i128::from(self.number::<u64>("an offset")?);
        i64::try_from(if negative { -size } else { size })
            .map_err(|_| SourceError::new(self.span_from(start), "too large for an offset"))
    }

    pub fn align(&mut self) -> Result<Align> {
        let span = self.span();
        Align::new(self.number("an alignment")?)
            .ok_or_else(|| SourceError::new(span, "an alignment is a power of two, up to 2^32"))
    }

    pub fn ty(&mut self) -> Result<Type> {
        let ty = self.eat_known(|word| match word {
            "ptr" => Some(Type::Ptr),
            "f32" => Some(Type::F32),
            "f64" => Some(Type::F64),
            _ => Width::new(words::digits_after("i", word)?.parse().ok()?).map(Type::Int),
        });
        ty.ok_or_else(|| self.expected("a type (`i1` to `i128`, `ptr`, `f32` or `f64`)"))
    }
}

fn moved(error: SourceError, by: usize) -> SourceError {
    SourceError { span: error.span.start + by..error.span.end + by, ..error }
}

/// The start of a user's text, short enough for a message.
pub(super) fn brief(text: &str) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
    let start: String = chars.by_ref().take(60).collect();
    if chars.next().is_some() { start + "..." } else { start }
}

/// An error for a name that is none of `known`, with the nearest one if it is near enough.
pub(super) fn unknown<S: AsRef<str>>(
    span: Span,
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = S>,
) -> SourceError {
    let name = brief(name);
    let distances = known.into_iter().map(|known| {
        let known = brief(known.as_ref());
        (strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase()), known)
    });
    let hint = match distances.min() {
        Some((distance, near)) if distance <= name.len().div_ceil(3) && near != name => {
            format!("; did you mean `{near}`?")
        }
        _ => String::new(),
    };
    SourceError::new(span, format!("unknown {what} `{name}`{hint}"))
}
