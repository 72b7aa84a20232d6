//! Cutting a text into tokens, and the tokens into lines.

use super::Result;
use crate::text::quote::string_rest;
use crate::{SourceError, Span};
use logos::{Lexer, Logos, Skip};

/// The longest text that is read. Offsets into it fit 32 bits.
const MAX_LENGTH: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
#[logos(skip r"[ \t\u{a0}\u{feff}]+")]
#[logos(skip(";", comment))]
pub(super) enum Kind {
    #[regex(r"[\r\n]")]
    EndOfLine,
    #[regex(r"[A-Za-z_][A-Za-z0-9_.]*")]
    Word,
    #[token("\"", string)]
    Quoted,
    #[regex(r"%[A-Za-z0-9_.]+")]
    #[token("%\"", string)]
    Virtual,
    #[regex(r"\$[A-Za-z0-9_.]+")]
    #[token("$\"", string)]
    Physical,
    #[regex(r"@[A-Za-z0-9_.]+")]
    #[token("@\"", string)]
    Symbol,
    #[regex(r"[0-9][A-Za-z0-9_]*")]
    #[regex(r"[0-9]+\.[0-9]+([eE][+-]?[0-9]+)?")]
    #[regex(r"[0-9]+[eE][+-][0-9]+")]
    Number,
    #[token("!", directive)]
    Directive,
    #[token(",")]
    Comma,
    #[token(":")]
    Colon,
    #[token("=")]
    Equals,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("->")]
    Arrow,
    #[token("..")]
    Range,
    #[token("...")]
    Ellipsis,
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    EndOfText,
}

fn comment(lexer: &mut Lexer<'_, Kind>) -> Skip {
    let rest = lexer.remainder();
    lexer.bump(rest.find(['\r', '\n']).unwrap_or(rest.len()));
    Skip
}

fn string(lexer: &mut Lexer<'_, Kind>) -> bool {
    string_rest(lexer.remainder()).map(|length| lexer.bump(length)).is_some()
}

/// Takes the line up to its comment. A quote that is never closed runs to the end of the line.
fn directive(lexer: &mut Lexer<'_, Kind>) {
    let rest = lexer.remainder();
    let line = &rest[..rest.find(['\r', '\n']).unwrap_or(rest.len())];
    let mut end = 0;
    loop {
        end += line[end..].find([';', '"']).unwrap_or(line.len() - end);
        let Some(quoted) = line[end..].strip_prefix('"') else { break };
        end += 1 + string_rest(quoted).unwrap_or(quoted.len());
    }
    lexer.bump(line[..end].trim_end().len());
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    start: u32,
    end: u32,
}

impl Token {
    fn new(kind: Kind, span: Span) -> Self {
        Self { kind, start: span.start as u32, end: span.end as u32 }
    }

    pub fn span(self) -> Span {
        self.start as usize..self.end as usize
    }
}

/// The tokens of `text`, in lines that are never empty and each end in [`Kind::EndOfLine`].
///
/// A line goes on after a comma or an opening parenthesis, and before a closing one. An opening
/// brace ends a line, and a closing one is a line of its own.
pub(super) fn tokens(text: &str) -> Result<Vec<Token>> {
    use Kind::*;
    if text.len() > MAX_LENGTH {
        return Err(SourceError::new(0..0, "the text is over the limit of 1 GiB"));
    }
    let mut tokens: Vec<Token> = Vec::with_capacity(text.len() / 4);
    let end_line = |tokens: &mut Vec<Token>| {
        if let Some(&last) = tokens.last().filter(|last| last.kind != EndOfLine) {
            tokens.push(Token { kind: EndOfLine, start: last.end, ..last });
        }
    };
    for (kind, span) in Kind::lexer(text).spanned() {
        let kind = kind.map_err(|()| unreadable(text, span.clone()))?;
        match (tokens.last().map(|last| last.kind), kind) {
            (Some(Comma | Open), EndOfLine) => continue,
            (Some(EndOfLine), Close) => tokens.truncate(tokens.len() - 1),
            (_, EndOfLine | CloseBrace) => end_line(&mut tokens),
            _ => {}
        }
        if kind != EndOfLine {
            tokens.push(Token::new(kind, span));
        }
        if matches!(kind, OpenBrace | CloseBrace) {
            end_line(&mut tokens);
        }
    }
    end_line(&mut tokens);
    let end = text.trim_end().len();
    tokens.push(Token::new(EndOfText, end..end));
    Ok(tokens)
}

fn unreadable(text: &str, span: Span) -> SourceError {
    let first = text[span.start..].chars().next().unwrap_or_default();
    let message = match first {
        _ if text.as_bytes()[span.clone()].ends_with(b"\"") => {
            "this string is not closed on its line".to_owned()
        }
        '%' | '@' | '$' => {
            format!("expected a name after `{first}`; an unusual one goes in quotes")
        }
        '#' | '/' => format!("unexpected `{first}`; a comment starts with `;`"),
        _ if first.is_alphanumeric() => {
            format!("unexpected `{first}`; a name with it goes in quotes")
        }
        _ => format!("unexpected character {first:?}"),
    };
    SourceError::new(span.start..text.ceil_char_boundary(span.end), message)
}
