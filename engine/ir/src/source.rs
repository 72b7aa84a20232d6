//! Errors that point into a text file. Every parser in phizz reports through these.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::ops::Range;

/// A range of bytes in a text.
pub type Span = Range<usize>;

/// What is wrong with a text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SourceError {
    /// The offending bytes.
    pub span: Span,
    /// The cause.
    pub message: String,
}

impl SourceError {
    /// An error at `span`.
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }

    /// The line and the column at which it starts in `text`, both counted from 1.
    pub fn line_and_column(&self, text: &str) -> (usize, usize) {
        let before = &text[..text.floor_char_boundary(self.span.start)];
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }

    /// The message, the place as `path:line:column`, and the line with the span underlined.
    pub fn render(&self, path: &str, text: &str) -> String {
        let start = text.floor_char_boundary(self.span.start);
        let line_end = text[start..].find(['\r', '\n']).map_or(text.len(), |length| start + length);
        let end = text.ceil_char_boundary(self.span.end.clamp(start, line_end));
        let snippet =
            Snippet::source(text).path(path).annotation(AnnotationKind::Primary.span(start..end));
        Renderer::plain().render(&[Level::ERROR.primary_title(&self.message).element(snippet)])
    }
}
