//! Strings in double quotes.

use crate::SourceError;

/// `text` in double quotes, on one line, with every unusual character escaped.
pub fn quote(text: &str) -> String {
    let mut out = String::new();
    write_quoted(&mut out, text.as_bytes());
    out
}

/// The text that a whole quoted string stands for. An error's span is within `quoted`.
pub fn unquote(quoted: &str) -> Result<String, SourceError> {
    String::from_utf8(unquote_bytes(quoted)?)
        .map_err(|_| SourceError::new(0..quoted.len(), "this string must be valid UTF-8"))
}

pub(super) fn write_quoted(out: &mut String, bytes: &[u8]) {
    let escape = |out: &mut String, byte: u8| {
        let digit = |nibble: u8| char::from(b"0123456789ABCDEF"[usize::from(nibble)]);
        out.extend(['\\', digit(byte >> 4), digit(byte & 15)]);
    };
    out.push('"');
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\\' => out.extend(['\\', c]),
                '\n' => out.push_str("\\n"),
                _ if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => out.push(c),
                _ => c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| escape(out, byte)),
            }
        }
        chunk.invalid().iter().for_each(|&byte| escape(out, byte));
    }
    out.push('"');
}

pub(super) fn unquote_bytes(quoted: &str) -> Result<Vec<u8>, SourceError> {
    if quoted.strip_prefix('"').and_then(string_rest).map(|rest| rest + 1) != Some(quoted.len()) {
        return Err(SourceError::new(0..quoted.len(), "expected one string in double quotes"));
    }
    let end = quoted.len() - 1;
    let (mut bytes, mut at) = (Vec::new(), 1);
    while at < end {
        let (byte, length) = next_byte(&quoted.as_bytes()[at..end]).ok_or_else(|| {
            let message = r#"unknown escape; use two hex digits, `\n`, `\r`, `\t`, `\"` or `\\`"#;
            SourceError::new(at..quoted.ceil_char_boundary(at + 2), message)
        })?;
        bytes.push(byte);
        at += length;
    }
    Ok(bytes)
}

/// The byte that `text` starts with, and how many bytes spell it.
fn next_byte(text: &[u8]) -> Option<(u8, usize)> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    Some(match *text {
        [b'\\', b'n', ..] => (b'\n', 2),
        [b'\\', b'r', ..] => (b'\r', 2),
        [b'\\', b't', ..] => (b'\t', 2),
        [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
        [b'\\', high, low, ..] => ((digit(high)? * 16 + digit(low)?) as u8, 3),
        [b'\\', ..] | [] => return None,
        [byte, ..] => (byte, 1),
    })
}

/// How far past an opening quote its string runs, if it is closed on the same line.
pub(super) fn string_rest(after_quote: &str) -> Option<usize> {
    let mut escaped = false;
    for (index, byte) in after_quote.bytes().enumerate() {
        match byte {
            b'\r' | b'\n' => break,
            b'"' if !escaped => return Some(index + 1),
            _ => escaped = byte == b'\\' && !escaped,
        }
    }
    None
}
