//! Cutting text into tokens, and stepping over bracketed text without doing so.

use super::eight::{decimal, eight_at, leading};
use memchr::{memchr, memchr2, memchr3, memmem};
use phizz_ir::Span;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    End,
    Invalid,
    /// A keyword, or `...`.
    Word,
    /// `i32` and the like.
    IntType,
    /// `ptr`.
    PtrType,
    /// `name:`
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `!name`, or a lone `!`.
    Metadata,
    /// `#0` or `#dbg_value`.
    Hash,
    /// `^0`
    Summary,
    Number,
    String,
    Comma,
    Equals,
    Star,
    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    OpenAngle,
    CloseAngle,
}

const PUNCTUATION: [(u8, Kind); 11] = [
    (b',', Kind::Comma),
    (b'=', Kind::Equals),
    (b'*', Kind::Star),
    (b'(', Kind::OpenParen),
    (b')', Kind::CloseParen),
    (b'[', Kind::OpenBracket),
    (b']', Kind::CloseBracket),
    (b'{', Kind::OpenBrace),
    (b'}', Kind::CloseBrace),
    (b'<', Kind::OpenAngle),
    (b'>', Kind::CloseAngle),
];

/// The kind of token that each byte starts.
static STARTS: [Kind; 256] = {
    let mut kinds = [Kind::Invalid; 256];
    let mut byte = 0;
    while byte < kinds.len() {
        kinds[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => Kind::Word,
            b'0'..=b'9' | b'-' | b'+' => Kind::Number,
            b'%' => Kind::Local,
            b'@' => Kind::Global,
            b'$' => Kind::Comdat,
            b'!' => Kind::Metadata,
            b'#' => Kind::Hash,
            b'^' => Kind::Summary,
            b'"' => Kind::String,
            _ => Kind::Invalid,
        };
        byte += 1;
    }
    let mut index = 0;
    while index < PUNCTUATION.len() {
        kinds[PUNCTUATION[index].0 as usize] = PUNCTUATION[index].1;
        index += 1;
    }
    kinds
};

/// Which bytes a name or a number may hold.
static IN_NAME: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = matches!(STARTS[byte], Kind::Word | Kind::Number | Kind::Comdat);
        byte += 1;
    }
    table
};

impl Kind {
    /// How a message names it.
    pub fn description(self) -> String {
        match (self, PUNCTUATION.iter().find(|entry| entry.1 == self)) {
            (_, Some(&(byte, _))) => format!("`{}`", byte as char),
            (Self::Local, _) => "a `%` name".into(),
            (Self::Global, _) => "an `@` name".into(),
            (Self::Comdat, _) => "a `$` name".into(),
            (Self::Hash, _) => "a `#` number".into(),
            _ => format!("a {self:?}").to_lowercase(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
    /// The value of the digits after the sigil, if there is nothing else, or [`Token::NO_NUMBER`].
    number: u32,
}

impl Token {
    const NO_NUMBER: u32 = u32::MAX;

    pub fn span(self) -> Span {
        self.start as usize..self.end as usize
    }

    /// The number in `%7`, `i32`, `!3`, `12:` or `8`, if it has at most nine digits.
    #[inline]
    pub fn number(self) -> Option<u32> {
        (self.number != Self::NO_NUMBER).then_some(self.number)
    }
}

/// The first token at or after `start`.
#[inline(always)]
pub fn scan(bytes: &[u8], mut start: usize) -> Token {
    let token = |kind, start, (end, number): (usize, u32)| Token {
        kind,
        start: start as u32,
        end: end as u32,
        number,
    };
    // One space is as likely as none, so this is better done without a branch.
    start += usize::from(bytes.get(start) == Some(&b' '));
    let (kind, (end, number)) = loop {
        let Some(&first) = bytes.get(start) else {
            return token(Kind::End, start, (start, Token::NO_NUMBER));
        };
        break match STARTS[first as usize] {
            kind @ (Kind::Local | Kind::Global) => {
                return token(kind, start, name(bytes, start + 1));
            }
            kind @ (Kind::Metadata | Kind::Hash | Kind::Summary) => {
                return token(kind, start, bare_name(bytes, start + 1));
            }
            Kind::Word => word(bytes, start),
            Kind::Number => (Kind::Number, bare_name(bytes, start)),
            Kind::Comdat => (Kind::Comdat, name(bytes, start + 1)),
            Kind::String => match string_end(bytes, start) {
                Some(end) => (Kind::String, (end, Token::NO_NUMBER)),
                None => (Kind::Invalid, (start + 1, Token::NO_NUMBER)),
            },
            Kind::Invalid if matches!(first, b' ' | b'\n' | b'\t' | b'\r') => {
                start += 1 + leading(eight_at(bytes, start + 1), b' '..=b' ');
                continue;
            }
            Kind::Invalid if let Some(end) = comment_end(bytes, start) => {
                start = end;
                continue;
            }
            Kind::Invalid => {
                let length = first.leading_ones().max(1) as usize;
                return token(Kind::Invalid, start, (start + length, Token::NO_NUMBER));
            }
            kind => return token(kind, start, (start + 1, Token::NO_NUMBER)),
        };
    };
    if bytes.get(end) == Some(&b':') {
        let number = if kind == Kind::Number { number } else { Token::NO_NUMBER };
        return token(Kind::Label, start, (end + 1, number));
    }
    token(kind, start, (end, number))
}

#[inline(always)]
fn word(bytes: &[u8], start: usize) -> (Kind, (usize, u32)) {
    if let [b'i', b'0'..=b'9', ..] = bytes[start..] {
        let (end, number) = bare_name(bytes, start + 1);
        return (
            if number == Token::NO_NUMBER { Kind::Word } else { Kind::IntType },
            (end, number),
        );
    }
    let end = name_end(bytes, start + leading(eight_at(bytes, start), b'a'..=b'z'));
    (if &bytes[start..end] == b"ptr" { Kind::PtrType } else { Kind::Word }, (end, Token::NO_NUMBER))
}

#[inline(always)]
fn name(bytes: &[u8], start: usize) -> (usize, u32) {
    if bytes.get(start) == Some(&b'"') {
        return (string_end(bytes, start).unwrap_or(start), Token::NO_NUMBER);
    }
    bare_name(bytes, start)
}

/// Where the name ends, and its value if it is a number.
#[inline(always)]
fn bare_name(bytes: &[u8], start: usize) -> (usize, u32) {
    let eight = eight_at(bytes, start);
    let digits = leading(eight, b'0'..=b'9');
    let end = name_end(bytes, start + digits);
    let number = match (digits, &bytes[start + digits..end]) {
        (1.., []) => decimal(eight, digits),
        (8, &[last @ b'0'..=b'9']) => 10 * decimal(eight, digits) + u32::from(last - b'0'),
        _ => Token::NO_NUMBER,
    };
    (end, number)
}

#[inline(always)]
fn name_end(bytes: &[u8], mut end: usize) -> usize {
    while bytes.get(end).is_some_and(|&byte| IN_NAME[byte as usize]) {
        end += 1;
    }
    end
}

#[inline(never)]
fn string_end(bytes: &[u8], quote: usize) -> Option<usize> {
    Some(quote + 2 + memchr(b'"', &bytes[quote + 1..])?)
}

/// Where the comment that starts at `start` ends, if one starts there and is closed.
#[inline(never)]
fn comment_end(bytes: &[u8], start: usize) -> Option<usize> {
    match &bytes[start..] {
        [b';', rest @ ..] => Some(start + 1 + memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
        [b'/', b'*', rest @ ..] => Some(start + 4 + memmem::find(rest, b"*/")?),
        _ => None,
    }
}

/// The position after the bracket that closes the one at `start`.
pub fn group_end(bytes: &[u8], start: usize) -> Option<usize> {
    let open = bytes[start];
    let close = if open == b'(' { b')' } else { open + 2 };
    let (mut position, mut depth) = (start + 1, 1usize);
    // Five bytes matter and `memchr` seeks three, so a second search covers the text before `stop`.
    let mut stop = start;
    while depth > 0 {
        if stop < position {
            stop = position + memchr3(close, b'"', b';', &bytes[position..])?;
        }
        let at = memchr2(open, b'/', &bytes[position..stop]).map_or(stop, |at| position + at);
        position = match bytes[at] {
            b'"' => string_end(bytes, at)?,
            b'/' if bytes[at + 1] != b'*' => at + 1,
            b';' | b'/' => comment_end(bytes, at)?,
            bracket => {
                depth = if bracket == open { depth + 1 } else { depth - 1 };
                at + 1
            }
        };
    }
    Some(position)
}
