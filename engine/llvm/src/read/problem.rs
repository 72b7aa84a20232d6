//! The two ways in which reading stops: the text is wrong, or it asks for more than the IR has.

use phizz_ir::{SourceError, Span};

pub type Result<T> = std::result::Result<T, Problem>;

/// Boxed, so that a `Result` travels in registers.
#[derive(Debug)]
pub struct Problem(Box<Details>);

#[derive(Debug)]
struct Details {
    unsupported: bool,
    message: String,
    span: Option<Span>,
}

/// Text that LLVM would refuse too. It ends the reading of the file.
#[cold]
pub fn malformed(message: impl Into<String>) -> Problem {
    Problem(Box::new(Details { unsupported: false, message: message.into(), span: None }))
}

/// A construct that has no counterpart here. It costs one function or one global.
#[cold]
pub fn unsupported(construct: impl Into<String>) -> Problem {
    Problem(Box::new(Details { unsupported: true, message: construct.into(), span: None }))
}

impl Problem {
    /// Gives it a place, unless it has a more exact one.
    pub fn at(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// The reason to go on without the item, unless the whole file must be refused.
    pub fn into_reason(self) -> Result<String> {
        if self.0.unsupported { Ok(format!("uses {}", self.0.message)) } else { Err(self) }
    }
}

impl From<Problem> for SourceError {
    fn from(problem: Problem) -> Self {
        let Details { unsupported, message, span } = *problem.0;
        let message = if unsupported { format!("{message} is not supported") } else { message };
        Self::new(span.unwrap_or_default(), message)
    }
}
